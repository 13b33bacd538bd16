//! Why each state has its size, by the four Ds; and the contracts that keep any from staying for ever.

use serde_json::{Value, json};

use super::table::aligned;
use crate::analysis::Analysis;
use crate::contract::Contract;
use crate::diagnostic::counted;
use crate::envelope::{self, Envelope};
use crate::lower::{Step, StepId, Work};
use crate::query::{Job, Keying, Node, NodeId, Op};
use crate::units::{Bytes, Span, hertz, significant};

const TIME: &str = "[[time:+]]";

/// One state: what it has room for, and each D with its figure.
struct Derivation<'a> {
    at: &'a str,
    holds: String,
    bytes: Bytes,
    terms: Vec<(&'static str, String)>,
}

fn density(input: Envelope, span: Span) -> (&'static str, String) {
    let (burst, rate, tuples) = (significant(input.burst, 4), hertz(input.rate), input.within(span).floor());
    ("density", format!("{burst} at once + {rate} × {span} = {}", counted(tuples, "tuple")))
}

fn distribution(keying: &Keying) -> (&'static str, String) {
    ("distribution", keying.max_groups.map_or("not declared".into(), |most| format!("max_groups = {most}")))
}

/// What a tuned table has beside its keys.
fn aids(table: &crate::size::Table) -> String {
    let parts =
        [(table.witnesses, "witnesses"), (table.cells, "cells")].into_iter().filter(|part| part.0 > 0);
    parts.map(|(count, what)| format!(", {count} {what}")).collect()
}

fn of_step<'a>(analysis: &'a Analysis, id: StepId, step: &Step) -> Vec<Derivation<'a>> {
    let (query, circuit, sizes) = (&analysis.query, &analysis.circuit, &analysis.sizes.steps[id]);
    let (input, name) = (
        |port: usize| analysis.envelopes[step.inputs[port].from],
        |port: usize| &query.nodes[query.nodes[step.node].inputs[port]].name,
    );
    let derived = |holds: String, bytes: Bytes, terms| Derivation {
        at: &query.nodes[step.node].name,
        holds,
        bytes,
        terms,
    };
    let whole = |holds: String, terms| vec![derived(holds, sizes.state_bytes, terms)];
    let histories = |select: &crate::query::Select| -> Vec<_> {
        select
            .memories()
            .filter_map(|(_, memory, _)| memory.history())
            .map(|longest| density(input(0), longest))
            .collect()
    };
    let mut all = match &step.work {
        Work::Source | Work::Tap => {
            Vec::from_iter(step.source(query).filter(|_| sizes.reorder > 0).map(|source| {
                let terms = vec![
                    ("disorder", source.disorder.to_string()),
                    density(envelope::of_rows(source, step), source.disorder),
                ];
                derived(
                    format!("{} out of order", counted(sizes.reorder, "tuple")),
                    (circuit.rows[step.row].bytes() + Bytes(8)).times(sizes.reorder),
                    terms,
                )
            }))
        }
        Work::Track(select) if !histories(select).is_empty() => {
            whole("the history of its delays".into(), histories(select))
        }
        Work::Groups(own) if !own.keying.columns.is_empty() => {
            let rows = format!(
                "at most {} in a window",
                counted(envelope::groups_in_a_window(own, input(0)), "row")
            );
            let (word, tuples) = density(input(0), own.aggregate.window);
            whole(
                counted(own.keying.groups(), "group"),
                vec![distribution(&own.keying), (word, format!("{tuples}, so {rows}"))],
            )
        }
        Work::PerKey(own) => {
            let delays = if let Job::Select(select) = &own.job { histories(select) } else { Vec::new() };
            let reach =
                Vec::from_iter(circuit.tunings[id].table(0).reach.map(|idle| density(input(0), idle)));
            let holds = counted(sizes.tables[0].keys, "key") + &aids(&sizes.tables[0]);
            whole(holds, [vec![distribution(&own.keying)], reach, delays].concat())
        }
        Work::Match(own) => {
            let window = |(port, (window, table)): (usize, (&crate::query::Window, &crate::size::Table))| {
                let bounds = [("max_groups", own.max_groups), ("max_per_key", window.max_per_key)];
                let declared: Vec<String> =
                    bounds.iter().filter_map(|(key, most)| Some(format!("{key} = {}", (*most)?))).collect();
                let spans = circuit.tunings[id].table(port).reach.into_iter().chain(window.within);
                let terms = spans.map(|span| density(input(port), span));
                let terms =
                    terms.chain((!declared.is_empty()).then(|| ("distribution", declared.join(", "))));
                derived(
                    format!("{} of {}{}", counted(table.tuples, "tuple"), name(port), aids(table)),
                    table.bytes(),
                    terms.collect(),
                )
            };
            own.windows.iter().zip(&sizes.tables).enumerate().map(window).collect()
        }
        Work::Punctuate(own, _) => whole(
            counted(sizes.tables[0].keys, "closed key"),
            vec![("distribution", format!("remember = {}", own.remember))],
        ),
        Work::Both(most) => whole(
            counted(sizes.tables[0].keys, "half-closed key"),
            vec![("distribution", format!("max_groups = {most}"))],
        ),
        _ => Vec::new(),
    };
    // While it waits for the input that is furthest behind, the others pile up in their rings.
    if let Some(behind) = analysis.schedule.delay(id).total().finite().filter(|_| step.inputs.len() > 1) {
        let (ports, held) =
            (0..step.inputs.len(), |port: usize| analysis.schedule.holdings[id][port].ceil() as u64);
        let bytes = ports.clone().map(|port| circuit.input_row(step, port).bytes().times(held(port))).sum();
        let together = ports.clone().map(input).fold(Envelope { burst: 0.0, rate: 0.0 }, Envelope::plus);
        let terms =
            vec![("divergence", format!("an input can be {behind} behind")), density(together, behind)];
        all.push(derived(counted(ports.map(held).sum::<u64>(), "waiting tuple"), bytes, terms));
    }
    all
}

