//! MCAP: one topic, with a JSON object for each row, in chunks that Zstandard compresses.
//!
//! Until the file is complete it has no summary, and readers go through it from its start.

use std::io;
use std::ops::Range;

use qsc_core::{Time, Tuple};

use super::change::{SWITCH, is_in_one_page};
use super::{Container, Extent, Placed, Table};
use crate::channels::mcap::record::*;
use crate::json::{push_members, string};
use crate::{Encode, Epoch, FieldType};

/// Of the only schema, and of the only channel.
const ID: [u8; 2] = 1_u16.to_le_bytes();
/// An opcode for private use. Readers pass such a record.
const PASSED: u8 = 0x80;
const COMPRESSION: &str = "zstd";
/// An opcode and a length.
const RECORD_HEAD: usize = 9;
/// Where a message has its time, after its channel and its sequence number.
const LOG_TIME: usize = RECORD_HEAD + 6;

fn long(number: impl TryInto<u64>) -> [u8; 8] {
    number.try_into().unwrap_or(0).to_le_bytes()
}

/// With its length in four bytes before it, as strings, maps and arrays are.
fn sized(content: impl AsRef<[u8]>) -> Vec<u8> {
    [&(content.as_ref().len() as u32).to_le_bytes(), content.as_ref()].concat()
}

fn record(opcode: u8, fields: &[&[u8]]) -> Vec<u8> {
    let length: usize = fields.iter().map(|field| field.len()).sum();
    [&[&[opcode][..], &long(length)], fields].concat().concat()
}

/// Foxglove takes one type for a member, and no list of them. So `nullable` says what else it can be.
fn json_schema(table: &Table) -> String {
    let property = |&(name, kind, unit): &(&str, FieldType, &str)| {
        let kind = match kind {
            FieldType::F32 | FieldType::F64 => "number",
            FieldType::Integer(_) => "integer",
            FieldType::Bool => "boolean",
            FieldType::Text(_) => "string",
        };
        let unit = if unit.is_empty() { String::new() } else { format!(",\"unit\":{}", string(unit)) };
        format!("{}:{{\"type\":\"{kind}\",\"nullable\":true{unit}}}", string(name))
    };
    let properties = Vec::from_iter(table.columns.iter().map(property)).join(",");
    format!("{{\"title\":{},\"type\":\"object\",\"properties\":{{{properties}}}}}", string(table.name))
}

pub struct Mcap {
    epoch: Epoch,
    columns: &'static [&'static str],
    /// These records.
    schema: Vec<u8>,
    channel: Vec<u8>,
}

pub struct Chunk {
    record: Vec<u8>,
    message_index: Vec<u8>,
    /// Of its messages, compressed and not.
    sizes: [usize; 2],
    rows: u64,
    times: [i64; 2],
}

impl Mcap {
    /// Repeats the channel, as a file may, until a switch after these `bytes` at `at` would lie in one page.
    fn pad(&self, at: u64, mut bytes: Vec<u8>) -> Vec<u8> {
        while !is_in_one_page(at + bytes.len() as u64, SWITCH) {
            bytes.extend_from_slice(&self.channel);
        }
        bytes
    }

    /// Its groups of records, and then where those lie. Returns where that begins.
    fn summary(&self, extent: Extent, index: [&[u8]; 2], at: u64, bytes: &mut Vec<u8>) -> u64 {
        let ([first, last], rows) = (extent.times.map(long), long(extent.rows));
        let counts = [1, 0, 0, extent.groups as u32].map(u32::to_le_bytes).concat();
        let statistics =
            record(STATISTICS, &[&rows, &ID, &counts, &first, &last, &sized([&ID[..], &rows].concat())]);
        let groups: [(u8, &[&[u8]]); 4] = [
            (SCHEMA, &[&self.schema]),
            (CHANNEL, &[&self.channel]),
            (STATISTICS, &[&statistics]),
            (CHUNK_INDEX, &index),
        ];
        let (mut offsets, mut at) = (Vec::new(), at);
        for (opcode, parts) in groups {
            parts.iter().for_each(|part| bytes.extend_from_slice(part));
            if let length @ 1.. = parts.iter().map(|part| part.len() as u64).sum() {
                offsets.extend(record(SUMMARY_OFFSET, &[&[opcode], &long(at), &long(length)]));
                at += length;
            }
        }
        bytes.extend(offsets);
        at
    }
}

impl Container for Mcap {
    const NAME: &str = "MCAP";
    const NEEDS_INDEX: bool = false;
    /// A footer and the magic.
    const TRAILER: usize = RECORD_HEAD + 20 + MAGIC.len();
    const FULL: usize = 1 << 20;
    type Group = Chunk;

