//! Consecutive rows of a table, column by column.
//!
//! A chunk has the count of its further bytes and of its rows, each a `u64`. The time and the source's columns follow,
//! each a letter and its values:
//!
//! | Letter | Values |
//! | --- | --- |
//! | `-` | None: the rows have no times |
//! | `f` | An `f64` for each row, with NaN for NULL |
//! | `i` | An `i64` for each row, then a byte for each that is 0 for NULL |
//! | `n`, `l` | The same, of times in nanoseconds. Those of `l` are date-times without a zone. |
//! | `t` | An `i64` for each row, where its text ends; then all the text, in UTF-8 |

use crate::{Datum, Input};

const DAMAGED: &str = "it is cut short, or is not of this version of the Python package";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Absent,
    Float,
    Integer,
    Nanos,
    Local,
    Text,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub kind: Kind,
    /// Where its words begin in the chunk.
    start: usize,
}

#[derive(Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    pub rows: usize,
    /// The time comes first.
    pub columns: Vec<Column>,
}

impl Chunk {
    /// Reads the next, which has so many `columns` beside the time. Returns false at the end.
    pub fn load(&mut self, input: &mut Input, columns: usize) -> Result<bool, String> {
        self.rows = 0;
        if !input.await_bytes(1)? {
            return Ok(false);
        }
        self.fill(input, 16)?;
        let [length, rows] = [0, 8].map(|at| self.word(at) as usize);
        self.fill(input, length)?;
        self.locate(rows, columns).ok_or(DAMAGED)?;
        self.rows = rows;
        Ok(true)
    }

    fn fill(&mut self, input: &mut Input, length: usize) -> Result<(), String> {
        self.bytes.clear();
        while self.bytes.len() < length {
            if !input.await_bytes(1)? {
                return Err(DAMAGED.into());
            }
            let count = input.bytes().len().min(length - self.bytes.len());
            self.bytes.extend_from_slice(&input.bytes()[..count]);
            input.consume(count);
        }
        Ok(())
    }

    /// Finds the columns, and makes sure that they have all their `rows`.
    fn locate(&mut self, rows: usize, columns: usize) -> Option<()> {
        self.columns.clear();
        let mut rest = &self.bytes[..];
        for number in 0..=columns {
            let kind = match (rest.split_off_first()?, number) {
                (b'-', 0) => Kind::Absent,
                (b'n', 0) => Kind::Nanos,
                (b'l', 0) => Kind::Local,
                (b'f', _) => Kind::Float,
                (b'i', _) => Kind::Integer,
                (b't', _) => Kind::Text,
                _ => return None,
            };
            self.columns.push(Column { kind, start: self.bytes.len() - rest.len() });
            let words = rest.split_off(..if kind == Kind::Absent { 0 } else { rows.checked_mul(8)? })?;
            match kind {
                Kind::Absent | Kind::Float => {}
                Kind::Integer | Kind::Nanos | Kind::Local => _ = rest.split_off(..rows)?,
                Kind::Text => {
                    let mut start = 0;
                    for end in words.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word) as usize) {
                        str::from_utf8(rest.get(start..end)?).ok()?;
                        start = end;
                    }
                    rest = &rest[start..];
                }
            }
        }
        rest.is_empty().then_some(())
    }

    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        u64::from_le_bytes(*self.bytes[at..].first_chunk().expect("the chunk has been checked"))
    }

    fn text(&self, start: usize, row: usize) -> Datum<'_> {
        let place = |row: usize| self.word(start + 8 * row) as usize;
        let text = &self.bytes[start + 8 * self.rows..][row.checked_sub(1).map_or(0, place)..place(row)];
        str::from_utf8(text).ok().filter(|text| !text.is_empty()).map_or(Datum::Null, Datum::Text)
    }

    #[inline(always)]
    pub fn value(&self, Column { kind, start }: Column, row: usize) -> Datum<'_> {
        match kind {
            Kind::Absent => Datum::Null,
            Kind::Float => match f64::from_bits(self.word(start + 8 * row)) {
                value if value.is_nan() => Datum::Null,
                value => Datum::Float(value),
            },
            Kind::Text => self.text(start, row),
            _ if self.bytes[start + 8 * self.rows + row] == 0 => Datum::Null,
            _ => Datum::Integer(self.word(start + 8 * row) as i64),
        }
    }
}
