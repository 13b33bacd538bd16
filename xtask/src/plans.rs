//! `build-plan` and `check-plans`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use serde_json::Value;

use crate::checkout::{Checkout, Result, Words};
use crate::system::cortex::Cortex;

/// Becomes `command`, so that its signals and its exit code are the user's.
fn hand_over(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec().into())
}

/// `qsc` says what is wrong with a plan that cannot be read.
fn is_for_a_microcontroller(plan: &Path) -> bool {
    let tables = std::fs::read_to_string(plan).ok().and_then(|text| toml::from_str::<Value>(&text).ok());
    tables.is_some_and(|tables| tables["target"]["platform"] == "cortex-m4f")
}

/// Runs the executable too if there are `arguments`, be they none.
pub fn build(
    checkout: &Checkout,
    plan: &Path,
    target: Option<String>,
    arguments: Option<Vec<OsString>>,
) -> Result<ExitCode> {
    let mut qsc = Command::new(checkout.qsc("dev")?);
    let folder = checkout.root.join("generated").join(plan.file_stem().ok_or("the plan has no name")?);
    qsc.arg(if arguments.is_some() { "run" } else { "build" }).arg(plan).arg("--out").arg(folder);
    qsc.args(target.map(|triple| format!("--target={triple}")));
    if is_for_a_microcontroller(plan) {
        Cortex::fetch(&checkout.tools())?.lend(&mut qsc)?;
    }
    match arguments {
        Some(arguments) if arguments.is_empty() => {
            eprintln!("The run will last 3 s. To run it otherwise, add its flags after `--`.\n");
            qsc.words("-- --duration 3s")
        }
        Some(arguments) => qsc.arg("--").args(arguments),
        None => &mut qsc,
    };
    hand_over(&mut qsc)
}

fn plans_in(path: PathBuf) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let mut plans: Vec<PathBuf> = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    plans.retain(|plan| plan.extension().is_some_and(|extension| extension == "toml"));
    plans.sort();
    if plans.is_empty() { Err(format!("{} has no plan", path.display()).into()) } else { Ok(plans) }
}

pub fn check(checkout: &Checkout, mut paths: Vec<PathBuf>, require_profile: bool) -> Result<ExitCode> {
    let mut qsc = Command::new(checkout.qsc("dev")?);
    if paths.is_empty() {
        // Annotations need paths from the repository's root.
        std::env::set_current_dir(&checkout.root)?;
        paths.push("plans".into());
    }
    qsc.arg("check").args(require_profile.then_some("--require-profile"));
    if std::env::var_os("GITHUB_ACTIONS").is_some() {
        qsc.args(["--annotate", "github"]);
    }
    hand_over(qsc.arg("--").args(paths.into_iter().map(plans_in).collect::<Result<Vec<_>>>()?.concat()))
}
