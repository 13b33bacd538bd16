//! What every kind of `aggregate` computes of a window, a cycle or a group.

use qsc_core::Zone;

use crate::expr::{Accumulator, Measure};
use crate::operators::prelude::*;

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub measures: Vec<Measure>,
    pub entries: Vec<Expr>,
    pub window: Span,
    pub every: Span,
    /// The clocks that its windows follow, if those are not UTC's.
    pub zone: Option<Zone>,
    /// Set if it reads the rows of windows.
    pub behind: Option<Ends>,
}

fields!(Aggregate => "Aggregate",
    measures => "measures", entries => "entries", window => "window", every => "every"; but zone, behind
);

impl Aggregate {
    pub fn new(window: Span, every: Span) -> Self {
        Self { measures: Vec::new(), entries: Vec::new(), window, every, zone: None, behind: None }
    }

    /// Whether a window gives a row only if the input is defined throughout.
    pub fn heeds_gaps(&self, input_marks_gaps: bool) -> bool {
        input_marks_gaps && !self.behind.is_some_and(|inner| inner.is_unbroken)
    }

    /// By how much its windows can be longer or shorter, as the clocks change.
    pub fn stretch(&self) -> Span {
        if self.zone.is_some_and(|zone| !zone.is_fixed()) { Span::millis(2 * 3_600_000) } else { Span::ZERO }
    }

    /// Whether a step counts between its tuples.
    pub fn holds(&self) -> bool {
        self.measures.iter().any(|measure| measure.holds)
    }

    /// The same with `entries`, and their columns. A constant has the `class`.
    pub fn of(self, entries: &[Entry], class: Class, binder: &mut Binder) -> Result<(Self, Schema)> {
        let (entries, schema) = binder.entries(entries, class)?;
        Ok((Self { measures: std::mem::take(&mut binder.measures).items, entries, ..self }, schema))
    }

    /// Its longest window.
    pub fn reach(&self) -> Span {
        self.window + self.stretch()
    }

    pub fn arguments(&self) -> impl Iterator<Item = &Expr> {
        self.measures.iter().map(|measure| &measure.argument)
    }

