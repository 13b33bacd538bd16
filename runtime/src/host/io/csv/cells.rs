//! Reads the cells of a record in any of their spellings, or says what is wrong with one.

use std::borrow::Cow;

use super::super::field::is_missing;
use super::super::{Decode, Field, FieldReader, Mark, Next, quoted, timestamp};
use super::header::Table;
use super::recording;
use crate::host::TimeUnit;
use crate::{State, Tape, Time};

#[derive(Default)]
pub struct Cells {
    /// The file's decimal mark, once a cell has shown it.
    decimal: Option<char>,
}

/// Reads one field from a cell.
struct Cell<'a> {
    cells: &'a mut Cells,
    text: &'a str,
    delimiter: u8,
    result: Result<(), String>,
}

impl FieldReader for Cell<'_> {
    fn read<F: Field>(&mut self, field: &mut F) {
        if self.text.is_empty() || (!F::IS_TEXT && is_missing(self.text)) {
            *field = F::NULL;
            return;
        }
        let text =
            if F::IS_TEXT { Ok(self.text.into()) } else { self.cells.with_point(self.text, self.delimiter) };
        self.result = text.and_then(|text| {
            *field = F::parse(&text).ok_or_else(|| format!("is not {}", F::expected()))?;
            Ok(())
        });
    }
}

/// Finds out whether a field is a float.
struct IsFloat(bool);

impl FieldReader for IsFloat {
    fn read<F: Field>(&mut self, _field: &mut F) {
        self.0 |= !F::from_sample(0.0).is_null();
    }
}

impl State for Cells {
    fn pass(&mut self, tape: &mut Tape) {
        tape.choice(&mut self.decimal, &[None, Some('.'), Some(',')]);
    }
}

impl Cells {
    pub fn new<T: Decode>(table: &Table) -> Self {
        let mut fractions = IsFloat(table.time.is_some_and(|(_, unit)| unit != TimeUnit::DateTime));
        let mut row = T::NULL;
        (0..table.columns.len()).for_each(|column| row.decode(column, &mut fractions));
        Self { decimal: (!fractions.0).then_some('.') }
    }

    #[inline]
    pub fn decimal_mark(&self) -> Option<char> {
        self.decimal
    }

    /// A number spelled with a decimal point. A file keeps to one mark.
    fn with_point<'a>(&mut self, text: &'a str, delimiter: u8) -> Result<Cow<'a, str>, String> {
        let Some(mark) = text.chars().find(|c| matches!(c, '.' | ',')) else { return Ok(text.into()) };
        let (whole, fraction) = text.trim_start_matches(['-', '+']).split_once(mark).unwrap_or_default();
        if !whole.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(text.into());
        }
        let may_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
        match self.decimal {
            Some(known) if known != mark => Err(format!(
                "has a `{mark}`, but the file's decimal mark is `{known}`; save it without thousands separators"
            )),
            None if mark == ',' && may_group && delimiter != b';' => {
                Err("may have a decimal comma or a thousands separator; save the file with decimal points"
                    .into())
            }
            _ => {
                self.decimal = Some(mark);
                Ok(if mark == ',' { text.replacen(',', ".", 1).into() } else { text.into() })
            }
        }
    }

    fn time(&mut self, text: &str, unit: TimeUnit, delimiter: u8) -> Result<Time, String> {
        let date_time =
            || timestamp::scan_date_time(text.as_bytes(), b'\n').filter(|found| found.1 == text.len());
        match unit.places() {
            Some(_) if text.len() > 8 && text.contains(':') && date_time().is_some() => {
                Err("is a date-time; give `time` the unit \"datetime\"".into())
            }
            Some(places) => timestamp::decimal(&self.with_point(text, delimiter)?, places)
                .map(Time)
                .ok_or_else(|| "is not a time, or is too large for its `unit`".into()),
            None => date_time()
                .map(|(time, _)| time)
                .ok_or_else(|| "is not a date-time with the year first, such as 2024-03-01 14:30:00".into()),
        }
    }

    /// Reads one column, or the time if `column` is `None`.
    fn field<T: Decode>(
        &mut self,
        table: &Table,
        column: Option<usize>,
        text: &str,
        row: &mut T,
    ) -> Result<Option<Time>, String> {
        let delimiter = table.delimiter;
        let Some(column) = column else {
            return table.time.map(|(_, unit)| self.time(text, unit, delimiter)).transpose();
        };
        let text = if table.marks.is_some() { recording::unwrapped(text) } else { text };
        let mut cell = Cell { cells: self, text, delimiter, result: Ok(()) };
        row.decode(column, &mut cell);
        cell.result.map(|()| None)
    }

    /// Fills `row`.
    pub fn read<T: Decode>(
        &mut self,
        table: &Table,
        cells: &[Cow<str>],
        row: &mut T,
    ) -> Result<Next, String> {
        let mark = match table.marks.and_then(|index| cells.get(index)).filter(|word| !word.is_empty()) {
            Some(word) => Some(
                recording::mark(word).ok_or_else(|| format!("{} is no mark of a recording", quoted(word)))?,
            ),
            None => None,
        };
        if let Some(mark @ (Mark::End | Mark::Broken)) = mark.filter(|_| cells[0].is_empty()) {
            return Ok(Next::Marked(mark, Time::DAWN));
        }
        let mut time = None;
        for (column, index) in table.wanted() {
            let name = || {
                column.map_or("the time".into(), |column| {
                    format!("the column `{}`", table.plan.columns[column].name)
                })
            };
            let text = cells.get(index).ok_or_else(|| {
                let row = quoted(&cells.join(str::from_utf8(&[table.delimiter]).unwrap_or_default()));
                format!("the row {row} has {} cell(s), but {} is cell {}", cells.len(), name(), index + 1)
            })?;
            let found = self
                .field(table, column, text, row)
                .map_err(|why| format!("{} in {} {why}", quoted(text), name()))?;
            time = time.or(found);
        }
        Ok(mark.zip(time).map_or(Next::Row(time), |(mark, time)| Next::Marked(mark, time)))
    }

    /// Whether a record is words throughout where the table wants numbers, as a row of units is.
    pub fn is_words<T: Decode>(table: &Table, cells: &[Cow<str>]) -> bool {
        let (mut words, mut row) = (0, T::NULL);
        for (column, index) in table.wanted() {
            let text = cells.get(index).map_or("", |cell| cell);
            let readable = Self { decimal: None }.field(table, column, text, &mut row).is_ok();
            // A unit such as `1/s` begins with a digit too, but a row of those is not worth a guess.
            let is_numeric =
                text.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit());
            if is_numeric && (readable || table.wanted().count() == 1 || column.is_none()) {
                return false;
            }
            words += usize::from(!readable && !text.is_empty() && !is_numeric);
        }
        words > 0
    }
}
