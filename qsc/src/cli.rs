//! The command line.

mod adapt;
mod fetch;
mod firmware;
mod footprint;
mod init;
mod library;
mod pages;
mod plot;
mod probe;
mod profile;
mod python;
mod replay;
mod set;
mod supervise;
mod test;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::diagnostic::Diagnostic;
use crate::edge::{Failure, cargo, deployment, files};
use crate::plan::Part;
use crate::{Compilation, Invalid, Options, Text, compile, emit, report, simulate};

const PANICKED: u8 = 101;

/// Compiles standing queries over sensor streams into a static real-time executable.
#[derive(Parser)]
#[command(
    name = "qsc",
    version,
    after_help = "Exit: 0 admitted, 1 rejected, 2 an invalid plan, usage or a failed build."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Print a plan that runs a recording, or a starter plan
    Init(init::Request),
    /// Admit or reject plans, without building anything
    Check {
        #[arg(required = true)]
        plans: Vec<PathBuf>,
        /// Print the report as JSON; for several plans, one line each
        #[arg(long)]
        json: bool,
        /// Print the graph of operators even where it is as the plan writes it
        #[arg(long)]
        graph: bool,
        /// Also print the messages as annotations for a CI service
        #[arg(long, value_name = "SERVICE", conflicts_with = "json")]
        annotate: Option<Service>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Write the Rust crate of a plan, and print its folder
    Generate(Crate),
    /// Build the executable, its systemd unit and its manifest, and print the executable's path
    Build {
        #[command(flatten)]
        plan: Crate,
        /// Build for another machine, such as aarch64-unknown-linux-gnu; a library also for thumbv7em-none-eabihf
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
    },
    /// Build and run
    #[command(mut_group("Picture", |group| group.requires("plot")))]
    Run {
        #[command(flatten)]
        plan: Crate,
        /// Replay, and draw all sinks: .html, .svg or .png [default: PLAN.plot.html]
        #[arg(long, value_name = "PICTURE", num_args = 0..=1)]
        plot: Option<Option<PathBuf>>,
        /// Passed to the executable; `-- --help` lists them
        #[arg(last = true)]
        arguments: Vec<OsString>,
        #[command(flatten)]
        picture: plot::Picture,
    },
    /// Draw a file, a store or a history as HTML, SVG or PNG, and print the picture's path
    Plot(Box<plot::Request>),
    /// Judge logs, or a run against the plan's plants, by its requirements and expected files
    Test(test::Request),
    /// Run the schedule in virtual time, and attack its bounds; a fault exits 1
    Simulate {
        plan: PathBuf,
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
        /// Fixes the random choices
        #[arg(long, default_value = "0", value_name = "N")]
        seed: u64,
    },
    /// Write an HTML page of a plan's graph, schedule, delays and memory, and print its path
    Report(pages::Report),
    /// Serve a live page and Prometheus metrics of a running executable, and print the URL
    Monitor(pages::Monitor),
    /// Change parameters of a running executable, all at one timestamp
    Set(set::Request),
    /// Print the rows of a store or of a source's history: a window of time, or all since a cursor
    Fetch(fetch::Request),
    /// Print what a device or a DBC file offers, for a plan
    Probe(probe::Request),
    /// Measure the plan's costs and write PLAN.profile.toml; for a microcontroller, build what measures them there
    Profile(profile::Request),
    /// Correct the figures that a run has proven false, in PLAN.profile.toml, and write the crate anew
    Adapt(adapt::Request),
    /// Build and run, and after a breach adapt, rebuild and hand over
    Supervise(supervise::Request),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of a plan, for editors
    Schema,
    /// What `supervise` runs to build a successor
    #[command(hide = true)]
    Rebuild { folder: PathBuf, executable: PathBuf },
    /// What the Python package runs
    #[command(hide = true)]
    Python(python::Request),
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    /// GitHub Actions, Gitea and Forgejo
    Github,
}

