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
    fn before(&self, horizon: Time) -> usize;
    /// Gives the next `count` tuples to `each`, numbered from 0.
    fn take(&mut self, count: usize, each: impl FnMut(usize, &Tuple<Self::Row>));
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

/// The tuples before the first gap marker.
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

    /// It looks ahead in doubling strides, so that a short pane costs as little as a long one for each tuple.
    #[inline]
    fn before(&self, horizon: Time) -> usize {
        let mut reach = 1;
        while self.0.get(reach).is_some_and(|tuple| tuple.time < horizon) {
            reach *= 2;
        }
        reach / 2 + self.0[reach / 2..reach.min(self.0.len())].partition_point(|tuple| tuple.time < horizon)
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
