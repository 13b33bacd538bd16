//! Peers that come as Python packages.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::checkout::{Result, Words, output, reserve};

pub const ASAMMDF: &str = "asammdf>=8.8,<9";
pub const ASYNCUA: &str = "asyncua>=2.2,<2.3";
pub const BOTTLENECK: &str = "bottleneck>=1.5,<2";
/// It brings python-can.
pub const CANTOOLS: &str = "cantools>=45,<46";
/// Arm publishes the C sources of CMSIS-DSP in it.
pub const CMSIS_DSP: &str = "cmsisdsp==1.10.3";
pub const CONTROL: &str = "control>=0.10,<0.11";
pub const DUCKDB: &str = "duckdb>=2,<3";
pub const FATPACK: &str = "fatpack>=0.7,<0.8";
/// It brings the package `mcap`.
pub const MCAP_ROS2: &str = "mcap-ros2-support>=0.6,<0.7";
pub const NPTDMS: &str = "nptdms>=1.14,<2";
pub const PANDAS: &str = "pandas>=3,<4";
pub const POLARS: &str = "polars>=2,<3";
pub const PYARROW: &str = "pyarrow>=27,<28";
pub const PYOCTAVEBAND: &str = "pyoctaveband>=2.0,<2.1";
pub const PYMODBUS: &str = "pymodbus[serial]>=3.8,<3.9";
pub const PYTEST: &str = "pytest>=9,<10";
pub const RAINFLOW: &str = "rainflow>=3.2,<4";
pub const REELAY: &str = "reelay>=25,<26";
pub const RTAMT: &str = "rtamt>=0.4,<0.5";
pub const SCIPY: &str = "scipy>=1.17,<2";
pub const THERMOCOUPLES: &str = "thermocouple-its90>=1,<2";

/// The interpreter of an environment in `folder` that meets `requirement`, or several that spaces part.
pub fn with(requirement: &str, folder: &Path) -> Result<PathBuf> {
    let home = folder.join("venv");
    let _lock = reserve(&home)?;
    let python = home.join("bin/python");
    if !python.exists() || !home.join("bin/pip").exists() {
        output(Command::new("python3").words("-m venv --clear").arg(&home))?;
    }
    output(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).words(requirement))?;
    Ok(python)
}
