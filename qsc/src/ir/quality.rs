//! Content quality: signal frequency F and inconsistency I, by chapter 7 of the dissertation.

use super::Node;
use crate::expr::{Band, Expr, Instrument, Kind, Stateful};
use crate::plan::Class;
use crate::units::{Rate, Span};

#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// F in hertz: what every continuous column can carry. `None` without one.
    pub frequency: Option<f64>,
    /// I in seconds: how far a value can lie from the instant that it is stamped with.
    pub inconsistency: f64,
}

/// What a node's quality follows from.
pub struct InputQualities<'a> {
    pub node: &'a Node,
    pub inputs: Vec<(&'a Node, Quality)>,
    /// That of its task.
    pub response: Span,
}

impl InputQualities<'_> {
    /// The lowest frequency and the sum of the inconsistencies, by the text of 7.1.1 and 7.2.2. Table 7.3
    /// has `max` for the join's frequency.
    pub fn merged(&self) -> Quality {
        let all = || self.inputs.iter().map(|(_, quality)| quality);
        let frequency = all().filter_map(|quality| quality.frequency).reduce(f64::min);
        Quality { frequency, inconsistency: all().map(|quality| quality.inconsistency).sum() }
    }
}

impl Quality {
    pub fn older(self, seconds: f64) -> Self {
        Self { inconsistency: self.inconsistency + seconds, ..self }
    }

    /// Of a value that sums up a window of this length.
    pub fn windowed(self, length: Span) -> Self {
        Self { inconsistency: 2.0 * self.inconsistency + length.seconds(), ..self }
    }

    /// Equation 7.1. Interpolating and holding merge no tuples, and change nothing.
    pub fn resampled(self, from: Rate, to: &Node) -> Self {
        let ratio = to.rate.over(from);
        if ratio.is_integer() || !to.schema.has(Class::Continuous) {
            return self;
        }
        let spread = (*ratio.denom() - 1) as f64 * (1.0 / from.hertz()) / *ratio.numer() as f64;
        Self { inconsistency: 2.0 * self.inconsistency + spread, ..self }
    }

    /// That of the worst of these values, after their causal filters. With `are_entries`, each can read the earlier.
    pub fn filtered<'a>(self, values: impl IntoIterator<Item = &'a Expr>, are_entries: bool) -> Self {
        let mut all: Vec<Filtering> = Vec::new();
        for value in values {
            let filtering = Filtering::of(value, if are_entries { &all } else { &[] });
            let is_signal = value.class == Some(Class::Continuous);
            all.push(if is_signal { filtering } else { Filtering { highest: f64::INFINITY, ..filtering } });
        }
        let frequency = all.iter().map(|value| value.highest).chain(self.frequency).reduce(f64::min);
        Self { frequency, ..self.older(all.iter().map(|value| value.delay).fold(0.0, f64::max)) }
    }
}

/// What causal filters do to a value.
#[derive(Clone, Copy)]
struct Filtering {
    /// The frequency up to which they pass it.
    highest: f64,
    /// The seconds by which they make it lag.
    delay: f64,
}

impl Filtering {
    const NONE: Self = Self { highest: f64::INFINITY, delay: 0.0 };

    /// A formula carries the highest frequency of the signals in it, and the longest delay.
    fn of(expr: &Expr, entries: &[Self]) -> Self {
        let parts: Vec<(&Expr, Self)> =
            expr.parts().into_iter().map(|part| (part, Self::of(part, entries))).collect();
        let signals = parts.iter().filter(|(part, _)| part.class == Some(Class::Continuous));
        let highest = signals.map(|(_, signal)| signal.highest).reduce(f64::max).unwrap_or(f64::INFINITY);
        let delay = parts.iter().map(|(_, signal)| signal.delay).fold(0.0, f64::max);
        match &expr.kind {
            &Kind::Entry(entry) => entries.get(entry).copied().unwrap_or(Self::NONE),
            Kind::Stateful(stateful, _) => {
                let (edge, lag) = match &**stateful {
                    Stateful::Filter(filter) => match filter.band {
                        Band::Below(edge) | Band::Between(_, edge) => (edge, filter.delay),
                        Band::Above(_) | Band::Outside(..) => (highest, filter.delay),
                    },
                    Stateful::Instrument(
                        Instrument::Fir { passband, .. } | Instrument::Weighting { passband, .. },
                    ) => (passband.edge, passband.delay),
                    Stateful::Instrument(Instrument::Level { time_constant, .. }) => {
                        (1.0 / (std::f64::consts::TAU * time_constant.seconds()), time_constant.seconds())
                    }
                    _ => (highest, 0.0),
                };
                Self { highest: highest.min(edge), delay: delay + lag }
            }
            _ => Self { highest, delay },
        }
    }
}
