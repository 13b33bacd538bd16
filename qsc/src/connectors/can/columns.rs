//! The columns of a source: which signal each is, and in what type.

use super::dbc::{Encoding, Field, Message, Signal};
use super::lookup::{Addressing, Found};
use crate::connectors::prelude::*;
use crate::plan::limits;

pub const KEYS: &[&str] = &["signal", "labels"];

/// What a source without a DBC has unless it says: the identifier, its flag, the length, and eight bytes.
const PLAIN_COLUMNS: usize = 11;
/// No float is spelled with more bytes.
const LONGEST_FLOAT: usize = 24;

/// A source's message, and the signal of each of its columns.
pub struct Selection<'a> {
    pub found: Found,
    pub columns: Vec<(ColumnTable<'a>, usize)>,
}

/// The name of a signal's column, unless the plan gives one. `time` is the timestamp.
pub fn column_name(signal: &Signal) -> String {
    if signal.name.eq_ignore_ascii_case("time") { format!("{}_", signal.name) } else { signal.name.clone() }
}

/// The bytes of its longest word, or of a number that has none.
fn label_bytes(signal: &Signal) -> usize {
    let digits = signal.whole_range().map(|ends| ends.map(|end| end.to_string().len()));
    signal.labels.values().map(String::len).chain(digits.unwrap_or([LONGEST_FLOAT; 2])).max().unwrap_or(1)
}

fn default_type(signal: &Signal) -> Type {
    match signal.field {
        Field::IsExtended => Type::Bool,
        _ if signal.whole_range().is_some() => Type::I64,
        _ => Type::F64,
    }
}

/// Whether a column of the type `ty` holds every value of `signal`. `value` is where the plan asks for that.
fn check_type(signal: &Signal, ty: Type, value: &Value) -> Result<Type> {
    let (at, name, longest) = (&value.at, &signal.name, label_bytes(signal));
    match ty {
        Type::Text(_) if signal.labels.is_empty() || signal.encoding == Encoding::Float => {
            Err(error!(at, "the DBC has no words for the values of `{name}`").fix("read it as a number"))
        }
        Type::Text(bytes) if bytes < longest => Err(error!(at, "the words of `{name}` need {longest} bytes")
            .fix(format!("write labels = true and no `type`; text has up to {} bytes", Type::LONGEST_TEXT))),
        Type::Bool if signal.bits > 1 => {
            Err(error!(at, "`{name}` has {} bits, so it is no `bool`", signal.bits)
                .fix("read it as a number, and compare that"))
        }
        ty if ty.is_integer()
            && !signal.whole_range().is_some_and(|ends| ends.iter().all(|&end| ty.holds(end))) =>
        {
            Err(error!(at, "not every value of `{name}` is a whole number that fits {ty}")
                .fix(format!("use {}", default_type(signal))))
        }
        ty => Ok(ty),
    }
}

/// `NAME = "TYPE"`, or `NAME = { … }`.
fn described<'a>(found: &Found, value: &'a Value<'a>) -> Result<(ColumnTable<'a>, usize)> {
    let name = value.name()?;
    let table = if value.is_table() { value.table()? } else { Table::empty(&name.at) };
    let index = found.signal(&table.located("signal", Value::filled_text)?.unwrap_or(name.clone()))?;
    let (signal, given) =
        (&found.message.signals[index], if value.is_table() { table.get("type") } else { Some(value) });
    let ty = match (given, table.get("labels")) {
        (None, Some(labels)) if labels.flag()? => {
            check_type(signal, Type::Text(label_bytes(signal).min(Type::LONGEST_TEXT)), labels)?
        }
        (None, _) => default_type(signal),
        (Some(given), _) => {
            table.refuse(&["labels"], "a column that has a `type`; one of text has the words")?;
            check_type(signal, column_type(given)?, given)?
        }
    };
    if !ty.is_number() {
        table.refuse(&["scale", "offset"], &format!("a {ty} column"))?;
    }
    Ok((ColumnTable { value, table, name, ty }, index))
}

/// The message of a source, with what its identifier says as further signals, and how many signals it has by default.
fn message(table: &Table, companions: &Companions) -> Result<(Found, usize)> {
    if table.get("dbc").is_none() {
        if table.get("message").is_some() {
            table.require("dbc", "\"vehicle.dbc\"")?;
        }
        let file = Arc::new(crate::diagnostic::Companion { name: String::new(), text: String::new() });
        return Ok((Found { file, database: Arc::default(), message: Message::any_frame() }, PLAIN_COLUMNS));
    }
    let mut found = Found::of(table, companions)?;
    let count = found.message.signals.len();
    if Addressing::parse(table, &found.message)?.applies_to(&found.message) {
        found.message.signals.push(Signal::new("source_address", Field::Identifier, 8));
    }
    Ok((found, count))
}

/// `members` are those of `columns`, if that is a table.
pub fn select<'a>(
    table: &'a Table<'a>,
    members: &'a [Value<'a>],
    companions: &Companions,
) -> Result<Selection<'a>> {
    let (found, count) = message(table, companions)?;
    let value =
        table.get("columns").or(table.get("message")).map_or_else(|| table.require("kind", ""), Ok)?;
    let plain = |name: Name| {
        let index = found.signal(&name)?;
        let (signal, table) = (&found.message.signals[index], Table::empty(&name.at));
        Ok((
            ColumnTable {
                value,
                table,
                name: Name { value: column_name(signal), ..name },
                ty: default_type(signal),
            },
            index,
        ))
    };
    let columns: Vec<_> = match table.get("columns") {
        Some(columns) if columns.is_table() => members.iter().map(|value| described(&found, value)).collect(),
        Some(columns) => columns.references()?.into_iter().map(plain).collect(),
        None => {
            let named = |signal: &Signal| Name { value: signal.name.clone(), at: value.at.clone() };
            found.message.signals[..count].iter().map(named).map(plain).collect::<Result<_>>()
        }
    }?;
    limits::check_columns(&value.at, columns.len())?;
    let mut names = std::collections::HashSet::new();
    if let Some((ColumnTable { name, .. }, _)) =
        columns.iter().find(|(column, _)| !names.insert(&column.name.value))
    {
        return Err(
            error!(&name.at, "`{}` is there twice", name.value).fix("name each signal once in `columns`")
        );
    } else if columns.is_empty() {
        return Err(error!(&value.at, "this leaves the source without a signal")
            .fix("name a message that has signals, and at least one of those"));
    }
    Ok(Selection { found, columns })
}

pub fn catalog<'a>(
    table: &'a Table<'a>,
    members: &'a [Value<'a>],
    companions: &Companions,
) -> Result<Catalog<'a>> {
    let Selection { found: Found { message, .. }, columns } = select(table, members, companions)?;
    let rate = message
        .cycle
        .zip(table.get("message"))
        .map(|(cycle, value)| At { value: Rate::per(cycle), at: value.at.clone() });
    if rate.is_none() {
        let why = table
            .get("dbc")
            .map_or("the most frames in a second", |_| "since the DBC has no cycle time for it");
        table.require("rate", &format!("\"100 Hz\", {why}"))?;
    }
    // A further `scale` makes it another unit.
    let unit = |(column, signal): &(ColumnTable, usize)| {
        let is_as_given =
            column.ty.is_number() && ["scale", "offset"].iter().all(|key| column.table.get(key).is_none());
        Some(message.signals[*signal].unit.clone()).filter(|unit| is_as_given && !unit.is_empty())
    };
    let units = columns.iter().map(unit).collect();
    Ok(Catalog { columns: columns.into_iter().map(|(column, _)| column).collect(), units, rate })
}
