//! One pass of a task over its steps.

use std::sync::atomic::Ordering::Relaxed;

use super::shared::{Shared, TaskStats};
use super::sys;
use crate::ops::{Operator, Outcome, Stage};
use crate::ring::Pace;
use crate::{Span, Time};

/// Where a turn stands in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A periodic release, this long into the run.
    Release(Span),
    /// After the sources have stopped, this long into the run.
    Drain(Span),
    Replay,
    /// A calibration, up to this far into its made-up input.
    Trial(Span),
}

impl Moment {
    /// How long into the run, unless that has no clock.
    #[inline]
    pub fn elapsed(self) -> Option<Span> {
        match self {
            Self::Release(elapsed) | Self::Drain(elapsed) | Self::Trial(elapsed) => Some(elapsed),
            Self::Replay => None,
        }
    }

    #[inline]
    pub fn pace(self) -> Pace {
        match self {
            Self::Release(_) => Pace::Periodic,
            Self::Drain(_) | Self::Replay => Pace::Free,
            Self::Trial(_) => Pace::Exhaustive,
        }
    }
}

/// A source, a stage or a sink.
pub trait Step {
    fn step(&mut self, moment: Moment) -> Outcome;
}

impl<O: Operator> Step for Stage<O> {
    #[inline]
    fn step(&mut self, moment: Moment) -> Outcome {
        self.turn(moment.pace())
    }
}

pub struct Turn {
    moment: Moment,
    stats: &'static TaskStats,
    next_step: usize,
    total: Outcome,
    /// Empty but in a calibration.
    timings: Vec<Timing>,
}

/// How long a step took for how many tuples.
#[derive(Clone, Copy)]
pub struct Timing {
    pub time: Span,
    pub tuples: usize,
}

impl Turn {
    /// Gives the task's next step its turn.
    #[inline]
    pub fn run(&mut self, step: &mut impl Step) {
        let start = matches!(self.moment, Moment::Trial(_)).then(sys::now);
        let outcome = step.step(self.moment);
        self.note(outcome, start);
    }

    fn note(&mut self, outcome: Outcome, start: Option<Time>) {
        if let Some(start) = start {
            self.timings.push(Timing { time: sys::now() - start, tuples: outcome.handled });
        }
        let stats = &self.stats.steps[self.next_step];
        self.next_step += 1;
        stats.blocked.store(outcome.blocked, Relaxed);
        if let Moment::Release(release) = self.moment {
            if outcome.blocked {
                stats.ring_full.add(1, release.0);
            }
            if outcome.starved {
                stats.ring_empty.add(1, release.0);
            }
        }
        self.total.moved |= outcome.moved;
        self.total.waiting |= outcome.waiting;
        self.total.done &= outcome.done;
    }
}

/// The steps of one thread. The call through the box happens once per period, not per tuple.
pub struct Task {
    pub index: usize,
    pub body: Box<dyn FnMut(&mut Turn) + Send>,
}

impl Task {
    fn pass(&mut self, shared: &'static Shared, moment: Moment) -> Turn {
        let (stats, total) = (&shared.tasks[self.index], Outcome { done: true, ..Outcome::default() });
        let mut turn = Turn { moment, stats, next_step: 0, total, timings: Vec::new() };
        (self.body)(&mut turn);
        turn
    }

    pub fn turn(&mut self, shared: &'static Shared, moment: Moment) -> Outcome {
        self.pass(shared, moment).total
    }

    /// A turn of a calibration, with the timing of each step.
    pub fn trial(&mut self, shared: &'static Shared, horizon: Span) -> Vec<Timing> {
        self.pass(shared, Moment::Trial(horizon)).timings
    }
}
