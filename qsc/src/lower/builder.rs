//! Adds the steps of each node in turn.

use std::collections::HashMap;

use super::keyed::{Closings, INSTANT};
use super::{Circuit, Port, Row, RowId, Step, StepId, Work, track};
use crate::contract::{Accordance, Terms};
use crate::diagnostic::Result;
use crate::expr::{Column, Expr, Schema, Type};
use crate::plan::Class;
use crate::query::{Capture, Clock, Node, NodeId, Op, Query, Select, Shows};
use crate::units::Span;

/// Adds the steps of one node.
pub(super) struct Builder<'a> {
    pub circuit: &'a mut Circuit,
    pub id: NodeId,
    pub node: &'a Node,
    pub terms: &'a Terms,
    /// For each node and each of its contracts that has been chosen.
    pub closings: &'a mut HashMap<(NodeId, usize), Closings>,
    /// The sources whose silence its first input does not always show: the step of each, and its timeout.
    pub sensors: Vec<(StepId, Span, Shows)>,
}

impl Builder<'_> {
    pub fn step(&self, id: StepId) -> &Step {
        &self.circuit.steps[id]
    }

    pub fn schema(&self, id: StepId) -> &Schema {
        &self.circuit.rows[self.step(id).row].schema
    }

    pub fn row(&mut self, part: &str, schema: Schema) -> RowId {
        self.circuit.rows.push(Row {
            name: format!("{} {part}", self.node.name),
            carried: vec![true; schema.0.len()],
            spare: Vec::new(),
            schema,
        });
        self.circuit.rows.len() - 1
    }

    /// A step that reads `from` and, unless changed, gives a stream like it.
    pub fn after(&self, from: StepId, part: &'static str, work: Work) -> Step {
        Step { node: self.id, part, work, inputs: vec![Port { from, wait: Span::ZERO }], ..*self.step(from) }
    }

    pub fn add(&mut self, step: Step) -> StepId {
        self.circuit.steps.push(step);
        self.circuit.steps.len() - 1
    }

    /// `from` with its continuous integers as floats, which is how filters take them.
    pub fn as_floats(&mut self, from: StepId, schema: &Schema) -> StepId {
        let floats = schema.clone().filtered();
        if floats == *schema {
            return from;
        }
        let cast = |index: usize| Expr::column(index, &schema.0[index]).cast(floats.0[index].ty);
        let select = Select::of((0..schema.0.len()).map(cast).collect());
        let row = self.row("floats", floats);
        self.add(Step { row, ..self.after(from, "floats", Work::Select(select)) })
    }

    /// Notes that the timestamps of `from` have to lie on its clock.
    pub fn rely_on_clock(&mut self, mut from: StepId) {
        loop {
            let step = self.step(from);
            from = match &step.work {
                Work::Source | Work::Tap => return self.circuit.strict_clocks.push(step.node),
                Work::Filter(_) | Work::Select(_) | Work::Track(_) | Work::Timeout(_) | Work::Capture(_) => {
                    step.inputs[0].from
                }
                Work::Join(merge) => step.inputs[merge.lead().unwrap_or(0)].from,
                _ => return,
            };
        }
    }

    /// A step that gives rows of the node's own, at times of its own.
    pub fn summarising(&mut self, from: StepId, work: Work) -> Step {
        let (row, &Node { rate, clock, .. }) = (self.row("", self.node.schema.clone()), self.node);
        let (step, marks_gaps) = (self.after(from, "rows", work), self.node.schema.marks_gaps());
        Step { row, marks_gaps, rate, clock, planned_rate: self.node.planned_rate, ..step }
    }

    fn capture(&mut self, from: StepId, trigger: StepId, Capture { edge, shot }: &Capture) -> Step {
        let row = self.row("edges", Schema(vec![Column::new("edge", Type::Bool, Class::Event)]));
        let edges = self
            .add(Step { row, ..self.after(trigger, "edges", track::work(&Select::of(vec![edge.clone()]))) });
        let mut step = Step { marks_gaps: true, ..self.after(from, "shots", Work::Capture(*shot)) };
        step.inputs.push(Port { from: edges, wait: shot.before });
        step
    }

    /// `from`, with a gap marker for each silence of the node's sensors.
    fn watched(&mut self, mut from: StepId) -> StepId {
        for (sensor, timeout, shows) in std::mem::take(&mut self.sensors) {
            let work = Work::Watch { timeout, until_first_row: shows == Shows::AfterFirstRow };
            let mut step = Step { marks_gaps: true, ..self.after(from, "watched", work) };
            step.inputs.push(Port { from: sensor, wait: Span::ZERO });
            from = self.add(step);
        }
        from
    }

    /// Returns the step that gives the node's result, with gap markers if it `marks_gaps`.
    fn lower(&mut self, inputs: &[(StepId, &Node)], marks_gaps: bool) -> Result<StepId> {
        let node = self.node;
        let (rate, planned_rate, clock) = (node.rate, node.planned_rate, node.clock);
        if let Op::Source(source, tap) = &node.op {
            return self.source(source, tap, inputs.first().copied(), marks_gaps);
        }
        let Some(&(from, input)) = inputs.first() else {
            let scan = self.origin("scan", node.schema.clone());
            return Ok(self.add(scan));
        };
        if node.beat().is_some() && node.clock == Clock::Grid(Span::ZERO) {
            self.rely_on_clock(from);
        }
        let mut step = match &node.op {
            Op::Scan(_) | Op::Source(..) | Op::Sink(..) => self.after(from, "", Work::Sink),
            Op::Where(condition) => self.filtered(from, Some(condition.clone()), marks_gaps),
            Op::Select(select) => {
                let row = self.row("", node.schema.clone());
                Step { row, marks_gaps, ..self.after(from, "", track::work(select)) }
            }
            &Op::Sample { keep, of, seed, .. } => Step {
                marks_gaps,
                rate,
                planned_rate,
                clock,
                ..self.after(from, "", Work::Sample { keep, of, seed })
            },
            Op::Aggregate(aggregate) => {
                let mut aggregate = aggregate.clone();
                let from =
                    self.tracked(from, aggregate.measures.iter_mut().map(|measure| &mut measure.argument));
                let step = self.summarising(from, Work::Aggregate(aggregate));
                Step { part: "windows", marks_gaps: input.schema.marks_gaps(), planned_rate: rate, ..step }
            }
            Op::Cycles(cycles) => {
                let mut own = cycles.clone();
                let arguments = own.aggregate.measures.iter_mut().map(|measure| &mut measure.argument);
                let from = self.tracked(from, arguments.chain([&mut own.condition]));
                self.summarising(from, Work::Cycles(own))
            }
            Op::Spectrum(spectrum) => {
                let mut own = spectrum.clone();
                let (from, marks_gaps) = (self.tracked(from, &mut own.signals), own.bins.is_none());
                Step { marks_gaps, ..self.summarising(from, Work::Spectrum(own)) }
            }
            Op::Alarm(alarm) => {
                let mut own = alarm.clone();
                let from = self.tracked(from, own.exprs_mut());
                let from = self.watched(from);
                self.summarising(from, Work::Alarm(own))
            }
            Op::Rules(book) => {
                let from = self.tracked(from, &mut book.calls.clone());
                self.summarising(from, Work::Rules(book.clone()))
            }
            Op::Capture(capture) => self.capture(from, inputs[inputs.len() - 1].0, capture),
            Op::Resample { taps } => self.resample(from, input, taps.as_ref())?,
            Op::Join(join) => self.join(join, inputs),
            Op::Groups(own) => self.groups(from, own),
            Op::PerKey(own) => self.per_key(from, own),
            Op::Union(own) => self.union(inputs, own),
            Op::Match(own) => self.matching(inputs, own),
        };
        if step.is_behind_windows() {
            step.inputs[0].wait = INSTANT;
        }
        let on = match &node.op {
            Op::Join(join) => join.on.clone(),
            Op::Match(own) => own.on.clone(),
            _ => None,
        };
        let is_final = on.is_none() && (marks_gaps || !step.marks_gaps || node.as_sink().is_some());
        let step = if is_final {
            step
        } else {
            let unfiltered = self.add(step);
            self.filtered(unfiltered, on, marks_gaps)
        };
        Ok(self.add(Step { part: "", marks_gaps, planned_rate, ..step }))
    }
}

