//! What a run has measured, held against its bounds. Both pages show it.

use serde_json::{Value, json};

use super::figures::{Badge, COLOURS, Level, Meter, Tile, bound, clock, count, name, percent, time};
use super::usage::{Usage, loads};
use crate::run_report::{Bounds, Breach, Change, Run, Step};
use crate::units::{Bytes, hertz};

/// The most hand-overs that are listed, and the most changes of parameters.
const LISTED: usize = 20;

pub fn verdict(run: &Run) -> Badge {
    let (text, level) = match run {
        _ if run.is_breached() => ("Breached", Level::Bad),
        _ if !run.errors.is_empty() => ("Errors", Level::Bad),
        Run { elapsed_s: None, .. } => ("Replayed", Level::Plain),
        Run { replay: true, .. } => ("Rehearsed within its bounds", Level::Good),
        Run { realtime: false, .. } => ("No guarantee: not real time", Level::Near),
        _ => ("Within its bounds", Level::Good),
    };
    Badge { text, level }
}

fn total(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// The gravest, and of those the greatest share, with what it is a share of.
fn closest(title: &'static str, shares: impl Iterator<Item = (Level, f64, String)>) -> Tile {
    match shares.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) {
        Some((level, share, remark)) => Tile { title, value: percent(share), remark, level },
        None => Tile { title, value: "–".into(), remark: "not measured".into(), level: Level::Plain },
    }
}

/// A batch fills a ring by design. Only the executable knows whether it held more than the bounds expect.
fn ring_level(run: &Run, step: &Step, usage: &Usage) -> Level {
    let is_warned = run.warnings.iter().any(|it| it.kind == "ring_nearly_full" && it.at == step.name);
    match usage.peak_fill / step.capacity as f64 {
        1.0.. if run.has_breach("ring_full", &step.name) => Level::Bad,
        0.9.. if is_warned => Level::Near,
        _ => Level::Good,
    }
}

/// After a hand-over they are of the present executable, as the verdict is, unless they say otherwise.
pub fn tiles(run: &Run, usages: &[Usage]) -> Vec<Tile> {
    let (bounds, is_timed) = (&run.bounds, run.elapsed_s.is_some());
    let delays = bounds.sinks_in_order().filter(|_| is_timed).filter_map(|(sink, planned)| {
        let (worst, bound) = (run.sinks.get(sink)?.recent_worst()?, planned.delay_s?);
        Some((Level::of_delay(worst / bound), worst / bound, format!("of {} at {}", time(bound), name(sink))))
    });
    let rings =
        bounds.steps.iter().zip(usages).filter(|(step, _)| is_timed && step.capacity > 0 && !step.is_sink());
    let rings = rings.map(|(step, usage)| {
        let remark = format!("of {} tuples at {}", count(step.capacity), name(&step.name));
        (ring_level(run, step, usage), usage.peak_fill / step.capacity as f64, remark)
    });
    let reserved = format!("{} is reserved", bounds.utilization.map_or("all".into(), percent));
    let loads = loads(run, usages).into_values().filter(|_| !run.replay);
    let [breaches, recent] = [|breach: &Breach| breach.count, |breach: &Breach| breach.recent]
        .map(|of| total(run.breaches.iter().map(of)));
    let dropped = run.sources.values().flat_map(|source| [source.late, source.lost]);
    let dropped = total(dropped.chain(run.sinks.values().map(|sink| sink.lost)));
    let unless_zero = |number: u64| if number > 0 { Level::Bad } else { Level::Good };
    let read = count(total(run.sources.values().map(|source| source.read)));
    let (since, read) = match run.hand_overs.is_empty() {
        true => ("since the start".into(), format!("of {read} tuples read")),
        false => (
            format!("since the last hand-over; {} before", count(breaches.saturating_sub(recent))),
            format!("of {read} tuples read in the whole run"),
        ),
    };
    let is_past = dropped > 0 && !run.hand_overs.is_empty() && verdict(run).level != Level::Bad;
    let refused = format!("{} refused", run.refused_hand_overs);
    vec![
        closest("Worst delay", delays),
        closest("Fullest ring", rings),
        closest("Busiest CPU", loads.map(|load| (Level::of_time(load), load, reserved.clone()))),
        Tile::new(
            "Breaches",
            count(if run.hand_overs.is_empty() { breaches } else { recent }),
            since,
            unless_zero(recent),
        ),
        Tile::new(
            "Lost or late",
            count(dropped),
            read,
            if is_past { Level::Plain } else { unless_zero(dropped) },
        ),
        Tile::new("Adaptations", run.hand_overs.len(), refused, Level::Plain),
    ]
}

