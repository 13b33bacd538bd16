//! A socket on an interface that may go down, be unplugged, and come back.
//!
//! The socket itself lasts. When its interface goes away, the kernel takes its filters and unbinds it.

use std::fs::File;
use std::io::{self, ErrorKind};

use qsc_core::{Span, Time};
use qsc_formats::can::{Event, Filter, Frame};

use super::socket::{self, BATCH, Stamped};
use crate::console::log;
use crate::sys;

/// How often it looks at the interface, where nothing else would tell of a change.
const RETRY: Span = Span(200_000_000);
/// The kernel stamps a frame a moment before it puts that into a socket.
const STAMPING: Span = Span(2_000_000);
/// The most batches of one call. A virtual bus can be faster than any reader.
const MOST_BATCHES: usize = 16;
/// The class of the error frame by which a controller says that it is on the bus again.
const RESTARTED: u32 = 0x100;

/// What has become of the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Up,
    Down,
    BusOff,
    ErrorFrame,
    /// The controller had no room for frames.
    Overrun,
    /// The socket had none for so many.
    Dropped(u32),
}

pub enum Heard<'a> {
    Frame(&'a Stamped),
    Notice(Notice),
}

pub struct Port {
    pub socket: &'static File,
    pub name: String,
    filters: &'static [Filter],
    /// The latest of `Up`, `Down` and `BusOff`.
    pub state: Notice,
    pub carries_fd: bool,
    retry_at: Time,
    /// The kernel's count, as far as it has been told. It wraps around.
    pub drops: u32,
    /// By the system's clock: all frames before this have been heard.
    pub horizon: Time,
    /// Whether a frame has come since that count was asked for.
    has_heard: bool,
    frames: Box<[(Stamped, u32); BATCH]>,
}

/// Completes "cannot open can0: ".
pub fn explain(error: &io::Error, name: &str) -> String {
    match error.raw_os_error() {
        Some(libc::ENODEV) => {
            format!("there is no CAN interface {name}; `ip link show type can` lists those that there are")
        }
        Some(libc::EAFNOSUPPORT | libc::EPROTONOSUPPORT) => {
            "this kernel gives no CAN sockets; load its modules with `modprobe can_raw`".into()
        }
        _ => error.to_string(),
    }
}

impl Port {
    /// One that `may_be_away` waits for its interface. `socket` is that of the executable before, if there was one.
    pub fn open(
        name: String,
        filters: &'static [Filter],
        socket: Option<File>,
        may_be_away: bool,
    ) -> io::Result<Self> {
        let socket = &*Box::leak(Box::new(socket.map_or_else(socket::open, Ok)?));
        let (drops, frames) = (sys::socket::drops(socket)?, Box::new([Default::default(); BATCH]));
        let (state, retry_at, horizon) = (Notice::Down, Time::MIN, Time(0));
        let mut port = Self {
            socket,
            name,
            filters,
            state,
            carries_fd: true,
            retry_at,
            drops,
            horizon,
            has_heard: false,
            frames,
        };
        match port.attach() {
            Ok(true) => port.state = Notice::Up,
            Err(error) if !may_be_away => return Err(error),
            Ok(false) if !may_be_away => {
                log(&format!("warning: {0} is down; the run waits for `ip link set {0} up`", port.name));
            }
            _ => {}
        }
        Ok(port)
    }

    /// Returns whether the interface is up.
    fn attach(&mut self) -> io::Result<bool> {
        let interface = socket::interface(self.socket, &self.name)?;
        socket::bind(self.socket, interface.index, self.filters)?;
        self.carries_fd = interface.carries_fd;
        Ok(interface.is_up)
    }

    fn change(&mut self, state: Notice, each: &mut impl FnMut(Heard)) {
        if std::mem::replace(&mut self.state, state) == state && state != Notice::BusOff {
            return;
        }
        let name = &self.name;
        match state {
            Notice::Up => log(&format!("note: {name}: it is back")),
            Notice::Down => {
                log(&format!("warning: {name}: it is down or gone; the run goes on, and waits for it"))
            }
            _ => log(&format!(
                "warning: {name}: the controller has left the bus after too many errors; check the wiring and the bit \
                 rate. With `restart-ms 100` in its `ip link set`, it comes back by itself"
            )),
        }
        each(Heard::Notice(state));
    }

    fn note_drops(&mut self, drops: u32, each: &mut impl FnMut(Heard)) {
        if let new @ 1.. = drops.wrapping_sub(self.drops).cast_signed() {
            self.drops = drops;
            each(Heard::Notice(Notice::Dropped(new.cast_unsigned())));
        }
    }

    fn hear(&mut self, index: usize, each: &mut impl FnMut(Heard)) {
        self.note_drops(self.frames[index].1, each);
        let id = self.frames[index].0.id();
        if id & Frame::ERROR == 0 {
            if self.state == Notice::BusOff {
                self.change(Notice::Up, each);
            }
            return each(Heard::Frame(&self.frames[index].0));
        }
        match Frame::from_kernel(&self.frames[index].0.bytes).map(|frame| Event::of_error(&frame)) {
            Some(Event::BusOff) => self.change(Notice::BusOff, each),
            Some(Event::Dropped(_)) => each(Heard::Notice(Notice::Overrun)),
            _ if id & RESTARTED != 0 => self.change(Notice::Up, each),
            _ => each(Heard::Notice(Notice::ErrorFrame)),
        }
    }

    /// Tells `each` of all that has come, in order. Returns whether more is waiting.
    pub fn drain(&mut self, each: &mut impl FnMut(Heard)) -> bool {
        let (mut has_failed, mut has_more) = (false, true);
        for _ in 0..MOST_BATCHES {
            let began = sys::system_time();
            match socket::receive(self.socket, &mut self.frames) {
                Ok(count) => {
                    (0..count).for_each(|index| self.hear(index, each));
                    (self.has_heard, has_more) = (self.has_heard || count > 0, count == BATCH);
                    self.horizon = if has_more { self.frames[BATCH - 1].0.time } else { began } - STAMPING;
                }
                // The kernel tells of it once, ahead of the frames that came before.
                Err(error) => has_failed |= error.kind() != ErrorKind::Interrupted,
            }
            if !has_more {
                break;
            }
        }
        // No frame tells of the drops after the last. There are some only if others have filled the buffer.
        if !has_more
            && std::mem::take(&mut self.has_heard)
            && let Ok(drops) = sys::socket::drops(self.socket)
        {
            self.note_drops(drops, each);
        }
        if has_failed {
            self.change(Notice::Down, each);
        }
        // A send may take the error that says so, and it is to sockets without filters that sinks send.
        if has_failed
            || (self.state == Notice::Down || self.filters.is_empty()) && sys::now() >= self.retry_at
        {
            self.retry_at = sys::now() + RETRY;
            match self.attach() {
                Ok(true) if self.state == Notice::BusOff => {}
                Ok(true) => self.change(Notice::Up, each),
                _ => self.change(Notice::Down, each),
            }
        }
        has_more
    }

    /// Why it cannot serve a message that `needs_fd`.
    pub fn check_fd(&self, needs_fd: bool) -> Result<(), String> {
        match needs_fd && !self.carries_fd {
            true => Err("its message is one of CAN FD, and the interface is not; set that up with `fd on` and a `dbitrate`".into()),
            false => Ok(()),
        }
    }
}
