//! `since(a, b, INTERVAL)` on [margins](crate::margin): b was true at some instant of the interval, and a has been ever since.
//!
//! With `HOLDS`, b keeps its value until the next tuple, and otherwise has it only at its own. A gap is a stretch in which
//! both are NULL. `once` and `historically` are made of it with b `ALONE`: their a is true, even in a gap. Time begins for
//! each with the first b that is not NULL.

use crate::margin::{Rank, both, either, in_a_gap};
use crate::{Span, State, Tape, Time, pass};

/// What a step needs of one, to tell of its changes between tuples.
pub trait Lapsing: State {
    fn take(&mut self, time: Time, a: f64, b: f64) -> f64;
    fn take_gap(&mut self, time: Time);
    /// When its value falls, unless a tuple comes first.
    fn expiry(&self) -> Time;
    /// Its value at a `time` that is no earlier than the latest tuple.
    fn at(&mut self, time: Time) -> f64;
    fn lost(&mut self) -> usize;
}

/// The last instant of a value that held from the tuple at `latest` until the one at `time`.
#[inline]
fn last_held(latest: Option<Time>, time: Time) -> Time {
    if latest == Some(time) { time } else { time - Span(1) }
}

/// Without an interval.
pub struct EverSince<const ALONE: bool>(Option<f64>);

impl<const ALONE: bool> EverSince<ALONE> {
    pub const NEW: Self = Self(None);

    #[inline]
    pub fn next(&mut self, a: f64, b: f64) -> f64 {
        let value = self.0.map_or(b, |before| either(b, both(a, before)));
        self.0 = (self.0.is_some() || !b.is_nan()).then_some(value);
        value
    }

    pub fn interrupt(&mut self) {
        let [a, b] = in_a_gap(ALONE);
        self.next(a, b);
    }
}

/// For margins that are all infinite. `INTERVAL` is in nanoseconds.
pub struct Since<const INTERVAL: i64, const HOLDS: bool, const ALONE: bool> {
    /// The last instant at which it is known to be true, and at which it may be, as far as the tuples so far go.
    until: [Time; 2],
    latest: Option<Time>,
}

impl<const INTERVAL: i64, const HOLDS: bool, const ALONE: bool> Since<INTERVAL, HOLDS, ALONE> {
    pub const NEW: Self = Self { until: [Time::MIN; 2], latest: None };

    #[inline]
    fn add(&mut self, time: Time, [a, b]: [f64; 2], holds: bool) {
        let reach = if holds { Time::NEVER } else { time + Span(INTERVAL) };
        let levels = [a, b].map(|margin| [margin > 0.0, margin > 0.0 || margin.is_nan()]);
        for (level, until) in self.until.iter_mut().enumerate() {
            let ended =
                if *until == Time::NEVER { last_held(self.latest, time) + Span(INTERVAL) } else { *until };
            let kept = if levels[0][level] { ended } else { Time::MIN };
            *until = if levels[1][level] { reach } else { kept };
        }
        self.latest = Some(time);
    }

    #[inline]
    pub fn next(&mut self, time: Time, a: f64, b: f64) -> f64 {
        if self.latest.is_none() && b.is_nan() {
            return b;
        }
        self.add(time, [a, b], HOLDS);
        self.at(time)
    }

    pub fn interrupt(&mut self, time: Time) {
        if self.latest.is_some() {
            self.add(time, in_a_gap(ALONE), true);
        }
    }
}

impl<const INTERVAL: i64, const HOLDS: bool, const ALONE: bool> Lapsing for Since<INTERVAL, HOLDS, ALONE> {
    #[inline]
    fn take(&mut self, time: Time, a: f64, b: f64) -> f64 {
        self.next(time, a, b)
    }

    fn take_gap(&mut self, time: Time) {
        self.interrupt(time);
    }

    #[inline]
    fn expiry(&self) -> Time {
        let is_ahead = |until: &Time| self.latest.is_some_and(|latest| *until >= latest);
        self.until.into_iter().find(is_ahead).map_or(Time::NEVER, Time::next)
    }

    #[inline]
    fn at(&mut self, time: Time) -> f64 {
        self.latest = Some(time);
        let otherwise = if time <= self.until[1] { f64::NAN } else { f64::NEG_INFINITY };
        if time <= self.until[0] { f64::INFINITY } else { otherwise }
    }

    fn lost(&mut self) -> usize {
        0
    }
}

/// An instant of b that may yet decide: the last at which it counts, and the lowest of b there and of a since.
#[derive(Clone, Copy)]
pub struct Candidate {
    until: Time,
    rank: Rank,
}

impl Candidate {
    pub const NONE: Self = Self { until: Time(0), rank: Rank::NULL };
}

