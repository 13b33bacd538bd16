//! The entries between separators that are no cells, and so have to be empty: outside quotes, and within CR LF.

use super::vectors::{Kernel, Vectors, Words};

#[derive(Default)]
pub struct Gaps {
    /// For each entry of a row: all ones for a gap, and else zero.
    pub row: Vec<u32>,
    /// The same for row after row, which have `period` entries each.
    rows: Vec<u32>,
    period: usize,
}

/// Counts leading entries among which no gap has a byte, in whole vectors.
struct Leading<'a> {
    starts: &'a [u32],
    gaps: &'a [u32],
}

impl Kernel for Leading<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<W: Words>(self) -> usize {
        let (ones, mut at) = (W::splat(1 << 32 | 1), 0);
        while at + 2 * W::COUNT <= self.gaps.len() {
            // Starts ascend, so no half of a word borrows from the other.
            let lengths = W::load(&self.starts[at + 1..]).sub(W::load(&self.starts[at..])).sub(ones);
            if lengths.and(W::load(&self.gaps[at..])).any() {
                break;
            }
            at += 2 * W::COUNT;
        }
        at
    }
}

impl Gaps {
    /// How many of `rows`, whose entries begin at `starts`, come before the first with a byte in a gap.
    pub fn leading_rows(&mut self, starts: &[u32], rows: usize, vectors: Option<Vectors>) -> usize {
        if self.row.iter().all(|&mask| mask == 0) {
            return rows;
        }
        if self.rows[..self.period] != self.row {
            self.rows.clear();
            self.period = self.row.len();
        }
        while self.rows.len() < rows * self.period {
            self.rows.extend_from_slice(&self.row);
        }
        let gaps = &self.rows[..rows * self.period];
        let sure = vectors.map_or(0, |vectors| vectors.run(Leading { starts, gaps }));
        let filled = (sure..gaps.len()).find(|&at| (starts[at + 1] - starts[at] - 1) & gaps[at] != 0);
        filled.map_or(rows, |at| at / self.period)
    }
}
