//! `system-test`: generated executables on a real kernel, on another processor, on a broker, in a browser,
//! and beside DuckDB.

mod aarch64;
mod alsa;
mod avx512;
mod can;
pub mod can_load;
mod certificates;
mod comedi;
mod control;
pub mod cortex;
mod debian;
mod doubles;
mod filters;
mod firmware;
mod fleet;
mod footprint;
mod formats;
mod gpio;
mod iio;
mod install;
mod instructions;
mod modbus;
mod module;
mod mosquitto;
mod opcua;
pub mod pages;
mod pantograph;
mod portable;
mod postgres;
mod preempt;
pub mod process;
mod promtool;
mod rust;
mod schedules;
mod sensors;
mod service;
mod spectra;
mod spin;
mod sql;
mod statistics;
mod upgrade;
mod vm;
mod waveform;

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use crate::checkout::{Checkout, Folder, Result, ensure, output};

type Scenario = fn(&System) -> Result<()>;

/// The long ones come first. Neighbours build in different folders where they can, so that they need not wait for each other.
const SCENARIOS: &[(&str, Scenario)] = &[
    ("pantograph", pantograph::runs_live),
    ("opcua", opcua::agrees_with_asyncua),
    ("install", install::works_anywhere),
    ("sensors", sensors::are_exact),
    ("comedi", comedi::scans_and_drives),
    ("fleet", fleet::outlasts_its_broker),
    ("python", install::serves_python),
    ("can", can::agrees_with_its_peers),
    ("gpio", gpio::follows_its_chip),
    ("formats", formats::agree_with_their_libraries),
    ("firmware", firmware::runs_on_its_board),
    ("footprint", footprint::is_within_its_estimates),
    ("schedules", schedules::keep_their_bounds),
    ("instructions", instructions::bound_each_turn),
    ("aarch64", aarch64::matches),
    ("avx512", avx512::matches),
    ("postgres", postgres::has_each_row_once),
    ("service", service::lives_and_stops),
    ("spin", spin::keeps_its_cpu),
    ("pages", pages::are_drawn),
    ("modbus", modbus::agrees_with_other_servers),
    ("sql", sql::agrees_with_duckdb),
    ("filters", filters::agree_with_their_oracles),
    ("control", control::agrees_with_its_oracles),
    ("spectra", spectra::agree_with_scipy),
    ("statistics", statistics::agree_with_their_oracles),
    ("doubles", doubles::have_the_bits_of_a_pc),
    ("upgrade", upgrade::is_taken_over),
    ("preempt", preempt::keeps_its_bounds),
];
/// These run only by their names. The first needs the repository's history and builds a second compiler, and the
/// others take minutes that CI does not have.
const ON_REQUEST: [&str; 4] = ["upgrade", "preempt", "opcua", "sensors"];

/// Their plans have libraries or connectors that no other has, and are over sooner than those would be optimised.
const UNOPTIMISED: &[&str] = &["fleet", "formats", "modbus", "opcua", "postgres"];
const UNOPTIMISED_PROFILE: &str = "
    [profile.release]
    opt-level = 0
    overflow-checks = true

    [profile.release.package]
    qsc-core.opt-level = 0
    qsc-formats.opt-level = 0
    qsc-host.opt-level = 0
";

/// So many run at once. Most keep one core busy at most, and often wait.
const LANES: usize = 4;

pub fn names() -> impl Iterator<Item = &'static str> {
    SCENARIOS.iter().map(|&(name, _)| name)
}

/// What a scenario works with.
struct System<'a> {
    checkout: &'a Checkout,
    qsc: &'a Path,
    /// What was fetched, which all scenarios share and later runs keep.
    tools: PathBuf,
    /// The scenario's own. It starts empty, and stays until the next run.
    folder: Folder,
    /// Where its plans build, one at a time. Scenarios with the same profile share it, and so the runtime.
    plans: PathBuf,
    /// Of its compilers.
    niceness: u8,
}

