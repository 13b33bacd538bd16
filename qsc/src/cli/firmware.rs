//! `qsc build` and `qsc run` of a plan that is built as firmware.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clap::Parser;

use super::{Crate, Stop, tell, write};
use crate::Compilation;
use crate::board_report::BoardReport;
use crate::diagnostic::printable;
use crate::edge::emulator::{CONSOLE, Emulator};
use crate::edge::{Failure, firmware};
use crate::emit::firmware::TRIPLE;
use crate::units::{self, Span};

const FAILED: u8 = 1;
const BREACH: u8 = 3;
/// A cycle of the emulated board.
const CYCLE_NANOS: f64 = 40.0;

/// Runs the firmware on QEMU's mps2-an386, and prints the lines of its UARTs. With --replay, the plan runs on Linux.
#[derive(Parser)]
#[command(
    bin_name = "qsc run PLAN --",
    no_binary_name = true,
    after_help = "Exit: 0 done, 1 a panic or a fault, 3 a breach."
)]
struct Request {
    /// End the sources at this time of the board, such as 10s [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Span>,
    /// Write the lines of a sink to a file or a terminal, and not to stdout
    #[arg(long, value_name = "SINK=PATH", value_parser = assignment)]
    output: Vec<(String, PathBuf)>,
    /// Write what the board has measured as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Do not hold the board back to the pace of a real clock
    #[arg(long)]
    fast: bool,
    /// An instruction takes 2^N / 40 cycles
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(0..=10))]
    icount_shift: u8,
    /// Run this ELF file of the plan, and build nothing
    #[arg(long, value_name = "FILE")]
    firmware: Option<PathBuf>,
}

fn duration(text: &str) -> Result<Span, String> {
    units::span(text)
        .and_then(|span| if span > Span::ZERO { Ok(span) } else { Err("it has to be above 0".into()) })
}

fn assignment(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (sink, path) = text.split_once('=').ok_or("give a sink and a path, such as results=results.csv")?;
    Ok((sink.into(), path.into()))
}

/// Where the lines of a UART go.
struct Destination {
    uart: usize,
    sink: String,
    /// `None` for stdout.
    file: Option<File>,
}

impl Destination {
    /// Lines on stdout that several sinks `share` begin with their sink's name.
    fn write(&mut self, lines: &[u8], share: bool) -> std::io::Result<()> {
        let mut stdout = std::io::stdout().lock();
        match &mut self.file {
            Some(file) => file.write_all(lines),
            None if !share => stdout.write_all(lines),
            None => lines.split_inclusive(|&byte| byte == b'\n').try_for_each(|line| {
                stdout.write_all(&[printable(&self.sink).as_bytes(), b": ", line].concat())
            }),
        }
    }
}

/// One run of the emulator.
struct Run {
    emulator: Emulator,
    destinations: Vec<Destination>,
    is_stopping: Arc<AtomicBool>,
    report: Option<BoardReport>,
}

impl Run {
    /// Passes on what the UARTs have sent.
    fn forward(&mut self) -> Result<(), Failure> {
        let share = self.destinations.iter().filter(|destination| destination.file.is_none()).count() > 1;
        for destination in &mut self.destinations {
            match destination.write(&self.emulator.lines(destination.uart)?, share) {
                // A reader that has gone away, as `head` does, is no failure.
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                    self.is_stopping.store(true, Relaxed)
                }
                written => written.map_err(|error| {
                    format!("cannot write the lines of `{}`: {error}", printable(&destination.sink))
                })?,
            }
        }
        for line in self.emulator.lines(CONSOLE)?.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
        {
            match BoardReport::parse(line) {
                Some(report) => {
                    if self.report.is_none() && !report.has_ended() {
                        report.breaches().iter().for_each(|breach| tell(&format!("warning: {breach}\n")));
                    }
                    self.report = Some(report);
                }
                None => tell(&format!("{}\n", printable(&String::from_utf8_lossy(line)))),
            }
        }
        Ok(())
    }

    /// Until the firmware has ended.
    fn attend(&mut self, request: &Request) -> Result<(), Failure> {
        let (mut start, mut end) = (None, request.duration.map(|duration| duration.0));
        while let Some(nanos) = self.emulator.meet() {
            let due = *start.get_or_insert_with(Instant::now) + Duration::from_nanos(nanos.unsigned_abs());
            while let Some(wait) = due.checked_duration_since(Instant::now())
                && !(request.fast || self.is_stopping.load(Relaxed))
            {
                std::thread::sleep(wait.min(Duration::from_millis(50)));
            }
            self.forward()?;
            if self.is_stopping.load(Relaxed) {
                end = Some(end.unwrap_or(i64::MAX).min(nanos + 1));
            }
            self.emulator.resume(end);
        }
        self.forward()
    }
}

