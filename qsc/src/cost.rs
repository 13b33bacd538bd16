//! What each step costs: estimated, measured, or declared in the plan. The later wins, until
//! a run proves it false and `adapt` overrides it.

pub mod chip;

use crate::diagnostic::{Diagnostic, list};
use crate::expr::Kind;
use crate::expr::instructions::USER_INSTRUCTIONS;
use crate::ir::{
    COLD_START, Circuit, Connector, Estimate, Linear, Node, Plan, Query, Row, Site, Source, State, StepId,
    USER_FUNCTION, Unmeasured, exprs_cost, moving_cost, sampling_cost,
};
use crate::plan::{PeriodCost, Target, Wait};
use crate::profile::{Measurement, Profile};
use crate::units::Span;

/// To sleep and wake. A virtual machine has taken from 10 to 73 µs, as its host was busy or not.
const TURN: Span = Span::micros(100);
const WAKEUP: Span = Span::micros(200);
/// To notice a release by reading the clock, and to note the turn for the monitors.
const SPIN_TURN: Span = Span::micros(1);
/// A tick of the scheduler, or another interrupt that an isolated CPU still takes.
const SPIN_WAKEUP: Span = Span::micros(20);
/// In place of `COLD_START` on a CPU that runs nothing else, where a step stays in the second cache.
const WARM_START: f64 = 500.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Estimate,
    Profile,
    Plan,
    Adaptation,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Estimate => "estimate",
            Self::Profile => "profile",
            Self::Plan => "plan",
            Self::Adaptation => "adaptation",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum CostModel {
    Linear(Linear),
    /// For so many tuples of the fastest input, with the task's own overhead in it.
    PerPeriod(PeriodCost, f64),
    /// Another step of the operator has the cost that the plan declares for it.
    Covered,
}

#[derive(Clone, Copy, Debug)]
pub struct StepCost {
    pub model: CostModel,
    pub basis: Basis,
}

pub struct Costs {
    pub steps: Vec<StepCost>,
    /// Waiting for a release and taking it up, once in each period.
    pub turn: Span,
    /// The part of that which interrupts whatever has the CPU, if it was measured. The estimates cover it with their spare.
    pub release: Option<Span>,
    /// J: how much later than its release a task can start on an idle CPU.
    pub wakeup: Span,
    pub wakeup_basis: Basis,
    /// The processor that the profile was measured on.
    pub processor: Option<String>,
    /// Whether the profile of a board is that of an emulated one.
    pub is_emulated: bool,
}

impl Costs {
    /// Whether the profile has any cost that the plan does not declare itself.
    pub fn is_measured(&self) -> bool {
        let has = |basis: Basis| self.steps.iter().any(|step_cost| step_cost.basis == basis);
        has(Basis::Profile) || !has(Basis::Estimate)
    }

    /// Lets each step and turn take no time, so that a plan that its estimates reject can be measured.
    pub fn waive(&mut self) {
        self.steps.iter_mut().for_each(|step| step.model = CostModel::Linear(Linear::ZERO));
        self.turn = Span::ZERO;
    }
}

/// The most tuples that a turn of a step handles.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub inputs: Vec<f64>,
    pub output: f64,
    /// Those that count as runs of the operator.
    pub paced: f64,
}

impl StepCost {
    /// t, τ⊤ and τ⊕ for a turn.
    pub fn of(&self, batch: &Batch) -> PeriodCost {
        let nanos = Span::of_nanos;
        match self.model {
            CostModel::Linear(Linear { fixed, per_input, per_output, slower, backlog }) => {
                let time = fixed + per_input * batch.inputs.iter().sum::<f64>() + per_output * batch.output;
                PeriodCost {
                    time: nanos(time),
                    faster: Span::ZERO,
                    slower: nanos(slower),
                    backlog: nanos(backlog),
                }
            }
            CostModel::PerPeriod(cost, tuples) => {
                let share = batch.paced / tuples;
                let jitter = |span: Span| nanos(span.0 as f64 * share.max(1.0));
                let (faster, slower) = (jitter(cost.faster), jitter(cost.slower));
                PeriodCost {
                    time: nanos(cost.time.0 as f64 * share),
                    faster,
                    slower,
                    backlog: jitter(cost.backlog),
                }
            }
            CostModel::Covered => PeriodCost::default(),
        }
    }
}

