//! The values of a channel as those of a column. One that the column cannot hold is a fault, as in a text file.

use super::{Channel, Values};
use crate::cell::parser::{CellParser, unfit};
use crate::value::parse_float;
use crate::{Datum, Epoch, Fault, FieldType};

impl Values {
    /// None yet, of a column or a channel of that type.
    pub fn new(kind: FieldType, capacity: usize) -> Self {
        match kind {
            FieldType::F32 | FieldType::F64 => Self::Float(Vec::with_capacity(capacity)),
            FieldType::Integer(_) => Self::Integer(Vec::with_capacity(capacity)),
            FieldType::Bool => Self::Bool(Vec::with_capacity(capacity)),
            FieldType::Text(_) => Self::Text(Vec::with_capacity(capacity)),
        }
    }

    /// Integers, or their digits if one is beyond an `i64`.
    pub fn of_wide(values: impl Iterator<Item = Option<i128>> + Clone) -> Self {
        let narrow = values.clone().map(|value| value.map(i64::try_from).transpose());
        let digits = |_| Self::Text(values.map(|value| value.map(|value| value.to_string())).collect());
        narrow.collect::<Result<_, _>>().map_or_else(digits, Self::Integer)
    }

    /// NULL beyond the last.
    #[inline]
    pub fn datum(&self, row: usize) -> Datum<'_> {
        let found = match self {
            Self::Float(values) => values.get(row).copied().filter(|value| !value.is_nan()).map(Datum::Float),
            Self::Integer(values) => values.get(row).copied().flatten().map(Datum::Integer),
            Self::Bool(values) => values.get(row).copied().flatten().map(Datum::Bool),
            Self::Text(values) => values.get(row).and_then(Option::as_deref).map(Datum::Text),
        };
        found.unwrap_or(Datum::Null)
    }

    /// NaN where it has none.
    #[inline]
    pub fn number(&self, row: usize) -> f64 {
        match self.datum(row) {
            Datum::Null => f64::NAN,
            Datum::Float(value) => value,
            Datum::Integer(value) => value as f64,
            Datum::Bool(value) => value.into(),
            Datum::Text(text) => parse_float(text).unwrap_or(f64::NAN),
        }
    }

    /// Adds a value of its own type, or else NULL.
    fn push(&mut self, datum: Datum) {
        match self {
            Self::Float(values) => {
                values.push(if let Datum::Float(value) = datum { value } else { f64::NAN })
            }
            Self::Integer(values) => {
                values.push(if let Datum::Integer(value) = datum { Some(value) } else { None })
            }
            Self::Bool(values) => {
                values.push(if let Datum::Bool(value) = datum { Some(value) } else { None })
            }
            Self::Text(values) => {
                values.push(if let Datum::Text(text) = datum { Some(text.into()) } else { None })
            }
        }
    }
}

impl Channel {
    /// One of its values as a text file would have it.
    pub fn spell(&self, datum: Datum) -> String {
        match datum {
            Datum::Null => String::new(),
            Datum::Float(value) if self.kind == Ok(FieldType::F32) => {
                zmij::Buffer::new().format(value as f32).into()
            }
            Datum::Float(value) => zmij::Buffer::new().format(value).into(),
            Datum::Integer(nanos) if self.is_date_time => Epoch::Calendar.spell(nanos),
            Datum::Integer(value) => itoa::Buffer::new().format(value).into(),
            Datum::Bool(value) => value.to_string(),
            Datum::Text(text) => text.into(),
        }
    }
}

/// A value as a number or a flag of the type `kind`, if that holds it.
#[inline]
fn cast(datum: Datum, kind: FieldType) -> Option<Datum<'static>> {
    let whole = || match datum {
        Datum::Integer(value) => Some(value),
        Datum::Bool(value) => Some(value.into()),
        Datum::Float(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
        _ => None,
    };
    match (kind, datum) {
        (_, Datum::Null) => Some(Datum::Null),
        (FieldType::F32, Datum::Float(value)) if value.is_finite() && (value as f32).is_infinite() => None,
        (FieldType::F32 | FieldType::F64, Datum::Float(value)) => Some(Datum::Float(value)),
        (FieldType::F32, _) => whole().map(|value| Datum::Float((value as f32).into())),
        (FieldType::F64, _) => whole().map(|value| Datum::Float(value as f64)),
        (FieldType::Integer(bits), _) => {
            whole().filter(|value| matches!(value >> (bits - 1), 0 | -1)).map(Datum::Integer)
        }
        (FieldType::Bool, _) => {
            whole().filter(|value| matches!(value, 0 | 1)).map(|value| Datum::Bool(value == 1))
        }
        (FieldType::Text(_), _) => None,
    }
}

/// The first `count` of `values` as a column of the type `kind`. Those that it cannot hold are NULL, and `refuse` gets
/// their row, their spelling and the end of a sentence about that.
pub fn convert(
    (channel, values, count): (&Channel, &Values, usize),
    (kind, parser): (FieldType, &mut CellParser),
    refuse: &mut dyn FnMut(usize, &str, Fault),
) -> Values {
    let is_plain = parser.dialect.missing.is_empty();
    if let (Values::Float(floats), true) =
        (values, is_plain && (kind == FieldType::F64 || kind == FieldType::F32 && channel.kind == Ok(kind)))
    {
        return Values::Float(floats.clone());
    }
    let has_words = matches!(channel.kind, Ok(FieldType::Text(_)));
    let mut column = Values::new(kind, count);
    for row in 0..count {
        let datum = values.datum(row);
        if let Some(cast) = cast(datum, kind).filter(|_| is_plain) {
            column.push(cast);
            continue;
        }
        let text = channel.spell(datum);
        let read = match (kind, datum) {
            (FieldType::Text(_), _) => parser.datum(kind, &text),
            _ if has_words => parser.datum(kind, text.trim()),
            _ if parser.is_listed(&text) => Ok(Datum::Null),
            (_, Datum::Text(digits)) => kind.parse(digits).ok_or_else(|| unfit(kind, digits)),
            _ => cast(datum, kind).ok_or_else(|| unfit(kind, &text)),
        };
        column.push(*read.as_ref().unwrap_or(&Datum::Null));
        read.err().into_iter().for_each(|fault| refuse(row, &text, fault));
    }
    column
}
