//! The rows of a file as a source asks for them: with its columns, in its types, and with their times.

use std::collections::BTreeMap;

use qsc_core::Span;

use super::convert::convert;
use super::find::{GroupChoice, Search};
use super::times::{Part, Timer};
use super::{Channel, ChannelFile, Clock, FileFormat, Values};
use crate::cell::parser::{CellParser, Conventions};
use crate::row::reads_spare_columns;
use crate::time::seconds;
use crate::{Fault, Request, TimeUnit, Timing, quoted};

/// What a source says of its file, beside its [`Request`].
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    pub group: GroupChoice,
    /// Its time is the file's own. The request then names a column only for a text file in its place.
    pub has_own_times: bool,
}

/// Consecutive rows.
#[derive(Default)]
pub struct Batch {
    /// The rows before it.
    pub first: u64,
    pub count: usize,
    /// Empty if rows are counted.
    pub times: Vec<i64>,
    /// Each with the number of its column.
    pub columns: Vec<(usize, Values)>,
    /// The rows that cannot be read.
    pub faults: BTreeMap<usize, Fault>,
}

/// What the earlier files of a series have settled.
#[derive(Clone, Copy, Default)]
pub struct Settled {
    conventions: Conventions,
    /// The start of the first, and the instant after the last row of an even clock.
    origin: Option<i64>,
    end: Option<i64>,
}

qsc_core::state!(Settled: conventions, conventions.local, origin, end);

pub struct Batches {
    file: Box<dyn ChannelFile>,
    request: Request,
    /// For each that is read: its number, and its channel with the place of that among the selected ones.
    columns: Vec<(usize, Channel, usize)>,
    timer: Timer,
    /// Those of its group.
    clock: Clock,
    start: Option<i64>,
    /// The start from which relative times count.
    origin: Option<i64>,
    parser: CellParser,
    /// The rows so far.
    passed: u64,
    notes: Vec<String>,
}

impl Batches {
    pub fn new(
        (format, mut file): (&FileFormat, Box<dyn ChannelFile>),
        selection: Selection,
        request: Request,
    ) -> Result<Self, String> {
        let mut places = Vec::from_iter(request.columns.iter().map(|column| column.place));
        if let (Timing::Column(last, _), false) = (request.timing, selection.has_own_times) {
            places.extend(request.dialect.time_parts.iter().chain([&last]));
        }
        let search = Search { groups: file.groups(), key: format.group_key, source: request.source };
        let (number, found) = search.find(selection.group, &places)?;
        let (group, mut selected, mut notes) = (&file.groups()[number], Vec::new(), Vec::new());
        let mut select = |index: usize| {
            let channel = group.channels[index].clone();
            if let Err(why) = &channel.kind {
                return Err(format!("the channel {} {why}; leave it out", quoted(&channel.name)));
            }
            let slot = selected.iter().position(|&other| other == index).unwrap_or(selected.len());
            selected.extend((slot == selected.len()).then_some(index));
            Ok((channel, slot))
        };
        let mut columns = Vec::new();
        for (column, (wanted, &index)) in request.columns.iter().zip(&found).enumerate() {
            if wanted.is_read
                || wanted.is_spare && reads_spare_columns() && group.channels[index].kind.is_ok()
            {
                columns.push(select(index).map(|(channel, slot)| (column, channel, slot))?);
            }
        }
        let timer = match request.timing {
            Timing::Column(_, unit) if selection.has_own_times => {
                Timer::own(&request, group, unit, &mut notes)?
            }
            Timing::Column(_, unit) => {
                let part = |&index: &usize| {
                    select(index).map(|(channel, slot)| Part {
                        channel,
                        slot,
                        is_local: file.is_local(number, index),
                    })
                };
                Timer::channels(
                    found[request.columns.len()..].iter().map(part).collect::<Result<_, _>>()?,
                    unit,
                )?
            }
            Timing::Counted | Timing::Optional => Timer::counted(&request, group, &mut notes)?,
        };
        let (clock, start) = (group.clock, group.start);
        file.select(number, &selected)?;
        let parser = CellParser { disorder: request.disorder, ..CellParser::new(request.dialect, b',') };
        Ok(Self { file, request, columns, timer, clock, start, origin: start, parser, passed: 0, notes })
    }

    pub fn settled(&self) -> Settled {
        let end =
            self.start.zip(self.clock.time_of(self.passed)).map(|(start, time)| start.saturating_add(time));
        Settled { conventions: self.parser.conventions, origin: self.origin, end }
    }

    /// Goes on from the file before, ahead of its first row. Its own times in seconds count from the start of the first file.
    pub fn follow(&mut self, before: Settled) {
        let begins = self.settled().end;
        (self.parser.conventions, self.origin) = (before.conventions, before.origin.or(self.origin));
        match (&mut self.timer, self.request.timing) {
            (_, Timing::Column(_, TimeUnit::DateTime)) | (Timer::Channels(..), _) => {}
            (Timer::Own(_, from), _) => {
                *from = self.start.zip(self.origin).map_or(0, |(start, origin)| start.saturating_sub(origin))
            }
            (Timer::Counted, _) => {
                let pause = begins.zip(before.end).map(|(begins, end)| Span(begins.saturating_sub(end)));
                self.notes.extend(pause.filter(|pause| pause.0.saturating_abs() > self.request.grid.period().0).map(|pause| {
                    format!(
                        "it begins {} s after the file before it ends, but counted rows follow on; time = {{ unit = \"s\" }} takes the files' times",
                        seconds(pause)
                    )
                }));
            }
        }
    }

    /// After the last row of all: whether local times have been left open.
    pub fn finish(&self) -> Result<(), String> {
        self.parser
            .rules()
            .map_or(Ok(()), |rules| self.parser.conventions.local.finish(&rules))
            .map_err(Fault::message)
    }

    /// Passes some of the first `rows`, where that is quicker than reading them.
    pub fn skip(&mut self, rows: u64) -> Result<(), String> {
        if !self.timer.has_memory(&self.request) {
            self.passed = self.file.skip(rows)?;
        }
        Ok(())
    }

    /// `None` at the end.
    pub fn read(&mut self) -> Result<Option<Batch>, String> {
        let Self { file, request, parser, .. } = self;
        let Some(rows) = file.next()? else { return Ok(None) };
        let (first, mut faults) = (self.passed, BTreeMap::new());
        self.passed += rows.count as u64;
        let mut refuse = |row: usize, fault: Fault| {
            faults
                .entry(row)
                .or_insert_with(|| fault.map(|why| format!("row {}: {why}", first + row as u64 + 1)));
        };
        let times = self.timer.times((&rows, first), parser, &mut refuse);
        let column = |(column, channel, slot): &(usize, Channel, usize)| {
            let (wanted, values) = (&request.columns[*column], (channel, &rows.columns[*slot], rows.count));
            let converted =
                convert(values, (wanted.kind, &mut *parser), &mut |row, text, fault| match wanted.is_read {
                    true => refuse(
                        row,
                        fault.map(|why| {
                            format!("{} in {} {why}", quoted(text), request.describe(Some(*column)))
                        }),
                    ),
                    false => request.log.count_unreadable(1),
                });
            (*column, converted)
        };
        let columns = self.columns.iter().map(column).collect();
        Ok(Some(Batch { first, count: rows.count, times, columns, faults }))
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        self.notes.append(&mut self.file.take_notes());
        std::mem::take(&mut self.notes)
    }
}
