//! How far a stream can stray from its mean rate, by timestamp and by turn.
//!
//! Time counts from the first tuple, and T = (j + 1) · P is the nominal end of a task's turn j.

use crate::schedule::{Lag, whole};
use crate::units::{Fraction, Span, to_f64};

/// A count that lies at most `below` under its mean, and at most `above` over it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Band {
    pub below: f64,
    pub above: f64,
}

impl Band {
    pub fn scaled(self, ratio: f64) -> Self {
        Self { below: self.below * ratio, above: self.above * ratio }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { below: self.below + other.below, above: self.above + other.above }
    }

    /// The narrowest band that contains both.
    pub fn around(self, other: Self) -> Self {
        Self { below: self.below.max(other.below), above: self.above.max(other.above) }
    }
}

/// A stream at a step's output, or as one of its inputs delivers it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub rate: f64,
    /// The mean tuples in a period: bo or bi.
    pub batch: Fraction,
    /// Whether it comes from another task.
    pub is_steady: bool,
    /// The tuples up to the timestamp τ, around rate · τ.
    pub by_stamp: Band,
    /// The tuples that have passed by the end of turn j, around rate · T: σ⊖ and σ⊕.
    pub by_turn: Band,
    /// By then, time has come to T less this at least,
    pub behind: Lag,
    /// and to so many seconds after T at most.
    pub ahead: f64,
    /// The latest that the first tuple of its source is stamped.
    pub source_start: f64,
    /// The most gap markers among its first tuples. After those it has none.
    pub markers: f64,
}

pub fn lead(seconds: f64) -> Lag {
    Lag { lead: Span::of_seconds(seconds), ..Lag::default() }
}

impl Flow {
    /// The stream as another task takes it from a ring, `batch` tuples in each turn.
    pub fn taken(self, batch: Fraction) -> Self {
        let rounding = if batch.is_integer() { 0.0 } else { 1.0 };
        Self {
            batch,
            is_steady: true,
            by_turn: Band { below: rounding, above: 0.0 },
            behind: lead((rounding + self.by_stamp.above) / self.rate),
            ahead: self.by_stamp.below / self.rate,
            ..self
        }
    }

    /// The earliest and the latest that its first tuple is stamped.
    pub fn start(&self) -> (f64, f64) {
        (((1.0 - self.by_stamp.above) / self.rate).max(0.0), self.by_stamp.below / self.rate)
    }

    /// The tuples of the mean rate that time can be behind T, and ahead of it.
    pub fn drift(&self) -> Band {
        Band { below: self.behind.total().seconds(), above: self.ahead }.scaled(self.rate)
    }

    pub fn most_in_a_turn(&self) -> f64 {
        whole(to_f64(self.batch) + if self.is_steady { 0.0 } else { self.by_turn.below + self.by_turn.above })
    }
}

/// A step's inputs and its output.
pub struct Flows {
    pub inputs: Vec<Flow>,
    pub output: Flow,
}

impl Flows {
    /// Tuples that have reached a join, and wait there for its other inputs.
    pub fn held_back(&self, port: usize) -> f64 {
        let (input, wait) = (&self.inputs[port], self.output.behind.total().seconds());
        let held = input.by_turn.above + input.rate * wait + input.by_stamp.below;
        if self.inputs.len() > 1 { held.max(0.0) } else { 0.0 }
    }
}
