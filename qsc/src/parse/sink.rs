//! `[sink.NAME]`: the keys that every sink has. Its connector reads the others.

use super::kind::{self, Role};
use crate::connectors::SinkSyntax;
use crate::diagnostic::Result;
use crate::ir::{Qos, Sink};
use crate::plan::table::{Table, Value};
use crate::plan::{Companions, Name, cost, expected};

const SINK: Role<SinkSyntax> = Role {
    keys: &[&["from", "kind", "queue", "backfill", "qos", "cost"], &expected::KEYS],
    syntax: |kind| kind.sink.as_ref(),
    keys_of: |syntax| syntax.keys,
};

pub fn parse(name: Name, table: &Table, companions: &Companions) -> Result<Sink> {
    let (kind, syntax) = kind::choose(table, &SINK)?;
    Ok(Sink {
        connector: (syntax.parse)(&name, table, companions)?,
        name,
        kind,
        from: table.require("from", "\"the name of a source or stream\"")?.reference()?,
        queue: table.optional("queue", Value::positive_span)?.unwrap_or(syntax.queue),
        backfill: table.optional("backfill", Value::flag)?.unwrap_or(true),
        qos: qos(&table.table("qos")?)?,
        cost: cost::parse(table, true)?,
        expected: expected::parse(table)?,
    })
}

pub fn qos(table: &Table) -> Result<Qos> {
    table.only(&["max_delay", "min_rate", "max_inconsistency", "min_frequency"])?;
    Ok(Qos {
        max_delay: table.located("max_delay", Value::span)?,
        min_rate: table.located("min_rate", Value::rate)?,
        max_inconsistency: table.located("max_inconsistency", Value::span)?,
        min_frequency: table.located("min_frequency", Value::rate)?,
    })
}
