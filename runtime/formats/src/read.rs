//! What a format implements to be read by a source.

use std::time::Duration;

use qsc_core::{Span, State, Tape, Time, Tuple};

use crate::{Decode, Input, Request};

/// What the last cell of a recording's row can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The source began here, ahead of its first tuple.
    Start,
    Gap,
    Bridged,
    /// The source stopped here.
    End,
    /// The same, but what would have come next is unknown.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// With its time, if the file has times.
    Row(Option<Time>),
    /// A row of a recording that is more than a tuple.
    Marked(Mark, Time),
    /// Of a history: nothing earlier will follow.
    Reached(Time),
    /// Of a history: records are missing from here on, or before its start.
    Hole(Time),
    /// A pipe has nothing yet.
    Wait,
    End,
}

#[inline]
pub(crate) fn duration(span: Span) -> Duration {
    Duration::from_nanos(span.0.max(0) as u64)
}

/// The times that rows may have to be read in a batch.
#[derive(Clone, Copy)]
pub struct TimeLimits {
    /// Each is at least the one before, and at most `longest_step` later.
    pub previous: Time,
    pub longest_step: u64,
    pub end: Time,
}

impl TimeLimits {
    /// For a single row.
    pub(crate) const ANY: Self = Self { previous: Time(i64::MIN), longest_step: u64::MAX, end: Time::NEVER };

    /// Whether a row of this time may come next, which it then has.
    #[inline]
    pub(crate) fn admits(&mut self, time: Time) -> bool {
        let previous = std::mem::replace(&mut self.previous, time);
        (previous..self.end).contains(&time) && time.0.abs_diff(previous.0) <= self.longest_step
    }

    /// The same for the bits of several times, without a branch for each. It also refuses steps of
    /// years, and then stays as it was.
    #[inline]
    pub(crate) fn admits_all(&mut self, times: &[u64]) -> bool {
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else { return false };
        // All steps together are so short that times which have wrapped around end below `previous`.
        let longest = self.longest_step.min((1 << 62) / times.len() as u64);
        let excess = |earlier: u64, later: u64| {
            let step = later.wrapping_sub(earlier);
            step | longest.wrapping_sub(step)
        };
        let later =
            times.iter().zip(&times[1..]).fold(0, |any, (&earlier, &later)| any | excess(earlier, later));
        let is_admitted = (excess(self.previous.0 as u64, first) | later) >> 63 == 0
            && (self.previous..self.end).contains(&Time(last as i64));
        if is_admitted {
            self.previous = Time(last as i64);
        }
        is_admitted
    }
}

/// The rows of a source, from a file or from anything in its place. Errors are messages that begin with the place.
pub trait RowReader: State + Send + Sized + 'static {
    /// Sets every field of `row`.
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String>;
    /// Fills leading `slots` with rows that are at hand, need no remark and take one line each. It may
    /// fill none. Either all have a time, or all have `Time::MIN`.
    fn batch<T: Decode>(&mut self, _slots: &mut [Tuple<T>], _times: TimeLimits) -> usize {
        0
    }
    /// The same for bare `rows`, in a format whose rows never have a time.
    fn rows<T: Decode>(&mut self, _rows: &mut [T]) -> usize {
        0
    }
    /// Where the latest row began, from 1.
    fn line(&self) -> u64;
    /// The same as counters keep it, which in a series also says the file.
    #[inline]
    fn place(&self) -> u64 {
        self.line()
    }
    /// Where rows are counted: the instants before the latest that have none.
    #[inline]
    fn take_missing(&mut self) -> u64 {
        0
    }
    fn is_recording(&self) -> bool {
        false
    }
    /// Whether the latest error was that of one row, so that the next can be read.
    fn has_passed_bad_row(&self) -> bool {
        false
    }
}

/// A kind of file that sources read. One that has to seek, as for a footer, does so in [`Input::file`].
pub trait Format: RowReader {
    /// Reads as far as the first row. `name` is the file's, for notes.
    fn open(request: Request, input: Input, name: &str) -> Result<Self, String>;
    /// Goes on where the executable before has saved it.
    fn resume(request: Request, input: Input, tape: &mut Tape) -> Self;
    /// In a series: takes on what the file `before` has settled, such as how often a time has wrapped.
    #[inline]
    fn follow(&mut self, _before: &Self) {}
    /// In a series: whether a later file may yet settle what this one leaves open at its end.
    #[inline]
    fn set_continued(&mut self, _is_continued: bool) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_admitted_together_only_if_each_is() {
        let (mut rng, mut admitted) = (fastrand::Rng::with_seed(0), 0);
        for _ in 0..50_000 {
            let previous = rng.choice([i64::MIN, -5, 0, 1 << 62, i64::MAX - 9]).unwrap();
            let end = Time(rng.choice([previous.saturating_add(9), i64::MAX]).unwrap());
            let longest_step = rng.choice([0, 3, u64::MAX]).unwrap();
            let (mut time, mut is_near) = (previous, true);
            let times = Vec::from_iter((0..rng.usize(1..7)).map(|_| {
                let step = rng.choice([0, 0, 1, 1, 2, 3, 3, 4, -1, 1 << 62, i64::MAX, i64::MIN]).unwrap();
                (time, is_near) = (time.wrapping_add(step), is_near && step.unsigned_abs() < 5);
                time as u64
            }));
            let [mut singly, mut together] = [TimeLimits { previous: Time(previous), longest_step, end }; 2];
            let wanted = times.iter().all(|&time| singly.admits(Time(time as i64)));
            let got = together.admits_all(&times);
            assert!(got == wanted || wanted && !is_near, "{previous}, {times:?}");
            assert_eq!(together.previous.0, if got { time } else { previous });
            admitted += u32::from(got);
        }
        assert!(admitted > 3000, "{admitted}");
    }
}
