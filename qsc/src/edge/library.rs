//! Builds the static library of a generated crate.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::cargo::{self, Workplace};
use super::toolchain::Toolchain;
use super::{Failure, files};
use crate::emit::library::C_FEATURE;

/// Builds for the target `triple`, or else for this machine. Returns the archive, beside which lies a copy of the `header`.
pub fn build(source: &Path, header: &str, triple: Option<&str>) -> Result<PathBuf, Failure> {
    let workplace = Workplace::lock(source)?;
    let toolchain = Toolchain::for_library(&workplace.source, triple)?;
    let packages = cargo::packages(&workplace.source, &toolchain)?;
    let messages = cargo::cargo(|cargo| {
        cargo
            .args(["rustc", "--release", "--lib", "--crate-type=staticlib", "--features", C_FEATURE])
            .args(["--message-format=json-render-diagnostics", "--target", &toolchain.target])
            .arg("--target-dir")
            .arg(&workplace.target)
            .current_dir(&workplace.source)
            .env("CARGO_ENCODED_RUSTFLAGS", cargo::remappings(&packages, &toolchain).join("\x1f"))
    })?;
    let messages = messages.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>);
    let built = messages.rev().find_map(|message| message["filenames"][0].as_str().map(PathBuf::from));
    let (built, mut folder) = (built.ok_or("Cargo built no library")?, workplace.destination.clone());
    folder.extend(toolchain.is_cross.then_some(&toolchain.target));
    let beside = |file: &Path| {
        let copy = folder.join(file.file_name().unwrap_or_default());
        files::copy(file, &copy).map(|()| copy)
    };
    beside(&workplace.source.join(header))?;
    beside(&built)
}

/// The ELF file of all that a program gets from `archive` if it calls each of the `functions`.
pub fn linked(source: &Path, triple: &str, archive: &Path, functions: &[&str]) -> Result<Vec<u8>, Failure> {
    let lld = Toolchain::for_library(source, Some(triple))?.lld();
    let output = Command::new(&lld)
        .args(["--gc-sections", "--entry=0", "--output=-"])
        .args(functions.iter().map(|name| format!("--undefined={name}")))
        .arg(archive)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {}, which measures the library: {error}", lld.display()))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err("cannot link the library to measure it".into())
    }
}
