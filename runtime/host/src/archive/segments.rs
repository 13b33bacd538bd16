//! Gathers records into blocks, and those into segments.
//!
//! A segment is only ever appended to, and by one executable. A new one begins with each run, after
//! a hand-over, after a hole, and when the last has its share of what is kept. Only then does it need a
//! file of its own, so short runs take little room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Kind, Span, State, Tape, Time, pass};
use qsc_formats::archive::{
    Block, Content, EARLIEST, Event, FULL_BLOCK, Head, LARGEST_SEGMENT, PAGE, PENDING, PROGRESS, Place,
    ProgressFile, Reader, SHARED_FILE, SHARES, Segment, path_of,
};

use super::Keep;
use super::folder::{SegmentFolder, reveal};
use super::retention::extended;
use super::sync::DirtyFiles;
use crate::console::log;
use crate::stats::SinkStats;
use crate::sys;

/// How long records are dropped after a write has failed.
const RETRY_DELAY: Span = Span(1_000_000_000);

struct Open {
    file: File,
    place: Place,
    salt: u32,
    /// Where its blocks begin and end.
    start: u64,
    length: u64,
    /// That of the first segment of its file.
    age: i64,
}

pub struct SegmentWriter {
    /// That of a segment that would begin with the records in `block`.
    pub head: Head,
    keep: Keep,
    stats: &'static SinkStats,
    pub dirty: Arc<DirtyFiles>,
    /// The lock is on it.
    pub progress_file: Option<File>,
    /// In a backfiller. Its run counts only once the next executable has gone on with it.
    pub is_hidden: bool,
    /// In a backfiller, the last record of a store that the same run has had before.
    pub had: Option<Time>,
    /// The number and the beginning of that store's run, until it is known whether this one goes on with it.
    earlier: Option<(u64, i64)>,
    /// The folder has all records before this, so the step of the store passes over those.
    floor: i64,
    /// After a hand-over, `None` until the first write.
    segments: Option<SegmentFolder>,
    open: Option<Open>,
    /// Of the latest segment.
    number: u64,
    /// Room for a header, and then `count` records.
    block: Vec<u8>,
    count: u32,
    /// Of the latest record, also if it was lost.
    last: i64,
    /// Before the records in `block`.
    progress: i64,
    /// Whether the latest block tells less than that.
    is_ahead: bool,
    /// Set while writing fails: when to try again.
    retry: Option<Time>,
}

/// Its block has to be written.
impl State for SegmentWriter {
    fn pass(&mut self, tape: &mut Tape) {
        let Head { run, began, sequence, lost, from, age, .. } = &mut self.head;
        pass!(tape, *run, *began, *sequence, *lost, *from, *age, self.number, self.last, self.progress);
        if tape.is_loading() {
            self.stats.filed.began.store(self.head.began, Relaxed);
            // The executable before may have left these to be synced.
            self.dirty.add(self.number.saturating_sub(4 * SHARES), true);
            self.dirty.add(self.number, true);
        }
    }
}

impl SegmentWriter {
    /// Of `head`, it takes what describes the records.
    pub fn new(folder: &Path, head: Head, keep: Keep, stats: &'static SinkStats) -> Self {
        Self {
            head: Head { run: 0, began: 0, sequence: 0, lost: 0, from: EARLIEST, age: 0, ..head },
            keep,
            stats,
            dirty: DirtyFiles::new(folder.into(), stats),
            progress_file: None,
            is_hidden: false,
            had: None,
            earlier: None,
            floor: EARLIEST,
            segments: None,
            open: None,
            number: 0,
            block: vec![0; Block::HEADER],
            count: 0,
            last: EARLIEST,
            progress: EARLIEST,
            is_ahead: false,
            retry: None,
        }
    }

