//! What the gauges of a sink need beside its rows.

use serde_json::{Map, Value};

use crate::ir::{Node, Query};
use crate::plan::Class;
use crate::units::Span;

/// For a machine that is late, and a sender that jitters.
const SLACK: f64 = 1.0;

/// Within how many seconds of a row of `stream` the next has to follow. `None` where it holds until then, however long that takes.
fn lifetime(query: &Query, stream: &Node) -> Option<f64> {
    let mut maker = stream;
    while matches!(maker.facts.name, "select" | "where") {
        maker = &query.nodes[maker.inputs[0]];
    }
    match maker.facts.ends.filter(|_| matches!(maker.facts.name, "aggregate" | "spectrum")) {
        // The day on which the clocks go back is an hour longer.
        Some(ends) => Some(ends.every.seconds() + if ends.zone.is_some() { 3600.0 } else { 0.0 }),
        None => stream.schema.has(Class::Continuous).then(|| 10.0 * stream.rate.period().seconds()),
    }
}

/// Adds its keys to the `entry` of a `sink` with this bound on its `delay`.
pub(super) fn describe(query: &Query, sink: &Node, delay: Span, entry: &mut Value) {
    if let Some((lifetime, delay)) = lifetime(query, &query.nodes[sink.inputs[0]]).zip(delay.finite()) {
        entry["stale_after_s"] = (((lifetime + delay.seconds() + SLACK) * 1e3).ceil() / 1e3).into();
    }
    let states = sink.schema.0.iter().filter(|column| !column.states.is_empty());
    let states = Map::from_iter(states.map(|column| (column.name.clone(), column.states.clone().into())));
    if !states.is_empty() {
        entry["states"] = states.into();
    }
}
