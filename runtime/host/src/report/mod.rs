//! What a run comes to: the summary on stderr, the JSON report and the exit code.

mod bounds;
pub mod breaches;
mod file;
mod losses;
pub mod machine;
pub mod omissions;
mod requirements;

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Time};
use qsc_formats::json::Json;

pub use file::ReportFile;
pub use losses::{file_status, no_row_was_read};
pub use machine::Machine;

use crate::console::{Count, millis};
use crate::parts;
use crate::plan::{SourcePlan, write_params};
use crate::shared::{Pacing, Shared};
use crate::stats::{Breach, SinkStats, SourceStats, Status};
use crate::sys;
use losses::{failures, losses, sink_status, source_status};

/// The version of the report's format.
const FORMAT: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Not yet.
    Running,
    Finished,
    /// By `on_breach = "stop"`.
    Breach,
    /// Full rings wait for each other.
    Stuck,
}

/// Stops the sources `after` the origin, if a signal, a failed sink or a breach asks for that.
pub fn stop_if_asked(shared: &Shared, stop: &mut Stop, after: Span) {
    if shared.plan.stop_on_breach && !shared.is_stopping() && !breaches::current(shared).is_empty() {
        *stop = Stop::Breach;
    }
    if *stop == Stop::Breach || shared.is_asked_to_stop() {
        shared.request_stop_at(after);
    }
}

fn rows_read(stats: &SourceStats) -> u64 {
    stats.accepted.count() + stats.late.count() + stats.lost.count() + stats.skipped.count()
}

