//! A run in Prometheus's text format.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::ops::RangeInclusive;

use super::gauges::Gauges;
use super::usage::{Usage, loads};
use crate::run_report::{Breach, Findings, Run, Sink, Source, Step, TaskRun};

/// The buckets of delay end at 2ⁿ ns, from 16 µs to 69 s. Those of an executable end there too.
const BUCKETS: RangeInclusive<u32> = 14..=36;

type Labels = Vec<(&'static str, String)>;

struct Exposition<'a> {
    plan: &'a str,
    text: String,
}

fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}

impl Exposition<'_> {
    fn head(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.text, "# HELP qstream_{name} {help}\n# TYPE qstream_{name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &[(impl Display, String)], value: f64) {
        let labels: String =
            labels.iter().map(|(key, value)| format!(",{key}=\"{}\"", escaped(value))).collect();
        let value = match value.abs() {
            f64::INFINITY => format!("{value:+}").replace('i', "I"),
            1e21.. | f64::MIN_POSITIVE..1e-21 => format!("{value:e}"),
            _ => value.to_string(),
        };
        let _ = writeln!(self.text, "qstream_{name}{{plan=\"{}\"{labels}}} {value}", escaped(self.plan));
    }

    /// A counter if its name ends in `_total`, and else a gauge. What is unknown has no sample.
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, Option<f64>)>) {
        self.head(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        for (labels, value) in samples {
            value.filter(|value| value.is_finite()).inspect(|&value| self.sample(name, &labels, value));
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.family(name, help, [(Vec::new(), value.into())]);
    }

    fn overall(&mut self, run: &Run) {
        let events = |events: &[Breach]| -> Vec<_> {
            let labels = |event: &Breach| vec![("kind", event.kind.clone()), ("at", event.at.clone())];
            events.iter().map(|event| (labels(event), Some(event.count as f64))).collect()
        };
        self.family("info", "The identity of the query.", [(vec![("query", run.query.clone())], Some(1.0))]);
        self.single("elapsed_seconds", "How long the run has lasted.", run.elapsed_s);
        self.single("realtime", "Whether it has real-time scheduling.", f64::from(run.realtime));
        let is_breached = f64::from(run.is_breached());
        self.single("breached", "Whether there was a breach since the last hand-over.", is_breached);
        self.family("breaches_total", "Promises and declarations that were broken.", events(&run.breaches));
        self.family("omissions_total", "What results leave out without a breach.", events(&run.omissions));
        self.family("warnings_total", "Bounds that were nearly reached.", events(&run.warnings));
        self.single("hand_overs_total", "Replacements that took over.", run.hand_overs.len() as f64);
        let refused = run.refused_hand_overs as f64;
        let pause = run.hand_overs.last().map(|last| last.pause_s);
        self.single("hand_overs_refused_total", "Replacements that were refused.", refused);
        self.single("hand_over_pause_seconds", "The pause of the last hand-over.", pause);
        let memory = run.bounds.memory_bytes as f64;
        self.single("memory_bound_bytes", "The memory that admission counted.", memory);
    }

    fn sources(&mut self, run: &Run) {
        let mut each = |name, help, of: fn(&Source) -> Option<f64>| {
            let samples =
                run.sources.iter().map(|(name, source)| (vec![("source", name.clone())], of(source)));
            self.family(name, help, samples);
        };
        each("source_read_total", "Tuples read.", |source| Some(source.read as f64));
        each("source_late_total", "Tuples dropped as late.", |source| Some(source.late as f64));
        each("source_lost_total", "Tuples lost.", |source| Some(source.lost as f64));
        each("source_gaps_total", "Gaps in the signal.", |source| Some(source.gaps as f64));
        each("source_malformed_total", "Rows of messages that were skipped.", |source| {
            Some(source.malformed? as f64)
        });
        each("source_connected", "Whether its broker is there.", |source| source.connected.map(f64::from));
        each("source_rate_hertz", "The mean rate of the timestamps.", |source| source.rate_hz);
    }

    fn sinks(&mut self, run: &Run) {
        let label = |name: &String| vec![("sink", name.clone())];
        let mut each = |name, help, of: fn(&Sink) -> Option<f64>| {
            self.family(name, help, run.sinks.iter().map(|(name, sink)| (label(name), of(sink))));
        };
        each("sink_written_total", "Rows written.", |sink| Some(sink.written as f64));
        each("sink_lost_total", "Rows lost.", |sink| Some(sink.lost as f64));
        each("sink_connected", "Whether its broker or server is there.", |sink| {
            sink.connected.map(f64::from)
        });
        each("sink_spooled_rows", "Rows that wait on disk for it.", |sink| Some(sink.spooled? as f64));
        each("sink_max_delay_seconds", "The worst delay.", Sink::worst);
        let bounds = run.bounds.sinks.iter().map(|(name, planned)| (label(name), planned.delay_s));
        self.family("sink_delay_bound_seconds", "The delay that admission promised.", bounds);
        self.head("sink_delay_seconds", "histogram", "The delay of the oldest row of each batch.");
        for (name, sink) in &run.sinks {
            let limits = BUCKETS.map(|power| (1_u64 << power) as f64 / 1e9);
            let limits = limits.map(|limit| (limit, limit.to_string()));
            for (limit, text) in limits.chain([(f64::INFINITY, "+Inf".into())]) {
                // Half a nanosecond makes up for the rounding of both limits.
                let within = sink.delays.iter().filter(|bucket| bucket.0 < limit + 5e-10);
                let labels = [label(name), vec![("le", text)]].concat();
                let count = within.fold(0.0, |sum, bucket| sum + bucket.1);
                self.sample("sink_delay_seconds_bucket", &labels, count);
            }
            self.sample("sink_delay_seconds_sum", &label(name), sink.delay_sum_s.unwrap_or(f64::NAN));
            self.sample("sink_delay_seconds_count", &label(name), sink.batches());
        }
    }

    fn values(&mut self, run: &Run) {
        let Gauges { values, states, ages, keyed } = Gauges::of(run);
        for (name, help, samples) in [
            ("value", "A number of the latest row of a sink.", values),
            ("state", "Whether the latest row of a sink has this text.", states),
            ("value_age_seconds", "How long ago the timestamp of that row was.", ages),
        ] {
            self.head(name, "gauge", help);
            samples.iter().for_each(|(labels, value)| self.sample(name, labels, *value));
        }
        for sink in keyed.iter().map(|sink| escaped(sink)) {
            let _ = writeln!(
                self.text,
                "# The sink \"{sink}\" has keys. For its values, add one of the kind \"prometheus\"."
            );
        }
    }

    fn requirements(&mut self, run: &Run) {
        let mut each = |name, help, of: fn(&Findings) -> Option<f64>| {
            let samples = run
                .requirements
                .iter()
                .map(|(name, findings)| (vec![("require", name.clone())], of(findings)));
            self.family(name, help, samples);
        };
        if !run.requirements.is_empty() {
            each("require_triggers_total", "Triggers that were judged.", |findings| {
                Some(findings.triggers as f64)
            });
            each("require_violations_total", "Violations.", |findings| Some(findings.violations as f64));
            each("require_undecided_total", "Triggers without a verdict.", |findings| {
                Some(findings.undecided as f64)
            });
            each("require_margin", "The lowest margin.", |findings| findings.margin);
        }
    }

    fn tasks(&mut self, run: &Run) {
        let label = |name: &String| vec![("task", name.clone())];
        let seen =
            |of: fn(&TaskRun) -> Option<f64>| run.tasks.iter().map(move |task| (label(&task.name), of(task)));
        let responses = seen(|task| task.max_response_s);
        self.family("task_max_response_seconds", "The worst response time.", responses);
        let bounds = run.bounds.tasks.iter().map(|task| (label(&task.name), task.response_s));
        self.family("task_response_bound_seconds", "The bound of the response time.", bounds);
        let allocations = seen(|task| Some(task.allocations as f64));
        let faults = seen(|task| Some(task.page_faults as f64));
        self.family("task_allocations_total", "Allocations after start-up.", allocations);
        self.family("task_page_faults_total", "Page faults after start-up.", faults);
        let unmonitored =
            run.history.tasks.iter().map(|task| (label(&task.name), Some(task.dropped_turns as f64)));
        self.family("task_unmonitored_turns_total", "Turns whose statistics were dropped.", unmonitored);
    }

    fn steps(&mut self, run: &Run) {
        let usages = Usage::of(run);
        let loads =
            loads(run, &usages).into_iter().map(|(cpu, load)| (vec![("cpu", cpu.to_string())], Some(load)));
        self.family("cpu_load_ratio", "The share of a CPU that the steps took in the history.", loads);
        let mut counts = HashMap::new();
        let labels = run.bounds.steps.iter().map(|step| {
            let number =
                counts.entry((&step.section, &step.name)).and_modify(|number| *number += 1).or_insert(0);
            let (section, operator) = (step.section.clone(), step.name.clone());
            vec![("section", section), ("operator", operator), ("step", number.to_string())]
        });
        let labels: Vec<Labels> = labels.collect();
        let mut each = |name: &str, help, of: fn(&Step, &Usage) -> Option<f64>| {
            let steps = run.bounds.steps.iter().zip(&usages).zip(&labels);
            let steps = steps.filter(|((step, _), _)| !(step.is_sink() && name.starts_with("ring_")));
            self.family(name, help, steps.map(|((step, usage), labels)| (labels.clone(), of(step, usage))));
        };
        each("step_mean_time_seconds", "The mean run time of a turn in the history.", |_, usage| {
            usage.mean()
        });
        each("step_max_time_seconds", "The slowest turn in the history.", |_, usage| usage.slowest());
        each("step_reserved_seconds", "The run time that a turn may take.", |step, _| step.cost_s);
        each("ring_fill_tuples", "The greatest fill in the newest basic window.", |_, usage| usage.fill());
        each("ring_max_fill_tuples", "The greatest fill.", |_, usage| Some(usage.peak_fill));
        each("ring_capacity_tuples", "The capacity.", |step, _| Some(step.capacity as f64));
    }
}

/// Unless the executable `is_up`, its last figures are stale, and are left out.
pub fn render(run: &Run, is_up: bool) -> String {
    let mut exposition = Exposition { plan: &run.plan, text: String::new() };
    exposition.single("up", "Whether the executable answered.", f64::from(is_up));
    if is_up {
        exposition.overall(run);
        exposition.sources(run);
        exposition.sinks(run);
        exposition.values(run);
        exposition.requirements(run);
        exposition.tasks(run);
        exposition.steps(run);
    }
    exposition.text
}
