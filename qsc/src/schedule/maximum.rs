//! The maximum rate: a turn takes what is there, up to a quota.
//!
//! The chain's bound is D = Σ (Pᵢ + Rᵢ) + (b₀ − 1) · max(Pᵢ / mᵢ), where the last term is 0 for
//! quotas that take a burst at once. Equations 8.17 and 8.19 leave out the producer's own batch,
//! preemption and every wait.

use super::{Bounds, Grouping, Lag, Problem, Quotas, Task, meets_its_timestamps, whole};
use crate::cost::{Batch, CostModel};
use crate::ir::{Envelope, Pace, Port, StepId, Take};
use crate::units::{Rate, Span};

/// Without it, a backlog would never drain.
const HEADROOM: f64 = 1.25;

/// What each quota of a step has to keep up with: its inputs, then its output if it has a clock of
/// its own. A join or a resampler reads an input ahead of the instant that it works on.
fn demands(problem: &Problem, id: StepId) -> Vec<Envelope> {
    let step = &problem.circuit.steps[id];
    let reads_ahead = step.traits().reads_ahead;
    let input =
        |port: &Port| problem.envelopes[port.from].widened(if reads_ahead { port.wait } else { Span::ZERO });
    let output = problem.envelopes.0[id].effort.unwrap_or(problem.envelopes[id]);
    let has_clock = step.inputs.is_empty() || step.is_clocked();
    step.inputs.iter().map(input).chain(has_clock.then_some(output)).collect()
}

/// The least quota with which a full turn moves a step on by a whole period of timestamps.
fn absorbing(demand: Envelope, period: f64) -> f64 {
    whole(demand.burst - 1.0 + demand.rate * period).max(1.0)
}

fn quotas(demands: &[Envelope], period: f64, spread: u64) -> Vec<f64> {
    let quota = |shares: usize, spread: u64| {
        move |demand: &Envelope| {
            (HEADROOM * shares as f64 * demand.rate * period * (1.0 + 1e-12)).floor()
                + whole(demand.burst / spread as f64)
        }
    };
    let at_once: Vec<f64> = demands.iter().map(quota(1, 1)).collect();
    // Quotas that a burst exhausts can take turns at stopping the step, so they share the period.
    let spread_out: Vec<f64> = demands.iter().map(quota(demands.len(), spread)).collect();
    if spread_out.iter().sum::<f64>() < at_once.iter().sum() { spread_out } else { at_once }
}

pub(super) fn assign_quotas(
    problem: &Problem,
    grouping: &Grouping,
    releases: &[Rate],
    spread: u64,
) -> Vec<Quotas> {
    let of_step = |id: StepId| {
        let (inputs, demands) = (problem.circuit.steps[id].inputs.len(), demands(problem, id));
        let period = 1.0 / releases[grouping.task_of[id]].hertz();
        // What is kept back until its instant has to leave at once.
        let spread =
            if problem.query.nodes[problem.circuit.steps[id].node].beat.is_some() { 1 } else { spread };
        let roomy = quotas(&demands, period, spread);
        // A cost per period is that of `microperiods` runs, which leaves nothing for headroom.
        // A source that waits cannot do without: what it has kept back comes all at once.
        let keeps_back = inputs == 0 && problem.waits[id].total() > Span::ZERO;
        let is_lean =
            spread == 1 && !keeps_back && matches!(problem.costs.steps[id].model, CostModel::PerPeriod(..));
        let lean = || demands.iter().map(|&demand| absorbing(demand, period)).collect();
        let most: Vec<f64> = if is_lean { lean() } else { roomy.clone() };
        let take = |&most: &f64| if is_lean { Take::Lean(most as u64) } else { Take::UpTo(most as u64) };
        let output = most.get(inputs).copied().unwrap_or(0.0);
        let paced = most[problem.circuit.pacing_port(id).unwrap_or(0)];
        Quotas {
            takes: most[..inputs].iter().map(take).collect(),
            gives: roomy.get(inputs).map(|&quota| quota as u64),
            batch: Batch { inputs: most[..inputs].to_vec(), output, paced },
            usual: None,
        }
    };
    (0..problem.circuit.steps.len()).map(of_step).collect()
}

