//! Puts each row in its file, and decides where one file ends and the next begins.

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::path::Path;

use qsc_core::ring::End;
use qsc_core::{Span, State, Tape, Time, Tuple, pass};
use qsc_formats::csv::Recording;
use qsc_formats::{Encode, FileWriter, Lines, Mark, Schema};

use super::outage::{Outage, is_disk_full};
use super::series::Series;
use super::{Rotation, Split};
use crate::console::{Failure, log};
use crate::fs::{FileId, Loss, Output, Publish, Target, is_stream, resolved, unwritable, written_twice};
use crate::stats::SinkStats;
use crate::sys;
use crate::task::Flush;

/// The bytes of the longest hole that is filled. More would stall the writer, and one wrong
/// timestamp could fill the disk.
const LONGEST_HOLE: u64 = 16 << 20;
/// The rows that are buffered at most, however short they are.
const ROWS: u64 = 8192;
/// How long rows wait for others, in a file that stores them in groups.
const GROUP_DELAY: Span = Span(500_000_000);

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

/// Without `ROTATES` it is one file of lines, and an executable has no code for the rest.
pub struct RowFile<C, const ROTATES: bool> {
    /// That of its sink, or of the source that it records.
    name: &'static str,
    schema: Schema,
    pub stats: &'static SinkStats,
    content: C,
    split: Option<Split>,
    series: Series,
    /// A pipe or a device, which no other file can follow.
    is_stream: bool,
    /// False before the start, and after a failure that nothing can mend.
    is_writing: bool,
    output: Option<Output>,
    extent: Extent,
    row: Vec<u8>,
    /// When rows that wait for a group are stored next.
    due: Time,
    outage: Outage,
    /// Spells the gap marker for lost rows, where those take one.
    marker: Option<fn(&C, Time, &mut Vec<u8>)>,
    /// Spells where the stream began and ended, in a layout that keeps that; and whether each is written.
    mark: fn(Schema, Mark, Time, &mut Vec<u8>),
    has_begun: bool,
    has_ended: bool,
}

/// Loading replaces the header that `start` has begun with.
impl<C: FileWriter, const ROTATES: bool> State for RowFile<C, ROTATES> {
    fn pass(&mut self, tape: &mut Tape) {
        if !ROTATES {
            pass!(tape, self.has_begun, self.has_ended);
            if let Some(output) = &mut self.output {
                output.pass(tape);
                self.stats.file.set(output.name().into());
            }
            return;
        }
        let Extent { start, header, body, first, .. } = &mut self.extent;
        pass!(tape, self.is_writing, self.series.number, *start, *header, *body, *first);
        [&self.stats.file, &self.stats.failure].into_iter().for_each(|note| note.pass(tape));
        self.output.iter_mut().for_each(|output| output.pass(tape));
        self.content.pass(tape);
    }
}

fn gap_row<C: FileWriter, T: Encode>(content: &C, time: Time, bytes: &mut Vec<u8>) {
    content.row(&Tuple::<T>::gap(time), bytes);
}

impl RowFile<Lines<Recording>, false> {
    /// The recording of the source `name`, whose rows are of the type `T`.
    pub fn recording<T: Encode>(name: &'static str, schema: Schema, outage: Outage) -> Self {
        let file = Self::new::<T>(name, schema, Lines::new(schema), outage);
        Self { marker: Some(gap_row::<_, T>), mark: Recording::mark, ..file }
    }
}

impl<C: FileWriter> RowFile<C, true> {
    /// Its files are named after `path`.
    pub fn rotating(self, path: &Path, rotation: Option<Rotation>, is_virtual: bool) -> Self {
        let mut series = Series::new(path, rotation.and_then(|rotation| rotation.max_files), is_virtual);
        series.is_drafted = C::IS_GROUPED;
        let split = rotation.map(|rotation| rotation.split).filter(|_| !is_stream(path));
        let marker = self.marker.filter(|_| split != Some(Split::Capture));
        Self { series, split, is_stream: is_stream(path), marker, ..self }
    }
}

impl<C: FileWriter, const ROTATES: bool> RowFile<C, ROTATES> {
    /// For rows of the type `T`.
    pub fn new<T: Encode>(name: &'static str, schema: Schema, content: C, outage: Outage) -> Self {
        Self {
            name,
            schema,
            stats: outage.stats,
            content,
            split: None,
            series: Series::default(),
            is_stream: false,
            is_writing: false,
            output: None,
            extent: Extent::default(),
            row: Vec::new(),
            due: Time::MIN,
            outage,
            marker: (T::HAS_GAPS && !C::IS_CLOCKED).then_some(gap_row::<C, T>),
            mark: |_, _, _, _| {},
            has_begun: false,
            has_ended: false,
        }
    }

