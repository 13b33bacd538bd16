//! The first seconds of a replacement, in which a crash gives the run back to the executable before.
//!
//! The thread that has crashed waits in its signal handler, and the main thread departs. The steps
//! and the readers go on from the snapshot of the hand-over, since what they hold now is in doubt.
//! All that writes goes on from where it is, and passes over what it has delivered.

use std::convert::Infallible;
use std::fs::File;
use std::io::{Seek, SeekFrom};

use qsc_core::{REVISION, Span, State, Time};

use super::departure::{Departure, record};
use super::offer::Replacement;
use crate::console::millis;
use crate::parts;
use crate::run::{
    BACKFILL, EARLIER_SNAPSHOT, FILE_INPUT, LINK_INPUT, PIPE_INPUT, Run, RunRecord, Takeover, pass_delivered,
    pass_refusals, pass_sink,
};
use crate::snapshot::Snapshot;
use crate::sys::{self, Inherited};

const LENGTH: Span = Span(10_000_000_000);

pub struct RollbackWindow {
    predecessor: File,
    snapshot: File,
    paused: Time,
    began: Time,
    /// Each input file by its item, with its position at the hand-over.
    inputs: Vec<(String, File, u64)>,
    /// The files that only the predecessor writes, and the sockets that only it listens on.
    others: Vec<(String, File)>,
}

impl RollbackWindow {
    /// For before anything is read. `None` if an input is a pipe, which cannot be read again.
    pub fn prepare(Takeover { handed, record, predecessor, .. }: &Takeover) -> Option<Self> {
        let image = handed.predecessor.clone().ok().filter(|_| predecessor.revision == REVISION)?;
        let (mut inputs, mut others) = (Vec::new(), Vec::new());
        for (item, descriptor) in &record.descriptors {
            let mut file = descriptor.duplicate().ok()?;
            let kind = file.metadata().ok()?.file_type();
            if item.starts_with(FILE_INPUT) || item.starts_with(PIPE_INPUT) {
                let position = file.stream_position().ok().filter(|_| kind.is_file() || kind.is_dir())?;
                inputs.push((item.clone(), file, position));
            } else if item.starts_with(LINK_INPUT) || (kind.is_file() || kind.is_dir()) && item != BACKFILL {
                others.push((item.clone(), file));
            }
        }
        let (predecessor, snapshot) = (image.duplicate().ok()?, handed.snapshot.duplicate().ok()?);
        Some(Self { predecessor, snapshot, paused: record.paused, began: Time::MIN, inputs, others })
    }

    /// For when `run` has opened all that it writes.
    pub fn begin(mut self, run: &Run) -> Self {
        let used = run.descriptors.iter().map(|open| &open.item);
        let used = used.chain(run.readers.iter().map(|reader| &reader.item));
        let used: Vec<&String> = used.chain(run.writers.iter().map(|writer| &writer.item)).collect();
        let is_superseded = |item: &str| run.superseded.iter().any(|start| item.starts_with(start));
        self.others.retain(|(item, _)| !used.contains(&item) && !is_superseded(item));
        self.began = sys::now();
        sys::expect_crash(true);
        self
    }

    pub fn is_over(&self) -> bool {
        sys::now() - self.began > LENGTH || !sys::expects_crash()
    }

    /// The tasks have stopped. It returns only if the predecessor cannot be run, with the reason.
    pub fn give_back(&mut self, run: &Run, signal: i32) -> Result<Infallible, String> {
        if !parts::HAND_OVER || !sys::expects_crash() {
            return Err("too many messages have come since".into());
        }
        sys::hold_requests(true);
        let (shared, after) = (run.shared, millis(sys::now() - self.began));
        let image = self.predecessor.try_clone().map_err(|error| error.to_string())?;
        let mut departure =
            Departure::new(Replacement::asked(image)?, self.predecessor.try_clone(), Snapshot::with_room(0))?;
        while departure.drain_writers(run) {}
        let mut record = record(run, self.paused, true);
        departure.release(run);
        let mut pass_on = |item: &str, file| record.descriptors.push((item.into(), Inherited::pass_on(file)));
        for (item, file, position) in &self.inputs {
            (&*file).seek(SeekFrom::Start(*position)).map_err(|error| error.to_string())?;
            pass_on(item, file);
        }
        self.others.iter().for_each(|(item, file)| pass_on(item, file));
        pass_on(EARLIER_SNAPSHOT, &self.snapshot);
        let snapshot = &mut departure.snapshot;
        snapshot.pass(RunRecord::RECORD, &mut |tape| record.pass(tape));
        pass_refusals(shared, snapshot);
        run.readers.iter().for_each(|reader| reader.lock().pass_unread(snapshot, &reader.item, true));
        pass_delivered(shared, snapshot);
        (0..shared.sinks.len()).for_each(|index| pass_sink(shared, index, snapshot));
        run.save_outputs(snapshot);
        let why = format!("it crashed with signal {signal}, {after} after it had taken over");
        Err(departure.exec(Some(&why)).to_string())
    }
}

impl Drop for RollbackWindow {
    fn drop(&mut self) {
        sys::expect_crash(false);
    }
}
