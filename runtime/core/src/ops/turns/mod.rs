//! Windows of whole turns, from one pulse to a later one. What a window gathers is an aggregate or a spectrum.

mod summed;
#[cfg(test)]
mod tests;

pub use summed::Summed;

use super::Operator;
use crate::pulses::{CONVINCING, Pulse, Pulses};
use crate::ring::{End, Reader, Writer};
use crate::sql::Bool;
use crate::window::Cycle;
use crate::{Omission, Row, Span, State, Time, Tuple};

/// What is kept of a window. Each method that has `tuples` is given the one before the latest, and the latest.
pub trait Gather: State {
    type Input: Row;
    type Output: Row;

    /// Whether its rows are steps, which a gap marker ends.
    fn marks_gaps(&self) -> bool;
    /// The window begins between the `tuples`.
    fn begin(&mut self, tuples: &[Tuple<Self::Input>; 2], pulse: &Pulse);
    /// Returns false if it has no room.
    fn add(&mut self, tuples: &[Tuple<Self::Input>; 2]) -> bool;
    /// The pulse with this `number`, counted from 0, lay before the tuple that was added last.
    fn note(&mut self, number: u32, pulse: &Pulse);
    /// The window ends between the `tuples`.
    fn end(&mut self, tuples: &[Tuple<Self::Input>; 2], pulse: &Pulse, cycle: Cycle);
    /// Gives what is left of its rows. Returns false if it ran out of room.
    fn give(&mut self, time: Time, output: &mut Writer<Self::Output>) -> bool;
}

#[derive(Clone, Copy)]
pub struct TurnWindows {
    pub turns: u32,
    pub per_turn: u32,
    /// From the tuple after a window's first pulse to that after its last.
    pub shortest: Span,
    pub longest: Span,
}

pub struct Turns<G: Gather, P> {
    /// Gives the condition, and how far its signal is above the threshold.
    level: P,
    windows: TurnWindows,
    gather: G,
    pulses: Pulses,
    tuples: [Tuple<G::Input>; 2],
    /// The first pulse of the open window and the tuple after it, and the pulses since.
    open: Option<(Time, Time)>,
    count: u32,
    /// The pulse that has ended a window whose rows wait for room.
    ended: Option<Pulse>,
    /// A gap marker that does.
    marker: Option<Time>,
    had_row: bool,
    /// Until its first row: the tuples that pulses need to be trusted, and when that row is overdue.
    first_row: Option<(u32, Time)>,
}

impl<G: Gather, P: FnMut(Time, &G::Input) -> (Bool, f64)> Turns<G, P> {
    pub fn new(level: P, windows: TurnWindows, gather: G) -> Self {
        let (open, count, ended, marker, had_row) = Default::default();
        let (pulses, tuples) = (Pulses::NEW, [Tuple::NONE; 2]);
        Self {
            level,
            windows,
            gather,
            pulses,
            tuples,
            open,
            count,
            ended,
            marker,
            had_row,
            first_row: Some((0, Time::NEVER)),
        }
    }

    /// When `max` cuts the open window short.
    #[inline]
    fn cut(&self) -> Time {
        self.open.map_or(Time::NEVER, |(_, first)| first + self.windows.longest)
    }

    fn begin(&mut self, pulse: &Pulse) {
        (self.open, self.count) = (Some((pulse.time, self.tuples[1].time)), 0);
        self.gather.begin(&self.tuples, pulse);
    }

    /// The open window gives no row, so the row before it holds no longer.
    fn abandon(&mut self, time: Time, omission: Option<Omission>) {
        if let Some(omission) = self.open.take().and(omission) {
            omission.count(1, time);
        }
        if core::mem::take(&mut self.had_row) && self.gather.marks_gaps() {
            self.marker = Some(time);
        }
    }

    /// A machine that stands from the start leaves a gap too, once a first pulse, two intervals and a window could have passed.
    #[inline]
    fn await_first_row(&mut self, time: Time) {
        let Some((tuples, overdue)) = self.first_row.filter(|_| self.ended.is_none()) else { return };
        if tuples < CONVINCING {
            self.first_row = Some((tuples + 1, time + Span(self.windows.longest.0.saturating_mul(4))));
        } else if time > overdue {
            Omission::UnfitWindow.count(1, time);
            (self.first_row, self.marker) = (None, self.gather.marks_gaps().then_some(time));
        }
    }

    /// Writes what is due, or returns the timestamp of what it has no room for.
    #[inline]
    fn flush(&mut self, output: &mut Writer<G::Output>) -> Option<Time> {
        if let Some(time) = self.marker {
            self.marker = (!output.push(Tuple::gap(time))).then_some(time);
            return self.marker;
        }
        let (pulse, time) = (self.ended?, self.tuples[1].time);
        if !self.gather.give(time, output) {
            return Some(time);
        }
        (self.ended, self.had_row, self.first_row) = (None, true, None);
        self.begin(&pulse);
        None
    }

    #[inline]
    fn take(&mut self, tuple: &Tuple<G::Input>) {
        let (time, TurnWindows { turns, per_turn, shortest, longest }) = (tuple.time, self.windows);
        let level = if tuple.is_gap() { (None, f64::NAN) } else { (self.level)(time, &tuple.row) };
        let (Some(holds), margin) = level else {
            self.pulses.interrupt();
            return self.abandon(time, Some(Omission::IncompleteWindow));
        };
        self.tuples = [self.tuples[1], *tuple];
        let pulse = self.pulses.next(time, holds, margin, longest);
        self.count = self.count.wrapping_add(pulse.is_some().into());
        match (self.open, pulse) {
            (None, _) => {}
            // If it is irregular, it has been counted as that.
            (_, Some(Pulse { is_first: true, .. })) => self.abandon(time, None),
            (Some((start, first)), Some(pulse)) if self.count == turns * per_turn => {
                if pulse.is_confirmed && time - first >= shortest {
                    self.gather.end(&self.tuples, &pulse, Cycle::of_turns(pulse.time - start, turns));
                    self.ended = Some(pulse);
                } else {
                    self.abandon(time, pulse.is_confirmed.then_some(Omission::UnfitWindow));
                }
            }
            _ if !self.gather.add(&self.tuples) => self.abandon(time, Some(Omission::UnfitWindow)),
            (_, Some(pulse)) => self.gather.note(self.count, &pulse),
            (_, None) => {}
        }
        if let (None, Some(pulse)) = (self.open, pulse) {
            self.begin(&pulse);
        }
    }
}

impl<G: Gather, P: FnMut(Time, &G::Input) -> (Bool, f64)> Operator for Turns<G, P> {
    type Input = Reader<G::Input>;
    type Output = G::Output;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<G::Output>) {
        output.set_start(input.start());
        loop {
            if let Some(due) = self.flush(output) {
                return output.advance(due);
            } else if input.progress() > self.cut() {
                self.abandon(self.cut(), Some(Omission::UnfitWindow));
            } else if let Some(tuple) = input.tuples().first() {
                self.take(tuple);
                self.await_first_row(tuple.time);
                input.consume(1);
            } else {
                break;
            }
        }
        output.advance(input.progress());
        if let Some(end) = input.end() {
            output.close(End { until: end.until.max(self.tuples[1].time.next()), ..end });
        }
    }
}

crate::state!([G: Gather, P] Turns<G, P>: gather, pulses, tuples, open, count, ended, marker, had_row, first_row);