fn derivations(analysis: &Analysis) -> Vec<Derivation<'_>> {
    analysis.circuit.steps.iter().enumerate().flat_map(|(id, step)| of_step(analysis, id, step)).collect()
}

/// What a node relies on at each input, and what its result obeys.
fn contract(analysis: &Analysis, id: NodeId, node: &Node) -> (Vec<Vec<String>>, Vec<String>) {
    let (terms, nodes) = (&analysis.accordance.terms, &analysis.query.nodes);
    let spelled =
        |id: NodeId, contract: &Contract| contract.output.as_ref().map(|own| own.spelled(&nodes[id].schema));
    let chosen = || terms[id].chosen.iter().map(|&contract| &terms[id].offered[contract]);
    let scheme = |templates: Vec<Option<String>>| {
        let mut all = vec![TIME.to_owned()];
        templates.into_iter().flatten().for_each(|template| _ = crate::expr::intern(&mut all, template));
        all
    };
    let relied = |(port, &input): (usize, &NodeId)| {
        let own = chosen().flat_map(|contract| &contract.inputs).filter(|own| own.0 == port);
        scheme(own.map(|&(_, contract)| spelled(input, &terms[input].offered[contract])).collect())
    };
    (
        node.inputs.iter().enumerate().map(relied).collect(),
        scheme(chosen().map(|own| spelled(id, own)).collect()),
    )
}

/// What frees the state that a node keeps by key.
fn release(analysis: &Analysis, id: NodeId, node: &Node) -> Option<String> {
    let is_closed = analysis.accordance.terms[id].frees_by().is_some();
    let mut ways = Vec::from_iter(is_closed.then(|| "a punctuation".to_owned()));
    match &node.op {
        Op::Groups(own) if own.holding.is_some() => {
            ways.extend(own.keying.idle.map(|idle| format!("{idle} of silence")));
        }
        Op::Groups(_) => ways.push("the end of a key's last window".into()),
        Op::Match(own) => {
            ways.extend(own.windows.iter().find_map(|window| window.within).map(|_| "`within`".into()))
        }
        Op::PerKey(own) => ways.extend(own.keying.idle.map(|idle| format!("{idle} of silence"))),
        _ => return None,
    }
    let is_fixed = matches!(&node.op, Op::PerKey(own) if own.keying.max_groups.is_some() && !matches!(own.job, Job::Totals(_)))
        || matches!(&node.op, Op::Groups(own) if own.keying.max_groups.is_some());
    Some(match &ways[..] {
        [] if is_fixed => "nothing, since its keys are a fixed set".into(),
        [] => "nothing".into(),
        _ => ways.join(", or "),
    })
}

pub fn states(analysis: &Analysis) -> Value {
    let state = |Derivation { at, holds, bytes, terms }: Derivation| {
        let terms: Vec<Value> =
            terms.iter().map(|(bound, figure)| json!({ "bound": bound, "figure": figure })).collect();
        json!({ "at": at, "holds": holds, "bytes": bytes.0, "from": terms })
    };
    derivations(analysis).into_iter().map(state).collect()
}

/// Of the sources and streams. `null` if there is none.
pub fn accordance(analysis: &Analysis) -> Value {
    let entry = |(id, node): (NodeId, &Node)| {
        let (inputs, output) = contract(analysis, id, node);
        (node.name.clone(), json!({ "in": inputs, "out": output, "freed_by": release(analysis, id, node) }))
    };
    let streams = analysis.query.used().filter(|(_, node)| matches!(node.section(), "source" | "stream"));
    if analysis.accordance.objections.is_empty() {
        Value::Object(streams.map(entry).collect())
    } else {
        Value::Null
    }
}

/// Two tables, for a plan that has keys and bounds for them.
pub fn sections(analysis: &Analysis) -> Vec<String> {
    let has_keys = analysis.query.used().any(|(id, node)| release(analysis, id, node).is_some());
    if !has_keys || !analysis.accordance.objections.is_empty() {
        return Vec::new();
    }
    let heading = |words: &[&str]| vec![words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>()];
    let (mut contracts, mut states) = (
        heading(&["contract", "in", "out", "state freed by"]),
        heading(&["state", "room for", "size", "since", ""]),
    );
    for (id, node) in analysis.query.used() {
        let release = release(analysis, id, node);
        if release.is_some() || !analysis.accordance.terms[id].chosen.is_empty() {
            let (inputs, output) = contract(analysis, id, node);
            let mut inputs: Vec<String> = inputs.iter().map(|scheme| scheme.join(" ")).collect();
            inputs.dedup();
            contracts.push(vec![
                node.name.clone(),
                inputs.join(" | "),
                output.join(" "),
                release.unwrap_or_default(),
            ]);
        }
    }
    for Derivation { at, holds, bytes, terms } in derivations(analysis) {
        let mut first = [at.to_owned(), holds, bytes.to_string()];
        states.extend(
            terms
                .into_iter()
                .map(|(bound, figure)| [&std::mem::take(&mut first)[..], &[bound.into(), figure]].concat()),
        );
    }
    vec![aligned(&contracts), aligned(&states)]
}
