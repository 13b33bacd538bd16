//! Reads one run of a history, as a recording.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use qsc_core::{Kind, Span, State, Tape, Time, pass};
use qsc_formats::archive::{
    Content, EARLIEST, Entry, Event, Head, Missing, Reader, Records, entries, number_of,
};
use qsc_formats::{Datum, Decode, FieldType, Mark, Next, RowReader};

use crate::console::log;
use crate::plan::{SourcePlan, Stamps};
use crate::sys;

/// How often a reader that follows looks for more.
const POLL: Duration = Duration::from_millis(2);
/// So many holes are named on stderr.
const NAMED_HOLES: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The latest run, as far as it has been written. What is missing in it is a hole.
    Replay,
    /// The latest run from its last hole on, waiting for the writer. What is missing is an error.
    Follow,
}

/// Whether an input is a folder of segments, or one of those.
pub fn is_archive(path: &Path) -> bool {
    path.as_os_str() != "-" && (path.is_dir() || number_of(path).is_some())
}

/// The folder of such an input, and the segment that it names.
pub fn split(path: &Path) -> (PathBuf, Option<u64>) {
    let named = number_of(path).filter(|_| !path.is_dir());
    (named.map_or(path.into(), |_| Path::new(".").join(path.with_file_name(""))), named)
}

pub struct History {
    plan: &'static SourcePlan,
    /// Those of the plan's columns.
    kinds: Vec<FieldType>,
    folder: PathBuf,
    reading: Reading,
    run: u64,
    /// `None` after the end.
    reader: Option<Reader>,
    /// For each column of the segment, that of the plan.
    columns: Vec<Option<usize>>,
    /// The bytes of the reader's block that are left, and the number of the record that they begin with.
    left: usize,
    at: u64,
    /// Earlier records have been given.
    sequence: u64,
    /// Where it began, once that has been given. Earlier records are only some of their instant's.
    start: Option<Time>,
    /// The latest record and the latest progress that have been given.
    last: Time,
    progress: Time,
    warnings: u64,
}

fn holds(planned: FieldType, stored: FieldType) -> bool {
    match (planned, stored) {
        (FieldType::Integer(planned), FieldType::Integer(stored)) => planned >= stored,
        (FieldType::Text(planned), FieldType::Text(stored)) => planned >= stored,
        _ => planned == stored || (planned, stored) == (FieldType::F64, FieldType::F32),
    }
}

/// The segment to begin with.
fn first(all: &[Entry], named: Option<u64>, reading: Reading) -> Option<&Entry> {
    if let Some(number) = named {
        return all.iter().find(|entry| entry.number == number);
    }
    let run = all.iter().rfind(|entry| entry.has_begun || reading == Reading::Follow)?.head.run;
    let of_run = || all.iter().filter(move |entry| entry.head.run == run);
    of_run().rfind(|entry| reading == Reading::Follow && entry.head.lost > 0).or(of_run().next())
}

/// Of the run that such an input plays: its folder, when it began, and whether it is played from its start.
pub fn first_played(path: &Path, follows: bool) -> Option<(PathBuf, i64, bool)> {
    let ((folder, named), reading) = (split(path), if follows { Reading::Follow } else { Reading::Replay });
    let all = entries(&folder).ok()?;
    first(&all, named, reading).map(|entry| (folder, entry.head.began, entry.head.from == EARLIEST))
}

impl History {
    fn new<T: Decode>(plan: &'static SourcePlan, folder: &Path, reading: Reading) -> Self {
        let kind = |column| {
            let (mut row, mut kind) = (T::NULL, FieldType::Bool);
            row.decode(column, &mut kind);
            kind
        };
        Self {
            plan,
            kinds: (0..plan.columns.len()).map(kind).collect(),
            folder: folder.into(),
            reading,
            run: 0,
            reader: None,
            columns: Vec::new(),
            left: 0,
            at: 0,
            sequence: 0,
            start: None,
            last: Time::MIN,
            progress: Time::MIN,
            warnings: 0,
        }
    }

