//! The I/O end of a file source: it reads rows, stamps them, and puts them in order.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::Outcome;
use qsc_core::ring::{End, Pace, Writer};
use qsc_core::{Block, Span, Tape, Ticks, Time, Tuple, pass};
use qsc_formats::time::seconds;
use qsc_formats::{Decode, Next, RowReader, TimeLimits};

use super::gaps::GapFiller;
use super::rate::RateMeter;
use super::reorder::{Admission, Reorder};
use crate::console::log;
use crate::plan::{SourcePlan, Stamps};
use crate::shared::Shared;
use crate::stats::SourceStats;
use crate::task::SourceReader;

/// So many bad rows are named on stderr.
const NAMED_SKIPS: u64 = 5;

/// Begins a turn of a file's reader. Returns its outcome if `output` can take no further row.
pub fn begin_reading<T: Decode>(output: &mut Writer<T>, stats: &SourceStats) -> Option<Outcome> {
    if output.is_done() || stats.done.load(Relaxed) {
        return Some(Outcome { done: true, ..Outcome::default() });
    }
    output.begin(Pace::Free);
    if output.is_spilling() || output.is_closed() {
        let (blocked, done) = (output.is_spilling(), output.is_done());
        return Some(Outcome { blocked, done, ..Outcome::of(output) });
    }
    None
}

/// How long to wait for a pipe. Rows show only when a turn ends, so one that has read any does not wait.
pub fn timeout_after(has_read: bool, timeout: Span, shared: &Shared) -> Span {
    if has_read && !shared.is_stopping() { Span::ZERO } else { timeout }
}

/// Counts the bad row of `line`, if the plan lets its source skip it.
#[cold]
pub fn skip_bad_row(plan: &SourcePlan, stats: &SourceStats, line: u64, why: String) -> Result<(), String> {
    if !plan.dialect.skips_bad_rows {
        return Err(format!(
            "{why}. With on_bad_row = \"skip\" in the source, such rows are skipped and counted"
        ));
    }
    stats.skipped.add(1, line as i64);
    let file = stats.file.get().unwrap_or_default();
    match stats.skipped.count() {
        ..NAMED_SKIPS => log(&format!("warning: {file}: skipped {why}")),
        NAMED_SKIPS => log(&format!("warning: {file}: skipped {why}. Further bad rows are only counted")),
        _ => {}
    }
    Ok(())
}

pub struct FileReader<T: 'static, F> {
    plan: &'static SourcePlan,
    shared: &'static Shared,
    stats: &'static SourceStats,
    format: F,
    /// For rows without a time of their own.
    clock: Ticks,
    reorder: Reorder<T>,
    holes: GapFiller<T>,
    rate_meter: RateMeter,
    /// A tuple that is in order and found no room.
    pending: Option<Tuple<T>>,
    output: Writer<T>,
    /// The latest tuple written.
    last: Time,
    /// Set at the end of the input: whether it broke off.
    ended: Option<bool>,
}

impl<T: Decode, F: RowReader> FileReader<T, F> {
    pub fn new(shared: &'static Shared, index: usize, format: F, output: Writer<T>) -> Self {
        let plan = &shared.plan.sources[index];
        Self {
            plan,
            shared,
            stats: &shared.sources[index],
            format,
            clock: plan.grid.ticks(0),
            reorder: Reorder::new(plan.disorder, plan.reorder_capacity),
            holes: GapFiller::new(plan),
            rate_meter: RateMeter::new(plan, shared.is_paced),
            pending: None,
            output,
            last: Time::MIN,
            ended: None,
        }
    }

