//! DBC files: the messages of a bus, and where each has its signals.
//!
//! Vendors' files bend the grammar, and have statements that no two tools agree on. So each statement is read by
//! itself, and one that cannot be read spoils only its own message. A parser of the whole grammar, such as
//! `can-dbc`, refuses all of such a file, and keeps no places for messages to point at.

mod parse;
mod statements;
#[cfg(test)]
pub(super) mod tests;

use std::collections::BTreeMap;

use qsc_formats::can::{Frame, signed};

pub use parse::parse;

use crate::diagnostic::{Diagnostic, Place};
use crate::units::Span;

/// Its errors point into its own text.
#[derive(Debug, Default)]
pub struct Database {
    pub messages: Vec<Message>,
    /// Why a message is not among them.
    pub unreadable: Vec<Diagnostic>,
    /// In bits a second: of the bus, and of the data of CAN FD.
    pub bitrate: Option<u64>,
    pub data_bitrate: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub name: String,
    pub at: Place,
    /// Without flags.
    pub id: u32,
    pub is_extended: bool,
    pub is_j1939: bool,
    pub is_fd: bool,
    /// Whether the data of CAN FD has a bit rate of its own.
    pub switches_bitrate: bool,
    pub length: u64,
    pub cycle: Option<Span>,
    pub signals: Vec<Signal>,
    /// Why it cannot be used.
    pub fault: Option<Diagnostic>,
}

#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    pub at: Place,
    pub field: Field,
    pub bits: u32,
    pub encoding: Encoding,
    /// Its value is the raw one times `scale`, plus `offset`.
    pub scale: f64,
    pub offset: f64,
    /// Of its value.
    pub range: Option<[f64; 2]>,
    pub unit: String,
    /// The words for raw values.
    pub labels: BTreeMap<i128, String>,
    /// The raw value that it has until a sender sets it.
    pub initial: Option<f64>,
    /// Set if only some frames have it.
    pub selector: Option<Selector>,
}

/// Where a frame has a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// From its lowest bit. Bit 0 is the lowest of the first byte.
    Intel(u32),
    /// From its highest bit, numbered alike.
    Motorola(u32),
    /// The lowest bits of the identifier.
    Identifier,
    IsExtended,
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    /// Among the signals of the message.
    pub multiplexor: usize,
    /// The first and the last of each range of its raw values. They are in order, and do not touch.
    pub values: Vec<[u64; 2]>,
}

impl Signal {
    pub fn new(name: &str, field: Field, bits: u32) -> Self {
        let (at, range, unit, labels, initial, selector) = Default::default();
        let (name, encoding) = (name.into(), Encoding::Unsigned);
        Self {
            name,
            at,
            field,
            bits,
            encoding,
            scale: 1.0,
            offset: 0.0,
            range,
            unit,
            labels,
            initial,
            selector,
        }
    }

    /// Its first byte, and the bits of that which come before it in its own order.
    pub fn start(&self) -> (u32, u32) {
        match self.field {
            Field::Intel(bit) => (bit / 8, bit % 8),
            Field::Motorola(bit) => (bit / 8, 7 - bit % 8),
            Field::Identifier | Field::IsExtended | Field::Length => (0, 0),
        }
    }

    /// The bytes that a frame needs to have all of it.
    pub fn end(&self) -> u32 {
        let (Field::Intel(_) | Field::Motorola(_)) = self.field else { return 0 };
        let (byte, before) = self.start();
        byte + (before + self.bits).div_ceil(8)
    }

    /// The least and the greatest raw value of an integer.
    pub fn raw_range(&self) -> [i128; 2] {
        let count = 1_i128 << self.bits;
        if self.encoding == Encoding::Signed { [-count / 2, count / 2 - 1] } else { [0, count - 1] }
    }

    pub fn value(&self, raw: f64) -> f64 {
        raw * self.scale + self.offset
    }

