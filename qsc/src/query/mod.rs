//! The typed query: a DAG in which every stream has its columns, classes and rate.

mod compensate;
mod demand;
mod device;
mod ends;
mod epochs;
mod join;
mod keyed;
mod marks;
mod merging;
mod op;
mod operators;
mod outline;
mod rules;
mod scheme;
mod silence;
mod spectrum;
mod store;
mod triggers;
mod volumes;
mod warm_up;
mod wav;
mod windows;
mod zones;

pub use device::{Channel, Line, Refusal, Scan};
pub use ends::Ends;
pub use epochs::Epoch;
pub use join::{Join, Reading, Role};
pub use keyed::{Groups, Job, Keying, PerKey};
pub use merging::{Match, Union, Window};
pub use op::{Aggregate, Cycles, Op, Select, Tap};
pub use scheme::{Punctuation, Template};
pub use silence::Shows;
pub use spectrum::Spectrum;
pub use triggers::{Alarm, Capture};
pub use warm_up::{WarmUp, Warming};

use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::Schema;
use crate::plan::{self, Class, Cost, Plan};
use crate::units::{Fraction, Rate, Span};
use outline::{Item, Outline};

pub type NodeId = usize;

#[derive(Debug)]
pub struct Query {
    /// Every node comes after its inputs.
    pub nodes: Vec<Node>,
    pub warnings: Vec<Diagnostic>,
    /// What a board cannot do.
    pub refusals: Vec<(NodeId, Refusal)>,
}

/// A source, a stream or a sink; or a scan, which has the name of its fastest source.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub at: Place,
    /// Where its operator stands.
    pub operator_at: Place,
    pub inputs: Vec<NodeId>,
    pub op: Op,
    pub schema: Schema,
    /// The punctuations over keys that a source declares.
    pub scheme: Vec<Punctuation>,
    /// 1 / ΔT, as if every `where` passed everything. Results depend on it, and so it depends on
    /// no strategy.
    pub rate: Rate,
    /// The same, but under the average rate with every declared `output`.
    pub planned_rate: Rate,
    pub clock: Clock,
    /// Set if its tuples are the rows of windows.
    pub ends: Option<Ends>,
    /// The longest time from when its sources begin to its first tuple.
    pub start_up: Span,
    /// For each column.
    pub warm_ups: Vec<WarmUp>,
    /// The scan whose board keeps its time, if the host does not.
    pub keeper: Option<NodeId>,
    pub epoch: Epoch,
    pub cost: Cost,
    /// Whether its result reaches a sink.
    pub is_used: bool,
}

/// Where a stream's timestamps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// They lie at whole periods from this origin.
    Grid(Span),
    /// They are some of those that this node made.
    Own(NodeId),
}

impl Node {
    /// bi: the tuples that one run takes from each input. For a source, those that it gives.
    pub fn run_size(&self) -> Fraction {
        match (&self.op, self.declared_output()) {
            (Op::Sample { of, .. }, _) => i128::from(*of).into(),
            (Op::Source(..), Some(output)) => output,
            _ => 1.into(),
        }
    }

    pub fn declared_output(&self) -> Option<Fraction> {
        self.cost.volume?.output
    }

    pub fn as_source(&self) -> Option<&plan::Source> {
        if let Op::Source(source, _) = &self.op { Some(source) } else { None }
    }

    /// Whether it gives a row at each multiple of its period.
    pub fn has_windows(&self) -> bool {
        matches!(
            self.op,
            Op::Aggregate(Aggregate { zone: None, .. }) | Op::Spectrum(Spectrum { bins: None, .. })
        )
    }

    pub fn socket(&self) -> Option<&crate::plan::socket::Socket> {
        self.as_source().map_or_else(|| self.as_sink()?.socket.as_ref(), |source| source.socket.as_ref())
    }

    /// Its history or its store.
    pub fn archive(&self) -> Option<&plan::Archive> {
        self.as_source()
            .map_or_else(|| Some(&self.as_sink()?.store.as_ref()?.archive), |own| own.retain.as_ref())
    }

    pub fn as_sink(&self) -> Option<&plan::Sink> {
        if let Op::Sink(sink, _) = &self.op { Some(sink) } else { None }
    }

    /// The rate at whose instants it has to act: synchronous reads, and writes at a constant delay.
    pub fn beat(&self) -> Option<Rate> {
        match &self.op {
            Op::Scan(scan) => scan.stream.is_none().then_some(self.rate),
            Op::Sink(sink, lines) => device::beat(self, sink.outputs.as_ref()?, lines),
            _ => None,
        }
    }

