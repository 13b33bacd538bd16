//! The backfiller's side.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, State, Time};

use super::channel::Channel;
use super::selection::Selection;
use super::{Inventory, Pause, Reply, Sinks, Wire};
use crate::console::{Failure, log};
use crate::fs::FileId;
use crate::options::{Mode, Options, Played};
use crate::plan::{Plan, SourcePlan, StepPlan};
use crate::report::{breaches, omissions};
use crate::run::{BACKFILL, BackfillSummary, OnRollback, Run, pass_backlog, pass_sink, save_backfilled};
use crate::snapshot::Snapshot;
use crate::stats::pass_omissions;
use crate::sys;
use crate::task::{FREE_BATCH, Flush, Moment, Step, Visitor};

/// How long it waits at the histories' ends before it looks again.
const POLL: Span = Span(1_000_000);

struct Service {
    channel: Channel,
    selection: Selection,
    /// The sinks that go on in a file of the run.
    continued: Vec<usize>,
    /// The files that the run has open.
    taken: Vec<FileId>,
    /// The last row that it has given each file or store, by its item.
    last_rows: Vec<(String, Time)>,
}

fn broken(error: io::Error) -> Failure {
    Failure::Io(format!("the run that it is for has gone: {error}"))
}

impl Service {
    /// Also makes the run's `options` those of a replay that touches nothing of the run.
    fn receive(options: &mut Options, sinks: Sinks) -> Result<Self, Failure> {
        let plan = options.plan;
        let mut channel = Channel(io::stdin().as_fd().try_clone_to_owned().map_err(broken)?.into());
        let (mut inventory, mut last_rows, mut journal) = (Inventory::default(), Vec::new(), String::new());
        channel.receive_with(&mut inventory, &mut [&mut last_rows, &mut journal]).map_err(broken)?;
        options.changes = if journal.is_empty() { Played::Nothing } else { Played::Inherited(journal) };
        let mut taken = Vec::new();
        for _ in 0..inventory.open {
            taken.extend(FileId::of(
                &channel.receive_descriptor().and_then(|file| file.metadata()).map_err(broken)?,
            ));
        }
        let selection = Selection::new(plan, sinks, &inventory);
        let (mut writes, mut continued) = (vec![false; plan.sinks.len()], vec![]);
        for &(index, _) in &selection.sinks {
            match options.output_path(index) {
                Some(path) if inventory.files.contains(&plan.sinks[index].file_item(&path)) => {
                    continued.push(index)
                }
                // A device or a peer gets no row from before the present.
                path => writes[index] = path.is_some(),
            }
        }
        let history = |source: &SourcePlan| {
            let mut needed = inventory.histories.iter().filter(|_| selection.known.contains(source.key));
            needed.find(|(key, _)| key == source.key).map(|(_, folder)| PathBuf::from(folder))
        };
        options.inputs =
            plan.sources.iter().map(|source| Some(history(source).unwrap_or_default())).collect();
        options.backfills = Some(writes);
        (options.mode, options.is_monitored) = (Mode::Replay, false);
        (options.duration, options.report, options.record) = (None, None, None);
        Ok(Self { channel, selection, continued, taken, last_rows })
    }

    fn sinks(&self, plan: &Plan) -> Vec<String> {
        self.selection.sinks.iter().map(|&(index, _)| plan.sinks[index].name.into()).collect()
    }
}

/// Ends the steps that no new sink needs.
impl Visitor for Selection {
    fn visit(&mut self, plan: &'static StepPlan, _now: Time, step: &mut dyn Step) {
        if !self.new.contains(plan.key) && !self.known.contains(plan.key) {
            step.retire();
        }
    }
}

