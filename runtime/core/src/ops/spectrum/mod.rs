//! `spectrum`: the transform of the latest samples, at the end of each window.

mod orders;
mod spectra;
mod transform;
mod welch;

use core::marker::PhantomData;

pub use orders::{Angles, Orders};
pub use spectra::{Phases, Spectra};
pub use transform::Taper;
pub use welch::Welch;

use super::{Consumer, Operator};
use crate::ring::{End, Reader, Writer};
use crate::stateful::flushed;
use crate::{Batch, Omission, Row, Span, Time, Tuple};

/// What a window gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// One row, or a gap marker where there is none after one that had.
    One,
    /// An event for each of so many bins.
    Bins(usize),
}

/// Gives the `rows` of a window but for those that are `given`. Returns false if it ran out of room.
fn give<O: Row>(
    (rows, given): (Rows, &mut usize),
    time: Time,
    row: impl Fn(usize) -> O,
    output: &mut Writer<O>,
) -> bool {
    while *given < if let Rows::Bins(count) = rows { count } else { 1 } {
        if !(output.has_room() && output.push(Tuple::new(time, row(*given)))) {
            return false;
        }
        *given += 1;
    }
    *given = 0;
    true
}

/// Of `C` signals.
pub struct Spectrum<I, S, R, const C: usize> {
    samples: S,
    row: R,
    window: Span,
    every: Span,
    /// How far before its stamp a sample is placed.
    shift: Span,
    rows: Rows,
    welch: Welch,
    /// For each signal, a ring of the samples of one window.
    history: &'static mut [f64],
    /// The slot to write next, and how many have been written since a gap, up to all.
    head: usize,
    filled: usize,
    /// The next end. `Time::NEVER` before the first tuple, and during a long gap.
    end: Time,
    /// When the current gap began, or else `Time::NEVER`.
    gap_since: Time,
    /// The rows that have been given for `end`.
    given: usize,
    /// Whether `welch` has the spectra of `end`. They are computed anew after a hand-over.
    is_computed: bool,
    had_row: bool,
    /// From a gap to the next row, the first end that has not been counted as lost. Else `Time::NEVER`.
    uncounted: Time,
    input: PhantomData<I>,
}

