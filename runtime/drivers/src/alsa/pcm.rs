//! An open PCM device: the ioctls themselves.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use super::abi::{self, HwParams};
use super::{Card, Direction, Name, Position, Stream};
use crate::list;

/// Beyond any frame's number, which switches off what the kernel would do at that many.
const NEVER: u64 = i64::MAX as u64;

#[derive(Clone)]
pub struct Pcm(pub Arc<File>);

/// The number of each request has the size of its argument, and none of those holds a pointer.
fn call<T>(file: &File, request: u32, argument: &mut T) -> io::Result<()> {
    assert_eq!((request >> 16 & 0x3fff) as usize, size_of::<T>());
    // SAFETY: the kernel reads and writes as many bytes as the request says, which `argument` has. Each `T` here is
    // made of integers, for which any bytes will do.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), request as _, std::ptr::from_mut(argument)) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Pcm {
    /// Opens the device of `name` on `card`. An error says why not, and what to do.
    pub fn open(card: &Card, name: &Name, direction: Direction) -> Result<Self, String> {
        let (devices, path) = (card.devices(direction), card.path(name.device, direction));
        if !devices.contains(&name.device) {
            let (does, others) =
                (if direction == Direction::Capture { "captures" } else { "plays" }, list(devices));
            return Err(format!(
                "the card `{}` has no device {} that {does}; it has {others}",
                card.name, name.device
            ));
        }
        let open =
            |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
        // The choice holds for this thread, while the control device is open.
        let choose = |mut subdevice: u32| {
            let control = open(&format!("/dev/snd/controlC{}", card.number))?;
            call(&control, abi::PCM_PREFER_SUBDEVICE, &mut subdevice).map(|()| control)
        };
        let opened = name.subdevice.map(choose).transpose().and_then(|_control| open(&path));
        opened.map(|file| Self(file.into())).map_err(|error| match error.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => "this user needs the group `audio`".into(),
            Some(libc::EBUSY | libc::EAGAIN) => {
                format!("another program has it, such as PipeWire or PulseAudio; `fuser -v {path}` names it")
            }
            Some(libc::ENODEV) if name.subdevice.is_some() => "it has no such subdevice".into(),
            _ => format!("{path}: {error}"),
        })
    }

    /// What the card leaves of `params`, if anything. It changes nothing.
    pub(super) fn refine(&self, mut params: HwParams) -> Option<HwParams> {
        params.rmask = !0;
        call(&self.0, abi::HW_REFINE, &mut params).ok().map(|()| params)
    }

    /// Ends the stream that it may have, and gives up its settings.
    pub fn reset(&self) {
        self.stop();
        let _ = call(&self.0, abi::HW_FREE, &mut ());
    }

    /// Starts a stream that runs freely. Playback begins in silence.
    pub(super) fn run(&self, mut params: HwParams) -> io::Result<()> {
        call(&self.0, abi::HW_PARAMS, &mut params)?;
        let mut software = abi::SwParams {
            tstamp_mode: abi::TSTAMP_ENABLE,
            tstamp_type: abi::TSTAMP_TYPE_MONOTONIC,
            proto: abi::PROTOCOL,
            period_step: 1,
            avail_min: 1,
            start_threshold: NEVER,
            stop_threshold: NEVER,
            silence_size: NEVER,
            ..Default::default()
        };
        call(&self.0, abi::SW_PARAMS, &mut software)?;
        call(&self.0, abi::PREPARE, &mut ())?;
        call(&self.0, abi::START, &mut ())
    }
}

/// Without an allocation, for a transfer that did not take all its bytes.
fn whole(moved: usize, wanted: usize) -> io::Result<()> {
    if moved == wanted { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EIO)) }
}

impl Stream for Pcm {
    fn position(&self) -> io::Result<Position> {
        let mut status = abi::Status::default();
        call(&self.0, abi::STATUS, &mut status)?;
        if status.state != abi::STATE_RUNNING {
            return Err(io::Error::from_raw_os_error(libc::EPIPE));
        }
        let [started, seen] =
            [status.trigger_tstamp, status.tstamp].map(|[seconds, nanos]| seconds * 1_000_000_000 + nanos);
        Ok(Position {
            started,
            card: status.hw_ptr as i64,
            seen: seen.max(started),
            own: status.appl_ptr as i64,
        })
    }

    fn seek(&self, frames: i64) -> io::Result<()> {
        let mut moved = frames.unsigned_abs();
        call(&self.0, if frames < 0 { abi::REWIND } else { abi::FORWARD }, &mut moved)?;
        whole(moved as usize, frames.unsigned_abs() as usize)
    }

    fn read(&self, frames: &mut [u8]) -> io::Result<()> {
        whole((&*self.0).read(frames)?, frames.len())
    }

    fn write(&self, frames: &[u8]) -> io::Result<()> {
        whole((&*self.0).write(frames)?, frames.len())
    }

    fn stop(&self) {
        let _ = call(&self.0, abi::DROP, &mut ());
    }
}
