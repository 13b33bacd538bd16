//! Follows a board's oscillator by the scans that arrive.
//!
//! No scan arrives before it was taken, so the freshest arrivals tell the board's time. The
//! estimate is behind the truth by the least time that a scan takes to be read, and never ahead.

use crate::state::pass;
use crate::{Span, State, Tape, Time};

/// The board is taken to run no more than one part in this many slower than the host.
const SLEW: i64 = 2000;

#[derive(Default)]
pub struct BoardClock {
    /// The host's time minus the board's.
    offset: i64,
    /// The host's time when the driver last had no more scans.
    drained: Option<Time>,
}

impl State for BoardClock {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.offset, self.drained);
    }
}

impl BoardClock {
    pub fn offset(&self) -> Span {
        Span(self.offset)
    }

    /// The board's time at the host's time `now`.
    pub fn at(&self, now: Time) -> Time {
        now - self.offset()
    }

    /// Declares that the board's time is `time` at `now`.
    pub fn set(&mut self, now: Time, time: Time) {
        *self = Self { offset: (now - time).0, drained: Some(now) };
    }

    /// Notes that the board's time has reached `time` by `now`. Only when the driver `is_drained`
    /// can that also show a board that falls behind.
    pub fn observe(&mut self, now: Time, time: Time, is_drained: bool) {
        let since = std::mem::replace(&mut self.drained, is_drained.then_some(now)).filter(|_| is_drained);
        let creep = since.map_or(0, |since| (now - since).0 / SLEW);
        self.offset = (self.offset + creep).min((now - time).0);
    }
}
