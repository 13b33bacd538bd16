//! Chooses the periods: the longest, and so the cheapest, that meet every delay.

use super::{Grouping, Problem, Schedule};
use crate::ir::StepId;
use crate::plan::RunTime;
use crate::units::{Fraction, Rate, Span};

/// What scheduling adds to the delay of a sink that asks for none.
const RELAXED: Span = Span::millis(100);
/// The most that it adds for one that allows more. Longer periods save nothing, and cost memory.
const AMPLE: Span = Span::millis(1000);
const ROUNDS: usize = 16;

/// The ways to depart from the plain choice, for a plan that it does not fit.
#[derive(Clone, Copy, Debug)]
pub struct Knobs {
    /// Scales `RELAXED` and `AMPLE`.
    pub stretch: f64,
    /// The periods within which a burst is worked off.
    pub spread: u64,
    /// Whether each period is a power of two times the shortest, which allows any load up to 1.
    pub harmonic: bool,
    /// No automatic period is shorter.
    pub floor: Span,
    /// Nor longer, unless `floor` is. Without preemption, a long turn holds up the tasks above it.
    pub ceiling: Span,
}

impl Knobs {
    pub const PLAIN: Self =
        Self { stretch: 1.0, spread: 1, harmonic: false, floor: Span(1000), ceiling: Span::UNBOUNDED };
}