pub fn assign<'a>(
    plan: &Plan,
    sites: impl Iterator<Item = (Site<'a>, &'a State)>,
    profile: Option<&Profile>,
) -> Costs {
    let (wait, prices) = (plan.target.wait, plan.target.chip().map(|chip| chip::Prices::new(chip, profile)));
    let profile = profile.and_then(|profile| profile.calibration.as_ref()).filter(|_| prices.is_none());
    let (start, turn, wakeup) = match (&prices, wait) {
        (Some(prices), _) => (0.0, prices.turn(), prices.wakeup()),
        (None, Wait::Sleep) => (COLD_START, TURN, WAKEUP),
        (None, Wait::Spin) => (WARM_START, SPIN_TURN, SPIN_WAKEUP),
    };
    // A step's cost is put together in the time of the core that the estimates are for, and then scaled to the target's.
    let slowness = profile.filter(|profile| profile.is_current).map_or(1.0, |profile| profile.slowness);
    let step_cost = |(site @ Site { query, circuit, id, .. }, state): (Site, &State)| {
        let (step, node) = (site.step(), site.node());
        let model = match (&node.cost.per_period, node.cost.per_tuple, &plan.schedule.microperiods) {
            (None, None, _) | (Some(_), _, None) => {
                if let Some((cost, basis)) = prices.as_ref().map(|prices| prices.of_step(&site, state)) {
                    return StepCost { model: CostModel::Linear(with_calls(cost, &site)), basis };
                }
                let estimated = step.work.cost(&site, state);
                let (cost, basis) =
                    match profile.and_then(|profile| profile.measurement(query, circuit, id, wait)) {
                        Some(measured) => {
                            let cost = completed(measured.over(slowness), &estimated, start);
                            (with_spare(cost, circuit, id), Basis::Profile)
                        }
                        None => (linear(&estimated, start), Basis::Estimate),
                    };
                let cost = with_history(cost, step.source(query), &circuit.rows[step.row], start);
                let cost = with_connector(cost, &site, start, slowness).times(slowness);
                return StepCost { model: CostModel::Linear(cost), basis };
            }
            _ if !circuit.opens_node(id) => CostModel::Covered,
            (Some(cost), _, Some(runs)) => {
                CostModel::PerPeriod(cost.value, runs.value as f64 * crate::units::to_f64(node.run_size()))
            }
            (None, Some(each), _) if step.inputs.is_empty() => {
                CostModel::Linear(Linear { per_output: each.0 as f64, ..Linear::ZERO })
            }
            (None, Some(each), _) => CostModel::Linear(Linear { per_input: each.0 as f64, ..Linear::ZERO }),
        };
        StepCost { model, basis: Basis::Plan }
    };
    let measured = profile.and_then(|profile| profile.waiting(wait));
    let (wakeup, wakeup_basis) = match (plan.target.wakeup_latency, measured) {
        (Some(declared), _) => (declared, Basis::Plan),
        (None, Some(measured)) => (measured.wakeup_latency, Basis::Profile),
        (None, None) => (wakeup, Basis::Estimate),
    };
    // The estimate stands in for what was not measured.
    let turn = measured.map_or(turn, |measured| measured.turn + turn * measured.is_partial.into());
    let release = measured.and_then(|measured| measured.release);
    let processor = profile.map(|profile| profile.processor.clone());
    let is_emulated = prices.as_ref().and_then(|prices| prices.board).is_some_and(|board| board.is_emulated);
    let steps = sites.map(|(site, state)| with_copy(step_cost((site, state)), &site, state, slowness));
    Costs { steps: steps.collect(), turn, release, wakeup, wakeup_basis, processor, is_emulated }
}

/// For the first operator that calls a function of the user's, with no more than an estimate of it.
pub fn unmeasured_call(
    target: &Target,
    query: &Query,
    circuit: &Circuit,
    costs: &Costs,
) -> Option<Diagnostic> {
    let estimated =
        circuit.steps.iter().zip(&costs.steps).filter(|(_, step_cost)| step_cost.basis == Basis::Estimate);
    let calls = |node: &&Node| {
        node.op.exprs().iter().any(|expr| expr.contains(|kind| matches!(kind, Kind::User(..))))
    };
    let node = estimated.map(|(step, _)| &query.nodes[step.node]).find(calls)?;
    let time = target.chip().map_or(Span(USER_FUNCTION as i64), |chip| chip.time_of(USER_INSTRUCTIONS));
    let message = format!("the bounds assume that each Rust function in `{}` takes {time}", node.name);
    Some(Diagnostic::warning(&node.at, message).fix("measure them with `qsc profile`, or declare a `cost`"))
}

