//! A plan built for aarch64 gives the bytes that it gives on this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::System;
use super::debian::{Unpacked, prepend_path};
use super::portable::{Native, SINKS, replay};
use super::rust::{conda, has_library};
use crate::checkout::{Result, ensure, output};

const TARGET: &str = "aarch64-unknown-linux-gnu";
/// Left to itself, the solver can pair a compiler with the library of another version.
const CONDA_RUST: &str = "1.94.0";

/// Gives `qsc` a toolchain with the target: the user's own if possible, or else conda-forge's.
fn lend_rust(system: &System, qsc: &mut Command) -> Result<()> {
    if has_library(Path::new("rustc"), TARGET) {
        return Ok(());
    }
    let prefix = system.tools.join("rust");
    let rustc = prefix.join("bin/rustc");
    if !has_library(&rustc, TARGET) {
        eprintln!("Fetching Rust's standard library for {TARGET}");
        let Err(rustup) = output(Command::new("rustup").args(["target", "add", TARGET])) else {
            return Ok(());
        };
        let mut conda = conda(&system.tools.join("conda"), &prefix);
        conda.args([format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")]);
        output(&mut conda).map_err(|conda| {
            format!(
                "Rust has no standard library for {TARGET}, and none could be fetched:\n{rustup}\n{conda}"
            )
        })?;
    }
    qsc.env("CARGO", prefix.join("bin/cargo")).env("RUSTC", rustc);
    qsc.env("CARGO_TARGET_DIR", system.tools.join("rust-target"));
    prepend_path(qsc, prefix.join("bin"))
}

fn cross_build(system: &System, tools: &Unpacked, plan: &Path) -> Result<PathBuf> {
    let mut qsc = system.builder();
    lend_rust(system, tools.lend(&mut qsc)?)?;
    Ok(output(qsc.arg(plan).args(["--target", TARGET]))?.trim_end().into())
}

pub fn matches(system: &System) -> Result<()> {
    let packages = ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user"];
    let tools = Unpacked::programs(system.tools.join("aarch64"), &packages, &["aarch64", "cross"])?;
    let native = Native::replay(system)?;
    let cross = cross_build(system, &tools, &native.plan)?;
    // QEMU is given no libraries for aarch64, so only a static executable starts.
    for simd in ["best", "portable"] {
        let mut qemu = tools.command("qemu-aarch64")?;
        let (texts, report) = replay(system, simd, qemu.arg(&cross).env("QSTREAM_SIMD", simd))?;
        ensure(simd != "best" || report["simd"] == "neon", format!("it ran with {}", report["simd"]))?;
        for ((sink, text), wanted) in SINKS.iter().zip(&texts).zip(&native.texts) {
            ensure(text == wanted, format!("{simd}/{sink}.csv differs from native/{sink}.csv"))?;
        }
    }
    Ok(())
}
