//! What a file says of itself: its data groups, their channel groups, and the channels of those.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use super::block::{Block, Blocks, Header, ROOT, damaged};
use super::conversion::Conversions;
use super::data::{Source, Undone};
use super::signal::{Encoding, Place, Signal, Validity};
use crate::channels::stored::{Stored, number};

/// Structures and arrays within each other.
const DEEPEST: usize = 8;
/// The most values of an array that are listed as channels.
const MOST_ELEMENTS: u64 = 4096;

// The flags of a channel group.
const OF_VARIABLE_LENGTH: u64 = 0x01;
const OF_BUS_EVENTS: u64 = 0x02;
const WITH_REMOTE_MASTER: u64 = 0x08;
// Those of a channel.
const ALL_INVALID: u64 = 0x01;
const WITH_INVALIDATION_BIT: u64 = 0x02;
const IN_A_DATA_STREAM: u64 = 1 << 17;
/// That of an array.
const FIRST_INDEX_FASTEST: u64 = 0x40;

pub struct DataGroup {
    pub data: u64,
    /// The bytes of the identifier ahead of each record. With none, it has one channel group.
    pub id_size: u64,
    /// Each identifier with the bytes of its records, unless each states its own. They are in order.
    pub sizes: Vec<(u64, Option<u64>)>,
}

pub struct ChannelGroup {
    pub address: u64,
    pub name: String,
    pub data_group: Arc<DataGroup>,
    pub id: u64,
    /// Of its records, unless the logger has not written that down.
    pub count: Option<u64>,
    pub has_bus_events: bool,
    pub signals: Vec<Signal>,
}

impl ChannelGroup {
    pub fn time(&self) -> Option<&Signal> {
        self.signals.iter().find(|signal| signal.is_time)
    }
}

pub struct Layout {
    pub source: Source,
    pub is_finalised: bool,
    /// Nanoseconds since 1970. A local time is taken as UTC.
    pub start: Option<i64>,
    pub groups: Vec<ChannelGroup>,
    /// Those that hold the values of a channel of variable length.
    pub stores: Vec<ChannelGroup>,
}

/// What is left undone, if the file is not finalised.
fn identify(file: &Stored) -> Result<Option<Undone>, String> {
    let bytes = file.read(0, ROOT)?;
    if !super::SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) || bytes.len() < ROOT as usize
    {
        return Err("it does not begin as an MDF file does".into());
    } else if bytes[8] != b'4' {
        let version = String::from_utf8_lossy(&bytes[8..12]).replace(char::is_control, "");
        return Err(format!(
            "it is MDF {version}, and only MDF 4 is read; convert it, as with asammdf's MDF(path).convert(\"4.10\")"
        ));
    }
    Ok(bytes.starts_with(b"UnFin").then(|| Undone(number(&bytes[60..62]) as u16)))
}

impl Layout {
    pub fn read(file: File) -> Result<Self, String> {
        let file = Stored::new(file)?;
        let undone = identify(&file)?;
        let (is_finalised, undone) = (undone.is_none(), undone.unwrap_or(Undone(0)));
        let (blocks, conversions) = (Blocks::new(&file), Conversions::default());
        let mut reader = Reader { blocks, conversions, undone, groups: Vec::new(), stores: Vec::new() };
        let root = reader.blocks.read(ROOT, &[b"HD"])?;
        let data_groups = reader.chain(root.link(0), b"DG")?;
        data_groups.iter().try_for_each(|block| reader.data_group(block))?;
        let Reader { groups, stores, .. } = reader;
        let start = i64::try_from(root.number(0, 8)?).ok().filter(|&start| start != 0);
        let source = Source { file, undone, has_one_data_group: data_groups.len() == 1 };
        Ok(Self { source, is_finalised, start, groups, stores })
    }
}

struct Reader<'a> {
    blocks: Blocks<'a>,
    conversions: Conversions,
    undone: Undone,
    groups: Vec<ChannelGroup>,
    stores: Vec<ChannelGroup>,
}

/// The bytes of a record's values, and of the invalidation bits that follow them.
#[derive(Clone, Copy)]
struct Record {
    values: u64,
    invalidation: u64,
}

impl Record {
    fn holds(self, signal: &Signal) -> bool {
        let is_inside = |signal: &Signal| {
            matches!(signal.place, Place::Virtual) || (signal.byte + signal.size()) as u64 <= self.values
        };
        is_inside(signal)
            && !matches!(&signal.place, Place::Counted(count) if !is_inside(count))
            && !matches!(signal.validity, Validity::Bit(bit) if bit / 8 >= self.values + self.invalidation)
    }
}

