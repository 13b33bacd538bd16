//! A few tuples of each turn of a source or sink, while somebody watches.

use std::borrow::Borrow;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Block, Tuple};
use qsc_formats::{Encode, Field, FieldWriter};

use super::journal::Journal;

/// The leading columns that are traced.
pub const COLUMNS: usize = 8;
/// The most tuples that are taken from one batch, and the least nanoseconds between them.
const POINTS: usize = 32;
const SPACING: i64 = 2_000_000;

/// Each record is a timestamp, and the bits of a float for each column.
pub struct Trace {
    pub journal: Journal,
    latest: std::sync::atomic::AtomicI64,
}

impl Default for Trace {
    fn default() -> Self {
        Self { journal: Journal::new(2 * POINTS, 1 + COLUMNS), latest: i64::MIN.into() }
    }
}

struct Record {
    words: [u64; 1 + COLUMNS],
    filled: usize,
}

impl FieldWriter for Record {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if let Some(word) = self.words.get_mut(self.filled) {
            (*word, self.filled) = (field.to_sample().to_bits(), self.filled + 1);
        }
    }
}

impl Trace {
    #[inline(never)]
    pub fn take<T: Encode>(&self, tuples: &[Tuple<T>]) {
        self.sample(tuples.len(), |index| &tuples[index]);
    }

    #[inline(never)]
    pub fn take_block<T: Encode>(&self, block: Block<T>) {
        self.sample(block.rows.len(), |index| block.tuple(index));
    }

    #[inline]
    fn sample<T: Encode, B: Borrow<Tuple<T>>>(&self, count: usize, tuple: impl Fn(usize) -> B) {
        for tuple in (0..count).step_by(count.div_ceil(POINTS).max(1)).map(tuple) {
            let tuple = tuple.borrow();
            if tuple.time.0 >= self.latest.load(Relaxed).saturating_add(SPACING) {
                self.latest.store(tuple.time.0, Relaxed);
                let mut record = Record { words: [tuple.time.0 as u64; 1 + COLUMNS], filled: 1 };
                tuple.row.encode(&mut record);
                self.journal.write(record.words);
            }
        }
    }
}
