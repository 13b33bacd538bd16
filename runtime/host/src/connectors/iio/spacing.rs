//! Counts the scans that are missing, by the timestamps of the others. The kernel drops them without a word.
//!
//! A scan is stamped some time after its trigger, and never before. So the earliest stamps tell when the triggers are.

use qsc_core::{Span, Time};

/// A device may be slower than its rate by one part in so many.
const DRIFT: i64 = 20;

#[derive(Default)]
pub struct Spacing {
    /// When the latest scan was triggered.
    triggered: Option<Time>,
}

qsc_core::state!(Spacing: triggered);

impl Spacing {
    /// How many are missing before the scan of `stamp`. One that is up to three quarters of a `period` late is in time.
    pub fn missing_before(&mut self, stamp: Time, period: Span) -> u64 {
        let Some(before) = self.triggered.replace(stamp) else { return 0 };
        let periods = (((stamp - before).0 + period.0 / 4) / period.0).max(1);
        self.triggered = Some(stamp.min(before + Span(periods * period.0 + period.0 / DRIFT)));
        periods as u64 - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn just_the_missing_scans_are_counted_through_jitter_and_drift() {
        let mut rng = fastrand::Rng::with_seed(1);
        for period in [970_000, 1_000_000, 1_030_000] {
            let (mut spacing, mut number) = (Spacing::default(), 0);
            spacing.missing_before(Time(0), Span(1_000_000));
            for count in 1..20_000 {
                let missing = if rng.u8(..50) == 0 { rng.i64(1..4) } else { 0 };
                number += 1 + missing;
                let late = rng.i64(0..if count % 20 == 0 { 600_000 } else { 50_000 });
                let found = spacing.missing_before(Time(number * period + late), Span(1_000_000));
                assert_eq!(found, missing as u64, "at {number} with a period of {period}");
            }
        }
    }
}
