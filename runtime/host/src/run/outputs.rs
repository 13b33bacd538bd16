//! Opens all files that a run writes, and knows how far each has got.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use qsc_core::{State, Time};

use super::records::{outage_record, writer_record};
use super::takeover::Takeover;
use super::{Descriptor, OnRollback, Run};
use crate::console::Failure;
use crate::fs::{FileId, Output, Target, claim, create_all, display, is_stream, lock, unwritable};
use crate::parts;
use crate::plan::Medium;
use crate::report::ReportFile;
use crate::snapshot::Snapshot;
use crate::sys::locked;

pub(super) const LAST_ROWS: (&str, &str) = ("last rows", "the outputs");

/// The names of all that a live run writes, sends to or drives, but for pipes that are closed.
#[derive(Clone, Default)]
pub struct OpenOutputs(Arc<Mutex<Vec<String>>>);

impl OpenOutputs {
    pub fn names(&self) -> MutexGuard<'_, Vec<String>> {
        locked(&self.0)
    }
}

const REPORT: &str = "report";

impl Run {
    /// The path and the item of the file that this process writes for a sink, if it has one.
    pub(crate) fn sink_file(&self, index: usize) -> Option<(PathBuf, String)> {
        let path = self.options.output_path(index).filter(|_| self.options.writes(index))?;
        let item = self.shared.plan.sinks[index].file_item(&path);
        Some((path, item))
    }

    /// The claim on the name of a series or a report, which the executable before may have had.
    fn claim(&self, item: &str, target: &Target) -> Result<Option<Descriptor>, Failure> {
        let item = format!("claim {item}");
        let claim =
            self.inherited(&item).transpose().map_or_else(|| claim(&target.path), |file| file.map(Some));
        let claim = claim.map_err(|error| unwritable(&target.path.display().to_string(), &error))?;
        Ok(claim.map(|file| Descriptor { item, file: file.into(), on_rollback: OnRollback::Keep }))
    }

    /// Tells the files of a live run what else it writes, sends to or drives.
    fn name_outputs(&self) {
        let kept = self.shared.sources.iter().flat_map(|stats| [&stats.recording, &stats.history]);
        let sinks = self.shared.sinks().zip(&self.options.outputs);
        let sinks =
            sinks.filter(|((plan, _), other)| other.is_some() || plan.connector.medium() != Medium::Internal);
        let sinks = sinks.map(|((_, stats), _)| stats.file.get().unwrap_or_default());
        *self.open_outputs.names() = sinks.chain(kept.filter_map(|stats| stats.file.get())).collect();
    }

