//! The operator graph, which the browser lays out.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::figures::{COLOURS, Level, name};
use crate::run_report::{Bounds, Breach, Run, Step};
use crate::units::hertz;

#[derive(Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// From, to, and whether both ends are in one task.
    edges: BTreeSet<(usize, usize, bool)>,
}

#[derive(Serialize)]
pub struct Node {
    name: String,
    section: String,
    detail: String,
    task: String,
    colour: usize,
    level: Level,
}

/// The worst that has happened to a step since the last hand-over.
fn level(step: &Step, run: &Run) -> Level {
    let is_here = |event: &Breach| {
        event.recent > 0
            && match event.kind.as_str() {
                "deadline_missed" => event.at == run.bounds.tasks[step.task].name,
                "cost_exceeded" | "response_overrun" | "response_near_bound" | "delay_near_bound" => false,
                "delay_exceeded" => step.is_sink() && event.at == step.name,
                "queue_full" => event.at == step.name,
                _ => !step.is_sink() && event.at == step.name,
            }
    };
    match [&run.breaches, &run.warnings].map(|events| events.iter().any(is_here)) {
        [true, _] => Level::Bad,
        [_, true] => Level::Near,
        _ => Level::Plain,
    }
}

impl Graph {
    /// A node for each operator, however many steps it has.
    pub fn new(bounds: &Bounds, run: Option<&Run>) -> Self {
        let mut graph = Self { nodes: Vec::new(), edges: BTreeSet::new() };
        let (mut ids, mut node_of) = (HashMap::new(), Vec::new());
        for step in &bounds.steps {
            let id = *ids.entry((&step.section, &step.name)).or_insert(graph.nodes.len());
            let operator = step.operator.as_ref().unwrap_or(&step.section);
            let node = Node {
                name: name(&step.name),
                section: step.section.clone(),
                detail: format!("{operator} · {}", hertz(step.rate_hz)),
                task: name(&bounds.tasks[step.task].name),
                colour: step.task % COLOURS,
                level: run.map_or(Level::Plain, |run| level(step, run)),
            };
            // The last step gives the operator's result.
            match graph.nodes.get_mut(id) {
                Some(earlier) => *earlier = node,
                None => graph.nodes.push(node),
            }
            for &input in step.inputs.iter().filter(|&&input| node_of[input] != id) {
                graph.edges.insert((node_of[input], id, bounds.steps[input].task == step.task));
            }
            node_of.push(id);
        }
        graph
    }
}
