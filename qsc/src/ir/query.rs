//! The typed query: a DAG in which every stream has its columns, classes and rate.

use std::sync::Arc;

use qsc_core::Zone;

use super::{
    Connector, Draft, Facts, Keying, Operator, Plant, Punctuation, Sink, Source, Timestamps, Typed, WarmUp,
    Yield,
};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::expr::{Column, Expr, Schema};
use crate::plan::{Archive, Class, Cost, Name, Persist};
use crate::units::{Fraction, Rate, Span};

pub type NodeId = usize;

#[derive(Debug, Default)]
pub struct Query {
    /// Every node comes after its inputs.
    pub nodes: Vec<Node>,
    pub plants: Vec<Plant>,
    pub warnings: Vec<Diagnostic>,
    /// What a device cannot do.
    pub refusals: Vec<(NodeId, Refusal)>,
    /// Whether it becomes a library, whose steps have no clock, and keep nothing for a monitor or a replay.
    pub is_bare: bool,
}

/// Why a device cannot do what the plan asks of it.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub diagnostic: Diagnostic,
    /// What is asked for and what is possible, where those are figures.
    pub figures: (f64, Option<f64>),
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, figures: (0.0, None) }
    }
}

/// A source, a stream or a sink; or a scan, which has the name of its fastest source.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub at: Place,
    /// Where its operator stands.
    pub operator_at: Place,
    pub inputs: Vec<NodeId>,
    pub section: Section,
    pub op: Arc<dyn Operator>,
    pub facts: Facts,
    pub schema: Schema,
    /// The punctuations over keys that a source declares.
    pub scheme: Vec<Punctuation>,
    /// 1 / ΔT, as if every `where` passed everything. Results depend on it, and so it depends on
    /// no strategy.
    pub rate: Rate,
    /// The same, but under the average rate with every declared `output`.
    pub planned_rate: Rate,
    pub clock: Clock,
    /// Whether it gives a row at each multiple of its period.
    pub is_periodic: bool,
    /// The rate at whose instants it has to act: synchronous reads, and writes at a constant delay.
    pub beat: Option<Rate>,
    /// The scan whose device keeps its time, if the host does not.
    pub device_clock: Option<NodeId>,
    pub epoch: Epoch,
    pub cost: Cost,
    pub persist: Option<Persist>,
    /// Whether its result reaches a sink.
    pub is_used: bool,
}

#[derive(Clone, Debug)]
pub enum Section {
    Scan(Arc<dyn Connector>),
    Source(Box<Source>),
    Stream,
    Sink(Box<Sink>),
}

/// Where a stream's timestamps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// They lie at whole periods from this origin.
    Grid(Span),
    /// They are some of those that this node made.
    Own(NodeId),
}

/// What timestamps count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epoch {
    Relative,
    Calendar,
    /// Unix time in seconds, as devices, sockets and pipes stamp it.
    Unix,
}

impl Epoch {
    /// The function of a generated crate that has the parameters at such a timestamp.
    pub fn params_at(self) -> &'static str {
        match self {
            Self::Relative => "at",
            Self::Calendar => "at_date",
            Self::Unix => "at_unix",
        }
    }
}

impl Node {
    /// The next node of `query`, with the epoch of its first input.
    pub fn new(query: &Query, name: &Name, inputs: Vec<NodeId>, section: Section, typed: Typed) -> Self {
        let Typed { op, schema, rate, timestamps } = typed;
        let read: Vec<&Node> = inputs.iter().map(|&input| &query.nodes[input]).collect();
        let mut facts = op.facts(&Draft { query, name, ids: &inputs, inputs: &read, schema: &schema, rate });
        facts.start_up =
            facts.start_up + read.iter().map(|input| input.facts.start_up).max().unwrap_or_default();
        facts.warm_ups.resize(schema.0.len(), WarmUp::default());
        facts.keys.resize(schema.0.len(), false);
        Self {
            name: name.value.clone(),
            at: name.at.clone(),
            operator_at: name.at.clone(),
            epoch: read.first().map_or(Epoch::Unix, |input| input.epoch),
            inputs,
            section,
            op,
            facts,
            schema,
            scheme: Vec::new(),
            rate,
            planned_rate: rate,
            clock: if let Timestamps::On(clock) = timestamps { clock } else { Clock::Own(query.nodes.len()) },
            is_periodic: timestamps == Timestamps::Periodic,
            beat: None,
            device_clock: None,
            cost: Cost::default(),
            persist: None,
            is_used: true,
        }
    }

    /// bi: the tuples that one run takes from each input. For a source, those that it gives.
    pub fn run_size(&self) -> Fraction {
        let tuples = if let Yield::Runs(tuples) = self.facts.yields { tuples } else { 1 };
        self.as_source().and(self.declared_output()).unwrap_or(i128::from(tuples).into())
    }

    pub fn declared_output(&self) -> Option<Fraction> {
        self.cost.volume?.output
    }

    pub fn as_source(&self) -> Option<&Source> {
        if let Section::Source(source) = &self.section { Some(source) } else { None }
    }

    pub fn as_sink(&self) -> Option<&Sink> {
        if let Section::Sink(sink) = &self.section { Some(sink) } else { None }
    }

    pub fn connector(&self) -> Option<&dyn Connector> {
        match &self.section {
            Section::Scan(connector) => Some(&**connector),
            Section::Source(source) => Some(&*source.connector),
            Section::Sink(sink) => Some(&*sink.connector),
            Section::Stream => None,
        }
    }

