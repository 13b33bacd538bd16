//! The new executable's side of a hand-over.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::State;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::items::{BACKFILL, EARLIER_SNAPSHOT};
use super::records::{BackfillSummary, Predecessor, RunRecord, pass_counters, pass_delivered};
use super::steps::{Restored, has_step};
use crate::console::{Failure, log};
use crate::parts;
use crate::plan::SourcePlan;
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::stats::{HandOver, pass_omissions};
use crate::sys::{self, Inherited};
use crate::task::Task;

/// Set to a role, or to the descriptors of the snapshot and of the old executable. When the old one is to go on,
/// the reason stands in place of the second.
pub const HAND_OVER_VARIABLE: &str = "QSTREAM_HAND_OVER";

static IS_COMMITTED: AtomicBool = AtomicBool::new(false);

/// Runs `image` with the arguments of this process, and that variable set to `value`.
pub fn command(image: &File, value: &str) -> Command {
    let mut command = Command::new(format!("/proc/self/fd/{}", image.as_raw_fd()));
    let mut arguments = std::env::args_os();
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(HAND_OVER_VARIABLE, value);
    command
}

pub fn refuse(shared: &Shared, why: &str) {
    log(&format!("warning: the replacement is refused, and the run goes on: {why}"));
    shared.refusal.set(why.into());
    shared.refusals.add(1, 0);
}

/// What the environment says was handed over.
pub struct HandedOver {
    pub snapshot: Inherited,
    /// The old executable, or else why this is the old one again.
    pub predecessor: Result<Inherited, String>,
}

impl HandedOver {
    #[inline]
    fn find() -> Option<Self> {
        let value = parts::HAND_OVER.then(|| std::env::var(HAND_OVER_VARIABLE))?.ok()?;
        let (snapshot, rest) = value.split_once(' ')?;
        let predecessor = rest.parse().map(Inherited).map_err(|_| rest.into());
        Some(Self { snapshot: Inherited(snapshot.parse().ok()?), predecessor })
    }
}

fn read(descriptor: Inherited) -> Result<Snapshot, Failure> {
    let mut bytes = Vec::new();
    let read =
        descriptor.duplicate().and_then(|mut file| file.rewind().and_then(|()| file.read_to_end(&mut bytes)));
    read.map_err(|error| format!("the snapshot cannot be read: {error}"))
        .and_then(|_| Snapshot::read(bytes))
        .map_err(Failure::Io)
}

fn distinct(names: Vec<&str>) -> Vec<String> {
    let first = names.iter().enumerate().filter(|&(index, name)| !names[..index].contains(name));
    first.map(|(_, &name)| name.into()).collect()
}

fn remark(names: &[String], outcome: &str) -> String {
    if names.is_empty() { String::new() } else { format!("; `{}` {outcome}", names.join("`, `")) }
}

pub struct Takeover {
    pub handed: HandedOver,
    pub record: RunRecord,
    pub snapshot: Snapshot,
    pub predecessor: Predecessor,
    restored: Restored,
    backfill: BackfillSummary,
}

impl Takeover {
    /// `None` at the start of a run.
    pub fn find() -> Result<Option<Self>, Failure> {
        let Some(handed) = HandedOver::find() else { return Ok(None) };
        let (mut snapshot, mut record) = (read(handed.snapshot)?, RunRecord::default());
        let mut backfill = BackfillSummary::default();
        snapshot.pass(RunRecord::RECORD, &mut |tape| record.pass(tape));
        if let Some(&(_, descriptor)) = record.descriptors.iter().find(|(item, _)| item == EARLIER_SNAPSHOT) {
            snapshot.adopt(read(descriptor)?);
        }
        pass_omissions(&mut record.earlier.omissions, &mut snapshot);
        if let Some(&(_, descriptor)) = record.descriptors.iter().find(|(item, _)| item == BACKFILL) {
            let mut backfilled = read(descriptor)?;
            backfilled.pass(BackfillSummary::RECORD, &mut |tape| backfill.pass(tape));
            if handed.predecessor.is_ok() {
                record.earlier.breaches.append(&mut backfill.breaches);
                let mut omissions = Vec::new();
                pass_omissions(&mut omissions, &mut backfilled);
                record.earlier.omissions.append(&mut omissions);
                snapshot.adopt(backfilled);
            }
        }
        snapshot.check().map_err(Failure::Io)?;
        let mut predecessor = Predecessor::default();
        predecessor.pass(&mut snapshot);
        Ok(Some(Self { handed, record, snapshot, restored: Restored::default(), backfill, predecessor }))
    }

