//! The schemas, channels and messages of a file in the order in which they are stored, within chunks or not.

use super::record::{CHANNEL, CHUNK, DATA_END, FOOTER, MAGIC, MESSAGE, SCHEMA};
use crate::channels::stored::{Frames, LARGEST, Stored, TOO_LARGE, number};
use crate::quoted;

/// A record's opcode and length.
const PREFIX: u64 = 9;
/// So many bytes are read at once.
const WINDOW: u64 = 64 << 10;

/// The part of a record that has not been read yet.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn number(&mut self, size: u64) -> Option<u64> {
        self.take(size).map(number)
    }

    /// A string, or bytes that have their length ahead in the same way.
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let count = self.number(4)?;
        self.take(count)
    }
}

pub enum Record<'a> {
    Schema { id: u16, name: &'a [u8], encoding: &'a [u8], text: &'a [u8] },
    Channel { id: u16, schema: u16, topic: &'a [u8], encoding: &'a [u8] },
    Message { channel: u16, time: u64, bytes: &'a [u8] },
}

impl<'a> Record<'a> {
    fn parse(opcode: u8, mut fields: Fields<'a>) -> Option<Self> {
        let id = fields.number(2)? as u16;
        Some(match opcode {
            SCHEMA => Self::Schema {
                id,
                name: fields.counted()?,
                encoding: fields.counted()?,
                text: fields.counted()?,
            },
            CHANNEL => Self::Channel {
                id,
                schema: fields.number(2)? as u16,
                topic: fields.counted()?,
                encoding: fields.counted()?,
            },
            _ => {
                let (_sequence, time, _published) = (fields.take(4)?, fields.number(8)?, fields.take(8)?);
                Self::Message { channel: id, time, bytes: fields.0 }
            }
        })
    }
}

/// Bytes of the file, with where they begin.
struct Window {
    file: Stored,
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    /// Fewer at the end of the file.
    fn get(&mut self, at: u64, count: u64) -> Result<&[u8], String> {
        let count = count.min(self.file.length - at);
        if count > LARGEST {
            return Err(format!("the record at byte {} {TOO_LARGE}", at - PREFIX));
        } else if at < self.start || at + count > self.start + self.bytes.len() as u64 {
            self.start = at;
            self.bytes.clear();
            self.file.append(at, count.max(WINDOW), &mut self.bytes)?;
        }
        Ok(&self.bytes[(at - self.start) as usize..][..count as usize])
    }
}

pub struct Scanner {
    window: Window,
    /// Where the latest record outside a chunk begins, and the next.
    pub latest: u64,
    next: u64,
    /// The records of the latest chunk, and how many of their bytes have been read.
    chunk: Vec<u8>,
    taken: usize,
    /// Whether the file has ended before its data did.
    pub is_cut_short: bool,
}

fn is_wanted(opcode: u8) -> bool {
    matches!(opcode, SCHEMA | CHANNEL | MESSAGE)
}

impl Scanner {
    pub fn new(file: &Stored) -> Self {
        let (window, next) = (Window { file: file.clone(), start: 0, bytes: Vec::new() }, MAGIC.len() as u64);
        Self { window, latest: next, next, chunk: Vec::new(), taken: 0, is_cut_short: false }
    }

    /// Goes to a place that `latest` has had.
    pub fn seek(&mut self, at: u64) {
        (self.next, self.taken) = (at, self.chunk.len());
    }

    /// Whether its writer has got to the end.
    fn is_closed(&mut self) -> Result<bool, String> {
        Ok(self.window.get(self.window.file.length - MAGIC.len() as u64, PREFIX)? == MAGIC)
    }

    fn damaged(at: u64, why: &str) -> String {
        format!("the record at byte {at} {why}; the file is damaged, and `mcap recover` saves the rest")
    }

    /// Of a chunk that is cut short it takes what can be unpacked.
    fn unpack(&mut self, length: u64) -> Result<(), String> {
        let (at, mut fields) = (self.latest, Fields(self.window.get(self.latest + PREFIX, length)?));
        self.chunk.clear();
        self.taken = 0;
        let head = (|| {
            fields.take(16)?;
            Some((fields.number(8)?, fields.number(4)?, fields.counted()?, fields.number(8)?))
        })();
        let Some((size, checksum, compression, stored)) = head else {
            return if self.is_cut_short { Ok(()) } else { Err(Self::damaged(at, "is too short")) };
        };
        // A writer may fill in the sizes when the chunk is complete.
        let (packed, most) = match self.is_cut_short {
            true => (fields.0, LARGEST),
            false if size > LARGEST => return Err(format!("the chunk at byte {at} {TOO_LARGE}")),
            false => (fields.take(stored).unwrap_or_default(), size + 1),
        };
        match compression {
            b"" => self.chunk.extend_from_slice(packed),
            b"lz4" => _ = Frames::Lz4.unpack(packed, most, &mut self.chunk),
            b"zstd" => _ = Frames::Zstd.unpack(packed, most, &mut self.chunk),
            other => {
                let name = quoted(&String::from_utf8_lossy(other));
                return Err(format!(
                    "the chunk at byte {at} is compressed with {name}, and only zstd and lz4 are read"
                ));
            }
        }
        match self.is_cut_short {
            false if self.chunk.len() as u64 != size => Err(Self::damaged(at, "cannot be unpacked")),
            false if checksum != 0 && checksum != u64::from(crc32fast::hash(&self.chunk)) => {
                Err(Self::damaged(at, "has a wrong checksum"))
            }
            _ => Ok(()),
        }
    }

    /// `None` at the end of the data, or of the record outside a chunk that begins at `last`.
    pub fn next(&mut self, last: u64) -> Result<Option<Record<'_>>, String> {
        let end = self.window.file.length;
        let (opcode, content) = loop {
            if let [opcode, ref rest @ ..] = self.chunk[self.taken..] {
                let mut fields = Fields(rest);
                let Some(length) = fields.number(8).and_then(|length| fields.take(length)).map(<[u8]>::len)
                else {
                    self.taken = self.chunk.len();
                    let why = Self::damaged(self.latest, "ends within a record");
                    return if self.is_cut_short { Ok(None) } else { Err(why) };
                };
                self.taken += PREFIX as usize + length;
                if is_wanted(opcode) {
                    break (opcode, &self.chunk[self.taken - length..self.taken]);
                }
                continue;
            } else if self.next > last {
                return Ok(None);
            }
            self.latest = self.next;
            let mut prefix = Fields(self.window.get(self.next, PREFIX)?);
            let (opcode, length) = match (prefix.number(1).map(|opcode| opcode as u8), prefix.number(8)) {
                (Some(DATA_END | FOOTER), _) => return Ok(None),
                (Some(opcode @ 1..), Some(length)) => (opcode, length),
                // A machine that loses its power can leave zeros.
                _ if self.next == end || !self.is_closed()? => {
                    self.is_cut_short = true;
                    return Ok(None);
                }
                _ => return Err(Self::damaged(self.latest, "has no valid opcode")),
            };
            self.is_cut_short = length > end - self.latest - PREFIX;
            self.next = (self.latest + PREFIX).saturating_add(length).min(end);
            if self.is_cut_short && self.is_closed()? {
                return Err(Self::damaged(self.latest, "is longer than the file"));
            } else if opcode == CHUNK {
                self.unpack(length)?;
            } else if is_wanted(opcode) && !self.is_cut_short {
                break (opcode, self.window.get(self.latest + PREFIX, length)?);
            }
        };
        Record::parse(opcode, Fields(content))
            .map(Some)
            .ok_or_else(|| Self::damaged(self.latest, "is too short"))
    }
}
