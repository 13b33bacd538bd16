//! Lowers each operator to the steps that the runtime has, with a ring after each.

pub mod fir;
mod join;
mod resample;
mod source;
mod track;

use crate::diagnostic::Result;
use crate::expr::{Column, Expr, Schema, Type};
use crate::plan::{Class, JoinMode, Shot, Source, Volume};
use crate::query::{Aggregate, Alarm, Capture, Clock, Cycles, Node, NodeId, Op, Query, Select, Spectrum};
use crate::units::{Bytes, Rate, Span};
use fir::{Fir, Kernel};

pub type StepId = usize;
pub type RowId = usize;

#[derive(Debug)]
pub struct Circuit {
    /// Every step comes after its inputs, and the steps of a node are together.
    pub steps: Vec<Step>,
    pub rows: Vec<Row>,
    /// The sources whose clocks a step relies on, so that a file in their place has to keep it.
    pub strict_clocks: Vec<NodeId>,
}

/// A type of tuple.
#[derive(Debug)]
pub struct Row {
    pub name: String,
    pub schema: Schema,
}

#[derive(Debug)]
pub struct Step {
    pub node: NodeId,
    /// What tells it from the node's other steps; empty for the one that gives the result.
    pub part: &'static str,
    pub work: Work,
    pub inputs: Vec<Port>,
    /// What it writes, or what a sink reads.
    pub row: RowId,
    /// Whether what it writes has gap markers.
    pub marks_gaps: bool,
    pub rate: Rate,
    pub planned_rate: Rate,
    pub clock: Clock,
}

#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub from: StepId,
    /// How far past an instant this input has to be known before the step can pass that instant.
    pub wait: Span,
}

#[derive(Debug)]
pub enum Work {
    /// Gives the tuples of a file, a signal or a scan.
    Source,
    /// Passes on a source's share of a scan, unless a file stands in for that.
    Tap,
    /// Without a condition, it only drops gap markers.
    Filter(Option<Expr>),
    Select(Select),
    /// The same, but each call of a function that remembers is an entry of its own.
    Track(Select),
    /// Marks a silence of this length as a gap.
    Timeout(Span),
    Alarm(Alarm),
    /// Its second input has one column, which is true at an edge.
    Capture(Shot),
    Cycles(Cycles),
    Spectrum(Spectrum),
    Sample {
        keep: u32,
        of: u32,
        seed: u64,
    },
    Aggregate(Aggregate),
    Fir(Fir),
    /// Reads its input off at the instants of its own clock.
    Regrid(Probe),
    Join(Merge),
    Sink,
}

/// A way to read a signal at any instant.
#[derive(Clone, Debug)]
pub enum Probe {
    Hold { outlasts_input: bool },
    Interpolate { kernel: Kernel, exact_hits: bool },
}

#[derive(Debug)]
pub struct Merge {
    pub mode: JoinMode,
    /// One for each input.
    pub parts: Vec<Part>,
    /// For each column of the result, an input and one of its columns.
    pub columns: Vec<(usize, usize)>,
    /// How far after a tuple of the lead an event still joins it.
    pub lead_reach: Span,
    /// How far apart events still pair, the end excluded.
    pub pairing: Span,
}

#[derive(Debug)]
pub enum Part {
    Lead,
    Events { with_steps: bool },
    Partner { probe: Probe, anchors: bool },
}

impl Merge {
    pub fn lead(&self) -> Option<usize> {
        self.parts.iter().position(|part| matches!(part, Part::Lead))
    }
}

impl Part {
    /// Whether its tuples call for rows.
    pub fn anchors(&self) -> bool {
        !matches!(self, Part::Partner { anchors: false, .. })
    }
}

impl Row {
    /// The size of a tuple: a timestamp, a byte for its kind, and the struct of its columns.
    pub fn bytes(&self) -> Bytes {
        let layouts = self.schema.0.iter().map(|column| column.ty.layout());
        let (size, alignment) =
            layouts.fold((0, 1), |(size, most), (own, alignment)| (size + own, alignment.max(most)));
        Bytes((8 + 1 + u64::next_multiple_of(size, alignment)).next_multiple_of(8))
    }

    /// The columns that filters work on.
    pub fn channels(&self) -> Vec<usize> {
        (0..self.schema.0.len()).filter(|&index| self.schema.0[index].class == Class::Continuous).collect()
    }

    /// The precision in which they are filtered.
    pub fn sample_type(&self) -> Type {
        self.channels().iter().map(|&index| self.schema.0[index].ty).max().unwrap_or(Type::F64)
    }
}

impl Step {
    /// The probe through which it reads an input, if any.
    pub fn probe(&self, port: usize) -> Option<&Probe> {
        match &self.work {
            Work::Regrid(probe) => Some(probe),
            Work::Join(merge) => match &merge.parts[port] {
                Part::Partner { probe, .. } => Some(probe),
                Part::Lead | Part::Events { .. } => None,
            },
            _ => None,
        }
    }

