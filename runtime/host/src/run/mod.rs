//! Collects the parts that generated code wires up. A connector gets from it all that it needs of the run.

mod items;
mod outputs;
mod records;
mod redirect;
mod steps;
mod takeover;

use std::any::Any;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use qsc_core::dsp::Simd;
use qsc_core::{State, Tape, Time};

pub use items::{BACKFILL, EARLIER_SNAPSHOT, FILE_INPUT, LINK_INPUT, PIPE_INPUT, recording_item};
pub use outputs::OpenOutputs;
pub use records::{
    BackfillSummary, Predecessor, RunRecord, pass_counters, pass_delivered, pass_refusals, pass_sink,
    writer_record,
};
pub use steps::{Restored, pass_backlog, pruned, save_backfilled};
pub use takeover::{HAND_OVER_VARIABLE, Takeover, command, refuse};

use crate::console::Failure;
use crate::fs::{FileId, Output, Target};
use crate::options::Options;
use crate::parts;
use crate::report::ReportFile;
use crate::shared::Shared;
use crate::stats::{ConnectorStats, SinkStats};
use crate::sys::{self, Inherited};
use crate::task::{Io, Readers, SinkWriter, SourceReader, Task, Turn, Writers};
use outputs::LAST_ROWS;
use redirect::Redirect;
use steps::has_step;

/// What becomes of a descriptor when a replacement that has crashed gives the run back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnRollback {
    Keep,
    Close,
}

/// What the next executable has to find open, beside the files of readers and writers.
pub struct Descriptor {
    pub item: String,
    pub file: Arc<File>,
    pub on_rollback: OnRollback,
}

/// Sources, sinks and tasks are added in the order in which the [`Plan`] lists them.
pub struct Run {
    pub(crate) options: Options,
    pub(crate) shared: &'static Shared,
    pub(crate) readers: Readers,
    pub(crate) writers: Writers,
    pub(crate) tasks: Vec<Task>,
    pub(crate) descriptors: Vec<Descriptor>,
    /// What to do before a hand-over to an executable that does not offer an item.
    pub(crate) releases: Vec<(String, Box<dyn Fn()>)>,
    /// What puts a device to rest when a live run is over.
    pub(crate) endings: Vec<Box<dyn Fn()>>,
    /// How the items begin that must not stay open for a rollback, since this executable has others in their place.
    pub(crate) superseded: Vec<String>,
    /// The regular files that are open already.
    pub(crate) taken: Vec<FileId>,
    /// For each source, the folder of the history that it keeps or plays.
    pub(crate) histories: Vec<Option<PathBuf>>,
    /// For each source whose plant is yet to be added, the `Writer` of its queue.
    pub(crate) plant_queues: Vec<(usize, Box<dyn Any>)>,
    /// Where the report goes: a regular file, or else a stream.
    pub(crate) report_file: Option<ReportFile>,
    pub(crate) report_stream: Option<Output>,
    /// The last row that earlier executables gave each file or store, by its item.
    pub(crate) earlier_rows: Vec<(String, Time)>,
    pub(crate) open_outputs: OpenOutputs,
    redirects: Vec<Redirect>,
    /// Where a replacement will stand.
    pub(crate) path: PathBuf,
    /// Set until this executable has taken over.
    pub(crate) takeover: Option<Takeover>,
}

/// Where this executable was started from. A link is kept, since that may be what is replaced.
fn executable_path() -> PathBuf {
    let named = std::env::args_os().next().filter(|name| name.as_encoded_bytes().contains(&b'/'));
    let named = named.and_then(|name| std::path::absolute(name).ok());
    let real = std::env::current_exe().unwrap_or_default();
    named.filter(|named| named.canonicalize().is_ok_and(|path| path == real)).unwrap_or(real)
}

impl Run {
    pub(crate) fn new(options: Options, takeover: Option<Takeover>) -> Self {
        let mut takeover = takeover.filter(|_| parts::HAND_OVER);
        let earlier = takeover.as_ref().map(|takeover| takeover.record.earlier.clone());
        let (mut shared, mut earlier_rows) = (Shared::new(&options, earlier.unwrap_or_default()), Vec::new());
        if let Some(takeover) = &mut takeover {
            takeover.begin(&mut shared);
            takeover.snapshot.pass(LAST_ROWS, &mut |tape| earlier_rows.pass(tape));
        }
        if parts::RECORD && options.record.is_some() {
            qsc_formats::read_spare_columns();
        }
        Self {
            shared: Box::leak(Box::new(shared)),
            readers: Vec::new(),
            writers: Vec::new(),
            tasks: Vec::new(),
            descriptors: Vec::new(),
            releases: Vec::new(),
            endings: Vec::new(),
            superseded: Vec::new(),
            taken: Vec::new(),
            histories: vec![None; options.inputs.len()],
            plant_queues: Vec::new(),
            report_file: None,
            report_stream: None,
            earlier_rows,
            open_outputs: OpenOutputs::default(),
            redirects: Vec::new(),
            path: takeover.as_ref().map_or_else(executable_path, |takeover| takeover.record.path()),
            takeover,
            options,
        }
    }

    /// Through these two, the compiler sees that an executable without hand-overs never has one.
    #[inline]
    pub(crate) fn takeover(&self) -> Option<&Takeover> {
        self.takeover.as_ref().filter(|_| parts::HAND_OVER)
    }

    #[inline]
    pub(crate) fn takeover_mut(&mut self) -> Option<&mut Takeover> {
        self.takeover.as_mut().filter(|_| parts::HAND_OVER)
    }

