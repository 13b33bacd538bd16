//! The pulses of a shaft or of the mains: the rising edges of a condition, without those that noise adds.
//!
//! Noise makes a signal cross its threshold several times, on its way up and on its way down. Before such an edge
//! the signal was below only briefly and barely, beside how long and how far it was before the latest pulse.

use core::mem::replace;

use crate::sql::Bool;
use crate::{Omission, Span, Time};

/// An edge is noise if the condition was false for less than this share of its usual time,
const BRIEF: i64 = 4;
/// or if the signal went below its threshold by less than this share of its usual depth.
const SHALLOW: f64 = 16.0;
/// Of two neighbouring intervals, the longer is at most this many times the shorter. A missed pulse makes it 2.
const UNEVEN: f64 = 1.3;
/// White noise has even edges for a while, but never for this many samples.
pub(crate) const CONVINCING: u32 = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pulse {
    pub time: Time,
    /// Where that lies from the tuple before, at 0, to the one at which the condition is true, at 1.
    pub fraction: f64,
    /// Whether it begins a new train, as one does that comes too early or too late.
    pub is_first: bool,
    /// Whether its train is long enough to be trusted, back to its first pulse.
    pub is_confirmed: bool,
}

crate::state!(Pulse: time, fraction, is_first, is_confirmed);

pub struct Pulses {
    /// The tuple before.
    time: Time,
    holds: Bool,
    margin: f64,
    /// When the condition last became false, and how far the signal has been below its threshold since.
    fell: Time,
    depth: f64,
    /// The same before the latest pulse, and what is usual.
    latest_depth: f64,
    usual_depth: f64,
    usual_low: Span,
    /// For how long it was false before the edges that were too brief, since the latest pulse.
    ignored: Span,
    latest: Option<Time>,
    /// The latest interval of the train, how many it has, and its tuples.
    interval: Span,
    intervals: u32,
    tuples: u32,
}

impl Pulses {
    pub const NEW: Self = Self {
        time: Time(0),
        holds: None,
        margin: f64::NAN,
        fell: Time(0),
        depth: 0.0,
        latest_depth: 0.0,
        usual_depth: 0.0,
        usual_low: Span::ZERO,
        ignored: Span::ZERO,
        latest: None,
        interval: Span::ZERO,
        intervals: 0,
        tuples: 0,
    };

    /// `margin` is how far the signal is above its threshold, or NULL if the condition compares no signal.
    /// A pause that is longer than `standstill` ends a train, and says nothing of what is usual.
    #[inline]
    pub fn next(&mut self, time: Time, holds: bool, margin: f64, standstill: Span) -> Option<Pulse> {
        let was_low = self.holds.replace(holds) == Some(false);
        let before = (replace(&mut self.time, time), replace(&mut self.margin, margin));
        self.tuples = self.tuples.saturating_add(1);
        if holds {
            return if was_low { self.rise(before, standstill) } else { None };
        }
        if !was_low {
            (self.fell, self.depth) = (time, 0.0);
        }
        self.depth = self.depth.max(-margin);
        None
    }

    fn is_confirmed(&self) -> bool {
        self.intervals >= 2 && (self.margin.is_nan() || self.tuples >= CONVINCING)
    }

    fn rise(&mut self, (then, below): (Time, f64), standstill: Span) -> Option<Pulse> {
        let (low, least) = (self.time - self.fell, self.usual_low.0 / BRIEF);
        if self.depth * SHALLOW < self.usual_depth {
            return None;
        }
        // Brief edges that add up are no noise, but much faster pulses.
        let is_brief = low.0 < least;
        self.ignored = Span(self.ignored.0.saturating_add(low.0));
        if self.ignored.0 < least {
            return None;
        }
        let fraction = Some(below / (below - self.margin)).filter(|share| (0.0..=1.0).contains(share));
        let time = fraction.map_or(self.time, |share| then + (self.time - then).share(share));
        // Only now does it show whether the first edge of the train was noise.
        let was_noise = self.intervals == 0 && self.usual_low.0 < low.0 / BRIEF;
        let interval = self.latest.replace(time).map(|latest| time - latest);
        let interval = interval.filter(|&interval| interval <= standstill && !was_noise);
        let is_uneven = |interval: Span| {
            let (shorter, longer) = (interval.min(self.interval), interval.max(self.interval));
            interval <= Span::ZERO || self.intervals > 0 && longer.0 as f64 > UNEVEN * shorter.0 as f64
        };
        let is_irregular = is_brief || interval.is_some_and(is_uneven);
        if is_brief || low <= standstill && !(is_irregular && self.is_confirmed()) {
            self.usual_low = low;
        }
        match interval.filter(|_| !is_irregular) {
            Some(interval) => (self.interval, self.intervals) = (interval, self.intervals.saturating_add(1)),
            None => (self.intervals, self.tuples) = (0, 0),
        }
        let is_confirmed = self.is_confirmed();
        if is_confirmed {
            // One spike sets no standard.
            self.usual_depth = self.depth.min(self.latest_depth);
        }
        (self.latest_depth, self.ignored) = (self.depth, Span::ZERO);
        Omission::IrregularPulse.count(is_irregular.into(), self.time);
        Some(Pulse { time, fraction: fraction.unwrap_or(1.0), is_first: self.intervals == 0, is_confirmed })
    }

    /// The train ends. What is usual stays, so that noise after a gap is still told from pulses.
    pub fn interrupt(&mut self) {
        *self = Self { usual_depth: self.usual_depth, usual_low: self.usual_low, ..Self::NEW };
    }
}

crate::state!(Pulses: time, holds, margin, fell, depth, latest_depth, usual_depth, usual_low, ignored, latest,
    interval, intervals, tuples);
