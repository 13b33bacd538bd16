//! Where in a record a channel is, and how its bits are to be read: the CN block.

use std::sync::Arc;

use super::conversion::Conversion;
use crate::channels::stored::number;
use crate::{Datum, FieldType};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Unsigned,
    Signed,
    Float,
    Latin1,
    Utf8,
    Utf16,
    Bytes,
}

#[derive(Clone)]
pub enum Place {
    Record,
    /// Its raw value is the number of the record.
    Virtual,
    /// VLSD: the record has the offset of its value in the data or the channel group at this address.
    Apart(u64),
    /// MLSD: another channel says how many of its bytes count.
    Counted(Box<Signal>),
}

#[derive(Clone, Copy)]
pub enum Validity {
    Always,
    Never,
    /// This bit of the record is clear.
    Bit(u64),
}

#[derive(Clone)]
pub struct Signal {
    pub name: String,
    pub unit: String,
    pub place: Place,
    pub encoding: Encoding,
    pub is_big_endian: bool,
    pub byte: usize,
    pub bit: u32,
    pub bits: u32,
    pub validity: Validity,
    /// `None` for the identity.
    pub conversion: Option<Arc<Conversion>>,
    /// Whether it is the master channel, and a time.
    pub is_time: bool,
    /// Why not even its raw values can be read, to complete "the channel …". If there is none, it lies within its record.
    pub obstacle: Option<String>,
}

fn half_float(bits: u64) -> f64 {
    let fraction = (bits & 0x3ff) as f64;
    let size = match bits >> 10 & 0x1f {
        0 => fraction / f64::from(1 << 24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    if bits & 0x8000 == 0 { size } else { -size }
}

impl Signal {
    pub fn is_number(&self) -> bool {
        matches!(self.encoding, Encoding::Unsigned | Encoding::Signed | Encoding::Float)
    }

    /// The bytes of a record that it touches.
    pub fn size(&self) -> usize {
        (self.bit as usize + self.bits as usize).div_ceil(8)
    }

    pub fn stored<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        &record[self.byte..][..self.size()]
    }

    /// The type of its raw values.
    pub fn kind(&self) -> Result<FieldType, String> {
        self.obstacle.clone().map_or(Ok(()), Err)?;
        Ok(match (self.encoding, &self.place) {
            (_, Place::Virtual) => FieldType::Integer(64),
            (Encoding::Float, _) if self.bits == 64 => FieldType::F64,
            (Encoding::Float, _) => FieldType::F32,
            (Encoding::Unsigned, _) => FieldType::Integer((self.bits + 1).next_power_of_two().clamp(16, 64)),
            (Encoding::Signed, _) => FieldType::Integer(self.bits.next_power_of_two().max(16)),
            (Encoding::Utf8, Place::Record) => FieldType::Text(self.size()),
            (Encoding::Latin1 | Encoding::Utf8 | Encoding::Utf16, _) => FieldType::Text(0),
            (Encoding::Bytes, _) => return Err("holds bytes, and neither numbers nor text".into()),
        })
    }

    #[inline]
    pub fn is_valid(&self, record: &[u8]) -> bool {
        match self.validity {
            Validity::Always => true,
            Validity::Never => false,
            Validity::Bit(bit) => record[(bit / 8) as usize] >> (bit % 8) & 1 == 0,
        }
    }

    /// Those of a number that is stored.
    #[inline]
    pub fn bits_in(&self, record: &[u8]) -> u64 {
        let bytes = self.stored(record);
        let word = match self.is_big_endian {
            true => bytes.iter().fold(0, |word, &byte| word << 8 | u128::from(byte)),
            false => u128::from(number(bytes)) | bytes.get(8).map_or(0, |&ninth| u128::from(ninth) << 64),
        };
        (word >> self.bit) as u64 & u64::MAX >> (64 - self.bits)
    }

    /// The raw value of a number in the record `index`. One that is too large for an `i64` comes as a float.
    #[inline]
    pub fn raw(&self, record: &[u8], index: u64) -> Datum<'static> {
        if let Place::Virtual = self.place {
            return Datum::Integer(index as i64);
        }
        let spare = 64 - self.bits;
        match (self.encoding, self.bits, self.bits_in(record)) {
            (Encoding::Signed, _, bits) => Datum::Integer((bits << spare) as i64 >> spare),
            (Encoding::Float, 16, bits) => Datum::Float(half_float(bits)),
            (Encoding::Float, 32, bits) => Datum::Float(f32::from_bits(bits as u32).into()),
            (Encoding::Float, _, bits) => Datum::Float(f64::from_bits(bits)),
            (.., bits) => i64::try_from(bits).map_or(Datum::Float(bits as f64), Datum::Integer),
        }
    }

    /// A text ends at its first zero.
    pub fn text(&self, bytes: &[u8]) -> String {
        let narrow = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        match self.encoding {
            Encoding::Utf16 => {
                let unit = if self.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).take_while(|&unit| unit != 0);
                String::from_utf16_lossy(&units.collect::<Vec<_>>())
            }
            Encoding::Latin1 => narrow.iter().map(|&byte| char::from(byte)).collect(),
            _ => String::from_utf8_lossy(narrow).into(),
        }
    }

    #[inline]
    pub fn physical<'a>(&'a self, raw: Datum<'a>) -> Datum<'a> {
        self.conversion.as_ref().map_or(raw, |conversion| conversion.apply(raw))
    }

    /// The offset and the factor of its conversion, if that is linear.
    pub fn linear(&self) -> Option<(f64, f64)> {
        self.conversion.as_ref().map_or(Some((0.0, 1.0)), |conversion| conversion.linear())
    }

    /// The value of a time in nanoseconds, if it has one that fits.
    #[inline]
    pub fn nanoseconds(&self, record: &[u8], index: u64) -> Option<i64> {
        // With its whole seconds apart, a time since 1970 loses no digit.
        let of = |seconds: f64| {
            let whole = seconds as i64;
            (seconds.abs() < 9e9)
                .then(|| whole * 1_000_000_000 + ((seconds - whole as f64) * 1e9).round() as i64)
        };
        let raw = self.raw(record, index);
        if let (Datum::Integer(ticks), Some((offset, factor))) = (raw, self.linear())
            && let tick = (factor * 1e9).round()
            && (factor * 1e9 - tick).abs() <= tick * 1e-15
        {
            return ticks.checked_mul(tick as i64)?.checked_add(of(offset)?);
        }
        match self.physical(raw) {
            Datum::Float(seconds) => of(seconds),
            Datum::Integer(seconds) => seconds.checked_mul(1_000_000_000),
            _ => None,
        }
    }
}
