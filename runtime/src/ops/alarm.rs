//! `alarm`: a state that is set and cleared by conditions that have held for long enough.

use core::marker::PhantomData;

use super::Operator;
use crate::ring::{Reader, Writer};
use crate::sql::Bool;
use crate::state::pass;
use crate::{Row, Span, State, Tape, Time, Tuple};

/// What a NULL condition, or a gap, counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNull {
    Set,
    Clear,
    Hold,
}

#[derive(Clone, Copy, Debug)]
pub struct Debounce {
    pub set_after: Span,
    pub clear_after: Span,
    pub on_null: OnNull,
}

pub struct Alarm<I, C, R> {
    /// Gives `set` and `clear`.
    conditions: C,
    row: R,
    debounce: Debounce,
    /// `None` before the first tuple.
    active: Bool,
    /// When the change is due that has been called for without a break; else `Time::NEVER`.
    due: Time,
    in_gap: bool,
    input: PhantomData<I>,
}

impl<I: Row, O: Row, C: FnMut(Time, &I) -> [Bool; 2], R: Fn(bool) -> O> Alarm<I, C, R> {
    pub fn new(conditions: C, row: R, debounce: Debounce) -> Self {
        Self { conditions, row, debounce, active: None, due: Time::NEVER, in_gap: false, input: PhantomData }
    }

    /// The state that `tuple` calls for, if any. `set` goes before `clear`.
    #[inline]
    fn wanted(&mut self, tuple: &Tuple<I>) -> Bool {
        let conditions = if tuple.is_gap() { [None; 2] } else { (self.conditions)(tuple.time, &tuple.row) };
        match (conditions, self.debounce.on_null) {
            ([Some(true), _], _) => Some(true),
            ([Some(false), Some(clears)], _) => clears.then_some(false),
            (_, OnNull::Set) => Some(true),
            (_, OnNull::Clear) => Some(false),
            (_, OnNull::Hold) => None,
        }
    }

    /// Returns false if there is no room.
    fn give(&mut self, time: Time, active: bool, output: &mut Writer<O>) -> bool {
        let is_written = output.push(Tuple::new(time, (self.row)(active)));
        if is_written {
            self.active = Some(active);
        }
        is_written
    }

    /// Returns false, and has changed nothing, if there is no room.
    #[inline]
    fn take(&mut self, tuple: &Tuple<I>, output: &mut Writer<O>) -> bool {
        let was = self.active == Some(true);
        let after = if was { self.debounce.clear_after } else { self.debounce.set_after };
        let due =
            if self.wanted(tuple) == Some(!was) { self.due.min(tuple.time + after) } else { Time::NEVER };
        let changes = due <= tuple.time;
        if (changes || self.active.is_none()) && !self.give(tuple.time, was != changes, output) {
            return false;
        }
        (self.due, self.in_gap) = (if changes { Time::NEVER } else { due }, tuple.is_gap());
        true
    }
}

impl<I: Row, O: Row, C: FnMut(Time, &I) -> [Bool; 2], R: Fn(bool) -> O> Operator for Alarm<I, C, R> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        output.set_start(input.start());
        loop {
            // A gap has no tuple at which the change could come, so it comes when it is due.
            if self.in_gap && input.progress() > self.due {
                if !self.give(self.due, self.active != Some(true), output) {
                    return output.advance(self.due);
                }
                self.due = Time::NEVER;
            }
            if !input.tuples().first().is_some_and(|tuple| self.take(tuple, output)) {
                return output.follow(input);
            }
            input.consume(1);
        }
    }
}

impl<I, C, R> State for Alarm<I, C, R> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.active, self.due, self.in_gap);
    }
}
