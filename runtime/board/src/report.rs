//! What firmware measures of itself, and the line of JSON in which it says so.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use qsc_bare::Counts;
use qsc_core::atomic::{SharedI64, zero};
use qsc_core::spelling::push_string;
use qsc_core::{Span, Time};

use crate::{Clock, Outbox, Step, Task};

#[inline(never)]
fn load(number: &SharedI64) -> i64 {
    number.load(Relaxed)
}

#[inline(never)]
fn store(number: &SharedI64, value: i64) {
    number.store(value, Relaxed);
}

/// The responses of a task, or the delays of a sink. One priority records them.
pub struct Timing {
    name: &'static str,
    bound: Span,
    count: SharedI64,
    worst: SharedI64,
    /// How often the bound was exceeded.
    late: SharedI64,
    has_ended: AtomicBool,
}

impl Timing {
    pub const fn new(name: &'static str, bound: Span) -> Self {
        Self { name, bound, count: zero(), worst: zero(), late: zero(), has_ended: AtomicBool::new(false) }
    }

    /// Counts turns or rows, of which the slowest has taken `time`.
    #[inline(never)]
    pub fn record(&self, count: usize, time: Span) {
        store(&self.count, load(&self.count) + count as i64);
        if time > self.worst() {
            store(&self.worst, time.0);
        }
        if time > self.bound {
            store(&self.late, self.late() + 1);
        }
    }

    pub(crate) fn worst(&self) -> Span {
        Span(load(&self.worst))
    }

    pub(crate) fn late(&self) -> i64 {
        load(&self.late)
    }

    pub(crate) fn end(&self) {
        self.has_ended.store(true, Release);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Acquire)
    }
}

/// The most tuples that a ring has held.
pub struct Fill {
    name: &'static str,
    capacity: usize,
    peak: AtomicUsize,
}

impl Fill {
    pub const fn new(name: &'static str, capacity: usize) -> Self {
        Self { name, capacity, peak: AtomicUsize::new(0) }
    }

    pub(crate) fn record(&self, tuples: usize) {
        self.peak.store(self.peak.load(Relaxed).max(tuples), Relaxed);
    }
}

/// All that the board's code knows of a plan.
pub struct Firmware {
    pub clock: &'static Clock,
    pub tasks: &'static [&'static Task],
    pub sinks: &'static [&'static Timing],
    /// Each with the number of its UART, and the cycles of a bit there.
    pub outboxes: &'static [(&'static Outbox, usize, u32)],
}

struct Json<B>(B);

impl<B: Extend<u8>> Json<B> {
    #[inline(never)]
    fn raw(&mut self, text: &str) {
        self.0.extend(text.bytes());
    }

    #[inline(never)]
    fn key(&mut self, before: &str, key: &str) {
        self.raw(before);
        push_string(&mut self.0, key.as_bytes());
        self.raw(":");
    }

    #[inline(never)]
    fn number(&mut self, before: &str, key: &str, value: u64) {
        self.key(before, key);
        self.raw(itoa::Buffer::new().format(value));
    }

    fn truth(&mut self, key: &str, value: bool) {
        self.key(",", key);
        self.raw(if value { "true" } else { "false" });
    }

    /// Begins the object that has this `index` in a list.
    fn named(&mut self, index: usize, name: &str) {
        self.key(if index == 0 { "{" } else { ",{" }, "name");
        push_string(&mut self.0, name.as_bytes());
    }

    #[inline(never)]
    fn timing(&mut self, index: usize, timing: &Timing) {
        self.named(index, timing.name);
        self.number(",", "count", load(&timing.count) as u64);
        self.number(",", "worst_ns", timing.worst().0 as u64);
        self.number(",", "bound_ns", timing.bound.0 as u64);
        self.number(",", "late", timing.late() as u64);
        self.raw("}");
    }
}

impl Firmware {
    /// `counts` are those of the library.
    #[inline(never)]
    pub fn has_breach(&self, counts: &Counts) -> bool {
        let mut timings = self.tasks.iter().map(|task| task.responses).chain(self.sinks.iter().copied());
        counts.has_breach() || timings.any(|timing| timing.late() > 0)
    }

