//! What a run came to: the summary on stderr, the JSON report and the exit code.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::SourcePlan;
use super::comedi::explain;
use super::io::json::Json;
use super::io::timestamp::seconds;
use super::shared::{Counter, Shared, SinkStats, SourceStats};
use crate::Span;
use crate::dsp::Simd;

/// The version of the report's format.
const FORMAT: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Virtual,
    /// Virtual, but with the plan's periods and quotas.
    Rehearsed,
    /// Live, but without SCHED_FIFO, locked memory or the CPUs of the plan.
    Ordinary,
    RealTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// By `on_breach = "stop"`.
    Breach,
    /// Full rings wait for each other.
    Stuck,
}

pub struct Ending {
    pub clock: Clock,
    pub stop: Stop,
    /// The assumptions that this machine breaks.
    pub doubts: Vec<String>,
}

#[derive(Clone, Copy)]
enum Place {
    Line(i64),
    Elapsed(Span),
}

struct Breach {
    kind: &'static str,
    at: &'static str,
    count: u64,
    first: Place,
}

/// Every promise or declaration that has been broken so far.
fn breaches(shared: &Shared) -> Vec<Breach> {
    let mut found: Vec<Breach> = Vec::new();
    let mut note = |kind, at, counter: &Counter, place: fn(i64) -> Place| {
        let count = counter.count();
        if count == 0 {
            return;
        }
        // An operator can have several steps.
        match found.iter_mut().find(|breach| (breach.kind, breach.at) == (kind, at)) {
            Some(breach) => breach.count += count,
            None => found.push(Breach { kind, at, count, first: place(counter.first()) }),
        }
    };
    let elapsed = |nanos| Place::Elapsed(Span(nanos));
    for (plan, stats) in shared.plan.sources.iter().zip(&shared.sources) {
        note("late_tuple", plan.name, &stats.late, Place::Line);
        note("burst_exceeded", plan.name, &stats.lost, Place::Line);
        if let Some((scan, _)) = plan.scan {
            note("device_overrun", plan.name, &shared.scans[scan].overruns, elapsed);
        }
    }
    for (plan, stats) in shared.plan.tasks.iter().zip(&shared.tasks) {
        note("deadline_missed", plan.name, &stats.deadline_missed, elapsed);
        for (plan, step) in plan.steps.iter().zip(&stats.steps) {
            note("ring_full", plan.name, &step.ring_full, elapsed);
            note("ring_empty", plan.name, &step.ring_empty, elapsed);
        }
    }
    for (plan, stats) in shared.plan.sinks.iter().zip(&shared.sinks) {
        note("delay_exceeded", plan.name, &stats.delay_exceeded, elapsed);
        note("queue_full", plan.name, &stats.lost, elapsed);
    }
    found
}

/// Stops the sources `after` the origin, if a signal, a failed sink or a breach asks for that.
pub fn heed_requests(shared: &Shared, stop: &mut Stop, after: Span) {
    if shared.plan.stop_on_breach && !shared.is_stopping() && !breaches(shared).is_empty() {
        *stop = Stop::Breach;
    }
    if *stop == Stop::Breach || shared.is_asked_to_stop() {
        shared.request_stop_at(after);
    }
}

fn rows_read(stats: &SourceStats) -> u64 {
    stats.accepted.count() + stats.late.count() + stats.lost.count()
}

/// The tuples that a source lacks because its scan lost some. A filter's reach adds a few.
fn overrun(shared: &Shared, source: &SourcePlan) -> u64 {
    source.scan.map_or(0, |(scan, _)| {
        let missed =
            u128::from(shared.scans[scan].lost.count()) * shared.plan.scans[scan].grid.period().0 as u128;
        missed.div_ceil(source.grid.period().0 as u128) as u64
    })
}

