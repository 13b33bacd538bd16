//! Data without a gap marker, as an operator's inner loop gets it.

use crate::{Row, Ticks, Time, Tuple};

/// Consecutive tuples of data, which are taken from the front.
pub trait Batch {
    type Row: Row;
    /// How many steps of a fused loop compute its rows as they are taken.
    const STEPS: usize = 0;

    fn left(&self) -> usize;
    /// The timestamp of the tuple that `index` others come before.
    fn time(&self, index: usize) -> Time;
    /// Its instants, if they are those of a clock.
    fn ticks(&self) -> Option<Ticks>;
    /// At least so many of the next tuples are before `horizon`, and one if any is.
    #[inline]
    fn before(&self, horizon: Time) -> usize {
        let left = self.left();
        if left == 0 || self.time(left - 1) < horizon {
            return left;
        }
        // Doubling strides make a short pane as cheap as a long one for each tuple.
        let (mut known, mut stride) = (0, 1);
        while known + stride < left && self.time(known + stride - 1) < horizon {
            (known, stride) = (known + stride, 2 * stride);
        }
        while stride > 1 {
            stride /= 2;
            known += stride * usize::from(known + stride < left && self.time(known + stride - 1) < horizon);
        }
        known
    }
    /// Gives the next `count` tuples to `each`, numbered from 0.
    fn take(&mut self, count: usize, each: impl FnMut(usize, &Tuple<Self::Row>));
}

/// A batch whose tuples lie in a ring.
pub trait Stored: Batch + Copy {
    /// Finds any of the next `count` tuples by its place. `None` if they are too few to be worth that.
    fn lookup(self, count: usize) -> Option<impl Fn(usize) -> Tuple<Self::Row>>;

    /// Takes a tuple for each of `flags`, and sets that to 1 if it `passes`, or else to 0.
    #[inline(always)]
    fn flag(&mut self, flags: &mut [u8], mut passes: impl FnMut(&Tuple<Self::Row>) -> bool) {
        self.take(
            flags.len(),
            #[inline(always)]
            |place, tuple| flags[place] = passes(tuple).into(),
        );
    }
}

/// Evenly spaced samples: the clock that gives their instants, and their rows side by side.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    pub ticks: Ticks,
    pub rows: &'a [T],
}

impl<'a, T: Row> Block<'a, T> {
    /// Takes the first `count` rows.
    #[inline]
    pub fn split_off(&mut self, count: usize) -> &'a [T] {
        let (first, rest) = self.rows.split_at(count);
        (self.ticks, self.rows) = (self.ticks.skipped(count as i64), rest);
        first
    }

    #[inline]
    pub fn tuple(&self, index: usize) -> Tuple<T> {
        Tuple::new(self.time(index), self.rows[index])
    }

    /// Writes as many of its samples as fit as tuples, and returns how many.
    #[inline]
    pub fn expand(mut self, slots: &mut [Tuple<T>]) -> usize {
        let count = self.rows.len().min(slots.len());
        slots
            .iter_mut()
            .zip(self.rows)
            .for_each(|(slot, &row)| *slot = Tuple::new(self.ticks.take_in_range(), row));
        count
    }
}

impl<T: Row> Batch for Block<'_, T> {
    type Row = T;

    #[inline]
    fn left(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    fn time(&self, index: usize) -> Time {
        self.ticks.skipped(index as i64).time()
    }

    #[inline]
    fn ticks(&self) -> Option<Ticks> {
        Some(self.ticks)
    }

    #[inline]
    fn before(&self, horizon: Time) -> usize {
        self.ticks.before(horizon).min(self.rows.len())
    }

    /// A loop that reads no timestamp computes none.
    #[inline(always)]
    fn take(&mut self, count: usize, mut each: impl FnMut(usize, &Tuple<T>)) {
        let mut ticks = self.ticks;
        for (index, &row) in self.split_off(count).iter().enumerate() {
            each(index, &Tuple::new(ticks.take_in_range(), row));
        }
    }
}

impl<T: Row> Stored for Block<'_, T> {
    #[inline(always)]
    fn lookup(mut self, count: usize) -> Option<impl Fn(usize) -> Tuple<T>> {
        let (first, step) = self.ticks.leap(count)?;
        let time =
            move |place: usize| Time((first.wrapping_add(step.wrapping_mul(place as i128)) >> 64) as i64);
        Some(move |place| Tuple::new(time(place), self.rows[place]))
    }

    /// Eight at a time, the compiler packs its comparisons better.
    #[inline(always)]
    fn flag(&mut self, flags: &mut [u8], mut passes: impl FnMut(&Tuple<T>) -> bool) {
        let mut ticks = self.ticks;
        let ((eights, rows), (all_eights, flags)) =
            (self.split_off(flags.len()).as_chunks::<8>(), flags.as_chunks_mut::<8>());
        for (flags, rows) in all_eights.iter_mut().zip(eights) {
            for (flag, &row) in flags.iter_mut().zip(rows) {
                *flag = passes(&Tuple::new(ticks.take_in_range(), row)).into();
            }
        }
        for (flag, &row) in flags.iter_mut().zip(rows) {
            *flag = passes(&Tuple::new(ticks.take_in_range(), row)).into();
        }
    }
}

/// The tuples before the first gap marker.
#[derive(Clone, Copy)]
pub struct Data<'a, T>(&'a [Tuple<T>]);

impl<'a, T: Row> Data<'a, T> {
    #[inline]
    pub fn leading(tuples: &'a [Tuple<T>]) -> Self {
        // Gaps are rare, and testing several tuples at once is faster.
        let has_gap = |tuples: &[Tuple<T>; 8]| tuples.iter().fold(false, |any, tuple| any | tuple.is_gap());
        let clear = 8 * tuples.as_chunks().0.iter().take_while(|eight| !has_gap(eight)).count();
        Self(&tuples[..clear + tuples[clear..].iter().take_while(|tuple| !tuple.is_gap()).count()])
    }

    #[inline]
    pub fn tuples(&self) -> &'a [Tuple<T>] {
        self.0
    }
}

impl<T: Row> Batch for Data<'_, T> {
    type Row = T;

    #[inline]
    fn left(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn time(&self, index: usize) -> Time {
        self.0[index].time
    }

    #[inline]
    fn ticks(&self) -> Option<Ticks> {
        None
    }

    #[inline(always)]
    fn take(&mut self, count: usize, mut each: impl FnMut(usize, &Tuple<T>)) {
        let (first, rest) = self.0.split_at(count);
        self.0 = rest;
        for (index, tuple) in first.iter().enumerate() {
            each(index, tuple);
        }
    }
}

impl<T: Row> Stored for Data<'_, T> {
    #[inline(always)]
    fn lookup(self, _: usize) -> Option<impl Fn(usize) -> Tuple<T>> {
        Some(move |place: usize| self.0[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_count_all_their_tuples_before_a_horizon() {
        let tuples: Vec<_> = (0..70).map(|n| Tuple::new(Time(n / 2), [0.0_f32])).collect();
        for (length, horizon) in (0..=70).flat_map(|length| (-1..37).map(move |time| (length, Time(time)))) {
            let wanted = tuples[..length].iter().filter(|tuple| tuple.time < horizon).count();
            assert_eq!(Data::leading(&tuples[..length]).before(horizon), wanted);
        }
    }
}
