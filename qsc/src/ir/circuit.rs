//! The circuit: the steps that the runtime has operators for, and the types of their tuples.

use std::ops::Range;

use super::{
    Clock, Connector, Envelope, Envelopes, INSTANT, Node, NodeId, Query, Source, Trim, Work, moving_cost,
};
use crate::expr::{Expr, Schema};
use crate::plan::{Class, Type, Volume};
use crate::units::{Bytes, Fraction, Rate, Span};

pub type StepId = usize;
pub type RowId = usize;

#[derive(Debug, Default)]
pub struct Circuit {
    /// Every step comes after its inputs, and the steps of a node are together.
    pub steps: Vec<Step>,
    pub rows: Vec<Row>,
    /// The sources whose clocks a step relies on, so that a file in their place has to keep it.
    pub strict_clocks: Vec<NodeId>,
    /// For each step, once it is pruned.
    pub trims: Vec<Trim>,
    /// The same, once it has the entries of a profile.
    pub tunings: Vec<Tuning>,
}

/// A type of tuple.
#[derive(Debug)]
pub struct Row {
    pub name: String,
    /// Every column that is declared.
    pub schema: Schema,
    /// For each of those, whether its struct has it.
    pub carried: Vec<bool>,
    /// Those of a source that it has only for the sake of a recording.
    pub spare: Vec<usize>,
    /// Set if it is no tuple but a punctuation.
    pub punctuation: Option<KeyShape>,
}

/// The words of a punctuation's key: those of its points, and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyShape {
    pub points: usize,
    pub words: usize,
}

/// The unit of what is computed, and of the state that is handed over. A loop of a task runs it.
#[derive(Debug)]
pub struct Step {
    pub node: NodeId,
    /// What tells it from the node's other steps; empty for the one that gives the result.
    pub part: &'static str,
    pub work: Box<dyn Work>,
    /// Set where tuples enter the plan or leave it.
    pub end: Option<End>,
    pub inputs: Vec<Port>,
    /// What it writes, or what a sink reads.
    pub row: RowId,
    /// Whether what it writes has gap markers.
    pub marks_gaps: bool,
    pub rate: Rate,
    pub planned_rate: Rate,
    pub clock: Clock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Scan,
    Source,
    Sink,
}

#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub from: StepId,
    /// How far past an instant this input has to be known before the step can pass that instant.
    pub wait: Span,
    /// Set if the step copies samples to a window, whose type has only the columns that it reads.
    pub window: Option<RowId>,
    /// Whether the step leaves a span of time in the ring, which then needs room for a replay that is denser than declared.
    pub is_kept: bool,
}

impl Port {
    pub fn new(from: StepId, wait: Span) -> Self {
        Self { from, wait, window: None, is_kept: false }
    }

    /// That of windows. One that `includes_its_end` has to know that this instant is over.
    pub fn windowed(from: StepId, includes_its_end: bool) -> Self {
        Self::new(from, if includes_its_end { INSTANT } else { Span::ZERO })
    }
}

/// How many tuples a periodic turn takes from a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    /// What an earlier step of the same turn gave.
    All,
    /// m, with headroom to work off a backlog.
    UpTo(u64),
    /// The same without headroom, so a ring that a breach has filled is emptied at once.
    Lean(u64),
    /// This many on average, and fewer are a breach; of a stream that begins this late at the earliest.
    Steady(Fraction, Span),
}

/// What the passes over a circuit have to know of each step.
pub struct Traits {
    pub pace: Pace,
    /// Whether it takes tuples as far ahead of its instant as its ports wait.
    pub reads_ahead: bool,
    pub rows: Rows,
    /// The input whose timestamps it keeps, if it makes none.
    pub keeps_clock: Option<usize>,
    /// How long after its timestamp an input still counts toward a result, as far as that has a bound.
    pub hindsight: Span,
    pub intake: Intake,
    /// Whether it can write the instants of its clock in blocks, whatever it reads.
    pub gives_blocks: bool,
}

impl Traits {
    /// For a step that decides each tuple as it comes, and keeps its timestamp.
    pub fn row_by_row(rows: Rows) -> Self {
        Self { rows, keeps_clock: Some(0), ..Self::summarising(Pace::OneToOne, Span::ZERO) }
    }

    /// For one that makes rows and timestamps of its own.
    pub fn summarising(pace: Pace, hindsight: Span) -> Self {
        let (rows, intake) = (Rows::Made, Intake::Tuples);
        Self { pace, reads_ahead: false, rows, keeps_clock: None, hindsight, intake, gives_blocks: false }
    }
}

/// How its operator can be given data. Each way includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Intake {
    /// From a ring, one by one.
    Tuples,
    /// It is a `TakesBlocks`.
    Blocks,
    /// It is a `Consumer`, and so can end a fused loop.
    Consumer,
    /// It is a `Head` that drops tuples, and so can also begin one.
    Selection,
    /// It is a `Map`, and so can stand anywhere in one.
    Map,
}

