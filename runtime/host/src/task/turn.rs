//! One pass of a task over its loops.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::{Losses, Operator, Outcome, Stage};
use qsc_core::ring::{Backlog, End, Pace};
use qsc_core::statistics::basic_window::Sample;
use qsc_core::{Span, State, Time, omissions};

use super::loops::Loop;
use crate::parts;
use crate::plan::{StepPlan, TaskPlan};
use crate::shared::{BASIC_WINDOW, REPLAY_TURNS, Shared};
use crate::stats::TaskStats;
use crate::sys;

/// Where a turn stands in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A periodic release, this long into the run.
    Release(Span),
    /// The same, when the next one is due already.
    Overdue(Span),
    /// A further turn in the slack after this release, to catch up.
    Extra(Span),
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
            Self::Extra(elapsed) | Self::Drain(elapsed) | Self::Trial(elapsed) => Some(elapsed),
            _ => self.release(),
        }
    }

    /// Of a periodic turn, in time or not.
    #[inline]
    pub fn release(self) -> Option<Span> {
        match self {
            Self::Release(release) | Self::Overdue(release) => Some(release),
            _ => None,
        }
    }

    /// Such turns come faster than a queue is sized for. So they wait for it, and leave half of it
    /// to the turns that cannot.
    #[inline]
    pub fn is_catching_up(self) -> bool {
        matches!(self, Self::Overdue(_) | Self::Extra(_))
    }

    #[inline]
    pub fn pace(self) -> Pace {
        match self {
            Self::Release(_) | Self::Overdue(_) => Pace::Periodic,
            Self::Extra(_) => Pace::Extra,
            Self::Drain(_) | Self::Replay => Pace::Free,
            Self::Trial(_) => Pace::Exhaustive,
        }
    }
}

/// A source, a stage or a sink.
pub trait Step: State {
    fn step(&mut self, moment: Moment) -> Outcome
    where
        Self: Sized;

    /// See [`Operator::losses`].
    fn losses(&mut self) -> Option<&mut Losses> {
        None
    }

    /// The ring of a source or a stage.
    fn backlog(&mut self) -> Option<&mut dyn Backlog> {
        None
    }

    /// Has a stage pass over all its input from now on.
    fn retire(&mut self) {}
}

/// Sees each step of a task while none of them runs.
pub trait Visitor: Any + Send {
    /// `now` is the instant of the last hand-over.
    fn visit(&mut self, plan: &'static StepPlan, now: Time, step: &mut dyn Step);
}

impl<O: Operator> Step for Stage<O> {
    #[inline]
    fn step(&mut self, moment: Moment) -> Outcome {
        self.turn(moment.pace())
    }

    #[inline]
    fn losses(&mut self) -> Option<&mut Losses> {
        Stage::losses(self)
    }

    fn backlog(&mut self) -> Option<&mut dyn Backlog> {
        Some(self.output())
    }

    fn retire(&mut self) {
        self.output().close(End { broken: true, ..End::EMPTY });
    }
}

pub struct Turn {
    shared: &'static Shared,
    stats: &'static TaskStats,
    moment: Moment,
    total: Outcome,
    /// Of each step so far, with room for all.
    timings: Vec<Timing>,
    /// When the latest step ended, if steps are timed.
    mark: Option<Time>,
    /// The thread's CPU time at that point, in a trial that other programs may preempt.
    used: Option<Time>,
    /// Set when the steps are visited instead of taking a turn.
    visit: Option<Visit>,
}

struct Visit {
    plan: &'static TaskPlan,
    steps: usize,
    visitor: Box<dyn Visitor>,
}

impl Visit {
    #[cold]
    fn next(&mut self, shared: &Shared, step: &mut dyn Step) {
        let plan = &self.plan.steps[self.steps];
        self.visitor.visit(plan, shared.resumed_at(plan.epoch, self.plan.clock), step);
        self.steps += 1;
    }
}

/// How long a step took for what.
#[derive(Clone, Copy)]
pub struct Timing {
    pub time: Span,
    pub outcome: Outcome,
}

impl Turn {
    /// Runs the task's next loop.
    #[inline]
    pub fn run(&mut self, steps: &mut impl Loop) {
        match &mut self.visit {
            Some(visit) if parts::HAND_OVER => steps.visit(&mut |step| visit.next(self.shared, step)),
            _ => steps.run(self),
        }
    }

    #[inline]
    pub(super) fn moment(&self) -> Moment {
        self.moment
    }

    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        self.shared.is_watched()
    }

    /// Ends the turn of the task's next step.
    #[inline]
    pub(super) fn record(&mut self, outcome: Outcome, losses: Option<&mut Losses>) {
        let stats = &self.stats.steps[self.timings.len()];
        if let Some(losses) = losses {
            losses.drain(|bound, count, times| stats.exceeded[bound as usize].add_between(count, times));
        }
        omissions::drain(|kind, count, times| stats.omitted[kind as usize].add_between(count, times));
        self.note(outcome);
    }

    /// The time since the latest step ended, or since it was last asked.
    pub(super) fn lap(&mut self) -> Span {
        let time = self.mark.as_mut().map_or(Span::ZERO, |mark| {
            let now = sys::now();
            now - std::mem::replace(mark, now)
        });
        self.used.filter(|_| parts::CALIBRATE).map_or(time, |before| self.without_preemption(time, before))
    }

    /// Adds so many percent of `time` to each of the latest steps.
    pub(super) fn share(&mut self, time: Span, shares: &[u8]) {
        for (timing, &share) in self.timings.iter_mut().rev().zip(shares.iter().rev()) {
            timing.time.0 += time.0 * i64::from(share) / 100;
        }
    }

