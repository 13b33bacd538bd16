//! Reads cells in any of their spellings. A file keeps to one, so what a cell proves is remembered.

use std::borrow::Cow;

use super::advice;
use super::affixes::hexadecimal;
use super::decimal::{decimal, multiple};
use super::numbers::{Number, other};
use crate::time::dates::{self, DateError};
use crate::time::format;
use crate::time::iso::{DAY, SECOND};
use crate::time::local::{RowOrder, ZoneRules};
use crate::value::is_missing;
use crate::{DateOrder, Datum, Dialect, Fault, FieldType, TimeUnit, quoted};

const SETTLE: &str = "give the source the key decimal = \".\" or decimal = \",\"";

/// What the cells so far have shown.
#[derive(Clone, Copy, Default)]
pub struct Conventions {
    pub decimal: Option<u8>,
    /// It is a point, but only by numbers such as `1.234`, whose point could group thousands.
    pub is_point_assumed: bool,
    /// It is open, but a cell has had a decimal comma, whether or not that is read.
    pub has_seen_comma: bool,
    /// The other mark groups thousands.
    pub groups: bool,
    pub order: Option<DateOrder>,
    /// Only the dots of a date have said so.
    pub is_order_assumed: bool,
    /// For a time that begins again, as a time of day does: the latest, and how often it has.
    pub latest: i64,
    pub wraps: i64,
    /// For a zone with transitions.
    pub local: RowOrder,
}

#[derive(Clone, Copy)]
pub struct CellParser {
    pub dialect: Dialect,
    pub separator: u8,
    pub conventions: Conventions,
    /// As in [`ZoneRules`].
    pub disorder: i64,
    pub arrival: Option<i64>,
    /// The cells that `spare` has made NULL.
    pub unreadable: u64,
}

impl CellParser {
    pub fn new(dialect: Dialect, separator: u8) -> Self {
        let (decimal, order) = (dialect.decimal, dialect.dates);
        let conventions = Conventions { decimal, groups: decimal.is_some(), order, ..Conventions::default() };
        Self { dialect, separator, conventions, disorder: 0, arrival: None, unreadable: 0 }
    }

    /// `None` without a zone.
    pub fn rules(&self) -> Option<ZoneRules> {
        let (pass, disorder, arrival) = (self.dialect.repeated_hour, self.disorder, self.arrival);
        self.dialect.zone.map(|zone| ZoneRules { zone, pass, disorder, arrival })
    }

    /// Whether the file has proved that its decimal mark is a point.
    pub fn has_points(&self) -> bool {
        self.conventions.decimal == Some(b'.') && !self.conventions.is_point_assumed
    }

    /// Whether a decimal comma in any cell would bear on how `1.234` is read.
    pub fn seeks_commas(&self) -> bool {
        let Conventions { decimal, is_point_assumed, has_seen_comma, .. } = self.conventions;
        matches!(self.separator, b';' | b'\t') && (is_point_assumed || decimal.is_none() && !has_seen_comma)
    }

    /// Looks at a cell with a comma, while it `seeks_commas`.
    pub fn note_comma(&mut self, cell: &str) -> Result<(), Fault> {
        let is_decimal = |number: Number| number.fits(b',') && (self.separator == b';' || !number.fits(b'.'));
        if !Number::of(cell).is_some_and(is_decimal) {
            return Ok(());
        }
        self.conventions.has_seen_comma = true;
        if self.conventions.is_point_assumed {
            return Err(Fault::File(format!(
                "{} has a decimal comma, so the points in the rows before it may group thousands; {SETTLE}",
                quoted(cell)
            )));
        }
        Ok(())
    }

    /// The decimal mark of a number that has a point or a comma, if it is well formed.
    fn mark_of(&self, number: &Number, is_whole: bool) -> Result<Option<u8>, Fault> {
        // Semicolons separate the cells of those who write decimal commas.
        let has_semicolons = self.separator == b';';
        let present = if number.has(b',') { b',' } else { b'.' };
        let mark = match (number.fits(b'.'), number.fits(b','), self.conventions.decimal) {
            _ if self.dialect.decimal.is_some() => return Ok(self.dialect.decimal),
            (false, false, _) => return Ok(None),
            (true, false, _) => b'.',
            (false, true, _) => b',',
            // It is like `1,234`.
            (true, true, Some(known)) => {
                if self.conventions.groups || has_semicolons && known == b',' {
                    known
                } else {
                    present
                }
            }
            (true, true, None) if self.conventions.has_seen_comma && has_semicolons => b',',
            (true, true, None)
                if present == b'.' && !(self.conventions.has_seen_comma || is_whole && has_semicolons) =>
            {
                present
            }
            (true, true, None) if present == b',' && has_semicolons && !is_whole => present,
            (true, true, None) => {
                return Err(Fault::File(format!(
                    "may have a decimal mark or a thousands separator; {SETTLE}"
                )));
            }
        };
        match self.conventions.decimal {
            Some(known) if known != mark => Err(Fault::File(format!(
                "does not fit the decimal mark `{}` of the cells before it; {SETTLE}, and the other mark \
                 is taken to group thousands",
                char::from(known)
            ))),
            _ => Ok(Some(mark)),
        }
    }

