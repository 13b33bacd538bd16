//! `until(a, b, INTERVAL)` on margins: b becomes true within the interval, and a is true before that.
//!
//! `eventually` and `throughout` are made of it. A tuple keeps its timestamp, and leaves once its interval is over.
//! In a gap and past the end of the input, both operands are NULL.

use super::Calls;
use super::queue::{Queue, Stretch, Waiting};
use crate::margin::{Rank, in_a_gap};
use crate::ops::{Bound, Gaps, Losses, Operator};
use crate::ring::{Reader, Writer};
use crate::{Span, State, Tape, Time, Tuple, pass};

#[derive(Clone, Copy)]
pub struct Window {
    pub interval: Span,
    /// Markers among events leave nothing unknown.
    pub gaps: Gaps,
    /// Whether its input is steps, so that it also tells of the changes between tuples.
    pub repeats: bool,
    /// Whether its calls have b alone, so that their a is true even in a gap.
    pub is_alone: bool,
}

pub struct Until<C: Calls<N, Output: 'static>, const N: usize> {
    window: Window,
    queue: Queue<C::Output, N>,
    /// Set while the oldest tuple has left, and stays only because it holds: when it last did, and with which values.
    held: Option<(Time, [Rank; N])>,
    /// The instant from which the interval reaches the newest tuple, if that needs a look.
    due: Time,
    /// Whether the newest tuple stands for what follows the end.
    has_ended: bool,
    losses: Losses,
}

impl<C: Calls<N>, const N: usize> Until<C, N> {
    pub fn new(_: C, window: Window, slots: &'static mut [Waiting<C::Output, N>]) -> Self {
        let (queue, losses) = (Queue::new(slots), Losses::default());
        Self { window, queue, held: None, due: Time::NEVER, has_ended: false, losses }
    }

    #[inline]
    fn push(&mut self, tuple: Tuple<C::Output>) {
        let stretch = match tuple.is_gap() {
            false => Stretch::of(C::operands(&tuple.row)),
            true if self.has_ended || self.window.gaps == Gaps::Marked => {
                Stretch::of([in_a_gap(self.window.is_alone); N])
            }
            true => Stretch::EMPTY,
        };
        self.queue.push(tuple, stretch);
        if self.held.is_some_and(|(time, _)| time < tuple.time - self.window.interval) {
            self.due = tuple.time - self.window.interval;
        }
    }

    /// The timestamp of the oldest tuple that has not left.
    #[inline]
    fn oldest(&self) -> Time {
        let place = usize::from(self.held.is_some());
        if place + usize::from(self.has_ended) < self.queue.len() {
            self.queue.get(place).time
        } else {
            Time::NEVER
        }
    }

    /// The first instant of which `input` has not told, or that of its next tuple.
    #[inline]
    fn horizon(&self, input: &Reader<C::Input>) -> Time {
        let Some(end) = input.end() else { return input.progress() };
        let newest = self.queue.len().checked_sub(1).map_or(Time::MIN, |place| self.queue.get(place).time);
        let known = input.progress().max(end.last.next().min(end.until)).max(newest.next());
        if self.has_ended { Time::NEVER } else { known }
    }

    /// Writes the oldest tuple. Unless it `is_whole`, the rest of its interval counts as unknown.
    #[inline]
    fn give(&mut self, is_whole: bool, output: &mut Writer<C::Output>) {
        if self.held.is_some() {
            self.queue.pop();
        }
        let (mut tuple, fold) = (*self.queue.get(0), self.queue.fold());
        let values = if is_whole { fold } else { fold.then(&Stretch::UNKNOWN) }.reaches;
        if !tuple.is_gap() {
            C::set_values(&mut tuple.row, values.map(Rank::margin));
        }
        _ = output.push(tuple);
        self.held = (self.window.repeats && !tuple.is_gap()).then_some((tuple.time, values));
        if self.held.is_none() {
            self.queue.pop();
        }
        self.due = Time::NEVER;
    }

    /// Writes the row that holds, if its values have changed at the instant that is due.
    fn repeat(&mut self, output: &mut Writer<C::Output>) {
        let (time, values) = (core::mem::replace(&mut self.due, Time::NEVER), self.queue.fold().reaches);
        if self.held.is_some_and(|(_, before)| before != values) {
            let mut row = self.queue.get(0).row;
            C::repeat(&mut row);
            C::set_values(&mut row, values.map(Rank::margin));
            _ = output.push(Tuple::new(time, row));
            self.held = Some((time, values));
        }
    }
}

impl<C: Calls<N>, const N: usize> Operator for Until<C, N> {
    type Input = Reader<C::Input>;
    type Output = C::Output;
    const HAS_CLOCK: bool = true;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<C::Output>) {
        output.set_start(input.start());
        loop {
            let (oldest, horizon) = (self.oldest(), self.horizon(input));
            let next = oldest.min(self.due);
            let is_whole = next + self.window.interval < horizon;
            let has_more = input.has_more() || input.end().is_some() && !self.has_ended;
            if is_whole || has_more && self.queue.is_full() {
                if !output.has_room() {
                    return output.advance(next);
                } else if is_whole && next < oldest {
                    self.repeat(output);
                } else {
                    self.losses.add(Bound::History, usize::from(!is_whole), oldest);
                    self.give(is_whole, output);
                }
            } else if let Some(&Tuple { time, kind, ref row }) = input.tuples().first() {
                let is_gap = kind == crate::Kind::Gap;
                self.push(if is_gap { Tuple::gap(time) } else { Tuple::new(time, C::row(time, row)) });
                input.consume(1);
            } else if self.has_ended {
                return output.follow(input);
            } else if input.end().is_some() {
                self.has_ended = true;
                self.push(Tuple::gap(horizon));
            } else {
                let earliest = if self.held.is_some() { horizon - self.window.interval } else { horizon };
                return output.advance(next.min(earliest));
            }
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

impl<C: Calls<N>, const N: usize> State for Until<C, N> {
    /// Its tuples alone, from which a queue of any size is folded anew.
    fn pass(&mut self, tape: &mut Tape) {
        let (count, mut has_ended) = (tape.count(self.queue.len()), self.has_ended);
        has_ended.pass(tape);
        for place in 0..count {
            let mut tuple = if tape.is_loading() { Tuple::NONE } else { *self.queue.get(place) };
            tuple.pass(tape);
            if tape.is_loading()
                && tape.require(!self.queue.is_full(), "more tuples wait in it than it now holds")
            {
                self.has_ended = has_ended && place + 1 == count;
                self.push(tuple);
            }
        }
        tape.option(&mut self.held, (Time::MIN, [Rank::NULL; N]));
        pass!(tape, self.due);
        tape.require(self.held.is_none() || self.queue.len() > 0, "its state is damaged");
    }
}