    /// Its history or its store.
    pub fn archive(&self) -> Option<&Archive> {
        self.as_source()
            .map_or_else(|| Some(&self.as_sink()?.store()?.archive), |source| source.retain.as_ref())
    }

    /// How its state is divided, if it has `by`.
    pub fn keying(&self) -> Option<&Keying> {
        self.facts.keyed.as_ref()?.keying.as_ref().filter(|keying| !keying.columns.is_empty())
    }

    /// The heading of its table, without the name.
    pub fn section(&self) -> &'static str {
        match self.section {
            Section::Scan(_) => "scan",
            Section::Source(_) => "source",
            Section::Stream => "stream",
            Section::Sink(_) => "sink",
        }
    }
}

impl Query {
    /// For each node, whether all its sources retain.
    pub fn retained(&self) -> Vec<bool> {
        self.nodes.iter().fold(Vec::new(), |mut all, node| {
            let follows = !node.inputs.is_empty() && node.inputs.iter().all(|&input| all[input]);
            all.push(node.as_source().map_or(follows, |source| source.retain.is_some()));
            all
        })
    }

    /// The node whose tuples `id` gives, as they are.
    pub fn chosen_from(&self, mut id: NodeId) -> NodeId {
        while matches!(self.nodes[id].facts.name, "where" | "rules") {
            id = self.nodes[id].inputs[0];
        }
        id
    }

    /// For a store of marks: the source whose history has its leading columns.
    pub fn marked(&self, sink: &Node) -> Option<NodeId> {
        sink.as_sink()?.store()?.marks.as_ref().map(|_| self.chosen_from(sink.inputs[0]))
    }

    /// The nodes that the executable has.
    pub fn used(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().filter(|(_, node)| node.is_used)
    }

    /// The expressions of those, and of the plants.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let of_plants = self.plants.iter().flat_map(|plant| &plant.entries);
        self.used().flat_map(|(_, node)| node.op.exprs()).chain(of_plants)
    }

    pub fn plant_of(&self, source: NodeId) -> Option<&Plant> {
        self.plants.iter().find(|plant| plant.source == source)
    }

    /// The planned rate of a node's fastest input, or a source's own.
    pub fn input_rate(&self, node: &Node) -> Rate {
        node.inputs.iter().map(|&input| self.nodes[input].planned_rate).max().unwrap_or(node.planned_rate)
    }

    /// The runs per second of the fastest of `nodes`, brought within the range of a rate.
    pub fn fastest_run_rate(&self, nodes: &[NodeId]) -> Rate {
        let runs = |node: &Node| {
            self.input_rate(node).times(node.run_size().recip()).unwrap_or(self.input_rate(node))
        };
        nodes.iter().map(|&node| runs(&self.nodes[node])).max().expect("a task has an operator")
    }

    /// Whether a node's timestamps are all multiples of its period.
    pub fn is_on_beat(&self, node: &Node) -> bool {
        match node.clock {
            Clock::Grid(origin) => origin == Span::ZERO,
            Clock::Own(maker) => self.nodes[maker].is_periodic && self.nodes[maker].rate == node.rate,
        }
    }

    /// Whether a node's timestamps lie a whole number of periods apart, wherever they begin.
    pub fn is_clocked(&self, node: &Node) -> bool {
        matches!(node.clock, Clock::Grid(_)) || self.is_on_beat(node)
    }

    /// `id` and all that it reads, directly or not.
    pub fn upstream(&self, id: NodeId) -> Vec<NodeId> {
        let mut found = vec![false; id + 1];
        found[id] = true;
        for node in (0..=id).rev() {
            if found[node] {
                self.nodes[node].inputs.iter().for_each(|&input| found[input] = true);
            }
        }
        (0..=id).filter(|&node| found[node]).collect()
    }

    /// The zone that the sources of `input` give, if it moves the multiples of `span`. The error for
    /// sources that differ stands `at` the table that has to choose.
    pub fn zone_of_sources(&self, input: NodeId, span: Span, at: &Place) -> Result<Option<Zone>> {
        let nodes = self.upstream(input).into_iter().map(|id| &self.nodes[id]);
        let dated = nodes.filter(|node| node.epoch != Epoch::Relative);
        let zones: Vec<Zone> = dated.filter_map(|node| node.as_source()?.dialect.zone).collect();
        let Some(&zone) = zones.iter().find(|zone| zone.moves(span.0)) else { return Ok(None) };
        let rules = |zone: &Zone| (zone.first_offset, zone.transitions);
        let Some(other) = zones.iter().find(|other| rules(other) != rules(&zone)) else {
            return Ok(Some(zone));
        };
        let (name, other) = (zone.name, other.name);
        Err(error!(at, "its sources have the zones {name} and {other}, whose days differ")
            .fix(format!("choose one here, as with zone = \"{name}\" or zone = \"UTC\"")))
    }
}

pub fn out_of_range(at: &Place, name: &str) -> Diagnostic {
    error!(at, "the rate of `{name}` is out of range")
        .fix("a rate lies between one in ten years and 1 GHz, and is a fraction of at most 18 digits")
}

/// One that holds `value`, in a stream whose dominant class is `class`.
pub fn column_for(name: &str, value: &Expr, class: Class) -> Column {
    Column::new(name, value.ty, value.class.unwrap_or(value.ty.class_of(class)))
}

/// The class of what reads no column, such as a constant.
pub fn dominant_class(schema: &Schema) -> Class {
    [Class::Continuous, Class::Event].into_iter().find(|&class| schema.has(class)).unwrap_or(Class::Step)
}
