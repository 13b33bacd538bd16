//! Prometheus's own check of metrics.

use std::path::PathBuf;
use std::process::Command;

use super::System;
use super::debian::Unpacked;
use crate::checkout::{Result, output};

pub fn fetch(system: &System) -> Result<PathBuf> {
    // Since Debian 13, it has a package of its own.
    let is_apart =
        output(Command::new("apt-cache").args(["show", "promtool"])).is_ok_and(|text| !text.is_empty());
    let package = if is_apart { "promtool" } else { "prometheus" };
    Unpacked::files(system.tools.join(package), &[package], &["*/bin/promtool"])?.find("bin/promtool")
}
