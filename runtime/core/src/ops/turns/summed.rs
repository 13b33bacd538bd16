//! An `aggregate` over turns.
//!
//! A pulse falls between two samples, so a mean of whole samples would be off by up to one of them. A signal is
//! integrated along straight lines instead, from pulse to pulse, which gives each sample a weight.

use super::Gather;
use crate::pulses::Pulse;
use crate::ring::Writer;
use crate::window::{Cycle, Finish, Summary};
use crate::{Span, Time, Tuple};

pub struct Summed<S> {
    summary: S,
    /// The weight that the latest tuple has from the time before it.
    weight: Span,
    /// That of the window which has ended.
    length: Span,
    turns: u32,
}

impl<S: Summary> Summed<S> {
    pub const NEW: Self = Self { summary: S::EMPTY, weight: Span::ZERO, length: Span::ZERO, turns: 0 };

    /// Covers the time `from` one instant `to` another between the `tuples`. `middle` is where half of that is over,
    /// as a share of the way.
    #[inline]
    fn cover(&mut self, [before, _]: &[Tuple<S::Input>; 2], [from, to]: [Time; 2], middle: f64) {
        let later = (to - from).share(middle);
        self.summary.weigh(before.time, &before.row, Span(self.weight.0 + (to - from).0 - later.0));
        self.weight = later;
        if S::HOLDS && to > from {
            self.summary.hold(before.time, &before.row, to - from);
        }
    }
}

impl<S: Finish> Gather for Summed<S> {
    type Input = S::Input;
    type Output = S::Output;

    fn marks_gaps(&self) -> bool {
        true
    }

    fn begin(&mut self, tuples @ [_, latest]: &[Tuple<S::Input>; 2], pulse: &Pulse) {
        *self = Self::NEW;
        self.cover(tuples, [pulse.time, latest.time], (1.0 + pulse.fraction) / 2.0);
        self.summary.add(latest.time, &latest.row);
    }

    #[inline]
    fn add(&mut self, tuples @ [before, latest]: &[Tuple<S::Input>; 2]) -> bool {
        self.cover(tuples, [before.time, latest.time], 0.5);
        self.summary.add(latest.time, &latest.row);
        true
    }

    fn note(&mut self, _: u32, _: &Pulse) {}

    fn end(&mut self, tuples @ [before, latest]: &[Tuple<S::Input>; 2], pulse: &Pulse, cycle: Cycle) {
        self.cover(tuples, [before.time, pulse.time], pulse.fraction / 2.0);
        self.summary.weigh(latest.time, &latest.row, self.weight);
        (self.length, self.turns) = (cycle.length, cycle.turns);
    }

    fn give(&mut self, time: Time, output: &mut Writer<S::Output>) -> bool {
        self.summary.close(Cycle::of_turns(self.length, self.turns));
        output.has_room() && output.push(Tuple::new(time, self.summary.finish(time)))
    }
}

crate::state!([S: Summary] Summed<S>: summary, weight, length, turns);
