//! Hides what a filter gives while it still rings from its start.

/// The values so far.
pub struct Settled(u64);

impl Settled {
    pub const NEW: Self = Self(0);

    /// NULL for the first `hidden` values that are not.
    #[inline]
    pub fn next(&mut self, hidden: u64, value: f64) -> f64 {
        if self.0 >= hidden {
            return value;
        }
        self.0 += u64::from(!value.is_nan());
        f64::NAN
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

crate::state!(Settled: 0);
