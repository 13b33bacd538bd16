//! A ring across a hand-over. The writer has the tuples, and each reader its place among them.
//!
//! The new ring may be smaller than what waited in the old one. The rest is the writer's *spill*,
//! which it passes on before anything else.
//!
//! The new ring may also carry a column that the old one left out. That is NULL in all that was
//! under way, so a new reader begins only where the tuples are whole.
//!
//! A reader that was backfilled has read a copy of the ring. What it has left unread there is put
//! before the tuples that the ring still has.

use super::{End, Reader, Writer};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::{AtomicUsize, SharedI64, zero};
use crate::{Direction, Row, Span, State, Tape, Time, pass};

/// A time that begins as zero bytes, so that a ring takes no room in the executable's file.
struct SharedTime(SharedI64);

impl SharedTime {
    fn get(&self) -> Time {
        Time(self.0.load(Relaxed) ^ Time::MIN.0)
    }

    fn set(&self, time: Time) {
        self.0.store(time.0 ^ Time::MIN.0, Relaxed);
    }
}

/// What the writer tells its readers while states are passed.
pub(super) struct HandOver {
    spilled: AtomicUsize,
    /// Of all tuples that the writer's step has written or holds.
    latest: SharedTime,
    whole_from: SharedTime,
}

impl HandOver {
    pub(super) const fn new() -> Self {
        Self { spilled: AtomicUsize::new(0), latest: SharedTime(zero()), whole_from: SharedTime(zero()) }
    }
}

crate::state!(End: last, until, broken);

impl<T: Row> Writer<T> {
    /// Moves as much of the spill into the ring as fits. Until that is all, a turn writes nothing else.
    #[cold]
    pub(super) fn refill(&mut self) {
        let quota = core::mem::replace(&mut self.quota, super::Quota::UNLIMITED);
        while let [first, rest @ ..] = self.spill
            && self.push(*first)
        {
            self.spill = rest;
        }
        (self.quota, self.blocked) = (quota, false);
        if !self.spill.is_empty() {
            self.quota.left = 0;
        }
    }

    #[cfg(feature = "std")]
    fn load_spill(&mut self, count: usize, tape: &mut Tape) {
        let spill = vec![crate::Tuple::default(); count].leak();
        spill.pass(tape);
        self.spill = spill;
    }

    /// A copy ends with the same tuples, unless it depends on where its input began. Even then they stay in order.
    #[cfg(feature = "std")]
    fn extend_spill(&mut self, copy: &[crate::Tuple<T>]) {
        let next = self.spill.first().map_or(self.cursor.progress, |tuple| tuple.time);
        let earlier = &copy[..copy.len().saturating_sub(self.spill.len())];
        if let earlier @ [_, ..] = &earlier[..earlier.partition_point(|tuple| tuple.time <= next)] {
            self.spill = [earlier, self.spill].concat().leak();
        }
    }

    #[cfg(not(feature = "std"))]
    fn extend_spill(&mut self, _copy: &[crate::Tuple<T>]) {}

    #[cfg(not(feature = "std"))]
    fn load_spill(&mut self, count: usize, tape: &mut Tape) {
        tape.require(count == 0, "more tuples wait behind it than its ring now holds");
    }
}

/// The tuples that some reader has not read.
pub trait Backlog {
    /// What is loaded before the writer's own state is taken as that of a copy.
    fn pass_tuples(&mut self, tape: &mut Tape);
}

impl<T: Row> Backlog for Writer<T> {
    fn pass_tuples(&mut self, tape: &mut Tape) {
        self.cursor.refresh();
        let count = tape.count(self.fill() + self.spill.len());
        if tape.is_loading() {
            self.load_spill(count, tape);
        } else {
            let in_ring = (0..self.fill()).rev().map(|age| self.written_before(age));
            in_ring.chain(self.spill.iter().copied()).for_each(|mut tuple| tuple.pass(tape));
        }
    }
}

impl<T: Row> State for Writer<T> {
    fn pass(&mut self, tape: &mut Tape) {
        let (copy, mut start) = (self.spill, self.cursor.start());
        self.pass_tuples(tape);
        pass!(tape, start, self.cursor.progress, self.cursor.end, self.whole_from);
        if tape.is_loading() {
            self.extend_spill(copy);
            self.refill();
        }
        let latest = tape.latest.max(self.cursor.progress);
        if let Some(hindsight) = tape.widening.filter(|_| latest.max(tape.reach) > Time::MIN) {
            self.whole_from = self.whole_from.max(latest.max(tape.reach).next() + hindsight);
        }
        self.whole_from = self.whole_from.max(tape.begins);
        self.hand_over.latest.set(latest);
        self.hand_over.whole_from.set(self.whole_from);
        self.set_start(start);
        self.finish();
        self.hand_over.spilled.store(self.spill.len(), Relaxed);
    }
}

impl<T: Row> Reader<T> {
    /// Passes over the tuples of the spill that it had read before the hand-over.
    #[cold]
    pub(super) fn skip_ahead(&mut self) {
        let count = self.skip.min(self.cursor.unread);
        self.cursor.consume(count);
        self.cursor.release();
        self.skip -= count;
    }

    #[cold]
    pub(super) fn skip_early(&mut self) {
        while !self.is_empty() && self.progress() < self.not_before {
            self.cursor.consume(1);
        }
        self.cursor.release();
        self.is_early = self.progress() < self.not_before;
    }
}

impl<T: Row> State for Reader<T> {
    /// Its writer has to pass first.
    fn pass(&mut self, tape: &mut Tape) {
        self.refresh();
        let all = self.cursor.unread + self.hand_over.spilled.load(Relaxed);
        let mut unread = if tape.direction == Direction::Fresh { 0 } else { all - self.skip };
        if tape.is_backfilled && !tape.is_loading() {
            self.not_before = self.not_before.max(self.progress()).max(tape.begins);
        }
        pass!(tape, unread, self.not_before);
        if tape.direction == Direction::Fresh {
            tape.begins = tape.begins.max(self.hand_over.whole_from.get());
            self.not_before = self.cursor.progress.max(tape.begins);
            // What is known about time waits behind the spill.
            tape.require(
                all == self.cursor.unread,
                "it is new, and its input has a backlog; try again later",
            );
        }
        self.is_early = self.not_before > Time::MIN;
        tape.reach = tape.reach.max(self.hand_over.latest.get()).max(self.hand_over.whole_from.get());
        tape.require(unread <= all || tape.is_backfilled, "its input is not the one that it had");
        self.skip = all.saturating_sub(unread);
        self.skip_ahead();
        if let Some(credit) = self.credit.as_mut().filter(|_| tape.now != Time::MIN) {
            credit.free_before = tape.now + Span(credit.first.0.max(1));
        }
    }
}
