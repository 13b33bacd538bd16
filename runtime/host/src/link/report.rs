//! What the report says of any link. A connector adds its own counts and lines.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Span;
use qsc_formats::time::seconds;

use super::stats::LinkStats;
use super::step::READER_LAG;
use crate::console::{Count, log};
use crate::plan::SourcePlan;
use crate::report::no_row_was_read;
use crate::run::Run;
use crate::snapshot::Snapshot;
use crate::stats::{ConnectorStats, Counter, SourceStats, Status};

/// Adds those to the status of a link.
type Describe = Box<dyn Fn(&LinkStats, &mut Status) + Sync>;

struct Attached {
    link: LinkStats,
    owner: &'static str,
    /// Of a source, with the breach that its `dropped` are.
    source: Option<(&'static SourcePlan, &'static SourceStats, &'static str)>,
    describe: Describe,
}

impl ConnectorStats for Attached {
    fn status(&self) -> Status {
        let mut status = Status { lost: self.link.unsent.count(), ..Status::default() };
        self.source
            .into_iter()
            .for_each(|(plan, stats, _)| self.link.describe_source(plan, stats, &mut status));
        (self.describe)(&self.link, &mut status);
        status
    }

    fn overruns(&self) -> Option<(&'static str, &Counter)> {
        self.source.map(|(.., kind)| (kind, &self.link.dropped))
    }

    fn pass(&self, snapshot: &mut Snapshot) {
        self.link.pass(snapshot, if self.source.is_some() { "inlet" } else { "destination" }, self.owner);
    }
}

impl LinkStats {
    /// Those of the source `index`, whose peer is called `name`. What it has dropped is a breach of the kind `overrun`.
    pub fn of_source(
        run: &mut Run,
        index: usize,
        (name, overrun): (String, &'static str),
        describe: Describe,
    ) -> &'static Self {
        let (plan, stats) = (&run.shared.plan.sources[index], &run.shared.sources[index]);
        stats.file.set(name.clone());
        let (link, source) = (Self::new(name), Some((plan, stats, overrun)));
        &run.attach(&stats.connector, Attached { link, owner: plan.name, source, describe }).link
    }

    pub fn of_sink(run: &mut Run, index: usize, name: String, describe: Describe) -> &'static Self {
        let (owner, stats) = (run.shared.plan.sinks[index].name, &run.shared.sinks[index]);
        stats.file.set(name.clone());
        &run.attach(&stats.connector, Attached { link: Self::new(name), owner, source: None, describe }).link
    }

    /// Puts the counts of a source of messages ahead of those in `status`.
    pub fn count_messages(&self, status: &mut Status) {
        let counts = [
            ("messages", &self.messages),
            ("malformed", &self.malformed),
            ("before_start", &self.before_start),
        ];
        status.counts.splice(..0, counts.map(|(key, counter)| (key, counter.count())));
    }

    /// Notes whether its device is there, and tells of a change.
    pub fn note_presence(&self, is_there: bool) {
        let was_there = self.is_connected.swap(is_there, Relaxed);
        if was_there && !is_there {
            self.outages.add(1, 0);
            log(&format!("warning: {}: it has gone; the run goes on, and waits for it", self.name));
        } else if self.has_connected.fetch_or(is_there, Relaxed) && is_there && !was_there {
            log(&format!("note: {}: it is back", self.name));
        }
    }

    /// What the report says of that, for the source or sink `name`.
    pub fn describe_presence(&self, name: &str, status: &mut Status) {
        let outages = Count(self.outages.count(), "outage");
        status.counts.push(("outages", outages.0));
        status.is_connected = Some(self.is_connected.load(Relaxed));
        status.warnings.extend(
            (outages.0 > 0).then(|| format!("{}: {outages}, in which `{name}` was cut off", self.name)),
        );
    }

    /// The line about the rows of the sink `name` that did not leave, and `why`.
    pub fn unsent_rows(&self, name: &str, why: Option<String>) -> Option<String> {
        let (rows, why) = (Count(self.unsent.count(), "row"), why.unwrap_or_default());
        (rows.0 > 0).then(|| format!("{}: {rows} of the sink `{name}` lost, since {why}", self.name))
    }

    /// Why a source lacks tuples, each with the key that would keep them.
    pub(super) fn describe_source(&self, plan: &SourcePlan, stats: &SourceStats, status: &mut Status) {
        let (name, place, Status { counts, warnings, losses, .. }) = (plan.name, &self.name, status);
        losses.extend(no_row_was_read(
            stats,
            [self.malformed.count() + self.preamble.count(), self.before_start.count()],
        ));
        if let Some(why) = self.first_error.get() {
            let (count, first) = (self.malformed.count(), self.malformed.first());
            let what = format!("{place}: {count} malformed and skipped, the first in message {first}: {why}");
            match plan.dialect.skips_bad_rows {
                true => warnings.push(what),
                false => losses.push(format!(
                    "{what}. If such rows are expected, give the source `{name}` on_bad_row = \"skip\""
                )),
            }
        }
        if let count @ 1.. = stats.late.count() {
            let [slowest, behind] = [&self.slowest, &stats.worst_lateness].map(|most| most.load(Relaxed));
            let rounded =
                |nanos: i64| seconds(Span((nanos / 1_000_000).saturating_add(1).saturating_mul(1_000_000)));
            let keys = [("link_delay", slowest), ("disorder", behind)].into_iter().filter(|key| key.1 > 0);
            let keys: Vec<String> =
                keys.map(|(key, nanos)| format!("{key} = \"{} s\"", rounded(nanos))).collect();
            let fix = if slowest > 86_400_000_000_000 {
                "its times have to be Unix time, so check the sender's clock, and the `unit` and `offset`"
                    .into()
            } else {
                format!("to keep them, give the source `{name}` {}", keys.join(" and "))
            };
            let first = stats.late.first();
            let tuples = Count(count, "late tuple");
            losses.push(format!("{place}: {tuples} dropped, the first in message {first}; {fix}"));
        }
        if let count @ 1.. = stats.lost.count() {
            let tuples = Count(count, "tuple");
            losses.push(format!(
                "{place}: {tuples} lost, since more than {} came within `disorder`; to keep them, raise \
             `burst` or `rate` of the source `{name}`",
                plan.reorder_capacity
            ));
        }
        let (count, furthest) = self.restamps();
        counts.push(("restamped", count));
        if furthest > READER_LAG {
            let (tuples, furthest) = (Count(count, "tuple"), seconds(furthest));
            warnings.push(format!("{place}: {tuples} restamped by up to {furthest} s, after a stall or a step of the system's clock"));
        }
    }
}