/// How many of `0..count` pass a test that only some first ones do. It takes time by the logarithm of that number.
#[inline]
fn leading(count: usize, passes: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 1);
    while high <= count && passes(high - 1) {
        (low, high) = (high, 2 * high);
    }
    high = count.min(high - 1);
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

/// For any margins.
pub struct GradedSince<const HOLDS: bool, const ALONE: bool> {
    /// A ring. Each candidate is later and lower than the one before it.
    slots: &'static mut [Candidate],
    first: usize,
    count: usize,
    interval: Span,
    /// The time of the latest tuple or marker, once it has begun.
    latest: Option<Time>,
    /// Those that it had no room for.
    lost: usize,
}

impl<const HOLDS: bool, const ALONE: bool> GradedSince<HOLDS, ALONE> {
    pub fn new(slots: &'static mut [Candidate], interval: Span) -> Self {
        Self { slots, first: 0, count: 0, interval, latest: None, lost: 0 }
    }

    #[inline]
    fn slot(&self, place: usize) -> usize {
        let slot = self.first + place;
        if slot < self.slots.len() { slot } else { slot - self.slots.len() }
    }

    #[inline]
    fn get(&self, place: usize) -> Candidate {
        self.slots[self.slot(place)]
    }

    #[inline]
    fn drop_oldest(&mut self, count: usize) {
        (self.first, self.count) = (self.slot(count), self.count - count);
    }

    #[inline]
    fn push(&mut self, candidate: Candidate) {
        if self.count == self.slots.len() {
            self.drop_oldest(1);
            self.lost += 1;
        }
        self.slots[self.slot(self.count)] = candidate;
        self.count += 1;
    }

    #[inline]
    fn expire(&mut self, time: Time) {
        self.drop_oldest(leading(self.count, |place| self.get(place).until < time));
    }

    #[inline]
    fn add(&mut self, time: Time, [a, b]: [Rank; 2], holds: bool) {
        if let Some(newest) = self.count.checked_sub(1).map(|place| self.slot(place))
            && self.slots[newest].until == Time::NEVER
        {
            self.slots[newest].until = last_held(self.latest, time) + self.interval;
        }
        self.latest = Some(time);
        self.expire(time);
        if let high @ 1.. = leading(self.count, |place| self.get(place).rank >= a) {
            self.drop_oldest(high - 1);
            self.slots[self.first].rank = a;
        }
        self.count -= leading(self.count, |age| self.get(self.count - 1 - age).rank <= b);
        self.push(Candidate { until: if holds { Time::NEVER } else { time + self.interval }, rank: b });
    }

    #[inline]
    pub fn next(&mut self, time: Time, a: f64, b: f64) -> f64 {
        if self.latest.is_none() && b.is_nan() {
            return b;
        }
        self.add(time, [a, b].map(Rank::of), HOLDS);
        self.get(0).rank.margin()
    }

    pub fn interrupt(&mut self, time: Time) {
        if self.latest.is_some() {
            self.add(time, in_a_gap(ALONE).map(Rank::of), true);
        }
    }

    pub fn take_lost(&mut self) -> usize {
        core::mem::take(&mut self.lost)
    }
}

impl<const ALONE: bool> Lapsing for GradedSince<true, ALONE> {
    #[inline]
    fn take(&mut self, time: Time, a: f64, b: f64) -> f64 {
        self.next(time, a, b)
    }

    fn take_gap(&mut self, time: Time) {
        self.interrupt(time);
    }

    #[inline]
    fn expiry(&self) -> Time {
        if self.count > 0 { self.get(0).until.next() } else { Time::NEVER }
    }

    #[inline]
    fn at(&mut self, time: Time) -> f64 {
        self.expire(time);
        self.get(0).rank.margin()
    }

    fn lost(&mut self) -> usize {
        self.take_lost()
    }
}

impl<const HOLDS: bool, const ALONE: bool> State for GradedSince<HOLDS, ALONE> {
    /// The oldest first, so that a ring of any size can take them.
    fn pass(&mut self, tape: &mut Tape) {
        self.latest.pass(tape);
        let count = tape.count(self.count);
        if tape.is_loading() {
            self.count = 0;
        }
        for place in 0..count {
            let mut candidate = if tape.is_loading() { Candidate::NONE } else { self.get(place) };
            pass!(tape, candidate.until, candidate.rank);
            if tape.is_loading() {
                self.push(candidate);
            }
        }
    }
}

crate::state!([const ALONE: bool] EverSince<ALONE>: 0);
crate::state!([const INTERVAL: i64, const HOLDS: bool, const ALONE: bool] Since<INTERVAL, HOLDS, ALONE>: until, latest);
