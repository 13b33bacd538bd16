//! A sink that sends a line or a record for each row.

use std::io::Read;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qsc_core::ring::Reader;
use qsc_core::{Direction, Span, State, Tape, Time, Tuple};
use qsc_formats::Encode;
use qsc_formats::message::{Pack, Packing};

use super::{Courier, Endpoint, Outbox, Pacing, SinkStep, Tally, Use, Wire, describe_sink, dispatch};
use crate::console::Failure;
use crate::link::{Encoding, LinkStats, TICK, socket_item};
use crate::output::safety::{self, LAST_WAIT};
use crate::output::{Guarded, Guards, Setpoints};
use crate::plan::{Connector, Medium, Plan};
use crate::run::Run;
use crate::sink::{OrStandIn, stand_in};
use crate::sys::{self, locked};
use crate::task::Queue;

/// The most bytes of one write.
const BATCH: usize = 32 << 10;
/// How much a port is given ahead. What waits there can neither expire nor make way for safe values.
const AHEAD: Span = Span(20_000_000);

pub struct Sink {
    pub endpoint: &'static dyn Endpoint,
    pub pacing: Pacing,
    /// `None` unless it drives outputs.
    pub guards: Option<Guards>,
    /// The name of its format.
    pub format: &'static str,
    pub encoding: Encoding,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        let is_device = self.guards.is_some() || self.endpoint.byte_time().is_some();
        if is_device { Medium::Device } else { Medium::Network }
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let columns = plan.sinks.iter().find(|sink| sink.name == name)?.columns;
        let outputs =
            self.guards.map(|guards| Vec::from_iter(guards.outputs.iter().map(|guard| guard.column)));
        let settings = format!("{} {columns:?} {outputs:?}", self.format);
        Some(socket_item(false, name, &self.endpoint.name(plan).ok()?, &settings))
    }
}

impl Sink {
    /// Sends messages in the format `F`, unless a file is in its place.
    pub fn open<F: Pack, T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<SinkStep<T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(OrStandIn::StandIn(stand_in(run, index, queue, input)));
        }
        let (shared, name) = (run.shared, run.shared.plan.sinks[index].name);
        let wanted = (Use { reads: false, writes: true }, &*format!("the sink `{name}`"));
        let (wire, tally) = (Wire::open(run, self.endpoint, wanted, None)?, Tally::new());
        let describe = move |link: &_, status: &mut _| describe_sink(name, link, tally, status);
        let link = LinkStats::of_sink(run, index, wire.name.clone(), Box::new(describe));
        wire.serve(link);
        let outbox = self.pacing.outbox((shared, index), (link, tally), self.guards.is_some());
        let farewell = self.guards.map(|guards| {
            // Safe values that are never sent take no number of a series.
            let packing = self.encoding.packing(shared.plan, index, Box::leak(Box::default()));
            Farewell { guards, packing, message: Arc::default() }
        });
        let packing = self.encoding.packing(shared.plan, index, link);
        let (connection, batch, format) = (wire.current(), Vec::new(), PhantomData);
        let mut sender =
            Sender::<F> { wire, outbox, packing, farewell, connection, busy_until: Time::MIN, batch, format };
        sender.renew_farewell::<T>(sys::unix_time());
        Ok(dispatch(run, (index, self.pacing, self.guards), (sender, outbox), queue, input))
    }
}

/// The message with the safe values, which is kept ready for a signal handler.
struct Farewell {
    guards: Guards,
    packing: Packing,
    message: Arc<Mutex<Vec<u8>>>,
}

struct Sender<F> {
    wire: &'static Wire,
    outbox: &'static Mutex<Outbox>,
    packing: Packing,
    farewell: Option<Farewell>,
    /// The connection that the outbox has been sending on.
    connection: Option<u64>,
    /// When a port will have sent all that it was given.
    busy_until: Time,
    batch: Vec<u8>,
    format: PhantomData<fn() -> F>,
}

impl<F: Pack> Sender<F> {
    fn renew_farewell<T: Encode>(&mut self, time: Time) {
        if let Some(Farewell { guards, packing, message }) = &mut self.farewell {
            let mut bytes = Vec::new();
            F::pack(packing, &Tuple::new(time, Guarded::<T>::safe(guards)), &mut bytes);
            // The old one is freed once the lock is let go.
            std::mem::swap(&mut bytes, &mut locked(message));
        }
    }

