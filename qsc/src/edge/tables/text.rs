//! CSV and JSON Lines.
//!
//! To infer how a file is read from all its rows takes many times as long as to read it. So a long file is first read as
//! its beginning suggests. If a later row does not fit that, it is inferred from all rows, as `qsc init` does.

use std::collections::HashSet;
use std::io::Cursor;
use std::time::Duration;

use qsc_core::dsp::Simd;
use qsc_core::{Grid, Row, Text, Time, Tuple};
use qsc_formats::csv::fast::FastPath;
use qsc_formats::csv::record;
use qsc_formats::json::parse::{self, Member};
use qsc_formats::text::reader::Reader;
use qsc_formats::text::records::{NoteKind, is_comment};
use qsc_formats::{
    Datum, Decode, Fault, Field, FieldReader, FieldType, Input, Mark, Next, Place, TimeLimits, Timing, Wanted,
};

use super::{Failure, Request, Tables};
use crate::init::Open;
use crate::init::line::about;
use crate::init::reading::{self, Reading};
use crate::plot::{Collected, Collector, Table, View};
use crate::testing::rows::Rows;
use crate::testing::suite::Output;

/// The bytes of the beginning.
const SAMPLE: usize = 1 << 19;

/// A row as the fast path fills it. Each of its masks has a bit for each column.
#[derive(Clone, Copy)]
struct Cells {
    flags: u128,
    texts: u128,
    numbers: [f64; Self::COLUMNS],
    words: [Text<64>; Self::TEXTS],
}

impl Cells {
    const COLUMNS: usize = u128::BITS as usize;
    const TEXTS: usize = 4;

    /// `None` if they do not fit.
    fn of(columns: &[Wanted]) -> Option<Self> {
        let mask = |has: fn(FieldType) -> bool| {
            columns.iter().rev().fold(0, |mask, it| mask << 1 | u128::from(has(it.kind)))
        };
        let (flags, texts) =
            (mask(|kind| kind == FieldType::Bool), mask(|kind| matches!(kind, FieldType::Text(_))));
        (columns.len() <= Self::COLUMNS && texts.count_ones() as usize <= Self::TEXTS).then_some(Self {
            flags,
            texts,
            ..Self::NULL
        })
    }
}

qsc_core::state!(Cells:);

impl Row for Cells {
    const NULL: Self = Self {
        flags: 0,
        texts: 0,
        numbers: [f64::NAN; Self::COLUMNS],
        words: [qsc_core::sql::Value::NULL; Self::TEXTS],
    };
}

impl Decode for Cells {
    #[inline]
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader) {
        let bit = 1 << column;
        if self.texts & bit != 0 {
            reader.read(&mut self.words[(self.texts & (bit - 1)).count_ones() as usize]);
        } else if self.flags & bit != 0 {
            let mut flag = None::<bool>;
            reader.read(&mut flag);
            self.numbers[column] = flag.to_sample();
        } else {
            reader.read(&mut self.numbers[column]);
        }
    }
}

/// Gives a collector the rows of readers.
struct Feed<'a> {
    collector: Collector<'a>,
    /// The times of rows that have none, and the number of the next.
    grid: Grid,
    count: i64,
    latest: Time,
    /// Whether all rows have to fit what the beginning has shown.
    is_strict: bool,
    /// The last row of a file that was cut off.
    cut: Option<String>,
}

/// Whether the next object has a key that no column reads.
fn has_new_key(reader: &mut Reader, known: &HashSet<&str>) -> Result<bool, String> {
    let mut offset = 0;
    while let Some((line, next)) = reader.records.input.await_line(offset)? {
        if !is_comment(line) {
            let mut is_new = false;
            // The reader says what is wrong with a line.
            let _ = parse::members(&record::decode(line), &mut String::new(), &mut |path, member| {
                is_new |= !matches!(member, Member::Nested) && !known.contains(path);
                Ok(())
            });
            return Ok(is_new);
        }
        offset = next;
    }
    Ok(false)
}

impl<'a> Feed<'a> {
    fn new(collector: Collector<'a>, grid: Grid, is_strict: bool) -> Self {
        Self { collector, grid, count: 0, latest: Time::MIN, is_strict, cut: None }
    }

    /// The time of the next row, which has `Time::MIN` if it has none of its own. `None` if it is out of range.
    fn time(&mut self, own: Time) -> Result<Option<i64>, String> {
        let time = if own == Time::MIN { self.grid.ticks(self.count).time() } else { own };
        let is_in_range = time.0.unsigned_abs() < Time::LIMIT as u64;
        if self.is_strict && (time < self.latest || !is_in_range || self.cut.is_some()) {
            return Err("its rows are not as its beginning suggests".into());
        }
        (self.count, self.latest) = (self.count + 1, time);
        Ok(is_in_range.then_some(time.0))
    }

    fn take(
        &mut self,
        tuples: &mut [Tuple<Cells>],
        columns: &[Wanted],
        texts: &[usize],
    ) -> Result<(), String> {
        for Tuple { time, row, .. } in tuples {
            for (&column, word) in texts.iter().zip(&row.words) {
                row.numbers[column] = self.collector.value(column, word.datum());
            }
            if let Some(time) = self.time(*time)? {
                self.collector.row(time, &row.numbers[..columns.len()]);
            }
        }
        Ok(())
    }

