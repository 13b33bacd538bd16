//! Puts tuples that are at most `disorder` out of place back in order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::state::pass;
use crate::{Row, Span, State, Tape, Time, Tuple};

struct Waiting<T> {
    tuple: Tuple<T>,
    /// Keeps equal timestamps in their order of arrival.
    arrival: u64,
}

impl<T> Ord for Waiting<T> {
    /// Reversed, so that the heap's top is the earliest.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.tuple.time, other.arrival).cmp(&(self.tuple.time, self.arrival))
    }
}

impl<T> PartialOrd for Waiting<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Waiting<T> {
    fn eq(&self, other: &Self) -> bool {
        self.arrival == other.arrival
    }
}

impl<T> Eq for Waiting<T> {}

pub enum Admission {
    /// Nothing earlier can come: the caller passes the tuple on.
    InOrder,
    /// The tuple waits here.
    Kept,
    /// It is this far behind the newest, which is more than allowed.
    Late(Span),
    /// It is in time, but later ones had to leave for want of room.
    Lost,
}

pub struct Reorder<T> {
    disorder: Span,
    capacity: usize,
    waiting: BinaryHeap<Waiting<T>>,
    arrivals: u64,
    newest: Time,
    released: Time,
}

impl<T: Row> State for Reorder<T> {
    fn pass(&mut self, tape: &mut Tape) {
        let mut waiting: Vec<_> =
            self.waiting.drain().map(|waiting| (waiting.tuple, waiting.arrival)).collect();
        pass!(tape, waiting, self.arrivals, self.newest, self.released);
        self.waiting.extend(waiting.into_iter().map(|(tuple, arrival)| Waiting { tuple, arrival }));
    }
}

impl<T: Copy> Reorder<T> {
    pub fn new(disorder: Span, capacity: usize) -> Self {
        let waiting = BinaryHeap::with_capacity(capacity + 1);
        Self { disorder, capacity, waiting, arrivals: 0, newest: Time::DAWN, released: Time::DAWN }
    }

    pub fn newest(&self) -> Time {
        self.newest
    }

    /// Goes on as if a tuple of `time` had come.
    pub fn advance(&mut self, time: Time) {
        self.newest = self.newest.max(time);
    }

    /// No tuple that is earlier will be admitted, or still waits.
    pub fn progress(&self) -> Time {
        let admissible = self.newest - self.disorder;
        self.waiting.peek().map_or(admissible, |first| first.tuple.time.min(admissible))
    }

    /// Call it only once `pop` has nothing to give.
    #[inline]
    pub fn admit(&mut self, tuple: &Tuple<T>) -> Admission {
        if tuple.time < self.newest - self.disorder {
            return Admission::Late(self.newest - tuple.time);
        }
        self.newest = self.newest.max(tuple.time);
        if self.disorder == Span::ZERO {
            return Admission::InOrder;
        }
        if tuple.time < self.released {
            return Admission::Lost;
        }
        self.arrivals += 1;
        self.waiting.push(Waiting { tuple: *tuple, arrival: self.arrivals });
        Admission::Kept
    }

    /// The earliest tuple, if its wait is over. When room runs out it leaves early, which loses
    /// nothing unless a tuple then comes that belongs before it.
    #[inline]
    pub fn pop(&mut self, input_ended: bool) -> Option<Tuple<T>> {
        let first = self.waiting.peek()?.tuple.time;
        if !input_ended && first > self.newest - self.disorder && self.waiting.len() <= self.capacity {
            return None;
        }
        self.released = first;
        self.waiting.pop().map(|waiting| waiting.tuple)
    }
}
