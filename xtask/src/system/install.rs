//! Both ways of installing give a `qsc` that works away from any checkout.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::System;
use crate::checkout::{Result, Words, cargo, ensure, output};

const PLAN: &str = "
    source.a = { kind = 'simulate', rate = '2 Hz', class = 'event', columns.x = { type = 'f64', signal = '4 * t' } }
    sink.out = { from = 'a', kind = 'csv', path = '-' }
";

/// The dependencies are built as the workspace has them, and `qsc` as fast as can be.
const PROFILE: [&str; 3] = [
    "profile.dev.package.qsc.debug=false",
    "profile.dev.package.qsc.opt-level=0",
    "profile.dev.package.qsc.incremental=false",
];

const PACKAGES: [&str; 5] = ["qsc", "qsc-comedi", "qsc-core", "qsc-drivers", "qsc-formats"];
const DEBUG: &str = "CARGO_PROFILE_DEV_DEBUG";

/// Commits the checkout as it is now to a new repository. The same files give the same commit, so
/// Cargo keeps one copy of them.
fn snapshot(root: &Path, copy: &Path) -> Result<()> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        for role in ["AUTHOR", "COMMITTER"] {
            let parts = [("NAME", "xtask"), ("EMAIL", "xtask@localhost"), ("DATE", "2000-01-01T00:00:00Z")];
            git.envs(parts.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
        }
        output(git.args(arguments).current_dir(copy)).map(drop)
    };
    fs::create_dir(copy)?;
    git(&["init"])?;
    git(&["--git-dir=.git", &format!("--work-tree={}", root.display()), "add", "--all"])?;
    git(&["commit", "--message=Snapshot"])?;
    git(&["reset", "--hard"])
}

/// Cargo works in the workspace's folder, where the dependencies are built already, but puts the
/// executable in another. So `target/debug/qsc` stays the checkout's.
fn install(system: &System, root: &Path, source: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    let mut install = cargo();
    install.words("install --locked --debug --root").arg(root).current_dir(root);
    install.arg("--target-dir").arg(system.folder.join("target"));
    install.env("CARGO_BUILD_BUILD_DIR", &system.checkout.target);
    install.env(DEBUG, std::env::var_os(DEBUG).unwrap_or("line-tables-only".into()));
    install.args(PROFILE.map(|setting| format!("--config={setting}")));
    output(source(&mut install)).map(drop)
}

/// Runs a plan with the `qsc` under `root`, and returns the crates that were compiled for it.
fn run_plan(root: &Path, name: &str, cache: &Path) -> Result<Vec<String>> {
    let plan = format!("{name}.toml");
    fs::write(root.join(&plan), PLAN)?;
    let mut qsc = Command::new(root.join("bin/qsc"));
    qsc.args(["run", &plan, "--", "--replay", "--duration", "1s"]).current_dir(root);
    qsc.env_remove("CARGO_TARGET_DIR").env("XDG_CACHE_HOME", cache).env("CARGO_TERM_COLOR", "never");
    let ran = qsc.output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure(ran.status.success() && ran.stdout == b"time,x\n0,0.0\n0.5,2.0\n", format!("{plan}:\n{said}"))?;
    let compiled = said.lines().filter_map(|line| line.trim().strip_prefix("Compiling ")?.split(' ').next());
    Ok(compiled.map(Into::into).collect())
}

pub fn works_anywhere(system: &System) -> Result<()> {
    let (away, repository) = (tempfile::tempdir()?, system.folder.join("repository"));
    let [by_git, by_package, unpacked, cache] =
        ["git", "package", "unpacked", "cache"].map(|name| away.path().join(name));
    let plans = system.checkout.target.join("tmp/plans");
    [&by_git, &by_package, &unpacked, &cache, &plans].into_iter().try_for_each(fs::create_dir_all)?;
    symlink(plans, cache.join("qsc"))?;
    snapshot(&system.checkout.root, &repository)?;

    let url = format!("file://{}", repository.display());
    install(system, &by_git, |install| install.args(["--git", &url, "qsc"]))?;

    let (mut packing, version) = (cargo(), env!("CARGO_PKG_VERSION"));
    packing.words("package --locked --no-verify").args(PACKAGES.map(|name| format!("--package={name}")));
    output(packing.arg("--target-dir").arg(&*system.folder).current_dir(&repository))?;
    for package in PACKAGES.map(|name| system.folder.join(format!("package/{name}-{version}.crate"))) {
        // With the package's own times, Cargo would take an earlier build for this one.
        output(Command::new("tar").words("--extract --touch --file").arg(package).current_dir(&unpacked))?;
    }
    let source = unpacked.join(format!("qsc-{version}"));
    let settings = source.join("from-package.toml");
    let profile = |text: String| text.split_once("[profile.release]").map(|(_, rest)| rest.to_owned());
    let is_same =
        profile(fs::read_to_string(&settings)?) == profile(system.checkout.root.read("Cargo.toml")?);
    ensure(is_same, "qsc/from-package.toml has another release profile than Cargo.toml")?;
    install(system, &by_package, |install| {
        install.arg("--path").arg(&source).arg("--config").arg(&settings)
    })?;

    [&repository, &unpacked].into_iter().try_for_each(fs::remove_dir_all)?;
    run_plan(&by_git, "first", &cache)?;
    let compiled = run_plan(&by_package, "second", &cache)?;
    ensure(compiled == ["second"], format!("the cache is not shared: a second plan compiled {compiled:?}"))
}
