//! What `check` prints.

pub mod annotations;
mod control;
mod disk;
mod footprint;
mod gauges;
mod graph;
mod instructions;
pub mod json;
pub mod rules;
mod state;
pub mod table;
pub mod text;

use crate::analysis::Analysis;
use crate::connectors::board::Scanned;
use crate::cost::Basis;
use crate::ir::{Node, StepId};
use crate::sort::Sort;

/// The sources of the costs that were used, in the order in which they override each other.
fn bases(analysis: &Analysis) -> Vec<Basis> {
    let mut bases: Vec<Basis> = analysis.costs.steps.iter().map(|step_cost| step_cost.basis).collect();
    let is_corrected = analysis.overrides.entries().any(|entry| !entry.figure.is_tuning());
    bases.extend(is_corrected.then_some(Basis::Adaptation));
    bases.order_by(Ord::cmp);
    bases.dedup();
    bases
}

/// Whether no cost was measured or declared.
pub fn is_estimated(analysis: &Analysis) -> bool {
    bases(analysis) == [Basis::Estimate]
}

pub fn cost_basis(analysis: &Analysis) -> String {
    bases(analysis).iter().map(|basis| basis.name()).collect::<Vec<_>>().join(" and ")
}

/// The plan's names of a task's operators.
pub fn operators(analysis: &Analysis, task: usize) -> Vec<&str> {
    let (nodes, members) = (&analysis.query.nodes, &analysis.schedule.grouping.tasks[task]);
    // A scan goes by the name of a source.
    let is_repeated = |&node: &usize| {
        let is_namesake =
            |&other: &usize| nodes[other].inputs == [node] && nodes[other].name == nodes[node].name;
        nodes[node].section() == "scan" && members.iter().any(is_namesake)
    };
    members.iter().filter(|node| !is_repeated(node)).map(|&node| nodes[node].name.as_str()).collect()
}

/// Each scan, with the names of its sources.
fn scans(analysis: &Analysis) -> impl Iterator<Item = (&Node, &Scanned, Vec<&str>)> {
    analysis.query.used().filter_map(|(id, node)| {
        let scan = node.op.get()?;
        let sources = analysis.query.used().filter(|(_, source)| source.inputs == [id]);
        Some((node, scan, sources.map(|(_, source)| source.name.as_str()).collect()))
    })
}

/// The runs of a task's fastest operator in each period.
fn microperiods(analysis: &Analysis, task: usize) -> f64 {
    let runs = analysis.query.fastest_run_rate(&analysis.schedule.grouping.tasks[task]);
    crate::units::to_f64(runs.over(analysis.schedule.tasks[task].releases))
}

pub fn name_of(analysis: &Analysis, step: StepId) -> &str {
    &analysis.query.nodes[analysis.circuit.steps[step].node].name
}

/// What the bounds of a library allow for its program's own interrupts.
pub fn interrupts(analysis: &Analysis) -> String {
    let all = analysis.problem().devices.interrupts;
    let each = all.iter().map(|(period, time)| match period.finite() {
        Some(period) => format!("{time} every {period}"),
        None => format!("{time} in a burst"),
    });
    each.reduce(|all, next| format!("{all}, {next}")).unwrap_or("none".into())
}