/// The periods that a step can fall behind because a burst exceeds its quotas.
fn burst_time(demands: &[Envelope], Quotas { takes, batch, .. }: &Quotas, releases: Rate) -> Span {
    let period = 1.0 / releases.hertz();
    let quotas = || demands.iter().zip(batch.inputs.iter().copied().chain([batch.output]));
    if quotas().all(|(&demand, quota)| quota >= absorbing(demand, period)) {
        // Timestamps are rounded to nanoseconds, which only headroom makes up for.
        return Span(i64::from(matches!(takes.first(), Some(Take::Lean(_)))));
    }
    let own_tuple = if demands.len() == 1 { 1.0 } else { 0.0 };
    Span::of_seconds(quotas().map(|(demand, quota)| (demand.burst - own_tuple) * period / quota).sum())
}

pub(super) fn bounds(problem: &Problem, grouping: &Grouping, tasks: &[Task], quotas: &[Quotas]) -> Bounds {
    let (mut lags, mut holdings): (Vec<Lag>, Vec<Vec<f64>>) = Default::default();
    // For a step that passes on its input's tuples: the time that their burst has been charged.
    let mut charged: Vec<Span> = Vec::new();
    for (id, step) in problem.circuit.steps.iter().enumerate() {
        let task = &tasks[grouping.task_of[id]];
        let release = Lag { batching: task.period(), ..Lag::default() };
        let through = |port: usize| {
            let from = step.inputs[port].from;
            let producer = &tasks[grouping.task_of[from]];
            let shares_task = grouping.task_of[from] == grouping.task_of[id];
            let hop =
                if shares_task { Lag::default() } else { Lag { running: producer.response, ..release } };
            lags[from] + hop + Lag::at_port(step, port)
        };
        let arrival = match step.inputs[..] {
            [] => problem.waits[id] + release,
            _ => Lag::longest((0..step.inputs.len()).map(through)),
        };
        let burst = burst_time(&demands(problem, id), &quotas[id], task.releases);
        let is_in_chain = burst > Span(1) && step.traits().pace == Pace::OneToOne;
        let before =
            step.inputs.first().filter(|_| is_in_chain).map_or(Span::ZERO, |port| charged[port.from]);
        charged.push(if is_in_chain { burst.max(before) } else { Span::ZERO });
        let mut lag = arrival + Lag { bursts: burst.max(before) - before, ..Lag::default() };
        let node = &problem.query.nodes[step.node];
        if step.is_sink() && meets_its_timestamps(problem.query, node) {
            // Its releases are whole periods after each timestamp.
            let periods = lag.total().finite().map(|total| ((total + Span(1)).0 / task.period().0).max(1));
            let whole = periods.map(|periods| task.releases.span_of(i128::from(periods)));
            lag.batching = lag.batching - whole.map_or(Span::ZERO, |whole| lag.total() - whole);
        }
        // No tuple is written before its timestamp, and this step has released it by the end of that turn.
        // The estimate of a board's time can be two deliveries behind the scans that have been written.
        let early = node.device_clock.map_or(Span::ZERO, |scan| {
            let scan = &problem.query.nodes[scan];
            let interrupt = scan.connector().and_then(|connector| connector.timing(scan).interrupt);
            scan.rate.period().max(interrupt.map_or(Span::ZERO, |(period, _)| period)) * 2
        });
        let held = |from: StepId| problem.envelopes[from].within(early + lag.total() + task.response);
        holdings.push(step.inputs.iter().map(|port| held(port.from)).collect());
        lags.push(lag);
    }
    Bounds { offsets: vec![Span::ZERO; tasks.len()], lags, holdings }
}
