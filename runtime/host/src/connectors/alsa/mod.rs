//! Sound cards. A real-time step reads or writes the card's buffer, and an I/O thread opens it again when it has gone.
//!
//! A stream never stops for a step that is late. Each of its frames belongs to one instant of the plan, as an
//! `Anchor` says, so a step that has missed some knows just which.

mod capture;
mod card;
mod keeper;
mod playback;
#[cfg(test)]
mod tests;
mod wiring;

use std::sync::OnceLock;

use qsc_core::{Grid, Span};

pub use qsc_drivers::alsa::Request;

use crate::board::ScanStats;
use crate::output::Guards;
use crate::plan::{Connector, Medium};
use card::Health;

/// The channels of one device that are read together.
pub struct Scan {
    /// It may name parameters.
    pub device: &'static str,
    pub request: Request,
    /// The card's channel for each entry.
    pub channels: &'static [usize],
    pub grid: Grid,
    /// Its number among the scans, which is that of its clock.
    pub clock: usize,
    /// The longest from a frame's instant until it can be read.
    pub wait: Span,
    /// Whether a frame is dropped or repeated where the timestamps would drift away from the host's clock.
    pub slips: bool,
    pub counts: Counts,
}

/// Those of a scan, which its step and its sources share in whichever order they are opened.
pub struct Counts(OnceLock<(ScanStats, Health)>);

impl Counts {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

/// What a source takes of a scan.
pub struct Source {
    pub scan: &'static Scan,
    /// Its channels, by their places in the scan.
    pub entries: &'static [usize],
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Device
    }
}

pub struct Sink {
    /// It may name parameters.
    pub device: &'static str,
    pub request: Request,
    /// One for each guard.
    pub outputs: &'static [Output],
    pub guards: Guards,
    /// The instants of its rows.
    pub grid: Grid,
    /// How long after its timestamp the card takes a row, and how much of that is left when the latest rows come.
    pub latency: Span,
    pub cushion: Span,
}

/// The card gets (value − `offset`) / `scale` of its full scale.
pub struct Output {
    pub channel: usize,
    pub scale: f64,
    pub offset: f64,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Device
    }
}
