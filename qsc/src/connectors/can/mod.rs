//! Sources and sinks on a CAN bus, and sources on its logs. Each has one message of a DBC file, whose signals are
//! compiled to shifts and masks.

mod bus;
mod columns;
pub mod dbc;
mod decode;
mod encode;
pub mod listing;
mod lookup;
mod sink;
mod source;
#[cfg(test)]
mod tests;

pub use lookup::{Addressing, filter};
pub use source::is_named_mdf;

use super::prelude::*;

pub const KIND: Kind = Kind {
    source: Some(source::SYNTAX),
    sink: Some(sink::SYNTAX),
    keys_with_params: &["interface"],
    companion: |table| table.get("dbc")?.as_text(),
    catalog: Some(columns::catalog),
    check: bus::check_loads,
    ..Kind::new("can", include_str!("schema.toml"))
};
