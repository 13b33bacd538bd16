//! Builds the ELF file of a generated crate of firmware.

use std::env;
use std::path::{Path, PathBuf};

use super::cargo::{self, Workplace};
use super::toolchain::Toolchain;
use super::{Failure, files};
use crate::emit::firmware::{LINK_FLAG, TRIPLE};

pub fn build(source: &Path) -> Result<PathBuf, Failure> {
    let Workplace { source, target, destination, .. } = &Workplace::lock(source)?;
    let toolchain = Toolchain::for_library(source, Some(TRIPLE))?;
    let packages = cargo::packages(source, &toolchain)?;
    let messages = cargo::cargo(|cargo| {
        // The costs and the sizes that were admitted are those of the crate's own profile.
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_"))
        {
            cargo.env_remove(name);
        }
        cargo
            .args([
                "rustc",
                "--release",
                "--bins",
                "--message-format=json-render-diagnostics",
                "--target",
                TRIPLE,
            ])
            .arg("--target-dir")
            .arg(target)
            .args(["--", LINK_FLAG])
            .current_dir(source)
            .env("CARGO_ENCODED_RUSTFLAGS", cargo::remappings(&packages, &toolchain).join("\x1f"))
    });
    let failed = "the build failed, as Cargo says above. Where a section does not fit in FLASH or RAM, the target needs more \
                  `flash` or `memory`";
    let built = cargo::executable_in(&messages.map_err(|_| failed)?)?;
    let copy = destination.join(TRIPLE).join(built.file_name().unwrap_or_default());
    files::copy(&built, &copy).map(|()| copy)
}
