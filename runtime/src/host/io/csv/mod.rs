//! CSV. A plain row is read in one pass over its bytes; any other is split into cells first.

mod cells;
mod header;
mod record;
mod recording;
mod write;

use super::super::{SourcePlan, TimeUnit};
use super::{Decode, Field, FieldReader, Format, Input, Next, timestamp};
use crate::state::pass;
use crate::{Span, State, Tape, Time};
use cells::Cells;
use header::{Role, Table};
use record::Split;
pub use recording::Recording;

/// Reads and writes CSV.
pub struct Csv {
    input: Input,
    table: Table,
    cells: Cells,
    /// The line on which the latest row began, and the one on which the next does.
    line: u64,
    next_line: u64,
}

/// Reads one field from the start of `bytes`.
struct Scan<'a> {
    bytes: &'a [u8],
    length: Option<usize>,
}

impl FieldReader for Scan<'_> {
    #[inline]
    fn read<F: Field>(&mut self, field: &mut F) {
        if let Some((value, length)) = F::scan(self.bytes) {
            (*field, self.length) = (value, Some(length));
        }
    }
}

#[inline]
fn scan_time(bytes: &[u8], unit: TimeUnit, delimiter: u8) -> Option<(Time, usize)> {
    match unit.places() {
        Some(places) => timestamp::scan_decimal(bytes, places).map(|(nanos, length)| (Time(nanos), length)),
        None => timestamp::scan_date_time(bytes, delimiter),
    }
}

impl TimeUnit {
    /// The decimal places that make a number of this unit nanoseconds.
    #[inline]
    fn places(self) -> Option<u32> {
        match self {
            Self::Seconds => Some(9),
            Self::Millis => Some(6),
            Self::Micros => Some(3),
            Self::Nanos => Some(0),
            Self::DateTime => None,
        }
    }
}

impl Csv {
    /// Reads a whole line in which every wanted cell has its plain spelling, and nothing is quoted.
    #[inline]
    fn plain_row<T: Decode>(&mut self, row: &mut T) -> Option<Next> {
        let (all, delimiter) = (self.input.bytes(), self.table.delimiter);
        let (mut rest, mut time) = (all, None);
        let is_special = |byte: u8| matches!(byte, b'\n' | b'\r' | b'"');
        for (index, role) in self.table.roles.iter().enumerate() {
            if index > 0 {
                rest = rest.strip_prefix(&[delimiter])?;
            }
            let length = match *role {
                Role::Column(column) => {
                    let mut scan = Scan { bytes: rest, length: None };
                    row.decode(column, &mut scan);
                    scan.length?
                }
                Role::Time(unit) => {
                    let (found, length) = scan_time(rest, unit, delimiter)?;
                    time = Some(found);
                    length
                }
                Role::Unused => rest.iter().position(|&byte| byte == delimiter || is_special(byte))?,
                Role::Mark if is_special(*rest.first()?) => 0,
                Role::Several | Role::Mark => return None,
            };
            rest = rest.get(length..)?;
        }
        if *rest.first()? == delimiter {
            rest = &rest[rest.iter().position(|&byte| is_special(byte))?..];
        }
        let rest = match rest {
            [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => rest,
            _ => return None,
        };
        let line = &all[..all.len() - rest.len()];
        // The first decimal point is left to `cells`, which remembers the file's mark.
        if self.cells.decimal_mark().is_none() && line.contains(&b'.') {
            return None;
        }
        // So are the apostrophes around a recording's text, once another program has dropped its quotes.
        if self.table.marks.is_some() && line.contains(&b'\'') {
            return None;
        }
        self.input.consume(line.len());
        self.line = self.next_line;
        self.next_line += 1;
        Some(Next::Row(time))
    }

    /// A recording that was killed can end in half a row, which would pass for another. Without a
    /// line ending, only a mark shows that a row is whole.
    fn is_last_row_whole(&self) -> bool {
        self.table.marks.is_none_or(|index| {
            match record::split(self.input.bytes(), self.table.delimiter, true) {
                Split::Record(record) => {
                    record.cells.get(index).and_then(|cell| recording::mark(cell)).is_some()
                }
                _ => false,
            }
        })
    }

    #[inline(never)]
    fn any_row<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String> {
        loop {
            self.line = self.next_line;
            let at_line = |why: String| format!("line {}: {why}", self.line);
            let is_whole = self.input.is_exhausted() && self.is_last_row_whole();
            let record = match record::split(self.input.bytes(), self.table.delimiter, is_whole) {
                Split::Incomplete if self.input.is_exhausted() => return Ok(Next::End),
                Split::Record(record) => record,
                Split::End => return Ok(Next::End),
                Split::Invalid(why) => return Err(at_line(why.into())),
                Split::Incomplete => match self.input.fill(patience)? {
                    true => continue,
                    false => return Ok(Next::Wait),
                },
            };
            let next = (!record.is_empty()).then(|| self.cells.read(&self.table, &record.cells, row));
            self.next_line += record.lines;
            self.input.consume(record.length);
            if let Some(next) = next {
                return next.map_err(at_line);
            }
        }
    }
}

impl State for Csv {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.input, self.table, self.cells, self.line, self.next_line);
    }
}

impl Format for Csv {
    fn resume(plan: &'static SourcePlan, input: Input, tape: &mut Tape) -> Self {
        let table = Table::new(plan, b',', None, Vec::new());
        let mut csv = Self { input, table, cells: Cells::default(), line: 0, next_line: 0 };
        csv.pass(tape);
        csv
    }

    fn open<T: Decode>(plan: &'static SourcePlan, mut input: Input, name: &str) -> Result<Self, String> {
        input.detect_encoding()?;
        let (table, next_line) = header::find::<T>(plan, &mut input, name)?;
        Ok(Self { input, cells: Cells::new::<T>(&table), table, line: next_line, next_line })
    }

    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String> {
        if self.cells.decimal_mark() != Some(',')
            && let Some(next) = self.plain_row(row)
        {
            return Ok(next);
        }
        self.any_row(row, patience)
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn is_recording(&self) -> bool {
        self.table.marks.is_some()
    }
}