    /// Neither clock gives less than a step took: one also counts other programs, and the other its own reading.
    #[cold]
    fn without_preemption(&mut self, time: Span, before: Time) -> Span {
        let used = sys::thread_time();
        (self.used, self.mark) = (Some(used), Some(sys::now()));
        time.min(used - before)
    }

    fn note(&mut self, outcome: Outcome) {
        let time = self.lap();
        let stats = &self.stats.steps[self.timings.len()];
        self.timings.push(Timing { time, outcome });
        stats.blocked.store(outcome.blocked, Relaxed);
        if let Some(release) = self.moment.release() {
            if outcome.blocked {
                stats.ring_full.add(1, release.0);
                self.shared.breach_turns.fetch_add(1, Relaxed);
            }
            if outcome.starved {
                stats.ring_empty.add(1, release.0);
            }
        }
        self.total.moved |= outcome.moved;
        self.total.waiting |= outcome.waiting;
        self.total.blocked |= outcome.blocked;
        self.total.done &= outcome.done;
        self.total.taken += outcome.taken + outcome.written;
    }
}

/// The steps of one thread. The call through the box happens once per period, not per tuple.
pub struct Task {
    pub index: usize,
    body: Box<dyn FnMut(&mut Turn) + Send>,
    turn: Turn,
    /// The turns of a replay that have moved something.
    replayed: i64,
}

impl Task {
    pub fn new(shared: &'static Shared, index: usize, body: Box<dyn FnMut(&mut Turn) + Send>) -> Self {
        let (stats, total) = (&shared.tasks[index], Outcome::default());
        let timings = vec![Timing { time: Span::ZERO, outcome: total }; stats.steps.len()];
        let turn = Turn {
            shared,
            stats,
            moment: Moment::Replay,
            total,
            timings,
            mark: None,
            used: None,
            visit: None,
        };
        Self { index, body, turn, replayed: 0 }
    }

    fn pass(&mut self, moment: Moment, is_timed: bool) -> Outcome {
        let turn = &mut self.turn;
        turn.timings.clear();
        (turn.moment, turn.total, turn.mark) =
            (moment, Outcome { done: true, ..Outcome::default() }, is_timed.then(sys::now));
        (self.body)(turn);
        turn.total
    }

    /// A turn that the monitors do not see.
    pub fn settle(&mut self, moment: Moment) -> Outcome {
        self.pass(moment, false)
    }

    /// Shows `visitor` its steps, and returns it.
    pub fn visit<V: Visitor>(&mut self, visitor: V) -> V {
        let plan = &self.turn.shared.plan.tasks[self.index];
        self.turn.visit = Some(Visit { plan, steps: 0, visitor: Box::new(visitor) });
        (self.body)(&mut self.turn);
        let visitor =
            self.turn.visit.take().and_then(|visit| (visit.visitor as Box<dyn Any>).downcast().ok());
        *visitor.expect("it has just been set")
    }

    /// `due` is when a live turn was released. Its `taken` counts all that any step took or wrote.
    pub fn turn(&mut self, moment: Moment, due: Option<Time>) -> Outcome {
        if !self.turn.shared.is_monitored || (moment.pace() == Pace::Free && self.turn.shared.is_paced) {
            return self.settle(moment);
        }
        let plan = self.turn.shared.plan;
        let used = due.filter(|_| !plan.spins).map(|_| sys::thread_time());
        let outcome = self.pass(moment, true);
        if let Some(used) = used {
            self.leave_out_preemption(sys::thread_time() - used);
        } else if due.is_some() {
            // A thread that spins makes that system call only after a turn that was too long.
            let took: i64 = self.turn.timings.iter().map(|timing| timing.time.0).sum();
            if took > plan.tasks[self.index].cost.0 {
                self.leave_out_preemption(Span(took - sys::time_away().0));
            }
        }
        if moment == Moment::Replay && outcome.taken == 0 {
            return outcome;
        }
        self.replayed += 1;
        let release =
            moment.elapsed().map_or(self.replayed * (BASIC_WINDOW.0 / REPLAY_TURNS), |release| release.0);
        let response = self
            .turn
            .mark
            .zip(due)
            .filter(|_| moment.pace() == Pace::Periodic)
            .map_or(0, |(end, due)| (end - due).0);
        let words = |Timing { time, outcome }: &Timing| {
            let [taken, written, fill] =
                [outcome.taken, outcome.written, outcome.fill].map(|tuples| tuples as u64);
            Sample { nanos: time.0 as u64, taken, written, fill }.words()
        };
        self.turn.stats.journal.write(
            [release as u64, response as u64].into_iter().chain(self.turn.timings.iter().flat_map(words)),
        );
        outcome
    }

    /// Steps are timed by the wall clock, which is quick to read. Where the thread has `used` less
    /// than that, the longest are taken to have been interrupted.
    fn leave_out_preemption(&mut self, used: Span) {
        let timings = &mut self.turn.timings;
        let mut excess = timings.iter().map(|timing| timing.time.0).sum::<i64>() - used.0;
        while excess > 0
            && let Some(longest) =
                timings.iter_mut().max_by_key(|timing| timing.time).filter(|timing| timing.time.0 > 0)
        {
            let cut = excess.min(longest.time.0);
            (longest.time.0, excess) = (longest.time.0 - cut, excess - cut);
        }
    }

    /// A turn of a calibration. One that `is_preemptible` makes a system call after each step.
    pub fn trial(&mut self, horizon: Span, is_preemptible: bool) -> &[Timing] {
        self.turn.used = is_preemptible.then(sys::thread_time);
        self.pass(Moment::Trial(horizon), true);
        self.turn.used = None;
        self.timings()
    }

    /// Of each step in the latest turn.
    pub fn timings(&self) -> &[Timing] {
        &self.turn.timings
    }
}
