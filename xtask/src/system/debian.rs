//! Unpacks Debian's packages into a folder. Installing them would need root, and installing QEMU
//! can remove packages that the user has from backports.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::renew;
use crate::checkout::{Result, Words, ensure, output, reserve};

/// The files of some packages, below a root of their own.
pub struct Unpacked {
    pub root: PathBuf,
}

/// Runs `attempt` once more after an update, in case apt's lists are missing or stale.
fn with_lists<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    attempt().or_else(|first| {
        output(Command::new("apt-get").args(["update", "-qq"])).map_err(|error| {
            format!("{first}\n{error}\nThe system tests need Debian's apt; run `apt-get update` as root.")
        })?;
        attempt()
    })
}

/// `packages` and all that they depend on, whatever is installed.
fn closure(packages: &[&str]) -> Result<Vec<String>> {
    let mut apt = Command::new("apt-get");
    apt.words("install --simulate --no-install-recommends -o Dir::State::status=/dev/null");
    let steps = output(apt.args(packages))?;
    let names = steps.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    Ok(names.map(Into::into).collect())
}

/// Those that `package` names itself.
fn dependencies(package: &str) -> Result<Vec<String>> {
    let relations = output(Command::new("apt-cache").args(["depends", package]).env("LC_ALL", "C"))?;
    Ok(relations.lines().filter_map(|line| line.trim().strip_prefix("Depends: ")).map(Into::into).collect())
}

fn installed() -> Result<BTreeSet<String>> {
    let format = "${db:Status-Status} ${Package}\n";
    let packages = output(Command::new("dpkg-query").args(["--show", "--showformat", format]))?;
    Ok(packages.lines().filter_map(|line| line.strip_prefix("installed ")).map(Into::into).collect())
}

/// Takes the files that match `patterns`, or else all.
fn extract(package: &Path, root: &Path, patterns: &[&str]) -> Result<()> {
    let mut archive =
        Command::new("dpkg-deb").arg("--fsys-tarfile").arg(package).stdout(Stdio::piped()).spawn()?;
    let mut tar = Command::new("tar");
    tar.words("-x --no-same-owner --wildcards -C").arg(root).args(patterns);
    let extracted = tar.stdin(archive.stdout.take().ok_or("dpkg-deb has no stdout")?).status()?;
    drop(tar);
    ensure(archive.wait()?.success() && extracted.success(), format!("cannot unpack {}", package.display()))
}

impl Unpacked {
    /// Fills `root` with the packages that `choose` names, unless an earlier run did so for the same `request`.
    fn fetch(
        root: PathBuf,
        request: String,
        patterns: &[&str],
        choose: impl Fn() -> Result<Vec<String>>,
    ) -> Result<Self> {
        let _lock = reserve(&root)?;
        let (stamp, downloads) = (root.join("request"), root.join("downloads"));
        if fs::read_to_string(&stamp).is_ok_and(|earlier| earlier == request) {
            return Ok(Self { root });
        }
        eprintln!("Fetching {}", root.display());
        with_lists(|| {
            renew(&root)?;
            fs::create_dir(&downloads)?;
            output(Command::new("apt-get").args(["download", "-qq"]).args(choose()?).current_dir(&downloads))
        })?;
        for package in downloads.read_dir()? {
            extract(&package?.path(), &root, patterns)?;
        }
        fs::remove_dir_all(downloads)?;
        fs::write(stamp, request)?;
        Ok(Self { root })
    }

    /// `packages`, with the dependencies that this machine lacks. A dependency whose name contains
    /// one of `kin` comes along even if it is installed, since programs look for those beside themselves.
    pub fn programs(root: PathBuf, packages: &[&str], kin: &[&str]) -> Result<Self> {
        let installed = installed()?;
        // apt takes seconds to answer, so it is asked again only when something else is installed.
        Self::fetch(root, format!("{packages:?} {kin:?} {installed:?}"), &[], || {
            let mut needed = closure(packages)?;
            needed.retain(|name| {
                packages.contains(&name.as_str())
                    || kin.iter().any(|part| name.contains(part))
                    || !installed.contains(name)
            });
            Ok(needed)
        })
    }

    /// The files that match `patterns`, of `packages` alone.
    pub fn files(root: PathBuf, packages: &[&str], patterns: &[&str]) -> Result<Self> {
        let names = || Ok(packages.iter().map(|&name| name.into()).collect());
        Self::fetch(root, format!("{packages:?} {patterns:?}"), patterns, names)
    }

    /// The files that match `patterns`, of the kernel that the package `flavour` stands for.
    pub fn kernel(root: PathBuf, flavour: &str, patterns: &[&str]) -> Result<Self> {
        Self::fetch(root, format!("{flavour} {patterns:?}"), patterns, || {
            let image = dependencies(flavour)?.into_iter().find(|name| name.starts_with("linux-image-"));
            Ok(vec![image.ok_or(format!("apt knows no kernel for {flavour}"))?])
        })
    }

    /// `package`, with those of its own dependencies for which `is_needed`.
    pub fn with_some(root: PathBuf, package: &str, is_needed: fn(&str) -> bool) -> Result<Self> {
        Self::fetch(root, package.into(), &[], || {
            let needed = dependencies(package)?.into_iter().filter(|name| is_needed(name));
            Ok(needed.chain([package.into()]).collect())
        })
    }

    /// The path that a package has as `/usr/PATH` or as `/PATH`.
    pub fn find(&self, path: &str) -> Result<PathBuf> {
        let mut places = ["usr", ""].into_iter().map(|prefix| self.root.join(prefix).join(path));
        Ok(places.find(|place| place.exists()).ok_or(format!("{} has no {path}", self.root.display()))?)
    }

    /// Lets `command` find these programs and their libraries first.
    pub fn lend<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|path| self.root.join(path));
        prepend_path(command, self.root.join("usr/bin"))?;
        Ok(command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?))
    }

    pub fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(self.find(&format!("bin/{program}"))?);
        self.lend(&mut command)?;
        Ok(command)
    }
}

pub fn prepend_path(command: &mut Command, folder: PathBuf) -> Result<()> {
    let given =
        command.get_envs().find(|&(name, _)| name == "PATH").and_then(|(_, path)| path.map(Into::into));
    let rest = given.or_else(|| env::var_os("PATH")).unwrap_or_default();
    command.env("PATH", env::join_paths([folder].into_iter().chain(env::split_paths(&rest)))?);
    Ok(())
}
