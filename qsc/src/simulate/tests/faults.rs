//! The simulator can fail.

use super::plans::{self, Shape};
use super::{EFFORT, analysed, faultless};
use crate::analysis::Analysis;
use crate::ir::{SPARE, StepId};
use crate::published::{Link, published};
use crate::report::name_of;
use crate::schedule::Lag;
use crate::simulate::{Effort, Findings, report, simulate};
use crate::units::Span;

fn step(analysis: &Analysis, name: &str) -> StepId {
    (0..analysis.circuit.steps.len()).rfind(|&id| name_of(analysis, id) == name).unwrap()
}

/// What the dissertation's formulas give for the ring after `name`.
fn printed(analysis: &Analysis, name: &str) -> Link {
    let node = analysis.circuit.steps[step(analysis, name)].node;
    published(analysis).links.into_iter().find(|link| link.from == node).unwrap()
}

/// The end of the query of section 11.4, at 1,000 tuples a second.
const SAMPLING: &str = r#"
    schedule = { data_rate = "average", microperiods = 100, fuse = false }
    [source.rows]
    kind = "simulate"
    rate = "20 kHz"
    class = "event"
    columns.x = { type = "f64", signal = "t" }
    cost = { time = "276 us" }
    [stream.half]
    from = "rows"
    sample = { keep = 3, of = 6, seed = 1 }
    cost = { time = "806.5 us", faster = "16.47 us", slower = "7.531 us", output = 3 }
    [stream.means]
    from = "half"
    aggregate = { mean = "avg(x)" }
    window = "1 ms"
    cost = { time = "172.3 us", output = 0.1, deficit = 4, surplus = 8 }
    [sink.out]
    from = "means"
    kind = "discard"
    cost = { time = "168.1 us" }
"#;

#[test]
fn the_printed_buffer_lacks_the_batch_of_its_producer() {
    let mut analysis = analysed(SAMPLING);
    faultless(&analysis);
    let (half, capacity) = (step(&analysis, "half"), printed(&analysis, "half").capacity as u64);
    assert_eq!(capacity, 109);
    analysis.sizes.steps[half].needed = capacity + SPARE;
    let seen = simulate(&analysis, 0, EFFORT).steps[half];
    assert!(seen.overflows > 0 && seen.peak >= 300, "{seen:?}");
}

/// The producer writes 100 tuples every 100 ms, and the consumer preempts it every 1 ms.
#[test]
fn the_printed_lead_time_starves_a_consumer_that_preempts() {
    let mut analysis = analysed(
        r#"
        schedule = { data_rate = "average", microperiods = 1, fuse = false }
        target.wakeup_latency = "0 us"
        [source.producer]
        kind = "simulate"
        rate = "1 kHz"
        class = "event"
        columns.x = { type = "f64", signal = "t" }
        cost = { time = "20 ms", output = 100 }
        [sink.consumer]
        from = "producer"
        kind = "discard"
        cost = { time = "0.45 ms" }
        "#,
    );
    faultless(&analysis);
    let lead_time = Span::of_seconds(printed(&analysis, "producer").lead_time);
    assert_eq!(lead_time.round_down(6), Span::millis(21));
    let [producer, consumer] = &mut analysis.schedule.tasks[..] else { panic!("two tasks") };
    assert_eq!((producer.period(), consumer.period()), (Span::millis(100), Span::millis(1)));
    consumer.offset = producer.offset + lead_time;
    assert!(simulate(&analysis, 0, EFFORT).underruns() > 0);
}

const CHAINS: usize = 50;

/// Of random admitted chains, those in which `found` counts a fault once `spoil` has been at them.
fn caught(spoil: impl Fn(&mut Analysis), found: impl Fn(&Findings) -> u64) -> usize {
    let chains =
        (0..).map(|seed| analysed(&plans::random(&mut fastrand::Rng::with_seed(seed), Shape::Chain)));
    let attack = |mut analysis: Analysis| {
        spoil(&mut analysis);
        simulate(&analysis, 0, EFFORT)
    };
    let admitted = chains.filter(Analysis::is_admitted).take(CHAINS);
    admitted.map(attack).filter(|findings| found(findings) > 0).count()
}

#[test]
fn halved_rings_overflow() {
    let halve = |analysis: &mut Analysis| analysis.sizes.steps.iter_mut().for_each(|ring| ring.needed /= 2);
    let caught = caught(halve, Findings::overflows);
    assert!(caught > CHAINS / 2, "{caught}");
}