impl Intake {
    /// Each way is a further copy of what a step computes for a tuple. That is not worth its time to build where
    /// `exprs` are long, or are computed by a bank of vectors, since a ring costs next to nothing beside them.
    pub fn if_short<'a>(self, exprs: impl IntoIterator<Item = &'a Expr>, has_bank: bool) -> Self {
        let is_long = exprs.into_iter().flat_map(Expr::walk).nth(128).is_some();
        if is_long || has_bank { Self::Tuples } else { self }
    }
}

/// What bounds the tuples that it writes in a turn, and the keys that it frees.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// At most one for each that it takes, at once.
    OneToOne,
    /// The tuples that it takes.
    Bounded,
    /// The same, but they leave one by one.
    Sparse,
    /// Only a quota, as at the instants of a clock.
    Clocked,
    /// The same, and it gives a row this often even where its input is silent.
    Ticking(Span),
}

/// Where the columns of its tuples come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// They are the tuples of its first input, in their type.
    Passed,
    /// It copies the needed columns of that input.
    Copied,
    /// The same, and it filters the continuous ones.
    Filtered,
    Made,
}

/// What `qsc adapt` has chosen for a step. It is no part of what the step computes, and so of no key.
#[derive(Debug, Default)]
pub struct Tuning {
    /// Its work with the plan's own `max_groups` and `max_per_key`, where it has tighter ones.
    pub declared: Option<Box<dyn Work>>,
    /// Of its conjuncts, unless they stay as written.
    pub order: Vec<usize>,
    /// For each of its tables, as far as any is tuned.
    pub tables: Vec<TableTuning>,
}

#[derive(Clone, Debug, Default)]
pub struct TableTuning {
    /// The time that it has room for, in place of `within` or `idle`.
    pub reach: Option<Span>,
    /// The other inputs of a `match`, unless its tuples probe those in their own order.
    pub order: Vec<usize>,
    /// Of the cache of those probes.
    pub cells: u64,
}

impl Tuning {
    pub fn table(&self, port: usize) -> TableTuning {
        self.tables.get(port).cloned().unwrap_or_default()
    }

    /// The order in which the tuples of `port` probe the others among so many `inputs`.
    pub fn probes(&self, port: usize, inputs: usize) -> Vec<usize> {
        let order = self.table(port).order;
        if order.is_empty() { (0..inputs).filter(|&other| other != port).collect() } else { order }
    }
}

impl Row {
    /// Those that it carries.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.carried.len()).filter(|&column| self.carried[column])
    }

    /// Whether a result depends on a column.
    pub fn is_needed(&self, column: usize) -> bool {
        self.carried[column] && self.spare.binary_search(&column).is_err()
    }

    /// The columns on which a result depends.
    pub fn needed(&self) -> impl Iterator<Item = usize> {
        (0..self.carried.len()).filter(|&column| self.is_needed(column))
    }

    /// The size of the struct of its columns.
    pub fn bare_bytes(&self) -> Bytes {
        let layouts = self.columns().map(|column| self.schema.0[column].ty.layout());
        let (size, alignment) =
            layouts.fold((0, 1), |(size, most), (width, alignment)| (size + width, alignment.max(most)));
        Bytes(u64::next_multiple_of(size, alignment))
    }

    /// The size of a tuple: a timestamp, a byte for its kind, and that struct.
    pub fn bytes(&self) -> Bytes {
        Bytes((8 + 1 + self.bare_bytes().0).next_multiple_of(8))
    }

    /// The columns that filters work on.
    pub fn channels(&self) -> Vec<usize> {
        self.columns().filter(|&index| self.schema.0[index].class == Class::Continuous).collect()
    }

    /// The precision in which they are filtered, which a pruned one decides too.
    pub fn sample_type(&self) -> Type {
        let signals = self.schema.0.iter().filter(|column| column.class == Class::Continuous);
        signals.map(|column| column.ty).max().unwrap_or(Type::F64)
    }
}

impl Step {
    pub fn traits(&self) -> Traits {
        self.work.traits(self)
    }

    pub fn is_sink(&self) -> bool {
        self.end == Some(End::Sink)
    }

