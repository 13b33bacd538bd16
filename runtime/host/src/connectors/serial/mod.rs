//! A serial port, as a wire.

mod port;

use std::fs::File;

use qsc_core::Span;

pub use crate::wire::{Framing, Pacing, Sink, Source};
pub use port::Parity;

use crate::plan::Plan;
use crate::wire::Endpoint;

pub struct Port {
    /// It may name parameters.
    pub device: &'static str,
    pub baud: u32,
    pub data_bits: u8,
    pub parity: Parity,
    pub stop_bits: u8,
    /// Whether a character with a wrong parity or stop bit is marked, for a protocol that has no check of its own.
    pub marks_errors: bool,
}

impl Endpoint for Port {
    fn name(&self, plan: &Plan) -> Result<String, String> {
        Ok(plan.spell(self.device))
    }

    fn open(&self, path: &str) -> Result<File, String> {
        port::open(path, self).map_err(|error| port::explain(&error))
    }

    fn adopt(&self, file: &File) -> Result<bool, String> {
        port::configure(file, self).map(|has_changed| !has_changed).map_err(|error| port::explain(&error))
    }

    fn byte_time(&self) -> Option<Span> {
        let bits = 1 + self.data_bits + u8::from(self.parity != Parity::None) + self.stop_bits;
        Some(Span(i64::from(bits) * 1_000_000_000 / i64::from(self.baud)))
    }

    fn overruns(&self, file: &File) -> Option<u32> {
        port::overruns(file)
    }
}
