//! One pass of a task over its steps.

use std::sync::atomic::Ordering::Relaxed;

use super::shared::{Shared, TaskStats};
use crate::Span;
use crate::ops::{Operator, Outcome, Stage};
use crate::ring::Pace;

/// Where a turn stands in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A periodic release, this long into the run.
    Release(Span),
    /// After the sources have stopped, this long into the run.
    Drain(Span),
    Replay,
}

impl Moment {
    #[inline]
    pub fn pace(self) -> Pace {
        if matches!(self, Moment::Release(_)) { Pace::Periodic } else { Pace::Free }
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
}

impl Turn {
    /// Gives the task's next step its turn.
    #[inline]
    pub fn run(&mut self, step: &mut impl Step) {
        let outcome = step.step(self.moment);
        self.note(outcome);
    }

    fn note(&mut self, outcome: Outcome) {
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
    pub fn turn(&mut self, shared: &'static Shared, moment: Moment) -> Outcome {
        let stats = &shared.tasks[self.index];
        let mut turn =
            Turn { moment, stats, next_step: 0, total: Outcome { done: true, ..Outcome::default() } };
        (self.body)(&mut turn);
        turn.total
    }
}
