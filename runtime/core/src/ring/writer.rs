//! The writing end of a ring.
#![allow(unsafe_code)]

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, fence};

use super::cursor::WriteCursor;
use super::run::Written;
use super::state::Spill;
use super::{End, Pace, Quota, Reader};
use crate::atomic::{AtomicUsize, Ordering};
use crate::hosted::Hosted;
use crate::{Row, Ticks, Time, Tuple};

pub struct Writer<T: 'static> {
    pub(super) slots: NonNull<[Tuple<T>]>,
    /// One for each slot, or none.
    pub(super) rows: NonNull<[T]>,
    pub(super) run: Written<'static>,
    /// How many readers take blocks, and how many there are.
    pub(super) takers: (&'static AtomicUsize, usize),
    pub(super) cursor: WriteCursor<'static>,
    pub(super) quota: Quota,
    pub(super) blocked: bool,
    pub(super) pace: Pace,
    pub(super) spill: Hosted<Spill<T>>,
    pub(super) is_writing: Hosted<&'static AtomicBool>,
}

// SAFETY: the slots are static, and the cursor gives this end sole use of those that it touches.
unsafe impl<T: Send + Sync> Send for Writer<T> {}

impl<T: Row> Writer<T> {
    /// Limits a periodic turn to `tuples`.
    pub fn quota(mut self, tuples: usize) -> Self {
        self.quota.per_turn = tuples;
        self
    }

    pub fn most_in_a_turn(&self) -> usize {
        self.quota.per_turn
    }

    #[inline]
    pub fn begin(&mut self, pace: Pace) {
        if let Some(is_writing) = self.is_writing.get() {
            is_writing.store(true, Ordering::Relaxed);
            fence(Ordering::Release);
        }
        self.cursor.refresh();
        if T::IN_BLOCKS {
            self.run.release(self.cursor.head.wrapping_sub(self.fill()));
        }
        self.quota.renew(pace);
        (self.blocked, self.pace) = (false, pace);
        if self.is_spilling() {
            self.refill();
        }
    }

    #[inline]
    pub fn pace(&self) -> Pace {
        self.pace
    }

    /// The tuples that this turn wrote.
    pub fn written(&self) -> usize {
        self.quota.used
    }

    /// The slots that are in use, as far as this turn has seen.
    #[inline]
    pub fn fill(&self) -> usize {
        self.slots.len() - self.cursor.free
    }

    /// The tuple that `age` others have been written after, of those that are in use.
    pub(super) fn written_before(&self, age: usize) -> Tuple<T> {
        let slot = (self.cursor.slot + self.slots.len() - 1 - age) % self.slots.len();
        match self.run.ticks_at(self.cursor.head.wrapping_sub(1 + age)).filter(|_| T::IN_BLOCKS) {
            // SAFETY: a ring with a run has a row for each slot. They are initialised, and only this end writes them.
            Some(ticks) => Tuple::new(ticks.time(), unsafe { self.rows.cast::<T>().add(slot).read() }),
            // SAFETY: the slot is within the slots, which are initialised, and only this end writes them.
            None => unsafe { self.slots.cast::<Tuple<T>>().add(slot).read() },
        }
    }

    /// How many more tuples would make it half full.
    #[inline]
    pub fn room_to_half(&self) -> usize {
        (self.slots.len() / 2).saturating_sub(self.fill())
    }

    /// Publishes the turn. Returns whether readers have anything new.
    #[inline]
    pub fn finish(&mut self) -> bool {
        let has_news = if self.is_spilling() { self.cursor.publish_tuples() } else { self.cursor.publish() };
        self.is_writing.map(|is_writing| is_writing.store(false, Ordering::Release));
        has_news
    }

    /// Whether this turn wanted a slot and found the ring full.
    pub fn was_blocked(&self) -> bool {
        self.blocked
    }

    /// Ask only with a tuple to write: a refusal for want of slots counts as a full ring.
    #[inline]
    pub fn has_room(&mut self) -> bool {
        if self.cursor.free == 0 && self.quota.left > 0 {
            self.cursor.refresh();
            self.blocked = self.cursor.free == 0;
        }
        self.cursor.free > 0 && self.quota.left > 0
    }

    /// How many tuples it is known to have room for in this turn.
    #[inline]
    pub fn room(&self) -> usize {
        self.cursor.free.min(self.quota.left)
    }

    /// The first of the contiguous slots that this turn may write, and their number.
    #[inline]
    fn vacancy(&mut self) -> (usize, usize) {
        self.has_room();
        let slot = self.cursor.slot;
        (slot, self.room().min(self.slots.len() - slot))
    }

