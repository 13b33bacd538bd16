//! The hidden verb `python`, which answers the package of the same wheel in JSON.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::{Flags, Stop, crate_folder, print, require};
use crate::edge::process::{Child, lead_group};
use crate::edge::{cargo, deployment, files, replayers, stand_in};
use crate::plan::Part;
use crate::testing::suite::Suite;
use crate::{Compilation, Invalid, Options, compile, python};

#[derive(Args)]
pub struct Request {
    action: Action,
    plan: PathBuf,
    /// The plan is on stdin, and PLAN only names it and its folder
    #[arg(long)]
    stdin: bool,
    /// The plan's plants compute their sources
    #[arg(long)]
    plant: bool,
    /// The paths that the replay is given, and the parameters that may be such
    #[arg(long)]
    input: Vec<PathBuf>,
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    out: Option<PathBuf>,
    #[arg(long)]
    target: Option<String>,
    #[command(flatten)]
    flags: Flags,
    /// This is the process that builds
    #[arg(long)]
    leads_group: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    Check,
    Build,
    /// Tell the sources and the sinks of a replay
    Describe,
    /// Build the executable of a replay, unless it is there
    Prepare,
    /// Copy the `--input` of `--source` to `--out` as CSV, if it is a measurement file
    Copy,
}

type Answer = Map<String, Value>;

impl Request {
    fn compile(&self) -> Result<Compilation, Stop> {
        // Only a run against the plants needs the plan's delays.
        let is_untimed = matches!(self.action, Action::Describe | Action::Copy)
            || self.action == Action::Prepare && !self.plant;
        let options = Options { replay_only: self.flags.replay_only || is_untimed, ..self.flags.options() };
        let profile = if options.replay_only || self.stdin { None } else { files::read_profile(&self.plan)? };
        let plan =
            files::read_plan_as(if self.stdin { "/dev/stdin".as_ref() } else { &self.plan }, &self.plan)?;
        let compilation = compile(plan, profile, options).map_err(Stop::Invalid)?;
        if compilation.analysis.options.replay_only && matches!(self.action, Action::Check | Action::Build) {
            require(&compilation, Part::Replay, "an executable that only replays")?;
        }
        Ok(compilation)
    }

    fn build(&self, compilation: &Compilation) -> Result<PathBuf, Stop> {
        super::library::refuse(compilation)?;
        let folder = crate_folder(self.out.as_deref(), compilation);
        files::write_crate(&folder, &compilation.files().ok_or(Stop::Rejected)?)?;
        let built = cargo::build(&folder, self.target.as_deref())?;
        deployment::write(&built, compilation)?;
        Ok(built.executable)
    }

    fn prepare(&self, deployed: Compilation, answer: &mut Answer) -> Result<PathBuf, Stop> {
        let analysis = python::for_tables(&deployed.analysis, self.plant);
        let invalid = |error| Stop::Invalid(Invalid { file: deployed.file.clone(), errors: vec![error] });
        let analysis = analysis.map_err(invalid)?;
        let mut compilation = Compilation::of(deployed.file, analysis, None);
        compilation.other_inputs = self.input.iter().map(|path| path.to_string_lossy().into()).collect();
        note_diagnostics(&compilation, answer);
        Ok(replayers::build(compilation.files().ok_or(Stop::Rejected)?)?)
    }

    /// Returns the `notes` of the file, which are null unless it was copied, or an `error`.
    fn copy(&self, compilation: &Compilation) -> Value {
        let requests = Suite::of(&compilation.analysis).stand_ins;
        let request = requests.iter().find(|request| Some(request.source) == self.source.as_deref());
        let parts = request.zip(self.input.first()).zip(self.out.as_ref());
        match parts.map_or(Ok(None), |((request, log), copy)| stand_in::copy(log, request, copy)) {
            Ok(notes) => json!({ "notes": notes }),
            Err(error) => json!({ "error": error }),
        }
    }

    fn answer(&self, answer: &mut Answer) -> Result<(), Stop> {
        let compilation = self.compile()?;
        note_diagnostics(&compilation, answer);
        let spell = |path: &Path| Value::from(path.as_os_str().as_encoded_bytes());
        let result = match self.action {
            Action::Check => compilation.json_value(),
            _ if !compilation.is_admitted() => return Err(Stop::Rejected),
            Action::Build => spell(&self.build(&compilation)?),
            Action::Copy => self.copy(&compilation),
            Action::Describe => python::interface(&compilation.analysis).into(),
            // The package makes sure that no edit has come between its two questions.
            Action::Prepare => json!({
                "interface": python::interface(&compilation.analysis),
                "executable": spell(&self.prepare(compilation, answer)?),
            }),
        };
        answer.insert("result".into(), result);
        Ok(())
    }
}

fn note_diagnostics(compilation: &Compilation, answer: &mut Answer) {
    let diagnostics = python::diagnostics(&compilation.file, &compilation.diagnostics());
    answer.insert("diagnostics".into(), diagnostics.into());
}

/// A build runs in a process group of its own, which ends with this process however that is stopped.
fn delegate() -> io::Result<u8> {
    let mut command = Command::new(std::env::current_exe()?);
    Ok(Child::spawn_group(command.args(std::env::args_os().skip(1)).arg("--leads-group"))?.wait())
}

/// The answer has `diagnostics`, and a `result` or else the `stop` that stood in its way. A path is a list of its bytes.
pub fn run(request: &Request) -> Result<u8, Stop> {
    let unstarted = |error| Stop::Failed(format!("cannot start a build: {error}"));
    if request.leads_group {
        lead_group().map_err(unstarted)?;
    } else if matches!(request.action, Action::Build | Action::Prepare) {
        return delegate().map_err(unstarted);
    }
    let mut answer = Answer::new();
    let stop = match request.answer(&mut answer) {
        Ok(()) => Value::Null,
        Err(Stop::Rejected) => "rejected".into(),
        Err(Stop::Invalid(Invalid { file, errors })) => {
            answer.insert("diagnostics".into(), python::diagnostics(&file, &errors).into());
            "invalid".into()
        }
        Err(failed @ Stop::Failed(_)) if answer.is_empty() => return Err(failed),
        Err(failed @ Stop::Failed(_)) => {
            failed.report();
            "unbuilt".into()
        }
    };
    answer.insert("stop".into(), stop);
    print(&Value::from(answer).to_string()).map(|()| 0)
}
