//! The real-time end of a source: it lets tuples into the plan when their time has come.

use std::sync::atomic::Ordering::Relaxed;

use super::SourcePlan;
use super::shared::{Shared, SourceStats};
use super::turn::{Moment, Step};
use crate::ops::Outcome;
use crate::ring::{End, Pace, Reader, Writer};
use crate::{Kind, Row, Span, Ticks, Time, Tuple};

/// Tuples in one turn without a quota: few enough to stay in the cache down the plan.
pub const FREE_BATCH: usize = 1024;

pub enum Supply<T, F> {
    /// From the thread that reads a file.
    Feed(Reader<T>),
    /// Computed from the time in seconds and the tuple's number.
    Signal { signal: F, ticks: Ticks, count: u64 },
}

pub struct Source<T, F> {
    plan: &'static SourcePlan,
    shared: &'static Shared,
    stats: &'static SourceStats,
    supply: Supply<T, F>,
    output: Writer<T>,
    last: Time,
}

impl<T: Row, F: FnMut(f64, u64) -> T> Source<T, F> {
    pub(super) fn new(
        shared: &'static Shared,
        index: usize,
        supply: Supply<T, F>,
        output: Writer<T>,
    ) -> Self {
        let (plan, stats) = (&shared.plan.sources[index], &shared.sources[index]);
        Self { plan, shared, stats, supply, output, last: Time::DAWN }
    }

    /// Writes the tuples before `horizon`. Returns the earliest time that the next one can have,
    /// and how the supply ended, if it did.
    fn release(&mut self, horizon: Time, pace: Pace) -> (Time, Option<End>) {
        let output = &mut self.output;
        match &mut self.supply {
            Supply::Signal { signal, ticks, count } => {
                let (origin, before) = (self.plan.grid.origin(), *count);
                output.set_start(origin);
                // Trigonometry is slowest for the large angles that a long run comes to.
                let zero = if pace == Pace::Exhaustive { origin - Span(1 << 55) } else { origin };
                let enough = if pace == Pace::Free { before + FREE_BATCH as u64 } else { u64::MAX };
                while ticks.time() < horizon && *count < enough && output.has_room() {
                    self.last = ticks.take();
                    let written =
                        output.push(Tuple::new(self.last, signal((self.last - zero).seconds(), *count)));
                    debug_assert!(written);
                    *count += 1;
                }
                self.stats.accepted.add(*count - before, 0);
                (ticks.time(), None)
            }
            Supply::Feed(feed) => {
                output.set_start(feed.start());
                while feed.peek().is_some_and(|tuple| tuple.time < horizon) && output.has_room() {
                    let (tuples, slots) = (feed.tuples(), output.vacant());
                    let due =
                        &tuples[..tuples.partition_point(|tuple| tuple.time < horizon).min(slots.len())];
                    slots[..due.len()].copy_from_slice(due);
                    self.last =
                        due.iter().rfind(|tuple| !tuple.is_gap()).map_or(self.last, |tuple| tuple.time);
                    tally(self.stats, due);
                    let count = due.len();
                    feed.consume(count);
                    output.commit(count);
                }
                (feed.progress(), feed.end())
            }
        }
    }

    fn close(&mut self, broken: bool) {
        self.output.close(End { last: self.last, until: self.last + self.plan.grid.period(), broken });
        self.stats.done.store(true, Relaxed);
    }

    /// Returns whether the source waits for its supply or for the clock.
    fn work(&mut self, moment: Moment) -> bool {
        let (origin, stop) = (self.shared.origin(self.plan.epoch), self.shared.stop(self.plan.epoch));
        let horizon = match moment {
            Moment::Release(elapsed) | Moment::Drain(elapsed) | Moment::Trial(elapsed) => {
                stop.min((origin + elapsed).next())
            }
            Moment::Replay => stop,
        };
        let (next, end) = self.release(horizon, moment.pace());
        self.output.advance(next.min(horizon));
        if self.output.progress() >= stop {
            // A source that had run past the stop no longer ends together with the others.
            self.close(self.output.progress() > stop);
        } else if let Some(end) = end {
            self.close(end.broken);
            if end.broken {
                self.stats.broke_off.store(true, Relaxed);
                self.shared.request_stop(next.next() - origin);
            }
        }
        !self.output.was_blocked()
    }
}

fn tally<T>(stats: &SourceStats, tuples: &[Tuple<T>]) {
    let count = |kind| tuples.iter().filter(|tuple| tuple.kind == kind).count() as u64;
    let data = count(Kind::Data);
    stats.accepted.add(data, 0);
    if data < tuples.len() as u64 {
        stats.bridged.add(count(Kind::Bridged), 0);
        stats.gaps.add(count(Kind::Gap), 0);
    }
}

impl<T: Row, F: FnMut(f64, u64) -> T> Step for Source<T, F> {
    fn step(&mut self, moment: Moment) -> Outcome {
        if self.output.is_closed() {
            return Outcome { done: true, ..Outcome::default() };
        }
        self.output.begin(moment.pace());
        if let Supply::Feed(feed) = &mut self.supply {
            feed.begin(Pace::Free);
        }
        let waiting = self.work(moment);
        if let Supply::Feed(feed) = &mut self.supply {
            feed.finish();
        }
        let (blocked, done) = (self.output.was_blocked(), self.output.is_closed());
        Outcome {
            moved: self.output.finish(),
            waiting,
            blocked,
            starved: false,
            done,
            handled: self.output.written(),
        }
    }
}
