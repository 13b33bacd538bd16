//! `lti`: a linear system whose input holds between tuples, solved exactly for any time between them.
//!
//! Over a time t, the state x and the input u change by (exp(M · t) − 1) · (x, u). That matrix is known for the
//! period and for each power of two nanoseconds, and any other time is made up of those. Leaving out the 1 keeps the
//! digits of a short step. No pole is needed, so repeated ones are as good as any.

use super::flushed;
use crate::{Span, Time};

const POWERS: usize = 63;
/// Of the series for a nanosecond. The compiler keeps that below a tenth of the fastest time constant.
const TERMS: usize = 14;

/// Such a matrix, without the row of the input, which is zero.
#[derive(Clone, Copy)]
struct Change<const N: usize> {
    state: [[f64; N]; N],
    input: [f64; N],
}

impl<const N: usize> Change<N> {
    const NONE: Self = Self { state: [[0.0; N]; N], input: [0.0; N] };

    /// `weights` times: itself, `other`, and the product of the two.
    const fn combined(&self, other: &Self, weights: [f64; 3]) -> Self {
        let (mut result, mut cell) = (Self::NONE, 0);
        while cell < N * (N + 1) {
            let (row, column, mut product, mut inner) = (cell % N, cell / N, 0.0, 0);
            while inner < N {
                product += self.state[row][inner] * other.at(inner, column);
                inner += 1;
            }
            let value =
                weights[0] * self.at(row, column) + weights[1] * other.at(row, column) + weights[2] * product;
            if column < N {
                result.state[row][column] = value
            } else {
                result.input[row] = value
            }
            cell += 1;
        }
        result
    }

    const fn at(&self, row: usize, column: usize) -> f64 {
        if column < N { self.state[row][column] } else { self.input[row] }
    }

    /// Over its own time and then that of `other`.
    const fn then(&self, other: &Self) -> Self {
        self.combined(other, [1.0; 3])
    }

    #[inline]
    fn apply(&self, state: &mut [f64; N], input: f64) {
        let before = *state;
        for ((value, row), weight) in state.iter_mut().zip(&self.state).zip(self.input) {
            let change =
                row.iter().zip(before).fold(weight * input, |sum, (weight, other)| sum + weight * other);
            *value = flushed(*value + change);
        }
    }
}

/// The transfer function `direct` + Σ `numerator`ₖ · σᵏ / (σᴺ + Σ `denominator`ₖ · σᵏ), in σ = s / `speed`.
pub struct System<const N: usize> {
    numerator: [f64; N],
    direct: f64,
    period: Span,
    even: Change<N>,
    powers: [Change<N>; POWERS],
}

impl<const N: usize> System<N> {
    pub const fn new(speed: f64, [numerator, denominator]: [[f64; N]; 2], direct: f64, period: Span) -> Self {
        // The controllable canonical form, for a nanosecond.
        let (mut slope, mut index, scale) = (Change::NONE, 0, speed * 1e-9);
        while index < N {
            slope.state[N - 1][index] = -scale * denominator[index];
            if index + 1 < N {
                slope.state[index][index + 1] = scale
            } else {
                slope.input[index] = scale
            }
            index += 1;
        }
        // Horner's rule for the series of the exponential.
        let (mut change, mut term) = (Change::NONE, TERMS);
        while term > 0 {
            change = slope.combined(&change, [1.0 / term as f64, 0.0, 1.0 / term as f64]);
            term -= 1;
        }
        let (mut powers, mut even, mut power) = ([Change::NONE; POWERS], Change::NONE, 0);
        while power < POWERS {
            if period.0 >> power & 1 == 1 {
                even = even.then(&change);
            }
            (powers[power], change) = (change, change.then(&change));
            power += 1;
        }
        Self { numerator, direct, period, even, powers }
    }
}

/// With `BRIDGES`, a gap only stands for the tuples of other keys.
pub struct Lti<const N: usize, const BRIDGES: bool> {
    /// The tuple before, and the latest finite input. That is NULL at the start and in a gap, where time stands still.
    time: Time,
    input: f64,
    state: [f64; N],
}

impl<const N: usize, const BRIDGES: bool> Lti<N, BRIDGES> {
    pub const NEW: Self = Self { time: Time(0), input: f64::NAN, state: [0.0; N] };

    #[inline]
    fn advance(&mut self, system: &System<N>, span: Span) {
        let mut left = span.0.max(0);
        // Timestamps are rounded to nanoseconds, and the period is rounded down.
        if (0..=1).contains(&(left - system.period.0)) {
            system.even.apply(&mut self.state, self.input);
            left -= system.period.0;
        }
        while left > 0 {
            system.powers[left.trailing_zeros() as usize].apply(&mut self.state, self.input);
            left &= left - 1;
        }
    }

    /// An input that is NULL or infinite gives NULL, and the one before it goes on holding.
    #[inline]
    pub fn next(&mut self, system: &System<N>, time: Time, input: f64) -> f64 {
        if !self.input.is_nan() {
            self.advance(system, time - self.time);
        }
        self.time = time;
        if !input.is_finite() {
            return f64::NAN;
        }
        self.input = input;
        let weighted = system.numerator.iter().zip(self.state);
        let output = weighted.fold(system.direct * input, |sum, (weight, value)| sum + weight * value);
        if output.is_finite() {
            return output;
        }
        // A state that is no longer finite would stay so.
        *self = Self::NEW;
        f64::NAN
    }

    pub fn interrupt(&mut self) {
        if !BRIDGES {
            self.input = f64::NAN;
        }
    }
}

crate::state!([const N: usize, const BRIDGES: bool] Lti<N, BRIDGES>: time, input, state);
