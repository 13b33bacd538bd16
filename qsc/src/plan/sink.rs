//! `[sink.NAME]`.

use super::table::{Table, Value, unavailable};
use super::{Cost, Name, cost};
use crate::diagnostic::{At, Result};
use crate::units::{Rate, Span};

#[derive(Clone, Debug)]
pub struct Sink {
    pub name: Name,
    pub from: Name,
    pub kind: SinkKind,
    /// `None` for a sink that discards.
    pub path: Option<At<String>>,
    pub overwrite: bool,
    /// How long writing may stall before rows are lost.
    pub queue: Span,
    pub qos: Qos,
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SinkKind {
    Csv,
    JsonLines,
    Discard,
}

/// The dissertation's quality request, Req(F, I, R, D).
#[derive(Clone, Debug)]
pub struct Qos {
    pub max_delay: Option<At<Span>>,
    pub min_rate: Option<At<Rate>>,
    pub max_inconsistency: Option<At<Span>>,
    pub min_frequency: Option<At<Rate>>,
}

const KINDS: [(&str, SinkKind); 3] =
    [("csv", SinkKind::Csv), ("jsonl", SinkKind::JsonLines), ("discard", SinkKind::Discard)];

pub fn parse(name: Name, table: &Table) -> Result<Sink> {
    if let Some(kind) = table.get("kind")
        && let Some(reserved @ ("wav" | "comedi" | "udp" | "mqtt" | "store")) = kind.as_text()
    {
        return Err(unavailable(&kind.at, reserved));
    }
    table.only(&["from", "kind", "path", "overwrite", "queue", "qos", "cost"], &[])?;
    let kind = table.require("kind", "\"csv\"")?.choice(&KINDS)?;
    if kind == SinkKind::Discard {
        table.refuse(&["path", "overwrite"], "a sink that discards")?;
    } else {
        table.require("path", "\"results.csv\", or \"-\" for stdout")?;
    }
    Ok(Sink {
        name,
        from: table.require("from", "\"the name of a source or stream\"")?.reference()?,
        kind,
        path: table.located("path", Value::path)?,
        overwrite: table.optional("overwrite", Value::flag)?.unwrap_or(false),
        queue: table.optional("queue", Value::positive_span)?.unwrap_or(Span::millis(1000)),
        qos: qos(&table.table("qos")?)?,
        cost: cost::parse(table, true)?,
    })
}

fn qos(table: &Table) -> Result<Qos> {
    table.only(&["max_delay", "min_rate", "max_inconsistency", "min_frequency"], &[])?;
    Ok(Qos {
        max_delay: table.located("max_delay", Value::span)?,
        min_rate: table.located("min_rate", Value::rate)?,
        max_inconsistency: table.located("max_inconsistency", Value::span)?,
        min_frequency: table.located("min_frequency", Value::rate)?,
    })
}
