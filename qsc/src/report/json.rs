//! The admission report, for programs. What is unbounded is null.

use qsc_comedi::probe;
use serde_json::{Map, Value, json};

use super::control::DeadTime;
use super::{bases, graph, microperiods, name_of, operators};
use crate::admit::{Reason, task_names};
use crate::analysis::Analysis;
use crate::connectors::board::Scanned;
use crate::connectors::comedi::{Channel, Scan};
use crate::diagnostic::Diagnostic;
use crate::ir::{Node, Quality, Step};
use crate::offers::{Hint, Offer};
use crate::plan::{DataRate, table};
use crate::profile::Entry;
use crate::published::published;
use crate::schedule::response::liu_layland;
use crate::units::Span;

/// The version of this report's format.
const FORMAT: u64 = 1;

fn seconds(span: Span) -> Value {
    span.finite().map(Span::seconds).into()
}

fn streams(analysis: &Analysis) -> Map<String, Value> {
    let nodes = analysis.query.nodes.iter().zip(&analysis.qualities);
    let streams = nodes.filter(|(node, _)| matches!(node.section(), "source" | "stream"));
    let describe = |(node, quality): (&Node, &Quality)| {
        let by_column = |value: fn(&crate::expr::Column) -> String| -> Map<String, Value> {
            node.schema.0.iter().map(|column| (column.name.clone(), value(column).into())).collect()
        };
        let unit = |column: &crate::expr::Column| Some((column.name.clone(), column.unit.clone()?.into()));
        let units: Map<String, Value> = node.schema.0.iter().filter_map(unit).collect();
        let stream = json!({
            "rate_hz": node.planned_rate.hertz(),
            "frequency_hz": quality.frequency,
            "inconsistency_s": quality.inconsistency,
            "classes": by_column(|column| column.class.name().into()),
            "types": by_column(|column| column.ty.to_string()),
            "units": units,
        });
        (node.name.clone(), stream)
    };
    streams.map(describe).collect()
}

fn sinks(analysis: &Analysis) -> Map<String, Value> {
    let describe = |(id, step): (usize, &Step)| {
        let (delay, quality) = (analysis.schedule.delay(id), analysis.qualities[step.node]);
        let parts: Map<String, Value> =
            delay.parts().iter().map(|&(key, _, span)| (key.into(), seconds(span))).collect();
        let mut sink = json!({
            "delay_s": if analysis.options.replay_only { Value::Null } else { seconds(delay.total()) },
            "rate_hz": step.planned_rate.hertz(),
            "frequency_hz": quality.frequency,
            "inconsistency_s": quality.inconsistency,
            "delay_parts": parts,
        });
        if let Some(dead_time) = DeadTime::of(analysis, id) {
            sink["dead_time_s"] = seconds(dead_time.total());
        }
        super::gauges::describe(&analysis.query, &analysis.query.nodes[step.node], delay.total(), &mut sink);
        (name_of(analysis, id).into(), sink)
    };
    analysis.circuit.sinks().map(describe).collect()
}

fn tasks(analysis: &Analysis) -> Vec<Value> {
    let named = analysis.schedule.tasks.iter().zip(task_names(&analysis.query, &analysis.schedule));
    let describe = |(index, (task, name)): (usize, (&crate::schedule::Task, String))| {
        json!({
            "name": name,
            "operators": operators(analysis, index),
            "period_s": 1.0 / task.releases.hertz(),
            "offset_s": seconds(task.offset),
            "response_s": seconds(task.response),
            "priority": task.priority,
            "cpu": task.cpu,
            "cost_s": seconds(task.cost),
            "utilization": task.load(),
            "microperiods": microperiods(analysis, index),
        })
    };
    named.enumerate().map(describe).collect()
}

/// A ring with several readers appears once for each. Those within an operator do not appear.
fn buffers(analysis: &Analysis) -> Vec<Value> {
    let (steps, task_of) = (&analysis.circuit.steps, &analysis.schedule.grouping.task_of);
    let mut buffers = Vec::new();
    for (from, mut readers) in analysis.circuit.readers().into_iter().enumerate() {
        readers.dedup_by_key(|&mut (reader, _)| steps[reader].node);
        let is_within = |to: usize| {
            steps[to].node == steps[from].node
                || (steps[from].part == "scan" && name_of(analysis, to) == name_of(analysis, from))
        };
        for (to, _) in readers.into_iter().filter(|&(reader, _)| !is_within(reader)) {
            buffers.push(json!({
                "from": name_of(analysis, from),
                "to": name_of(analysis, to),
                "capacity": analysis.sizes.steps[from].capacity,
                "needed": analysis.sizes.steps[from].needed,
                "fused": task_of[from] == task_of[to],
            }));
        }
    }
    buffers
}

/// What the executable is made of, with what the bounds take each step to cost.
fn steps(analysis: &Analysis, keys: &[String]) -> Vec<Value> {
    let describe = |(id, step): (usize, &Step)| {
        let (node, step_cost) = (&analysis.query.nodes[step.node], analysis.costs.steps[id]);
        let batch = &analysis.schedule.quotas[id].batch;
        let cost = step_cost.of(batch);
        json!({
            "name": node.name,
            "section": node.section(),
            "operator": node.facts.name,
            "part": step.part,
            "key": keys[id],
            "inputs": step.inputs.iter().map(|port| port.from).collect::<Vec<_>>(),
            "task": analysis.schedule.grouping.task_of[id],
            "rate_hz": step.planned_rate.hertz(),
            "cost_s": seconds(cost.time + cost.slower),
            "cost_from": step_cost.basis.name(),
            "capacity": analysis.sizes.steps[id].capacity,
        })
    };
    analysis.circuit.steps.iter().enumerate().map(describe).collect()
}