#[derive(Args, Clone, Copy, Default)]
struct Flags {
    /// Skip the timing tests, for an executable that only replays
    #[arg(long)]
    replay_only: bool,
    /// Reject a plan with a cost that is only estimated
    #[arg(long, conflicts_with = "replay_only")]
    require_profile: bool,
    /// Do not look for changes that would have it admitted, or make it cheaper
    #[arg(long)]
    no_offers: bool,
    /// Make it a library without Linux: a `no_std` crate, and a static library with a C header
    #[arg(long, conflicts_with = "replay_only")]
    library: bool,
}

impl Flags {
    const REPLAY_ONLY: Self =
        Self { replay_only: true, require_profile: false, no_offers: false, library: false };

    fn options(self) -> Options {
        Options {
            calibrates: false,
            replay_only: self.replay_only,
            require_profile: self.require_profile,
            no_offers: self.no_offers,
            library: self.library,
        }
    }
}

#[derive(Args)]
struct Crate {
    plan: PathBuf,
    /// The crate's folder [default: generated/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// Why a command ends without success.
enum Stop {
    /// The reasons have been printed.
    Rejected,
    Invalid(Invalid),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Stop {
    /// Prints what is left to say, and returns the exit code.
    fn report(self) -> u8 {
        match self {
            Self::Rejected => return 1,
            Self::Invalid(Invalid { file, errors }) => complain(&file, &errors),
            Self::Failed(failure) => tell(&format!("error: {failure}\n")),
        }
        2
    }
}

/// A reader that has gone away, as `head` does, is no failure.
fn print(text: &str) -> Result<(), Stop> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(()),
    }
}

fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn complain(file: &Text, diagnostics: &[Diagnostic]) {
    let coloured =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tell(&file.render(diagnostics, coloured));
}

fn load(path: &Path, flags: Flags) -> Result<Compilation, Stop> {
    let profile = if flags.replay_only { None } else { files::read_profile(path)? };
    compile(files::read_plan(path)?, profile, flags.options()).map_err(Stop::Invalid)
}

/// The same, for a command whose `flags` are the user's wish for the executable.
fn load_executable(path: &Path, flags: Flags) -> Result<Compilation, Stop> {
    let compilation = load(path, flags)?;
    if compilation.analysis.options.replay_only {
        require(&compilation, Part::Replay, "an executable that only replays")?;
    }
    Ok(compilation)
}

fn verdict(compilation: &Compilation) -> Result<(), Stop> {
    complain(&compilation.file, &compilation.diagnostics());
    if compilation.is_admitted() { Ok(()) } else { Err(Stop::Rejected) }
}

/// `json` says, if JSON is wanted, whether it goes on one line.
fn check(path: &Path, flags: Flags, json: Option<bool>, annotate: bool, graph: bool) -> Result<(), Stop> {
    let spell = |value: serde_json::Value| {
        if json == Some(true) { format!("{value}\n") } else { format!("{value:#}\n") }
    };
    let compilation = load_executable(path, flags).inspect_err(|stop| {
        let unreadable =
            |why: &String| (Text::new(&path.to_string_lossy(), ""), vec![Diagnostic::error(&(0..0), why)]);
        let (file, errors) = match stop {
            Stop::Invalid(Invalid { file, errors }) => (file.clone(), errors.clone()),
            Stop::Failed(why) => unreadable(why),
            Stop::Rejected => return,
        };
        let json = json.map(|_| spell(report::json::invalid(&path.to_string_lossy(), &errors)));
        let _ = print(&json.or(annotate.then(|| file.annotations(&errors))).unwrap_or_default());
    })?;
    print(&json.map_or_else(|| compilation.report_with(graph) + "\n", |_| spell(compilation.json_value())))?;
    if annotate {
        print(&compilation.file.annotations(&[compilation.hints(), compilation.diagnostics()].concat()))?;
    }
    complain(&compilation.file, &compilation.hints());
    verdict(&compilation)
}

/// `out`, or else the usual folder of the plan's crate.
fn crate_folder(out: Option<&Path>, compilation: &Compilation) -> PathBuf {
    out.map_or_else(|| Path::new("generated").join(emit::package_name(compilation.name())), Into::into)
}