    /// Its bits in `frame`, as the code that is generated for it takes them.
    fn bits_in(&self, frame: &Frame) -> u64 {
        let (byte, before) = self.start();
        let all = match self.field {
            Field::Intel(_) => (frame.wide_little_endian(byte as usize) >> before) as u64,
            Field::Motorola(_) => (frame.wide_big_endian(byte as usize) >> (128 - before - self.bits)) as u64,
            Field::Identifier => frame.identifier(),
            Field::IsExtended => frame.is_extended().into(),
            Field::Length => frame.length.into(),
        };
        all & u64::MAX >> (64 - self.bits)
    }

    /// Its raw value in `frame` if it is an integer, and its value.
    pub fn read(&self, frame: &Frame) -> (i128, f64) {
        let bits = self.bits_in(frame);
        let raw =
            if self.encoding == Encoding::Signed { signed(bits, self.bits).into() } else { bits.into() };
        let number = match self.encoding {
            Encoding::Float if self.bits == 64 => f64::from_bits(bits),
            Encoding::Float => f32::from_bits(bits as u32).into(),
            Encoding::Signed | Encoding::Unsigned => raw as f64,
        };
        (raw, self.value(number))
    }

    /// The raw values, not yet rounded, of two values. The lesser is first.
    pub fn raw_ends(&self, ends: [f64; 2]) -> [f64; 2] {
        let [one, other] = ends.map(|end| (end - self.offset) / self.scale);
        [one.min(other), one.max(other)]
    }

    /// The least and the greatest value, if all are whole numbers that are computed within an `i64`.
    pub fn whole_range(&self) -> Option<[i64; 2]> {
        let whole = |figure: f64| (figure.fract() == 0.0 && figure.abs() < 9e15).then_some(figure as i64);
        let (scale, offset) =
            whole(self.scale).zip(whole(self.offset)).filter(|_| self.encoding != Encoding::Float)?;
        let [one, other] =
            self.raw_range().map(|raw| i64::try_from(raw).ok()?.checked_mul(scale)?.checked_add(offset));
        Some([one?.min(other?), one?.max(other?)])
    }
}

impl Message {
    /// What a source without a DBC reads: every frame, with its identifier and its bytes.
    pub fn any_frame() -> Self {
        let mut signals = vec![
            Signal::new("id", Field::Identifier, 29),
            Signal::new("extended", Field::IsExtended, 1),
            Signal::new("length", Field::Length, 7),
        ];
        signals.extend((0..Frame::LONGEST as u32).map(|byte| Signal {
            selector: Some(Selector {
                multiplexor: 2,
                values: vec![[u64::from(byte) + 1, Frame::LONGEST as u64]],
            }),
            ..Signal::new(&format!("byte{byte}"), Field::Intel(8 * byte), 8)
        }));
        Self { name: "the traffic".into(), signals, ..Self::default() }
    }

    /// Whether its frames have a destination in the place of the lower byte of the parameter group.
    pub fn has_destination(&self) -> bool {
        (self.id >> 16) & 0xff < 240
    }

    /// J1939's parameter group number.
    pub fn pgn(&self) -> u32 {
        (self.id >> 8) & if self.has_destination() { 0x3_ff00 } else { 0x3_ffff }
    }

    /// The selectors that have to agree for a frame to have `signal`, from the outermost.
    pub fn selectors<'a>(&'a self, signal: &'a Signal) -> Vec<&'a Selector> {
        let outer = |selector: &&Selector| self.signals[selector.multiplexor].selector.as_ref();
        let mut all: Vec<_> =
            std::iter::successors(signal.selector.as_ref(), outer).take(parse::DEEPEST + 1).collect();
        all.reverse();
        all
    }

    /// Whether `frame` is of a page that has `signal`.
    pub fn has(&self, signal: &Signal, frame: &Frame) -> bool {
        self.selectors(signal).iter().all(|Selector { multiplexor, values }| {
            let page = self.signals[*multiplexor].bits_in(frame);
            values.iter().any(|&[first, last]| (first..=last).contains(&page))
        })
    }

    /// As candump writes it.
    pub fn spelled_id(&self) -> String {
        if self.is_extended { format!("0x{:08X}", self.id) } else { format!("0x{:03X}", self.id) }
    }
}
