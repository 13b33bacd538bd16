//! Holds a source's timestamps against the rate and the burst that the bounds allow for.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Batch, Block, Row, Span, Time, Tuple};

use crate::plan::SourcePlan;
use crate::stats::SourceStats;

/// A bucket that each tuple adds one to, and that leaks at the allowed rate.
pub struct RateMeter {
    spacing: Span,
    /// The level above which it overflows, with half a tuple for timestamps that were rounded.
    limit: Span,
    /// Levels up to this one are no news.
    usual: Span,
    empty_at: Time,
    /// When it was last empty.
    since: Time,
    /// In a replay, denser input only waits.
    is_binding: bool,
}

impl RateMeter {
    pub fn new(plan: &SourcePlan, is_binding: bool) -> Self {
        let spacing = plan.least_spacing;
        let limit = Span(spacing.0.saturating_mul(plan.burst as i64 + 1).saturating_add(spacing.0 / 2));
        Self { spacing, limit, usual: spacing, empty_at: Time::MIN, since: Time::MIN, is_binding }
    }

    #[inline]
    pub fn note(&mut self, time: Time, stats: &SourceStats, line: u64) {
        self.since = if time >= self.empty_at { time } else { self.since };
        self.empty_at = self.empty_at.max(time) + self.spacing;
        if self.empty_at - time > self.usual {
            self.rise(time, stats, line);
        }
    }

    /// The same for tuples in order, one a line, up to that of `last_line`.
    #[inline]
    pub fn note_all<T>(&mut self, mut tuples: &[Tuple<T>], stats: &SourceStats, last_line: u64) {
        let slack =
            |pair: &[Tuple<T>]| pair[1].time.0.wrapping_sub(pair[0].time.0).wrapping_sub(self.spacing.0);
        // Where each finds the bucket empty, only the last leaves a trace.
        if let [first, .., _] = tuples
            && first.time >= self.empty_at
            && tuples.windows(2).fold(0, |signs, pair| signs | slack(pair)) >= 0
        {
            tuples = &tuples[tuples.len() - 1..];
        }
        for (tuple, line) in tuples.iter().zip(last_line + 1 - tuples.len() as u64..) {
            self.note(tuple.time, stats, line);
        }
    }

    #[inline]
    pub fn note_block<T: Row>(&mut self, block: Block<T>, stats: &SourceStats, last_line: u64) {
        let is_sparse = block.time(0) >= self.empty_at && block.ticks.least_step() >= self.spacing;
        for back in (0..if is_sparse { 1 } else { block.left() }).rev() {
            self.note(block.time(block.left() - 1 - back), stats, last_line - back as u64);
        }
    }

    #[cold]
    fn rise(&mut self, time: Time, stats: &SourceStats, line: u64) {
        let (level, spell) = (self.empty_at - time, time - self.since);
        self.usual = level.min(self.limit);
        stats.peak_burst.fetch_max(((level.0 - 1) / self.spacing.0) as u64, Relaxed);
        // An excess that has lasted this long is no burst.
        let is_lasting = spell.0 >= self.spacing.0.saturating_mul(100).max(1_000_000_000);
        if is_lasting {
            let tuples = (self.empty_at - self.since).0 / self.spacing.0;
            // The bits of positive floats are in their order.
            stats.peak_rate.fetch_max((tuples as f64 / spell.seconds()).to_bits(), Relaxed);
        }
        if level > self.limit && self.is_binding {
            if is_lasting { &stats.rate_exceeded } else { &stats.burst_exceeded }.add(1, line as i64);
        }
    }
}