const QUICK: [(&str, &str); 2] =
    [("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "4"), ("CARGO_PROFILE_RELEASE_LTO", "off")];

impl<'a> System<'a> {
    fn prepare(checkout: &'a Checkout, qsc: &'a Path, folder: Folder, is_optimised: bool) -> Result<Self> {
        let plans = checkout.target.join(if is_optimised { "tmp/system" } else { "tmp/system-unoptimised" });
        fs::create_dir_all(&plans)?;
        renew(&folder)?;
        let system = Self { checkout, qsc, tools: checkout.tools(), folder, plans, niceness: 0 };
        if !is_optimised {
            system.configure_cargo(UNOPTIMISED_PROFILE)?;
        }
        Ok(system)
    }

    fn configure_cargo(&self, settings: &str) -> Result<()> {
        fs::create_dir(self.folder.join(".cargo"))?;
        self.folder.write(".cargo/config.toml", settings).map(drop)
    }

    /// For a `program` that only compiles, and so can give way to the runs that wait for the clock.
    fn nicely(&self, program: impl AsRef<OsStr>) -> Command {
        let mut nice = Command::new("nice");
        nice.arg(format!("-n{}", self.niceness)).arg(program);
        nice
    }

    fn within(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder).env("CARGO_TARGET_DIR", &self.plans).envs(QUICK);
        command
    }

    /// Runs in the scenario's folder. Plans build as quickly as those of the end-to-end tests.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        self.within(Command::new(program.as_ref()))
    }

    /// `qsc build`, without its arguments.
    fn builder(&self) -> Command {
        let mut qsc = self.within(self.nicely(self.qsc));
        qsc.arg("build");
        qsc
    }

    /// Returns the executable of a plan.
    fn build(&self, plan: &Path) -> Result<PathBuf> {
        Ok(output(self.builder().arg(plan))?.trim_end().into())
    }

    /// The same for a path within the checkout.
    fn build_committed(&self, plan: &str) -> Result<PathBuf> {
        self.build(&self.checkout.root.join(plan))
    }

    /// Those named `random`. Optimising hundreds of operators takes minutes. The runtime keeps its profile, and so its build.
    fn leave_random_plans_unoptimised(&self) -> Result<()> {
        let profile = "[profile.release.package.random]\nopt-level = 0\noverflow-checks = true\ndebug-assertions = true\n";
        self.configure_cargo(profile)
    }
}

/// Names each of the `checks` that has failed.
fn all_hold<'a>(checks: impl IntoIterator<Item = (&'a str, Result<()>)>) -> Result<()> {
    let failures: Vec<String> =
        checks.into_iter().filter_map(|(name, check)| Some(format!("{name}: {}", check.err()?))).collect();
    ensure(failures.is_empty(), failures.join("\n"))
}

/// Those of `QSTREAM_SEEDS`, or else the `usual` ones.
fn seeds(usual: Range<u64>) -> Result<Range<u64>> {
    let Ok(text) = std::env::var("QSTREAM_SEEDS") else { return Ok(usual) };
    let range = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    Ok(range.filter(|range| !range.is_empty()).ok_or("QSTREAM_SEEDS has to be a range such as 10..20")?)
}

/// Makes `folder` be there, with nothing in it.
fn renew(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// Runs the scenarios that are `chosen`, or else the usual ones. One that fails does not stop the others.
pub fn run(checkout: &Checkout, chosen: &[String], niceness: u8) -> Result<ExitCode> {
    ensure(cfg!(target_arch = "x86_64"), "the system tests need Debian on x86-64")?;
    let (qsc, home) = (checkout.qsc("dev")?, checkout.target.join("system"));
    fs::create_dir_all(&home)?;
    let lock = fs::File::create(home.join("lock"))?;
    lock.lock()?;
    let is_chosen = |name: &str| {
        chosen.iter().any(|other| other == name) || chosen.is_empty() && !ON_REQUEST.contains(&name)
    };
    let passes = |&(name, scenario): &(&str, Scenario)| {
        let (start, folder) = (Instant::now(), home.join(name));
        let system = System::prepare(checkout, &qsc, Folder(folder.clone()), !UNOPTIMISED.contains(&name));
        let outcome = system.and_then(|system| scenario(&System { niceness, ..system }));
        match &outcome {
            Ok(()) => println!("{name}: ok, in {} s", start.elapsed().as_secs()),
            Err(error) => println!("{name}: FAILED: {error}\nIts files are in {}", folder.display()),
        }
        outcome.is_ok()
    };
    let (scenarios, taken) =
        (Vec::from_iter(SCENARIOS.iter().filter(|(name, _)| is_chosen(name))), AtomicUsize::new(0));
    let lane = || {
        std::iter::from_fn(|| scenarios.get(taken.fetch_add(1, Relaxed))).filter(|each| !passes(each)).count()
    };
    let failures: usize = thread::scope(|scope| {
        [(); LANES].map(|()| scope.spawn(lane)).map(|lane| lane.join().unwrap_or(1)).iter().sum()
    });
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
