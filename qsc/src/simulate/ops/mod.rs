//! What each step does with timestamps in a turn. The models follow the runtime's operators, but
//! have no values: where a value would decide, the scenario does.

mod clocked;
mod counted;
mod ends;
mod join;
mod keyed;
mod probe;
mod rowwise;
mod triggers;

use super::clock::Time;
use super::ring::{Reader, Writer};
use super::scenario::{Dial, Dice, Habit, Scenario};
use crate::analysis::Analysis;
use crate::lower::{Step, StepId, Work};
use crate::query::Node;

pub trait Model {
    /// Takes and writes what a turn that was released at `release` does.
    fn run(&mut self, release: Time, inputs: &mut [Reader], output: &mut Writer);
}

/// What the model of one step is made from.
pub struct Setting<'a> {
    pub analysis: &'a Analysis,
    pub scenario: Scenario,
    /// When the run begins.
    pub zero: Time,
    pub id: StepId,
    pub dice: Dice,
}

impl<'a> Setting<'a> {
    pub fn step(&self) -> &'a Step {
        &self.analysis.circuit.steps[self.id]
    }

    pub fn node(&self) -> &'a Node {
        &self.analysis.query.nodes[self.step().node]
    }

    pub fn input(&self, port: usize) -> &'a Step {
        self.analysis.circuit.input(self.step(), port)
    }

    /// The input whose tuples count as the step's runs: the first of the fastest.
    pub fn pacing_port(&self) -> Option<usize> {
        (0..self.step().inputs.len()).rev().max_by_key(|&port| self.input(port).planned_rate)
    }

    /// The tuples of a few turns, which is how long a spell has to last to fill or empty a ring.
    pub fn swing(&self) -> u64 {
        let rate = self.pacing_port().map_or(self.step(), |port| self.input(port)).planned_rate;
        (3.0 * rate.hertz() / self.analysis.schedule.task(self.id).releases.hertz()) as u64 + 4
    }

    /// A dial that is read for each tuple, and whose swings last `extra` tuples longer than usual.
    pub fn dial(&mut self, habit: Habit, extra: u64) -> Dial {
        Dial::new(habit, self.swing() + extra, &mut self.dice)
    }
}

pub fn model(setting: &mut Setting) -> Box<dyn Model> {
    let operator = operator(setting);
    if counted::applies(setting) { Box::new(counted::Counted::new(setting, operator)) } else { operator }
}

fn operator(setting: &mut Setting) -> Box<dyn Model> {
    let step = setting.step();
    match &step.work {
        Work::Source => Box::new(ends::Source::new(setting)),
        Work::Sink => Box::new(ends::Sink::new(setting)),
        Work::Tap => Box::new(rowwise::Select { marks_gaps: step.marks_gaps }),
        Work::Filter(condition) => Box::new(rowwise::Filter::new(setting, condition.is_some())),
        Work::Select(_) | Work::Track(_) => Box::new(rowwise::Select { marks_gaps: step.marks_gaps }),
        Work::Rules(book) => Box::new(rowwise::Rules::new(setting, book.planned_hits())),
        &Work::Sample { keep, of, .. } => Box::new(rowwise::Sampler::new(setting, keep, of)),
        &Work::Timeout(after) => Box::new(triggers::Timeout::new(setting, after)),
        &Work::Watch { timeout, until_first_row } => {
            Box::new(triggers::Watch::new(setting, timeout, until_first_row))
        }
        Work::Alarm(alarm) => Box::new(triggers::Alarm::new(setting, alarm)),
        Work::Cycles(cycles) => Box::new(triggers::Cycles::new(setting, cycles.aggregate.window)),
        &Work::Capture(shot) => Box::new(triggers::Capture::new(setting, shot)),
        Work::Aggregate(own) => {
            let (has_gaps, inner) =
                (own.heeds_gaps(setting.input(0).marks_gaps), own.behind.map(|own| own.every));
            Box::new(clocked::Windows::new([own.window, own.every], None, has_gaps, inner))
        }
        Work::Spectrum(own) => {
            let inner = own.is_behind_windows.then(|| setting.input(0).rate.period());
            Box::new(clocked::Windows::new([own.window, own.every], own.bins, true, inner))
        }
        Work::Groups(own) => Box::new(keyed::Groups::new(setting, own)),
        Work::PerKey(_) | Work::Match(_) | Work::Union | Work::Punctuate(..) | Work::Both(_) => {
            Box::new(keyed::Merging::new(setting))
        }
        Work::Fir(fir) => Box::new(clocked::Resampler::new(fir, setting.input(0), step)),
        Work::Regrid(probe) => Box::new(clocked::Regrid::new(probe, setting.input(0), step)),
        Work::Join(merge) => Box::new(join::Join::new(setting, merge)),
    }
}
