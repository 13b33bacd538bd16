//! `aggregate`: cuts time into panes, and gives a row at the end of each window.

use super::{Consumer, Gaps, Losses, Operator, Stamps, Windows};
use crate::dsp::Simd;
use crate::ring::{End, Reader, Writer};
use crate::window::{Finish, Sliding, Summary, Values};
use crate::{Batch, Omission, Span, Time, Tuple};

/// The pane comes first, so that no vector of its sums straddles two cache lines.
#[cfg_attr(feature = "std", repr(C, align(64)))]
pub struct Aggregate<S: Summary> {
    pane: S,
    windows: Windows,
    stamps: Stamps,
    gaps: Gaps,
    earlier: Sliding<S>,
    /// Whether panes are being cut. They are not before the first tuple, nor during a long gap.
    open: bool,
    pane_end: Time,
    window_end: Time,
    /// The latest tuple, which holds until the next.
    held: Option<Tuple<S::Input>>,
    /// How far `held` has been given to the panes.
    held_until: Time,
    /// The signal has had no gap since then.
    defined_since: Time,
    /// When the current gap began, if there is one.
    gap_since: Option<Time>,
    /// Whether the latest end had a row.
    had_row: bool,
    /// The end that follows the latest row.
    row_until: Time,
    latest: Time,
    /// The windows that end up to here have given a row or been counted, or begin before the input.
    judged: Time,
    simd: Simd,
    values: Values,
    losses: Losses,
}

impl<S: Finish> Aggregate<S> {
    /// Whether a loop adds to a copy of the pane, which stays in registers.
    const IS_SMALL: bool = !S::HOLDS && !S::KEEPS && size_of::<S>() <= 128;

    /// `gaps` is that of the input. `storage` has the size that [`Sliding::new`] asks for.
    pub fn new(windows: Windows, gaps: Gaps, storage: &'static mut [S]) -> Self {
        Self {
            windows,
            stamps: Stamps::Instants,
            gaps,
            earlier: Sliding::new(windows.panes(), storage),
            pane: S::EMPTY,
            open: false,
            pane_end: Time::MIN,
            window_end: Time::MIN,
            held: None,
            held_until: Time::MIN,
            defined_since: Time::NEVER,
            gap_since: Some(Time::MIN),
            had_row: false,
            row_until: Time::MIN,
            latest: Time::MIN,
            judged: Time::MIN,
            simd: Simd::PORTABLE,
            values: Values::default(),
            losses: Losses::default(),
        }
    }

    /// The instructions for its bank.
    pub fn with(self, simd: Simd) -> Self {
        Self { simd, ..self }
    }

