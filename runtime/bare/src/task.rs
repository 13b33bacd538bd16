//! A task, and the turn that it gives each of its steps.

use qsc_core::Time;
use qsc_core::ops::{Chain, Fused, Head, Losses, Operator, Outcome, Stage};
use qsc_core::ring::Pace;

use crate::counts::COUNTERS;
use crate::stop;

/// One step, several that run as one loop, or two such in order.
pub trait Loop: Send {
    /// Tells `turn` the outcome of each step, in the plan's order.
    fn run(&mut self, turn: &mut Turn);
}

/// Watches a turn, to measure it.
pub trait Probe {
    /// A step has had its turn. They come in the plan's order.
    fn step(&mut self, outcome: &Outcome);
    /// The sink whose step comes next has delivered rows, of which the first has this timestamp.
    fn delivery(&mut self, oldest: Time);
}

pub struct Turn<'a> {
    pub(crate) now: Time,
    /// The sources give nothing from here on.
    pub(crate) stop: Time,
    pub(crate) pace: Pace,
    pub(crate) probe: Option<&'a mut dyn Probe>,
    is_done: bool,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(now: Time, stop: Time, pace: Pace, probe: Option<&'a mut dyn Probe>) -> Self {
        Self { now, stop, pace, probe, is_done: true }
    }

    #[inline]
    pub(crate) fn record(&mut self, outcome: Outcome, losses: Option<&mut Losses>) {
        self.is_done &= outcome.done;
        if outcome.blocked {
            COUNTERS.full_rings.add(1);
        }
        if let Some(losses) = losses {
            losses.drain(|_, count, _| COUNTERS.exceeded_bounds.add(count));
        }
        if let Some(probe) = &mut self.probe {
            probe.step(&outcome);
        }
    }
}

impl<O: Operator> Loop for Stage<O>
where
    Self: Send,
{
    #[inline]
    fn run(&mut self, turn: &mut Turn) {
        let outcome = self.turn(turn.pace);
        turn.record(outcome, self.losses());
    }
}

/// Makes one loop of a step and those that follow it.
pub fn fuse<M: Head, C: Chain<M::Output>>(steps: (Stage<M>, C)) -> Fused<M, C> {
    Fused::new(steps)
}

impl<M: Head, C: Chain<M::Output>> Loop for Fused<M, C>
where
    Self: Send,
{
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        let begun = self.begin(turn.pace);
        self.complete(begun, |outcome, losses| turn.record(outcome, losses));
    }
}

impl<A: Loop, B: Loop> Loop for (A, B) {
    #[inline]
    fn run(&mut self, turn: &mut Turn) {
        self.0.run(turn);
        self.1.run(turn);
    }
}

impl<L: Loop> Loop for &mut L {
    #[inline]
    fn run(&mut self, turn: &mut Turn) {
        L::run(self, turn);
    }
}

/// The steps that share a period and a priority.
pub struct Task(&'static mut dyn Loop);

impl Task {
    pub fn new(loops: &'static mut dyn Loop) -> Self {
        Self(loops)
    }

    /// Gives each step its turn. `now_ns` is the time since the start at which this call was due, or any later time
    /// that has come. Returns whether the task has ended, which it does only after [`stop`](crate::stop).
    #[inline]
    pub fn run(&mut self, now_ns: i64) -> bool {
        self.take(Turn::new(Time(now_ns), stop::instant(), Pace::Periodic, None))
    }

    /// The same at any pace, and with a `probe`.
    pub fn run_with(&mut self, now_ns: i64, pace: Pace, probe: &mut dyn Probe) -> bool {
        self.take(Turn::new(Time(now_ns), stop::instant(), pace, Some(probe)))
    }

    #[inline]
    fn take(&mut self, mut turn: Turn) -> bool {
        self.0.run(&mut turn);
        turn.is_done
    }
}
