//! A value against that of an earlier tuple.

use crate::ops::Lasting;
use crate::sql::{self, Bool, Value};
use crate::{State, Tape};

/// `prev`.
pub struct Previous<V>(V);

impl<V: Value> Previous<V> {
    pub const NEW: Self = Self(V::NULL);

    #[inline]
    pub fn next(&mut self, value: V) -> V {
        core::mem::replace(&mut self.0, value)
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

/// `hold`: the value of the latest tuple that was to be taken, even if that is NULL.
pub struct Held<V>(V);

impl<V: Value> Held<V> {
    pub const NEW: Self = Self(V::NULL);

    #[inline]
    pub fn next(&mut self, value: V, takes: Bool) -> V {
        if takes == Some(true) {
            self.0 = value;
        }
        self.0
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

/// `changed`: to or from NULL is a change too.
pub struct Changed<V>(Option<V>);

impl<V: Value> Changed<V> {
    pub const NEW: Self = Self(None);

    #[inline]
    pub fn next(&mut self, value: V) -> Bool {
        self.0.replace(value).map_or(Some(false), |before| sql::is_distinct(before, value))
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

/// `rising` if `TO` is true, else `falling`. A NULL neither makes an edge nor hides one.
pub struct Edge<const TO: bool>(Bool);

impl<const TO: bool> Edge<TO> {
    pub const NEW: Self = Self(None);

    #[inline]
    pub fn next(&mut self, value: Bool) -> Bool {
        let is_edge = self.0 == Some(!TO) && value == Some(TO);
        self.0 = value.or(self.0);
        Some(is_edge)
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

crate::state!([V: State] Previous<V>: 0);
crate::state!([V: State] Held<V>: 0);

impl<V: State> Lasting for Held<V> {
    fn pass_lasting(&mut self, tape: &mut Tape) {
        self.pass(tape);
    }
}

impl<V: Value + State> State for Changed<V> {
    fn pass(&mut self, tape: &mut Tape) {
        tape.option(&mut self.0, V::NULL);
    }
}

crate::state!([const TO: bool] Edge<TO>: 0);
