//! Follows a board's oscillator by the scans that arrive.
//!
//! No scan arrives before it was taken, so the freshest arrivals tell the board's time. The
//! estimate is behind the truth by the least time that a scan takes to be read, and never ahead.
//!
//! To stay near the host's clock, the board's time slips by one period: a scan is dropped or repeated.
//! The tasks must not see it jump, which would make one turn late and the next follow at once. So the
//! estimate falls a period behind before a scan is dropped, and eases forward after one is repeated
//! or has come sooner than expected.

use qsc_core::{Span, Time};

/// A board's rate may differ from the host's by one part in this many.
pub const TOLERANCE: i64 = 1000;
/// How far timestamps drift from the host's clock before they slip, beside the error of the estimate.
pub const LEEWAY: Span = Span(100_000_000);

#[derive(Default)]
pub struct BoardClock {
    /// The host's time minus the board's.
    offset: i64,
    /// The host's time when the driver last had no more scans.
    drained: Option<Time>,
    /// How much further the estimate is kept behind. Below 0 or from a period on, a slip is due.
    lag: i64,
    /// What is left of the last steps forward, up to a period.
    easing: i64,
    steered: Option<Time>,
}

qsc_core::state!(BoardClock: offset, drained);

impl BoardClock {
    pub fn offset(&self) -> Span {
        Span(self.offset + self.lag.max(0) + self.easing)
    }

    /// The board's time at the host's time `now`.
    pub fn at(&self, now: Time) -> Time {
        now - self.offset()
    }

    /// Declares that the board's time is `time` at `now`.
    pub fn set(&mut self, now: Time, time: Time) {
        *self = Self { offset: (now - time).0, drained: Some(now), ..Self::default() };
    }

    /// Notes that the board's time has reached `time` by `now`. Only when the driver `is_drained`
    /// can that also show a board that falls behind. A step forward of up to `period` is eased.
    pub fn observe(&mut self, now: Time, time: Time, is_drained: bool, period: Span) {
        let since = std::mem::replace(&mut self.drained, is_drained.then_some(now)).filter(|_| is_drained);
        let creep = since.map_or(0, |since| (now - since).0 / TOLERANCE);
        let offset = (self.offset + creep).min((now - time).0);
        self.easing = (self.easing + (self.offset - offset).max(0)).min(period.0);
        self.offset = offset;
    }

    /// Eases the estimate forward, faster than a board can drift. If it `slips`, also to within [`LEEWAY`] of the
    /// host's clock, beside its own `error`.
    pub fn steer(&mut self, now: Time, slips: bool, error: Span) {
        let leeway = if slips { Span(LEEWAY.0 + error.0) } else { Span::FOREVER };
        let step = self.steered.replace(now).map_or(0, |since| 2 * (now - since).0 / TOLERANCE);
        self.easing = (self.easing - 2 * step).max(0);
        let offset = self.offset + self.lag + self.easing;
        self.lag -= (offset - offset.clamp(-leeway.0, leeway.0)).clamp(-step, step);
    }

    /// Whether a scan has to be dropped now.
    #[inline]
    pub fn drops(&mut self, period: Span) -> bool {
        self.lag >= period.0 && self.slip(period.0)
    }

    /// Whether a scan has to be repeated now.
    #[inline]
    pub fn repeats(&mut self, period: Span) -> bool {
        self.lag < 0 && self.slip(-period.0)
    }

    fn slip(&mut self, by: i64) -> bool {
        (self.offset, self.lag) = (self.offset + by, self.lag - by);
        true
    }
}
