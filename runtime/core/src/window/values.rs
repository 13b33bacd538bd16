//! The values that exact quantiles need, which no summary of a fixed size can stand for.
//!
//! A pane only counts its values. Those of all panes, keys and arguments share one ring, in which each links to the one
//! before it of its series. So a window is the latest values of a series, as many as its panes have counted.

use super::Summary;
use crate::ops::{Bound, Losses};
use crate::order::{key_of, value_of};
use crate::{Span, State, Tape, Time, Tuple, pass};

/// A value, and how often it counts: once, or for a step once in each nanosecond that it held.
#[derive(Clone, Copy)]
pub struct Weighted {
    key: i64,
    weight: u64,
}

impl Weighted {
    pub const NONE: Self = Self { key: 0, weight: 0 };
}

#[derive(Clone, Copy)]
pub struct Linked {
    value: Weighted,
    /// The number of the value before it in its series.
    previous: u64,
}

impl Linked {
    pub const NONE: Self = Self { value: Weighted::NONE, previous: 0 };
}

/// What a summary has of a quantile.
#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    count: u64,
    /// Set once its window has ended.
    result: f64,
}

impl Quantile {
    pub const EMPTY: Self = Self { count: 0, result: f64::NAN };

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.count += later.count;
    }

    /// Finds what lies `share` of the way from the least of `values` to the greatest. It takes linear time at worst.
    pub fn rank(&mut self, values: &mut [Weighted], share: f64) {
        let last = weight(values).saturating_sub(1);
        let position = share * last as f64;
        let rank = last.min(position as u64);
        let part = position - rank as f64;
        self.result = match neighbours(values, rank, last + 1 == values.len() as u64) {
            None => f64::NAN,
            Some([low, high]) if part == 0.0 || low == high => value_of(low),
            Some([low, high]) => value_of(low) * (1.0 - part) + value_of(high) * part,
        };
    }

    #[inline]
    pub fn value(&self) -> f64 {
        self.result
    }
}

crate::state!(Quantile: count);

fn weight(values: &[Weighted]) -> u64 {
    values.iter().fold(0, |sum, value| sum.wrapping_add(value.weight))
}

/// The keys that `rank` and `rank + 1` others come before, with each counted by its weight.
fn neighbours(mut values: &mut [Weighted], mut rank: u64, count_once: bool) -> Option<[i64; 2]> {
    let mut beyond = None;
    while !values.is_empty() {
        let guess = if count_once { (values.len() - 1).min(rank as usize) } else { values.len() / 2 };
        let (before, &mut pivot, after) = values.select_nth_unstable_by_key(guess, |value| value.key);
        match rank.checked_sub(weight(before)) {
            None => (values, beyond) = (before, Some(pivot.key)),
            Some(within) if within >= pivot.weight => (values, rank) = (after, within - pivot.weight),
            Some(within) if within + 1 < pivot.weight => return Some([pivot.key; 2]),
            Some(_) => {
                let next = after.iter().map(|value| value.key).min().or(beyond);
                return Some([pivot.key, next.unwrap_or(pivot.key)]);
            }
        }
    }
    None
}

/// An operator gives its summaries their tuples through this. The default is for those without a quantile.
#[derive(Default)]
pub struct Values {
    ring: &'static mut [Linked],
    /// The place to write next, and how many are in use.
    head: usize,
    filled: usize,
    /// The number of the next value.
    written: u64,
    /// For each group, the number of the latest value of each of its `series`.
    latest: &'static mut [u64],
    series: usize,
    /// Where the group that has its turn begins in `latest`.
    group: usize,
    window: &'static mut [Weighted],
    /// The results that lacked a value, since they were last counted.
    lost: usize,
}

impl Values {
    /// `window` has room for the values of one series, and `ring` for those of all.
    pub fn new(
        ring: &'static mut [Linked],
        window: &'static mut [Weighted],
        latest: &'static mut [u64],
    ) -> Self {
        let series = ring.len() / window.len();
        assert!(series > 0 && latest.len().is_multiple_of(series), "the storage does not fit");
        Self { ring, window, latest, series, ..Self::default() }
    }

    /// [`Summary::add`] for a pane of `group`.
    #[inline(always)]
    pub fn add<S: Summary>(&mut self, pane: &mut S, group: u32, tuple: &Tuple<S::Input>) {
        pane.add(tuple.time, &tuple.row);
        if S::KEEPS {
            pane.keep(tuple.time, &tuple.row, self.of(group));
        }
    }

    /// The same for [`Summary::hold`].
    #[inline(always)]
    pub fn hold<S: Summary>(&mut self, pane: &mut S, group: u32, tuple: &Tuple<S::Input>, span: Span) {
        pane.hold(tuple.time, &tuple.row, span);
        if S::KEEPS {
            pane.keep_held(tuple.time, &tuple.row, span, self.of(group));
        }
    }

    /// Finds the quantiles of a `window` that ends at `time`, with the latest values of `group`.
    #[inline(always)]
    pub fn rank<S: Summary>(&mut self, window: &mut S, group: u32, time: Time, losses: &mut Losses) {
        if S::KEEPS {
            window.rank(self.of(group));
            losses.add(Bound::Values, core::mem::take(&mut self.lost).min(1), time);
        }
    }

