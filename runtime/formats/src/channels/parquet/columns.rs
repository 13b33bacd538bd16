//! What the values of a column mean, by its physical and logical type, and how they are read.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::page::PageReader;
use parquet::errors::Result;
use parquet::schema::types::ColumnDescriptor;

use super::pages::Pages;
use crate::FieldType;
use crate::channels::Values;
use crate::encoding::decode_cell;
use crate::value::parse_float;

const DAY: i64 = 86_400_000_000_000;
/// The Julian day of 1970-01-01, from which INT96 counts.
const JULIAN_1970: i128 = 2_440_588;

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// As its physical type says.
    Plain,
    Signed(u32),
    Unsigned(u32),
    /// With so many decimal places.
    Decimal(i32),
    /// It counts so many nanoseconds since 1970.
    DateTime {
        nanos: i64,
        is_local: bool,
    },
    /// In this unit since midnight.
    TimeOfDay(&'static str),
    /// Months, days and milliseconds.
    Interval,
    Float16,
    Uuid,
}

use Meaning::*;

fn unit(unit: &TimeUnit) -> (&'static str, i64) {
    match unit {
        TimeUnit::MILLIS => ("ms", 1_000_000),
        TimeUnit::MICROS => ("us", 1000),
        TimeUnit::NANOS => ("ns", 1),
    }
}

impl Meaning {
    /// The error completes "the channel …".
    pub fn of(column: &ColumnDescriptor) -> Result<Self, String> {
        use ConvertedType as Converted;
        Ok(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            _ if column.max_rep_level() > 0 => return Err("is a list or a map".into()),
            (.., Type::INT96) => DateTime { nanos: 1, is_local: false },
            (Some(LogicalType::Timestamp(it)), ..) => {
                DateTime { nanos: unit(&it.unit).1, is_local: !it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), ..) => TimeOfDay(unit(&it.unit).0),
            (Some(LogicalType::Float16), ..) => Float16,
            (Some(LogicalType::Uuid), ..) => Uuid,
            (_, Converted::TIMESTAMP_MILLIS, _) => DateTime { nanos: 1_000_000, is_local: false },
            (_, Converted::TIMESTAMP_MICROS, _) => DateTime { nanos: 1000, is_local: false },
            (_, Converted::DATE, _) => DateTime { nanos: DAY, is_local: true },
            (_, Converted::TIME_MILLIS, _) => TimeOfDay("ms"),
            (_, Converted::TIME_MICROS, _) => TimeOfDay("us"),
            (_, Converted::INTERVAL, _) => Interval,
            (_, Converted::DECIMAL, _) if column.type_precision() > 38 => {
                return Err("has decimals of more than 38 digits".into());
            }
            (_, Converted::DECIMAL, _) => Decimal(column.type_scale()),
            (_, Converted::INT_8 | Converted::INT_16 | Converted::UINT_8, _) => Signed(16),
            (_, Converted::UINT_16, _) | (_, Converted::INT_32 | Converted::NONE, Type::INT32) => Signed(32),
            (_, Converted::UINT_32, _) => Unsigned(32),
            (_, Converted::UINT_64, _) => Unsigned(64),
            (.., Type::INT64) => Signed(64),
            (None, Converted::NONE, Type::FIXED_LEN_BYTE_ARRAY) | (_, Converted::BSON, _) => {
                return Err("has binary data".into());
            }
            (Some(_), Converted::NONE, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => {
                return Err("has binary data".into());
            }
            _ => Plain,
        })
    }

    pub fn kind(self, physical: Type) -> FieldType {
        match (self, physical) {
            (Signed(bits), _) => FieldType::Integer(bits),
            (Unsigned(_) | Decimal(0) | DateTime { .. } | TimeOfDay(_) | Interval, _) => {
                FieldType::Integer(64)
            }
            (Decimal(_), _) | (Plain, Type::DOUBLE) => FieldType::F64,
            (Float16, _) | (Plain, Type::FLOAT) => FieldType::F32,
            (Plain, Type::BOOLEAN) => FieldType::Bool,
            (Uuid, _) => FieldType::Text(36),
            (Plain, _) => FieldType::Text(0),
        }
    }

