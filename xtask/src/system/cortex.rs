//! The tools for a Cortex-M4F: a Rust that compiles for it, and the emulator.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::debian::Unpacked;
use super::renew;
use super::rust::{conda, has_library};
use crate::checkout::{Result, Words, cargo, output, reserve};

pub const TARGET: &str = "thumbv7em-none-eabihf";
const QEMU: &str = "qemu-system-arm";

/// Those that this machine lacks.
pub struct Cortex {
    /// What stands in for `rustc`.
    compiler: Option<PathBuf>,
    qemu: Option<Unpacked>,
}

impl Cortex {
    /// Fetches them into `tools`, unless an earlier run has.
    pub fn fetch(tools: &Path) -> Result<Self> {
        let has_qemu = output(Command::new(QEMU).arg("--version")).is_ok();
        let qemu = (!has_qemu).then(|| Unpacked::programs(tools.join("qemu-arm"), &[QEMU], &["qemu"]));
        Ok(Self { qemu: qemu.transpose()?, compiler: compiler(&tools.join("rust-cortex"))? })
    }

    pub fn rustc(&self) -> &Path {
        self.compiler.as_deref().unwrap_or(Path::new("rustc"))
    }

    /// Runs a program of the tests, which prints on the first UART and ends with a reset.
    pub fn emulator(&self) -> Result<Command> {
        let mut qemu = Command::new("timeout");
        self.lend(&mut qemu)?.args(["120", QEMU]).words("-M mps2-an386 -nographic -monitor none -no-reboot");
        Ok(qemu)
    }

    /// Lets `command` build firmware and run it.
    pub fn lend<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        if let Some(compiler) = &self.compiler {
            command.env("RUSTC", compiler);
        }
        self.qemu.iter().try_for_each(|qemu| qemu.lend(command).map(drop))?;
        Ok(command)
    }
}

/// Debian's GCC for a Cortex-M4F, with newlib.
pub struct Gcc(Unpacked);

impl Gcc {
    pub fn fetch(tools: &Path) -> Result<Self> {
        let packages = ["gcc-arm-none-eabi", "libnewlib-arm-none-eabi"];
        Unpacked::programs(tools.join("gcc-arm"), &packages, &["arm-none-eabi", "newlib"]).map(Self)
    }

    pub fn compiler(&self) -> Result<Command> {
        let mut gcc = self.0.command("arm-none-eabi-gcc")?;
        gcc.words("-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16");
        gcc.arg("-isystem").arg(self.0.find("include/newlib")?);
        gcc.arg("-L").arg(self.0.find("lib/arm-none-eabi/newlib/thumb/v7e-m+fp/hard")?);
        Ok(gcc)
    }

    /// The bytes of a program in flash, and of its statics in RAM.
    pub fn sizes(&self, program: &Path) -> Result<[u64; 2]> {
        // Its short form would count the section of a stack as code.
        let table = output(self.0.command("arm-none-eabi-size")?.arg("-A").arg(program))?;
        let words = Vec::from_iter(table.split_whitespace());
        let total = |sections: &[&str]| {
            let sizes = words.windows(2).filter(|pair| sections.contains(&pair[0]));
            sizes.map(|pair| pair[1].parse::<u64>()).sum::<std::result::Result<u64, _>>()
        };
        Ok([total(&[".vector_table", ".text", ".rodata", ".data"])?, total(&[".data", ".bss", ".uninit"])?])
    }
}

/// `None` if `rustc` has the target, or rustup can add it. Otherwise a script in `home`, which calls `rustc` with a
/// sysroot that has it.
fn compiler(home: &Path) -> Result<Option<PathBuf>> {
    let (_lock, script) = (reserve(home)?, home.join("rustc"));
    if has_library(Path::new("rustc"), TARGET) {
        return Ok(None);
    }
    let version = output(Command::new("rustc").arg("--version"))?;
    if fs::read_to_string(home.join("version")).is_ok_and(|earlier| earlier == version) {
        return Ok(Some(script));
    }
    eprintln!("Fetching Rust's core library for {TARGET}");
    let Err(rustup) = output(Command::new("rustup").args(["target", "add", TARGET])) else { return Ok(None) };
    build_core(home, version.split(' ').nth(1).ok_or("rustc has no version")?).map_err(|error| {
        format!("Rust has no core library for {TARGET}, and none could be fetched:\n{rustup}\n{error}")
    })?;
    fs::write(home.join("version"), version)?;
    Ok(Some(script))
}

/// Compiles conda-forge's sources of Rust's library into `home`, which becomes a sysroot. They have the compiler's `version`.
fn build_core(home: &Path, version: &str) -> Result<()> {
    renew(home)?;
    let (sources, work, script) = (home.join("sources"), home.join("work"), home.join("rustc"));
    output(conda(&home.join("conda"), &sources).arg(format!("rust-src={version}")))?;
    let root = PathBuf::from(output(Command::new("rustc").words("--print sysroot"))?.trim_end());
    let (own, folder) = (root.join("lib/rustlib"), home.join("lib/rustlib"));
    let libraries = folder.join(TARGET).join("lib");
    fs::create_dir_all(&libraries)?;
    for entry in own.read_dir()?.flatten().filter(|entry| entry.file_name() != "src") {
        std::os::unix::fs::symlink(entry.path(), folder.join(entry.file_name()))?;
    }
    std::os::unix::fs::symlink(sources.join("lib/rustlib/src"), folder.join("src"))?;
    std::os::unix::fs::symlink(root.join("bin/rustc"), home.join("own-rustc"))?;
    fs::write(&script, "#!/bin/sh\nexec \"${0%/*}/own-rustc\" --sysroot \"${0%/*}\" \"$@\"\n")?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    fs::create_dir(&work)?;
    let manifest = "package = { name = 'empty', edition = '2024' }\nlib.path = 'lib.rs'\n[workspace]\n";
    fs::write(work.join("Cargo.toml"), manifest)?;
    fs::write(work.join("lib.rs"), "#![no_std]\n")?;
    let mut build = cargo();
    build.words("build --release -Zbuild-std=core --target-dir . --target").arg(TARGET).current_dir(&work);
    // Firmware is optimised as a whole, which needs the bitcode.
    build.env("RUSTC", &script).env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Cembed-bitcode=yes");
    output(&mut build)?;
    for file in work.join(TARGET).join("release/deps").read_dir()?.flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if name.starts_with("lib") && !name.starts_with("libempty") {
            fs::rename(file.path(), libraries.join(name))?;
        }
    }
    Ok(fs::remove_dir_all(work)?)
}
