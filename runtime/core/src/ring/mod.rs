//! A lock-free ring with one writer and a fixed number of readers, each of which sees every tuple.
//!
//! Beside tuples it carries what is known about time: where the stream's source began, the
//! progress ("nothing earlier will follow"), and how the stream ended. Neither side ever waits.
//! Both work in turns: `begin` looks at the other side once, and `finish` shows it the result.
//! A quota bounds the tuples of one turn, and with them its run time.
//!
//! The ring of a signal can also hold a run of evenly spaced samples as bare rows, which are read in blocks. They
//! take slots as tuples would, so no size or count depends on that. A writer begins a run only if every reader takes blocks.

mod cursor;
mod reader;
mod run;
mod state;
#[cfg(feature = "std")]
mod tap;
#[cfg(test)]
mod tests;
mod writer;

use core::ptr::NonNull;
use core::sync::atomic::AtomicBool;

pub use cursor::End;
use cursor::{Header, ReadCursor, Tail, WriteCursor};
pub use reader::Reader;
use run::{Published, Unread, Written};
pub use state::Backlog;
use state::{HandOver, Joined, Spill};
#[cfg(feature = "std")]
pub use tap::{Place, Seen, Tap};
pub use writer::Writer;

use crate::atomic::{self, AtomicU8, AtomicUsize, zero};
use crate::hosted::Hosted;
use crate::{Row, Slab, Ticks, Time, Tuple};

/// `N` slots and `READERS` readers, for a `static`.
pub struct Ring<T, const N: usize, const READERS: usize, const ROWS: usize = 0> {
    header: Header,
    tails: [Tail; READERS],
    hand_over: Hosted<HandOver>,
    blocks: Blocks,
    /// Whether a turn of the writer is under way, for a tap.
    is_writing: Hosted<AtomicBool>,
    slots: Slab<Tuple<T>, N>,
    rows: Slab<T, ROWS>,
}

/// The same with room for blocks.
pub type SignalRing<T, const N: usize, const READERS: usize> = Ring<T, N, READERS, N>;

struct Blocks {
    run: Published,
    /// How many readers take them.
    takers: AtomicUsize,
}

impl<T: Row, const N: usize, const READERS: usize, const ROWS: usize> Ring<T, N, READERS, ROWS> {
    pub const fn new() -> Self {
        const { assert!(N > 0 && (ROWS == 0 || ROWS == N), "a ring needs a slot, and a row for each or none") };
        let [progress, start, last, until] = [const { zero() }; 4];
        let header =
            Header { head: AtomicUsize::new(0), progress, start, last, until, state: AtomicU8::new(0) };
        let tails = [const { Tail(AtomicUsize::new(0)) }; READERS];
        let [runs, from, until, before, takers] = [const { AtomicUsize::new(0) }; 5];
        let run = Published { runs, from, until, before, ticks: [const { zero() }; Ticks::WORDS] };
        let (hand_over, blocks) = (Hosted([const { HandOver::new() }; _]), Blocks { run, takers });
        Self {
            header,
            tails,
            hand_over,
            blocks,
            is_writing: Hosted([const { AtomicBool::new(false) }; _]),
            slots: Slab::new(),
            rows: Slab::new(),
        }
    }

    /// The ring's ends, without quotas.
    ///
    /// # Panics
    /// On a second call.
    pub fn split(&'static self) -> (Writer<T>, [Reader<T>; READERS]) {
        let slots = NonNull::from(self.slots.take(Tuple::gap(Time(0))).as_mut_slice());
        let rows = NonNull::from(self.rows.take(T::NULL).as_mut_slice());
        let cursor = WriteCursor::new(&self.header, &self.tails, N);
        let reader = |tail| Reader {
            slots,
            rows,
            run: Unread::new(&self.blocks.run),
            takers: Some(&self.blocks.takers),
            cursor: ReadCursor::new(&self.header, tail, N),
            quota: Quota::UNLIMITED,
            credit: Hosted::new(None),
            is_lean: false,
            joined: self.hand_over.map(Joined::new),
        };
        let writer = Writer {
            slots,
            rows,
            run: Written::new(&self.blocks.run),
            takers: (&self.blocks.takers, READERS),
            cursor,
            quota: Quota::UNLIMITED,
            blocked: false,
            pace: Pace::Free,
            spill: self.hand_over.map(Spill::new),
            is_writing: self.is_writing.map(|flag| flag),
        };
        (writer, self.tails.each_ref().map(reader))
    }
}

/// Whether a turn keeps to its quotas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// A period of a real-time task.
    Periodic,
    /// A further turn between periods, which the average rate gives no new tuples for.
    Extra,
    /// A replay, or the drain at the end of a run.
    Free,
    /// A calibration: as free, and every filter passes everything.
    Exhaustive,
}

#[derive(Clone, Copy)]
struct Quota {
    per_turn: usize,
    left: usize,
    /// The tuples of the current turn.
    used: usize,
}

impl Quota {
    const UNLIMITED: Self = Self { per_turn: usize::MAX, left: usize::MAX, used: 0 };

    #[inline]
    fn renew(&mut self, pace: Pace) {
        self.left = if matches!(pace, Pace::Periodic | Pace::Extra) { self.per_turn } else { usize::MAX };
        self.used = 0;
    }

    #[inline]
    fn charge(&mut self, tuples: usize) {
        self.left -= tuples;
        self.used += tuples;
    }
}
