//! Lowers each operator to the steps that the runtime has, with a ring after each.

mod builder;
pub mod fir;
mod join;
mod keyed;
mod resample;
mod source;
mod track;
mod tuning;

pub use builder::lower;
pub use keyed::{Shape, words};
pub use tuning::{TableTuning, Tuning, conjunction, conjuncts, guarded};

use crate::expr::{Expr, Schema, Type};
use crate::optimise::Trim;
use crate::plan::{Class, JoinMode, Shot, Source, Volume};
use crate::query::{
    Aggregate, Alarm, Clock, Cycles, Groups, Match, NodeId, PerKey, Punctuation, Query, Select, Spectrum,
};
use crate::units::{Bytes, Rate, Span};
use builder::Builder;
use fir::{Fir, Kernel};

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
    /// Passes on its first input, with a gap marker where the source at its second is silent for `timeout`.
    Watch {
        timeout: Span,
        until_first_row: bool,
    },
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
    Groups(Groups),
    /// A last input, beyond those with tuples, has the punctuations that free its keys. So it is for a `match`.
    PerKey(PerKey),
    Match(Match),
    Union,
    /// Its input has a further column for each of the calls of the book.
    Rules(std::sync::Arc<crate::rules::Rulebook>),
    /// Gives the punctuations of a source by one of its templates.
    Punctuate(Punctuation, Shape),
    /// Gives those that two streams both have given, while so many keys are closed in only one.
    Both(u64),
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
    /// What each input gives it. One that is interpolated may give less than its ring has.
    pub rows: Vec<RowId>,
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

    /// The size of a tuple: a timestamp, a byte for its kind, and the struct of its columns.
    pub fn bytes(&self) -> Bytes {
        let layouts = self.columns().map(|column| self.schema.0[column].ty.layout());
        let (size, alignment) =
            layouts.fold((0, 1), |(size, most), (own, alignment)| (size + own, alignment.max(most)));
        Bytes((8 + 1 + u64::next_multiple_of(size, alignment)).next_multiple_of(8))
    }

    /// The columns that filters work on.
    pub fn channels(&self) -> Vec<usize> {
        self.columns().filter(|&index| self.schema.0[index].class == Class::Continuous).collect()
    }

    /// The precision in which they are filtered, which a pruned one decides too.
    pub fn sample_type(&self) -> Type {
        self.schema
            .0
            .iter()
            .filter(|column| column.class == Class::Continuous)
            .map(|column| column.ty)
            .max()
            .unwrap_or(Type::F64)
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

    /// How long after its timestamp an input still counts toward a result, as far as that has a bound.
    pub fn hindsight(&self, query: &Query) -> Span {
        let look_ahead = |port: usize| self.inputs[port].wait;
        match &self.work {
            Work::Source | Work::Tap => self.source(query).map_or(Span::ZERO, |source| source.max_gap),
            Work::Aggregate(aggregate) | Work::Cycles(Cycles { aggregate, .. }) => {
                aggregate.window + aggregate.stretch()
            }
            Work::Groups(own) => own.aggregate.window + own.aggregate.stretch(),
            Work::Match(own) => {
                own.windows.iter().filter_map(|window| window.within).max().unwrap_or_default()
            }
            Work::Spectrum(spectrum) => spectrum.window,
            Work::Fir(_) | Work::Regrid(_) | Work::Join(_) => {
                (0..self.inputs.len()).map(look_ahead).max().unwrap_or_default() * 2
            }
            Work::Filter(_)
            | Work::Select(_)
            | Work::Track(_)
            | Work::Timeout(_)
            | Work::Watch { .. }
            | Work::Alarm(_)
            | Work::Capture(_)
            | Work::Sample { .. }
            | Work::PerKey(_)
            | Work::Rules(_)
            | Work::Union
            | Work::Punctuate(..)
            | Work::Both(_)
            | Work::Sink => Span::ZERO,
        }
    }

    /// Whether it reads the rows of windows into windows of its own.
    pub fn is_behind_windows(&self) -> bool {
        match &self.work {
            Work::Aggregate(aggregate) | Work::Groups(Groups { aggregate, .. }) => aggregate.behind.is_some(),
            Work::Spectrum(spectrum) => spectrum.is_behind_windows,
            _ => false,
        }
    }

    /// The longest time between two tuples of a continuous stream without a gap.
    pub fn longest_step(&self) -> Span {
        if let Clock::Grid(_) = self.clock { self.rate.period() } else { self.rate.longest_step() }
    }

    /// Whether what it writes or frees is not bounded by the tuples of its turn, as at the instants of a clock.
    pub fn is_clocked(&self) -> bool {
        matches!(
            self.work,
            Work::Aggregate(_)
                | Work::Fir(_)
                | Work::Regrid(_)
                | Work::Groups(_)
                | Work::PerKey(_)
                | Work::Match(_)
        )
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

    /// That of what a step writes, if those are punctuations.
    pub fn shape(&self, step: &Step) -> Option<Shape> {
        match step.work {
            Work::Punctuate(_, shape) => Some(shape),
            Work::Both(_) => self.shape(self.input(step, 0)),
            _ => None,
        }
    }

    /// Whether a step gives the punctuations of keys that may be used again, to be merged with others.
    /// It has to say when that happens, since a key that only some have closed cannot begin anew.
    pub fn reopens(&self, id: StepId) -> bool {
        let merges = |step: &Step| {
            matches!(step.work, Work::Both(_)) && step.inputs.iter().any(|port| port.from == id)
        };
        matches!(&self.steps[id].work, Work::Punctuate(own, _) if own.remember == 0)
            && self.steps.iter().any(merges)
    }

    /// That of the punctuations that a step reads, if any.
    pub fn closings(&self, step: &Step) -> Option<Shape> {
        self.shape(&self.steps[step.inputs.last()?.from])
    }

    /// The row that the probe of a port gives, or else that of its ring.
    pub fn probed_row(&self, step: &Step, port: usize) -> RowId {
        match &step.work {
            Work::Regrid(Probe::Interpolate { .. }) => step.row,
            Work::Join(merge) => merge.rows[port],
            _ => self.input(step, port).row,
        }
    }

    pub fn sinks(&self) -> impl Iterator<Item = (StepId, &Step)> {
        self.steps.iter().enumerate().filter(|(_, step)| matches!(step.work, Work::Sink))
    }

    /// Whether it is the first step of its node, which takes the node's declared cost.
    pub fn opens_node(&self, id: StepId) -> bool {
        id == 0 || self.steps[id - 1].node != self.steps[id].node
    }
}
