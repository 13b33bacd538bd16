//! The column types as text.

use crate::Text;
use crate::host::net::Packed;
use crate::sql::Value;

pub trait Field: Value + Packed {
    const IS_TEXT: bool = false;

    /// What a cell has to be, to complete "is not …".
    fn expected() -> String;
    /// Reads the plain spelling at the start of `bytes`, and says how long it was. `None` leaves
    /// the cell to `parse`.
    fn scan(bytes: &[u8]) -> Option<(Self, usize)>;
    /// Reads a whole, trimmed cell that is not empty.
    fn parse(cell: &str) -> Option<Self>;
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

/// The usual spellings of "no value".
pub fn is_missing(cell: &str) -> bool {
    ["nan", "-nan", "null", "na", "n/a", "#n/a", "none"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Field for $float {
            fn expected() -> String {
                concat!("a number that fits ", stringify!($float)).into()
            }

            #[inline]
            fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
                fast_float2::parse_partial::<Self, _>(bytes).ok().filter(|(value, _)| value.is_finite())
            }

            fn parse(cell: &str) -> Option<Self> {
                let value: Self = fast_float2::parse(cell).ok()?;
                // A number that is too large must not pass for infinity.
                (!value.is_infinite() || cell.contains(['i', 'I'])).then_some(value)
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
floats!(f32, f64);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for Option<$integer> {
            fn expected() -> String {
                concat!("a whole number that fits ", stringify!($integer)).into()
            }

            #[inline]
            fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
                let (value, length) = super::timestamp::scan_decimal(bytes, 0)?;
                Some((Some(value.try_into().ok()?), length))
            }

            fn parse(cell: &str) -> Option<Self> {
                Some(Some(super::timestamp::whole_number(cell)?.try_into().ok()?))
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
    fn expected() -> String {
        "true or false".into()
    }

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

    fn parse(cell: &str) -> Option<Self> {
        match cell.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Some(Some(true)),
            "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => Some(Some(false)),
            _ => None,
        }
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
    const IS_TEXT: bool = true;

    fn expected() -> String {
        format!("text of at most {N} bytes")
    }

    #[inline]
    fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
        let is_plain = |byte: &&u8| byte.is_ascii_graphic() && !b",;\"".contains(byte);
        let length = bytes.iter().take_while(is_plain).count();
        let text = str::from_utf8(&bytes[..length]).ok().filter(|text| !text.is_empty())?;
        Some((Text::new(text)?, length))
    }

    fn parse(cell: &str) -> Option<Self> {
        Text::new(cell)
    }

    fn spell(self, text: &mut Vec<u8>) {
        text.extend_from_slice(self.as_str().as_bytes());
    }
}
