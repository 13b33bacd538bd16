//! What all outputs to devices share: `limits`, `safe` and `timeout`.
//!
//! [`Setpoints`] says which values the outputs of a sink should have. An [`Actuator`] gives them to a [`Device`]
//! from the real-time thread. Where a write may have to wait, the step only [forwards](Forward) the rows, and an I/O
//! thread has the setpoints. `safety` covers the ways out of the process.

mod actuator;
mod forward;
mod guarded;
pub mod safety;
mod setpoints;
#[cfg(test)]
mod tests;

use qsc_core::Span;

pub use actuator::{Actuator, Device};
pub use forward::Forward;
pub use guarded::Guarded;
pub use setpoints::Setpoints;

/// What one output may be given, in the unit of its column. A flag is 0 or 1.
#[derive(Clone, Copy)]
pub struct Guard {
    pub column: usize,
    pub limits: [f64; 2],
    pub safe: f64,
    /// Whether its value never expires.
    pub holds: bool,
}

impl Guard {
    /// NULL is NaN.
    #[inline]
    fn value(&self, asked: f64) -> f64 {
        if asked.is_nan() { self.safe } else { asked.clamp(self.limits[0], self.limits[1]) }
    }
}

/// Those of a sink.
#[derive(Clone, Copy)]
pub struct Guards {
    /// In the order of their columns.
    pub outputs: &'static [Guard],
    /// How long after its timestamp a value is kept back.
    pub hold: Span,
    /// How long after its timestamp a value gives way to the safe one.
    pub expiry: Span,
}

impl Guards {
    pub fn safe_values(&self) -> Box<[f64]> {
        self.outputs.iter().map(|guard| guard.safe).collect()
    }
}

/// The outputs that have a new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    All,
    /// Those that hold, from a row that came too late for the others.
    Holding,
    /// The others, whose time is up.
    Expiring,
}

impl Which {
    #[inline]
    pub fn includes(self, guard: &Guard) -> bool {
        self == Self::All || guard.holds == (self == Self::Holding)
    }
}
