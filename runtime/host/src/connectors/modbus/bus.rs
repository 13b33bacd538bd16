//! The requests of all sources and sinks on one line or to one server, one at a time.
//!
//! It has no thread. Those of its sources and sinks each `drive` it, and none of them waits while it has the lock.
//! The request with the earliest deadline goes first, as admission assumes.

use std::fs::File;
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use qsc_core::{Direction, Span, Tape, Time, pass};
use qsc_formats::modbus::{Answer, Exchange, LONGEST, NotModbus, RTU_OVERHEAD, silence};

use super::Unit;
use super::report::{Failure, UnitStats};
use crate::console;
use crate::link::TICK;
use crate::output::safety;
use crate::run::Run;
use crate::sys::{self, locked};
use crate::task::uncontained;
use crate::wire::{Use, Wire};

/// The default `response_timeout`, and that of the only unit of a server, which keeps no other waiting.
const TIMEOUT: Span = Span(250_000_000);
const LONE_TIMEOUT: Span = Span(1_000_000_000);
/// A unit that has failed so often in a row is dead. It is then left alone for so many times as long as it has kept
/// the line, for each dead unit, so that together they take a tenth of the time.
const DEAD: u32 = 2;
const REST: i64 = 9;
/// A connection on which every unit has failed so often is made anew.
const STUCK: u32 = 3;
/// A pause this long is the end of what a unit sends, whatever a driver keeps back.
const QUIET: Span = Span(20_000_000);

/// What a source or sink asks of its unit.
pub trait Job: Send {
    /// From when on it has a request, and by when that should be done.
    fn due(&mut self) -> Option<(Time, Time)>;

    /// The request that is due or under way.
    fn request(&mut self, now: Time) -> Option<Vec<u8>>;

    /// The outcome of that. Returns false for a refusal that is no fault, since it has other requests for that case.
    fn take(&mut self, outcome: Result<&[u8], Failure>, now: Time) -> bool;

    /// Its unit cannot be reached for now.
    fn interrupt(&mut self, now: Time);

    /// Its unit can be reached again, and may have lost what it was told.
    fn restart(&mut self);
}

struct Member {
    /// By which two executables know it.
    item: String,
    unit: Unit,
    stats: &'static UnitStats,
    job: &'static Mutex<dyn Job>,
}

#[derive(Clone, Copy, Default)]
struct Health {
    /// How often in a row it has not answered.
    failures: u32,
    rests_until: Time,
}

qsc_core::state!(Health: failures, rests_until);

/// The request that is under way.
#[derive(Default)]
struct Pending {
    item: String,
    unit: u8,
    request: Vec<u8>,
    sent: Time,
    deadline: Time,
    /// Whether any byte has come since.
    has_heard: bool,
}

qsc_core::state!(Pending: item, unit, request, sent, deadline, has_heard);

struct Client {
    members: Vec<Member>,
    /// By unit.
    health: [Health; 256],
    connection: Option<u64>,
    pending: Option<Pending>,
    received: Vec<u8>,
    transaction: u32,
    /// On a line: when it will have been silent for long enough, and when a request stops waiting for that.
    quiet_at: Time,
    impatient_at: Time,
}

pub struct Bus {
    pub wire: &'static Wire,
    /// `None` on TCP.
    byte_time: Option<Span>,
    /// The deadline of the request that is under way, for a signal handler.
    busy_until: AtomicI64,
    client: Mutex<Client>,
}

static BUSES: Mutex<Vec<&'static Bus>> = Mutex::new(Vec::new());

