//! Samples the conjuncts of a `where`, apart from the loop that filters.

use crate::statistics::{BLANK, Sample, Sampler};
use crate::{Row, Time, Tuple, omissions};

/// What a filter shows its input to. `()` is for a condition that is no conjunction.
pub trait Observer<I> {
    const IS_ACTIVE: bool;
    /// Of so many further tuples, the place of the first that it wants to `see`. Ask again for those behind that.
    fn pick(&mut self, tuples: usize) -> Option<usize>;
    fn see(&mut self, tuple: &Tuple<I>);

    #[inline]
    fn inspect(&mut self, mut tuples: &[Tuple<I>]) {
        while let Some(place) = self.pick(tuples.len()) {
            self.see(&tuples[place]);
            tuples = &tuples[place + 1..];
        }
    }

    /// A bit for each conjunct that is true. It evaluates all that any order could.
    fn outcomes(&self, time: Time, row: &I) -> u32;
}

impl<I> Observer<I> for () {
    const IS_ACTIVE: bool = false;

    #[inline]
    fn pick(&mut self, _: usize) -> Option<usize> {
        None
    }

    fn see(&mut self, _: &Tuple<I>) {}

    fn outcomes(&self, _: Time, _: &I) -> u32 {
        0
    }
}

/// `COUNT` conjuncts. One with a bit in `GUARDED` may run only where all before it are true, and
/// counts as true elsewhere.
pub struct Conjuncts<F, const COUNT: u8, const GUARDED: u32> {
    /// Whether the conjunct of a number is true.
    test: F,
    sampler: Sampler,
}

impl<F, const COUNT: u8, const GUARDED: u32> Conjuncts<F, COUNT, GUARDED> {
    pub fn new(test: F, sampler: Sampler) -> Self {
        Self { test, sampler }
    }

    #[inline]
    fn may_run(test: u8, passed: u32) -> bool {
        test < COUNT && (GUARDED >> test & 1 == 0 || passed.trailing_ones() >= test.into())
    }

    #[cold]
    fn sample<I: Row>(&mut self, Tuple { time, row, .. }: &Tuple<I>)
    where
        F: Fn(u8, Time, &I) -> bool,
    {
        let passed = self.outcomes(*time, row);
        let timed = Some(self.sampler.to_time()).filter(|&test| Self::may_run(test, passed)).unwrap_or(BLANK);
        // The first pass has warmed its code, as the loop of the filter would.
        let nanos = self.sampler.time(|| (self.test)(timed, *time, row));
        self.sampler.take(Sample { passed, timed, nanos });
    }
}

impl<I: Row, F: Fn(u8, Time, &I) -> bool, const COUNT: u8, const GUARDED: u32> Observer<I>
    for Conjuncts<F, COUNT, GUARDED>
{
    const IS_ACTIVE: bool = true;

    #[inline]
    fn pick(&mut self, tuples: usize) -> Option<usize> {
        self.sampler.pick(tuples)
    }

    /// In place of a gap marker, it picks the next tuple.
    #[cold]
    fn see(&mut self, tuple: &Tuple<I>) {
        if !tuple.is_gap() {
            omissions::uncounted(|| self.sample(tuple));
        }
    }

    fn outcomes(&self, time: Time, row: &I) -> u32 {
        (0..COUNT).fold(0, |passed, test| {
            passed | u32::from(!Self::may_run(test, passed) || (self.test)(test, time, row)) << test
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::Samples;

    #[test]
    fn no_gap_marker_is_sampled_and_no_guard_is_passed_over() {
        static SAMPLES: Samples = Samples::new();
        let test = |test: u8, _, &[x]: &[f64; 1]| {
            assert!(!x.is_nan() && (test != 1 || x > 0.0));
            [x > 0.0, x.sqrt() < 1.5, x > -2.0].get(usize::from(test)).is_none_or(|&is_true| is_true)
        };
        let tuple = |n: i64| match n % 7 {
            0 => Tuple::gap(Time(n)),
            rest => Tuple::new(Time(n), [rest as f64 - 3.0]),
        };
        Conjuncts::<_, 3, 0b10>::new(test, Sampler::new(&SAMPLES, 3, || Time(0)))
            .inspect(&(0..30_000).map(tuple).collect::<Vec<_>>());
        let outcomes: std::collections::BTreeSet<_> = SAMPLES.kept().map(|sample| sample.passed).collect();
        assert_eq!(Vec::from_iter(outcomes), [0b010, 0b101, 0b110, 0b111]);
    }
}
