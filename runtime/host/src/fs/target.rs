//! Creates the files that a run writes, without destroying anything.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::apart::check_apart;
use super::claim::{busy, claim, is_free, lock, resolved};
use super::display;
use super::draft::Draft;
use super::file::FileId;
use super::output::Output;
use crate::console::Failure;

pub struct Target {
    /// `-` is stdout.
    pub path: PathBuf,
    /// If not, an existing file is left alone and the next free numbered name is used.
    pub overwrite: bool,
}

/// `results.csv`, `results-1.csv`, `results-2.csv`, …
pub fn numbered(path: &Path, number: u32) -> PathBuf {
    if number == 0 {
        return path.into();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// Whether `path` names a pipe, a device or a descriptor, rather than a place for a file.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
        || ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"].iter().any(|place| path.starts_with(place))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

pub fn unwritable(name: &str, error: &io::Error) -> Failure {
    let fix = if error.kind() == ErrorKind::NotFound { "; create its folder first" } else { "" };
    Failure::Io(format!("cannot write {name}: {error}{fix}"))
}

pub fn written_twice(name: &str) -> Failure {
    Failure::Usage(format!("{name} would be written twice; give each output its own file"))
}

/// An opened file whose content is still as it was.
struct Opened {
    file: File,
    path: PathBuf,
    draft: Option<Draft>,
    created: bool,
}

/// The name that a target gets, and the claim on that, which is needed until it has a file.
fn choose(target: &Target) -> io::Result<(PathBuf, Option<File>)> {
    let names = (0..).map(|number| numbered(&target.path, number));
    for path in names.filter(|path| target.overwrite || fs::symlink_metadata(path).is_err()) {
        let is_undrafted = |claim| is_free(&Draft::path_for(&resolved(&path))).map(|()| claim);
        match claim(&path).and_then(is_undrafted) {
            Err(_) if !target.overwrite => {}
            claimed => return Ok((path, claimed?)),
        }
    }
    Err(busy())
}

fn open(target: &Target, is_virtual: bool) -> io::Result<Opened> {
    let plain = |file, path| Opened { file, path, draft: None, created: false };
    let locked = |file| lock(&file).map(|()| file);
    let writing = || File::options().write(true).clone();
    if target.path.as_os_str() == "-" {
        return Ok(plain(io::stdout().as_fd().try_clone_to_owned()?.into(), target.path.clone()));
    } else if is_stream(&target.path) {
        return Ok(plain(writing().open(&target.path)?, target.path.clone()));
    }
    let (path, _claim) = choose(target)?;
    let place = check_apart(&path).map(|()| resolved(&path))?;
    let old = (target.overwrite && place.exists()).then(|| locked(writing().open(&place)?)).transpose()?;
    if let Some((file, draft)) = is_virtual.then(|| Draft::create(&place, &place)).flatten() {
        return Ok(Opened { draft: Some(draft), ..plain(file, path) });
    }
    let created = old.is_none();
    let file = old.map_or_else(|| locked(File::create_new(&place)?), Ok)?;
    Ok(Opened { created, ..plain(file, path) })
}

fn open_all(
    targets: &[&Target],
    inputs: &[FileId],
    is_virtual: bool,
    opened: &mut Vec<Opened>,
) -> Result<(), Failure> {
    let (mut files, mut places) = (Vec::new(), Vec::new());
    for target in targets {
        let (name, is_stdout) = (display(&target.path, "stdout"), target.path.as_os_str() == "-");
        let id = |path: &Path| {
            let metadata = fs::metadata(if is_stdout { "/dev/stdout".as_ref() } else { path });
            metadata.ok().as_ref().and_then(FileId::of)
        };
        if target.overwrite || is_stream(&target.path) {
            let id = id(&target.path);
            if id.is_some_and(|id| inputs.contains(&id)) {
                return Err(Failure::Usage(format!("{name} is an input of this run; write to another file")));
            }
            let is_taken =
                id.is_some_and(|id| files.contains(&id)) || places.contains(&resolved(&target.path));
            if is_taken && !is_stdout {
                return Err(written_twice(&name));
            }
        }
        let next = open(target, is_virtual).map_err(|error| unwritable(&name, &error))?;
        files.extend(id(&next.path));
        places.extend((!is_stream(&next.path)).then(|| resolved(&next.path)));
        opened.push(next);
    }
    Ok(())
}

/// Opens all targets, or leaves every file as it was.
pub fn create_all(targets: &[&Target], inputs: &[FileId], is_virtual: bool) -> Result<Vec<Output>, Failure> {
    let mut opened = Vec::new();
    if let Err(failure) = open_all(targets, inputs, is_virtual, &mut opened) {
        for Opened { path, .. } in opened.iter().filter(|opened| opened.created) {
            let _ = fs::remove_file(resolved(path));
        }
        return Err(failure);
    }
    let start = |Opened { file, path, draft, .. }: Opened| {
        let name = display(&path, "stdout");
        if path.as_os_str() != "-" && file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            file.set_len(0).map_err(|error| unwritable(&name, &error))?;
        }
        Ok(Output::of(file, name).replayed(is_virtual && !is_stream(&path), draft))
    };
    opened.into_iter().map(start).collect()
}
