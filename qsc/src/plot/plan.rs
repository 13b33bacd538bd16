//! What a plan knows of its tables, and the plan that gives a copy of each sink's rows.

use qsc_core::Zone;

use super::{Clock, Column, Kind, Table, View};
use crate::analysis::Analysis;
use crate::connectors::discard;
use crate::diagnostic::Result;
use crate::ir::{Epoch, Node, NodeId, Query, Section, VERDICTS};
use crate::operators::turns::OverTurns;
use crate::plan::{Class, Name, Type};
use crate::testing::suite;

/// The sink that has the same rows as the node of that name.
pub fn copy_of(name: &str) -> String {
    format!("{name} (plot)")
}

/// The sinks, and the sources and streams that the view names.
pub fn drawn(query: &Query, view: &View) -> Vec<NodeId> {
    let sinks = query.nodes.iter().filter(|node| node.as_sink().is_some());
    let is_sink = |name: &str| sinks.clone().any(|sink| sink.name.trim_start_matches(VERDICTS) == name);
    let is_drawn = |node: &Node| match node.section {
        Section::Sink(_) => true,
        Section::Scan(_) => false,
        Section::Source(_) | Section::Stream => view.names_table(&node.name) && !is_sink(&node.name),
    };
    (0..query.nodes.len()).filter(|&id| is_drawn(&query.nodes[id])).collect()
}

/// The `deployed` plan with a copy of each of those `nodes`. Its own sinks stay as they are.
pub fn with_copies(deployed: &Analysis, nodes: &[NodeId]) -> Result<Analysis> {
    let mut plan = suite::with_plant_delays(deployed);
    for node in nodes.iter().map(|&id| &deployed.query.nodes[id]) {
        let name = |value| Name { value, at: node.at.clone() };
        let from = node.as_sink().map_or_else(|| name(node.name.clone()), |sink| sink.from.clone());
        plan.sinks.push(discard::sink(name(copy_of(&node.name)), from));
    }
    suite::for_replay(plan)
}

/// That of a source, a stream or a sink.
pub fn table(query: &Query, id: NodeId) -> Table {
    let node = &query.nodes[id];
    let upstream = Vec::from_iter(query.upstream(id).into_iter().map(|id| &query.nodes[id]));
    let has = |operator: &str| upstream.iter().any(|node| node.facts.name == operator);
    let has_orders = upstream.iter().any(|node| node.op.is::<OverTurns>());
    let values = node.facts.keys.iter().filter(|is_key| !**is_key).count();
    let column = |(own, &is_key): (&crate::expr::Column, &bool)| {
        let kind = match own.ty {
            Type::Bool => Kind::Flag,
            Type::Text(_) => Kind::Text,
            ty if ty.is_integer() => Kind::Integer,
            _ => Kind::Float,
        };
        let is_alarm = kind == Kind::Flag
            && has("alarm")
            && (own.name == "active" || values == 1 && own.class == Class::Step);
        // The changes of an alarm with keys are events, but its states hold.
        let class = Some(if is_alarm { Class::Step } else { own.class });
        let column = Column {
            unit: own.unit.clone().unwrap_or_default(),
            class,
            is_key,
            is_alarm,
            ..Column::new(&own.name, kind)
        };
        match is_key && kind == Kind::Float {
            true if has_orders => Column { label: "Order".into(), unit: String::new(), ..column },
            true if has("spectrum") => Column { label: "Frequency".into(), unit: "Hz".into(), ..column },
            _ => column,
        }
    };
    let zone = upstream.iter().find_map(|node| node.as_source()?.dialect.zone).unwrap_or(Zone::UTC);
    let clock = if node.epoch == Epoch::Calendar { Clock::Dates(zone) } else { Clock::Seconds };
    Table::new(&node.name, node.schema.0.iter().zip(&node.facts.keys).map(column).collect(), clock)
}

/// The table of a requirement's sink, whose one column is true in each row.
pub fn violations(sink: Table) -> Table {
    let name = sink.name.strip_prefix(VERDICTS).unwrap_or(&sink.name);
    let column = Column { class: Some(Class::Event), is_alarm: true, ..Column::new(name, Kind::Flag) };
    Table { has_violations: true, ..Table::new(name, vec![column], sink.clock) }
}

/// Gives the columns of a file what the plan knows of those of the source or sink that it is of. That has all their
/// names, and among several, the name of the file.
pub fn describe(file: &mut Table, query: &Query) -> bool {
    let ends = (0..query.nodes.len())
        .filter(|&id| query.nodes[id].as_sink().is_some() || query.nodes[id].as_source().is_some());
    let is_same = |own: &Column, known: &Column| known.name == own.label || known.name == own.name;
    let fits = |known: &Table| file.columns.iter().all(|own| known.columns.iter().any(|it| is_same(own, it)));
    let rank = |known: &Table| (!file.name.starts_with(&known.name), known.columns.len());
    let Some(known) = ends.map(|id| table(query, id)).filter(fits).min_by_key(rank) else { return false };
    for own in &mut file.columns {
        if let Some(known) = known.columns.iter().find(|known| is_same(own, known)) {
            *own = Column { kind: own.kind, ..known.clone() };
        }
    }
    true
}
