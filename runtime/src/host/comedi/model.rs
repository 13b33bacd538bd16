//! A board behind the ioctl seam, in virtual time: it drifts, overruns, splits reads and fails.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::interface::{Command, Driver, Trigger, abi};

pub const MAXDATA: u32 = 0x3_ffff;

pub struct State {
    pub now: i64,
    pub name: &'static str,
    /// How much longer its periods are than it says.
    pub drift: f64,
    pub is_wide: bool,
    /// Scans that its buffer holds.
    pub capacity: i64,
    pub tick: u32,
    pub needs_consecutive: bool,
    /// The error of every instruction and command.
    pub fault: Option<i32>,
    pub is_silent: bool,
    /// The levels of its 40 digital lines, and which of them are outputs.
    pub lines: u64,
    pub outputs: u64,
    /// Each analog write: when, the channel and the sample.
    pub writes: Vec<(i64, u32, u32)>,
    pub starts: u32,
    running: Option<Running>,
    rng: fastrand::Rng,
}

struct Running {
    period: f64,
    entries: usize,
    /// The number of its first scan since the board was switched on, and the bytes read.
    first: i64,
    read: i64,
    /// The scans that it gave before it overran.
    total: Option<i64>,
}

#[derive(Clone)]
pub struct Model(Arc<Mutex<State>>);

/// What the board gives in scan `number`, at `position`.
pub fn sample(number: i64, position: usize, maxdata: u32) -> u32 {
    ((number * 7 + 1001 * position as i64) % i64::from(maxdata + 1)) as u32
}

fn error(code: i32) -> io::Error {
    io::Error::from_raw_os_error(code)
}

impl Model {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            now: 0,
            name: "model",
            drift: 0.0,
            is_wide: false,
            capacity: 5000,
            tick: 50,
            needs_consecutive: false,
            fault: None,
            is_silent: false,
            lines: 0,
            outputs: 0,
            writes: Vec::new(),
            starts: 0,
            running: None,
            rng: fastrand::Rng::with_seed(1),
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    pub fn maxdata(&self) -> u32 {
        if self.is_wide { MAXDATA } else { 0xffff }
    }
}

impl Driver for Model {
    fn identity(&self) -> io::Result<abi::DevInfo> {
        let mut info = abi::DevInfo { n_subdevs: 3, ..Default::default() };
        let name = self.state().name.as_bytes();
        info.driver_name[..5].copy_from_slice(b"model");
        info.board_name[..name.len()].copy_from_slice(name);
        Ok(info)
    }

    fn subdevices(&self) -> io::Result<Vec<abi::SubdInfo>> {
        let width = if self.state().is_wide { abi::SDF_LSAMPL } else { 0 };
        let input = abi::SDF_CMD_READ | abi::SDF_GROUND | abi::SDF_GROUND << 2 | width;
        let all = [
            (abi::Kind::AnalogInput, 8, input),
            (abi::Kind::AnalogOutput, 2, 0),
            (abi::Kind::DigitalIo, 40, 0),
        ];
        let info = |(kind, n_chan, subd_flags): (abi::Kind, u32, u32)| abi::SubdInfo {
            r#type: kind as u32,
            n_chan,
            subd_flags,
            len_chanlist: 64,
            ..Default::default()
        };
        Ok(all.map(info).into())
    }

    fn channel(&self, _subdevice: u32, _channel: u32) -> io::Result<(u32, Vec<abi::Range>)> {
        let ranges = [(-10_000_000, 10_000_000, abi::UNIT_VOLT), (4_000_000, 20_000_000, abi::UNIT_MA)];
        Ok((self.state().maxdata(), ranges.map(|(min, max, flags)| abi::Range { min, max, flags }).into()))
    }

