//! The sync-join in the simulator: it moves to the earliest instant at which an input calls for a row, and waits
//! until the progress of every input has passed it.

use super::{JoinMode, Merge, Part, SignalModel};
use crate::operators::prelude::*;

pub struct JoinModel {
    mode: JoinMode,
    lead_reach: Span,
    pairing: Span,
    sides: Vec<Side>,
    had_row: bool,
}

struct Side {
    role: Role,
    anchors: bool,
    /// The time of a tuple that has been taken, and that the join has yet to act on.
    due: Option<Time>,
    /// Whether the lead's latest tuple is a sample, or whether the steps beside events hold.
    is_defined: bool,
}

enum Role {
    Lead,
    Events { with_steps: bool },
    Partner(SignalModel),
}

/// The state of all sides at one instant.
#[derive(Default)]
struct Survey {
    lead_due: bool,
    lead_defined: bool,
    /// The lead has nothing further before this, and whether a tuple stands there.
    lead_next: Option<(Time, bool)>,
    has_events: bool,
    event_due: bool,
    any_defined: bool,
    any_undefined: bool,
}

fn has_event(input: &Reader, limit: Time) -> bool {
    input.offer().is_some_and(|tuple| tuple.time < limit && !tuple.is_gap)
}

impl Side {
    fn anchor(&self, input: &Reader) -> Time {
        match &self.role {
            _ if !self.anchors => Time::NEVER,
            Role::Partner(signal) => self.due.unwrap_or(signal.next_change(input)),
            Role::Lead | Role::Events { .. } => self.due.unwrap_or(input.progress()),
        }
    }

    /// Reads up to `time`. Returns whether its state there is final.
    fn settle(&mut self, time: Time, input: &mut Reader) -> bool {
        match &mut self.role {
            Role::Lead => {
                if self.due.is_none()
                    && let Some(tuple) = input.pop_until(time)
                {
                    (self.due, self.is_defined) = (Some(tuple.time), !tuple.is_gap);
                }
                self.due.is_some() || input.progress() > time
            }
            Role::Events { .. } => {
                while input.peek().is_some_and(|tuple| tuple.is_gap) && input.pop_until(time).is_some() {
                    (self.due, self.is_defined) = (Some(time), false);
                }
                input.progress() > time || has_event(input, time.next())
            }
            Role::Partner(signal) => {
                let before = signal.passed;
                let is_settled = signal.seek(time, input);
                if signal.passed != before {
                    self.due = Some(time);
                }
                is_settled
            }
        }
    }

    fn report(&self, time: Time, input: &Reader, survey: &mut Survey) {
        let is_defined = match &self.role {
            Role::Lead => {
                (survey.lead_due, survey.lead_defined) = (self.due.is_some(), self.is_defined);
                survey.lead_next = Some((input.progress(), input.peek().is_some()));
                self.is_defined
            }
            Role::Events { .. } => {
                survey.has_events = true;
                survey.event_due |= has_event(input, time.next());
                survey.any_defined |= self.is_defined;
                return;
            }
            Role::Partner(signal) => signal.is_defined(time, input),
        };
        survey.any_defined |= is_defined;
        survey.any_undefined |= !is_defined;
    }
}

impl JoinModel {
    pub fn of(setting: &Setting, merge: &Merge) -> Model {
        let side = |(port, part): (usize, &Part)| {
            let role = match part {
                Part::Lead => Role::Lead,
                &Part::Events { with_steps } => Role::Events { with_steps },
                Part::Partner { reading, .. } => {
                    Role::Partner(SignalModel::new(reading, setting.input(port)))
                }
            };
            Side { role, anchors: part.anchors(), due: None, is_defined: false }
        };
        let sides = merge.parts.iter().enumerate().map(side).collect();
        let &Merge { mode, lead_reach, pairing, .. } = merge;
        let mut model = Self { mode, lead_reach, pairing, sides, had_row: false };
        Box::new(move |_, inputs, output| model.run(inputs, output))
    }

    /// The instant before which events join the row at `time`. `None` while it is unknown.
    fn event_limit(&self, time: Time, survey: &Survey) -> Option<Time> {
        let reach = match (survey.lead_due && survey.lead_defined, survey.event_due) {
            (true, _) => self.lead_reach,
            (false, true) => self.pairing,
            (false, false) => Span::ZERO,
        };
        let (lead_next, is_tuple) = survey.lead_next.unwrap_or((Time::NEVER, true));
        (reach == Span::ZERO || lead_next >= time + reach || is_tuple)
            .then(|| (time + reach).min(lead_next).max(time.next()))
    }

    /// Whether every stream of events has one before `limit`. `None` while that is unknown.
    fn gather(&self, limit: Time, inputs: &[Reader]) -> Option<bool> {
        let mut events =
            self.sides.iter().zip(inputs).filter(|(side, _)| matches!(side.role, Role::Events { .. }));
        events.try_fold(true, |all, (_, input)| {
            (input.offer().is_some() || input.progress() >= limit).then(|| all && has_event(input, limit))
        })
    }

    /// Decides the instant `time`. `None` if it has to wait.
    fn decide(&mut self, time: Time, inputs: &mut [Reader], output: &mut Writer) -> Option<()> {
        let sides = self.sides.iter_mut().zip(&mut *inputs);
        (sides.map(|(side, input)| side.settle(time, input)).filter(|settled| !settled).count() == 0)
            .then_some(())?;
        let mut survey = Survey::default();
        self.sides.iter().zip(&*inputs).for_each(|(side, input)| side.report(time, input, &mut survey));
        let limit = self.event_limit(time, &survey)?;
        let all_events = self.gather(limit, inputs)?;
        let (is_due, has_row) = match self.mode {
            JoinMode::Inner if survey.has_events => (all_events && !survey.any_undefined, true),
            JoinMode::Inner => (true, !survey.any_undefined),
            JoinMode::Outer => (
                survey.lead_due || survey.event_due || !survey.lead_defined,
                survey.any_defined || survey.event_due,
            ),
        };
        if is_due && (has_row || self.had_row) {
            output.push(Tuple { is_gap: !has_row, ..Tuple::row(time) }).then_some(())?;
            self.had_row = has_row;
        }
        let limit = if self.mode == JoinMode::Inner && !all_events { time.next() } else { limit };
        for (side, input) in self.sides.iter_mut().zip(inputs) {
            side.due = None;
            if let Role::Events { with_steps } = side.role
                && has_event(input, limit)
            {
                input.pop();
                side.is_defined = with_steps;
            }
        }
        Some(())
    }
    fn run(&mut self, inputs: &mut [Reader], output: &mut Writer) {
        let time = loop {
            let anchors = self.sides.iter().zip(&*inputs).map(|(side, input)| side.anchor(input));
            let time = anchors.fold(Time::NEVER, Time::min);
            if self.decide(time, inputs, output).is_none() {
                break time;
            }
        };
        if time != Time::MIN {
            let anchoring = self.sides.iter().zip(&*inputs).filter(|(side, _)| side.anchors);
            output.start = anchoring.map(|(_, input)| input.start).fold(Time::NEVER, Time::min);
        }
        output.advance(time);
    }
}
