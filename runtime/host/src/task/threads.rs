//! The I/O threads of a live run: one for each reader and writer, and one for the monitors.
//!
//! A panic on the thread of a reader or writer ends only that thread's work. Executables do not unwind,
//! so the hook notes the panic for the step at the other end of the queue, and then sleeps for good. The
//! only lock that such a thread holds while it decodes or encodes is that of its own part, unless it is `uncontained`.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{MutexGuard, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use qsc_core::Span;

use super::io::{FREE_BATCH, Flush, Io, READ_TIMEOUT, Readers, SinkWriter, SourceReader, Writers};
use crate::console::{Failure, log};
use crate::plan::Plan;
use crate::sys;

/// How often I/O threads look for work. Waking them would cost real-time threads a system call.
pub const POLL: Duration = Duration::from_millis(5);
/// The same where nothing waits for them, as a file is read 250 ms ahead. Each look costs a wake-up.
/// The compiler sizes the journals of the monitors for ten times as long.
pub const SLOW_POLL: Duration = Duration::from_millis(20);
/// How long a hand-over waits for a file. The others wait too, and have room for more than this.
const STALL: Span = Span(200_000_000);
/// What libraries expect of a stack. It is mapped after memory is locked, so it costs only the pages that are used.
const IO_STACK: usize = 2 << 20;

/// Threads with this type of body share the code that starts them.
pub type Body = Box<dyn FnOnce() + Send>;

static TASKS_ARE_OVER: AtomicBool = AtomicBool::new(false);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set on the thread of a reader or writer: where to note a panic.
    static PANIC: Cell<Option<&'static OnceLock<String>>> = const { Cell::new(None) };
}

/// Only the main thread takes the signals that ask for something.
pub fn spawn<T: Send + 'static>(
    name: &str,
    stack_bytes: usize,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Failure> {
    let builder = thread::Builder::new().name(name.replace('\0', "")).stack_size(stack_bytes);
    let body = || {
        sys::hold_requests(true);
        body()
    };
    builder.spawn(body).map_err(|error| Failure::Io(format!("cannot start a thread for `{name}`: {error}")))
}

/// The stack of an I/O thread, over which tuples pass as they do over that of a task.
pub fn io_stack(plan: &Plan) -> usize {
    IO_STACK.max(plan.stack_bytes)
}

/// For the panic hook. It returns unless this is the thread of a reader or writer.
pub fn contain_panic(what: &str) {
    let Some(note) = PANIC.get() else { return };
    let message = note.get_or_init(|| format!("its thread has {what}"));
    log(&format!("error: a source or sink has failed, and the others go on: {message}"));
    loop {
        thread::park();
    }
}

/// Runs `work` that other sources, sinks or the safety of outputs depend on. A panic there ends the run.
pub fn uncontained<R>(work: impl FnOnce() -> R) -> R {
    let (note, result) = (PANIC.take(), work());
    PANIC.set(note);
    result
}

/// `None` during a hand-over.
fn unless_paused<P: ?Sized>(io: &Io<P>) -> Option<MutexGuard<'_, Box<P>>> {
    (!IS_PAUSED.load(SeqCst)).then(|| io.lock()).filter(|_| !IS_PAUSED.load(SeqCst))
}

fn read(reader: &Io<dyn SourceReader>) {
    PANIC.set(Some(reader.panic));
    let is_ahead = reader.lock().reads_ahead();
    loop {
        match unless_paused(reader).map(|mut reader| reader.read(FREE_BATCH, READ_TIMEOUT)) {
            Some(outcome) if outcome.done => break,
            Some(outcome) if !outcome.blocked => {}
            Some(_) if is_ahead => thread::sleep(SLOW_POLL),
            _ => thread::sleep(POLL),
        }
    }
}

fn write(writer: &Io<dyn SinkWriter>) {
    PANIC.set(Some(writer.panic));
    loop {
        let is_last = TASKS_ARE_OVER.load(Acquire);
        if let Some(mut writer) = unless_paused(writer)
            && (writer.write(Flush::Always).done || is_last)
        {
            break writer.complete();
        }
        thread::park_timeout(POLL);
    }
}

pub struct IoThreads {
    readers: Readers,
    writers: Writers,
    stack_bytes: usize,
    /// Those that the end of the run waits for, unless they have panicked. Readers end with the process instead.
    awaited: Vec<(JoinHandle<()>, Option<&'static OnceLock<String>>)>,
}

impl IoThreads {
    pub fn start(plan: &Plan, readers: Readers, writers: Writers) -> Result<Self, Failure> {
        let (stack_bytes, mut awaited) = (io_stack(plan), Vec::new());
        for reader in readers.clone() {
            spawn("read", stack_bytes, Box::new(move || read(&reader)) as Body)?;
        }
        for writer in writers.clone() {
            let panic = Some(writer.panic);
            awaited.push((spawn("write", stack_bytes, Box::new(move || write(&writer)) as Body)?, panic));
        }
        Ok(Self { readers, writers, stack_bytes, awaited })
    }

    /// Adds the thread of the monitors, which calls `poll`.
    pub fn monitor(&mut self, mut poll: impl FnMut() + Send + 'static) -> Result<(), Failure> {
        let body = move || {
            while !TASKS_ARE_OVER.load(Acquire) {
                if !IS_PAUSED.load(Relaxed) {
                    poll();
                }
                thread::park_timeout(SLOW_POLL);
            }
        };
        spawn("monitor", self.stack_bytes, Box::new(body) as Body)
            .map(|thread| self.awaited.push((thread, None)))
    }

    /// Takes the readers and writers from their threads for good, or says why they all go on.
    pub fn pause(&self) -> Result<(), &'static str> {
        let mut panics = self.readers.iter().map(|io| io.panic).chain(self.writers.iter().map(|io| io.panic));
        if panics.any(|panic| panic.get().is_some()) {
            return Err("a source or sink has failed, and holds what cannot be saved; that takes a restart");
        }
        IS_PAUSED.store(true, SeqCst);
        let deadline = sys::now() + STALL;
        while sys::now() < deadline {
            if self.readers.iter().all(|io| io.part.try_lock().is_ok())
                && self.writers.iter().all(|io| io.part.try_lock().is_ok())
            {
                return Ok(());
            }
            thread::sleep(POLL / 10);
        }
        IS_PAUSED.store(false, SeqCst);
        Err("a file has stalled, and holds what cannot be saved; try again when it goes on")
    }

    /// Waits until all results are written.
    pub fn finish(self) {
        TASKS_ARE_OVER.store(true, Release);
        self.awaited.iter().for_each(|(thread, _)| thread.thread().unpark());
        for (thread, panic) in self.awaited {
            while !thread.is_finished() && panic.is_none_or(|panic| panic.get().is_none()) {
                thread::sleep(POLL / 10);
            }
        }
    }
}
