//! `fir`: a filter of the user's taps.

use super::flushed;
use crate::{State, Tape};

/// So many sums grow side by side. Their order is fixed, so vectors of any width give the same bits.
const LANES: usize = 8;

pub struct Fir<const N: usize> {
    /// A ring and its copy, so that the latest values are one slice, the newest first. NULL until it has settled.
    values: [[f64; N]; 2],
    newest: usize,
}

impl<const N: usize> Fir<N> {
    pub const NEW: Self = Self { values: [[f64::NAN; N]; 2], newest: 0 };

    /// A value that is NULL or infinite gives NULL, and is passed over.
    #[inline]
    pub fn next(&mut self, taps: &[f64; N], value: f64) -> f64 {
        if !value.is_finite() {
            return f64::NAN;
        }
        let (values, value) = (self.values.as_flattened_mut(), flushed(value));
        if values[0].is_nan() {
            values.fill(value);
        }
        self.newest = self.newest.checked_sub(1).unwrap_or(N - 1);
        (values[self.newest], values[self.newest + N]) = (value, value);
        let mut sums = [0.0; LANES];
        let ((latest, oldest), (first, last)) =
            (values[self.newest..][..N].as_chunks::<LANES>(), taps.as_chunks::<LANES>());
        for (values, taps) in latest.iter().zip(first) {
            for lane in 0..LANES {
                sums[lane] += values[lane] * taps[lane];
            }
        }
        let rest = oldest.iter().zip(last).map(|(value, tap)| value * tap);
        let sum: f64 = sums.into_iter().chain(rest).sum();
        if sum.is_finite() { flushed(sum) } else { f64::NAN }
    }

    pub fn interrupt(&mut self) {
        self.values[0][0] = f64::NAN;
    }
}

impl<const N: usize> State for Fir<N> {
    fn pass(&mut self, tape: &mut Tape) {
        crate::pass!(tape, self.values[0], self.newest);
        (self.values[1], self.newest) = (self.values[0], self.newest % N);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{loaded, saved};

    fn convolves<const N: usize>() {
        let mut rng = fastrand::Rng::with_seed(N as u64);
        let (taps, mut filter, mut past) = ([(); N].map(|()| rng.f64() - 0.5), Fir::<N>::NEW, Vec::new());
        for _ in 0..3000 {
            match rng.u8(..100) {
                0 => {
                    filter.interrupt();
                    past.clear();
                }
                1 => assert!(filter.next(&taps, [f64::NAN, f64::INFINITY][rng.usize(..2)]).is_nan()),
                2 => filter = loaded(Fir::NEW, saved(&mut filter, 8 * N + 8)).unwrap(),
                _ => {
                    past.push(rng.f64());
                    let term = |age: usize| taps[age] * past[(past.len() - 1).saturating_sub(age)];
                    let wanted: f64 = (0..N).map(term).sum();
                    assert!((filter.next(&taps, past[past.len() - 1]) - wanted).abs() < 1e-13);
                }
            }
        }
    }

    #[test]
    fn it_is_the_convolution_through_gaps_nulls_and_hand_overs() {
        convolves::<1>();
        convolves::<8>();
        convolves::<21>();
    }
}
