//! What a step takes of a microcontroller's flash and stack.

use crate::expr::{Expr, Formulas};
use crate::units::Bytes;

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// That of its operator in the runtime, beside what every step has.
    pub code: Bytes,
    /// The part of its `State` that never changes, and so lies in flash.
    pub constants: Bytes,
    /// What its struct has beside its `State`, its ends and a few tuples.
    pub kept: Bytes,
    /// The part of its `State` that lies in its struct, and so passes over the stack at the start.
    pub inline_state: Bytes,
    pub formulas: Formulas,
}

impl Footprint {
    pub fn of(code: u64) -> Self {
        Self { code: Bytes(code), ..Self::default() }
    }

    /// With so many bytes of stack more than a plain step takes.
    pub fn with_frame(mut self, bytes: u64) -> Self {
        self.formulas.variables += bytes;
        self
    }

    pub fn computing<'a>(mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        exprs.into_iter().for_each(|expr| self.formulas.add(expr));
        self
    }
}
