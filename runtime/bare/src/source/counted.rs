//! A port without `time`. Its tuple number n has the timestamp n / rate, so one that is lost leaves a hole.

use qsc_core::ring::Writer;
use qsc_core::{Grid, Row, Span, Time, Tuple};

use super::{Clocked, finish};
use crate::counts::COUNTERS;
use crate::queue::{Consumer, Producer, Queue};
use crate::task::{Loop, Turn};

/// So many tuples are missing before the one at this position of the queue.
#[derive(Clone, Copy)]
struct Hole {
    position: usize,
    length: u64,
}

/// Room for `N` tuples, for a `static`.
pub struct SourcePort<P, const N: usize> {
    rows: Queue<P, N>,
    holes: Queue<Hole, 4>,
}

impl<P: Copy, const N: usize> SourcePort<P, N> {
    pub const fn new() -> Self {
        Self { rows: Queue::new(), holes: Queue::new() }
    }

    /// # Panics
    /// On a second call.
    pub fn split(&'static self) -> (Input<P>, Inbox<P>) {
        let (rows, holes) = (self.rows.split(), self.holes.split());
        (Input { rows: rows.0, holes: holes.0, missing: 0 }, Inbox { rows: rows.1, holes: holes.1 })
    }
}

/// The program's end of such a source.
pub struct Input<P: 'static> {
    rows: Producer<P>,
    holes: Producer<Hole>,
    /// Since the latest tuple that it took.
    missing: u64,
}

impl<P: Copy> Input<P> {
    /// Gives the source its next tuple. Returns false if that is lost, which is counted and leaves a gap.
    #[inline]
    pub fn push(&mut self, row: P) -> bool {
        let is_taken = (self.missing == 0 || self.end_hole()) && self.rows.push(row);
        if !is_taken {
            self.lose(1);
        }
        is_taken
    }

    /// The same for several. Returns how many it took; the rest are lost.
    #[inline]
    pub fn push_all(&mut self, rows: &[P]) -> usize {
        let taken = if self.missing == 0 || self.end_hole() { self.rows.push_all(rows) } else { 0 };
        if taken < rows.len() {
            self.lose(rows.len() - taken);
        }
        taken
    }

    /// Says that the sensor has missed so many tuples. They leave a gap, and those that follow keep their timestamps.
    pub fn skip(&mut self, count: u32) {
        self.missing += u64::from(count);
    }

    #[cold]
    fn lose(&mut self, count: usize) {
        self.missing += count as u64;
        if !self.rows.is_closed() {
            COUNTERS.lost_inputs.add(count);
        }
    }

    /// Tells the plan of the hole, once a tuple can follow it.
    #[cold]
    fn end_hole(&mut self) -> bool {
        let hole = Hole { position: self.rows.position(), length: self.missing };
        let is_told = self.rows.room() > 0 && self.holes.push(hole);
        self.missing = if is_told { 0 } else { self.missing };
        is_told
    }
}

/// The plan's end of it.
pub struct Inbox<P: 'static> {
    rows: Consumer<P>,
    holes: Consumer<Hole>,
}

pub struct Counted<P: 'static, T: 'static> {
    inbox: Inbox<P>,
    ring: Clocked<T>,
    link_delay: Span,
    marks_gaps: bool,
    /// Whether the latest that it wrote was data.
    is_defined: bool,
}

impl<P: Copy, T: Row + for<'a> From<&'a P>> Counted<P, T> {
    /// A source with a continuous column `marks_gaps`.
    pub fn new(grid: Grid, link_delay: Span, marks_gaps: bool, inbox: Inbox<P>, output: Writer<T>) -> Self {
        Self { inbox, ring: Clocked::new(grid, output), link_delay, marks_gaps, is_defined: false }
    }

    /// Returns false if the marker has found no room.
    #[cold]
    fn pass_hole(&mut self, length: u64) -> bool {
        let ring = &mut self.ring;
        if self.marks_gaps && self.is_defined && !ring.output.push(Tuple::gap(ring.last + ring.period)) {
            return false;
        }
        (ring.ticks, self.is_defined) = (ring.ticks.skipped(length as i64), false);
        self.inbox.holes.consume(1);
        true
    }

    /// Passes on what has been pushed from before `stop`. Returns whether that was all.
    #[inline(always)]
    fn pass_on(&mut self, stop: Time) -> bool {
        while self.ring.ticks.time() < stop {
            // A hole is told before the tuple behind it, so it has to be looked for after that.
            let (mut most, position) = (self.inbox.rows.len(), self.inbox.rows.position());
            match self.inbox.holes.peek() {
                Some(&hole) if hole.position == position => match self.pass_hole(hole.length) {
                    true => continue,
                    false => return false,
                },
                Some(hole) => most = most.min(hole.position.wrapping_sub(position)),
                None => {}
            }
            if most == 0 || !self.ring.output.has_room() {
                return most == 0;
            }
            let most = if stop == Time::NEVER { most } else { most.min(self.ring.ticks.before(stop)) };
            let count = self.ring.write(self.inbox.rows.values(most).iter().map(T::from));
            self.inbox.rows.consume(count);
            self.is_defined = true;
        }
        false
    }
}

impl<P: Copy + Send, T: Row + for<'a> From<&'a P>> Loop for Counted<P, T> {
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        self.ring.output.begin(turn.pace);
        let is_drained = !self.ring.output.is_closed() && self.pass_on(turn.stop);
        let (ring, due) = (&mut self.ring, turn.now - self.link_delay);
        let (next, is_exhausted) = (ring.ticks.time(), is_drained && due >= turn.stop);
        if is_drained && next < due && turn.stop == Time::NEVER {
            COUNTERS.overdue_inputs.add(1);
        }
        finish(&mut ring.output, (ring.last, ring.period), (next.min(turn.now.next()), is_exhausted), turn);
        if ring.output.is_closed() {
            self.inbox.rows.close();
        }
    }
}
