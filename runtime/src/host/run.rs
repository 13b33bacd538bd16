//! Collects the parts that generated code wires up, and runs them.

use std::path::{Path, PathBuf};

use super::feed::{Feed, Pump};
use super::io::{self, Csv, Decode, Encode, Format, Input, Layout, Noise, Recording, Target};
use super::options::{Mode, Options};
use super::outlet::{Drain, Outlet};
use super::recording::{Playback, Recorder};
use super::report::{Report, ReportFile};
use super::shared::Shared;
use super::sink::Sink;
use super::source::{Source, Supply};
use super::turn::{Task, Turn};
use super::{Failure, Plan, SinkPlan, calibration, live, print, rehearsal, replay, say, sys};
use crate::Span;
use crate::dsp::Simd;
use crate::ring::{Reader, Ring, Writer};

/// How long an ordinary thread waits for a pipe before it looks for a request to stop.
pub(super) const PATIENCE: Span = Span(20_000_000);

/// A source that has no signal of its own.
type FileSource<T> = Source<T, fn(f64, u64) -> T>;

/// The rings between a source and the threads of its files.
pub struct Files<T, const IN: usize, const OUT: usize> {
    feed: Ring<T, IN, 1>,
    recording: Ring<T, OUT, 1>,
}

impl<T: Decode, const IN: usize, const OUT: usize> Files<T, IN, OUT> {
    #[allow(clippy::new_without_default, reason = "it is for a static")]
    pub const fn new() -> Self {
        Self { feed: Ring::new(), recording: Ring::new() }
    }
}

/// Sources, sinks and tasks are added in the order in which the [`Plan`] lists them.
pub struct Run {
    pub(super) options: Options,
    pub(super) shared: &'static Shared,
    pub(super) feeds: Vec<Box<dyn Pump>>,
    pub(super) outlets: Vec<Box<dyn Drain>>,
    pub(super) tasks: Vec<Task>,
    /// The file of each outlet.
    targets: Vec<Target>,
    inputs: Vec<io::FileId>,
    /// Where the report goes, unless that is a regular file.
    report: Option<io::Output>,
    pub(super) report_file: Option<ReportFile>,
}

impl Run {
    pub(super) fn new(plan: &'static Plan, options: Options) -> Self {
        let shared = Box::leak(Box::new(Shared::new(plan, &options, Default::default())));
        let (feeds, outlets, tasks, targets, inputs) = Default::default();
        Self { options, shared, feeds, outlets, tasks, targets, inputs, report: None, report_file: None }
    }

    /// The best vector instructions, unless `QSTREAM_SIMD` is `portable`.
    pub fn simd(&self) -> Simd {
        self.shared.simd
    }

    fn open<F: Format, T: Decode, const N: usize>(
        &mut self,
        index: usize,
        path: &Path,
        feed: &'static Ring<T, N, 1>,
    ) -> Result<Reader<T>, Failure> {
        let (plan, (writer, [reader])) = (&self.shared.plan.sources[index], feed.split());
        if self.options.mode == Mode::Calibrate {
            self.feeds.push(Box::new(Feed::new(self.shared, index, Noise::new(plan), writer)));
            return Ok(reader);
        }
        let file = io::display(path, "stdin");
        self.shared.sources[index].file.set(file.clone());
        let input = Input::open(path).map_err(|error| {
            let name = plan.name;
            Failure::Io(format!(
                "cannot read {file} for the source `{name}`: {error}; paths are relative to where the \
                 executable runs, and --input {name}=PATH names another file"
            ))
        })?;
        self.inputs.extend(input.id());
        let format = F::open::<T>(plan, input, &file).map_err(|why| Failure::Io(format!("{file}: {why}")))?;
        self.feeds.push(match format.is_recording() {
            true => Box::new(Playback::new(self.shared, index, format, writer)),
            false => Box::new(Feed::new(self.shared, index, format, writer)),
        });
        Ok(reader)
    }

    /// Completes a source with its recording, if one is asked for.
    fn source<T: Decode + Encode, S: FnMut(f64, u64) -> T, const N: usize>(
        &mut self,
        index: usize,
        supply: Supply<T, S>,
        queue: &'static Ring<T, N, 1>,
        output: Writer<T>,
    ) -> Source<T, S> {
        let (source, stats) = (&self.shared.plan.sources[index], &self.shared.sources[index].recording);
        let recorder = self.options.record.as_ref().map(|folder| {
            let columns = source.columns.iter().map(|column| column.name).collect::<Vec<_>>().leak();
            let (name, epoch, delay_bound) = (source.name, source.epoch, Span::FOREVER);
            let plan = SinkPlan {
                name,
                path: None,
                overwrite: false,
                epoch,
                columns,
                delay_bound,
                delay_warning: delay_bound,
                clock: None,
            };
            let (writer, [reader]) = queue.split();
            self.outlets.push(Box::new(Outlet::<T, Recording>::new(
                Box::leak(Box::new(plan)),
                stats,
                reader,
            )));
            self.targets.push(Target { path: folder.join(Recording::file_name(name)), overwrite: false });
            Recorder::new(writer, stats)
        });
        Source::new(self.shared, index, supply, output, recorder)
    }

