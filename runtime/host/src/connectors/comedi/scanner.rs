//! A running command, as whole scans. Reads end anywhere, even within a sample.

use std::io::{self, ErrorKind};
use std::time::Duration;

use qsc_comedi::Driver;
use qsc_core::{Span, State, Tape, Time};

use super::inspection::{self, DeviceError};
use super::{Channel, Scan, Stream};
use crate::board::{RateCheck, SILENCE};

/// Room for at least eight of the longest scans.
const BUFFER: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fetch {
    Ready,
    Empty,
    /// The command is over, by an overrun or another fault.
    Ended,
}

pub struct Scanner {
    pub stream: &'static Stream,
    pub rate: RateCheck,
    /// How long after its timestamp a scan is sure to be whole in the kernel's buffer.
    pub lifetime: Span,
    list: Vec<u32>,
    scan_bytes: usize,
    /// The unread bytes are `buffer[start..end]`.
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// From the start of the command to its first scan, on which drivers differ.
    lead_in: Span,
}

impl State for Scanner {
    fn pass(&mut self, tape: &mut Tape) {
        self.end = (self.start + tape.count(self.end - self.start)).min(self.buffer.len());
        tape.bytes(&mut self.buffer[self.start..self.end]);
        self.lead_in.pass(tape);
    }
}

impl Scanner {
    pub fn new(scan: &Scan, stream: &'static Stream) -> Self {
        let scan_bytes = scan.channels.len() * stream.sample_bytes;
        let list = scan.channels.iter().map(Channel::packed).collect();
        let buffer = vec![1; BUFFER.max(2 * scan_bytes)].into();
        let (rate, lifetime) = (RateCheck::new(scan.grid, stream.wait), Span::FOREVER);
        Self { stream, rate, lifetime, list, scan_bytes, buffer, start: 0, end: 0, lead_in: Span::ZERO }
    }

    /// Gives the kernel's buffer at least `bytes` that can be relied on. With 0, it only finds their number.
    pub fn prepare(&mut self, driver: &impl Driver, period: Span, bytes: u32) -> Result<(), DeviceError> {
        let (stream, scan_bytes) = (self.stream, self.scan_bytes as i64);
        // The scans by which the board can be ahead of its estimated time, also after drifting in a stall.
        let doubtful = |bytes: u32| stream.wait.0 / period.0 + 4 + i64::from(bytes) / scan_bytes / 256;
        let spare = if stream.overwrites && bytes > 0 { 2 * doubtful(bytes) * scan_bytes } else { 0 };
        let bytes = bytes.saturating_add(spare.try_into().unwrap_or(u32::MAX));
        let size = driver.prepare(stream.command.subdevice, bytes).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => DeviceError::Refuses(format!(
                "may not have a buffer of {} KiB; raise max_read_buffer_kb under /sys/class/comedi, or lower \
                 the source's `buffer`",
                bytes.div_ceil(1024)
            )),
            _ => error.into(),
        })?;
        if stream.overwrites {
            self.lifetime = Span((i64::from(size) / scan_bytes - doubtful(size)) * period.0);
        }
        Ok(())
    }

    /// Starts the command at an instant of the scan's grid, and waits for it to deliver. Returns
    /// when its first scan was taken.
    pub fn start(&mut self, driver: &impl Driver, scan: &Scan) -> Result<Time, DeviceError> {
        let (stream, period, now) = (self.stream, scan.grid.period(), || Time(driver.now()));
        inspection::command(driver, stream, &self.list)?;
        self.prepare(driver, period, stream.buffer_bytes)?;
        let before = now();
        driver.pause(Duration::from_nanos((before.next_multiple(period) - before).0 as u64));
        let started = now();
        self.rate.begin(Time(driver.raw_time()));
        driver.start(&stream.command, &self.list)?;
        let timeout = started + period + period + stream.wait + SILENCE;
        while let fetch @ (Fetch::Empty | Fetch::Ended) = self.fetch(driver, started + self.lifetime) {
            if fetch == Fetch::Ended || now() > timeout {
                return Err(DeviceError::Refuses(
                    "takes the command, but gives no scans; `dmesg` may say why".into(),
                ));
            }
            driver.pause(Duration::from_micros(100));
        }
        let later_scans = (self.end / self.scan_bytes - 1) as i64;
        let first = (now() - stream.skew - Span(later_scans * period.0)).max(started);
        self.lead_in = first - started;
        Ok(first)
    }

    /// Starts the command anew. Returns when its first scan will be taken.
    pub fn restart(&mut self, driver: &impl Driver) -> io::Result<Time> {
        driver.cancel(self.stream.command.subdevice)?;
        (self.start, self.end) = (0, 0);
        let started = Time(driver.now());
        self.rate.begin(Time(driver.raw_time()));
        driver.start(&self.stream.command, &self.list).map(|()| started + self.lead_in)
    }

    /// Reads until a whole scan is there, or nothing more is. From the host's time `overwritten_at` on, the board
    /// may have written over the next scan. Its driver finds that out too late, and passes the samples on.
    #[inline]
    pub fn fetch(&mut self, driver: &impl Driver, overwritten_at: Time) -> Fetch {
        while self.end - self.start < self.scan_bytes {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            match driver.read(&mut self.buffer[self.end..]).map_err(|error| error.kind()) {
                Ok(1..) if self.stream.overwrites && Time(driver.now()) >= overwritten_at => {
                    return Fetch::Ended;
                }
                Ok(count @ 1..) => self.end += count,
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Fetch::Empty,
                Ok(0) | Err(_) => return Fetch::Ended,
            }
        }
        Fetch::Ready
    }

    /// Takes the scan that `fetch` has found.
    #[inline]
    pub fn take(&mut self, samples: &mut [u32]) {
        let bytes = &self.buffer[self.start..self.start + self.scan_bytes];
        self.start += self.scan_bytes;
        self.rate.count(1);
        let samples = samples.iter_mut();
        if self.stream.sample_bytes == 2 {
            samples.zip(bytes.as_chunks().0).for_each(|(to, &from)| *to = u16::from_ne_bytes(from).into());
        } else {
            samples.zip(bytes.as_chunks().0).for_each(|(to, &from)| *to = u32::from_ne_bytes(from));
        }
    }
}
