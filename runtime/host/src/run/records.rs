//! The records of a snapshot that are about the run as a whole, its counters and its writers.

use std::ffi::OsString;
use std::path::PathBuf;

use qsc_core::{Span, Time, pass};

use super::items::BACKFILL;
use crate::plan::SourcePlan;
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::stats::{Breach, EarlierCounts};
use crate::sys::Inherited;

/// The record about the run as a whole.
#[derive(Default)]
pub struct RunRecord {
    pub path: Vec<u8>,
    /// On the monotonic clock: the start of the run, and when its tasks stopped.
    pub zero: Time,
    pub paused: Time,
    pub origins: [Time; 3],
    pub earlier: EarlierCounts,
    /// Each open file and device, by its item.
    pub descriptors: Vec<(String, Inherited)>,
}

qsc_core::state!(RunRecord: path, zero, paused, origins, earlier, descriptors);

impl RunRecord {
    pub const RECORD: (&str, &str) = ("run", "the run");

    pub fn path(&self) -> PathBuf {
        <OsString as std::os::unix::ffi::OsStringExt>::from_vec(self.path.clone()).into()
    }
}

/// What the executable that departs says of itself. The first release has no such record.
#[derive(Default)]
pub struct Predecessor {
    /// That of its states. It can take the run back from a replacement with the same.
    pub revision: u8,
    /// Its share of the bound of the pause.
    pub pause: Span,
}

impl Predecessor {
    pub fn pass(&mut self, snapshot: &mut Snapshot) {
        let record = ("predecessor", "the run");
        snapshot.pass(record, &mut |tape| pass!(tape, self.revision, self.pause.0));
    }
}

pub fn pass_refusals(shared: &Shared, snapshot: &mut Snapshot) {
    snapshot.pass(("refusals", "the run"), &mut |tape| {
        shared.refusals.pass(tape);
        shared.refusal.pass(tape);
    });
}

/// Passes the counters that go on through a hand-over. Those of a connector are loaded when it attaches them.
pub fn pass_counters(shared: &Shared, snapshot: &mut Snapshot) {
    pass_refusals(shared, snapshot);
    for (SourcePlan { name, .. }, stats) in shared.sources() {
        snapshot.pass((&format!("source {name}"), name), &mut |tape| stats.pass(tape));
        stats.nulls.pass(snapshot, "source", name);
        snapshot.pass((&format!("holes {name}"), name), &mut |tape| stats.holes.pass(tape));
        snapshot.pass((&format!("unreadable {name}"), name), &mut |tape| stats.unreadable.pass(tape));
        stats.connector.get().into_iter().for_each(|connector| connector.pass(snapshot));
    }
    (0..shared.sinks.len()).for_each(|index| pass_sink(shared, index, snapshot));
    shared.pass_latest(snapshot);
}

pub fn pass_sink(shared: &Shared, index: usize, snapshot: &mut Snapshot) {
    let (name, stats) = (shared.plan.sinks[index].name, &shared.sinks[index]);
    snapshot.pass((&format!("sink {name}"), name), &mut |tape| stats.pass(tape));
    snapshot.pass((&format!("filed {name}"), name), &mut |tape| stats.filed.pass(tape));
    stats.nulls.pass(snapshot, "sink", name);
    stats.pass_setpoints(snapshot, name);
    stats.connector.get().into_iter().for_each(|connector| connector.pass(snapshot));
}

/// Saves or loads what only a run that is rolled back has.
pub fn pass_delivered(shared: &Shared, snapshot: &mut Snapshot) {
    let sinks = shared.sinks().map(|(plan, stats)| {
        let path = plan.connector.medium().path().map(|path| shared.plan.spell(path));
        (format!("{:?} {path:?}", plan.name), stats)
    });
    let kept = shared.sources().flat_map(|(plan, stats)| {
        [("recording", &stats.recording), ("history", &stats.history)]
            .map(|(role, stats)| (format!("{role} {}", plan.name), stats))
    });
    for (name, stats) in sinks.chain(kept) {
        snapshot.pass((&format!("delivered {name}"), &name), &mut |tape| {
            stats.delivered.pass(tape);
            stats.pass(tape);
        });
    }
}

/// The name of the record of the writer that two executables know as `item`.
pub fn writer_record(item: &str) -> String {
    format!("writer {item}")
}

pub fn outage_record(item: &str) -> String {
    format!("outage {item}")
}

/// The record about a backfill as a whole, in the snapshot of its steps.
#[derive(Default)]
pub struct BackfillSummary {
    pub process: u32,
    pub sinks: Vec<String>,
    pub breaches: Vec<Breach>,
}

qsc_core::state!(BackfillSummary: process, sinks, breaches);

impl BackfillSummary {
    pub const RECORD: (&str, &str) = (BACKFILL, "the backfill");
}
