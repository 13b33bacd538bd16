//! Reads the file as the executable will, with the executable's reader.

use std::time::Duration;

use qsc_core::Time;
use qsc_formats::text::reader::Reader;
use qsc_formats::time::local::SKIPPED;
use qsc_formats::{Fault, Input, Mark, Next, Place, Request};

use super::Open;
use super::draft::{Draft, string};
use super::line::{Line, about};
use super::order::Order;
use super::pace::Steps;
use super::rows::Rows;
use crate::diagnostic::counted;

#[derive(Default)]
pub struct Outcome {
    first_line: u64,
    rows: u64,
    bad: u64,
    first_fault: Option<String>,
}

/// Reads the whole file as a request asks, and gives its second argument the time and the line of each tuple.
pub type Read<'a> = &'a dyn Fn(Request, &mut dyn FnMut(i64, Line)) -> Result<Outcome, String>;

impl Outcome {
    /// Counts what a reader has given for the line or row of that number.
    pub fn add(
        &mut self,
        item: Result<Next, Fault>,
        (noun, Line { file, number: line }): (&str, Line),
        visit: &mut dyn FnMut(i64, Line),
    ) -> Result<(), String> {
        let fault = match item.map_err(|fault| fault.map(|why| about(file, why))) {
            Ok(Next::Row(Some(time))) if time.0.unsigned_abs() >= Time::LIMIT as u64 => Some(about(
                file,
                format!("{noun} {line}: the time is out of range, which is ±146 years from 0 or from 1970"),
            )),
            Ok(Next::Row(Some(time)) | Next::Marked(Mark::Bridged, time)) => {
                visit(time.0, Line { file, number: line });
                None
            }
            Ok(Next::Row(None)) => None,
            Ok(_) => return Ok(()),
            Err(Fault::Row(why)) if !why.contains(SKIPPED) => Some(why),
            Err(Fault::Row(why)) => return Err(why + ", as --zone does"),
            Err(Fault::File(why)) if why.contains("repeated_hour") => {
                return Err(why + ", as --repeated-hour does");
            }
            Err(Fault::File(why)) => return Err(why),
        };
        self.first_line = if self.first_line == 0 { line } else { self.first_line };
        *(if fault.is_some() { &mut self.bad } else { &mut self.rows }) += 1;
        self.first_fault = self.first_fault.take().or(fault);
        Ok(())
    }
}

/// Gives `visit` the time and the line of each tuple of a text, up to `most` rows.
pub fn pass(
    open: Open,
    request: Request,
    most: u64,
    visit: &mut dyn FnMut(i64, Line),
) -> Result<Outcome, String> {
    let reader_of = |input: Input| {
        let file = input.name();
        Reader::open(request.clone(), input).map_err(|why| about(file, why))
    };
    let (mut reader, mut outcome) = (reader_of(open()?)?, Outcome::default());
    let mut following = reader.records.input.following();
    while outcome.rows + outcome.bad < most {
        reader.is_continued = following.is_some();
        let (item, file) = (reader.next(&mut |_, _| {}, Duration::MAX), reader.records.input.name());
        if item != Ok(Next::End) {
            outcome.add(item, ("line", Line { file, number: reader.records.line }), visit)?;
            continue;
        }
        let Some(mut next) = following.map(reader_of).transpose()? else { break };
        next.follow(&reader);
        (following, reader) = (next.records.input.following(), next);
    }
    Ok(outcome)
}

/// Names the cells by their places, and says where the rows begin, so that nothing is left to detect.
fn name_by_index(rows: &Rows, draft: &mut Draft) {
    let Some(layout) = &rows.layout else { return };
    draft.columns.iter_mut().for_each(|column| column.place = Place::Index(column.index));
    draft.time.iter_mut().for_each(|(place, _)| *place = Place::Index(draft.time_cells.0));
    draft.dialect.time_parts =
        draft.time_cells.1.iter().copied().map(Place::Index).collect::<Vec<_>>().leak();
    draft.dialect.separator = Some(layout.separator);
    draft.set("separator", string(&char::from(layout.separator).to_string()), "between cells");
    if !layout.preamble.is_empty() && !layout.is_labview {
        draft.dialect.skip_lines = layout.preamble.len() as u64;
        draft.set("skip_lines", layout.preamble.len().to_string(), "above the first row");
    }
}

/// Makes sure that the reader finds the rows, which begin at `first_line`.
pub fn locate(open: Open, rows: &Rows, first_line: u64, draft: &mut Draft) {
    let places = draft.columns.iter().map(|column| column.place).chain(draft.time.map(|(place, _)| place));
    let is_headed = places.into_iter().any(|place| matches!(place, Place::Header(_)));
    let above = rows.layout.as_ref().map_or(0, |layout| layout.preamble.len() as u64);
    let begins_right = |found: Outcome| (above + 1..=first_line).contains(&found.first_line);
    if !is_headed || !pass(open, draft.request(), 1, &mut |_, _| {}).is_ok_and(begins_right) {
        name_by_index(rows, draft);
    }
}

pub fn times(read: Read, draft: &Draft) -> Result<((Steps, Order), Outcome), String> {
    let (mut steps, mut order) = (Steps::default(), Order::default());
    let outcome = read(draft.request(), &mut |time, line| {
        steps.add(time, line);
        order.add(time, line);
    })?;
    Ok(((steps, order), outcome))
}

/// Completes the draft with what it takes to get through the file.
pub fn read(read: Read, draft: &mut Draft) -> Result<(Steps, Order), String> {
    let (times, outcome) = times(read, draft)?;
    draft.rows = outcome.rows;
    match outcome.first_fault {
        None if outcome.rows == 0 => return Err("it has no rows".into()),
        None => {}
        Some(why) if outcome.bad > outcome.rows.min(outcome.rows / 10 + 5) => {
            let (bad, all) = (outcome.bad, outcome.bad + outcome.rows);
            return Err(format!("{bad} of its {all} rows cannot be read as a table, the first at {why}"));
        }
        Some(why) => {
            let rows = counted(outcome.bad, "row");
            draft.warn(format!("{rows} cannot be read and will be skipped, the first at {why}"));
            draft.set("on_bad_row", string("skip"), "and count it; \"stop\" ends the run there");
        }
    }
    Ok(times)
}