impl Bus {
    /// That of `unit`. `whom` and `spare` are as for a wire.
    pub fn open(
        run: &mut Run,
        unit: &Unit,
        whom: &str,
        spare: Option<File>,
    ) -> Result<&'static Self, console::Failure> {
        let (name, byte_time) = (unit.endpoint.name(run.shared.plan).ok(), unit.endpoint.byte_time());
        let is_meant = |bus: &&Self| Some(&bus.wire.name) == name.as_ref() && bus.byte_time == byte_time;
        if let Some(bus) = locked(&BUSES).iter().copied().find(is_meant) {
            return Ok(bus);
        }
        let bus =
            Self::new(Wire::open(run, unit.endpoint, (Use { reads: true, writes: true }, whom), spare)?);
        locked(&BUSES).push(bus);
        Ok(bus)
    }

    pub fn new(wire: &'static Wire) -> &'static Self {
        let (now, byte_time) = (sys::now(), wire.endpoint.byte_time());
        // Unless it learns more, the answer to a request of the executable before may be under way.
        let quiet_at = if wire.goes_on && byte_time.is_some() { now + TIMEOUT } else { Time::MIN };
        let client = Client {
            members: Vec::new(),
            health: [Health::default(); 256],
            connection: wire.current(),
            pending: None,
            received: Vec::new(),
            transaction: if wire.goes_on { now.0 as u32 } else { 0 },
            quiet_at,
            impatient_at: Time::NEVER,
        };
        Box::leak(Box::new(Self {
            wire,
            byte_time,
            busy_until: AtomicI64::new(0),
            client: Mutex::new(client),
        }))
    }

    pub fn join(&self, item: String, unit: Unit, stats: &'static UnitStats, job: &'static Mutex<dyn Job>) {
        self.wire.serve(stats.link());
        locked(&self.client).members.push(Member { item, unit, stats, job });
    }

    /// Does what is due, but begins no request unless it `may_begin`. Returns when it has more to do, and whether
    /// a request is under way.
    pub fn drive(&self, may_begin: bool) -> (Time, bool) {
        let drive = || {
            let mut client = locked(&self.client);
            let next = client.drive(self, may_begin);
            self.busy_until.store(client.pending.as_ref().map_or(0, |pending| pending.deadline.0), SeqCst);
            (next, client.pending.is_some())
        };
        // Its other members would wait for the lock for good.
        uncontained(|| safety::unless_leaving(drive)).unwrap_or((Time::NEVER, false))
    }

    /// Waits for an answer or for `next`, and at most for `timeout`.
    pub fn wait(&self, next: Time, timeout: Span) {
        self.wire.wait(timeout.min(TICK).min(next - sys::now()));
    }

    /// Waits until no request is under way.
    pub fn settle(&self) {
        while let (next, true) = self.drive(false) {
            self.wait(next, TICK);
        }
    }

    /// Each of its members saves all of it, since the next executable may have any of them.
    pub fn pass(&self, tape: &mut Tape) {
        let client = &mut *locked(&self.client);
        let mut identity = if client.connection == self.wire.current() { self.wire.identity() } else { 0 };
        pass!(
            tape,
            identity,
            client.health,
            client.pending,
            client.received,
            client.transaction,
            client.quiet_at
        );
        if tape.direction == Direction::Load && !(self.wire.goes_on && identity == self.wire.identity()) {
            client.connection = Some(u64::MAX);
        }
    }

    /// The time of a request and its answer on the line.
    fn frames(&self, exchange: &Exchange) -> Span {
        let bytes = exchange.request.len() + exchange.answer_length() + 2 * RTU_OVERHEAD;
        Span(self.byte_time.unwrap_or_default().0 * bytes as i64)
    }

    /// Sends `request` while nothing drives the bus, and returns whether it was carried out. It waits for the answer,
    /// and does only what a signal handler may.
    pub fn ask_at_once(&self, unit: &Unit, request: &[u8]) -> bool {
        let Some(mut file) = self.wire.file() else { return false };
        let (timeout, mut buffer) = (unit.response_timeout.unwrap_or(TIMEOUT), [0; LONGEST]);
        // First the answer that is under way has to end.
        let quiet = self.byte_time.map_or(Span::ZERO, silence);
        let busy_until = Time(self.busy_until.swap(0, SeqCst));
        let (mut patience, latest) =
            (quiet.max(busy_until - sys::now()), busy_until.max(sys::now()) + timeout);
        while sys::now() < latest && sys::is_readable(file, patience) {
            if !file.read(&mut buffer).is_ok_and(|length| length > 0) {
                return false;
            }
            patience = quiet.max(QUIET);
        }
        let transaction = self.byte_time.is_none().then(|| sys::now().0 as u16);
        let exchange = Exchange { unit: unit.id, transaction, request };
        if !self.wire.write_all(exchange.frame(&mut buffer), timeout) {
            return false;
        }
        let (deadline, mut length) = (sys::now() + self.frames(&exchange) + timeout, 0);
        while sys::now() < deadline {
            if !sys::is_readable(file, deadline - sys::now()) {
                continue;
            }
            let Ok(more @ 1..) = file.read(&mut buffer[length..]) else { break };
            length += more;
            match exchange.find(&buffer[..length]) {
                Ok((used, None)) => {
                    buffer.copy_within(used..length, 0);
                    length -= used;
                }
                Ok((_, answer)) => {
                    std::thread::sleep(Duration::from_nanos(quiet.0 as u64));
                    return matches!(answer, Some(Answer::Data(_)));
                }
                Err(NotModbus) => break,
            }
        }
        false
    }
}

