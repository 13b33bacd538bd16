//! What a connector adds to the report of its source or sink.

use qsc_formats::json::Json;

use super::counter::Counter;
use crate::snapshot::Snapshot;

/// The counters that only one kind of connector has. It attaches them when it is wired.
pub trait ConnectorStats: Sync {
    /// Its lines replace those about late and lost rows of a file.
    fn status(&self) -> Status;

    /// The breach that a full buffer in the kernel or the device is, and how often there was one.
    fn overruns(&self) -> Option<(&'static str, &Counter)> {
        None
    }

    /// If it keeps the latest rows of its sink, adds them to that one's trace and returns true.
    fn write_latest(&self, _json: &mut Json) -> bool {
        false
    }

    /// Saves or loads the counters that go on through a hand-over.
    fn pass(&self, _snapshot: &mut Snapshot) {}
}

#[derive(Default)]
pub struct Status {
    /// These join the counts that every source or sink has.
    pub lost: u64,
    pub clipped: u64,
    pub slipped: u64,
    /// It follows those in the summary.
    pub advice: &'static str,
    /// Further counts, by their keys in the report.
    pub counts: Vec<(&'static str, u64)>,
    /// `None` unless it keeps a connection.
    pub is_connected: Option<bool>,
    /// Lines that leave the exit code alone, that make it 3, and that make it 1.
    pub warnings: Vec<String>,
    pub losses: Vec<String>,
    pub failures: Vec<String>,
    /// Why its peer has never been reached. That is a failure once the run is over.
    pub unreached: Option<String>,
}
