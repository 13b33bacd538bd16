//! `[source.NAME]`: the keys that every source has. Its connector reads the others.

use qsc_formats::TimeUnit;

use super::kind::{self, Role};
use crate::connectors::{Catalog, ColumnTable, KINDS, Reading, SourceSyntax, SourceTable, column_type};
use crate::diagnostic::{At, Result, error};
use crate::ir::{Offset, Origin, Source, SourceColumn};
use crate::plan::columns::{is_on_arrival, time_table};
use crate::plan::table::{Table, Value};
use crate::plan::{Class, Companions, Name, Precision, Scaling, archive, cost, dialect, punctuation};
use crate::units::Span;

const SOURCE: Role<SourceSyntax> = Role {
    keys: &[
        &["kind", "rate", "class", "columns", "inconsistency", "frequency", "timeout", "punctuation"],
        &["retain", "queue", "prune", "precision", "cost"],
        &dialect::KEYS,
    ],
    syntax: |kind| kind.source.as_ref(),
    keys_of: |syntax| syntax.keys,
};
const COLUMN: Role<SourceSyntax> = Role {
    keys: &[&["type", "class", "scale", "offset", "unit"]],
    keys_of: |syntax| syntax.column_keys,
    ..SOURCE
};

pub fn parse(name: Name, table: &Table, companions: &Companions) -> Result<Source> {
    let (located, syntax) = kind::choose(table, &SOURCE)?;
    let kind = located.value;
    if is_on_arrival(table) {
        table.refuse(&["disorder", "offset"], "a source that stamps on arrival")?;
    }
    let class = table.require("class", "\"continuous\", \"step\" or \"event\"")?.choice(&Class::NAMES)?;
    let entry = KINDS.iter().find(|other| other.name == kind);
    let (catalog, burst) = (entry.and_then(|kind| kind.catalog), entry.and_then(|kind| (kind.burst)(table)));
    let members = match (catalog, table.get("columns")) {
        (Some(_), None) => Vec::new(),
        (Some(_), Some(list)) if !list.is_table() => Vec::new(),
        _ => members(table)?,
    };
    let Catalog { columns, units, rate } = match catalog {
        Some(find) => {
            let mut tables = members.iter().filter_map(|value| value.table().ok());
            tables.try_for_each(|table| kind::check_keys(&table, &COLUMN, Some(kind)))?;
            find(table, &members, companions)?
        }
        None => {
            let columns = members.iter().map(|value| column_table(value, kind)).collect::<Result<_>>()?;
            Catalog { columns, units: Vec::new(), rate: None }
        }
    };
    let columns = &columns;
    let Reading { connector, traits, time, origins } =
        (syntax.parse)(&SourceTable { table, columns, companions })?;
    let mut columns: Vec<SourceColumn> = columns
        .iter()
        .zip(origins)
        .map(|(table, origin)| column(table, origin, class))
        .collect::<Result<_>>()?;
    columns.iter_mut().zip(units).for_each(|(column, unit)| column.unit = column.unit.take().or(unit));
    if !columns.iter().any(|column| column.class == Class::Continuous) {
        table.refuse(&["max_gap"], "a source without a continuous column")?;
    }
    let unit = time.as_ref().map(|time| time.unit);
    Ok(Source {
        retain: archive::retain(&name, table)?,
        name,
        kind: located,
        connector,
        traits,
        prune: table.optional("prune", Value::flag)?,
        precision: Precision::parse(table)?,
        queue: table.optional("queue", Value::positive_span)?.unwrap_or(Span::millis(1000)),
        rate: table.located("rate", Value::rate)?.or(rate),
        dialect: dialect::parse(table, &time_table(table)?, unit)?,
        time,
        columns,
        inconsistency: table.span_or_zero("inconsistency")?,
        frequency: table.located("frequency", Value::rate)?,
        burst: table.optional("burst", |value| value.count(0..=1_000_000_000))?.or(burst),
        drift: None,
        disorder: table.span_or_zero("disorder")?,
        max_gap: table.span_or_zero("max_gap")?,
        timeout: table.located("timeout", Value::positive_span)?,
        offset: table.optional("offset", |value| offset(value, unit == Some(TimeUnit::DateTime)))?,
        punctuation: punctuation::parse(table)?,
        cost: cost::parse(table, false)?,
    })
}

fn members<'a>(table: &Table<'a>) -> Result<Vec<Value<'a>>> {
    let columns = table.require("columns", "{ force = \"f64\" }")?;
    let members = Some(columns.table()?.members()?).filter(|members| !members.is_empty());
    members.ok_or_else(|| columns.expected("at least one column").fix("add one, such as force = \"f64\""))
}

fn offset(value: &Value, is_dated: bool) -> Result<Offset> {
    match value.instant() {
        None => Ok(Offset { span: value.signed_span()?, is_date: false }),
        Some(_) if is_dated => {
            Err(value.expected("a time, since the source has date-times").fix("write one such as \"-1 h\""))
        }
        Some(nanos) if nanos.abs() < 1 << 62 => Ok(Offset { span: Span(nanos as i64), is_date: true }),
        Some(_) => Err(value.expected("within the range of timestamps").fix("give a year from 1824 to 2115")),
    }
}

fn column_table<'a>(value: &'a Value<'a>, kind: &str) -> Result<ColumnTable<'a>> {
    let name = value.name()?;
    if !value.is_table() {
        return Ok(ColumnTable { value, table: Table::empty(&name.at), ty: column_type(value)?, name });
    }
    let table = value.table()?;
    kind::check_keys(&table, &COLUMN, Some(kind))?;
    let ty = column_type(table.require("type", "\"f64\"")?)?;
    if !ty.is_number() {
        table.refuse(&["scale", "offset"], &format!("a {ty} column"))?;
    }
    if let Some(base) = table.get("base").filter(|_| !ty.is_number() || ty.is_float()) {
        return Err(error!(&base.key_at, "`base` does not apply to a {ty} column")
            .fix("give the column type = \"i64\""));
    }
    Ok(ColumnTable { value, table, name, ty })
}

fn column(
    ColumnTable { value, table, name, ty }: &ColumnTable,
    origin: Origin,
    inherited: Class,
) -> Result<SourceColumn> {
    let class = match table.located("class", |value| value.choice(&Class::NAMES))? {
        Some(At { value: Class::Continuous, at }) if !ty.is_number() => {
            return Err(error!(&at, "a {ty} column cannot be continuous").fix("write \"step\""));
        }
        Some(class) => class.value,
        None => ty.class_of(inherited),
    };
    let (scaling, unit) = (Scaling::parse(table)?, table.optional("unit", Value::filled_text)?);
    let type_keys =
        [value.key].into_iter().chain(value.is_table().then_some("type")).map(Into::into).collect();
    Ok(SourceColumn { name: name.clone(), ty: *ty, type_keys, class, origin, scaling, unit })
}
