//! The operators, and the stage that gives one its turn.
//!
//! An operator takes tuples until its input or its room runs out, then passes on how far time
//! has come. It can stop at any tuple and resume there, so a full ring loses nothing.

mod aggregate;
mod alarm;
mod blockwise;
mod capture;
mod conjuncts;
mod cycles;
mod fusion;
pub mod join;
pub mod keyed;
mod losses;
mod machine;
mod persist;
mod rainflow;
mod regrid;
mod require;
mod resample;
mod rowwise;
pub mod rules;
mod selection;
#[cfg(feature = "fft")]
pub mod spectrum;
pub mod temporal;
#[cfg(test)]
mod tests;
mod timeout;
mod track;
mod turns;
mod union;
mod warm_up;
mod watch;
mod windows;

pub use aggregate::Aggregate;
pub use alarm::{Alarm, Debounce, Latch, OnNull, Policy};
pub use blockwise::{Blockwise, TakesBlocks};
pub use capture::{Capture, Shot};
pub use conjuncts::Conjuncts;
pub use cycles::Cycles;
pub use fusion::{Chain, Consumer, Fused, Head, Map};
pub use losses::{Bound, Losses};
pub use machine::{Chart, Machine, Status};
pub use persist::{Lasting, Persist};
pub use rainflow::Rainflow;
pub use regrid::Regrid;
pub use require::{Check, Findings, Require, Tally};
pub use resample::Resample;
pub use rowwise::{Filter, Gaps, Sampler, Select};
pub use timeout::Timeout;
pub use track::{Formula, Track};
pub use turns::{Gather, Summed, TurnWindows, Turns};
pub use union::Union;
pub use warm_up::{Conditions, WarmUp};
pub use watch::{Watch, Watching};
pub use windows::{Stamps, Windows};

use crate::ring::{Pace, Reader, Writer};
use crate::{Row, State, Tape, pass};

pub trait Operator: State {
    type Input: Port;
    type Output: Row;
    /// Whether it writes at the instants of a clock, so that its work depends on how many those are.
    const HAS_CLOCK: bool = false;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<Self::Output>);

    /// The tuples that have exceeded a bound on its state, if it has one.
    fn losses(&mut self) -> Option<&mut Losses> {
        None
    }

    /// Its state and its input have just been loaded.
    fn resume(&mut self, _input: &mut Self::Input) {}
}

/// The reading ends of an operator.
pub trait Port: State {
    /// Starts a turn. Returns whether a ring held less than the turn expects.
    fn begin(&mut self, pace: Pace) -> bool;
    /// Ends a turn. Returns how many tuples it consumed.
    fn finish(&mut self) -> usize;
    /// Drops what an operator that has closed its output no longer needs.
    /// Returns whether the input has ended.
    fn drain(&mut self) -> bool;
}

impl<T: Row> Port for Reader<T> {
    #[inline]
    fn begin(&mut self, pace: Pace) -> bool {
        Reader::begin(self, pace);
        self.is_starved()
    }

    #[inline]
    fn finish(&mut self) -> usize {
        Reader::finish(self)
    }

    fn drain(&mut self) -> bool {
        self.discard();
        self.end().is_some()
    }
}

/// Implements [`Port`] for a type by way of one of its fields. Its generic parameters come first, in brackets.
macro_rules! port {
    ([$($generics:tt)*] $type:ty: $field:ident) => {
        impl<$($generics)*> crate::ops::Port for $type {
            #[inline]
            fn begin(&mut self, pace: crate::ring::Pace) -> bool {
                crate::ops::Port::begin(&mut self.$field, pace)
            }

            #[inline]
            fn finish(&mut self) -> usize {
                crate::ops::Port::finish(&mut self.$field)
            }

            fn drain(&mut self) -> bool {
                crate::ops::Port::drain(&mut self.$field)
            }
        }
    };
}
use port;

/// What a turn came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Tuples or progress moved.
    pub moved: bool,
    /// It waits for something outside the plan: a file, a pipe or the clock.
    pub waiting: bool,
    /// It had a tuple to write and found its ring full.
    pub blocked: bool,
    /// It found fewer tuples than the average rate promised.
    pub starved: bool,
    /// It will never do anything again.
    pub done: bool,
    /// The tuples that its run time is in proportion to.
    pub handled: usize,
    pub taken: usize,
    pub written: usize,
    /// The tuples in its ring afterwards.
    pub fill: usize,
}

impl Outcome {
    /// Ends the turn of a step's `output`.
    #[inline]
    pub fn of<T: Row>(output: &mut Writer<T>) -> Self {
        let (moved, written) = (output.finish(), output.written());
        let (blocked, fill) = (output.was_blocked(), output.fill());
        Self { moved, blocked, handled: written, written, fill, ..Self::default() }
    }

    /// With so many more tuples, which have gone by its rings.
    #[inline]
    fn plus(self, taken: usize, written: usize) -> Self {
        let (moved, handled) = (self.moved || taken > 0, self.handled + taken);
        Self { moved, handled, taken: self.taken + taken, written: self.written + written, ..self }
    }
}

/// An operator between its rings.
pub struct Stage<O: Operator> {
    operator: O,
    input: O::Input,
    output: Writer<O::Output>,
}

impl<O: Operator> Stage<O> {
    pub fn new(operator: O, input: O::Input, output: Writer<O::Output>) -> Self {
        Self { operator, input, output }
    }

    #[inline(never)]
    pub fn turn(&mut self, pace: Pace) -> Outcome {
        let starved = self.input.begin(pace);
        self.output.begin(pace);
        self.proceed(starved)
    }

    /// The rest of a turn, once its input and its output have begun.
    #[inline(never)]
    fn proceed(&mut self, starved: bool) -> Outcome {
        if !self.output.is_closed() {
            self.operator.run(&mut self.input, &mut self.output);
        }
        let done = self.output.is_closed() && self.input.drain() && self.output.is_done();
        let (taken, outcome) = (self.input.finish(), Outcome::of(&mut self.output));
        let handled = taken + if O::HAS_CLOCK { outcome.written } else { 0 };
        Outcome { moved: outcome.moved || taken > 0, starved, done, handled, taken, ..outcome }
    }

    #[inline]
    pub fn losses(&mut self) -> Option<&mut Losses> {
        self.operator.losses()
    }

    pub fn output(&mut self) -> &mut Writer<O::Output> {
        &mut self.output
    }
}

impl<O: Operator> State for Stage<O> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.operator, self.input, self.output);
        if tape.is_loading() {
            self.operator.resume(&mut self.input);
        }
    }
}
