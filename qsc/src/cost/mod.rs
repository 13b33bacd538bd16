//! What each step costs: estimated, measured, or declared in the plan. The later wins, until
//! a run proves it false and `adapt` overrides it.

pub mod board;
mod estimate;
mod keyed;
pub mod pause;
mod rules;

pub use estimate::of_exprs;

use crate::diagnostic::Diagnostic;
use crate::envelope::Envelope;
use crate::expr::Kind;
use crate::lower::{Circuit, Step, StepId, Work, conjuncts};
use crate::plan::{PeriodCost, Plan};
use crate::profile::{Calibration, Measurement};
use crate::query::{Node, Query};
use crate::units::Span;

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

/// The run time of a turn, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linear {
    pub fixed: f64,
    pub per_input: f64,
    /// Only a source and a step with a clock of its own have one.
    pub per_output: f64,
    /// τ⊤ and τ⊕: by how much one turn, and consecutive turns together, can exceed the above.
    pub slower: f64,
    pub backlog: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Tariff {
    Linear(Linear),
    /// For so many tuples of the fastest input, with the task's own overhead in it.
    PerPeriod(PeriodCost, f64),
    /// Another step of the operator has the cost that the plan declares for it.
    Covered,
}

#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub tariff: Tariff,
    pub basis: Basis,
}

pub struct Costs {
    pub steps: Vec<Price>,
    /// Going to sleep and being woken, once in each period.
    pub turn: Span,
    /// J: how much later than its release a task can start on an idle CPU.
    pub wakeup: Span,
    pub wakeup_basis: Basis,
    /// The processor that the profile was measured on.
    pub processor: Option<String>,
}

