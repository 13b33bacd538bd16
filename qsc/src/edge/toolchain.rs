//! What the user's Rust toolchain has for a target, and the fix for what it lacks.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_config2::Config;

use super::Failure;

/// That of Rust 1.95 has 79 kB.
const LONGEST_INDEX: u64 = 256 << 10;

pub struct Toolchain {
    /// Always named, since only then does the flag for static linking spare build scripts.
    pub target: String,
    pub is_cross: bool,
    /// As `rustc --version` gives it.
    pub version: String,
    /// The linker to use, where Cargo's configuration names none and `cc` will not do.
    pub linker: Option<String>,
    /// Whether `cc` links.
    pub has_usual_linker: bool,
    /// Where the sources of the standard library lie if they are installed, and what rustc calls
    /// them if they are not.
    pub library_sources: (PathBuf, String),
    /// The archive of the standard library.
    library: Option<PathBuf>,
    /// The folder of the LLD that comes with Rust.
    lld: PathBuf,
}

/// The message for a machine without Rust, as one is that has `qsc` from a wheel.
pub fn lacks_rust(symptom: &str) -> Failure {
    format!(
        "running a plan compiles it, which needs Rust 1.89 or later, but {symptom}. Install Rust with rustup, from \
         https://rustup.rs, and then start this shell or program anew, so that its PATH has ~/.cargo/bin. \
         `qsc check`, `qsc init` and `qsc plot` need no Rust."
    )
}

/// What rustc prints, or `None` if it refuses. `source` decides which toolchain rustup picks.
fn rustc(config: &Config, source: &Path, arguments: &[&str]) -> Result<Option<String>, Failure> {
    let mut rustc = Command::from(config.rustc());
    let output = rustc.args(arguments).current_dir(source).stdin(Stdio::null()).output().map_err(
        |error| match error.kind() {
            std::io::ErrorKind::NotFound => lacks_rust("`cargo` and `rustc` are not on the PATH"),
            _ => lacks_rust(&format!("`rustc` cannot be started: {error}")),
        },
    )?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into()))
}

fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple).trim_end_matches("gc")
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// Debian's C compiler for the architecture of `target`.
fn cross_linker(target: &str) -> Result<String, Failure> {
    let architecture = architecture(target);
    let linker = format!("{architecture}-linux-gnu-gcc");
    if is_on_path(&linker) {
        return Ok(linker);
    }
    let debian = match architecture {
        "aarch64" => "arm64",
        "x86_64" => "amd64",
        "powerpc64le" => "ppc64el",
        other => other,
    };
    Err(format!(
        "building for {target} needs a linker, but `{linker}` is not on the PATH; on Debian, `apt install \
         gcc-{}-linux-gnu libc6-dev-{debian}-cross` brings it, or name another in CARGO_TARGET_{}_LINKER",
        architecture.replace('_', "-"),
        target.to_uppercase().replace(['-', '.'], "_"),
    ))
}

/// The archive in `folder` whose name has this `beginning`.
fn archive(folder: &Path, beginning: &str) -> Option<PathBuf> {
    let files = folder.read_dir().ok()?.flatten();
    let mut named = files.filter(|file| file.file_name().to_string_lossy().starts_with(beginning));
    named.find_map(|file| Some(file.path()).filter(|path| path.extension() == Some("rlib".as_ref())))
}

