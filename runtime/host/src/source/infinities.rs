//! Counts the values of a source that its columns cannot hold: those that are infinite as they are
//! read, such as `1e999` in JSON or a sample beyond `f32`, and those that a `scale` makes so.

use qsc_core::{Batch, Block, Omission, Tuple};
use qsc_formats::{Encode, Field, FieldType, FieldWriter};

use crate::plan::Scaling;

struct Tally {
    /// In the order of the columns, from `column` on.
    scalings: &'static [Scaling],
    column: usize,
    infinite: u64,
}

impl FieldWriter for Tally {
    #[inline(always)]
    fn write<F: Field>(&mut self, field: F) {
        let mut value = field.to_sample();
        let is_scaled = self.scalings.first().is_some_and(|scaling| scaling.0 == self.column);
        if is_scaled {
            value = value * self.scalings[0].1 + self.scalings[0].2;
        }
        self.infinite += u64::from(match F::TYPE {
            FieldType::F32 => (value as f32).is_infinite(),
            kind => (is_scaled || kind == FieldType::F64) && value.is_infinite(),
        });
        self.skip();
    }

    #[inline(always)]
    fn skip(&mut self) {
        if let [first, rest @ ..] = self.scalings
            && first.0 == self.column
        {
            self.scalings = rest;
        }
        self.column += 1;
    }
}

#[inline(always)]
fn infinite<T: Encode>(row: &T, scalings: &'static [Scaling]) -> u64 {
    let mut tally = Tally { scalings, column: 0, infinite: 0 };
    row.encode(&mut tally);
    tally.infinite
}

/// Counts them for the step that has its turn.
#[inline]
pub fn count<T: Encode>(tuples: &[Tuple<T>], scalings: &'static [Scaling]) {
    // The usual case has no branch for a tuple.
    if scalings.is_empty() && tuples.iter().map(|tuple| infinite(&tuple.row, &[])).sum::<u64>() == 0 {
        return;
    }
    for tuple in tuples.iter().filter(|tuple| !tuple.is_gap()) {
        Omission::OutOfRange.count(infinite(&tuple.row, scalings), tuple.time);
    }
}

#[inline]
pub fn count_block<T: Encode>(mut block: Block<T>, scalings: &'static [Scaling]) {
    if block.rows.iter().fold(false, |any, row| any | (infinite(row, scalings) > 0)) {
        block.take(block.left(), |_, tuple| {
            Omission::OutOfRange.count(infinite(&tuple.row, scalings), tuple.time)
        });
    }
}