    fn new(table: Table) -> Self {
        let (name, names) = (sized(table.name), Vec::from_iter(table.columns.iter().map(|column| column.0)));
        Self {
            epoch: table.epoch,
            columns: names.leak(),
            schema: record(SCHEMA, &[&ID, &name, &sized("jsonschema"), &sized(json_schema(&table))]),
            channel: record(CHANNEL, &[&ID, &ID, &name, &sized("json"), &sized("")]),
        }
    }

    #[inline]
    fn refusal(&self, time: Time) -> Option<String> {
        (time.0 < 0).then(|| {
            let at = self.epoch.spell(time.0);
            format!("MCAP has no times before 0, such as {at}; give the source an `offset`, or write Parquet")
        })
    }

    #[inline]
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) {
        let (start, time) = (bytes.len(), long(tuple.time.0));
        [&[MESSAGE][..], &[0; 8], &ID, &[0; 4], &time, &time]
            .iter()
            .for_each(|field| bytes.extend_from_slice(field));
        let object = bytes.len();
        push_members(self.columns, &tuple.row, bytes);
        // Each member has a comma before it.
        bytes.resize(bytes.len().max(object + 1), 0);
        bytes[object] = b'{';
        bytes.push(b'}');
        let length = long(bytes.len() - start - RECORD_HEAD);
        bytes[start + 1..start + RECORD_HEAD].copy_from_slice(&length);
    }

    fn encode(&self, messages: &[u8]) -> io::Result<Chunk> {
        let number = |at: usize| messages.get(at..)?.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
        let (mut entries, mut at, mut times) = (Vec::new(), 0, [i64::MAX, 0]);
        while let Some((length, time)) = number(at + 1).zip(number(at + LOG_TIME)) {
            entries.extend([long(time), long(at)].as_flattened());
            (at, times) =
                (at + RECORD_HEAD + length as usize, [times[0].min(time as i64), times[1].max(time as i64)]);
        }
        let (packed, [first, last]) = (zstd::bulk::compress(messages, 1)?, times.map(long));
        let (checksum, compression) = (crc32fast::hash(messages).to_le_bytes(), sized(COMPRESSION));
        let fields: [&[u8]; 7] =
            [&first, &last, &long(messages.len()), &checksum, &compression, &long(packed.len()), &packed];
        Ok(Chunk {
            record: record(CHUNK, &fields),
            message_index: record(MESSAGE_INDEX, &[&ID, &sized(&entries)]),
            sizes: [packed.len(), messages.len()],
            rows: entries.len() as u64 / 16,
            times,
        })
    }

    fn overhead(&self) -> u64 {
        (2 * self.schema.len() + 4 * self.channel.len() + 640) as u64
    }

    fn head(&self) -> Vec<u8> {
        let header = record(HEADER, &[&sized(""), &sized("QStream")]);
        self.pad(0, [&MAGIC[..], &header, &self.schema, &self.channel].concat())
    }

    fn place(&self, chunk: &Chunk, at: u64) -> io::Result<Placed> {
        let Chunk { ref record, ref message_index, sizes, rows, times } = *chunk;
        let ([first, last], [packed, unpacked]) = (times.map(long), sizes.map(long));
        let offsets = sized([&ID[..], &long(at + record.len() as u64)].concat());
        let lengths = [record.len(), message_index.len()].map(long);
        let entry = self::record(
            CHUNK_INDEX,
            &[
                &first,
                &last,
                &long(at),
                &lengths[0],
                &offsets,
                &lengths[1],
                &sized(COMPRESSION),
                &packed,
                &unpacked,
            ],
        );
        Ok(Placed { bytes: self.pad(at, [&record[..], message_index].concat()), entry, rows, times })
    }

    /// A checksum of 0 is none. The chunks have their own.
    fn ending(&self, extent: Extent, index: [&[u8]; 2], is_last: bool, bytes: &mut Vec<u8>) {
        let data_end = record(DATA_END, &[&[0; 4]]);
        bytes.extend_from_slice(&data_end);
        if !is_last {
            return bytes.extend(self.guard(0..0, 0));
        }
        let (start, at) = (bytes.len(), extent.end + data_end.len() as u64);
        let offsets = self.summary(extent, index, at, bytes);
        bytes.extend_from_slice(&[&[FOOTER][..], &long(20), &long(at), &long(offsets)].concat());
        let checksum = crc32fast::hash(&bytes[start..]);
        bytes.extend(checksum.to_le_bytes().iter().chain(MAGIC));
    }

    /// A footer without a summary sends readers to the start, and they stop at the first footer.
    fn guard(&self, _old: Range<u64>, _at: u64) -> Vec<u8> {
        [&record(FOOTER, &[&[0; 20]])[..], MAGIC].concat()
    }

    fn switch(&self, from: u64, at: u64, _copy: &[u8]) -> (u64, Vec<u8>) {
        (from, [&[PASSED][..], &long(at - from - RECORD_HEAD as u64)].concat())
    }
}
