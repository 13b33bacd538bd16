//! The protocol of a ring: which slots each side may touch, and what is known about time.
//!
//! The writer stores the start, the head, the progress and the ending, in that order; a reader
//! loads them in the opposite order. So whatever a reader learns about time, it also sees the
//! tuples that came before. `tests/ring_model` compiles this file against `loom`.

use super::atomic::{AtomicU8, AtomicUsize, Ordering, SharedI64};
use crate::Time;

/// How a stream ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct End {
    /// The last tuple of the stream's source, or `Time::MIN` if it had none.
    pub last: Time,
    /// The stream's last value holds until just before this instant.
    pub until: Time,
    /// The input broke off, so what it would have said next is unknown.
    pub broken: bool,
}

impl End {
    /// Of a stream that had no tuple.
    pub const EMPTY: Self = Self { last: Time::MIN, until: Time::MIN, broken: false };
}

const OPEN: u8 = 0;
const CLOSED: u8 = 1;
const BROKEN: u8 = 2;

/// What the writer publishes. All zeros until a `WriteCursor` is made for it. Firmware has no cache lines to keep apart.
#[cfg_attr(feature = "std", repr(align(128)))]
pub struct Header {
    /// Tuples written since the start. It wraps.
    pub head: AtomicUsize,
    /// Nothing earlier will follow.
    pub progress: SharedI64,
    pub start: SharedI64,
    pub last: SharedI64,
    pub until: SharedI64,
    pub state: AtomicU8,
}

/// Tuples that one reader has released. It wraps, and stays within `capacity` of the head.
#[cfg_attr(feature = "std", repr(align(128)))]
pub struct Tail(pub AtomicUsize);

#[inline]
fn wrap(slot: usize, capacity: usize) -> usize {
    if slot >= capacity { slot - capacity } else { slot }
}

pub struct WriteCursor<'a> {
    header: &'a Header,
    tails: &'a [Tail],
    capacity: usize,
    pub head: usize,
    /// The slot to write next, in `0..capacity`.
    pub slot: usize,
    /// Slots from `slot` on, wrapping, that no reader can see; in `0..=capacity`.
    pub free: usize,
    pub progress: Time,
    pub end: Option<End>,
}

impl<'a> WriteCursor<'a> {
    pub fn new(header: &'a Header, tails: &'a [Tail], capacity: usize) -> Self {
        header.progress.store(Time::MIN.0, Ordering::Relaxed);
        header.start.store(Time::NEVER.0, Ordering::Relaxed);
        let head = header.head.load(Ordering::Relaxed);
        Self { header, tails, capacity, head, slot: 0, free: capacity, progress: Time::MIN, end: None }
    }

    /// Reclaims the slots that every reader has released.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn refresh(&mut self) {
        let unread = |tail: &Tail| self.head.wrapping_sub(tail.0.load(Ordering::Acquire));
        self.free = self.capacity - self.tails.iter().map(unread).max().unwrap_or(0);
    }

    #[inline]
    pub fn commit(&mut self, count: usize) {
        assert!(count <= self.free);
        self.free -= count;
        self.head = self.head.wrapping_add(count);
        self.slot = wrap(self.slot + count, self.capacity);
    }

    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn set_start(&mut self, start: Time) {
        self.header.start.store(start.0, Ordering::Relaxed);
    }

    pub fn start(&self) -> Time {
        Time(self.header.start.load(Ordering::Relaxed))
    }

    /// The same as `publish`, without a word about time.
    pub fn publish_tuples(&mut self) -> bool {
        self.header.head.swap(self.head, Ordering::Release) != self.head
    }

    /// Shows the readers what was committed. Returns whether that is anything new.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn publish(&mut self) -> bool {
        let header = self.header;
        let news = header.head.load(Ordering::Relaxed) != self.head
            || header.progress.load(Ordering::Relaxed) != self.progress.0;
        if news {
            header.head.store(self.head, Ordering::Release);
            header.progress.store(self.progress.0, Ordering::Release);
        }
        match self.end {
            Some(end) if header.state.load(Ordering::Relaxed) == OPEN => {
                header.last.store(end.last.0, Ordering::Relaxed);
                header.until.store(end.until.0, Ordering::Relaxed);
                header.state.store(if end.broken { BROKEN } else { CLOSED }, Ordering::Release);
                true
            }
            _ => news,
        }
    }
}

pub struct ReadCursor<'a> {
    header: &'a Header,
    released: &'a Tail,
    capacity: usize,
    pub tail: usize,
    /// The slot to read next, in `0..capacity`.
    pub slot: usize,
    /// Slots from `slot` on, wrapping, that the writer has published; in `0..=capacity`.
    pub unread: usize,
    /// Nothing earlier follows the unread tuples.
    pub progress: Time,
    pub start: Time,
    /// Set once nothing follows the unread tuples.
    pub end: Option<End>,
}

impl<'a> ReadCursor<'a> {
    pub fn new(header: &'a Header, released: &'a Tail, capacity: usize) -> Self {
        let tail = released.0.load(Ordering::Relaxed);
        let (progress, start) = (Time::MIN, Time::NEVER);
        Self { header, released, capacity, tail, slot: 0, unread: 0, progress, start, end: None }
    }

    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn refresh(&mut self) {
        let header = self.header;
        let state = header.state.load(Ordering::Acquire);
        self.progress = self.progress.max(Time(header.progress.load(Ordering::Acquire)));
        self.unread = header.head.load(Ordering::Acquire).wrapping_sub(self.tail);
        self.start = Time(header.start.load(Ordering::Relaxed));
        if state != OPEN {
            let last = Time(header.last.load(Ordering::Relaxed));
            let until = Time(header.until.load(Ordering::Relaxed));
            self.end = Some(End { last, until, broken: state == BROKEN });
        }
    }

    /// The slot of the unread tuple that `offset` others come before.
    #[inline]
    pub fn slot_at(&self, offset: usize) -> usize {
        wrap(self.slot + offset, self.capacity)
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        assert!(count <= self.unread);
        self.unread -= count;
        self.tail = self.tail.wrapping_add(count);
        self.slot = wrap(self.slot + count, self.capacity);
    }

    /// Gives the consumed slots back to the writer.
    #[inline]
    pub fn release(&mut self) {
        if self.released.0.load(Ordering::Relaxed) != self.tail {
            self.released.0.store(self.tail, Ordering::Release);
        }
    }
}