impl<I, O, S, R, const C: usize> Spectrum<I, S, R, C>
where
    I: Row,
    O: Row,
    S: Fn(Time, &I) -> [f64; C],
    R: Fn(Time, &Spectra, usize) -> O,
{
    /// `history` has the samples of a window for each signal.
    pub fn new(
        (samples, row): (S, R),
        (every, rows): (Span, Rows),
        welch: Welch,
        history: &'static mut [f64],
    ) -> Self {
        Self {
            samples,
            row,
            window: Span(libm::round((history.len() / C) as f64 * 1e9 / welch.hertz) as i64),
            every,
            shift: Span::ZERO,
            rows,
            welch,
            history,
            head: 0,
            filled: 0,
            end: Time::NEVER,
            gap_since: Time::NEVER,
            given: 0,
            is_computed: false,
            had_row: false,
            uncounted: Time::NEVER,
            input: PhantomData,
        }
    }

    /// For samples that are the rows of windows. One that is stamped with an end belongs before that.
    pub fn behind_windows(self) -> Self {
        Self { shift: Span(1), ..self }
    }

    #[inline]
    fn size(&self) -> usize {
        self.history.len() / C
    }

    /// Gives what is left of the rows of `end`. Returns false if it ran out of room.
    fn give(&mut self, output: &mut Writer<O>) -> bool {
        if !core::mem::replace(&mut self.is_computed, true) {
            self.welch.compute(self.history, self.history.len() / C, self.head);
        }
        let row = |bin| (self.row)(self.end, &self.welch.spectra, bin);
        self.is_computed = !give((self.rows, &mut self.given), self.end, row, output);
        !self.is_computed
    }

    /// From `time` on, an end without a row is lost, unless its window reaches back before the `start`.
    fn expect_losses(&mut self, time: Time, start: Time) {
        let first = time.max(start + self.window - Span(1)).next_multiple(self.every);
        self.uncounted = self.uncounted.min(first);
    }

    /// Counts the lost windows that end at or before `time`.
    #[inline]
    fn count_losses(&mut self, time: Time) {
        if self.uncounted <= time && time != Time::NEVER {
            let (first, next) = (self.uncounted, time.next_multiple(self.every));
            Omission::IncompleteWindow.count(1, first);
            Omission::IncompleteWindow.count(((next - first).0 / self.every.0 - 1) as u64, next - self.every);
            self.uncounted = next;
        }
    }

    /// Closes the windows that end at or before `time`. Returns false if it ran out of room.
    #[inline]
    fn advance(&mut self, time: Time, output: &mut Writer<O>) -> bool {
        while self.end <= time && self.end != Time::NEVER {
            let is_unbroken = self.gap_since == Time::NEVER;
            let has_row = is_unbroken && self.filled == self.size();
            let marks_gap = !has_row && self.had_row && self.rows == Rows::One;
            if has_row && !self.give(output) || marks_gap && !output.push(Tuple::gap(self.end)) {
                return false;
            }
            if has_row {
                self.count_losses(self.end - Span(1));
                self.uncounted = Time::NEVER;
            }
            (self.had_row, self.end) =
                (has_row, if is_unbroken { self.end + self.every } else { Time::NEVER });
        }
        true
    }

    /// Samples come from `time` on. Returns the timestamp from which they lie behind the next end.
    fn resume_at(&mut self, time: Time) -> Time {
        if core::mem::replace(&mut self.gap_since, Time::NEVER) < time {
            self.filled = 0;
        }
        if self.end == Time::NEVER {
            self.end = (time - self.shift).next_multiple(self.every);
        }
        self.end + self.shift
    }

    #[inline(always)]
    fn store(&mut self, tuple: &Tuple<I>) {
        let size = self.size();
        for (signal, sample) in (self.samples)(tuple.time, &tuple.row).into_iter().enumerate() {
            self.history[signal * size + self.head] = flushed(sample);
        }
        self.head = if self.head + 1 == size { 0 } else { self.head + 1 };
    }

    /// Takes the leading tuples that lie before the next end, or one gap marker.
    fn take(&mut self, tuples: &[Tuple<I>]) -> usize {
        let first = &tuples[0];
        if first.is_gap() {
            self.gap_since = self.gap_since.min(first.time);
            return 1;
        }
        let (mut count, end) = (0, self.resume_at(first.time));
        for tuple in tuples.iter().take_while(|tuple| tuple.time < end && !tuple.is_gap()) {
            self.store(tuple);
            count += 1;
        }
        self.filled = self.size().min(self.filled + count);
        count
    }
}

impl<I, O, S, R, const C: usize> Consumer for Spectrum<I, S, R, C>
where
    I: Row,
    O: Row,
    S: Fn(Time, &I) -> [f64; C],
    R: Fn(Time, &Spectra, usize) -> O,
{
    type Row = I;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = I>, output: &mut Writer<O>) {
        while batch.left() > 0 && self.advance(batch.time(0) - self.shift, output) {
            self.count_losses(batch.time(0) - self.shift);
            let count = batch.before(self.resume_at(batch.time(0)));
            batch.take(
                count,
                #[inline(always)]
                |_, tuple| self.store(tuple),
            );
            self.filled = self.size().min(self.filled + count);
        }
    }
}

impl<I, O, S, R, const C: usize> Operator for Spectrum<I, S, R, C>
where
    I: Row,
    O: Row,
    S: Fn(Time, &I) -> [f64; C],
    R: Fn(Time, &Spectra, usize) -> O,
{
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        output.set_start(input.start());
        while self.advance(input.progress() - self.shift, output) {
            self.count_losses(input.progress() - self.shift);
            if let tuples @ [first, ..] = input.tuples() {
                if first.is_gap() {
                    self.expect_losses(first.time - self.shift, input.start());
                }
                let count = self.take(tuples);
                input.consume(count);
                continue;
            }
            if input.progress() > Time::MIN {
                output.advance(input.progress().next() - self.shift);
            }
            if let Some(end) = input.end()
                && self.advance(end.until - self.shift, output)
            {
                self.count_losses(end.until - self.shift);
                output.close(End { until: if self.had_row { self.end } else { end.until }, ..end });
            }
            return;
        }
        output.advance(self.end);
    }

    fn resume(&mut self, input: &mut Reader<I>) {
        if self.gap_since != Time::NEVER || (1..self.size()).contains(&self.filled) {
            self.expect_losses((input.progress() - self.shift).min(self.end - Span(1)), input.start());
        }
    }
}

crate::state!([I, S, R, const C: usize] Spectrum<I, S, R, C>:
    history, head, filled, end, gap_since, given, had_row);
