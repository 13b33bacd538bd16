//! Vector's binary logs: a header, and containers whose contents, put end to end, are a series of objects.
//!
//! Each container and object begins with `LOBJ`, the size and the version of its header, its size, and its type.

use qsc_core::{State, Tape, Time, pass};
use zlib_rs::{InflateConfig, ReturnCode, decompress_slice};

use super::frame::{Channel, Frame};
use super::log::{Entry, Event};
use crate::Input;
use crate::time::iso;

pub const SIGNATURE: &[u8] = b"LOGG";
const OBJECT: &[u8] = b"LOBJ";
/// The bytes of the file's header that are used, of the start of any object, and of a container's header.
const FILE_HEADER: usize = 56;
const OBJECT_HEADER: usize = 16;
const CONTAINER_HEADER: usize = 32;
/// The most padding before an object.
const PADDING: usize = 4;
/// Of a container or an object. Loggers write 128 KiB, and some 4 MiB.
const LARGEST: usize = 64 << 20;

// The types of objects.
const CAN_MESSAGE: u32 = 1;
const CAN_ERROR: u32 = 2;
const CONTAINER: u32 = 10;
const CAN_ERROR_EXT: u32 = 73;
const CAN_MESSAGE2: u32 = 86;
const CAN_FD_MESSAGE: u32 = 100;
const CAN_FD_MESSAGE_64: u32 = 101;
const CAN_FD_ERROR_64: u32 = 104;

const DAMAGED: &str = "the log is damaged from here on";
const CUT_SHORT: &str = "the log ends here, before all of it was written";
const BAD_FRAME: &str = "it is too short for a frame, or has no valid length or identifier";

#[inline(always)]
fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[inline(always)]
fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    field(bytes, at).map(u16::from_le_bytes)
}

#[inline(always)]
fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_le_bytes)
}

/// Where the next object begins and ends, which may be beyond `bytes`. `None` if more bytes have to tell.
#[inline(always)]
fn locate(bytes: &[u8]) -> Result<Option<(usize, usize)>, &'static str> {
    let Some(start) = bytes.windows(OBJECT.len()).take(PADDING + 1).position(|word| word == OBJECT) else {
        return if bytes.len() < PADDING + OBJECT.len() { Ok(None) } else { Err(DAMAGED) };
    };
    match u32_at(bytes, start + 8).map(|size| size as usize) {
        Some(size @ OBJECT_HEADER..=LARGEST) => Ok(Some((start, start + size))),
        Some(_) => Err(DAMAGED),
        None => Ok(None),
    }
}

/// Takes the time and the frame of an object.
#[inline(always)]
fn decode(object: &[u8], start: i64, entry: &mut Entry) -> Option<Event> {
    let (kind, header) = (u32_at(object, 12)?, usize::from(u16_at(object, 4)?));
    let body = object.get(header..).unwrap_or_default();
    let (channel, is_remote, length, data) = match kind {
        CAN_MESSAGE | CAN_MESSAGE2 => {
            (u16_at(body, 0)?, body.get(2)? & 0x80 != 0, *body.get(3)?.min(&8), body.get(8..16)?)
        }
        CAN_FD_MESSAGE => (u16_at(body, 0)?, body.get(2)? & 0x80 != 0, *body.get(14)?, body.get(20..84)?),
        CAN_FD_MESSAGE_64 => {
            // The bit timings may follow the data.
            let end = Some(usize::from(*body.get(35)?)).filter(|&end| end > 0).unwrap_or(object.len());
            (
                body[0].into(),
                u32_at(body, 12)? & 0x10 != 0,
                body[2],
                object.get(header + 40..end.min(object.len()))?,
            )
        }
        CAN_ERROR | CAN_ERROR_EXT | CAN_FD_ERROR_64 => return Some(Event::Error),
        _ => return Some(Event::Other),
    };
    if is_remote {
        return Some(Event::Other);
    }
    let (frame, id) = (&mut entry.frame, u32_at(body, 4)?);
    let flag = if id > Frame::STANDARD_BITS { Frame::EXTENDED } else { 0 };
    (frame.id, frame.length) = (id & Frame::ID_BITS | flag, length);
    if let Some(eight) = data.first_chunk::<8>().filter(|_| length <= 8) {
        frame.data[..8].copy_from_slice(eight);
    } else {
        // Vector's tools take bytes that are not stored for zeros.
        let (place, stored) =
            (frame.data[..Frame::LONGEST].get_mut(..length.into())?, data.len().min(length.into()));
        place[..stored].copy_from_slice(&data[..stored]);
        place[stored..].fill(0);
    }
    let unit = if u32_at(object, 16)? == 1 { 10_000 } else { 1 };
    entry.time = Time(i64::from_le_bytes(field(object, 24)?).saturating_mul(unit).saturating_add(start));
    entry.channel = Channel::numbered(channel);
    Some(Event::Frame)
}

