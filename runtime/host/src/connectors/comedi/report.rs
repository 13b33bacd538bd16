//! What the report says of a board.

use qsc_comedi::explain;

use super::Scan;
use crate::board::ScanStats;
use crate::console::Count;
use crate::stats::{ConnectorStats, SinkStats, Status};

/// Of the source `name` on `scan`.
pub fn describe(scan: &Scan, stats: &ScanStats, name: &str, status: &mut Status) {
    let (what, fix) = match scan.stream {
        Some(_) => ("its buffer overran, and the scan was restarted", "raise `buffer`"),
        None => ("its task woke too late to read", "run in real time, or lower `rate`"),
    };
    let (device, tuples) = (scan.board.device, Count(status.lost, "tuple"));
    let loss =
        || format!("{device}: about {tuples} lost, since {what}; to keep them, {fix} of the source `{name}`");
    status.losses.extend((status.lost > 0).then(loss));
    status.failures.extend(stats.fault.get().map(|error| explain(device, &error)));
}

/// The device of a sink, and its counters.
pub struct OutputStats(pub &'static str, pub &'static SinkStats);

impl ConnectorStats for OutputStats {
    fn status(&self) -> Status {
        Status {
            failures: Vec::from_iter(self.1.fault.get().map(|error| explain(self.0, &error))),
            ..Status::default()
        }
    }
}
