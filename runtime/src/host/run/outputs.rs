//! Gives each sink its file, and opens all that a run writes.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;

use super::Run;
use crate::Time;
use crate::host::io::{self, Encode, Layout, Target};
use crate::host::outlet::{Drain, Outlet};
use crate::host::report::ReportFile;
use crate::host::sink::Sink;
use crate::host::{Failure, handover};
use crate::ring::{Reader, Ring};

impl Run {
    /// Whether a sink's rows leave this process.
    pub(in crate::host) fn writes(&self, index: usize) -> bool {
        self.options.backfills.as_ref().is_none_or(|writes| writes[index])
    }

    /// The file of a sink, if it has one.
    pub(in crate::host) fn target(&self, index: usize) -> Option<Target> {
        let plan = self.shared.plan.sinks.get(index).filter(|_| self.writes(index))?;
        let (other, overwrite) =
            (self.options.outputs[index].clone(), plan.overwrite || self.options.outputs[index].is_some());
        other.or(plan.path.map(PathBuf::from)).map(|path| Target {
            item: handover::file_item(plan, &path),
            path,
            overwrite,
            is_recording: false,
        })
    }

    /// A sink that writes a file in the layout `L`, if it has one, through the ring `queue`.
    pub fn sink<L: Layout, T: Encode, const N: usize>(
        &mut self,
        index: usize,
        input: Reader<T>,
        queue: &'static Ring<T, N, 1>,
    ) -> Sink<T> {
        let plan = &self.shared.plan.sinks[index];
        let writer = self.target(index).map(|target| {
            let (writer, [reader]) = queue.split();
            self.outlets.push(Box::new(Outlet::<T, L>::new(plan, &self.shared.sinks[index], reader)));
            self.targets.push(target);
            writer
        });
        Sink::new(self.shared, index, input, writer)
    }

    /// Creates the files that the run writes. Nothing is touched before this.
    pub(in crate::host) fn open_outputs(&mut self) -> Result<(), Failure> {
        if let Some(folder) = &self.options.record {
            std::fs::create_dir_all(folder)
                .map_err(|error| Failure::Io(format!("cannot record in {}: {error}", folder.display())))?;
        }
        let report = self.options.report.clone().map(|path| Target {
            path,
            overwrite: true,
            item: "report".into(),
            is_recording: false,
        });
        self.report_file = report.as_ref().and_then(|target| ReportFile::at(&target.path));
        let targets: Vec<&Target> =
            self.targets.iter().chain(report.iter().filter(|_| self.report_file.is_none())).collect();
        self.outlets.iter_mut().try_for_each(|outlet| outlet.prepare(&targets, &self.taken))?;
        let inherited = targets.iter().map(|target| self.inherited(&target.item).transpose());
        let inherited: Vec<Option<File>> =
            inherited.collect::<Result<_, _>>().map_err(|error| Failure::Io(error.to_string()))?;
        self.taken
            .extend(inherited.iter().flatten().filter_map(|file| io::FileId::of(&file.metadata().ok()?)));
        self.report_file.iter().try_for_each(|file| file.claim(&targets, &self.taken))?;
        let is_series = |index: usize| self.outlets.get(index).is_some_and(|outlet| outlet.is_series());
        let new = (0..targets.len()).filter(|&index| inherited[index].is_none() && !is_series(index));
        let new: Vec<&Target> = new.map(|index| targets[index]).collect();
        let mut created = io::create_all(&new, &self.taken)?.into_iter();
        for (index, (target, file)) in targets.iter().zip(inherited).enumerate() {
            let outlet = self.outlets.get_mut(index);
            let goes_on = file.is_some() || outlet.as_ref().is_some_and(|outlet| outlet.is_series());
            let file = file.map(|file| io::Output::of(file, io::display(&target.path, "stdout")));
            let output = if goes_on { file } else { created.next() };
            let descriptor = output.as_ref().map(|output| (target.item.clone(), output.file().as_raw_fd()));
            let Some(outlet) = outlet else {
                self.descriptors.extend(descriptor);
                self.report = output;
                continue;
            };
            output.into_iter().for_each(|output| outlet.start(output));
            self.descriptors.extend(descriptor.filter(|_| outlet.current().is_none()));
            if let Some(arrival) = self.arrival.as_mut().filter(|_| goes_on) {
                arrival.snapshot.pass(
                    (&handover::writer_record(&target.item), &target.item),
                    Time::DAWN,
                    &mut |tape| outlet.pass(tape),
                );
                arrival.snapshot.check().map_err(Failure::Io)?;
            }
        }
        for (outlet, target) in self.publishers.drain(..) {
            self.outlets.push(outlet);
            self.targets.push(target);
        }
        Ok(())
    }

    /// All that the next executable has to find open, by item.
    pub(in crate::host) fn open_files<'a>(
        &self,
        outlets: impl Iterator<Item = &'a (dyn Drain + 'a)>,
    ) -> Vec<(String, RawFd)> {
        let current = outlets.zip(&self.targets);
        let current =
            current.filter_map(|(outlet, target)| Some((target.item.clone(), outlet.current()?.as_raw_fd())));
        self.descriptors.iter().cloned().chain(current).collect()
    }
}
