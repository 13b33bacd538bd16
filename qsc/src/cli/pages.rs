//! The verbs `report` and `monitor`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Flags, Stop, load, print, tell, verdict};
use crate::diagnostic::printable;
use crate::edge::observer::Observer;
use crate::edge::recording::is_part_of;
use crate::edge::{Failure, executables, files, server, token};
use crate::pages;
use crate::run_report::Run;

#[derive(Args)]
pub struct Report {
    plan: PathBuf,
    /// What an executable of the plan wrote for --report, to show measured against promised
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The page; `-` is stdout [default: PLAN.report.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Monitor {
    /// A process ID, or a plan's name, which is followed across restarts [default: the only one running]
    #[arg(value_name = "PID|NAME")]
    executable: Option<String>,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Keep the token in this file, so that it outlasts a restart; it is made if it is not there
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Print the metrics for Prometheus once, and serve nothing
    #[arg(long, conflicts_with_all = ["port", "token_file"])]
    metrics: bool,
}

pub(super) fn write_page(out: &Path, page: impl AsRef<[u8]>, inputs: &[&Path]) -> Result<(), Failure> {
    if inputs.iter().any(|input| is_part_of(out, input)) {
        return Err(format!("{} is an input; write the page to another file", out.display()));
    }
    // A link, a pipe or a device is written to, and not replaced.
    if fs::symlink_metadata(out).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(out, page).map_err(|error| format!("cannot write {}: {error}", out.display()));
    }
    files::replace(out, |draft| fs::write(draft, page))
}

pub fn report(Report { plan, report, out }: Report) -> Result<(), Stop> {
    let compilation = load(&plan, Flags::default())?;
    let file = report.as_deref().map(files::read).transpose()?;
    let parse = |file: &crate::Text| {
        Run::parse(file.text.as_bytes())
            .map_err(|why| format!("it is not a run report that this qsc reads: {}", printable(&why)))
    };
    let run = file.as_ref().map(parse).transpose();
    let page = run.and_then(|run| pages::report::render(&compilation, run.as_ref()));
    let page =
        page.map_err(|why| format!("cannot use {}: {why}", file.map(|file| file.path).unwrap_or_default()))?;
    let out = out.unwrap_or_else(|| plan.with_extension("report.html"));
    if out == Path::new("-") {
        print(&page)?;
    } else {
        write_page(&out, &page, &[&plan, &files::profile_path(&plan), report.as_ref().unwrap_or(&plan)])?;
        print(&format!("{}\n", out.display()))?;
    }
    verdict(&compilation)
}

/// Unless it only prints the metrics, it serves until it is interrupted.
pub fn monitor(request: Monitor) -> Result<(), Stop> {
    let first = executables::find(request.executable.as_deref())?;
    if request.metrics {
        return print(&pages::metrics::render(&first.run, true));
    }
    let token = request.token_file.as_deref().map_or_else(token::random, token::kept)?;
    let follows = request.executable.is_some_and(|wanted| wanted.parse::<u32>().is_err());
    let (name, mut pid) = (printable(&first.run.plan).into_owned(), first.process.pid);
    let observer = Observer::start(first);
    print(&format!("{}\n", server::start(observer.clone(), request.port.unwrap_or(0), token)?))?;
    loop {
        tell(&format!("{name}: watching process {pid}; Ctrl-C ends the monitor, and not the run\n"));
        let why = observer.wait_for_end();
        tell(&format!("{name}: the run has ended; the page keeps what it last saw. {why}\n"));
        if !follows {
            loop {
                std::thread::park();
            }
        }
        pid = observer.wait_for_successor();
    }
}
