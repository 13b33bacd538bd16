//! What runs on I/O threads. It may allocate, lock, and wait for a moment. In virtual time it runs
//! between the turns of the tasks.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use qsc_core::ops::Outcome;
use qsc_core::{Span, State, Tape};

use crate::console::Failure;
use crate::fs::{FileId, Output, Target};
use crate::snapshot::Snapshot;
use crate::sys::locked;

/// The rows of one call, or of a turn without a quota: few enough to stay in the cache down the plan.
pub const FREE_BATCH: usize = 1024;
/// The same for samples in blocks, which take less of the cache.
pub const FREE_BLOCK: usize = 8192;
/// How long a reader waits for a pipe before it looks for a request to stop.
pub const READ_TIMEOUT: Span = Span(20_000_000);

/// Fills the queue of a source.
pub trait SourceReader: State + Send {
    /// Reads up to `rows` rows, waiting up to `timeout` for the first.
    fn read(&mut self, rows: usize, timeout: Span) -> Outcome;

    /// Whether it has given its first tuple, or never will. A live source begins with the run.
    fn has_begun(&self) -> bool {
        true
    }

    /// Whether its queue is meant to be full, as that of a file is.
    fn reads_ahead(&self) -> bool {
        false
    }

    /// Saves its state, after any that is needed to make it anew.
    fn save(&mut self, tape: &mut Tape) {
        self.pass(tape);
    }

    /// Saves or loads what it has received and the next executable is to read first. For a rollback, that
    /// is all since the hand-over.
    fn pass_unread(&mut self, _snapshot: &mut Snapshot, _item: &str, _is_rollback: bool) {}

    /// The socket or device that the next executable has to find open.
    fn file(&self) -> Option<&File> {
        None
    }
}

/// When formatted rows are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    WhenFull,
    Always,
    /// In a hand-over: they stay for the next executable.
    Never,
    /// In a hand-over to one that has not offered to go on with them.
    BeforeRemoval,
}

/// Empties the queue of a sink, a recording or a history.
pub trait SinkWriter: State + Send {
    /// Takes what is queued.
    fn write(&mut self, flush: Flush) -> Outcome;

    /// Comes before any file is touched, with all that the run writes and reads.
    fn prepare(&mut self, _targets: &[&Target], _inputs: &[FileId]) -> Result<(), Failure> {
        Ok(())
    }

    /// Whether it creates its files itself. Then it is started only with one that it takes over.
    fn is_series(&self) -> bool {
        false
    }

    /// Whether the name of its series needs a claim.
    fn needs_claim(&self) -> bool {
        false
    }

    /// Takes the opened file of its target, and begins it.
    fn start(&mut self, _output: Output) {}

    /// The file that the next executable has to find open.
    fn file(&self) -> Option<&File> {
        None
    }

    /// Follows the last `write` of a live run, whether or not its stream has ended.
    fn complete(&mut self) {}

    /// The last call, where its stream has not ended and no executable goes on with it.
    fn leave(&mut self) {}

    /// Saves or loads what it knows of writes that have failed, which has a record of its own.
    fn pass_outage(&mut self, _tape: &mut Tape) {}
}

/// A reader or a writer in a run.
pub struct Io<P: ?Sized> {
    /// By which two executables know it.
    pub item: String,
    /// The file or folder of a writer.
    pub target: Option<Target>,
    /// Where its thread leaves the message of a panic.
    pub(super) panic: &'static OnceLock<String>,
    pub(super) part: Mutex<Box<P>>,
}

impl<P: ?Sized> Io<P> {
    pub fn new(
        item: String,
        target: Option<Target>,
        panic: &'static OnceLock<String>,
        part: Box<P>,
    ) -> Arc<Self> {
        Arc::new(Self { item, target, panic, part: Mutex::new(part) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Box<P>> {
        locked(&self.part)
    }
}

pub type Readers = Vec<Arc<Io<dyn SourceReader>>>;
pub type Writers = Vec<Arc<Io<dyn SinkWriter>>>;
