//! A reading end of a ring.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use super::cursor::ReadCursor;
use super::run::Unread;
use super::state::Joined;
use super::{End, Pace, Quota};
use crate::atomic::{AtomicUsize, Ordering};
use crate::hosted::Hosted;
use crate::{Block, Row, Span, Ticks, Time, Tuple};

/// What the average rate allows a reader.
#[derive(Clone, Copy)]
pub(super) struct Credit {
    tuples: u128,
    turns: u128,
    /// In `0..turns`.
    fraction: u128,
    /// The earliest that the schedule has the stream's first tuple, from its own beginning.
    pub first: Span,
    /// After a hand-over, earlier tuples are none of the schedule's, and are taken beside its share.
    pub free_before: Time,
    /// How many of those the current turn has been granted.
    granted: usize,
}

impl Credit {
    fn earn(&mut self) -> usize {
        let earned = self.fraction + self.tuples;
        self.fraction = earned % self.turns;
        (earned / self.turns) as usize
    }
}

pub struct Reader<T> {
    pub(super) slots: NonNull<[Tuple<T>]>,
    /// One for each slot, or none.
    pub(super) rows: NonNull<[T]>,
    pub(super) run: Unread<'static>,
    /// The count of the readers that take blocks, unless this is one of them.
    pub(super) takers: Option<&'static AtomicUsize>,
    pub(super) cursor: ReadCursor<'static>,
    pub(super) quota: Quota,
    pub(super) credit: Hosted<Option<Credit>>,
    /// Whether its quota has no headroom.
    pub(super) is_lean: bool,
    pub(super) joined: Hosted<Joined>,
}

// SAFETY: the slots are static, and the writer leaves alone those that this end may read.
unsafe impl<T: Sync> Send for Reader<T> {}

impl<T: Row> Reader<T> {
    /// Limits a periodic turn to `tuples`.
    pub fn quota(mut self, tuples: usize) -> Self {
        self.quota.per_turn = tuples;
        self
    }

    /// The same without headroom, which would never work off a backlog. So a turn that finds the
    /// ring full, as it is only after a breach, may empty it.
    pub fn lean_quota(self, tuples: usize) -> Self {
        Self { is_lean: true, ..self.quota(tuples) }
    }

    /// Under the average rate: periodic turns take `tuples` in every `turns`, evenly. What a turn
    /// does not take is added to the next, which is how a task catches up after an empty ring.
    #[cfg(feature = "std")]
    pub fn steady(mut self, tuples: u128, turns: u128, first: Span) -> Self {
        let credit = Credit { tuples, turns, fraction: 0, first, free_before: Time::MIN, granted: 0 };
        self.credit = Hosted::new(Some(credit));
        (self.quota.left, self.is_lean) = (0, true);
        self
    }

    /// Passes over all before `time`.
    #[cfg(feature = "std")]
    pub fn beginning_at(self, time: Time) -> Self {
        let joined =
            self.joined.map(|joined| Joined { not_before: time, is_early: time > Time::MIN, ..*joined });
        Self { joined, ..self }
    }

    #[inline]
    fn credit(&self) -> Option<&Credit> {
        self.credit.get()?.as_ref()
    }

    #[inline]
    pub(super) fn credit_mut(&mut self) -> Option<&mut Credit> {
        self.credit.get_mut()?.as_mut()
    }

    /// Whether it has tuples to pass over, or may get some.
    #[inline]
    fn is_joining(&self) -> bool {
        self.joined.get().is_some_and(|joined| joined.skip > 0 || joined.is_early)
    }

    /// Lets the writer give it blocks. From then on `tuples` ends where one begins, and `peek` shows none of it.
    pub fn taking_blocks(mut self) -> Self {
        if let Some(takers) = self.takers.take() {
            takers.fetch_add(1, Ordering::Relaxed);
        }
        self
    }

    /// What a periodic turn takes at most, with headroom.
    pub fn most_in_a_turn(&self) -> usize {
        let steady = |credit: &Credit| (5 * credit.tuples).div_ceil(4 * credit.turns) as usize + 1;
        self.credit().map_or(self.quota.per_turn, steady)
    }

    #[inline]
    pub(super) fn refresh(&mut self) {
        self.cursor.refresh();
        if T::IN_BLOCKS && !self.rows.is_empty() {
            self.run.refresh(self.cursor.tail);
        }
    }

    #[inline]
    pub fn begin(&mut self, pace: Pace) {
        self.refresh();
        if self.is_joining() {
            self.skip_ahead();
            self.skip_early();
        }
        match self.credit.get_mut().and_then(Option::as_mut) {
            Some(credit) if pace == Pace::Periodic => {
                (self.quota.left, self.quota.used) = (self.quota.left.saturating_add(credit.earn()), 0);
            }
            Some(_) if pace == Pace::Extra => self.quota.used = 0,
            _ => self.quota.renew(pace),
        }
        if matches!(pace, Pace::Periodic | Pace::Extra)
            && self.credit().is_some_and(|credit| credit.free_before != Time::MIN)
        {
            self.grant();
        }
        if self.is_lean && self.cursor.unread == self.slots.len() {
            self.quota.left = self.quota.left.max(self.cursor.unread);
        }
        if let Some(newest) = self.cursor.unread.checked_sub(1) {
            self.cursor.progress = self.cursor.progress.max(self.time_at(newest));
        }
    }

    #[inline]
    fn ticks_at(&self, offset: usize) -> Option<(Ticks, usize)> {
        if T::IN_BLOCKS { self.run.ticks_at(self.cursor.tail.wrapping_add(offset)) } else { None }
    }

