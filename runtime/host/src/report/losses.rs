//! What went wrong with the data of a run, each with the key that would mend it.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Span;
use qsc_formats::time::seconds;

use super::{Report, Stop, bounds};
use crate::console::Count;
use crate::plan::{SinkPlan, SourcePlan};
use crate::stats::{Counter, Line, Note, SinkStats, SourceStats, Status};

/// What the connector of a source says of it, or else what is to be said of a file.
pub(super) fn source_status(plan: &SourcePlan, stats: &SourceStats) -> Status {
    if let Some(connector) = stats.connector.get() {
        return connector.status();
    }
    let first = |counter: &Counter| {
        let Line { file, number } = Line::unpack(counter.first(), stats.files());
        (file.map_or_else(|| stats.file.get().unwrap_or_default(), |file| file.display().to_string()), number)
    };
    let name = plan.name;
    let mut losses = Vec::from_iter(no_row_was_read(stats, [0, 0]));
    if let count @ 1.. = stats.late.count() {
        let (tuples, (file, line)) = (Count(count, "late tuple"), first(&stats.late));
        losses.push(format!(
            "{file}: {tuples} dropped, the first at line {line}; to keep them, give the source \
             `{name}` the key disorder = \"{} s\"",
            seconds(Span(stats.worst_lateness.load(Relaxed)))
        ));
    }
    if let count @ 1.. = stats.lost.count() {
        let (tuples, (file, line)) = (Count(count, "tuple"), first(&stats.lost));
        losses.push(format!(
            "{file}: {tuples} lost, the first at line {line}, since more than {} came within `disorder`; \
             to keep them, raise `burst` or `rate` of the source `{name}`",
            plan.reorder_capacity
        ));
    }
    Status { losses, ..Status::default() }
}

/// The same for a sink.
pub(super) fn sink_status(plan: &SinkPlan, stats: &SinkStats) -> Status {
    stats.connector.get().map_or_else(|| file_status(plan.name, stats, "row"), |connector| connector.status())
}

/// Of the sink `name`, which writes a `unit` for each row to a file or a folder.
pub fn file_status(name: &str, stats: &SinkStats, unit: &'static str) -> Status {
    let stalled = (stats.lost.count() > 0).then(|| {
        let (file, rows) = (stats.file.get().unwrap_or_default(), Count(stats.lost.count(), "row"));
        format!("{file}: {rows} lost while writing stalled; to outlast such a stall, raise `queue` of the sink `{name}`")
    });
    Status { losses: stalled.into_iter().chain(write_error(stats, unit)).collect(), ..Status::default() }
}

/// For a source that has skipped all its rows, whatever its `on_bad_row`. Its connector has counted
/// so many further rows, bad and sound.
pub fn no_row_was_read(stats: &SourceStats, [bad, sound]: [u64; 2]) -> Option<String> {
    let (count, place) = (stats.skipped.count() + bad, stats.file.get()?);
    (count > 0 && sound + stats.accepted.count() + stats.late.count() + stats.lost.count() == 0).then(|| {
        format!("{place}: no row could be read, of {count}; check the source's format and columns against what it gets")
    })
}

/// Of a file or an archive that could not be written all the time.
fn write_error(stats: &SinkStats, unit: &'static str) -> Option<String> {
    let (file, why, count) = (stats.file.get()?, stats.last_error.get()?, stats.unwritten.count());
    Some(format!("{file}: {} lost, since {why}", Count(count, unit)))
}

/// Files and devices that could not be read or written.
pub(super) fn failures(report: &Report) -> Vec<String> {
    let (shared, mut failures) = (report.shared, Vec::new());
    let mut add = |place: &Note, why: Option<String>| {
        failures.extend(place.get().zip(why).map(|(place, why)| format!("{place}: {why}")));
    };
    for (stats, status) in shared.sources.iter().zip(&report.sources) {
        let failure = stats.failure.get();
        add(
            &stats.file,
            status.unreached.clone().filter(|_| report.stop != Stop::Running && failure.is_none()),
        );
        add(&stats.file, failure.filter(|_| stats.broke_off.load(Relaxed)));
        add(&stats.file, stats.panic.get().map(|panic| format!("nothing more was read, since {panic}")));
    }
    for stats in
        shared.sinks.iter().chain(shared.sources.iter().flat_map(|stats| [&stats.recording, &stats.history]))
    {
        let rows = Count(stats.abandoned(), "row");
        add(&stats.file, stats.failure.get());
        add(&stats.file, stats.panic.get().map(|panic| format!("{rows} lost, since {panic}")));
    }
    let lost = |panic| format!("changes of parameters or stored states are no longer written, since {panic}");
    failures.extend(shared.service_panic.get().map(lost));
    for failure in report.sources.iter().chain(&report.sinks).flat_map(|status| &status.failures) {
        // Several sources may be on one device.
        if !failures.contains(failure) {
            failures.push(failure.clone());
        }
    }
    failures
}

/// Why the results are incomplete, each with the key that would mend it.
pub(super) fn losses(report: &Report) -> Vec<String> {
    let (shared, mut losses) = (report.shared, Vec::new());
    for ((plan, stats), status) in shared.sources().zip(&report.sources) {
        let (name, file) = (plan.name, stats.file.get().unwrap_or_default());
        losses.extend_from_slice(&status.losses);
        if let count @ 1.. = stats.recording.lost.count() {
            let rows = Count(count, "row");
            losses.push(format!(
                "{}: {rows} lost while writing stalled, so it has a gap that the run did not; to outlast \
                 such a stall, raise `queue` of the source `{name}`",
                stats.recording.file.get().unwrap_or_default()
            ));
        }
        if let count @ 1.. = stats.history.lost.count() {
            let tuples = Count(count, "tuple");
            losses.push(format!(
                "{}: {tuples} lost while writing stalled, so the history has a hole; to outlast such a \
                 stall, raise `queue` of the source `{name}`",
                stats.history.file.get().unwrap_or_default()
            ));
        }
        losses.extend(write_error(&stats.recording, "row"));
        losses.extend(write_error(&stats.history, "record"));
        if let count @ 1.. = stats.holes.count() {
            let holes = Count(count, "hole");
            losses.push(format!("{file}: the history has {holes}, so the results lack what was in those"));
        }
    }
    losses.extend(report.sinks.iter().flat_map(|status| &status.losses).cloned());
    shared.reporters().for_each(|reporter| losses.append(&mut reporter.losses()));
    let breaches = &report.breaches;
    losses.extend(breaches.iter().filter_map(bounds::loss));
    losses.extend(shared.plan.tuning.map(|tuning| tuning.blame(breaches)).unwrap_or_default());
    match report.stop {
        Stop::Running | Stop::Finished => {}
        Stop::Breach => losses.push("stopped at a breach, as on_breach = \"stop\" asks".into()),
        Stop::Stuck => {
            let full = shared.steps().filter(|(_, stats)| stats.blocked.load(Relaxed));
            let full: Vec<&str> = full.map(|(step, _)| step.name).collect();
            losses.push(format!(
                "stopped, since a join or a capture waits for more tuples of `{}` than the plan has room for: the input is \
                 denser than declared; raise `burst` or `rate` of its source",
                full.join("`, `")
            ));
        }
    }
    losses
}
