//! Reads tuples as an executable saves them.

use qsc_core::Kind;
use qsc_formats::Datum;

use super::catalog::Column;
use crate::plan::Type;

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn value<'a>(ty: Type, bytes: &mut &'a [u8]) -> Option<Datum<'a>> {
    let float = |value: f64| if value.is_nan() { Datum::Null } else { Datum::Float(value) };
    Some(match ty {
        Type::F32 => float(f32::from_le_bytes(take(bytes)?).into()),
        Type::F64 => float(f64::from_le_bytes(take(bytes)?)),
        Type::Text(length) => match bytes.split_off(..length)?.split(|&byte| byte == 0).next() {
            None | Some([]) => Datum::Null,
            Some(text) => Datum::Text(str::from_utf8(text).ok()?),
        },
        _ if take(bytes)? == [0] => Datum::Null,
        Type::I16 => Datum::Integer(i16::from_le_bytes(take(bytes)?).into()),
        Type::I32 => Datum::Integer(i32::from_le_bytes(take(bytes)?).into()),
        Type::I64 => Datum::Integer(i64::from_le_bytes(take(bytes)?)),
        Type::Bool => Datum::Bool(take(bytes)? != [0]),
    })
}

pub fn timestamp(bytes: &mut &[u8]) -> Option<i64> {
    take(bytes).map(i64::from_le_bytes)
}

/// Takes a tuple off `bytes`, and puts its values into `row`. Returns its nanoseconds, and whether it marks a gap.
pub fn tuple<'a>(columns: &[Column], bytes: &mut &'a [u8], row: &mut Vec<Datum<'a>>) -> Option<(i64, bool)> {
    let (is_gap, time) = (take(bytes)? == [Kind::Gap as u8], timestamp(bytes)?);
    row.clear();
    for column in columns {
        row.push(value(column.ty, bytes)?);
    }
    Some((time, is_gap))
}
