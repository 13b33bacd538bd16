//! A buffered file or pipe that never blocks for long, and turns UTF-16 into UTF-8.

use std::fs::File;
use std::io;
use std::time::Duration;

use qsc_core::{State, Tape, pass};

use crate::csv::record;
use crate::encoding;
use crate::encoding::Utf16;

const BLOCK: usize = 64 * 1024;
const CACHE_LINE: usize = 64;
/// How long it waits for a pipe before it looks for a request to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// How files begin that are mistaken for text, and what to do about each.
const OTHER_FORMATS: [(&[u8], &str); 13] = [
    (b"PK\x03\x04", "a ZIP archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "a workbook; save the sheet as CSV"),
    (
        b"\x1f\x8b",
        "compressed with gzip; pipe it in from `zcat`, or read it as NAME.gz with `qsc run` or the plan's `path`",
    ),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with Zstandard; pipe it in from `zstdcat`, or read it as NAME.zst with `qsc run` or the plan's `path`",
    ),
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"\x89HDF", "an HDF5 file; export it as CSV"),
    (b"PAR1\x15", "a Parquet file; a source with kind = \"parquet\" reads those"),
    (b"TDSm", "a TDMS file; a source with kind = \"tdms\" reads those"),
    (b"TDSh", "the index of a TDMS file; read the .tdms file beside it, with kind = \"tdms\""),
    (b"MDF     ", "an MDF file; a source with kind = \"mdf\" reads those"),
    (b"UnFinMF ", "an MDF file; a source with kind = \"mdf\" reads those"),
    (b"\x89MCAP", "an MCAP file; a source with kind = \"mcap\" reads those"),
    (b"RIFF", "a sound file; a source with kind = \"wav\" reads those"),
];

/// Where the bytes come from.
pub trait ByteSource: Send {
    /// As `Read::read`. It fails with `WouldBlock` if nothing has come within `timeout`.
    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize>;
    /// The regular file that it reads, unless it is a pipe or a device.
    fn file(&self) -> Option<&File> {
        None
    }
    /// Whether to give up waiting.
    fn is_interrupted(&self) -> bool {
        false
    }
    /// For a caller that goes through a series itself: the name of this file of it.
    #[cfg(feature = "series")]
    fn name(&self) -> Option<&'static str> {
        None
    }
    #[cfg(feature = "series")]
    fn following(&self) -> Option<Input> {
        None
    }
}

/// Bytes in memory.
impl ByteSource for io::Cursor<Vec<u8>> {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> io::Result<usize> {
        io::Read::read(self, buffer)
    }
}

pub struct Input {
    source: Box<dyn ByteSource>,
    pub buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    pub start: usize,
    pub end: usize,
    /// Nothing follows them.
    pub exhausted: bool,
    utf16: Option<Utf16>,
    /// Whether a line feed has been supplied in advance, so that one that comes next is that one.
    has_early_line_feed: bool,
}

impl Input {
    pub fn new(source: impl ByteSource + 'static) -> Self {
        let (buffer, start, end, exhausted, utf16, has_early_line_feed) = Default::default();
        Self { source: Box::new(source), buffer, start, end, exhausted, utf16, has_early_line_feed }
    }

    /// For a format that has to seek. `None` unless the input is a regular file.
    pub fn file(&self) -> Option<&File> {
        self.source.file()
    }

