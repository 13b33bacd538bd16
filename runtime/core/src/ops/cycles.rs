//! `aggregate` over cycles: a row for each run of tuples for which a condition holds.

use super::{Losses, Operator};
use crate::ring::{End, Reader, Writer};
use crate::sql::Bool;
use crate::window::{Cycle, Finish, Summary, Values};
use crate::{Span, Time, Tuple};

pub struct Cycles<S: Summary, C> {
    condition: C,
    longest: Span,
    summary: S,
    /// The first tuple of the open cycle, and whether the condition was false just before it.
    open: Option<(Time, bool)>,
    /// The condition at the tuple before.
    before: Bool,
    /// The latest tuple of the open cycle, which holds until the next.
    held: Tuple<S::Input>,
    values: Values,
    losses: Losses,
}

impl<S: Finish, C: FnMut(Time, &S::Input) -> Bool> Cycles<S, C> {
    pub fn new(condition: C, longest: Span) -> Self {
        let (open, before, held, values, losses) = Default::default();
        Self { condition, longest, summary: S::EMPTY, open, before, held, values, losses }
    }

    /// For a summary with quantiles.
    pub fn keeping(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// When `max` cuts the open cycle short.
    #[inline]
    fn cut(&self) -> Time {
        self.open.map_or(Time::NEVER, |(start, _)| start + self.longest)
    }

    #[inline]
    fn hold_until(&mut self, time: Time) {
        if S::HOLDS && time > self.held.time {
            self.values.hold(&mut self.summary, 0, &self.held, time - self.held.time);
        }
    }

    /// Ends the open cycle, if there is one. Returns false, and has changed nothing, without room.
    fn close(&mut self, time: Time, is_complete: bool, output: &mut Writer<S::Output>) -> bool {
        let Some((start, is_started)) = self.open else { return true };
        if !output.has_room() {
            return false;
        }
        self.hold_until(time);
        let mut summary = core::mem::replace(&mut self.summary, S::EMPTY);
        summary.close(Cycle::new(time - start, is_started, is_complete));
        self.values.rank(&mut summary, 0, time, &mut self.losses);
        self.open = None;
        output.push(Tuple::new(time, summary.finish(time)))
    }

    /// Returns false if it has to be offered again.
    #[inline]
    fn take(&mut self, tuple: &Tuple<S::Input>, output: &mut Writer<S::Output>) -> bool {
        let holds = if tuple.is_gap() { None } else { (self.condition)(tuple.time, &tuple.row) };
        if holds != Some(true) || tuple.time == self.cut() {
            if !self.close(tuple.time, holds == Some(false), output) {
                return false;
            }
        } else if self.open.is_some() || self.before != Some(true) {
            match self.open {
                Some(_) => self.hold_until(tuple.time),
                None => self.open = Some((tuple.time, self.before.is_some())),
            }
            if S::HOLDS {
                self.held = *tuple;
            }
            self.values.add(&mut self.summary, 0, tuple);
        }
        self.before = holds;
        true
    }
}

impl<S: Finish, C: FnMut(Time, &S::Input) -> Bool> Operator for Cycles<S, C> {
    type Input = Reader<S::Input>;
    type Output = S::Output;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<S::Output>) {
        output.set_start(input.start());
        loop {
            if input.progress() > self.cut() && !self.close(self.cut(), false, output) {
                return output.advance(self.cut());
            }
            if !input.tuples().first().is_some_and(|tuple| self.take(tuple, output)) {
                break;
            }
            input.consume(1);
        }
        output.advance(input.progress());
        if let Some(end) = input.end() {
            let last = self.open.map(|_| end.until.min(self.cut()));
            if last.is_none_or(|time| self.close(time, false, output)) {
                output.close(End { until: last.map_or(end.until, |time| end.until.max(time.next())), ..end });
            }
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        S::KEEPS.then_some(&mut self.losses)
    }
}

crate::state!([S: Summary, C] Cycles<S, C>: summary, open, before, held, values);
