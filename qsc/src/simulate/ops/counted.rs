//! Under the average rate, a step whose volume depends on data does what its statistics allow.

use super::{Model, Setting};
use crate::lower::{Part, Work};
use crate::plan::{DataRate, JoinMode};
use crate::query::Op;
use crate::simulate::clock::Time;
use crate::simulate::ring::{Reader, Tuple, Writer};
use crate::simulate::scenario::Dial;
use crate::units::to_f64;

/// A run takes a tuple of the fastest input, and of the others those whose place has come. What it
/// writes has the earliest of their stamps, and keeps the total within the band around its mean.
pub struct Counted {
    /// The tuples of each input, and those written, for one run.
    shares: Vec<f64>,
    mean: f64,
    /// Without statistics of its own, a signal has the tuples and stamps of its lead, and so no holes.
    lead: Option<usize>,
    deficit: f64,
    surplus: f64,
    volume: Dial,
    runs: u64,
    taken: Vec<u64>,
    /// The tuples that the runs so far call for, and how many of them are written.
    due: u64,
    written: u64,
    /// The stamp of the latest run, and the earliest that the next has taken so far.
    stamp: Time,
    earliest: Time,
}

/// Rounds down, but not for an error in the last digits of a float.
fn floor(count: f64) -> u64 {
    (count + 1e-7).floor() as u64
}

fn ceil(count: f64) -> u64 {
    (count - 1e-7).ceil() as u64
}

fn is_counted(setting: &Setting) -> bool {
    let (step, node) = (setting.step(), setting.node());
    let declared = node.declared_output().filter(|_| step.part.is_empty());
    match (&step.work, &node.op) {
        (Work::Source | Work::Sink, _) => false,
        (&Work::Sample { keep, .. }, _) => declared.is_some_and(|output| output != i128::from(keep).into()),
        (Work::Join(_), Op::Join(join)) => declared.is_some() || !join.follows_its_lead(),
        (Work::Filter(Some(_)), _) => step.part.is_empty(),
        _ => declared.is_some(),
    }
}

/// Whether the runtime's operator gives the planned rate by itself, whatever the values are.
fn keeps_its_rate(setting: &Setting) -> bool {
    let step = setting.step();
    let Work::Join(merge) = &step.work else { return step.is_clocked() && step.planned_rate == step.rate };
    let events = merge.parts.iter().filter(|part| matches!(part, Part::Events { .. })).count();
    let has_one_anchor =
        if events == 0 { merge.lead().is_some() } else { events == 1 && merge.mode == JoinMode::Inner };
    has_one_anchor && (setting.node().cost.volume.is_none() || !step.part.is_empty())
}

impl Counted {
    /// `None` for a step that is driven by time, or under the maximum rate. One that can be either
    /// is each in half of the scenarios.
    pub fn new(setting: &mut Setting) -> Option<Self> {
        if setting.analysis.plan.schedule.data_rate == DataRate::Max || !is_counted(setting) {
            return None;
        }
        if keeps_its_rate(setting) && setting.dice.below(2) == 0 {
            return None;
        }
        let (step, runs) = (setting.step(), setting.input(setting.pacing_port()?).planned_rate);
        let share = |port| to_f64(setting.input(port).planned_rate.over(runs));
        let shares: Vec<f64> = (0..step.inputs.len()).map(share).collect();
        let mean = to_f64(step.planned_rate.over(runs));
        let volume = setting.node().cost.volume.filter(|_| step.part.is_empty());
        let (deficit, surplus) = volume.map_or((0.0, 0.0), |volume| (volume.deficit, volume.surplus));
        let crossing = (deficit + surplus) / mean.min(1.0 - mean).max(0.05);
        let lead = if let Work::Join(merge) = &step.work { merge.lead() } else { None };
        Some(Self {
            lead: lead.filter(|_| volume.is_none()),
            taken: vec![0; shares.len()],
            shares,
            mean,
            deficit,
            surplus,
            volume: setting.dial(setting.scenario.volume, crossing as u64),
            runs: 0,
            due: 0,
            written: 0,
            stamp: Time::DAWN,
            earliest: Time::NEVER,
        })
    }

    /// Returns whether the next run has all its tuples.
    fn gather(&mut self, inputs: &mut [Reader]) -> bool {
        let mut is_complete = true;
        for (port, (input, taken)) in inputs.iter_mut().zip(&mut self.taken).enumerate() {
            if *taken <= floor(self.runs as f64 * self.shares[port]) {
                let Some(tuple) = input.pop() else {
                    is_complete = false;
                    continue;
                };
                if self.lead.is_none_or(|lead| lead == port) {
                    self.earliest = self.earliest.min(tuple.time);
                }
                *taken += 1;
            }
        }
        is_complete
    }

    fn decide(&mut self) {
        self.runs += 1;
        let mean = self.runs as f64 * self.mean;
        let least = ceil(mean - self.deficit).min(floor(mean)).max(self.due);
        let most = floor(mean + self.surplus).min(self.due + ceil(self.mean).max(1)).max(least);
        let chosen = least + ((most - least) as f64 * self.volume.share()).round() as u64;
        self.due = self.lead.map_or(chosen, |lead| self.taken[lead]);
        if self.earliest != Time::NEVER {
            self.stamp = self.stamp.max(std::mem::replace(&mut self.earliest, Time::NEVER));
        }
    }
}

impl Model for Counted {
    fn run(&mut self, _: Time, inputs: &mut [Reader], output: &mut Writer) {
        output.start = inputs.iter().map(|input| input.start).fold(Time::NEVER, Time::min);
        loop {
            while self.written < self.due {
                if !output.push(Tuple::row(self.stamp)) {
                    return output.advance(self.stamp);
                }
                self.written += 1;
            }
            if !self.gather(inputs) {
                return output.advance(inputs.iter().map(Reader::progress).fold(self.earliest, Time::min));
            }
            self.decide();
        }
    }
}
