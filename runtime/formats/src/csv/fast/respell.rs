//! Copies a column of numbers into their plain spelling, a line each, for the readers of plain cells.

use super::cells::{Cell, Column};
use crate::Field;
use crate::cell::bytes::places;
use crate::value::parse_float;

/// Readers look so far before and after a cell.
const PADDING: usize = 32;

#[derive(Default)]
pub struct Respelled {
    /// The source's `missing`: those that a cell can be as it stands, and the values of the numbers.
    words: Vec<&'static str>,
    numbers: Vec<f64>,
    text: Vec<u8>,
    /// For each cell: its start, and the place after its separator.
    starts: Vec<u32>,
}

impl Respelled {
    pub fn new(missing: &[&'static str]) -> Self {
        let mut new = Self::default();
        for &word in missing {
            match parse_float(word) {
                Some(number) if number.is_finite() => new.numbers.push(number),
                _ if super::trimmed(word.as_bytes()).is_some() => new.words.push(word),
                _ => {}
            }
        }
        new
    }

    /// With `has_commas`, decimal commas become points. With `may_miss`, what is `missing` becomes empty.
    pub fn column(&mut self, cells: Column, has_commas: bool, may_miss: bool) -> Column<'_> {
        let rows = cells.rows;
        let room = (cells.starts[(rows - 1) * cells.stride + 1] - cells.starts[0]) as usize + 2 * PADDING;
        self.text.resize(self.text.len().max(room), 0);
        self.starts.resize(self.starts.len().max(2 * rows), 0);
        let (text, starts) = (&mut self.text[..room], self.starts[..2 * rows].as_chunks_mut().0);
        let (words, mut at) = (if may_miss { &self.words[..] } else { &[] }, PADDING);
        text[at - 1] = b'\n';
        for (row, bounds) in starts.iter_mut().enumerate() {
            let mut cell = cells.cell(row);
            // A comma may show the file's decimal mark.
            let is_word = |word: &&str| word.as_bytes().eq_ignore_ascii_case(cell.bytes());
            if words.iter().any(is_word) && (has_commas || !cell.bytes().contains(&b',')) {
                cell.length = 0;
            }
            match (cell.onward.first_chunk::<16>(), text[at..].first_chunk_mut()) {
                (Some(from), Some(to)) if cell.length <= 16 => *to = *from,
                _ => text[at..][..cell.length].copy_from_slice(cell.bytes()),
            }
            text[at + cell.length] = b'\n';
            *bounds = [at as u32, (at + cell.length + 1) as u32];
            at += cell.length + 1;
        }
        if has_commas {
            make_points(text, at);
        }
        if may_miss && !self.numbers.is_empty() {
            for [start, next] in starts.iter_mut() {
                let cell = Cell { onward: &text[*start as usize..], length: (*next - 1 - *start) as usize };
                if cell.whole(f64::scan(cell.onward)).is_some_and(|value| self.numbers.contains(&value)) {
                    text[*start as usize] = b'\n';
                    *next = *start + 1;
                }
            }
        }
        Column { text, starts: starts.as_flattened(), stride: 2, rows }
    }
}

/// Turns the decimal commas before `end` into points. What the general reader takes otherwise than a
/// plain reader would is left with a comma, and so is no number: `1.5`, `1,` and an exponent of five digits.
fn make_points(text: &mut [u8], end: usize) {
    for block in (PADDING..end).step_by(16) {
        let mut found = places(&text[block..block + 16], *b",.eEE");
        while found != 0 {
            let at = block + found.trailing_zeros() as usize;
            found &= found - 1;
            match text[at] {
                b',' if text[at + 1].is_ascii_digit() => text[at] = b'.',
                b'e' | b'E' if !text[at + 2..at + 6].iter().all(u8::is_ascii_digit) => {}
                _ => text[at] = b',',
            }
        }
    }
}