fn scans(analysis: &Analysis) -> Vec<Value> {
    let channel = |channel: &Channel| {
        let range =
            channel.kind.is_analog().then(|| channel.range.1.map(|millionths| f64::from(millionths) / 1e6));
        json!({ "channel": channel.number, "range": range, "reference": table::name_of(&probe::REFERENCES, channel.reference) })
    };
    let describe = |(node, scan, sources): (&Node, &Scanned, Vec<&str>)| {
        let board = node.connector().and_then(|connector| connector.get::<Scan>());
        let plain = || scan.channels.iter().map(|channel| json!({ "channel": channel })).collect();
        json!({
            "device": board.map_or(&scan.place, |board| &board.device.path),
            "subdevice": board.map(|board| board.channels[0].subdevice),
            "sources": sources,
            "polled": scan.paced.is_none(),
            "scan_period_s": 1.0 / node.rate.hertz(),
            "convert_period_s": scan.paced.map(|(convert, _)| convert.seconds()),
            "wait_s": scan.paced.map(|(_, wait)| wait.seconds()),
            "channels": board.map_or_else(plain, |board| Vec::from_iter(board.channels.iter().map(channel))),
        })
    };
    super::scans(analysis).map(describe).collect()
}

fn as_published(analysis: &Analysis) -> Value {
    let (published, name) = (published(analysis), |node: usize| &analysis.query.nodes[node].name);
    let count = |tuples: f64| if tuples < 1e18 { json!(tuples.ceil() as u64) } else { Value::Null };
    let links = published.links.iter().map(|link| {
        json!({ "from": name(link.from), "to": name(link.to), "lead_time_s": link.lead_time, "capacity": count(link.capacity) })
    });
    json!({
        "utilization": published.utilization,
        "delay_s": published.delay,
        "buffer_tuples": count(published.buffer_tuples),
        "buffers": links.collect::<Vec<_>>(),
    })
}

fn offer(offer: &Offer) -> Value {
    let changes = offer.edits.iter().map(|edit| edit.key_and_value());
    let changes = changes.map(|(key, value)| json!({ "key": key, "value": value }));
    json!({ "text": offer.to_string(), "changes": changes.collect::<Vec<_>>() })
}

pub fn hint(text: &str, analysis: &Analysis, hint: &Hint) -> Value {
    json!({
        "at": analysis.query.nodes[hint.node].name,
        "line": hint.diagnostic.line(text),
        "text": hint.diagnostic.message,
        "why": hint.diagnostic.notes,
        "changes": offer(&hint.offer)["changes"],
        "saves_utilization": hint.saving,
        "conditional": hint.is_conditional,
    })
}

fn messages<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<&'a str> {
    diagnostics.into_iter().map(|diagnostic| diagnostic.message.as_str()).collect()
}

pub fn render(
    path: &str,
    text: &str,
    analysis: &Analysis,
    offers: &[Offer],
    warnings: &[Diagnostic],
) -> Value {
    let violation = |reason: &Reason| {
        json!({
            "constraint": reason.constraint.name(),
            "at": analysis.query.nodes[reason.node].name,
            "line": reason.diagnostic.line(text),
            "asked": reason.asked,
            "achievable": reason.achievable,
        })
    };
    let cpu = |(cpu, load): (usize, f64)| json!({ "utilization": load, "liu_layland": liu_layland(analysis.schedule.tasks_on(cpu).max(1)) });
    let (memory, keys) = (analysis.sizes.memory, analysis.keys());
    let mut report = json!({
        "format": FORMAT,
        "plan": path,
        "query": analysis.query_key(),
        "admitted": analysis.is_admitted(),
        "reasons": messages(analysis.reasons.iter().map(|reason| &reason.diagnostic)),
        "violations": analysis.reasons.iter().map(violation).collect::<Vec<_>>(),
        "offers": offers.iter().map(offer).collect::<Vec<_>>(),
        "warnings": messages(warnings),
        "conditional": analysis.plan.schedule.data_rate == DataRate::Average,
        "costs": bases(analysis).iter().map(|basis| basis.name()).collect::<Vec<_>>(),
        "adapted": analysis.overrides.entries().map(Entry::json).collect::<Vec<_>>(),
        "wakeup_latency_s": seconds(analysis.costs.wakeup),
        "utilization": analysis.schedule.utilization(),
        "cpus": analysis.schedule.loads().into_iter().enumerate().map(cpu).collect::<Vec<_>>(),
        "hand_over_pause_s": (!analysis.plan.target.is_bare()).then(|| seconds(analysis.pause())),
        "memory_bytes": memory.total().0,
        "memory": super::footprint::memory(analysis),
        "disk_bytes": super::disk::total(analysis).0,
        "archives": super::disk::json(analysis),
        "streams": streams(analysis),
        "sinks": sinks(analysis),
        "graph": graph::json(analysis),
        "scans": scans(analysis),
        "tasks": tasks(analysis),
        "steps": steps(analysis, &keys),
        "buffers": buffers(analysis),
        "rules": super::rules::json(analysis),
        "states": super::state::states(analysis),
        "accordance": super::state::accordance(analysis),
        "published": as_published(analysis),
    });
    super::footprint::describe(analysis, &mut report);
    super::instructions::describe(analysis, &mut report);
    if analysis.plan.target.spins() {
        report["wait"] = analysis.plan.target.wait.name().into();
    }
    report
}

/// For a plan that is invalid or cannot be read.
pub fn invalid(path: &str, errors: &[Diagnostic]) -> Value {
    json!({ "format": FORMAT, "plan": path, "admitted": false, "invalid": true, "reasons": messages(errors) })
}
