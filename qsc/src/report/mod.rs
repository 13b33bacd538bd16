//! What `check` prints.

pub mod annotations;
pub mod json;
pub mod table;
pub mod text;

use crate::analysis::Analysis;
use crate::cost::Basis;
use crate::lower::StepId;

/// The sources of the costs that were used, in the order in which they override each other.
fn bases(analysis: &Analysis) -> Vec<Basis> {
    let mut bases: Vec<Basis> = analysis.costs.steps.iter().map(|price| price.basis).collect();
    bases.sort_unstable();
    bases.dedup();
    bases
}

pub fn cost_basis(analysis: &Analysis) -> String {
    bases(analysis).iter().map(|basis| basis.name()).collect::<Vec<_>>().join(" and ")
}

/// The plan's names of a task's operators.
pub fn operators(analysis: &Analysis, task: usize) -> Vec<&str> {
    analysis.schedule.grouping.tasks[task]
        .iter()
        .map(|&node| analysis.query.nodes[node].name.as_str())
        .collect()
}

/// The runs of a task's fastest operator in each period.
fn microperiods(analysis: &Analysis, task: usize) -> f64 {
    let runs = analysis.query.fastest_run_rate(&analysis.schedule.grouping.tasks[task]);
    crate::units::to_f64(runs.over(analysis.schedule.tasks[task].releases))
}

pub fn name_of(analysis: &Analysis, step: StepId) -> &str {
    &analysis.query.nodes[analysis.circuit.steps[step].node].name
}