pub fn lower(query: &Query, accordance: &Accordance) -> Result<Circuit> {
    let mut circuit = Circuit::default();
    // For each node, the step that most readers get, and the one for those that take marks.
    let (mut results, marks) = (vec![[0; 2]; query.nodes.len()], query.marks());
    let (mut closings, silences) = (HashMap::new(), query.silences());
    for (id, node) in query.used() {
        let input = |&input: &NodeId| (results[input][usize::from(marks.takes[id])], &query.nodes[input]);
        let (inputs, terms) = (node.inputs.iter().map(input).collect::<Vec<_>>(), &accordance.terms[id]);
        let sensor = |(&source, &shows): (&NodeId, &Shows)| {
            let timeout = query.nodes[source].as_source()?.timeout.as_ref()?.value;
            (shows != Shows::Always).then_some((results[source][0], timeout, shows))
        };
        let watched = matches!(node.op, Op::Alarm(_)).then(|| &silences[node.inputs[0]]);
        let sensors = watched.into_iter().flatten().filter_map(sensor).collect();
        let mut builder =
            Builder { circuit: &mut circuit, id, node, terms, closings: &mut closings, sensors };
        results[id] = [builder.lower(&inputs, node.schema.marks_gaps() || marks.gives[id])?; 2];
        if marks.gives[id]
            && query.used().any(|(reader, other)| !marks.takes[reader] && other.inputs.contains(&id))
        {
            builder.circuit.steps[results[id][1]].part = "marked";
            let unmarked = builder.filtered(results[id][1], None, false);
            results[id][0] = builder.add(Step { part: "", ..unmarked });
        }
        terms.chosen.iter().for_each(|&contract| _ = builder.closed_by(contract, results[id][0]));
    }
    Ok(circuit)
}