    /// That of its file, if that is one of a series.
    #[cfg(feature = "series")]
    pub fn name(&self) -> Option<&'static str> {
        self.source.name()
    }

    /// The next file of that series.
    #[cfg(feature = "series")]
    pub fn following(&self) -> Option<Self> {
        self.source.following()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Reads more, or finds the end. Returns false if a pipe stayed silent for `timeout`.
    pub fn fill(&mut self, timeout: Duration) -> Result<bool, String> {
        let unread = self.end - self.start;
        self.buffer.resize(self.buffer.len().max(unread + CACHE_LINE + BLOCK), 0);
        // The kernel copies faster to the start of a cache line.
        let start = self.buffer[unread..].as_ptr().addr().wrapping_neg() % CACHE_LINE;
        self.buffer.copy_within(self.start..self.end, start);
        (self.start, self.end) = (start, start + unread);
        match self.source.read(&mut self.buffer[self.end..][..BLOCK], timeout) {
            Ok(count) => {
                self.exhausted = count == 0;
                self.end += count;
                let new = self.end - count;
                self.transcode(new);
                let may_repeat = new < self.end && std::mem::take(&mut self.has_early_line_feed);
                if may_repeat && self.buffer[new] == b'\n' {
                    self.buffer.copy_within(new + 1..self.end, new);
                    self.end -= 1;
                }
                Ok(true)
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {
                Ok(false)
            }
            Err(error) => Err(format!("cannot be read: {error}")),
        }
    }

    /// The same for lines. A carriage return outside quotes ends one, without a wait for what follows it.
    pub fn fill_text(&mut self, timeout: Duration) -> Result<bool, String> {
        let quotes = || self.bytes().iter().filter(|&&byte| byte == b'"').count();
        if !self.bytes().ends_with(b"\r") || quotes() % 2 == 1 {
            return self.fill(timeout);
        }
        if !self.fill(Duration::ZERO)? {
            self.buffer[self.end] = b'\n';
            (self.end, self.has_early_line_feed) = (self.end + 1, true);
        }
        Ok(true)
    }

    /// Takes back a line feed that was supplied in advance. If its line has been read, a carriage return
    /// stands for that line once more, as an empty one, and it returns true.
    pub fn take_back_line_feed(&mut self) -> bool {
        if !std::mem::take(&mut self.has_early_line_feed) {
            return false;
        } else if self.start < self.end {
            self.end -= 1;
            return false;
        }
        (self.buffer[0], self.start, self.end) = (b'\r', 0, 1);
        true
    }

    /// Reads more, however long that takes: for the start of a file, before the run begins.
    pub fn await_more(&mut self) -> Result<(), String> {
        self.await_with(Self::fill)
    }

    fn await_with(&mut self, fill: fn(&mut Self, Duration) -> Result<bool, String>) -> Result<(), String> {
        while !fill(self, POLL_INTERVAL)? {
            if self.source.is_interrupted() {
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

    /// The line that begins `offset` bytes on, and where the next does. `None` at the end of the file.
    pub fn await_line(&mut self, offset: usize) -> Result<Option<(&[u8], usize)>, String> {
        loop {
            match record::line(&self.bytes()[offset..], self.exhausted) {
                Some((_, 0)) => return Ok(None),
                Some((length, whole)) if whole <= record::LONGEST => {
                    return Ok(Some((&self.bytes()[offset..][..length], offset + whole)));
                }
                None if self.bytes().len() - offset <= record::LONGEST => self.await_with(Self::fill_text)?,
                _ => return Err(record::TOO_LONG.into()),
            }
        }
    }

    /// Looks at the first bytes of a text, drops a byte order mark, and decodes UTF-16 from here on.
    pub fn detect_encoding(&mut self) -> Result<(), String> {
        if self.utf16.is_some() {
            return Ok(());
        }
        self.await_bytes(2)?;
        let marks = OTHER_FORMATS.iter().map(|(mark, _)| *mark).chain([encoding::UTF8_MARK]);
        while !self.exhausted
            && marks.clone().any(|mark| mark.len() > self.bytes().len() && mark.starts_with(self.bytes()))
        {
            self.await_more()?;
        }
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(mark, _)| self.bytes().starts_with(mark)) {
            return Err(format!("it is {what}"));
        }
        let (mark, utf16) = encoding::detect(self.bytes());
        (self.start, self.utf16) = (self.start + mark, utf16);
        self.transcode(self.start);
        Ok(())
    }

    /// Replaces the bytes from `from` on by their UTF-8, if they are UTF-16.
    fn transcode(&mut self, from: usize) {
        let Some(utf16) = &mut self.utf16 else { return };
        let text = utf16.decode(&self.buffer[from..self.end], self.exhausted);
        self.end = from + text.len();
        self.buffer.resize(self.buffer.len().max(self.end), 0);
        self.buffer[from..self.end].copy_from_slice(text.as_bytes());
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
