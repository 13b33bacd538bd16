//! Sources and sinks on the lines of a GPIO chip. The kernel stamps and queues the edges of inputs.

mod lines;
mod sink;
mod source;

use std::collections::HashMap;

use super::prelude::*;
use crate::plan::DataRate;
use lines::Lines;
use sink::GpioSink;
use source::GpioSource;

pub const KIND: Kind = Kind {
    source: Some(source::SYNTAX),
    sink: Some(sink::SYNTAX),
    keys_with_params: &["chip"],
    check,
    ..Kind::new("gpio", include_str!("schema.toml"))
};

/// The kernel gives a line to one request. A line that is spelled in two ways is left to the run.
fn check_sharing(query: &Query) -> Result<()> {
    let mut users = HashMap::new();
    for (_, node) in query.used() {
        let Some(connector) = node.connector() else { continue };
        let of_sink = connector.get::<GpioSink>().map(GpioSink::lines);
        let Some(Lines { chip, all }) =
            of_sink.or(connector.get::<GpioSource>().map(|source| source.lines.clone()))
        else {
            continue;
        };
        for At { value: id, at } in all.into_iter().map(|line| line.id) {
            if let Some(other) = users.insert((chip.trim_start_matches("/dev/").to_owned(), id), &node.name) {
                return Err(error!(&at, "`{other}` has this line of {chip} already")
                    .fix("give each column a line of its own; several streams can read one source"));
            }
        }
    }
    Ok(())
}

fn check(query: &mut Query, _: DataRate) -> Result<()> {
    let refusals: Vec<_> = query.used().filter_map(|(id, node)| Some((id, source::refusal(node)?))).collect();
    query.refusals.extend(refusals);
    check_sharing(query)
}
