//! Sound cards, through the kernel's PCM devices and without a library.
//!
//! A stream runs freely: the card never stops for a program that is late, and goes on counting its frames. So the
//! program can tell just how many it has missed, and the kernel wipes what has been played.

pub mod abi;
mod format;
mod name;
mod pcm;
mod setup;

use std::io;

pub use format::Format;
pub use name::{Card, Name};
pub use pcm::Pcm;
pub use setup::{Offer, Request, Setup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Capture,
    Playback,
}

/// Where a running stream stands. Frames count from its start, and times are nanoseconds of the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// When it was started, which tells it from any other.
    pub started: i64,
    /// The next frame that the card captures or plays, and when the kernel found it there.
    pub card: i64,
    pub seen: i64,
    /// The next frame that the program reads or writes.
    pub own: i64,
}

/// The calls on a running stream. None waits or allocates. Tests put a model of a card here.
pub trait Stream: Send + 'static {
    /// It fails if the stream has stopped.
    fn position(&self) -> io::Result<Position>;
    /// Moves `own` by so many frames, and by no more than the buffer holds.
    fn seek(&self, frames: i64) -> io::Result<()>;
    /// These take whole frames, and no more than there are, or than there is room for.
    fn read(&self, frames: &mut [u8]) -> io::Result<()>;
    fn write(&self, frames: &[u8]) -> io::Result<()>;
    /// Silences it at once.
    fn stop(&self);
}
