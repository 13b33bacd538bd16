//! The frequency and time weightings of IEC 61672.

use super::bank::is_finite;
use super::{TINY, flushed};
use crate::sql::decibels;

/// A and C weighting have only real poles. As a chain of first-order sections, each sample waits for one product
/// and one sum of the sample before, which is a third of what it waits for in a biquad.
pub struct Curve<const N: usize> {
    /// Each of these poles has a zero at 0 Hz. The slowest is the first.
    pub rising: [f64; N],
    /// A double pole.
    pub falling: f64,
    pub taps: [f64; 3],
}

/// Two neighbours would be stored singly and then loaded as one vector, which stalls the processor at every sample.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "std", repr(align(16)))]
struct Apart(f64);

pub struct Weighting<const N: usize> {
    /// The latest value, or NULL until it has settled on its first.
    input: Apart,
    /// What each section gave last. The second falling one has its result before that too.
    rising: [Apart; N],
    falling: [Apart; 3],
}

impl<const N: usize> Weighting<N> {
    pub const NEW: Self = Self { input: Apart(f64::NAN), rising: [Apart(0.0); N], falling: [Apart(0.0); 3] };

    /// One by one and without a call, so that the states can stay in registers from sample to sample.
    #[inline(always)]
    fn replace(&mut self, with: impl Fn(f64) -> f64) {
        for section in 0..N {
            self.rising[section].0 = with(self.rising[section].0);
        }
        for section in 0..3 {
            self.falling[section].0 = with(self.falling[section].0);
        }
    }

    /// A value that is NULL or infinite gives NULL, and is passed over.
    #[inline(always)]
    pub fn next(&mut self, curve: &Curve<N>, value: f64) -> f64 {
        let value = flushed(value);
        let (mut change, mut y) = (value - self.input.0, 0.0);
        if !is_finite(change) {
            if !is_finite(value) {
                return f64::NAN;
            }
            self.input.0 = value;
            self.replace(|_| 0.0);
            return 0.0;
        }
        self.input.0 = value;
        for section in 0..N {
            y = change + curve.rising[section] * self.rising[section].0;
            change = y - self.rising[section].0;
            self.rising[section].0 = y;
        }
        let ([first, second, third], [b0, b1, b2]) = (&mut self.falling, curve.taps);
        let earlier = b1 * second.0 + b2 * third.0;
        first.0 = y + curve.falling * first.0;
        (second.0, third.0) = (first.0 + curve.falling * second.0, second.0);
        let result = b0 * second.0 + earlier;
        if result.abs() >= TINY && is_finite(result) {
            return result;
        }
        // The slowest pole feeds all others, so no state dies away long before the result does.
        self.replace(flushed);
        if is_finite(result) {
            return 0.0;
        }
        self.interrupt();
        f64::NAN
    }

    #[inline]
    pub fn interrupt(&mut self) {
        self.input.0 = f64::NAN;
    }
}

/// `sound_level`: the mean square, in which each sample weighs less the older it is, as a level.
pub struct Level {
    sum: f64,
    /// The sum of the weights, which rises to 1. Dividing by it keeps the first levels from being too low.
    weight: f64,
}

impl Level {
    pub const NEW: Self = Self { sum: 0.0, weight: 0.0 };
    /// After one time constant. Fewer samples would scatter more than the time weighting allows.
    const ENOUGH: f64 = 1.0 - 1.0 / core::f64::consts::E;

    /// `share` is the weight of the newest sample.
    #[inline]
    pub fn next(&mut self, share: f64, pascals: f64) -> f64 {
        let square = flushed(pascals) * flushed(pascals);
        if !square.is_finite() {
            return f64::NAN;
        }
        self.sum = flushed(self.sum + share * (square - self.sum));
        self.weight += share * (1.0 - self.weight);
        let level = decibels(self.sum / self.weight);
        if self.weight < Self::ENOUGH { f64::NAN } else { level }
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

crate::state!(Apart: 0);
crate::state!([const N: usize] Weighting<N>: input, rising, falling);
crate::state!(Level: sum, weight);

#[cfg(test)]
mod tests {
    use super::*;

    const CURVE: Curve<4> =
        Curve { rising: [0.997, 0.997, 0.986, 0.9], falling: 0.2, taps: [0.6, 0.2, -0.01] };

    #[test]
    fn a_weighting_dies_away_without_denormals_and_recovers_from_an_overflow() {
        let mut filter = Weighting::NEW;
        for n in 0..200_000 {
            let result = filter.next(&CURVE, [1.0, 1e-310][usize::from(n > 0)]);
            assert!(filter.rising.iter().chain(&filter.falling).all(|state| !state.0.is_subnormal()));
            assert!(!result.powi(4).is_subnormal());
        }
        assert!(filter.rising.iter().chain(&filter.falling).all(|state| state.0 == 0.0));
        for value in [f64::MAX, 0.0, f64::MIN, f64::MAX, f64::MAX, 0.0] {
            assert!(!filter.next(&CURVE, value).is_infinite());
        }
        assert!((0..9).map(|_| filter.next(&CURVE, 1.0)).last().unwrap().is_finite());
    }

    #[test]
    fn a_level_is_null_for_a_time_constant_and_then_right_at_once() {
        let (mut level, share) = (Level::NEW, 1.0 - (-0.01_f64).exp());
        for _ in 0..2 {
            assert!((0..99).all(|_| level.next(share, 0.2).is_nan()));
            assert!(level.next(share, f64::NAN).is_nan());
            level.next(share, 0.2);
            assert!((0..500).all(|_| (level.next(share, -0.2) - 80.0).abs() < 1e-9));
            level.interrupt();
        }
    }
}