    /// For a summary with quantiles.
    pub fn keeping(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// For an input that has the rows of `inner`.
    pub fn behind(self, inner: Windows) -> Self {
        Self { stamps: Stamps::Ends(inner), ..self }
    }

    fn open_at(&mut self, time: Time) {
        self.open = true;
        self.earlier.clear();
        self.window_end = self.windows.next_end(time);
        self.pane_end = self.next_cut(time);
    }

    /// The first cut after `time`, which lies in the open window.
    #[inline]
    fn next_cut(&self, time: Time) -> Time {
        Some(self.windows.cut(self.window_end)).filter(|&cut| cut > time).unwrap_or(self.window_end)
    }

    /// Counts the windows that gaps have cost, up to those that end at `time`.
    fn count_missing(&mut self, time: Time) {
        if !self.had_row && self.judged != Time::MIN && time > self.judged {
            let (windows, count) = (&self.windows, self.windows.count(self.judged, time));
            Omission::IncompleteWindow.count(count.min(1), windows.next_end(self.judged));
            let last = windows.before(windows.next_end(time), windows.every);
            Omission::IncompleteWindow.count(count.saturating_sub(1), last);
            self.judged = time;
        }
    }

    #[inline]
    fn hold_until(&mut self, time: Time) {
        if let Some(held) = &self.held
            && time > self.held_until
        {
            self.values.hold(&mut self.pane, 0, held, time - self.held_until);
        }
        self.held_until = time;
    }

    /// Closes the panes that end at or before `time`. Returns false if it ran out of room.
    fn advance(&mut self, time: Time, output: &mut Writer<S::Output>) -> bool {
        while self.open && self.pane_end <= time {
            let cut = self.pane_end;
            let ends_window = cut == self.window_end;
            let defined = self.gaps == Gaps::Unmarked
                || (self.gap_since.is_none() && self.defined_since <= self.windows.start(cut));
            if ends_window && !(if defined || self.had_row { output.has_room() } else { output.spend() }) {
                return false;
            }
            if S::HOLDS {
                self.hold_until(cut);
            }
            let mut window = self.earlier.push(core::mem::replace(&mut self.pane, S::EMPTY));
            if ends_window {
                if defined {
                    self.values.rank(&mut window, 0, cut, &mut self.losses);
                }
                if defined || self.had_row {
                    let tuple = if defined { Tuple::new(cut, window.finish(cut)) } else { Tuple::gap(cut) };
                    let written = output.push(tuple);
                    debug_assert!(written);
                }
                self.window_end = self.windows.after(cut);
                if defined {
                    self.count_missing(cut - Span(1));
                    (self.row_until, self.judged) = (self.window_end, cut);
                }
                self.had_row = defined;
            }
            self.pane_end = self.next_cut(cut);
            self.open = self.gaps == Gaps::Unmarked || self.gap_since.is_none() || self.had_row;
        }
        true
    }

    /// Notes the first tuple, or a gap marker in its place.
    #[inline]
    fn judge_from(&mut self, time: Time) {
        if self.judged == Time::MIN && self.gaps == Gaps::Marked {
            self.judged = self.stamps.onset(time) + self.windows.length - Span(1);
        }
    }

    /// Data come from `time` on. Returns the timestamp from which they belong to a later pane.
    #[inline]
    fn resume_at(&mut self, time: Time) -> Time {
        self.judge_from(time);
        if !self.open {
            self.open_at(time - self.stamps.shift());
        }
        // A gap that a tuple ends at the same instant never was one.
        if self.gap_since.take().is_some_and(|since| since < time) {
            self.defined_since = self.stamps.onset(time);
        }
        self.pane_end + self.stamps.shift()
    }

    /// Takes the leading tuples that belong to the open pane, or one gap marker.
    fn take(&mut self, tuples: &[Tuple<S::Input>]) -> usize {
        let (first, shift) = (&tuples[0], self.stamps.shift());
        if first.is_gap() {
            self.judge_from(first.time);
            self.hold_until(first.time);
            self.held = None;
            self.gap_since.get_or_insert(first.time);
            return 1;
        }
        self.resume_at(first.time);
        let count = if S::HAS_BANK {
            self.simd.run_widest(
                #[inline(always)]
                || self.add(tuples),
            )
        } else {
            self.add(tuples)
        };
        self.latest = tuples[count - 1].time - shift;
        count
    }

    /// Adds the leading data that belong to the open pane, and returns how many those are.
    #[inline(always)]
    fn add(&mut self, tuples: &[Tuple<S::Input>]) -> usize {
        let (mut count, pane_end) = (0, self.pane_end + self.stamps.shift());
        let belongs = |tuple: &&Tuple<S::Input>| tuple.time < pane_end && !tuple.is_gap();
        if Self::IS_SMALL {
            let mut pane = self.pane;
            for tuple in tuples.iter().take_while(belongs) {
                pane.add(tuple.time, &tuple.row);
                count += 1;
            }
            self.pane = pane;
            return count;
        }
        for tuple in tuples.iter().take_while(belongs) {
            self.add_one(tuple);
            count += 1;
        }
        count
    }

    #[inline(always)]
    fn add_one(&mut self, tuple: &Tuple<S::Input>) {
        match self.stamps {
            _ if !S::HOLDS => {}
            Stamps::Instants => {
                self.hold_until(tuple.time);
                self.held = Some(*tuple);
            }
            Stamps::Ends(_) => {
                self.values.hold(&mut self.pane, 0, tuple, tuple.time - self.stamps.onset(tuple.time));
            }
        }
        self.values.add(&mut self.pane, 0, tuple);
    }

    /// The time up to which the input's last windows are given.
    fn last_end(&self, end: End) -> Time {
        match (self.gaps, end.last.max(self.latest)) {
            (Gaps::Marked, _) => end.until - self.stamps.shift(),
            (Gaps::Unmarked, Time::MIN) => Time::MIN,
            (Gaps::Unmarked, last) => self.windows.next_end(last),
        }
    }
}

impl<S: Finish> Operator for Aggregate<S> {
    type Input = Reader<S::Input>;
    type Output = S::Output;
    const HAS_CLOCK: bool = true;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<S::Output>) {
        output.set_start(input.start());
        if !self.open && self.gaps == Gaps::Unmarked && input.start() != Time::NEVER {
            self.open_at(input.start());
        }
        let shift = self.stamps.shift();
        while self.advance(input.progress() - shift, output) {
            if let tuples @ [_, ..] = input.tuples() {
                let count = self.take(tuples);
                input.consume(count);
                continue;
            }
            // No window ends at the input's progress any more. Saying so lets a join of the input
            // with this stream pass tuples of that instant, however many there are.
            if input.progress() > Time::MIN {
                output.advance(input.progress().next() - shift);
                self.count_missing(input.progress() - shift);
            }
            if let Some(end) = input.end()
                && self.advance(self.last_end(end), output)
            {
                self.count_missing(self.last_end(end));
                let until = if self.had_row { self.row_until } else { end.until };
                output.close(End { until, ..end });
            }
            return;
        }
        output.advance(self.window_end);
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        S::KEEPS.then_some(&mut self.losses)
    }
}

impl<S: Finish> Consumer for Aggregate<S> {
    type Row = S::Input;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = S::Input>, output: &mut Writer<S::Output>) {
        let shift = self.stamps.shift();
        while batch.left() > 0 && self.advance(batch.time(0) - shift, output) {
            let count = batch.before(self.resume_at(batch.time(0)));
            self.latest = batch.time(count - 1) - shift;
            if Self::IS_SMALL {
                let mut pane = self.pane;
                batch.take(
                    count,
                    #[inline(always)]
                    |_, tuple| pane.add(tuple.time, &tuple.row),
                );
                self.pane = pane;
            } else {
                batch.take(
                    count,
                    #[inline(always)]
                    |_, tuple| self.add_one(tuple),
                );
            }
        }
    }
}

crate::state!([S: Summary] Aggregate<S>: earlier, pane, open, pane_end, window_end, held, held_until,
    defined_since, gap_since, had_row, row_until, latest, values; since 2: judged);