    /// Returns whether the wire has had no room.
    fn write(&mut self, connection: u64) -> bool {
        let (mut outbox, has_outputs) = (locked(self.outbox), self.farewell.is_some());
        let byte_time = self.wire.endpoint.byte_time().filter(|_| has_outputs).unwrap_or_default();
        while let now = sys::now()
            && self.busy_until <= now + AHEAD
            && let Some(first) = outbox.begin(now)
        {
            self.batch.clear();
            self.batch.extend_from_slice(first);
            for bytes in outbox.others().take_while(|_| !has_outputs) {
                if self.batch.len() >= BATCH {
                    break;
                }
                self.batch.extend_from_slice(bytes);
            }
            let length = self.wire.write(connection, &self.batch);
            outbox.advance(length);
            self.busy_until = self.busy_until.max(now) + Span(byte_time.0 * length as i64);
            if length < self.batch.len() {
                return true;
            }
        }
        false
    }
}

impl<F> State for Sender<F> {
    fn pass(&mut self, tape: &mut Tape) {
        let mut identity = if self.connection == self.wire.current() { self.wire.identity() } else { 0 };
        qsc_core::pass!(tape, identity, self.busy_until);
        if tape.direction == Direction::Load && !(self.wire.goes_on && identity == self.wire.identity()) {
            self.connection = None;
        }
    }
}

/// For a signal handler, whose own thread may have the lock.
fn lock_soon<P>(mutex: &Mutex<P>) -> Option<std::sync::MutexGuard<'_, P>> {
    (0..100).find_map(|_| mutex.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(1))).ok())
}

impl<T: Encode, F: Pack> Courier<T> for Sender<F> {
    const IS_STREAM: bool = true;

    fn encode(&mut self, time: Time, row: T, setpoints: Option<&Setpoints>) -> Vec<u8> {
        let mut bytes = Vec::new();
        match setpoints {
            Some(setpoints) => {
                F::pack(&mut self.packing, &Tuple::new(time, setpoints.guarded(row)), &mut bytes)
            }
            None => F::pack(&mut self.packing, &Tuple::new(time, row), &mut bytes),
        }
        bytes
    }

    fn send(&mut self, time: Time) -> bool {
        self.renew_farewell::<T>(time);
        // It is by reading that a wire is found to have broken.
        if let Some(connection) = self.wire.current().filter(|_| !self.wire.has_reader()) {
            for _ in (0..64).take_while(|_| self.wire.read(connection, &mut [0; 4096]) > 0) {}
        }
        let connection = self.wire.connection();
        if std::mem::replace(&mut self.connection, connection) != connection {
            locked(self.outbox).restart();
        }
        let is_full = connection.and_then(|connection| safety::unless_leaving(|| self.write(connection)));
        // A wire that has broken seems to have room.
        let file =
            self.wire.file().filter(|file| is_full == Some(true) && !sys::is_writable(file, Span::ZERO));
        file.map(|file| sys::is_writable(file, TICK)).is_some()
    }

    fn settle(&mut self) {}

    fn last_word(&self) -> Arc<dyn Fn() -> bool + Send + Sync> {
        let (wire, outbox) = (self.wire, self.outbox);
        let message = self.farewell.as_ref().map(|farewell| farewell.message.clone()).unwrap_or_default();
        let first = locked(&message).clone();
        Arc::new(move || {
            // Safe values in the middle of a line would be read as other numbers.
            let mut outbox = lock_soon(outbox);
            let rest = outbox.as_ref().filter(|outbox| outbox.done > 0).and_then(|outbox| outbox.under_way());
            let is_between_lines = wire.write_all(rest.unwrap_or_default(), LAST_WAIT);
            if let Some(outbox) = outbox.as_mut().filter(|_| is_between_lines) {
                outbox.done = 0;
            }
            let message = lock_soon(&message);
            let is_sent = is_between_lines && wire.write_all(message.as_deref().unwrap_or(&first), LAST_WAIT);
            // To close a connection with unread bytes would reset it, and could take the message along.
            if let Some(mut file) = wire.file().filter(|_| safety::is_leaving()) {
                for _ in (0..1024).take_while(|_| file.read(&mut [0; 256]).is_ok_and(|length| length > 0)) {}
            }
            is_sent
        })
    }
}
