//! What a step takes on a Cortex-M4F, in instructions. docs/guarantee/cortex-m.md sets them beside measurements.

pub use crate::expr::instructions::{Count, computing, rare, soft, starting, usual};

use super::{Connector, InLibrary, Intake, Node, Row, Site, Source, Step};
use crate::expr::instructions::copying;
use crate::plan::Type;

/// To begin and end a turn on the ring that a step writes, and on each that it reads.
const WRITER: f64 = 190.0;
const READER: f64 = 240.0;
/// To see how far one of the readers of its own ring has come.
const TAIL: f64 = 12.0;
/// A loop over slices starts anew at the end of either ring.
pub const SLICES: f64 = 130.0;
/// What blocks add to a turn and to a tuple, and a fused loop to a turn. A calibration has neither.
const BLOCKS: [f64; 2] = [1100.0, 40.0];
const FUSION: f64 = 40.0;
/// To skip instants of a clock whose period is no whole number of nanoseconds.
pub const SKIPPING: f64 = 220.0;
/// To take a single tuple from a ring or to put one there, beside its copy: the cursor, the quota and the progress.
pub const TAKING: f64 = 60.0;
const GIVING: f64 = 45.0;

/// Those that the port of a source can hold.
pub const HOLES: f64 = 4.0;

/// A step's worst case. No turn takes more than `per_turn`, and the others for each tuple that it reads and writes.
#[derive(Clone, Copy, Debug)]
pub struct Instructions {
    pub per_turn: Count,
    pub per_input: Count,
    /// Only a source and a step with a clock of its own have one.
    pub per_output: Count,
}

impl Instructions {
    pub fn per_tuple(per_input: Count) -> Self {
        Self { per_turn: Count::ZERO, per_input, per_output: Count::ZERO }
    }

    /// The same for a step that loops over slices of its rings.
    pub fn in_slices(per_input: Count) -> Self {
        Self { per_turn: usual(SLICES), ..Self::per_tuple(per_input) }
    }
}

impl Row {
    /// To copy a tuple, column by column.
    pub fn copying(&self) -> f64 {
        8.0 + self.columns().map(|column| 1.5 * copying(self.schema.0[column].ty)).sum::<f64>()
    }

    /// What a port adds to that for the text that it is given, which has to be UTF-8.
    pub fn checking(&self) -> f64 {
        let of = |column: usize| {
            if let Type::Text(length) = self.schema.0[column].ty { 80.0 + 24.0 * length as f64 } else { 0.0 }
        };
        self.columns().map(of).sum()
    }
}

impl Site<'_> {
    /// The step's own `work`, with what its rings take.
    pub fn with_rings(&self, work: Instructions) -> Instructions {
        // The readers of a ring come after its writer.
        let ports = self.circuit.steps[self.id..].iter().flat_map(|step| &step.inputs);
        let (readers, intake) =
            (ports.filter(|port| port.from == self.id).count() as f64, self.step().traits().intake);
        let writing = if self.step().is_sink() { 0.0 } else { WRITER + TAIL * readers };
        let takes_blocks =
            intake >= Intake::Blocks && self.ports().any(|port| self.input(port).suits_blocks(true));
        let [in_a_turn, for_a_tuple] = if takes_blocks { BLOCKS } else { [0.0; 2] };
        let fusion = if intake >= Intake::Consumer { FUSION } else { 0.0 };
        Instructions {
            per_turn: work.per_turn
                + rare(in_a_turn + fusion)
                + (READER * self.ports().len() as f64 + writing),
            per_input: work.per_input + rare(for_a_tuple),
            per_output: work.per_output,
        }
    }

    /// To pass a tuple on in a loop over slices of both rings.
    pub fn passing(&self) -> f64 {
        14.0 + self.row().copying()
    }

    /// To push one tuple.
    pub fn giving(&self) -> f64 {
        GIVING + self.row().copying()
    }

    /// How often its input can go on after a gap: in each turn, and beyond that for each tuple. A port that counts its
    /// tuples keeps a few holes. Timestamps of its own, or an operator that drops tuples, can open a gap at every second tuple.
    pub fn resumptions(&self) -> [f64; 2] {
        let upstream = self.query.upstream(self.input(0).node);
        let has = |test: fn(&Node) -> bool| {
            self.input(0).marks_gaps && upstream.iter().any(|&id| test(&self.query.nodes[id]))
        };
        let is_port = |node: &Node| node.connector().and_then(Connector::in_library) == Some(InLibrary::Port);
        match has(|node| node.facts.leaves_gaps || node.as_source().is_some_and(Source::is_irregular)) {
            true => [1.0, 0.5],
            false => [if has(is_port) { HOLES } else { 1.0 }, 0.0],
        }
    }

    /// Whether its input can have a gap while no tuple is lost.
    pub fn meets_gaps(&self) -> bool {
        self.resumptions() != [1.0, 0.0]
    }
}

impl Step {
    /// Whether its period is a whole number of nanoseconds, which spares its clock most divisions.
    pub fn has_whole_period(&self) -> bool {
        self.rate.least_period() == self.rate.period()
    }

    /// To find the number of an instant on its clock, or the instant of a number.
    pub fn placing(&self) -> f64 {
        let (tuples, seconds) = self.rate.terms();
        let fits = tuples as f64 * seconds as f64 * 1e9 < 2.0_f64.powi(62);
        if fits { 200.0 + 1.5 * soft::DIVIDE_64 } else { 200.0 + soft::DIVIDE_128 }
    }
}
