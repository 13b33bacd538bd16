//! Puts each row in its file, and decides where one file ends and the next begins.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Seek};
use std::path::Path;

use super::series::{Series, folder_of};
use super::{Content, Rotation, Split};
use crate::host::io::{Encode, FileId, Output, Target, is_stream, timestamp, unwritable};
use crate::host::shared::SinkStats;
use crate::host::{Failure, SinkPlan, say, sys};
use crate::state::pass;
use crate::{State, Tape, Time, Tuple};

/// The bytes of the longest hole that is filled. More would stall the writer, and one wrong
/// timestamp could fill the disk.
const LONGEST_HOLE: u64 = 16 << 20;
/// The rows that are buffered at most, however short they are.
const ROWS: u64 = 8192;

/// What the open file has, with its buffer.
#[derive(Default)]
struct Extent {
    /// Where its header lies. `None` if that cannot be written again, as on a pipe.
    start: Option<u64>,
    header: u64,
    body: u64,
    /// The time of its first row.
    first: Option<Time>,
    /// When `split` begins the next file, once that has been worked out.
    end: Option<Time>,
}

pub struct Cabinet<C> {
    plan: &'static SinkPlan,
    stats: &'static SinkStats,
    content: C,
    split: Option<Split>,
    series: Series,
    /// A pipe or a device, which no other file can follow.
    is_stream: bool,
    /// False before the start, and after a failure.
    is_writing: bool,
    output: Option<Output>,
    extent: Extent,
    row: Vec<u8>,
}

/// Loading replaces the header that `start` has begun with.
impl<C> State for Cabinet<C> {
    fn pass(&mut self, tape: &mut Tape) {
        let Extent { start, header, body, first, .. } = &mut self.extent;
        pass!(tape, self.is_writing, self.series.number, *start, *header, *body, *first);
        [&self.stats.file, &self.stats.failure].into_iter().for_each(|note| note.pass(tape));
        self.output.iter_mut().for_each(|output| output.pass(tape));
    }
}

impl<C: Content> Cabinet<C> {
    pub fn new(
        plan: &'static SinkPlan,
        stats: &'static SinkStats,
        path: &Path,
        content: C,
        rotation: Option<Rotation>,
    ) -> Self {
        let is_stream = is_stream(path);
        let split = rotation.filter(|_| !is_stream).map(|rotation| rotation.split);
        let series = Series::new(path, rotation.and_then(|rotation| rotation.max_files));
        let (is_writing, output, extent, row) = Default::default();
        Self { plan, stats, content, split, series, is_stream, is_writing, output, extent, row }
    }

    pub fn is_series(&self) -> bool {
        self.split.is_some()
    }

    pub fn current(&self) -> Option<&File> {
        self.output.as_ref().map(Output::file)
    }

    /// `targets` are all that the run writes, with this one.
    pub fn prepare(&mut self, targets: &[&Target], inputs: &[FileId]) -> Result<(), Failure> {
        let (path, sink) = (&self.series.path, self.plan.name);
        let place = |path: &Path| Some(fs::canonicalize(folder_of(path)).ok()?.join(path.file_name()?));
        let is_shared = targets.iter().filter(|target| place(&target.path) == place(path)).count() > 1;
        if self.is_series() {
            self.series.check().map_err(|error| unwritable(&path.display().to_string(), &error))?;
            if is_shared {
                let name = path.display();
                return Err(Failure::Usage(format!(
                    "{name} would be written twice; give each output its own file"
                )));
            }
        } else if C::IS_CLOCKED && path.as_os_str() == "-" && (is_shared || io::stdout().is_terminal()) {
            return Err(Failure::Usage(format!(
                "the sink `{sink}` writes WAV, so stdout has to be a pipe or file that it has to itself; or add \
                 --output {sink}=PATH"
            )));
        }
        (self.series.inputs, self.is_writing) = (inputs.into(), true);
        Ok(())
    }

    pub fn start(&mut self, mut output: Output) {
        let mut file = output.file();
        let can_go_back = file.metadata().is_ok_and(|metadata| metadata.is_file()) && !sys::appends(file);
        let start = file.stream_position().ok().filter(|_| can_go_back);
        self.stats.file.set(output.name().into());
        self.content.header(start.map(|_| 0), output.buffer());
        output.end_header();
        self.extent = Extent { start, header: output.buffer().len() as u64, ..Extent::default() };
        self.output = Some(output);
    }

