//! `compensate`: the operator that thins a source down to what `min_rate` needs (Figure 8.2).

use super::demand::Demand;
use crate::diagnostic::At;
use crate::expr::{Accumulator, Column, Expr, Kind, Measure, Schema};
use crate::ir::{Node, Query, Section, Timestamps, Typed};
use crate::operators::aggregate::Aggregate;
use crate::operators::resample::Resample;
use crate::operators::sample::Sample;
use crate::plan::{Class, Type};
use crate::units::{Fraction, Rate, Span};

/// For the last node of `query`, if that is a source with more tuples than its sinks have use for.
pub fn thinner(query: &Query, demand: &Demand) -> Option<Node> {
    let source = query.nodes.last().filter(|node| node.as_source().is_some())?;
    let (rate, schema) = (demand.rate.filter(|&rate| demand.suffices && rate < source.rate)?, &source.schema);
    let typed = if schema.has(Class::Event) {
        let (keep, of) = share(rate.over(source.rate));
        let sample = Sample { keep, of, seed: 0, salt: 0 };
        sample.typed(source, source.rate.times(sample.share())?)
    } else if schema.0.iter().all(|column| column.class == Class::Step && column.ty.is_float()) {
        let window = rate.least_period();
        Typed::new(averages(schema, window), schema.clone(), Rate::per(window), Timestamps::Periodic)
    } else {
        // An average of codes, flags or text would be none of them, so such steps are held.
        Resample { taps: None }.typed(source, rate, Default::default())
    };
    let name = At { value: format!("{} (thinned)", source.name), at: source.at.clone() };
    let node = Node::new(query, &name, vec![query.nodes.len() - 1], Section::Stream, typed);
    Some(Node { is_used: source.is_used, ..node })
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
