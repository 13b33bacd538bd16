//! Welch's density, gain, phase and coherence beside SciPy.

use super::System;
use crate::checkout::{Result, output};
use crate::python;

pub fn agree_with_scipy(system: &System) -> Result<()> {
    let (python, root) = (python::with(python::SCIPY, &system.tools)?, &system.checkout.root);
    let script = |task| output(system.command(&python).arg(root.join("xtask/system/spectra.py")).arg(task));
    script("write")?;
    output(system.command(system.build_committed("xtask/system/spectra.toml")?).arg("--replay"))?;
    script("check").map(drop)
}
