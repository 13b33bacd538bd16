//! Where windows begin and end.

use crate::{Span, Time, Zone};

/// Up to this length, an hour that the clocks repeat has windows of its own.
const HOUR: Span = Span(3_600_000_000_000);

/// What windows ask of a [`Zone`]. As a trait object, its code is in an executable only if a window has one.
trait Clocks: Sync {
    fn local(&self, instant: i64) -> i64;
    fn first_from(&self, local: i64) -> i64;
    fn next_multiple(&self, instant: i64, step: i64) -> i64;
}

impl Clocks for Zone {
    fn local(&self, instant: i64) -> i64 {
        Zone::local(self, instant)
    }

    fn first_from(&self, local: i64) -> i64 {
        Zone::first_from(self, local)
    }

    fn next_multiple(&self, instant: i64, step: i64) -> i64 {
        Zone::next_multiple(self, instant, step)
    }
}

/// Windows of `length` that end at the multiples of `every`.
#[derive(Clone, Copy)]
pub struct Windows {
    pub length: Span,
    pub every: Span,
    /// The clocks on which those multiples lie, if not UTC's. A day then lasts from midnight to midnight.
    zone: Option<&'static dyn Clocks>,
}

impl Windows {
    pub const fn new(length: Span, every: Span) -> Self {
        Self { length, every, zone: None }
    }

    pub const fn local(self, zone: &'static Zone) -> Self {
        Self { zone: Some(zone), ..self }
    }

    /// Panes are cut wherever a window starts or ends, so there are at most two in `every`,
    /// however awkward the ratio.
    pub(super) const fn panes(&self) -> usize {
        let whole = (self.length.0 / self.every.0) as usize;
        if self.length.0 % self.every.0 == 0 { whole } else { 2 * whole + 1 }
    }

    /// The zone, if windows grow and shrink where it changes its clocks.
    #[inline]
    fn stretching(&self) -> Option<&'static dyn Clocks> {
        self.zone.filter(|_| self.every > HOUR)
    }

    /// The first end after `time`.
    pub(super) fn next_end(&self, time: Time) -> Time {
        let Some(zone) = self.stretching() else {
            return self.zone.map_or(time.next_multiple(self.every), |zone| {
                Time(zone.next_multiple(time.0, self.every.0))
            });
        };
        // Within a repeated hour, the next multiple on the clocks may have ended a window already.
        let next = Time(zone.local(time.0)).next_multiple(self.every);
        let end = Time(zone.first_from(next.0));
        if end > time { end } else { Time(zone.first_from((next + self.every).0)) }
    }

    /// The end that follows the end `end`.
    #[inline]
    pub(super) fn after(&self, end: Time) -> Time {
        if self.zone.is_none() { end + self.every } else { self.next_end(end) }
    }

    /// The instant that the clocks show `span` before `end`.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub(super) fn before(&self, end: Time, span: Span) -> Time {
        let Some(zone) = self.stretching() else { return end - span };
        let multiple = Time(zone.local(end.0)).next_multiple(self.every) - self.every;
        Time(zone.first_from((multiple - span).0))
    }

    #[inline]
    pub(super) fn start(&self, end: Time) -> Time {
        self.before(end, self.length)
    }

    /// Where a window starts between `end` and the end before it, or else `end`.
    #[inline]
    pub(super) fn cut(&self, end: Time) -> Time {
        end - Span(self.length.0 % self.every.0)
    }

    /// How many windows end after `from`, up to and at `to`.
    pub(super) fn count(&self, from: Time, to: Time) -> u64 {
        let number = |time: Time| {
            let end = self.next_end(time).0;
            self.stretching().map_or(end, |zone| zone.local(end)).div_euclid(self.every.0)
        };
        number(to).abs_diff(number(from))
    }
}

/// What the timestamps of a window's input stand for.
#[derive(Clone, Copy)]
pub enum Stamps {
    Instants,
    /// Each tuple is a result of these windows, and sums up the time before its stamp. So one that is
    /// stamped with the end of an outer window belongs to that, and not to the next.
    Ends(Windows),
}

impl Stamps {
    /// How far before its stamp a tuple is placed.
    #[inline]
    pub(super) fn shift(&self) -> Span {
        Span(matches!(self, Self::Ends(_)).into())
    }

    /// When the time begins that a tuple at `time` adds to those before it.
    #[inline]
    pub(super) fn onset(&self, time: Time) -> Time {
        if let Self::Ends(inner) = self { inner.before(time, inner.every) } else { time }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_windows_tile_the_time_through_both_changes_of_the_clocks() {
        // At 02:00 on the third day the clocks go forward, and at 03:00 on the sixth back.
        static ZONE: Zone =
            Zone { name: "", first_offset: 3600, transitions: &[(49 * 3600, 7200), (121 * 3600, 3600)] };
        let lengths = |hours: i64| {
            let windows = Windows::new(Span(hours * HOUR.0), Span(hours * HOUR.0)).local(&ZONE);
            let (mut end, mut lengths) = (Time(-HOUR.0), Vec::new());
            while end < Time(167 * HOUR.0) {
                let next = windows.after(end);
                assert_eq!(windows.start(next), end);
                for within in (end.0..next.0).step_by(HOUR.0 as usize / 2).chain([next.0 - 1]) {
                    assert_eq!(windows.next_end(Time(within)), next);
                }
                lengths.push((next - end).0 / HOUR.0);
                assert_eq!(windows.count(Time(-HOUR.0), next), lengths.len() as u64);
                end = next;
            }
            lengths
        };
        assert_eq!(lengths(24), [24, 24, 23, 24, 24, 25, 24]);
        assert_eq!(lengths(1), [1; 168]);
        assert_eq!(lengths(2).into_iter().filter(|&hours| hours != 2).collect::<Vec<_>>(), [1, 3]);
    }
}
