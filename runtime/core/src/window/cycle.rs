//! What is known of a cycle itself, once it has ended.

use crate::Span;
use crate::sql::Bool;

#[derive(Clone, Copy, Debug)]
pub struct Cycle {
    pub(crate) length: Span,
    pub(crate) turns: u32,
    is_started: bool,
    is_complete: bool,
}

impl Cycle {
    pub const EMPTY: Self = Self::new(Span::ZERO, false, false);

    pub(crate) const fn new(length: Span, is_started: bool, is_complete: bool) -> Self {
        Self { length, turns: 1, is_started, is_complete }
    }

    pub(crate) const fn of_turns(length: Span, turns: u32) -> Self {
        Self { turns, ..Self::new(length, true, true) }
    }

    /// Cycles are not cut into panes.
    pub fn merge(&mut self, _later: &Self) {}

    pub fn duration(&self) -> f64 {
        self.length.seconds()
    }

    pub fn turn_rate(&self) -> f64 {
        f64::from(self.turns) / self.duration()
    }

    pub fn started(&self) -> Bool {
        Some(self.is_started)
    }

    pub fn complete(&self) -> Bool {
        Some(self.is_complete)
    }
}

// It is empty while its cycle is open.
crate::state!(Cycle:);