impl Problem<'_> {
    pub fn max_delay(&self, sink: StepId) -> Option<Span> {
        let qos = &self.query.nodes[self.circuit.steps[sink].node].as_sink()?.qos;
        qos.max_delay.as_ref().map(|delay| delay.value)
    }

    /// The time that scheduling may add to a sink's `unavoidable` delay.
    fn allowance(&self, sink: StepId, unavoidable: Span, stretch: f64) -> Span {
        if self.hurried.contains(&sink) {
            return Span(1);
        }
        let stretched = |span: Span| Span::of_nanos(span.0 as f64 * stretch);
        self.max_delay(sink)
            .map_or(stretched(RELAXED), |most| stretched(AMPLE).min(most - unavoidable))
            .max(Span(1))
    }

    /// For each sink's step, by what its operators have to wait anyway.
    pub fn allowances(&self) -> Vec<(StepId, Span)> {
        self.circuit.sinks().map(|(id, _)| (id, self.allowance(id, self.waits[id].total(), 1.0))).collect()
    }

    /// Whether the CPUs can keep up with it.
    pub fn is_feasible(&self, schedule: &Schedule) -> bool {
        !self.is_overloaded(schedule) && schedule.tasks.iter().all(|task| !self.misses_deadline(task))
    }

    pub fn is_overloaded(&self, schedule: &Schedule) -> bool {
        schedule.utilization() > self.plan.target.max_utilization + 1e-9
    }

    /// Under Max Throughput, a turn may run into the next period.
    pub fn misses_deadline(&self, task: &super::Task) -> bool {
        match self.plan.schedule.run_time {
            RunTime::MaxThroughput if !task.is_on_beat => task.response.finite().is_none(),
            RunTime::MinDelay | RunTime::MaxThroughput => task.response > task.period(),
        }
    }

    pub fn is_late(&self, schedule: &Schedule, sink: StepId) -> bool {
        self.max_delay(sink).is_some_and(|most| schedule.delay(sink).total() > most)
    }

    pub fn meets_delays(&self, schedule: &Schedule) -> bool {
        !self.circuit.sinks().any(|(id, _)| self.is_late(schedule, id))
    }

    /// A period of at most `target`: a round number of runs, or of nanoseconds where that would be
    /// less than one run or fall below `floor`.
    fn quantised(&self, runs: Rate, target: Span, floor: Span) -> Rate {
        let target = target.max(floor);
        let count = Span((runs.hertz() * target.seconds() * (1.0 + 1e-12)) as i64).round_down(3).0;
        let count = count.min(self.plan.schedule.max_microperiods.map_or(i64::MAX, |most| most as i64));
        let is_capped = self.plan.schedule.max_microperiods == Some(count as u64);
        let in_runs = (count > 0).then(|| runs.times(Fraction::new(1, count.into()))).flatten();
        in_runs
            .filter(|rate| is_capped || rate.period() >= floor)
            .unwrap_or(Rate::per(target.round_down(3).max(floor)))
    }

    /// The longest period of whole ticks that is no longer than that of `releases`, or else one tick.
    fn on_a_tick(&self, releases: Rate) -> Rate {
        let Some(tick) = self.plan.target.tick.as_ref().map(|tick| tick.value) else { return releases };
        Rate::per(tick * (releases.least_period().0 / tick.0).max(1))
    }

    /// `targets` has a period for each sink. A task gets the shortest of those that it serves.
    fn releases(
        &self,
        grouping: &Grouping,
        runs: &[Rate],
        targets: &[(StepId, f64)],
        knobs: Knobs,
    ) -> Vec<Rate> {
        let mut wanted = vec![f64::INFINITY; self.circuit.steps.len()];
        targets.iter().for_each(|&(sink, target)| wanted[sink] = target);
        let mut periods = vec![f64::INFINITY; runs.len()];
        for (id, step) in self.circuit.steps.iter().enumerate().rev() {
            step.inputs.iter().for_each(|port| wanted[port.from] = wanted[port.from].min(wanted[id]));
            periods[grouping.task_of[id]] = periods[grouping.task_of[id]].min(wanted[id]);
        }
        let quantised = |(&runs, period): (&Rate, f64)| {
            self.quantised(runs, Span(period as i64).min(knobs.ceiling), knobs.floor)
        };
        let releases: Vec<Rate> = runs.iter().zip(periods).map(quantised).collect();
        let Some(&fastest) = releases.iter().max().filter(|_| knobs.harmonic) else { return releases };
        let halved =
            |rate: &Rate| fastest.times(Fraction::new(1, 1 << fastest.over(*rate).to_integer().ilog2()));
        releases.iter().map(|rate| halved(rate).unwrap_or(*rate)).collect()
    }

    /// For each step, the most tasks on a path to it.
    fn depths(&self, grouping: &Grouping) -> Vec<usize> {
        let mut depths: Vec<usize> = Vec::new();
        for (id, step) in self.circuit.steps.iter().enumerate() {
            let through =
                |from: StepId| depths[from] + usize::from(grouping.task_of[from] != grouping.task_of[id]);
            depths.push(step.inputs.iter().map(|port| through(port.from)).max().unwrap_or(1));
        }
        depths
    }

    /// The best schedule that it finds: the cheapest that is feasible and meets the delays, or else
    /// the fastest that is feasible, or else the first. Adds the analyses that it took to `effort`.
    pub fn fit(&self, grouping: &Grouping, knobs: Knobs, effort: &mut usize) -> Schedule {
        let runs: Vec<Rate> = grouping.tasks.iter().map(|nodes| self.query.fastest_run_rate(nodes)).collect();
        let mut analyse = |releases: &[Rate]| {
            *effort += self.circuit.steps.len();
            let on_beat = |(&wanted, nodes): (&Rate, &Vec<_>)| {
                let wanted = self.on_a_tick(wanted);
                self.beat(nodes).map_or(wanted, |beat| beat.times(wanted.over(beat).ceil()).unwrap_or(beat))
            };
            let releases: Vec<Rate> = releases.iter().zip(&grouping.tasks).map(on_beat).collect();
            self.analyse(grouping, &releases, knobs.spread)
        };
        if let Some(count) = &self.plan.schedule.microperiods {
            let slowest = Rate::per(Span::UNBOUNDED);
            let release = |runs: &Rate| runs.times(Fraction::new(1, count.value.into())).unwrap_or(slowest);
            return analyse(&runs.iter().map(release).collect::<Vec<_>>());
        }
        let depths = self.depths(grouping);
        let first = |id: StepId| {
            self.allowance(id, self.waits[id].total(), knobs.stretch).0 as f64 / depths[id] as f64
        };
        let mut targets: Vec<(StepId, f64)> = self.circuit.sinks().map(|(id, _)| (id, first(id))).collect();
        let mut has_shrunk = vec![false; targets.len()];
        let mut releases = self.releases(grouping, &runs, &targets, knobs);
        let mut latest = analyse(&releases);
        let rank = |schedule: &Schedule| {
            let is_feasible = self.is_feasible(schedule);
            let meets_delays = is_feasible && self.meets_delays(schedule);
            (is_feasible, meets_delays, meets_delays && self.is_prompt(schedule, knobs))
        };
        let mut best = latest.clone();
        for _ in 0..ROUNDS {
            let Some(is_prompt) = self.adjust(&latest, knobs, &mut targets, &mut has_shrunk) else { break };
            let next = self.releases(grouping, &runs, &targets, knobs);
            if next != releases {
                (latest, releases) = (analyse(&next), next);
                if rank(&latest).0 && rank(&latest) >= rank(&best) {
                    best = latest.clone();
                }
            } else if is_prompt {
                break;
            }
        }
        best
    }

    /// By how much scheduling could add more to a sink's delay than it does.
    fn slack(&self, schedule: &Schedule, sink: StepId, knobs: Knobs) -> f64 {
        let delay = schedule.delay(sink);
        let allowance = self.allowance(sink, delay.total() - delay.scheduled(), knobs.stretch);
        allowance.0 as f64 / delay.scheduled().0.max(1) as f64
    }

    fn is_prompt(&self, schedule: &Schedule, knobs: Knobs) -> bool {
        self.circuit.sinks().all(|(id, _)| self.slack(schedule, id, knobs) >= 1.0)
    }

    /// Scales each sink's target by its slack. One that has had to shrink never grows again. Returns
    /// whether all had slack, or `None` if nothing is left to try.
    fn adjust(
        &self,
        schedule: &Schedule,
        knobs: Knobs,
        targets: &mut [(StepId, f64)],
        has_shrunk: &mut [bool],
    ) -> Option<bool> {
        if schedule.tasks.iter().any(|task| task.response.finite().is_none()) {
            return None;
        }
        let (mut is_prompt, mut has_changed) = (true, false);
        for ((sink, target), has_shrunk) in targets.iter_mut().zip(has_shrunk) {
            let slack = self.slack(schedule, *sink, knobs);
            if slack < 1.0 {
                *target *= slack.clamp(0.25, 0.995);
                (*has_shrunk, is_prompt, has_changed) = (true, false, true);
            } else if slack > 1.05 && !*has_shrunk {
                *target = (*target * slack).min(self.allowance(*sink, Span::ZERO, knobs.stretch).0 as f64);
                has_changed = true;
            }
        }
        has_changed.then_some(is_prompt)
    }
}
