//! The real-time end of a source: it lets tuples into the plan when their time has come.

use std::sync::atomic::Ordering::{Relaxed, Release};

use qsc_core::ops::{Outcome, Port};
use qsc_core::ring::{Backlog, End, Pace, Writer};
use qsc_core::{Block, Direction, Kind, Row, State, Tape, Time, Tuple, pass};
use qsc_formats::{Decode, Encode};

use super::infinities;
use super::plain::are_plain;
use super::recording::Recorder;
use super::supply::{Producer, Supply};
use crate::archive::ArchiveQueue;
use crate::plan::SourcePlan;
use crate::shared::Shared;
use crate::stats::SourceStats;
use crate::task::{FREE_BATCH, FREE_BLOCK, Moment, Step};

pub struct Source<T: 'static, F> {
    plan: &'static SourcePlan,
    shared: &'static Shared,
    stats: &'static SourceStats,
    supply: Supply<T, F>,
    output: Writer<T>,
    recorder: Option<Recorder<T>>,
    history: Option<ArchiveQueue<T>>,
    /// Where a signal begins.
    start: Time,
    last: Time,
    /// Whether its latest tuple was no gap marker.
    is_defined: bool,
}

impl<T: Decode + Encode, F: FnMut(f64, u64) -> T> Source<T, F> {
    pub(super) fn new(
        shared: &'static Shared,
        index: usize,
        supply: Supply<T, F>,
        output: Writer<T>,
        recorder: Option<Recorder<T>>,
    ) -> Self {
        let (plan, stats) = (&shared.plan.sources[index], &shared.sources[index]);
        let (start, last, supply) = (plan.grid.origin(), Time::MIN, supply.taking_blocks());
        Self { plan, shared, stats, supply, output, recorder, history: None, start, last, is_defined: false }
    }

    /// Has it copy all that it gives to `history`.
    pub fn retaining(self, history: Option<ArchiveQueue<T>>) -> Self {
        Self { history, ..self }
    }

    /// A recording and a history copy tuples.
    #[inline]
    fn gives_blocks(&self) -> bool {
        self.output.takes_blocks() && self.recorder.is_none() && self.history.is_none()
    }

    /// Writes up to `most` samples from before `horizon` as a block, if it can. Returns how many.
    #[inline]
    fn release_block(&mut self, horizon: Time, most: usize) -> usize {
        let ticks = self.gives_blocks().then(|| self.supply.ticks(self.output.ticks(), &self.plan.grid));
        let Some(mut ticks) = ticks.flatten() else { return 0 };
        let Some(rows) = self.output.vacant_rows(&ticks) else { return 0 };
        let most = most.min(rows.len()).min(ticks.before(horizon));
        let count = self.supply.fill_rows(&mut rows[..most], ticks, self.shared.simd);
        let block = Block { ticks, rows: &rows[..count] };
        (self.last, self.is_defined) = (ticks.skipped(count as i64 - 1).time(), true);
        self.stats.accepted.add(count as u64, ticks.time().0);
        self.shared.simd.run_widest(
            #[inline(always)]
            || self.stats.nulls.count_rows(block.rows),
        );
        if !matches!(self.supply, Supply::Signal { .. }) || !self.plan.scalings.is_empty() {
            infinities::count_block(block, self.plan.scalings);
        }
        self.stats.latest.store(self.last.0, Relaxed);
        self.output.commit_rows(&mut ticks, count);
        count
    }