    pub fn pass_outage(&mut self, tape: &mut Tape) {
        self.outage.pass(tape);
        self.output.iter_mut().for_each(|output| output.times.pass(tape));
    }

    fn has_draft(&self) -> bool {
        self.output.as_ref().is_some_and(Output::is_draft)
    }

    pub fn is_series(&self) -> bool {
        ROTATES && self.split.is_some()
    }

    pub fn current(&self) -> Option<&File> {
        self.output.as_ref().map(Output::file)
    }

    /// `targets` are all that the run writes, with this one.
    pub fn prepare(&mut self, targets: &[&Target], inputs: &[FileId]) -> Result<(), Failure> {
        let (path, sink) = (&self.series.path, self.name);
        let is_shared =
            || targets.iter().filter(|target| resolved(&target.path) == resolved(path)).count() > 1;
        if self.is_series() {
            // A full disk keeps no live run from starting.
            let fault =
                self.series.check().err().filter(|error| !(self.outage.is_live() && is_disk_full(error)));
            let name = path.display().to_string();
            fault.map_or(Ok(()), |error| Err(unwritable(&name, &error)))?;
            if is_shared() {
                return Err(written_twice(&name));
            }
        } else if (C::IS_CLOCKED || C::IS_GROUPED)
            && path.as_os_str() == "-"
            && (is_shared() || io::stdout().is_terminal())
        {
            return Err(Failure::Usage(format!(
                "the sink `{sink}` writes {}, so stdout has to be a pipe or file that it has to itself; or add \
                 --output {sink}=PATH",
                C::NAME
            )));
        }
        (self.series.inputs, self.is_writing) = (inputs.into(), true);
        Ok(())
    }

    pub fn start(&mut self, mut output: Output) {
        let mut file = output.file();
        let can_go_back =
            ROTATES && file.metadata().is_ok_and(|metadata| metadata.is_file()) && !sys::appends(file);
        let start = file.stream_position().ok().filter(|_| can_go_back);
        self.stats.file.set(output.name().into());
        self.content.begin(file, start == Some(0));
        self.content.header(start.map(|_| 0), output.buffer());
        output.end_header();
        self.extent = Extent { start, header: output.buffer().len() as u64, ..Extent::default() };
        self.output = Some(output);
    }

    /// Returns `is_full`.
    #[inline]
    pub fn put<T: Encode>(&mut self, tuple: &Tuple<T>) -> bool {
        let is_row = !(tuple.is_gap() && self.outage.takes_marker());
        if !ROTATES {
            let Some(output) = self.output.as_mut().filter(|_| !self.outage.drops_rows()) else {
                self.lose(is_row.into(), Some(tuple.time));
                return false;
            };
            self.content.row(tuple, output.buffer());
            return is_row && output.end_row(tuple.time);
        } else if tuple.is_gap() && self.split == Some(Split::Capture) {
            self.close();
        } else if let Some(why) = self.content.refusal(tuple.time) {
            self.refuse(why);
            self.lose(is_row.into(), Some(tuple.time));
        } else if !(tuple.is_gap() && C::IS_CLOCKED) {
            self.row.clear();
            if let clipped @ 1.. = self.content.row(tuple, &mut self.row) {
                self.stats.filed.clipped.add(clipped, 0);
            }
            self.append(tuple.time, is_row);
        }
        self.is_full()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.output.as_ref().is_some_and(|output| match C::IS_GROUPED {
            true => self.content.fills_group(output.buffered()),
            false => output.is_full() || ROTATES && output.rows() >= ROWS,
        })
    }

    /// For a row that the file cannot hold.
    fn refuse(&mut self, why: String) {
        self.flush();
        if self.is_writing && !self.outage.refuse(why) {
            self.stop();
        }
    }

    fn append(&mut self, time: Time, is_row: bool) {
        let fits =
            self.outage.drops_rows() || self.extent.first.is_none_or(|first| self.make_way(first, time));
        if self.is_writing && self.output.is_none() && !self.outage.drops_rows() {
            self.open(time);
        }
        let Some(output) = self.output.as_mut().filter(|_| fits && !self.outage.drops_rows()) else {
            return self.lose(is_row.into(), Some(time));
        };
        if self.extent.first.is_none() {
            self.extent.first = Some(time);
            let start = &self.stats.filed.start;
            start.set(start.get().unwrap_or_else(|| self.schema.epoch.spell(time.0)));
        }
        output.buffer().extend_from_slice(&self.row);
        if is_row {
            output.end_row(time);
        }
        self.extent.body += self.row.len() as u64;
    }

