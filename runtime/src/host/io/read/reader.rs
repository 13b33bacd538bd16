//! Reads a text file row by row: a table, or JSON Lines.

use std::borrow::Cow;
use std::time::Duration;

use super::header::{PREAMBLE, Search};
use super::input::Input;
use super::object::Objects;
use super::record::{self, Lack};
use super::recording::{self, Mark};
use super::spelling::Spelling;
use super::table::Table;
use super::{Dialect, Fault, Put, Request, labview, quoted};

/// After so many lines, a key that no object has had is taken for a mistake.
const PROBATION: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// With its time, if the file has times.
    Row(Option<i64>),
    /// A row of a recording that is more than a tuple.
    Marked(Mark, i64),
    /// A pipe has nothing yet.
    Wait,
    End,
}

/// What is remarked on once in a file.
#[derive(Clone, Copy)]
pub enum Remark {
    ExtraCells = 1,
    RepeatedHeader = 2,
    Segments = 4,
    DottedDates = 8,
    UnseenKeys = 16,
}

#[derive(Default)]
pub struct Notes {
    /// For the caller to take.
    pub new: Vec<String>,
    /// A bit for each [`Remark`] that has been made.
    pub made: u8,
}

impl Notes {
    #[inline]
    pub fn has(&self, remark: Remark) -> bool {
        self.made & remark as u8 != 0
    }

    fn once(&mut self, remark: Remark, text: impl FnOnce() -> String) {
        if !self.has(remark) {
            self.made |= remark as u8;
            self.new.push(text());
        }
    }
}

/// The records of a file, without those that are no rows.
pub struct Records {
    pub input: Input,
    pub labview: Option<labview::Part>,
    /// The line on which the latest row began, and the one on which the next does.
    pub line: u64,
    pub next_line: u64,
    pub notes: Notes,
}

fn is_comment(line: &[u8]) -> bool {
    let line = record::decode(line);
    line.is_empty() || ["#", "//", "```"].iter().any(|start| line.starts_with(start))
}

impl Records {
    pub fn new(input: Input, line: u64) -> Self {
        Self { input, labview: None, line, next_line: line, notes: Notes::default() }
    }

    /// A recording that was killed can end in half a row, which would pass for another. Without a
    /// line ending, only a mark shows that a row is whole.
    fn is_last_row_whole(&self, table: &Table) -> bool {
        table.marks.is_none_or(|index| match record::split(self.input.bytes(), table.delimiter, true) {
            Ok(record) => record.cells.get(index).and_then(|cell| recording::mark(cell)).is_some(),
            _ => false,
        })
    }

    fn pass(&mut self, length: usize, lines: u64) {
        self.input.consume(length);
        self.next_line += lines;
    }

    /// What to answer where there is no record, or `None` if more has been read.
    fn go_on(&mut self, lack: Lack, patience: Duration) -> Result<Option<Item>, Fault> {
        let too_long = || Fault::File(record::TOO_LONG.into());
        match lack {
            Lack::Incomplete if self.input.exhausted => Ok(Some(Item::End)),
            Lack::Incomplete => Ok((!self.input.fill(patience).map_err(Fault::File)?).then_some(Item::Wait)),
            Lack::TooLong => Err(too_long()),
            Lack::StrayQuote => {
                let line = record::line(self.input.bytes(), true).filter(|line| line.1 <= record::LONGEST);
                self.pass(line.ok_or_else(too_long)?.1, 1);
                Err(Fault::Row("a quote opens here and never closes".into()))
            }
        }
    }

