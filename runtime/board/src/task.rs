//! Gives a task of the library a turn for each of its releases, and measures it.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use qsc_bare::Probe;
use qsc_core::atomic::{SharedI64, zero};
use qsc_core::ops::Outcome;
use qsc_core::ring::Pace;
use qsc_core::{Grid, Span, Ticks, Time};

use crate::{Fill, Timing};

/// What is measured of a step.
pub enum Step {
    Ring(&'static Fill),
    /// The delays of a sink whose rows go nowhere.
    Discard(&'static Timing),
    Other,
}

/// What is measured of a task.
pub struct Task {
    /// From a release to the end of its turn.
    pub responses: &'static Timing,
    /// In the order of a turn.
    pub steps: &'static [Step],
}

/// How long before `Time::NEVER` the sources end.
static END: SharedI64 = zero();

/// Has the sources end. The library is told only when that is due, so until then an earlier end can follow.
pub fn end_at(end: Time) {
    END.store(Time::NEVER.0 - end.0, Relaxed);
}

/// Whether a turn is under way, and for how many nanoseconds any has been. Only the task that set the former adds to the latter.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static BUSY: SharedI64 = zero();

/// The time that the tasks have taken, with the interrupts within their turns.
pub fn busy() -> Span {
    Span(BUSY.load(Relaxed))
}

struct Watch<'a> {
    steps: core::slice::Iter<'static, Step>,
    now: &'a dyn Fn() -> Time,
    oldest: Option<Time>,
}

impl Probe for Watch<'_> {
    fn step(&mut self, outcome: &Outcome) {
        match (self.steps.next(), self.oldest.take()) {
            (Some(Step::Ring(fill)), _) => fill.record(outcome.fill),
            (Some(Step::Discard(delays)), Some(oldest)) => {
                delays.record(outcome.taken, (self.now)() - oldest)
            }
            _ => {}
        }
    }

    fn delivery(&mut self, oldest: Time) {
        self.oldest = Some(oldest);
    }
}

/// The turns that a task has yet to take. An interrupt that is pending cannot say how often it was raised.
pub struct Turns {
    steps: qsc_bare::Task,
    releases: Ticks,
    task: &'static Task,
}

impl Turns {
    pub fn new(steps: qsc_bare::Task, releases: Grid, task: &'static Task) -> Self {
        Self { steps, releases: releases.first(), task }
    }

    /// Takes one for each release that has come. `send` ends a turn, and returns whether it has left no row behind.
    pub fn take(&mut self, now: &dyn Fn() -> Time, send: &mut dyn FnMut() -> bool) {
        let (preempts, start) = (IS_BUSY.swap(true, Acquire), now());
        let (mut time, responses) = (start, self.task.responses);
        while self.releases.time() <= time && !responses.has_ended() {
            let (release, end) = (self.releases.take_in_range(), Time::NEVER.0 - END.load(Relaxed));
            if release.0 >= end {
                qsc_bare::stop(end);
            }
            let mut watch = Watch { steps: self.task.steps.iter(), now, oldest: None };
            let has_ended = self.steps.run_with(release.0, Pace::Periodic, &mut watch) & send();
            time = now();
            responses.record(1, time - release);
            if has_ended {
                responses.end();
            }
        }
        if !preempts {
            BUSY.store(busy().0 + (time - start).0, Relaxed);
            IS_BUSY.store(false, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use qsc_bare::{Loop, Turn};

    use super::*;

    struct Nothing;

    impl Loop for Nothing {
        fn run(&mut self, _: &mut Turn) {}
    }

    #[test]
    fn a_task_that_is_late_takes_each_turn_that_it_has_missed() {
        static RESPONSES: Timing = Timing::new("a", Span(1000));
        static TASK: Task = Task { responses: &RESPONSES, steps: &[] };
        let steps = qsc_bare::Task::new(Box::leak(Box::new(Nothing)));
        let (mut turns, now) = (Turns::new(steps, Grid::new(1_000_000, 1), &TASK), Cell::new(Time(2500)));
        turns.take(&|| now.get(), &mut || now.replace(now.get() + Span(300)) == Time::NEVER);
        assert_eq!((now.get(), RESPONSES.worst(), RESPONSES.late()), (Time(3700), Span(2800), 3));
        assert_eq!(busy(), Span(1200));
    }
}
