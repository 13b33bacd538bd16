//! Where things are in this checkout, and how to run programs in it.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use cargo_metadata::{Message, MetadataCommand};
use serde_json::Value;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The commit of the first release.
const RELEASE: &str = "15ab87dd028f863034dd087e50a7c9e26a334cc7";

pub fn ensure(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise.into().into()) }
}

/// Its errors name the file.
pub struct Folder(pub PathBuf);

impl Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for Folder {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl Folder {
    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.join(name)).map_err(|error| format!("{name}: {error}"))?)
    }

    pub fn json(&self, name: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.read(name)?).map_err(|error| format!("{name}: {error}"))?)
    }

    /// Returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        fs::write(self.join(name), content).map_err(|error| format!("{name}: {error}"))?;
        Ok(self.join(name))
    }
}

pub trait Words {
    /// Adds the arguments that white space parts.
    fn words(&mut self, line: &str) -> &mut Self;
}

impl Words for Command {
    fn words(&mut self, line: &str) -> &mut Self {
        self.args(line.split_whitespace())
    }
}

/// The items of a JSON list, or none.
pub fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

pub struct Checkout {
    pub root: Folder,
    pub target: PathBuf,
}

/// Keeps all others from the tools in `folder` until it is dropped, for one that fetches them.
pub fn reserve(folder: &Path) -> Result<fs::File> {
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    let lock = fs::File::create([folder.as_os_str(), ".lock".as_ref()].join(std::ffi::OsStr::new("")))?;
    lock.lock()?;
    Ok(lock)
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The stdout of a program that has to succeed. Its stderr is shown only if it does not, unless
/// the command sends it elsewhere.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure(output.status.success(), format!("{name} failed ({})\n{said}", output.status))?;
    Ok(String::from_utf8(output.stdout)?)
}

pub fn signal(run: &Child, name: &str) -> Result<()> {
    output(Command::new("sh").args(["-c", &format!("kill -{name} {}", run.id())])).map(drop)
}

/// Runs a `cargo build`, and returns the executable that it made.
pub fn executable_of(build: &mut Command) -> Result<PathBuf> {
    let messages = output(build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()))?;
    let executables =
        Message::parse_stream(messages.as_bytes()).flatten().filter_map(|message| match message {
            Message::CompilerArtifact(artifact) => artifact.executable,
            _ => None,
        });
    Ok(executables.last().ok_or("Cargo built no executable")?.into())
}

impl Checkout {
    pub fn find() -> Result<Self> {
        let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        let metadata = MetadataCommand::new().manifest_path(manifest).no_deps().exec()?;
        Ok(Self { root: Folder(metadata.workspace_root.into()), target: metadata.target_directory.into() })
    }

    /// The folder of what was fetched, which later runs keep.
    pub fn tools(&self) -> PathBuf {
        self.target.join("system/tools")
    }

    /// Builds the compiler in a Cargo profile, and returns its path.
    pub fn qsc(&self, profile: &str) -> Result<PathBuf> {
        // There are no examples. Asking for them resolves features as the tests do, whose build then serves.
        executable_of(
            cargo().words("build --bin qsc --examples --profile").arg(profile).current_dir(&self.root),
        )
    }

    /// Unpacks the first release in `home`, from the history of the repository.
    pub fn unpack_release(&self, home: &Path) -> Result<()> {
        fs::create_dir_all(home)?;
        let mut git = Command::new("git");
        output(git.args(["archive", RELEASE, "-o"]).arg(home.join("release.tar")).current_dir(&self.root))?;
        output(Command::new("tar").words("xf release.tar").current_dir(home)).map(drop)
    }
}
