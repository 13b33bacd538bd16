//! Consecutive rows of one run, as a message of a spool.
//!
//! A chunk begins with a byte for its format. Five little-endian numbers of 64 bits follow: its run, the number of its first
//! row, its shift, how many rows it has, and the bytes of its columns. Each column is a letter for its type, its name, and a
//! zero. Each row is then a line in the text format of `COPY`: its timestamp in nanoseconds, and its values.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use qsc_core::Tuple;
use qsc_formats::time::push_date_time;
use qsc_formats::{Datum, Encode, Field, FieldType, FieldWriter};

use crate::sys;

const FORMAT: u8 = 1;
const HEAD: usize = 41;
/// A chunk ends with the row that takes it to so many bytes.
const FULL: u64 = 32 << 10;

/// For each letter: the type that a new table has, and further ones that hold all its values.
const TYPES: [(u8, &[&str]); 8] = [
    (b'f', &["real", "double precision", "numeric"]),
    (b'd', &["double precision", "numeric"]),
    (b's', &["smallint", "integer", "bigint", "numeric", "real", "double precision"]),
    (b'i', &["integer", "bigint", "numeric", "double precision"]),
    (b'l', &["bigint", "numeric"]),
    (b'b', &["boolean"]),
    (b't', &["text", "character varying"]),
    (b'z', &["timestamp with time zone", "timestamp(6) with time zone"]),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    letter: u8,
}

impl Column {
    pub fn new(name: &str, ty: FieldType) -> Self {
        let letter = match ty {
            FieldType::F32 => b'f',
            FieldType::F64 => b'd',
            FieldType::Integer(16) => b's',
            FieldType::Integer(32) => b'i',
            FieldType::Integer(_) => b'l',
            FieldType::Bool => b'b',
            FieldType::Text(_) => b't',
        };
        Self { name: name.into(), letter }
    }

    pub fn time() -> Self {
        Self { name: "time".into(), letter: b'z' }
    }

    fn types(&self) -> &'static [&'static str] {
        TYPES.iter().find(|(letter, _)| *letter == self.letter).map_or(&["text"], |(_, types)| types)
    }

    pub fn sql_type(&self) -> &'static str {
        self.types()[0]
    }

    /// Whether a column of this type rounds none of its values. Text that is too long is refused, and never cut.
    pub fn fits(&self, sql_type: &str) -> bool {
        self.types().contains(&sql_type) || self.letter == b't' && sql_type.starts_with("character varying(")
    }
}

#[derive(Clone, Default)]
pub struct Chunk {
    pub run: i64,
    /// The numbers of its rows.
    pub rows: Range<i64>,
    /// Added to a timestamp, it gives Unix time.
    shift: i64,
    /// Where its lines begin.
    lines: usize,
    pub bytes: Vec<u8>,
}

/// A row of a chunk.
pub struct Line<'a> {
    pub run: i64,
    pub number: i64,
    /// Unix time, to the microsecond that the server keeps.
    pub time: i64,
    text: &'a [u8],
}

impl Line<'_> {
    /// Appends it as `COPY` takes it: `time`, the run, its number, `time_ns`, and the values.
    pub fn write(&self, text: &mut Vec<u8>) {
        push_date_time(text, self.time);
        for number in [self.run, self.number] {
            text.push(b'\t');
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        text.push(b'\t');
        text.extend_from_slice(self.text);
    }
}

impl Chunk {
    /// `None` if the bytes are of another format.
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        let words = bytes.strip_prefix(&[FORMAT])?.as_chunks().0.first_chunk()?;
        let [run, first, shift, count, columns] = words.map(i64::from_le_bytes);
        let lines = usize::try_from(columns).ok()?.checked_add(HEAD)?;
        let is_sound = first >= 0 && (1..=bytes.get(lines..)?.len() as i64).contains(&count);
        let rows = first..first.checked_add(count)?;
        is_sound.then_some(Self { run, rows, shift, lines, bytes })
    }

    pub fn len(&self) -> u64 {
        (self.rows.end - self.rows.start) as u64
    }

    pub fn columns(&self) -> Vec<Column> {
        let entries = self.bytes[HEAD..self.lines].split(|&byte| byte == 0).filter_map(<[u8]>::split_first);
        entries.map(|(&letter, name)| Column { name: String::from_utf8_lossy(name).into(), letter }).collect()
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let texts = self.bytes[self.lines..].split_inclusive(|&byte| byte == b'\n');
        self.rows.clone().zip(texts).map(|(number, text)| {
            let digits =
                text.split(u8::is_ascii_whitespace).next().and_then(|cell| str::from_utf8(cell).ok());
            let time =
                digits.and_then(|digits| digits.parse().ok()).unwrap_or(0_i64).saturating_add(self.shift);
            Line { run: self.run, number, time: time.saturating_sub(time.rem_euclid(1000)), text }
        })
    }
}

struct Cells<'a>(&'a mut Vec<u8>);

impl FieldWriter for Cells<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        self.0.push(b'\t');
        match field.datum() {
            Datum::Null => self.0.extend_from_slice(b"\\N"),
            Datum::Float(f64::INFINITY) => self.0.extend_from_slice(b"Infinity"),
            Datum::Float(f64::NEG_INFINITY) => self.0.extend_from_slice(b"-Infinity"),
            Datum::Text(text) => escape(text, self.0),
            _ => field.spell(self.0),
        }
    }
}

fn escape(text: &str, bytes: &mut Vec<u8>) {
    for byte in text.bytes() {
        match byte {
            b'\\' => bytes.extend_from_slice(b"\\\\"),
            b'\n' => bytes.extend_from_slice(b"\\n"),
            b'\r' => bytes.extend_from_slice(b"\\r"),
            b'\t' => bytes.extend_from_slice(b"\\t"),
            _ => bytes.push(byte),
        }
    }
}

/// Makes the chunks of one run.
pub struct Packer {
    /// The Unix time of its start in nanoseconds, with random digits below the millisecond.
    pub run: i64,
    next: i64,
    columns: Vec<u8>,
    full: usize,
}

impl Packer {
    /// Several of its chunks fit a spool of `spool_bytes`.
    pub fn new(columns: &[Column], spool_bytes: Option<u64>) -> Self {
        let random = (RandomState::new().hash_one(0) % 1_000_000) as i64;
        let entry = |column: &Column| [&[column.letter], column.name.as_bytes(), &[0]].concat();
        Self {
            run: sys::system_time().0 / 1_000_000 * 1_000_000 + random,
            next: 0,
            columns: columns.iter().flat_map(entry).collect(),
            full: spool_bytes.map_or(FULL, |bytes| FULL.min(bytes / 8)) as usize,
        }
    }

    /// A chunk of the first of `tuples`, and of those that fit behind it.
    pub fn pack<T: Encode>(&mut self, tuples: &[Tuple<T>], shift: i64) -> Chunk {
        let (mut bytes, first) = ([&[FORMAT; HEAD][..], &self.columns].concat(), self.next);
        let lines = bytes.len();
        for tuple in tuples {
            bytes.extend_from_slice(itoa::Buffer::new().format(tuple.time.0).as_bytes());
            tuple.row.encode(&mut Cells(&mut bytes));
            bytes.push(b'\n');
            self.next += 1;
            if bytes.len() - lines >= self.full {
                break;
            }
        }
        let words = [self.run, first, shift, self.next - first, self.columns.len() as i64];
        bytes[1..HEAD].copy_from_slice(words.map(i64::to_le_bytes).as_flattened());
        Chunk { run: self.run, rows: first..self.next, shift, lines, bytes }
    }
}
