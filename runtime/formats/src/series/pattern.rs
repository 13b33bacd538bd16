//! Which files a path with wildcards stands for, and in which order.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::plain_name;

/// As in a shell, a wildcard finds no hidden file, and so no draft of a replay.
const OPTIONS: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub fn has_wildcards(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte))
}

fn exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

fn fits(pattern: &OsStr, name: &OsStr) -> bool {
    let parsed = glob::Pattern::new(&pattern.to_string_lossy());
    parsed.is_ok_and(|parsed| parsed.matches_with(&name.to_string_lossy(), OPTIONS))
}

/// Digits count as numbers, and a name comes before those that add to its stem: `a.csv`, `a-9.csv`, `a-10.csv`.
fn compare(one: &Path, other: &Path) -> Ordering {
    fn pieces(path: &Path) -> impl Iterator<Item = (u16, usize, &[u8])> {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| match piece[0] {
            b'0'..=b'9' => {
                let digits = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
                (2 + u16::from(b'0'), digits.len(), digits)
            }
            b'/' => (0, 0, piece),
            b'.' => (1, 0, piece),
            byte => (2 + u16::from(byte), 0, piece),
        })
    }
    pieces(one).cmp(pieces(other)).then_with(|| one.cmp(other))
}

/// What `part` of a pattern finds in `folder`. A name that is there stands for itself.
fn find(folder: &Path, part: &OsStr) -> Result<Vec<PathBuf>, String> {
    if !has_wildcards(part.as_ref()) || exists(&folder.join(part)) {
        return Ok(vec![folder.join(part)]);
    } else if part.to_string_lossy().contains("**") {
        return Err("`**` is no wildcard here; write `*/` for each level of folders".into());
    }
    let names = fs::read_dir(Path::new(".").join(folder))
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>());
    match names {
        Ok(names) => Ok(names.iter().filter(|name| fits(part, name)).map(|name| folder.join(name)).collect()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(format!("the folder {} cannot be listed: {error}", folder.display())),
    }
}

fn expand(pattern: &Path) -> Result<Vec<PathBuf>, String> {
    pattern.iter().try_fold(vec![PathBuf::new()], |folders, part| {
        let found = folders.iter().map(|folder| find(folder, part));
        Ok(found.collect::<Result<Vec<_>, String>>()?.concat())
    })
}

/// A path with `*`, `?` or `[…]` in any of its parts.
#[derive(Clone)]
pub struct Pattern(PathBuf);

impl Pattern {
    /// `None` if `path` has no wildcard, or if a file has that very name.
    pub fn of(path: &Path) -> Option<Self> {
        (has_wildcards(path) && !exists(path)).then(|| Self(path.into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// At least one, in the order of their names.
    pub fn files(&self) -> Result<Vec<PathBuf>, String> {
        let mut files = expand(&self.0)?;
        files.retain(|path| exists(path) && !path.is_dir());
        files.sort_unstable_by(|one, other| compare(one, other));
        let mut plain_names = HashMap::new();
        for path in &files {
            if let Some(twin) = plain_names.insert(plain_name(path), path) {
                let (twin, path) = (twin.display(), path.display());
                return Err(format!(
                    "{twin} and {path} would give the same rows twice; remove one, or end the path with an extension"
                ));
            }
        }
        if files.is_empty() { Err("no file has such a name".into()) } else { Ok(files) }
    }

    /// Whether a file at `path` is one of its files, or would become one.
    pub fn covers(&self, path: &Path) -> bool {
        let real = |folder: &Path| fs::canonicalize(Path::new(".").join(folder)).ok();
        let names = self.0.file_name().zip(path.file_name());
        let is_in_a_folder = |folder: PathBuf| {
            let all = self.0.parent().and_then(|parent| expand(parent).ok()).unwrap_or_default();
            all.iter().any(|other| real(other).as_ref() == Some(&folder))
        };
        names.is_some_and(|(pattern, name)| pattern == name || fits(pattern, name))
            && path.parent().and_then(real).is_some_and(is_in_a_folder)
    }
}