/// Fails if the plan leaves out a `part` that `user` needs.
fn require(compilation: &Compilation, part: Part, user: &str) -> Result<(), Stop> {
    let lacking = compilation.analysis.plan.target.left_out.require(part, user);
    lacking.map_err(|error| Stop::Invalid(Invalid { file: compilation.file.clone(), errors: vec![error] }))
}

/// The paths that these `arguments` of an executable may give its sources.
fn inputs_among(arguments: &[OsString]) -> Vec<String> {
    let words = Vec::from_iter(arguments.iter().map(|argument| argument.to_string_lossy()));
    let value = |(index, word): (usize, &std::borrow::Cow<str>)| {
        let assignment = match ["--input", "--param"].iter().find_map(|flag| word.strip_prefix(flag))? {
            "" => words.get(index + 1)?,
            joined => joined.strip_prefix('=')?,
        };
        assignment.split_once('=').map(|(_, value)| value.to_owned())
    };
    words.iter().enumerate().filter_map(value).collect()
}

/// The plan as it is built for a run with these `arguments`. Its executable can read what they give it.
fn load_for(request: &Crate, arguments: &[OsString]) -> Result<Compilation, Stop> {
    let mut compilation = load_executable(&request.plan, request.flags)?;
    if compilation.analysis.plan.target.is_bare() && arguments.iter().any(|argument| argument == "--replay") {
        compilation = load_executable(&request.plan, Flags::REPLAY_ONLY)?;
    }
    compilation.other_inputs = inputs_among(arguments);
    Ok(compilation)
}

/// Prints the report to stderr, which keeps stdout for paths and results. Returns the crate's folder.
fn write(request: &Crate, compilation: &Compilation) -> Result<PathBuf, Stop> {
    tell(&(compilation.report() + "\n"));
    verdict(compilation)?;
    let folder = crate_folder(request.out.as_deref(), compilation);
    files::write_crate(&folder, &compilation.files().ok_or(Stop::Rejected)?)?;
    Ok(folder)
}

fn generate(request: &Crate, arguments: &[OsString]) -> Result<(PathBuf, Compilation), Stop> {
    let compilation = load_for(request, arguments)?;
    Ok((write(request, &compilation)?, compilation))
}

/// Returns the executable, the firmware or the static library.
fn build(request: &Crate, target: Option<&str>) -> Result<PathBuf, Stop> {
    let (folder, compilation) = generate(request, &[])?;
    if request.flags.library {
        return library::build(&folder, &compilation, target);
    }
    if compilation.analysis.plan.target.is_firmware {
        return firmware::build(&folder, &compilation, target);
    }
    library::refuse(&compilation)?;
    let built = cargo::build(&folder, target)?;
    deployment::write(&built, &compilation)?;
    Ok(built.executable)
}

/// Whether a run with these `arguments` measures costs, or rests on some that were measured. Those hold only for the
/// code that `qsc build` makes. An estimate holds for any.
fn needs_whole_build(compilation: &Compilation, arguments: &[OsString]) -> bool {
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let is_live = !has("--replay") && !has("--rehearse");
    has("--calibrate") || has("--require-realtime") || is_live && !report::is_estimated(&compilation.analysis)
}

/// Becomes an executable. Returns the exit code of firmware.
fn run(request: &Crate, arguments: &[OsString]) -> Result<u8, Stop> {
    let compilation = load_for(request, arguments)?;
    if compilation.analysis.plan.target.is_firmware {
        return firmware::run(request, &compilation, arguments);
    }
    let folder = write(request, &compilation)?;
    library::refuse(&compilation)?;
    let built = match needs_whole_build(&compilation, arguments) {
        true => cargo::build(&folder, None)?,
        false => cargo::build_incrementally(&folder, compilation.files().ok_or(Stop::Rejected)?)?,
    };
    deployment::write(&built, &compilation)?;
    let error = Command::new(&built.executable).args(arguments).exec();
    Err(format!("cannot run {}: {error}", built.executable.display()).into())
}

