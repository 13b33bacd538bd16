//! Operators that ran longer than their costs, and tasks that were woken late.

use super::evidence::{Evidence, Finding, Need};
use super::jitter::{self, Times};
use super::predict::{Point, median, predict};
use crate::cost::Batch;
use crate::ir::{NodeId, StepId};
use crate::plan::RunTime;
use crate::profile::Figure;
use crate::units::{Span, significant};

/// The mean time that the bounds give a turn of a step for so many tuples.
fn allowed_time(evidence: &Evidence, id: StepId, taken: f64, written: f64) -> f64 {
    let circuit = &evidence.analysis.circuit;
    let step = &circuit.steps[id];
    let rates = || (0..step.inputs.len()).map(|port| circuit.input(step, port).planned_rate.hertz());
    let paced = rates().reduce(f64::max).map_or(written, |fastest| taken * fastest / rates().sum::<f64>());
    let output = if step.inputs.is_empty() || step.is_clocked() { written } else { 0.0 };
    evidence.analysis.costs.steps[id].of(&Batch { inputs: vec![taken], output, paced }).time.0 as f64
}

/// The windows of `steps` together, as if their extremes had all come in one turn.
fn times(evidence: &Evidence, steps: &[StepId]) -> Vec<Times> {
    let heads = evidence.task(steps[0]).windows.iter();
    let mut windows: Vec<Times> = heads.map(|head| Times { turns: head.turns, ..Times::default() }).collect();
    for &id in steps {
        for (sum, window) in windows.iter_mut().zip(&evidence.step(id).windows) {
            sum.total += window.time;
            sum.fastest += window.fastest;
            sum.slowest += window.slowest;
            sum.backlog += window.backlog;
            sum.predicted += allowed_time(evidence, id, window.taken / sum.turns, window.written / sum.turns);
            sum.predicted_slowest += allowed_time(evidence, id, window.slowest_taken, window.slowest_written);
        }
    }
    windows
}

/// Run times over costs. In virtual time they include whatever interrupted the process, so there
/// the slowest turn of each window is left out, and no window counts for more than twice the median.
fn slowdowns(windows: &[Times], is_virtual: bool) -> Vec<Point> {
    let all = |window: &Times| Point { amount: window.total, weight: window.turns * window.predicted };
    if !is_virtual {
        return windows.iter().map(all).collect();
    }
    let but_slowest = |window: &Times| Point {
        amount: window.total - window.slowest,
        weight: all(window).weight - window.predicted_slowest,
    };
    let points = windows.iter().filter(|window| window.turns > 2.0).map(but_slowest);
    let points: Vec<Point> = points.filter(|point| point.weight > 0.0).collect();
    let usual = median(points.iter().map(|point| point.value()));
    let capped = |point: Point| Point { amount: point.amount.min(2.0 * usual * point.weight), ..point };
    points.into_iter().filter(|_| usual > 1.0).map(capped).collect()
}

fn of_operator(evidence: &Evidence, node: NodeId) -> Vec<Finding> {
    let steps: Vec<StepId> = evidence.analysis.circuit.steps_of(node).collect();
    let (run, mut findings) = (evidence.run, Vec::new());
    let task = &run.bounds.tasks[evidence.step(steps[0]).task].name;
    let has_overrun =
        run.warnings.iter().any(|warning| warning.kind == "cost_exceeded" && warning.at == *task);
    if !(run.replay || has_overrun) {
        return findings;
    }
    let assumed = |figure| evidence.assumed(Some(node), figure);
    let mut find = |figure, seen, why| {
        findings.push(Finding { owner: Some(node), figure, need: Need::Beyond(seen), why })
    };
    let mut windows = times(evidence, &steps);
    let slowdown = predict(&slowdowns(&windows, run.replay));
    if let Some(slowdown) = slowdown.filter(|it| it.value - 2.0 * it.error > 1.0) {
        let (model, factor) = (slowdown.model.name(), significant(slowdown.value, 3));
        let why = format!("by {model}, it takes {factor} times as long as was assumed");
        find(Figure::Cost, assumed(Figure::Cost) * slowdown.value, why);
        for window in &mut windows {
            window.predicted *= slowdown.value;
            window.predicted_slowest *= slowdown.value;
        }
    }
    let reserved: f64 = steps.iter().map(|&id| evidence.step(id).reserved).sum();
    if run.replay || windows.iter().all(|window| window.slowest <= reserved) {
        return findings;
    }
    let found = jitter::of_time(&windows);
    let [faster, slower, backlog] = [found.faster, found.slower, found.backlog].map(Span::of_nanos);
    if found.slower > assumed(Figure::Slower) {
        let why = format!("its turns took from {faster} under their mean to {slower} over it");
        find(Figure::Slower, found.slower, why);
    }
    let run_time = evidence.analysis.plan.schedule.run_time;
    if run_time == RunTime::MaxThroughput && found.backlog > assumed(Figure::Backlog) {
        let why = format!("consecutive turns took up to {backlog} over their mean");
        find(Figure::Backlog, found.backlog, why);
    }
    findings
}

