//! Rust's libraries for other processors.

use std::path::Path;
use std::process::Command;

use crate::checkout::{Words, output};

pub fn has_library(rustc: &Path, target: &str) -> bool {
    let folder = output(Command::new(rustc).args(["--print", "target-libdir", "--target", target]));
    folder.is_ok_and(|folder| Path::new(folder.trim_end()).is_dir())
}

/// Installs the packages of conda-forge that are added to it under `prefix`. It keeps its downloads in `cache`.
pub fn conda(cache: &Path, prefix: &Path) -> Command {
    let mut conda = Command::new("micromamba");
    conda.words("create --yes --quiet --override-channels --channel conda-forge");
    conda.arg("--root-prefix").arg(cache).arg("--prefix").arg(prefix);
    conda
}
