//! How a value lies in registers.

use crate::Datum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raw {
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    /// One bit of a register, from 0 for the lowest. A coil or a discrete input is bit 0.
    Bit(u8),
    /// Of so many bytes.
    Text(u8),
}

/// The order of the bytes of a value of two registers, where A is the most significant. A value of one
/// register has only its bytes swapped or not, and one of four has all its registers reversed or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Abcd,
    Cdab,
    Badc,
    Dcba,
}

impl Order {
    pub const NAMES: [(&str, Self); 4] =
        [("ABCD", Self::Abcd), ("CDAB", Self::Cdab), ("BADC", Self::Badc), ("DCBA", Self::Dcba)];

    /// From the order of the wire to the most significant byte first, and back.
    fn arrange(self, bytes: &mut [u8]) {
        if matches!(self, Self::Cdab | Self::Dcba) {
            bytes.reverse();
        }
        if matches!(self, Self::Cdab | Self::Badc) {
            bytes.chunks_mut(2).for_each(<[u8]>::reverse);
        }
    }
}

impl Raw {
    pub const NAMES: [(&str, Self); 8] = [
        ("u16", Self::U16),
        ("i16", Self::I16),
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("u64", Self::U64),
        ("i64", Self::I64),
        ("f32", Self::F32),
        ("f64", Self::F64),
    ];

    pub fn registers(self) -> u16 {
        match self {
            Self::U16 | Self::I16 | Self::Bit(_) => 1,
            Self::U32 | Self::I32 | Self::F32 => 2,
            Self::U64 | Self::I64 | Self::F64 => 4,
            Self::Text(bytes) => u16::from(bytes).div_ceil(2),
        }
    }

    /// The value in the `bytes` of its registers, which it rearranges. A `u64` that is no `i64` is a float.
    pub fn decode(self, order: Order, bytes: &mut [u8]) -> Datum<'_> {
        if let Self::Text(length) = self {
            // The registers of a text are never reversed.
            if matches!(order, Order::Badc | Order::Dcba) {
                Order::Badc.arrange(bytes);
            }
            let text = bytes[..length.into()].split(|&byte| byte == 0).next().unwrap_or_default();
            return str::from_utf8(text).map_or(Datum::Null, |text| Datum::Text(text.trim()));
        }
        order.arrange(bytes);
        let bits = bytes.iter().fold(0, |bits: u64, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::I16 => Datum::Integer((bits as i16).into()),
            Self::I32 => Datum::Integer((bits as i32).into()),
            Self::I64 => Datum::Integer(bits as i64),
            Self::F32 => Datum::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Datum::Float(f64::from_bits(bits)),
            Self::Bit(bit) => Datum::Integer((bits >> bit & 1) as i64),
            _ => i64::try_from(bits).map_or(Datum::Float(bits as f64), Datum::Integer),
        }
    }

    /// Fills the `bytes` of its registers with the number that is nearest to `value`.
    pub fn encode(self, order: Order, value: f64, bytes: &mut [u8]) {
        let whole = value.round();
        let bits = match self {
            Self::U16 | Self::Bit(_) | Self::Text(_) => (whole as u16).into(),
            Self::I16 => whole as i16 as u64,
            Self::U32 => (whole as u32).into(),
            Self::I32 => whole as i32 as u64,
            Self::U64 => whole as u64,
            Self::I64 => whole as i64 as u64,
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        };
        bytes.copy_from_slice(&bits.to_be_bytes()[8 - bytes.len()..]);
        order.arrange(bytes);
    }
}
