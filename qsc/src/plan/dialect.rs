//! The keys of a source that say how its text is written.

use super::table::{Table, Value};
use super::{Cell, zone};
use crate::diagnostic::Result;
use crate::read::DateOrder;
use crate::read::local::Pass;
use crate::zone::Zone;

/// What it leaves open, the executable detects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    pub separator: Option<u8>,
    pub decimal: Option<u8>,
    pub dates: Option<DateOrder>,
    pub zone: Option<Zone>,
    pub repeated_hour: Option<Pass>,
    /// The column of the date, if the time's own has only the time of day.
    pub date: Option<Cell>,
    pub missing: Vec<String>,
    pub skip_lines: u64,
    pub ragged: bool,
    pub skips_bad_rows: bool,
}

pub const KEYS: [&str; 9] = [
    "separator",
    "decimal",
    "dates",
    "zone",
    "repeated_hour",
    "missing",
    "skip_lines",
    "ragged",
    "on_bad_row",
];
/// Those that apply only to a table.
pub const TABLE_KEYS: [&str; 3] = ["separator", "skip_lines", "ragged"];

fn separator(value: &Value) -> Result<u8> {
    match value.text()?.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[separator] if b"\t ,;|~^!".contains(&separator) => Ok(separator),
        _ => Err(value.expected("one character").fix(r#"write one of "," ";" "\t" " " "|" "~" "^" "!""#)),
    }
}

fn date(value: &Value) -> Result<Cell> {
    match value.as_text() {
        Some(heading) => Ok(Cell::Header(heading.into())),
        None => Ok(Cell::Index(
            value.count(0..=65_535).map_err(|error| error.fix("or write its heading"))? as usize
        )),
    }
}

/// `is_dated` says whether the source has date-times.
pub fn parse(table: &Table, is_dated: bool) -> Result<Dialect> {
    let time = table.table("time")?;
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
        decimal: table.optional("decimal", |value| value.choice(&[(".", b'.'), (",", b',')]))?,
        dates: table.optional("dates", |value| value.choice(&orders))?,
        zone,
        repeated_hour: table.optional("repeated_hour", |value| value.choice(&Pass::NAMES))?,
        date: time.optional("date", date)?,
        missing: table.optional("missing", |value| value.list("texts", word))?.unwrap_or_default(),
        skip_lines: table.optional("skip_lines", |value| value.count(0..=1_000_000_000))?.unwrap_or(0),
        ragged: table.optional("ragged", Value::flag)?.unwrap_or(false),
        skips_bad_rows: table
            .optional("on_bad_row", |value| value.choice(&[("stop", false), ("skip", true)]))?
            .unwrap_or(false),
    })
}
