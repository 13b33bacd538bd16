//! Sources and sinks that connect to a TCP server. Each line or binary record is a message.

use super::prelude::*;
use super::wire::{Endpoint, WireSink, WireSource};
use super::{link, output};

const KEYS: &[&str] = &["address", "byte_order"];

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[KEYS, &["first_line"], link::SOURCE_KEYS, TIMING_KEYS],
        column_keys: link::COLUMN_KEYS,
        parse: |source| WireSource::parse(source, server(source.table)?),
    }),
    sink: Some(SinkSyntax {
        keys: &[KEYS, link::SINK_KEYS, output::KEYS, &["rate"]],
        queue: QUEUE,
        parse: |_, table, _| WireSink::parse(table, server(table)?),
    }),
    keys_with_params: &["address", "measurement"],
    ..Kind::new("tcp", include_str!("schema.toml"))
};

fn server(table: &Table) -> Result<Endpoint> {
    let fix = "write that of the server, such as \"192.168.1.20:4001\"";
    let address = link::address(table.require("address", "\"192.168.1.20:4001\"")?, &["tcp://"], true, fix)?;
    Ok(Endpoint::Server(address, None))
}