    /// The source whose tuples enter the plan at this step, if any do.
    pub fn source<'a>(&self, query: &'a Query) -> Option<&'a Source> {
        query.nodes[self.node].as_source().filter(|_| matches!(self.work, Work::Source | Work::Tap))
    }

    /// The statistics that the plan declares for what it writes: an operator's result, or the
    /// tuples that a source lets in.
    pub fn volume(&self, query: &Query) -> Option<Volume> {
        let node = &query.nodes[self.node];
        let is_meant =
            if node.as_source().is_some() { self.source(query).is_some() } else { self.part.is_empty() };
        node.cost.volume.filter(|_| is_meant)
    }

    /// The longest time between two tuples of a continuous stream without a gap.
    pub fn longest_step(&self) -> Span {
        if let Clock::Grid(_) = self.clock { self.rate.period() } else { self.rate.longest_step() }
    }

    /// Whether it writes at the instants of a clock, rather than as tuples come.
    pub fn is_clocked(&self) -> bool {
        matches!(self.work, Work::Aggregate(_) | Work::Fir(_) | Work::Regrid(_))
    }
}

impl Circuit {
    /// For each step, the steps and ports that read its ring.
    pub fn readers(&self) -> Vec<Vec<(StepId, usize)>> {
        let mut readers = vec![Vec::new(); self.steps.len()];
        for (id, step) in self.steps.iter().enumerate() {
            step.inputs.iter().enumerate().for_each(|(port, input)| readers[input.from].push((id, port)));
        }
        readers
    }

    pub fn input(&self, step: &Step, port: usize) -> &Step {
        &self.steps[step.inputs[port].from]
    }

    pub fn input_row(&self, step: &Step, port: usize) -> &Row {
        &self.rows[self.input(step, port).row]
    }

    pub fn sinks(&self) -> impl Iterator<Item = (StepId, &Step)> {
        self.steps.iter().enumerate().filter(|(_, step)| matches!(step.work, Work::Sink))
    }

    /// Whether it is the first step of its node, which takes the node's declared cost.
    pub fn opens_node(&self, id: StepId) -> bool {
        id == 0 || self.steps[id - 1].node != self.steps[id].node
    }
}

/// Adds the steps of one node.
struct Builder<'a> {
    circuit: &'a mut Circuit,
    id: NodeId,
    node: &'a Node,
}

impl Builder<'_> {
    fn step(&self, id: StepId) -> &Step {
        &self.circuit.steps[id]
    }

    fn schema(&self, id: StepId) -> &Schema {
        &self.circuit.rows[self.step(id).row].schema
    }

    fn row(&mut self, part: &str, schema: Schema) -> RowId {
        self.circuit.rows.push(Row { name: format!("{} {part}", self.node.name), schema });
        self.circuit.rows.len() - 1
    }

    /// A step that reads `from` and, unless changed, gives a stream like it.
    fn after(&self, from: StepId, part: &'static str, work: Work) -> Step {
        Step { node: self.id, part, work, inputs: vec![Port { from, wait: Span::ZERO }], ..*self.step(from) }
    }

    fn add(&mut self, step: Step) -> StepId {
        self.circuit.steps.push(step);
        self.circuit.steps.len() - 1
    }

    /// `from` with its continuous integers as floats, which is how filters take them.
    fn as_floats(&mut self, from: StepId, schema: &Schema) -> StepId {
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
    fn rely_on_clock(&mut self, mut from: StepId) {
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
    fn summarising(&mut self, from: StepId, work: Work) -> Step {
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
        let step = match &node.op {
            Op::Scan(_) | Op::Source(..) | Op::Sink(..) => self.after(from, "", Work::Sink),
            Op::Where(condition) => self.filtered(from, Some(condition.clone()), marks_gaps),
            Op::Select(select) => {
                let row = self.row("", node.schema.clone());
                Step { row, marks_gaps, ..self.after(from, "", track::work(select)) }
            }
            &Op::Sample { keep, of, seed } => Step {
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
                let from = self.tracked(from, &mut own.conditions);
                self.summarising(from, Work::Alarm(own))
            }
            Op::Capture(capture) => self.capture(from, inputs[inputs.len() - 1].0, capture),
            Op::Resample { taps } => self.resample(from, input, taps.as_ref())?,
            Op::Join(join) => self.join(join, inputs),
        };
        let on = if let Op::Join(join) = &node.op { join.on.clone() } else { None };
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

pub fn lower(query: &Query) -> Result<Circuit> {
    let mut circuit = Circuit { steps: Vec::new(), rows: Vec::new(), strict_clocks: Vec::new() };
    // For each node, the step that most readers get, and the one for those that take marks.
    let (mut results, marks) = (vec![[0; 2]; query.nodes.len()], query.marks());
    for (id, node) in query.used() {
        let input = |&input: &NodeId| (results[input][usize::from(marks.takes[id])], &query.nodes[input]);
        let (inputs, mut builder) =
            (node.inputs.iter().map(input).collect::<Vec<_>>(), Builder { circuit: &mut circuit, id, node });
        results[id] = [builder.lower(&inputs, node.schema.marks_gaps() || marks.gives[id])?; 2];
        if marks.gives[id]
            && query.used().any(|(reader, other)| !marks.takes[reader] && other.inputs.contains(&id))
        {
            builder.circuit.steps[results[id][1]].part = "marked";
            let unmarked = builder.filtered(results[id][1], None, false);
            results[id][0] = builder.add(Step { part: "", ..unmarked });
        }
    }
    Ok(circuit)
}
