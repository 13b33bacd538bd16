//! Reads plans, and writes crates without harming what is not ours.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use qsc_formats::encoding;

use super::Failure;
use crate::Text;
use crate::connectors::can::dbc::{self, Database};
use crate::diagnostic::Diagnostic;
use crate::emit::File;
use crate::rust::MARKER;

/// In MiB.
const LARGEST_PLAN: u64 = 2;
const LARGEST_FILE: u64 = 16;

pub fn read(path: &Path) -> Result<Text, Failure> {
    read_up_to(path, LARGEST_FILE)
}

fn read_up_to(path: &Path, mebibytes: u64) -> Result<Text, Failure> {
    let (mut bytes, most) = (Vec::new(), mebibytes << 20);
    let text = match fs::File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > most => {
            Err(format!("it is larger than the limit of {mebibytes} MiB; is it the right file?"))
        }
        Ok(_) => encoding::decode(&bytes),
        Err(error) => Err(error.to_string()),
    };
    let name = path.to_string_lossy();
    text.map(|text| Text::new(&name, &text)).map_err(|why| format!("cannot read {name}: {why}"))
}

/// A plan, with the files beside it that it names for the compiler.
pub fn read_plan(path: &Path) -> Result<Text, Failure> {
    read_plan_as(path, path)
}

/// The same for the plan in `file`, as if it lay at `path`.
pub fn read_plan_as(file: &Path, path: &Path) -> Result<Text, Failure> {
    let mut plan = Text { path: path.to_string_lossy().into(), ..read_up_to(file, LARGEST_PLAN)? };
    for name in crate::parse::companions(&plan.text) {
        let text = read(&path.parent().unwrap_or(path).join(&name)).map(|file| file.text);
        plan.companions.0.push((name, text));
    }
    Ok(plan)
}

/// A DBC file that has messages.
pub fn read_dbc(path: &Path) -> Result<(Text, Database), Failure> {
    let file = read(path)?;
    let explain = |fault: Diagnostic| {
        let message = file.render(&[fault], false);
        message.trim_start_matches("error: ").trim_end().to_owned()
    };
    let mut database = dbc::parse(&file.text).map_err(explain)?;
    if database.messages.is_empty() {
        let none = format!("{} has no message, as a DBC file has in lines that begin with BO_", file.path);
        return Err(database.unreadable.drain(..).next().map_or(none, explain));
    }
    Ok((file, database))
}

/// The DBC files in the folder of `log`.
pub fn dbcs_beside(log: &Path) -> Vec<PathBuf> {
    let folder = log.parent().unwrap_or(log);
    let names = fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
    let is_dbc =
        |path: &PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("dbc"));
    names.map(|entry| folder.join(entry.file_name())).filter(is_dbc).collect()
}

/// `rig.profile.toml` for `rig.toml`.
pub fn profile_path(plan: &Path) -> PathBuf {
    plan.with_extension("profile.toml")
}

pub fn is_profile(path: &Path) -> bool {
    path.to_string_lossy().ends_with(".profile.toml")
}

pub fn read_profile(plan: &Path) -> Result<Option<Text>, Failure> {
    let path = profile_path(plan);
    path.exists().then(|| read(&path)).transpose()
}

/// Puts a whole file in place at once, so that nobody reads or runs half of it.
pub fn replace(path: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Failure> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}.tmp", std::process::id()));
    let draft = Path::new(&draft);
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fill(draft)).and_then(|()| fs::rename(draft, path)).map_err(|error| {
        let _ = fs::remove_file(draft);
        format!("cannot write {}: {error}", path.display())
    })
}

pub fn copy(from: &Path, to: &Path) -> Result<(), Failure> {
    replace(to, |draft| fs::copy(from, draft).map(drop))
}

/// A removal that finds nothing has succeeded.
pub fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The files below `folder`.
fn list(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { list(&entry.path(), found)? } else { found.push(entry.path()) }
    }
    Ok(())
}

fn is_generated(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|text| text.lines().next().is_some_and(|line| line.ends_with(MARKER)))
}

/// Writes the files that differ, and removes those that an earlier generation left.
pub fn write_crate(folder: &Path, files: &[File]) -> Result<(), Failure> {
    if !is_generated(&folder.join("Cargo.toml"))
        && let Some(other) = files.iter().map(|file| folder.join(&file.path)).find(|path| path.exists())
    {
        let other = other.display();
        return Err(format!(
            "{other} is there already, and qsc did not generate it; give --out a new folder"
        ));
    }
    // The manifest goes first, so that a folder that was left half written is still known as ours.
    let (manifest, others): (Vec<&File>, Vec<&File>) =
        files.iter().partition(|file| file.path == "Cargo.toml");
    for file in manifest.into_iter().chain(others) {
        let path = folder.join(&file.path);
        if fs::read(&path).is_ok_and(|old| old == file.text.as_bytes()) {
            continue;
        }
        replace(&path, |draft| {
            fs::write(draft, &file.text)?;
            // The runtime's version is a hash of it. With one date, all plans share one build of it.
            if file.path.starts_with("runtime/") {
                let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
                fs::File::options().write(true).open(draft)?.set_modified(date)?;
            }
            Ok(())
        })?;
    }
    let mut present = vec![folder.join(".cargo/config.toml")];
    let removed = list(&folder.join("src"), &mut present).and_then(|()| {
        present.retain(|path| is_generated(path));
        list(&folder.join("runtime"), &mut present)?;
        present
            .retain(|path| path.extension().is_some_and(|extension| extension == "rs") || is_generated(path));
        present.retain(|path| files.iter().all(|file| folder.join(&file.path) != *path));
        present.iter().try_for_each(fs::remove_file)?;
        // Only a folder that is left empty can be removed.
        for path in &present {
            path.ancestors().skip(1).find(|folder| fs::remove_dir(folder).is_err());
        }
        Ok(())
    });
    unless_absent(removed).map_err(|error| format!("cannot tidy {}: {error}", folder.display()))
}