    fn test(&self, command: &mut Command, list: &[u32]) -> io::Result<u32> {
        let state = self.state();
        let (Trigger::Timer(scan), Trigger::Timer(convert)) = (&mut command.scan, &mut command.convert)
        else {
            return Ok(1);
        };
        let asked = (*scan, *convert);
        *convert = (*convert).max(2000);
        *scan = (*scan).clamp(*convert * list.len() as u32, 500_000_000);
        if asked != (*scan, *convert) {
            return Ok(3);
        }
        *scan = (*scan + state.tick / 2) / state.tick * state.tick;
        let is_consecutive = list.windows(2).all(|pair| pair[1] & 0xffff == (pair[0] & 0xffff) + 1);
        Ok(if asked.0 != *scan {
            4
        } else if state.needs_consecutive && !is_consecutive {
            5
        } else {
            0
        })
    }

    fn prepare(&self, _subdevice: u32, bytes: u32) -> io::Result<()> {
        if bytes > 20 << 20 { Err(error(libc::EPERM)) } else { Ok(()) }
    }

    fn start(&self, command: &Command, list: &[u32]) -> io::Result<()> {
        let (mut state, Trigger::Timer(period)) = (self.state(), command.scan) else { unreachable!() };
        state
            .fault
            .or(state.running.as_ref().map(|_| libc::EBUSY))
            .map_or(Ok(()), |code| Err(error(code)))?;
        let period = f64::from(period) * (1.0 + state.drift);
        let first = (state.now as f64 / period) as i64 + 1;
        state.running = Some(Running { period, entries: list.len(), first, read: 0, total: None });
        state.starts += 1;
        Ok(())
    }

    fn cancel(&self, _subdevice: u32) -> io::Result<()> {
        self.state().running = None;
        Ok(())
    }

    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut *self.state();
        let (width, maxdata) = (if state.is_wide { 4 } else { 2 }, state.maxdata());
        let running = state.running.as_mut().filter(|_| state.fault.is_none()).ok_or(error(libc::EINVAL))?;
        let scan_bytes = width * running.entries as i64;
        let taken = ((state.now - 10_000) as f64 / running.period) as i64 + 1 - running.first;
        if taken > running.read / scan_bytes + state.capacity && !state.is_silent {
            running.total.get_or_insert(running.read / scan_bytes + state.capacity);
        }
        let left = running.total.unwrap_or(taken) * scan_bytes - running.read;
        if left <= 0 || state.is_silent {
            return Err(error(if running.total.is_some() { libc::EPIPE } else { libc::EAGAIN }));
        }
        let count = state.rng.usize(1..=buffer.len().min(left as usize));
        for (byte, at) in buffer[..count].iter_mut().zip(running.read..) {
            let value = sample(running.first + at / scan_bytes, (at % scan_bytes / width) as usize, maxdata);
            *byte = value.to_le_bytes()[(at % width) as usize];
        }
        running.read += count as i64;
        Ok(count)
    }

    fn instruct(&self, instruction: u32, subdevice: u32, channel: u32, data: &mut [u32]) -> io::Result<()> {
        let (state, number) = (&mut *self.state(), channel & 0xffff);
        state.fault.map_or(Ok(()), |code| Err(error(code)))?;
        match (instruction, subdevice, data) {
            (abi::INSN_READ, 0, [value]) => {
                *value = sample(state.now / 1_000_000, number as usize, state.maxdata())
            }
            (abi::INSN_WRITE, 1, [value]) => state.writes.push((state.now, number, *value)),
            (abi::INSN_CONFIG, 2, [way]) => {
                state.outputs = state.outputs & !(1 << number) | u64::from(*way) << number
            }
            (abi::INSN_BITS, 2, [mask, bits]) => {
                let mask = u64::from(*mask) << number & state.outputs;
                state.lines = state.lines & !mask | u64::from(*bits) << number & mask;
                *bits = (state.lines >> number) as u32;
            }
            _ => return Err(error(libc::EINVAL)),
        }
        Ok(())
    }

    fn now(&self) -> i64 {
        self.state().now
    }

    fn pause(&self, time: Duration) {
        self.state().now += time.as_nanos() as i64;
    }
}