    fn read(&mut self, reader: &mut Reader) -> Result<(), String> {
        for Wanted { kind, .. } in &mut reader.request.columns {
            *kind = match *kind {
                FieldType::Bool => FieldType::Bool,
                FieldType::Text(_) => FieldType::Text(usize::MAX),
                _ => FieldType::F64,
            };
        }
        let (columns, time) = (reader.request.columns.clone(), reader.request.timing);
        let texts =
            Vec::from_iter((0..columns.len()).filter(|&it| matches!(columns[it].kind, FieldType::Text(_))));
        let time = if let Timing::Column(place, _) = time { Some(place) } else { None };
        let places = columns
            .iter()
            .map(|column| column.place)
            .chain(time)
            .chain(reader.request.dialect.time_parts.to_vec());
        let keys = HashSet::from_iter(
            places.filter_map(|it| if let Place::Header(key) = it { Some(key) } else { None }),
        );
        let mut tuples =
            Cells::of(&columns).map_or(Vec::new(), |cells| vec![Tuple::new(Time::MIN, cells); 128]);
        let (mut fast_path, mut row) = (FastPath::of(reader, Simd::chosen()), vec![f64::NAN; columns.len()]);
        loop {
            if self.is_strict && reader.table.is_none() && has_new_key(reader, &keys)? {
                return Err("it has a further key".into());
            }
            row.fill(f64::NAN);
            let mut put = |column: usize, datum: Datum| row[column] = self.collector.value(column, datum);
            match reader.next(&mut put, Duration::MAX) {
                Ok(Next::End) if self.is_strict && reader.records.notes.has(NoteKind::ExtraCells) => {
                    return Err("it has a further cell".into());
                }
                Ok(Next::End) => return Ok(()),
                Ok(Next::Row(None)) => {
                    self.time(Time::MIN)?.into_iter().for_each(|time| self.collector.row(time, &row))
                }
                Ok(Next::Row(Some(time)) | Next::Marked(Mark::Bridged, time)) => {
                    self.time(time)?.into_iter().for_each(|time| self.collector.row(time, &row));
                }
                Ok(Next::Marked(Mark::Gap | Mark::Broken, time))
                    if time.0.unsigned_abs() < Time::LIMIT as u64 =>
                {
                    self.collector.gap(time.0);
                }
                Ok(_) => {}
                Err(Fault::Row(why))
                    if self.is_strict && self.cut.is_none() && reader.records.input.exhausted =>
                {
                    self.cut = Some(why)
                }
                // It keeps its instant, and `init` has warned of it.
                Err(Fault::Row(_)) if !self.is_strict => self.count += 1,
                Err(fault) => return Err(fault.message()),
            }
            let Some(fast_path) = fast_path.as_mut().filter(|_| !tuples.is_empty()) else { continue };
            let any_time = TimeLimits { previous: Time(i64::MIN), longest_step: u64::MAX, end: Time::NEVER };
            let may_be_fast = fast_path.follow(reader);
            while may_be_fast && let count @ 1.. = fast_path.rows(reader, &mut tuples, any_time) {
                self.take(&mut tuples[..count], &columns, &texts)?;
            }
        }
    }

    /// Reads `first`, and any files that follow it.
    fn read_series(&mut self, request: &qsc_formats::Request, first: Input) -> Result<(), String> {
        let (mut next, mut before) = (Some(first), None::<Reader>);
        let headings = |reader: &Reader| reader.table.as_ref().map(|table| table.headings.clone());
        while let Some(input) = next {
            let file = input.name();
            next = input.following();
            let mut reader = Reader::open(request.clone(), input).map_err(|why| about(file, why))?;
            if self.is_strict && before.as_ref().is_some_and(|before| headings(before) != headings(&reader)) {
                return Err("it has other columns".into());
            }
            before.inspect(|before| reader.follow(before));
            reader.is_continued = next.is_some();
            self.read(&mut reader).map_err(|why| about(file, why))?;
            before = Some(reader);
        }
        Ok(())
    }
}

fn read_as(
    name: &str,
    open: Open,
    reading: Reading,
    is_strict: bool,
    request: &Request,
) -> Result<Tables, Failure> {
    let mut feed =
        Feed::new(request.collector(super::table(name, &reading), 1)?, reading.request.grid, is_strict);
    feed.read_series(&reading.request, open()?)?;
    let mut warnings = reading.warnings;
    warnings.extend(feed.cut.map(|why| format!("its last row is cut off, and is skipped: {why}")));
    Ok(Tables { all: vec![feed.collector.finish()?], warnings })
}

/// How the beginning of a long file is read, if all of that is.
fn suggested(open: Open, request: &Request) -> Option<Reading> {
    let mut input = open().ok()?;
    input.detect_encoding().ok()?;
    input.await_bytes(SAMPLE).ok().filter(|&is_long| is_long || input.following().is_some())?;
    let lines = &input.bytes()[..=input.bytes().iter().rposition(|&byte| byte == b'\n')?];
    let reading = reading::infer(&|| Ok(Input::new(Cursor::new(lines.to_vec()))), request.hints);
    reading.ok().filter(|reading| !reading.leaves_out)
}

pub fn read(name: &str, open: Open, request: &Request) -> Result<Tables, Failure> {
    let quickly =
        suggested(open, request).and_then(|reading| read_as(name, open, reading, true, request).ok());
    quickly.map_or_else(|| read_as(name, open, reading::infer(open, request.hints)?, false, request), Ok)
}

/// Of a file as the executable has written it for `output`, which is one of so many `sinks`.
pub fn read_sink(
    output: &Output,
    input: Input,
    table: Table,
    view: &View,
    sinks: usize,
) -> Result<Collected, Failure> {
    let (has_violations, mut rows) = (table.has_violations, Rows::written(output, input)?);
    let mut feed = Feed::new(Collector::new(table, view, sinks), Grid::new(1, 1), false);
    if has_violations {
        rows.try_for_each(|row| row.map(|row| feed.collector.row(row.time.0, &[1.0])))?;
    } else if let Some(reader) = rows.reader() {
        feed.read(reader)?;
    }
    feed.collector.finish()
}