    /// Finds where the run before has stopped. Returns its place if it has left nothing.
    fn recover(&mut self, mut reader: Reader) -> Result<Option<Place>, String> {
        let old = reader.segment.head.clone();
        if (old.role, &old.name) != (self.head.role, &self.head.name) {
            return Err(format!("it has {}", old.title()));
        }
        self.head.is_replayed &= old.is_replayed;
        let place = reader.segment.place;
        let (is_empty, before) = (reader.segment.length() <= reader.segment.start, reader.progress);
        let first = if let Event::Block(block) = reader.next_event()? { block.progress } else { EARLIEST };
        let written = reader.segment.last_that(|_| true).map_or(before, |(_, block)| block.progress);
        reader.skip(|_| true);
        while !matches!(reader.next_event()?, Event::Tail) {}
        let from = if old.from == EARLIEST { first } else { old.from };
        let covered = if from == EARLIEST { 0 } else { reader.progress.saturating_sub(from).max(0) };
        let (sequence, age) = (reader.sequence, old.age.saturating_add(covered));
        let empty = old.from == EARLIEST && is_empty;
        (self.head.sequence, self.head.age) = (sequence, age);
        if let Some(had) = self.had.filter(|had| had.0 <= reader.progress) {
            (self.earlier, self.floor) = (Some((old.run, old.began)), reader.progress.max(had.0 + 1));
            self.stats.delivered.resume_after(Time(self.floor - 1));
        }
        // Only the progress file knows how long a killed run had been quiet, so a last head has to say it.
        if reader.progress > written.max(from) && !empty {
            let last = Head { sequence, age, lost: 0, from: reader.progress.saturating_add(1), ..old };
            let head = std::mem::replace(&mut self.head, last);
            let begun = self.begin_segment(true);
            self.head = head;
            begun.unwrap_or_else(|error| self.fail(&error));
            self.open = None;
        }
        Ok(empty.then_some(place))
    }

    /// Begins a run after those that the folder has.
    pub fn begin_run(&mut self) -> Result<(), String> {
        let segments = self.segments.insert(SegmentFolder::open(&self.dirty.folder)?);
        let unwritable = |error: io::Error| format!("its file `{PENDING}` cannot be changed: {error}");
        segments.discard_hidden().map_err(unwritable)?;
        // The numbers of a run that has left no segment are not used again, since a cursor may have them.
        let progress_file = ProgressFile::read(&segments.folder.join(PROGRESS));
        (self.number, self.head.sequence) =
            progress_file.map_or((0, 0), |progress_file| (progress_file.run, progress_file.sequence));
        let newest = segments.newest()?.map(|newest| newest.place);
        self.number = self.number.max(newest.map_or(0, |newest| newest.number));
        let newest = newest.map(|place| Reader::open(&segments.folder, place)).transpose()?;
        let empty = newest.flatten().map_or(Ok(None), |reader| self.recover(reader))?;
        if let Some(segments) = self.segments.as_ref().filter(|_| self.is_hidden) {
            segments.hide(self.number).map_err(unwritable)?;
        }
        self.head.began = sys::system_time().0;
        self.stats.filed.began.store(self.head.began, Relaxed);
        // A run that fails at each start must not push the others out.
        if let Some((segments, empty)) = self.segments.as_mut().zip(empty) {
            segments.retract(empty.file, empty.offset);
        }
        self.retry_now();
        self.flush(Time::MIN);
        Ok(())
    }

    /// Writes where the stream began, unless it goes on with the run that it had without a hole.
    pub fn start(&mut self, start: Time) {
        match self.earlier.take().filter(|_| start.0 <= self.floor) {
            Some(earlier) => {
                (self.head.run, self.head.began) = earlier;
                (self.progress, self.last, self.head.from) = (self.floor - 1, self.floor - 1, self.floor);
            }
            None => self.mark(Content::Start, start.max(Time(self.floor))),
        }
    }

    /// Takes the folder over from the executable before, which may have been a backfiller.
    fn take_over(&mut self) -> io::Result<()> {
        if self.segments.is_none() {
            reveal(&self.dirty.folder)?;
            let segments =
                self.segments.insert(SegmentFolder::open(&self.dirty.folder).map_err(io::Error::other)?);
            let newest = segments.newest().map_err(io::Error::other)?;
            self.head.is_replayed &= newest.as_ref().is_none_or(|newest| newest.head.is_replayed);
            self.dirty.add(newest.map_or(self.number, |newest| newest.place.file), true);
        }
        Ok(())
    }

    /// For a stream that has ended, perhaps before the hand-over. `syncs` if it may wait for the disk.
    pub fn close(&mut self, syncs: bool) {
        self.take_over().unwrap_or_else(|error| self.fail(&error));
        if syncs {
            self.dirty.sync();
        }
        self.dirty.is_over.store(true, Relaxed);
    }

