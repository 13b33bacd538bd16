//! The files that a run writes: created without destroying anything, and left with whole rows.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::super::Failure;
use super::super::run::PATIENCE;
use super::super::sys::{self, Readiness};
use super::{FileId, display};
use crate::state::pass;
use crate::{State, Tape};

const BLOCK: usize = 64 * 1024;

pub struct Target {
    /// `-` is stdout.
    pub path: PathBuf,
    /// If not, an existing file is left alone and the next free numbered name is used.
    pub overwrite: bool,
    /// By which the next executable knows it.
    pub item: String,
    pub is_recording: bool,
}

pub struct Output {
    file: File,
    name: String,
    buffer: Vec<u8>,
    /// Where the header ends in the buffer, if it is still there.
    header: usize,
    /// Where each buffered row ends.
    row_ends: Vec<usize>,
}

/// `results.csv`, `results-1.csv`, `results-2.csv`, …
fn numbered(path: &Path, number: u32) -> PathBuf {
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

/// An opened file whose content is still as it was.
struct Opened {
    file: File,
    path: PathBuf,
    created: bool,
}

fn open(target: &Target) -> io::Result<Opened> {
    if target.path.as_os_str() == "-" {
        let file = io::stdout().as_fd().try_clone_to_owned()?.into();
        return Ok(Opened { file, path: target.path.clone(), created: false });
    }
    let is_special = fs::metadata(&target.path).is_ok_and(|metadata| !metadata.is_file());
    let mut number = 0;
    loop {
        let path = numbered(&target.path, number);
        match File::create_new(&path) {
            Ok(file) => return Ok(Opened { file, path, created: true }),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(_) if target.overwrite || is_special => {
                let file = OpenOptions::new().write(true).create(true).truncate(false).open(&path)?;
                return Ok(Opened { file, path, created: false });
            }
            Err(_) => number += 1,
        }
    }
}

pub fn unwritable(name: &str, error: &io::Error) -> Failure {
    let fix = if error.kind() == ErrorKind::NotFound { "; create its folder first" } else { "" };
    Failure::Io(format!("cannot write {name}: {error}{fix}"))
}

fn open_all(targets: &[&Target], inputs: &[FileId], opened: &mut Vec<Opened>) -> Result<(), Failure> {
    let mut written = Vec::new();
    for target in targets {
        let name = display(&target.path, "stdout");
        let next = open(target).map_err(|error| unwritable(&name, &error))?;
        let id = next.file.metadata().ok().as_ref().and_then(FileId::of);
        opened.push(next);
        if id.is_some_and(|id| inputs.contains(&id)) {
            return Err(Failure::Usage(format!("{name} is an input of this run; write to another file")));
        }
        if id.is_some() && target.path.as_os_str() != "-" && written.contains(&id) {
            return Err(Failure::Usage(format!(
                "{name} would be written twice; give each output its own file"
            )));
        }
        written.push(id);
    }
    Ok(())
}

/// Opens all targets, or leaves every file as it was.
pub fn create_all(targets: &[&Target], inputs: &[FileId]) -> Result<Vec<Output>, Failure> {
    let mut opened = Vec::new();
    if let Err(failure) = open_all(targets, inputs, &mut opened) {
        for Opened { path, .. } in opened.iter().filter(|opened| opened.created) {
            let _ = fs::remove_file(path);
        }
        return Err(failure);
    }
    let start = |Opened { file, path, .. }: Opened| {
        let name = display(&path, "stdout");
        if path.as_os_str() != "-" && file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            file.set_len(0).map_err(|error| Failure::Io(format!("cannot write {name}: {error}")))?;
        }
        Ok(Output::of(file, name))
    };
    opened.into_iter().map(start).collect()
}

impl State for Output {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.name, self.buffer, self.header, self.row_ends);
    }
}

impl Output {
    pub fn of(file: File, name: String) -> Self {
        Self { file, name, buffer: Vec::new(), header: 0, row_ends: Vec::new() }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    pub fn end_header(&mut self) {
        self.header = self.buffer.len();
    }

    /// Returns `is_full`.
    #[inline]
    pub fn end_row(&mut self) -> bool {
        self.row_ends.push(self.buffer.len());
        self.is_full()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BLOCK
    }

    /// The rows in the buffer.
    pub fn rows(&self) -> u64 {
        self.row_ends.len() as u64
    }

    /// Writes the buffer. Returns how many rows reached the file whole, and why the others did not.
    pub fn flush(&mut self) -> (u64, Result<(), String>) {
        let mut sent = 0;
        while sent < self.buffer.len() {
            match self.file.write(&self.buffer[sent..]) {
                Ok(0) => return self.fail(sent, ErrorKind::WriteZero.into()),
                Ok(count) => sent += count,
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {
                    sys::is_ready(self.file.as_fd(), Readiness::Writable, PATIENCE);
                }
                Err(error) => return self.fail(sent, error),
            }
        }
        let rows = self.rows();
        self.buffer.clear();
        self.row_ends.clear();
        self.header = 0;
        (rows, Ok(()))
    }

    /// Takes back half a row, which could pass for a whole one with another number in it.
    fn fail(&mut self, sent: usize, error: io::Error) -> (u64, Result<(), String>) {
        let rows = self.row_ends.partition_point(|&end| end <= sent);
        let whole = rows.checked_sub(1).map_or(self.header.min(sent), |last| self.row_ends[last]);
        if let Ok(position) = self.file.stream_position() {
            let _ = self.file.set_len(position.saturating_sub((sent - whole) as u64));
        }
        let why = match error.kind() {
            ErrorKind::BrokenPipe => "the pipe was closed by its reader, so the run stops here".into(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                format!(
                    "{error}; the rows before this are whole. Make room, or write elsewhere with --output"
                )
            }
            _ => format!("cannot be written: {error}"),
        };
        (rows as u64, Err(why))
    }
}
