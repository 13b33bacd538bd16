//! `[stream.NAME]` with `sql`.

use crate::diagnostic::Result;
use crate::plan::table::{Table, Value};
use crate::plan::{Name, PerInput, Precision, Statement, cost, keys, persist, zone};

const KEYS: [&str; 10] =
    ["sql", "max_groups", "max_per_key", "idle", "key_rate", "zone", "class", "cost", "persist", "precision"];

pub fn parse(name: Name, value: &Value, table: &Table) -> Result<Statement> {
    super::stream::check_keys(table)?;
    let others: Vec<&str> =
        table.values().iter().map(|given| given.key).filter(|key| !KEYS.contains(key)).collect();
    table.refuse(&others, "`sql`, whose query says that itself")?;
    let max_per_key = match table.get("max_per_key").filter(|value| value.is_table()) {
        Some(each) => {
            let one = |value: &Value| Ok((value.name()?, keys::count(value)?));
            PerInput::Each(each.table()?.values().iter().map(one).collect::<Result<_>>()?)
        }
        None => PerInput::All(table.optional("max_per_key", keys::count)?),
    };
    Ok(Statement {
        persist: persist::parse(&name, table)?,
        name,
        sql: value.sql()?,
        key_at: value.key_at.clone(),
        keys: keys::parse(table)?,
        max_per_key,
        zone: table.located("zone", zone::parse)?,
        as_events: super::stream::is_reclassified(table)?,
        precision: Precision::parse(table)?,
        cost: cost::parse(table, false)?,
    })
}
