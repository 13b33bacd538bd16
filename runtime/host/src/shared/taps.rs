//! What the rings of a live run have held lately. No real-time thread takes part.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ring::{Place, Seen};
use qsc_core::{Direction, State, Tape, Time};
use qsc_formats::json::Json;

use super::Shared;
use crate::parts;
use crate::plan::{Numbers, StepPlan, Trace};
use crate::snapshot::Snapshot;
use crate::stats::StepStats;

/// The most values of one trace, beyond its latest row.
const TRACED_VALUES: usize = 4096;

/// As `Tap::look`. It is for a run whose steps have their states.
pub fn look(step: &StepPlan, place: &mut Place, latest: usize, saved: &mut Vec<u8>) -> Seen {
    // SAFETY: once a step has its state, it writes its ring only in its turns.
    step.tap.as_ref().map_or_else(Seen::default, |tap| unsafe { tap.look(place, latest, saved) })
}

/// Up to so many of the `latest` tuples of a step, or else the last from before a hand-over; and their number.
fn recent((step, stats): (&StepPlan, &StepStats), latest: usize) -> (Vec<u8>, usize) {
    let (mut place, mut saved, mut count) = (Place::default(), Vec::new(), 0);
    // A turn that is under way has to end first.
    for _ in 0..100 {
        let seen = look(step, &mut place, latest, &mut saved);
        count += seen.given;
        if count >= latest || seen.is_all {
            break;
        }
        std::thread::yield_now();
    }
    stats.inherited.get().filter(|_| count == 0).map_or((saved, count), |saved| (saved.clone(), 1))
}

impl Shared {
    /// Saves or loads the last tuple of each step. An alarm that is on gives no other until it changes.
    pub fn pass_latest(&self, snapshot: &mut Snapshot) {
        for (step, stats) in self.steps().filter(|(step, _)| parts::MONITOR && step.tap.is_some()) {
            let mut saved = if snapshot.is_read() { Vec::new() } else { recent((step, stats), 1).0 };
            snapshot.pass((&format!("latest {}", step.key), step.name), &mut |tape| saved.pass(tape));
            if !saved.is_empty() {
                let _ = stats.inherited.set(saved);
            }
        }
    }

    /// The key `traces` of a report.
    pub fn write_traces(&self, json: &mut Json) {
        json.objects(0..self.sources.len() + self.sinks.len(), |json, index| {
            match self.plan.sources.get(index) {
                Some(it) => {
                    self.write_trace(json, ["source", it.name], &Vec::from_iter(it.carried()), &it.trace);
                }
                None => {
                    let index = index - self.sources.len();
                    let it = &self.plan.sinks[index];
                    let numbers = self.write_trace(json, ["sink", it.name], it.columns, &it.trace);
                    self.write_latest(json, index, &numbers);
                }
            }
        });
    }

    fn write_trace(
        &self,
        json: &mut Json,
        [section, name]: [&str; 2],
        columns: &[&str],
        trace: &Option<Trace>,
    ) -> Numbers {
        json.key("section").text(section);
        json.key("name").text(name);
        json.key("columns").line(columns.iter().copied(), Json::text);
        let mut numbers = Numbers::default();
        if let Some(trace) = trace
            && let Some(step) = self.steps().nth(trace.step)
        {
            let (mut saved, count) = recent(step, 1 + TRACED_VALUES / (1 + columns.len()));
            let mut tape = Tape::new(Direction::Load, &mut saved, Time::MIN);
            (0..count).for_each(|_| (trace.numbers)(&mut tape, &mut numbers));
        }
        let rows = numbers.0.chunks(1 + columns.len());
        json.key("rows").array(rows, |json, row| json.line(row.iter().copied(), Json::number));
        numbers
    }

    /// What the gauges of the sink `index` are made of: the last row of `numbers`, unless its connector has one for each key.
    fn write_latest(&self, json: &mut Json, index: usize, numbers: &Numbers) {
        let (plan, end) = (&self.plan.sinks[index], numbers.0.len());
        if self.sinks[index].has_ended.load(Relaxed) {
            return;
        } else if !self.sinks[index].connector.get().is_some_and(|connector| connector.write_latest(json)) {
            json.key("latest").objects(end.checked_sub(1 + plan.columns.len()), |json, start| {
                json.key("time_s").number(numbers.0[start]);
                json.key("cells").line(start + 1..end, |json, place| json.text(&numbers.cell(place)));
            });
        }
        json.key("now_s").number((self.origin(plan.epoch) + self.elapsed_on(plan.clock)).seconds());
    }
}
