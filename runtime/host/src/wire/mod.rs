//! What connectors on a stream of bytes share: a serial port or a TCP connection, which is opened again when it breaks.
//!
//! A [`Wire`] serves a source and a sink at once. A [`Source`] cuts what comes into messages. A sink's rows pass from its
//! step through a `Dispatcher` into an `Outbox`, from which a `Courier` takes them, as that of a [`Sink`] does.

mod dispatcher;
mod lines;
mod outbox;
mod receiver;
mod sender;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qsc_core::{Span, Time};

pub use dispatcher::Pacing;
pub(crate) use dispatcher::{Courier, SinkStep, describe_sink, dispatch};
pub(crate) use outbox::{Outbox, Tally};
pub use receiver::{Framing, Source};
pub use sender::Sink;

use crate::console::{Count, Failure, log};
use crate::link::LinkStats;
use crate::plan::Plan;
use crate::run::{Descriptor, OnRollback, Run};
use crate::stats::Status;
use crate::sys::{self, locked};
use crate::task::spawn;

/// The pause before the first attempt to open it again, and before the others.
const RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(250)];
/// So many outages are told as they come. Then one is, after each such time.
const TOLD: u64 = 5;
const REMINDER: Span = Span(10_000_000_000);

/// Where a wire leads.
pub trait Endpoint: Sync {
    /// As messages call it, with the parameters of `plan`. One name is one port or server.
    fn name(&self, plan: &Plan) -> Result<String, String>;

    /// It may wait. The file never blocks.
    fn open(&self, name: &str) -> Result<File, String>;

    /// Takes over what the executable before had open. Returns whether its bytes go on as they were.
    fn adopt(&self, file: &File) -> Result<bool, String>;

    /// How long a byte takes on a port, which has to be there when the run starts, and can be opened only once.
    /// `None` for a server.
    fn byte_time(&self) -> Option<Span>;

    /// How often bytes were lost, if it counts that.
    fn overruns(&self, file: &File) -> Option<u32>;
}

/// The directions in which a source or sink needs a wire for itself.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub reads: bool,
    pub writes: bool,
}

pub(crate) struct Wire {
    pub name: String,
    pub endpoint: &'static dyn Endpoint,
    /// Whether its bytes follow those that the executable before has read and written.
    pub goes_on: bool,
    /// Its number never changes, so a signal handler can use it. While the wire is down it is a file in memory.
    file: Arc<File>,
    is_up: AtomicBool,
    state: Mutex<Connection>,
}

struct Connection {
    /// It grows with each that is made.
    number: u64,
    taken: Use,
    users: Vec<&'static LinkStats>,
    /// Whether a thread is trying to open it, and what that has opened.
    is_dialling: bool,
    dialled: Option<File>,
    /// Why it is down.
    error: Option<String>,
    outages: u64,
    /// When stderr was last told of an outage, and whether that is the present one.
    told_at: Time,
    is_told: bool,
}

static WIRES: Mutex<Vec<&'static Wire>> = Mutex::new(Vec::new());

