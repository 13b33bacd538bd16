//! `alarm`: a state that is set and cleared by conditions that have held for long enough.

use core::marker::PhantomData;

use super::Operator;
use super::warm_up::{Conditions, WarmUp, WarmUpState};
use crate::ring::{Reader, Writer};
use crate::sql::Bool;
use crate::{Row, Span, Time, Tuple};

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

impl OnNull {
    /// The state that it calls for, if any.
    #[inline]
    pub(super) fn wanted(self) -> Bool {
        match self {
            Self::Set => Some(true),
            Self::Clear => Some(false),
            Self::Hold => None,
        }
    }
}

/// All that decides an alarm beside its conditions.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub(super) debounce: Debounce,
    /// Whether what sets it, and what clears it, holds between tuples.
    holds: [bool; 2],
    warm_up: Option<WarmUp>,
    /// Whether what the warm-up holds back counts from the instant that it has settled, without a tuple.
    resumes: bool,
}

impl Policy {
    pub const fn new(debounce: Debounce) -> Self {
        Self { debounce, holds: [false; 2], warm_up: None, resumes: false }
    }

    /// For each of `set` and `clear`, whether it reads steps alone.
    pub const fn on_steps(self, holds: [bool; 2]) -> Self {
        Self { holds, ..self }
    }

    /// Whether the next change of `latch` comes when it is due, and needs no tuple.
    #[inline]
    pub(super) fn is_timed(&self, latch: &Latch) -> bool {
        self.holds[usize::from(latch.active == Some(true))]
    }

    pub const fn with(self, warm_up: WarmUp) -> Self {
        Self { warm_up: Some(warm_up), ..self }
    }

    pub const fn resuming(self) -> Self {
        Self { resumes: true, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Latch {
    /// `None` before the first tuple.
    pub(super) active: Bool,
    /// When the change is due that has been called for without a break; else `Time::NEVER`.
    pub(super) due: Time,
    warming: WarmUpState,
}

impl Latch {
    pub const NEW: Self = Self { active: None, due: Time::NEVER, warming: WarmUpState::NEW };

    /// What a tuple at `time` makes of it, in a stream whose source began at `start`. `set` goes before `clear`.
    #[inline]
    pub(super) fn after(
        mut self,
        [start, time]: [Time; 2],
        mut conditions: Conditions,
        policy: &Policy,
    ) -> Self {
        let (mut on_null, sets) = (policy.debounce.on_null, conditions.set == Some(true));
        if let Some(warm_up) = &policy.warm_up
            && self.warming.suppresses([start, time], &mut conditions, warm_up)
        {
            if policy.resumes && sets && conditions.set.is_none() && self.active != Some(true) {
                let due = self.warming.settled_at(warm_up) + policy.debounce.set_after;
                return Self { active: Some(false), due, ..self };
            }
            on_null = OnNull::Hold;
        }
        let wanted = match (conditions.set, conditions.clear) {
            (Some(true), _) => Some(true),
            (Some(false), Some(clears)) => clears.then_some(false),
            _ => on_null.wanted(),
        };
        self.toward(wanted, time, policy.debounce)
    }

    #[inline]
    fn toward(self, wanted: Bool, time: Time, debounce: Debounce) -> Self {
        let was = self.active == Some(true);
        let after = if was { debounce.clear_after } else { debounce.set_after };
        let due = if wanted == Some(!was) { self.due.min(time + after) } else { Time::NEVER };
        if due <= time { self.changed() } else { Self { active: Some(was), due, ..self } }
    }

    pub(super) fn changed(self) -> Self {
        Self { active: Some(self.active != Some(true)), due: Time::NEVER, ..self }
    }
}

crate::state!(Latch: active, due; since 2: warming);

pub struct Alarm<I, C, R> {
    conditions: C,
    row: R,
    policy: Policy,
    latch: Latch,
    in_gap: bool,
    input: PhantomData<I>,
}

impl<I: Row, O: Row, C: FnMut(Time, &I) -> Conditions, R: Fn(bool) -> O> Alarm<I, C, R> {
    pub fn new(conditions: C, row: R, policy: Policy) -> Self {
        Self { conditions, row, policy, latch: Latch::NEW, in_gap: false, input: PhantomData }
    }

    /// Returns false, and has changed nothing, if there is no room.
    #[inline]
    fn enter(&mut self, time: Time, latch: Latch, output: &mut Writer<O>) -> bool {
        let is_told = latch.active == self.latch.active
            || output.push(Tuple::new(time, (self.row)(latch.active == Some(true))));
        if is_told {
            self.latch = latch;
        }
        is_told
    }

    /// The same.
    #[inline]
    fn take(&mut self, start: Time, tuple: &Tuple<I>, output: &mut Writer<O>) -> bool {
        let (time, debounce) = (tuple.time, self.policy.debounce);
        let latch = if tuple.is_gap() {
            let latch = Latch { warming: WarmUpState::NEW, ..self.latch };
            latch.toward(debounce.on_null.wanted(), time, debounce)
        } else {
            self.latch.after([start, time], (self.conditions)(time, &tuple.row), &self.policy)
        };
        let is_taken = self.enter(time, latch, output);
        if is_taken {
            self.in_gap = tuple.is_gap();
        }
        is_taken
    }

    /// Before this, a change comes when it is due: a gap or a step has no tuple at which it could come.
    #[inline]
    fn horizon(&self, input: &Reader<I>) -> Time {
        match (self.in_gap, self.policy.is_timed(&self.latch)) {
            (true, _) => input.progress(),
            (false, true) => input.held_until(),
            (false, false) => Time::MIN,
        }
    }
}

impl<I: Row, O: Row, C: FnMut(Time, &I) -> Conditions, R: Fn(bool) -> O> Operator for Alarm<I, C, R> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        output.set_start(input.start());
        loop {
            let due = self.latch.due;
            if due != Time::NEVER
                && self.horizon(input) > due
                && !self.enter(due, self.latch.changed(), output)
            {
                return output.advance(due);
            }
            if !input.tuples().first().is_some_and(|tuple| self.take(input.start(), tuple, output)) {
                return output.follow(input);
            }
            input.consume(1);
        }
    }
}

crate::state!([I, C, R] Alarm<I, C, R>: latch, in_gap);