    /// Fills the file, whose first row is at `first`, up to a row at `time`, or else closes it. Returns
    /// whether that row has a place.
    fn make_way(&mut self, first: Time, time: Time) -> bool {
        let end = *self.extent.end.get_or_insert_with(|| match self.split {
            Some(Split::Time(span)) => first.next_multiple(span),
            Some(Split::Local(span, zone)) => Time(zone.next_multiple(first.0, span.0)),
            Some(Split::Size(_) | Split::Capture) | None => Time::NEVER,
        });
        if time >= end {
            self.close();
            return true;
        }
        let most = if let Some(Split::Size(most)) = self.split { most } else { u64::MAX };
        if C::IS_GROUPED {
            self.make_room(most);
            return true;
        }
        let (sink, epoch) = (self.name, self.schema.epoch);
        let at = || epoch.spell(time.0);
        let Some(fillers) = self.content.hole(first, self.extent.body, time) else {
            let why = format!(
                "the row at {} is half a period or more ahead of the file's clock, so it has no frame of its \
                 own; put a `resample` before the sink `{sink}`, or write CSV",
                at()
            );
            self.refuse(why);
            return false;
        };
        let hole = fillers.saturating_mul(self.content.filler().len() as u64);
        let size = self.extent.header + self.extent.body + self.row.len() as u64 + hole.min(LONGEST_HOLE);
        let size = if C::IS_CLOCKED { size.next_multiple_of(2) } else { size };
        if self.is_stream && hole > LONGEST_HOLE {
            self.flush();
            self.outage.abandon(&format!(
                "the gap before {} is too long to fill in a pipe, where the sink `{sink}` has no other file to go \
                 on in",
                at()
            ));
            self.stop();
        } else if !self.is_stream && (hole > LONGEST_HOLE || size > most.min(self.content.limit())) {
            self.close();
        } else if fillers > 0 {
            self.fill(fillers);
        }
        true
    }

    /// Closes a file of groups that takes no more, or that could have more than `most` bytes with the next row.
    fn make_room(&mut self, most: u64) {
        let waiting = self.output.as_ref().map_or(0, Output::buffered) + self.row.len();
        if self.content.size_with(waiting).is_some_and(|size| size <= most) {
            return;
        }
        self.close();
        if self.is_stream {
            let sink = self.name;
            self.outage.abandon(&format!(
                "it is full, and in a pipe the sink `{sink}` has no other file to go on in"
            ));
            self.stop();
        }
    }

    fn fill(&mut self, fillers: u64) {
        for _ in 0..fillers {
            let Some(output) = self.output.as_mut().filter(|_| !self.outage.drops_rows()) else { return };
            output.buffer().extend_from_slice(self.content.filler());
            self.extent.body += self.content.filler().len() as u64;
            self.stats.filed.filled.add(1, 0);
            if output.is_full() {
                self.flush();
            }
        }
    }

    fn open(&mut self, first: Time) {
        match self.series.create(first, self.schema.epoch) {
            Ok(output) => {
                if !self.is_series() {
                    let (sink, name) = (self.name, output.name());
                    log(&format!(
                        "note: the sink `{sink}` goes on in {name}, since its file is full or a gap is too long to \
                         fill"
                    ));
                }
                self.start(output);
                self.mark_loss(self.outage.since);
                self.stats.filed.files.add(1, 0);
                self.settle(Publish::Later);
            }
            Err(error) => {
                self.stats.file.set(self.series.path.display().to_string());
                if !self.outage.fail(&error) {
                    self.stop();
                }
            }
        }
    }

    /// Lets a file of a run in virtual time take its place. The cap counts it from then on.
    pub fn settle(&mut self, publish: Publish) {
        if let Some(Err(error)) = self.output.as_mut().map(|output| output.settle(publish)) {
            self.outage.fail(&error);
            (self.is_writing, self.output) = (false, None);
        }
        if ROTATES && self.output.is_some() && !self.has_draft() {
            self.stats.filed.deleted.add(self.series.trim(), 0);
        }
    }

    /// Lets go of the file, whatever its buffer has.
    fn release(&mut self) {
        match &self.output {
            Some(output) if output.has_rows => self.settle(Publish::Now),
            Some(_) if ROTATES && self.series.discard() => self.stats.filed.files.take_back(1),
            _ => {}
        }
        (self.output, self.extent) = Default::default();
    }

    fn close(&mut self) {
        self.write_out(true);
        self.release();
    }

    /// Nothing more is written.
    fn stop(&mut self) {
        self.release();
        self.is_writing = false;
    }

    /// A draft does not wait for the next executable.
    pub fn writes(&self, flush: Flush) -> bool {
        flush != Flush::Never || self.has_draft()
    }