/// `start` is what it takes to bring a step's code and state back into the caches.
fn linear(&Estimate { fixed, per_input, per_output, unmeasured }: &Estimate, start: f64) -> Linear {
    let halves = if let Unmeasured::WorstCase = unmeasured { 2.0 } else { 1.0 };
    Linear { fixed: halves * (start + fixed), per_input: halves * per_input, per_output, ..Linear::ZERO }
}

/// A measurement, with the estimate for what a calibration cannot force, and for a step that no tuple reached.
fn completed(measured: Measurement, estimate: &Estimate, start: f64) -> Linear {
    let Measurement { fixed, per_tuple, slower, backlog } = measured;
    let Some(each) = per_tuple else { return Linear { fixed, slower, backlog, ..linear(estimate, start) } };
    let (per_tuple, per_turn) = match estimate.unmeasured {
        Unmeasured::Nothing => (0.0, 0.0),
        Unmeasured::Work { per_tuple, per_turn } => (per_tuple, per_turn),
        Unmeasured::SampledTests { branches } => {
            let (sample, share) = sampling_cost(each + branches);
            (branches + share, sample)
        }
        Unmeasured::WorstCase => (estimate.per_input, start + estimate.fixed),
        Unmeasured::WorstKeys { per_turn } => {
            let [per_input, per_output] =
                [estimate.per_input, estimate.per_output].map(|estimated| estimated.max(each));
            return Linear { fixed: fixed + per_turn, per_input, per_output, slower, backlog };
        }
    };
    Linear { fixed: fixed + per_turn, per_input: each + per_tuple, per_output: each, slower, backlog }
}

/// A measured `cost` with the columns that are there only for a recording. They are no part of a
/// fingerprint, so the calibration may have had none of them.
fn with_spare(cost: Linear, circuit: &Circuit, id: StepId) -> Linear {
    let (step, signals) = (&circuit.steps[id], &circuit.trims[id].signals);
    let moving = |row: &Row| {
        row.spare.iter().map(|&column| row.schema.0[column].ty.layout().0 as f64 / 4.0).sum::<f64>()
    };
    let row = &circuit.rows[step.row];
    let making = exprs_cost(row.spare.iter().filter_map(|&column| signals.get(column)));
    let reading =
        (0..step.inputs.len()).map(|port| moving(circuit.input_row(step, port))).fold(0.0, f64::max);
    let writing = if step.inputs.is_empty() { 2.0 * moving(row) + making } else { 0.0 };
    Linear { per_input: cost.per_input + reading, per_output: cost.per_output + writing, ..cost }
}

/// `cost` with the copy to the queue of a history, which a calibration does not make.
fn with_history(cost: Linear, source: Option<&Source>, row: &Row, start: f64) -> Linear {
    match source.and_then(|source| source.retain.as_ref()) {
        Some(_) => {
            Linear { fixed: cost.fixed + start / 2.0, per_output: cost.per_output + moving_cost(row), ..cost }
        }
        None => cost,
    }
}

/// `cost` with the copy of a state that persists, which neither a calibration nor a declaration has.
fn with_copy(mut cost: StepCost, site: &Site, state: &State, slowness: f64) -> StepCost {
    let Some(nanos) = site.persisted().map(|persisted| slowness * persisted.cost(state)) else { return cost };
    match &mut cost.model {
        CostModel::Linear(linear) => linear.fixed += nanos,
        CostModel::PerPeriod(period, _) => period.time = period.time + Span::of_nanos(nanos),
        CostModel::Covered => cost.model = CostModel::Linear(Linear { fixed: nanos, ..Linear::ZERO }),
    }
    cost
}

/// `cost` with what a live connector does, and a calibration does not.
fn with_connector(mut cost: Linear, site: &Site, start: f64, slowness: f64) -> Linear {
    if site.node().as_source().is_some_and(Source::is_live) {
        // Its tuples pass through one more ring, where they are stamped and their holes marked.
        cost = Linear { fixed: cost.fixed + start, per_output: 2.0 * cost.per_output, ..cost };
    }
    // A board takes its own time, on any processor.
    let is_board = |connector: &dyn Connector| connector.timing(site.node()).locking.is_some();
    let share = if site.step().connector(site.query).is_some_and(is_board) { 1.0 / slowness } else { 1.0 };
    cost.plus(with_calls(Linear::ZERO, site).times(share))
}

