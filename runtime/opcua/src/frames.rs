//! What the client tells the plan: frames of a letter and its content.
//!
//! The client outlives hand-overs, so a frame that changes its meaning needs another [`VERSION`].

use crate::Value;

pub const VERSION: u32 = 1;
/// The most bytes of a frame.
pub const LONGEST: usize = 65_535;
/// The most characters of a message.
const LONGEST_TEXT: usize = 1000;

/// What is counted. Each is told with a sentence on its latest case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Values that are NULL for their status, or since their column cannot hold them.
    Bad,
    Uncertain,
    Unfit,
    /// Nodes that the server does not give.
    Refused,
    /// The times that the queue of a node was too short.
    Overflow,
    /// Messages of the subscription that never came, and those that came when they were asked for again.
    Missed,
    Republished,
    /// The times that the server has granted other intervals or queues than the plan has.
    Revised,
    /// Connections that are not encrypted, or whose certificate is out of date.
    Insecure,
    /// Connections on which the two clocks were too far apart.
    Skewed,
}

impl Trouble {
    pub const ALL: [Self; 10] = [
        Self::Bad,
        Self::Uncertain,
        Self::Unfit,
        Self::Refused,
        Self::Overflow,
        Self::Missed,
        Self::Republished,
        Self::Revised,
        Self::Insecure,
        Self::Skewed,
    ];
}

#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    /// As [`put_row`] writes them.
    Rows(&'a [u8]),
    /// The subscription stands.
    Up,
    /// It has ended, or cannot be made, for this reason.
    Down(&'a str),
    Trouble(Trouble, u64, &'a str),
}

/// A message may quote the server, whose text must not steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl<'a> Frame<'a> {
    pub fn bytes(&self) -> Vec<u8> {
        match *self {
            Self::Rows(rows) => [b"M", rows].concat(),
            Self::Up => b"U".into(),
            Self::Down(why) => [b"D", printable(why).as_bytes()].concat(),
            Self::Trouble(kind, count, text) => {
                [&[b'T', kind as u8][..], &count.to_le_bytes(), printable(text).as_bytes()].concat()
            }
        }
    }

    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        Some(match bytes {
            [b'M', rows @ ..] => Self::Rows(rows),
            [b'U'] => Self::Up,
            [b'D', why @ ..] => Self::Down(str::from_utf8(why).ok()?),
            [b'T', kind, rest @ ..] => {
                let (kind, (count, text)) =
                    (*Trouble::ALL.get(usize::from(*kind))?, rest.split_first_chunk()?);
                Self::Trouble(kind, u64::from_le_bytes(*count), str::from_utf8(text).ok()?)
            }
            _ => return None,
        })
    }
}

/// Adds a row: its Unix time in nanoseconds, and the values that its columns hold.
pub fn put_row(time: i64, values: &[Value], bytes: &mut Vec<u8>) {
    bytes.extend(time.to_le_bytes());
    for value in values {
        let (tag, word) = match value {
            Value::Null => (b'n', 0),
            Value::Bool(flag) => (b'b', u64::from(*flag)),
            Value::Integer(whole) => (b'i', *whole as u64),
            Value::Float(float) => (b'f', float.to_bits()),
            Value::Text(text) => (b't', text.len() as u64),
        };
        bytes.push(tag);
        bytes.extend_from_slice(&word.to_le_bytes());
        if let Value::Text(text) = value {
            bytes.extend_from_slice(text.as_bytes());
        }
    }
}

/// Takes the first row of `bytes`, which has so many `columns`. Gives `each` their values, and returns its time.
pub fn take_row(bytes: &mut &[u8], columns: usize, each: &mut dyn FnMut(usize, Value)) -> Option<i64> {
    let word = |bytes: &mut &[u8]| Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
    let time = word(bytes)?.cast_signed();
    for column in 0..columns {
        let value = match (bytes.split_off_first()?, word(bytes)?) {
            (b'b', flag) => Value::Bool(flag == 1),
            (b'i', whole) => Value::Integer(whole.cast_signed().into()),
            (b'f', bits) => Value::Float(f64::from_bits(bits)),
            (b't', length) => Value::Text(str::from_utf8(bytes.split_off(..length as usize)?).ok()?.into()),
            _ => Value::Null,
        };
        each(column, value);
    }
    Some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_and_rows_come_back_as_they_went() {
        let row = [
            Value::Integer(i64::MIN.into()),
            Value::Text("Öl".into()),
            Value::Null,
            Value::Float(-0.1),
            Value::Bool(true),
        ];
        let mut bytes = Vec::new();
        [-5, 7].into_iter().for_each(|time| put_row(time, &row, &mut bytes));
        let troubles = Trouble::ALL.map(|kind| Frame::Trouble(kind, 1 << 40, "why"));
        for frame in [Frame::Rows(&bytes), Frame::Up, Frame::Down("why")].into_iter().chain(troubles) {
            assert_eq!(Frame::of(&frame.bytes()), Some(frame));
        }
        let mut rest = &bytes[..];
        for time in [Some(-5), Some(7), None] {
            let mut values = Vec::new();
            assert_eq!(take_row(&mut rest, row.len(), &mut |_, value| values.push(value)), time);
            assert_eq!(values, row[..if time.is_some() { row.len() } else { 0 }]);
        }
        assert_eq!(Frame::of(&Frame::Down("a\x1b[2J\nb").bytes()), Some(Frame::Down("a [2J b")));
    }
}