impl Request {
    fn destinations(&self, compilation: &Compilation) -> Result<Vec<Destination>, Failure> {
        let (analysis, problem) = (&compilation.analysis, compilation.analysis.problem());
        let mut all = Vec::from_iter(problem.board.iter().flat_map(|board| &board.lines).map(|line| {
            let sink = crate::report::name_of(analysis, line.step).into();
            Destination { uart: line.uart.number, sink, file: None }
        }));
        let names = Vec::from_iter(all.iter().map(|each| format!("`{}`", printable(&each.sink))));
        for (sink, path) in &self.output {
            let Some(destination) = all.iter_mut().find(|destination| destination.sink == *sink) else {
                let names = if names.is_empty() { "none".into() } else { names.join(", ") };
                return Err(format!(
                    "`{}` is no serial sink of the plan, which has {names}",
                    printable(sink)
                ));
            };
            let open = || {
                File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .custom_flags(libc::O_NOCTTY)
                    .open(path)
            };
            let file = (path.as_os_str() != "-").then(open).transpose();
            destination.file = file.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(all)
    }

    /// Returns the exit code.
    fn run(&self, compilation: &Compilation, firmware: &Path) -> Result<u8, Stop> {
        let (destinations, is_stopping) = (self.destinations(compilation)?, Arc::new(AtomicBool::new(false)));
        for signal in [libc::SIGINT, libc::SIGTERM] {
            // A second one ends it at once.
            signal_hook::flag::register_conditional_default(signal, is_stopping.clone())
                .and_then(|_| signal_hook::flag::register(signal, is_stopping.clone()))
                .map_err(|error| format!("cannot handle signals: {error}"))?;
        }
        let cycles = f64::from(1 << self.icount_shift) / CYCLE_NANOS;
        let mut run = Run {
            emulator: Emulator::start(firmware, self.icount_shift)?,
            destinations,
            is_stopping,
            report: None,
        };
        let name = printable(compilation.name());
        tell(&format!("{name}: running on QEMU's mps2-an386, at {cycles} cycles an instruction\n"));
        run.attend(self)?;
        let (code, said) = run.emulator.finish();
        let Some(report) = run.report.filter(BoardReport::has_ended) else {
            tell(&format!(
                "{said}error: the firmware has not come to its end; QEMU has exited with {code}\n"
            ));
            return Ok(FAILED);
        };
        tell(&format!("\n{}", report.summary()));
        if let Some(path) = &self.report {
            let text = format!("{:#}\n", report.json(compilation.name(), cycles));
            fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(if report.has_breach() { BREACH } else { 0 })
    }
}

/// Builds the crate in `folder`, and returns the ELF file.
pub fn build(folder: &Path, compilation: &Compilation, triple: Option<&str>) -> Result<PathBuf, Stop> {
    if let Some(other) = triple.filter(|&triple| triple != TRIPLE) {
        let other = other.escape_debug();
        return Err(format!(
            "firmware is for {TRIPLE}, and not for {other}; remove --target, or add --library"
        )
        .into());
    }
    let built = firmware::build(folder)?;
    let file = fs::read(&built).map_err(|error| format!("cannot read {}: {error}", built.display()))?;
    super::footprint::hold(compilation, &file, &built).map(|_| built)
}

/// Returns the exit code. It exits where the `arguments` ask for help, or are wrong.
pub fn run(plan: &Crate, compilation: &Compilation, arguments: &[OsString]) -> Result<u8, Stop> {
    let request = Request::parse_from(arguments);
    let firmware = match &request.firmware {
        Some(path) => path.clone(),
        None => build(&write(plan, compilation)?, compilation, None)?,
    };
    request.run(compilation, &firmware)
}
