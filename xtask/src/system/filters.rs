//! Filters, sound levels and thermometers, beside SciPy, PyOctaveBand and NIST's functions.

use super::System;
use crate::checkout::{Result, output};
use crate::python;

pub fn agree_with_their_oracles(system: &System) -> Result<()> {
    python::with(python::THERMOCOUPLES, &system.tools)?;
    // It brings SciPy.
    let python = python::with(python::PYOCTAVEBAND, &system.tools)?;
    let script = system.checkout.root.join("xtask/system/filters.py");
    output(system.command(&python).arg(&script))?;
    let executable = system.build(&system.folder.join("filters.toml"))?;
    print!("{}", output(system.command(&python).arg(&script).arg(executable))?);
    Ok(())
}