    /// Returns `is_full`.
    #[inline]
    pub fn put<T: Encode>(&mut self, tuple: &Tuple<T>) -> bool {
        if tuple.is_gap() && self.split == Some(Split::Capture) {
            self.close();
        } else if !(tuple.is_gap() && C::IS_CLOCKED) {
            self.row.clear();
            self.content.row(tuple, &mut self.row);
            self.append(tuple.time);
        }
        self.is_full()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.is_full() || output.rows() >= ROWS)
    }

    fn append(&mut self, time: Time) {
        if let Some(first) = self.extent.first {
            self.make_way(first, time);
        }
        if self.is_writing && self.output.is_none() {
            self.open(time);
        }
        let Some(output) = &mut self.output else { return self.stats.unwritten.add(1, 0) };
        if self.extent.first.is_none() {
            self.extent.first = Some(time);
            let start = &self.stats.filed.start;
            start.set(start.get().unwrap_or_else(|| timestamp::spelled(time, self.plan.epoch)));
        }
        output.buffer().extend_from_slice(&self.row);
        output.end_row();
        self.extent.body += self.row.len() as u64;
    }

    /// Fills the file, whose first row is at `first`, up to a row at `time`, or else closes it.
    fn make_way(&mut self, first: Time, time: Time) {
        let end = *self.extent.end.get_or_insert_with(|| match self.split {
            Some(Split::Time(span)) => first.next_multiple(span),
            Some(Split::Local(span, zone)) => Time(zone.next_multiple(first.0, span.0)),
            Some(Split::Size(_) | Split::Capture) | None => Time::NEVER,
        });
        if time >= end {
            return self.close();
        }
        let (sink, epoch) = (self.plan.name, self.plan.epoch);
        let at = || timestamp::spelled(time, epoch);
        let Some(fillers) = self.content.hole(first, self.extent.body, time) else {
            self.flush();
            return self.fail(format!(
                "the row at {} is half a period or more ahead of the file's clock, so it has no frame of its \
                 own; put a `resample` before the sink `{sink}`, or write CSV",
                at()
            ));
        };
        let hole = fillers.saturating_mul(self.content.filler().len() as u64);
        let size = self.extent.header + self.extent.body + self.row.len() as u64 + hole.min(LONGEST_HOLE);
        let size = if C::IS_CLOCKED { size.next_multiple_of(2) } else { size };
        let most = if let Some(Split::Size(most)) = self.split { most } else { u64::MAX };
        if self.is_stream && hole > LONGEST_HOLE {
            self.flush();
            self.fail(format!(
                "the gap before {} is too long to fill; have the sink `{sink}` write to a file, which goes on \
                 in another",
                at()
            ));
        } else if !self.is_stream && (hole > LONGEST_HOLE || size > most.min(self.content.limit())) {
            self.close();
        } else if fillers > 0 {
            self.fill(fillers);
        }
    }

    fn fill(&mut self, fillers: u64) {
        for _ in 0..fillers {
            let Some(output) = &mut self.output else { return };
            output.buffer().extend_from_slice(self.content.filler());
            self.extent.body += self.content.filler().len() as u64;
            self.stats.filed.filled.add(1, 0);
            if output.is_full() {
                self.flush();
            }
        }
    }

    fn open(&mut self, first: Time) {
        match self.series.create(first, self.plan.epoch) {
            Ok((file, path)) => {
                let (sink, name) = (self.plan.name, path.display().to_string());
                if !self.is_series() {
                    say(&format!(
                        "note: the sink `{sink}` goes on in {name}, since its file is full or a gap is too long to \
                         fill"
                    ));
                }
                self.start(Output::of(file, name));
                self.stats.filed.files.add(1, 0);
                self.stats.filed.deleted.add(self.series.trim(), 0);
            }
            Err(error) => {
                self.stats.file.set(self.series.path.display().to_string());
                self.fail(format!("its next file cannot be made: {error}"));
            }
        }
    }

    fn close(&mut self) {
        self.flush();
        (self.output, self.extent) = Default::default();
    }

    /// Only the first failure is told.
    fn fail(&mut self, why: String) {
        if std::mem::take(&mut self.is_writing) {
            self.stats.failure.set(why);
        }
        (self.output, self.extent) = Default::default();
    }

    /// The header follows the rows, so at no time does it promise more than the file has.
    pub fn flush(&mut self) {
        let Some(output) = &mut self.output else { return };
        if output.buffer().is_empty() {
            return;
        }
        let (queued, (written, result)) = (output.rows(), output.flush());
        self.stats.written.add(written, 0);
        self.stats.unwritten.add(queued - written, 0);
        let sealed = self.extent.start.map_or(Ok(()), |start| {
            let body = match result {
                Ok(()) => self.extent.body,
                Err(_) => output.file().metadata()?.len().saturating_sub(start + self.extent.header),
            };
            self.content.seal(output.file(), start, body)
        });
        if let Err(why) = result.and(sealed.map_err(|error| format!("cannot be written: {error}"))) {
            self.fail(why);
        }
    }
}