    fn share(&self) -> i64 {
        (self.keep.span.0 / SHARES as i64).max(1)
    }

    /// Adds a record, whose values `encode` appends.
    #[inline]
    pub fn push(&mut self, kind: Kind, time: Time, encode: impl FnOnce(&mut Vec<u8>)) {
        let is_full = self.block.len() as u64 >= FULL_BLOCK.min(self.keep.bytes / SHARES / 4);
        if is_full || time.0.saturating_sub(self.progress) >= self.share() {
            self.flush(time);
        }
        self.block.push(kind as u8);
        self.block.extend_from_slice(&time.0.to_le_bytes());
        encode(&mut self.block);
        (self.count, self.last) = (self.count + 1, time.0);
    }

    /// Writes the records that wait. Nothing earlier than `progress` will follow.
    pub fn flush(&mut self, progress: Time) {
        if self.count > 0 || progress.0 > self.progress || self.open.is_none() && self.earlier.is_none() {
            self.commit((self.count > 0).then_some(Content::Records), progress.0);
        }
    }

    /// The same, and a block has that progress even if no record waits.
    pub fn settle(&mut self, progress: Time) {
        if self.count > 0 || self.is_ahead || progress.0 > self.progress {
            self.commit(Some(Content::Records), progress.0);
        }
    }

    /// Writes where the stream began or ended.
    pub fn mark(&mut self, content: Content, time: Time) {
        if self.count > 0 {
            self.flush(time);
        }
        self.commit(Some(content), time.0);
    }

    /// Leaves a hole for `count` records.
    pub fn lose(&mut self, count: u64, first: Time, last: Time) {
        self.settle(first);
        (self.head.sequence, self.head.lost) = (self.head.sequence + count, self.head.lost + count);
        (self.open, self.last) = (None, last.0);
        self.advance(last.0);
        self.commit(None, last.0);
    }

    /// Makes the next write try the disk, however recently that has failed.
    pub fn retry_now(&mut self) {
        self.retry = self.retry.and(Some(Time::MIN));
    }

    fn advance(&mut self, progress: i64) {
        if self.progress != EARLIEST {
            self.head.age = self.head.age.saturating_add(progress - self.progress);
        }
        let whole = if self.last == EARLIEST { EARLIEST } else { self.last + 1 };
        (self.progress, self.head.from) = (progress, progress.max(whole));
    }

    /// Writes a block if there is `content`, and then the progress file.
    fn commit(&mut self, content: Option<Content>, progress: i64) {
        // A stream that has ended may promise more than any time.
        let progress = if progress < Time::LIMIT { progress } else { EARLIEST };
        let (progress, count) = (progress.max(self.progress).max(self.last), u64::from(self.count));
        if content.is_none() {
            self.advance(progress);
        }
        let is_due = self.retry.is_none_or(|retry| sys::now() >= retry);
        let is_written = is_due && self.write(content, progress).map_err(|error| self.fail(&error)).is_ok();
        if is_written {
            self.stats.written.add(count, 0);
        } else if count > 0 {
            self.stats.unwritten.add(count, 0);
            self.head.lost += count;
        }
        self.advance(progress);
        self.block.truncate(Block::HEADER);
        (self.count, self.head.sequence) = (0, self.head.sequence + count);
        self.is_ahead = !is_written || content.is_none();
        self.trim(0);
        if let Some(file) = self.progress_file.as_ref().filter(|_| self.head.run > 0 && !self.is_hidden) {
            // Readers do without it.
            let Head { run, sequence, .. } = self.head;
            let _ = file.write_all_at(&ProgressFile { run, sequence, progress }.bytes(), 0);
        }
    }

    fn trim(&mut self, coming: u64) {
        let keep = extended(self.head.role, self.keep);
        let deleted = self.segments.as_mut().map_or(0, |segments| segments.trim(keep, self.head.age, coming));
        self.stats.filed.deleted.add(deleted, 0);
    }

    fn largest_file(&self) -> u64 {
        LARGEST_SEGMENT.min(self.keep.bytes / SHARES)
    }

