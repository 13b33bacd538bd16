//! Resolves every name, and gives each stream its columns, its classes and its rate.

mod compensate;
mod demand;
mod epochs;
mod outline;
mod plants;
mod volumes;

use crate::connectors::KINDS;
use crate::diagnostic::{At, Result, error};
use crate::expr::{Binder, Input, Spacing};
use crate::ir::{Node, NodeId, Plan, Query, Section, Sink, Source, Stream, Typed, Typing};
use crate::operators::sink::Deliver;
use crate::operators::source::{self, Scans, Share, Wanted};
use crate::operators::{filter, punctuation};
use crate::plan::{Class, Cost, Globals, Name};
use crate::units::Rate;
use outline::{Item, Outline};

pub fn build(plan: &Plan) -> Result<Query> {
    let outline = Outline::new(plan)?;
    let epochs = epochs::assign(&outline)?;
    let demands = demand::propagate(&outline, plan.schedule.data_rate)?;
    let mut query = Query { warnings: outline.unused(), is_bare: plan.target.is_bare(), ..Query::default() };
    let sources = outline.entries.iter().enumerate().filter_map(|(entry, table)| match table.item {
        Item::Source(source) => {
            Some(Wanted { entry, source, needed: demands[entry].rate, is_used: table.is_used })
        }
        _ => None,
    });
    let (sources, mut scans) = (sources.collect::<Vec<_>>(), Scans::default());
    for kind in KINDS {
        scans.extend((kind.scans)(&sources, &mut query.warnings)?);
    }
    // For each item, the node that its readers get.
    let mut nodes_of: Vec<NodeId> = Vec::new();
    for (index, entry) in outline.entries.iter().enumerate() {
        let inputs: Vec<NodeId> = entry.inputs.iter().map(|&input| nodes_of[input]).collect();
        let node = match entry.item {
            Item::Source(source) => {
                let share = scans.share(index, &mut query);
                source_node(source, share, demands[index].rate, &plan.globals, &mut query)?
            }
            Item::Stream(stream) => stream_node(stream, inputs, &plan.globals, &mut query)?,
            Item::Sink(sink) => sink_node(sink, inputs, &mut query)?,
        };
        query.push(Node { epoch: epochs[index], is_used: entry.is_used, ..node }, plan.schedule.data_rate)?;
        if plan.schedule.compensate
            && let Some(thinner) = compensate::thinner(&query, &demands[index])
        {
            query.push(thinner, plan.schedule.data_rate)?;
        }
        nodes_of.push(query.nodes.len() - 1);
    }
    check_streams(plan)?;
    plants::add(plan, &mut query)?;
    query.warnings.extend(query.idle_marks());
    crate::connectors::board::assign_clocks(&mut query, plan.schedule.data_rate);
    KINDS.iter().try_for_each(|kind| (kind.check)(&mut query, plan.schedule.data_rate))?;
    Ok(query)
}

/// A source on a device has a `share` of a scan.
fn source_node(
    source: &Source,
    share: Option<(NodeId, Share)>,
    needed: Option<Rate>,
    globals: &Globals,
    query: &mut Query,
) -> Result<Node> {
    let rate = share.as_ref().map_or_else(|| source::rate_of(source, needed), |(_, share)| Ok(share.rate))?;
    let scan = share.as_ref().map(|&(scan, _)| scan);
    let tap = share.map(|(scan, share)| (&query.nodes[scan], share.tap));
    let typed = source::typed(source, rate, tap, globals, &mut query.warnings)?;
    let scheme = punctuation::scheme(source, &typed, globals, &mut query.warnings)?;
    let is_polled = scan.is_some_and(|scan| query.nodes[scan].beat.is_some());
    let cost = if is_polled { Cost::default() } else { source.cost.clone() };
    let section = Section::Source(Box::new(source.clone()));
    Ok(Node { scheme, cost, ..Node::new(query, &source.name, Vec::from_iter(scan), section, typed) })
}

fn stream_node(stream: &Stream, ids: Vec<NodeId>, globals: &Globals, query: &mut Query) -> Result<Node> {
    let inputs = &ids.iter().map(|&id| &query.nodes[id]).collect::<Vec<_>>()[..];
    // Only a capture has expressions on a further input.
    let (read, name) = (inputs[inputs.len() - 1], &stream.inputs[inputs.len() - 1].value);
    let is_regular = read.schema.marks_gaps() && query.is_clocked(read);
    let (rate, is_regular) =
        stream.keys.key_rate.as_ref().map_or((read.rate, is_regular), |rate| (rate.value, true));
    let mut binder = Binder::new(Input { name, schema: &read.schema, rate, is_regular }, globals);
    binder.spacing = match (!stream.keys.by.is_empty(), &stream.keys.key_rate) {
        (_, Some(_)) => Spacing::Declared,
        (true, None) => Spacing::Uneven,
        (false, None) if filter::is_of_one_key(read, &query.nodes) => Spacing::Interleaved,
        (false, None) => binder.spacing,
    };
    binder.precision = stream.precision;
    binder.may_look_ahead = stream.keys.by.is_empty();
    let mut typing = Typing { stream, query, ids: &ids, inputs, globals, binder };
    let mut typed = stream.operator.typed(&mut typing)?;
    query.warnings.extend(typing.binder.warnings);
    if stream.as_events {
        typed.schema = typed.schema.reclassified(Class::Event);
    }
    let name = Name { at: stream.operator_at.clone(), ..stream.name.clone() };
    let node = Node::new(query, &name, ids, Section::Stream, typed);
    Ok(Node {
        at: stream.name.at.clone(),
        cost: stream.cost.clone(),
        persist: stream.persist.clone(),
        ..node
    })
}

fn sink_node(sink: &Sink, inputs: Vec<NodeId>, query: &mut Query) -> Result<Node> {
    let typed = Typed::like(&query.nodes[inputs[0]], Deliver);
    let mut node = Node::new(query, &sink.name, inputs, Section::Sink(Box::new(sink.clone())), typed);
    sink.connector.check(&mut node, query)?;
    Ok(Node { cost: sink.cost.clone(), ..node })
}

/// Only one source can have stdin. Sinks may share stdout, but not a file that they overwrite.
fn check_streams(plan: &Plan) -> Result<()> {
    let reads_stdin = |source: &&Source| source.connector.needs().path.is_some_and(|path| path.value == "-");
    if let Some(second) = plan.sources.iter().filter(reads_stdin).nth(1) {
        return Err(error!(&second.name.at, "only one source can read stdin").fix("give this one a file"));
    }
    let mut files = std::collections::HashSet::new();
    for At { value: path, at } in plan.sinks.iter().filter_map(|sink| sink.connector.needs().path) {
        if path != "-" && !path.starts_with("/dev/") && !files.insert(path.clone()) {
            return Err(error!(&at, "two sinks write to `{path}`").fix("give each its own file"));
        }
    }
    Ok(())
}
