//! Builds a generated crate with the user's Rust toolchain.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_metadata::Message;

use super::{Failure, files};
use crate::emit::STATIC_FLAG;
use crate::hash;

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Runs Cargo to its end, and returns its stdout. Its stderr is the user's.
fn cargo(configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new(variable("CARGO").unwrap_or("cargo".into()));
    match configure(&mut command).stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(_) => Err(
            "the build failed, as Cargo says above. It needs Rust 1.89 or later, a C linker (`cc`) and the \
                      static C library; on Debian, `apt install gcc libc6-dev` brings the last two"
                .into(),
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err("building needs Rust, but `cargo` is not on the PATH; install it with rustup".into())
        }
        Err(error) => Err(format!("cannot start cargo: {error}")),
    }
}

/// With an explicit target, the flag for static linking spares build scripts.
fn host() -> Result<String, Failure> {
    let about = String::from_utf8_lossy(&cargo(|cargo| cargo.arg("-vV"))?).into_owned();
    let host = about.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(Into::into).ok_or_else(|| "`cargo -vV` does not name its host".into())
}

/// Where Cargo works, which all plans share, and the folder for the executable.
fn folders(source: &Path) -> std::io::Result<(PathBuf, PathBuf)> {
    if let Some(target) = variable("CARGO_TARGET_DIR") {
        let (target, id) = (path::absolute(target)?, hash::of([source.as_os_str().as_bytes()]));
        return Ok((target.clone(), target.join(format!("plans/{id:016x}"))));
    }
    let cache = variable("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable("HOME")?).join(".cache")));
    let shared = cache
        .map(|cache| cache.join("qsc"))
        .filter(|cache| cache.is_absolute() && fs::create_dir_all(cache).is_ok());
    Ok((shared.unwrap_or_else(|| source.join("target")), source.join("target")))
}

/// Returns the path of the executable, which no other plan's build overwrites.
pub fn build(source: &Path) -> Result<PathBuf, Failure> {
    let prepare = || {
        let source = fs::canonicalize(source)?;
        let (target, destination) = folders(&source)?;
        fs::create_dir_all(&target)?;
        // Plans of one name leave their executables at one path, so it is locked until the copy.
        let lock = fs::File::create(target.join(".qsc-lock"))?;
        lock.lock()?;
        Ok((source, target, destination, lock))
    };
    let (source, target, destination, _lock) = prepare().map_err(|error: std::io::Error| {
        format!("cannot prepare the build folder: {error}; set CARGO_TARGET_DIR")
    })?;
    let host = host()?;
    let messages = cargo(|cargo| {
        cargo
            .args(["build", "--release", "--message-format=json-render-diagnostics", "--target", &host])
            .arg("--target-dir")
            .arg(&target)
            .current_dir(&source)
            .env("CARGO_ENCODED_RUSTFLAGS", STATIC_FLAG)
    })?;
    let built = Message::parse_stream(&messages[..]).flatten().filter_map(|message| match message {
        Message::CompilerArtifact(artifact) => artifact.executable,
        _ => None,
    });
    let built = built.last().ok_or("Cargo built no executable")?;
    let executable = destination.join(built.file_name().unwrap_or("plan"));
    files::replace(&executable, |draft| fs::copy(&built, draft).map(drop))?;
    Ok(executable)
}
