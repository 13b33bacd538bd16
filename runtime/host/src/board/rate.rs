//! Holds the scans of a device against the host's oscillator. Some drivers grant a period, and run at another.

use qsc_core::{Grid, Span, Time};

use super::SILENCE;
use super::clock::{LEEWAY, TOLERANCE};

/// A command that falls behind again within this time has not just lost some scans.
const REPEAT_WINDOW: Span = Span(600_000_000_000);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RateVerdict {
    Right,
    /// Scans are missing, which a restart mends.
    Behind,
    Wrong,
}

/// Its times are those of that oscillator, which no time service slews.
pub struct RateCheck {
    grid: Grid,
    /// How far the scans that have arrived can be from the time that has passed, at the right rate.
    slack: Span,
    /// When the count began, and by how much that is uncertain.
    since: Option<(Time, Span)>,
    scans: i64,
    behind_since: Option<Time>,
    /// When it last was `RateVerdict::Behind`.
    warned: Option<Time>,
}

impl RateCheck {
    /// A scan stays in the device for up to `wait`.
    pub fn new(grid: Grid, wait: Span) -> Self {
        let slack = Span(2 * grid.period().0 + wait.0);
        Self { grid, slack, since: None, scans: 0, behind_since: None, warned: None }
    }

    /// For a command that is about to start.
    pub fn begin(&mut self, now: Time) {
        (self.since, self.scans, self.behind_since) = (Some((now, Span::ZERO)), 0, None);
    }

    #[inline]
    pub fn count(&mut self, scans: i64) {
        self.scans += scans;
    }

    /// For when scans have arrived. Only a driver that `is_drained` can show that some are missing.
    pub fn judge(&mut self, now: Time, is_drained: bool) -> RateVerdict {
        let Some((since, uncertainty)) = self.since else {
            // The command was handed over, with a backlog that is not known.
            (self.since, self.scans) = (is_drained.then_some((now, Span(SILENCE.0 / 2))), 0);
            return RateVerdict::Right;
        };
        let elapsed = (now - since).0;
        let ahead = (self.grid.ticks(self.scans).time() - self.grid.origin()).0 - elapsed;
        let allowed = elapsed / TOLERANCE + self.slack.0 + uncertainty.0;
        // A delivery can be late, but not for long, and never early.
        let is_behind = is_drained && -ahead > allowed + LEEWAY.0;
        self.behind_since = is_behind.then(|| self.behind_since.unwrap_or(now));
        match self.behind_since {
            _ if ahead > allowed => RateVerdict::Wrong,
            Some(since) if now - since > SILENCE => match self.warned.replace(now) {
                Some(before) if now - before < REPEAT_WINDOW => RateVerdict::Wrong,
                _ => RateVerdict::Behind,
            },
            _ => RateVerdict::Right,
        }
    }
}