    /// Writes the tuples before `horizon`. Returns the earliest time that the next one can have,
    /// and how the supply ended, if it did.
    fn release(&mut self, horizon: Time, moment: Moment) -> (Time, Option<End>) {
        let (start, mut allowed) = match &self.supply {
            Supply::Ring(ring, _) => (ring.start(), usize::MAX),
            Supply::Signal { .. } if moment.pace() != Pace::Free => (self.start, usize::MAX),
            Supply::Signal { .. } => (self.start, if self.gives_blocks() { FREE_BLOCK } else { FREE_BATCH }),
        };
        // A file or a signal begins with its first tuple, but its silence with the run.
        let is_watched = self.plan.has_timeout && !self.supply.is_device() && self.shared.resumed.is_none();
        let start = if is_watched { start.min(self.shared.origin(self.plan.epoch)) } else { start };
        self.output.set_start(start);
        if let Some(recorder) = &mut self.recorder {
            allowed = allowed.min(recorder.begin(start, moment));
        }
        if let Some(history) = kept(&mut self.history) {
            let given = if self.last == Time::MIN { self.last } else { self.last.next() };
            allowed = allowed.min(history.begin(start, given.max(self.output.progress()), moment));
        }
        while allowed > 0 && self.supply.is_due(horizon) && self.output.has_room() {
            if let count @ 1.. = self.release_block(horizon, allowed) {
                allowed -= count;
                continue;
            }
            let slots = self.output.vacant();
            let most = slots.len().min(allowed);
            let count = self.supply.fill(&mut slots[..most], horizon, self.shared.simd);
            let tuples = &slots[..count];
            self.last = tuples.iter().rfind(|tuple| !tuple.is_gap()).map_or(self.last, |tuple| tuple.time);
            self.is_defined = tuples.last().is_some_and(|tuple| !tuple.is_gap());
            let is_signal = matches!(self.supply, Supply::Signal { .. });
            let is_plain = moment.pace() == Pace::Free && !is_signal && are_plain(tuples);
            tally(self.stats, tuples, is_signal || is_plain);
            if !is_plain {
                self.stats.nulls.count(tuples);
            }
            if !(is_signal || is_plain) || !self.plan.scalings.is_empty() {
                infinities::count(tuples, self.plan.scalings);
            }
            self.stats.latest.store(self.last.0, Relaxed);
            if let Some(recorder) = &mut self.recorder {
                recorder.record(tuples);
            }
            kept(&mut self.history).into_iter().for_each(|history| history.take(tuples));
            self.output.commit(count);
            allowed -= count;
        }
        match &self.supply {
            Supply::Ring(ring, _) => (ring.progress(), ring.end()),
            Supply::Signal { ticks, .. } => (ticks.time(), None),
        }
    }

    fn close(&mut self, broken: bool) {
        let end = End { last: self.last, until: self.last + self.plan.grid.period(), broken };
        self.output.close(end);
        if let Some(recorder) = &mut self.recorder {
            recorder.close(self.output.progress(), end);
        }
        kept(&mut self.history)
            .into_iter()
            .for_each(|history| history.finish(self.output.progress(), Some(end)));
        self.stats.done.store(true, Relaxed);
    }

    /// Tells the sources that have a `timeout` how long the run lasts at least.
    fn publish(&self, reach: Time, has_run_out: bool) {
        self.stats.reach.store(reach.0.abs_diff(i64::MIN), Relaxed);
        self.stats.has_run_out.store(has_run_out, Release);
    }

    /// How far the sources of its epoch reach, and whether they have all run out.
    fn reach_of_the_run(&self) -> (Time, bool) {
        let of_epoch = self.shared.sources().filter(|(plan, _)| plan.epoch == self.plan.epoch);
        let furthest =
            |(most, is_over): (Time, bool), (reach, has_run_out)| (most.max(reach), is_over && has_run_out);
        of_epoch.map(|(_, stats)| stats.outlook()).fold((Time(i64::MIN), true), furthest)
    }

    /// After a panic in its reader, the source is in a gap for as long as the others of its epoch go on.
    #[cold]
    fn work_without_reader(&mut self, horizon: Time, stop: Time) {
        if self.is_defined && self.plan.marks_gaps {
            let time =
                if self.plan.continuous { self.last + self.plan.grid.period() } else { self.last.next() };
            let gap = Tuple::gap(time.max(self.output.progress()));
            if gap.time < stop && (gap.time >= horizon || !self.output.push(gap)) {
                return self.output.advance(gap.time.min(horizon));
            } else if gap.time < stop {
                self.stats.gaps.add(1, 0);
                self.recorder.iter_mut().for_each(|recorder| recorder.record(&[gap]));
                kept(&mut self.history).into_iter().for_each(|history| history.take(&[gap]));
            }
            self.is_defined = false;
        }
        self.publish(self.last, true);
        self.output.advance(horizon);
        let (reach, is_over) = self.reach_of_the_run();
        if horizon >= stop || is_over && reach <= horizon {
            self.close(horizon < stop || self.output.progress() > stop);
        }
    }

    /// Returns whether it waits for its own input.
    fn work(&mut self, moment: Moment, has_panicked: bool) -> bool {
        let (origin, stop) = (self.shared.origin(self.plan.epoch), self.shared.stop(self.plan.epoch));
        let paced = moment.elapsed().filter(|_| !self.supply.is_device());
        let horizon = paced.map_or(stop, |elapsed| stop.min((origin + elapsed).next()));
        let (mut next, mut end) = self.release(horizon, moment);
        if has_panicked && self.supply.is_drained() {
            self.work_without_reader(horizon, stop);
            return true;
        }
        let (reach, has_run_out) = match &self.supply {
            Supply::Ring(ring, _) => ring.outlook(),
            Supply::Signal { .. } => (if paced.is_some() { stop } else { next }, false),
        };
        self.publish(reach.min(stop), has_run_out);
        // A sensor that has died is silent for as long as the others go on.
        let lingers = self.plan.has_timeout && end.is_some_and(|end| !end.broken);
        if lingers {
            let is_over;
            (next, is_over) = self.reach_of_the_run();
            end = end.filter(|_| is_over);
        }
        self.output.advance(next.min(horizon));
        if self.output.progress() >= stop {
            // A source that had run past the stop no longer ends together with the others.
            self.close(self.output.progress() > stop);
        } else if let Some(end) = end.filter(|_| next <= horizon) {
            self.close(end.broken);
            // The other sources of a recording have ends of their own.
            if end.broken && !self.stats.is_played_back.load(Relaxed) {
                self.stats.broke_off.store(true, Relaxed);
                self.shared.request_stop(next.next() - origin);
            }
        }
        !lingers || paced.is_some()
    }
}

