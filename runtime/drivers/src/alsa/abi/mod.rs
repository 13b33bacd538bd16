//! The structs and numbers of `sound/asound.h`, on a 64-bit machine. A test holds them against that header.

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub min: u32,
    pub max: u32,
    pub flags: u32,
}

/// The flag of an interval that holds whole numbers only.
pub const INTEGER: u32 = 1 << 2;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct HwParams {
    pub flags: u32,
    pub masks: [[u32; 8]; 3],
    pub mres: [[u32; 8]; 5],
    pub intervals: [Interval; 12],
    pub ires: [Interval; 9],
    pub rmask: u32,
    pub cmask: u32,
    pub info: u32,
    pub msbits: u32,
    pub rate_num: u32,
    pub rate_den: u32,
    pub fifo_size: u64,
    /// Later kernels use its beginning.
    pub rest: [u64; 8],
}

#[repr(C)]
#[derive(Default)]
pub struct SwParams {
    pub tstamp_mode: u32,
    pub period_step: u32,
    pub sleep_min: u32,
    pub avail_min: u64,
    pub xfer_align: u64,
    pub start_threshold: u64,
    pub stop_threshold: u64,
    pub silence_threshold: u64,
    pub silence_size: u64,
    pub boundary: u64,
    pub proto: u32,
    pub tstamp_type: u32,
    pub reserved: [u64; 7],
}

/// A time is its seconds and its nanoseconds.
#[repr(C)]
#[derive(Default)]
pub struct Status {
    pub state: u32,
    pub trigger_tstamp: [i64; 2],
    pub tstamp: [i64; 2],
    pub appl_ptr: u64,
    pub hw_ptr: u64,
    pub rest: [u64; 12],
}

pub const PARAM_ACCESS: usize = 0;
pub const PARAM_FORMAT: usize = 1;
pub const PARAM_FIRST_INTERVAL: usize = 8;
pub const PARAM_CHANNELS: usize = 10;
pub const PARAM_RATE: usize = 11;
pub const PARAM_PERIOD_SIZE: usize = 13;
pub const PARAM_PERIODS: usize = 15;
pub const PARAM_BUFFER_SIZE: usize = 17;

pub const ACCESS_RW_INTERLEAVED: u32 = 3;
pub const STATE_RUNNING: u32 = 3;
pub const TSTAMP_ENABLE: u32 = 1;
pub const TSTAMP_TYPE_MONOTONIC: u32 = 1;
/// The first version of the protocol that has `tstamp_type`.
pub const PROTOCOL: u32 = 2 << 16 | 12;

const WRITES: u32 = 1;
const READS: u32 = 2;

const fn request<T>(direction: u32, letter: u8, number: u32) -> u32 {
    direction << 30 | (size_of::<T>() as u32) << 16 | (letter as u32) << 8 | number
}

pub const HW_REFINE: u32 = request::<HwParams>(READS | WRITES, b'A', 0x10);
pub const HW_PARAMS: u32 = request::<HwParams>(READS | WRITES, b'A', 0x11);
pub const HW_FREE: u32 = request::<()>(0, b'A', 0x12);
pub const SW_PARAMS: u32 = request::<SwParams>(READS | WRITES, b'A', 0x13);
pub const STATUS: u32 = request::<Status>(READS, b'A', 0x20);
pub const PREPARE: u32 = request::<()>(0, b'A', 0x40);
pub const START: u32 = request::<()>(0, b'A', 0x42);
pub const DROP: u32 = request::<()>(0, b'A', 0x43);
pub const REWIND: u32 = request::<u64>(WRITES, b'A', 0x46);
pub const FORWARD: u32 = request::<u64>(WRITES, b'A', 0x49);
/// On the card's control device.
pub const PCM_PREFER_SUBDEVICE: u32 = request::<u32>(WRITES, b'U', 0x32);

#[cfg(test)]
mod tests;
