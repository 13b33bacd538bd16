//! What a connector implements to be a source of messages.

use std::fs::File;

use qsc_core::{Span, Tape, Time};
use qsc_formats::Decode;
use qsc_formats::message::{Unpack, Unpacked};

use crate::sys;

pub enum Arrival {
    /// By the system's clock, as the kernel has noted it.
    At(Time),
    Ago(Span),
}

pub enum Received {
    /// The buffer begins with a frame of this length.
    Frame(usize, Arrival),
    /// Messages are missing from here on, so a step no longer holds.
    Gap,
    /// No frame yet, but there may be more to receive.
    More,
    /// All that has arrived has been received.
    Nothing,
}

impl Received {
    /// From a socket that keeps the bounds of messages.
    pub(crate) fn from_socket(socket: &File, buffer: &mut [u8]) -> Result<Self, String> {
        let received =
            sys::socket::receive(socket, buffer).map_err(|error| format!("cannot be read: {error}"))?;
        let frame = |(length, stamp): (_, Option<_>)| {
            Self::Frame(length, stamp.map_or(Arrival::Ago(Span::ZERO), Arrival::At))
        };
        Ok(received.map_or(Self::Nothing, frame))
    }
}

/// It runs on an I/O thread, which calls `receive` at least every 5 ms. One that polls its peer sends
/// there the request that is due, and gives each answer as a frame. Any error ends the run.
pub trait Transport: Send + 'static {
    /// Whether a tuple that is late, or from the future, is moved to where it is in time. That is for values that are
    /// sent only when they change: without one, the one before would hold.
    const KEEPS_ALL: bool = false;

    /// It does not wait. `buffer` has room for any message and one more byte.
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String>;

    /// What is waited on when nothing has come, and what a hand-over passes on. `None` while the link is down.
    fn file(&self) -> Option<&File>;

    /// Waits until there may be more to receive, for at most `timeout`.
    fn wait(&mut self, timeout: Span) {
        sys::wait_to_read(self.file(), timeout);
    }

    /// The message in a frame, if it has one.
    fn unwrap<'a>(&self, frame: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        Ok(Some(frame))
    }

    /// For one that gives only what was received before the reader's turn: up to when, by the system's clock,
    /// it has given all.
    fn horizon(&self) -> Option<Time> {
        None
    }

    /// How many messages the kernel has dropped since the socket was made. It may wrap around.
    fn drops(&self) -> Option<u32> {
        None
    }

    /// For one with `KEEPS_ALL`: a tuple has been moved `by` so much.
    fn note_mistimed(&self, _by: Span) {}

    /// Saves or loads what it has read and not given yet.
    fn pass(&mut self, _tape: &mut Tape) {}
}

/// Finds the rows in a message. Each format of messages is one.
pub trait Decoder: Send + 'static {
    fn decode<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>));
}

impl<F: Unpack> Decoder for F {
    #[inline]
    fn decode<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        self.unpack(message, each);
    }
}