/// `cost` with the calls on a device or a socket.
fn with_calls(cost: Linear, site: &Site) -> Linear {
    site.step().connector(site.query).map_or(cost, |connector| cost.plus(connector.timing(site.node()).cost))
}

/// Says what a profile no longer covers, or cannot vouch for.
pub fn staleness(
    profile: &Profile,
    target: &Target,
    query: &Query,
    circuit: &Circuit,
    costs: &Costs,
) -> Option<Diagnostic> {
    let steps = circuit.steps.iter().zip(&costs.steps);
    let mut stale: Vec<_> = steps
        .filter(|(_, step_cost)| step_cost.basis == Basis::Estimate)
        .map(|(step, _)| step.node)
        .collect();
    stale.dedup();
    let names: Vec<&str> = stale.iter().map(|&node| query.nodes[node].name.as_str()).collect();
    let at = &query.nodes[stale.first().copied().unwrap_or(0)].at;
    let warning = |message: String| Diagnostic::warning(at, message).fix("measure again with `qsc profile`");
    if let Some(mismatch) = chip::mismatch(profile, target) {
        return Some(warning(format!("{mismatch}, so estimates stand in")));
    }
    let (machine, board) = (profile.calibration.as_ref(), profile.board.as_ref());
    let is_current = machine.map(|machine| machine.is_current).or(board.map(|board| board.is_current))?;
    let message = match (names.is_empty(), is_current) {
        (false, true) => format!("the profile is stale for {}, so estimates stand in", list(&names)),
        (false, false) => {
            "the profile is stale, since another version of qsc made it, so estimates stand in".into()
        }
        (true, _) => match machine?.waiting(target.wait) {
            None => "the profile was measured without wait = \"spin\", so estimates stand in for that".into(),
            Some(waiting) if waiting.was_realtime || costs.wakeup_basis != Basis::Profile => return None,
            Some(_) => "the profile's wake-up latency was measured without real-time rights".into(),
        },
    };
    Some(warning(message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{admit::Options, analysis::Analysis, analysis::analyse};

    fn analysed(text: &str) -> Analysis {
        let plan = crate::parse::parse(text, &crate::plan::Companions(Vec::new())).unwrap();
        analyse(plan, None, Options::default()).unwrap()
    }

    #[test]
    fn a_signal_that_only_a_recording_needs_is_added_to_a_measurement() {
        let added = |keys: &str| {
            let analysis = analysed(&format!(
                "[source.s]\nkind = 'simulate'\nrate = '1 kHz'\nclass = 'event'\n{keys}
                 columns = {{ a = {{ type = 'f64', signal = 't' }}, b = {{ type = 'f64', signal = 'sin(t)' }} }}
                 [stream.a]\nfrom = 's'\nselect.c = 'a'\n[sink.out]\nfrom = 'a'\nkind = 'discard'"
            ));
            with_spare(Linear::ZERO, &analysis.circuit, 0).per_output
        };
        assert!(added("") > 20.0 && added("prune = true") == 0.0, "{}", added(""));
    }

    /// What is added to a measurement must not put it above the estimate on any machine whatever.
    #[test]
    fn a_quick_machine_is_within_the_estimate_of_every_step() {
        let analysis = analysed(include_str!("../../xtask/bench/operators.toml"));
        let estimates: Vec<_> =
            analysis.sites().map(|site| site.step().work.cost(&site, &analysis.states[site.id])).collect();
        assert!(
            estimates.iter().filter(|estimate| matches!(estimate.unmeasured, Unmeasured::WorstCase)).count()
                >= 3
        );
        for (estimate, step) in estimates.iter().zip(&analysis.circuit.steps) {
            let estimated = linear(estimate, COLD_START);
            let per_tuple = Some(estimated.per_input / 4.0);
            let measured = Measurement { fixed: estimated.fixed / 4.0, per_tuple, slower: 0.0, backlog: 0.0 };
            let of_turn = |cost: Linear| cost.fixed + 1000.0 * cost.per_input;
            let name = &analysis.query.nodes[step.node].name;
            assert!(of_turn(completed(measured, estimate, COLD_START)) <= of_turn(estimated), "{name}");
        }
    }
}
