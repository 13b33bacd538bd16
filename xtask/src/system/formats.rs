//! Measurement files beside the libraries of their formats.
//!
//! The plans in `xtask/system/formats/` are put together and built once. Each script there but `common.py` is a check.

use std::fs;

use super::{System, all_hold, seeds};
use crate::checkout::{Result, output};
use crate::python::{self, ASAMMDF, CANTOOLS, DUCKDB, MCAP_ROS2, NPTDMS, PANDAS, POLARS, PYARROW};

const PEERS: &[&str] = &[ASAMMDF, CANTOOLS, DUCKDB, MCAP_ROS2, NPTDMS, PANDAS, POLARS, PYARROW];

pub fn agree_with_their_libraries(system: &System) -> Result<()> {
    let (python, seeds) = (python::with(&PEERS.join(" "), &system.tools)?, seeds(0..1)?);
    let home = system.checkout.root.join("xtask/system/formats");
    let mut names =
        Vec::from_iter(fs::read_dir(&home)?.flatten().flat_map(|entry| entry.file_name().into_string()));
    names.sort();
    let plans =
        names.iter().filter(|name| name.ends_with(".toml")).map(|name| fs::read_to_string(home.join(name)));
    let plan = system.folder.write("formats.toml", plans.collect::<std::io::Result<Vec<_>>>()?.join("\n"))?;
    let executable = system.build(&plan)?;
    all_hold(names.iter().filter(|name| name.ends_with(".py") && *name != "common.py").map(|name| {
        let mut script = system.command(&python);
        script.arg("-B").arg(home.join(name)).arg(system.qsc).arg(&executable);
        (&name[..], output(script.args([seeds.start, seeds.end].map(|seed| seed.to_string()))).map(drop))
    }))
}