/// Fails unless the runtime can run on `target`, and the toolchain has its standard library.
fn require_support(config: &Config, source: &Path, target: &str, is_linked: bool) -> Result<(), Failure> {
    let print = |what: &str| rustc(config, source, &["--print", what, "--target", target]);
    let targets = rustc(config, source, &["--print", "target-list"])?.unwrap_or_default();
    if !targets.lines().any(|known| known == target) {
        return Err(format!(
            "Rust has no target `{}`; give one such as aarch64-unknown-linux-gnu, from `rustc --print target-list`",
            target.escape_debug()
        ));
    }
    let cfg = print("cfg")?.unwrap_or_default();
    if !is_linked && !cfg.contains(r#"target_has_atomic="32""#) {
        return Err(format!(
            "a library needs atomic instructions of 32 bits, which {target} lacks; a Cortex-M3 and above have them"
        ));
    }
    if is_linked && !(cfg.contains(r#"target_os="linux""#) && cfg.contains(r#"target_pointer_width="64""#)) {
        return Err(format!(
            "executables need 64-bit Linux, which {target} is not; give a target such as aarch64-unknown-linux-gnu, or add --library"
        ));
    }
    let wanted = if is_linked { "libstd-" } else { "libcore-" };
    if archive(Path::new(&print("target-libdir")?.unwrap_or_default()), wanted).is_none() {
        return Err(format!(
            "this Rust toolchain has no standard library for {target}; add it with `rustup target add {target}`"
        ));
    }
    Ok(())
}

impl Toolchain {
    /// The one that builds the crate in `source` for `target`, or else for this machine.
    pub fn find(source: &Path, target: Option<&str>) -> Result<Self, Failure> {
        Self::find_either(source, target, true)
    }

    /// The same for a crate without `std`, which needs no Linux and no C linker there.
    pub fn for_library(source: &Path, target: Option<&str>) -> Result<Self, Failure> {
        Self::find_either(source, target, false)
    }

    fn find_either(source: &Path, target: Option<&str>, is_linked: bool) -> Result<Self, Failure> {
        let unreadable = |error: cargo_config2::Error| format!("cannot read Cargo's configuration: {error}");
        let config = Config::load_with_cwd(source).map_err(unreadable)?;
        let about = rustc(&config, source, &["-vV"])?.unwrap_or_default();
        let field = |name: &str| about.lines().find_map(|line| line.strip_prefix(name));
        let host = field("host: ")
            .ok_or_else(|| lacks_rust("`rustc -vV` fails, as it does before `rustup default stable`"))?;
        let target = target.unwrap_or(host);
        if target != host {
            require_support(&config, source, target, is_linked)?;
        }
        let names_linker = config.linker(target).map_err(unreadable)?.is_some();
        let needs_linker = is_linked && architecture(target) != architecture(host) && !names_linker;
        if target == host && !names_linker && !is_on_path("cc") {
            return Err(
                "building needs a C linker, but `cc` is not on the PATH; `apt install gcc libc6-dev` \
                        brings it on Debian, and `dnf install gcc glibc-static` on Fedora"
                    .into(),
            );
        }
        let root = PathBuf::from(rustc(&config, source, &["--print", "sysroot"])?.unwrap_or_default());
        let commit = field("commit-hash: ").unwrap_or("unknown");
        Ok(Self {
            target: target.into(),
            is_cross: target != host,
            version: about.lines().next().unwrap_or_default().into(),
            linker: needs_linker.then(|| cross_linker(target)).transpose()?,
            has_usual_linker: !names_linker && !needs_linker,
            library_sources: (root.join("lib/rustlib/src/rust"), format!("/rustc/{commit}")),
            library: archive(&root.join(format!("lib/rustlib/{target}/lib")), "libstd-"),
            lld: root.join(format!("lib/rustlib/{host}/bin/gcc-ld")),
        })
    }

    /// The arguments of `cc` that have Rust's LLD keep one of equal functions. A distribution's Rust may lack LLD, and
    /// GCC before 9 cannot use it.
    pub fn folding(&self) -> Option<[String; 3]> {
        let arguments = [format!("-B{}", self.lld.display()), "-fuse-ld=lld".into(), "-Wl,--icf=all".into()];
        let tried = Command::new("cc").args(&arguments).arg("-Wl,--version").stdin(Stdio::null()).output();
        (self.lld.is_dir() && tried.ok()?.status.success()).then_some(arguments)
    }

    /// The LLD that comes with Rust.
    pub fn lld(&self) -> PathBuf {
        self.lld.join("ld.lld")
    }

    /// The symbol of the function that prints a backtrace after a panic. Its name differs between versions of Rust,
    /// so it is looked up in the index with which the archive begins.
    pub fn backtrace_printer(&self) -> Option<String> {
        let mut index = Vec::new();
        File::open(self.library.as_ref()?).ok()?.take(LONGEST_INDEX).read_to_end(&mut index).ok()?;
        let mut names = index.split(|&byte| byte == 0).filter_map(|name| str::from_utf8(name).ok());
        let is_printer = |name: &&str| name.contains("DisplayBacktrace") && name.contains("3fmt");
        names.find(is_printer).map(Into::into)
    }
}
