//! Negotiation: changes to a rejected plan, each compiled in full and found to be admitted.

mod edit;
mod single;

pub use single::{Hint, hints};

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use crate::admit::{Constraint, Reason};
use crate::analysis::{Analysis, analyse};
use crate::diagnostic::At;
use crate::ir::{NodeId, RateSetter, Sink, Source};
use crate::operators::join::{Align, Join};
use crate::operators::resample::Resample;
use crate::operators::resample::design::Fir;
use crate::plan::{DataRate, RunTime, Wait};
use crate::profile::Profile;
use crate::units::{Bytes, Rate, Span, significant};
use edit::{Edit, round_rate};

/// Steps that all trials together may analyse. A very large plan gets fewer offers.
const EFFORT: usize = 400_000;

#[derive(Clone, Debug)]
pub struct Offer {
    pub edits: Vec<Edit>,
    /// What it costs the user.
    pub remark: Option<String>,
}

impl Display for Offer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut edits: Vec<String> = self.edits.iter().take(6).map(Edit::to_string).collect();
        if self.edits.len() > 6 {
            edits.push(format!("{} more that --json lists", self.edits.len() - 6));
        }
        write!(formatter, "{}", edits.join(" and "))?;
        self.remark.as_ref().map_or(Ok(()), |remark| write!(formatter, " ({remark})"))
    }
}

struct Negotiation<'a> {
    rejected: &'a Analysis,
    profile: Option<&'a Profile>,
    /// What every offer has to include: the requests that no schedule can meet.
    base: Vec<Edit>,
    effort: usize,
    offers: Vec<Offer>,
}

/// The requests of `analysis` for rate and content, lowered to what it gives.
fn content_edits(analysis: &Analysis) -> Vec<Edit> {
    let edit = |reason: &Reason| {
        let sink = analysis.query.nodes[reason.node].name.clone();
        let lowered = reason.achievable.and_then(|hertz| round_rate(hertz, f64::floor));
        match reason.constraint {
            Constraint::MinRate => Some(Edit::MinRate(sink, lowered?)),
            Constraint::MinFrequency => Some(Edit::MinFrequency(sink, lowered)),
            Constraint::MaxInconsistency => {
                Some(Edit::MaxInconsistency(sink, Span::of_seconds(reason.achievable?).round_up(3)))
            }
            _ => None,
        }
    };
    analysis.reasons.iter().filter_map(edit).collect()
}

