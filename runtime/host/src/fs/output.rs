//! A file that a run writes, and leaves with whole rows.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::FileTypeExt;

use qsc_core::{Span, State, Tape, Time, pass};

use super::draft::{Draft, mark_as_replayed};
use crate::sys;

const BLOCK: usize = 64 * 1024;
/// A kill can cut a write short only where a page of a file ends, and not at all in so few bytes for a pipe.
const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Medium {
    File,
    Pipe,
    Device,
}

/// When a draft takes its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Publish {
    Later,
    /// Now, unless it would replace a file.
    IfNew,
    Now,
}

/// What a write that failed has cost.
#[derive(Debug)]
pub struct Loss {
    pub error: io::Error,
    /// The rows that are dropped, their bytes, and the time of the first.
    pub rows: u64,
    pub bytes: u64,
    pub first: Option<Time>,
}

pub struct Output {
    file: File,
    name: String,
    medium: Medium,
    buffer: Vec<u8>,
    /// Where that part of the buffer ends which stays until it is written, such as the header.
    header: usize,
    /// Where each buffered row ends, and its time.
    row_ends: Vec<usize>,
    pub times: Vec<Time>,
    /// Whether a row has reached the file.
    pub has_rows: bool,
    /// The length to which half a row has yet to be taken back.
    cut: Option<u64>,
    /// Whether it is of a run in virtual time, and has changed since it was marked so.
    is_replayed: bool,
    is_unmarked: bool,
    draft: Option<Draft>,
}

impl State for Output {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.name, self.buffer, self.header, self.row_ends);
        self.times.resize(self.row_ends.len(), Time::MIN);
        self.has_rows |= tape.is_loading();
    }
}

impl Output {
    pub fn of(file: File, name: String) -> Self {
        let medium = match file.metadata().map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_file() => Medium::File,
            Ok(kind) if kind.is_fifo() => Medium::Pipe,
            _ => Medium::Device,
        };
        let (buffer, header, row_ends, times, has_rows, cut, is_replayed, draft) = Default::default();
        let is_unmarked = true;
        Self {
            file,
            name,
            medium,
            buffer,
            header,
            row_ends,
            times,
            has_rows,
            cut,
            is_replayed,
            is_unmarked,
            draft,
        }
    }

    /// The same file, which may be a `draft`, for a run that may be in virtual time.
    pub fn replayed(self, is_replayed: bool, draft: Option<Draft>) -> Self {
        Self { is_replayed, draft, ..self }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    #[inline]
    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// What is in the buffer, which has no row, outlasts writes that fail.
    pub fn end_header(&mut self) {
        self.header = self.buffer.len();
    }

    /// Returns `is_full`.
    #[inline]
    pub fn end_row(&mut self, time: Time) -> bool {
        self.row_ends.push(self.buffer.len());
        self.times.push(time);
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

    /// Where the write ends that begins `sent` bytes into the buffer, which begins at `position`. Only its
    /// first row may lie on two pages, so that a kill has next to no time in which to tear one.
    fn next_write(&self, position: usize, sent: usize) -> usize {
        let ends = &self.row_ends[self.row_ends.partition_point(|&end| end <= sent)..];
        let Some(&first) = ends.first().filter(|_| self.draft.is_none()) else { return self.buffer.len() };
        let limit = match self.medium {
            Medium::File => (position + first).next_multiple_of(PAGE) - position,
            Medium::Pipe => first.max(sent + PAGE),
            Medium::Device => usize::MAX,
        };
        if self.buffer.len() <= limit {
            self.buffer.len()
        } else {
            ends[ends.partition_point(|&end| end <= limit) - 1]
        }
    }

    /// Writes the buffer. Returns how many rows reached the file whole, and what became of the others.
    pub fn flush(&mut self) -> (u64, Result<(), Loss>) {
        if self.buffer.is_empty() {
            return (0, Ok(()));
        } else if let Err(error) = self.take_back() {
            return self.fail(0, error);
        }
        let position = if self.medium == Medium::File { self.file.stream_position().unwrap_or(0) } else { 0 };
        let mut sent = 0;
        self.is_unmarked = true;
        while sent < self.buffer.len() {
            let end = self.next_write(position as usize, sent);
            match self.file.write(&self.buffer[sent..end]) {
                Ok(0) => return self.fail(sent, ErrorKind::WriteZero.into()),
                Ok(count) => sent += count,
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {
                    sys::is_writable(&self.file, Span(20_000_000));
                }
                Err(error) => return self.fail(sent, error),
            }
        }
        self.empty()
    }

    /// The same through `store`, which takes all of the buffer or nothing.
    pub fn flush_through(
        &mut self,
        store: impl FnOnce(&File, &[u8]) -> io::Result<()>,
    ) -> (u64, Result<(), Loss>) {
        self.is_unmarked = true;
        if let Err(error) = store(&self.file, &self.buffer) {
            return self.fail(0, error);
        }
        self.empty()
    }

    /// For a buffer that has been written.
    fn empty(&mut self) -> (u64, Result<(), Loss>) {
        let rows = self.rows();
        self.buffer.clear();
        self.forget(rows);
        (rows, Ok(()))
    }

    /// The buffer has no rows any more, and so many of them are `written`.
    fn forget(&mut self, written: u64) {
        self.row_ends.clear();
        self.times.clear();
        self.has_rows |= written > 0;
        self.end_header();
    }

    fn take_back(&mut self) -> io::Result<()> {
        if let Some(length) = self.cut {
            self.file.set_len(length).and_then(|()| self.file.seek(SeekFrom::Start(length)))?;
            self.cut = None;
        }
        Ok(())
    }

    /// Takes back half a row, which could pass for a whole one with another number in it.
    fn fail(&mut self, sent: usize, error: io::Error) -> (u64, Result<(), Loss>) {
        let written = self.row_ends.partition_point(|&end| end <= sent);
        let header = if sent < self.header { 0 } else { self.header };
        let whole = written.checked_sub(1).map_or(header, |last| self.row_ends[last]);
        if sent > whole && self.medium == Medium::File {
            self.cut = self.file.stream_position().ok().map(|end| end.saturating_sub((sent - whole) as u64));
            let _ = self.take_back();
        }
        let (rows, first) = (self.rows() - written as u64, self.times.get(written).copied());
        let kept = if rows == 0 { self.buffer.len() } else { whole.max(self.header) };
        let bytes = (self.buffer.len() - kept) as u64;
        self.buffer.truncate(kept);
        self.buffer.drain(..whole);
        self.forget(written as u64);
        (written as u64, Err(Loss { error, rows, bytes, first: first.filter(|&time| time != Time::MIN) }))
    }

    /// Follows the writes of a run in virtual time, and those to a draft.
    pub fn settle(&mut self, publish: Publish) -> io::Result<()> {
        let is_due =
            |draft: &mut Draft| publish == Publish::Now || publish == Publish::IfNew && !draft.replaces;
        if let Some(draft) = self.draft.take_if(is_due) {
            if self.is_replayed {
                mark_as_replayed(&self.file);
            }
            if let Some(file) = draft.publish()? {
                self.file = file;
            }
        }
        if self.is_replayed && self.draft.is_none() && std::mem::take(&mut self.is_unmarked) {
            mark_as_replayed(&self.file);
        }
        Ok(())
    }
}