    pub fn unit(self) -> Option<&'static str> {
        match self {
            TimeOfDay(unit) => Some(unit),
            Interval => Some("ms"),
            _ => None,
        }
    }

    fn of_integers(self, values: Vec<Option<i64>>) -> Values {
        let wide = |value: &Option<i64>| {
            value.map(|value| match self {
                Unsigned(32) => i128::from(value as u32),
                Unsigned(_) => i128::from(value as u64),
                DateTime { nanos, .. } => i128::from(value) * i128::from(nanos),
                _ => i128::from(value),
            })
        };
        match self {
            Decimal(places) => decimals(&Vec::from_iter(values.iter().map(wide)), places),
            Unsigned(_) | DateTime { nanos: 2.., .. } => Values::of_wide(values.iter().map(wide)),
            _ => Values::Integer(values),
        }
    }

    fn of_bytes(self, values: &[Option<Vec<u8>>]) -> Values {
        fn each<T>(values: &[Option<Vec<u8>>], value: impl Fn(&[u8]) -> T) -> Vec<Option<T>> {
            values.iter().map(|bytes| bytes.as_deref().map(&value)).collect()
        }
        match self {
            Decimal(places) => decimals(&each(values, twos_complement), places),
            Float16 => {
                Values::Float(values.iter().map(|bytes| bytes.as_deref().map_or(f64::NAN, float16)).collect())
            }
            Interval => Values::of_wide(each(values, interval).into_iter()),
            DateTime { .. } => Values::of_wide(values.iter().map(|bytes| int96(bytes.as_deref()?))),
            Uuid => Values::Text(each(values, uuid)),
            _ => Values::Text(each(values, |bytes| decode_cell(bytes).into())),
        }
    }
}

fn twos_complement(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |&first| i128::from(first as i8 >> 7));
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}

fn decimals(values: &[Option<i128>], places: i32) -> Values {
    let digits = |value: i128| format!("{value}e-{places}");
    if places == 0 {
        return Values::of_wide(values.iter().copied());
    } else if values.iter().flatten().any(|value| value.unsigned_abs() >= 10_u128.pow(15)) {
        return Values::Text(values.iter().map(|value| value.map(digits)).collect());
    }
    // Up to 22 places both numbers are exact, and so their quotient is the nearest float.
    let power = parse_float(&format!("1e{places}")).filter(|_| places <= 22);
    let float =
        |value: i128| power.map(|power| value as i64 as f64 / power).or_else(|| parse_float(&digits(value)));
    Values::Float(values.iter().map(|value| value.and_then(float).unwrap_or(f64::NAN)).collect())
}

fn float16(bytes: &[u8]) -> f64 {
    let bits = bytes.first_chunk().map_or(u16::MAX, |&bytes| u16::from_le_bytes(bytes));
    let size = match (bits >> 10 & 31, bits & 1023) {
        (31, 0) => f64::INFINITY,
        (31, _) => f64::NAN,
        (0, fraction) => f64::from(fraction) / f64::from(1 << 24),
        (exponent, fraction) => f64::from(1024 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

/// In milliseconds. A month has 30 days, as in DuckDB and PostgreSQL.
fn interval(bytes: &[u8]) -> i128 {
    let parts = bytes.as_chunks().0.iter().map(|&part| i128::from(u32::from_le_bytes(part)));
    parts.zip([30 * 86_400_000, 86_400_000, 1]).map(|(count, millis)| count * millis).sum()
}

fn uuid(bytes: &[u8]) -> String {
    let spell =
        |(place, byte)| format!("{}{byte:02x}", if matches!(place, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(spell).collect()
}

/// The nanoseconds of a day, and then its number.
fn int96(bytes: &[u8]) -> Option<i128> {
    let (nanos, day) = (i64::from_le_bytes(*bytes.first_chunk()?), i32::from_le_bytes(*bytes.last_chunk()?));
    Some((i128::from(day) - JULIAN_1970) * i128::from(DAY) + i128::from(nanos))
}

/// One column of a row group.
pub enum Column {
    Numbers(Pages<u64>, Type),
    Bytes(Pages<Vec<u8>>),
}

impl Column {
    pub fn new(column: &ColumnDescriptor, reader: Box<dyn PageReader>) -> Self {
        match column.physical_type() {
            Type::INT96 | Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => {
                Self::Bytes(Pages::new(column, reader))
            }
            physical => Self::Numbers(Pages::new(column, reader), physical),
        }
    }

    /// The next `count` rows.
    pub fn read(&mut self, meaning: Meaning, count: usize) -> Result<Values> {
        let (rows, physical) = match self {
            Self::Bytes(pages) => return Ok(meaning.of_bytes(&pages.read(count)?)),
            Self::Numbers(pages, physical) => (pages.read(count)?.into_iter(), *physical),
        };
        Ok(match physical {
            Type::BOOLEAN => Values::Bool(rows.map(|bits| bits.map(|bits| bits != 0)).collect()),
            Type::FLOAT => Values::Float(
                rows.map(|bits| bits.map_or(f64::NAN, |bits| f32::from_bits(bits as u32).into())).collect(),
            ),
            Type::DOUBLE => Values::Float(rows.map(|bits| bits.map_or(f64::NAN, f64::from_bits)).collect()),
            Type::INT32 => {
                meaning.of_integers(rows.map(|bits| bits.map(|bits| (bits as i32).into())).collect())
            }
            _ => meaning.of_integers(rows.map(|bits| bits.map(|bits| bits as i64)).collect()),
        })
    }
}
