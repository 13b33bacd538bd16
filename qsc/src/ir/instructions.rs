//! What a step takes on a Cortex-M4F, in instructions. docs/guarantee/cortex-m.md sets them beside measurements.

pub use crate::expr::instructions::{Count, computing, rare, soft, starting, usual};

use super::{Node, Row, Site, Source};
use crate::expr::instructions::copying;

/// To begin and end a turn on the ring that a step writes, and on each that it reads.
const WRITER: f64 = 170.0;
const READER: f64 = 170.0;
/// To take a single tuple from a ring or to put one there, beside its copy: the cursor, the quota and the progress.
pub const TAKING: f64 = 60.0;
const GIVING: f64 = 45.0;

/// A step's worst case. No turn takes more than `per_turn`, and the others for each tuple that it reads and writes.
#[derive(Clone, Copy, Debug)]
pub struct Instructions {
    /// Beside [`Site::turning`].
    pub per_turn: Count,
    pub per_input: Count,
    /// Only a source and a step with a clock of its own have one.
    pub per_output: Count,
}

impl Instructions {
    pub fn per_tuple(per_input: Count) -> Self {
        Self { per_turn: Count::ZERO, per_input, per_output: Count::ZERO }
    }
}

impl Row {
    /// To copy a tuple, column by column.
    pub fn copying(&self) -> f64 {
        8.0 + self.columns().map(|column| 1.5 * copying(self.schema.0[column].ty)).sum::<f64>()
    }
}

impl Site<'_> {
    /// What each turn takes for the step's rings.
    pub fn turning(&self) -> f64 {
        WRITER + READER * self.ports().len() as f64
    }

    /// To pass a tuple on in a loop over slices of both rings.
    pub fn passing(&self) -> f64 {
        14.0 + self.row().copying()
    }

    /// To push one tuple.
    pub fn giving(&self) -> f64 {
        GIVING + self.row().copying()
    }

    /// The share of its input's tuples that can be the first after a gap, beyond one in each turn. Only a source with
    /// timestamps of its own or an operator that drops tuples leaves gaps while nothing is lost.
    pub fn resuming(&self) -> f64 {
        let breaks =
            |node: &Node| node.facts.leaves_gaps || node.as_source().is_some_and(Source::is_irregular);
        let mut upstream =
            self.query.upstream(self.input(0).node).into_iter().map(|id| &self.query.nodes[id]);
        if self.input(0).marks_gaps && upstream.any(breaks) { 0.5 } else { 0.0 }
    }
}