    /// The segment that the next can follow in its file, with the number and the heads of that next one.
    fn room(&self) -> Option<(Segment, u64, Vec<u8>)> {
        let last = self.segments.as_ref()?.shareable(self.keep)?;
        let (number, first) = (self.number.max(last.number) + 1, last.first_head());
        let run = if self.head.run == 0 { number } else { self.head.run };
        let heads = Head { run, ..self.head.clone() }.inner_bytes(number, first, last.length());
        let fits = last.length() + (heads.len() as u64) < SHARED_FILE.min(self.largest_file());
        (fits && self.head.age - first.0.age < self.share()).then_some((last, number, heads))
    }

    /// A backfill does not share a file, since it may have to be deleted.
    fn begin_segment(&mut self, may_share: bool) -> io::Result<()> {
        self.open = None;
        self.take_over()?;
        let room = (may_share && !self.is_hidden).then(|| self.room()).flatten();
        let (offset, size) = match &room {
            Some((last, _, heads)) => (last.length(), heads.len() as u64),
            None => (0, 2 * self.head.bytes().len() as u64),
        };
        let start = offset + size;
        self.trim(start.next_multiple_of(PAGE) - offset.next_multiple_of(PAGE));
        let Some(segments) = &mut self.segments else { return Ok(()) };
        let (file, number) = match &room {
            Some((last, number, _)) => (File::options().write(true).open(&last.path)?, *number),
            None => segments.create(self.number, self.head.age)?,
        };
        self.head.run = if self.head.run == 0 { number } else { self.head.run };
        let (heads, first, salt, age) = match room {
            Some((last, _, heads)) => (heads, last.place.file, last.salt(number), last.first_head().0.age),
            None => {
                let head = self.head.bytes();
                let salt = u32::from_le_bytes(head.last_chunk().copied().unwrap_or_default());
                (head.repeat(2), number, salt, self.head.age)
            }
        };
        let place = Place { number, file: first, offset };
        let open = self.open.insert(Open { file, place, salt, start, length: start, age });
        self.number = number;
        segments.resize(start);
        self.dirty.add(first, offset == 0);
        open.file.write_all_at(&heads, offset)
    }

    fn write(&mut self, content: Option<Content>, progress: i64) -> io::Result<()> {
        let size = content.map_or(0, |_| self.block.len() as u64);
        let is_done = |open: &Open| {
            let is_full = open.length + size > self.largest_file();
            open.length > open.start && (is_full || self.head.age - open.age >= self.share())
        };
        if self.open.as_ref().is_none_or(is_done) {
            self.begin_segment(self.open.is_none())?;
        }
        let (Some(content), Some(length)) = (content, self.open.as_ref().map(|open| open.length)) else {
            return Ok(());
        };
        self.trim((length + size).next_multiple_of(PAGE) - length.next_multiple_of(PAGE));
        let (Some(open), Some(segments)) = (&mut self.open, &mut self.segments) else { return Ok(()) };
        let (header, records) = self.block.split_at_mut(Block::HEADER);
        let (count, sequence, checksum) = (self.count, self.head.sequence, crc32fast::hash(records));
        let block = Block { content, length: records.len() as u32, count, sequence, progress, checksum };
        header.copy_from_slice(&block.header(open.salt, length));
        open.file.write_all_at(&self.block, length)?;
        (open.length, self.head.lost, self.retry) = (length + size, 0, None);
        segments.resize(open.length);
        self.dirty.add(open.place.file, false);
        Ok(())
    }

    /// Takes back half a block, and a segment that has no whole one.
    fn fail(&mut self, error: &io::Error) {
        let mut place = self.dirty.folder.clone();
        if let (Some(open), Some(segments)) = (self.open.take(), &mut self.segments) {
            place = path_of(&place, open.place.file);
            if open.length > open.start {
                _ = open.file.set_len(open.length)
            } else {
                segments.retract(open.place.file, open.place.offset)
            }
        }
        if self.stats.last_error.get().is_none() {
            let (place, title) = (place.display(), self.head.title());
            log(&format!("warning: cannot write {place}: {error}; the run goes on, and {title} has a hole"));
        }
        self.stats
            .last_error
            .set(format!("it could not be written: {error}; make room, or keep less with `max_size`"));
        self.retry = Some(sys::now() + RETRY_DELAY);
    }
}
