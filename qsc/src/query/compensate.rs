//! `compensate`: the operator that thins a source down to what `min_rate` needs (Figure 8.2).

use super::demand::Demand;
use super::{Aggregate, Clock, Node, Op};
use crate::expr::{Accumulator, Column, Expr, Kind, Measure, Schema, Type};
use crate::plan::{Class, Cost};
use crate::units::{Fraction, Rate, Span};

/// For the last of `nodes`, if that is a source with more tuples than its sinks have use for.
pub fn thinner(nodes: &[Node], demand: &Demand) -> Option<Node> {
    let (id, source) = (nodes.len() - 1, nodes.last()?);
    source.as_source()?;
    let rate = demand.rate.filter(|&rate| demand.suffices && rate < source.rate)?;
    let (schema, own) = (source.schema.clone(), Clock::Own(id + 1));
    let (op, schema, rate, clock) = if schema.has(Class::Event) {
        let (keep, of) = share(rate.over(source.rate));
        let rate = source.rate.times(Fraction::new(keep.into(), of.into()))?;
        (Op::Sample { keep, of, seed: 0, salt: 0 }, schema.reclassified(Class::Event), rate, own)
    } else if schema.0.iter().all(|column| column.class == Class::Step && column.ty.is_float()) {
        (Op::Aggregate(averages(&schema, rate.least_period())), schema, Rate::per(rate.least_period()), own)
    } else {
        // An average of codes, flags or text would be none of them, so such steps are held.
        (Op::Resample { taps: None }, schema.filtered(), rate, super::operators::resampled_clock(source))
    };
    let name = format!("{} (thinned)", source.name);
    let (inputs, cost) = (vec![id], Cost::default());
    Some(Node { name, inputs, op, schema, rate, planned_rate: rate, clock, cost, ..source.clone() })
}

/// `keep` and `of` for at least this share.
fn share(share: Fraction) -> (u32, u32) {
    const MOST: u32 = 1_000_000_000;
    match (u32::try_from(*share.numer()), u32::try_from(*share.denom())) {
        (Ok(keep), Ok(of @ ..=MOST)) => (keep, of),
        _ => (MOST.min((crate::units::to_f64(share) * f64::from(MOST)) as u32 + 1), MOST),
    }
}

fn averages(schema: &Schema, window: Span) -> Aggregate {
    let average = |(index, column): (usize, &Column)| {
        let argument = Expr::column(index, column).cast(Type::F64);
        let measure = Measure { accumulator: Accumulator::TimeAverage, argument, holds: true };
        (measure, Expr::leaf(Kind::Reading(index, "value"), Type::F64).cast(column.ty))
    };
    let (measures, entries) = schema.0.iter().enumerate().map(average).unzip();
    Aggregate { measures, entries, ..Aggregate::new(window, window) }
}