    /// A number with a decimal point and no other mark. Any other text stays as it is.
    fn plain<'a>(&mut self, text: &'a str, is_whole: bool) -> Result<Cow<'a, str>, Fault> {
        let has_points = self.has_points();
        if text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'e' | b'E') || byte == b'.' && has_points)
        {
            return Ok(text.into());
        }
        let Some(number) = Number::of(text) else { return Ok(text.into()) };
        if !number.has(b'.') && !number.has(b',') {
            return Ok(number.plain(b'.').map_or(text.into(), Into::into));
        }
        let Some(mark) = self.mark_of(&number, is_whole)? else { return Ok(text.into()) };
        let plain = number.plain(mark).ok_or_else(|| {
            Fault::Row(format!("is not a number with the decimal mark `{}`", char::from(mark)))
        })?;
        self.conventions.is_point_assumed = mark == b'.' && self.seeks_commas() && number.fits(b',');
        self.conventions.decimal = Some(mark);
        self.conventions.groups |= number.has(other(mark));
        Ok(plain.into())
    }

    /// Whether the plan's `missing` has this cell, or its number.
    pub fn is_listed(&self, cell: &str) -> bool {
        let number = |text| FieldType::F64.parse(text);
        let is_same = |word: &&'static str| {
            word.eq_ignore_ascii_case(cell) || number(word).is_some_and(|listed| Some(listed) == number(cell))
        };
        self.dialect.missing.iter().any(is_same)
    }

    /// Passes over a cell that is not read. It can still show the file's decimal mark.
    pub fn observe(&mut self, kind: FieldType, text: &str) {
        let may_teach = match self.conventions.decimal {
            None => text.contains(['.', ',']),
            Some(_) if self.conventions.is_point_assumed => text.contains('.'),
            Some(mark) => !self.conventions.groups && text.as_bytes().contains(&other(mark)),
        };
        let conventions = self.conventions;
        if may_teach && self.datum(kind, text).is_err() {
            self.conventions = conventions;
        }
    }

    /// What `read` makes of a cell that only a recording wants. Nothing is learnt from it.
    pub fn spare<'a>(&mut self, read: impl FnOnce(&mut Self) -> Option<Datum<'a>>) -> Datum<'a> {
        let conventions = self.conventions;
        let datum = read(self);
        (self.conventions, self.unreadable) = (conventions, self.unreadable + u64::from(datum.is_none()));
        datum.unwrap_or(Datum::Null)
    }

    /// A cell without what stands around the values of `column`, or of the time.
    fn bare<'a>(&self, column: Option<usize>, text: &'a str) -> Result<&'a str, Fault> {
        let Some(affixes) = self.dialect.affixes_of(column).filter(|_| !self.is_listed(text)) else {
            return Ok(text);
        };
        let lacks = || Fault::Row(format!("lacks its `prefix`, {}", quoted(affixes.prefix)));
        affixes.strip(text).ok_or_else(lacks)
    }

    /// Reads a trimmed cell of the column of that number. An error completes a sentence about the cell.
    pub fn cell<'a>(&mut self, column: usize, kind: FieldType, text: &'a str) -> Result<Datum<'a>, Fault> {
        let text = self.bare(Some(column), text)?;
        let is_hex = self.dialect.affixes_of(Some(column)).is_some_and(|affixes| affixes.is_hex);
        let is_same = |word: &&str| word.eq_ignore_ascii_case(text);
        if !is_hex || is_missing(text) || self.dialect.missing.iter().any(is_same) {
            return self.datum(kind, text);
        }
        let value = hexadecimal(text)
            .ok_or_else(|| Fault::Row("is not a hexadecimal number of up to 63 bits".into()))?;
        let digits = value.to_string();
        kind.parse(&digits).map(|_| Datum::Integer(value)).ok_or_else(|| unfit(kind, &digits))
    }

    /// The same for a cell with nothing around its value.
    pub fn datum<'a>(&mut self, kind: FieldType, text: &'a str) -> Result<Datum<'a>, Fault> {
        if let FieldType::Text(_) = kind {
            let datum = if text.is_empty() { Some(Datum::Null) } else { kind.parse(text) };
            return datum.ok_or_else(|| unfit(kind, text));
        }
        if is_missing(text) || self.is_listed(text) {
            return Ok(Datum::Null);
        }
        let plain = self.plain(text, matches!(kind, FieldType::Integer(_)))?;
        match kind.parse(&plain) {
            _ if self.is_listed(&plain) => Ok(Datum::Null),
            Some(Datum::Float(value)) => Ok(Datum::Float(value)),
            Some(Datum::Integer(value)) => Ok(Datum::Integer(value)),
            Some(Datum::Bool(value)) => Ok(Datum::Bool(value)),
            _ => Err(unfit(kind, &plain)),
        }
    }

    fn date_time(&mut self, text: &str) -> Result<i64, Fault> {
        let found = dates::date_time(text, self.conventions.order, self.dialect.zone.map(|_| 0)).map_err(|ambiguity| match ambiguity {
            DateError::Unreadable if Number::of(text).is_some_and(|number| number.fits(b'.')) => {
                Fault::Row("is a number, and no date-time; give `time` its `unit`, such as \"s\", or for packed digits a `format`, such as \"%Y%m%d%H%M\"".into())
            }
            DateError::Unreadable => Fault::Row("is not a date-time, such as 2024-03-01 14:30:00".into()),
            DateError::Order(one, other) => Fault::File(format!(
                "is ambiguous, since its day and month can be read in two orders; give the source the key \
                 dates = \"{}\" or dates = \"{}\"",
                one.name(),
                other.name()
            )),
            DateError::OtherOrder(order) if self.dialect.dates.is_some() => {
                Fault::Row(format!("is a {} date, against the source's `dates`", order.name()))
            }
            DateError::OtherOrder(order) => Fault::File(format!(
                "is a {} date, unlike those before it; give the source the key `dates`",
                order.name()
            )),
            DateError::Zone => Fault::File(
                "names a zone that is unknown or could be several; give the source a key such as zone = \"+08:00\"".into(),
            ),
        })?;
        self.conventions.order = self.conventions.order.or(found.order);
        self.conventions.is_order_assumed |= found.is_assumed;
        match self.rules() {
            None => Ok(found.time),
            Some(rules) if found.has_zone => self.conventions.local.follow(found.time, &rules),
            Some(rules) => self.conventions.local.instant(found.time, &rules),
        }
    }

    /// Goes on counting where a time begins again after `period`.
    pub(crate) fn unwrap(&mut self, nanos: i64, period: i64) -> Option<i64> {
        let Conventions { latest, wraps, .. } = &mut self.conventions;
        let step = nanos.saturating_sub(std::mem::replace(latest, nanos));
        *wraps += i64::from(step < -period / 2);
        // A row that is a little late can still be of the round before.
        *wraps -= i64::from(step > period - period / 24 && *wraps > 0);
        wraps.checked_mul(period)?.checked_add(nanos)
    }

    /// `1:02:03.5`, or `2:03` with its last part in `unit`. A time of day goes on past midnight.
    fn clock(&mut self, text: &str, unit: TimeUnit) -> Option<i64> {
        const WHOLE_DAY: i64 = DAY * SECOND;
        let (clock, _) = dates::clock(text).filter(|(_, rest)| rest.is_empty())?;
        let nanos = match unit {
            TimeUnit::Seconds | TimeUnit::Minutes if clock.has_seconds => clock.value,
            TimeUnit::Seconds => return Some(clock.value),
            TimeUnit::Minutes => clock.value * 60,
            _ => return None,
        };
        if self.dialect.wrap.is_some() {
            Some(nanos)
        } else if nanos.max(self.conventions.latest) < WHOLE_DAY {
            self.unwrap(nanos, WHOLE_DAY)
        } else {
            self.conventions.latest = nanos;
            self.conventions.wraps.checked_mul(WHOLE_DAY)?.checked_add(nanos)
        }
    }

    pub fn time(&mut self, unit: TimeUnit, text: &str) -> Result<i64, Fault> {
        let text = self.bare(None, text)?;
        let misfit = |format| Fault::Row(format!("does not have the `format` {}", quoted(format)));
        let respell = |pattern| format::respell(pattern, text).ok_or_else(|| misfit(pattern));
        let respelled = self.dialect.time_format.map(respell).transpose()?;
        let text = respelled.as_deref().unwrap_or(text);
        if unit == TimeUnit::DateTime {
            return self.date_time(text);
        }
        let plain = if respelled.is_some() { text.into() } else { self.plain(text, false)? };
        let time = number_as_time(unit, &plain).or_else(|| self.clock(text, unit));
        let time = time.and_then(|time| self.dialect.wrap.map_or(Some(time), |wrap| self.unwrap(time, wrap)));
        time.ok_or_else(|| match dates::date_time(text, None, None) {
            Err(DateError::Unreadable) => Fault::Row("is not a time, or is too large for its `unit`".into()),
            _ => Fault::Row("is a date-time; give `time` the unit \"datetime\"".into()),
        })
    }
}

/// For a cell that `kind` cannot hold.
pub fn unfit(kind: FieldType, plain: &str) -> Fault {
    Fault::Row(format!("is not {}{}", kind.expected(), advice::for_cell(kind, plain)))
}

/// A plain number of `unit`.
pub fn number_as_time(unit: TimeUnit, text: &str) -> Option<i64> {
    match unit.places() {
        Some(places) => decimal(text, places),
        None => multiple(text, unit.nanos()?),
    }
}
