//! Random admitted plans keep their bounds, and the bounds are not much too high.

use std::collections::BTreeMap;

use super::plans::{self, Shape};
use super::{EFFORT, analysed, faultless};
use crate::analysis::Analysis;
use crate::ir::{Pace, Step};
use crate::plan::{DataRate, RunTime, Wait};
use crate::simulate::{report, simulate};

/// How many admitted plans a test takes: `QSTREAM_DAGS`, or else `usual`.
fn count(usual: usize) -> usize {
    std::env::var("QSTREAM_DAGS").map_or(usual, |count| count.parse().expect("QSTREAM_DAGS is a number"))
}

/// What the plans of a test have between them, so that the generator cannot quietly lose a kind.
fn traits(analysis: &Analysis) -> [(&'static str, bool); 24] {
    let (settings, schedule, steps) = (&analysis.plan.schedule, &analysis.schedule, &analysis.circuit.steps);
    let (wakeup, configuration) = (analysis.costs.wakeup, (settings.run_time, settings.data_rate));
    let sinks = || analysis.circuit.sinks().map(|(id, _)| schedule.delay(id));
    [
        ("configuration I", configuration == (RunTime::MinDelay, DataRate::Average)),
        ("configuration II", configuration == (RunTime::MinDelay, DataRate::Max)),
        ("configuration III", configuration == (RunTime::MaxThroughput, DataRate::Average)),
        ("configuration IV", configuration == (RunTime::MaxThroughput, DataRate::Max)),
        ("fused", settings.fuse),
        ("fixed microperiods", settings.microperiods.is_some()),
        ("two CPUs", schedule.loads().len() > 1),
        ("a scan", sinks().any(|delay| delay.device.0 > 0)),
        ("a beat", schedule.tasks.iter().any(|task| task.is_on_beat)),
        ("blocking", schedule.tasks.iter().any(|task| task.blocking.0 > 0)),
        ("a join", steps.iter().any(|step| is(step, "join"))),
        ("a capture", steps.iter().any(|step| is(step, "capture"))),
        ("an alarm or cycles", steps.iter().any(|step| step.traits().pace == Pace::Sparse)),
        ("a watched sensor", steps.iter().any(|step| is(step, "watch"))),
        ("windows of windows", steps.iter().any(|step| step.work.identity().oldest_revision > 1)),
        ("groups", steps.iter().any(|step| is(step, "groups"))),
        ("a match", steps.iter().any(|step| is(step, "match"))),
        ("rules", steps.iter().any(|step| is(step, "rules"))),
        ("a union", steps.iter().any(|step| is(step, "union"))),
        ("punctuations", steps.iter().any(|step| is(step, "punctuate"))),
        ("a change of rate", steps.iter().any(|step| step.is_clocked())),
        ("a spread burst", sinks().any(|delay| delay.bursts.0 > 1000)),
        ("preemption", schedule.tasks.iter().any(|task| task.response > task.cost * 2 + wakeup)),
        ("a response past its period", schedule.tasks.iter().any(|task| task.response > task.period())),
    ]
}

/// The same for those of `Shape::Temporal` alone.
fn temporal_traits(analysis: &Analysis) -> [(&'static str, bool); 5] {
    let has = |kind: &str| analysis.circuit.steps.iter().any(|step| is(step, kind));
    let has_timers = |step: &Step| is(step, "machine") && matches!(step.traits().pace, Pace::Ticking(_));
    [
        ("a look ahead", has("Until")),
        ("an interval that runs out", has("Since")),
        ("repeated rows that are dropped", has("given")),
        ("a requirement", has("require")),
        ("a machine with timers", analysis.circuit.steps.iter().any(has_timers)),
    ]
}

#[derive(Default)]
struct Campaign {
    /// For each data rate, each sink's bound over its worst delay.
    ratios: BTreeMap<&'static str, Vec<f64>>,
    traits: BTreeMap<&'static str, usize>,
    silent_sinks: usize,
    scenarios: usize,
    cut_short: usize,
}

fn quantile(ratios: &[f64], share: f64) -> f64 {
    let mut sorted = ratios.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() as f64 * share) as usize]
}

impl Campaign {
    /// Fails on any fault, with the shortest plan that has one.
    fn run(shape: Shape, wait: Wait, count: usize) -> Self {
        let draw = |seed: u64| {
            let text = plans::random(&mut fastrand::Rng::with_seed(seed), shape);
            let text = text.replace("[target]", &format!("[target]\nwait = '{}'", wait.name()));
            let analysis = analysed(&text);
            analysis.is_admitted().then_some((seed, text, analysis))
        };
        let (mut campaign, mut faults) = (Self::default(), Vec::new());
        for (seed, text, analysis) in (0..20 * count as u64).filter_map(draw).take(count) {
            let findings = simulate(&analysis, seed, EFFORT);
            if findings.has_faults() {
                faults.push(format!("seed {seed}:\n{text}\n{}", report::text(&analysis, &findings)));
            }
            campaign.scenarios += findings.scenarios;
            campaign.cut_short += findings.cut_short;
            for (id, _) in analysis.circuit.sinks() {
                let (bound, seen) = (analysis.schedule.delay(id).total(), findings.steps[id]);
                let ratios = campaign.ratios.entry(analysis.plan.schedule.data_rate.name()).or_default();
                ratios.extend((seen.results > 0).then(|| bound.seconds() / seen.delay.seconds()));
                campaign.silent_sinks += usize::from(seen.results == 0);
            }
            let temporal = temporal_traits(&analysis).into_iter().filter(|_| shape == Shape::Temporal);
            for (name, has) in traits(&analysis).into_iter().chain(temporal).chain([("admitted", true)]) {
                *campaign.traits.entry(name).or_default() += usize::from(has);
            }
        }
        campaign.print();
        if let Some(shortest) = faults.iter().min_by_key(|fault| fault.len()) {
            panic!("{} of {count} plans have faults, such as that of {shortest}", faults.len());
        }
        assert_eq!(campaign.traits["admitted"], count);
        assert!(campaign.silent_sinks * 10 < campaign.all_ratios().len(), "too many sinks had no result");
        assert!(campaign.cut_short * 10 < campaign.scenarios, "too many scenarios were cut short");
        campaign
    }