    /// The source whose tuples enter the plan at this step, if any do.
    pub fn source<'a>(&self, query: &'a Query) -> Option<&'a Source> {
        query.nodes[self.node].as_source().filter(|_| self.end == Some(End::Source))
    }

    /// The connector that opens this step, if one does.
    pub fn connector<'a>(&self, query: &'a Query) -> Option<&'a dyn Connector> {
        self.end.and(query.nodes[self.node].connector())
    }

    /// Whether other nodes read it. One whose readers differ about gap markers has two such steps.
    pub fn is_result(&self) -> bool {
        matches!(self.part, "" | "marked")
    }

    /// The statistics that the plan declares for what it writes: an operator's result, or the
    /// tuples that a source lets in.
    pub fn volume(&self, query: &Query) -> Option<Volume> {
        let node = &query.nodes[self.node];
        let is_meant =
            if node.as_source().is_some() { self.source(query).is_some() } else { self.is_result() };
        node.cost.volume.filter(|_| is_meant)
    }

    /// The longest time between two tuples of a continuous stream without a gap.
    pub fn longest_step(&self) -> Span {
        if let Clock::Grid(_) = self.clock { self.rate.period() } else { self.rate.longest_step() }
    }

    /// How far its ports look ahead, and as far back.
    pub fn reach(&self) -> Span {
        self.inputs.iter().map(|port| port.wait).max().unwrap_or_default() * 2
    }

    /// Whether what it writes or frees is not bounded by the tuples of its turn.
    pub fn is_clocked(&self) -> bool {
        matches!(self.traits().pace, Pace::Clocked | Pace::Ticking(_))
    }

    /// Whether its clock is one for blocks. A signal below 1 kHz is not worth the code. To find an instant in a block takes
    /// a division unless the period is whole, which costs a microcontroller more than blocks save.
    pub fn suits_blocks(&self, is_on_chip: bool) -> bool {
        matches!(self.clock, Clock::Grid(_))
            && self.rate.hertz() >= 1000.0
            && (self.has_whole_period() || !is_on_chip)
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

    /// The input whose tuples count as the runs of `step`: the first of the fastest.
    pub fn pacing_port(&self, step: StepId) -> Option<usize> {
        let step = &self.steps[step];
        (0..step.inputs.len()).rev().max_by_key(|&port| self.input(step, port).planned_rate)
    }

    pub fn sinks(&self) -> impl Iterator<Item = (StepId, &Step)> {
        self.steps.iter().enumerate().filter(|(_, step)| step.is_sink())
    }

    /// Whether it is the first step of its node, which takes the node's declared cost.
    pub fn opens_node(&self, id: StepId) -> bool {
        id == 0 || self.steps[id - 1].node != self.steps[id].node
    }

    /// The row that a step gets of an input: that of its window, or else that of its ring.
    pub fn given_row(&self, step: &Step, port: usize) -> RowId {
        step.inputs[port].window.unwrap_or(self.input(step, port).row)
    }

    pub fn steps_of(&self, node: NodeId) -> Range<StepId> {
        self.steps.partition_point(|step| step.node < node)
            ..self.steps.partition_point(|step| step.node <= node)
    }
}

/// A step in its circuit.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub query: &'a Query,
    pub circuit: &'a Circuit,
    pub envelopes: &'a Envelopes,
    pub id: StepId,
}

impl<'a> Site<'a> {
    pub fn all(
        query: &'a Query,
        circuit: &'a Circuit,
        envelopes: &'a Envelopes,
    ) -> impl Iterator<Item = Self> {
        (0..circuit.steps.len()).map(move |id| Self { query, circuit, envelopes, id })
    }

    pub fn step(&self) -> &'a Step {
        &self.circuit.steps[self.id]
    }

    pub fn node(&self) -> &'a Node {
        &self.query.nodes[self.step().node]
    }

    pub fn row(&self) -> &'a Row {
        &self.circuit.rows[self.step().row]
    }

    pub fn ports(&self) -> Range<usize> {
        0..self.step().inputs.len()
    }

    pub fn input(&self, port: usize) -> &'a Step {
        self.circuit.input(self.step(), port)
    }

    pub fn input_row(&self, port: usize) -> &'a Row {
        self.circuit.input_row(self.step(), port)
    }

    pub fn given_row(&self, port: usize) -> &'a Row {
        &self.circuit.rows[self.circuit.given_row(self.step(), port)]
    }

    /// Its `work` with the plan's own bounds, whatever has been tightened.
    pub fn declared<T: Work>(&self, work: &'a T) -> &'a T {
        self.tuning().declared.as_deref().and_then(<dyn Work>::get).unwrap_or(work)
    }

    /// The envelope of an input.
    pub fn density(&self, port: usize) -> Envelope {
        self.envelopes[self.step().inputs[port].from]
    }

    /// That of the punctuations at its last input, if it reads any.
    pub fn punctuation(&self) -> Option<KeyShape> {
        self.input_row(self.ports().last()?).punctuation
    }

    pub fn tuning(&self) -> &'a Tuning {
        &self.circuit.tunings[self.id]
    }

    /// The tuples that a history has room for at least. A library replays nothing, and may have little memory.
    pub fn least_history(&self) -> u64 {
        if self.query.is_bare { 64 } else { super::AT_A_JOIN }
    }

    /// The nanoseconds to write one of its tuples.
    pub fn writing(&self) -> f64 {
        moving_cost(self.row())
    }
}