    /// `path` is a folder, or the segment of one with which to begin.
    pub fn at<T: Decode>(plan: &'static SourcePlan, path: &Path, reading: Reading) -> Result<Self, String> {
        let (folder, named) = split(path);
        let mut history = Self::new::<T>(plan, &folder, reading);
        // The writer may delete the oldest segment between a look at it and its use.
        while !history.enter(first(&entries(&folder)?, named, reading))? {}
        Ok(history)
    }

    /// Goes on where the executable before has saved it.
    pub fn resume<T: Decode>(plan: &'static SourcePlan, tape: &mut Tape) -> Self {
        let mut history = Self::new::<T>(plan, "".as_ref(), Reading::Replay);
        history.pass(tape);
        history
    }

    /// Returns whether the segment is still there.
    fn enter(&mut self, entry: Option<&Entry>) -> Result<bool, String> {
        let entry = entry.ok_or("it has no history; name a folder such as `retain` writes, or a file")?;
        (self.run, self.columns) = (entry.head.run, self.places(&entry.head)?);
        self.reader = Reader::open(&self.folder, entry.place)?;
        Ok(self.reader.is_some())
    }

    fn places(&self, head: &Head) -> Result<Vec<Option<usize>>, String> {
        let (mut places, source) = (vec![None; head.columns.len()], self.plan.name);
        if head.marked > 0 {
            return Err(format!(
                "{} has only marks; name their history, or a file of `qsc fetch`",
                head.title()
            ));
        }
        for (index, column) in self.plan.columns.iter().enumerate().filter(|(_, column)| column.is_read) {
            let name = column.name;
            let place = head.columns.iter().position(|stored| stored.name == name).ok_or_else(|| {
                format!("{} has no column `{name}`; is it of the source `{source}`?", head.title())
            })?;
            if !holds(self.kinds[index], head.columns[place].kind) {
                return Err(format!(
                    "its column `{name}` has {}, which that of the source `{source}` cannot hold; give it that type",
                    head.columns[place].kind.expected()
                ));
            }
            places[place] = Some(index);
        }
        Ok(places)
    }

    /// Goes on with the record `sequence` of the run.
    fn find_again(&mut self) -> Result<bool, String> {
        let (all, sequence) = (entries(&self.folder)?, self.sequence);
        let of_run = || all.iter().filter(|entry| entry.head.run == self.run);
        let entry = of_run().rfind(|entry| entry.head.sequence < sequence);
        let entry =
            entry.or(of_run().next().filter(|entry| self.start.is_none() || entry.head.sequence == sequence));
        let is_there = self.enter(entry)?;
        if let Some(reader) = &mut self.reader {
            reader.skip(|block| block.next() < sequence);
        }
        Ok(is_there)
    }

    /// Takes the next record of the block. Gives nothing for one that is passed over.
    #[inline]
    fn record<T: Decode>(&mut self, row: &mut T) -> Option<Option<Next>> {
        let reader = self.reader.as_ref()?;
        let mut records = Records::new(&reader.body[reader.body.len() - self.left..]);
        let (kind, time) = records.begin().map(|(kind, time)| (kind, Time(time)))?;
        for (column, place) in reader.segment.head.columns.iter().zip(&self.columns) {
            let mut datum = if kind == Kind::Gap { Datum::Null } else { records.value(column)? };
            place.iter().for_each(|&place| row.decode(place, &mut datum));
        }
        (self.left, self.at) = (records.left(), self.at.saturating_add(1));
        if self.at <= self.sequence || self.start.is_some_and(|start| time < start) {
            return Some(None);
        }
        (self.sequence, self.last) = (self.at, time);
        Some(Some(match kind {
            Kind::Data => Next::Row(Some(time)),
            Kind::Bridged => Next::Marked(Mark::Bridged, time),
            Kind::Gap => Next::Marked(Mark::Gap, time),
        }))
    }

