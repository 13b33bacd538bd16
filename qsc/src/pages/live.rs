//! The page of `qsc monitor`, and what it remembers from one reading of an executable to the next.

use std::collections::{BTreeMap, VecDeque};

use serde_json::json;

pub use super::happenings::Death;
pub use super::signals::{Choice, Window};

use super::charts::{self, Delay};
use super::figures::{Badge, Level, clock, name};
use super::graph::Graph;
use super::happenings::{self, Noticed};
use super::usage::Usage;
use super::{health, measured, signals, templates};
use crate::run_report::{Run, Sink};
use crate::scope::{self, Scope};

/// The seconds of delays that are kept.
const KEPT_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reachability {
    Answering,
    /// Its process is there, but stopped, draining or too busy.
    Silent,
    /// A last report says more than the death does.
    Ended(Death),
}

pub struct Live {
    pub run: Run,
    pub scope: Scope,
    pub contact: Reachability,
    /// That of the run before, if this is a restart.
    pub earlier_ending: Option<(String, Level)>,
    delays: BTreeMap<String, VecDeque<Delay>>,
    noticed: Noticed,
}

/// The frame that asks for [`Live::view`]. Only scripts with this `nonce` run in it.
pub fn page(nonce: &str) -> String {
    templates::page(templates::Page::Monitor, json!({ "name": "Monitor", "nonce": nonce }))
}

/// The mean of the delays that `now` has counted since `before`.
fn mean(before: Option<&Sink>, now: &Sink) -> Option<f64> {
    let before = before.filter(|before| before.batches() <= now.batches());
    let batches = now.batches() - before.map_or(0.0, Sink::batches);
    let sum = now.delay_sum_s? - before.and_then(|before| before.delay_sum_s).unwrap_or(0.0);
    (batches > 0.0 && sum >= 0.0).then(|| sum / batches)
}

impl Live {
    pub fn new(run: Run) -> Self {
        let (scope, earlier_ending, delays, noticed) = Default::default();
        let mut live = Self { run, scope, contact: Reachability::Answering, earlier_ending, delays, noticed };
        live.remember(None);
        live
    }

    pub fn update(&mut self, run: Run) {
        let before = std::mem::replace(&mut self.run, run);
        self.contact = Reachability::Answering;
        self.remember(Some(&before));
    }

    fn remember(&mut self, before: Option<&Run>) {
        let (run, at) = (&self.run, self.run.elapsed_s.unwrap_or(0.0));
        for breach in &run.breaches {
            let noticed = self.noticed.entry((breach.kind.clone(), breach.at.clone())).or_default();
            *noticed = if noticed.0 == breach.count { *noticed } else { (breach.count, at) };
        }
        self.delays.retain(|sink, _| run.sinks.contains_key(sink));
        for (sink, planned) in run.bounds.sinks_in_order() {
            let Some(now) = run.sinks.get(sink) else { continue };
            let mean = mean(before.and_then(|before| before.sinks.get(sink)), now);
            let points = self.delays.entry(sink.into()).or_default();
            points.retain(|point| (at - KEPT_SECONDS..at).contains(&point.at));
            points.push_back(Delay { at, mean, worst: now.recent_worst(), bound: planned.delay_s });
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.contact, Reachability::Ended(_))
    }

    /// Why it has ended, if it has.
    pub fn ending(&self) -> Option<(String, Level)> {
        let Reachability::Ended(death) = self.contact else { return None };
        Some(happenings::ending(&self.run, death))
    }

    /// The seconds of the run, `age` seconds after the latest reading.
    fn now(&self, age: f64) -> f64 {
        let read = self.run.elapsed_s.unwrap_or(0.0);
        match self.contact {
            Reachability::Answering => read + age,
            _ if !self.run.running => read,
            _ => self.scope.streams.iter().filter_map(|stream| stream.last).fold(read, f64::max),
        }
    }

