//! Each way of installing gives a `qsc` that works away from any checkout, and the wheel a package that passes its tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{System, renew};
use crate::checkout::{Result, Words, cargo, ensure, output};
use crate::python;

const PLAN: &str = "
    source.a = { kind = 'simulate', rate = '2 Hz', class = 'event', columns.x = { type = 'f64', signal = '4 * t' } }
    sink.out = { from = 'a', kind = 'csv', path = '-' }
";

const PACKAGES: [&str; 6] = ["qsc", "qsc-bare", "qsc-comedi", "qsc-core", "qsc-drivers", "qsc-formats"];
const DEBUG: &str = "CARGO_PROFILE_DEV_DEBUG";

/// Where the end-to-end tests build plans. No build there is niced, so none holds up a test for long.
fn tests_plans(system: &System) -> PathBuf {
    system.checkout.target.join("tmp/plans")
}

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

/// Cargo's flags by which the dependencies are built as the workspace has them, and our own packages as fast as can be.
/// Cargo knows a member of a workspace by its relative path. So each needs a setting that the checkout's lacks, or its build
/// would replace that one, which the tests may be using.
fn quick_profile() -> Vec<String> {
    let settings = |name| {
        ["debug=false", "opt-level=0", "incremental=false", "codegen-units=64"]
            .map(|key| format!("--config=profile.dev.package.{name}.{key}"))
    };
    PACKAGES.map(settings).concat()
}

/// Cargo works in the workspace's folder, where the dependencies are built already, but puts the
/// executable in another. So `target/debug/qsc` stays the checkout's.
fn share_builds<'a>(system: &System, build: &'a mut Command) -> &'a mut Command {
    build.env("CARGO_TARGET_DIR", system.folder.join("target"));
    build.env("CARGO_BUILD_BUILD_DIR", &system.checkout.target);
    // A package has no profile of its own.
    build.env("CARGO_PROFILE_DEV_LTO", "off");
    build.env(DEBUG, std::env::var_os(DEBUG).unwrap_or("line-tables-only".into()))
}

fn install(system: &System, root: &Path, source: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    let mut install = system.nicely(cargo().get_program());
    install.words("install --locked --debug --root").arg(root).current_dir(root);
    share_builds(system, &mut install).args(quick_profile());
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
    let plans = tests_plans(system);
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

/// Has pip build the wheel from the URL of a repository, and install it in the new environment `home`. Returns its interpreter.
fn install_wheel(system: &System, repository: &Path, home: &Path) -> Result<PathBuf> {
    let tools = python::with(
        &[python::PANDAS, python::POLARS, python::PYARROW, python::PYTEST].join(" "),
        &system.tools,
    )?;
    let (wheels, mut build) = (system.folder.join("wheels"), system.nicely(&tools));
    let url = format!("git+file://{}#subdirectory=qsc", repository.display());
    let flags = format!("--profile=dev --compatibility=pypi {}", quick_profile().join(" "));
    build.words("-m pip wheel --quiet --no-deps --no-cache-dir --wheel-dir").arg(&wheels).arg(url);
    output(share_builds(system, &mut build).env("MATURIN_PEP517_ARGS", flags))?;
    let wheel = fs::read_dir(&wheels)?.next().ok_or("pip has built no wheel")??.path();
    let start = concat!("/qstream-", env!("CARGO_PKG_VERSION"), "-py3-none-manylinux");
    ensure(wheel.to_string_lossy().contains(start), format!("{} is not for every Python", wheel.display()))?;

    // The environment sees the packages of the tools, so that it takes no time to make.
    let packages = |python: &Path| {
        let folder =
            output(Command::new(python).args(["-c", "import site; print(site.getsitepackages()[0])"]));
        folder.map(|folder| folder.trim_end().to_owned())
    };
    output(Command::new(&tools).words("-m venv --without-pip").arg(home))?;
    let python = home.join("bin/python");
    fs::write(Path::new(&packages(&python)?).join("tools.pth"), packages(&tools)?)?;
    output(Command::new(&python).words("-m pip install --quiet --no-index").arg(wheel))?;
    Ok(python)
}

/// Has Cargo leave these `crates` unoptimised, and checked, in the plans below `folder`.
fn leave_unoptimised(folder: &Path, crates: &[&str]) -> Result<()> {
    let settings = "{ opt-level = 0, overflow-checks = true, debug-assertions = true }";
    let lines = crates.iter().map(|name| format!("profile.release.package.{name} = {settings}\n"));
    renew(&folder.join(".cargo"))?;
    Ok(fs::write(folder.join(".cargo/config.toml"), String::from_iter(lines))?)
}

pub fn serves_python(system: &System) -> Result<()> {
    let (away, repository) = (tempfile::tempdir()?, system.folder.join("repository"));
    snapshot(&system.checkout.root, &repository)?;
    let python = install_wheel(system, &repository, &away.path().join("venv"))?;
    let mut copy = Command::new("cp");
    copy.words("-r --parents qsc/python/tests qsc/pyproject.toml docs/reference/python.md");
    output(copy.arg(away.path()).current_dir(&repository))?;
    fs::remove_dir_all(&repository)?;

    // No other test has the runtime with tables, and optimising that would take longer than all of these.
    let replayers = tests_plans(system).join("python");
    renew(&replayers)?;
    leave_unoptimised(&replayers, &["qsc-core", "qsc-formats", "qsc-host", "everything", "plan", "press"])?;
    leave_unoptimised(away.path(), &["plan"])?;
    let mut tests = system.command(python);
    tests.words("-m pytest --quiet --tb=short --basetemp=scratch qsc").current_dir(away.path());
    tests.env("CARGO_TARGET_DIR", tests_plans(system));
    let tested = tests.output()?;
    let said = [tested.stdout, tested.stderr].concat();
    ensure(tested.status.success(), String::from_utf8_lossy(&said))
}
