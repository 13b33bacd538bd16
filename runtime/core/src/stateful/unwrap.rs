//! `unwrap`: an angle or a counter without its jumps.

pub struct Unwrap {
    /// The latest value, or NULL before the first.
    latest: f64,
    /// A whole number, so that the result does not drift.
    turns: f64,
}

impl Unwrap {
    pub const NEW: Self = Self { latest: f64::NAN, turns: 0.0 };

    /// As in NumPy, a jump of just half the modulus is no wrap.
    #[inline]
    pub fn next(&mut self, value: f64, modulus: f64) -> f64 {
        if !(value.is_finite() && modulus.is_finite() && modulus > 0.0) {
            return f64::NAN;
        }
        let jump = (value - core::mem::replace(&mut self.latest, value)) / modulus;
        let wraps = libm::copysign(libm::ceil(jump.abs() - 0.5), jump);
        self.turns -= if wraps.is_finite() { wraps } else { 0.0 };
        value + self.turns * modulus
    }

    /// Its turns outlast a gap, as the total of an integral does.
    pub fn interrupt(&mut self) {}
}

crate::state!(Unwrap: latest, turns);
