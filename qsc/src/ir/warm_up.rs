//! For how long each column says more of the plan's start than of the machine.

use super::{Node, Query};
use crate::expr::{Expr, Instrument, Kind, Stateful, constant};
use crate::plan::Class;
use crate::units::Span;

/// No filter of a `resample` or a join reaches over more periods of its lower rate.
pub const REACH: i64 = 32;

/// Upper bounds, from the stream's first tuple or the first after a gap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WarmUp {
    /// The value may be NULL at so many timestamps, and for so long.
    pub instants: u32,
    pub span: Span,
    /// For so long it may be too high or too low.
    pub settling: Span,
    /// For so long after its source has begun, it is of a window that began earlier.
    pub filling: Span,
    /// Whether it then lacks a part, as a count does.
    pub is_total: bool,
    /// Whether each key has a warm-up of its own.
    pub is_by_key: bool,
}

impl WarmUp {
    pub fn max(self, other: Self) -> Self {
        Self {
            instants: self.instants.max(other.instants),
            span: self.span.max(other.span),
            settling: self.settling.max(other.settling),
            filling: self.filling.max(other.filling),
            is_total: self.is_total || other.is_total,
            is_by_key: self.is_by_key || other.is_by_key,
        }
    }

    pub fn is_cold(&self) -> bool {
        self.instants > 0 || self.span > Span::ZERO
    }

    pub fn may_be_null(&self) -> bool {
        self.is_cold() || self.filling > Span::ZERO
    }

    /// The same as a time, for tuples at most `step` apart, and then `more`.
    pub fn then(self, step: Span, more: Span) -> Self {
        Self { span: self.span.max(step * i64::from(self.instants)) + more, ..self }
    }

    /// For a value that is read off at other instants, by a filter with this `reach`.
    pub fn carried(self, step: Span, reach: Span) -> Self {
        if self.is_cold() { self.then(step, reach) } else { self }
    }
}

/// The warm-ups of what expressions read.
#[derive(Clone, Copy)]
pub struct WarmUps<'a> {
    pub columns: &'a [WarmUp],
    pub entries: &'a [WarmUp],
    pub measures: &'a [WarmUp],
    /// The longest time between two tuples.
    pub step: Span,
}

impl<'a> WarmUps<'a> {
    pub fn new(input: &'a Node, query: &Query) -> Self {
        let is_even =
            input.schema.has(Class::Continuous) || input.schema.marks_gaps() && query.is_clocked(input);
        let step = if is_even { input.rate.longest_step() } else { Span::UNBOUNDED };
        Self { columns: &input.facts.warm_ups, entries: &[], measures: &[], step }
    }

    pub fn of(&self, expr: &Expr) -> WarmUp {
        let parts = expr.parts().into_iter().map(|part| self.of(part)).fold(WarmUp::default(), WarmUp::max);
        let added = match &expr.kind {
            &Kind::Column(column) => self.columns[column],
            &Kind::Entry(entry) => self.entries.get(entry).copied().unwrap_or_default(),
            &Kind::Reading(measure, method) => {
                let added = self.measures[measure];
                WarmUp { is_total: added.is_total && method != "mean", ..added }
            }
            &Kind::Spectral(_, Some(signal), _) => self.measures[signal].max(parts),
            Kind::Stateful(stateful, arguments) => self.remembered(stateful, arguments, parts),
            _ => parts,
        };
        WarmUp { is_total: added.is_total && expr.ty.is_number(), ..added }
    }

    fn remembered(&self, stateful: &Stateful, arguments: &[Expr], parts: WarmUp) -> WarmUp {
        let back = |span: Span| {
            let slack = if parts.is_cold() { self.step } else { Span(2) };
            parts.then(self.step, span + slack)
        };
        let after = |tuples: u32| {
            let span =
                if parts.span > Span::ZERO { parts.span + self.step * i64::from(tuples) } else { Span::ZERO };
            WarmUp { instants: parts.instants + tuples, span, ..parts }
        };
        match stateful {
            Stateful::Previous | Stateful::Derivative => after(1),
            Stateful::MovingMedian(length) => after(length - 1),
            // It needs three pulses, and two more if the first were noise.
            Stateful::Tacho => back(Span::of_seconds(5.0 * constant(&arguments[3]).unwrap_or(0.0))),
            Stateful::Held => WarmUp { span: Span::UNBOUNDED, ..parts },
            &Stateful::Delay { longest, .. } => match arguments[1].kind {
                Kind::Float(seconds) => back(Span::of_seconds(seconds)),
                _ => back(longest),
            },
            // At a standstill, nothing has come that far however long it takes.
            Stateful::Travel { .. } => WarmUp { span: Span::UNBOUNDED, ..parts },
            Stateful::Filter(filter) => WarmUp { settling: parts.settling + filter.settling, ..parts },
            &Stateful::Instrument(Instrument::Level { wait, .. } | Instrument::Settled { wait, .. }) => {
                back(wait)
            }
            // Eight time constants of its slowest poles.
            Stateful::Instrument(Instrument::Weighting { .. }) => {
                WarmUp { settling: parts.settling + Span::millis(62), ..parts }
            }
            Stateful::Instrument(Instrument::Fir { .. } | Instrument::Unwrap)
            | Stateful::Changed
            | Stateful::Edge { .. }
            | Stateful::Interval
            | Stateful::Integral
            | Stateful::Slew
            | Stateful::Since { .. }
            | Stateful::Until { .. }
            | Stateful::Pid { .. }
            | Stateful::Lti(_)
            | Stateful::Recall(_)
            | Stateful::Recurrence { .. } => parts,
        }
    }

    pub fn entries(&self, entries: &[Expr]) -> Vec<WarmUp> {
        entries.iter().fold(Vec::new(), |mut all, entry| {
            all.push(WarmUps { entries: &all, ..*self }.of(entry));
            all
        })
    }

    /// What a window makes of the warm-up of `value`. An envelope that settles moves it too little to wait for.
    pub fn summed(&self, value: &Expr, window: Span) -> WarmUp {
        WarmUp { settling: Span::ZERO, ..self.of(value).carried(self.step, window) }
    }

    /// Of each column, if it is read off at other instants by a filter with this `reach`.
    pub fn moved(self, reach: Span) -> impl Iterator<Item = WarmUp> {
        self.columns.iter().map(move |column| column.carried(self.step, reach))
    }
}
