//! Comedi boards: baked-in scans, synchronous reads, and outputs that fall back to safe values.

mod acquisition;
mod calibration;
mod direction;
mod inspection;
mod lines;
mod report;
mod scanner;
#[cfg(test)]
mod tests;
mod wiring;

use std::path::Path;

use qsc_core::{Grid, Span};

pub use qsc_comedi::abi::Kind;
pub use qsc_comedi::{Command, Reference, Trigger};
pub use wiring::Boards;

use crate::output::Guards;
use crate::plan::{Connector, Medium, Plan};

/// A device, and what the plan was compiled for it to be.
pub struct Board {
    pub device: &'static str,
    pub driver: &'static str,
    pub name: &'static str,
}

#[derive(Clone, Copy)]
pub struct Channel {
    pub subdevice: u32,
    pub kind: Kind,
    pub number: u32,
    /// The number of its range, and the ends of that in millionths.
    pub range: (u32, [i32; 2]),
    pub reference: Reference,
    /// The greatest sample.
    pub maxdata: u32,
}

impl Channel {
    pub const fn digital(subdevice: u32, kind: Kind, number: u32) -> Self {
        Self { subdevice, kind, number, range: (0, [0, 1_000_000]), reference: Reference::Ground, maxdata: 1 }
    }

    fn packed(&self) -> u32 {
        qsc_comedi::pack(self.number, self.range.0, self.reference)
    }

    #[inline]
    fn ends(&self) -> [f64; 2] {
        self.range.1.map(|millionths| f64::from(millionths) / 1e6)
    }

    /// The first of the 32 digital lines that are read and written together, and its bit among them.
    fn bit(&self) -> (u32, u32) {
        (self.number / 32 * 32, 1 << (self.number % 32))
    }
}

/// The channels of one subdevice that are read together.
pub struct Scan {
    /// That of its step.
    pub key: &'static str,
    pub board: Board,
    pub channels: &'static [Channel],
    pub grid: Grid,
    /// The scan whose board keeps its time, if one does. The number of a scan is that of its clock in the plan.
    pub clock: Option<usize>,
    /// How long a synchronous read lets an analog input settle.
    pub settling: Span,
    /// `None` reads them synchronously, at each release of their task.
    pub stream: Option<Stream>,
}

/// A scan that the board paces.
pub struct Stream {
    pub command: Command,
    pub sample_bytes: usize,
    /// The least that the kernel's buffer has to hold.
    pub buffer_bytes: u32,
    /// From the first conversion of a scan to its last.
    pub skew: Span,
    /// The longest from the first conversion until the scan can be read.
    pub wait: Span,
    /// Whether the board goes on writing when the kernel's buffer is full, over what has not been read.
    pub overwrites: bool,
    /// Whether a scan is dropped or repeated where the timestamps would drift away from the host's clock.
    pub slips: bool,
}

/// What a source takes of a scan.
pub struct Source {
    pub scan: usize,
    /// Its channels, by their places in the scan.
    pub entries: &'static [usize],
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    fn probe(&self, device: &Path) -> Option<Result<String, String>> {
        Some(qsc_comedi::probe::device(device))
    }
}

/// What a sink writes to.
pub struct Outputs {
    pub board: Board,
    /// One for each guard, whose limits lie within its channel's range.
    pub lines: &'static [Line],
    pub guards: Guards,
}

impl Connector for Outputs {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    /// Two executables drive the same lines, whatever their sinks are called.
    fn item(&self, _plan: &Plan, _name: &str) -> Option<String> {
        let lines =
            self.lines.iter().map(|line| format!(" {}:{}", line.channel.subdevice, line.channel.packed()));
        Some(format!("outputs {:?}{}", self.board.device, lines.collect::<String>()))
    }

    fn probe(&self, device: &Path) -> Option<Result<String, String>> {
        Some(qsc_comedi::probe::device(device))
    }
}

/// One output. The unit of its column is volts · `scale` + `offset`.
pub struct Line {
    pub channel: Channel,
    pub scale: f64,
    pub offset: f64,
}
