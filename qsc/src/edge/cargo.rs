//! Builds a generated crate with the user's Rust toolchain.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::incremental::Incremental;
use super::toolchain::{Toolchain, lacks_rust};
use super::{Failure, files};
use crate::emit::{File, LINKER_SCRIPT, STATIC_FLAG};
use crate::hash;

pub struct Built {
    /// No other plan's build overwrites it, nor one for another target.
    pub executable: PathBuf,
    pub toolchain: Toolchain,
    pub is_incremental: bool,
}

impl Built {
    /// Leaves nothing of it where it was built.
    pub fn move_to(self, place: &Path) -> Result<(), Failure> {
        files::copy(&self.executable, place)?;
        let folder = self.executable.parent();
        let _ = fs::remove_file(&self.executable).and_then(|()| folder.map_or(Ok(()), fs::remove_dir));
        Ok(())
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Runs Cargo to its end, and returns its stdout. Its stderr is the user's.
pub(super) fn cargo(configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new(variable("CARGO").unwrap_or("cargo".into()));
    match configure(&mut command).stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(_) => Err(
            "the build failed, as Cargo says above. It needs Rust 1.89 or later, a C linker (`cc`) and the \
                      static C library; on Debian, `apt install gcc libc6-dev` brings the last two, and for aarch64 \
                      `gcc-aarch64-linux-gnu libc6-dev-arm64-cross`"
                .into(),
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(lacks_rust("`cargo` is not on the PATH")),
        Err(error) => Err(format!("cannot start cargo: {error}")),
    }
}

/// What `cargo metadata` says of the crate and of all that it depends on.
pub(super) fn packages(source: &Path, toolchain: &Toolchain) -> Result<Vec<Value>, Failure> {
    // Without the platform, it would fetch the crates of every other.
    let arguments = ["metadata", "--format-version=1", "--filter-platform", &toolchain.target];
    let metadata =
        serde_json::from_slice::<Value>(&cargo(|cargo| cargo.args(arguments).current_dir(source))?);
    let packages = metadata.ok().and_then(|metadata| metadata["packages"].as_array().cloned());
    packages.ok_or("cannot read what `cargo metadata` says".into())
}

/// The flags that keep this machine's paths out of the messages of panics.
pub(super) fn remappings(packages: &[Value], toolchain: &Toolchain) -> Vec<String> {
    // The crate's own files have relative paths already.
    let fetched = packages.iter().filter(|package| !package["source"].is_null());
    let manifests = fetched.filter_map(|package| package["manifest_path"].as_str().map(Path::new));
    let stores: BTreeSet<_> = manifests.filter_map(|manifest| manifest.ancestors().nth(2)).collect();
    let stores = stores.into_iter().map(|store| (store.into(), "/crates".into()));
    let folders = stores.chain([toolchain.library_sources.clone()]);
    folders.map(|(here, anywhere)| format!("--remap-path-prefix={}={anywhere}", here.display())).collect()
}

/// With those, it links statically. The flags are the same for all plans, which therefore share one build of the runtime.
fn flags(packages: &[Value], toolchain: &Toolchain) -> String {
    [vec![STATIC_FLAG.to_owned()], remappings(packages, toolchain)].concat().join("\x1f")
}

/// For the plan's own crate: they make its executable smaller, where the linker is known to take them.
fn lean_flags(packages: &[Value], toolchain: &Toolchain) -> Vec<String> {
    if toolchain.target != "x86_64-unknown-linux-gnu" || !toolchain.has_usual_linker {
        return Vec::new();
    }
    let is_offline = packages.iter().any(|package| package["metadata"]["has_sockets"] == false);
    let fixed = is_offline.then(|| "-Crelocation-model=static".into());
    // Without the tables for unwinding there are no frames to print, and a panic aborts next in any case.
    let no_backtrace =
        toolchain.backtrace_printer().map(|name| format!("-Clink-arg=-Wl,--defsym={name}=abort"));
    let linked = [format!("-T{LINKER_SCRIPT}")].into_iter().chain(toolchain.folding().into_iter().flatten());
    linked.map(|argument| format!("-Clink-arg={argument}")).chain(no_backtrace).chain(fixed).collect()
}

/// Where Cargo works, which all plans share, and the folder for the executable.
fn folders(source: &Path) -> std::io::Result<(PathBuf, PathBuf)> {
    if let Some(target) = variable("CARGO_TARGET_DIR") {
        let (target, id) = (path::absolute(target)?, hash::of([source.as_os_str().as_bytes()]));
        return Ok((target.clone(), target.join(format!("plans/{id:016x}"))));
    }
    let in_home = || Some(Path::new(&variable("HOME")?).join(".cache"));
    let cache = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(in_home).map(|cache| cache.join("qsc"));
    let shared = cache.filter(|cache| cache.is_absolute() && fs::create_dir_all(cache).is_ok());
    Ok((shared.unwrap_or_else(|| source.join("target")), source.join("target")))
}

/// The folders of one build.
pub(super) struct Workplace {
    pub source: PathBuf,
    /// Where Cargo works.
    pub target: PathBuf,
    /// Where the result is copied to.
    pub destination: PathBuf,
    /// Plans of one name leave their results at one path, so it is locked until the copy.
    _lock: fs::File,
}

impl Workplace {
    pub fn lock(source: &Path) -> Result<Self, Failure> {
        let prepare = || {
            let source = fs::canonicalize(source)?;
            let (target, destination) = folders(&source)?;
            fs::create_dir_all(&target)?;
            let lock = fs::File::create(target.join(".qsc-lock"))?;
            lock.lock()?;
            Ok(Self { source, target, destination, _lock: lock })
        };
        prepare().map_err(unprepared)
    }
}

pub fn unprepared(error: std::io::Error) -> Failure {
    format!("cannot prepare the build folder: {error}; set CARGO_TARGET_DIR")
}

/// The folder that all plans share.
pub fn shared_folder() -> Result<PathBuf, Failure> {
    let shared = folders(".".as_ref()).and_then(|(shared, _)| fs::create_dir_all(&shared).map(|()| shared));
    shared.map_err(unprepared)
}

/// A folder for a crate that is built once, beside what all plans share. It is removed when it is dropped.
pub fn scratch_folder() -> Result<tempfile::TempDir, Failure> {
    tempfile::Builder::new().prefix("crate-").tempdir_in(shared_folder()?).map_err(unprepared)
}

/// Builds for the target `triple`, or else for this machine.
pub fn build(source: &Path, triple: Option<&str>) -> Result<Built, Failure> {
    build_either(source, triple, None)
}

/// Builds for this machine, and compiles only what has changed since the last such build of a plan of this name.
/// `generated` is what `source` holds. The executable is as fast, but larger, and not reproducible.
pub fn build_incrementally(source: &Path, generated: Vec<File>) -> Result<Built, Failure> {
    let is_wanted = variable("CARGO_INCREMENTAL").is_none_or(|value| value != "0");
    build_either(source, None, is_wanted.then_some(generated))
}

/// The last that Cargo's `messages` name.
pub(super) fn executable_in(messages: &[u8]) -> Result<PathBuf, Failure> {
    let messages = messages.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>);
    let built = messages.rev().find_map(|message| message["executable"].as_str().map(PathBuf::from));
    built.ok_or("Cargo built no executable".into())
}

/// The name of the crate that `cargo metadata` was asked about.
fn own_name(packages: &[Value]) -> Option<&str> {
    packages.iter().find(|package| package["metadata"]["has_sockets"].is_boolean())?["name"].as_str()
}

fn build_either(source: &Path, triple: Option<&str>, generated: Option<Vec<File>>) -> Result<Built, Failure> {
    let Workplace { source, target, mut destination, _lock } = Workplace::lock(source)?;
    let toolchain = Toolchain::find(&source, triple)?;
    let (triple, packages) = (&toolchain.target, packages(&source, &toolchain)?);
    let linker =
        toolchain.linker.as_ref().map(|linker| format!("--config=target.'{triple}'.linker='{linker}'"));
    let incremental = Incremental::of(&target, own_name(&packages).ok_or("qsc did not generate this crate")?);
    let manifest = fs::read(source.join("Cargo.toml")).unwrap_or_default();
    let generated = generated.filter(|_| !incremental.has_whole(&manifest));
    let incremental_flags = generated.map(|generated| incremental.prepare(generated)).transpose()?;
    let is_incremental = incremental_flags.is_some();
    let messages = cargo(|cargo| {
        cargo
            .args(["rustc", "--release", "--message-format=json-render-diagnostics", "--target", triple])
            .args(linker)
            .arg("--target-dir")
            .arg(&target)
            .arg("--manifest-path")
            .arg(if is_incremental { incremental.manifest() } else { source.join("Cargo.toml") })
            .arg("--")
            .args(lean_flags(&packages, &toolchain))
            .args(incremental_flags.iter().flatten())
            .current_dir(&source)
            .env("CARGO_ENCODED_RUSTFLAGS", flags(&packages, &toolchain))
    })?;
    let built = executable_in(&messages)?;
    destination.extend(toolchain.is_cross.then_some(triple));
    let executable = destination.join(built.file_name().unwrap_or("plan".as_ref()));
    files::copy(&built, &executable)?;
    if is_incremental {
        incremental.tidy();
    } else if !toolchain.is_cross {
        incremental.note_whole(&manifest);
    }
    Ok(Built { executable, toolchain, is_incremental })
}
