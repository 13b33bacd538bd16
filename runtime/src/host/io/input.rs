//! A buffered file or pipe that never blocks for long, and turns UTF-16 into UTF-8.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::super::run::PATIENCE;
use super::super::sys::{self, Readiness};
use crate::state::pass;
use crate::{Span, State, Tape};

const BLOCK: usize = 64 * 1024;

/// Tells regular files apart, whatever their paths.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self(metadata.dev(), metadata.ino()))
    }
}

#[derive(Default)]
struct Utf16 {
    is_big_endian: bool,
    /// The start of a character whose rest has not been read.
    rest: Vec<u8>,
}

pub struct Input {
    file: File,
    id: Option<FileId>,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    exhausted: bool,
    utf16: Option<Utf16>,
}

impl State for Utf16 {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.is_big_endian, self.rest);
    }
}

/// The file's position stays with its descriptor.
impl State for Input {
    fn pass(&mut self, tape: &mut Tape) {
        self.end = self.start + tape.count(self.end - self.start);
        self.buffer.resize(self.buffer.len().max(self.end), 0);
        tape.bytes(&mut self.buffer[self.start..self.end]);
        pass!(tape, self.exhausted, self.utf16);
    }
}

impl Input {
    /// `-` is stdin.
    pub fn open(path: &Path) -> io::Result<File> {
        if path.as_os_str() == "-" {
            Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
        } else {
            File::open(path)
        }
    }

    pub fn of(file: File) -> io::Result<Self> {
        let id = FileId::of(&file.metadata()?);
        Ok(Self { file, id, buffer: vec![0; BLOCK], start: 0, end: 0, exhausted: false, utf16: None })
    }

    pub fn id(&self) -> Option<FileId> {
        self.id
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Whether nothing follows `bytes`.
    pub fn is_exhausted(&self) -> bool {
        self.exhausted
    }

    /// Reads more, or finds the end. Returns false if a pipe stayed silent for `patience`.
    pub fn fill(&mut self, patience: Span) -> Result<bool, String> {
        if self.id.is_none() && !sys::is_ready(self.file.as_fd(), Readiness::Readable, patience) {
            return Ok(false);
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.buffer.len() - self.end < BLOCK / 2 {
            self.buffer.resize(2 * self.buffer.len(), 0);
        }
        match self.file.read(&mut self.buffer[self.end..]) {
            Ok(count) => {
                self.exhausted = count == 0;
                self.end += count;
                self.transcode(self.end - count);
                Ok(true)
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {
                Ok(false)
            }
            Err(error) => Err(format!("cannot be read: {error}")),
        }
    }

    /// Reads more, however long that takes: for the start of a file, before the run begins.
    pub fn await_more(&mut self) -> Result<(), String> {
        while !self.fill(PATIENCE)? {
            if sys::is_interrupted() {
                return Err("interrupted while waiting for its first rows".into());
            }
        }
        Ok(())
    }

    /// Returns false if the file ends before it has `count` unread bytes.
    pub fn await_bytes(&mut self, count: usize) -> Result<bool, String> {
        while self.bytes().len() < count && !self.exhausted {
            self.await_more()?;
        }
        Ok(self.bytes().len() >= count)
    }

    /// Looks at the first bytes of a text, drops a byte order mark, and decodes UTF-16 from here on.
    pub fn detect_encoding(&mut self) -> Result<(), String> {
        self.await_bytes(2)?;
        if self.bytes().starts_with(&[0xef, 0xbb]) {
            self.await_bytes(3)?;
        }
        let (little, big) = (false, true);
        let (mark, order) = match self.bytes() {
            [0xef, 0xbb, 0xbf, ..] => (3, None),
            [0xff, 0xfe, ..] => (2, Some(little)),
            [0xfe, 0xff, ..] => (2, Some(big)),
            [1..=127, 0, ..] => (0, Some(little)),
            [0, 1..=127, ..] => (0, Some(big)),
            _ => (0, None),
        };
        self.consume(mark);
        self.utf16 = order.map(|is_big_endian| Utf16 { is_big_endian, rest: Vec::new() });
        self.transcode(self.start);
        Ok(())
    }

    /// Replaces the bytes from `from` on by their UTF-8, if they are UTF-16.
    fn transcode(&mut self, from: usize) {
        let Some(Utf16 { is_big_endian, rest }) = &mut self.utf16 else { return };
        let unit = if *is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        rest.extend_from_slice(&self.buffer[from..self.end]);
        let mut units: Vec<u16> = rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        rest.drain(..2 * units.len());
        let mut text = String::from_utf16_lossy(&units);
        if self.exhausted && !std::mem::take(rest).is_empty() {
            text.push(char::REPLACEMENT_CHARACTER);
        }
        self.end = from + text.len();
        self.buffer.resize(self.buffer.len().max(self.end), 0);
        self.buffer[from..self.end].copy_from_slice(text.as_bytes());
    }
}
