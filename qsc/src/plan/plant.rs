//! `[plant.SOURCE]`: a model of the machine, which computes a source from what a sink is given.

use super::table::{Table, Value};
use super::{Entry, Name, entries};
use crate::diagnostic::Result;
use crate::units::Span;

#[derive(Clone, Debug)]
pub struct PlantTable {
    pub source: Name,
    pub sink: Name,
    pub entries: Vec<Entry>,
    /// How long `qsc test` runs it.
    pub duration: Option<Span>,
}

pub fn parse(source: Name, table: &Table) -> Result<PlantTable> {
    table.only(&["from", "columns", "duration"])?;
    let example = "speed = \"lti(volts, [10], [0.5, 1])\"";
    Ok(PlantTable {
        source,
        sink: table.require("from", "\"the name of a sink\"")?.reference()?,
        entries: entries::parse(table.require("columns", &format!("{{ {example} }}"))?, example)?,
        duration: table.optional("duration", Value::positive_span)?,
    })
}
