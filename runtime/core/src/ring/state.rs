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
use crate::hosted::Hosted;
use crate::{Direction, Row, Span, State, Tape, Time, Tuple, pass};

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

/// What a writer has of a hand-over.
pub(super) struct Spill<T: 'static> {
    /// Those that have had no room yet.
    tuples: &'static [Tuple<T>],
    /// Earlier tuples may lack a column that a hand-over has added.
    whole_from: Time,
    shared: &'static HandOver,
}

impl<T> Spill<T> {
    pub(super) fn new(shared: &'static HandOver) -> Self {
        Self { tuples: &[], whole_from: Time::MIN, shared }
    }
}

/// Where a reader has joined its stream.
#[derive(Clone, Copy)]
pub(super) struct Joined {
    /// The stream begins here for a reader that has joined it in the middle.
    pub not_before: Time,
    /// Whether tuples from before that may yet come, which it passes over.
    pub is_early: bool,
    /// The tuples of the spill that it had read before the hand-over.
    pub skip: usize,
    pub shared: &'static HandOver,
}

impl Joined {
    pub(super) fn new(shared: &'static HandOver) -> Self {
        Self { not_before: Time::MIN, is_early: false, skip: 0, shared }
    }
}

const NO_HAND_OVER: &str = "a library hands nothing over";

crate::state!(End: last, until, broken);

impl<T: Row> Writer<T> {
    #[inline]
    pub(super) fn spilled(&self) -> &'static [Tuple<T>] {
        self.spill.get().map_or(&[], |spill| spill.tuples)
    }

    fn set_spilled(&mut self, tuples: &'static [Tuple<T>]) {
        self.spill = self.spill.map(|spill| Spill { tuples, ..*spill });
    }

    /// Moves as much of the spill into the ring as fits. Until that is all, a turn writes nothing else.
    #[cold]
    pub(super) fn refill(&mut self) {
        let quota = core::mem::replace(&mut self.quota, super::Quota::UNLIMITED);
        while let [first, rest @ ..] = self.spilled()
            && self.push(*first)
        {
            self.set_spilled(rest);
        }
        (self.quota, self.blocked) = (quota, false);
        if self.is_spilling() {
            self.quota.left = 0;
        }
    }

    #[cfg(feature = "std")]
    fn load_spill(&mut self, count: usize, tape: &mut Tape) {
        let spill = vec![Tuple::default(); count].leak();
        spill.pass(tape);
        self.set_spilled(spill);
    }

    /// A copy ends with the same tuples, unless it depends on where its input began. Even then they stay in order.
    #[cfg(feature = "std")]
    fn extend_spill(&mut self, copy: &[Tuple<T>]) {
        let spill = self.spilled();
        let next = spill.first().map_or(self.cursor.progress, |tuple| tuple.time);
        let earlier = &copy[..copy.len().saturating_sub(spill.len())];
        if let earlier @ [_, ..] = &earlier[..earlier.partition_point(|tuple| tuple.time <= next)] {
            self.set_spilled([earlier, spill].concat().leak());
        }
    }

    #[cfg(not(feature = "std"))]
    fn extend_spill(&mut self, _copy: &[Tuple<T>]) {}

    #[cfg(not(feature = "std"))]
    fn load_spill(&mut self, _count: usize, tape: &mut Tape) {
        tape.require(false, NO_HAND_OVER);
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
        let count = tape.count(self.fill() + self.spilled().len());
        if tape.is_loading() {
            self.load_spill(count, tape);
        } else {
            let in_ring = (0..self.fill()).rev().map(|age| self.written_before(age));
            in_ring.chain(self.spilled().iter().copied()).for_each(|mut tuple| tuple.pass(tape));
        }
    }
}

impl<T: Row> State for Writer<T> {
    fn pass(&mut self, tape: &mut Tape) {
        let Some(&Spill { tuples: copy, mut whole_from, shared }) = self.spill.get() else {
            tape.require(false, NO_HAND_OVER);
            return;
        };
        let mut start = self.cursor.start();
        self.pass_tuples(tape);
        pass!(tape, start, self.cursor.progress, self.cursor.end, whole_from);
        if tape.is_loading() {
            self.extend_spill(copy);
            self.refill();
        }
        let latest = tape.latest.max(self.cursor.progress);
        if let Some(hindsight) = tape.widening.filter(|_| latest.max(tape.reach) > Time::MIN) {
            whole_from = whole_from.max(latest.max(tape.reach).next() + hindsight);
        }
        whole_from = whole_from.max(tape.begins);
        self.spill = self.spill.map(|spill| Spill { whole_from, ..*spill });
        shared.latest.set(latest);
        shared.whole_from.set(whole_from);
        self.set_start(start);
        self.finish();
        shared.spilled.store(self.spilled().len(), Relaxed);
    }
}

impl<T: Row> Reader<T> {
    /// Passes over the tuples of the spill that it had read before the hand-over.
    #[cold]
    pub(super) fn skip_ahead(&mut self) {
        let Some(Joined { skip, .. }) = self.joined.get_mut() else { return };
        let count = self.cursor.unread.min(*skip);
        self.cursor.consume(count);
        self.cursor.release();
        *skip -= count;
    }

    #[cold]
    pub(super) fn skip_early(&mut self) {
        let Some(&joined @ Joined { not_before, is_early: true, .. }) = self.joined.get() else { return };
        while !self.is_empty() && self.progress() < not_before {
            self.cursor.consume(1);
        }
        self.cursor.release();
        self.joined = Hosted::new(Joined { is_early: self.progress() < not_before, ..joined });
    }
}

impl<T: Row> State for Reader<T> {
    /// Its writer has to pass first.
    fn pass(&mut self, tape: &mut Tape) {
        let Some(&Joined { mut not_before, skip, shared, .. }) = self.joined.get() else {
            tape.require(false, NO_HAND_OVER);
            return;
        };
        self.refresh();
        let all = self.cursor.unread + shared.spilled.load(Relaxed);
        let mut unread = if tape.direction == Direction::Fresh { 0 } else { all - skip };
        if tape.is_backfilled && !tape.is_loading() {
            not_before = not_before.max(self.progress()).max(tape.begins);
        }
        pass!(tape, unread, not_before);
        if tape.direction == Direction::Fresh {
            tape.begins = tape.begins.max(shared.whole_from.get());
            not_before = self.cursor.progress.max(tape.begins);
            // What is known about time waits behind the spill.
            tape.require(
                all == self.cursor.unread,
                "it is new, and its input has a backlog; try again later",
            );
        }
        tape.reach = tape.reach.max(shared.latest.get()).max(shared.whole_from.get());
        tape.require(unread <= all || tape.is_backfilled, "its input is not the one that it had");
        let (is_early, skip) = (not_before > Time::MIN, all.saturating_sub(unread));
        self.joined = Hosted::new(Joined { not_before, is_early, skip, shared });
        self.skip_ahead();
        if let Some(credit) = self.credit_mut().filter(|_| tape.now != Time::MIN) {
            credit.free_before = tape.now + Span(credit.first.0.max(1));
        }
    }
}
