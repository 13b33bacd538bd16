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

    /// Returns false, and adds nothing, for NULL.
    #[inline(always)]
    fn take(&mut self, value: f32) -> bool {
        let term = value - self.excess;
        let sum = self.sum + term;
        let excess = (sum - self.sum) - term;
        if !excess.is_nan() {
            (self.sum, self.excess) = (sum, excess);
            return true;
        }
        crate::rarely();
        if !value.is_nan() {
            // An infinite sum stays so, and does not become NULL.
            (self.sum, self.excess) = (self.sum + value, 0.0);
        }
        !value.is_nan()
    }

    #[inline]
    pub fn add(&mut self, value: f32) {
        if self.take(value) {
            self.count += 1;
        }
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.count += later.count;
        self.excess += later.excess;
        if !self.take(later.sum) {
            self.sum = f32::NAN;
        }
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

    #[test]
    fn overflows_and_infinities_give_what_a_plain_sum_does() {
        let odd = [1.0, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY];
        for number in 0..odd.len().pow(4) {
            let values = [0, 1, 2, 3].map(|digit| odd[number / odd.len().pow(digit) % odd.len()]);
            let [mut first, mut second] = [SingleSum::EMPTY; 2];
            values[..2].iter().for_each(|&value| first.add(value));
            values[2..].iter().for_each(|&value| second.add(value));
            first.merge(&second);
            let (got, plain) = (first.mean(), (values[0] + values[1]) + (values[2] + values[3]));
            let kind = |sum: f32| (sum.is_nan(), sum.is_infinite().then_some(sum));
            assert_eq!(kind(got), kind(plain), "{values:?}");
        }
    }
}
