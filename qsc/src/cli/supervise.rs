//! `qsc supervise`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Args, ValueEnum};

use super::adapt::{keep, negotiate};
use super::{Crate, Stop, generate, require, tell, verdict};
use crate::Compilation;
use crate::adapt::{Adaptation, Pace, Run, robustness};
use crate::diagnostic::{counted, printable};
use crate::edge::cargo::{self, Built};
use crate::edge::process::{Child, at_idle_priority, lead_group};
use crate::edge::supervised::Supervised;
use crate::edge::{Failure, deployment, files};
use crate::plan::Part;
use crate::units::{self, Span, significant};

#[derive(Args)]
pub struct Request {
    #[command(flatten)]
    plan: Crate,
    /// How long to watch after a breach, so that the history shows what has changed
    #[arg(long, default_value = "3s", value_name = "TIME", value_parser = time)]
    settle: Span,
    /// The least time between adaptations; it doubles after each that fails
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = time)]
    interval: Span,
    /// How often to look for better orders and caches without a breach; 0s is never
    #[arg(long, default_value = "10min", value_name = "TIME", value_parser = time)]
    review: Span,
    /// Also apply tighter bounds; data that exceeds one loses results until it is widened
    #[arg(long)]
    tighten: bool,
    /// The priority of rebuilds
    #[arg(long, default_value = "idle")]
    priority: Priority,
    /// Passed to the executable
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Priority {
    /// Only on CPU time that nothing else wants
    Idle,
    /// For a machine that has none; real-time tasks still go first
    Normal,
}

fn time(text: &str) -> Result<Span, String> {
    Some(units::span(text)?).filter(|&span| span >= Span::ZERO).ok_or("remove the sign".into())
}

/// The last `--report` among an executable's arguments.
fn report_in(arguments: &[OsString]) -> Option<PathBuf> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| match argument.as_bytes() {
        b"--report" => arguments.get(index + 1).map(Into::into),
        other => Some(OsStr::from_bytes(other.strip_prefix(b"--report=")?).into()),
    })
}

fn check_usage(request: &Request) -> Result<(), Failure> {
    let is_a_stream = |path: PathBuf| {
        let is_special = path == Path::new("-") || path.starts_with("/dev") || path.starts_with("/proc");
        is_special || fs::metadata(path).is_ok_and(|file| !file.is_file())
    };
    let unwatchable = ["--no-monitor", "--replay", "--rehearse", "--calibrate"];
    match unwatchable.into_iter().find(|flag| request.arguments.iter().any(|argument| argument == flag)) {
        _ if request.plan.flags.replay_only => {
            Err("--replay-only leaves no bounds to supervise; leave it out".into())
        }
        Some(flag) => {
            Err(format!("a run with {flag} has nothing to watch; use `qsc run`, and `qsc adapt` afterwards"))
        }
        None if report_in(&request.arguments).is_some_and(is_a_stream) => {
            Err("the report has to be watched, so give --report a regular file, or leave it out".into())
        }
        None => Ok(()),
    }
}

fn say(message: &str) {
    tell(&format!("supervise: {message}\n"));
}

struct Supervisor<'a> {
    request: &'a Request,
    /// The plan as it was at the start. Later edits are not its business.
    first: Compilation,
    folder: PathBuf,
    built: Built,
    scratch: &'a Path,
    running: Supervised,
}

