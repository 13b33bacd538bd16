//! The files of one sink: their names, and the cap on how many are kept.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use qsc_core::Time;
use qsc_formats::Epoch;

use crate::console::log;
use crate::fs::{Draft, FileId, Output, check_apart, folder_of, may_be_live};

/// Of a file's number. No date or Unix time that a user puts in a name has as many.
const DIGITS: usize = 9;

#[derive(Default)]
pub struct Series {
    /// The sink's own, from which the names are made.
    pub path: PathBuf,
    max_files: Option<usize>,
    /// The highest number so far.
    pub number: u64,
    /// The files that count toward the cap, oldest first. `None` until the folder has been read.
    kept: Option<VecDeque<OsString>>,
    /// The file that this executable has made last.
    latest: Option<PathBuf>,
    /// The files that the run reads, which are never deleted.
    pub inputs: Vec<FileId>,
    has_warned: bool,
    /// Whether the run is in virtual time.
    is_virtual: bool,
    /// Whether a file gets its name only once it has rows, also in a live run.
    pub is_drafted: bool,
}

/// `12.5s` or `20240301T143000.25Z`.
fn stamp(time: Time, epoch: Epoch) -> String {
    let text = epoch.spell(time.0);
    if epoch == Epoch::Calendar { text.replace(['-', ':'], "") } else { text + "s" }
}

fn is_stamp(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_decimal = |text: &str| text.splitn(2, '.').all(is_digits);
    match text.strip_suffix('Z').and_then(|text| text.split_once('T')) {
        Some((date, time)) => date.len() == 8 && is_digits(date) && is_decimal(time),
        None => text.strip_suffix('s').is_some_and(|text| is_decimal(text.strip_prefix('-').unwrap_or(text))),
    }
}

/// The time of the first row of the file at `path`, if a series has named it.
#[cfg(feature = "series")]
pub fn time_in_name(path: &Path) -> Option<Time> {
    use qsc_formats::cell::decimal::decimal;
    let (head, stamp) = path.file_stem()?.to_str()?.rsplit_once('_').filter(|(_, stamp)| is_stamp(stamp))?;
    head.rsplit_once('-').filter(|(_, number)| number.len() == DIGITS && number.parse::<u64>().is_ok())?;
    let nanos = stamp.strip_suffix('s').map(|seconds| decimal(seconds, 9)).unwrap_or_else(|| {
        let [year, month, day, minute, second] =
            [0..4, 4..6, 6..11, 11..13, 13..stamp.len()].map(|part| stamp.get(part));
        let spelled = format!("{}-{}-{}:{}:{}\n", year?, month?, day?, minute?, second?);
        qsc_formats::time::iso::scan_date_time(spelled.as_bytes(), b',', 0).map(|(nanos, _)| nanos)
    });
    nanos.filter(|nanos| nanos.unsigned_abs() < Time::LIMIT as u64).map(Time)
}

impl Series {
    pub fn new(path: &Path, max_files: Option<usize>, is_virtual: bool) -> Self {
        Self { path: path.into(), max_files, is_virtual, ..Self::default() }
    }

    /// Whether a live run may have written one of the files of the series at `path`.
    pub fn may_be_live(path: &Path) -> bool {
        let series = Self::new(path, None, true);
        let mut entries = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
        entries.any(|entry| series.number_of(&entry.file_name()).is_some() && may_be_live(&entry.path()))
    }

    fn name(&self, middle: &str) -> OsString {
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(middle);
        if let Some(extension) = self.path.extension() {
            name.push(".");
            name.push(extension);
        }
        name
    }

    /// `None` unless `name` is one that this series gives.
    fn number_of(&self, name: &OsStr) -> Option<u64> {
        let mut middle = name.as_encoded_bytes().strip_prefix(self.path.file_stem()?.as_encoded_bytes())?;
        if let Some(extension) = self.path.extension() {
            middle = middle.strip_suffix(extension.as_encoded_bytes())?.strip_suffix(b".")?;
        }
        let (number, stamp) = str::from_utf8(middle).ok()?.strip_prefix('-')?.split_once('_')?;
        let is_number = number.len() == DIGITS && number.bytes().all(|byte| byte.is_ascii_digit());
        number.parse().ok().filter(|_| is_number && is_stamp(stamp))
    }