/// The most by which a task's consecutive turns can have exceeded the time that it had.
fn overrun(evidence: &Evidence, task: usize) -> f64 {
    let all = 0..evidence.analysis.circuit.steps.len();
    let steps: Vec<StepId> = all.filter(|&id| evidence.step(id).task == task).collect();
    let predicted = evidence.run.bounds.tasks[task].cost_s.unwrap_or(0.0) * 1e9;
    let windows = if steps.is_empty() { Vec::new() } else { times(evidence, &steps) };
    // Where even the slowest turn fits, none is over it.
    let against_its_time = |window: Times| Times {
        predicted,
        backlog: if window.slowest > predicted { window.backlog } else { 0.0 },
        ..window
    };
    jitter::of_time(&windows.into_iter().map(against_its_time).collect::<Vec<_>>()).backlog
}

/// For each task, the nanoseconds by which its worst response exceeded its bound, or else 0.
fn lateness(evidence: &Evidence) -> impl Iterator<Item = f64> {
    evidence.run.histories.iter().zip(&evidence.run.bounds.tasks).map(|(task, bounds)| {
        let bound =
            bounds.response_s.filter(|_| !evidence.run.replay).map_or(f64::INFINITY, |bound| bound * 1e9);
        task.windows.iter().map(|window| window.response - bound).fold(0.0, f64::max)
    })
}

pub fn was_late(evidence: &Evidence) -> bool {
    lateness(evidence).any(|late| late > 0.0)
}

/// Lateness is put down to run times as long as it is within twice the overruns on its CPU.
fn of_waking(evidence: &Evidence) -> Option<Finding> {
    let (run, tasks) = (evidence.run, &evidence.run.bounds.tasks);
    // A run says nothing of the other way of waiting.
    if run.bounds.wait.is_some() != evidence.analysis.plan.target.spins() {
        return None;
    }
    let overruns: Vec<f64> = (0..tasks.len()).map(|task| overrun(evidence, task)).collect();
    let unexplained = lateness(evidence).zip(tasks).filter_map(|(late, task)| {
        let neighbours = tasks.iter().zip(&overruns).filter(|(other, _)| other.cpu == task.cpu);
        let overrun: f64 = neighbours.map(|(_, overrun)| overrun).sum();
        (late > 2.0 * overrun).then_some((late - overrun, &task.name))
    });
    let (late, task) = unexplained.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let seen = run.bounds.wakeup_latency_s? * 1e9 + late;
    let rights = if run.realtime { "" } else { ", in a run without real-time rights" };
    let late = Span::of_nanos(late);
    let why = format!("`{task}` responded {late} later than its bound and run times explain{rights}");
    let (figure, need) = (Figure::WakeupLatency, Need::Beyond(seen));
    (seen > evidence.assumed(None, figure)).then_some(Finding { owner: None, figure, need, why })
}

/// A run in virtual time says nothing of the target if another processor made it.
pub fn examine(evidence: &Evidence) -> Vec<Finding> {
    let target = evidence.analysis.costs.processor.as_ref();
    if evidence.run.replay && target.is_some_and(|target| *target != evidence.run.processor) {
        return Vec::new();
    }
    let operators = evidence.analysis.query.used().flat_map(|(node, _)| of_operator(evidence, node));
    operators.chain(of_waking(evidence)).collect()
}