impl Supervisor<'_> {
    /// Builds apart from the plan's crate, in processes that can be ended. Returns the executable.
    fn rebuild(&mut self, adaptation: &Adaptation) -> Result<PathBuf, Stop> {
        let [folder, log, successor] =
            ["crate", "build.log", "successor"].map(|name| self.scratch.join(name));
        let generated = adaptation.compilation.files_reading(&self.first.other_inputs);
        files::write_crate(&folder, &generated.ok_or(Stop::Rejected)?)?;
        let start = || {
            // That is this very program, even if another has been installed since.
            let mut command = Command::new("/proc/self/exe");
            command.arg("rebuild").args([&folder, &successor]).stdin(Stdio::null()).stdout(Stdio::null());
            command.stderr(fs::File::create(&log)?);
            if self.request.priority == Priority::Idle {
                at_idle_priority(&mut command);
            }
            Child::spawn_group(&mut command)
        };
        let mut builder =
            start().map_err(|error: std::io::Error| format!("cannot start a build: {error}"))?;
        while self.running.goes_on() {
            match builder.exit_code() {
                Some(0) => return Ok(successor),
                Some(_) => {
                    tell(&files::read(&log)?.text);
                    return Err("the rebuild failed".to_owned().into());
                }
                None => {}
            }
        }
        Err("the run has ended".to_owned().into())
    }

    fn negotiate(&self, run: &Run) -> Result<Adaptation, Stop> {
        let Self { request, first, .. } = self;
        negotiate(&request.plan.plan, &first.file, first.analysis.options, run, request.tighten)
    }

    /// Returns the adaptation that has taken over, if `run` calls for one.
    fn attempt(&mut self, run: &Run) -> Result<Option<Adaptation>, Stop> {
        let adaptation = self.negotiate(run)?;
        tell(&adaptation.text());
        if adaptation.is_in_force(run) {
            return Ok(None);
        }
        verdict(&adaptation.compilation)?;
        let successor = self.rebuild(&adaptation)?;
        self.running.hand_over(&successor, &self.scratch.join("predecessor"))?;
        Ok(Some(adaptation))
    }

    /// Returns whether another executable has taken over.
    fn adapt(&mut self, run: &Run, cause: &str) -> bool {
        say(&format!("adapting to {}", printable(cause)));
        let Ok(Some(adaptation)) = self.attempt(run).map_err(Stop::report) else {
            say("the executable, the profile and the crate stay as they were");
            return false;
        };
        tell(&(adaptation.compilation.report() + "\n"));
        let kept = keep(&adaptation, &self.request.plan.plan, &self.folder)
            .and_then(|()| Ok(deployment::write(&self.built, &adaptation.compilation)?));
        say(match kept.map_err(Stop::report) {
            Ok(()) => "handed over",
            Err(_) => "handed over, but the files beside the running executable are not up to date",
        });
        true
    }

    /// Returns the executable's exit code.
    fn watch(&mut self) -> u8 {
        let mut pace = Pace::new(self.request.settle.seconds(), self.request.interval.seconds());
        let elapsed = |running: &Supervised| running.report().and_then(|run| run.elapsed_s).unwrap_or(0.0);
        let (mut attempts, mut successes, mut was_cut_short) = (0, 0, false);
        let (review, mut reviewed) = (self.request.review.seconds(), 0.0);
        while self.running.goes_on() {
            let Some(run) = self.running.new_report().filter(|run| run.running) else { continue };
            let breaches = run.breaches().map(|breach| breach.recent).sum();
            if pace.is_due(run.elapsed_s.unwrap_or(0.0), run.hand_overs.len(), breaches) {
                let breaches = run.breaches();
                let named = breaches.map(|it| format!("{} at {}", it.kind.replace('_', " "), it.at));
                let has_succeeded = self.adapt(&run, &named.collect::<Vec<_>>().join(", "));
                pace.rest(elapsed(&self.running), has_succeeded);
                (attempts, successes) = (attempts + 1, successes + u64::from(has_succeeded));
                was_cut_short = !has_succeeded && !self.running.goes_on();
                reviewed = elapsed(&self.running);
            } else if review > 0.0
                && run.elapsed_s.unwrap_or(0.0) >= reviewed + review
                && !pace.is_unanswered(run.hand_overs.len(), breaches)
            {
                if self.negotiate(&run).is_ok_and(|adaptation| adaptation.tunes()) {
                    self.adapt(&run, "its statistics");
                }
                reviewed = elapsed(&self.running);
            }
        }
        let code = std::iter::repeat_with(|| self.running.poll()).flatten().next().unwrap_or(1);
        if let Some(run) = self.running.report() {
            // Breaches that the end of the run has left unanswered called for an adaptation too.
            let breaches = run.breaches().map(|breach| breach.recent).sum();
            attempts += u64::from(!was_cut_short && pace.is_unanswered(run.hand_overs.len(), breaches));
            let seconds = run.elapsed_s.unwrap_or(0.0);
            say(&format!(
                "robustness Ω = {:.4}: {} called for in {} s, {successes} handed over",
                robustness(attempts, seconds),
                counted(attempts, "adaptation"),
                significant(seconds, 4)
            ));
        }
        code
    }
}

/// Builds the crate in `folder`, and moves its executable to `executable`.
pub fn rebuild(folder: &Path, executable: &Path) -> Result<(), Failure> {
    lead_group().map_err(|error| format!("cannot catch SIGTERM: {error}"))?;
    cargo::build(folder, None)?.move_to(executable)
}

/// Returns the executable's exit code.
pub fn run(request: &Request) -> Result<u8, Stop> {
    check_usage(request)?;
    let (folder, first) = generate(&request.plan, &request.arguments)?;
    super::library::refuse(&first)?;
    if first.analysis.options.replay_only {
        return Err("`replay_only` leaves no bounds to supervise; take it out of the plan".to_owned().into());
    }
    for part in [Part::HandOver, Part::Monitor, Part::Report] {
        require(&first, part, "`qsc supervise`")?;
    }
    let built = cargo::build(&folder, None)?;
    deployment::write(&built, &first)?;
    let scratch = tempfile::Builder::new().prefix("qsc-").tempdir();
    let scratch = scratch.map_err(|error| format!("cannot make a scratch folder: {error}; set TMPDIR"))?;
    let mut arguments = request.arguments.clone();
    let report = report_in(&arguments).unwrap_or_else(|| {
        let report = scratch.path().join("report.json");
        arguments.splice(..0, ["--report".into(), report.clone().into()]);
        report
    });
    let running = Supervised::start(&built.executable, &arguments, report)?;
    Ok(Supervisor { request, first, folder, built, scratch: scratch.path(), running }.watch())
}
