//! Nanoseconds since the start, from a counter of cycles that wraps at 32 bits.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Release};

use qsc_core::{Span, Time};

const SECOND: u64 = 1_000_000_000;
/// An epoch has 2 to this power of cycles.
const EPOCH_BITS: u32 = 30;

/// It divides nothing, takes no lock, and is less than 2 ns behind the exact time.
pub struct Clock {
    /// The nanoseconds of a cycle: the whole ones, and the rest in units of 2⁻⁶⁴.
    whole: u32,
    fraction: u64,
    /// The cycles of a nanosecond, in units of 2⁻³² and rounded up.
    inverse: u64,
    /// That of the latest `advance`.
    epoch: AtomicU32,
}

impl Clock {
    /// The longest that may pass between two calls of `advance`.
    pub const LONGEST_WAIT: Span = Span(SECOND as i64);

    pub const fn new(hertz: u32) -> Self {
        let hertz = hertz as u64;
        assert!(hertz <= SECOND, "a second has to fit into an epoch");
        Self {
            whole: (SECOND / hertz) as u32,
            fraction: ((((SECOND % hertz) as u128) << 64) / hertz as u128) as u64,
            inverse: (hertz << 32).div_ceil(SECOND),
            epoch: AtomicU32::new(0),
        }
    }

    /// The epoch is read first, so it is never ahead of the `counter`.
    fn cycles(&self, counter: impl FnOnce() -> u32) -> u64 {
        let base = u64::from(self.epoch.load(Acquire)) << EPOCH_BITS;
        base + u64::from(counter().wrapping_sub(base as u32))
    }

    fn time_of(&self, cycles: u64) -> Time {
        let rest = (u128::from(cycles) * u128::from(self.fraction)) >> 64;
        Time((cycles * u64::from(self.whole) + rest as u64) as i64)
    }

    pub fn now(&self, counter: impl FnOnce() -> u32) -> Time {
        self.time_of(self.cycles(counter))
    }

    /// The same, for the one caller that keeps count of the wraps.
    pub fn advance(&self, counter: impl FnOnce() -> u32) -> Time {
        let cycles = self.cycles(counter);
        self.epoch.store((cycles >> EPOCH_BITS) as u32, Release);
        self.time_of(cycles)
    }

    /// The cycles, one at least, after which it has gone on by `wait`, or by `LONGEST_WAIT`.
    pub fn cycles_in(&self, wait: Span) -> u32 {
        let nanos = wait.0.clamp(0, Self::LONGEST_WAIT.0) as u64;
        (((nanos + 1) * self.inverse) >> 32) as u32 + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_exact_time_through_wraps_and_no_wait_ends_early() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let any = rng.u32(100_000..=1_000_000_000);
            let hertz = rng.choice([25_000_000, 168_000_000, 1_000_000_000, any]).unwrap();
            let (clock, mut cycles) = (Clock::new(hertz), 0_u64);
            for _ in 0..2000 {
                let (before, wait) =
                    (clock.advance(|| cycles as u32), Span(rng.i64(0..1 << 31) >> rng.u32(..3)));
                let (waited, wait) = (clock.cycles_in(wait), wait.min(Clock::LONGEST_WAIT));
                assert!(f64::from(waited) <= wait.seconds() * f64::from(hertz) + 2.5);
                cycles += u64::from(waited);
                let (now, exact) =
                    (clock.now(|| cycles as u32), u128::from(cycles) * 1_000_000_000 / u128::from(hertz));
                assert!(now >= before + wait && (0..=1).contains(&(exact as i64 - now.0)));
            }
        }
    }

    #[test]
    fn a_century_does_not_drift() {
        let seconds = 100 * 365 * 86_400;
        let time = Clock::new(168_000_000).time_of(168_000_000 * seconds);
        assert!((0..=1).contains(&((seconds * SECOND) as i64 - time.0)));
    }
}
