//! The step that writes outputs, from the real-time thread.

use std::io;
use std::sync::Arc;

use super::inspection::{self, Objection};
use super::interface::{Driver, abi};
use super::{Kind, Line, Outputs, safety};
use crate::host::io::Field;
use crate::host::shared::{Shared, SinkStats};
use crate::host::turn::{Moment, Step};
use crate::host::{Encode, FieldWriter, SinkPlan, sink};
use crate::ops::{Outcome, Port};
use crate::ring::Reader;
use crate::state::{Direction, pass};
use crate::{Span, State, Tape, Time};

impl Line {
    fn write(&self, driver: &impl Driver, value: f64) -> io::Result<()> {
        let channel = &self.channel;
        if !channel.kind.is_analog() {
            let (first, bit) = channel.bit();
            let level = if value == 0.0 { 0 } else { bit };
            return driver.instruct(abi::INSN_BITS, channel.subdevice, first, &mut [bit, level]);
        }
        let [low, high] = channel.ends();
        let share = ((value - self.offset) / self.scale - low) / (high - low);
        let sample = ((share * f64::from(channel.maxdata)).round() as u32).min(channel.maxdata);
        driver.instruct(abi::INSN_WRITE, channel.subdevice, channel.packed(), &mut [sample])
    }
}

impl Outputs {
    /// Checks the board, and sets every line to its safe value.
    pub(super) fn secure(&self, driver: &impl Driver) -> Result<(), Objection> {
        let channels = || self.lines.iter().map(|line| &line.channel);
        inspection::board(driver, &self.board, channels())?;
        // Before a line becomes an output, so that it never shows a stale level; and after, for
        // the drivers that ignore a write to an input.
        self.make_safe(driver)?;
        for channel in channels().filter(|channel| channel.kind == Kind::DigitalIo) {
            driver.instruct(
                abi::INSN_CONFIG,
                channel.subdevice,
                channel.number,
                &mut [abi::INSN_CONFIG_DIO_OUTPUT],
            )?;
        }
        Ok(self.make_safe(driver)?)
    }

    /// Tries every line, even if one fails.
    pub(super) fn make_safe(&self, driver: &impl Driver) -> io::Result<()> {
        self.lines.iter().map(|line| line.write(driver, line.safe)).fold(Ok(()), Result::and)
    }
}

/// Writes the columns of one row that have a line.
struct Row<'a, D> {
    driver: &'a D,
    stats: &'a SinkStats,
    lines: &'a [Line],
    column: usize,
    result: io::Result<()>,
}

impl<D: Driver> FieldWriter for Row<'_, D> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if let [line, rest @ ..] = self.lines
            && line.column == self.column
        {
            let asked = field.to_sample();
            let value = if asked.is_nan() { line.safe } else { asked.clamp(line.limits[0], line.limits[1]) };
            self.stats.clamped.add(u64::from(!asked.is_nan() && value != asked), 0);
            self.result = std::mem::replace(&mut self.result, Ok(())).and(line.write(self.driver, value));
            self.lines = rest;
        }
        self.column += 1;
    }
}

pub struct Actuator<T, D> {
    plan: &'static SinkPlan,
    outputs: &'static Outputs,
    shared: &'static Shared,
    stats: &'static SinkStats,
    driver: Arc<D>,
    input: Reader<T>,
    /// The timestamp of the values that the lines have, unless they are safe.
    current: Option<Time>,
}

impl<T: Encode, D: Driver> Actuator<T, D> {
    /// The `outputs` have been secured.
    pub(super) fn new(
        shared: &'static Shared,
        index: usize,
        outputs: &'static Outputs,
        driver: Arc<D>,
        input: Reader<T>,
    ) -> Self {
        let (plan, stats) = (&shared.plan.sinks[index], &shared.sinks[index]);
        Self { plan, outputs, shared, stats, driver, input, current: None }
    }

    /// Writes the tuples up to `due`. A gap marker is a row of NULLs, which are safe.
    fn work(&mut self, due: Time, now: Time) -> io::Result<()> {
        let (driver, outputs) = (&*self.driver, self.outputs);
        while let Some(tuple) = self.input.pop_until(due) {
            // After a stall, the values that have piled up must not move a line that should be safe.
            if !tuple.is_gap() && now >= tuple.time + outputs.expiry {
                self.stats.stale.add(1, 0);
                continue;
            }
            let mut row = Row { driver, stats: self.stats, lines: outputs.lines, column: 0, result: Ok(()) };
            safety::unless_leaving(|| tuple.row.encode(&mut row));
            if row.result.is_err() {
                self.stats.unwritten.add(1, 0);
                return row.result;
            }
            self.stats.written.add(1, 0);
            self.stats.nulls.count(&[tuple]);
            self.current = (!tuple.is_gap()).then_some(tuple.time);
        }
        let has_expired = self.current.is_some_and(|time| now >= time + outputs.expiry);
        let has_ended = self.input.end().is_some();
        if (has_expired || has_ended) && self.current.take().is_some() {
            self.stats.timeouts.add(u64::from(!has_ended), 0);
            outputs.make_safe(driver)?;
        }
        Ok(())
    }
}

impl<T: Encode, D: Driver> State for Actuator<T, D> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.input, self.current);
        if tape.direction != Direction::Save && self.current.is_none() {
            tape.require(self.outputs.make_safe(&*self.driver).is_ok(), "its outputs cannot be written");
        }
    }
}

impl<T: Encode, D: Driver + Sync> Step for Actuator<T, D> {
    fn step(&mut self, moment: Moment) -> Outcome {
        let starved = Port::begin(&mut self.input, moment.pace());
        let (oldest, origin) = (self.input.progress(), self.shared.origin(self.plan.epoch));
        let release = origin + moment.elapsed().unwrap_or(Span::ZERO);
        let due = if self.outputs.hold == Span::ZERO { Time::NEVER } else { release - self.outputs.hold };
        if self.shared.is_watched() {
            self.stats.trace.take(self.input.tuples());
        }
        if self.stats.fault.get().is_some() {
            self.stats.unwritten.add(self.input.discard() as u64, 0);
        } else if let Err(error) = self.work(due, origin + self.shared.elapsed_on(self.plan.clock)) {
            self.stats.fault.set(&error);
            let _ = self.outputs.make_safe(&*self.driver);
        }
        let handled = self.input.finish();
        if handled > 0 {
            sink::measure(self.shared, self.plan, self.stats, oldest);
        }
        let (waiting, done) = (self.input.peek().is_some(), self.input.end().is_some());
        Outcome { moved: handled > 0, waiting, starved, done, handled, taken: handled, ..Outcome::default() }
    }
}
