//! `[require.NAME]`: the stream of its violations, and the sink by which that is scheduled.

use std::sync::Arc;

use crate::connectors::discard;
use crate::diagnostic::{Result, error};
use crate::ir::{Plan, Sink, Stream, VERDICTS};
use crate::operators::require;
use crate::plan::table::Table;
use crate::plan::{Keys, Name, cost};

pub fn parse(name: Name, table: &Table) -> Result<(Stream, Sink)> {
    table.only(&[&require::KEYS[..], &["qos", "cost"]].concat())?;
    let from = table.require("from", "\"the name of a source or stream\"")?.reference()?;
    let sink =
        discard::sink(Name { value: format!("{VERDICTS}{}", name.value), ..name.clone() }, name.clone());
    let stream = Stream {
        operator: Arc::new(require::parse(&name, table)?),
        operator_at: name.at.clone(),
        name,
        inputs: vec![from],
        as_events: false,
        precision: Default::default(),
        keys: Keys::default(),
        zone: None,
        cost: cost::parse(table, false)?,
        derivation: None,
        persist: None,
    };
    Ok((stream, Sink { qos: super::sink::qos(&table.table("qos")?)?, ..sink }))
}

/// Adds one to `plan`, which has all its other tables.
pub fn add(plan: &mut Plan, (stream, sink): (Stream, Sink)) -> Result<()> {
    let sources = plan.sources.iter().map(|source| &source.name);
    let streams =
        plan.streams.iter().map(|stream| &stream.name).chain(plan.statements.iter().map(|sql| &sql.name));
    let Name { value: name, at } = &stream.name;
    if sources.chain(streams).any(|other| other.value == *name) {
        return Err(error!(at, "a source or stream is already named `{name}`")
            .note("a requirement is also the stream of its violations")
            .fix("give the requirement another name"));
    } else if let Some(Sink { name, .. }) =
        plan.sinks.iter().find(|other| other.name.value == sink.name.value)
    {
        return Err(error!(&name.at, "`{}` is the name of a requirement's own sink", name.value)
            .fix("give this one another"));
    }
    plan.streams.push(stream);
    plan.sinks.push(sink);
    Ok(())
}
