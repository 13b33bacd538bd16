//! Reads a text file row by row: a table, or JSON Lines.

use std::time::Duration;

use super::records::{NoteKind, Records, is_comment};
use crate::cell::parser::{CellParser, Conventions};
use crate::csv::header::{HeaderSearch, PREAMBLE};
use crate::csv::table::Table;
use crate::csv::{labview, record};
use crate::json::object::Objects;
use crate::{Dialect, Fault, Input, Next, Put, Request};

/// After so many lines, a key that no object has had is taken for a mistake.
pub const UNSEEN_KEY_LINES: u64 = 1000;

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
            let is_list = |rest: &str| rest.is_empty() || rest.trim_start().starts_with('{');
            if line == "{" || line.strip_prefix('[').is_some_and(is_list) {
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
    let line = input.await_line(offset)?;
    Ok(line.is_none_or(|(line, _)| matches!(line.trim_ascii(), [] | [b'{', ..])))
}

/// Whether it is JSON Lines. A table can have a line of JSON above it, which has no wanted key.
fn is_json_lines(request: &Request, input: &mut Input) -> Result<bool, String> {
    let Some((first, next)) = first_object(input)? else { return Ok(false) };
    let mut objects = Objects::new(request);
    let mut parser = CellParser::new(request.dialect, b',');
    let is_row = objects.read(request, &mut parser, first.as_bytes(), &mut |_, _| {}).is_ok();
    Ok(is_row || objects_go_on(input, next)?)
}

pub struct Reader {
    pub request: Request,
    pub records: Records,
    pub parser: CellParser,
    /// `None` for JSON Lines.
    pub table: Option<Table>,
    pub objects: Objects,
    /// Seconds from row to row, if the file says.
    pub period: Option<f64>,
    /// Whether another file of a series may follow.
    pub is_continued: bool,
}

impl Reader {
    /// One that stands at the start of `input`, and knows no table.
    pub fn new(request: Request, input: Input) -> Self {
        let parser = CellParser { disorder: request.disorder, ..CellParser::new(request.dialect, b',') };
        let objects = Objects::new(&request);
        let records = Records::new(input, 1);
        Self { request, records, parser, table: None, objects, period: None, is_continued: false }
    }

    /// Reads as far as the first row.
    pub fn open(request: Request, mut input: Input) -> Result<Self, String> {
        input.detect_encoding()?;
        if request.dialect.skip_lines == 0 && is_json_lines(&request.whole(), &mut input)? {
            return Ok(Self::new(request, input));
        }
        let whole = request.whole();
        let mut search = HeaderSearch::new(&whole, &mut input);
        let table = search.find()?;
        let HeaderSearch { line, labview, notes, .. } = search;
        let mut reader = Self { table: Some(table), ..Self::new(request, input) };
        let records = &mut reader.records;
        (records.line, records.next_line, records.notes.new) = (line, line, notes);
        records.labview = labview.map(|_| labview::Part::Rows);
        reader.settle();
        let preamble = labview.unwrap_or_default();
        reader.parser.conventions.decimal = reader.parser.conventions.decimal.or(preamble.decimal);
        Ok(Self { period: preamble.period, ..reader })
    }

    /// Sets how cells are spelled, once the kind of file is known.
    pub fn settle(&mut self) {
        let Some(table) = &mut self.table else { return };
        let mut dialect = if table.marks.is_some() { Dialect::DETECTED } else { self.request.dialect };
        (table.first_separator, self.records.multiline) = (dialect.first_separator, dialect.multiline);
        // LabVIEW leaves out an empty comment.
        dialect.ragged |= self.records.labview.is_some();
        self.parser =
            CellParser { disorder: self.request.disorder, ..CellParser::new(dialect, table.delimiter) };
    }

    /// Goes on with the dates and times of the file `before`. How numbers are spelled is up to each file.
    #[inline]
    pub fn follow(&mut self, before: &Self) {
        let Conventions { order, is_order_assumed, latest, wraps, local, .. } = before.parser.conventions;
        self.parser.conventions =
            Conventions { order, is_order_assumed, latest, wraps, local, ..self.parser.conventions };
    }

    /// Gives `put` every column of the next row. A message begins with the line.
    pub fn next(&mut self, put: Put, timeout: Duration) -> Result<Next, Fault> {
        let Self { request, records, parser, table, objects, is_continued, .. } = self;
        let conventions = parser.conventions;
        let item = match table {
            Some(table) => {
                records.next_row(table, timeout, &mut |_, cells| table.read(request, parser, cells, put))
            }
            None => records
                .next_line(timeout, &mut |_, line| objects.read(request, parser, line, put).map(Next::Row)),
        };
        let item = match (item, parser.rules()) {
            (Ok(Next::End), Some(rules)) if !*is_continued => {
                parser.conventions.local.finish(&rules).map(|()| Next::End)
            }
            (item, _) => item,
        };
        let line = records.line;
        if item.is_err() {
            // A bad row proves nothing.
            parser.conventions = conventions;
        } else if parser.conventions.is_order_assumed {
            records.notes.once(NoteKind::DottedDates, || {
                format!("line {line}: dates with dots are read with the day first, unless the source's key `dates` says otherwise")
            });
        }
        let begins_to_group = parser.conventions.groups && !conventions.groups;
        if begins_to_group && conventions.decimal.is_none() && parser.conventions.has_seen_comma {
            records.notes.once(NoteKind::Thousands, || {
                format!("line {line}: a point is read as grouping thousands, since other cells have a decimal comma; the source's key `decimal` says otherwise")
            });
        }
        let is_due = table.is_none() && (item == Ok(Next::End) || line > UNSEEN_KEY_LINES);
        if is_due && !records.notes.has(NoteKind::UnseenKeys) && objects.seen.contains(&true) {
            let unseen = objects.unseen();
            records.notes.made |= NoteKind::UnseenKeys as u8;
            records.notes.new.extend((!unseen.is_empty()).then(|| {
                format!("no object before line {line} has the key {}, so its column is NULL; `header` names another key", unseen.join(" or "))
            }));
        }
        item.map_err(|fault| fault.map(|why| format!("line {line}: {why}")))
    }
}