    /// Gives `read` the line and the cells of the next row. After a [`Fault::Row`], the row is passed.
    pub fn next_row(
        &mut self,
        table: &Table,
        patience: Duration,
        read: &mut dyn FnMut(u64, &[Cow<str>]) -> Result<Item, Fault>,
    ) -> Result<Item, Fault> {
        loop {
            self.line = self.next_line;
            let is_whole = self.input.exhausted && self.is_last_row_whole(table);
            let split = record::split(self.input.bytes(), table.delimiter, is_whole);
            let mut record = match split {
                Ok(record) => record,
                Err(lack) => {
                    drop(split);
                    match self.go_on(lack, patience)? {
                        Some(item) => return Ok(item),
                        None => continue,
                    }
                }
            };
            let (line, length, lines) = (self.line, record.length, record.lines);
            let item = if record.is_empty() || table.is_comment(&record.cells) {
                None
            } else if self.labview.as_mut().is_some_and(|part| !part.is_row(&record.cells)) {
                if table.time.is_none() {
                    let text = || {
                        format!(
                            "line {line}: a further segment begins; its rows are counted on without a pause"
                        )
                    };
                    self.notes.once(Remark::Segments, text);
                }
                None
            } else if table.is_header(&record.cells) {
                self.notes.once(Remark::RepeatedHeader, || {
                    format!("line {line} repeats the header, and is skipped")
                });
                None
            } else {
                let item = table.align(&mut record.cells).and_then(|()| read(line, &record.cells));
                let mut extra =
                    record.cells.iter().skip(table.width.max(table.reach())).filter(|cell| !cell.is_empty());
                if let Some(extra) = extra.next().filter(|_| item.is_ok()) {
                    self.notes.once(Remark::ExtraCells, || {
                        format!(
                            "line {line} has more cells than the table, and {} is ignored; a number or text with \
                             the separator in it needs quotes",
                            quoted(extra)
                        )
                    });
                }
                Some(item)
            };
            self.pass(length, lines);
            if let Some(item) = item {
                return item;
            }
        }
    }

    /// Gives `read` the number and the text of the next line that is neither empty nor a comment.
    pub fn next_line(
        &mut self,
        patience: Duration,
        read: &mut dyn FnMut(u64, &[u8]) -> Result<Item, Fault>,
    ) -> Result<Item, Fault> {
        loop {
            self.line = self.next_line;
            let bytes = self.input.bytes();
            let (line, length) = match record::line(bytes, self.input.exhausted) {
                Some((_, 0)) => return Ok(Item::End),
                Some((line, length)) if length <= record::LONGEST => (&bytes[..line], length),
                None if bytes.len() <= record::LONGEST => {
                    match self.input.fill(patience).map_err(Fault::File)? {
                        true => continue,
                        false => return Ok(Item::Wait),
                    }
                }
                _ => return Err(Fault::File(record::TOO_LONG.into())),
            };
            let item = (line.starts_with(b"{") || !is_comment(line)).then(|| read(self.line, line));
            self.pass(length, 1);
            if let Some(item) = item {
                return item;
            }
        }
    }
}

/// The first line, if the file begins as JSON does, and where the next line begins.
pub fn first_object(input: &mut Input) -> Result<Option<(String, usize)>, String> {
    const NOT_LINES: &str = "it is JSON, but not with one object on each line; `jq -c` rewrites it so, \
                             and `jq -c '.[]'` a list of objects";
    let mut offset = 0;
    for number in 1..=PREAMBLE {
        let found = input.await_line(offset).map_err(|why| format!("line {number}: {why}"))?;
        let Some((line, next)) = found.filter(|_| offset <= record::LONGEST) else { break };
        if !is_comment(line) {
            let line = record::decode(line);
            let opens_list = line
                .strip_prefix('[')
                .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'));
            if line == "{" || opens_list {
                return Err(NOT_LINES.into());
            }
            // A log that was cut from a longer one can begin within an object.
            return Ok((line.starts_with('{') || line.ends_with('}')).then(|| (line.into_owned(), next)));
        }
        offset = next;
    }
    Ok(None)
}

/// Whether the line at `offset` leaves it possible that all lines are objects.
pub fn objects_go_on(input: &mut Input, offset: usize) -> Result<bool, String> {
    Ok(input
        .await_line(offset)?
        .is_none_or(|(line, _)| line.trim_ascii().is_empty() || line.trim_ascii().starts_with(b"{")))
}

