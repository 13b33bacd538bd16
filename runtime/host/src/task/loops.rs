//! Loops: the units in which a task runs its steps.
//!
//! A [`Step`] is what the plan, the monitors, a profile and a snapshot speak of. A loop decides how tuples
//! pass through its steps. It only has to report each step's outcome, and to show each step's state.

use qsc_core::ops::{Chain, Fused, Head, Stage};

use super::turn::{Step, Turn};

/// One step, or one and those that follow it.
pub trait Steps {
    /// Shows `each` the steps in the plan's order, while none runs.
    fn visit(&mut self, each: &mut dyn FnMut(&mut dyn Step));
}

/// Consecutive steps of a task. No step outside it reads any of them but the last.
pub trait Loop: Steps {
    /// Tells `turn` the outcome of each step, in the plan's order.
    fn run(&mut self, turn: &mut Turn);
}

impl<S: Step> Steps for S {
    fn visit(&mut self, each: &mut dyn FnMut(&mut dyn Step)) {
        each(self);
    }
}

impl<A: Steps, B: Steps> Steps for (A, B) {
    fn visit(&mut self, each: &mut dyn FnMut(&mut dyn Step)) {
        self.0.visit(each);
        self.1.visit(each);
    }
}

impl<S: Step> Loop for S {
    #[inline]
    fn run(&mut self, turn: &mut Turn) {
        let outcome = self.step(turn.moment());
        turn.record(outcome, self.losses());
    }
}

pub struct FusedLoop<M: Head, C> {
    steps: Fused<M, C>,
    shares: &'static [u8],
}

/// No clock can tell the steps of one loop apart. So the monitors give each its share of the loop's time, in percent.
pub fn fuse<M: Head, C: Chain<M::Output>>(steps: (Stage<M>, C), shares: &'static [u8]) -> FusedLoop<M, C> {
    FusedLoop { steps: Fused::new(steps), shares }
}

impl<M: Head, C: Chain<M::Output> + Steps> Steps for FusedLoop<M, C> {
    fn visit(&mut self, each: &mut dyn FnMut(&mut dyn Step)) {
        self.steps.steps().visit(each);
    }
}

impl<M: Head, C: Chain<M::Output> + Steps> Loop for FusedLoop<M, C> {
    #[inline]
    fn run(&mut self, turn: &mut Turn) {
        if turn.is_watched() {
            self.steps.go_by_rings();
        }
        let begun = self.steps.begin(turn.moment().pace());
        let time = turn.lap();
        self.steps.complete(begun, |outcome, losses| turn.record(outcome, losses));
        turn.share(time, self.shares);
    }
}
