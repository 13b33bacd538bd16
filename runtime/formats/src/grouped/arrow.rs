//! The schema of Arrow that a Parquet file carries. It gives columns their units, and makes a relative time a duration.
//!
//! It is one message of Arrow's IPC format, in Base64. The numbers of fields and types are those of `Schema.fbs` and `Message.fbs`.

use super::Table;
use crate::{Epoch, FieldType};

/// A value of FlatBuffers.
enum Flat {
    /// Of up to four bytes. A shorter one is at the start of those.
    Scalar(u32),
    Text(String),
    /// Each field with its number.
    Fields(Vec<(usize, Flat)>),
    List(Vec<Flat>),
}

use Flat::{Fields, List, Scalar, Text};

impl Flat {
    /// Puts it, or the way to it, in the four bytes at `slot`.
    fn write(&self, slot: usize, bytes: &mut Vec<u8>) {
        let set = |bytes: &mut Vec<u8>, value: usize| {
            bytes[slot..][..4].copy_from_slice(&(value as u32).to_le_bytes())
        };
        let (first, items): (usize, Vec<&Self>) = match self {
            Scalar(value) => return set(bytes, *value as usize),
            Text(text) => (text.len(), Vec::new()),
            List(items) => (items.len(), items.iter().collect()),
            Fields(fields) => {
                // It has its own length, that of the table, and the place of each field in that.
                let mut vtable =
                    vec![0; (2 + fields.last().map_or(0, |last| last.0 + 1)).next_multiple_of(2)];
                (vtable[0], vtable[1]) = (2 * vtable.len(), 4 + 4 * fields.len());
                fields.iter().enumerate().for_each(|(index, (number, _))| vtable[2 + number] = 4 + 4 * index);
                bytes.extend(vtable.iter().flat_map(|&entry| (entry as u16).to_le_bytes()));
                (vtable[0], fields.iter().map(|(_, field)| field).collect())
            }
        };
        let start = bytes.len();
        set(bytes, start - slot);
        bytes.extend((first as u32).to_le_bytes());
        if let Text(text) = self {
            bytes.extend(text.bytes().chain([0]));
        }
        bytes.resize(bytes.len().next_multiple_of(4) + 4 * items.len(), 0);
        items.iter().enumerate().for_each(|(index, item)| item.write(start + 4 + 4 * index, bytes));
    }
}

fn metadata(key: &str, value: &str) -> Flat {
    List(vec![Fields(vec![(0, Text(key.into())), (1, Text(value.into()))])])
}

fn field(name: &str, is_nullable: bool, (kind, details): (u32, Vec<Flat>), unit: &str) -> Flat {
    let mut fields = vec![
        (0, Text(name.into())),
        (1, Scalar(is_nullable.into())),
        (2, Scalar(kind)),
        (3, Fields(details.into_iter().enumerate().collect())),
        (5, List(Vec::new())),
    ];
    fields.extend((!unit.is_empty()).then(|| (6, metadata("unit", unit))));
    Fields(fields)
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let four = |three: &[u8]| {
        let bits =
            three.iter().zip([16, 8, 0]).fold(0, |bits, (&byte, shift)| bits | usize::from(byte) << shift);
        [0, 1, 2, 3].map(|at| if at <= three.len() { DIGITS[bits >> (18 - 6 * at) & 63].into() } else { '=' })
    };
    bytes.chunks(3).flat_map(four).collect()
}

/// `units` goes into the metadata of the whole.
pub fn schema(table: &Table, units: &str) -> String {
    const INT: u32 = 2;
    const FLOATING_POINT: u32 = 3;
    const UTF8: u32 = 5;
    const BOOL: u32 = 6;
    const TIMESTAMP: u32 = 10;
    const DURATION: u32 = 18;
    const NANOSECOND: Flat = Scalar(3);
    const VERSION_5: Flat = Scalar(4);
    const SCHEMA: Flat = Scalar(1);
    let time = match table.epoch {
        Epoch::Relative => (DURATION, vec![NANOSECOND]),
        Epoch::Calendar | Epoch::Unix => (TIMESTAMP, vec![NANOSECOND, Text("UTC".into())]),
    };
    let columns = table.columns.iter().map(|&(name, kind, unit)| {
        let kind = match kind {
            FieldType::F32 => (FLOATING_POINT, vec![Scalar(1)]),
            FieldType::F64 => (FLOATING_POINT, vec![Scalar(2)]),
            FieldType::Integer(bits) => (INT, vec![Scalar(bits), Scalar(true.into())]),
            FieldType::Bool => (BOOL, Vec::new()),
            FieldType::Text(_) => (UTF8, Vec::new()),
        };
        field(name, true, kind, unit)
    });
    let fields = List([field("time", false, time, "")].into_iter().chain(columns).collect());
    let (schema, mut message) = (Fields(vec![(1, fields), (2, metadata("units", units))]), vec![0; 4]);
    Fields(vec![(0, VERSION_5), (1, SCHEMA), (2, schema)]).write(0, &mut message);
    message.resize(message.len().next_multiple_of(8), 0);
    base64(&[&[0xff; 4][..], &(message.len() as u32).to_le_bytes(), &message].concat())
}