/// A row for each step. A replay's turns are not those of the schedule, so their times are left out.
pub fn steps(bounds: &Bounds, run: Option<(&Run, &[Usage])>) -> Value {
    let row = |(id, step): (usize, &Step)| {
        let usage = run.filter(|(run, _)| run.elapsed_s.is_some()).map(|(_, usages)| &usages[id]);
        let timed = usage.filter(|_| run.is_some_and(|(run, _)| !run.replay));
        let fill = |(usage, (run, _)): (&Usage, (&Run, _))| {
            Meter::of_fill(usage.peak_fill, step.capacity, ring_level(run, step, usage))
        };
        let has_ring = !step.is_sink();
        json!({
            "name": name(&step.label(bounds)),
            "task": name(&bounds.tasks[step.task].name),
            "colour": step.task % COLOURS,
            "rate": hertz(step.rate_hz),
            "reserved": bound(step.cost_s),
            "mean": timed.and_then(Usage::mean).map(time),
            "slowest": timed.and_then(Usage::slowest).map(|slowest| Meter::of_time(slowest, step.cost_s, Level::of_step)),
            "capacity": has_ring.then(|| count(step.capacity)),
            "fill": usage.filter(|_| has_ring).zip(run).map(fill),
        })
    };
    json!({ "is_measured": run.is_some(), "rows": bounds.steps.iter().enumerate().map(row).collect::<Vec<_>>() })
}

/// Its kind and its place.
pub fn called(event: &Breach) -> String {
    format!("{} at {}", event.kind.replace('_', " "), event.at)
}

pub fn settings(change: &Change) -> String {
    Vec::from_iter(change.params.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

fn when(event: &Breach) -> String {
    let [of_first, of_last] = [&event.first_file, &event.last_file]
        .map(|file| file.as_ref().map_or(String::new(), |file| format!(" of {file}")));
    match (event.first_s.zip(event.last_s), event.first_line.zip(event.last_line)) {
        (Some((first, _)), _) if event.count == 1 => format!("at {}", clock(first)),
        (Some((first, last)), _) => format!("from {} to {}", clock(first), clock(last)),
        (_, Some((first, _))) if event.count == 1 => format!("at line {first}{of_first}"),
        (_, Some((first, last))) => format!("from line {first}{of_first} to {last}{of_last}"),
        _ => event.first_time.as_ref().map_or(String::new(), |first| format!("from the timestamp {first}")),
    }
}

/// Errors, breaches, adaptations, changes, omissions and warnings, the gravest first.
pub fn events(run: &Run) -> Value {
    let event = |text, level, what: &str, detail: String| json!({ "badge": Badge { text, level }, "what": name(what), "detail": name(&detail) });
    let counted = |text, level, of: &Breach| {
        let level = if of.recent > 0 { level } else { Level::Plain };
        event(text, level, &called(of), format!("{} ×, {}", count(of.count), when(of)))
    };
    let mut events: Vec<Value> =
        run.errors.iter().map(|error| event("error", Level::Bad, error, String::new())).collect();
    events.extend(run.breaches.iter().map(|breach| counted("breach", Level::Bad, breach)));
    events.extend(run.refusal.iter().map(|why| event("refused", Level::Near, why, String::new())));
    events.extend(run.hand_overs.iter().rev().take(LISTED).map(|hand_over| {
        let mut detail =
            format!("paused {} for {}", time(hand_over.pause_s), Bytes(hand_over.snapshot_bytes));
        if !hand_over.fresh.is_empty() {
            detail += &format!("; began afresh: {}", hand_over.fresh.join(", "));
        }
        event("adapted", Level::Good, &format!("handed over at {}", clock(hand_over.at_s)), detail)
    }));
    events.extend(run.changes.iter().rev().take(LISTED).map(|change| {
        event(
            "set",
            Level::Plain,
            &settings(change),
            format!("from the timestamp {} on, by {}", change.time, change.by),
        )
    }));
    events.extend(run.persisted.iter().map(|(stream, kept)| {
        let began =
            kept.went_on_from.as_ref().map_or("began anew".into(), |file| format!("went on from {file}"));
        let stored = kept.path.as_ref().map(|path| format!("stored {} × in {path}", count(kept.writes)));
        event("state", Level::Plain, &format!("{stream} {began}"), stored.unwrap_or("not stored".into()))
    }));
    events.extend(run.omissions.iter().map(|omission| counted("omitted", Level::Near, omission)));
    events.extend(run.warnings.iter().map(|warning| counted("warning", Level::Near, warning)));
    events
        .extend(run.broken_assumptions.iter().map(|doubt| event("note", Level::Plain, doubt, String::new())));
    events.into()
}
