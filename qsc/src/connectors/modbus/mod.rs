//! Modbus, on TCP or on a serial line. The requests of each source and sink are fixed here, and a line has to carry them.

mod code;
mod keys;
mod line;
mod requests;
#[cfg(test)]
mod tests;

use qsc_formats::modbus::{Order, Raw, Table};

use super::output::Outputs;
use super::prelude::{At, Kind, Span};
use super::wire::{Endpoint, Pacing};
use requests::Request;

pub const KIND: Kind = Kind {
    source: Some(keys::SOURCE),
    sink: Some(keys::SINK),
    keys_with_params: &["address", "device"],
    check: line::check,
    ..Kind::new("modbus", include_str!("schema.toml"))
};

#[derive(Debug)]
struct Unit {
    endpoint: Endpoint,
    id: u8,
    response_time: Span,
    response_timeout: Option<Span>,
}

/// Where a value lies in a unit.
#[derive(Clone, Copy, Debug)]
struct Location {
    table: Table,
    first: u16,
    raw: Raw,
    order: Order,
}

impl Location {
    /// The register or bit after its last.
    fn end(&self) -> u32 {
        u32::from(self.first) + u32::from(self.raw.registers())
    }
}

#[derive(Debug)]
struct ModbusSource {
    unit: Unit,
    /// One for each column.
    locations: Vec<Location>,
    /// Each with the requests that stand in for it, if the unit may refuse it for a hole.
    reads: Vec<(Request, Vec<Request>)>,
}

#[derive(Debug)]
struct ModbusSink {
    unit: Unit,
    outputs: Outputs<keys::Target>,
    pacing: Pacing,
    /// Whether it takes only the functions for one coil or register, or none of those, if the plan says.
    is_single: Option<At<bool>>,
}