impl Negotiation<'_> {
    /// `None` if the changed plan is invalid, or the effort is spent.
    fn trial(&mut self, base: bool, edits: &[Edit]) -> Option<Analysis> {
        (self.effort < EFFORT).then_some(())?;
        let mut plan = self.rejected.plan.clone();
        self.base.iter().filter(|_| base).chain(edits).for_each(|edit| edit.apply(&mut plan));
        let analysis = analyse(plan, self.profile, self.rejected.options).ok()?;
        self.effort += analysis.effort;
        Some(analysis)
    }

    fn admits(&mut self, edits: &[Edit]) -> bool {
        self.trial(true, edits).is_some_and(|analysis| analysis.is_admitted())
    }

    fn add(&mut self, edits: Vec<Edit>, remark: Option<&str>) {
        let is_kept = |old: &&Edit| edits.iter().all(|new| new.key_and_value().0 != old.key_and_value().0);
        let edits = self.base.iter().filter(is_kept).cloned().chain(edits.iter().cloned()).collect();
        self.offers.push(Offer { edits, remark: remark.map(Into::into) });
    }

    /// Offers the first of `candidates` that is admitted.
    fn first(&mut self, candidates: impl IntoIterator<Item = Edit>, remark: Option<&str>) {
        if let Some(edit) = candidates.into_iter().find(|edit| self.admits(std::slice::from_ref(edit))) {
            self.add(vec![edit], remark);
        }
    }

    /// The edits for the value nearest to `bad` that are admitted, given that those for `good` are.
    fn bisect(
        &mut self,
        (mut good, mut bad): (f64, f64),
        edits: impl Fn(&mut Self, f64) -> Option<Vec<Edit>>,
    ) -> Option<Vec<Edit>> {
        let mut best = edits(self, good).filter(|edits| self.admits(edits))?;
        while (good / bad).ln().abs() > 0.004 {
            let middle = (good * bad).sqrt();
            match edits(self, middle).filter(|edits| *edits == best || self.admits(edits)) {
                Some(better) => (good, best) = (middle, better),
                None => bad = middle,
            }
        }
        Some(best)
    }

    fn failing(&self, constraint: Constraint) -> Vec<&Reason> {
        self.rejected.reasons.iter().filter(|reason| reason.constraint == constraint).collect()
    }

    /// Moves every delay that is too short by the same share of the way to its bound.
    fn least_delays(&mut self) {
        let rejected = self.rejected;
        let late: Vec<(String, f64, f64)> = (self.failing(Constraint::MaxDelay).iter())
            .filter_map(|reason| {
                Some((rejected.query.nodes[reason.node].name.clone(), reason.asked, reason.achievable?))
            })
            .collect();
        let Some(ratio) = late.iter().map(|(_, asked, bound)| (asked / bound).max(1e-3)).reduce(f64::min)
        else {
            return;
        };
        let edits = |_: &mut Self, share: f64| {
            let delay = |(sink, asked, bound): &(String, f64, f64)| {
                Edit::MaxDelay(sink.clone(), Span::of_seconds(asked.max(bound * share)).round_up(3))
            };
            Some(late.iter().map(delay).collect())
        };
        let found = [1.0, 1.1, 2.0, 8.0].into_iter().find_map(|share| self.bisect((share, ratio), edits));
        found.into_iter().for_each(|edits| self.add(edits, Some("the least delay")));
    }

    /// Scales the rates that the plan gives, and lowers the requests that then fall short.
    fn scaled_rates(&mut self, factor: f64) -> Option<Vec<Edit>> {
        let plan = &self.rejected.plan;
        let round = if factor < 1.0 { f64::floor } else { f64::ceil };
        let scaled = |rate: &Option<At<Rate>>| round_rate(rate.as_ref()?.value.hertz() * factor, round);
        let sources = plan.sources.iter().filter(|source| source.traits.rate_setter != RateSetter::Header);
        let of_source =
            |source: &Source| Some(Edit::SourceRate(source.name.value.clone(), scaled(&source.rate)?));
        let mut edits: Vec<Edit> = sources.filter_map(of_source).collect();
        if plan.sources.iter().any(|source| source.rate.is_none()) {
            let of_sink =
                |sink: &Sink| Some(Edit::MinRate(sink.name.value.clone(), scaled(&sink.qos.min_rate)?));
            edits.extend(plan.sinks.iter().filter_map(of_sink));
        }
        edits.extend(content_edits(&self.trial(true, &edits)?));
        Some(edits)
    }

    fn highest_rates(&mut self) {
        let found = [0.5, 0.1, 1e-2, 1e-4]
            .into_iter()
            .find_map(|factor| self.bisect((factor, 1.0), Self::scaled_rates));
        found.into_iter().for_each(|edits| self.add(edits, Some("the highest rate")));
    }

    /// A source that reads no file can be as fast as its sinks need.
    fn faster_sources(&mut self) {
        let shortfall = |reason: &Reason| Some(reason.asked / reason.achievable?);
        let shortfalls = self.failing(Constraint::MinRate).into_iter().filter_map(shortfall);
        let Some(factor) = shortfalls.reduce(f64::max) else { return };
        let upstream = self.upstream_of(Constraint::MinRate);
        let faster = |&node: &NodeId| {
            let node = &self.rejected.query.nodes[node];
            node.as_source().filter(|source| source.traits.rate_setter == RateSetter::Plan)?;
            Some(Edit::SourceRate(node.name.clone(), round_rate(node.rate.hertz() * factor, f64::ceil)?))
        };
        let edits: Vec<Edit> = upstream.iter().filter_map(faster).collect();
        if self.trial(false, &edits).is_some_and(|analysis| analysis.is_admitted()) {
            self.offers.push(Offer { edits, remark: None });
        }
    }

    fn upstream_of(&self, constraint: Constraint) -> BTreeSet<NodeId> {
        let reasons = self.failing(constraint).into_iter().take(20);
        reasons.flat_map(|reason| self.rejected.query.upstream(reason.node)).collect()
    }

    fn fewer_taps(&mut self, id: NodeId) {
        let (rejected, node) = (self.rejected, &self.rejected.query.nodes[id]);
        let input_rate = rejected.query.nodes[node.inputs[0]].rate.hertz();
        let steps = rejected.circuit.steps.iter().filter(|step| step.node == id);
        let look_ahead: Span = steps.map(|step| step.inputs[0].wait).sum();
        let least = (input_rate / node.rate.hertz()).ceil() + 1.0;
        let now = 2.0 * look_ahead.seconds() * input_rate;
        let edits = |_: &mut Self, taps: f64| {
            Some(vec![Edit::Taps(node.name.clone(), Some(taps as usize).filter(|&taps| taps <= 16_384)?)])
        };
        let Some(edits) = (least < now).then(|| self.bisect((least, now), edits)).flatten() else { return };
        let attenuation = self.trial(true, &edits).and_then(|Analysis { query, circuit, .. }| {
            let mut of_node = circuit.steps.iter().filter(|step| query.nodes[step.node].name == node.name);
            of_node.find_map(|step| Some(step.work.get::<Fir>()?.lowpass.attenuation()))
        });
        let remark = attenuation
            .map(|decibels| format!("aliases are then down about {} dB", significant(decibels, 2)));
        self.add(edits, Some(remark.as_deref().unwrap_or("a less accurate filter")));
    }

    /// Fewer taps, or another `align`; where neither is enough, both.
    fn shorter_waits(&mut self) {
        let (nodes, before) = (&self.rejected.query.nodes, self.offers.len());
        let (mut filters, mut joins) = (Vec::new(), Vec::new());
        for id in self.upstream_of(Constraint::MaxDelay) {
            filters.extend(nodes[id].op.is::<Resample>().then_some(id));
            let join = nodes[id].op.get::<Join>();
            joins.extend(join.filter(|join| join.sides.iter().any(|side| side.interpolates())).map(|_| id));
        }
        let align = |id: NodeId, how| Edit::Align(nodes[id].name.clone(), how);
        filters.iter().for_each(|&id| self.fewer_taps(id));
        let remark = Some("less accurate between samples");
        for &id in &joins {
            self.first([Align::Linear, Align::Hold].map(|how| align(id, how)), remark);
        }
        if self.offers.len() == before && !joins.is_empty() {
            let base = self.base.clone();
            self.base.extend(joins.iter().map(|&id| align(id, Align::Linear)));
            if self.admits(&[]) {
                self.add(Vec::new(), remark);
            } else {
                filters.iter().for_each(|&id| self.fewer_taps(id));
            }
            self.base = base;
        }
    }

    /// Whether a sink's operators alone wait longer than it allows, which no lower load mends.
    /// A device's wait is left out, since a slower scan may no longer come in blocks.
    fn waits_too_long(&self) -> bool {
        let problem = self.rejected.problem();
        let waits = |id: usize| problem.waits[id].total() - problem.waits[id].device;
        problem.circuit.sinks().any(|(id, _)| problem.max_delay(id).is_some_and(|most| waits(id) > most))
    }

    fn other_settings(&mut self) {
        let (schedule, target) = (&self.rejected.plan.schedule, &self.rejected.plan.target);
        let other_run_time =
            if schedule.run_time == RunTime::MinDelay { RunTime::MaxThroughput } else { RunTime::MinDelay };
        self.first([Edit::RunTime(other_run_time)], None);
        match schedule.data_rate {
            DataRate::Max => self
                .first([Edit::DataRate(DataRate::Average)], Some("conditional on the declared statistics")),
            DataRate::Average => self.first([Edit::DataRate(DataRate::Max)], None),
        }
        self.first((!schedule.fuse).then_some(Edit::Fuse), None);
        let has_period_costs = self.rejected.query.nodes.iter().any(|node| node.cost.per_period.is_some());
        let can_be_automatic = schedule.microperiods.is_some() && !has_period_costs;
        self.first(can_be_automatic.then_some(Edit::AutomaticMicroperiods), None);
        if let (None, Some(most)) = (&schedule.microperiods, schedule.max_microperiods) {
            let counts = [2, 10, 100, 10_000].map(|times| (most * times).min(100_000_000));
            self.first(counts.map(Edit::MaxMicroperiods), None);
        }
        let remark = "thins the sources to `min_rate`";
        self.first((!schedule.compensate).then_some(Edit::Compensate), Some(remark));
        let needed = (self.rejected.schedule.loads().iter().sum::<f64>() / target.max_utilization).min(1000.0)
            as usize;
        self.first((1..=3).map(|more| Edit::Cpus((target.cpus.max(needed) + more).min(1024))), None);
        let load = (100.0 * self.rejected.schedule.utilization()).ceil() as u32;
        let is_higher = f64::from(load) > 100.0 * target.max_utilization;
        self.first((is_higher && load <= 95).then_some(Edit::MaxUtilization(load)), None);
    }

    /// Spinning saves the time of waking, and sleeping lets a task preempt a slower one.
    fn other_wait(&mut self) {
        let target = &self.rejected.plan.target;
        if target.spins() {
            return self.first([Edit::Wait(Wait::Sleep)], None);
        }
        let is_shared = self.rejected.schedule.tasks.len() > target.cpus;
        let more = (is_shared && target.cpus < 1024).then_some(Edit::Cpus(target.cpus + 1));
        let spin = || Edit::Wait(Wait::Spin);
        let mut candidates = [vec![spin()]].into_iter().chain(more.map(|cpus| vec![spin(), cpus]));
        if let Some(edits) = candidates.find(|edits| self.admits(edits)) {
            self.add(edits, Some("keeps its CPUs busy, and needs one more for everything else"));
        }
    }

    fn more_memory(&mut self) {
        let rounded = |constraint: Constraint| {
            let bytes = self.failing(constraint).first()?.achievable.filter(|&bytes| bytes < 2e9)?;
            let unit: u64 = if bytes < 1e6 { 1 << 10 } else { 1 << 20 };
            Some(Bytes((bytes as u64).next_multiple_of(if bytes < 1e9 { unit } else { 1 << 29 })))
        };
        let edits =
            [rounded(Constraint::Memory).map(Edit::Memory), rounded(Constraint::Flash).map(Edit::Flash)];
        let edits: Vec<Edit> = edits.into_iter().flatten().collect();
        if !edits.is_empty() && self.admits(&edits) {
            self.add(edits, None);
        }
    }
}

pub fn offers(rejected: &Analysis, profile: Option<&Profile>) -> Vec<Offer> {
    if rejected.reasons.iter().all(|reason| reason.constraint == Constraint::Profile) {
        return Vec::new();
    }
    let mut negotiation =
        Negotiation { rejected, profile, base: content_edits(rejected), effort: 0, offers: Vec::new() };
    if !negotiation.base.is_empty() && negotiation.admits(&[]) {
        negotiation.add(Vec::new(), None);
        negotiation.faster_sources();
        return negotiation.offers;
    }
    negotiation.more_memory();
    negotiation.least_delays();
    if !rejected.options.replay_only {
        negotiation.other_settings();
        negotiation.shorter_waits();
        if !negotiation.waits_too_long() {
            negotiation.highest_rates();
            negotiation.other_wait();
        }
    }
    negotiation.offers
}
