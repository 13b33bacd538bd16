//! `[source.NAME]`: what every source has, whatever its connector.

use std::sync::Arc;

use super::{Connector, SourceTraits, TimeBase};
use crate::diagnostic::At;
use crate::plan::punctuation::Punctuation;
use crate::plan::{Archive, Cell, Class, Cost, Dialect, Name, Precision, Scaling, Sql, TimeColumn, Type};
use crate::units::{Rate, Span};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: Name,
    pub kind: At<&'static str>,
    pub connector: Arc<dyn Connector>,
    pub traits: SourceTraits,
    /// `None` leaves it to the sinks' `min_rate`.
    pub rate: Option<At<Rate>>,
    pub time: Option<TimeColumn>,
    pub columns: Vec<SourceColumn>,
    /// Also that of a file in its place.
    pub dialect: Dialect,
    pub inconsistency: Span,
    pub frequency: Option<At<Rate>>,
    pub burst: Option<u64>,
    /// The share by which it may exceed its rate. Only an adaptation sets it.
    pub drift: Option<f64>,
    pub disorder: Span,
    pub max_gap: Span,
    pub timeout: Option<At<Span>>,
    pub offset: Option<Offset>,
    pub punctuation: Vec<Punctuation>,
    /// `None` unless it keeps a history.
    pub retain: Option<Archive>,
    /// How long its history, or the file of `--record`, may stall before rows are lost.
    pub queue: Span,
    /// Whether the columns that no sink needs are left out. By default only a recording has them.
    pub prune: Option<bool>,
    pub precision: Precision,
    pub cost: Cost,
}

/// The thread that reads a link tells the time every 5 ms, and is assumed to run within the rest.
const READING: Span = Span::millis(20);
/// The least default `timeout` of a signal that is stamped on arrival.
const SILENCE: Span = Span::millis(250);

impl Source {
    /// Whether it reads every column, whatever its queries need.
    pub fn keeps_every_column(&self) -> bool {
        // A device's channels pass through filters on their way to a recording.
        !self.prune.unwrap_or(self.traits.time_base != TimeBase::Device) || self.retain.is_some()
    }

    /// The float in which the `scale` and `offset` of `column` are applied.
    pub fn scaling_type(&self, column: &SourceColumn) -> Type {
        let Scaling { scale, offset } = column.scaling;
        let is_usual = Precision::suits(scale) && Precision::suits(offset);
        if is_usual { self.precision.float_for(column.ty) } else { Type::F64 }
    }

    /// Whether a link or a pipe gives it the present.
    pub fn is_live(&self) -> bool {
        matches!(self.traits.time_base, TimeBase::Pipe | TimeBase::Link(_))
    }

    /// Whether its timestamps come with its tuples, or with their arrival, and not from its rate.
    pub fn is_irregular(&self) -> bool {
        self.time.is_some() || self.is_live()
    }

    /// Whether it has a signal in which a step of more than 1.5 periods is a hole. Times of arrival
    /// jitter too much for that, unless the plan asks for it with `max_gap`.
    pub fn has_holes(&self) -> bool {
        self.is_continuous() && (!self.is_live() || self.time.is_some() || self.max_gap > Span::ZERO)
    }

    fn is_continuous(&self) -> bool {
        self.columns.iter().any(|column| column.class == Class::Continuous)
    }

    /// The silence that is a gap: its `timeout`, which a signal without holes has by default.
    pub fn longest_silence(&self, rate: Rate) -> Option<Span> {
        let default = (self.is_continuous() && !self.has_holes()).then(|| (rate.period() * 10).max(SILENCE));
        self.timeout.as_ref().map(|timeout| timeout.value).or(default)
    }

    /// How long after its timestamp a tuple may have been read.
    pub fn link_delay(&self) -> Span {
        match self.traits.time_base {
            TimeBase::Link(delay) if self.time.is_some() => delay + READING,
            TimeBase::Port(delay) => delay,
            TimeBase::Link(_) | TimeBase::Data | TimeBase::Pipe | TimeBase::Device => Span::ZERO,
        }
    }

    /// How long it then keeps a tuple to put it in order, or waits to know a hole. A link cannot
    /// read ahead, so it knows a gap only half a period after the marker's time.
    pub fn wait(&self, rate: Rate) -> Span {
        let is_timed_port = matches!(self.traits.time_base, TimeBase::Port(_)) && self.time.is_some();
        let doubt =
            (self.has_holes() && (self.is_live() || is_timed_port)).then(|| Span(rate.period().0 / 2 + 2));
        self.disorder + self.max_gap.max(doubt.unwrap_or_default())
    }
}

/// Added to every timestamp.
#[derive(Clone, Copy, Debug)]
pub struct Offset {
    pub span: Span,
    /// It was written as the date-time at which the source's own time is 0.
    pub is_date: bool,
}

#[derive(Clone, Debug)]
pub struct SourceColumn {
    pub name: Name,
    pub ty: Type,
    /// The keys that lead from `columns` to that. All of a channel set have the same.
    pub type_keys: Vec<String>,
    pub class: Class,
    pub origin: Origin,
    pub scaling: Scaling,
    pub unit: Option<String>,
}

/// Where a column's values come from.
#[derive(Clone, Debug)]
pub enum Origin {
    /// With the seed of its `random()`.
    Signal(Sql, u64),
    Cell(Cell),
    /// That of a file of samples.
    Channel(usize),
    /// Its connector knows where. A snapshot knows it by this text.
    Device(String),
}
