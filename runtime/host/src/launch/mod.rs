//! Runs the executable, from its command line to its exit code.

mod calibration;
mod cpus;
mod heartbeat;
mod live;
mod monitor;
mod notify;
mod progress;
mod rehearsal;
mod replay;
mod scope;
#[cfg(test)]
mod tests;
mod watchdog;

use std::io::Write;
use std::process::ExitCode;

use qsc_core::Span;

pub use watchdog::arm_watchdog;

use crate::console::{Failure, log};
use crate::fs::unwritable;
use crate::handover::{Backfill, OFFER, RollbackWindow, Sinks, Wire, answer, cannot_take_over, has_role};
use crate::options::{self, Command, Mode, Options};
use crate::parts;
use crate::plan::Plan;
use crate::report::Report;
use crate::run::{BACKFILL, Run, Takeover};
use crate::sys;
use crate::task::{READ_TIMEOUT, contain_panic};

/// `wire` adds the steps and the tasks of `plan` to a run.
pub fn launch(plan: &'static Plan, wire: Wire) -> ExitCode {
    launch_any(plan, wire, None)
}

/// The same for a plan that retains. A hand-over to it gives these `sinks` their past, if they are new.
pub fn launch_with_backfill(plan: &'static Plan, wire: Wire, sinks: Sinks) -> ExitCode {
    launch_any(plan, wire, parts::HAND_OVER.then(|| Backfill::of(sinks)))
}

fn launch_any(plan: &'static Plan, wire: Wire, backfill: Option<Backfill>) -> ExitCode {
    if let Some(code) = plan.connectors().find_map(|(_, connector)| connector.run_helper()) {
        return code;
    }
    let outcome = options::parse(plan, std::env::args_os().skip(1)).and_then(|command| match command {
        Command::Print(text) => print(&text),
        Command::Run(_) if !parts::HAND_OVER && has_role(OFFER) => Err(Failure::Io(cannot_take_over())),
        Command::Run(options) if parts::HAND_OVER && has_role(OFFER) => {
            print(&answer(&options, backfill.is_some()))
        }
        Command::Run(options) if parts::HAND_OVER && has_role(BACKFILL) => {
            backfill.map_or(Ok(1), |backfill| (backfill.serve)(options, backfill.sinks, wire))
        }
        Command::Run(options) => execute(options, wire, backfill),
    });
    if let Err(Failure::Io(why) | Failure::Usage(why)) = &outcome {
        Takeover::fall_back(why);
    }
    sys::run_exit_hooks();
    let (code, message) = match outcome {
        Ok(code) => return code.into(),
        Err(Failure::Io(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, format!("{message}\nSee --help.")),
    };
    log(&format!("error: {message}"));
    code.into()
}

/// For a command whose whole result is `text`. Returns the exit code.
fn print(text: &str) -> Result<u8, Failure> {
    let written = std::io::stdout().write_all(text.as_bytes());
    written.map(|()| 0).map_err(|error| Failure::Io(format!("stdout: {error}")))
}

/// Reads each file up to its first tuple, which fixes where time begins.
fn find_origins(run: &Run) {
    for mut reader in run.readers.iter().map(|reader| reader.lock()) {
        while !reader.has_begun() {
            if sys::is_interrupted() {
                run.shared.request_stop(Span::ZERO);
            }
            reader.read(1, READ_TIMEOUT);
        }
    }
}

/// A panic costs as little as it can: one source or sink, the replacement that has yet to take over, or the run.
fn catch_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let what = panic.to_string().replace('\n', " ");
        contain_panic(&what);
        Takeover::fall_back(&format!("it has {what}"));
        // Otherwise the abort that follows sees to it.
        if !sys::expects_crash() {
            sys::run_exit_hooks();
        }
        report(panic);
    }));
}

fn execute(options: Options, wire: Wire, backfill: Option<Backfill>) -> Result<u8, Failure> {
    sys::catch_signals();
    catch_panics();
    let (mode, takeover) = (options.mode, Takeover::find()?);
    let rollback = takeover
        .as_ref()
        .filter(|_| parts::HAND_OVER && mode == Mode::Live)
        .and_then(RollbackWindow::prepare);
    let run = &mut Run::new(options, takeover);
    wire(run)?;
    find_origins(run);
    if parts::HAND_OVER {
        run.takeover = run.takeover.take().map(|takeover| takeover.restore(&mut run.tasks)).transpose()?;
    }
    let stop = match mode {
        Mode::Live => live::run(run, backfill, rollback)?,
        Mode::Replay if parts::REPLAY => replay::run(run, backfill)?,
        Mode::Rehearse if parts::REPLAY => rehearsal::run(run)?,
        Mode::Calibrate if parts::CALIBRATE => {
            return calibration::run(run).and_then(|profile| print(&profile));
        }
        _ => unreachable!("the flag of a mode that is left out is refused"),
    };
    sys::run_exit_hooks();
    run.shared.repository().collect(run.shared, mode == Mode::Live);
    let report = Report::new(run.shared, stop);
    log(report.summary().trim_end());
    if parts::MONITOR {
        scope::bid_farewell(&report);
    }
    if parts::REPORT
        && let Some(file) = &run.report_file
    {
        file.write_last(&report.json(false))
            .map_err(|error| Failure::Io(format!("cannot write {file}: {error}")))?;
    } else if parts::REPORT
        && let Some(output) = &mut run.report_stream
    {
        output.buffer().extend_from_slice(&report.json(false));
        output.flush().1.map_err(|loss| unwritable(output.name(), &loss.error))?;
    }
    Ok(report.exit_code())
}
