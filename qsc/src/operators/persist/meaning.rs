//! What a stored value means: a hash of its formula down to the columns of the sources, and of which tuples reach it.
//!
//! Users' stored states have these hashes. They leave out positions, rates, the names of streams and the schedule, so
//! that a total goes on when a column is added or a source is read faster.

use std::collections::HashMap;

use super::selection;
use crate::expr::{Measure, Stateful, System};
use crate::hash;
use crate::operators::aggregate::{Aggregate, measure_key};
use crate::operators::cycles::Cycles;
use crate::operators::groups::Groups;
use crate::operators::join::Join;
use crate::operators::matching::Match;
use crate::operators::per_key::{Job, PerKey};
use crate::operators::prelude::*;
use crate::operators::spectrum::Spectrum;
use crate::operators::turns::{Gathered, OverTurns, Turns};

/// That of a node's result.
#[derive(Default)]
pub struct Meaning {
    /// Which rows it has.
    pub rows: String,
    pub columns: Vec<String>,
}

pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{:016x}", hash::of(parts))
}

/// `expr` with the meaning of each part that `known` has, in place of its position.
fn resolved(expr: &Expr, known: impl Fn(&mut Kind) -> Option<String>) -> Expr {
    let mut expr = expr.clone();
    expr.each(&mut |part| {
        if let Some(meaning) = known(&mut part.kind) {
            part.kind = Kind::Text(meaning);
        }
    });
    expr
}

/// `expr` with the meanings of `columns`. It may also read some that its operator adds to those.
fn over(expr: &Expr, columns: &[String]) -> Expr {
    resolved(expr, |kind| {
        let &mut Kind::Column(column) = kind else { return None };
        Some(columns.get(column).cloned().unwrap_or_else(|| format!("added {}", column - columns.len())))
    })
}

/// The key of `expr`, with those settings of its functions that are no arguments, and depend on no rate.
fn key_of(expr: &Expr) -> String {
    let settings = expr.walk().filter_map(|part| match part.as_stateful()? {
        Stateful::Filter(filter) => Some(filter.band.encode()),
        Stateful::Lti(System { speed, numerator, denominator, direct, .. }) => {
            Some(tuple("", &[speed, numerator, denominator, direct]))
        }
        other => other.interval().map(|interval| interval.0.to_string()),
    });
    expr_key(expr) + &settings.collect::<String>()
}

/// That of each of `entries`, given those of the `columns` and of any other part that is `known`.
fn of_list(entries: &[Expr], columns: &[String], known: impl Fn(&mut Kind) -> Option<String>) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for entry in entries {
        let known = |kind: &mut Kind| {
            if let &mut Kind::Entry(entry) = kind { Some(all[entry].clone()) } else { known(kind) }
        };
        let expr = resolved(&over(entry, columns), known);
        all.push(match expr.kind {
            Kind::Text(meaning) if matches!(entry.kind, Kind::Column(_) | Kind::Entry(_)) => meaning,
            _ => of_parts([&key_of(&expr)[..]]),
        });
    }
    all
}

/// That of each entry of a hoisted `select`, given those of its input's `columns`.
pub fn of_entries(select: &Select, columns: &[String]) -> Vec<String> {
    let recurrences = select.stateful_calls().filter_map(|(_, stateful, _)| match stateful {
        Stateful::Recurrence { slot, name, .. } => Some((*slot, name)),
        _ => None,
    });
    let names: HashMap<_, _> = recurrences.collect();
    of_list(&select.entries, columns, |kind| match kind {
        Kind::Stateful(stateful, _) => match **stateful {
            Stateful::Recall(slot) => Some(names[&slot].clone()),
            _ => None,
        },
        _ => None,
    })
}

fn of_turns(Turns { turns, per_turn, pulse, .. }: &Turns, columns: &[String]) -> String {
    format!("turns {turns} {per_turn} {}", key_of(&over(pulse, columns)))
}

/// A node's aggregate, and its settings that choose the tuples of a row.
fn aggregation<'a>(node: &'a Node, columns: &[String]) -> Option<(&'a Aggregate, String)> {
    if let Some(Cycles { aggregate, condition }) = node.op.get() {
        return Some((aggregate, key_of(&over(condition, columns))));
    } else if let Some(OverTurns { turns, gathered: Gathered::Aggregate(aggregate) }) = node.op.get() {
        return Some((aggregate, of_turns(turns, columns)));
    } else if let Some(PerKey { job: Job::Totals(aggregate), .. }) = node.op.get() {
        return Some((aggregate, String::new()));
    }
    let aggregate = node.op.get().or_else(|| node.op.get().map(|groups: &Groups| &groups.aggregate))?;
    Some((aggregate, format!("{} {}", aggregate.window.0, aggregate.every.0)))
}

