//! Tests a schedule against every request and every limit.

use std::collections::HashSet;
use std::fmt::Display;

use super::Options;
use crate::contract::Accordance;
use crate::cost::Basis;
use crate::diagnostic::{Diagnostic, Place, error, list};
use crate::ir::{Node, NodeId, Qos, Quality, Query, Refusal, StepId};
use crate::plan::DataRate;
use crate::schedule::{Lag, Problem, Schedule, Task};
use crate::size::{MOST_MEMORY, Sizes, memory_limit, sum_of};
use crate::sort::Sort;
use crate::units::{Span, hertz, significant};

/// The share of each second that Linux gives real-time threads, unless it is told otherwise: by
/// throttling, or since 6.12 by its fair server.
const THROTTLE: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    MaxDelay,
    MinRate,
    MaxInconsistency,
    MinFrequency,
    MaxUtilization,
    Deadline,
    Memory,
    Flash,
    Profile,
    Device,
    State,
}

impl Constraint {
    pub fn name(self) -> &'static str {
        match self {
            Self::MaxDelay => "max_delay",
            Self::MinRate => "min_rate",
            Self::MaxInconsistency => "max_inconsistency",
            Self::MinFrequency => "min_frequency",
            Self::MaxUtilization => "max_utilization",
            Self::Deadline => "deadline",
            Self::Memory => "memory",
            Self::Flash => "flash",
            Self::Profile => "profile",
            Self::Device => "device",
            Self::State => "state",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reason {
    pub constraint: Constraint,
    /// The sink that asks, or the operator that weighs most.
    pub node: NodeId,
    /// In seconds, hertz, bytes or shares of a CPU. What is achievable is `None` if nothing is.
    pub asked: f64,
    pub achievable: Option<f64>,
    pub diagnostic: Diagnostic,
}

pub fn percent(share: f64) -> String {
    format!("{} %", significant(100.0 * share, 3))
}

/// A task goes by its last operator. A sink may have the name of a stream, and then says so.
pub fn task_names(query: &Query, schedule: &Schedule) -> Vec<String> {
    let lasts =
        || schedule.grouping.tasks.iter().filter_map(|nodes| nodes.last()).map(|&node| &query.nodes[node]);
    let others = lasts().filter(|node| !matches!(node.section(), "sink" | "scan"));
    let others: HashSet<&str> = others.map(|node| node.name.as_str()).collect();
    let name = |node: &Node| match node.section() {
        "scan" => format!("scan.{}", node.name),
        "sink" if others.contains(node.name.as_str()) => format!("sink.{}", node.name),
        _ => node.name.clone(),
    };
    lasts().map(name).collect()
}

pub fn judge(
    problem: &Problem,
    accordance: &Accordance,
    qualities: &[Quality],
    schedule: &Schedule,
    sizes: &Sizes,
    options: Options,
) -> Vec<Reason> {
    let refused = |(node, refusal): &(NodeId, Refusal)| {
        reason(Constraint::Device, *node, refusal.figures, refusal.diagnostic.clone())
    };
    let mut reasons: Vec<Reason> = problem.query.refusals.iter().map(refused).collect();
    reasons.extend(
        problem.board.iter().flat_map(|board| board.refusals(problem.query)).map(|each| refused(&each)),
    );
    let unbounded =
        |(node, why): &(NodeId, Diagnostic)| reason(Constraint::State, *node, (0.0, None), why.clone());
    reasons.extend(accordance.objections.iter().map(unbounded));
    reasons.extend(punctuated(problem, accordance).filter(|_| !options.replay_only));
    if !reasons.is_empty() {
        return reasons;
    }
    if !options.replay_only {
        reasons.extend(overload(problem, schedule).or_else(|| missed_deadline(problem, schedule)));
    }
    // Where the CPUs cannot keep up, delays and rings are unbounded for that reason alone.
    let keeps_up = reasons.is_empty();
    for (id, step) in problem.circuit.sinks() {
        let node = &problem.query.nodes[step.node];
        let Some(qos) = node.as_sink().map(|sink| &sink.qos) else { continue };
        if !options.replay_only {
            let delay = if keeps_up { schedule.delay(id) } else { problem.waits[id] };
            reasons.extend(late(problem, id, delay, keeps_up));
        }
        reasons.extend(content(step.node, node, qos, qualities[step.node]));
    }
    if keeps_up {
        reasons.extend(memory(problem, sizes));
    }
    reasons.extend(flash(problem, sizes));
    if options.require_profile {
        reasons.extend(estimates(problem));
    }
    reasons.iter_mut().for_each(|reason| super::rules::explain(problem.query, reason));
    reasons
}

fn reason(
    constraint: Constraint,
    node: NodeId,
    (asked, achievable): (f64, Option<f64>),
    diagnostic: Diagnostic,
) -> Reason {
    Reason { constraint, node, asked, achievable, diagnostic }
}

/// A task that takes the same number in every period cannot take what comes only now and then.
fn punctuated(problem: &Problem, accordance: &Accordance) -> Option<Reason> {
    let is_average = problem.plan.schedule.data_rate == DataRate::Average;
    let (id, node) =
        problem.query.used().find(|&(id, _)| is_average && accordance.terms[id].frees_by().is_some())?;
    let message = format!("`{}` is freed by punctuations, which have no average rate", node.name);
    let diagnostic = Diagnostic::error(&node.operator_at, message).fix("remove `data_rate` from [schedule]");
    Some(reason(Constraint::State, id, (0.0, None), diagnostic))
}

/// "13.3 ms look-ahead + 2 ms batching", the largest first.
pub fn breakdown(delay: Lag) -> String {
    let mut parts: Vec<_> = delay.parts().into_iter().filter(|part| part.2.0.abs() > 10).collect();
    parts.order_by_key(|part| std::cmp::Reverse(part.2));
    parts.iter().map(|(_, words, span)| format!("{span} {words}")).collect::<Vec<_>>().join(" + ")
}

fn late(problem: &Problem, sink: StepId, delay: Lag, is_bound: bool) -> Option<Reason> {
    let id = problem.circuit.steps[sink].node;
    let node = &problem.query.nodes[id];
    let asked = node.as_sink()?.qos.max_delay.as_ref().filter(|asked| delay.total() > asked.value)?;
    let achieved = if is_bound { "the bound is" } else { "its operators alone wait" };
    let (name, most, bound) = (&node.name, asked.value, delay.total().shown_above());
    let message = format!("the sink `{name}` asks for a `max_delay` of {most}, but {achieved} {bound}");
    let mut diagnostic =
        Diagnostic::error(&asked.at, message).note(format!("the time goes to {}", breakdown(delay)));
    if delay.link > Span::ZERO {
        diagnostic = diagnostic.note("the time on the link is the source's `link_delay`, or its default; lower it if the link is quicker");
    }
    let figures = (asked.value.seconds(), is_bound.then(|| delay.total().seconds()));
    Some(reason(Constraint::MaxDelay, id, figures, diagnostic))
}

fn content(id: NodeId, node: &Node, qos: &Qos, quality: Quality) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let mut refuse = |constraint: Constraint, at: &Place, asked: &dyn Display, figures, gets: String| {
        let (sink, key) = (&node.name, constraint.name());
        let error = error!(at, "the sink `{sink}` asks for a `{key}` of {asked}, but {gets}");
        reasons.push(reason(constraint, id, figures, error));
    };
    if let Some(asked) = qos.min_rate.as_ref().filter(|asked| node.planned_rate < asked.value) {
        let figures = (asked.value.hertz(), Some(node.planned_rate.hertz()));
        refuse(Constraint::MinRate, &asked.at, &asked.value, figures, format!("gets {}", node.planned_rate));
    }
    if let Some(asked) = &qos.max_inconsistency
        && quality.inconsistency > asked.value.seconds() * (1.0 + 1e-12)
    {
        let figures = (asked.value.seconds(), Some(quality.inconsistency));
        let gets = format!("gets {}", Span::of_seconds(quality.inconsistency).shown_above());
        refuse(Constraint::MaxInconsistency, &asked.at, &asked.value, figures, gets);
    }
    if let Some(asked) = &qos.min_frequency
        && quality.frequency.is_none_or(|frequency| frequency < asked.value.hertz() * (1.0 - 1e-12))
    {
        let gets = match quality.frequency {
            Some(frequency) => format!("its signals carry only {}", hertz(frequency)),
            None => "it has no continuous column, and only those have a frequency".into(),
        };
        let figures = (asked.value.hertz(), quality.frequency);
        refuse(Constraint::MinFrequency, &asked.at, &asked.value, figures, gets);
    }
    reasons
}

/// The nodes of the tasks that `wanted` picks, each with its load, the heaviest first.
fn heaviest(problem: &Problem, schedule: &Schedule, wanted: impl Fn(usize) -> bool) -> Vec<(NodeId, f64)> {
    let loads = schedule.node_loads(problem);
    let tasks = schedule.grouping.tasks.iter().enumerate().filter(|&(task, _)| wanted(task));
    let mut nodes: Vec<(NodeId, f64)> =
        tasks.flat_map(|(_, nodes)| nodes).map(|&node| (node, loads[node])).collect();
    nodes.order_by(|a, b| b.1.total_cmp(&a.1));
    nodes
}

fn overload(problem: &Problem, schedule: &Schedule) -> Option<Reason> {
    let (load, most) = (schedule.utilization(), problem.plan.target.max_utilization);
    let busiest = schedule.loads().iter().position(|&other| other == load);
    let cpu = busiest.filter(|_| problem.is_overloaded(schedule))?;
    let nodes = heaviest(problem, schedule, |task| schedule.tasks[task].cpu == cpu);
    let share = |&(node, load): &(NodeId, f64)| {
        let node = &problem.query.nodes[node];
        let part = if node.section() == "scan" { "reading the board for " } else { "" };
        format!("{part}`{}` takes {}", node.name, percent(load))
    };
    let mut shares: Vec<String> = nodes.iter().take(3).map(share).collect();
    let overhead = load - nodes.iter().map(|node| node.1).sum::<f64>();
    if overhead > load / 10.0 {
        shares.push(format!("jitter and waking the tasks take {}", percent(overhead)));
    }
    let message =
        format!("CPU {cpu} would be loaded to {}, but `max_utilization` is {}", percent(load), percent(most));
    let diagnostic = Diagnostic::error(&problem.query.nodes[nodes[0].0].at, message).note(shares.join(", "));
    let diagnostic = with_pacing(diagnostic, problem, schedule, |task| schedule.tasks[task].cpu == cpu);
    Some(reason(Constraint::MaxUtilization, nodes[0].0, (most, Some(load)), diagnostic))
}

/// Says so if an output sets the period of one of the tasks that are `concerned`.
fn with_pacing(
    diagnostic: Diagnostic,
    problem: &Problem,
    schedule: &Schedule,
    concerned: impl Fn(usize) -> bool,
) -> Diagnostic {
    let paced = problem.circuit.sinks().filter_map(|(id, step)| {
        let (node, releases) = (&problem.query.nodes[step.node], schedule.task(id).releases);
        (node.beat == Some(releases) && concerned(schedule.grouping.task_of[id])).then_some((releases, node))
    });
    let Some((rate, node)) = paced.max_by_key(|&(rate, _)| rate) else { return diagnostic };
    diagnostic.note(format!(
        "`{}` writes each value at its instant, which wakes its task at {rate}; a lower rate needs less, and \
         so does constant_delay = false, with which values leave in bursts",
        node.name
    ))
}

fn missed_deadline(problem: &Problem, schedule: &Schedule) -> Option<Reason> {
    let missing = (0..schedule.tasks.len()).filter(|&task| problem.misses_deadline(&schedule.tasks[task]));
    let index = missing.max_by_key(|&task| schedule.tasks[task].priority)?;
    let (task, node) = (&schedule.tasks[index], heaviest(problem, schedule, |task| task == index)[0].0);
    let (name, wakeup) = (task_names(problem.query, schedule).swap_remove(index), problem.costs.wakeup);
    let (period, response) = (task.period(), task.response);
    let message = format!("the task `{name}` has a period of {period}, but its response time is {response}");
    let at =
        problem.plan.schedule.microperiods.as_ref().map_or(&problem.query.nodes[node].at, |count| &count.at);
    let mut diagnostic = Diagnostic::error(at, message);
    if let Some(response) = task.response.finite() {
        let preempted = response - wakeup - task.cost - task.blocking;
        let mut parts = format!("{wakeup} `wakeup_latency` + {} running + {preempted} preempted", task.cost);
        if task.blocking > Span::ZERO {
            let what = if problem.plan.target.spins() { "the turn of a slower task" } else { "a board" };
            parts += &format!(" + {} waiting for {what}", task.blocking);
        }
        diagnostic = diagnostic.note(parts);
    }
    let diagnostic = with_pacing(diagnostic, problem, schedule, |task| task == index);
    let figures = (task.period().seconds(), task.response.finite().map(Span::seconds));
    Some(reason(Constraint::Deadline, node, figures, diagnostic))
}

fn memory(problem: &Problem, sizes: &Sizes) -> Option<Reason> {
    let (needed, limit) = (sizes.memory.total(), memory_limit(problem.plan));
    let id = problem.circuit.steps[sizes.largest.0].node;
    let node = &problem.query.nodes[id];
    let what = if limit == MOST_MEMORY { "an executable can have" } else { "`memory` is" };
    let at = problem.plan.target.memory.as_ref().map_or(&node.at, |memory| &memory.at);
    let diagnostic = error!(at, "the plan needs {needed} of memory, but {what} {limit}")
        .note(format!("`{}` takes the most, {}", node.name, sizes.largest.1));
    let diagnostic = match sizes.chip {
        Some(_) => diagnostic.note(format!("it goes to {}", sum_of(&sizes.memory.parts()))),
        None => diagnostic,
    };
    (needed > limit)
        .then(|| reason(Constraint::Memory, id, (limit.0 as f64, Some(needed.0 as f64)), diagnostic))
}

fn flash(problem: &Problem, sizes: &Sizes) -> Option<Reason> {
    let flash = &sizes.chip.as_ref()?.flash;
    let (needed, limit) = (flash.total(), problem.plan.target.chip()?.flash.as_ref()?);
    let (node, most) = flash.largest(problem);
    let diagnostic = error!(&limit.at, "the plan needs {needed} of flash, but `flash` is {}", limit.value)
        .note(format!("`{}` takes the most, {most}", problem.query.nodes[node].name))
        .note(format!("it goes to {}", sum_of(&flash.parts())))
        .note("that is an upper estimate; without `flash`, `qsc build` builds the plan and prints its real size");
    let figures = (limit.value.0 as f64, Some(needed.0 as f64));
    (needed > limit.value).then(|| reason(Constraint::Flash, node, figures, diagnostic))
}

fn estimates(problem: &Problem) -> Option<Reason> {
    let steps = problem.circuit.steps.iter().zip(&problem.costs.steps);
    let estimated = steps.filter(|(_, cost)| cost.basis == Basis::Estimate);
    let mut nodes: Vec<NodeId> = estimated.map(|(step, _)| step.node).collect();
    nodes.dedup();
    let mut names: Vec<&str> = nodes.iter().map(|&node| problem.query.nodes[node].name.as_str()).collect();
    names.extend((problem.costs.wakeup_basis == Basis::Estimate).then_some("wakeup_latency"));
    let node = nodes.first().copied().unwrap_or(0);
    let message = format!("a profile is required, but there are only estimates for {}", list(&names));
    let diagnostic =
        Diagnostic::error(&problem.query.nodes[node].at, message).fix("measure them with `qsc profile`");
    (!names.is_empty()).then(|| reason(Constraint::Profile, node, (0.0, None), diagnostic))
}

/// The most of any one second that the tasks of one CPU can take.
pub fn peak_load(schedule: &Schedule) -> f64 {
    let within_a_second = |task: &Task| {
        // A turn that was released before the second began may still have to run.
        let periods = (1.0 + (task.response - task.cost).seconds().clamp(0.0, 1.0)) * task.releases.hertz();
        let last = (periods.fract() / task.releases.hertz()).min(task.cost.seconds());
        periods.floor() * task.cost.seconds() + last + task.backlog.seconds()
    };
    let mut loads = vec![0.0; schedule.loads().len()];
    schedule.tasks.iter().for_each(|task| loads[task.cpu] += within_a_second(task));
    loads.into_iter().fold(0.0, f64::max).min(1.0)
}

pub fn throttling(problem: &Problem, schedule: &Schedule) -> Option<Diagnostic> {
    let is_throttled = !problem.plan.target.spins() && problem.plan.target.chip().is_none();
    let peak = Some(peak_load(schedule)).filter(|&peak| peak > THROTTLE && is_throttled)?;
    let node = heaviest(problem, schedule, |_| true)[0].0;
    let [peak, limit] = [peak, THROTTLE].map(percent);
    let message = format!("the tasks can take {peak} of a second, and Linux stops them at {limit}");
    let warning = Diagnostic::warning(&problem.query.nodes[node].at, message);
    Some(warning.fix(
        "on the target, turn that off with `sysctl kernel.sched_rt_runtime_us=-1`, and since Linux 6.12 also \
         by writing 0 to /sys/kernel/debug/sched/fair_server/cpu*/runtime",
    ))
}