#[test]
fn one_slot_or_nanosecond_too_few_is_caught() {
    let mut analysis = analysed(SAMPLING);
    let (half, out, seen) = (step(&analysis, "half"), step(&analysis, "out"), faultless(&analysis));
    let slack = analysis.schedule.delay(out).total() - seen.steps[out].delay;
    analysis.sizes.steps[half].needed = seen.steps[half].peak - 1;
    assert!(simulate(&analysis, 0, EFFORT).overflows() > 0);
    analysis.schedule.lags[out].lead = analysis.schedule.lags[out].lead - slack - Span(1);
    assert!(simulate(&analysis, 0, EFFORT).delays_exceeded() > 0);
}

#[test]
fn halved_delay_bounds_are_exceeded() {
    let halve = |analysis: &mut Analysis| {
        let half = |lag: &Lag| Lag { batching: Span(lag.total().0 / 2), ..Lag::default() };
        analysis.schedule.lags.iter_mut().for_each(|lag| *lag = half(lag));
    };
    let caught = caught(halve, Findings::delays_exceeded);
    assert!(caught > CHAINS / 2, "{caught}");
}

#[test]
fn responses_without_latency_and_preemption_are_missed() {
    let forget = |analysis: &mut Analysis| {
        analysis.schedule.tasks.iter_mut().for_each(|task| task.response = task.cost)
    };
    let caught = caught(forget, Findings::deadline_misses);
    assert!(caught > CHAINS / 2, "{caught}");
}

#[test]
fn a_seed_fixes_the_run() {
    let analysis = analysed(SAMPLING);
    let run = |seed| report::json(&analysis, &simulate(&analysis, seed, EFFORT), 0);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn rates_far_apart_end_with_the_fuel_and_say_so() {
    let analysis = analysed(
        r#"
        source.fast = { kind = "simulate", rate = "1 MHz", class = "continuous", columns.x = { type = "f32", signal = "1" } }
        stream.daily = { from = "fast", aggregate = { peak = "max(x)" }, window = "1 d" }
        sink.out = { from = "daily", kind = "discard" }
        "#,
    );
    assert!(analysis.is_admitted());
    let findings = simulate(&analysis, 0, Effort { scenarios: 4, fuel: 1_000_000 });
    assert!(!findings.has_faults() && findings.cut_short == findings.scenarios);
    assert!(report::json(&analysis, &findings, 0)["sinks"]["out"]["max_delay_s"].is_null());
    assert!(report::text(&analysis, &findings).contains("limit of work"));
}

/// A slow read of 0.5 ms holds the mutex when the output's task is released.
#[test]
fn a_response_time_without_blocking_is_missed() {
    let mut analysis = analysed(
        r#"
        source.demand = { kind = "simulate", rate = "1 kHz", class = "step", columns.x = { type = "f64", signal = "t" } }
        sink.log = { from = "probe", kind = "discard" }
        [source.probe]
        kind = "comedi"
        device = "/dev/comedi0"
        board = "ni-pci-6024e"
        acquisition = "polled"
        convert = "450 us"
        rate = "97 Hz"
        class = "continuous"
        columns.x = { type = "f64", channel = 0, range = "±10 V" }
        [sink.valve]
        from = "demand"
        kind = "comedi"
        device = "/dev/comedi0"
        board = "ni-pci-6024e"
        columns.x = { channel = 0, safe = 0 }
        "#,
    );
    faultless(&analysis);
    let index = analysis.schedule.grouping.task_of[step(&analysis, "valve")];
    let task = &mut analysis.schedule.tasks[index];
    assert_eq!(task.blocking, Span::micros(500));
    task.response = task.response - task.blocking;
    assert!(simulate(&analysis, 0, EFFORT).tasks[index].misses > 0);
}

#[test]
fn a_task_that_spins_waits_for_the_turn_of_a_slower_one() {
    let mut analysis = analysed(
        r#"
        target = { wait = "spin", wakeup_latency = "5 us" }
        source.fast = { kind = "simulate", rate = "20 kHz", class = "event", columns.x = { type = "f64", signal = "t" } }
        source.slow = { kind = "simulate", rate = "97 Hz", class = "event", columns.x = { type = "f64", signal = "t" } }
        sink.valve = { from = "fast", kind = "discard", qos.max_delay = "1 ms" }
        sink.log = { from = "slow", kind = "discard", cost.per_tuple = "100 us" }
        "#,
    );
    faultless(&analysis);
    let index = analysis.schedule.grouping.task_of[step(&analysis, "valve")];
    let task = &mut analysis.schedule.tasks[index];
    assert!(task.blocking > Span::micros(100));
    task.response = task.response - task.blocking;
    assert!(simulate(&analysis, 0, EFFORT).tasks[index].misses > 0);
}
