//! Under the average rate, a step whose volume depends on data does what its statistics allow.

use std::collections::VecDeque;

use super::{Model, Setting};
use crate::lower::{Merge, Part, Work};
use crate::plan::{DataRate, JoinMode, Volume};
use crate::simulate::clock::Time;
use crate::simulate::ring::{Reader, Tuple, Writer};
use crate::simulate::scenario::Dial;
use crate::units::to_f64;

/// It reads, waits and passes time as its operator does, but the statistics say what it writes.
/// Each tuple of one input is a run once time has reached it. The rows of a run have its stamp,
/// and keep the total within the band around its mean.
pub struct Counted {
    operator: Box<dyn Model>,
    /// What the operator wrote, of which only the progress is used.
    discarded: Writer,
    port: usize,
    /// The stamps of tuples that the operator has read ahead.
    ahead: VecDeque<Time>,
    /// The rows of one run.
    mean: f64,
    deficit: f64,
    surplus: f64,
    volume: Dial,
    runs: u64,
    written: u64,
}

/// Rounds down, but not for an error in the last digits of a float.
fn floor(count: f64) -> u64 {
    (count + 1e-7).floor() as u64
}

fn ceil(count: f64) -> u64 {
    (count - 1e-7).ceil() as u64
}

fn statistics(setting: &Setting) -> Option<Volume> {
    setting.step().volume(&setting.analysis.query)
}

/// Whether a join has a row for each tuple of one input, and no other.
fn follows_one_input(merge: &Merge) -> bool {
    match merge.parts.iter().filter(|part| matches!(part, Part::Events { .. })).count() {
        0 => merge.lead().is_some(),
        events => events == 1 && merge.mode == JoinMode::Inner,
    }
}

/// A step with a clock that gives its declared rate anyway is counted in half of the scenarios.
pub fn applies(setting: &mut Setting) -> bool {
    let (step, declared) = (setting.step(), statistics(setting));
    setting.analysis.plan.schedule.data_rate == DataRate::Average
        && match &step.work {
            Work::Source | Work::Sink => false,
            Work::Cycles(_) | Work::Groups(_) | Work::PerKey(_) | Work::Match(_) | Work::Rules(_) => true,
            Work::Join(merge) => declared.is_some() || !follows_one_input(merge),
            &Work::Sample { keep, .. } => declared
                .and_then(|volume| volume.output)
                .is_some_and(|output| output != i128::from(keep).into()),
            _ if step.is_clocked() && step.planned_rate == step.rate => {
                declared.is_some() && setting.dice.below(2) == 0
            }
            _ => declared.is_some(),
        }
}

/// A declared `output` counts the fastest input. Without one, a join has the rate of one input.
fn counted_port(setting: &Setting) -> usize {
    let step = setting.step();
    let own_rate = match &step.work {
        Work::Join(merge) if statistics(setting).is_none_or(|volume| volume.output.is_none()) => {
            let has_it = |&port: &usize| setting.input(port).planned_rate == step.planned_rate;
            merge.lead().or((0..step.inputs.len()).find(has_it))
        }
        Work::Watch { .. } => Some(0),
        Work::Capture(_) if statistics(setting).is_none_or(|volume| volume.output.is_none()) => Some(0),
        _ => None,
    };
    own_rate.or(setting.pacing_port()).expect("an operator has an input")
}

impl Counted {
    pub fn new(setting: &mut Setting, operator: Box<dyn Model>) -> Self {
        let port = counted_port(setting);
        let mean = to_f64(setting.step().planned_rate.over(setting.input(port).planned_rate));
        let (deficit, surplus) = statistics(setting).map_or((0.0, 0.0), |of| (of.deficit, of.surplus));
        let crossing = (deficit + surplus) / mean.min(1.0 - mean).max(0.05);
        Self {
            operator,
            discarded: Writer::new(),
            port,
            ahead: VecDeque::new(),
            mean,
            deficit,
            surplus,
            volume: setting.dial(setting.scenario.volume, crossing as u64),
            runs: 0,
            written: 0,
        }
    }

    /// The rows of the next run.
    fn rows(&mut self) -> u64 {
        self.runs += 1;
        let (mean, before) = (self.runs as f64 * self.mean, self.written);
        let least = ceil(mean - self.deficit).min(floor(mean)).max(before);
        let most = floor(mean + self.surplus).min(before + ceil(self.mean).max(1)).max(least);
        self.written = least + ((most - least) as f64 * self.volume.share()).round() as u64;
        self.written - before
    }
}

impl Model for Counted {
    fn run(&mut self, release: Time, inputs: &mut [Reader], output: &mut Writer) {
        self.discarded.begin(u64::MAX);
        self.operator.run(release, inputs, &mut self.discarded);
        self.ahead.extend(&inputs[self.port].taken);
        let progress = self.discarded.progress();
        while let Some(&stamp) = self.ahead.front().filter(|&&stamp| stamp <= progress) {
            self.ahead.pop_front();
            output.has_room();
            (0..self.rows()).for_each(|_| _ = output.push(Tuple::row(stamp)));
        }
        output.start = self.discarded.start;
        // Rows have the stamps of the input, so they can come at its progress, unlike a window's.
        output.advance(progress.min(inputs[self.port].progress()));
    }
}
