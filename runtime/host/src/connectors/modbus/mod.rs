//! A Modbus client, on TCP or on a serial line.
//!
//! The compiler has merged the requests. All sources and sinks of one line or server are jobs of one `Bus`, which has
//! one request under way at a time: a `Poll` for each source, and a `Write` for each sink.

mod bus;
mod poll;
mod report;
#[cfg(test)]
mod tests;
mod write;

use qsc_core::Span;

pub use crate::wire::Pacing;
pub use qsc_formats::modbus::{Order, Raw, Table};

use crate::link::{Decoding, socket_item};
use crate::output::Guards;
use crate::plan::{Connector, Medium, Plan};
use crate::wire::Endpoint;

/// A device, and the way to it.
#[derive(Clone, Copy)]
pub struct Unit {
    pub endpoint: &'static dyn Endpoint,
    pub id: u8,
    /// How long it may take to answer, beside the time of the frames, if the plan says.
    pub response_timeout: Option<Span>,
}

impl Unit {
    fn item(&self, plan: &Plan, (is_source, name): (bool, &str), layout: String) -> Option<String> {
        let (url, layout) = (self.endpoint.name(plan).ok()?, crc32fast::hash(layout.as_bytes()));
        Some(socket_item(is_source, name, &url, &format!("modbus {} {layout:08x}", self.id)))
    }
}

/// One request of a poll.
pub struct Read {
    pub table: Table,
    pub first: u16,
    pub count: u16,
    /// If it reads some that no column has: the first and the count of each request that stands in if the unit refuses.
    pub parts: &'static [(u16, u16)],
}

/// Where a value lies.
pub struct Column {
    /// Its first register or bit, among all that the requests read or write, one after the other.
    pub place: usize,
    pub raw: Raw,
    pub order: Order,
}

pub struct Source {
    pub unit: Unit,
    pub reads: &'static [Read],
    pub columns: &'static [Column],
    pub decoding: Decoding,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let reads = self
            .reads
            .iter()
            .map(|read| format!("{:?}", (read.table as u8, read.first, read.count, read.parts)));
        self.unit.item(plan, (true, name), reads.collect())
    }
}

/// One request for each row.
pub struct Write {
    pub table: Table,
    pub first: u16,
    pub count: u16,
    /// Whether it takes the function for one coil or register.
    pub is_single: bool,
}

/// The registers hold (value − `offset`) / `scale`.
pub struct Output {
    pub column: Column,
    pub scale: f64,
    pub offset: f64,
}

pub struct Sink {
    pub unit: Unit,
    pub writes: &'static [Write],
    /// One for each guard.
    pub outputs: &'static [Output],
    pub guards: Guards,
    pub pacing: Pacing,
    /// The time within which a row is to be written, as admission has it.
    pub period: Span,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let writes =
            self.writes.iter().map(|write| format!("{:?}", (write.table as u8, write.first, write.count)));
        self.unit.item(plan, (false, name), writes.collect())
    }
}
