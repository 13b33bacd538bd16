//! What the built-in costs are made of, in nanoseconds. docs/benchmarks.md sets them beside measurements.

use super::Row;
use crate::expr::{BinaryOp, Expr, Filter, Kind, Stateful, System};
use crate::plan::Type;

/// A step's code and state have left the caches by the time its task wakes again.
pub const COLD_START: f64 = 1500.0;
/// Assumed for a function of the user's, until it is measured.
pub const USER_FUNCTION: u64 = 1000;

/// The run time of a turn, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub fixed: f64,
    pub per_input: f64,
    /// Only a source and a step with a clock of its own have one.
    pub per_output: f64,
    /// τ⊤ and τ⊕: by how much one turn, and consecutive turns together, can exceed the above.
    pub slower: f64,
    pub backlog: f64,
}

impl Linear {
    pub const ZERO: Self = Self { fixed: 0.0, per_input: 0.0, per_output: 0.0, slower: 0.0, backlog: 0.0 };

    pub fn plus(self, other: Self) -> Self {
        Self {
            fixed: self.fixed + other.fixed,
            per_input: self.per_input + other.per_input,
            per_output: self.per_output + other.per_output,
            slower: self.slower + other.slower,
            backlog: self.backlog + other.backlog,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        let [fixed, per_input, per_output, slower, backlog] =
            [self.fixed, self.per_input, self.per_output, self.slower, self.backlog]
                .map(|part| part * factor);
        Self { fixed, per_input, per_output, slower, backlog }
    }
}

/// A step's worst case.
pub struct Estimate {
    /// For a turn, beside its cold start.
    pub fixed: f64,
    pub per_input: f64,
    pub per_output: f64,
    pub unmeasured: Unmeasured,
}

/// What a calibration cannot force, and so has to be added to its measurement.
#[derive(Clone, Copy)]
pub enum Unmeasured {
    Nothing,
    /// So much for each tuple, and for each turn: branches that its data may not take, the end of a long window.
    Work {
        per_tuple: f64,
        per_turn: f64,
    },
    /// Such branches, and samples of the outcomes of tests.
    SampledTests {
        branches: f64,
    },
    /// A rare worst case. The estimate is doubled, and a measurement replaces only one half.
    WorstCase,
    /// The most keys or candidates, so that the estimate stands unless it is exceeded. A turn may take `per_turn` more.
    WorstKeys {
        per_turn: f64,
    },
}

impl Estimate {
    pub fn per_tuple(per_input: f64, unmeasured: Unmeasured) -> Self {
        Self { fixed: 0.0, per_input, per_output: 0.0, unmeasured }
    }
}

fn stateful_cost(stateful: &Stateful) -> u64 {
    match stateful {
        // An exponential and a sine for each.
        Stateful::Filter(Filter { timing: Some(timing), .. }) => 16 + 100 * timing.modes.len() as u64,
        // Four or more sections overlap in the processor, and those of a band-pass lack a third of the operations.
        Stateful::Filter(Filter { name: Some("octave"), sections, .. }) => 4 + 4 * sections.len() as u64,
        Stateful::Filter(filter) => 4 + 8 * filter.sections.len() as u64,
        Stateful::Instrument(instrument) => instrument.nanos(),
        // A binary search, whose branches cannot be predicted.
        Stateful::Delay { .. } | Stateful::Travel { .. } => 250,
        Stateful::Interval | Stateful::Derivative | Stateful::Integral | Stateful::Slew => 16,
        // A match in each round of two tournaments.
        Stateful::MovingMedian(length) => 16 + 8 * u64::from(length.ilog2()),
        // Three searches, each of which doubles its step.
        Stateful::Since { .. } if stateful.history().is_some() => 200,
        Stateful::Since { .. } | Stateful::Until { .. } => 16,
        Stateful::Pid { .. } | Stateful::Tacho => 50,
        // A product with a matrix for each bit of the time between two tuples.
        Stateful::Lti(System { denominator, is_even, .. }) => {
            12 + (8 + denominator.len().pow(2) as u64) * if *is_even { 2 } else { 64 }
        }
        Stateful::Previous
        | Stateful::Held
        | Stateful::Changed
        | Stateful::Edge { .. }
        | Stateful::Recall(_)
        | Stateful::Recurrence { .. } => 4,
    }
}

pub fn expr_cost(expr: &Expr) -> f64 {
    let of_part = |part: &Expr| match &part.kind {
        Kind::Call(function, _) => function.nanos.into(),
        Kind::Case(branches, _) => 8 * branches.len() as u64,
        Kind::In(items) => 2 * items.len() as u64,
        Kind::Random(_) | Kind::Time => 6,
        Kind::Stateful(stateful, _) => stateful_cost(stateful),
        Kind::User(..) => USER_FUNCTION,
        Kind::Spectral("phase" | "cross_phase" | "order_phase" | "gain", ..) => 90,
        Kind::Spectral(..) => 15,
        Kind::Cast(_) if part.ty.is_integer() => 10,
        Kind::Binary(..) | Kind::Cast(_) | Kind::Negate(_) | Kind::Reading(..) | Kind::Param(..) => 2,
        _ => 0,
    };
    let of_text = |part: &Expr| if let Type::Text(length) = part.ty { 2 + length as u64 / 4 } else { 0 };
    expr.walk().map(|part| of_part(part) + of_text(part)).sum::<u64>() as f64
}

pub fn exprs_cost<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> f64 {
    exprs.into_iter().map(expr_cost).sum()
}

/// The parts of expressions that only some tuples reach.
pub fn branches_cost<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> f64 {
    let of = |expr: &Expr| match &expr.kind {
        Kind::Case(..) => expr_cost(expr),
        Kind::Binary(BinaryOp::And | BinaryOp::Or, sides) => {
            branches_cost([&sides[0]]) + expr_cost(&sides[1])
        }
        _ => branches_cost(expr.parts()),
    };
    exprs.into_iter().map(of).sum()
}

/// For tests that take so long together: one sample, and the most of that for each tuple. It makes
/// all tests and times one, for at most every sixteenth tuple.
pub fn sampling_cost(tests: f64) -> (f64, f64) {
    let sample = 120.0 + 2.0 * tests;
    (sample, sample / 16.0)
}

/// Writing a tuple to a slot that is in no cache.
pub fn moving_cost(row: &Row) -> f64 {
    4.0 + row.bytes().0 as f64 / 4.0
}