impl Reader<'_> {
    /// The blocks of a list, in which the first link of each leads to the next.
    fn chain(&mut self, mut address: u64, id: &[u8; 2]) -> Result<Vec<Block>, String> {
        let (mut blocks, mut seen) = (Vec::new(), HashSet::new());
        while address != 0 {
            if !seen.insert(address) {
                return Err(damaged(address, "follows itself"));
            }
            let block = self.blocks.read(address, &[id])?;
            address = block.link(0);
            blocks.push(block);
        }
        Ok(blocks)
    }

    fn data_group(&mut self, block: &Block) -> Result<(), String> {
        let (members, id_size, data) =
            (self.chain(block.link(1), b"CG")?, block.number(0, 1)?, block.link(2));
        let mut sizes = Vec::new();
        for member in &members {
            let size = member.number(24, 4)? + member.number(28, 4)?;
            sizes.push((
                member.number(0, 8)?,
                (member.number(16, 2)? & OF_VARIABLE_LENGTH == 0).then_some(size),
            ));
        }
        sizes.sort_unstable();
        if id_size > 8 || sizes.windows(2).any(|pair| id_size == 0 || pair[0].0 == pair[1].0) {
            return Err(damaged(block.address, "has channel groups whose records cannot be told apart"));
        }
        let id = Header::read(self.blocks.file, data).ok().flatten().map(|header| header.id);
        let data_group = Arc::new(DataGroup { data, id_size, sizes });
        for member in &members {
            let record = Record { values: member.number(24, 4)?, invalidation: member.number(28, 4)? };
            let flags = member.number(16, 2)?;
            let mut signals = self.channels(member.link(1), record, 0)?;
            let is_in_columns = flags & WITH_REMOTE_MASTER != 0
                || id == Some(*b"LD")
                || id == Some(*b"DV") && record.invalidation > 0;
            for signal in &mut signals {
                let obstacle = match () {
                    _ if is_in_columns => {
                        "is stored in columns, which are not read; save the file as MDF 4.1"
                    }
                    _ if id_size + record.values + record.invalidation == 0 => {
                        "is in a group that stores nothing"
                    }
                    _ if !record.holds(signal) => "lies outside its record; the file is damaged",
                    _ => continue,
                };
                signal.obstacle.get_or_insert_with(|| obstacle.into());
            }
            let group = ChannelGroup {
                address: member.address,
                name: self.blocks.text(member.link(2))?,
                data_group: data_group.clone(),
                id: member.number(0, 8)?,
                count: Some(member.number(8, 8)?).filter(|_| !self.undone.has(Undone::RECORD_COUNTS)),
                has_bus_events: flags & OF_BUS_EVENTS != 0
                    || signals.iter().any(|signal| signal.name.starts_with("CAN_DataFrame.")),
                signals,
            };
            if flags & OF_VARIABLE_LENGTH == 0 { &mut self.groups } else { &mut self.stores }.push(group);
        }
        Ok(())
    }

    /// Those of a list. A structure or an array is replaced by its members.
    fn channels(&mut self, first: u64, record: Record, depth: usize) -> Result<Vec<Signal>, String> {
        let mut signals = Vec::new();
        for block in self.chain(first, b"CN")? {
            let mut signal = self.channel(&block, record)?;
            if block.number(0, 1)? == 5 && block.link(5) != 0 {
                let count = self.blocks.read(block.link(5), &[b"CN"])?;
                let count = self.channel(&count, record)?;
                if count.is_number() && count.obstacle.is_none() {
                    signal.place = Place::Counted(count.into());
                }
            }
            signals.extend(self.members(signal, block.link(1), record, depth)?);
        }
        Ok(signals)
    }

    fn members(
        &mut self,
        whole: Signal,
        address: u64,
        record: Record,
        depth: usize,
    ) -> Result<Vec<Signal>, String> {
        let refuse = |why: &str| Ok(vec![Signal { obstacle: Some(why.into()), ..whole.clone() }]);
        if address == 0 {
            return Ok(vec![whole]);
        } else if depth == DEEPEST {
            return Err(damaged(address, "is a channel within too many others"));
        }
        let prefix = format!("{}.", whole.name);
        match &Header::read(self.blocks.file, address)?.map_or(*b"CN", |header| header.id) {
            b"CN" => {
                let mut members = self.channels(address, record, depth + 1)?;
                for member in members.iter_mut().filter(|member| !member.name.starts_with(&prefix)) {
                    // `CAN1.CAN_DataFrame` can have the member `CAN_DataFrame.ID`.
                    let own = &prefix[whole.name.rfind('.').map_or(0, |dot| dot + 1)..];
                    member.name =
                        format!("{prefix}{}", member.name.strip_prefix(own).unwrap_or(&member.name));
                    self.blocks.spend(prefix.len())?;
                }
                Ok(members)
            }
            b"CA" => {
                let array = self.blocks.read(address, &[b"CA"])?;
                let element = self.members(whole.clone(), array.link(0), record, depth + 1)?;
                match self.elements(&array, &whole.name, &element)? {
                    _ if array.number(1, 1)? != 0 => {
                        refuse("is an array that is spread over groups, which is not read")
                    }
                    None => refuse(&format!("is an array of more than {MOST_ELEMENTS} values")),
                    Some(elements) => Ok(elements),
                }
            }
            _ => refuse("has a dynamic layout, which is not read"),
        }
    }

    /// Copies of the channels of an array's first `element`, whose names begin with `name`. `None` if they are too many.
    fn elements(
        &mut self,
        array: &Block,
        name: &str,
        element: &[Signal],
    ) -> Result<Option<Vec<Signal>>, String> {
        let sizes = (0..array.number(2, 2)? as usize).map(|dimension| array.number(16 + 8 * dimension, 8));
        let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
        let count = sizes.iter().fold(1u64, |count, &size| count.saturating_mul(size));
        if count.saturating_mul(element.len() as u64) > MOST_ELEMENTS || sizes.len() > DEEPEST {
            return Ok(None);
        }
        let (bytes, bits) = (array.number(8, 4)? as i32, array.number(12, 4)?);
        let is_first_fastest = array.number(4, 4)? & FIRST_INDEX_FASTEST != 0;
        let mut elements = Vec::new();
        for number in 0..if element.is_empty() { 0 } else { count } {
            let (mut indices, mut rest, mut stride, mut inverse) = (String::new(), count, 1, 0);
            for &size in &sizes {
                rest /= size;
                let index = number / rest % size;
                indices += &format!("[{index}]");
                (inverse, stride) = (inverse + index * stride, stride * size);
            }
            let place = if is_first_fastest { inverse } else { number };
            for first in element {
                let mut signal = first.clone();
                signal.name.insert_str(name.len(), &indices);
                let byte = signal.byte.checked_add_signed(place as isize * bytes as isize);
                signal.byte = byte.unwrap_or(u32::MAX as usize);
                if let Validity::Bit(bit) = &mut signal.validity {
                    *bit += place * bits;
                }
                self.blocks.spend(size_of::<Signal>() + signal.name.len() + signal.unit.len())?;
                elements.push(signal);
            }
        }
        Ok(Some(elements))
    }

    fn channel(&mut self, block: &Block, record: Record) -> Result<Signal, String> {
        let (role, data_type, flags) = (block.number(0, 1)?, block.number(2, 1)?, block.number(12, 4)?);
        let (bit, bits) = (block.number(3, 1)? as u32, block.number(8, 4)? as u32);
        let place = match role {
            1 => Place::Apart(block.link(5)),
            3 | 6 => Place::Virtual,
            _ => Place::Record,
        };
        let encoding = match data_type {
            _ if matches!(place, Place::Virtual) => Encoding::Unsigned,
            0 | 1 => Encoding::Unsigned,
            2 | 3 => Encoding::Signed,
            4 | 5 => Encoding::Float,
            6 => Encoding::Latin1,
            7 => Encoding::Utf8,
            8 | 9 => Encoding::Utf16,
            _ => Encoding::Bytes,
        };
        let obstacle = match (&place, data_type) {
            _ if role > 6 || flags & IN_A_DATA_STREAM != 0 => {
                Some("is stored in a way of MDF 4.3 that is not read")
            }
            (Place::Virtual, _) => None,
            (_, 13 | 14) => Some("holds dates or times of CANopen, which are not read"),
            (_, 15 | 16) => Some("holds complex numbers, which are not read"),
            (_, 17..) => Some("has a type of data that is not read"),
            (Place::Apart(_), ..6) => Some("holds numbers of variable length, which are not read"),
            (_, ..4) if !(1..=64).contains(&bits) => Some("holds integers of more than 64 bits, or of none"),
            (_, 4 | 5) if !matches!(bits, 16 | 32 | 64) => {
                Some("holds floats of other than 16, 32 or 64 bits")
            }
            _ if bit > 7 => Some("begins beyond the seventh bit of a byte; the file is damaged"),
            _ => None,
        };
        let validity = match flags {
            _ if flags & ALL_INVALID != 0 => Validity::Never,
            _ if flags & WITH_INVALIDATION_BIT == 0 || record.invalidation == 0 => Validity::Always,
            _ => Validity::Bit(8 * record.values + block.number(16, 4)?),
        };
        let conversion = match block.link(4) {
            0 => None,
            address => Some(self.conversions.read(&mut self.blocks, address, 0)?),
        };
        let unit = match (self.blocks.text(block.link(6))?, &conversion) {
            (unit, Some(conversion)) if unit.is_empty() => conversion.unit.clone(),
            (unit, _) => unit,
        };
        self.blocks.spend(unit.len())?;
        Ok(Signal {
            name: self.blocks.text(block.link(2))?,
            unit,
            place,
            encoding,
            is_big_endian: matches!(data_type, 1 | 3 | 5 | 9),
            byte: block.number(4, 4)? as usize,
            bit,
            bits,
            validity,
            conversion: conversion.filter(|conversion| !conversion.is_identity()),
            // Some loggers do not say what their master channel is.
            is_time: matches!(role, 2 | 3) && block.number(1, 1)? <= 1,
            obstacle: obstacle.map(Into::into),
        })
    }
}