impl Client {
    fn drive(&mut self, bus: &Bus, may_begin: bool) -> Time {
        let (connection, now) = (bus.wire.connection(), sys::now());
        let was = std::mem::replace(&mut self.connection, connection);
        if was != connection {
            (self.pending, self.health) = (None, [Health::default(); 256]);
            self.received.clear();
            for mut job in self.members.iter().map(|member| locked(member.job)) {
                job.interrupt(now);
                job.restart();
            }
        }
        let Some(connection) = connection else { return Time::NEVER };
        self.receive(bus, connection);
        if self.pending.is_some() {
            self.conclude(bus, connection);
        }
        match &self.pending {
            _ if bus.wire.current() != Some(connection) => Time::MIN,
            Some(pending) => pending.deadline,
            None if may_begin => self.begin(bus, connection),
            None => Time::NEVER,
        }
    }

    fn receive(&mut self, bus: &Bus, connection: u64) {
        let mut buffer = [0; 4 * LONGEST];
        let length = bus.wire.read(connection, &mut buffer);
        if length == 0 {
            return;
        }
        self.received.extend_from_slice(&buffer[..length]);
        self.pending.iter_mut().for_each(|pending| pending.has_heard = true);
        if let Some(byte_time) = bus.byte_time {
            let now = sys::now();
            // What goes on for longer than any frame is noise.
            if now >= self.quiet_at {
                self.impatient_at = now + Span(2 * LONGEST as i64 * byte_time.0) + TIMEOUT;
            }
            self.quiet_at = self.quiet_at.max(now + silence(byte_time));
            if self.pending.is_none() {
                self.received.clear();
            }
        } else if self.received.len() > 64 * LONGEST {
            bus.wire.close(
                connection,
                "it sends what was not asked for; check that `address` is a Modbus server",
            );
        }
    }

    /// Ends the request that is under way, if it has its answer or its time is up.
    fn conclude(&mut self, bus: &Bus, connection: u64) {
        let (Some(pending), mut received, now) =
            (self.pending.take(), std::mem::take(&mut self.received), sys::now())
        else {
            return;
        };
        let transaction = bus.byte_time.is_none().then_some(self.transaction as u16);
        let exchange = Exchange { unit: pending.unit, transaction, request: &pending.request };
        let Ok((used, answer)) = exchange.find(&received) else {
            return bus.wire.close(connection, "what it sends is not Modbus TCP; check `address`");
        };
        let outcome = match answer {
            Some(Answer::Data(data)) => Some(Ok(data)),
            Some(Answer::Exception(code)) => Some(Err(Failure::Exception(code))),
            Some(Answer::Garbled) => Some(Err(Failure::Garbled)),
            // After a stall of this process, the answer may be waiting.
            None if now < pending.deadline => None,
            None if now < pending.deadline + TIMEOUT
                && bus.wire.file().is_some_and(|file| sys::is_readable(file, Span::ZERO)) =>
            {
                None
            }
            None if pending.has_heard && bus.byte_time.is_some() => Some(Err(Failure::Garbled)),
            None => Some(Err(Failure::Timeout)),
        };
        match outcome {
            Some(outcome) => self.deliver(bus, &pending, outcome, now),
            None => self.pending = Some(pending),
        }
        received.drain(..used);
        self.received = received;
        let is_stuck = |member: &Member| self.health[usize::from(member.unit.id)].failures >= STUCK;
        // A gateway that only says that its units are dead is not stuck.
        let has_timed_out = self.members.iter().any(|member| member.stats.has_timed_out());
        if bus.byte_time.is_none() && self.members.iter().all(is_stuck) && has_timed_out {
            bus.wire.close(connection, "it does not answer");
        }
    }

