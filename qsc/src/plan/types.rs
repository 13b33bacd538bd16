//! The types of columns and expressions.

use std::fmt::{self, Display};

use qsc_formats::FieldType;

use crate::plan::Class;

/// Of two numbers, the greater type is the one in which DuckDB combines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    I16,
    I32,
    I64,
    F32,
    F64,
    Bool,
    /// At most this many bytes.
    Text(usize),
}

impl Type {
    pub const LONGEST_TEXT: usize = 1024;

    pub fn field_type(self) -> FieldType {
        match self {
            Self::F32 => FieldType::F32,
            Self::I16 => FieldType::Integer(16),
            Self::I32 => FieldType::Integer(32),
            Self::I64 => FieldType::Integer(64),
            Self::Bool => FieldType::Bool,
            Self::Text(length) => FieldType::Text(length),
            Self::F64 => FieldType::F64,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let plain = [Self::I16, Self::I32, Self::I64, Self::F32, Self::F64, Self::Bool];
        plain.into_iter().find(|ty| ty.to_string() == text).or_else(|| {
            let length = text.strip_prefix("text(")?.strip_suffix(')')?.trim().parse().ok()?;
            (1..=Self::LONGEST_TEXT).contains(&length).then_some(Self::Text(length))
        })
    }

    pub fn is_integer(self) -> bool {
        self <= Self::I64
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_number(self) -> bool {
        self <= Self::F64
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::I16 => i16::try_from(value).is_ok(),
            Self::I32 => i32::try_from(value).is_ok(),
            _ => self.is_number(),
        }
    }

    /// The class of a value of this type in a stream of `class`: only numbers are continuous.
    pub fn class_of(self, class: Class) -> Class {
        if class == Class::Continuous && !self.is_number() { Class::Step } else { class }
    }

    /// The size and the alignment of a field, which can be NULL.
    pub fn layout(self) -> (u64, u64) {
        match self {
            Self::I16 => (4, 2),
            Self::I32 => (8, 4),
            Self::I64 => (16, 8),
            Self::F32 => (4, 4),
            Self::F64 => (8, 8),
            Self::Bool => (1, 1),
            Self::Text(length) => (length as u64, 1),
        }
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Bool => "bool",
            Self::Text(length) => return write!(formatter, "text({length})"),
        })
    }
}
