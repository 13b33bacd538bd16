//! The dead time of each control loop.

use crate::analysis::Analysis;
use crate::expr::{Expr, Stateful};
use crate::ir::{Node, StepId};
use crate::units::Span;

/// From a change in the machine to the first output that answers it, at worst.
pub struct DeadTime {
    /// The change comes just after a sample.
    pub sampling: Span,
    /// Filters and windows make a value older than its timestamp.
    pub filtering: Span,
    pub delay: Span,
}

impl DeadTime {
    /// Of a sink that a `pid` drives, or that has a plant.
    pub fn of(analysis: &Analysis, sink: StepId) -> Option<Self> {
        let (query, id) = (&analysis.query, analysis.circuit.steps[sink].node);
        let is_pid = |part: &Expr| matches!(part.as_stateful(), Some(Stateful::Pid { .. }));
        let has_pid = |node: &&Node| node.op.exprs().into_iter().flat_map(Expr::walk).any(is_pid);
        let is_output = !query.nodes[id].as_sink()?.is_of_verdicts() && !analysis.options.replay_only;
        let upstream = Some(id).filter(|_| is_output).map(|id| query.upstream(id))?;
        let controllers = upstream.iter().map(|&node| &query.nodes[node]).filter(has_pid);
        let sensors =
            query.plants.iter().filter(|plant| plant.sink == id).map(|plant| &query.nodes[plant.source]);
        let slowest = controllers.chain(sensors).map(|node| node.rate).min()?.min(query.nodes[id].rate);
        Some(Self {
            sampling: slowest.period(),
            filtering: Span::of_seconds(analysis.qualities[id].inconsistency),
            delay: analysis.schedule.delay(sink).total(),
        })
    }

    pub fn total(&self) -> Span {
        self.sampling + self.filtering + self.delay
    }

    pub fn breakdown(&self) -> String {
        let parts =
            [(self.delay, "delay"), (self.sampling, "between samples"), (self.filtering, "inconsistency")];
        let parts = parts
            .iter()
            .filter(|(span, _)| *span > Span::ZERO)
            .map(|(span, words)| format!("{span} {words}"));
        parts.collect::<Vec<_>>().join(" + ")
    }
}
