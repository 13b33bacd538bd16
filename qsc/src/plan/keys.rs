//! `by` and `match`, with the bounds on their state. A bound that is missing is no mistake in the
//! plan's text, but a reason to reject it.

use super::table::{Sql, Table, Value};
use super::{Name, Operator};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::units::{Rate, Span};

/// Of keys, and of the tuples of one.
const MOST: u64 = 1_000_000_000;
pub const MOST_MATCHED: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub by: Vec<Name>,
    pub max_groups: Option<At<u64>>,
    pub idle: Option<At<Span>>,
    /// The `idle` of a query, for one of its windows that has use for it only if it holds steps.
    pub idle_if_held: Option<Span>,
    pub key_rate: Option<At<Rate>>,
}

#[derive(Clone, Debug)]
pub struct Match {
    pub key: Vec<Name>,
    /// For each input.
    pub within: Vec<Option<Span>>,
    pub max_per_key: Vec<Option<At<u64>>>,
    pub on: Option<Sql>,
    pub bands: Vec<Band>,
}

/// How much later than its tuple of the input `from` a row's tuple of `to` has to be, ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub from: usize,
    pub to: usize,
    pub least: Span,
    pub most: Span,
}

/// One name, or a list of them.
fn columns(value: &Value) -> Result<Vec<Name>> {
    if value.as_text().is_some() { Ok(vec![value.reference()?]) } else { value.references() }
}

pub fn count(value: &Value) -> Result<At<u64>> {
    Ok(At { value: value.count(1..=MOST)?, at: value.at.clone() })
}

pub fn parse(table: &Table) -> Result<Keys> {
    let by = table.optional("by", columns)?;
    if let Some(value) = table.get("by").filter(|_| by.as_ref().is_some_and(Vec::is_empty)) {
        return Err(value.expected("at least one column").fix("write by = [\"id\"], or remove it"));
    }
    Ok(Keys {
        by: by.unwrap_or_default(),
        max_groups: table.optional("max_groups", count)?,
        idle: table.located("idle", Value::positive_span)?,
        idle_if_held: None,
        key_rate: table.located("key_rate", Value::rate)?,
    })
}

/// The value of `key` for each of `inputs`: one for all, or a table of them by name.
fn for_each<T: Clone>(
    table: &Table,
    key: &str,
    inputs: &[Name],
    read: fn(&Value) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let Some(own) = table.get(key).filter(|value| value.is_table()) else {
        return Ok(vec![table.optional(key, read)?; inputs.len()]);
    };
    let (own, names): (_, Vec<&str>) = (own.table()?, inputs.iter().map(|name| &name.value[..]).collect());
    own.only(&names)?;
    names.iter().map(|name| own.optional(name, read)).collect()
}

/// The inputs of an operator that joins each with the others.
pub fn distinct(value: &Value, most: usize) -> Result<Vec<Name>> {
    let inputs = value.references()?;
    if !(2..=most).contains(&inputs.len()) {
        let error = value.expected(&format!("2 to {most} sources or streams"));
        return Err(error.fix(format!("write {} = [\"a\", \"b\"]", value.key)));
    }
    let is_repeated =
        |&(index, name): &(usize, &Name)| inputs[..index].iter().any(|other| other.value == name.value);
    match inputs.iter().enumerate().find(is_repeated) {
        Some((_, name)) => {
            Err(Diagnostic::error(&name.at, format!("`{}` is joined with itself", name.value))
                .fix("name each input once; for a second use, name a stream that copies it with a `select`"))
        }
        None => Ok(inputs),
    }
}

pub fn matching(value: &Value, table: &Table) -> Result<Operator> {
    let inputs = distinct(value, MOST_MATCHED)?;
    Ok(Operator::Match(Match {
        key: columns(table.require("key", "\"id\"")?)?,
        within: for_each(table, "within", &inputs, |value| value.positive_span())?,
        max_per_key: for_each(table, "max_per_key", &inputs, count)?,
        on: table.optional("on", Value::sql)?,
        bands: Vec::new(),
    }))
}

pub fn union(value: &Value, _: &Table) -> Result<Operator> {
    match value.references()?.len() {
        2..=64 => Ok(Operator::Union),
        _ => Err(value.expected("2 to 64 sources or streams").fix("write union = [\"a\", \"b\"]")),
    }
}
