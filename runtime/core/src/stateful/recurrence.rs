//! A value that is computed from its own previous one.

use crate::ops::Lasting;
use crate::sql::Value;
use crate::{State, Tape};

/// It is NULL until it has been started. With `KEEPS`, it outlasts a gap.
pub struct Recurrence<V, const KEEPS: bool>(V);

impl<V: Value, const KEEPS: bool> Recurrence<V, KEEPS> {
    pub const NEW: Self = Self(V::NULL);

    /// The value before this tuple.
    #[inline]
    pub fn recall(&mut self, initial: V) -> V {
        if self.0.is_null() {
            self.0 = initial;
        }
        self.0
    }

    /// A NULL is given but not kept, since every later value would be NULL too.
    #[inline]
    pub fn next(&mut self, value: V) -> V {
        if !value.is_null() {
            self.0 = value;
        }
        value
    }

    pub fn interrupt(&mut self) {
        if !KEEPS {
            *self = Self::NEW;
        }
    }
}

crate::state!([V: State, const KEEPS: bool] Recurrence<V, KEEPS>: 0);

impl<V: State> Lasting for Recurrence<V, true> {
    fn pass_lasting(&mut self, tape: &mut Tape) {
        self.pass(tape);
    }
}