/// What a source counts beside the tuples that it read.
fn source_counts(stats: &SourceStats, status: &Status) -> [(&'static str, u64); 7] {
    [
        ("late", stats.late.count()),
        ("lost", stats.lost.count() + status.lost),
        ("skipped", stats.skipped.count()),
        ("bridged", stats.bridged.count()),
        ("gaps", stats.gaps.count()),
        ("clipped", status.clipped),
        ("slipped", status.slipped),
    ]
}

/// What a sink counts beside the rows that it wrote.
fn sink_counts(stats: &SinkStats, status: &Status) -> [(&'static str, u64); 7] {
    [
        ("lost", stats.all_lost() + status.lost),
        ("clamped", stats.clamped.count()),
        ("timeouts", stats.timeouts.count()),
        ("stale", stats.stale.count()),
        ("clipped", stats.filed.clipped.count()),
        ("filled", stats.filed.filled.count()),
        ("deleted", stats.filed.deleted.count()),
    ]
}

fn mean_rate(stats: &SourceStats, tuples: u64) -> f64 {
    let covered = Time(stats.latest.load(Relaxed)) - Time(stats.accepted.first());
    if tuples > 1 { (tuples - 1) as f64 / covered.seconds() } else { f64::NAN }
}

/// For a signal whose samples are more than 2 % off its rate, in a way that gaps do not explain.
fn off_rate(plan: &SourcePlan, stats: &SourceStats) -> Option<String> {
    let (tuples, period) = (stats.accepted.count() + stats.bridged.count(), plan.grid.period());
    let (hertz, slack) = (mean_rate(stats, tuples), 0.02 + 1.0 / period.0 as f64);
    let excess = hertz * period.seconds() - 1.0;
    (plan.continuous && tuples >= 50 && (excess > slack || -excess > slack && stats.gaps.count() == 0)).then(|| {
        let percent = (100.0 * (1.0 + excess)).round() as u64;
        format!("`{}` came at {percent} % of its `rate`, which filters and spectra take as true; correct that key", plan.name)
    })
}

/// The rate, the burst and the disorder that a source has shown.
fn observed(json: &mut Json, stats: &SourceStats) {
    json.key("rate_hz").number(mean_rate(stats, stats.accepted.count()));
    let peak_rate = f64::from_bits(stats.peak_rate.load(Relaxed));
    json.key("peak_rate_hz").number(if peak_rate > 0.0 { peak_rate } else { f64::NAN });
    json.key("burst").count(stats.peak_burst.load(Relaxed));
    json.key("recent").count(stats.accepted.recent());
    json.key("disorder_s").seconds(Span(stats.peak_disorder.load(Relaxed)));
}

fn retained(json: &mut Json, folder: &str, stats: &SinkStats) {
    json.key("path").text(folder);
    json.key("written").count(stats.written.count());
    json.key("lost").count(stats.all_lost());
    json.key("deleted").count(stats.filed.deleted.count());
}

fn write_counts(json: &mut Json, counts: &[(&str, u64)]) {
    counts.iter().for_each(|&(key, count)| json.key(key).count(count));
}

fn write_status(json: &mut Json, status: &Status) {
    write_counts(json, &status.counts);
    status.is_connected.into_iter().for_each(|is_connected| json.key("connected").truth(is_connected));
}

fn list(text: &mut String, counts: impl IntoIterator<Item = (&'static str, u64)>) {
    for (what, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        let _ = write!(text, ", {count} {what}");
    }
}

pub struct Report {
    shared: &'static Shared,
    clock: Pacing,
    stop: Stop,
    sources: Vec<Status>,
    sinks: Vec<Status>,
    breaches: Vec<Breach>,
    /// Files that could not be read or written.
    failures: Vec<String>,
    /// Tuples that were dropped, and how to keep them.
    losses: Vec<String>,
}

impl Report {
    pub fn new(shared: &'static Shared, stop: Stop) -> Self {
        let sources = shared.sources().map(|(plan, stats)| source_status(plan, stats)).collect();
        let sinks = shared.sinks().map(|(plan, stats)| sink_status(plan, stats)).collect();
        let clock = shared.conditions.get().map_or(Pacing::Virtual, |conditions| conditions.clock);
        let breaches = breaches::all(shared);
        let report =
            Self { shared, clock, stop, sources, sinks, breaches, failures: Vec::new(), losses: Vec::new() };
        Self { failures: failures(&report), losses: losses(&report), ..report }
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

    /// Of a run with a clock, once it is over.
    fn stopped_by(&self) -> Option<&'static str> {
        Some(match self.stop {
            Stop::Running => return None,
            Stop::Breach => "breach",
            Stop::Stuck => "deadlock",
            Stop::Finished if sys::is_interrupted() => "signal",
            Stop::Finished if self.shared.is_stopping() => "failure",
            Stop::Finished if self.shared.elapsed() >= self.shared.stop_after() => "duration",
            Stop::Finished => "end_of_input",
        })
    }

    pub fn summary(&self) -> String {
        let (shared, plan) = (self.shared, self.shared.plan);
        let clock = match self.clock {
            Pacing::Virtual => "replayed",
            Pacing::Rehearsed => "rehearsed in virtual time",
            Pacing::BestEffort => "ran live, without real-time scheduling",
            Pacing::RealTime => "ran live, in real time",
        };
        let mut text = format!("{}: {clock}\n", plan.name);
        for ((plan, stats), status) in shared.sources().zip(&self.sources) {
            let _ = write!(text, "  source {}: {} read", plan.name, rows_read(stats));
            list(&mut text, source_counts(stats, status));
            text += status.advice;
            list(&mut text, status.counts.iter().copied());
            text += &stats.nulls.summary();
            if let Some(file) = stats.recording.file.get() {
                let _ = write!(text, "; recorded in {file}");
                list(&mut text, [("lost", stats.recording.all_lost())]);
            }
            if let Some(folder) = stats.history.file.get() {
                let _ = write!(text, "; retained in {folder}");
                list(&mut text, [("lost", stats.history.all_lost())]);
            }
            text.push('\n');
        }
        for ((plan, stats), status) in shared.sinks().zip(&self.sinks) {
            let is_held = plan.connector.medium().is_external() && stats.file.get().is_none();
            let outcome = if is_held { "held back" } else { "written" };
            let _ = write!(text, "  sink {}: {} {outcome}", plan.name, stats.written.count());
            if let Some(file) = stats.file.get() {
                let _ = match stats.filed.files.count() {
                    0 => write!(text, " to {file}"),
                    number => write!(text, " up to {file}, file {number} of its series"),
                };
            }
            list(&mut text, sink_counts(stats, status));
            list(&mut text, status.counts.iter().copied());
            text += &stats.nulls.summary();
            if self.clock != Pacing::Virtual {
                let worst = millis(Span(stats.max_delay.load(Relaxed)));
                let _ = write!(text, "; worst delay {worst}, bound {}", millis(plan.delay_bound));
            }
            text.push('\n');
        }
        shared.reporters().for_each(|reporter| text += &reporter.summary());
        plan.requirements.iter().for_each(|requirements| requirements.summarise(&mut text));
        if let count @ 1.. = shared.hand_overs().count() {
            let _ = writeln!(text, "  handed over {count} ×");
        }
        // The counts of a source that a hand-over has changed may be of two rates.
        let is_steady =
            |name| shared.hand_overs().all(|hand_over| hand_over.fresh.iter().all(|fresh| fresh != name));
        let steady = shared.sources().filter(|(plan, _)| is_steady(plan.name));
        for note in steady.filter_map(|(plan, stats)| off_rate(plan, stats)) {
            let _ = writeln!(text, "  warning: {note}");
        }
        for (plan, stats) in shared.sources().filter(|(_, stats)| stats.unreadable.count() > 0) {
            let _ = writeln!(
                text,
                "  warning: the recording of `{}` has NULL for {} that no sink needs; with prune = false in the \
                 source, a run names the first",
                plan.name,
                Count(stats.unreadable.count(), "unreadable cell")
            );
        }
        for breach in &self.breaches {
            let _ = writeln!(text, "  breach at {breach}");
        }
        for warning in breaches::warnings(shared).iter().filter(|_| self.clock == Pacing::RealTime) {
            let _ = writeln!(text, "  warning at {warning}");
        }
        let omissions = omissions::all(shared);
        let warnings = self.sources.iter().chain(&self.sinks).flat_map(|status| &status.warnings).cloned();
        for remark in omissions.iter().filter_map(omissions::message).chain(warnings) {
            let _ = writeln!(text, "warning: {remark}");
        }
        for message in self.losses.iter().chain(&self.failures) {
            let _ = writeln!(text, "error: {message}");
        }
        text
    }

    pub fn json(&self, with_traces: bool) -> Vec<u8> {
        let (shared, plan) = (self.shared, self.shared.plan);
        let mut json = Json::default();
        json.object(|json| {
            json.key("format").count(FORMAT);
            json.key("plan").text(plan.name);
            json.key("query").text(plan.query);
            json.key("pid").count(std::process::id().into());
            json.key("running").truth(self.stop == Stop::Running);
            json.key("exit_code").count(self.exit_code().into());
            // Python must not take the results of a part of its tables for those of all.
            if cfg!(feature = "tables") && crate::sys::is_interrupted() {
                json.key("interrupted").truth(true);
            }
            if self.clock != Pacing::Virtual {
                json.key("elapsed_s").seconds(shared.elapsed().max(Span::ZERO));
                self.stopped_by().into_iter().for_each(|cause| json.key("stopped_by").text(cause));
            }
            json.key("replay").truth(matches!(self.clock, Pacing::Virtual | Pacing::Rehearsed));
            json.key("realtime").truth(self.clock == Pacing::RealTime);
            json.key("costs").text(plan.assumptions.costs);
            let broken_assumptions =
                shared.conditions.get().into_iter().flat_map(|conditions| &conditions.broken_assumptions);
            json.key("broken_assumptions")
                .array(broken_assumptions, |json, assumption| json.text(assumption));
            json.key("processor").text(machine::processor());
            json.key("simd").text(shared.simd.name());
            if shared.params.get().is_none() {
                json.key("params").object(|json| write_params(json, plan.params));
            }
            shared.reporters().for_each(|reporter| reporter.write(json));
            json.key("sources").object(|json| {
                for ((plan, stats), status) in shared.sources().zip(&self.sources) {
                    json.key(plan.name).object(|json| {
                        json.key("read").count(rows_read(stats));
                        write_counts(json, &source_counts(stats, status));
                        stats.nulls.write(json);
                        observed(json, stats);
                        write_status(json, status);
                        if let Some(file) = stats.recording.file.get() {
                            json.key("recording").text(&file);
                            json.key("unreadable").count(stats.unreadable.count());
                        }
                        if let Some(folder) = stats.history.file.get() {
                            json.key("history").object(|json| retained(json, &folder, &stats.history));
                        }
                    });
                }
            });
            json.key("sinks").object(|json| {
                for ((plan, stats), status) in shared.sinks().zip(&self.sinks) {
                    json.key(plan.name).object(|json| {
                        json.key("written").count(stats.written.count());
                        write_counts(json, &sink_counts(stats, status));
                        write_status(json, status);
                        stats.nulls.write(json);
                        json.key("max_delay_s").seconds(Span(stats.max_delay.load(Relaxed)));
                        json.key("recent_max_delay_s").seconds(Span(stats.recent_max_delay.load(Relaxed)));
                        if !shared.plan.replay_only {
                            json.key("delay_bound_s").seconds(plan.delay_bound);
                        }
                        json.key("delay_sum_s").seconds(Span(stats.delays.sum.load(Relaxed)));
                        json.key("delays").array(stats.delays.buckets(), |json, (limit, count)| {
                            json.line([limit.seconds(), count as f64], Json::number);
                        });
                        if let Some(file) = stats.file.get() {
                            json.key("path").text(&file);
                        }
                        json.key("files").count(stats.filed.files.count());
                        if let Some(start) = stats.filed.start.get() {
                            json.key("start").text(&start);
                        }
                    });
                }
            });
            if let Some(requirements) = plan.requirements {
                json.key("requirements").object(|json| requirements.write(json));
            }
            json.key("tasks").objects(shared.tasks(), |json, (plan, stats)| {
                json.key("name").text(plan.name);
                json.key("max_response_s").seconds(Span(stats.max_response.load(Relaxed)));
                json.key("allocations").count(stats.allocations.load(Relaxed));
                json.key("page_faults").count(stats.page_faults.load(Relaxed));
            });
            json.key("breaches").objects(&self.breaches, |json, breach| breach.write(json));
            json.key("warnings").objects(breaches::warnings(shared), |json, warning| warning.write(json));
            json.key("omissions").objects(&omissions::all(shared), omissions::write);
            json.key("hand_overs").objects(shared.hand_overs(), |json, hand_over| hand_over.write(json));
            json.key("refused_hand_overs").count(shared.refusals.count());
            if let Some(why) = shared.refusal.get() {
                json.key("refusal").text(&why);
            }
            json.key("errors")
                .array(self.losses.iter().chain(&self.failures), |json, message| json.text(message));
            plan.tuning.iter().for_each(|tuning| tuning.write(json));
            json.key("bounds").raw(plan.bounds);
            json.key("history").object(|json| shared.repository().write_history(shared, json));
            if parts::MONITOR && with_traces {
                shared.write_traces(json.key("traces"));
            }
        });
        json.finish()
    }
}
