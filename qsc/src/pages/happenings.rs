//! What has happened in a live run, the latest first, and why it has ended.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::figures::{Badge, Level, clock, count, name, time, value};
use super::measured;
use crate::run_report::{Breach, Run};
use crate::scope::{Change, Scope, Stream, What};
use crate::sort::Sort;

/// So many are in sight, and so many are listed.
const LISTED: [usize; 2] = [5, 100];

/// How a process has gone that gave no last report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    Signal(i32),
    Exit(i32),
    Unknown,
}

/// For each kind of breach and its place, its count and the time at which that was first seen.
pub type Noticed = BTreeMap<(String, String), (u64, f64)>;

/// A sentence, and its level. `run` is the last that was heard of it.
pub fn ending(run: &Run, death: Death) -> (String, Level) {
    let breaches = || Vec::from_iter(run.breaches().map(measured::called)).join(", ");
    let cause = match (run.stopped_by.as_deref(), death) {
        (Some("breach"), _) => {
            format!("The run was stopped by a breach, as on_breach = \"stop\" asks: {}", breaches())
        }
        (Some("signal"), _) => "The run was asked to stop, by Ctrl-C or SIGTERM".into(),
        (Some("duration"), _) => "The run has lasted its --duration".into(),
        (Some("end_of_input"), _) => "The run has come to the end of its input".into(),
        (Some(_), _) => "The run has failed".into(),
        (None, death) => {
            let how = match death {
                Death::Signal(libc::SIGKILL) => {
                    "was killed by SIGKILL, as `kill -9` and the out-of-memory killer send it".into()
                }
                Death::Signal(signal) => {
                    let called = signal_hook::low_level::signal_name(signal).map(String::from);
                    format!("was killed by {}", called.unwrap_or_else(|| format!("signal {signal}")))
                }
                Death::Exit(code) => format!("has failed with exit code {code}"),
                Death::Unknown => "was killed, or has crashed".to_owned(),
            };
            return (
                format!("The run {how}. It gave no last report, so its latest results may be lost."),
                Level::Bad,
            );
        }
    };
    let errors = run.errors.iter().filter(|error| !error.starts_with("stopped at a breach"));
    let errors = String::from_iter(errors.map(|error| format!(" Error: {error}.")));
    let level = if run.exit_code == 0 { Level::Plain } else { Level::Bad };
    (name(&format!("{cause}.{errors} Its exit code is {}.", run.exit_code)), level)
}

struct Happening {
    at: f64,
    badge: Badge,
    what: String,
    detail: String,
}

fn of_stream(stream: &Stream, Change { at, what }: &Change) -> Option<Happening> {
    let of = &stream.about.name;
    let (text, level, what, detail) = match what {
        What::Alarm { key, is_on: true } => ("alarm", Level::Bad, format!("{of} came on"), key.clone()),
        What::Alarm { key, is_on: false } => ("alarm", Level::Good, format!("{of} went off"), key.clone()),
        What::State { from, to } => {
            ("state", Level::Plain, format!("{of} entered {to}"), format!("from {}", from.as_ref()?))
        }
        What::Violation(tuple) => {
            let values = stream
                .about
                .columns
                .iter()
                .zip(stream.values(tuple)?)
                .filter(|(column, _)| column.is_computed);
            let values = values
                .map(|(column, datum)| format!("{} = {}", column.name, value(datum, column.unit.as_deref())));
            ("require", Level::Bad, format!("{of} was violated"), Vec::from_iter(values).join(", "))
        }
    };
    Some(Happening { at: *at, badge: Badge { text, level }, what, detail })
}

pub fn view(run: &Run, scope: &Scope, noticed: &Noticed, end: Option<Level>, now: f64) -> Value {
    let mut all = Vec::new();
    let mut add = |at, text, level, what, detail| {
        all.push(Happening { at, badge: Badge { text, level }, what, detail })
    };
    end.into_iter()
        .for_each(|level| add(f64::INFINITY, "end", level, "the run has ended".into(), String::new()));
    // A line for each kind, so that breaches which go on leave room for the rest.
    let mut kinds: BTreeMap<&str, Vec<&Breach>> = BTreeMap::new();
    run.breaches.iter().for_each(|breach| kinds.entry(&breach.kind).or_default().push(breach));
    for (kind, breaches) in kinds {
        let seen =
            |it: &Breach| noticed.get(&(it.kind.clone(), it.at.clone())).map_or(now, |noticed| noticed.1);
        let latest = breaches.iter().map(|it| it.last_s.unwrap_or_else(|| seen(it))).fold(0.0, f64::max);
        let level = if breaches.iter().any(|it| it.recent > 0) { Level::Bad } else { Level::Plain };
        let places = Vec::from_iter(breaches.iter().map(|it| &*it.at)).join(", ");
        let times = count(breaches.iter().map(|it| it.count).fold(0, u64::saturating_add));
        add(
            latest,
            "breach",
            level,
            format!("{} at {places}", kind.replace('_', " ")),
            format!("{times} × so far"),
        );
    }
    for hand_over in &run.hand_overs {
        let pause = format!("after a pause of {}", time(hand_over.pause_s));
        add(hand_over.at_s, "adapted", Level::Good, "another executable took over".into(), pause);
    }
    for change in &run.changes {
        if let Some(at) = change.time_s.and_then(|timestamp| scope.seconds_into_run(timestamp, now)) {
            add(at, "set", Level::Plain, measured::settings(change), format!("by {}", change.by));
        }
    }
    for stream in &scope.streams {
        all.extend(
            stream.changes.iter().rev().take(LISTED[1]).filter_map(|change| of_stream(stream, change)),
        );
    }
    all.order_by(|a, b| b.at.total_cmp(&a.at));
    let item = |Happening { at, badge, what, detail }: &Happening| {
        let at = if at.is_finite() { *at } else { now };
        json!({ "at": at, "clock": clock(at.max(0.0)), "badge": badge, "what": name(what), "detail": name(detail) })
    };
    let mut items = all.iter().take(LISTED[1]).map(item);
    json!({ "latest": Vec::from_iter(items.by_ref().take(LISTED[0])), "earlier": Vec::from_iter(items) })
}