    /// The heading of its table, without the name.
    pub fn section(&self) -> &'static str {
        match self.op {
            Op::Source(..) => "source",
            Op::Scan(_) => "scan",
            Op::Sink(..) => "sink",
            _ => "stream",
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

    /// The nodes that the executable has.
    pub fn used(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().filter(|(_, node)| node.is_used)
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
            Clock::Own(maker) => self.nodes[maker].has_windows() && self.nodes[maker].rate == node.rate,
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
}

/// What an operator makes of its inputs.
struct Typed {
    op: Op,
    schema: Schema,
    rate: Rate,
    /// `None` if it makes timestamps of its own.
    clock: Option<Clock>,
}

/// Resolves every name, and gives each stream its columns and its rate.
pub fn build(plan: &Plan) -> Result<Query> {
    let outline = Outline::new(plan)?;
    let epochs = epochs::assign(&outline)?;
    let demands = demand::propagate(&outline, plan.schedule.data_rate)?;
    let mut query = Query { nodes: Vec::new(), warnings: outline.unused(), refusals: Vec::new() };
    let mut scans = device::Scans::merge(&outline, &demands, &mut query.warnings)?;
    // For each item, the node that its readers get.
    let mut nodes_of: Vec<NodeId> = Vec::new();
    for (index, entry) in outline.entries.iter().enumerate() {
        let tap = scans.tap(index, &mut query);
        let scan = tap.as_ref().map(|&(_, scan, _)| scan);
        let inputs: Vec<NodeId> = entry.inputs.iter().map(|&input| nodes_of[input]).chain(scan).collect();
        let read: Vec<&Node> = inputs.iter().map(|&input| &query.nodes[input]).collect();
        let (mut warnings, mut refusals) = (Vec::new(), Vec::new());
        let typed = match entry.item {
            Item::Source(source) => match tap {
                Some((rate, _, tap)) => {
                    operators::source(source, rate, Some((read[0], tap)), &plan.globals, &mut warnings)?
                }
                None => operators::source(
                    source,
                    operators::rate_of(source, demands[index].rate)?,
                    None,
                    &plan.globals,
                    &mut warnings,
                )?,
            },
            Item::Stream(stream) => {
                operators::stream(stream, &inputs, (&query, &plan.globals), &mut warnings)?
            }
            Item::Sink(sink) => {
                wav::check(sink, read[0], &query, &mut warnings)?;
                store::check(sink, inputs[0], &query, &mut warnings)?;
                operators::sink(&zones::settled(sink, inputs[0], &query)?, read[0], &mut refusals)?
            }
        };
        let (scheme, operator_at) = match entry.item {
            Item::Source(source) => {
                (scheme::of(source, &typed, &plan.globals, &mut warnings)?, &source.name.at)
            }
            Item::Stream(stream) => (Vec::new(), &stream.operator_at),
            Item::Sink(sink) => (Vec::new(), &sink.name.at),
        };
        query.warnings.extend(warnings);
        let (name, id) = (entry.item.name(), query.nodes.len());
        let is_polled = scan.is_some_and(|scan| query.nodes[scan].beat().is_some());
        query.refusals.extend(refusals.into_iter().map(|refusal| (id, refusal)));
        let node = Node {
            name: name.value.clone(),
            at: name.at.clone(),
            operator_at: operator_at.clone(),
            inputs,
            scheme,
            schema: typed.schema,
            rate: typed.rate,
            planned_rate: typed.rate,
            clock: typed.clock.unwrap_or(Clock::Own(id)),
            ends: None,
            start_up: Span::ZERO,
            warm_ups: Vec::new(),
            keeper: None,
            op: typed.op,
            epoch: epochs[index],
            cost: if is_polled { Cost::default() } else { entry.item.cost().clone() },
            is_used: entry.is_used,
        };
        query.push(node, plan.schedule.data_rate)?;
        if plan.schedule.compensate
            && let Some(thinner) = compensate::thinner(&query.nodes, &demands[index])
        {
            query.push(thinner, plan.schedule.data_rate)?;
        }
        nodes_of.push(query.nodes.len() - 1);
    }
    check_streams(plan)?;
    query.warnings.extend(query.idle_marks());
    query.refusals.extend(device::fit_together(&mut query.nodes, plan.schedule.data_rate)?);
    Ok(query)
}

fn out_of_range(at: &Place, name: &str) -> Diagnostic {
    Diagnostic::error(at, format!("the rate of `{name}` is out of range"))
        .fix("a rate lies between one in ten years and 1 GHz, and is a fraction of at most 18 digits")
}

/// Only one source can have stdin. Sinks may share stdout, but not a file that they overwrite.
fn check_streams(plan: &Plan) -> Result<()> {
    if let Some(second) = plan.sources.iter().filter(|source| source.path.as_deref() == Some("-")).nth(1) {
        return Err(
            Diagnostic::error(&second.name.at, "only one source can read stdin").fix("give this one a file")
        );
    }
    let mut files = std::collections::HashSet::new();
    let mut paths = plan.sinks.iter().filter_map(|sink| sink.path.as_ref());
    match paths
        .find(|path| path.value != "-" && !path.value.starts_with("/dev/") && !files.insert(&path.value))
    {
        Some(path) => Err(Diagnostic::error(&path.at, format!("two sinks write to `{}`", path.value))
            .fix("give each its own file")),
        None => Ok(()),
    }
}

/// The class of what reads no column, such as a constant.
pub fn dominant_class(schema: &Schema) -> Class {
    [Class::Continuous, Class::Event].into_iter().find(|&class| schema.has(class)).unwrap_or(Class::Step)
}
