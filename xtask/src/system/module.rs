//! Builds a kernel module of one C file for the guest, against Debian's headers of its kernel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::debian::Unpacked;
use super::{System, renew};
use crate::checkout::{Result, output};

fn only_entry(folder: &Path, holds: impl Fn(&str) -> bool) -> Result<PathBuf> {
    let mut entries =
        folder.read_dir()?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(&holds));
    Ok(entries.next().ok_or(format!("{} lacks a part of the kernel", folder.display()))?.path())
}

/// Returns the file `NAME.ko`, for `insmod`. It needs `make`, and the `gcc` that has built the kernel.
pub fn build(system: &System, kernel: &Unpacked, (name, source): (&str, &str)) -> Result<PathBuf> {
    let modules = only_entry(&kernel.find("lib/modules")?, |_| true)?;
    let package = format!("linux-headers-{}", modules.file_name().unwrap_or_default().display());
    let is_needed = |name: &str| name.starts_with("linux-headers-") || name.starts_with("linux-kbuild-");
    let headers = Unpacked::with_some(system.tools.join(&package), &package, is_needed)?.find("src")?;
    let folder = system.folder.join(format!("module-{name}"));
    renew(&folder)?;
    fs::write(folder.join(format!("{name}.c")), source)?;
    fs::write(folder.join("Kbuild"), format!("obj-m := {name}.o\n"))?;
    // The package's own makefile includes this one from where it would be installed.
    let makefile = only_entry(&headers, |name| name.contains("-common"))?.join("Makefile");
    let mut make = Command::new("make");
    make.arg("-C").arg(headers.join(package)).arg("-f").arg(makefile).arg(format!("M={}", folder.display()));
    output(make.arg("modules").env_remove("MAKEFLAGS"))?;
    Ok(folder.join(format!("{name}.ko")))
}
