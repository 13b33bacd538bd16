//! Rewrites each `sql` as the streams that a plan would spell with operator keys.
//!
//! `parse` reads a query, `scope` resolves its names into `Term`s, and `Graph` gets a stream for each
//! clause. The last has the query's name, and the others that name, a dot and a word.

mod asof;
mod band;
mod calls;
mod from;
mod graph;
mod group;
mod names;
mod over;
mod parse;
mod query;
mod scope;
mod select;
mod syntax;
mod term;
mod times;
mod tokens;
mod windows;
mod wording;

use std::collections::{HashMap, HashSet};

pub use wording::as_written;

use crate::diagnostic::{At, Diagnostic, Place, Result, error};
use crate::expr::Schema;
use crate::ir::{Plan, Stream};
use crate::operators::filter;
use crate::plan::{Name, Statement};
use crate::sort::Sort;
use crate::units::{Rate, Span};
use graph::Graph;

/// Each link has the streams before it typed again.
const LONGEST_CHAIN: usize = 128;

/// A query that is not yet rewritten.
struct Waiting {
    statement: Statement,
    query: syntax::Query,
    /// What it reads, each as the plan spells it.
    inputs: Vec<Name>,
}

fn unordered(at: &Place) -> Diagnostic {
    error!(at, "rows can be ordered only by `time`, ascending")
        .note("any other order would have to wait for the end of the stream")
        .fix("write ORDER BY time, or leave it out: rows come by time, and those of one window by their keys")
}

/// The sources and streams whose columns can be told, since they wait for no query.
fn known(plan: &Plan) -> HashSet<&str> {
    let mut known: HashSet<&str> = plan.sources.iter().map(|source| &source.name.value[..]).collect();
    let mut missing: Vec<usize> = plan.streams.iter().map(|stream| stream.inputs.len()).collect();
    let mut readers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, stream) in plan.streams.iter().enumerate() {
        stream.inputs.iter().for_each(|input| readers.entry(&input.value).or_default().push(index));
    }
    let mut fresh: Vec<&str> = known.iter().copied().collect();
    while let Some(name) = fresh.pop() {
        for reader in readers.remove(name).unwrap_or_default() {
            missing[reader] -= 1;
            if missing[reader] == 0 && known.insert(&plan.streams[reader].name.value) {
                fresh.push(&plan.streams[reader].name.value);
            }
        }
    }
    known
}

/// Types `wanted` and what they read. A source that is to get its rate from a `min_rate` has the
/// highest for this, since no name or class depends on it.
fn schemas<'n>(plan: &'n Plan, wanted: impl Iterator<Item = &'n Name>) -> Result<HashMap<String, Schema>> {
    let streams: HashMap<&str, &Stream> =
        plan.streams.iter().map(|stream| (&stream.name.value[..], stream)).collect();
    let (mut needed, mut open) = (HashSet::new(), wanted.collect::<Vec<_>>());
    while let Some(Name { value, .. }) = open.pop() {
        if needed.insert(value) {
            open.extend(streams.get(&value[..]).into_iter().flat_map(|stream| &stream.inputs));
        }
    }
    let mut draft = Plan {
        globals: plan.globals.clone(),
        sources: plan.sources.iter().filter(|source| needed.contains(&source.name.value)).cloned().collect(),
        streams: plan.streams.iter().filter(|stream| needed.contains(&stream.name.value)).cloned().collect(),
        statements: Vec::new(),
        sinks: Vec::new(),
        plants: Vec::new(),
        schedule: plan.schedule.clone(),
        target: plan.target.clone(),
    };
    let asked = plan.sinks.iter().filter_map(|sink| Some(sink.qos.min_rate.as_ref()?.value)).max();
    for source in &mut draft.sources {
        let value = asked.unwrap_or(Rate::per(Span::millis(1)));
        source.rate.get_or_insert(At { value, at: source.name.at.clone() });
    }
    let query = crate::typing::build(&draft).map_err(|error| as_written(plan, error))?;
    Ok(query.nodes.into_iter().map(|node| (node.name, node.schema)).collect())
}

/// Why no query can go on: a name that is unknown, or a cycle. Both are found as for any stream.
fn stuck(mut plan: Plan, waiting: Vec<Waiting>) -> Diagnostic {
    plan.streams.extend(waiting.into_iter().map(|Waiting { statement, inputs, .. }| {
        graph::stream(statement.name, inputs, filter::Declared(statement.sql), &statement.key_at)
    }));
    crate::typing::build(&plan).expect_err("a query waits for what is not there")
}

pub fn expand(mut plan: Plan) -> Result<Plan> {
    let statements = std::mem::take(&mut plan.statements);
    let sources = plan.sources.iter().map(|source| &source.name);
    let streams = plan.streams.iter().map(|stream| &stream.name);
    let queries = statements.iter().map(|statement| &statement.name);
    let names: Vec<String> = sources.chain(streams).chain(queries).map(|name| name.value.clone()).collect();
    let spelled = |name: &Name| {
        let found = scope::position(names.iter().map(String::as_str), &name.value);
        Name { value: found.map_or(&name.value, |index| &names[index]).clone(), at: name.at.clone() }
    };
    let mut waiting = Vec::new();
    for statement in statements {
        let (query, mut inputs) = (parse::parse(&statement.sql)?, Vec::new());
        query.inputs(&mut Vec::new(), &mut inputs);
        waiting.push(Waiting { inputs: inputs.into_iter().map(spelled).collect(), query, statement });
    }
    let mut taken: HashSet<String> =
        names.iter().chain(plan.sinks.iter().map(|sink| &sink.name.value)).cloned().collect();
    for round in 0.. {
        let Some(Waiting { statement, .. }) = waiting.first() else { break };
        if round == LONGEST_CHAIN {
            let message = format!("at most {LONGEST_CHAIN} queries can read each other in a chain");
            return Err(Diagnostic::error(&statement.key_at, message).fix("make some of them one, by WITH"));
        }
        let known = known(&plan);
        let is_ready =
            |pending: &mut Waiting| pending.inputs.iter().all(|input| known.contains(&input.value[..]));
        let ready: Vec<Waiting> = waiting.extract_if(.., is_ready).collect();
        if ready.is_empty() {
            return Err(stuck(plan, waiting));
        }
        let schemas = schemas(&plan, ready.iter().flat_map(|pending| &pending.inputs))?;
        for Waiting { statement, query, inputs } in &ready {
            let inputs = inputs.iter().map(|input| (&input.value[..], &schemas[&input.value])).collect();
            let streams = Graph::new(statement, &plan.globals, inputs, &mut taken).finish(query)?;
            plan.streams.extend(streams);
        }
        // Those of a query keep their order, in its place among the tables.
        plan.streams.order_by_key(|stream| {
            stream.derivation.as_ref().map_or(&stream.name, |derivation| &derivation.statement).at.start
        });
    }
    Ok(plan)
}
