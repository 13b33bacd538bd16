//! Counts the NULLs of each column of a source or sink.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Batch, Block, Omission, Tuple};
use qsc_formats::json::Json;
use qsc_formats::{Encode, Field, FieldType, FieldWriter};

use super::pass_atomics;
use crate::console::Count;
use crate::snapshot::Snapshot;

/// The columns that a summary names.
const NAMED: usize = 6;
/// The columns whose counts of one batch are kept in registers or on the stack.
const LOCAL: usize = 128;

#[derive(Default)]
pub struct Nulls {
    names: Vec<&'static str>,
    counts: Vec<AtomicU64>,
}

/// It takes as long for a NULL as for a value, so a cost that was measured holds for any data.
struct Tally<'a> {
    local: &'a mut [u32; LOCAL],
    counts: &'a [AtomicU64],
    column: usize,
    is_data: bool,
}

#[inline]
fn add(count: &AtomicU64, more: u32) {
    count.store(count.load(Relaxed) + u64::from(more), Relaxed);
}

impl FieldWriter for Tally<'_> {
    #[inline(always)]
    fn write<F: Field>(&mut self, field: F) {
        let nulls = u32::from(field.is_null() & self.is_data);
        if let Some(count) = self.local.get_mut(self.column) {
            *count += nulls;
        } else if let Some(count) = self.counts.get(self.column) {
            add(count, nulls);
        }
        self.column += 1;
    }
}

struct Infinities(u64);

impl FieldWriter for Infinities {
    #[inline(always)]
    fn write<F: Field>(&mut self, field: F) {
        self.0 +=
            u64::from(matches!(F::TYPE, FieldType::F32 | FieldType::F64) && field.to_sample().is_infinite());
    }
}

#[inline(always)]
fn infinities(row: &impl Encode) -> u64 {
    let mut infinities = Infinities(0);
    row.encode(&mut infinities);
    infinities.0
}

impl Nulls {
    pub fn of(columns: impl Iterator<Item = &'static str>) -> Self {
        let (names, counts) = columns.map(|name| (name, AtomicU64::new(0))).unzip();
        Self { names, counts }
    }

    /// For one writing thread. A gap marker is no row of NULLs.
    #[inline]
    pub fn count<T: Encode>(&self, tuples: &[Tuple<T>]) {
        self.count_all(tuples.iter().map(|tuple| (&tuple.row, !tuple.is_gap())));
    }

    #[inline(always)]
    pub fn count_rows<T: Encode>(&self, rows: &[T]) {
        self.count_all(rows.iter().map(|row| (row, true)));
    }

    #[inline(always)]
    fn count_all<'a, T: Encode>(&self, rows: impl Iterator<Item = (&'a T, bool)>) {
        let (counts, mut local) = (self.counts.as_slice(), [0; LOCAL]);
        for (row, is_data) in rows {
            row.encode(&mut Tally { local: &mut local, counts, column: 0, is_data });
        }
        counts.iter().zip(&local).for_each(|(count, &more)| add(count, more));
    }

    /// The same for a sink. Floats that have overflowed are found here, so that no formula pays for that.
    #[inline]
    pub fn count_results<T: Encode>(&self, tuples: &[Tuple<T>]) {
        self.count(tuples);
        for tuple in tuples.iter().filter(|tuple| !tuple.is_gap()) {
            Omission::InfiniteValue.count(infinities(&tuple.row), tuple.time);
        }
    }

    #[inline]
    pub fn count_block_of_results<T: Encode>(&self, mut block: Block<T>) {
        self.count_rows(block.rows);
        if block.rows.iter().fold(false, |any, row| any | (infinities(row) > 0)) {
            block.take(block.left(), |_, tuple| {
                Omission::InfiniteValue.count(infinities(&tuple.row), tuple.time)
            });
        }
    }

    fn columns(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.names.iter().copied().zip(self.counts.iter().map(|count| count.load(Relaxed)))
    }

    /// Each column has a record of its own, since the next plan may have other columns.
    pub fn pass(&self, snapshot: &mut Snapshot, section: &str, owner: &str) {
        for (name, count) in self.names.iter().zip(&self.counts) {
            let record = format!("nulls {section} {owner:?} {name:?}");
            snapshot.pass((&record, owner), &mut |tape| pass_atomics!(tape, count));
        }
    }

    pub fn write(&self, json: &mut Json) {
        json.key("nulls").object(|json| self.columns().for_each(|(name, count)| json.key(name).count(count)));
    }

    /// For the end of a line of the summary. It is empty if there were none.
    pub fn summary(&self) -> String {
        let mut columns = self.columns().filter(|&(_, count)| count > 0);
        let named: Vec<_> =
            columns.by_ref().take(NAMED).map(|(name, count)| format!("{count} in {name}")).collect();
        match (named.join(", "), columns.count()) {
            (named, _) if named.is_empty() => named,
            (named, 0) => format!("; NULLs: {named}"),
            (named, more) => format!("; NULLs: {named}, and some in {}", Count(more as u64, "more column")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use qsc_core::Time;

    const WIDE: usize = LOCAL + 2;

    #[test]
    fn every_column_of_a_wide_row_is_counted() {
        let nulls = Nulls::of(["x"; WIDE].into_iter());
        assert_eq!(nulls.summary(), "");
        let row =
            |n| Tuple::new(Time(0), std::array::from_fn(|column| if n < column { f32::NAN } else { 0.0 }));
        let tuples: Vec<Tuple<[f32; WIDE]>> = (0..WIDE).flat_map(|n| [row(n), Tuple::gap(Time(0))]).collect();
        tuples.chunks(7).for_each(|batch| nulls.count(batch));
        assert!(nulls.columns().map(|(_, count)| count).eq(0..WIDE as u64));
        assert!(nulls.summary().ends_with("5 in x, 6 in x, and some in 123 more columns"));
    }
}
