//! Tasks are released at the multiples of their periods, so they never drift, and none is skipped.

use qsc_core::{Ticks, Time};

/// For each of `N` periods, its next release and the interrupts of the tasks that have it.
pub struct Releases<const N: usize>([(Ticks, u32); N]);

impl<const N: usize> Releases<N> {
    /// Each interrupt is a bit.
    pub const fn new(periods: [(Ticks, u32); N]) -> Self {
        Self(periods)
    }

    /// Returns the interrupts that are due, and when the next are.
    pub fn take(&mut self, now: Time) -> (u32, Time) {
        let (mut due, mut next) = (0, Time::NEVER);
        for (ticks, interrupts) in &mut self.0 {
            if ticks.time() <= now {
                ticks.take_in_range();
                due |= *interrupts;
            }
            next = next.min(ticks.time());
        }
        (due, next)
    }
}

#[cfg(test)]
mod tests {
    use qsc_core::Grid;

    use super::*;

    #[test]
    fn each_period_is_released_at_its_own_multiples() {
        let mut releases = Releases::new([(Grid::new(3, 1).first(), 0b01), (Grid::new(7, 2).first(), 0b10)]);
        let (mut now, mut times) = (Time(0), [Vec::new(), Vec::new()]);
        while now < Time(2_000_000_000_000) {
            let (due, next) = releases.take(now);
            (0..2).filter(|bit| due >> bit & 1 == 1).for_each(|bit| times[bit].push(now.0));
            now = next;
        }
        assert_eq!(times[0], Vec::from_iter((0..6000).map(|n| n * 1_000_000_000 / 3)));
        assert_eq!(times[1], Vec::from_iter((0..7000).map(|n| n * 2_000_000_000 / 7)));
    }
}
