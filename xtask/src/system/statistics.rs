//! The statistics and the rainflow counting of a random log, beside NumPy, DuckDB, `rainflow` and `fatpack`.

use super::System;
use crate::checkout::{Result, output};
use crate::python::{self, DUCKDB, FATPACK, RAINFLOW};

pub fn agree_with_their_oracles(system: &System) -> Result<()> {
    let python = python::with(&[DUCKDB, FATPACK, RAINFLOW].join(" "), &system.tools)?;
    // The fatigue is that of the example.
    let [example, others] = ["plans/fatigue-life.toml", "xtask/system/statistics.toml"]
        .map(|path| system.checkout.root.read(path));
    let plan = system.folder.write("statistics.toml", example? + &others?)?;
    // Optimising it would take longer than all the rest.
    system.configure_cargo("profile.release.package.statistics.opt-level = 0")?;
    let script = system.checkout.root.join("xtask/system/statistics_oracle.py");
    output(system.command(python).arg(script).arg(system.build(&plan)?)).map(|said| print!("{said}"))
}
