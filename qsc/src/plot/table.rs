//! What is known of a table before its rows are read.

use qsc_core::Zone;
use qsc_formats::{Epoch, FieldType};

use crate::plan::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Integer,
    Flag,
    Text,
}

impl Kind {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Float | Self::Integer)
    }
}

impl From<FieldType> for Kind {
    fn from(kind: FieldType) -> Self {
        match kind {
            FieldType::F32 | FieldType::F64 => Self::Float,
            FieldType::Integer(_) => Self::Integer,
            FieldType::Bool => Self::Flag,
            FieldType::Text(_) => Self::Text,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    /// As a plan would call it.
    pub name: String,
    /// As the file heads it, without the unit.
    pub label: String,
    pub unit: String,
    pub kind: Kind,
    /// `None` if only its rows can tell.
    pub class: Option<Class>,
    /// Whether it is known to tell the rows of one instant apart.
    pub is_key: bool,
    /// Whether it is known to be true in times of trouble.
    pub is_alarm: bool,
}

impl Column {
    pub fn new(name: &str, kind: Kind) -> Self {
        let (name, label, unit) = (name.into(), name.into(), String::new());
        Self { name, label, unit, kind, class: None, is_key: false, is_alarm: false }
    }
}

/// What the nanoseconds of a table's rows stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Seconds,
    /// It has no times, so row n is put at n seconds.
    Rows,
    Dates(Zone),
}

impl Clock {
    /// As `--from` takes it.
    pub fn spell(self, time: i64) -> String {
        if matches!(self, Self::Dates(_)) { Epoch::Calendar } else { Epoch::Relative }.spell(time)
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    /// That of its sink, its message, its group or its file.
    pub name: String,
    pub columns: Vec<Column>,
    pub clock: Clock,
    /// Each row is a violation of a requirement.
    pub has_violations: bool,
}

impl Table {
    pub fn new(name: &str, columns: Vec<Column>, clock: Clock) -> Self {
        Self { name: name.into(), columns, clock, has_violations: false }
    }
}