    /// The best vector instructions, unless `QSTREAM_SIMD` names others.
    pub fn simd(&self) -> Simd {
        self.shared.simd
    }

    /// Adds a task. `body` runs each of its loops, in the plan's order.
    pub fn task(&mut self, body: impl FnMut(&mut Turn) + Send + 'static) {
        self.tasks.push(Task::new(self.shared, self.tasks.len(), Box::new(body)));
    }

    /// Adds what fills the queue of the source `index`.
    pub(crate) fn add_reader(&mut self, index: usize, item: String, reader: Box<dyn SourceReader>) {
        self.readers.push(Io::new(item, None, &self.shared.sources[index].panic, reader));
    }

    /// Adds what empties a queue. One with a `target` gets its file and its state when all are opened.
    pub(crate) fn add_writer(
        &mut self,
        item: String,
        target: Option<Target>,
        stats: &'static SinkStats,
        writer: Box<dyn SinkWriter>,
    ) {
        self.writers.push(Io::new(item, target, &stats.panic, writer));
    }

    /// Adds what has no queue, but needs an I/O thread that a hand-over pauses.
    pub(crate) fn add_service(&mut self, item: String, service: Box<dyn SinkWriter>) {
        self.writers.push(Io::new(item, None, &self.shared.service_panic, service));
    }

    /// Puts the counters of a connector into the `slot` of its source or sink, and lets them go on from a hand-over.
    pub(crate) fn attach<S: ConnectorStats>(
        &mut self,
        slot: &OnceLock<&'static dyn ConnectorStats>,
        stats: S,
    ) -> &'static S {
        let stats = &*Box::leak(Box::new(stats));
        self.takeover_mut().into_iter().for_each(|takeover| stats.pass(&mut takeover.snapshot));
        slot.get_or_init(|| stats);
        stats
    }

    /// What the executable before had open as `item`.
    pub(crate) fn inherited(&self, item: &str) -> std::io::Result<Option<File>> {
        let descriptor = self.takeover().and_then(|takeover| takeover.descriptor(item));
        descriptor.map(Inherited::duplicate).transpose()
    }

    /// Closes the devices of the executable before whose items begin with `prefix`, and that this one sets up otherwise.
    pub(crate) fn close_unused(&self, prefix: &str) {
        let plan = self.shared.plan;
        let used: Vec<_> = plan.connectors().filter_map(|(name, other)| other.item(plan, name)).collect();
        let inherited = self.takeover().into_iter().flat_map(|takeover| &takeover.record.descriptors);
        let unused = inherited.filter(|(item, _)| item.starts_with(prefix) && !used.contains(item));
        unused.for_each(|(_, descriptor)| descriptor.close());
    }

    /// Has a hand-over pass `file` on as `item`.
    pub(crate) fn keep_open(
        &mut self,
        item: String,
        file: &File,
        on_rollback: OnRollback,
    ) -> std::io::Result<()> {
        file.try_clone()
            .map(|file| self.descriptors.push(Descriptor { item, file: file.into(), on_rollback }))
    }

    /// Whether the executable before has saved this record.
    pub(crate) fn has_record(&self, record: &str) -> bool {
        self.takeover().is_some_and(|takeover| takeover.snapshot.content(record).is_some())
    }

    /// Loads `state` from that record, if there is one. A message calls it `what`.
    pub(crate) fn load(&mut self, (record, what): (&str, &str), state: &mut dyn FnMut(&mut Tape)) {
        if let Some(takeover) =
            self.takeover_mut().filter(|takeover| takeover.snapshot.content(record).is_some())
        {
            takeover.snapshot.pass((record, what), state);
        }
    }

    /// Whether the step with `key` goes on from a state.
    pub(crate) fn resumes(&self, key: &str) -> bool {
        self.takeover().is_some_and(|takeover| has_step(&takeover.snapshot, key))
    }

    /// Whether the executable before read the source `index` otherwise.
    pub(crate) fn has_changed(&self, index: usize) -> bool {
        self.takeover().is_some_and(|takeover| takeover.has_changed(&self.shared.plan.sources[index]))
    }

    /// Refuses a changed source that would have to go on with `what`.
    pub(crate) fn refuse_change(&self, index: usize, what: &str) -> Result<(), Failure> {
        let name = self.shared.plan.sources[index].name;
        match self.has_changed(index) {
            true => Err(Failure::Io(format!(
                "it reads the source `{name}` otherwise, and so cannot go on {what}"
            ))),
            false => Ok(()),
        }
    }

    /// Shows `each` all that the next executable has to find open.
    pub(crate) fn for_each_open(&self, each: &mut dyn FnMut(&str, &File, OnRollback)) {
        self.descriptors.iter().for_each(|open| each(&open.item, &open.file, open.on_rollback));
        for reader in &self.readers {
            reader.lock().file().into_iter().for_each(|file| each(&reader.item, file, OnRollback::Keep));
        }
        for writer in &self.writers {
            writer.lock().file().into_iter().for_each(|file| each(&writer.item, file, OnRollback::Keep));
        }
    }

    /// Ends a hand-over, if there was one. Returns what is left to do once the tasks are running.
    pub(crate) fn commit(&mut self) -> impl FnOnce() + use<> {
        let rest =
            self.takeover.take().filter(|_| parts::HAND_OVER).map(|takeover| takeover.commit(self.shared));
        sys::hold_requests(false);
        || rest.into_iter().for_each(|rest| rest())
    }
}
