//! Goes through all rows, and counts what each column's cells can be.

use std::collections::BTreeSet;

use qsc_formats::cell::affixes::hexadecimal;
use qsc_formats::cell::numbers::{Number, other};
use qsc_formats::csv::table::is_spreadsheet_error;
use qsc_formats::time::dates::{self, DateError};
use qsc_formats::time::{format, iso};
use qsc_formats::value::{is_missing, truth};
use qsc_formats::{DateOrder, FieldType, quoted};

use super::line::Line;
use super::rows::{Row, Rows};
use super::shapes::{is_clock, is_number, is_value};
use super::time::{Form, Stamp};
use crate::plan::limits;

pub const MARKS: [u8; 2] = *b".,";
/// What instruments write for a value that they could not measure.
const FAILURES: [&str; 12] = [
    "err", "error", "over", "under", "ovf", "ovr", "ovld", "overload", "overflow", "ol", "burnout", "invalid",
];

/// A cell as messages name it, such as "line 3 has `x`".
pub type Example = Option<String>;

fn note(example: &mut Example, line: Line, text: &str) {
    example.get_or_insert_with(|| format!("line {line} has {}", quoted(text)));
}

/// Such as `1e999`, which no float holds. Without a sign or a point, `1E999` may be a hexadecimal code.
fn is_overflow(text: &str) -> bool {
    Number::of(text).is_some_and(|number| number.fits(b'.'))
        && text.parse().is_ok_and(f64::is_infinite)
        && (hexadecimal(text).is_none() || text == "1e999")
}

/// What a column is if its numbers have one of the decimal marks.
#[derive(Default)]
pub struct NumberCounts {
    pub numbers: u64,
    pub has_fractions: bool,
    pub has_marks: bool,
    pub has_groups: bool,
    /// The first number with groups, and whether a number shows that such are no lists: by a fraction, or a first group of fewer digits.
    pub grouped: Example,
    pub is_no_list: bool,
    /// The first cell that is no number.
    pub odd: Example,
}

#[derive(Default)]
pub struct ColumnCounts {
    /// The rows that have the cell at all.
    pub present: u64,
    /// Cells that are not NULL.
    pub values: u64,
    pub truths: u64,
    pub longest: usize,
    /// It has a whole number that only text keeps: with leading zeros, or beyond `i64`.
    pub has_codes: bool,
    /// The cells that are hexadecimal numbers, and the first that is one with a letter, as `1E5` is.
    pub hexadecimal: u64,
    pub lettered: Example,
    /// The text that all its cells have.
    pub constant: Option<String>,
    pub shortest: usize,
    pub has_capitals: bool,
    pub has_none: bool,
    pub readings: [NumberCounts; 2],
    /// The first number that each mark makes another, with a point and with a comma in it.
    pub doubtful: [Example; 2],
    pub failures: BTreeSet<String>,
}

impl ColumnCounts {
    fn add(&mut self, line: Line, text: &str) {
        self.present += 1;
        let text = text.trim_end_matches('\0');
        self.longest = self.longest.max(text.len());
        let text = text.trim();
        if self.constant.as_deref() != Some(text) {
            self.constant = (self.present == 1).then(|| text.into());
        }
        let number = Number::of(text).filter(|_| {
            !text.bytes().any(|byte| byte == b'e' || byte == b'E')
                || FieldType::F64.parse(&text.replace(',', ".")).is_some()
                || text.starts_with('−')
        });
        if number.is_none() {
            let word = text.trim_start_matches(['+', '-']);
            if is_missing(text) {
                self.has_none |= text.eq_ignore_ascii_case("none");
                return;
            }
            if self.failures.len() < 20
                && (FAILURES.iter().any(|other| word.eq_ignore_ascii_case(other))
                    || is_spreadsheet_error(text)
                    || is_overflow(text))
            {
                self.failures.insert(text.into());
                return;
            }
            let is_level = text.eq_ignore_ascii_case("high") || text.eq_ignore_ascii_case("low");
            self.truths += u64::from(truth(text).is_some() && !is_level);
        }
        self.values += 1;
        self.shortest = if self.values == 1 { text.len() } else { self.shortest.min(text.len()) };
        if self.hexadecimal + 1 == self.values && hexadecimal(text).is_some() {
            self.hexadecimal += 1;
            self.has_capitals |= text.contains(char::is_uppercase);
            if text.contains(char::is_alphabetic) {
                note(&mut self.lettered, line, text);
            }
        }
        let is_infinite = number.is_none() && FieldType::F64.parse(text).is_some();
        let fits = MARKS.map(|mark| is_infinite || number.as_ref().is_some_and(|number| number.fits(mark)));
        let has = |mark| number.as_ref().is_some_and(|number| number.has(mark));
        for (index, (reading, mark)) in self.readings.iter_mut().zip(MARKS).enumerate() {
            if !fits[index] {
                note(&mut reading.odd, line, text);
                continue;
            }
            reading.numbers += 1;
            reading.has_fractions = reading.has_fractions || has(mark) || text.contains(char::is_alphabetic);
            reading.has_marks |= has(mark);
            reading.has_groups |= has(other(mark));
            let is_grouped = has(other(mark)) || has(b' ');
            let first = text.bytes().take_while(u8::is_ascii_digit).count();
            reading.is_no_list |= has(mark) || is_grouped && first < 3;
            if is_grouped {
                note(&mut reading.grouped, line, text);
            }
            if fits == [true; 2] && has(mark) {
                note(&mut self.doubtful[index], line, text);
            }
        }
        if let Some(number) = number.filter(|number| {
            (text.len() > 18 || text.len() > 1 && text.starts_with('0')) && !number.has(b'.')
        }) {
            let is_long =
                number.plain(b'.').is_some_and(|plain| FieldType::Integer(64).parse(&plain).is_none());
            self.has_codes |= !number.has(b',') && text.starts_with('0') && !text.contains(['+', '-'])
                || is_long && !text.contains(['e', 'E']);
        }
    }
}

