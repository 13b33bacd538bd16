//! The column types as text.

use qsc_core::Text;
use qsc_core::sql::Value;

use crate::cell::decimal::scan_decimal;
use crate::cell::short::{Short, single};
use crate::{Datum, FieldType};

pub trait Field: Value {
    const TYPE: FieldType;
    const IS_TEXT: bool = matches!(Self::TYPE, FieldType::Text(_));

    /// Reads the plain spelling at the start of `bytes`, and says how long it was. `None` leaves
    /// the cell to `parse`.
    fn scan(bytes: &[u8]) -> Option<(Self, usize)>;
    /// What `scan` gives for a cell that is the `f64` of these bits, or for an integer the `i64`. `None` leaves the cell to it.
    #[inline]
    fn of_number(_bits: u64) -> Option<Self> {
        None
    }
    /// Reads a whole, trimmed cell that is not empty.
    fn parse(cell: &str) -> Option<Self> {
        Self::TYPE.parse(cell).map(Self::of)
    }
    /// A value that was read as `TYPE`.
    fn of(datum: Datum) -> Self;
    fn datum(&self) -> Datum<'_>;
    /// `None` unless its type is text.
    fn text(&self) -> Option<&str> {
        None
    }
    fn from_sample(_sample: f64) -> Self {
        Self::NULL
    }
    /// As an output takes it: NaN for NULL, and 0 or 1 for a flag.
    fn to_sample(self) -> f64 {
        f64::NAN
    }
    /// Spells a value that is not NULL.
    fn spell(self, text: &mut Vec<u8>);
}

/// As [`scan_decimal`].
#[inline(always)]
pub(super) fn scan_scaled(bytes: &[u8], places: u32) -> Option<(i64, usize)> {
    #[inline(never)]
    fn long(bytes: &[u8], places: u32) -> Option<(i64, usize)> {
        scan_decimal(bytes, places)
    }
    match Short::scan(bytes) {
        Some(short) => Some((short.scaled(places as usize)?, short.length)),
        None => long(bytes, places),
    }
}

macro_rules! floats {
    ($($float:ty: $kind:ident, $narrow:ident),*) => {$(
        impl Field for $float {
            const TYPE: FieldType = FieldType::$kind;

            #[inline(always)]
            fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
                #[inline(never)]
                fn long(bytes: &[u8]) -> Option<($float, usize)> {
                    fast_float2::parse_partial::<$float, _>(bytes).ok().filter(|(value, _)| value.is_finite())
                }
                let short = Short::scan(bytes).and_then(|short| Some(($narrow(short.float())?, short.length)));
                short.or_else(|| long(bytes))
            }

            #[inline(always)]
            fn of_number(bits: u64) -> Option<Self> {
                $narrow(f64::from_bits(bits))
            }

            #[inline]
            fn of(datum: Datum) -> Self {
                if let Datum::Float(value) = datum { value as Self } else { Self::NULL }
            }

            #[inline]
            fn datum(&self) -> Datum<'_> {
                if self.is_nan() { Datum::Null } else { Datum::Float((*self).into()) }
            }

            #[inline]
            fn from_sample(sample: f64) -> Self {
                sample as Self
            }

            #[inline]
            fn to_sample(self) -> f64 {
                self.into()
            }

            #[inline]
            fn spell(self, text: &mut Vec<u8>) {
                text.extend_from_slice(zmij::Buffer::new().format(self).as_bytes());
            }
        }
    )*};
}
floats!(f32: F32, single, f64: F64, Some);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for Option<$integer> {
            const TYPE: FieldType = FieldType::Integer(<$integer>::BITS);

            #[inline(always)]
            fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
                let (value, length) = scan_scaled(bytes, 0)?;
                Some((Some(value.try_into().ok()?), length))
            }

            #[inline(always)]
            fn of_number(bits: u64) -> Option<Self> {
                (bits as i64).try_into().ok().map(Some)
            }

            #[inline]
            fn of(datum: Datum) -> Self {
                if let Datum::Integer(value) = datum { value.try_into().ok() } else { None }
            }

            #[inline]
            fn datum(&self) -> Datum<'_> {
                self.map_or(Datum::Null, |whole| Datum::Integer(whole.into()))
            }

            #[inline]
            fn to_sample(self) -> f64 {
                self.map_or(f64::NAN, |whole| whole as f64)
            }

            #[inline]
            fn spell(self, text: &mut Vec<u8>) {
                text.extend_from_slice(itoa::Buffer::new().format(self.unwrap_or(0)).as_bytes());
            }
        }
    )*};
}
integers!(i16, i32, i64);

impl Field for Option<bool> {
    const TYPE: FieldType = FieldType::Bool;

    #[inline]
    fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes {
            [b'0', ..] => Some((Some(false), 1)),
            [b'1', ..] => Some((Some(true), 1)),
            [b't', b'r', b'u', b'e', ..] => Some((Some(true), 4)),
            [b'f', b'a', b'l', b's', b'e', ..] => Some((Some(false), 5)),
            _ => None,
        }
    }

    #[inline]
    fn of(datum: Datum) -> Self {
        if let Datum::Bool(value) = datum { Some(value) } else { None }
    }

    #[inline]
    fn datum(&self) -> Datum<'_> {
        self.map_or(Datum::Null, Datum::Bool)
    }

    #[inline]
    fn to_sample(self) -> f64 {
        self.map_or(f64::NAN, f64::from)
    }

    #[inline]
    fn spell(self, text: &mut Vec<u8>) {
        text.extend_from_slice(if self == Some(true) { b"true" } else { b"false" });
    }
}

impl<const N: usize> Field for Text<N> {
    const TYPE: FieldType = FieldType::Text(N);

    #[inline]
    fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
        let is_plain = |byte: &&u8| byte.is_ascii_graphic() && !b",;|\"".contains(byte);
        let length = bytes.iter().take_while(is_plain).count();
        let text = str::from_utf8(&bytes[..length]).ok().filter(|text| !text.is_empty())?;
        Some((Text::new(text)?, length))
    }

    #[inline]
    fn of(datum: Datum) -> Self {
        if let Datum::Text(text) = datum { Text::literal(text) } else { Self::NULL }
    }

    #[inline]
    fn datum(&self) -> Datum<'_> {
        if self.is_empty() { Datum::Null } else { Datum::Text(self.as_str()) }
    }

    fn text(&self) -> Option<&str> {
        Some(self.as_str())
    }

    fn spell(self, text: &mut Vec<u8>) {
        text.extend_from_slice(self.as_str().as_bytes());
    }
}
