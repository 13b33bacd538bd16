//! A truth value together with how far it is from turning: the robustness of signal temporal logic.
//!
//! A margin is a float whose sign is the truth, even at zero, and whose size is that distance. NaN is NULL, and ranks
//! between the false margins and the true ones. So AND is the lower of two margins, OR the higher and NOT the negative,
//! and their signs follow SQL's three values.

use crate::sql::Bool;

/// That of a comparison whose sides lie `distance` apart.
#[inline]
pub fn margin(truth: Bool, distance: f64) -> f64 {
    // Two infinities are equal.
    let size = if distance.is_nan() { 0.0 } else { distance.abs() };
    truth.map_or(f64::NAN, |is_true| if is_true { size } else { -size })
}

/// That of a condition which has no distance, such as a flag.
#[inline]
pub fn certain(truth: Bool) -> f64 {
    margin(truth, f64::INFINITY)
}

#[inline]
pub fn holds(margin: f64) -> Bool {
    (!margin.is_nan()).then_some(margin.is_sign_positive())
}

#[inline]
pub fn both(a: f64, b: f64) -> f64 {
    if Rank::of(a) <= Rank::of(b) { a } else { b }
}

#[inline]
pub fn either(a: f64, b: f64) -> f64 {
    if Rank::of(a) >= Rank::of(b) { a } else { b }
}

/// The operands of `since` or `until` where a stream is unknown. With the second alone, the first is true even there.
#[inline]
pub(crate) fn in_a_gap(is_alone: bool) -> [f64; 2] {
    [if is_alone { f64::INFINITY } else { f64::NAN }, f64::NAN]
}

/// A margin as an integer of the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub i64);

impl Rank {
    pub const TRUE: Self = Self(f64::INFINITY.to_bits() as i64 + 1);
    pub const NULL: Self = Self(0);
    pub const FALSE: Self = Self(-Self::TRUE.0);

    #[inline]
    pub fn of(margin: f64) -> Self {
        let size = if margin.is_nan() { 0 } else { margin.abs().to_bits() as i64 + 1 };
        Self(if margin.is_sign_negative() { -size } else { size })
    }

    #[inline]
    pub fn margin(self) -> f64 {
        let size = self.0.unsigned_abs().checked_sub(1).map_or(f64::NAN, f64::from_bits);
        if self.0 < 0 { -size } else { size }
    }
}

crate::state!(Rank: 0);