    /// The timestamp of a row whose file gave it the time `given`.
    #[inline]
    fn stamp(&mut self, given: Option<Time>, stop: Time) -> Result<Time, String> {
        let time = match (given, self.plan.stamps, self.format.take_missing()) {
            (None, _, 0) => return Ok(self.clock.take()),
            (None, _, missing) => {
                let grid = &self.plan.grid;
                self.clock = grid.ticks(grid.index_from(self.clock.time()).saturating_add_unsigned(missing));
                self.clock.take()
            }
            (Some(given), Stamps::Column(..), _) => given + Span(self.plan.grid.origin().0),
            (Some(given), Stamps::Clock | Stamps::Arrival, _) => given,
            (Some(given), Stamps::StrictClock, _) => self.snap(given)?,
        };
        let newest = self.reorder.newest();
        if time.0.unsigned_abs() >= Time::LIMIT as u64 {
            Err("the time is out of range, which is ±146 years from 0 or from 1970; check `unit` and `offset`".into())
        } else if newest != Time::MIN && time.min(stop) - newest > self.plan.longest_leap {
            Err(format!(
                "the time leaps by {} s, which would open more than ten million empty windows; \
                 mend the timestamp, or check the `unit` of `time`",
                seconds(time - newest)
            ))
        } else {
            Ok(time)
        }
    }

    /// The instant of the source's clock that `given` stands for, allowing for rounding in a file.
    #[cold]
    fn snap(&self, given: Time) -> Result<Time, String> {
        let grid = &self.plan.grid;
        let instant = grid.ticks(grid.periods_in(given - grid.origin())).time();
        if (given - instant).0.abs() <= grid.period().0 / 20 && instant != self.reorder.newest() {
            return Ok(instant);
        }
        Err(format!(
            "the time {} s is not a new instant of the source's clock, on which this plan relies; for a file \
             with times of its own, make `{}` a csv source with a `time` key",
            seconds(Span(given.0)),
            self.plan.name
        ))
    }

    /// Passes a bad row, if the plan says so. Where rows are counted, it keeps its instant.
    #[cold]
    fn skip(&mut self, why: String) -> Result<(), String> {
        skip_bad_row(self.plan, self.stats, self.format.line(), why).map(|()| _ = self.clock.take())
    }

    /// Returns false if there was no room.
    #[inline]
    fn give(&mut self, tuple: Tuple<T>) -> bool {
        if self.last == Time::MIN {
            self.output.set_start(tuple.time);
            self.shared.begins(self.plan.epoch, tuple.time);
        }
        let written = self.holes.write(&tuple, &mut self.output);
        if written {
            self.last = tuple.time;
            self.rate_meter.note(tuple.time, self.stats, self.format.place());
        } else {
            self.pending = Some(tuple);
        }
        written
    }

    /// Reads up to `most` rows straight into the ring, while they are in order and leave no hole.
    /// Returns how many.
    #[inline]
    fn batch(&mut self, most: usize, stop: Time) -> usize {
        let (plan, newest) = (self.plan, self.reorder.newest());
        let offset = Span(if let Stamps::Column(..) = plan.stamps { plan.grid.origin().0 } else { 0 });
        let longest_step =
            if plan.continuous { plan.grid.longest_step() } else { Span::FOREVER }.min(plan.longest_leap);
        // A time that has to be an instant of the clock is for `snap`.
        let end = if plan.stamps == Stamps::StrictClock { Time::MIN } else { stop - offset };
        let times = TimeLimits { previous: newest - offset, longest_step: longest_step.0 as u64, end };
        let slots = self.output.vacant();
        let most = most.min(slots.len());
        let count = self.format.batch(&mut slots[..most], times);
        let tuples = &mut slots[..count];
        if tuples.first().is_some_and(|first| first.time == Time::MIN) {
            self.clock.stamp(tuples, self.shared.simd);
        } else if offset != Span::ZERO {
            tuples.iter_mut().for_each(|tuple| tuple.time = tuple.time + offset);
        }
        self.rate_meter.note_all(tuples, self.stats, self.format.place());
        if let [.., last] = &*tuples {
            self.last = last.time;
            self.reorder.advance(last.time);
            self.holes.follow(last);
            self.output.commit(count);
        }
        count
    }

    /// Reads up to `most` rows that follow those before on the source's clock, as a block. Returns how many.
    #[inline]
    fn block(&mut self, most: usize) -> usize {
        let Some(rows) = self.output.vacant_rows(&self.clock) else { return 0 };
        let most = most.min(rows.len());
        let count = self.format.rows(&mut rows[..most]);
        if count > 0 {
            let block = Block { ticks: self.clock, rows: &rows[..count] };
            let last = block.tuple(count - 1);
            self.rate_meter.note_block(block, self.stats, self.format.place());
            self.last = last.time;
            self.reorder.advance(last.time);
            self.holes.follow(&last);
            self.output.commit_rows(&mut self.clock, count);
        }
        count
    }

