//! The run's side.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use qsc_core::Time;

use super::channel::Channel;
use super::{Inventory, Pause, Reply, Start};
use crate::archive::ExtendedRetention;
use crate::handover::offer::Replacement;
use crate::plan::{SourcePlan, StepPlan};
use crate::run::{BACKFILL, Run, command};
use crate::shared::Shared;
use crate::stats::SourceStats;

/// How long the pause waits for the backfiller, which has a few milliseconds of input left.
const TIMEOUT: Duration = Duration::from_secs(2);

/// A process that has caught up with the histories. It is killed when this is dropped.
pub trait Backfiller: Send {
    /// Says that the histories end where the sources have paused.
    fn pause(&mut self);
    /// Its snapshot and its files, by their items.
    fn collect(&mut self) -> Result<Vec<(String, File)>, String>;
}

struct Process {
    child: Child,
    channel: Channel,
    shared: &'static Shared,
    /// What the histories had missed before it began.
    missed: u64,
    /// The changes of parameters that it knows of.
    changes: usize,
    _retention: ExtendedRetention,
}

fn missed(shared: &Shared) -> u64 {
    shared.sources.iter().map(|stats| stats.history.lost.count() + stats.history.unwritten.count()).sum()
}

fn changes(shared: &Shared) -> usize {
    shared.params.get().map_or(0, |params| params.count())
}

impl Inventory {
    fn of(run: &Run, open: usize) -> Self {
        let owners = run.shared.plan.steps().flat_map(StepPlan::owners);
        let history = |(source, stats): (&SourcePlan, &SourceStats)| {
            Some((source.key.into(), stats.history.file.get()?))
        };
        Self {
            steps: owners.map(|owner| owner.key.into()).collect(),
            files: run.writers.iter().map(|writer| writer.item.clone()).collect(),
            histories: run.shared.sources().filter_map(history).collect(),
            open,
        }
    }
}

fn explain(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
            "its backfill has broken off".into()
        }
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "its backfill has stalled; try again later".into(),
        _ => format!("its backfill has failed: {error}"),
    }
}

pub(super) fn prepare(run: &Run) -> Start {
    let open = run.descriptors.iter().filter_map(|open| open.file.try_clone().ok());
    let open: Vec<File> =
        open.filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file())).collect();
    let (inventory, shared) = ((Inventory::of(run, open.len()), run.last_rows()), run.shared);
    Box::new(|replacement| start(replacement, inventory, open, shared))
}

fn start(
    replacement: &Replacement,
    (mut inventory, mut last_rows): (Inventory, Vec<(String, Time)>),
    open: Vec<File>,
    shared: &'static Shared,
) -> Result<Option<Box<dyn Backfiller>>, String> {
    if inventory.histories.is_empty() || !replacement.has(BACKFILL) {
        return Ok(None);
    }
    let (socket, other) = UnixStream::pair().map_err(explain)?;
    let child = command(&replacement.image, BACKFILL).stdin(OwnedFd::from(other)).spawn().map_err(explain)?;
    let (channel, _retention) = (Channel(socket), ExtendedRetention::take());
    let mut process =
        Process { child, channel, shared, missed: missed(shared), changes: changes(shared), _retention };
    let mut journal = shared.params.get().map(|params| params.text()).unwrap_or_default();
    process.channel.send_with(&mut inventory, &mut [&mut last_rows, &mut journal]).map_err(explain)?;
    open.into_iter().try_for_each(|file| process.channel.send_descriptor(&file)).map_err(explain)?;
    let has_work = !process.reply()?.sinks.is_empty();
    process.channel.0.set_read_timeout(Some(TIMEOUT)).map_err(explain)?;
    Ok(has_work.then(|| Box::new(process) as _))
}

impl Process {
    fn reply(&mut self) -> Result<Reply, String> {
        let mut reply = Reply::default();
        self.channel.receive(&mut reply).map_err(explain)?;
        reply.failure.take().map_or(Ok(reply), |why| Err(format!("its backfill has failed: {why}")))
    }
}

impl Backfiller for Process {
    fn pause(&mut self) {
        let shared = self.shared;
        let given =
            shared.sources().map(|(source, stats)| (source.key.into(), Time(stats.latest.load(Relaxed))));
        // What a source has not given yet is in no history.
        let behind = shared.steps().filter(|(step, stats)| {
            stats.blocked.load(Relaxed) && !shared.plan.sources.iter().any(|source| source.key == step.key)
        });
        let sinks = shared.sinks().filter(|(_, stats)| stats.queued.count() > 0);
        // If it has gone, `collect` finds out why.
        let _ = self.channel.send(&mut Pause {
            behind: behind.flat_map(|(step, _)| step.owners()).map(|owner| owner.key.into()).collect(),
            latest: sinks.map(|(sink, stats)| (sink.name.into(), Time(stats.queued.last()))).collect(),
            given: given.collect(),
        });
    }

    fn collect(&mut self) -> Result<Vec<(String, File)>, String> {
        if missed(self.shared) != self.missed {
            return Err("a history has missed tuples during its backfill; try again later".into());
        } else if changes(self.shared) != self.changes {
            return Err("a parameter has changed during its backfill; try again".into());
        }
        let items = self.reply()?.items.into_iter();
        items.map(|item| Ok((item, self.channel.receive_descriptor().map_err(explain)?))).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
