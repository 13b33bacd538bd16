//! Whole streams as vectors, and their spelling in CSV.

use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

/// A timestamp or a span, in nanoseconds.
pub type Nanos = i64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

/// Two numbers meet in the later of their types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    I16,
    I32,
    I64,
    F32,
    F64,
    Bool,
    Text,
}

impl Type {
    pub const ALL: [Self; 7] =
        [Self::I16, Self::I32, Self::I64, Self::F32, Self::F64, Self::Bool, Self::Text];

    pub fn is_integer(self) -> bool {
        self <= Self::I64
    }

    pub fn is_number(self) -> bool {
        self <= Self::F64
    }

    pub fn name(self) -> &'static str {
        ["i16", "i32", "i64", "f32", "f64", "bool", "text(8)"][self as usize]
    }

    /// NULL if the number is out of range.
    pub fn integer(self, number: i128) -> Value {
        let limit = 1 << [15, 31, 63][self as usize];
        if (-limit..limit).contains(&number) { Value::Integer(number as i64) } else { Value::Null }
    }

    /// Rounds to this type. NaN is NULL.
    pub fn float(self, number: f64) -> Value {
        match self {
            _ if number.is_nan() => Value::Null,
            Self::F32 => Value::Float((number as f32).into()),
            _ => Value::Float(number),
        }
    }

    fn parse(self, cell: &str) -> Option<Value> {
        Some(match self {
            _ if cell.is_empty() => Value::Null,
            Self::I16 | Self::I32 | Self::I64 => Value::Integer(cell.parse().ok()?),
            Self::F32 => Value::Float(cell.parse::<f32>().ok()?.into()),
            Self::F64 => Value::Float(cell.parse().ok()?),
            Self::Bool => Value::Bool(cell.parse().ok()?),
            Self::Text => Value::Text(cell.into()),
        })
    }
}

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Bool(bool),
    Text(String),
}

impl Value {
    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub fn is_true(&self) -> bool {
        *self == Self::Bool(true)
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Bool(truth) => Some(u8::from(truth).into()),
            Self::Null | Self::Text(_) => None,
        }
    }

    /// Compares two values of one type. `None` if either is NULL.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        if self.is_null() || other.is_null() { None } else { self.partial_cmp(other) }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(number) => write!(out, "{number}"),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Bool(truth) => write!(out, "{truth}"),
            Self::Text(text) => write!(out, "{text}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Continuous,
    Step,
    Event,
}

impl Class {
    pub fn name(self) -> &'static str {
        ["continuous", "step", "event"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    pub class: Class,
}

/// A tuple, or without cells a gap marker.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub time: Nanos,
    pub cells: Option<Vec<Value>>,
}

impl Row {
    pub fn tuple(time: Nanos, cells: Vec<Value>) -> Self {
        Self { time, cells: Some(cells) }
    }

    pub fn marker(time: Nanos) -> Self {
        Self { time, cells: None }
    }

    pub fn is_tuple(&self) -> bool {
        self.cells.is_some()
    }

    /// A marker has NULL everywhere, as in a sink's file.
    pub fn cell(&self, column: usize) -> &Value {
        self.cells.as_ref().map_or(&Value::Null, |cells| &cells[column])
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.time)?;
        match &self.cells {
            Some(cells) => cells.iter().try_for_each(|cell| write!(out, ",{cell}")),
            None => write!(out, " gap"),
        }
    }
}

fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(",")
}

/// A source's file, with nanoseconds in the column `t`.
pub fn to_csv(columns: &[Column], rows: &[Row]) -> String {
    let mut text = format!("t,{}\n", names(columns));
    rows.iter().for_each(|row| writeln!(text, "{row}").unwrap());
    text
}

/// Reads a sink's file, which does not tell a gap marker from a tuple of NULLs.
pub fn from_csv(columns: &[Column], text: &str) -> Vec<Row> {
    let mut lines = text.lines();
    assert_eq!(lines.next().unwrap(), format!("time,{}", names(columns)));
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        assert_eq!(cells.len(), columns.len() + 1, "{line}");
        let (whole, fraction) = cells[0].split_once('.').unwrap_or((cells[0], ""));
        let parse = |(column, cell): (&Column, &&str)| {
            column.kind.parse(cell).unwrap_or_else(|| panic!("`{cell}` does not suit {column:?}"))
        };
        let time = format!("{whole}{fraction:0<9}").parse().unwrap();
        Row::tuple(time, columns.iter().zip(&cells[1..]).map(parse).collect())
    };
    lines.map(row).collect()
}