impl Costs {
    /// Whether the profile has any cost that the plan does not declare itself.
    pub fn is_measured(&self) -> bool {
        let has = |basis: Basis| self.steps.iter().any(|price| price.basis == basis);
        has(Basis::Profile) || !has(Basis::Estimate)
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

impl Price {
    /// t, τ⊤ and τ⊕ for a turn.
    pub fn of(&self, batch: &Batch) -> PeriodCost {
        let nanos = Span::of_nanos;
        match self.tariff {
            Tariff::Linear(Linear { fixed, per_input, per_output, slower, backlog }) => {
                let time = fixed + per_input * batch.inputs.iter().sum::<f64>() + per_output * batch.output;
                PeriodCost {
                    time: nanos(time),
                    faster: Span::ZERO,
                    slower: nanos(slower),
                    backlog: nanos(backlog),
                }
            }
            Tariff::PerPeriod(cost, tuples) => {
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
            Tariff::Covered => PeriodCost::default(),
        }
    }
}

pub fn price(
    plan: &Plan,
    query: &Query,
    circuit: &Circuit,
    envelopes: &[Envelope],
    profile: Option<&Calibration>,
) -> Costs {
    let price = |(id, step): (StepId, &Step)| {
        let node = &query.nodes[step.node];
        let tariff = match (&node.cost.per_period, node.cost.per_tuple, &plan.schedule.microperiods) {
            (None, None, _) | (Some(_), _, None) => {
                let estimated = estimate::of_step(query, circuit, envelopes, id);
                let (cost, basis) = match profile.and_then(|profile| profile.measurement(query, circuit, id))
                {
                    Some(measured) => (
                        estimate::with_spare(completed(measured, estimated, step), circuit, id),
                        Basis::Profile,
                    ),
                    None => (estimated, Basis::Estimate),
                };
                let cost = estimate::with_history(cost, step.source(query), &circuit.rows[step.row]);
                return Price { tariff: Tariff::Linear(estimate::with_device(cost, node)), basis };
            }
            _ if !circuit.opens_node(id) => Tariff::Covered,
            (Some(cost), _, Some(runs)) => {
                Tariff::PerPeriod(cost.value, runs.value as f64 * crate::units::to_f64(node.run_size()))
            }
            (None, Some(each), _) if step.inputs.is_empty() => {
                Tariff::Linear(Linear { per_output: each.0 as f64, ..Linear::default() })
            }
            (None, Some(each), _) => Tariff::Linear(Linear { per_input: each.0 as f64, ..Linear::default() }),
        };
        Price { tariff, basis: Basis::Plan }
    };
    let (wakeup, wakeup_basis) = match (plan.target.wakeup_latency, profile) {
        (Some(declared), _) => (declared, Basis::Plan),
        (None, Some(profile)) => (profile.wakeup_latency, Basis::Profile),
        (None, None) => (estimate::WAKEUP, Basis::Estimate),
    };
    let turn = profile.map_or(estimate::TURN, |profile| profile.turn);
    let processor = profile.map(|profile| profile.processor.clone());
    Costs {
        steps: circuit.steps.iter().enumerate().map(price).collect(),
        turn,
        wakeup,
        wakeup_basis,
        processor,
    }
}

/// For the first operator that calls a function of the user's, with no more than an estimate of it.
pub fn unmeasured_call(query: &Query, circuit: &Circuit, costs: &Costs) -> Option<Diagnostic> {
    let estimated =
        circuit.steps.iter().zip(&costs.steps).filter(|(_, price)| price.basis == Basis::Estimate);
    let calls = |node: &&Node| {
        node.op.exprs().iter().any(|expr| expr.contains(|kind| matches!(kind, Kind::User(..))))
    };
    let node = estimated.map(|(step, _)| &query.nodes[step.node]).find(calls)?;
    let message = format!(
        "the bounds assume that each Rust function in `{}` takes {}",
        node.name,
        Span(estimate::USER_FUNCTION as i64)
    );
    Some(Diagnostic::warning(&node.at, message).fix("measure them with `qsc profile`, or declare a `cost`"))
}

/// A measurement, with the estimate for what a calibration cannot force: branches that its data
/// may not take, the end of a long window, and a step that no tuple reached.
fn completed(measured: Measurement, estimated: Linear, step: &Step) -> Linear {
    let Measurement { fixed, per_tuple, slower, backlog } = measured;
    let Some(per_tuple) = per_tuple else { return Linear { fixed, slower, backlog, ..estimated } };
    let (per_input, window_end) = match &step.work {
        Work::Filter(condition) if !conjuncts(&step.work).is_empty() => {
            let branches = estimate::of_branches(condition);
            let (sample, share) = estimate::of_sampling(per_tuple + branches);
            (branches + share, sample)
        }
        Work::Watch { .. } => (estimated.per_input, 0.0),
        // Made-up events come evenly, which spares such a filter its work.
        Work::Track(select) if select.has_timed_filter() => (estimated.per_input, 0.0),
        Work::Filter(condition) => (estimate::of_branches(condition), 0.0),
        Work::Select(select) | Work::Track(select) => (estimate::of_branches(&select.entries), 0.0),
        work if estimate::has_rare_worst_case(work) => (estimated.per_input / 2.0, estimated.fixed / 2.0),
        Work::Aggregate(aggregate) => (
            estimate::of_branches(aggregate.measures.iter().map(|measure| &measure.argument))
                + estimate::of_zones(aggregate)[1],
            estimated.per_output,
        ),
        // No calibration has the most keys, or ones that collide.
        Work::Groups(_) | Work::PerKey(_) | Work::Match(_) | Work::Punctuate(..) | Work::Both(_) => {
            let [per_input, per_output] =
                [estimated.per_input, estimated.per_output].map(|own| own.max(per_tuple));
            return Linear { fixed: fixed + keyed::of_expiry(step), per_input, per_output, slower, backlog };
        }
        // Nor has it the tuple with the most candidates.
        Work::Rules(_) => {
            let per_input = estimated.per_input.max(per_tuple);
            return Linear { fixed, per_input, per_output: 0.0, slower, backlog };
        }
        _ => (0.0, 0.0),
    };
    Linear {
        fixed: fixed + window_end,
        per_input: per_tuple + per_input,
        per_output: per_tuple,
        slower,
        backlog,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{Analysis, Options, analyse};

    fn analysed(text: &str) -> Analysis {
        let plan = crate::plan::parse(text, &crate::plan::Companions(Vec::new())).unwrap();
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
            estimate::with_spare(Linear::default(), &analysis.circuit, 0).per_output
        };
        assert!(added("") > 20.0 && added("prune = true") == 0.0, "{}", added(""));
    }

    /// What is added to a measurement must not put it above the estimate on any machine whatever.
    #[test]
    fn a_quick_machine_is_within_the_estimate_of_every_step() {
        let analysis = analysed(include_str!("../../../xtask/bench/operators.toml"));
        let (query, circuit) = (&analysis.query, &analysis.circuit);
        assert!(circuit.steps.iter().filter(|step| estimate::has_rare_worst_case(&step.work)).count() >= 3);
        for (id, step) in circuit.steps.iter().enumerate() {
            let estimated = estimate::of_step(query, circuit, &analysis.envelopes, id);
            let per_tuple = Some(estimated.per_input / 4.0);
            let measured = Measurement { fixed: estimated.fixed / 4.0, per_tuple, slower: 0.0, backlog: 0.0 };
            let of_turn = |cost: Linear| cost.fixed + 1000.0 * cost.per_input;
            let name = &query.nodes[step.node].name;
            assert!(of_turn(completed(measured, estimated, step)) <= of_turn(estimated), "{name}");
        }
    }
}
