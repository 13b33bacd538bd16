//! The real-time end: an operator that copies its lasting state for the thread of the file.

use qsc_core::ops::{Losses, Operator, Persist};
use qsc_core::ring::Writer;
use qsc_core::{Direction, Span, State, Tape, Time};

use super::exchange::Giver;
use super::stored;
use crate::sys;

/// The rows of a stream after one of its turns.
pub struct Rows {
    pub bytes: Box<[u8]>,
    pub length: usize,
    /// When they were copied, on the monotonic clock.
    pub copied: Time,
    /// Whether its input had begun, and whether that had ended.
    pub has_begun: bool,
    pub is_last: bool,
}

/// What a hand-over has brought, for a step that gets no state of its own from that.
pub struct Brought {
    pub rows: Vec<u8>,
    /// Whether the state that the step itself hands over has gone on from those rows.
    pub is_outdated: bool,
    /// Whether they are from the file, while the step has run without it.
    pub is_foreign: bool,
}

pub struct Persisted<O> {
    operator: O,
    giver: Option<Giver<Rows>>,
    /// The least time between two copies. `None` where only the last is wanted.
    spacing: Option<Span>,
    next_copy: Time,
    /// Whether the times in its state still count from 0, in place of the start of its input.
    is_early: bool,
    /// How far its input has come.
    now: Time,
    brought: Option<Brought>,
}

impl<O: Persist> Persisted<O> {
    pub(super) fn new(operator: O, giver: Option<Giver<Rows>>, spacing: Option<Span>) -> Self {
        Self {
            operator,
            giver,
            spacing,
            next_copy: Time::MIN,
            is_early: false,
            now: Time::MIN,
            brought: None,
        }
    }

    pub(super) fn load(&mut self, rows: &mut [u8]) -> Result<(), &'static str> {
        self.is_early = true;
        stored::load(rows, |tape| self.operator.pass_lasting(tape))
    }

    pub(super) fn bring(&mut self, brought: Brought) {
        self.brought = Some(brought);
    }

    fn copy(&mut self, copied: Time, is_last: bool) {
        let Some(giver) = &mut self.giver else { return };
        let now = if self.is_early { Time(0) } else { self.now };
        giver.give(|rows| {
            let mut tape = Tape::new(Direction::Save, &mut rows.bytes, now);
            self.operator.pass_lasting(&mut tape);
            let length = tape.finish().unwrap_or(usize::MAX);
            (rows.length, rows.copied, rows.has_begun, rows.is_last) =
                (length, copied, !self.is_early, is_last);
        });
    }
}

impl<O: Persist> Operator for Persisted<O> {
    type Input = O::Input;
    type Output = O::Output;
    const HAS_CLOCK: bool = O::HAS_CLOCK;

    fn run(&mut self, input: &mut O::Input, output: &mut Writer<O::Output>) {
        let start = O::start(input);
        if start != Time::NEVER {
            self.now = self.now.max(start);
            if std::mem::take(&mut self.is_early) {
                self.operator.begin(start);
            }
        }
        self.operator.run(input, output);
        // An input that has ended may promise that nothing ever follows, which is no time that has passed.
        if output.progress().0 < Time::LIMIT {
            self.now = self.now.max(output.progress());
        }
        if output.is_closed() {
            self.copy(sys::now(), true);
        } else if let Some(spacing) = self.spacing
            && let now = sys::now()
            && now >= self.next_copy
        {
            self.next_copy = now + spacing;
            self.copy(now, false);
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        self.operator.losses()
    }

    fn resume(&mut self, input: &mut O::Input) {
        self.operator.resume(input);
    }
}

/// It has the bytes of its operator, so a hand-over can add `persist` or remove it.
impl<O: Persist> State for Persisted<O> {
    fn pass(&mut self, tape: &mut Tape) {
        self.operator.pass(tape);
        if tape.direction == Direction::Save {
            // One that has had no turn since the last hand-over is as the writer has it.
            if self.is_early || self.now != Time::MIN {
                self.copy(sys::now(), false);
            }
            return;
        }
        let Some(Brought { mut rows, is_outdated, is_foreign }) = self.brought.take() else { return };
        // A backfill knows only as much as the history has.
        let has_own = tape.is_loading() && !tape.is_backfilled;
        let both = "it has run without `persist`, and has a stored state too; move that file away, or restart the plan \
                    to go on from it";
        if tape.require(!(has_own && is_foreign), both)
            && !(has_own && is_outdated)
            && let Err(why) = self.load(&mut rows)
        {
            tape.require(false, why);
        }
    }
}
