//! Snapshot, landmark and sliding windows.

use std::path::Path;

use qsc_formats::Epoch;
use qsc_formats::archive::{EARLIEST, Entry, NEVER};
use qsc_formats::cell::decimal;
use qsc_formats::time::iso;

use super::{Failure, Fetch, Part, open, runs};
use crate::units::{self, Span};

#[derive(Clone, Copy, Debug)]
pub struct Instant {
    pub nanos: i64,
    pub is_date: bool,
}

impl std::str::FromStr for Instant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let seconds = decimal::decimal(text, 9).or(units::span(text).ok().map(|span| span.0));
        let date = iso::scan_date_time(text.as_bytes(), b'\n', 0).filter(|&(_, length)| length == text.len());
        let instant = seconds.map(|nanos| Self { nanos, is_date: false });
        (instant.or(date.map(|(nanos, _)| Self { nanos, is_date: true }))).ok_or(
            "write seconds such as 12.5, a time such as 90min, or a date-time such as 2025-03-04T07:00:00Z",
        )
    }
}

pub struct Window {
    pub from: Option<Instant>,
    pub to: Option<Instant>,
    pub last: Option<Span>,
    pub run: Option<u64>,
}

/// Without a beginning, it has that of what is kept. The end is excluded.
pub(super) type Times = (Option<i64>, i64);

impl Window {
    /// The segments of the runs that it lies in, and its times.
    pub(super) fn resolve(&self, folder: &Path, entries: &[Entry]) -> Result<(Vec<Entry>, Times), Failure> {
        let latest = match self.run {
            Some(run) => entries.iter().rfind(|entry| entry.head.run == run),
            None => entries.iter().rfind(|entry| entry.has_begun).or(entries.last()),
        };
        let latest = latest.ok_or_else(|| {
            format!("{} has no such run, or no longer; --list shows its runs", folder.display())
        })?;
        // Relative time begins anew with each run.
        let is_relative = latest.head.epoch == Epoch::Relative;
        if is_relative && self.from.iter().chain(&self.to).any(|instant| instant.is_date) {
            return Err(format!("{} has no date-times; give the seconds of its `time`", latest.head.title()));
        }
        let is_wanted = |entry: &&Entry| {
            entry.head.run == latest.head.run
                || !is_relative
                    && self.run.is_none()
                    && entry.head.epoch != Epoch::Relative
                    && entry.has_begun
        };
        let wanted: Vec<Entry> = entries.iter().filter(is_wanted).cloned().collect();
        let times = match self.last {
            Some(span) => {
                let now = runs::run_end(folder, latest)?.map_or(EARLIEST, |run_end| run_end.progress);
                (Some(now.saturating_sub(span.0)), now.saturating_add(1))
            }
            None => (self.from.map(|from| from.nanos), self.to.map_or(NEVER, |to| to.nanos)),
        };
        if times.0.is_some_and(|from| from > times.1) {
            return Err("--from is later than --to".into());
        }
        Ok((wanted, times))
    }
}

impl Fetch<'_, '_> {
    pub(super) fn window(&mut self, wanted: &[Entry], (from, to): Times) -> Result<(), Failure> {
        // How far the runs so far reach.
        let (part, mut covered) = (Part { times: from.unwrap_or(EARLIEST)..to, sequence: 0 }, None);
        for run in wanted.chunk_by(|a, b| a.head.run == b.head.run) {
            let first = run.iter().rposition(|entry| entry.head.from <= part.times.start).unwrap_or(0);
            let Some(mut reader) = open(&self.folder, &run[first..])? else {
                let remark = format!("run {} was overwritten while it was read", run[0].head.run);
                self.fetched.missing.push(remark);
                continue;
            };
            let (head, start) = (&reader.segment.head, runs::start(&self.folder, reader.segment.place)?);
            let is_oldest = head.run == self.entries[0].head.run;
            let is_overwritten =
                head.sequence > 0 && (head.from != EARLIEST || is_oldest && head.epoch != Epoch::Relative);
            let lacking = covered.map_or(from, |covered: i64| Some(covered.max(part.times.start)));
            if lacking.map_or(to <= start, |lacking| lacking < start.min(to)) {
                let until = head.epoch.spell(start);
                self.fetched.missing.extend(match covered {
                    _ if is_overwritten => Some(format!("what came before {until} has been overwritten")),
                    Some(covered) => {
                        Some(format!("no run was keeping it from {} to {until}", head.epoch.spell(covered)))
                    }
                    None => None,
                });
            }
            covered.filter(|&covered| covered < start).inspect(|&covered| self.rows.hole(covered));
            let (_, progress, _) = self.walk(&mut reader, &part)?;
            covered = covered.max(Some(progress).filter(|&progress| progress != EARLIEST));
        }
        Ok(())
    }
}
