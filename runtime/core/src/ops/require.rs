//! `[require]`: judges each trigger, gives the violations, and keeps the tally for the report.

use core::marker::PhantomData;

use super::Operator;
use super::warm_up::{Conditions, WarmUp, WarmUpState};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::{SharedI64, zero};
use crate::margin::{Rank, holds};
use crate::ring::{Reader, Writer};
use crate::sql::{Bool, and, not};
use crate::{Row, Span, Time, Tuple};

/// What a requirement reads of a tuple.
pub struct Check {
    trigger: Option<[Bool; 2]>,
    margin: f64,
    /// Those of an alarm that a violation would set, by which the plan's own warm-up is told from one.
    warming: Conditions,
}

impl Check {
    /// `trigger` says whether the tuple calls for an answer, and whether it gives one itself. Under `always` there is none.
    /// `margin` is of what is required from here on.
    #[inline]
    pub fn new(trigger: Option<[Bool; 2]>, margin: f64) -> Self {
        let fails = and(trigger.map_or(Some(true), |[calls, _]| calls), not(holds(margin)));
        Self { trigger, margin, warming: Conditions::new(fails, None) }
    }

    #[inline]
    pub fn warming(self, is_cold: Bool, settled: Bool) -> Self {
        Self { warming: self.warming.warming(is_cold, settled), ..self }
    }
}

/// What a run has found so far. Each instant means something only if the count or the margin beside it does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Findings {
    pub triggers: u64,
    pub violations: (u64, Time),
    pub undecided: (u64, Time),
    /// The lowest, or NULL.
    pub margin: (f64, Time),
    /// The longest time from a trigger to an answer that came in time.
    pub slowest: Span,
}

impl Findings {
    const NONE: Self = Self {
        triggers: 0,
        violations: (0, Time(0)),
        undecided: (0, Time(0)),
        margin: (f64::NAN, Time(0)),
        slowest: Span::ZERO,
    };
}

crate::state!(Findings: triggers, violations, undecided, margin, slowest);

/// The findings, for any thread to read.
pub struct Tally([SharedI64; 8]);

impl Tally {
    pub const fn new() -> Self {
        Self([const { zero() }; 8])
    }

    fn store(&self, Findings { triggers, violations, undecided, margin, slowest }: Findings) {
        let [triggers, failed, open] = [triggers, violations.0, undecided.0].map(|count| count as i64);
        let words = [
            violations.1.0,
            undecided.1.0,
            margin.1.0,
            Rank::of(margin.0).0,
            slowest.0,
            failed,
            open,
            triggers,
        ];
        self.0.iter().zip(words).for_each(|(cell, word)| cell.store(word, Relaxed));
    }

    pub fn findings(&self) -> Findings {
        let [first_failed, first_open, closest, margin, slowest, failed, open, triggers] =
            self.0.each_ref().map(|cell| cell.load(Relaxed));
        Findings {
            triggers: triggers as u64,
            violations: (failed as u64, Time(first_failed)),
            undecided: (open as u64, Time(first_open)),
            margin: (Rank(margin).margin(), Time(closest)),
            slowest: Span(slowest),
        }
    }
}

#[inline]
fn count((count, first): &mut (u64, Time), time: Time) {
    *first = if *count == 0 { time } else { *first };
    *count += 1;
}

pub struct Require<I, C, R> {
    check: C,
    violation: R,
    is_always: bool,
    warm_up: Option<WarmUp>,
    tally: &'static Tally,
    findings: Findings,
    /// Whether the trigger is true already, or under `always` whether a violation goes on.
    is_on: bool,
    /// Under `always`, whether a stretch without a verdict goes on.
    is_unknown: bool,
    /// The oldest trigger whose answer is yet to come, and will be in time.
    asked: Time,
    warming: WarmUpState,
    input: PhantomData<I>,
}