/// How the dates of a file can be read.
#[derive(Default)]
pub struct Dates {
    /// For each of `DateOrder::ALL`, the cells that are dates in it.
    pub readable: [u64; 3],
    /// For each two of those, the first that is another date in each.
    pub differing: [[Example; 3]; 3],
    pub is_dotted: bool,
    /// Some name no zone.
    pub are_local: bool,
    pub unknown_zone: Example,
}

impl Dates {
    /// Returns whether it is a date in any order.
    fn add(&mut self, line: Line, text: &str) -> bool {
        let scanned = iso::scan_zoned(text.as_bytes(), b'\n', 0);
        if let Some((_, has_zone, _)) = scanned.filter(|found| found.2 == text.len()) {
            self.are_local |= !has_zone;
            return true;
        }
        let times = DateOrder::ALL
            .map(|order| dates::date_time(text, Some(order), Some(0)).ok().map(|found| found.time));
        for (one, time) in times.iter().enumerate().filter(|(_, time)| time.is_some()) {
            self.readable[one] += 1;
            for two in (0..3).filter(|&two| times[two].is_some() && times[two] != *time) {
                note(&mut self.differing[one][two], line, text);
            }
        }
        let order = DateOrder::ALL.into_iter().zip(times).find_map(|(order, time)| time.and(Some(order)));
        if text.ends_with(char::is_alphanumeric)
            && dates::date_time(text, order, None) == Err(DateError::Zone)
        {
            note(&mut self.unknown_zone, line, text);
        }
        self.are_local =
            self.are_local || dates::date_time(text, order, None).is_ok_and(|found| !found.has_zone);
        self.is_dotted |= text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
        order.is_some()
    }
}

#[derive(Default)]
pub struct FileCounts {
    pub first_line: u64,
    pub rows: u64,
    pub column_counts: Vec<ColumnCounts>,
    pub dates: Dates,
    /// The cells of the last row.
    pub last_width: usize,
}

impl FileCounts {
    /// Whether it is more than a remark or a total, which must not turn numbers into text.
    fn is_row(&mut self, Row { line, cells }: &Row, stamp: Option<&Stamp>, width: usize) -> bool {
        let Some(stamp) = stamp else {
            return cells.len() >= width || cells.iter().any(|cell| is_value(cell));
        };
        // A serial monitor gives a time to a device's remarks too.
        let is_short = cells.len() == 2 && width > 2;
        if is_short && stamp.form == Form::Clock && !is_value(&cells[1]) && !is_missing(&cells[1]) {
            return false;
        }
        let text = stamp.joined(cells);
        match stamp.format.map_or(Some(text.clone()), |pattern| format::respell(pattern, &text)) {
            Some(text) if stamp.form == Form::DateTime => self.dates.add(*line, &text),
            text => text.is_some_and(|text| is_number(&text) || is_clock(&text)),
        }
    }
}

pub fn file_counts(rows: &mut Rows, stamp: Option<&Stamp>) -> Result<FileCounts, String> {
    let (mut file_counts, mut widest) = (FileCounts::default(), 0);
    let width = rows.layout.as_ref().map_or(0, |layout| layout.width);
    rows.each(u64::MAX, &mut |row| {
        file_counts.first_line =
            if file_counts.first_line == 0 { row.line.number } else { file_counts.first_line };
        widest = widest.max(row.cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0));
        if file_counts.is_row(&row, stamp, width) {
            (file_counts.rows, file_counts.last_width) = (file_counts.rows + 1, row.cells.len());
            let count = file_counts.column_counts.len().max(row.cells.len().min(2 * limits::COLUMNS));
            file_counts.column_counts.resize_with(count, ColumnCounts::default);
            for (counts, cell) in file_counts.column_counts.iter_mut().zip(row.cells) {
                counts.add(row.line, cell);
            }
        }
    })?;
    if widest >= 2 * limits::COLUMNS {
        return Err(super::columns::too_many(widest + 1));
    }
    Ok(file_counts)
}
