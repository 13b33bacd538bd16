//! A source as a node. Its connector says where the tuples come from.

mod key;
mod lower;
mod scans;
mod stamps;
mod step;
mod timeout;

pub use scans::{Scans, Share, SharedScan, Wanted};
pub use step::Read;

use super::prelude::*;
use crate::expr::Input;
use crate::hash;
use crate::plan::{Globals, Scaling};

#[derive(Debug)]
pub struct Receive {
    pub tap: Tap,
    timeout: Option<Span>,
}

/// Where a source's columns come from.
#[derive(Clone, Debug)]
pub enum Tap {
    /// The signal of each, or none if it reads them.
    Signals(Vec<Expr>),
    /// The entry of each in the scan that is its input, and how long after that scan's stamp the last is converted.
    Entries(Vec<usize>, Span),
}

/// The rate that the plan gives a source, or else the one that is `needed`.
pub fn rate_of(source: &Source, needed: Option<Rate>) -> Result<Rate> {
    source.rate.as_ref().map(|rate| rate.value).or(needed).ok_or_else(|| {
        error!(&source.name.at, "the source `{}` has no rate", source.name.value)
            .fix("add one, such as rate = \"10 kHz\", or give its sink a `min_rate` to derive it from")
    })
}

/// A source on a board has its `scan`, and its share of that.
pub fn typed(
    source: &Source,
    rate: Rate,
    scan: Option<(&Node, Tap)>,
    globals: &Globals,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Typed> {
    let name = &source.name.value;
    if let Some((scan, _)) = scan.as_ref().filter(|(scan, _)| scan.rate != rate)
        && let Some(event) = source.columns.iter().find(|column| column.class == Class::Event)
    {
        let message =
            format!("`{name}` is slower than its scan of {}, and events cannot be decimated", scan.rate);
        return Err(Diagnostic::error(&event.name.at, message)
            .fix("make it continuous or a step, and put class = \"event\" on a stream that reads it"));
    }
    if let Some(frequency) =
        source.frequency.as_ref().filter(|frequency| rate.over(frequency.value) < 2.into())
    {
        return Err(error!(&frequency.at, "{rate} cannot carry frequencies above half of that")
            .fix("lower `frequency`, or leave it out"));
    }
    if let Some(timeout) = source.timeout.as_ref().filter(|timeout| timeout.value < rate.period()) {
        let message = format!("this is shorter than a period of {rate}, so every tuple would come too late");
        return Err(Diagnostic::error(&timeout.at, message)
            .fix("give a longer `timeout`, or the `rate` at which the source really sends"));
    }
    if let Some(timeout) = source.timeout.as_ref().filter(|timeout| source.max_gap > timeout.value) {
        let message =
            format!("a silence of up to {} is bridged, and so never reaches this `timeout`", source.max_gap);
        warnings.push(Diagnostic::warning(&timeout.at, message).fix("lower `max_gap` to it"));
    }
    let offset = source.offset.map_or(Span::ZERO, |offset| offset.span);
    let nothing = Schema::default();
    let mut binder = Binder::new(Input { name, schema: &nothing, rate, is_regular: true }, globals);
    let mut signals = Vec::new();
    for column in &source.columns {
        if column.name.value == "time" {
            return Err(error!(&column.name.at, "`time` is the timestamp, and cannot name a column")
            .fix("to stamp rows with it, remove it here and write time = { column = \"time\", unit = \"s\" } in the source")
            .fix("to read it as a value, name the column otherwise and give it header = \"time\""));
        }
        if let Origin::Signal(sql, seed) = &column.origin {
            let key = hash::of([&seed.to_le_bytes()[..], name.as_bytes(), column.name.value.as_bytes()]);
            binder.context = Context::Signal { key, offset: offset.seconds() };
            signals.push(binder.typed(sql, column.ty)?);
        }
        let unit = column.unit.clone();
        binder.add_entry(Column { unit, ..Column::new(&column.name.value, column.ty, column.class) });
    }
    warnings.append(&mut binder.warnings);
    let timestamps =
        if source.is_irregular() { Timestamps::Own } else { Timestamps::On(Clock::Grid(offset)) };
    let mut schema = binder.take_entries();
    for (column, declared) in schema.0.iter_mut().zip(&source.columns) {
        if declared.scaling != Scaling::NONE && declared.ty.is_integer() {
            column.ty = source.scaling_type(declared);
        }
    }
    let tap = scan.map_or(Tap::Signals(signals), |(_, tap)| tap);
    let timeout = source.timeout.as_ref().map(|timeout| timeout.value);
    Ok(Typed::new(Receive { tap, timeout }, schema, rate, timestamps))
}

impl Operator for Receive {
    fn facts(&self, draft: &Draft) -> Facts {
        Facts {
            name: "source",
            marks: if self.timeout.is_some() { Marks::Gives } else { Marks::Ignores },
            silence: Vec::new(),
            leaves_gaps: false,
            yields: Yield::Fixed,
            mean_rate: MeanRate::Fixed,
            ends: None,
            start_up: self.timeout.unwrap_or(draft.rate.longest_step()),
            warm_ups: Vec::new(),
            keys: Vec::new(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        if let Tap::Signals(signals) = &self.tap { signals.iter().collect() } else { Vec::new() }
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        let source = inputs.node.as_source().expect("it is a source");
        let frequency = source.frequency.as_ref().map(|declared| declared.value.hertz());
        let Tap::Entries(_, skew) = self.tap else {
            return Quality { frequency, inconsistency: source.inconsistency.seconds() };
        };
        let scanned = Quality { frequency, ..inputs.merged() };
        scanned.older((source.inconsistency + skew).seconds()).resampled(inputs.inputs[0].0.rate, inputs.node)
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        let declared = |template| Contract { inputs: Vec::new(), output: Some(template), frees: false };
        offers.node.scheme.iter().map(|punctuation| declared(punctuation.template.clone())).collect()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        builder.source(builder.node.as_source().expect("it is a source"), self)
    }
}
