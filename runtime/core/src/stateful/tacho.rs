//! `tacho`: turns per minute, from the time between pulses.

use crate::pulses::{Pulse, Pulses};
use crate::sql::Bool;
use crate::{Span, Time};

/// A speed is measured over a whole turn, or else over so many samples, beside which one matters little.
const SAMPLES: u32 = 256;
/// After so many pulses in a row that are not trusted, the latest speed does not outlast the timeout.
const DOUBTS: u32 = 8;

pub struct Tacho {
    pulses: Pulses,
    speed: f64,
    /// The latest pulse, or else the first tuple.
    heard: Option<Time>,
    /// The pulse from which it measures, and the pulses and the samples since.
    from: Option<Time>,
    count: u32,
    samples: u32,
    /// The pulses in a row that are not trusted, and the first of them.
    doubts: u32,
    doubted: Time,
}

impl Tacho {
    pub const NEW: Self = Self {
        pulses: Pulses::NEW,
        speed: f64::NAN,
        heard: None,
        from: None,
        count: 0,
        samples: 0,
        doubts: 0,
        doubted: Time(0),
    };

    /// `timeout` is in seconds.
    #[inline]
    pub fn next(&mut self, time: Time, holds: Bool, margin: f64, per_turn: f64, timeout: f64) -> f64 {
        let Some(holds) = holds else {
            self.interrupt();
            return f64::NAN;
        };
        let timeout = Span(Time::from_seconds(timeout).0);
        self.samples = self.samples.saturating_add(1);
        if time - *self.heard.get_or_insert(time) > timeout {
            (self.speed, self.from, self.doubts) = (0.0, None, 0);
        }
        if let Some(pulse) = self.pulses.next(time, holds, margin, timeout) {
            self.measure(pulse, per_turn, timeout);
        }
        self.speed
    }

    fn measure(&mut self, pulse: Pulse, per_turn: f64, timeout: Span) {
        (self.heard, self.count) = (Some(pulse.time), self.count.saturating_add(1));
        if self.doubts == 0 {
            self.doubted = pulse.time;
        }
        self.doubts = if pulse.is_confirmed { 0 } else { self.doubts.saturating_add(1) };
        if self.doubts > DOUBTS && pulse.time - self.doubted > timeout {
            self.speed = f64::NAN;
        }
        if let Some(from) = self.from.filter(|_| !pulse.is_first) {
            let turns = f64::from(self.count) / per_turn;
            if !pulse.is_confirmed || turns < 1.0 && self.samples < SAMPLES {
                return;
            }
            self.speed = 60.0 * turns / (pulse.time - from).seconds();
        }
        (self.from, self.count, self.samples) = (Some(pulse.time), 0, 0);
    }

    pub fn interrupt(&mut self) {
        self.pulses.interrupt();
        (self.speed, self.heard, self.from, self.doubts) = (f64::NAN, None, None, 0);
    }
}

crate::state!(Tacho: pulses, speed, heard, from, count, samples, doubts, doubted);

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::Omission;
    use crate::omissions::taken;

    /// The speed at each sample of 10 kHz, for a signal of the time in seconds.
    fn speeds(seconds: i64, per_turn: f64, is_analog: bool, mut signal: impl FnMut(f64) -> f64) -> Vec<f64> {
        let mut tacho = Tacho::NEW;
        let at = |time: Time| {
            let value = signal(time.seconds());
            tacho.next(time, Some(value > 0.0), if is_analog { value } else { f64::NAN }, per_turn, 1.0)
        };
        (0..seconds * 10_000).map(|n| Time(n * 100_000)).map(at).collect()
    }

    fn are_near(speeds: &[f64], wanted: f64, tolerance: f64) -> bool {
        speeds.iter().all(|speed| (speed - wanted).abs() <= tolerance * wanted)
    }

    #[test]
    fn a_crossing_is_placed_between_its_samples() {
        let speeds = speeds(1, 1.0, true, |t| (TAU * 49.8 * t - 1.0).sin());
        assert!(speeds[..400].iter().all(|speed| speed.is_nan()));
        assert!(are_near(&speeds[450..], 2988.0, 1e-6) && taken().is_empty());
    }

    #[test]
    fn a_noisy_edge_counts_once_at_any_duty_cycle() {
        for (seed, threshold) in (0..60).zip([0.0, 0.9, -0.8].into_iter().cycle()) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let start = TAU * rng.f64();
            let signal = |t: f64| (TAU * 10.0 * t + start).sin() - threshold + 0.06 * (rng.f64() - 0.5);
            let speeds = speeds(2, 1.0, seed % 2 == 0, signal);
            let known: Vec<f64> = speeds.iter().copied().filter(|speed| !speed.is_nan()).collect();
            assert!(known.len() > 14_000 && (seed % 2 == 1 || are_near(&known, 600.0, 0.03)), "seed {seed}");
            assert!(are_near(&speeds[6000..], 600.0, 0.03), "seed {seed}");
        }
    }

    #[test]
    fn missed_pulses_leave_the_speed_and_are_counted() {
        for missed in [1.0, 2.0, 7.0] {
            let is_hidden = |t: f64| (20.0..20.0 + missed).contains(&(25.0 * t));
            let speeds = speeds(2, 1.0, true, |t| if is_hidden(t) { -1.0 } else { -(TAU * 25.0 * t).cos() });
            assert!(are_near(&speeds[1000..], 1500.0, 1e-6));
            assert!(matches!(taken()[..], [(Omission::IrregularPulse, 1, _)]));
        }
    }

    #[test]
    fn noise_at_a_standstill_gives_no_speed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let turns = |t: f64| (20.0..21.0).contains(&t) || t > 40.0;
        let signal = |t: f64| if turns(t) { (TAU * 25.0 * t).sin() } else { 0.02 * (rng.f64() - 0.5) };
        let speeds = speeds(41, 1.0, true, signal);
        assert!(speeds[..200_000].iter().all(|speed| speed.is_nan()));
        assert!(are_near(&speeds[203_000..219_000], 1500.0, 0.01));
        assert!(are_near(&speeds[221_000..400_000], 0.0, 0.0) && are_near(&speeds[403_000..], 1500.0, 0.01));
    }

    #[test]
    fn a_leap_in_speed_is_followed_and_many_teeth_are_averaged() {
        let speeds = speeds(2, 60.0, false, |t| (TAU * if t < 1.0 { 97.0 } else { 1470.0 } * t).sin());
        assert!(are_near(&speeds[1000..10_000], 97.0, 0.005) && are_near(&speeds[11_000..], 1470.0, 0.005));
    }
}
