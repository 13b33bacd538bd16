//! The bytes of a data group or of a channel of variable length: one block, or a list of them, plain or compressed.

use std::ops::Range;

use zlib_rs::{InflateConfig, ReturnCode, decompress_slice};

use super::block::{self, Header, damaged};
use crate::channels::stored::{Frames, LARGEST, Stored, TOO_LARGE, number};

/// So many bytes of a plain block are read at once.
const WINDOW: u64 = 64 << 10;
/// The fields of a DZ block, ahead of what is compressed.
const ZIP_FIELDS: u64 = 24;
/// Deflate makes no more bytes of one.
const DEFLATE_RATIO: u64 = 1032;

/// What a logger has left undone in a file that it did not finalise.
#[derive(Clone, Copy)]
pub struct Undone(pub u16);

impl Undone {
    pub const RECORD_COUNTS: u16 = 0x01;
    pub const LAST_LENGTH: u16 = 0x04;
    pub const LAST_LIST: u16 = 0x10;
    pub const VLSD_OFFSETS: u16 = 0x40;

    pub fn has(self, steps: u16) -> bool {
        self.0 & steps != 0
    }
}

#[derive(Clone)]
pub struct Source {
    pub file: Stored,
    pub undone: Undone,
    /// Whether a data block that no list has can only belong to this one.
    pub has_one_data_group: bool,
}

struct Fragment {
    address: u64,
    stored: Range<u64>,
    /// Of its bytes, once they are unpacked.
    length: u64,
    /// The method of compression, and the length of the rows that are transposed.
    zip: Option<(u8, usize)>,
}

