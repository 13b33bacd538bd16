//! Drives `qsc` and the executables that it builds, as a user would.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use qsc::{Compilation, Invalid, Options, Text};
use serde_json::Value;
use tempfile::TempDir;

pub const QSC: &str = env!("CARGO_BIN_EXE_qsc-under-test");

const QUICK: [(&str, &str); 2] =
    [("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "4"), ("CARGO_PROFILE_RELEASE_LTO", "off")];

/// Cargo's settings that leave the `crates` of plans unoptimised, and the host, which is compiled again for each set of
/// connectors. Each is named, so that the rest of the runtime stays the one that the other tests have built.
pub fn unoptimised<'a>(crates: impl IntoIterator<Item = &'a str>) -> String {
    each("profile.release.package.{}.opt-level = 0", crates.into_iter().chain(["qsc-host"]))
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// All generated crates build here, so they share the runtime and its dependencies.
pub fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("plans")
}

/// A list, or a line that white space splits.
pub trait Arguments {
    fn words(&self) -> Vec<&str>;
}

impl Arguments for &str {
    fn words(&self) -> Vec<&str> {
        self.split_whitespace().collect()
    }
}

impl Arguments for String {
    fn words(&self) -> Vec<&str> {
        self.split_whitespace().collect()
    }
}

impl<const N: usize> Arguments for &[&str; N] {
    fn words(&self) -> Vec<&str> {
        self.to_vec()
    }
}

pub trait Finish {
    fn finish(&mut self) -> Finished;
}

impl Finish for Command {
    fn finish(&mut self) -> Finished {
        let output = self.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Finished { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

/// JSON as what it has to be.
pub trait Json {
    fn list(&self) -> &[Value];
    fn number(&self) -> f64;
    fn integer(&self) -> u64;
    fn text(&self) -> &str;

    /// The first item of a list with that value for `key`.
    fn item(&self, key: &str, value: &str) -> &Value {
        self.list().iter().find(|item| item[key] == value).unwrap()
    }

    fn sorted_texts(&self) -> Vec<&str> {
        let mut texts: Vec<&str> = self.list().iter().map(Json::text).collect();
        texts.sort_unstable();
        texts
    }
}

impl Json for Value {
    fn list(&self) -> &[Value] {
        self.as_array().expect("a list")
    }

    fn number(&self) -> f64 {
        self.as_f64().expect("a number")
    }

    fn integer(&self) -> u64 {
        self.as_u64().expect("an integer")
    }

    fn text(&self) -> &str {
        self.as_str().expect("text")
    }
}

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_has(&self.stderr, parts);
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
#[derive(Clone)]
pub struct Folder {
    root: Arc<TempDir>,
    effort: Effort,
}

impl Folder {
    /// `build` leaves a plan's own crate and the host unoptimised here, which takes a third of the time.
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap().into(), effort: Effort::Least }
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

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn create(&self, folder: &str) {
        fs::create_dir_all(self.path(folder)).unwrap();
    }

    /// Copies what a folder of the repository holds.
    pub fn fill_from(&self, folder: &str) {
        self.run("cp", &["-r", &format!("{}/{folder}/.", repository().display()), "."]).exits(0);
    }

    #[track_caller]
    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    /// Removes those of the files and folders that are there.
    pub fn clear(&self, names: impl Arguments) {
        self.command("rm", "-rf").args(names.words()).finish().exits(0);
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Nothing, while the file is not there yet.
    pub fn read_so_far(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn lines(&self, name: &str) -> usize {
        self.read_so_far(name).lines().count()
    }

    /// The file `NAME.csv`.
    #[track_caller]
    pub fn csv(&self, name: impl Display) -> String {
        self.read(&format!("{name}.csv"))
    }

    pub fn report(&self) -> Value {
        self.json("report.json")
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: impl Arguments) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.words()).current_dir(self.root.path()).stdin(Stdio::null());
        command.envs(QUICK.into_iter().filter(|_| self.effort != Effort::Released));
        command.env("CARGO_TARGET_DIR", target_dir());
        command
    }

    #[track_caller]
    pub fn run(&self, program: impl AsRef<Path>, arguments: impl Arguments) -> Finished {
        let finished = self.command(program, arguments).finish();
        // The test would go on to compare the live run's files with themselves.
        assert!(!finished.stderr.contains("may be of a live run"), "{}", finished.stderr);
        finished
    }

    /// `qsc VERB plan.toml FLAGS`, with `plan` in that file.
    pub fn qsc(&self, verb: &str, plan: &str, flags: impl Arguments) -> Finished {
        self.write("plan.toml", plan);
        self.run(QSC, format!("{verb} plan.toml {}", flags.words().join(" ")))
    }

    /// `qsc test plan.toml FLAGS`.
    pub fn test(&self, plan: &str, flags: impl Arguments) -> Finished {
        self.set_effort();
        self.qsc("test", plan, flags)
    }

    pub fn set_effort(&self) {
        if self.effort == Effort::Least {
            self.create(".cargo");
            self.write(".cargo/config.toml", unoptimised(["plan"]));
        }
    }

    /// Builds the crate in the subfolder `name`, and returns the executable.
    #[track_caller]
    pub fn build(&self, name: &str, plan: &str, flags: impl Arguments) -> PathBuf {
        self.set_effort();
        let built = self.qsc("build", plan, format!("--out {name} {}", flags.words().join(" "))).exits(0);
        let built = Path::new(built.stdout.lines().last().unwrap());
        let executable = self.path(&format!("{name}.exe"));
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
        let mut clippy = self.command(env!("CARGO"), "clippy --locked --quiet -- -Dwarnings");
        clippy.args(allowed.iter().map(|lint| format!("-A{lint}")));
        clippy.current_dir(self.path(name)).finish().exits(0);
    }
}

pub fn compile(plan: &str) -> Result<Compilation, Invalid> {
    qsc::compile(Text::new("plan.toml", plan), None, Options::default())
}

/// Deep expressions need the stack that `qsc` has. A panic shows the plan.
pub fn on_deep_stack<T: Send>(plan: &str, pass: impl FnOnce() -> T + Send) -> T {
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    let result = std::thread::scope(|scope| thread.spawn_scoped(scope, pass).unwrap().join());
    result.unwrap_or_else(|_| panic!("on\n{plan}"))
}

/// What `qsc check --json` would print.
#[track_caller]
pub fn check(plan: &str) -> Value {
    serde_json::from_str(&compile(plan).unwrap_or_else(|invalid| panic!("{invalid}")).json()).unwrap()
}

#[track_caller]
pub fn admitted(report: Value) -> Value {
    assert_eq!(report["admitted"], true, "{}", report["reasons"]);
    report
}

/// `template` for each of `names`, which stands in place of its `{}`. Each ends a line.
pub fn each(template: &str, names: impl IntoIterator<Item: Display>) -> String {
    names.into_iter().map(|name| template.replace("{}", &name.to_string()) + "\n").collect()
}

/// A sink for each stream, which writes `NAME.csv`.
pub fn sinks(streams: impl IntoIterator<Item: Display>) -> String {
    each("[sink.{}]\nfrom = '{}'\nkind = 'csv'\npath = '{}.csv'\noverwrite = true", streams)
}

/// A table of so many rows, with the time and the value of each.
pub fn timed_rows(count: u32, row: impl Fn(u32) -> (u32, u32)) -> String {
    "t,x\n".to_owned() + &each("{}", (0..count).map(row).map(|(t, x)| format!("{t},{x}")))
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

/// A file of the repository.
pub fn committed(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

pub fn example(name: &str) -> String {
    committed(&format!("plans/{name}"))
}

/// What a folder holds, in order.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// For long files, of which a failure shows only the first lines that differ.
#[track_caller]
pub fn assert_same(got: &str, wanted: &str) {
    let difference = got.lines().zip(wanted.lines()).enumerate().find(|(_, (a, b))| a != b);
    let (header, rows) = (got.lines().next(), [got, wanted].map(|text| text.lines().count()));
    assert!(got == wanted, "{header:?}: {difference:?}, of {rows:?} rows");
}

#[track_caller]
pub fn assert_no_allocation(report: &Value) {
    assert!(report["tasks"].list().iter().all(|task| task["allocations"] == 0), "{report}");
}

#[track_caller]
pub fn assert_near(value: &Value, wanted: f64, tolerance: f64) {
    let value = value.as_f64().unwrap_or(f64::NAN);
    assert!((value - wanted).abs() <= tolerance * wanted.abs(), "{value} is not {wanted}");
}

/// The kinds of breach in a run report, each with its place.
pub fn breaches(report: &Value) -> Vec<String> {
    let name = |breach: &Value| format!("{} at {}", breach["kind"].text(), breach["at"].text());
    report["breaches"].list().iter().map(name).collect()
}

#[track_caller]
pub fn assert_breach(report: &Value, breach: &str) {
    assert!(breaches(report).iter().any(|other| other == breach), "no {breach} in {:?}", breaches(report));
}
