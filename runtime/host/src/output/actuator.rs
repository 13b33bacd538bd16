//! The step that writes outputs, from the real-time thread.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use qsc_core::ops::{Outcome, Port};
use qsc_core::ring::Reader;
use qsc_core::{Direction, Span, State, Tape, Time, Tuple, pass};
use qsc_formats::Encode;

use super::forward::due;
use super::{Guards, Setpoints, Which, safety};
use crate::plan::SinkPlan;
use crate::run::Run;
use crate::shared::Shared;
use crate::sink::measure;
use crate::stats::SinkStats;
use crate::task::{Moment, Step};

/// The outputs of one sink, where a write takes a bounded time.
pub trait Device: Send + Sync + 'static {
    /// `values` has one for each output, of which those that `which` includes are new. A real-time thread calls it,
    /// and so may a signal handler at the same time, so it never allocates or locks.
    ///
    /// `WouldBlock` says that the device takes nothing for now: the row is lost, and each turn offers the latest
    /// values again. Any other error ends the run.
    fn write(&self, values: &[f64], which: Which) -> io::Result<()>;

    /// Follows a `write` of safe `values` that no turn will repeat. If that has found no room, it may wait for some,
    /// for up to `patience`. A signal handler may call it.
    fn insist(&self, _values: &[f64], _patience: Span) {}
}

pub struct Actuator<T, D> {
    plan: &'static SinkPlan,
    shared: &'static Shared,
    stats: &'static SinkStats,
    device: Arc<D>,
    input: Reader<T>,
    setpoints: Setpoints,
    /// Whether the device has yet to take those.
    is_behind: bool,
    /// The last of the tuples that a replacement has answered for before it crashed. Only that one is written.
    repeated: Option<Tuple<T>>,
}

impl<T: Encode, D: Device> Actuator<T, D> {
    /// For a `device` whose outputs are safe, or are being handed over.
    pub(crate) fn new(
        shared: &'static Shared,
        index: usize,
        (device, setpoints): (Arc<D>, Setpoints),
        input: Reader<T>,
    ) -> Self {
        let (plan, stats) = (&shared.plan.sinks[index], &shared.sinks[index]);
        Self { plan, shared, stats, device, input, setpoints, is_behind: false, repeated: None }
    }

    /// Makes the outputs of the sink `index` safe: now, unless they are being handed over; on the way out; and before
    /// a hand-over to an executable that lacks the item of its connector.
    pub fn open(
        run: &mut Run,
        index: usize,
        (device, guards): (Arc<D>, Guards),
        input: Reader<T>,
    ) -> io::Result<Self> {
        let (shared, plan) = (run.shared, &run.shared.plan.sinks[index]);
        let item = plan.connector.item(shared.plan, plan.name).unwrap_or_default();
        let (released, safe) = (device.clone(), guards.safe_values());
        let release = move || {
            let _ = released.write(&safe, Which::All);
            released.insist(&safe, safety::REMOVAL_WAIT);
        };
        run.releases.push((item, Box::new(release)));
        safety::guard(device.clone(), guards);
        let mut actuator = Self::new(shared, index, (device, Setpoints::open(run, index, guards)), input);
        match run.takeover() {
            None => _ = actuator.write(Which::All)?,
            // They were made safe if the replacement, which has failed, lacked them.
            Some(takeover) => actuator.is_behind = takeover.handed.predecessor.is_err(),
        }
        Ok(actuator)
    }

    /// Has its first turn write all values, for a device that does not mind getting them twice.
    pub fn rewriting(self) -> Self {
        Self { is_behind: true, ..self }
    }

    /// Returns whether the device has taken the values.
    #[inline]
    fn write(&mut self, which: Which) -> io::Result<bool> {
        let which = if self.is_behind { Which::All } else { which };
        let result = safety::unless_leaving(|| self.device.write(self.setpoints.values(), which));
        self.is_behind = matches!(&result, Some(Err(error)) if error.kind() == ErrorKind::WouldBlock);
        result.filter(|_| !self.is_behind).unwrap_or(Ok(())).map(|()| !self.is_behind)
    }

    /// Writes the tuples up to `due`.
    fn work(&mut self, due: Time, now: Time) -> io::Result<()> {
        let stats = self.stats;
        self.repeated = stats.delivered.pass_over(&mut self.input).or(self.repeated);
        let is_past = self.input.progress() > stats.delivered.latest() || !stats.delivered.is_repeating();
        while let Some(tuple) = self.repeated.take_if(|_| is_past).or_else(|| self.input.pop_until(due)) {
            if !stats.delivered.is_repeating() {
                stats.delivered.note(&[tuple]);
            }
            let which = self.setpoints.take(&tuple, now);
            let is_needed = self.setpoints.guards.outputs.iter().any(|guard| which.includes(guard));
            if is_needed && !self.write(which).inspect_err(|_| stats.unwritten.add(1, 0))? {
                stats.unwritten.add(1, 0);
            } else if which == Which::All {
                stats.written.add(1, 0);
                stats.nulls.count(&[tuple]);
            }
        }
        let which = self.setpoints.watch(self.input.end().is_some(), now);
        which.or(self.is_behind.then_some(Which::All)).map_or(Ok(()), |which| self.write(which).map(drop))
    }
}

impl<T: Encode, D: Device> State for Actuator<T, D> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.input, self.setpoints.current);
        if tape.direction != Direction::Save
            && let Some(which) = self.setpoints.resume(tape.now)
        {
            tape.require(self.write(which).is_ok(), "its outputs cannot be written");
        }
    }
}

impl<T: Encode, D: Device> Step for Actuator<T, D> {
    fn step(&mut self, moment: Moment) -> Outcome {
        let starved = Port::begin(&mut self.input, moment.pace());
        let (oldest, origin) = (self.input.progress(), self.shared.origin(self.plan.epoch));
        let due = due(origin, moment, self.setpoints.guards.hold);
        if self.stats.fault.get().is_some() {
            self.stats.unwritten.add(self.input.discard() as u64, 0);
        } else if let Err(error) = self.work(due, origin + self.shared.elapsed_on(self.plan.clock)) {
            self.stats.fault.set(&error);
            self.setpoints.make_safe(Which::All);
            let _ = self.write(Which::All);
        }
        let handled = self.input.finish();
        if handled > 0 {
            measure(self.shared, self.plan, self.stats, oldest);
        }
        let (waiting, done) = (self.input.peek().is_some(), self.input.end().is_some());
        Outcome { moved: handled > 0, waiting, starved, done, handled, taken: handled, ..Outcome::default() }
    }
}
