//! The sizes of tables, and their costs in nanoseconds, which are those of keys that all collide.

use crate::operators::prelude::*;

/// What a slot has for the links of its age.
pub const AGE: Bytes = Bytes(16);
/// The places of a bucket of witnesses, and the keys that a table with witnesses holds at least.
pub const BUCKET: u64 = 16;
/// Reading or writing a witness: two buckets that are in no cache.
const WITNESS: f64 = 150.0;
/// What a table's gauges take for a tuple.
const GAUGES: f64 = 4.0;

/// The words that a key of these columns takes in the runtime.
pub fn key_words(schema: &Schema, columns: impl IntoIterator<Item = usize>) -> usize {
    let of = |column: usize| match schema.0[column].ty {
        Type::I64 => 2,
        Type::Text(length) => length.div_ceil(8),
        Type::I16 | Type::I32 | Type::F32 | Type::F64 | Type::Bool => 1,
    };
    columns.into_iter().map(of).sum()
}

/// The places for the witnesses of the keys that are dropped early, which leave a third free. They are
/// watched for by the `life` and the `max_groups` that the plan declares, whatever else is tightened.
pub fn witnesses(input: Envelope, life: Option<Span>, max_groups: Option<u64>) -> u64 {
    let bounds = life.map(|life| input.within(life)).into_iter().chain(max_groups.map(|most| most as f64));
    (slots(DENSER * bounds.reduce(f64::min).unwrap_or(1.0)) + 4 * BUCKET).next_multiple_of(BUCKET)
}

impl KeyTable {
    /// For the `key` columns of an input. It is ordered if punctuations close ranges of them.
    pub fn new(site: &Site, port: usize, key: &[usize], keys: u64, value: Bytes) -> Self {
        let words = key_words(&site.input_row(port).schema, key.iter().copied());
        let is_ordered = site.punctuation().is_some_and(|shape| shape.points < words);
        Self { words, keys, value, is_ordered, ..Self::default() }
    }

    /// What it has beside its keys if it is tuned, for a report.
    pub fn aids(&self) -> String {
        let parts =
            [(self.witnesses, "witnesses"), (self.cells, "cells")].into_iter().filter(|part| part.0 > 0);
        parts.map(|(count, what)| format!(", {count} {what}")).collect()
    }

    /// Comparing the key of one slot, which is likely in no cache once the table is large.
    pub fn level_cost(&self) -> f64 {
        self.words as f64 + if self.bytes().0 > 1 << 20 { 14.0 } else { 6.0 }
    }

    pub fn finding_cost(&self) -> f64 {
        8.0 + 3.0 * self.words as f64 + self.depth() * self.level_cost()
    }

    /// Adding or removing a key, on a path that has just been walked.
    pub fn changing_cost(&self) -> f64 {
        20.0 + self.depth() * 8.0
    }

    /// Comparing the key of one slot on a Cortex-M4F.
    pub fn level_instructions(&self) -> f64 {
        16.0 + 16.0 * self.words as f64
    }
}

/// The most that any of `tables` takes to find a key and to change one, and what watching them adds to a tuple.
pub fn costs(tables: &[KeyTable]) -> [f64; 3] {
    let most = |cost: fn(&KeyTable) -> f64| tables.iter().map(cost).fold(0.0, f64::max);
    let (finding, changing) = (most(KeyTable::finding_cost), most(KeyTable::changing_cost));
    // Any tuple may push an older one out, and ask each table's witnesses twice.
    let witnessed = tables.iter().filter(|table| table.witnesses > 0).count() as f64;
    let watching = if witnessed > 0.0 { changing + WITNESS * (1.0 + 2.0 * witnessed) } else { 0.0 };
    [finding, changing, GAUGES + watching]
}

/// The most instructions that any of `tables` takes to find a key, and to add or remove one.
pub fn instructions(tables: &[KeyTable]) -> [Count; 2] {
    let of = |table: &KeyTable| {
        let (hashing, level) = (70.0 + 70.0 * table.words as f64, table.level_instructions());
        // Each level is balanced on the way back, and every second one may rotate twice.
        let changing = rare(table.depth() * (level + 160.0));
        let watching = if table.witnesses > 0 { changing + rare(2000.0) } else { Count::ZERO };
        [rare(table.depth() * level) + watching + (hashing + level), changing + (hashing + 40.0)]
    };
    [0, 1].map(|work| tables.iter().map(|table| of(table)[work]).fold(Count::ZERO, Count::or))
}

impl Estimate {
    /// No calibration has the most keys, or ones that collide.
    pub fn keyed(per_input: f64, per_output: f64) -> Self {
        Self { fixed: 0.0, per_input, per_output, unmeasured: Unmeasured::WorstKeys { per_turn: 0.0 } }
    }
}