    fn all_ratios(&self) -> Vec<f64> {
        self.ratios.values().flatten().copied().collect()
    }

    fn print(&self) {
        println!("plans: {:?}; sinks without a result: {}", self.traits, self.silent_sinks);
        println!("scenarios: {}, of which {} were cut short", self.scenarios, self.cut_short);
        for (name, ratios) in self.ratios.iter().chain([(&"all", &self.all_ratios())]) {
            let [median, high] = [0.5, 0.9].map(|share| quantile(ratios, share));
            let sinks = ratios.len();
            println!("bound / worst delay, {name}: median {median:.3}, 90 % {high:.3}, {sinks} sinks");
        }
    }
}

fn is(step: &Step, kind: &str) -> bool {
    step.work.identity().state.starts_with(kind)
}

#[test]
fn admitted_dags_keep_their_bounds() {
    let campaign = Campaign::run(Shape::Dag, Wait::Sleep, count(400));
    assert!(campaign.traits.values().all(|&plans| plans > 0), "{:?}", campaign.traits);
}

#[test]
fn temporal_functions_and_machines_keep_their_bounds() {
    let traits = Campaign::run(Shape::Temporal, Wait::Sleep, count(80)).traits;
    let kinds =
        ["a look ahead", "an interval that runs out", "repeated rows that are dropped", "a requirement"];
    let others = ["a machine with timers", "configuration I", "configuration III"];
    assert!(kinds.iter().chain(&others).all(|&name| traits[name] >= 3), "{traits:?}");
}

#[test]
fn dags_that_spin_keep_their_bounds() {
    let traits = Campaign::run(Shape::Dag, Wait::Spin, count(100)).traits;
    assert!(traits["blocking"] > 20 && traits["two CPUs"] > 10 && traits["a beat"] > 0, "{traits:?}");
}

#[test]
fn windows_of_turns_keep_their_bounds() {
    Campaign::run(Shape::Turns, Wait::Sleep, count(40));
}

#[test]
fn the_bounds_of_chains_are_tight() {
    let median = quantile(&Campaign::run(Shape::Chain, Wait::Sleep, count(200)).all_ratios(), 0.5);
    assert!(median <= 1.25, "the median bound is {median} times the worst delay");
}

/// Every event gives a row, as declared. But while the steps run 30 tuples ahead of their rate, the
/// same number of them covers less time, and the rows wait for it.
#[test]
fn a_join_that_keeps_its_statistics_still_waits_for_its_partner() {
    let analysis = analysed(
        r#"
        schedule = { data_rate = "average", microperiods = 10, fuse = false }
        stream.both = { join = ["events", "steps"], cost = { output = 1 } }
        sink.out = { from = "both", kind = "discard" }
        [source.events]
        kind = "simulate"
        rate = "1 kHz"
        class = "event"
        columns.x = { type = "f64", signal = "t" }
        [source.steps]
        kind = "csv"
        path = "steps.csv"
        rate = "1 kHz"
        class = "step"
        burst = 30
        time = { column = "t", unit = "s" }
        columns.y = "f64"
        "#,
    );
    let findings = faultless(&analysis);
    let join = analysis.circuit.steps.iter().position(|step| is(step, "join")).unwrap();
    assert!(findings.steps[join].peak >= 30, "{}", report::text(&analysis, &findings));
}

#[test]
fn the_rows_of_an_outer_join_before_its_lead_begins_are_in_time() {
    let analysis = analysed(
        "schedule = { data_rate = 'average', fuse = false, microperiods = 10 }
         source.a = { kind = 'simulate', rate = '200 Hz', class = 'continuous', columns.x = { type = 'f64', signal = 't' } }
         stream.fast = { from = 'a', resample = '1 kHz' }
         stream.both = { join = ['a', 'fast'], mode = 'outer', align = 'hold' }
         sink.out = { from = 'both', kind = 'discard' }",
    );
    super::faultless(&analysis);
}

/// The cycles take the capture's gap markers and the sink does not, so each reads a ring of its own.
#[test]
fn declared_statistics_reach_readers_with_and_without_gap_markers() {
    let analysis = analysed(
        "schedule = { data_rate = 'average', fuse = false }
         source.a = { kind = 'simulate', rate = '1 kHz', class = 'event', columns.x = { type = 'f64', signal = 't' } }
         stream.cycles = { from = 'shots', aggregate.n = 'count(*)', window = { while = 'x > 0', max = '7 ms' } }
         sink.counts = { from = 'cycles', kind = 'discard' }
         sink.rows = { from = 'shots', kind = 'discard' }
         [stream.shots]
         from = 'a'
         capture = { when = 'x > 0', before = '30 ms', after = '1 ms' }
         class = 'event'
         cost = { output = 0.1, deficit = 0, surplus = 40 }",
    );
    let marked = analysis.circuit.steps.iter().position(|step| step.part == "marked").unwrap();
    assert!(faultless(&analysis).steps[marked].peak > 0 && analysis.sizes.steps[marked].needed > 40);
}
