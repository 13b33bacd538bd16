//! Drives `qsc` and the executables that it builds, as a user would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const QSC: &str = env!("CARGO_BIN_EXE_qsc-under-test");

const QUICK: [(&str, &str); 1] = [("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "4")];

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// All generated crates build here, so they share the runtime and its dependencies.
pub fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("plans")
}

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        parts
            .iter()
            .for_each(|part| assert!(self.stderr.contains(part), "`{part}` is not in:\n{}", self.stderr));
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// How much the compiler of Rust does for an executable.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Least,
    Optimised,
    Released,
}

/// A scratch folder in which a test writes plans and runs them.
pub struct Folder {
    root: TempDir,
    effort: Effort,
}

impl Folder {
    /// `build` leaves a plan's own crate unoptimised here, which takes a quarter of the time.
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), effort: Effort::Least }
    }

    /// Its executables are optimised, in several parts at once.
    pub fn optimised() -> Self {
        Self { effort: Effort::Optimised, ..Self::new() }
    }

    /// Its executables are built as a user's are.
    pub fn released() -> Self {
        Self { effort: Effort::Released, ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments)
            .current_dir(self.root.path())
            .envs(QUICK.into_iter().filter(|_| self.effort != Effort::Released))
            .env("CARGO_TARGET_DIR", target_dir())
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Finished {
        let finished = Finished::of(self.command(program, arguments).output().unwrap());
        // The test would go on to compare the live run's files with themselves.
        assert!(!finished.stderr.contains("may be of a live run"), "{}", finished.stderr);
        finished
    }

    /// `qsc VERB plan.toml FLAGS`, with `plan` in that file.
    pub fn qsc(&self, verb: &str, plan: &str, flags: &[&str]) -> Finished {
        self.write("plan.toml", plan);
        self.run(QSC, &[&[verb, "plan.toml"], flags].concat())
    }

    /// Builds the crate in the subfolder `name`, and returns the executable.
    #[track_caller]
    pub fn build(&self, name: &str, plan: &str, flags: &[&str]) -> PathBuf {
        if self.effort == Effort::Least {
            // By its name, so that the runtime stays the one that the other tests have built.
            fs::create_dir_all(self.path(".cargo")).unwrap();
            self.write(".cargo/config.toml", "profile.release.package.plan.opt-level = 0");
        }
        let built = self.qsc("build", plan, &[&["--out", name], flags].concat()).exits(0);
        let (built, executable) =
            (Path::new(built.stdout.lines().last().unwrap()), self.path(&format!("{name}.exe")));
        // A copy by another process: one that this process has open for writing could not be run.
        self.run("mv", &[built.to_str().unwrap(), executable.to_str().unwrap()]).exits(0);
        fs::remove_dir_all(built.parent().unwrap()).unwrap();
        executable
    }

    /// Fails on any warning of Clippy about the crate in the subfolder `name`.
    #[track_caller]
    pub fn lint(&self, name: &str) {
        self.lint_but(name, &[]);
    }

    #[track_caller]
    pub fn lint_but(&self, name: &str, allowed: &[&str]) {
        let mut clippy = self.command(env!("CARGO"), &["clippy", "--locked", "--quiet", "--", "-Dwarnings"]);
        clippy.args(allowed.iter().map(|lint| format!("-A{lint}")));
        Finished::of(clippy.current_dir(self.path(name)).output().unwrap()).exits(0);
    }
}

/// What `qsc check --json` would print.
#[track_caller]
pub fn check(plan: &str) -> Value {
    let compiled = qsc::compile(qsc::Text::new("plan.toml", plan), None, qsc::Options::default());
    serde_json::from_str(&compiled.unwrap_or_else(|invalid| panic!("{invalid}")).json()).unwrap()
}

/// A simulated source with one column, `NAME_x`.
pub fn simulated(name: &str, rate: &str, class: &str) -> String {
    let rate = if rate.is_empty() { String::new() } else { format!("rate = '{rate}'\n") };
    format!(
        "[source.{name}]\nkind = 'simulate'\n{rate}class = '{class}'\ncolumns.{name}_x = {{ type = 'f64', signal = 'random()' }}\n"
    )
}

/// A sink that discards `from`. Further keys may follow.
pub fn discarded(name: &str, from: &str) -> String {
    format!("[sink.{name}]\nfrom = '{from}'\nkind = 'discard'\n")
}

pub fn example(name: &str) -> String {
    fs::read_to_string(repository().join("plans").join(name)).unwrap()
}

#[track_caller]
pub fn assert_near(value: &Value, wanted: f64, tolerance: f64) {
    let value = value.as_f64().unwrap_or(f64::NAN);
    assert!((value - wanted).abs() <= tolerance * wanted.abs(), "{value} is not {wanted}");
}

/// The kinds of breach in a run report, each with its place.
pub fn breaches(report: &Value) -> Vec<String> {
    let breaches = report["breaches"].as_array().unwrap().iter();
    breaches
        .map(|breach| format!("{} at {}", breach["kind"].as_str().unwrap(), breach["at"].as_str().unwrap()))
        .collect()
}