    /// Returns whether it stopped to wait for a pipe.
    fn work(&mut self, mut rows: usize, timeout: Span) -> Result<bool, String> {
        let stop = self.shared.stop(self.plan.epoch);
        let (mut row, mut is_in_order, all) = (T::NULL, false, rows);
        while rows > 0 {
            let is_under_way = self.last != Time::MIN && self.last < stop && self.ended.is_none();
            if self.output.takes_blocks()
                && is_under_way
                && self.pending.is_none()
                && self.plan.disorder == Span::ZERO
            {
                match self.block(rows) {
                    // A row that waited for room would end the run.
                    0 if self.output.ticks().is_some() && self.output.was_blocked() => break,
                    0 => {}
                    count => {
                        rows -= count;
                        continue;
                    }
                }
            }
            if std::mem::take(&mut is_in_order) {
                rows -= self.batch(rows - 1, stop);
            }
            rows -= 1;
            // The source cuts at the stop. It needs one tuple beyond, to know that there is no gap.
            if self.last >= stop {
                self.close(false);
                break;
            }
            if let Some(tuple) = self.pending.take().or_else(|| self.reorder.pop(self.ended.is_some())) {
                if self.give(tuple) {
                    continue;
                }
                break;
            }
            if let Some(broken) = self.ended {
                self.close(broken);
                break;
            }
            let timeout = timeout_after(rows + 1 < all, timeout, self.shared);
            let tuple = match self.format.next(&mut row, timeout) {
                Ok(Next::Row(given)) => match self.stamp(given, stop) {
                    Ok(time) => Tuple::new(time, row),
                    Err(why) => {
                        self.skip(format!("line {}: {why}", self.format.line()))?;
                        continue;
                    }
                },
                Err(why) if self.format.has_passed_bad_row() => {
                    self.skip(why)?;
                    continue;
                }
                Err(why) => return Err(why),
                Ok(Next::Wait) if !self.shared.is_stopping() => return Ok(true),
                Ok(next) => {
                    self.ended = Some(next == Next::Wait);
                    continue;
                }
            };
            match self.reorder.admit(&tuple) {
                Admission::InOrder if !self.give(tuple) => break,
                Admission::InOrder => is_in_order = self.last < stop,
                Admission::Kept => {}
                Admission::Late(by) => {
                    self.stats.late.add(1, self.format.place() as i64);
                    self.stats.worst_lateness.fetch_max(by.0, Relaxed);
                }
                Admission::Lost => self.stats.lost.add(1, self.format.place() as i64),
            }
        }
        Ok(false)
    }

    fn close(&mut self, broken: bool) {
        self.output.advance(self.last);
        self.output.close(End { last: self.last, until: self.last, broken });
    }
}

qsc_core::state!([T: Decode, F] FileReader<T, F>: clock, reorder, holes, pending, last, ended, output);

impl<T: Decode, F: RowReader> SourceReader for FileReader<T, F> {
    fn save(&mut self, tape: &mut Tape) {
        pass!(tape, self.format, *self);
    }

    fn read(&mut self, rows: usize, timeout: Span) -> Outcome {
        if let Some(outcome) = begin_reading(&mut self.output, self.stats) {
            return outcome;
        }
        let waiting = self.work(rows, timeout).unwrap_or_else(|why| {
            self.stats.failure.set(why);
            self.ended = Some(true);
            false
        });
        if self.last != Time::MIN && self.pending.is_none() && !self.output.is_closed() {
            self.output.advance(self.holes.progress(self.reorder.progress()));
        }
        self.stats.peak_disorder.store(self.reorder.worst().0, Relaxed);
        let blocked = self.pending.is_some() || self.output.was_blocked();
        // Rows that were late or are kept for ordering show nowhere, yet reading them is progress.
        let moved = self.output.finish() || !(blocked || waiting);
        Outcome { moved, waiting, blocked, done: self.output.is_done(), ..Outcome::default() }
    }

    fn reads_ahead(&self) -> bool {
        true
    }

    fn has_begun(&self) -> bool {
        self.last != Time::MIN || self.output.is_closed()
    }
}