/// A plan that is not admitted gets the answer of `check`. Returns the exit code.
fn run_simulation(path: &Path, json: bool, seed: u64) -> Result<u8, Stop> {
    let flags = Flags::default();
    let Some(compilation) = load(path, flags).ok().filter(Compilation::is_admitted) else {
        return check(path, flags, json.then_some(false), false, false).map(|()| 1);
    };
    verdict(&compilation)?;
    let findings = simulate::simulate(&compilation.analysis, seed, simulate::Effort::COMMAND);
    print(&match json {
        true => format!("{:#}\n", simulate::report::json(&compilation.analysis, &findings, seed)),
        false => simulate::report::text(&compilation.analysis, &findings),
    })?;
    Ok(findings.has_faults().into())
}

fn execute(verb: Verb) -> Result<u8, Stop> {
    match verb {
        Verb::Check { mut plans, json, graph, annotate, flags } => {
            // A pattern such as `plans/*.toml` finds the profiles too.
            if !plans.iter().all(|path| files::is_profile(path)) {
                plans.retain(|path| !files::is_profile(path));
            }
            let json = json.then_some(plans.len() > 1);
            let check = |path: &PathBuf| check(path, flags, json, annotate.is_some(), graph);
            let codes = plans.iter().map(|path| check(path).map_or_else(Stop::report, |()| 0));
            return Ok(codes.max().unwrap_or(0));
        }
        Verb::Init(request) => init::run(request)?,
        Verb::Generate(request) => print(&format!("{}\n", generate(&request, &[])?.0.display()))?,
        Verb::Build { plan, target } => print(&format!("{}\n", build(&plan, target.as_deref())?.display()))?,
        Verb::Run { plan, mut arguments, plot, picture } => {
            match replay::take_flag(&mut arguments).or(plot) {
                Some(out) => return replay::run(&plan, &arguments, out, &picture),
                None => return run(&plan, &arguments),
            }
        }
        Verb::Plot(request) => plot::run(*request)?,
        Verb::Test(request) => return test::run(&request),
        Verb::Simulate { plan, json, seed } => return run_simulation(&plan, json, seed),
        Verb::Report(request) => pages::report(request)?,
        Verb::Monitor(request) => pages::monitor(request)?,
        Verb::Set(request) => set::run(&request)?,
        Verb::Fetch(request) => return fetch::run(&request),
        Verb::Probe(request) => probe::run(&request)?,
        Verb::Profile(request) => profile::run(&request)?,
        Verb::Adapt(request) => adapt::run(&request)?,
        Verb::Supervise(request) => return supervise::run(&request),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "qsc", &mut script);
            print(&String::from_utf8_lossy(&script))?
        }
        Verb::Schema => print(&format!("{:#}\n", crate::parse::schema()))?,
        Verb::Python(request) => return python::run(&request),
        Verb::Rebuild { folder, executable } => supervise::rebuild(&folder, &executable)?,
    }
    Ok(0)
}

/// Runs the `qsc` command with the arguments of this process.
pub fn main() -> ExitCode {
    // An installed `qsc` does not unwind, and would else end by a signal.
    let explain = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        explain(panic);
        std::process::exit(PANICKED.into())
    }));
    let verb = Cli::parse().verb;
    // The deepest expression that a plan may have needs more stack than a thread has by default.
    let builder = std::thread::Builder::new().stack_size(256 << 20);
    let worker = builder.spawn(|| execute(verb).unwrap_or_else(Stop::report));
    worker.ok().and_then(|worker| worker.join().ok()).unwrap_or(PANICKED).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_paths_that_a_run_may_read_are_found_among_its_arguments() {
        let line =
            "--input a=x=1.gz --output b=y.gz --input=c=z-*.csv --params p.toml --param log=w.zst --input";
        let arguments = Vec::from_iter(line.split(' ').map(Into::into));
        assert_eq!(super::inputs_among(&arguments), ["x=1.gz", "z-*.csv", "w.zst"]);
    }
}
