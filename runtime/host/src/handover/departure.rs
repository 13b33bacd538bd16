//! The old executable's side.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;

use qsc_core::{REVISION, Span, State, Time};
use qsc_formats::Epoch;

use super::backfill::Backfiller;
use super::offer::Replacement;
use crate::console::Failure;
use crate::parts;
use crate::report::{breaches, omissions};
use crate::run::{OnRollback, Predecessor, Restored, Run, RunRecord, command, pass_counters};
use crate::snapshot::Snapshot;
use crate::stats::{EarlierCounts, pass_omissions};
use crate::sys::{self, Inherited};
use crate::task::{Flush, Moment};

/// Sources that are further behind than they can make up for in this time keep their backlog.
const CATCHING_UP: Span = Span(500_000_000);

/// All that it lists stays open through `exec`.
pub(super) fn record(run: &Run, paused: Time, is_rollback: bool) -> RunRecord {
    let (shared, mut descriptors) = (run.shared, Vec::new());
    run.for_each_open(&mut |item, file, on_rollback| {
        if !is_rollback || on_rollback == OnRollback::Keep {
            descriptors.push((item.into(), Inherited::pass_on(file)));
        }
    });
    RunRecord {
        path: run.path.as_os_str().as_encoded_bytes().into(),
        zero: shared.zero(),
        paused,
        origins: [Epoch::Relative, Epoch::Calendar, Epoch::Unix].map(|epoch| shared.origin(epoch)),
        earlier: EarlierCounts {
            breaches: breaches::all(shared),
            hand_overs: shared.hand_overs().cloned().collect(),
            omissions: omissions::all(shared),
        },
        descriptors,
    }
}

/// What can be made ready while the run goes on.
pub struct Departure {
    replacement: Replacement,
    fallback: File,
    file: File,
    pub(super) snapshot: Snapshot,
    pub(super) backfiller: Option<Box<dyn Backfiller>>,
}

impl Departure {
    /// `fallback` is that of the executable which goes on if the replacement does not.
    pub(super) fn new(
        replacement: Replacement,
        fallback: io::Result<File>,
        snapshot: Snapshot,
    ) -> Result<Self, String> {
        let files = fallback.and_then(|image| Ok((image, sys::memory_file()?)));
        let (fallback, file) = files.map_err(|error| format!("no snapshot can be made: {error}"))?;
        Ok(Self { replacement, fallback, file, snapshot, backfiller: None })
    }

    /// No thread is at work on `run`, whose tasks were stopped at `paused`. It returns only if neither executable can be run.
    pub fn leave(mut self, run: &mut Run, paused: Time) -> Failure {
        if !parts::HAND_OVER {
            unreachable!("an inquiry has refused it");
        }
        sys::hold_requests(true);
        self.drain(run, paused);
        self.backfiller.iter_mut().for_each(|backfiller| backfiller.pause());
        let (shared, mut record) = (run.shared, record(run, paused, false));
        // The writer of a ring passes before its readers.
        for reader in &run.readers {
            let (item, mut reader) = (&reader.item, reader.lock());
            self.snapshot.pass((item, ""), &mut |tape| reader.save(tape));
            reader.pass_unread(&mut self.snapshot, item, false);
        }
        let begun = (self.snapshot, Restored::default());
        (self.snapshot, _) = run.tasks.iter_mut().fold(begun, |passed, task| task.visit(passed));
        let backfilled = self.backfiller.as_mut().map_or(Ok(Vec::new()), |backfiller| backfiller.collect());
        if let Ok(files) = &backfilled {
            let passed = files.iter().map(|(item, file)| (item.clone(), Inherited::pass_on(file)));
            record.descriptors.extend(passed);
            self.release(run);
        } else {
            self.backfiller = None;
        }
        self.snapshot.pass(RunRecord::RECORD, &mut |tape| record.pass(tape));
        pass_omissions(&mut record.earlier.omissions, &mut self.snapshot);
        pass_counters(shared, &mut self.snapshot);
        Predecessor { revision: REVISION, pause: shared.plan.pause }.pass(&mut self.snapshot);
        run.save_outputs(&mut self.snapshot);
        let error = self.exec(backfilled.as_ref().err());
        for mut writer in run.writers.iter().map(|writer| writer.lock()) {
            writer.write(Flush::Always);
            writer.complete();
        }
        Failure::Io(format!("neither the replacement nor this executable can be started: {error}"))
    }

    /// Lets the sources come up to the pause, and every step as far as it can get from there.
    fn drain(&self, run: &mut Run, paused: Time) {
        let (shared, mut moved) = (run.shared, true);
        while std::mem::take(&mut moved) {
            let advances = shared.is_paced && sys::now() - paused < CATCHING_UP;
            for task in &mut run.tasks {
                let elapsed = (paused - shared.offset(shared.plan.tasks[task.index].clock)) - shared.zero();
                moved |= task.settle(Moment::Drain(if advances { elapsed } else { Span(i64::MIN) })).moved;
            }
            moved |= self.drain_writers(run);
        }
    }

    /// Leaves their queues empty, and their states ready to be saved. Returns whether any had a tuple.
    pub(super) fn drain_writers(&self, run: &Run) -> bool {
        run.writers.iter().fold(false, |moved, writer| {
            let flush = if self.replacement.has(&writer.item) { Flush::Never } else { Flush::BeforeRemoval };
            moved | writer.lock().write(flush).moved
        })
    }

    /// Lets go of what the replacement does not go on with.
    pub(super) fn release(&self, run: &Run) {
        let is_left = |item: &str| !self.replacement.has(item);
        run.releases.iter().filter(|(item, _)| is_left(item)).for_each(|(_, release)| release());
        run.writers.iter().filter(|writer| is_left(&writer.item)).for_each(|writer| writer.lock().leave());
    }

    /// With a `refusal`, the executable that had the run goes on.
    pub(super) fn exec(mut self, refusal: Option<&String>) -> io::Error {
        if let Err(error) = self.file.write_all(self.snapshot.seal()) {
            return error;
        }
        let [snapshot, image] = [&self.file, &self.fallback].map(|file| Inherited::pass_on(file).0);
        sys::repeat_requests();
        let why = refusal.cloned().unwrap_or_else(|| {
            let error = command(&self.replacement.image, &format!("{snapshot} {image}")).exec();
            format!("it cannot be run: {error}")
        });
        command(&self.fallback, &format!("{snapshot} {}", why.replace('\0', ""))).exec()
    }
}
