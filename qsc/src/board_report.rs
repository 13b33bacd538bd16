//! What firmware says of its run, as a summary and as JSON. `runtime/board/src/report.rs` writes it.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::admit::percent;
use crate::diagnostic::printable;
use crate::report::table::{aligned, titled};
use crate::units::{Bytes, Span};

/// The responses of a task, or the delays of a sink.
#[derive(Deserialize)]
struct Timing {
    name: String,
    count: u64,
    worst_ns: i64,
    bound_ns: i64,
    late: u64,
}

#[derive(Deserialize)]
struct Ring {
    name: String,
    peak: u64,
    capacity: u64,
}

#[derive(Deserialize)]
pub struct BoardReport {
    time_ns: i64,
    busy_ns: i64,
    has_ended: bool,
    has_breach: bool,
    stack_used: u64,
    stack_size: u64,
    tasks: Vec<Timing>,
    sinks: Vec<Timing>,
    rings: Vec<Ring>,
    /// Those of the library.
    counts: Map<String, Value>,
}

impl Timing {
    fn row(&self) -> Vec<String> {
        let worst = if self.count == 0 { "-".into() } else { Span(self.worst_ns).to_string() };
        vec![self.name.clone(), self.count.to_string(), worst, Span(self.bound_ns).to_string()]
    }

    fn json(&self, [count, time]: [&str; 2]) -> Value {
        json!({
            "name": self.name,
            count: self.count,
            format!("worst_{time}_s"): Span(self.worst_ns).seconds(),
            format!("{time}_bound_s"): Span(self.bound_ns).seconds(),
            "late": self.late,
        })
    }
}

impl BoardReport {
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn has_breach(&self) -> bool {
        self.has_breach
    }

    /// The share of the run in which a turn was under way.
    fn load(&self) -> f64 {
        self.busy_ns as f64 / self.time_ns.max(1) as f64
    }

    /// Each count that is not 0, with whether it is a breach and what it counts.
    fn counted(&self) -> impl Iterator<Item = (bool, String)> {
        qsc_bare::Counts::FIELDS.iter().enumerate().filter_map(|(index, &[name, about])| {
            let count = self.counts.get(name)?.as_u64().filter(|&count| count > 0)?;
            Some((index < qsc_bare::Counts::BREACHES, format!("{name} = {count}:{about}")))
        })
    }

    pub fn breaches(&self) -> Vec<String> {
        let late = |timings: &[Timing], kind: &str, what: &str| {
            let late = timings.iter().filter(|timing| timing.late > 0).map(|timing| {
                let (name, worst, bound) =
                    (printable(&timing.name), Span(timing.worst_ns), Span(timing.bound_ns));
                format!(
                    "{kind} `{name}` had a {what} of {worst}, but its bound is {bound}; late: {}",
                    timing.late
                )
            });
            Vec::from_iter(late)
        };
        let counted = self.counted().filter_map(|(is_breach, text)| is_breach.then_some(text));
        [late(&self.sinks, "sink", "delay"), late(&self.tasks, "task", "response"), counted.collect()]
            .concat()
    }

    pub fn summary(&self) -> String {
        let fullest = self.rings.iter().max_by_key(|ring| 1000 * ring.peak / ring.capacity.max(1));
        let mut facts = vec![
            ["load".into(), percent(self.load())],
            ["stack".into(), format!("{} of {}", Bytes(self.stack_used), Bytes(self.stack_size))],
        ];
        facts.extend(fullest.map(|Ring { name, peak, capacity }| {
            ["rings".into(), format!("the fullest, `{name}`, held {peak} of {capacity} tuples")]
        }));
        facts.extend(
            self.counted().filter(|(is_breach, _)| !is_breach).map(|(_, text)| ["count".into(), text]),
        );
        facts.extend(self.breaches().into_iter().map(|text| ["breach".into(), text]));
        facts.extend((!self.has_breach).then(|| ["counts".into(), "nothing was lost or late".into()]));
        let sinks = titled(["sink", "rows", "worst delay", "bound"], self.sinks.iter().map(Timing::row));
        let tasks = titled(["task", "turns", "worst response", "bound"], self.tasks.iter().map(Timing::row));
        [sinks, tasks, aligned(&Vec::from_iter(facts.into_iter().map(Vec::from)))].join("\n")
    }

    pub fn json(&self, plan: &str, cycles_per_instruction: f64) -> Value {
        let ring = |ring: &Ring| json!({ "name": ring.name, "peak": ring.peak, "capacity": ring.capacity });
        json!({
            "format": 1,
            "plan": plan,
            "board": "mps2-an386",
            "cycles_per_instruction": cycles_per_instruction,
            "elapsed_s": Span(self.time_ns).seconds(),
            "load": self.load(),
            "breaches": self.breaches(),
            "sinks": Vec::from_iter(self.sinks.iter().map(|sink| sink.json(["rows", "delay"]))),
            "tasks": Vec::from_iter(self.tasks.iter().map(|task| task.json(["turns", "response"]))),
            "rings": Vec::from_iter(self.rings.iter().map(ring)),
            "counts": self.counts,
            "stack_bytes": self.stack_used,
            "stack_size_bytes": self.stack_size,
        })
    }
}