    /// Contiguous slots to fill and then `commit`. Empty if and only if there is no room.
    #[inline]
    pub fn vacant(&mut self) -> &mut [Tuple<T>] {
        let (slot, count) = self.vacancy();
        // SAFETY: `slot + count` is within the slots, which are initialised. Every reader has
        // released these, and none sees them before `commit`, which ends this borrow.
        unsafe { core::slice::from_raw_parts_mut(self.slots.cast::<Tuple<T>>().as_ptr().add(slot), count) }
    }

    #[inline]
    pub fn commit(&mut self, count: usize) {
        self.cursor.commit(count);
        self.quota.charge(count);
    }

    /// Whether it can take blocks at all. A calibration has tuples, which cost more.
    #[inline]
    pub fn takes_blocks(&self) -> bool {
        let (takers, readers) = self.takers;
        T::IN_BLOCKS
            && !self.rows.is_empty()
            && self.pace != Pace::Exhaustive
            && takers.load(Ordering::Relaxed) == readers
    }

    /// The instants that follow its latest block, unless it has written a tuple since.
    #[inline]
    pub fn ticks(&self) -> Option<Ticks> {
        self.run.next(self.cursor.head)
    }

    /// As `vacant`, for samples at `ticks`. `None` if those have to be written as tuples.
    #[inline]
    pub fn vacant_rows(&mut self, ticks: &Ticks) -> Option<&mut [T]> {
        (self.takes_blocks() && self.run.admits(self.cursor.head, ticks)).then(|| {
            let (slot, count) = self.vacancy();
            // SAFETY: as in `vacant`, since there is a row for each slot.
            unsafe { core::slice::from_raw_parts_mut(self.rows.cast::<T>().as_ptr().add(slot), count) }
        })
    }

    /// Commits rows of `vacant_rows(ticks)`, and moves `ticks` past them.
    #[inline]
    pub fn commit_rows(&mut self, ticks: &mut Ticks, count: usize) {
        if count > 0 {
            assert!(self.takes_blocks());
            *ticks = self.run.extend(self.cursor.head, *ticks, count);
            self.commit(count);
        }
    }

    /// Returns false, and writes nothing, if there is no room.
    #[inline]
    #[must_use]
    pub fn push(&mut self, tuple: Tuple<T>) -> bool {
        let Some(slot) = self.vacant().first_mut() else { return false };
        // Field by field: copying the whole would wait for the stores that have just made it.
        (slot.time, slot.kind, slot.row) = (tuple.time, tuple.kind, tuple.row);
        self.commit(1);
        true
    }

    /// Charges the quota for work that gave no tuple. Returns false if it is used up.
    #[inline]
    #[must_use]
    pub fn spend(&mut self) -> bool {
        let has_quota = self.quota.left.checked_sub(1).map(|left| self.quota.left = left).is_some();
        // A board's calibration measures that work as a tuple's. A run's report counts only those that were written.
        self.quota.used += usize::from(has_quota && !crate::hosted::HOSTED);
        has_quota
    }

    /// Says when the stream's source began. Call it before the first tuple or progress.
    #[inline]
    pub fn set_start(&mut self, start: Time) {
        self.cursor.set_start(start);
    }

    /// Promises that nothing earlier than `progress` will follow.
    #[inline]
    pub fn advance(&mut self, progress: Time) {
        self.cursor.progress = self.cursor.progress.max(progress);
    }

    #[inline]
    pub fn progress(&self) -> Time {
        self.cursor.progress
    }

    pub fn close(&mut self, end: End) {
        self.cursor.end.get_or_insert(End { until: end.until.max(self.cursor.progress), ..end });
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.cursor.end.is_some()
    }

    /// Whether tuples from before a hand-over still wait for room.
    #[inline]
    pub fn is_spilling(&self) -> bool {
        !self.spilled().is_empty()
    }

    /// Whether its readers will next get what it writes next.
    #[inline]
    pub fn is_open(&self) -> bool {
        !self.is_closed() && !self.is_spilling()
    }

    /// Whether it is closed, and its readers have been given everything.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.is_closed() && !self.is_spilling()
    }

    /// Passes on what `input` knows about time, for an operator that keeps timestamps.
    #[inline]
    pub fn follow<I: Row>(&mut self, input: &Reader<I>) {
        self.set_start(input.start());
        self.advance(input.progress());
        if let Some(end) = input.end() {
            self.close(end);
        }
    }
}
