//! Counts the NULLs of each column of a source or sink.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::handover::Snapshot;
use super::io::Field;
use super::io::json::Json;
use super::{Encode, FieldWriter};
use crate::{State, Time, Tuple};

/// The columns that a summary names.
const NAMED: usize = 6;

#[derive(Default)]
pub struct Nulls {
    names: Vec<&'static str>,
    counts: Vec<AtomicU64>,
}

struct Tally<'a> {
    counts: &'a [AtomicU64],
    column: usize,
}

impl FieldWriter for Tally<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if field.is_null()
            && let Some(count) = self.counts.get(self.column)
        {
            count.store(count.load(Relaxed) + 1, Relaxed);
        }
        self.column += 1;
    }
}

impl Nulls {
    pub fn of(columns: impl Iterator<Item = &'static str>) -> Self {
        let (names, counts) = columns.map(|name| (name, AtomicU64::new(0))).unzip();
        Self { names, counts }
    }

    /// For one writing thread. A gap marker is no row of NULLs.
    #[inline]
    pub fn count<T: Encode>(&self, tuples: &[Tuple<T>]) {
        let counts = self.counts.as_slice();
        for tuple in tuples.iter().filter(|tuple| !tuple.is_gap()) {
            tuple.row.encode(&mut Tally { counts, column: 0 });
        }
    }

    fn columns(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.names.iter().copied().zip(self.counts.iter().map(|count| count.load(Relaxed)))
    }

    /// Each column has a record of its own, since the next plan may have other columns.
    pub fn pass(&self, snapshot: &mut Snapshot, section: &str, owner: &str) {
        for (name, count) in self.names.iter().zip(&self.counts) {
            snapshot.pass((&format!("nulls {section} {owner:?} {name:?}"), owner), Time::DAWN, &mut |tape| {
                let mut value = count.load(Relaxed);
                value.pass(tape);
                count.store(value, Relaxed);
            });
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
            (named, more) => format!("; NULLs: {named}, and some in {more} more column(s)"),
        }
    }
}