/// The `SYSTEMTIME` at which the measurement began, or 0 if the file has none.
fn start_time(header: &[u8]) -> Option<i64> {
    let [year, month, _, day, hour, minute, second, milli] =
        std::array::from_fn(|index| u16_at(header, 40 + 2 * index).map_or(0, i64::from));
    let millis = ((hour * 60 + minute) * 60 + second) * 1000 + milli;
    Some(iso::instant(iso::days(year, month, day)?, millis * 1_000_000, 0))
}

#[derive(Default)]
pub struct Blf {
    start: i64,
    /// The bytes that its header announces, less those that were read.
    announced: u64,
    /// The contents of the containers so far. Those before `at` are read.
    objects: Vec<u8>,
    at: usize,
    /// Set when nothing follows those: whether that is due to damage.
    is_damaged: Option<bool>,
    /// Whether it has ended early, and that has not been told yet.
    is_cut_short: bool,
}

impl Blf {
    pub fn open(input: &mut Input) -> Result<Self, String> {
        input.await_bytes(FILE_HEADER)?;
        let size = u32_at(input.bytes(), 4).map_or(0, |size| size as usize);
        if !(FILE_HEADER..=4096).contains(&size) || !input.await_bytes(size)? {
            return Err("it begins as a BLF file, but has no whole header".into());
        }
        let start = start_time(input.bytes()).unwrap_or(0);
        let announced = field(input.bytes(), 16).map_or(0, u64::from_le_bytes).saturating_sub(size as u64);
        input.consume(size);
        Ok(Self { start, announced, ..Self::default() })
    }

    /// The next object and its size, if all of it is at hand.
    #[inline]
    pub fn peek(&self, entry: &mut Entry) -> Option<(Result<Event, &'static str>, usize)> {
        let bytes = &self.objects[self.at..];
        let (start, end) = locate(bytes).ok()??;
        Some((decode(bytes.get(start..end)?, self.start, entry).ok_or(BAD_FRAME), end))
    }

    #[inline]
    pub fn consume(&mut self, size: usize) {
        self.at += size;
    }

    /// Adds the contents of a container. Returns whether they are sound.
    fn unpack(&mut self, container: &[u8]) -> bool {
        let (contents, kept) =
            (container.get(CONTAINER_HEADER..).unwrap_or_default(), self.objects.len() - self.at);
        self.objects.copy_within(std::mem::take(&mut self.at).., 0);
        let mut store = |bytes| {
            self.objects.truncate(kept);
            self.objects.extend_from_slice(bytes);
        };
        match (u32_at(container, 12), u16_at(container, 16)) {
            (Some(CONTAINER), Some(0)) => store(contents),
            (Some(CONTAINER), method) => {
                // The bytes of the container before are written over, which spares clearing them.
                let size = u32_at(container, 24).filter(|_| method == Some(2)).unwrap_or(0) as usize;
                self.objects.resize(kept + size.min(LARGEST), 0);
                let (objects, code) =
                    decompress_slice(&mut self.objects[kept..], contents, InflateConfig::default());
                let length = (code == ReturnCode::Ok && method == Some(2)).then_some(objects.len());
                self.objects.truncate(kept + length.unwrap_or(0));
                return length.is_some();
            }
            // The earliest versions have their objects outside containers.
            _ => store(container),
        }
        true
    }

    /// For when `peek` has nothing: takes a further container. Returns false if `input` has no whole one.
    pub fn refill(&mut self, input: &mut Input) -> bool {
        if self.is_damaged.is_some() {
            return false;
        }
        let bytes = input.bytes();
        match locate(&self.objects[self.at..]).and(locate(bytes)) {
            Err(_) => self.is_damaged = Some(true),
            Ok(Some((start, end))) if end <= bytes.len() => {
                self.is_damaged = (!self.unpack(&bytes[start..end])).then_some(true);
                self.announced = self.announced.saturating_sub(end as u64);
                input.consume(end);
                return true;
            }
            Ok(_) if !input.exhausted => {}
            Ok(_) => {
                let is_within = |rest: &[u8]| rest.iter().any(|&byte| byte != 0);
                self.is_cut_short = is_within(bytes)
                    || is_within(&self.objects[self.at..])
                    || self.announced > PADDING as u64;
                self.is_damaged = Some(false);
            }
        }
        false
    }

    /// `None` until nothing more follows. Then it tells once why that is too early, if it is.
    pub fn end(&mut self) -> Option<Result<(), &'static str>> {
        let is_damaged = std::mem::take(self.is_damaged.as_mut()?);
        (self.objects, self.at) = (Vec::new(), 0);
        Some(match std::mem::take(&mut self.is_cut_short) {
            true => Err(CUT_SHORT),
            false if is_damaged => Err(DAMAGED),
            false => Ok(()),
        })
    }
}

impl State for Blf {
    fn pass(&mut self, tape: &mut Tape) {
        self.objects.resize(self.at + tape.count(self.objects.len() - self.at), 0);
        tape.bytes(&mut self.objects[self.at..]);
        pass!(tape, self.start, self.announced, self.is_damaged, self.is_cut_short);
    }
}