    fn deliver(&mut self, bus: &Bus, pending: &Pending, outcome: Result<&[u8], Failure>, now: Time) {
        let is_absent = outcome.is_err_and(Failure::is_absence);
        let health = &mut self.health[usize::from(pending.unit)];
        let was_dead = health.failures >= DEAD;
        health.failures = if is_absent { health.failures.saturating_add(1) } else { 0 };
        let is_dead = health.failures >= DEAD;
        for member in self.members.iter().filter(|member| member.unit.id == pending.unit) {
            let mut job = locked(member.job);
            if member.item != pending.item {
                match (was_dead, is_dead) {
                    (_, true) => job.interrupt(now),
                    (true, false) => job.restart(),
                    (false, false) => {}
                }
            } else if job.take(outcome, now) {
                member.stats.note(&pending.request, outcome.err());
            }
        }
        if is_absent {
            let took = now.min(pending.deadline) - pending.sent;
            let dead = self.health.iter().filter(|health| health.failures >= DEAD).count() as i64;
            // On a line, nothing tells a late answer from that to the next request.
            let times =
                if is_dead && self.is_shared() { REST * dead } else { bus.byte_time.is_some().into() };
            self.health[usize::from(pending.unit)].rests_until = now + Span(took.0.saturating_mul(times));
        }
    }

    /// Whether it has several units.
    fn is_shared(&self) -> bool {
        self.members.iter().any(|member| member.unit.id != self.members[0].unit.id)
    }

    /// Sends the most urgent request. Returns when there is more to do.
    fn begin(&mut self, bus: &Bus, connection: u64) -> Time {
        let (now, quiet_at) = (sys::now(), self.quiet_at.min(self.impatient_at));
        let due = |member: &Member| {
            let (from, deadline) = locked(member.job).due()?;
            Some((
                from.max(self.health[usize::from(member.unit.id)].rests_until).max(quiet_at).max(now),
                deadline,
            ))
        };
        let first =
            self.members.iter().filter_map(|member| Some((due(member)?, member))).min_by_key(|&(due, _)| due);
        let Some(((from, _), member)) = first else { return Time::NEVER };
        let Some(request) = (from <= now).then(|| locked(member.job).request(now)).flatten() else {
            return from;
        };
        self.transaction = self.transaction.wrapping_add(1);
        let transaction = bus.byte_time.is_none().then_some(self.transaction as u16);
        let (exchange, mut buffer) =
            (Exchange { unit: member.unit.id, transaction, request: &request }, [0; LONGEST]);
        let frame = exchange.frame(&mut buffer);
        // On a line, a request that has not left whole goes unanswered.
        if bus.wire.write(connection, frame) < frame.len() && bus.byte_time.is_none() {
            bus.wire.close(connection, "it takes no request");
        }
        let is_alone = bus.byte_time.is_none() && !self.is_shared();
        let timeout = member.unit.response_timeout.unwrap_or(if is_alone { LONE_TIMEOUT } else { TIMEOUT });
        let (sent, item, unit) = (sys::now(), member.item.clone(), member.unit.id);
        let deadline = sent + bus.frames(&exchange) + timeout;
        self.pending = Some(Pending { item, unit, request, sent, deadline, has_heard: false });
        self.impatient_at = Time::NEVER;
        if bus.byte_time.is_some() {
            self.received.clear();
        }
        deadline
    }
}