    #[inline]
    fn before_run(&self) -> usize {
        if T::IN_BLOCKS { self.run.tuples_before(self.cursor.tail) } else { usize::MAX }
    }

    /// The timestamp of the unread tuple that `offset` others come before.
    #[inline]
    fn time_at(&self, offset: usize) -> Time {
        assert!(offset < self.cursor.unread);
        match self.ticks_at(offset) {
            Some((ticks, _)) => ticks.time(),
            None => self.published(self.cursor.slot_at(offset), 1)[0].time,
        }
    }

    /// Adds the tuples from before the schedule to the quota, each once.
    #[cold]
    fn grant(&mut self) {
        let limit = self.credit().map_or(Time::MIN, |credit| credit.free_before);
        let free = (0..self.cursor.unread).take_while(|&offset| self.time_at(offset) < limit).count();
        let Some(Some(credit)) = self.credit.get_mut() else { return };
        self.quota.left = self.quota.left.saturating_add(free.saturating_sub(credit.granted));
        credit.granted = free;
        if free == 0 && self.cursor.unread > 0 {
            credit.free_before = Time::MIN;
        }
    }

    /// Whether the periodic turn that just began found less than is due, before the end of input.
    pub fn is_starved(&self) -> bool {
        self.credit().is_some() && self.cursor.unread < self.quota.left && self.cursor.end.is_none()
    }

    /// Frees what the turn consumed, and returns how many tuples that was.
    #[inline]
    pub fn finish(&mut self) -> usize {
        self.cursor.release();
        if let Some(Some(credit)) = self.credit.get_mut() {
            credit.granted = credit.granted.saturating_sub(self.quota.used);
        }
        core::mem::take(&mut self.quota.used)
    }

    #[inline]
    fn published(&self, slot: usize, count: usize) -> &[Tuple<T>] {
        debug_assert!(slot + count <= self.slots.len() && count <= self.cursor.unread);
        // SAFETY: callers name unread slots, without wrapping. The writer published them, and
        // keeps off until they are consumed and released, which ends this borrow.
        unsafe { core::slice::from_raw_parts(self.slots.cast::<Tuple<T>>().as_ptr().add(slot), count) }
    }

    /// How many contiguous slots this turn may take.
    #[inline]
    fn allowed(&self) -> usize {
        self.cursor.unread.min(self.quota.left).min(self.slots.len() - self.cursor.slot)
    }

    /// The next contiguous tuples that this turn may take.
    #[inline]
    pub fn tuples(&self) -> &[Tuple<T>] {
        self.published(self.cursor.slot, self.allowed().min(self.before_run()))
    }

    /// The same where they are in a block, which is never empty.
    #[inline]
    pub fn block(&self) -> Option<Block<'_, T>> {
        let (ticks, left) = self.ticks_at(0)?;
        let (slot, count) = (self.cursor.slot, self.allowed().min(left));
        // SAFETY: as in `published`. Only a ring with a row for each slot has a run.
        let rows = unsafe { core::slice::from_raw_parts(self.rows.cast::<T>().as_ptr().add(slot), count) };
        (count > 0).then_some(Block { ticks, rows })
    }

    /// The next tuple, even if this turn may not take it.
    #[inline]
    pub fn peek(&self) -> Option<&Tuple<T>> {
        let count = self.cursor.unread.min(1).min(self.before_run());
        self.published(self.cursor.slot, count).first()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.cursor.unread == 0
    }

    /// Whether this turn may take a tuple or a block.
    #[inline]
    pub fn has_more(&self) -> bool {
        self.allowed() > 0
    }

    /// Whether it has read all of a stream that is under way, and would take whatever comes next.
    #[inline]
    pub fn is_clear(&self) -> bool {
        self.is_empty() && !self.is_joining() && self.cursor.start != Time::NEVER
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.cursor.consume(count);
        self.quota.charge(count);
    }

    /// Takes the next tuple, if this turn may and it is not later than `time`.
    #[inline]
    pub fn pop_until(&mut self, time: Time) -> Option<Tuple<T>> {
        let tuple = *self.tuples().first().filter(|tuple| tuple.time <= time)?;
        self.consume(1);
        Some(tuple)
    }

    /// Drops all that this turn may take, and returns how many tuples that was.
    pub fn discard(&mut self) -> usize {
        let count = self.cursor.unread.min(self.quota.left);
        self.consume(count);
        count
    }

    /// Nothing earlier is left to read. Once the stream has ended: the time at which it stopped.
    #[inline]
    pub fn progress(&self) -> Time {
        if self.is_empty() { self.cursor.progress } else { self.time_at(0) }
    }

    /// The same, but once the stream has ended in order: how long its last value holds.
    #[inline]
    pub fn held_until(&self) -> Time {
        self.end().filter(|end| !end.broken).map_or(self.progress(), |end| end.until)
    }

    /// How far the stream reaches with all its unread tuples, and whether it ends there.
    #[inline]
    pub fn outlook(&self) -> (Time, bool) {
        (self.cursor.progress, self.cursor.end.is_some())
    }

    /// The earliest time that the next tuple can have: `Time::NEVER` if there will be none.
    #[inline]
    pub fn upcoming(&self) -> Time {
        if self.end().is_some() { Time::NEVER } else { self.progress() }
    }

    /// The first tuple of the stream's source. `Time::NEVER` while unknown, or if it had none.
    #[inline]
    pub fn start(&self) -> Time {
        self.joined.get().map_or(self.cursor.start, |joined| self.cursor.start.max(joined.not_before))
    }

    /// Set once the stream is closed and read to its end.
    #[inline]
    pub fn end(&self) -> Option<End> {
        if self.cursor.unread == 0 { self.cursor.end } else { None }
    }
}
