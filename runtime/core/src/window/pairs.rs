//! Mergeable accumulators of two values. Each skips a pair that has a NULL.

use crate::sql::Value;
use crate::{Span, State};

/// `arg_max` if `IS_MAX`, else `arg_min`: the first value of the earliest pair whose second is the extreme.
#[derive(Clone, Copy, Debug)]
pub struct Extreme<A, V, const IS_MAX: bool>(A, V);

impl<A: Value, V: Value, const IS_MAX: bool> Extreme<A, V, IS_MAX> {
    pub const EMPTY: Self = Self(A::NULL, V::NULL);

    #[inline]
    pub fn add(&mut self, (given, by): (A, V)) {
        let is_beyond = self.1.is_null() || if IS_MAX { by > self.1 } else { by < self.1 };
        if is_beyond && !given.is_null() && !by.is_null() {
            *self = Self(given, by);
        }
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.add((later.0, later.1));
    }

    #[inline]
    pub fn value(&self) -> A {
        self.0
    }
}

crate::state!([A: State, V: State, const IS_MAX: bool] Extreme<A, V, IS_MAX>: 0, 1);

/// The central moments of pairs (y, x), merged by the formulas of Chan, Golub and LeVeque.
///
/// The means are counted from the first pair, so an offset such as that of Unix time costs no digits.
#[derive(Clone, Copy, Debug)]
pub struct Comoments {
    weight: f64,
    first: [f64; 2],
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

impl Comoments {
    pub const EMPTY: Self =
        Self { weight: 0.0, first: [0.0; 2], means: [0.0; 2], squares: [0.0; 2], products: 0.0 };

    #[inline]
    pub fn add(&mut self, pair: (f64, f64)) {
        self.hold(pair, Span(1));
    }

    /// In place of `add` for steps, each of whose nanoseconds counts as a pair.
    #[inline]
    pub fn hold(&mut self, (y, x): (f64, f64), span: Span) {
        if !y.is_nan() && !x.is_nan() {
            self.merge(&Self { weight: span.0 as f64, first: [y, x], ..Self::EMPTY });
        }
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        if self.weight == 0.0 {
            *self = *later;
        } else if later.weight > 0.0 {
            let share = later.weight / (self.weight + later.weight);
            let apart = [0, 1].map(|k| (later.first[k] - self.first[k]) + (later.means[k] - self.means[k]));
            let cross = self.weight * share;
            for (k, apart) in apart.into_iter().enumerate() {
                self.means[k] += apart * share;
                self.squares[k] += later.squares[k] + apart * apart * cross;
            }
            self.products += later.products + apart[0] * apart[1] * cross;
            self.weight += later.weight;
        }
    }

    /// Pearson's. NULL if either value is constant.
    pub fn corr(&self) -> f64 {
        self.over(libm::sqrt(self.squares[0]) * libm::sqrt(self.squares[1])).clamp(-1.0, 1.0)
    }

    /// That of the line of least squares. NULL if x is constant.
    pub fn slope(&self) -> f64 {
        self.over(self.squares[1])
    }

    fn over(&self, spread: f64) -> f64 {
        if spread > 0.0 && spread.is_finite() { self.products / spread } else { f64::NAN }
    }
}

crate::state!(Comoments: weight, first, means, squares, products);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_despite_an_offset_however_it_is_cut_into_panes() {
        let mut rng = fastrand::Rng::with_seed(4);
        // Multiples of 2^-10, so that adding the offset is exact.
        let point = |n: i32| (f64::from(3 * n + rng.i32(-999..999)) / 1024.0, f64::from(n) / 1024.0);
        let points: Vec<(f64, f64)> = (0..3000).map(point).collect();
        let mean = |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / 3000.0;
        let (y, x) = (mean(&|point| point.0), mean(&|point| point.1));
        let [yy, xx] = [mean(&|point| (point.0 - y).powi(2)), mean(&|point| (point.1 - x).powi(2))];
        let xy = mean(&|point| (point.0 - y) * (point.1 - x));
        for length in [1, 7, 3000] {
            let mut all = Comoments::EMPTY;
            for points in points.chunks(length) {
                let mut pane = Comoments::EMPTY;
                points.iter().for_each(|&(y, x)| pane.add((y - 1e6, x + 1.8e9)));
                pane.add((f64::NAN, 1.0));
                all.merge(&pane);
            }
            assert!((all.slope() / (xy / xx) - 1.0).abs() < 1e-12);
            assert!((all.corr() / (xy / (xx * yy).sqrt()) - 1.0).abs() < 1e-12);
        }
    }
}