impl<I: Row, O: Row, C: Fn(Time, &I) -> Check, R: Fn(&I, f64) -> O> Require<I, C, R> {
    pub fn whenever(check: C, violation: R, warm_up: Option<WarmUp>, tally: &'static Tally) -> Self {
        // Its page is there before a real-time thread writes to it.
        tally.store(Findings::NONE);
        Self {
            check,
            violation,
            is_always: false,
            warm_up,
            tally,
            findings: Findings::NONE,
            is_on: false,
            is_unknown: false,
            asked: Time::NEVER,
            warming: WarmUpState::NEW,
            input: PhantomData,
        }
    }

    pub fn always(check: C, violation: R, warm_up: Option<WarmUp>, tally: &'static Tally) -> Self {
        Self { is_always: true, ..Self::whenever(check, violation, warm_up, tally) }
    }

    #[inline]
    fn note(&mut self, time: Time, margin: f64) {
        let (lowest, rank) = (Rank::of(self.findings.margin.0), Rank::of(margin));
        if rank != Rank::NULL && (rank < lowest || lowest == Rank::NULL) {
            self.findings.margin = (margin, time);
        }
        self.findings.triggers += 1;
    }

    #[inline]
    fn set_unknown(&mut self, time: Time, is_unknown: bool) {
        if is_unknown && !self.is_unknown {
            count(&mut self.findings.undecided, time);
        }
        self.is_unknown = is_unknown;
    }

    /// Returns whether the tuple begins a violation.
    #[inline]
    fn judge(&mut self, time: Time, Check { trigger, margin, .. }: Check) -> bool {
        let (was_on, verdict) = (self.is_on, holds(margin));
        let Some([calls, answers]) = trigger else {
            self.note(time, margin);
            self.set_unknown(time, verdict.is_none());
            self.is_on = verdict.map_or(was_on, |is_met| !is_met);
            return self.is_on && !was_on;
        };
        self.is_on = calls.unwrap_or(was_on);
        let is_trigger = self.is_on && !was_on;
        if is_trigger {
            self.note(time, margin);
            match verdict {
                Some(true) => self.asked = self.asked.min(time),
                Some(false) => {}
                None => count(&mut self.findings.undecided, time),
            }
        }
        if self.asked != Time::NEVER && answers == Some(true) {
            self.findings.slowest = self.findings.slowest.max(time - self.asked);
            self.asked = Time::NEVER;
        }
        is_trigger && verdict == Some(false)
    }

    #[inline]
    fn take(&mut self, start: Time, tuple: &Tuple<I>) -> Option<O> {
        let time = tuple.time;
        if tuple.is_gap() {
            (self.is_on, self.warming) = (false, WarmUpState::NEW);
            self.set_unknown(time, self.is_always);
            return None;
        }
        let mut check = (self.check)(time, &tuple.row);
        if let Some(warm_up) = &self.warm_up
            && self.warming.suppresses([start, time], &mut check.warming, warm_up)
            && check.warming.set.is_none()
        {
            return None;
        }
        let margin = if check.margin.is_finite() { check.margin } else { f64::NAN };
        self.judge(time, check).then(|| {
            count(&mut self.findings.violations, time);
            (self.violation)(&tuple.row, margin)
        })
    }
}

impl<I: Row, O: Row, C: Fn(Time, &I) -> Check, R: Fn(&I, f64) -> O> Operator for Require<I, C, R> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        output.set_start(input.start());
        while input.has_more() && output.has_room() {
            let mut taken = 0;
            for tuple in input.tuples() {
                taken += 1;
                if let Some(row) = self.take(input.start(), tuple) {
                    _ = output.push(Tuple::new(tuple.time, row));
                    break;
                }
            }
            input.consume(taken);
        }
        self.tally.store(self.findings);
        output.follow(input);
    }

    fn resume(&mut self, _: &mut Reader<I>) {
        self.tally.store(self.findings);
    }
}

crate::state!([I, C, R] Require<I, C, R>: findings, is_on, is_unknown, asked, warming);
