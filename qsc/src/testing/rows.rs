//! The rows of a sink, read back from a file with the reader of the executables.

use std::fmt::{self, Display};
use std::time::Duration;

use qsc_core::{Grid, Time};
use qsc_formats::text::reader::Reader;
use qsc_formats::{
    Datum, Dialect, Epoch, FieldType, Input, Next, Place, Request, TimeUnit, Timing, Wanted, quoted,
};

use super::suite::Output;
use crate::expr::Column;
use crate::plan::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Float(f64),
    Integer(i64),
    Bool(bool),
    Text(String),
}

impl Cell {
    fn of(datum: Datum) -> Self {
        match datum {
            Datum::Float(value) if !value.is_nan() => Self::Float(value),
            Datum::Null | Datum::Float(_) => Self::Null,
            Datum::Integer(value) => Self::Integer(value),
            Datum::Bool(value) => Self::Bool(value),
            Datum::Text(text) => Self::Text(text.into()),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Integer(value) => Some(value as f64),
            Self::Bool(value) => Some(value.into()),
            Self::Null | Self::Text(_) => None,
        }
    }
}

impl Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("NULL"),
            Self::Float(value) => formatter.write_str(format!("{value:?}").trim_end_matches(".0")),
            Self::Integer(value) => value.fmt(formatter),
            Self::Bool(value) => value.fmt(formatter),
            Self::Text(text) => formatter.write_str(&quoted(text)),
        }
    }
}

pub struct Row {
    pub time: Time,
    pub line: u64,
    pub cells: Vec<Cell>,
}

/// It has no reader if it has no rows.
pub struct Rows(Option<Reader>);

fn kind(column: &Column) -> FieldType {
    match column.ty {
        Type::Bool => FieldType::Bool,
        Type::Text(_) => FieldType::Text(usize::MAX),
        ty if ty.is_integer() => FieldType::Integer(64),
        _ => FieldType::F64,
    }
}

impl Rows {
    /// `place` says where the column with a number and a name stands, and the time is number 0.
    fn open(
        output: &Output,
        input: Input,
        dialect: Dialect,
        place: fn(usize, &'static str) -> Place,
    ) -> Result<Self, String> {
        let wanted = |(column, number): (&Column, usize)| {
            let name = column.name.clone().leak();
            Wanted { name, place: place(number, name), kind: kind(column), is_read: true, is_spare: false }
        };
        let unit = if output.epoch == Epoch::Calendar { TimeUnit::DateTime } else { TimeUnit::Seconds };
        let request = Request {
            source: output.sink.clone().leak(),
            columns: output.columns.iter().zip(1..).map(wanted).collect(),
            timing: Timing::Column(place(0, "time"), unit),
            default_unit: unit,
            dialect,
            disorder: 0,
            grid: Grid::new(1, 1),
            log: &(),
        };
        Reader::open(request, input).map(Some).map(Self)
    }

    /// Of a file as the executable has written it.
    pub fn written(output: &Output, mut input: Input) -> Result<Self, String> {
        let (separator, decimal, multiline) = (Some(b','), Some(b'.'), Some(true));
        let skip_lines =
            1 + output.columns.iter().map(|column| column.name.matches('\n').count() as u64).sum::<u64>();
        let mut offset = 0;
        for _ in 0..=skip_lines {
            let Some((_, next)) = input.await_line(offset)? else { return Ok(Self(None)) };
            offset = next;
        }
        let dialect = Dialect { separator, decimal, multiline, skip_lines, ..Dialect::DETECTED };
        Self::open(output, input, dialect, |number, _| Place::Index(number))
    }

    pub fn reader(&mut self) -> Option<&mut Reader> {
        self.0.as_mut()
    }

    /// Of one that a user may have edited.
    pub fn kept(output: &Output, input: Input) -> Result<Self, String> {
        let rows = Self::open(output, input, Dialect::DETECTED, |_, name| Place::Header(name))?;
        let Some(table) = rows.0.as_ref().and_then(|reader| reader.table.as_ref()) else { return Ok(rows) };
        let is_read =
            |cell: usize| table.columns.contains(&cell) || table.time.is_some_and(|(time, _)| time == cell);
        match table.headings.iter().enumerate().find(|(cell, heading)| !is_read(*cell) && !heading.is_empty())
        {
            Some((_, heading)) => Err(format!("it has a column {}, which the sink lacks", quoted(heading))),
            None => Ok(rows),
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Row, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let reader = self.0.as_mut()?;
        let mut cells = vec![Cell::Null; reader.request.columns.len()];
        loop {
            match reader.next(&mut |column, datum| cells[column] = Cell::of(datum), Duration::MAX) {
                Ok(Next::Row(Some(time))) => return Some(Ok(Row { time, line: reader.records.line, cells })),
                Ok(Next::End) => return None,
                Ok(_) => {}
                Err(fault) => return Some(Err(fault.message())),
            }
        }
    }
}
