//! Temporal formulas and their margins beside rtamt, and `lti`, `pid` and closed loops beside python-control.

use std::fs;
use std::path::Path;

use super::{System, renew, seeds};
use crate::checkout::{Result, Words, output};
use crate::python;

fn agrees_on(system: &System, python: &Path, seed: u64) -> Result<()> {
    let folder = system.folder.join(format!("seed-{seed}"));
    let run = |program: &Path, words: &str| output(system.command(program).current_dir(&folder).words(words));
    let script = system.checkout.root.join("xtask/system/control_oracle.py");
    let ask = |verb: &str| {
        output(system.command(python).current_dir(&folder).arg(&script).arg(verb).arg(seed.to_string()))
    };
    renew(&folder)?;
    ask("make")?;
    fs::write(folder.join("check.json"), run(system.qsc, "check --json random.toml")?)?;
    let executable = output(system.builder().current_dir(&folder).arg("random.toml"))?;
    run(&folder.join(executable.trim_end()), "--plant")?;
    print!("control: seed {seed}: {}", ask("check")?);
    Ok(())
}

pub fn agrees_with_its_oracles(system: &System) -> Result<()> {
    python::with(python::RTAMT, &system.tools)?;
    let python = python::with(python::CONTROL, &system.tools)?;
    system.leave_random_plans_unoptimised()?;
    seeds(0..1)?.try_for_each(|seed| agrees_on(system, &python, seed))
}
