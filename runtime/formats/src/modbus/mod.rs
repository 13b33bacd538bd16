//! The client's side of Modbus: requests and answers, in the frames of TCP and of RTU. Nothing here allocates.
//!
//! It follows the Modbus Application Protocol Specification 1.1b3, and Modbus over Serial Line 1.02.

#[cfg(test)]
mod tests;
mod values;

use qsc_core::Span;

pub use values::{Order, Raw};

/// The longest frame.
pub const LONGEST: usize = 260;
/// The bytes of a frame beside its request or answer: a header on TCP, and the unit and a checksum on RTU.
const HEADER: usize = 7;
pub const RTU_OVERHEAD: usize = 3;

/// Each has the number of the function that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Coil = 1,
    Discrete = 2,
    Holding = 3,
    Input = 4,
}

impl Table {
    pub const NAMES: [(&str, Self); 4] = [
        ("holding", Self::Holding),
        ("input", Self::Input),
        ("coil", Self::Coil),
        ("discrete", Self::Discrete),
    ];

    pub fn has_bits(self) -> bool {
        self <= Self::Discrete
    }

    /// The most of one request.
    pub fn most_read(self) -> u16 {
        if self.has_bits() { 2000 } else { 125 }
    }

    pub fn most_written(self) -> u16 {
        if self.has_bits() { 1968 } else { 123 }
    }

    /// What so many take in a frame.
    pub fn bytes(self, count: u16) -> usize {
        if self.has_bits() { usize::from(count).div_ceil(8) } else { 2 * usize::from(count) }
    }

    pub fn read(self, first: u16, count: u16) -> [u8; 5] {
        let ([first_high, first_low], [count_high, count_low]) = (first.to_be_bytes(), count.to_be_bytes());
        [self as u8, first_high, first_low, count_high, count_low]
    }

    /// The request that writes coils or holding registers, whose `data` has `bytes` of them. One alone has a function of
    /// its own, which it takes if it `is_single`.
    pub fn write(
        self,
        (first, count): (u16, u16),
        is_single: bool,
        data: &[u8],
        request: &mut impl Extend<u8>,
    ) {
        let head = self.read(first, count);
        match (self.has_bits(), is_single) {
            (true, true) => request.extend([5, head[1], head[2], if data[0] & 1 == 1 { 0xff } else { 0 }, 0]),
            (false, true) => request.extend([6, head[1], head[2], data[0], data[1]]),
            (has_bits, false) => {
                let function = if has_bits { 15 } else { 16 };
                request.extend([function, head[1], head[2], head[3], head[4], data.len() as u8]);
                request.extend(data.iter().copied());
            }
        }
    }
}

/// What a request reads or writes, as `holding 100 to 104`.
pub struct Subject<'a>(pub &'a [u8]);

impl std::fmt::Display for Subject<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (function, first) = (self.0[0], u32::from(word(self.0, 1)));
        let table = match function {
            1 | 5 | 15 => "coil",
            2 => "discrete",
            4 => "input",
            _ => "holding",
        };
        match if matches!(function, 5 | 6) { 1 } else { u32::from(word(self.0, 3)) } {
            1 => write!(formatter, "{table} {first}"),
            count => write!(formatter, "{table} {first} to {}", first + count - 1),
        }
    }
}

/// The exceptions that the specification has, by their codes.
pub const EXCEPTIONS: [(u8, &str); 9] = [
    (1, "illegal_function"),
    (2, "illegal_data_address"),
    (3, "illegal_data_value"),
    (4, "server_device_failure"),
    (5, "acknowledge"),
    (6, "server_device_busy"),
    (8, "memory_parity_error"),
    (10, "gateway_path_unavailable"),
    (11, "gateway_target_device_failed_to_respond"),
];

/// Its code, and its name if it has one.
pub struct Exception(pub u8);

impl std::fmt::Display for Exception {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "exception {}", self.0)?;
        let name = EXCEPTIONS.iter().find(|&&(code, _)| code == self.0);
        name.map_or(Ok(()), |(_, name)| write!(formatter, " ({})", name.replace('_', " ")))
    }
}

/// The silence between two frames of RTU: three and a half characters, and at high rates a fixed time.
pub fn silence(byte_time: Span) -> Span {
    Span((7 * byte_time.0 / 2).max(1_750_000))
}

