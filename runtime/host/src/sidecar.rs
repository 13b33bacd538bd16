//! The files beside a recording or a history that a replay needs too: the changes of parameters, and the stored
//! state that the run began from.
//!
//! Beside `rig.csv` one is `rig.csv.EXTENSION`. In the folder of a history it is `run-BEGAN.EXTENSION`, after the Unix time
//! in the heads of the run's segments.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Time};
use qsc_formats::archive::entries;
#[cfg(feature = "series")]
use qsc_formats::series;

use crate::archive::{first_played, is_archive};
use crate::fs::numbered;
use crate::options::Options;
use crate::run::Run;
use crate::shared::Shared;
use crate::sys;

const RETRY_DELAY: Span = Span(1_000_000_000);

/// `path` with a further extension.
pub fn beside(path: &Path, extension: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{extension}"));
    name.into()
}

fn stem(folder: &Path, began: i64) -> PathBuf {
    folder.join(format!("run-{began}"))
}

pub struct Found {
    pub path: PathBuf,
    /// Whether its input reaches back to the start of the run.
    pub is_whole: bool,
}

/// Those that lie beside the inputs of a run.
pub fn of_inputs(options: &Options, extension: &str) -> Vec<Found> {
    let found = |input: PathBuf| {
        let history = is_archive(&input).then(|| first_played(&input, options.backfills.is_some()));
        let (owner, is_whole) = match history {
            Some(first) => first.map(|(folder, began, is_whole)| (stem(&folder, began), is_whole))?,
            None => (input, true),
        };
        let path = beside(&owner, extension);
        // A recording may have been compressed by itself, or with all of its folder.
        #[cfg(feature = "series")]
        let path = {
            let plain = beside(&series::plain_name(&owner), extension);
            let others = ["gz", "zst", "zstd"].map(|codec| beside(&plain, codec));
            [path, plain].into_iter().chain(others).find(|path| path.is_file())?
        };
        Some(Found { path, is_whole }).filter(|found| found.path.is_file())
    };
    let inputs = (0..options.inputs.len()).filter_map(|index| options.input_path(index));
    inputs.filter(|input| !input.as_os_str().is_empty()).filter_map(found).collect()
}

/// A file that cannot be what it should if it has more than `most` bytes.
pub fn read(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    #[cfg(feature = "series")]
    let file: Box<dyn Read> = match series::Content::of(path, file)? {
        series::Content::Plain(file) => Box::new(file),
        series::Content::Compressed(bytes) => Box::new(bytes),
    };
    file.take(most + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Moves a file to a numbered name that is free, and returns that.
pub fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let free = (1..).map(|number| numbered(path, number)).find(|other| fs::symlink_metadata(other).is_err());
    let free = free.ok_or(ErrorKind::AlreadyExists)?;
    fs::rename(path, &free).map(|()| free)
}

/// Deletes those of the runs that a history no longer has.
fn tidy(folder: &Path, current: i64) {
    let Ok(segments) = entries(folder) else { return };
    let began = |name: &str| name.strip_prefix("run-")?.split_once('.')?.0.parse::<i64>().ok();
    let is_gone = |began: i64| began != current && segments.iter().all(|entry| entry.head.began != began);
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if (name.ends_with(".changes") || name.ends_with(".state")) && began(&name).is_some_and(is_gone) {
            let _ = fs::remove_file(file.path());
        }
    }
}

/// The same bytes beside each recording and history of a run. They only ever grow.
pub struct Sidecar {
    shared: &'static Shared,
    extension: String,
    recordings: Option<PathBuf>,
    /// Each file with the bytes that it has, once the outputs are open and it has been looked at.
    files: Option<Vec<(PathBuf, Option<usize>)>>,
    retry: Time,
}

impl Sidecar {
    pub fn new(run: &Run, extension: &str) -> Self {
        let (shared, recordings) = (run.shared, run.options.record.clone());
        Self { shared, extension: extension.into(), recordings, files: None, retry: Time::MIN }
    }

    fn places(&self) -> Vec<(PathBuf, Option<usize>)> {
        let mut owners = Vec::new();
        for stats in &self.shared.sources {
            if let Some((folder, file)) = self.recordings.as_ref().zip(stats.recording.file.get()) {
                owners.extend(Path::new(&file).file_name().map(|name| folder.join(name)));
            }
            if let Some(folder) = stats.history.file.get() {
                let began = stats.history.filed.began.load(Relaxed);
                tidy(folder.as_ref(), began);
                owners.push(stem(folder.as_ref(), began));
            }
        }
        owners.iter().map(|owner| (beside(owner, &self.extension), None)).collect()
    }

    /// Whether `write` has anything to do for so many bytes.
    pub fn is_due(&self, length: usize) -> bool {
        let lacks = |files: &Vec<(PathBuf, Option<usize>)>| files.iter().any(|file| file.1 != Some(length));
        self.files.as_ref().is_none_or(lacks) && sys::now() >= self.retry
    }

    /// Returns how much of `bytes` the file at `path` has.
    fn adopt(&self, path: &Path, bytes: &[u8]) -> io::Result<usize> {
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            Ok(old) if self.shared.resumed.is_some() && (bytes.starts_with(&old) || bytes.is_empty()) => {
                Ok(old.len().min(bytes.len()))
            }
            // It is of an earlier recording that had this name.
            _ => set_aside(path).map(|_| 0),
        }
    }

    fn extend(&self, (path, written): &mut (PathBuf, Option<usize>), bytes: &[u8]) -> io::Result<()> {
        let from = written.map_or_else(|| self.adopt(path, bytes), Ok)?;
        *written = Some(from);
        if from < bytes.len() {
            let file = File::options().write(true).create(true).truncate(from == 0).open(&path)?;
            file.write_all_at(&bytes[from..], from as u64).and_then(|()| file.sync_data())?;
            *written = Some(bytes.len());
        }
        Ok(())
    }

    /// Without `bytes` it leaves no file.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        let (mut files, mut outcome) = (self.files.take().unwrap_or_else(|| self.places()), Ok(()));
        for file in &mut files {
            if let Err(error) = self.extend(file, bytes) {
                outcome = Err(format!("{} cannot be written: {error}", file.0.display()));
                self.retry = sys::now() + RETRY_DELAY;
            }
        }
        self.files = Some(files);
        outcome
    }
}