impl Fragment {
    fn unpack(&self, file: &Stored, (method, width): (u8, usize), bytes: &mut Vec<u8>) -> Result<(), String> {
        let stored = self.stored.end - self.stored.start;
        if stored.max(self.length) > LARGEST {
            return Err(format!("the compressed block at byte {} {TOO_LARGE}", self.address));
        }
        let (packed, kept) = (file.read(self.stored.start, stored)?, bytes.len());
        let length = match method / 2 {
            0 => {
                bytes.resize(kept + self.length.min(stored * DEFLATE_RATIO) as usize, 0);
                let (plain, code) = decompress_slice(&mut bytes[kept..], &packed, InflateConfig::default());
                (code == ReturnCode::Ok).then_some(plain.len())
            }
            1 => Frames::Zstd.unpack(&packed, self.length + 1, bytes).ok(),
            2 => Frames::Lz4.unpack(&packed, self.length + 1, bytes).ok(),
            _ => {
                let address = self.address;
                return Err(format!(
                    "the block at byte {address} is compressed by the method {method}; save the file with deflate"
                ));
            }
        };
        if length != Some(self.length as usize) {
            return Err(damaged(self.address, "cannot be unpacked"));
        }
        if let Some(rows @ 1..) = (self.length as usize).checked_div(width).filter(|_| method % 2 == 1) {
            let mut transposed = packed;
            transposed.clear();
            transposed.extend_from_slice(&bytes[kept..][..rows * width]);
            for (row, record) in bytes[kept..].chunks_exact_mut(width).enumerate() {
                record
                    .iter_mut()
                    .zip(transposed[row..].iter().step_by(rows))
                    .for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }
}

/// Walks through the lists, and keeps nothing of them.
#[derive(Clone, Default)]
struct Fragments {
    /// With the number of its next link.
    list: Option<(Header, u64)>,
    /// The address of the next block, or 0.
    upcoming: u64,
    is_cut_short: bool,
}

impl Fragments {
    fn new(file: &Stored, root: u64) -> Result<Self, String> {
        let mut first = if root == 0 { None } else { Header::read(file, root)? };
        if let Some(header) = first.filter(|header| &header.id == b"HL") {
            match header.link(file, 0)? {
                0 => return Ok(Self::default()),
                list => first = Header::read(file, list)?,
            }
        }
        let Some(list) = first.filter(|header| &header.id == b"DL") else {
            return Ok(Self { upcoming: first.map_or(root, |header| header.address), ..Self::default() });
        };
        // Brent's search for a cycle, which would repeat rows for ever.
        let (mut mark, mut next, mut steps) = (list.address, list.link(file, 0)?, 1u64);
        while let Some(header) = if next == 0 { None } else { Header::read(file, next)? } {
            if next == mark || &header.id != b"DL" {
                return Err(damaged(next, "is no further list of data"));
            }
            mark = if steps.is_power_of_two() { next } else { mark };
            (next, steps) = (header.link(file, 0)?, steps + 1);
        }
        let mut fragments = Self { list: Some((list, 1)), ..Self::default() };
        fragments.upcoming = fragments.listed(file)?;
        Ok(fragments)
    }

    /// The next link of the lists, or 0.
    fn listed(&mut self, file: &Stored) -> Result<u64, String> {
        while let Some((list, index)) = self.list {
            if index < list.links {
                self.list = Some((list, index + 1));
                match list.link(file, index)? {
                    0 => continue,
                    address => return Ok(address),
                }
            }
            let next @ 1.. = list.link(file, 0)? else { break };
            self.list = Header::read(file, next)?.map(|list| (list, 1));
            self.is_cut_short |= self.list.is_none();
        }
        Ok(0)
    }

    /// The block of records that follows `header`, if the logger may have stopped before it listed that.
    fn unlisted(&self, source: &Source, header: &Header) -> Option<u64> {
        let is_possible =
            self.list.is_some() && source.undone.has(Undone::LAST_LIST) && source.has_one_data_group;
        let address = header.end().checked_next_multiple_of(8).filter(|_| is_possible)?;
        let has_records = |header: &Header| match &header.id {
            b"DZ" => source.file.read(header.data(), 2).is_ok_and(|id| id == b"DT"),
            id => id == b"DT",
        };
        let next = Header::read(&source.file, address).ok()??;
        (address > header.address && has_records(header) && has_records(&next)).then_some(address)
    }

    fn next(&mut self, source: &Source) -> Result<Option<Fragment>, String> {
        let (file, address @ 1..) = (&source.file, std::mem::take(&mut self.upcoming)) else {
            return Ok(None);
        };
        let Some(header) = Header::read(file, address)? else {
            self.is_cut_short = true;
            return Ok(None);
        };
        self.upcoming = match self.listed(file)? {
            0 => self.unlisted(source, &header).unwrap_or(0),
            listed => listed,
        };
        let (start, end, zip) = match &header.id {
            b"DT" if self.upcoming == 0 && source.undone.has(Undone::LAST_LENGTH) => {
                (header.data(), block::following(file, address)?, None)
            }
            b"DT" | b"SD" | b"DV" => (header.data(), header.end(), None),
            b"DZ" => {
                let (mut fields, start) = (file.read(header.data(), ZIP_FIELDS)?, header.data() + ZIP_FIELDS);
                fields.resize(ZIP_FIELDS as usize, 0);
                let zip = (fields[2], number(&fields[4..8]) as usize);
                (start, start.saturating_add(number(&fields[16..])), Some((zip, number(&fields[8..]))))
            }
            _ => return Err(damaged(address, "holds no data")),
        };
        if end < start {
            return Err(damaged(address, "is too short"));
        } else if end > file.length {
            (self.is_cut_short, self.upcoming) = (true, 0);
            if zip.is_some() {
                return Ok(None);
            }
        }
        let stored = start..end.min(file.length);
        let length = zip.map_or(stored.end - start, |(_, length)| length);
        Ok(Some(Fragment { address, stored, length, zip: zip.map(|(zip, _)| zip) }))
    }
}

pub struct Data {
    source: Source,
    first: Fragments,
    fragments: Fragments,
    /// What is still to be read of a plain block.
    plain: Range<u64>,
    buffer: Vec<u8>,
    /// The bytes that come before the buffer, and those of it that are taken.
    passed: u64,
    taken: usize,
}

impl Data {
    pub fn new(source: &Source, root: u64) -> Result<Self, String> {
        let first = Fragments::new(&source.file, root)?;
        let (source, fragments) = (source.clone(), first.clone());
        Ok(Self { source, first, fragments, plain: 0..0, buffer: Vec::new(), passed: 0, taken: 0 })
    }

    pub fn offset(&self) -> u64 {
        self.passed + self.taken as u64
    }

    /// For when `take` has failed: whether the file ends within a block, or bytes are left.
    pub fn is_cut_short(&self) -> bool {
        self.fragments.is_cut_short || self.taken < self.buffer.len()
    }

    fn enter(&mut self, fragment: Fragment) -> Result<(), String> {
        match fragment.zip {
            Some(zip) => return fragment.unpack(&self.source.file, zip, &mut self.buffer),
            None => self.plain = fragment.stored,
        }
        Ok(())
    }

    /// Returns false if there are fewer than `count` bytes more.
    #[cold]
    fn fill(&mut self, count: u64) -> Result<bool, String> {
        if count > LARGEST {
            return Err(format!("a record {TOO_LARGE}"));
        }
        self.passed = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.taken));
        while (self.buffer.len() as u64) < count {
            if self.plain.is_empty() {
                let Some(fragment) = self.fragments.next(&self.source)? else { return Ok(false) };
                self.enter(fragment)?;
            } else {
                let step = WINDOW.min(self.plain.end - self.plain.start);
                self.source.file.append(self.plain.start, step, &mut self.buffer)?;
                self.plain.start += step;
            }
        }
        Ok(true)
    }

    /// `None` if there are fewer.
    #[inline]
    pub fn take(&mut self, count: u64) -> Result<Option<&[u8]>, String> {
        if count > (self.buffer.len() - self.taken) as u64 && !self.fill(count)? {
            return Ok(None);
        }
        self.taken += count as usize;
        Ok(Some(self.latest(count)))
    }

    /// The `count` bytes that were just taken.
    #[inline]
    pub fn latest(&self, count: u64) -> &[u8] {
        &self.buffer[self.taken - count as usize..self.taken]
    }

    /// Returns false if the bytes end before `offset`. What it passes over is not unpacked.
    pub fn seek(&mut self, offset: u64) -> Result<bool, String> {
        if offset < self.passed {
            (self.fragments, self.plain, self.passed) = (self.first.clone(), 0..0, 0);
            self.buffer.clear();
        }
        while offset - self.passed > self.buffer.len() as u64 {
            self.passed += self.buffer.len() as u64;
            self.buffer.clear();
            let step = (offset - self.passed).min(self.plain.end - self.plain.start);
            (self.passed, self.plain.start, self.taken) = (self.passed + step, self.plain.start + step, 0);
            if self.passed < offset {
                match self.fragments.next(&self.source)? {
                    None => return Ok(false),
                    Some(Fragment { length, .. }) if length <= (offset - self.passed).min(LARGEST) => {
                        self.passed += length;
                    }
                    Some(fragment) => self.enter(fragment)?,
                }
            }
        }
        self.taken = (offset - self.passed) as usize;
        Ok(true)
    }
}
