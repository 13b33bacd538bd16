//! The blocks of a file. Each is `##` and two letters, its length, links to other blocks, and data.

use std::collections::HashSet;

use crate::channels::stored::{Stored, number};

/// The bytes ahead of a block's links.
pub const HEADER: u64 = 24;
/// Where the first block is, after the identification.
pub const ROOT: u64 = 64;
/// The most bytes that are read of a text, and of any other block but those with records.
const LONGEST_TEXT: u64 = 2048;
const LONGEST_BLOCK: u64 = 4 << 20;

pub type Id = [u8; 2];

pub fn damaged(address: u64, why: &str) -> String {
    format!("the block at byte {address} {why}; the file is damaged")
}

#[derive(Clone, Copy)]
pub struct Header {
    pub id: Id,
    pub address: u64,
    pub length: u64,
    pub links: u64,
}

impl Header {
    /// `None` if the file ends before its links do.
    pub fn read(file: &Stored, address: u64) -> Result<Option<Self>, String> {
        let bytes = file.read(address, HEADER)?;
        let Some(bytes @ &[a, b, c, d, ..]) = bytes.first_chunk::<{ HEADER as usize }>() else {
            return Ok(None);
        };
        if [a, b] != *b"##" {
            return Err(damaged(address, "is not where a link says"));
        }
        let (length, links) = (number(&bytes[8..]), number(&bytes[16..]));
        Ok((links <= (file.length - address - HEADER) / 8).then_some(Self {
            id: [c, d],
            address,
            length,
            links,
        }))
    }

    pub fn link(&self, file: &Stored, index: u64) -> Result<u64, String> {
        if index < self.links { Ok(number(&file.read(self.address + HEADER + 8 * index, 8)?)) } else { Ok(0) }
    }

    /// Where its data begin.
    pub fn data(&self) -> u64 {
        self.address + HEADER + 8 * self.links
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.length)
    }
}

/// The first block of the file that begins after `address`, or else the file's end.
pub fn following(file: &Stored, address: u64) -> Result<u64, String> {
    let (mut first, mut pending, mut seen) = (file.length, vec![ROOT], HashSet::new());
    while let Some(next) = pending.pop() {
        let Ok(Some(header)) = Header::read(file, next) else { continue };
        first = if next > address { first.min(next) } else { first };
        if header.links > 0 && seen.insert(next) {
            let links = file.read(next + HEADER, (8 * header.links).min(LONGEST_BLOCK))?;
            pending.extend(links.chunks(8).map(number).filter(|&link| link != 0 && link < file.length));
        }
    }
    Ok(first)
}

pub struct Block {
    pub id: Id,
    pub address: u64,
    links: Vec<u8>,
    data: Vec<u8>,
}

impl Block {
    /// 0 stands for none.
    pub fn link(&self, index: usize) -> u64 {
        self.links.get(8 * index..).map_or(0, number)
    }

    /// The number of `size` bytes at that place of its data.
    pub fn number(&self, at: usize, size: usize) -> Result<u64, String> {
        self.data.get(at..at + size).map(number).ok_or_else(|| damaged(self.address, "is too short"))
    }
}

/// Reads the blocks that describe a file's channels.
pub struct Blocks<'a> {
    pub file: &'a Stored,
    /// The bytes that may still be read. Links can lead to one block any number of times.
    budget: u64,
}

impl<'a> Blocks<'a> {
    pub fn new(file: &'a Stored) -> Self {
        Self { file, budget: file.length.saturating_mul(4).saturating_add(32 << 20) }
    }

    /// Accounts for memory that the description takes.
    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let rest = self.budget.checked_sub(bytes as u64);
        self.budget =
            rest.ok_or("it describes far more channels than its size allows; the file is damaged")?;
        Ok(())
    }

    pub fn read(&mut self, address: u64, expected: &[&Id]) -> Result<Block, String> {
        let header = Header::read(self.file, address)?.filter(|header| header.end() <= self.file.length);
        let header = header.ok_or_else(|| {
            format!(
                "it ends before the block at byte {address}, which describes its channels; it was cut short"
            )
        })?;
        let most = if matches!(&header.id, b"TX" | b"MD") { LONGEST_TEXT } else { LONGEST_BLOCK };
        if !expected.contains(&&header.id) {
            return Err(damaged(address, &format!("is no {} block", expected[0].escape_ascii())));
        } else if header.end() < header.data() || 8 * header.links > most {
            return Err(damaged(address, "has too many links"));
        }
        let mut links = self.file.read(address + HEADER, (header.length - HEADER).min(most))?;
        self.spend(HEADER as usize + links.len())?;
        let data = links.split_off(8 * header.links as usize);
        Ok(Block { id: header.id, address, links, data })
    }

    /// Plain text, or the `TX` element of XML. It is empty if `address` is 0.
    pub fn text(&mut self, address: u64) -> Result<String, String> {
        if address == 0 {
            return Ok(String::new());
        }
        let block = self.read(address, &[b"TX", b"MD"])?;
        let text =
            crate::encoding::decode_cell(block.data.split(|&byte| byte == 0).next().unwrap_or_default());
        Ok(if &block.id == b"TX" { text.into() } else { element(&text).unwrap_or_default() })
    }
}

fn element(xml: &str) -> Option<String> {
    let text = xml.split_once("<TX")?.1.split_once('>')?.1.split_once("</TX>")?.0.trim();
    if let Some(plain) = text.strip_prefix("<![CDATA[") {
        return plain.strip_suffix("]]>").map(Into::into);
    }
    let mut parts = text.split('&');
    let mut plain = parts.next()?.to_owned();
    for part in parts {
        let (entity, rest) = part.split_once(';')?;
        plain.push(match entity {
            "amp" => '&',
            "apos" => '\'',
            "gt" => '>',
            "lt" => '<',
            "quot" => '"',
            _ => char::from_u32(match entity.strip_prefix("#x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok()?,
                None => entity.strip_prefix('#')?.parse().ok()?,
            })?,
        });
        plain.push_str(rest);
    }
    Some(plain)
}