struct Saving {
    selection: Selection,
    snapshot: Snapshot,
    /// The sinks that go on in a file, by their keys, with the last row of that.
    latest: Vec<(&'static str, Time)>,
}

impl Visitor for Saving {
    fn visit(&mut self, plan: &'static StepPlan, _now: Time, step: &mut dyn Step) {
        if self.selection.new.contains(plan.key) {
            let latest = self.latest.iter().find(|(key, _)| *key == plan.key).map(|(_, time)| time.next());
            save_backfilled(&mut self.snapshot, plan, latest.unwrap_or(Time::MIN), step);
        } else if self.selection.known.contains(plan.key) {
            pass_backlog(&mut self.snapshot, plan, step);
        }
    }
}

/// Gives every part a turn. Returns whether anything has moved.
fn round(run: &mut Run, flush: Flush) -> Result<bool, Failure> {
    let (shared, mut moved) = (run.shared, false);
    run.readers.iter().for_each(|reader| moved |= reader.lock().read(FREE_BATCH, Span::ZERO).moved);
    run.tasks.iter_mut().for_each(|task| moved |= task.settle(Moment::Replay).moved);
    run.writers.iter().for_each(|writer| moved |= writer.lock().write(flush).moved);
    let sources = shared.sources.iter().map(|stats| (&stats.file, &stats.failure));
    let mut all = sources.chain(shared.sinks.iter().map(|stats| (&stats.file, &stats.failure)));
    match all.find_map(|(file, failure)| failure.get().map(|why| (file.get(), why))) {
        Some((file, why)) => Err(Failure::Io(format!("{}: {why}", file.unwrap_or_default()))),
        None => Ok(moved),
    }
}

/// Returns at the pause of the run, with the histories read to their ends.
fn follow(run: &mut Run, service: &mut Service) -> Result<Pause, Failure> {
    let mut reply = Some(Reply { sinks: service.sinks(run.shared.plan), ..Reply::default() });
    let mut pause = Pause::default();
    loop {
        let moved = round(run, Flush::WhenFull)?;
        if let Some(mut reply) = reply.take_if(|_| !moved) {
            round(run, Flush::Always)?;
            service.channel.send(&mut reply).map_err(broken)?;
        }
        if service.channel.is_readable(if moved { Span::ZERO } else { POLL }) {
            break;
        }
    }
    service.channel.receive(&mut pause).map_err(broken)?;
    // The pause should not wait for other programs, nor for the disk.
    let _ = sys::set_priority(run.shared.plan.lowest_priority());
    while round(run, Flush::Never)? {}
    Ok(pause)
}

/// A step that both run has to stand at the same tuple in both, or the new ones would miss or repeat some.
fn check_alignment(run: &Run, selection: &Selection, pause: &Pause) -> Result<(), Failure> {
    for (source, stats) in run.shared.sources() {
        let given = (source.key.to_owned(), Time(stats.latest.load(Relaxed)));
        if stats.accepted.count() > 0 && !pause.given.contains(&given) {
            let name = source.name;
            return Err(Failure::Io(format!(
                "it has not reached the last tuple of `{name}`; try again later"
            )));
        }
    }
    let is_behind =
        |step: &StepPlan| step.owners().any(|owner| pause.behind.iter().any(|key| key == owner.key));
    match run.shared.steps().find(|(step, stats)| {
        selection.known.contains(step.key) && (stats.blocked.load(Relaxed) || is_behind(step))
    }) {
        Some((step, _)) => Err(Failure::Io(format!("`{}` has a backlog; try again later", step.name))),
        None => Ok(()),
    }
}

fn save(run: &mut Run, service: &Service, pause: &Pause, snapshot: Snapshot) -> Snapshot {
    let (shared, selection) = (run.shared, service.selection.clone());
    let continued = selection.sinks.iter().filter(|(index, _)| service.continued.contains(index));
    let latest = continued.filter_map(|&(index, key)| {
        Some((key, pause.latest.iter().find(|(name, _)| name == shared.plan.sinks[index].name)?.1))
    });
    let saving = Saving { latest: latest.collect(), selection, snapshot };
    let Saving { mut snapshot, selection, .. } =
        run.tasks.iter_mut().fold(saving, |saving, task| task.visit(saving));
    run.save_outputs(&mut snapshot);
    (0..shared.sinks.len())
        .filter(|&index| run.options.writes(index))
        .for_each(|index| pass_sink(shared, index, &mut snapshot));
    // The run has counted those of its own steps.
    let is_new =
        |at: &str| shared.plan.steps().any(|step| step.name == at && selection.new.contains(step.key));
    let [mut breaches, mut omissions] = [breaches::current(shared), omissions::current(shared)];
    [&mut breaches, &mut omissions].into_iter().for_each(|all| all.retain(|breach| is_new(&breach.at)));
    pass_omissions(&mut omissions, &mut snapshot);
    let mut summary =
        BackfillSummary { process: std::process::id(), sinks: service.sinks(shared.plan), breaches };
    snapshot.pass(BackfillSummary::RECORD, &mut |tape| summary.pass(tape));
    snapshot
}

fn backfill(options: Options, wire: Wire, service: &mut Service) -> Result<(), Failure> {
    let sinks = service.sinks(options.plan);
    if sinks.is_empty() {
        return service.channel.send(&mut Reply::default()).map_err(broken);
    }
    let run = &mut Run::new(options, None);
    run.earlier_rows = std::mem::take(&mut service.last_rows);
    wire(run)?;
    // Those of its inputs are not for the run.
    run.descriptors.clear();
    run.taken.append(&mut service.taken);
    run.tasks.iter_mut().fold(service.selection.clone(), |selection, task| task.visit(selection));
    run.create_outputs()?;
    log(&format!("note: `{}` is being backfilled, and the hand-over follows", sinks.join("`, `")));
    let unsaved = |error: io::Error| Failure::Io(format!("no snapshot can be made: {error}"));
    let mut file = sys::memory_file().map_err(unsaved)?;
    let room = Snapshot::for_states(run.shared.plan.state_bytes);
    let pause = follow(run, service)?;
    check_alignment(run, &service.selection, &pause)?;
    file.write_all(save(run, service, &pause, room).seal()).map_err(unsaved)?;
    let (mut items, mut sent) = (Vec::new(), Vec::new());
    run.keep_open(BACKFILL.into(), &file, OnRollback::Keep).map_err(unsaved)?;
    run.for_each_open(&mut |item, _, _| items.push(item.into()));
    service.channel.send(&mut Reply { items, ..Reply::default() }).map_err(broken)?;
    run.for_each_open(&mut |_, file, _| sent.push(service.channel.send_descriptor(file)));
    sys::drop_priority();
    sent.into_iter().collect::<io::Result<()>>().map_err(broken)
}

/// The run tells of a failure, as the reason of its refusal.
pub(super) fn serve(mut options: Options, sinks: Sinks, wire: Wire) -> Result<u8, Failure> {
    sys::catch_signals();
    let mut service = Service::receive(&mut options, sinks)?;
    let Err(Failure::Io(why) | Failure::Usage(why)) = backfill(options, wire, &mut service) else {
        return Ok(0);
    };
    let _ = service.channel.send(&mut Reply { failure: Some(why), ..Reply::default() });
    Ok(1)
}