/// What a source counts beside the tuples that it read.
fn counts(shared: &Shared, plan: &SourcePlan, stats: &SourceStats) -> [(&'static str, u64); 5] {
    let clipped = plan.scan.map_or(0, |(scan, entries)| {
        entries.iter().map(|&entry| shared.scans[scan].clipped[entry].count()).sum()
    });
    [
        ("late", stats.late.count()),
        ("lost", stats.lost.count() + overrun(shared, plan)),
        ("bridged", stats.bridged.count()),
        ("gaps", stats.gaps.count()),
        ("clipped", clipped),
    ]
}

/// What a sink counts beside the rows that it wrote.
fn mishaps(stats: &SinkStats) -> [(&'static str, u64); 4] {
    let lost = stats.lost.count() + stats.unwritten.count();
    [
        ("lost", lost),
        ("clamped", stats.clamped.count()),
        ("timeouts", stats.timeouts.count()),
        ("stale", stats.stale.count()),
    ]
}

fn list(text: &mut String, counts: impl IntoIterator<Item = (&'static str, u64)>) {
    for (what, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        let _ = write!(text, ", {count} {what}");
    }
}

/// Files and devices that could not be read or written.
fn failures(shared: &Shared) -> Vec<String> {
    let sources = shared.sources.iter().filter(|stats| stats.broke_off.load(Relaxed));
    let outputs = || shared.sinks.iter().chain(shared.sources.iter().map(|stats| &stats.recording));
    let files = sources.map(|stats| (&stats.file, &stats.failure));
    let files = files.chain(outputs().map(|stats| (&stats.file, &stats.failure)));
    let scans = shared.plan.scans.iter().zip(&shared.scans);
    let devices = scans.filter_map(|(plan, stats)| Some(explain(plan.board.device, &stats.fault.get()?)));
    (files.filter_map(|(file, why)| Some(format!("{}: {}", file.get()?, why.get()?))))
        .chain(devices)
        .chain(outputs().filter_map(|stats| Some(explain(&stats.file.get()?, &stats.fault.get()?))))
        .collect()
}

fn millis(span: Span) -> String {
    format!("{}.{:03} ms", span.0 / 1_000_000, span.0 % 1_000_000 / 1000)
}

pub struct Report {
    shared: &'static Shared,
    ending: Ending,
    simd: Simd,
    breaches: Vec<Breach>,
    /// Files that could not be read or written.
    failures: Vec<String>,
    /// Tuples that were dropped, and how to keep them.
    losses: Vec<String>,
}

impl Report {
    pub fn new(shared: &'static Shared, ending: Ending, simd: Simd) -> Self {
        let (failures, losses) = (failures(shared), losses(shared, ending.stop));
        Self { shared, ending, simd, breaches: breaches(shared), failures, losses }
    }

    pub fn exit_code(&self) -> u8 {
        if !self.failures.is_empty() {
            1
        } else if !self.losses.is_empty() {
            3
        } else {
            0
        }
    }

    pub fn summary(&self) -> String {
        let (shared, plan) = (self.shared, self.shared.plan);
        let clock = match self.ending.clock {
            Clock::Virtual => "replayed",
            Clock::Rehearsed => "rehearsed in virtual time",
            Clock::Ordinary => "ran live, without real-time scheduling",
            Clock::RealTime => "ran live, in real time",
        };
        let mut text = format!("{}: {clock}\n", plan.name);
        for (plan, stats) in plan.sources.iter().zip(&shared.sources) {
            let _ = write!(text, "  source {}: {} read", plan.name, rows_read(stats));
            list(&mut text, counts(shared, plan, stats));
            if let Some(file) = stats.recording.file.get() {
                let _ = write!(text, "; recorded in {file}");
            }
            text.push('\n');
        }
        for (plan, stats) in plan.sinks.iter().zip(&shared.sinks) {
            let _ = write!(text, "  sink {}: {} written", plan.name, stats.written.count());
            if let Some(file) = stats.file.get() {
                let _ = write!(text, " to {file}");
            }
            list(&mut text, mishaps(stats));
            if self.ending.clock != Clock::Virtual {
                let worst = millis(Span(stats.max_delay.load(Relaxed)));
                let _ = write!(text, "; worst delay {worst}, bound {}", millis(plan.delay_bound));
            }
            text.push('\n');
        }
        for breach in &self.breaches {
            let first = match breach.first {
                Place::Line(line) => format!("at line {line}"),
                Place::Elapsed(span) => format!("after {}", millis(span)),
            };
            let kind = breach.kind.replace('_', " ");
            let _ = writeln!(text, "  breach at {}: {kind}, {} ×, first {first}", breach.at, breach.count);
        }
        for message in self.losses.iter().chain(&self.failures) {
            let _ = writeln!(text, "error: {message}");
        }
        text
    }

    pub fn json(&self) -> Vec<u8> {
        let (shared, plan) = (self.shared, self.shared.plan);
        let mut json = Json::default();
        json.object(|json| {
            json.key("format").count(FORMAT);
            json.key("plan").text(plan.name);
            json.key("exit_code").count(self.exit_code().into());
            json.key("replay").truth(matches!(self.ending.clock, Clock::Virtual | Clock::Rehearsed));
            json.key("realtime").truth(self.ending.clock == Clock::RealTime);
            json.key("costs").text(plan.assumptions.costs);
            json.key("broken_assumptions").array(&self.ending.doubts, |json, doubt| json.text(doubt));
            json.key("simd").text(self.simd.name());
            json.key("sources").object(|json| {
                for (plan, stats) in plan.sources.iter().zip(&shared.sources) {
                    json.key(plan.name).object(|json| {
                        json.key("read").count(rows_read(stats));
                        counts(shared, plan, stats)
                            .into_iter()
                            .for_each(|(key, count)| json.key(key).count(count));
                        if let Some(file) = stats.recording.file.get() {
                            json.key("recording").text(&file);
                        }
                    });
                }
            });
            json.key("sinks").object(|json| {
                for (plan, stats) in plan.sinks.iter().zip(&shared.sinks) {
                    json.key(plan.name).object(|json| {
                        json.key("written").count(stats.written.count());
                        mishaps(stats).into_iter().for_each(|(key, count)| json.key(key).count(count));
                        json.key("max_delay_s").seconds(Span(stats.max_delay.load(Relaxed)));
                        if !shared.plan.replay_only {
                            json.key("delay_bound_s").seconds(plan.delay_bound);
                        }
                        if let Some(file) = stats.file.get() {
                            json.key("path").text(&file);
                        }
                    });
                }
            });
            json.key("tasks").array(plan.tasks.iter().zip(&shared.tasks), |json, (plan, stats)| {
                json.object(|json| {
                    json.key("name").text(plan.name);
                    json.key("max_response_s").seconds(Span(stats.max_response.load(Relaxed)));
                    json.key("allocations").count(stats.allocations.load(Relaxed));
                    json.key("page_faults").count(stats.page_faults.load(Relaxed));
                });
            });
            json.key("breaches").array(&self.breaches, |json, breach| {
                json.object(|json| {
                    json.key("kind").text(breach.kind);
                    json.key("at").text(breach.at);
                    json.key("count").count(breach.count);
                    match breach.first {
                        Place::Line(line) => json.key("first_line").count(line as u64),
                        Place::Elapsed(span) => json.key("first_s").seconds(span),
                    }
                });
            });
            json.key("errors")
                .array(self.losses.iter().chain(&self.failures), |json, message| json.text(message));
        });
        json.finish()
    }
}

/// Why the results are incomplete, each with the key that would mend it.
fn losses(shared: &Shared, stop: Stop) -> Vec<String> {
    let mut losses = Vec::new();
    for (plan, stats) in shared.plan.sources.iter().zip(&shared.sources) {
        let (name, file) = (plan.name, stats.file.get().unwrap_or_default());
        if let count @ 1.. = stats.late.count() {
            losses.push(format!(
                "{file}: {count} late tuple(s) dropped, the first at line {}; to keep them, give the source \
                 `{name}` the key disorder = \"{} s\"",
                stats.late.first(),
                seconds(Span(stats.worst_lateness.load(Relaxed)))
            ));
        }
        if let count @ 1.. = stats.lost.count() {
            losses.push(format!(
                "{file}: {count} tuple(s) lost, the first at line {}, since more than {} came within `disorder`; \
                 to keep them, raise `burst` or `rate` of the source `{name}`",
                stats.lost.first(),
                plan.reorder_capacity
            ));
        }
        if let (Some((scan, _)), count @ 1..) = (plan.scan, overrun(shared, plan)) {
            let scan = &shared.plan.scans[scan];
            let (what, fix) = match scan.stream {
                Some(_) => ("its buffer overran, and the scan was restarted", "raise `buffer`"),
                None => ("its task woke too late to read", "run in real time, or lower `rate`"),
            };
            losses.push(format!(
                "{}: about {count} tuple(s) lost, since {what}; to keep them, {fix} of the source `{name}`",
                scan.board.device
            ));
        }
        if let count @ 1.. = stats.recording.lost.count() {
            losses.push(format!(
                "{}: {count} row(s) lost while writing stalled, so it has a gap that the run did not; to outlast \
                 such a stall, raise `queue` of the source `{name}`",
                stats.recording.file.get().unwrap_or_default()
            ));
        }
    }
    for (plan, stats) in shared.plan.sinks.iter().zip(&shared.sinks) {
        if let count @ 1.. = stats.lost.count() {
            let (name, file) = (plan.name, stats.file.get().unwrap_or_default());
            losses.push(format!(
                "{file}: {count} row(s) lost while writing stalled; to outlast such a stall, raise `queue` of the \
                 sink `{name}`"
            ));
        }
    }
    match stop {
        Stop::Finished => {}
        Stop::Breach => losses.push("stopped at a breach, as on_breach = \"stop\" asks".into()),
        Stop::Stuck => {
            let steps = shared
                .plan
                .tasks
                .iter()
                .zip(&shared.tasks)
                .flat_map(|(plan, stats)| plan.steps.iter().zip(&stats.steps));
            let full: Vec<&str> =
                steps.filter(|(_, stats)| stats.blocked.load(Relaxed)).map(|(step, _)| step.name).collect();
            losses.push(format!(
                "stopped, since a join waits for more tuples of `{}` than the plan has room for: the input is far \
                 denser than declared; raise `burst` or `rate` of its source",
                full.join("`, `")
            ));
        }
    }
    losses
}
