//! Puts the rows of a scan on its grid, and marks the instants that have none.

use qsc_core::ops::Outcome;
use qsc_core::ring::{End, Writer};
use qsc_core::{Grid, Row, Span, State, Tape, Ticks, Time, Tuple, pass};
use qsc_formats::{Epoch, Field, FieldReader};

use super::ScanStats;
use crate::shared::Shared;
use crate::task::Moment;

/// The value of a channel, for its column.
pub struct Sample(pub f64);

impl FieldReader for Sample {
    #[inline]
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::from_sample(self.0);
    }
}

pub struct ScanWriter<T: 'static> {
    pub shared: &'static Shared,
    pub stats: &'static ScanStats,
    pub grid: Grid,
    /// Set if it begins later than the run.
    pub joined: Time,
    pub next: Ticks,
    last: Time,
    /// A marker that is yet to be written, and whether a tuple has come since the last.
    gap: Option<Time>,
    is_defined: bool,
    pub output: Writer<T>,
}

impl<T: Row> ScanWriter<T> {
    pub fn new(shared: &'static Shared, grid: Grid, stats: &'static ScanStats, output: Writer<T>) -> Self {
        let (joined, next, last) = (Time::MIN, grid.ticks(0), Time::MIN);
        Self { shared, stats, grid, joined, next, last, gap: None, is_defined: false, output }
    }

    /// The first instant that belongs to it in this run.
    #[inline]
    pub fn start(&self) -> Time {
        self.shared.origin(Epoch::Unix).max(self.joined)
    }

    /// The present of a turn.
    #[inline]
    pub fn release(&self, moment: Moment) -> Time {
        self.shared.origin(Epoch::Unix) + moment.elapsed().unwrap_or(Span::ZERO)
    }

    /// The first instant that a turn leaves out. One beside the periodic ones has to come to an end, though scans keep coming.
    #[inline]
    pub fn limit(&self, moment: Moment) -> Time {
        let stop = self.shared.stop(Epoch::Unix);
        if moment.release().is_some() { stop } else { stop.min(self.release(moment).next()) }
    }

    /// Begins a turn. Returns its outcome if it can write nothing.
    #[inline]
    pub fn begin(&mut self, moment: Moment) -> Option<Outcome> {
        self.output.begin(moment.pace());
        if !self.output.is_open() {
            return Some(Outcome { done: self.output.is_done(), ..Outcome::of(&mut self.output) });
        }
        self.output.set_start(self.start());
        None
    }

    /// Writes the marker that is due, if any. Returns whether a tuple can follow.
    #[inline]
    pub fn is_clear(&mut self) -> bool {
        self.gap.take_if(|&mut time| self.output.push(Tuple::gap(time)));
        self.gap.is_none()
    }

    /// Writes the next scan, for which there has to be room.
    #[inline]
    pub fn write(&mut self, row: T) {
        (self.last, self.is_defined) = (self.next.take(), true);
        let written = self.output.push(Tuple::new(self.last, row));
        debug_assert!(written);
    }

    /// Goes on at instant number `index`. Those before it that belong to the run are lost. Returns how long into the
    /// run the first of those was.
    pub fn lose_until(&mut self, index: i64) -> Option<Span> {
        let (grid, first) = (&self.grid, self.next.time().max(self.start()));
        let lost = index.min(grid.index_from(self.shared.stop(Epoch::Unix))) - grid.index_from(first);
        self.next = grid.ticks(index);
        (lost > 0).then(|| {
            self.stats.lost.add(lost as u64, 0);
            self.gap = self.gap.or(std::mem::take(&mut self.is_defined).then_some(first));
            first - self.shared.origin(Epoch::Unix)
        })
    }

    /// The same after an overrun.
    pub fn skip_to(&mut self, index: i64) {
        self.lose_until(index).inspect(|elapsed| self.stats.overruns.add(1, elapsed.0));
    }

    /// Ends a turn, and passes on how far the device's time has come. Without one, the scan breaks off.
    #[inline]
    pub fn finish(&mut self, now: Option<Time>) -> Outcome {
        let (stop, has_failed) = (self.shared.stop(Epoch::Unix), now.is_none());
        self.output
            .advance(self.gap.unwrap_or(self.next.time()).min(now.unwrap_or(Time::MIN).next()).min(stop));
        if has_failed || self.output.progress() >= stop {
            let (last, broken) = (self.last, has_failed || self.output.progress() > stop);
            self.output.close(End { last, until: last + self.grid.period(), broken });
        }
        let (done, outcome) = (self.output.is_closed(), Outcome::of(&mut self.output));
        Outcome { waiting: !outcome.blocked, done, ..outcome }
    }
}

impl<T: Row> State for ScanWriter<T> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.joined, self.next, self.last, self.gap, self.is_defined, self.output);
        self.stats.pass(tape);
    }
}
