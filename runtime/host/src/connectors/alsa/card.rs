//! A card as a real-time step sees it: a stream that may be gone.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use qsc_core::{Grid, Span, Time};
use qsc_drivers::alsa::{Format, Position, Setup, Stream};

use crate::board::SILENCE;
use crate::console::Count;
use crate::stats::{Counter, Fault, Note, Status};

/// A card that is this much further behind than its period explains has lost frames, or stands still.
pub const LATE: Span = Span(50_000_000);

/// What the step and the keeper of a card share.
#[derive(Default)]
pub struct Health {
    /// While it is set, only the step touches the device, and only the step clears it. Otherwise the keeper does.
    pub is_up: AtomicBool,
    /// Why the step has last given it up.
    pub fault: Fault,
    pub outages: Counter,
    /// Why it could not be opened again.
    pub last_error: Note,
}

impl Health {
    pub fn describe(&self, status: &mut Status) {
        status.counts.push(("outages", self.outages.count()));
        status.is_connected = Some(self.is_up.load(Acquire));
    }

    /// Why tuples are missing, if the card has ever been away.
    pub fn absence(&self) -> Option<String> {
        let still = self.last_error.get().filter(|_| !self.is_up.load(Acquire));
        let still = still.map(|why| format!(", and is still: {why}")).unwrap_or_default();
        (self.outages.count() > 0)
            .then(|| format!("the card was away in {}{still}", Count(self.outages.count(), "outage")))
    }
}

/// Frame n of the stream that was `started` then belongs to the instant number `base` + n.
#[derive(Clone, Copy, Default)]
pub struct Anchor {
    pub started: i64,
    pub base: i64,
}

qsc_core::state!(Anchor: started, base);

impl Anchor {
    /// The card's frame at `position` is that of `time`.
    pub fn at(position: &Position, grid: &Grid, time: Time) -> Self {
        Self { started: position.started, base: grid.index_from(time) - position.card }
    }

    #[inline]
    pub fn time(&self, grid: &Grid, frame: i64) -> Time {
        grid.ticks(self.base + frame).time()
    }
}

pub struct Card<S> {
    pub stream: S,
    pub health: &'static Health,
    pub format: Format,
    pub frame_bytes: usize,
    /// In frames.
    pub period: i64,
    pub buffer: i64,
    /// Room for some frames.
    pub frames: Box<[u8]>,
    /// Where the card was last found, and how long into the run it had got there.
    reached: Option<(i64, Span)>,
}

impl<S: Stream> Card<S> {
    pub fn new(stream: S, setup: &Setup, health: &'static Health) -> Self {
        let (frame_bytes, [period, buffer]) =
            (setup.frame_bytes(), [setup.period, setup.buffer].map(i64::from));
        let frames = vec![0; (32 << 10_usize).max(frame_bytes * 64) / frame_bytes * frame_bytes].into();
        Self { stream, health, format: setup.format(), frame_bytes, period, buffer, frames, reached: None }
    }

    #[inline]
    pub fn is_up(&self) -> bool {
        self.health.is_up.load(Acquire)
    }

    /// Leaves it to its keeper.
    pub fn give_up(&mut self, why: &io::Error) {
        self.health.fault.set(why);
        self.health.outages.add(1, 0);
        self.reached = None;
        self.health.is_up.store(false, Release);
    }

    /// Its position so long into the run, and by how many frames it has moved. One that stands still for long fails.
    pub fn look(&mut self, elapsed: Span) -> io::Result<(Position, i64)> {
        let position = self.stream.position()?;
        let (before, since) = *self.reached.get_or_insert((position.card, elapsed));
        if position.card != before {
            self.reached = Some((position.card, elapsed));
        } else if elapsed.0 - since.0 > SILENCE.0 {
            return Err(io::Error::from_raw_os_error(libc::ETIMEDOUT));
        }
        Ok((position, position.card - before))
    }

    /// Makes `frame` the next that is read or written.
    pub fn seek(&self, position: &mut Position, frame: i64) -> io::Result<()> {
        while position.own != frame {
            let step = (frame - position.own).clamp(-self.buffer, self.buffer);
            self.stream.seek(step)?;
            position.own += step;
        }
        Ok(())
    }
}
