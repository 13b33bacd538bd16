//! The filters of `precision = "f32"`.

use crate::{State, Tape, rarely};

/// Anything smaller counts as 0, so that its square is no denormal, which is slow.
const TINY: f32 = 2e-19;

#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < TINY { 0.0 } else { value }
}

/// Whether its magnitude lies between `TINY` and 2¹²⁸ times that, which one bit of a sum tells.
#[inline(always)]
fn is_ordinary(value: f32) -> bool {
    value.to_bits().wrapping_add((1 << 30) - TINY.to_bits()) & 1 << 30 != 0
}

/// A second-order section in powers of δ = z − 1: β₀, β₁, β₂, α₁ and α₂ of (β₀ δ² + β₁ δ + β₂) / (δ² + α₁ δ + α₂).
///
/// At a low corner, a₁ and a₂ of the usual form lie so near −2 and 1 that an f32 has few digits left for the poles.
pub type DeltaSection = [f32; 5];

/// A cascade of such sections. Its state is NULL until it settles on its first value.
pub struct SingleBiquads<const N: usize>([[f32; 2]; N]);

impl<const N: usize> SingleBiquads<N> {
    pub const NEW: Self = Self([[f32::NAN; 2]; N]);

    /// A value that is NULL or infinite gives NULL, and is passed over.
    #[inline]
    pub fn next(&mut self, sections: &[DeltaSection; N], value: f32) -> f32 {
        if N > 4 {
            return self.advance(sections, value);
        }
        // A copy that is always stored lets a loop keep the states in registers.
        let mut copy = Self(self.0);
        let result = copy.advance(sections, value);
        *self = copy;
        result
    }

    #[inline(always)]
    fn advance(&mut self, sections: &[DeltaSection; N], mut x: f32) -> f32 {
        for (place, &[b0, b1, b2, a1, a2]) in sections.iter().enumerate() {
            let mut y = b0 * x + self.0[place][0];
            // A NULL, a first value, an overflow and a silence all show in this one test.
            if !is_ordinary(y) {
                rarely();
                if !y.is_finite() {
                    if place == 0 && !x.is_finite() {
                        return f32::NAN;
                    }
                    if place == 0 && self.0[0][0].is_nan() {
                        self.settle(sections, x);
                        y = b0 * x + self.0[0][0];
                    }
                    if !y.is_finite() {
                        // A state that is no longer finite would stay so.
                        self.interrupt();
                        return f32::NAN;
                    }
                }
                if y.abs() < TINY {
                    (y, self.0[place]) = (0.0, self.0[place].map(flushed));
                }
            }
            let [first, second] = &mut self.0[place];
            *first += b1 * x - a1 * y + *second;
            // A section that passes no constant saves a product.
            *second = if b2 == 0.0 { *second - a2 * y } else { *second + (b2 * x - a2 * y) };
            x = y;
        }
        x
    }

    /// Takes the states after `x` has been given for ever. Inlined, it lets them stay in registers.
    #[inline(always)]
    fn settle(&mut self, sections: &[DeltaSection; N], mut x: f32) {
        for (&[b0, b1, b2, a1, a2], state) in sections.iter().zip(&mut self.0) {
            let y = x * (b2 / a2);
            (*state, x) = ([y - b0 * x, a1 * y - b1 * x], y);
        }
    }

    pub fn interrupt(&mut self) {
        self.0[0][0] = f32::NAN;
    }
}

crate::state!([const N: usize] SingleBiquads<N>: 0);

/// The latest values as a ring, in which `newest` moves down. It is NULL until it has settled.
pub struct SingleFir<const N: usize> {
    values: [f32; N],
    newest: usize,
}

impl<const N: usize> SingleFir<N> {
    pub const NEW: Self = Self { values: [f32::NAN; N], newest: 0 };

    /// A value that is NULL or infinite gives NULL, and is passed over.
    #[inline]
    pub fn next(&mut self, taps: &[f32; N], value: f32) -> f32 {
        if !value.is_finite() {
            return f32::NAN;
        }
        let value = flushed(value);
        if self.values[0].is_nan() {
            self.values.fill(value);
        }
        self.newest = self.newest.checked_sub(1).unwrap_or(N - 1).min(N - 1);
        self.values[self.newest] = value;
        let ((older, newer), (first, last)) =
            (self.values.split_at(self.newest), taps.split_at(N - self.newest));
        let add = |sum: f32, (value, tap): (&f32, &f32)| sum + value * tap;
        let sum = older.iter().zip(last).fold(newer.iter().zip(first).fold(0.0, add), add);
        if sum.is_finite() { flushed(sum) } else { f32::NAN }
    }

    pub fn interrupt(&mut self) {
        self.values[0] = f32::NAN;
    }
}

impl<const N: usize> State for SingleFir<N> {
    fn pass(&mut self, tape: &mut Tape) {
        crate::pass!(tape, self.values, self.newest);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Fir;
    use super::*;

    const SECTIONS: [DeltaSection; 2] = [[0.02, 0.08, 0.08, 0.5, 0.08], [0.02, 0.08, 0.08, 0.1, 0.08]];

    #[test]
    fn what_dies_away_never_becomes_a_denormal() {
        let mut filter = SingleBiquads::NEW;
        for n in 0..20_000 {
            let output = filter.next(&SECTIONS, f32::from(n == 0));
            assert!(filter.0.as_flattened().iter().chain([&(output * output)]).all(|it| !it.is_subnormal()));
        }
        assert_eq!(filter.0, [[0.0; 2]; 2]);
    }

    #[test]
    fn it_settles_at_first_and_after_an_overflow() {
        let (mut filter, gain) = (SingleBiquads::NEW, [[4.0, 8.0, 4.0, 1.5, 0.5]]);
        assert!(filter.next(&gain, f32::MAX).is_nan() && filter.next(&gain, f32::NAN).is_nan());
        assert_eq!([(); 3].map(|()| filter.next(&gain, 1.0)), [8.0; 3]);
    }

    #[test]
    fn taps_give_what_they_do_in_f64() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (taps, mut single, mut double) = ([(); 21].map(|()| rng.f32() - 0.5), SingleFir::NEW, Fir::NEW);
        for _ in 0..3000 {
            if rng.u8(..100) == 0 {
                single.interrupt();
                double.interrupt();
            }
            let value = [f32::NAN, f32::INFINITY].get(rng.usize(..50)).copied().unwrap_or(rng.f32());
            let (got, wanted) = (single.next(&taps, value), double.next(&taps.map(f64::from), value.into()));
            assert!(got.is_nan() && wanted.is_nan() || (f64::from(got) - wanted).abs() < 1e-6);
        }
    }
}
