//! A sink: the requests of each row.

use std::sync::{Arc, Mutex};

use qsc_core::ring::Reader;
use qsc_core::{Span, State, Tape, Time};
use qsc_formats::Encode;

use super::bus::{Bus, Job};
use super::report::{Failure, UnitStats};
use super::{Output, Sink};
use crate::console;
use crate::link::{LinkStats, TICK};
use crate::output::Setpoints;
use crate::plan::Connector;
use crate::run::Run;
use crate::sink::{OrStandIn, stand_in};
use crate::sys::{self, locked};
use crate::task::Queue;
use crate::wire::{Courier, Outbox, SinkStep, Tally, describe_sink, dispatch};

/// The requests of a message, each of which follows a byte with its length.
pub(super) fn requests(mut message: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = *message.split_off_first()?;
        message.split_off(..length.into())
    })
}

impl Sink {
    /// The requests that give the outputs these `values`.
    pub(super) fn message(&self, values: &[f64]) -> Vec<u8> {
        let mut words = vec![[0; 2]; self.writes.iter().map(|write| usize::from(write.count)).sum()];
        for (Output { column, scale, offset }, value) in self.outputs.iter().zip(values) {
            let bytes = words[column.place..][..column.raw.registers().into()].as_flattened_mut();
            column.raw.encode(column.order, (value - offset) / scale, bytes);
        }
        let (mut rest, mut message) = (&words[..], Vec::new());
        for write in self.writes {
            let (words, start) = (rest.split_off(..write.count.into()).unwrap_or_default(), message.len());
            let packed = |eight: &[[u8; 2]]| eight.iter().rfold(0, |byte, word| byte << 1 | word[1]);
            let data =
                if write.table.has_bits() { words.chunks(8).map(packed).collect() } else { words.concat() };
            message.push(0);
            write.table.write((write.first, write.count), write.is_single, &data, &mut message);
            message[start] = (message.len() - start - 1) as u8;
        }
        message
    }

    /// Writes to its unit, unless a file is in its place.
    pub fn open<T: Encode>(
        &'static self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<SinkStep<T>, console::Failure> {
        if !run.options.reaches_out(index) {
            return Ok(OrStandIn::StandIn(stand_in(run, index, queue, input)));
        }
        let (shared, name) = (run.shared, run.shared.plan.sinks[index].name);
        let bus = Bus::open(run, &self.unit, &format!("the sink `{name}`"), None)?;
        let (stats, tally) = (UnitStats::new(self.unit.id), Tally::new());
        let describe = move |link: &_, status: &mut _| {
            // The `timeouts` of a sink are those of its values.
            stats.describe(name, "unanswered", status);
            describe_sink(name, link, tally, status);
        };
        let link = LinkStats::of_sink(run, index, bus.wire.name.clone(), Box::new(describe));
        stats.link.get_or_init(|| link);
        let outbox = self.pacing.outbox((shared, index), (link, tally), true);
        let job =
            &*Box::leak(Box::new(Mutex::new(Writing { outbox, period: self.period, was_refused: false })));
        bus.join(self.item(shared.plan, name).unwrap_or_default(), self.unit, stats, job);
        let courier = Writer { sink: self, bus, stats, job };
        Ok(dispatch(run, (index, self.pacing, Some(self.guards)), (courier, outbox), queue, input))
    }
}

struct Writing {
    outbox: &'static Mutex<Outbox>,
    period: Span,
    /// Whether the unit has refused a request of the message that is under way. It is still sent the others.
    was_refused: bool,
}

impl Job for Writing {
    fn due(&mut self) -> Option<(Time, Time)> {
        let outbox = locked(self.outbox);
        outbox.first().map(|(message, from)| (from, message.queued.max(from) + self.period))
    }

    fn request(&mut self, now: Time) -> Option<Vec<u8>> {
        let mut outbox = locked(self.outbox);
        self.was_refused &= outbox.done > 0;
        requests(outbox.begin(now)?).next().map(Into::into)
    }

    fn take(&mut self, outcome: Result<&[u8], Failure>, now: Time) -> bool {
        let mut outbox = locked(self.outbox);
        let Some(rest @ &[length, ..]) = outbox.under_way() else { return true };
        let (length, rest) = (1 + usize::from(length), rest.len());
        self.was_refused |= outcome.is_err();
        match outcome.is_err_and(Failure::is_absence) || self.was_refused && length == rest {
            true => outbox.fail(now),
            false => outbox.advance(length),
        }
        true
    }

    fn interrupt(&mut self, _now: Time) {}

    fn restart(&mut self) {
        locked(self.outbox).restart();
    }
}

struct Writer {
    sink: &'static Sink,
    bus: &'static Bus,
    stats: &'static UnitStats,
    job: &'static Mutex<Writing>,
}

impl State for Writer {
    fn pass(&mut self, tape: &mut Tape) {
        self.bus.pass(tape);
        locked(self.job).was_refused.pass(tape);
        self.stats.pass(tape);
    }
}

impl<T: Encode> Courier<T> for Writer {
    const IS_STREAM: bool = false;

    fn encode(&mut self, _time: Time, _row: T, setpoints: Option<&Setpoints>) -> Vec<u8> {
        self.sink.message(setpoints.map_or(&[], Setpoints::values))
    }

    fn send(&mut self, _time: Time) -> bool {
        let (next, is_busy) = self.bus.drive(true);
        let waits = is_busy || next < sys::now() + TICK;
        if waits {
            self.bus.wait(next, TICK);
        }
        waits
    }

    fn settle(&mut self) {
        self.bus.settle();
    }

    fn last_word(&self) -> Arc<dyn Fn() -> bool + Send + Sync> {
        let (bus, unit, message) =
            (self.bus, &self.sink.unit, self.sink.message(&self.sink.guards.safe_values()));
        // Each request has two chances, whatever becomes of the others.
        let ask = move |request: &[u8]| bus.ask_at_once(unit, request) || bus.ask_at_once(unit, request);
        Arc::new(move || requests(&message).filter(|request| !ask(request)).count() == 0)
    }
}
