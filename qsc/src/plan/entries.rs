//! The entries of a `select`, an `aggregate` or a `spectrum`.

use super::table::{Sql, Value};
use super::{Name, Type};
use crate::diagnostic::{Result, error};

/// `NAME = "EXPR"`.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Name,
    pub sql: Sql,
    pub recurrence: Option<Recurrence>,
    /// What `{i}` is, if its name is one of a set with a range of its own.
    pub number: Option<String>,
}

/// What makes `sql` the next value of a state.
#[derive(Clone, Debug)]
pub struct Recurrence {
    pub initial: Sql,
    /// By default `f64` for a number, and else that of `initial`.
    pub ty: Option<Type>,
    pub outlasts_gaps: bool,
}

fn recurrence_type(value: &Value) -> Result<Type> {
    let types = "the types are f32, f64, i16, i32, i64, bool, and text(N) with N bytes from 1 to 1024";
    Type::parse(value.text()?).ok_or_else(|| value.expected("a type").fix(types))
}

fn entry(value: &Value, may_recur: bool, persists: bool) -> Result<Entry> {
    let (name, mut value) = (value.name()?, value.clone());
    let number = value.member.take().map(|member| member.to_string());
    if !value.is_table() {
        return Ok(Entry { name, sql: value.sql()?, recurrence: None, number });
    }
    if !may_recur {
        return Err(error!(&value.at, "only a `select` can have a recurrence")
            .fix("write an expression in quotes, and put the recurrence in a stream before or after"));
    }
    let table = value.table()?;
    table.only(&["initial", "next", "type", "at_gap"])?;
    let at_gap = table.choice("at_gap", &[("restart", false), ("keep", true)])?;
    let recurrence = Recurrence {
        initial: table.require("initial", "0")?.sql_or_constant()?,
        ty: table.optional("type", recurrence_type)?,
        outlasts_gaps: at_gap.unwrap_or(persists),
    };
    let sql = table.require("next", &format!("\"{} + 1\"", name.value))?.sql()?;
    Ok(Entry { name, sql, recurrence: Some(recurrence), number })
}

pub fn parse(value: &Value, example: &str) -> Result<Vec<Entry>> {
    parse_in(value, example, false)
}

/// The same in a stream that may persist. What outlasts a restart also outlasts a gap.
pub fn parse_in(value: &Value, example: &str, persists: bool) -> Result<Vec<Entry>> {
    let fix = || value.expected("a table of columns").fix(format!("write {} = {{ {example} }}", value.key));
    let table = value.table().ok().filter(|table| !table.values().is_empty()).ok_or_else(fix)?;
    table
        .members()?
        .iter()
        .map(|member| entry(member, ["select", "columns"].contains(&value.key), persists))
        .collect()
}