impl<T: Row, F> State for Source<T, F> {
    fn pass(&mut self, tape: &mut Tape) {
        match &mut self.supply {
            // A new file is read from its first row.
            Supply::Ring(_, Producer::Thread | Producer::Link) if tape.direction == Direction::Fresh => {}
            Supply::Ring(ring, _) => ring.pass(tape),
            Supply::Signal { ticks, count, .. } => {
                if tape.direction == Direction::Fresh && tape.now > self.start {
                    *count = self.plan.grid.index_from(tape.now) as u64;
                    *ticks = self.plan.grid.ticks(*count as i64);
                    self.start = ticks.time();
                }
                pass!(tape, *ticks, *count, self.start);
            }
        }
        pass!(tape, self.last, self.output);
        self.is_defined = self.last != Time::MIN;
        self.recorder.iter_mut().for_each(|recorder| recorder.pass(tape));
    }
}

/// A source's history. One without `retain` then has no code for it.
#[inline(always)]
fn kept<T: Decode>(history: &mut Option<ArchiveQueue<T>>) -> Option<&mut ArchiveQueue<T>> {
    history.as_mut().filter(|_| T::IS_RETAINED)
}

fn tally<T>(stats: &SourceStats, tuples: &[Tuple<T>], are_data: bool) {
    let count = |kind| tuples.iter().filter(|tuple| tuple.kind == kind).count() as u64;
    let data = if are_data { tuples.len() as u64 } else { count(Kind::Data) };
    stats.accepted.add(data, tuples.first().map_or(0, |first| first.time.0));
    if data < tuples.len() as u64 {
        stats.bridged.add(count(Kind::Bridged), 0);
        stats.gaps.add(count(Kind::Gap), 0);
    }
}

impl<T: Decode + Encode, F: FnMut(f64, u64) -> T> Step for Source<T, F> {
    fn backlog(&mut self) -> Option<&mut dyn Backlog> {
        Some(&mut self.output)
    }

    #[inline(never)]
    fn step(&mut self, moment: Moment) -> Outcome {
        // What the reader wrote before a panic shows in the ring if that is looked at afterwards.
        let (mut outcome, has_panicked) = (Outcome::default(), self.stats.panic.get().is_some());
        self.output.begin(moment.pace());
        match &mut self.supply {
            Supply::Ring(ring, Producer::Device) => outcome.starved = Port::begin(ring, moment.pace()),
            Supply::Ring(ring, _) => ring.begin(Pace::Free),
            Supply::Signal { .. } => {}
        }
        if !self.output.is_closed() {
            outcome.waiting = self.work(moment, has_panicked) && !self.output.was_blocked();
        }
        if self.output.is_closed() {
            self.publish(self.output.progress(), true);
        }
        outcome.done = self.output.is_done();
        match &mut self.supply {
            Supply::Ring(ring, Producer::Thread | Producer::Link) => _ = ring.finish(),
            Supply::Ring(ring, Producer::Device) => {
                outcome.done &= self.output.is_closed() && ring.drain();
                outcome.taken = ring.finish();
            }
            Supply::Signal { .. } => {}
        }
        self.recorder.iter_mut().for_each(Recorder::finish);
        // A source may have ended before the hand-over that has given it a history.
        let end = self.output.is_closed().then(End::default);
        kept(&mut self.history).into_iter().for_each(|history| history.finish(self.output.progress(), end));
        let written = Outcome::of(&mut self.output);
        // Catching up goes on when the thread of a file has read or written more.
        let origin = self.shared.origin(self.plan.epoch);
        let is_behind = matches!(moment, Moment::Extra(release) if self.output.progress() < origin + release);
        let Outcome { waiting, starved, done, taken, .. } = outcome;
        let blocked = written.blocked || is_behind && !done && !self.supply.is_device();
        Outcome { moved: written.moved || taken > 0, blocked, waiting, starved, done, taken, ..written }
    }
}
