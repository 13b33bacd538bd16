//! The types of values, in properties and in raw data.

use crate::FieldType;

/// From 1904, where TDMS counts from, to 1970.
pub const EPOCH_NANOS: i128 = 2_082_844_800 * 1_000_000_000;

/// Numbers have their size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    Complex(u8),
    Bool,
    Text,
    Timestamp,
}

use Type::*;

impl Type {
    pub fn of(code: u32) -> Result<Self, String> {
        Ok(match code {
            0 => Void,
            1..=4 => Signed(1 << (code - 1)),
            5..=8 => Unsigned(1 << (code - 5)),
            9 | 0x19 => Float(4),
            10 | 0x1a => Float(8),
            0x20 => Text,
            0x21 => Bool,
            0x44 => Timestamp,
            0x08000c => Complex(8),
            0x10000d => Complex(16),
            11 | 0x1b => return Err("floats of extended precision cannot be read; write them as DBL".into()),
            _ => return Err(format!("the type {code:#x} is unknown")),
        })
    }

    /// DAQmx has codes of its own.
    pub fn of_daqmx(code: u32) -> Result<Self, String> {
        Ok(match code {
            0 | 2 | 4 | 6 => Unsigned(1 << (code / 2)),
            1 | 3 | 5 | 7 => Signed(1 << (code / 2)),
            8 => Float(4),
            9 => Float(8),
            u32::MAX => Timestamp,
            _ => return Err(format!("the DAQmx type {code:#x} is unknown")),
        })
    }

    /// For text, that of its offset or its length.
    pub fn size(self) -> u64 {
        match self {
            Void => 0,
            Signed(size) | Unsigned(size) | Float(size) | Complex(size) => size.into(),
            Bool => 1,
            Text => 4,
            Timestamp => 16,
        }
    }

    /// As [`super::Channel::kind`].
    pub fn kind(self) -> Result<FieldType, String> {
        Ok(match self {
            Signed(1 | 2) | Unsigned(1) => FieldType::Integer(16),
            Signed(4) | Unsigned(2) => FieldType::Integer(32),
            Signed(_) | Unsigned(_) | Timestamp => FieldType::Integer(64),
            Float(4) => FieldType::F32,
            Float(_) | Void => FieldType::F64,
            Bool => FieldType::Bool,
            Text => FieldType::Text(0),
            Complex(_) => return Err("has complex numbers".into()),
        })
    }

    /// The value at the start of `bytes`, as an unsigned integer of its size.
    #[inline]
    pub fn bits(self, bytes: &[u8], is_big_endian: bool) -> u128 {
        let size = self.size() as usize;
        let wide = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let spare = 8 * (16 - size.max(1));
        if is_big_endian {
            u128::from_be_bytes(wide) >> spare
        } else {
            u128::from_le_bytes(wide) << spare >> spare
        }
    }

    /// Of an integer or a flag. A timestamp has whole seconds above a binary fraction, and gives nanoseconds since 1970.
    #[inline]
    pub fn whole(self, bits: u128) -> i128 {
        match self {
            Signed(size) => (bits as i128) << (128 - 8 * size) >> (128 - 8 * size),
            Timestamp => {
                let fraction = (u128::from(bits as u64) * 1_000_000_000 + (1 << 63)) >> 64;
                (bits as i128 >> 64) * 1_000_000_000 + fraction as i128 - EPOCH_NANOS
            }
            _ => bits as i128,
        }
    }

    #[inline]
    pub fn number(self, bits: u128) -> f64 {
        match self {
            Float(4) => f32::from_bits(bits as u32).into(),
            Float(_) => f64::from_bits(bits as u64),
            Signed(_) => self.whole(bits) as i64 as f64,
            _ => bits as u64 as f64,
        }
    }
}