impl Wire {
    /// The wire to `endpoint` that is free for this use. `spare` is what the executable before had open for the user,
    /// whom `whom` names in a message.
    pub fn open(
        run: &mut Run,
        endpoint: &'static dyn Endpoint,
        (wanted, whom): (Use, &str),
        spare: Option<File>,
    ) -> Result<&'static Self, Failure> {
        let name = endpoint.name(run.shared.plan).map_err(Failure::Usage)?;
        let fail = |why: &str| Failure::Io(format!("cannot open {name} for {whom}: {why}"));
        let others: Vec<_> = locked(&WIRES).iter().copied().filter(|wire| wire.name == name).collect();
        if let Some(wire) = others.iter().find(|wire| wire.take(endpoint, wanted)) {
            return Ok(wire);
        } else if endpoint.byte_time().is_some() && !others.is_empty() {
            return Err(fail("the plan uses it for something else, or with other settings"));
        }
        let item = format!("wire {name:?} {}", others.len());
        let (opened, goes_on) = match run.inherited(&item)?.or(spare) {
            Some(file) if file.metadata()?.is_file() => (Err(None), false),
            Some(file) => {
                endpoint.adopt(&file).map(|goes_on| (Ok(file), goes_on)).map_err(|why| fail(&why))?
            }
            None if endpoint.byte_time().is_some() => {
                (Ok(endpoint.open(&name).map_err(|why| fail(&why))?), false)
            }
            // The pause of a hand-over waits for no server.
            None if run.takeover().is_some() => (Err(None), false),
            None => (endpoint.open(&name).map_err(Some), false),
        };
        let wire = Self::new(name, endpoint, (wanted, goes_on), opened)?;
        run.descriptors.push(Descriptor { item, file: wire.file.clone(), on_rollback: OnRollback::Keep });
        locked(&WIRES).push(wire);
        Ok(wire)
    }

    /// Unless it is `opened`, that may say why not.
    pub fn new(
        name: String,
        endpoint: &'static dyn Endpoint,
        (taken, goes_on): (Use, bool),
        opened: Result<File, Option<String>>,
    ) -> std::io::Result<&'static Self> {
        let (is_up, error) = (opened.is_ok(), opened.as_ref().err().cloned().flatten());
        if let Some(why) = &error {
            log(&format!("warning: {name}: {why}; the run goes on, and waits for it"));
        }
        let (users, is_dialling, dialled, told_at) = (Vec::new(), false, None, Time::MIN);
        let state = Connection {
            number: 0,
            taken,
            users,
            is_dialling,
            dialled,
            error,
            outages: 0,
            told_at,
            is_told: true,
        };
        let file = Arc::new(opened.or_else(|_| sys::memory_file())?);
        let (is_up, state) = (AtomicBool::new(is_up), Mutex::new(state));
        Ok(Box::leak(Box::new(Self { name, endpoint, goes_on, file, is_up, state })))
    }

    /// Returns whether it was free for that.
    fn take(&self, endpoint: &dyn Endpoint, wanted: Use) -> bool {
        let taken = &mut locked(&self.state).taken;
        let is_free = !(taken.reads && wanted.reads || taken.writes && wanted.writes)
            && endpoint.byte_time() == self.endpoint.byte_time();
        if is_free {
            *taken = Use { reads: taken.reads || wanted.reads, writes: taken.writes || wanted.writes };
        }
        is_free
    }

    /// Has its outages counted in `link`.
    pub fn serve(&self, link: &'static LinkStats) {
        let mut state = locked(&self.state);
        state.users.push(link);
        self.publish(&state);
    }

    fn publish(&self, state: &Connection) {
        for link in &state.users {
            link.is_connected.store(self.is_up.load(SeqCst), Relaxed);
            link.has_connected.fetch_or(self.is_up.load(SeqCst), Relaxed);
            state.error.iter().for_each(|why| link.last_error.set(why.clone()));
        }
    }

    /// `None` while it is down. A signal handler may ask.
    pub fn file(&self) -> Option<&File> {
        self.is_up.load(SeqCst).then_some(&self.file)
    }

    /// By which two executables know that they have the same connection. It is 0 while it is down.
    pub fn identity(&self) -> u64 {
        self.file().and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.ino())
    }

    pub fn has_reader(&self) -> bool {
        locked(&self.state).taken.reads
    }

    /// The number of the connection that it has, without any attempt to make one.
    pub fn current(&self) -> Option<u64> {
        Some(locked(&self.state).number).filter(|_| self.is_up.load(SeqCst))
    }

    /// The same for I/O threads, whose calls open it again. Only they change its file, so none changes in a hand-over.
    pub fn connection(&'static self) -> Option<u64> {
        let mut state = locked(&self.state);
        if let Some(file) = state.dialled.take() {
            state.is_dialling = false;
            if sys::replace(&self.file, &file).is_ok() {
                state.number += 1;
                self.is_up.store(true, SeqCst);
                let is_back = state.users.iter().any(|link| link.has_connected.load(Relaxed));
                self.publish(&state);
                if state.is_told {
                    log(&format!(
                        "note: {}: it is {}",
                        self.name,
                        if is_back { "back" } else { "connected" }
                    ));
                }
            }
        } else if !self.is_up.load(SeqCst) && !state.is_dialling {
            let is_at_once = state.error.is_none();
            state.is_dialling = spawn("dial", 512 << 10, move || self.dial(is_at_once)).is_ok();
        }
        Some(state.number).filter(|_| self.is_up.load(SeqCst))
    }

    fn dial(&self, is_at_once: bool) {
        let mut pause = if is_at_once { Duration::ZERO } else { RETRY[0] };
        loop {
            std::thread::sleep(std::mem::replace(&mut pause, RETRY[1]));
            let opened = self.endpoint.open(&self.name);
            let mut state = locked(&self.state);
            match opened {
                Ok(file) => return state.dialled = Some(file),
                Err(why) => state.error = Some(why),
            }
            self.publish(&state);
        }
    }

    /// Gives up the connection `number`, unless that has been done.
    pub fn close(&self, number: u64, why: &str) {
        let mut state = locked(&self.state);
        if state.number != number || !self.is_up.swap(false, SeqCst) {
            return;
        }
        // A port that stays open keeps its name from the adapter that is plugged in again.
        let _ = sys::memory_file().and_then(|nothing| sys::replace(&self.file, &nothing));
        (state.outages, state.error) = (state.outages + 1, Some(why.into()));
        state.users.iter().for_each(|link| link.outages.add(1, 0));
        self.publish(&state);
        state.is_told = state.outages <= TOLD || sys::now() >= state.told_at + REMINDER;
        if state.is_told {
            state.told_at = sys::now();
            log(&format!("warning: {}: {why}; the run goes on, and waits for it", self.name));
        }
    }

    /// The result of `call` if the connection `number` is still there, and else nothing.
    fn with_file(
        &self,
        number: u64,
        call: impl FnOnce(&File) -> Result<usize, String>,
    ) -> Result<usize, String> {
        let state = locked(&self.state);
        self.file().filter(|_| state.number == number).map_or(Ok(0), call)
    }

    /// Takes what has come on the connection `number`, and returns how much that is. It does not wait.
    pub fn read(&self, number: u64, buffer: &mut [u8]) -> usize {
        let read = self.with_file(number, |mut file| match file.read(buffer) {
            Ok(0) if self.endpoint.byte_time().is_none() => Err("it has closed the connection".into()),
            Ok(0) => Err("it has gone".into()),
            result => unless_broken(result),
        });
        read.inspect_err(|why| self.close(number, why)).unwrap_or(0)
    }

    /// Gives the connection `number` what it has room for, and returns how much that is. If it has broken, it is left
    /// to its reader to find that, after all that has come.
    pub fn write(&self, number: u64, bytes: &[u8]) -> usize {
        self.with_file(number, |mut file| unless_broken(file.write(bytes))).unwrap_or(0)
    }

    /// For when nothing else uses it. It waits up to `timeout`, and a signal handler may call it.
    pub fn write_all(&self, mut bytes: &[u8], timeout: Span) -> bool {
        let deadline = sys::now() + timeout;
        while let Some(mut file) = self.file().filter(|_| !bytes.is_empty() && sys::now() < deadline) {
            match file.write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) if is_passing(&error) => _ = sys::is_writable(file, deadline - sys::now()),
                Err(_) => break,
            }
        }
        bytes.is_empty()
    }

    /// Until there is something to read, for at most `timeout`.
    pub fn wait(&self, timeout: Span) {
        sys::wait_to_read(self.file(), timeout);
    }
}

fn is_passing(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn unless_broken(result: std::io::Result<usize>) -> Result<usize, String> {
    result.or_else(|error| if is_passing(&error) { Ok(0) } else { Err(format!("it has gone: {error}")) })
}

/// What the report says of the wire of any source or sink. In an outage, `missing` is what it lacks.
pub(crate) fn describe(link: &LinkStats, missing: &str, status: &mut Status) {
    status.counts.push(("outages", link.outages.count()));
    status.is_connected = Some(link.is_connected.load(Relaxed));
    if let outages @ 1.. = link.outages.count() {
        status.warnings.push(format!("{}: {}, and {missing}", link.name, Count(outages, "outage")));
    }
    if !link.has_connected.load(Relaxed) {
        let why = link.last_error.get().unwrap_or_else(|| "it has not answered".into());
        status.unreached = Some(format!("it was never reached: {why}"));
    }
}
