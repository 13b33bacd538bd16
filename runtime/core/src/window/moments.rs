//! Central moments that merge, for `stddev`, `var_samp`, `skewness` and `kurtosis`.

use crate::Span;

/// Sums of the first `ORDER` powers of the values' distances from a pivot, with `ORDER` 2 or 4.
///
/// The pivot starts at the first value, and moves to the mean at each merge and whenever the count
/// doubles. So little cancels, equal values give exactly 0, and adding a value needs no division.
#[derive(Clone, Copy, Debug)]
pub struct Moments<const ORDER: usize> {
    count: u64,
    pivot: f64,
    powers: [f64; ORDER],
}

impl<const ORDER: usize> Moments<ORDER> {
    pub const EMPTY: Self = Self { count: 0, pivot: 0.0, powers: [0.0; ORDER] };

    #[inline]
    pub fn add(&mut self, value: f64) {
        if value.is_nan() {
            return;
        }
        if self.count == 0 {
            self.pivot = value;
        }
        let distance = value - self.pivot;
        let mut power = 1.0;
        for sum in &mut self.powers {
            power *= distance;
            *sum += power;
        }
        self.count += 1;
        if self.count >= 16 && self.count.is_power_of_two() {
            *self = self.centred();
        }
    }

    /// In place of `add` for a step, each of whose nanoseconds counts as a value.
    #[inline]
    pub fn hold(&mut self, value: f64, span: Span) {
        if !value.is_nan() {
            self.merge(&Self { count: span.0 as u64, pivot: value, powers: [0.0; ORDER] });
        }
    }

    pub fn merge(&mut self, later: &Self) {
        if self.count == 0 {
            *self = *later;
        } else if later.count > 0 {
            let count = self.count + later.count;
            let excess = self.powers[0] + later.powers[0] + later.count as f64 * (later.pivot - self.pivot);
            let pivot = self.pivot + excess / count as f64;
            let (early, late) = (self.about(pivot), later.about(pivot));
            *self = Self { count, pivot, powers: core::array::from_fn(|k| early.powers[k] + late.powers[k]) };
        }
    }

    /// The sample standard deviation, which divides by n − 1.
    pub fn stddev(&self) -> f64 {
        libm::sqrt(self.variance())
    }

    pub fn variance(&self) -> f64 {
        if self.count < 2 { f64::NAN } else { self.spread(self.count - 1) }
    }

    /// That of a step, which is known at every instant and so is no sample.
    pub fn held_stddev(&self) -> f64 {
        libm::sqrt(self.held_variance())
    }

    pub fn held_variance(&self) -> f64 {
        self.spread(self.count)
    }

    fn spread(&self, divisor: u64) -> f64 {
        let squares = self.central()[1];
        (if squares < 0.0 { 0.0 } else { squares }) / divisor as f64
    }

    fn centred(&self) -> Self {
        self.about(self.pivot + self.powers[0] / self.count as f64)
    }

    fn about(&self, pivot: f64) -> Self {
        Self { count: self.count, pivot, powers: self.shifted(self.pivot - pivot) }
    }

    /// The sums about the exact mean, which a pivot could only approximate.
    fn central(&self) -> [f64; ORDER] {
        self.shifted(-self.powers[0] / self.count as f64)
    }

    /// The sums after `shift` is added to every distance: the binomial theorem, row by row.
    fn shifted(&self, shift: f64) -> [f64; ORDER] {
        let mut powers = self.powers;
        for row in 0..ORDER {
            for k in (row..ORDER).rev() {
                powers[k] += shift * if k == 0 { self.count as f64 } else { powers[k - 1] };
            }
        }
        powers
    }
}

impl Moments<4> {
    /// That of a sample: m3 / m2^1.5 · √(n (n − 1)) / (n − 2). NULL for equal values, and for fewer than three.
    pub fn skewness(&self) -> f64 {
        let count = self.count as f64;
        let correction = libm::sqrt(count * (count - 1.0)) / (count - 2.0);
        if self.count < 3 { f64::NAN } else { self.held_skewness() * correction }
    }

    pub fn held_skewness(&self) -> f64 {
        let [_, squares, cubes, _] = self.central();
        if squares > 0.0 { cubes / squares / libm::sqrt(squares / self.count as f64) } else { f64::NAN }
    }

    /// m4 / m2², so 3 for Gaussian noise. NULL for equal values.
    pub fn kurtosis(&self) -> f64 {
        let [_, squares, _, fourths] = self.central();
        if squares > 0.0 { self.count as f64 * (fourths / squares) / squares } else { f64::NAN }
    }
}

crate::state!([const ORDER: usize] Moments<ORDER>: count, pivot, powers);

#[cfg(test)]
mod tests {
    use super::*;

    fn in_panes(values: &[f64], pane: usize) -> Moments<4> {
        let mut all = Moments::EMPTY;
        for values in values.chunks(pane) {
            let mut pane = Moments::EMPTY;
            values.iter().for_each(|&value| pane.add(value));
            all.merge(&pane);
        }
        all
    }

    #[test]
    fn agrees_with_two_passes_despite_an_offset_or_an_outlier() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (offset, first) in [(0.0, 0.0), (1e9, 0.0), (0.0, 1e15)] {
            // Multiples of 2^-10, so that adding the offset is exact.
            let mut noise: Vec<f64> = (0..5000).map(|_| f64::from(rng.i32(-999..999)) / 1024.0).collect();
            noise[0] = first;
            let n = noise.len() as f64;
            let mean = noise.iter().sum::<f64>() / n;
            let moment = |k| noise.iter().map(|v| (v - mean).powi(k)).sum::<f64>();
            let values: Vec<f64> = noise.iter().map(|v| v + offset).collect();
            for pane in [1, 7, 5000] {
                let moments = in_panes(&values, pane);
                assert!((moments.stddev() / (moment(2) / (n - 1.0)).sqrt() - 1.0).abs() < 1e-12);
                assert!((moments.kurtosis() / (n * moment(4) / moment(2).powi(2)) - 1.0).abs() < 1e-11);
            }
        }
    }

    #[test]
    fn equal_values_do_not_deviate_at_all() {
        let moments = in_panes(&[1e8 + 0.1; 1000], 33);
        assert_eq!(moments.stddev(), 0.0);
        assert!(moments.kurtosis().is_nan());
    }
}