    #[inline]
    fn of(&mut self, group: u32) -> &mut Self {
        self.group = group as usize * self.series;
        self
    }

    #[inline]
    fn push(&mut self, linked: Linked) {
        self.ring[self.head] = linked;
        self.head = if self.head + 1 == self.ring.len() { 0 } else { self.head + 1 };
        (self.filled, self.written) = (self.ring.len().min(self.filled + 1), self.written.wrapping_add(1));
    }

    /// The value with this number, unless it has been pushed out.
    #[inline]
    fn get(&self, number: u64) -> Option<Linked> {
        let age =
            Some(self.written.wrapping_sub(number)).filter(|age| (1..=self.filled as u64).contains(age));
        let age = age? as usize;
        Some(self.ring[if age <= self.head { self.head - age } else { self.ring.len() + self.head - age }])
    }

    /// Adds a value to `series`, for the pane that has `counted`.
    #[inline]
    pub fn keep(&mut self, series: usize, counted: &mut Quantile, value: f64) {
        self.keep_held(series, counted, value, Span(1));
    }

    #[inline]
    pub fn keep_held(&mut self, series: usize, counted: &mut Quantile, value: f64, span: Span) {
        if !value.is_nan() {
            let previous = core::mem::replace(&mut self.latest[self.group + series], self.written);
            self.push(Linked { value: Weighted { key: key_of(value), weight: span.0 as u64 }, previous });
            counted.count += 1;
        }
    }

    /// The values of `series` that a window has `counted`. There are none if any of them is lost.
    pub fn gather(&mut self, series: usize, counted: Quantile) -> &mut [Weighted] {
        let mut number = self.latest[self.group + series];
        for place in 0..counted.count {
            let Some(linked) = self.get(number).filter(|_| place < self.window.len() as u64) else {
                self.lost += 1;
                return &mut [];
            };
            (self.window[place as usize], number) = (linked.value, linked.previous);
        }
        &mut self.window[..counted.count as usize]
    }

    /// Where the series of a group end. A table of another size has the group in another place.
    pub fn pass_group(&mut self, group: u32, tape: &mut Tape) {
        self.latest[group as usize * self.series..][..self.series].pass(tape);
    }
}

impl State for Values {
    /// The oldest first, so that a ring of any size can take them. Without a ring it has no state.
    fn pass(&mut self, tape: &mut Tape) {
        if self.ring.is_empty() {
            return;
        }
        let (count, mut first) = (tape.count(self.filled), self.written.wrapping_sub(self.filled as u64));
        first.pass(tape);
        if tape.is_loading() {
            (self.filled, self.written) = (0, first);
        }
        for place in 0..count as u64 {
            let mut linked = self.get(first.wrapping_add(place)).unwrap_or(Linked::NONE);
            pass!(tape, linked.value.key, linked.value.weight, linked.previous);
            if tape.is_loading() {
                self.push(linked);
            }
        }
        self.pass_group(0, tape);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{loaded, saved};

    fn with_room(room: usize) -> Values {
        Values::new(vec![Linked::NONE; room].leak(), vec![Weighted::NONE; room].leak(), vec![0; 2].leak())
    }

    #[test]
    fn a_weight_counts_as_so_many_equal_values() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (mut values, mut quantile, mut all) = (with_room(64), Quantile::EMPTY, Vec::new());
            let heaviest = rng.usize(1..4);
            for _ in 0..rng.usize(1..40) {
                let (value, weight) = (f64::from(rng.i8(-20..20)), rng.usize(1..=heaviest));
                values.of(1).keep_held(0, &mut quantile, value, Span(weight as i64));
                values.of(0).keep(
                    0,
                    &mut { Quantile::EMPTY },
                    if rng.u8(..9) == 0 { 99.0 } else { f64::NAN },
                );
                all.extend(std::iter::repeat_n(value, weight));
            }
            all.sort_by(f64::total_cmp);
            for share in [0.0, 0.125, 0.5, 0.875, 1.0] {
                let position = share * (all.len() - 1) as f64;
                let [low, high] = [position.floor(), position.ceil()].map(|place| all[place as usize]);
                quantile.rank(values.of(1).gather(0, quantile), share);
                assert_eq!(quantile.value(), low + (high - low) * position.fract());
            }
        }
    }

    #[test]
    fn a_window_that_lacks_a_value_has_no_result() {
        let (mut values, mut quantile) = (with_room(8), Quantile::EMPTY);
        (0..13).for_each(|value| values.keep(0, &mut quantile, value.into()));
        let state = saved(&mut values, 1024);
        for (room, count, wanted) in
            [(8, 8, Some(8.5)), (8, 9, None), (20, 9, None), (5, 5, Some(10.0)), (5, 6, None)]
        {
            let mut values = loaded(with_room(room), state.clone()).unwrap();
            quantile.rank(values.gather(0, Quantile { count, ..quantile }), 0.5);
            assert_eq!((crate::sql::known(quantile.value()), values.lost), (wanted, wanted.is_none().into()));
        }
    }
}