    /// Whether any wait for a UART.
    pub fn has_lines(&self) -> bool {
        self.outboxes.iter().any(|(outbox, ..)| !outbox.is_empty())
    }

    pub fn has_ended(&self) -> bool {
        self.tasks.iter().all(|task| task.responses.has_ended()) && !self.has_lines()
    }

    /// Adds a line to `bytes`. `stack` has the most that was used of it, and its size.
    pub fn report<B: Extend<u8>>(
        &self,
        bytes: B,
        counts: &Counts,
        (now, has_ended): (Time, bool),
        busy: Span,
        stack: [usize; 2],
    ) -> B {
        let mut json = Json(bytes);
        json.number("{", "time_ns", now.0 as u64);
        json.number(",", "busy_ns", busy.0 as u64);
        json.truth("has_ended", has_ended);
        json.truth("has_breach", self.has_breach(counts));
        json.number(",", "stack_used", stack[0] as u64);
        json.number(",", "stack_size", stack[1] as u64);
        json.raw(",\"tasks\":[");
        self.tasks.iter().enumerate().for_each(|(index, task)| json.timing(index, task.responses));
        json.raw("],\"sinks\":[");
        self.sinks.iter().enumerate().for_each(|(index, sink)| json.timing(index, sink));
        json.raw("],\"rings\":[");
        let steps = self.tasks.iter().flat_map(|task| task.steps);
        for (index, ring) in
            steps.filter_map(|step| if let Step::Ring(fill) = step { Some(fill) } else { None }).enumerate()
        {
            json.named(index, ring.name);
            json.number(",", "peak", ring.peak.load(Relaxed) as u64);
            json.number(",", "capacity", ring.capacity as u64);
            json.raw("}");
        }
        json.raw("],\"counts\":");
        for (index, (name, value)) in NAMES.iter().zip(counts.values()).enumerate() {
            json.number(if index == 0 { "{" } else { "," }, name, value.into());
        }
        json.raw("}}\n");
        json.0
    }
}

/// Those of the library's counts, without their descriptions, which would take flash.
static NAMES: [&str; Counts::FIELDS.len()] = {
    let (mut names, mut index) = ([""; Counts::FIELDS.len()], 0);
    while index < names.len() {
        names[index] = Counts::FIELDS[index][0];
        index += 1;
    }
    names
};

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_report_is_json_and_tells_of_each_kind_of_breach() {
        static RESPONSES: Timing = Timing::new("a\"b", Span(10));
        static FILL: Fill = Fill::new("r", 9);
        static TASK: Task = Task { responses: &RESPONSES, steps: &[Step::Ring(&FILL), Step::Other] };
        static FIRMWARE: Firmware = Firmware { clock: &CLOCK, tasks: &[&TASK], sinks: &[], outboxes: &[] };
        static CLOCK: Clock = Clock::new(1_000_000);
        let counts = Counts { unfit_values: 7, ..Counts::default() };
        RESPONSES.record(1, Span(10));
        assert!(!FIRMWARE.has_breach(&counts) && FIRMWARE.has_breach(&Counts { lost_results: 1, ..counts }));
        [11, 3].into_iter().for_each(|nanos| RESPONSES.record(1, Span(nanos)));
        [4, 2].into_iter().for_each(|tuples| FILL.record(tuples));
        let mut report: Value =
            serde_json::from_slice(&FIRMWARE.report(Vec::new(), &counts, (Time(5), false), Span(2), [8, 64]))
                .unwrap();
        assert_eq!(report["counts"].take()["unfit_values"], 7);
        let wanted = json!({
            "time_ns": 5, "busy_ns": 2, "has_ended": false, "has_breach": true, "stack_used": 8, "stack_size": 64,
            "tasks": [{ "name": "a\"b", "count": 3, "worst_ns": 11, "bound_ns": 10, "late": 1 }],
            "sinks": [], "rings": [{ "name": "r", "peak": 4, "capacity": 9 }], "counts": null,
        });
        assert_eq!(report, wanted);
    }
}
