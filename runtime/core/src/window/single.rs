//! The mean of `precision = "f32"`.

/// Kahan's sum, which carries what each addition has rounded away into the next. So its error does not grow with the
/// window, as that of a plain f32 would.
#[derive(Clone, Copy, Debug)]
pub struct SingleSum {
    count: u64,
    sum: f32,
    /// By how much `sum` is too large.
    excess: f32,
}

impl SingleSum {
    pub const EMPTY: Self = Self { count: 0, sum: 0.0, excess: 0.0 };

    #[inline(always)]
    fn take(&mut self, value: f32) {
        let term = value - self.excess;
        let sum = self.sum + term;
        let excess = (sum - self.sum) - term;
        // An infinite sum stays so, and does not become NULL.
        (self.sum, self.excess) = (sum, if sum.is_finite() { excess } else { 0.0 });
    }

    #[inline]
    pub fn add(&mut self, value: f32) {
        if !value.is_nan() {
            self.count += 1;
            self.take(value);
        }
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.count += later.count;
        self.excess += later.excess;
        self.take(later.sum);
    }

    #[inline]
    pub fn mean(&self) -> f32 {
        self.sum / self.count as f32
    }
}

crate::state!(SingleSum: count, sum, excess);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_of_a_long_window_has_all_digits_of_an_f32() {
        let (mut rng, mut whole, mut merged, mut exact) =
            (fastrand::Rng::with_seed(1), SingleSum::EMPTY, SingleSum::EMPTY, 0.0);
        assert!(whole.mean().is_nan());
        for _ in 0..2000 {
            let mut pane = SingleSum::EMPTY;
            for value in [f32::NAN].into_iter().chain((0..1000).map(|_| 9.81 + rng.f32())) {
                whole.add(value);
                pane.add(value);
                exact += if value.is_nan() { 0.0 } else { f64::from(value) / 2e6 };
            }
            merged.merge(&pane);
        }
        assert!([whole, merged].iter().all(|sum| (f64::from(sum.mean()) / exact - 1.0).abs() < 2e-7));
        [f32::INFINITY, 1.0].into_iter().for_each(|value| whole.add(value));
        assert_eq!(whole.mean(), f32::INFINITY);
    }
}
