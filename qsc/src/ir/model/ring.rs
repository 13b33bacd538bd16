//! The two ends of a ring, with their quotas. A simulated ring is never full: it grows, and the
//! machine counts an overflow, so that one fault does not hide the next.

use std::collections::VecDeque;

use super::clock::Time;
use crate::ir::Take;

/// All that timing depends on.
#[derive(Clone, Copy, Debug)]
pub struct Tuple {
    pub time: Time,
    pub is_gap: bool,
    /// Whether a temporal function has added it.
    pub is_repeated: bool,
}

impl Tuple {
    pub fn row(time: Time) -> Self {
        Self { time, is_gap: false, is_repeated: false }
    }

    pub fn gap(time: Time) -> Self {
        Self { is_gap: true, ..Self::row(time) }
    }
}

pub struct Reader {
    unread: VecDeque<Tuple>,
    /// Nothing earlier follows the unread tuples.
    progress: Time,
    /// The first tuple of the stream's source; `Time::NEVER` while unknown.
    pub start: Time,
    take: Take,
    /// What this turn may still take.
    quota: u64,
    /// The part of a tuple that steady turns have earned, in the denominator of their batch.
    credit: i128,
    /// The stamps of the tuples that this turn took. Their slots are free only once it ends.
    pub taken: Vec<Time>,
}

impl Reader {
    pub fn new(take: Take) -> Self {
        let (progress, start) = (Time::MIN, Time::NEVER);
        Self { unread: VecDeque::new(), progress, start, take, quota: 0, credit: 0, taken: Vec::new() }
    }

    /// Returns whether the turn finds less than is due.
    pub fn begin(&mut self) -> bool {
        match self.take {
            Take::All => self.quota = u64::MAX,
            Take::UpTo(most) | Take::Lean(most) => self.quota = most,
            Take::Steady(batch, _) => {
                let earned = self.credit + batch.numer();
                self.credit = earned % batch.denom();
                self.quota = self.quota.saturating_add((earned / batch.denom()) as u64);
                return (self.unread.len() as u64) < self.quota;
            }
        }
        false
    }

    /// The slots that the writer may not use.
    pub fn held(&self) -> u64 {
        (self.unread.len() + self.taken.len()) as u64
    }

    pub fn receive(&mut self, writer: &Writer) {
        self.unread.extend(&writer.written);
        let newest = writer.written.last().map_or(Time::MIN, |tuple| tuple.time);
        self.progress = self.progress.max(writer.progress).max(newest);
        self.start = writer.start;
    }

    /// The next tuple, even if this turn may not take it.
    pub fn peek(&self) -> Option<Tuple> {
        self.unread.front().copied()
    }

    /// The next tuple, if this turn may take it.
    pub fn offer(&self) -> Option<Tuple> {
        self.peek().filter(|_| self.quota > 0)
    }

    pub fn pop(&mut self) -> Option<Tuple> {
        self.pop_until(Time::NEVER)
    }

    pub fn pop_until(&mut self, time: Time) -> Option<Tuple> {
        let tuple = self.offer().filter(|tuple| tuple.time <= time)?;
        self.quota -= 1;
        self.taken.push(tuple.time);
        self.unread.pop_front()
    }

    /// Nothing earlier is left to read.
    pub fn progress(&self) -> Time {
        self.peek().map_or(self.progress, |tuple| tuple.time)
    }
}

pub struct Writer {
    /// What this turn wrote, which readers see once it is published.
    pub written: Vec<Tuple>,
    /// The slots that this turn needed: a step may ask for one that it then does not fill.
    pub slots: u64,
    /// What this turn may still write.
    pub quota: u64,
    progress: Time,
    pub start: Time,
}

impl Writer {
    pub fn new() -> Self {
        Self { written: Vec::new(), slots: 0, quota: 0, progress: Time::MIN, start: Time::NEVER }
    }

    pub fn begin(&mut self, quota: u64) {
        self.written.clear();
        (self.slots, self.quota) = (0, quota);
    }

    pub fn has_room(&mut self) -> bool {
        if self.quota > 0 {
            self.slots = self.written.len() as u64 + 1;
        }
        self.quota > 0
    }

    /// Returns false, and writes nothing, if the quota is used up.
    pub fn push(&mut self, tuple: Tuple) -> bool {
        let has_room = self.has_room();
        if has_room {
            self.written.push(tuple);
            self.quota -= 1;
        }
        has_room
    }

    /// Charges the quota for an instant that gives no tuple. Returns false if it is used up.
    pub fn spend(&mut self) -> bool {
        self.quota.checked_sub(1).map(|left| self.quota = left).is_some()
    }

    pub fn progress(&self) -> Time {
        self.progress
    }

    /// Has come as far as `input`, which has the same source.
    pub fn follow(&mut self, input: &Reader) {
        self.start = input.start;
        self.advance(input.progress());
    }

    /// Promises that nothing earlier will follow.
    pub fn advance(&mut self, progress: Time) {
        self.progress = self.progress.max(progress);
    }
}