    fn mark(&mut self, mark: Mark, time: Time) {
        if let Some(output) = &mut self.output {
            (self.mark)(self.schema, mark, time, output.buffer());
            if output.rows() == 0 && !ROTATES {
                output.end_header();
            }
        }
    }

    /// The stream began at `start`. `first` is the time of its next tuple, or any later one at its end.
    pub fn begin_turn(&mut self, start: Time, first: Option<Time>) {
        self.outage.wake();
        if first.is_some_and(|first| !std::mem::replace(&mut self.has_begun, true) && start < first) {
            self.mark(Mark::Start, start);
        }
    }

    /// In this turn the stream may have come to its `end`.
    pub fn end_turn(&mut self, flush: Flush, end: Option<End>, progress: Time) {
        let (writes, is_done) = (self.writes(flush), end.is_some());
        if writes && (is_done || flush != Flush::WhenFull) && !self.outage.drops_rows() && !self.waits(flush)
        {
            self.write_out(is_done);
        }
        if let Some(end) = end.filter(|_| !std::mem::replace(&mut self.has_ended, true)) {
            self.mark(if end.broken { Mark::Broken } else { Mark::End }, progress);
        }
        if writes && is_done {
            self.finish();
        }
        // No draft goes to the next executable.
        self.settle(match flush {
            Flush::WhenFull if !is_done => Publish::Later,
            Flush::Always if !is_done && C::IS_GROUPED && self.is_series() && !self.has_rows() => {
                Publish::Later
            }
            Flush::Always | Flush::BeforeRemoval if !is_done => Publish::IfNew,
            _ => Publish::Now,
        });
    }

    fn has_rows(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.has_rows)
    }

    /// Whether the buffered rows stay for now, to make a larger group.
    fn waits(&self, flush: Flush) -> bool {
        C::IS_GROUPED && flush == Flush::Always && !self.has_draft() && sys::now() < self.due
    }

    /// For a file that no row will follow, although its stream has not ended.
    pub fn complete(&mut self) {
        if C::IS_GROUPED {
            self.write_out(true);
        }
    }

    /// Writes the rest. A file that is no part of a series stays, even without a row.
    fn finish(&mut self) {
        self.write_out(true);
        if self.output.as_mut().is_some_and(|output| !output.buffer().is_empty()) {
            self.outage.report();
        }
        if self.is_series() && self.output.as_ref().is_some_and(|output| !output.has_rows) {
            self.release();
        }
    }

    /// Adds the gap marker for rows that were lost from `time` on. The buffer has no row.
    fn mark_loss(&mut self, time: Option<Time>) {
        if let (Some(marker), Some(time), Some(output)) = (self.marker, time, &mut self.output) {
            let before = output.buffer().len();
            marker(&self.content, time, output.buffer());
            self.extent.body += (output.buffer().len() - before) as u64;
            output.end_header();
        }
    }

    fn lose(&mut self, rows: u64, first: Option<Time>) {
        let time = self.outage.lose(rows, first);
        self.mark_loss(time);
    }

    #[inline]
    pub fn flush(&mut self) {
        self.write_out(false);
    }

    /// The header follows the rows, so at no time does it promise more than the file has.
    fn write_out(&mut self, is_last: bool) {
        let Some(output) = &mut self.output else { return };
        if output.buffer().is_empty() && !(C::IS_GROUPED && is_last) {
            return;
        }
        let (written, result) = if C::IS_GROUPED {
            self.due = sys::now() + GROUP_DELAY;
            output.flush_through(|file, rows| self.content.store(file, rows, is_last))
        } else {
            output.flush()
        };
        if ROTATES && let Err(loss) = &result {
            self.extent.body -= loss.bytes;
            let frames = loss.bytes.checked_div(self.content.filler().len() as u64).unwrap_or(0);
            self.stats.filed.filled.take_back(frames.saturating_sub(loss.rows));
        }
        let body = self.extent.body.checked_sub(output.buffer().len() as u64);
        let sealed =
            self.extent.start.zip(body).map(|(start, body)| self.content.seal(output.file(), start, body));
        let unsealed = |error| Loss { error, rows: 0, bytes: 0, first: None };
        let result = result.and(sealed.unwrap_or(Ok(())).map_err(unsealed));
        self.outage.wrote(written, result.is_ok());
        let Err(loss) = result else { return };
        if !self.outage.fail(&loss.error) {
            self.stop();
        }
        self.lose(loss.rows, loss.first);
        // A new file helps against any fault but a full disk. A shot has no hole.
        if self.is_series() && (!is_disk_full(&loss.error) || self.split == Some(Split::Capture)) {
            self.release();
        }
    }
}