/// Whether it is JSON Lines. A table can have a line of JSON above it, which has no wanted key.
fn is_json_lines(request: &Request, input: &mut Input) -> Result<bool, String> {
    let Some((first, next)) = first_object(input)? else { return Ok(false) };
    let mut objects = Objects::new(request);
    let mut spelling = Spelling::new(request.dialect, b',');
    let is_row = objects.read(request, &mut spelling, first.as_bytes(), &mut |_, _| {}).is_ok();
    Ok(is_row || objects_go_on(input, next)?)
}

pub struct Reader {
    pub request: Request,
    pub records: Records,
    pub spelling: Spelling,
    /// `None` for JSON Lines.
    pub table: Option<Table>,
    pub objects: Objects,
    /// Seconds from row to row, if the file says.
    pub period: Option<f64>,
}

impl Reader {
    /// One that stands at the start of `input`, and knows no table.
    pub fn new(request: Request, input: Input) -> Self {
        let (spelling, objects) = (Spelling::new(request.dialect, b','), Objects::new(&request));
        Self { request, records: Records::new(input, 1), spelling, table: None, objects, period: None }
    }

    /// Reads as far as the first row.
    pub fn open(request: Request, mut input: Input) -> Result<Self, String> {
        input.detect_encoding()?;
        if request.dialect.skip_lines == 0 && is_json_lines(&request, &mut input)? {
            return Ok(Self::new(request, input));
        }
        let mut search = Search::new(&request, &mut input);
        let table = search.find()?;
        let Search { line, labview, notes, .. } = search;
        let mut reader = Self { table: Some(table), ..Self::new(request, input) };
        let records = &mut reader.records;
        (records.line, records.next_line, records.notes.new) = (line, line, notes);
        records.labview = labview.map(|_| labview::Part::Rows);
        reader.settle();
        let preamble = labview.unwrap_or_default();
        reader.spelling.habits.decimal = reader.spelling.habits.decimal.or(preamble.decimal);
        Ok(Self { period: preamble.period, ..reader })
    }

    /// Sets how cells are spelled, once the kind of file is known.
    pub fn settle(&mut self) {
        let Some(table) = &self.table else { return };
        let mut dialect = if table.marks.is_some() { Dialect::DETECTED } else { self.request.dialect };
        // LabVIEW leaves out an empty comment.
        dialect.ragged |= self.records.labview.is_some();
        self.spelling = Spelling::new(dialect, table.delimiter);
    }

    /// Gives `put` every column of the next row. A message begins with the line.
    pub fn next(&mut self, put: Put, patience: Duration) -> Result<Item, Fault> {
        let Self { request, records, spelling, table, objects, .. } = self;
        let habits = spelling.habits;
        let item = match table {
            Some(table) => {
                records.next_row(table, patience, &mut |_, cells| table.read(request, spelling, cells, put))
            }
            None => records.next_line(patience, &mut |_, line| {
                objects.read(request, spelling, line, put).map(Item::Row)
            }),
        };
        let line = records.line;
        if item.is_err() {
            // A bad row proves nothing.
            spelling.habits = habits;
        } else if spelling.habits.is_order_assumed {
            records.notes.once(Remark::DottedDates, || {
                format!("line {line}: dates with dots are read with the day first, unless the source's key `dates` says otherwise")
            });
        }
        let is_due = item == Ok(Item::End) || line > PROBATION;
        if table.is_none() && is_due && !records.notes.has(Remark::UnseenKeys) && objects.seen.contains(&true)
        {
            let unseen = objects.unseen();
            records.notes.made |= Remark::UnseenKeys as u8;
            records.notes.new.extend((!unseen.is_empty()).then(|| {
                format!("no object before line {line} has the key {}, so its column is NULL; `header` names another key", unseen.join(" or "))
            }));
        }
        item.map_err(|fault| fault.map(|why| format!("line {line}: {why}")))
    }
}