    /// What stands above everything else.
    fn notice(&self) -> Option<(String, Level)> {
        let silence = "The executable does not answer: its process is stopped, or far behind. This is what it last showed.";
        let earlier = self.earlier_ending.as_ref().filter(|(_, level)| *level == Level::Bad);
        match self.contact {
            Reachability::Answering => {
                earlier.map(|(why, _)| (format!("This is a restart. Before it: {why}"), Level::Near))
            }
            Reachability::Silent => Some((silence.into(), Level::Bad)),
            Reachability::Ended(_) => self.ending(),
        }
    }

    pub fn chart(&self, choice: &Choice, window: Window, age: f64) -> Vec<u8> {
        signals::chart(&self.scope, choice, window, self.now(age))
    }

    /// All that the page shows but for the lines of signals, as JSON. `parts` is HTML, by the ID of the element that it fills.
    pub fn view(&self, search: &str, age: f64) -> String {
        let (run, scope, usages, now) = (&self.run, &self.scope, Usage::of(&self.run), self.now(age));
        let end = self.ending().map(|(_, level)| level);
        let is_answering = self.contact == Reachability::Answering;
        // A run that gave no last report may have had any breach since the one before.
        let is_known = is_answering || !run.running || run.is_breached();
        let status = json!({
            "name": name(&run.plan),
            "pid": run.pid,
            "elapsed": clock(now),
            "processor": name(&run.processor),
            "verdict": is_known.then(|| measured::verdict(run)),
            "is_answering": is_answering,
            "contact": match end {
                Some(level) => Badge { text: "The run has ended", level },
                None if is_answering => Badge { text: "Live", level: Level::Good },
                None => Badge { text: "Not answering", level: Level::Bad },
            },
        });
        let sinks = run.bounds.sinks_in_order();
        let delays = sinks.filter_map(|(sink, _)| Some(charts::delay(sink, self.delays.get(sink)?.iter())));
        let notice = self.notice().map(|(text, level)| json!({ "text": text, "level": level }));
        let health = health::view(run, scope, now);
        let view = json!({
            "name": name(&run.plan),
            "pid": run.pid,
            "now": now,
            "kept": scope::SECONDS,
            "is_live": is_answering,
            "is_current": is_answering || !run.running,
            "is_well": health["level"] != "bad",
            "parts": {
                "status": templates::fragment("status", &status),
                "notice": templates::fragment("notice", &json!(notice)),
                "health": templates::fragment("health", &health),
                "happenings": templates::fragment("happenings", &happenings::view(run, scope, &self.noticed, end, now)),
                "found": templates::fragment("found", &signals::found(scope, search)),
                "tiles": templates::fragment("tiles", &json!(measured::tiles(run, &usages))),
                "events": templates::fragment("events", &measured::events(run)),
                "steps": templates::fragment("steps", &measured::steps(&run.bounds, Some((run, &usages)))),
            },
            "graph": Graph::new(&run.bounds, Some(run)),
            "timing": charts::resources(&run.bounds, &usages).into_iter().chain(delays).collect::<Vec<_>>(),
            "suggested": signals::suggested(scope),
            "alarms": health::bands(scope, now),
            "hand_overs": run.hand_overs.iter().map(|hand_over| hand_over.at_s).collect::<Vec<_>>(),
        });
        view.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_of_new_delays_and_survives_counters_that_start_anew() {
        let sink = |batches: f64, sum: f64| Sink {
            written: 0,
            lost: 0,
            connected: None,
            spooled: None,
            max_delay_s: None,
            recent_max_delay_s: None,
            delay_sum_s: Some(sum),
            delays: vec![(9.0, batches)],
        };
        assert_eq!(mean(Some(&sink(4.0, 4.0)), &sink(6.0, 10.0)), Some(3.0));
        assert_eq!(mean(Some(&sink(4.0, 4.0)), &sink(4.0, 4.0)), None);
        assert_eq!(mean(Some(&sink(4.0, 4.0)), &sink(2.0, 1.0)), Some(0.5));
    }
}