    /// Goes back to the old executable, unless there is none or this one has taken over.
    pub fn fall_back(why: &str) {
        if let Some(HandedOver { snapshot, predecessor: Ok(old) }) = HandedOver::find()
            && !IS_COMMITTED.load(Relaxed)
            && let Ok(image) = old.duplicate()
        {
            old.close();
            let _ = command(&image, &format!("{} {}", snapshot.0, why.replace('\0', ""))).exec();
        }
    }

    /// Sets the clocks and the counters of a run that has no steps yet.
    pub fn begin(&mut self, shared: &mut Shared) {
        shared.resume(self.record.zero, self.record.paused, self.record.origins);
        pass_counters(shared, &mut self.snapshot);
        pass_delivered(shared, &mut self.snapshot);
        for (plan, stats) in shared.sources() {
            if self.has_changed(plan) {
                [&stats.done, &stats.broke_off].into_iter().for_each(|flag| flag.store(false, Relaxed));
            }
        }
    }

    /// Whether the executable before read a source of this name otherwise.
    pub fn has_changed(&self, source: &SourcePlan) -> bool {
        !has_step(&self.snapshot, source.key)
            && self.snapshot.content(&format!("source {}", source.name)).is_some()
    }

    /// The file or device that the old executable had open as `item`.
    pub(super) fn descriptor(&self, item: &str) -> Option<Inherited> {
        self.record.descriptors.iter().find(|(other, _)| other == item).map(|&(_, descriptor)| descriptor)
    }

    /// Gives the steps their states.
    pub fn restore(mut self, tasks: &mut [Task]) -> Result<Self, Failure> {
        for task in tasks {
            (self.snapshot, self.restored) = task.visit((self.snapshot, self.restored));
        }
        self.snapshot.check().map(|()| self).map_err(Failure::Io)
    }

    /// From here on only a crash leads back. Returns what is left to do once the tasks are running.
    pub fn commit(self, shared: &'static Shared) -> impl FnOnce() {
        IS_COMMITTED.store(true, Relaxed);
        let pause = sys::now() - self.record.paused;
        let Self { handed, record, snapshot, restored, backfill, predecessor, .. } = self;
        move || {
            let inherited = record.descriptors.iter().map(|&(_, number)| number);
            inherited.chain([handed.snapshot]).chain(handed.predecessor.clone()).for_each(Inherited::close);
            Pid::from_raw(backfill.process as i32).map(|child| waitpid(Some(child), WaitOptions::empty()));
            // It was run by the number of a descriptor, which `ps` would show.
            let name = record.path().file_name().unwrap_or_default().to_owned();
            let _ = std::fs::write("/proc/self/comm", name.as_encoded_bytes());
            if let Err(why) = handed.predecessor {
                return refuse(shared, &why);
            }
            let [fresh, widened] = [restored.fresh, restored.widened].map(distinct);
            let anew = remark(&fresh, "began afresh");
            let wider =
                remark(&widened, "had left out columns that are needed now, and whose past is missing");
            let backfilled = backfill.sinks.clone();
            let filled = remark(&backfill.sinks, "went on from the retained history");
            log(&format!("note: {} has taken over{filled}{anew}{wider}", shared.plan.name));
            let (at, snapshot_bytes) = (shared.resumed.unwrap_or_default().0, snapshot.len() as u64);
            let share = shared.plan.pause;
            let other = if predecessor.revision == 0 { share } else { predecessor.pause };
            let (pause, is_too_long) =
                (pause.0, shared.is_paced && pause.0 > share.0.saturating_add(other.0));
            let hand_over = HandOver { at, pause, is_too_long, snapshot_bytes, fresh, widened, backfilled };
            shared.hand_over.get_or_init(|| hand_over);
        }
    }
}
