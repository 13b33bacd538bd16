//! `build-plan` and `check-plans`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use serde_json::Value;

use crate::checkout::{Checkout, Result};
use crate::gateway;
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
    let program = checkout.qsc("dev")?;
    let tools = is_for_a_microcontroller(plan).then(|| Cortex::fetch(&checkout.tools())).transpose()?;
    let qsc = |verb: &str, plan: &Path| -> Result<Command> {
        let mut qsc = Command::new(&program);
        let folder = checkout.root.join("generated").join(plan.file_stem().ok_or("the plan has no name")?);
        qsc.arg(verb).arg(plan).arg("--out").arg(folder);
        tools.iter().try_for_each(|tools| tools.lend(&mut qsc).map(drop))?;
        Ok(qsc)
    };
    let Some(mut arguments) = arguments else {
        return hand_over(qsc("build", plan)?.args(target.map(|triple| format!("--target={triple}"))));
    };
    if arguments.is_empty() {
        eprintln!("The run will last 3 s. To run it otherwise, add its flags after `--`.\n");
        arguments = vec!["--duration".into(), "3s".into()];
    }
    let mut run = qsc("run", plan)?;
    run.arg("--").args(&arguments);
    // A gateway reads only what an emulated board sends to stdout at the pace of a real one.
    let is_alone = |argument: &OsString| {
        let flags = ["--replay", "--output", "--fast", "--firmware", "--help", "-h"];
        flags.iter().any(|flag| argument.as_encoded_bytes().starts_with(flag.as_bytes()))
    };
    let Some(gateway) = gateway::beside(plan).filter(|_| tools.is_some() && !arguments.iter().any(is_alone))
    else {
        return hand_over(&mut run);
    };
    let mut built = Vec::new();
    for plan in [plan, &gateway] {
        let output = qsc("build", plan)?.stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Ok(ExitCode::from(output.status.code().unwrap_or(2) as u8));
        }
        built.push(PathBuf::from(String::from_utf8(output.stdout)?.trim_end()));
    }
    gateway::run(run.arg("--firmware").arg(&built[0]), &built[1])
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