    /// Creates the files that the run writes. Nothing is touched before this.
    pub(crate) fn create_outputs(&mut self) -> Result<(), Failure> {
        if parts::RECORD
            && let Some(folder) = &self.options.record
        {
            std::fs::create_dir_all(folder)
                .map_err(|error| Failure::Io(format!("cannot record in {}: {error}", folder.display())))?;
        }
        if parts::REPLAY {
            self.announce_redirects()?;
        }
        let writers = self.writers.clone();
        let report = self
            .options
            .report
            .clone()
            .filter(|_| parts::REPORT)
            .map(|path| Target { path, overwrite: true });
        self.report_file = report.as_ref().and_then(|target| ReportFile::at(&target.path));
        // Each target with its item, and its writer unless it is the report's.
        let files =
            writers.iter().filter_map(|writer| Some((writer.target.as_ref()?, &*writer.item, Some(writer))));
        let stream = report.iter().filter(|_| self.report_file.is_none());
        let files: Vec<_> = files.chain(stream.map(|target| (target, REPORT, None))).collect();
        let targets: Vec<&Target> = files.iter().map(|&(target, ..)| target).collect();
        writers.iter().try_for_each(|writer| writer.lock().prepare(&targets, &self.taken))?;

        let inherited: Vec<_> =
            files.iter().map(|(_, item, _)| self.inherited(item)).collect::<Result<_, _>>()?;
        self.taken.extend(inherited.iter().flatten().filter_map(|file| FileId::of(&file.metadata().ok()?)));
        self.report_file
            .iter()
            .filter(|_| parts::REPORT)
            .try_for_each(|file| file.check(&targets, &self.taken))?;
        let mut new = Vec::new();
        for (&(target, item, writer), inherited) in files.iter().zip(&inherited) {
            let writer = writer.map(|writer| writer.lock());
            if writer.as_ref().is_some_and(|writer| writer.needs_claim()) {
                self.descriptors.extend(self.claim(item, target)?);
            }
            new.extend(
                (inherited.is_none() && !writer.is_some_and(|writer| writer.is_series())).then_some(target),
            );
        }
        if let Some(target) = report.as_ref().filter(|_| self.report_file.is_some()) {
            self.descriptors.extend(self.claim(REPORT, target)?);
        }

        let is_virtual = self.options.is_virtual;
        let mut created = create_all(&new, &self.taken, is_virtual)?.into_iter();
        for ((target, item, writer), file) in files.into_iter().zip(inherited) {
            let writer = writer.map(|writer| writer.lock());
            let goes_on = file.is_some() || writer.as_ref().is_some_and(|writer| writer.is_series());
            let (name, is_regular) = (display(&target.path, "stdout"), !is_stream(&target.path));
            // The executable before may have had no lock on it.
            file.iter().filter(|_| is_regular).for_each(|file| _ = lock(file));
            let file = file.map(|file| Output::of(file, name).replayed(is_virtual && is_regular, None));
            let output = if goes_on { file } else { created.next() };
            let Some(mut writer) = writer else {
                output
                    .iter()
                    .try_for_each(|output| self.keep_open(item.into(), output.file(), OnRollback::Keep))?;
                self.report_stream = output;
                continue;
            };
            output.into_iter().for_each(|output| writer.start(output));
            if let Some(Takeover { snapshot, .. }) = self.takeover_mut().filter(|_| goes_on) {
                snapshot.pass((&writer_record(item), item), &mut |tape| writer.pass(tape));
                if snapshot.content(&outage_record(item)).is_some() {
                    snapshot.pass((&outage_record(item), item), &mut |tape| writer.pass_outage(tape));
                }
                snapshot.check().map_err(Failure::Io)?;
            }
        }
        self.name_outputs();
        Ok(())
    }

    /// The last row that the run gave the series or store `item`, if a hand-over has removed that and now adds it
    /// again. It still has its rows, which a new source or a backfill may give a second time.
    pub(crate) fn last_row_kept(&self, item: &str) -> Option<Time> {
        let kept = self.earlier_rows.iter().find(|(other, _)| other == item);
        kept.filter(|_| !self.has_record(&writer_record(item))).map(|&(_, time)| time)
    }

    /// The last row of each file and store that this run has written, also before it was handed over.
    pub(crate) fn last_rows(&self) -> Vec<(String, Time)> {
        let mut all = self.earlier_rows.clone();
        for (index, stats) in
            self.shared.sinks.iter().enumerate().filter(|(_, stats)| stats.queued.count() > 0)
        {
            let (Some((_, item)), last) = (self.sink_file(index), Time(stats.queued.last())) else {
                continue;
            };
            match all.iter_mut().find(|(other, _)| *other == item) {
                Some((_, earlier)) => *earlier = last.max(*earlier),
                None => all.push((item, last)),
            }
        }
        all
    }

    /// Saves the writers, whose queues have to be empty, and what is known of the outputs as a whole.
    pub(crate) fn save_outputs(&self, snapshot: &mut Snapshot) {
        for writer in &self.writers {
            let (item, mut writer) = (&writer.item, writer.lock());
            snapshot.pass((&writer_record(item), ""), &mut |tape| writer.pass(tape));
            snapshot.pass((&outage_record(item), ""), &mut |tape| writer.pass_outage(tape));
        }
        let mut last_rows = self.last_rows();
        snapshot.pass(LAST_ROWS, &mut |tape| last_rows.pass(tape));
        self.redirects.iter().for_each(|redirect| redirect.save(snapshot));
    }
}