    pub fn arguments_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.measures.iter_mut().map(|measure| &mut measure.argument)
    }

    /// `is_partial` if windows give rows before the input covers them.
    pub fn warm_ups(&self, input: WarmUps, is_partial: bool) -> Vec<WarmUp> {
        let of_measure = |measure: &Measure| {
            let value = input.summed(&measure.argument, self.window);
            if !is_partial {
                return value;
            }
            let inner = self.behind.map_or(Span::ZERO, |inner| inner.every.min(value.filling));
            let adds_up =
                matches!(measure.accumulator, Accumulator::Count | Accumulator::Sum | Accumulator::Total);
            WarmUp {
                // Such windows are NULL for a dead sensor too, so that must not be excused for ever.
                span: value.span.finite().unwrap_or_default(),
                filling: value.filling - inner + self.window,
                is_total: value.is_total || adds_up,
                ..value
            }
        };
        let measures: Vec<WarmUp> = self.measures.iter().map(of_measure).collect();
        WarmUps { measures: &measures, ..input }.entries(&self.entries)
    }

    pub fn trim(&mut self, needed: &[bool], input: &mut [bool]) -> Trim {
        cut_entries(&mut self.entries, needed);
        let reading = |kind: &Kind| if let &Kind::Reading(measure, _) = kind { Some(measure) } else { None };
        let live = named(&self.entries, self.measures.len(), reading);
        let (mut places, mut trim) = (Vec::new(), Trim::default());
        for (place, measure) in std::mem::take(&mut self.measures).into_iter().enumerate() {
            places.push(self.measures.len());
            // The values of all quantiles are one state, which a hand-over cannot take apart.
            if live[place] || measure.share().is_some() {
                self.measures.push(measure);
            } else {
                trim.states.push(place);
                trim.measures.push(measure);
            }
        }
        let mut renumber = |part: &mut Expr| {
            if let Kind::Reading(measure, _) = &mut part.kind {
                *measure = places[*measure];
            }
        };
        self.entries.iter_mut().for_each(|entry| entry.each(&mut renumber));
        note_reads(self.exprs(), input);
        trim
    }

    /// Its part of the key of a state.
    pub fn state_key(&self) -> String {
        let zone = self.zone.map(|zone| format!(" in {}", zone.name));
        key_list(self.measures.iter().map(measure_key)) + &zone.unwrap_or_default()
    }

    /// An upper bound of the size of a pane's accumulators.
    pub fn pane_bytes(&self) -> Bytes {
        Bytes(self.measures.iter().map(|measure| measure.bytes()).sum::<u64>().next_multiple_of(16))
    }

    /// Panes are cut where a window starts or ends, and kept in three blocks of half a window.
    pub fn panes(&self) -> u64 {
        let (whole, rest) = (self.window.0 / self.every.0, self.window.0 % self.every.0);
        (if rest == 0 { whole as u64 / 2 } else { whole as u64 }).saturating_mul(3)
    }

    /// That of an operator with so much `code` of its own. It adds in one place, and merges in several.
    pub fn footprint(&self, code: u64) -> Footprint {
        let merges = if self.every < self.window { 2 } else { 1 };
        let of_measure = |measure: &Measure| match measure.accumulator {
            Accumulator::Moments(order) => 400 * order as u64 * merges,
            Accumulator::Comoments => 1500 * merges,
            Accumulator::Quantile(_) => 800,
            _ => 200 * (merges + u64::from(measure.holds)),
        };
        let held = self.measures.iter().filter(|measure| measure.holds).map(|measure| &measure.argument);
        let ranking = if self.measures.iter().any(|measure| measure.share().is_some()) { 11_500 } else { 0 };
        let code = code + ranking + self.measures.iter().map(of_measure).sum::<u64>();
        let zones = [self.zone, self.behind.and_then(|inner| inner.zone)].into_iter().flatten();
        let code = code + zones.map(|zone| 2000 + size_of_val(zone.transitions) as u64).sum::<u64>();
        Footprint::of(code)
            .with_frame(if ranking > 0 { 500 } else { 250 })
            .computing(self.arguments().chain(held).chain(&self.entries))
    }

    /// Adding a tuple to all accumulators, and merging two panes.
    pub fn costs(&self) -> (f64, f64) {
        self.measures.iter().map(measure_costs).fold((8.0, 20.0), |a, b| (a.0 + b.0, a.1 + b.1))
    }

    /// Finding where a window begins and ends on the clocks of a zone, and where an inner one did.
    pub fn zone_costs(&self) -> [f64; 2] {
        [self.zone, self.behind.and_then(|inner| inner.zone)].map(|zone| zone.map_or(0.0, |_| 600.0))
    }
}

pub fn measure_key(measure: &Measure) -> String {
    let accumulator = match measure.accumulator {
        Accumulator::Count => "count".into(),
        Accumulator::Sum => "sum".into(),
        Accumulator::Total => "total".into(),
        Accumulator::TimeAverage => "time average".into(),
        Accumulator::Min => "min".into(),
        Accumulator::Max => "max".into(),
        Accumulator::First => "first".into(),
        Accumulator::Last => "last".into(),
        Accumulator::Cycle => "cycle".into(),
        Accumulator::Extreme { is_max } => if is_max { "arg max" } else { "arg min" }.into(),
        Accumulator::Comoments => "comoments".into(),
        Accumulator::Quantile(share) => format!("quantile {share:x}"),
        Accumulator::Moments(order) => format!("moments {order}"),
    };
    key_list([accumulator, measure.holds.to_string(), expr_key(&measure.argument)])
}

/// Adding a value, and merging two accumulators.
fn measure_costs(measure: &Measure) -> (f64, f64) {
    let (add, merge) = match measure.accumulator {
        Accumulator::Moments(order) if measure.holds => (20.0 * order as f64, 20.0 * order as f64),
        Accumulator::Moments(order) => (4.0 * order as f64, 20.0 * order as f64),
        Accumulator::Comoments => (20.0, 20.0),
        Accumulator::Quantile(_) => (16.0, 8.0),
        _ => (4.0, 4.0 + measure.bytes() as f64 / 4.0),
    };
    ((add + expr_cost(&measure.argument)) * if measure.holds { 2.0 } else { 1.0 }, merge)
}
