//! `[stream.NAME]`.

use crate::diagnostic::{Result, error, list};
use crate::ir::{Stream, Syntax};
use crate::operators::OPERATORS;
use crate::plan::table::Table;
use crate::plan::{Class, Companions, Name, Precision, cost, keys, persist, zone};
use crate::sort::Sort;

fn operators() -> Vec<&'static str> {
    OPERATORS.iter().map(|operator| operator.key).chain(["sql"]).collect()
}

fn companions() -> Vec<&'static str> {
    let mut companions: Vec<&str> =
        OPERATORS.iter().flat_map(|operator| operator.companions).copied().collect();
    companions.order_by(Ord::cmp);
    companions.dedup();
    companions
}

/// Refuses a key that no stream has.
pub fn check_keys(table: &Table) -> Result<()> {
    table.only(&[&operators()[..], &companions(), &["class", "cost", "persist", "precision"]].concat())
}

pub fn is_reclassified(table: &Table) -> Result<bool> {
    match table.located("class", |value| value.choice(&Class::NAMES))? {
        Some(class) if class.value != Class::Event => {
            Err(error!(&class.at, "a stream can only be reclassified as \"event\"")
                .fix("remove `class`, or set it on the source or its column"))
        }
        class => Ok(class.is_some()),
    }
}

pub fn parse(name: Name, table: &Table, files: &Companions) -> Result<Stream> {
    check_keys(table)?;
    let (operators, mut companions) = (operators(), companions());
    let mut found = (table.values().iter())
        .filter_map(|value| Some((value, OPERATORS.iter().find(|operator| operator.key == value.key)?)));
    let Some((value, syntax @ &Syntax { key, .. })) = found.next() else {
        return Err(error!(&name.at, "the stream `{}` has no operator", name.value)
            .fix(format!("give it one of {}", list(&operators))));
    };
    if let Some((second, _)) = found.next() {
        return Err(error!(&second.key_at, "a stream has one operator, and this one already has `{key}`")
            .fix(format!("move `{}` to a stream of its own, with from = \"{}\"", second.key, name.value)));
    }
    companions.retain(|key| !syntax.companions.contains(key));
    table.refuse(&companions, &format!("`{key}`"))?;
    if syntax.companions.contains(&"by") && table.get("by").is_none() {
        table.refuse(&["max_groups", "idle", "key_rate"], "a stream without `by`")?;
    }
    let operator = (syntax.parse)(value, table, files)?;
    let keys = keys::parse(table)?;
    let inputs = (syntax.inputs)(value, table)?;
    let as_events = is_reclassified(table)?;
    let cost = cost::parse(table, false)?;
    Ok(Stream {
        derivation: None,
        persist: persist::parse(&name, table)?,
        name,
        inputs,
        operator,
        operator_at: value.key_at.clone(),
        as_events,
        precision: Precision::parse(table)?,
        keys,
        zone: table.located("zone", zone::parse)?,
        cost,
    })
}
