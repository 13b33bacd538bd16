//! Sources and sinks.

use super::{Model, Setting};
use crate::query::{Op, Scan};
use crate::simulate::clock::Time;
use crate::simulate::ring::{Reader, Writer};
use crate::simulate::scenario::Dial;
use crate::simulate::stamps::Stamps;
use crate::units::Span;

/// Lets in the tuples up to its release, but for those that it still keeps to put them in order
/// or to see whether a hole can be bridged, and those that a board or a link has yet to deliver.
pub struct Source {
    stamps: Stamps,
    first: Time,
    longest_wait: Span,
    waiting: Dial,
}

impl Source {
    pub fn new(setting: &mut Setting) -> Self {
        let source = setting.node().as_source();
        let longest_wait = match &setting.node().op {
            Op::Scan(Scan { stream: Some(stream), .. }) => stream.wait,
            _ => source.map_or(Span::ZERO, |source| source.link_delay() + source.wait(setting.step().rate)),
        };
        let stamps = Stamps::new(setting, source);
        let waiting = Dial::new(setting.scenario.disorder, 4, &mut setting.dice);
        Self { first: stamps.peek().time, stamps, longest_wait, waiting }
    }
}

impl Model for Source {
    fn run(&mut self, release: Time, _: &mut [Reader], output: &mut Writer) {
        let horizon = release.next() - self.waiting.between(Span::ZERO, self.longest_wait);
        output.start = self.first;
        while self.stamps.peek().time < horizon && output.push(self.stamps.peek()) {
            self.stamps.skip();
        }
        output.advance(horizon.min(self.stamps.peek().time));
    }
}

pub struct Sink {
    /// How long it keeps a value back, for a constant delay.
    hold: Span,
}

impl Sink {
    pub fn new(Setting { analysis, id, .. }: &Setting) -> Self {
        Self { hold: analysis.schedule.hold(&analysis.query, &analysis.circuit, *id) }
    }
}

impl Model for Sink {
    fn run(&mut self, release: Time, inputs: &mut [Reader], _: &mut Writer) {
        let is_due = |input: &Reader| self.hold == Span::ZERO || input.progress() + self.hold <= release;
        while is_due(&inputs[0]) && inputs[0].pop().is_some() {}
    }
}