/// The columns of a node that computes them of windows, and what chooses those windows.
fn of_windows(node: &Node, columns: &[String]) -> Option<(Vec<String>, String)> {
    let spectrum = match node.op.get() {
        Some(OverTurns { turns, gathered: Gathered::Orders(spectrum, _) }) => {
            Some((spectrum, of_turns(turns, columns)))
        }
        _ => node.op.get().map(|of: &Spectrum| (of, format!("{} {}", of.window.0, of.every.0))),
    };
    if let Some((Spectrum { signals, entries, .. }, windows)) = spectrum {
        let known = |kind: &mut Kind| match kind {
            Kind::Spectral(name, signal, edges) => {
                let parts = signal.iter().map(|&signal| &signals[signal]).chain(&*edges);
                Some(format!("{name} {}", key_list(parts.map(|part| key_of(&over(part, columns))))))
            }
            _ => None,
        };
        return Some((of_list(entries, columns, known), windows));
    }
    let (Aggregate { measures, entries, .. }, windows) = aggregation(node, columns)?;
    let known = |kind: &mut Kind| {
        let &mut Kind::Reading(place, method) = kind else { return None };
        let measure =
            Measure { argument: over(&measures[place].argument, columns), ..measures[place].clone() };
        Some(format!("{method} {}", measure_key(&measure)))
    };
    Some((of_list(entries, columns, known), windows))
}

/// The columns of any other node. Each is that of its inputs with the same name, or else is known by its own name.
fn passed(query: &Query, node: &Node, inputs: &[&Meaning]) -> Vec<String> {
    if node.op.is::<Join>() {
        return inputs.iter().flat_map(|input| input.columns.clone()).collect();
    } else if let Some(Match { columns, .. }) = node.op.get() {
        return columns.iter().map(|&(input, column)| inputs[input].columns[column].clone()).collect();
    }
    let of_column = |column: &Column| {
        let namesakes = node.inputs.iter().zip(inputs).filter_map(|(&id, input)| {
            Some(
                &input.columns
                    [query.nodes[id].schema.0.iter().position(|other| other.name == column.name)?][..],
            )
        });
        match namesakes.collect::<Vec<_>>()[..] {
            [] => of_parts([&column.name[..]]),
            [only] => only.into(),
            ref several => of_parts(several.iter().copied()),
        }
    };
    node.schema.0.iter().map(of_column).collect()
}

fn of_stream(query: &Query, node: &Node, inputs: &[&Meaning]) -> Meaning {
    let (Meaning { rows, columns: read }, key) = (inputs[0], node.keying().map(|keying| &keying.columns));
    let key = key_list(key.into_iter().flatten().filter_map(|&column| read.get(column).cloned()));
    let rows_by =
        |choice: &str| of_parts(inputs.iter().map(|input| &input.rows[..]).chain([&key[..], choice]));
    if let Some(select) = selection(node).map(Select::hoisted) {
        let entries = of_entries(&select, read);
        let columns = select.columns.iter().map(|&entry| entries[entry].clone()).collect();
        return Meaning { rows: if node.keying().is_some() { rows_by("") } else { rows.clone() }, columns };
    } else if let Some((columns, windows)) = of_windows(node, read) {
        return Meaning { rows: rows_by(&windows), columns };
    }
    // A condition is over its one input, or else over its result.
    let columns = passed(query, node, inputs);
    let scope = if inputs.len() == 1 { read } else { &columns };
    let conditions = key_list(node.op.exprs().into_iter().map(|expr| key_of(&over(expr, scope))));
    Meaning { rows: rows_by(&conditions), columns }
}

pub fn of_node(query: &Query, last: NodeId) -> Meaning {
    let mut all = HashMap::<NodeId, Meaning>::new();
    for id in query.upstream(last) {
        let node = &query.nodes[id];
        let meaning = if matches!(node.section, Section::Stream) {
            of_stream(query, node, &Vec::from_iter(node.inputs.iter().map(|input| &all[input])))
        } else {
            let read =
                |column: &Column| of_parts([&node.name, &column.name, column.unit.as_deref().unwrap_or("")]);
            Meaning { rows: node.name.clone(), columns: node.schema.0.iter().map(read).collect() }
        };
        all.insert(id, meaning);
    }
    all.remove(&last).unwrap_or_default()
}