    /// A source that reads a file in the format `F`.
    pub fn file<F: Format, T: Decode + Encode, const IN: usize, const OUT: usize>(
        &mut self,
        index: usize,
        files: &'static Files<T, IN, OUT>,
        output: Writer<T>,
    ) -> Result<FileSource<T>, Failure> {
        let planned = self.shared.plan.sources[index].path.unwrap_or_default();
        let path = self.options.inputs[index].take().unwrap_or_else(|| planned.into());
        let reader = self.open::<F, T, IN>(index, &path, &files.feed)?;
        Ok(self.source(index, Supply::Feed(reader), &files.recording, output))
    }

    /// A source that computes `signal`, unless the command line puts a file in its place.
    pub fn simulate<T: Decode + Encode, S: FnMut(f64, u64) -> T, const IN: usize, const OUT: usize>(
        &mut self,
        index: usize,
        signal: S,
        files: &'static Files<T, IN, OUT>,
        output: Writer<T>,
    ) -> Result<Source<T, S>, Failure> {
        let plan = &self.shared.plan.sources[index];
        let supply = match self.options.inputs[index].take() {
            Some(path) => Supply::Feed(self.open::<Csv, T, IN>(index, &path, &files.feed)?),
            None => {
                self.shared.begins(plan.epoch, plan.grid.origin());
                Supply::signal(plan, signal, self.options.mode == Mode::Calibrate)
            }
        };
        Ok(self.source(index, supply, &files.recording, output))
    }

    /// A source that takes its share of a scan from `input`, unless the command line puts a file in its place.
    pub fn device<T: Decode + Encode, const IN: usize, const OUT: usize>(
        &mut self,
        index: usize,
        input: Reader<T>,
        files: &'static Files<T, IN, OUT>,
        output: Writer<T>,
    ) -> Result<FileSource<T>, Failure> {
        Ok(match self.options.inputs[index].take() {
            Some(path) => {
                let supply = Supply::Feed(self.open::<Csv, T, IN>(index, &path, &files.feed)?);
                self.source(index, supply, &files.recording, output.quota(input.most_in_a_turn()))
            }
            None => self.source(index, Supply::Device(input), &files.recording, output),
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
        let target = match self.options.outputs[index].take() {
            Some(path) => Some(Target { path, overwrite: true }),
            None => plan.path.map(|path| Target { path: PathBuf::from(path), overwrite: plan.overwrite }),
        };
        let writer = target.map(|target| {
            let (writer, [reader]) = queue.split();
            self.outlets.push(Box::new(Outlet::<T, L>::new(plan, &self.shared.sinks[index], reader)));
            self.targets.push(target);
            writer
        });
        Sink::new(self.shared, index, input, writer)
    }

    /// Adds a task. `body` gives each of its steps a turn, in the plan's order.
    pub fn task(&mut self, body: impl FnMut(&mut Turn) + Send + 'static) {
        self.tasks.push(Task::new(self.shared, self.tasks.len(), Box::new(body)));
    }

    /// Reads each file up to its first tuple, which fixes where time begins.
    fn find_origins(&mut self) {
        for feed in &mut self.feeds {
            while !feed.has_begun() {
                if sys::is_interrupted() {
                    self.shared.request_stop(Span::ZERO);
                }
                feed.pump(1, PATIENCE);
            }
        }
    }

    /// Creates the files that the run writes. Nothing is touched before this.
    pub(super) fn open_outputs(&mut self) -> Result<(), Failure> {
        let report = self.options.report.take().map(|path| Target { path, overwrite: true });
        if let Some(folder) = &self.options.record {
            std::fs::create_dir_all(folder)
                .map_err(|error| Failure::Io(format!("cannot record in {}: {error}", folder.display())))?;
        }
        let targets: Vec<&Target> = self.targets.iter().chain(&report).collect();
        let mut outputs = io::create_all(&targets, &self.inputs)?.into_iter();
        self.outlets.iter_mut().zip(&mut outputs).for_each(|(outlet, output)| outlet.start(output));
        self.report_file = report.and_then(|target| ReportFile::at(&target.path));
        self.report = outputs.next().filter(|_| self.report_file.is_none());
        Ok(())
    }

    pub(super) fn execute(mut self) -> Result<u8, Failure> {
        self.find_origins();
        let stop = match self.options.mode {
            Mode::Live => live::run(&mut self)?,
            Mode::Replay => replay::run(&mut self)?,
            Mode::Rehearse => rehearsal::run(&mut self)?,
            Mode::Calibrate => return calibration::run(&mut self).and_then(|profile| print(&profile)),
        };
        sys::leave();
        self.shared.repository().collect(self.shared, self.options.mode == Mode::Live);
        let report = Report::new(self.shared, stop);
        say(report.summary().trim_end());
        if let Some(file) = &self.report_file {
            file.write_last(&report.json(false))
                .map_err(|error| Failure::Io(format!("cannot write {file}: {error}")))?;
        } else if let Some(mut output) = self.report {
            output.buffer().extend_from_slice(&report.json(false));
            output.flush().1.map_err(|why| Failure::Io(format!("{}: {why}", output.name())))?;
        }
        Ok(report.exit_code())
    }
}
