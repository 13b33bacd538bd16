//! The keys of a source that say how its text is written.

use qsc_core::Zone;
use qsc_formats::cell::affixes::Affixes;
use qsc_formats::time::format;
use qsc_formats::time::local::Pass;
use qsc_formats::{DateOrder, TimeUnit};

use super::table::{Table, Value};
use super::{Cell, zone};
use crate::diagnostic::{Diagnostic, Result, error};

/// What it leaves open, the executable detects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    pub separator: Option<u8>,
    pub decimal: Option<u8>,
    pub dates: Option<DateOrder>,
    pub zone: Option<Zone>,
    pub repeated_hour: Option<Pass>,
    /// The columns with the leading parts of the time, such as its date. Its own has the last.
    pub time_parts: Vec<Cell>,
    pub time_format: Option<String>,
    /// In nanoseconds.
    pub wrap: Option<i64>,
    /// Each with its column, in their order, after that of the time with `None`.
    pub affixes: Vec<(Option<usize>, Affixes)>,
    pub first_separator: Option<String>,
    pub multiline: Option<bool>,
    pub missing: Vec<String>,
    pub skip_lines: u64,
    pub ragged: bool,
    pub skips_bad_rows: bool,
}

pub const KEYS: [&str; 11] = [
    "separator",
    "decimal",
    "dates",
    "zone",
    "repeated_hour",
    "missing",
    "skip_lines",
    "ragged",
    "on_bad_row",
    "first_separator",
    "multiline",
];
/// Those that apply only to a table.
pub const TABLE_KEYS: [&str; 5] = ["separator", "skip_lines", "ragged", "first_separator", "multiline"];
/// Those of a column, and of `time`, that apply only to a cell of text.
pub const CELL_KEYS: [&str; 3] = ["prefix", "suffix", "base"];
pub const TIME_KEYS: [&str; 6] = ["date", "columns", "format", "wrap", "prefix", "suffix"];

fn separator(value: &Value) -> Result<u8> {
    match value.text()?.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[separator] if b"\t ,;|~^!".contains(&separator) => Ok(separator),
        _ => Err(value.expected("one character").fix(r#"write one of "," ";" "\t" " " "|" "~" "^" "!""#)),
    }
}

/// A heading, or a cell from 0.
pub fn part(value: &Value) -> Result<Cell> {
    let Some(heading) = value.as_text() else {
        let index = value.count(0..=65_535).map_err(|error| error.fix("or write its heading"))?;
        return Ok(Cell::Index(index as usize));
    };
    Ok(Cell::Header(heading.into()))
}

fn filled(value: &Value) -> Result<String> {
    let text = Some(value.filled_text()?.trim().to_owned()).filter(|text| !text.is_empty());
    text.ok_or_else(|| value.expected("more than spaces").fix("remove it"))
}

/// Those of the time, and of each column.
fn affixes(source: &Table, time: &Table) -> Result<Vec<(Option<usize>, Affixes)>> {
    let of = |table: &Table| -> Result<Affixes> {
        let text = |key| Ok::<_, Diagnostic>(table.optional(key, filled)?.map_or("", |text| text.leak()));
        let is_hex = table.optional("base", |value| match value.as_integer() {
            Some(base @ (10 | 16)) => Ok(base == 16),
            _ => Err(value.expected("10 or 16").fix("write base = 16 for hexadecimal")),
        })?;
        Ok(Affixes { prefix: text("prefix")?, suffix: text("suffix")?, is_hex: is_hex.unwrap_or(false) })
    };
    let mut all = vec![(None, of(time)?)];
    let columns = source.table("columns").unwrap_or_else(|_| Table::empty(&source.at));
    for (index, column) in columns.members()?.iter().enumerate() {
        let given = column.table().ok().map(|table| of(&table)).transpose()?;
        all.extend(given.map(|given| (Some(index), given)));
    }
    all.retain(|(_, given)| *given != Affixes::default());
    Ok(all)
}

fn time_format(value: &Value, unit: Option<TimeUnit>) -> Result<String> {
    let text = value.text()?.trim();
    let has_date = format::has_date(text).map_err(|fix| value.expected("a format of times").fix(fix))?;
    let (wanted, name, what) = match has_date {
        true => (TimeUnit::DateTime, "datetime", "has a date"),
        false => (TimeUnit::Seconds, "s", "has no date"),
    };
    if unit != Some(wanted) {
        return Err(error!(&value.at, "this format {what}").fix(format!("give `time` the unit \"{name}\"")));
    }
    Ok(text.into())
}

/// In nanoseconds.
fn wrap(value: &Value, unit: Option<TimeUnit>) -> Result<i64> {
    let Some(unit) = unit.and_then(TimeUnit::nanos) else {
        return Err(error!(&value.key_at, "`wrap` does not apply to date-times").fix("remove it"));
    };
    let nanos = value.number((1 << 62) / i128::from(unit))? * i128::from(unit);
    let nanos = Some(nanos.round().to_integer() as i64).filter(|&nanos| nanos > 0);
    nanos.ok_or_else(|| {
        value.expected("above zero").fix("write the count at which the time begins again, such as 4294967296")
    })
}

fn time_parts(time: &Table, is_dated: bool) -> Result<Vec<Cell>> {
    let Some(columns) = time.get("columns") else {
        return Ok(time.optional("date", part)?.into_iter().collect());
    };
    let mut parts = columns.list("headings or cells", part)?;
    parts.pop();
    if !is_dated && !parts.is_empty() {
        time.require("format", "\"%H %M %S\"")?;
    }
    Ok(parts)
}

/// `unit` is that of the source's `time`.
pub fn parse(table: &Table, time: &Table, unit: Option<TimeUnit>) -> Result<Dialect> {
    let is_dated = unit == Some(TimeUnit::DateTime);
    if !is_dated {
        const UNDATED: &str = "a source whose `time` does not have the unit \"datetime\"";
        table.refuse(&["dates", "zone"], UNDATED)?;
        time.refuse(&["date"], UNDATED)?;
    }
    let zone = table.optional("zone", zone::parse)?;
    if zone.is_none_or(|zone| zone.is_fixed()) {
        table.refuse(&["repeated_hour"], "a source without a `zone` that has daylight saving time")?;
    }
    let word = |item: &Value| {
        Ok(item.text().map_err(|error| error.fix("as in [\"-999\", \"ERR\"]"))?.trim().to_owned())
    };
    let orders = DateOrder::ALL.map(|order| (order.name(), order));
    Ok(Dialect {
        separator: table.optional("separator", separator)?,
        decimal: table.choice("decimal", &[(".", b'.'), (",", b',')])?,
        dates: table.choice("dates", &orders)?,
        zone,
        repeated_hour: table.choice("repeated_hour", &Pass::NAMES)?,
        time_parts: time_parts(time, is_dated)?,
        time_format: time.optional("format", |value| time_format(value, unit))?,
        wrap: time.optional("wrap", |value| wrap(value, unit))?,
        affixes: affixes(table, time)?,
        first_separator: table.optional("first_separator", |value| match value.text()? {
            blank @ (" " | "\t") => Ok(blank.into()),
            _ => filled(value),
        })?,
        multiline: table.optional("multiline", Value::flag)?,
        missing: table.optional("missing", |value| value.list("texts", word))?.unwrap_or_default(),
        skip_lines: table.optional("skip_lines", |value| value.count(0..=1_000_000_000))?.unwrap_or(0),
        ragged: table.optional("ragged", Value::flag)?.unwrap_or(false),
        skips_bad_rows: table.choice("on_bad_row", &[("stop", false), ("skip", true)])?.unwrap_or(false),
    })
}
