//! The verb `test`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use clap::Args;

use super::pages::write_page;
use super::{Flags, Stop, complain, load, print, verdict};
use crate::edge::logs::{Player, name_of, paths_of};
use crate::edge::{Failure, cargo, files};
use crate::plan::expected::LOG;
use crate::sort::Sort;
use crate::testing::outcome::{Outcome, Run};
use crate::testing::suite::{self, Suite, Supply};
use crate::units::{self, Span};
use crate::{Compilation, Invalid, emit, pages, testing};

#[derive(Args)]
#[command(
    after_help = "Exit: 0 all is met, 1 something fails, 2 an invalid plan or an unreadable log, 3 undecided or never triggered."
)]
pub struct Request {
    plan: PathBuf,
    /// A file or a quoted pattern in place of the plan's source, or a folder with one for each [default: the plants, and the plan's own files]
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write them as JUnit XML, for a CI service
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a page with the signals around each violation
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each `expected` file anew that is missing or differs
    #[arg(long)]
    renew: bool,
    /// Stop each run this long after its first tuple [default for plants: their `duration`, or 60 s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Span>,
    /// Override a parameter of the plan
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<OsString>,
    /// The same for each NAME = VALUE in a TOML file
    #[arg(long, value_name = "FILE")]
    params: Vec<OsString>,
}

fn duration(text: &str) -> Result<Span, &'static str> {
    units::span(text)
        .ok()
        .filter(|&span| span > Span::ZERO)
        .ok_or("give a positive time with its unit, such as 10s")
}

impl Request {
    /// The plan as it is tested. Only a run against its plants needs it to be admitted.
    fn compile(&self) -> Result<Compilation, Stop> {
        let mut deployed = load(&self.plan, Flags::REPLAY_ONLY)?;
        if self.logs.is_empty() && !deployed.analysis.query.plants.is_empty() {
            deployed = load(&self.plan, Flags::default())?;
        }
        verdict(&deployed)?;
        let invalid = |error| Stop::Invalid(Invalid { file: deployed.file.clone(), errors: vec![error] });
        let tested = Compilation::of(
            deployed.file.clone(),
            suite::for_tests(&deployed.analysis).map_err(invalid)?,
            None,
        );
        if !tested.is_admitted() {
            complain(&tested.file, &tested.diagnostics());
            return Err(Stop::Rejected);
        }
        Ok(tested)
    }

    /// Fails if there is nothing to test, or if two logs would share an expected file.
    fn check(&self, suite: &Suite) -> Result<(), Failure> {
        if suite.requirements.is_empty() && suite.expected.is_empty() {
            return Err(format!(
                "{} asks for nothing; add a [require.NAME], or give a sink an `expected` file",
                self.plan.display()
            ));
        }
        let shared = suite.expected.iter().find(|(_, expected)| !expected.path.value.contains(LOG));
        if let Some((output, _)) = shared.filter(|_| self.logs.len() > 1) {
            let sink = &output.sink;
            return Err(format!(
                "the sink `{sink}` expects one file of all logs; write its name as in \"expected/{LOG}.csv\""
            ));
        }
        let mut names = HashMap::new();
        let mut twins = self.logs.iter().filter_map(|log| Some([names.insert(name_of(log), log)?, log]));
        match twins.find(|[a, b]| a != b).filter(|_| !suite.expected.is_empty()) {
            Some([a, b]) => Err(format!(
                "{} and {} have one name, and so one expected file; rename one",
                a.display(),
                b.display()
            )),
            None => Ok(()),
        }
    }

    /// Those of the executable that all runs have.
    fn arguments(&self, suite: &Suite) -> Result<Vec<OsString>, Failure> {
        let duration = if self.logs.is_empty() { suite.duration(self.duration)? } else { self.duration };
        let plant = (self.logs.is_empty() && suite.has(Supply::Plant)).then(|| "--plant".into());
        let each = |flag: &str, values: &[OsString]| {
            Vec::from_iter(values.iter().flat_map(|value| [flag.into(), value.clone()]))
        };
        let duration = duration.map(|duration| format!("--duration={}ns", duration.0).into());
        Ok([
            Vec::from_iter(plant.into_iter().chain(duration)),
            each("--param", &self.param),
            each("--params", &self.params),
        ]
        .concat())
    }
}

/// Plays as many at once as there are CPUs. The runs have the order of the logs.
fn play_all<'a>(player: &Player<'a>, logs: &[PathBuf]) -> Vec<Run<'a>> {
    let (waiting, done) = (Mutex::new(logs.iter().enumerate()), Mutex::new(Vec::new()));
    let next = || waiting.lock().expect("a panic ends the process").next();
    let work = || {
        while let Some((number, log)) = next() {
            let run = player.play(Some(log));
            done.lock().expect("a panic ends the process").push((number, run));
        }
    };
    let workers = thread::available_parallelism().map_or(1, usize::from).min(logs.len());
    thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    let mut runs = done.into_inner().expect("a panic ends the process");
    runs.order_by_key(|&(number, _)| number);
    runs.into_iter().map(|(_, run)| run).collect()
}

/// Returns the exit code.
pub fn run(request: &Request) -> Result<u8, Stop> {
    let mut compilation = request.compile()?;
    let params = request.param.iter().map(|param| param.to_string_lossy().into());
    compilation.other_inputs = request.logs.iter().flat_map(|log| paths_of(log)).chain(params).collect();
    let (suite, name) = (&Suite::of(&compilation.analysis), compilation.name());
    request.check(suite)?;
    let (arguments, generated) = (request.arguments(suite)?, compilation.files().ok_or(Stop::Rejected)?);
    let folder = Path::new("generated").join(emit::package_name(name) + "-test");
    files::write_crate(&folder, &generated)?;
    let executable = cargo::build_incrementally(&folder, generated)?.executable;
    let (draws, renews) = (request.html.is_some(), request.renew);
    let player = Player { suite, plan: &request.plan, executable, arguments, draws, renews };
    let runs =
        if request.logs.is_empty() { vec![player.play(None)] } else { play_all(&player, &request.logs) };
    let outcome = Outcome { suite, runs };
    print(&match request.json {
        true => format!("{:#}\n", testing::json::render(&compilation.file.path, &outcome)),
        false => testing::text::render(&outcome),
    })?;
    let inputs = Vec::from_iter(request.logs.iter().chain([&request.plan]).map(PathBuf::as_path));
    if let Some(path) = &request.junit {
        write_page(path, pages::verdicts::junit(name, &outcome), &inputs)?;
    }
    if let Some(path) = &request.html {
        write_page(path, pages::verdicts::page(name, &outcome), &inputs)?;
    }
    Ok(outcome.exit_code())
}