    fn hole(&mut self, missing: &Missing) -> Result<Option<Next>, String> {
        if missing.records.end <= self.sequence && !missing.records.is_empty() {
            return Ok(None);
        } else if self.reading == Reading::Follow && !missing.records.is_empty() {
            return Err(missing.to_string());
        }
        self.warnings += 1;
        if self.warnings <= NAMED_HOLES {
            log(&format!("warning: {}: {missing}", self.folder.display()));
        }
        if missing.records.is_empty() {
            return Ok(None);
        }
        let (grid, known) = (&self.plan.grid, self.progress.max(self.last.next()));
        let time = match self.plan.stamps {
            _ if self.start.is_none() => Time::MIN,
            Stamps::StrictClock => grid.ticks(grid.index_from(known)).time(),
            _ => known.min(Time(missing.times.end) - Span(1)).max(self.last).max(self.progress),
        };
        self.sequence = missing.records.end;
        Ok(Some(Next::Hole(time)))
    }

    fn begin(&mut self, start: i64) -> Option<Next> {
        (self.start.is_none() && start != EARLIEST).then(|| {
            (self.start, self.progress) = (Some(Time(start)), Time(start));
            Next::Marked(Mark::Start, Time(start))
        })
    }

    /// Goes on between blocks. Gives nothing where there is more to do first.
    #[inline(never)]
    fn step(&mut self, deadline: Time) -> Result<Option<Next>, String> {
        let Some(reader) = &mut self.reader else { return Ok(Some(Next::End)) };
        if self.start.is_none() && reader.segment.head.from != EARLIEST {
            let from = reader.segment.head.from;
            self.sequence = reader.sequence;
            return Ok(self.begin(from));
        } else if self.start.is_some() && Time(reader.progress) > self.progress {
            self.progress = Time(reader.progress);
            return Ok(Some(Next::Reached(self.progress)));
        }
        match reader.next_event()? {
            Event::Block(block) if block.content == Content::Start => Ok(self.begin(block.progress)),
            Event::Block(block) if block.content == Content::Records => {
                (self.left, self.at) = (reader.body.len(), block.sequence);
                // The block of the start has been damaged.
                let first = Records::new(&reader.body).begin().map_or(EARLIEST, |(_, time)| time);
                Ok(self.begin(first))
            }
            Event::Block(block) => {
                self.reader = None;
                let mark = if block.content == Content::End { Mark::End } else { Mark::Broken };
                Ok(Some(Next::Marked(mark, Time(block.progress).max(self.start.unwrap_or(Time::MIN)))))
            }
            Event::Missing(missing) => self.hole(&missing),
            Event::Segment if reader.segment.head.run == self.run => {
                let head = reader.segment.head.clone();
                self.places(&head).map(|places| self.columns = places).map(|()| None)
            }
            Event::Tail if self.start.is_some() && Time(reader.progress) > self.progress => Ok(None),
            Event::Tail if self.reading == Reading::Follow && sys::now() >= deadline => Ok(Some(Next::Wait)),
            Event::Tail if self.reading == Reading::Follow => {
                std::thread::sleep(POLL);
                Ok(None)
            }
            Event::Segment | Event::Tail => {
                self.reader = None;
                Ok(None)
            }
        }
    }
}

impl State for History {
    fn pass(&mut self, tape: &mut Tape) {
        let (mut folder, mut is_open) = (self.folder.as_os_str().as_bytes().to_vec(), self.reader.is_some());
        pass!(tape, folder, is_open, self.run, self.sequence, self.start, self.last, self.progress);
        tape.choice(&mut self.reading, &[Reading::Replay, Reading::Follow]);
        self.folder = OsString::from_vec(folder).into();
        if tape.is_loading() && is_open {
            tape.require(self.find_again() == Ok(true), "its history has been deleted, or lacks a column");
        }
    }
}

/// It finds its segments by their names, so it leaves `input` unread.
impl RowReader for History {
    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        let mut deadline = None;
        loop {
            let next = match self.left {
                0 => self.step(*deadline.get_or_insert_with(|| sys::now() + timeout))?,
                _ => self
                    .record(row)
                    .ok_or_else(|| self.reader.as_ref().map(Reader::malformed).unwrap_or_default())?,
            };
            if let Some(next) = next {
                return Ok(next);
            }
        }
    }

    /// The records up to the latest.
    fn line(&self) -> u64 {
        self.sequence
    }

    fn is_recording(&self) -> bool {
        true
    }
}