fn word(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

/// That of a whole frame is 0.
fn checksum(bytes: &[u8]) -> u16 {
    let shift = |sum: u16, _| (sum >> 1) ^ if sum & 1 == 1 { 0xa001 } else { 0 };
    bytes.iter().fold(0xffff, |sum, &byte| (0..8).fold(sum ^ u16::from(byte), shift))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer<'a> {
    /// What was read. It is empty for a write.
    Data(&'a [u8]),
    Exception(u8),
    /// It is for this request, and does not fit it.
    Garbled,
}

#[derive(Debug, PartialEq)]
pub struct NotModbus;

/// One request to a unit.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub unit: u8,
    /// Its number on TCP. `None` on RTU.
    pub transaction: Option<u16>,
    pub request: &'a [u8],
}

impl Exchange<'_> {
    pub fn frame<'b>(&self, buffer: &'b mut [u8; LONGEST]) -> &'b [u8] {
        let length = self.request.len();
        let Some(transaction) = self.transaction else {
            buffer[0] = self.unit;
            buffer[1..][..length].copy_from_slice(self.request);
            let sum = checksum(&buffer[..=length]);
            buffer[1 + length..][..2].copy_from_slice(&sum.to_le_bytes());
            return &buffer[..length + RTU_OVERHEAD];
        };
        let [high, low] = transaction.to_be_bytes();
        buffer[..HEADER].copy_from_slice(&[high, low, 0, 0, 0, length as u8 + 1, self.unit]);
        buffer[HEADER..][..length].copy_from_slice(self.request);
        &buffer[..HEADER + length]
    }

    /// The length of the answer, unless that is an exception.
    pub fn answer_length(&self) -> usize {
        match self.request[0] {
            1 | 2 => 2 + Table::Coil.bytes(word(self.request, 3)),
            3 | 4 => 2 + Table::Holding.bytes(word(self.request, 3)),
            _ => 5,
        }
    }

    fn judge<'b>(&self, answer: &'b [u8]) -> Answer<'b> {
        let (function, is_whole) = (self.request[0], answer.len() == self.answer_length());
        match *answer {
            [first, code] if first == function | 0x80 => Answer::Exception(code),
            [first @ 1..=4, count, ref data @ ..]
                if first == function && is_whole && usize::from(count) == data.len() =>
            {
                Answer::Data(data)
            }
            _ if function > 4 && answer == &self.request[..5] => Answer::Data(&[]),
            _ => Answer::Garbled,
        }
    }

    /// Looks for its answer in what has come. Returns how many of those bytes are of no further use, and the answer
    /// if it is among them. Late answers to other requests, and noise on a line, are passed over.
    pub fn find<'b>(&self, bytes: &'b [u8]) -> Result<(usize, Option<Answer<'b>>), NotModbus> {
        let Some(transaction) = self.transaction else { return Ok(self.find_on_line(bytes)) };
        let mut start = 0;
        while let Some(header) = bytes[start..].first_chunk::<HEADER>() {
            let length = usize::from(word(header, 4));
            if word(header, 2) != 0 || !(2..=LONGEST - HEADER + 1).contains(&length) {
                return Err(NotModbus);
            }
            let Some(answer) = bytes[start + HEADER..].get(..length - 1) else { break };
            start += HEADER + answer.len();
            if word(header, 0) == transaction {
                return Ok((start, Some(self.judge(answer))));
            }
        }
        Ok((start, None))
    }

    /// A driver hands bytes over in pieces of its own, so the silences between frames cannot be seen.
    fn find_on_line<'b>(&self, bytes: &'b [u8]) -> (usize, Option<Answer<'b>>) {
        let (function, expected) = (self.request[0], self.answer_length());
        for start in (0..bytes.len()).filter(|&start| bytes[start] == self.unit) {
            let length = match bytes[start + 1..] {
                [] | [_] => return (start, None),
                [first, ..] if first == function | 0x80 => 2,
                [first, count, ..]
                    if first == function && (function > 4 || usize::from(count) + 2 == expected) =>
                {
                    expected
                }
                _ => continue,
            };
            let Some(frame) = bytes[start..].get(..length + RTU_OVERHEAD) else { return (start, None) };
            if checksum(frame) == 0 {
                return (start + frame.len(), Some(self.judge(&frame[1..=length])));
            }
        }
        (bytes.len(), None)
    }
}