    /// Makes sure that the folder can be read and takes files, long before the first may be due.
    pub fn check(&self) -> io::Result<()> {
        // As long as the longest name.
        let trial = self.path.with_file_name(self.name(&format!(".{:032}.tmp", std::process::id())));
        fs::read_dir(folder_of(&self.path))?;
        if cfg!(feature = "series") {
            let names = fs::read_dir(folder_of(&self.path))?.flatten().map(|entry| entry.file_name());
            let mut names =
                names.filter(|name| self.number_of(name).is_some()).chain([self.name("-000000001_0s")]);
            names.try_for_each(|name| check_apart(&self.path.with_file_name(name)))?;
        }
        File::create_new(&trial).and_then(|_| fs::remove_file(&trial))
    }

    /// Finds the files that earlier runs and executables have left.
    fn survey(&mut self) -> io::Result<VecDeque<OsString>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder_of(&self.path))? {
            let entry = entry?;
            let Some(number) = self.number_of(&entry.file_name()) else { continue };
            self.number = self.number.max(number);
            if self.max_files.is_some() && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                names.push(entry.file_name());
            }
        }
        names.sort_unstable();
        Ok(names.into())
    }

    /// Creates the next file, whose first row is at `first`.
    pub fn create(&mut self, first: Time, epoch: Epoch) -> io::Result<Output> {
        if self.kept.is_none() {
            self.kept = Some(self.survey()?);
        }
        while self.number + 1 < 10_u64.pow(DIGITS as u32) {
            let name = self.name(&format!("-{:0DIGITS$}_{}", self.number + 1, stamp(first, epoch)));
            let path = self.path.with_file_name(&name);
            check_apart(&path)?;
            let is_drafted = (self.is_virtual || self.is_drafted) && fs::symlink_metadata(&path).is_err();
            let draft = is_drafted.then(|| Draft::create(&self.path, &path)).flatten();
            let created = draft.map(|(file, draft)| Ok((file, Some(draft))));
            match created.unwrap_or_else(|| File::create_new(&path).map(|file| (file, None))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.number += 1,
                created => {
                    let (file, draft) = created?;
                    self.number += 1;
                    self.kept.get_or_insert_default().extend(self.max_files.map(|_| name));
                    self.latest = Some(path.clone());
                    return Ok(Output::of(file, path.display().to_string()).replayed(self.is_virtual, draft));
                }
            }
        }
        Err(io::Error::other("the numbers of its files are used up; give the sink another `path`"))
    }

    /// Deletes the file that it has made last, so that the cap counts none without a row.
    pub fn discard(&mut self) -> bool {
        // A draft has no file of that name yet.
        let remove =
            |path| fs::remove_file(path).err().is_none_or(|error| error.kind() == ErrorKind::NotFound);
        let is_gone = self.latest.take().is_some_and(remove);
        if is_gone {
            self.kept.iter_mut().for_each(|kept| _ = kept.pop_back());
            self.number -= 1;
        }
        is_gone
    }

    /// Deletes the oldest files beyond the cap, and says how many.
    pub fn trim(&mut self) -> u64 {
        let (Some(kept), Some(most)) = (&mut self.kept, self.max_files) else { return 0 };
        let mut deleted = 0;
        for name in kept.drain(..kept.len().saturating_sub(most)) {
            let path = self.path.with_file_name(name);
            let id = fs::symlink_metadata(&path).ok().as_ref().and_then(FileId::of);
            if id.is_none_or(|id| self.inputs.contains(&id)) {
                continue;
            }
            match fs::remove_file(&path) {
                Ok(()) => deleted += 1,
                Err(error) if !std::mem::replace(&mut self.has_warned, true) => log(&format!(
                    "warning: cannot delete {}: {error}; more than `max_files` will be kept",
                    path.display()
                )),
                Err(_) => {}
            }
        }
        deleted
    }
}
