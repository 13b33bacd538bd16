//! Keeps the plan's own warm-up from setting an alarm.

use crate::sql::Bool;
use crate::{Span, Time};

/// What an alarm reads of a tuple.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub(super) set: Bool,
    pub(super) clear: Bool,
    /// Whether a value that needs a past is NULL. It is NULL itself if a sensor's value is.
    is_cold: Bool,
    /// `set` without the tests that a value can meet just because it has not settled.
    settled: Bool,
}

impl Conditions {
    #[inline]
    pub fn new(set: Bool, clear: Bool) -> Self {
        Self { set, clear, is_cold: Some(false), settled: set }
    }

    #[inline]
    pub fn warming(self, is_cold: Bool, settled: Bool) -> Self {
        Self { is_cold, settled, ..self }
    }
}

/// How long the warm-up lasts at most.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    /// From the start or a gap on, a value may be NULL at so many timestamps, and for so long.
    pub instants: u32,
    pub span: Span,
    /// For so long from then, an envelope settles.
    pub settling: Span,
    /// For so long from the first tuple of the source, windows reach back before it.
    pub filling: Span,
}

/// How far the warm-up has come since the start or the latest gap.
#[derive(Clone, Copy)]
pub(super) struct WarmUpState {
    /// The first timestamp and the latest, and how many there have been.
    since: Time,
    latest: Time,
    instants: u32,
    /// Whether all values have been there once.
    is_over: bool,
}

impl WarmUpState {
    pub const NEW: Self = Self { since: Time::NEVER, latest: Time::MIN, instants: 0, is_over: false };

    #[inline]
    pub fn settled_at(&self, limit: &WarmUp) -> Time {
        self.since + limit.settling
    }

    /// Returns whether a NULL condition says nothing of the machine, and makes `set` NULL if that is true
    /// only for want of a past. The source began at `start`.
    #[inline]
    pub fn suppresses(
        &mut self,
        [start, time]: [Time; 2],
        conditions: &mut Conditions,
        limit: &WarmUp,
    ) -> bool {
        let is_repeated = core::mem::replace(&mut self.latest, time) == time;
        self.since = self.since.min(time);
        self.instants = self.instants.saturating_add((!is_repeated).into());
        self.is_over |= conditions.is_cold == Some(false);
        let is_filling = time < start + limit.filling && limit.filling > Span::ZERO;
        let is_unsettled = is_filling || time < self.settled_at(limit);
        if is_unsettled && conditions.set == Some(true) && conditions.settled != Some(true) {
            conditions.set = None;
            return true;
        }
        let is_early = self.instants <= limit.instants || time < self.since + limit.span;
        // A derivative has no value between two tuples of one timestamp either.
        let lacks_past = is_filling || is_early && !self.is_over || is_repeated && limit.instants > 0;
        lacks_past && conditions.is_cold == Some(true)
    }
}

crate::state!(WarmUpState: since, latest, instants, is_over);
