//! A frame, and the bus that it was on.

use std::fmt::{self, Display};

use qsc_core::{State, Tape};

/// So many bytes can be loaded from any byte of the data on.
const WIDEST_LOAD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// With the flags of SocketCAN.
    pub id: u32,
    pub length: u8,
    /// What lies beyond `length` means nothing.
    pub data: [u8; Self::LONGEST + WIDEST_LOAD],
}

impl Frame {
    pub const EXTENDED: u32 = 1 << 31;
    pub const REMOTE: u32 = 1 << 30;
    pub const ERROR: u32 = 1 << 29;
    /// The bits of an extended identifier, and of a standard one.
    pub const ID_BITS: u32 = (1 << 29) - 1;
    pub const STANDARD_BITS: u32 = (1 << 11) - 1;
    pub const LONGEST: usize = 64;
    /// What the kernel has ahead of the data.
    pub const HEADER: usize = 8;

    pub const fn new(id: u32, length: u8) -> Self {
        Self { id, length, data: [0; Self::LONGEST + WIDEST_LOAD] }
    }

    /// From a `can_frame` or a `canfd_frame` of the kernel.
    #[inline]
    pub fn from_kernel(bytes: &[u8]) -> Option<Self> {
        let (&[a, b, c, d, length, ..], data) = bytes.split_first_chunk::<{ Self::HEADER }>()?;
        let (mut frame, count) = (Self::new(u32::from_ne_bytes([a, b, c, d]), length), usize::from(length));
        frame.data[..Self::LONGEST].get_mut(..count)?.copy_from_slice(data.get(..count)?);
        Some(frame)
    }

    /// The identifier without its flags.
    #[inline(always)]
    pub fn identifier(&self) -> u64 {
        (self.id & Self::ID_BITS).into()
    }

    #[inline(always)]
    pub fn is_extended(&self) -> bool {
        self.id & Self::EXTENDED != 0
    }

    #[inline(always)]
    fn load<const N: usize>(&self, byte: usize) -> [u8; N] {
        self.data[byte..].first_chunk().copied().unwrap_or([0; N])
    }

    /// The eight bytes from `byte` on, with that one the lowest.
    #[inline(always)]
    pub fn little_endian(&self, byte: usize) -> u64 {
        u64::from_le_bytes(self.load(byte))
    }

    /// The same with that one the highest.
    #[inline(always)]
    pub fn big_endian(&self, byte: usize) -> u64 {
        u64::from_be_bytes(self.load(byte))
    }

    /// Sixteen bytes, for a signal that touches nine.
    #[inline(always)]
    pub fn wide_little_endian(&self, byte: usize) -> u128 {
        u128::from_le_bytes(self.load(byte))
    }

    #[inline(always)]
    pub fn wide_big_endian(&self, byte: usize) -> u128 {
        u128::from_be_bytes(self.load(byte))
    }

    /// Sets the bits that are set in `bytes`, from `byte` on.
    #[inline(always)]
    pub fn set(&mut self, byte: usize, bytes: [u8; WIDEST_LOAD]) {
        self.data[byte..].iter_mut().zip(bytes).for_each(|(byte, bits)| *byte |= bits);
    }
}

/// The two's complement in the lowest `bits` of `raw`.
#[inline(always)]
pub fn signed(raw: u64, bits: u32) -> i64 {
    (raw << (64 - bits)) as i64 >> (64 - bits)
}

/// The data frames whose identifiers agree with `id` in the bits of `mask`. It is the kernel's `can_filter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Filter {
    pub id: u32,
    pub mask: u32,
}

impl Filter {
    /// Every data frame.
    pub const ALL: Self = Self { id: 0, mask: Frame::REMOTE };

    pub const fn standard(id: u32) -> Self {
        Self { id, mask: Frame::STANDARD_BITS | Frame::EXTENDED | Frame::REMOTE }
    }

    pub const fn extended(id: u32, mask: u32) -> Self {
        Self { id: id & mask | Frame::EXTENDED, mask: mask | Frame::EXTENDED | Frame::REMOTE }
    }

    #[inline(always)]
    pub fn admits(self, id: u32) -> bool {
        id & (self.mask | Frame::ERROR) == self.id
    }
}

/// A bus as a log calls it: by the name of an interface, or by a number from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Channel([u8; 16]);

impl Channel {
    /// No interface has a longer name than is kept.
    #[inline]
    pub const fn named(name: &[u8]) -> Self {
        let (mut bytes, mut at) = ([0; 16], 0);
        while at < name.len() && at < bytes.len() {
            bytes[at] = name[at];
            at += 1;
        }
        Self(bytes)
    }

    #[inline]
    pub(super) fn numbered(number: u16) -> Self {
        match number {
            ..10 => Self(u128::from(b'0' + number as u8).to_le_bytes()),
            _ => Self::named(itoa::Buffer::new().format(number).as_bytes()),
        }
    }
}

impl Display for Channel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = String::from_utf8_lossy(&self.0);
        formatter.write_str(&name.trim_end_matches('\0').replace(char::is_control, "\u{fffd}"))
    }
}

impl State for Channel {
    fn pass(&mut self, tape: &mut Tape) {
        tape.bytes(&mut self.0);
    }
}
