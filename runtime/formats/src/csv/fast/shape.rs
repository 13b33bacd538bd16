//! What the fast path knows of a file's rows, and which of their cells it may therefore read by itself.

use qsc_core::Tuple;

use super::cells::{Cell, Cells, Column};
use super::numbers::{self, Numbers, Target, UNREAD};
use super::respell::Respelled;
use super::vectors::Vectors;
use super::{Role, trimmed};
use crate::cell::decimal::scan_multiple;
use crate::cell::parser::number_as_time;
use crate::csv::recording;
use crate::field::scan_scaled;
use crate::text::records::{NoteKind, Records};
use crate::value::is_missing;
use crate::{Datum, Decode, Field, FieldReader, FieldType, TimeUnit};

/// What is known of the rows.
pub(super) struct Shape {
    /// The role of each cell, up to the last that has one.
    pub roles: Vec<Role>,
    pub is_json: bool,
    /// No row with a time is empty, so there an empty cell is NULL.
    pub has_time: bool,
    /// The cells of the table.
    pub width: usize,
    pub is_recording: bool,
    /// The bytes that begin neither a comment nor the header of one of LabVIEW's segments.
    pub may_begin: [bool; 256],
    /// The file has shown its decimal mark, and whether that is a comma.
    pub has_mark: bool,
    pub has_commas: bool,
    /// The source has `missing`.
    pub may_miss: bool,
    /// The general reader has to see each comma, in whichever cell.
    pub seeks_commas: bool,
    /// And each number beyond the table, which a comma may have split off.
    pub may_split_numbers: bool,
    pub cells: Cells,
    pub vectors: Option<Vectors>,
}

/// Reads the field of one row.
struct Scan<'a> {
    shape: &'a Shape,
    cells: &'a Column<'a>,
    number: u64,
    row: usize,
    is_plain: bool,
}

impl FieldReader for Scan<'_> {
    #[inline(always)]
    fn read<F: Field>(&mut self, field: &mut F) {
        match F::of_number(self.number).filter(|_| self.number != UNREAD) {
            Some(value) => *field = value,
            None => self.is_plain = self.shape.set(field, self.cells, self.row),
        }
    }
}

impl Shape {
    /// Whether a cell that is not read can be passed over. The general reader gets any that may make
    /// its line a heading or an empty row, or show how the file spells numbers.
    fn is_plain_pruned(&self, kind: FieldType, cell: &[u8]) -> bool {
        let other = if self.has_commas { b'.' } else { b',' };
        let shows_no_mark = || self.may_spell_number(cell) && cell.iter().all(|&byte| byte != other);
        match (kind, cell) {
            _ if self.is_recording => true,
            (_, []) => self.has_time,
            (FieldType::Text(_), [first, ..]) => first.is_ascii_graphic(),
            (FieldType::Bool, b"true" | b"false") => true,
            (_, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) => shows_no_mark(),
            _ => self.has_time && shows_no_mark(),
        }
    }

    /// The first decimal point is left to the general reader, which remembers the file's mark.
    #[inline]
    fn may_spell_number(&self, cell: &[u8]) -> bool {
        self.has_mark || cell.iter().all(|&byte| byte != b'.')
    }

    /// How many of the next `rows` are plain, as far as the cells that give no value show.
    pub(super) fn screen(&self, records: &Records, mut rows: usize) -> usize {
        let column = |index, rows| self.cells.column(&records.input, index, rows);
        if self.is_json {
            return rows;
        } else if self.cells.width < self.roles.len() {
            return 0;
        }
        // A time that can be read begins as no comment does.
        if !matches!(self.roles.first(), Some(Role::Time(_))) {
            let first = column(0, rows);
            rows =
                (0..rows).take_while(|&row| self.may_begin[usize::from(first.cell(row).onward[0])]).count();
        }
        for (index, role) in self.roles.iter().enumerate() {
            rows = match *role {
                Role::Pruned(kind) => column(index, rows).leading(|cell| self.is_plain_pruned(kind, cell)),
                Role::Mark => column(index, rows).leading(<[u8]>::is_empty),
                _ => rows,
            };
        }
        if self.seeks_commas {
            let is_unused = |index: &usize| self.roles.get(*index).is_none_or(|&role| role == Role::Unused);
            for index in (0..self.cells.width).filter(is_unused) {
                rows = column(index, rows).leading(|cell| !cell.contains(&b','));
            }
        }
        // The general reader remarks on the first cell beyond the table.
        if !records.notes.has(NoteKind::ExtraCells) {
            for index in self.width..self.cells.width {
                rows = column(index, rows).leading(|cell| cell.iter().all(|&byte| byte == b' '));
            }
        } else if self.may_split_numbers {
            for index in self.width..self.cells.width {
                rows = column(index, rows).leading(|cell| !cell.iter().any(u8::is_ascii_digit));
            }
        }
        rows
    }

    /// Reads what it can of a column into `numbers`, and returns whether that is all. If it is not, it
    /// leaves `cells` with their numbers in the plain spelling.
    pub(super) fn prepare<'a>(
        &self,
        role: Role,
        cells: &mut Column<'a>,
        (respelled, room): (&'a mut Respelled, &mut numbers::Room),
        numbers: &mut [u64],
    ) -> bool {
        let (may_miss, target) = match role {
            Role::Time(unit) => (false, unit.places().map(Target::Scaled)),
            Role::Column(_, FieldType::F32 | FieldType::F64) => (self.may_miss, Some(Target::Float)),
            Role::Column(_, FieldType::Integer(_)) => (self.may_miss, Some(Target::Scaled(0))),
            Role::Column(_, FieldType::Bool) => (self.may_miss, None),
            _ => return false,
        };
        let mut read = |cells: Column, mark: u8| match self.vectors.zip(target) {
            Some((vectors, target)) if cells.rows >= 4 => {
                vectors.run(Numbers { cells, mark: self.has_mark.then_some(mark), target, numbers, room })
            }
            _ => {
                numbers[..cells.rows].fill(UNREAD);
                false
            }
        };
        if may_miss {
            *cells = respelled.column(*cells, self.has_commas, true);
            return read(*cells, b'.');
        }
        let is_complete = read(*cells, if self.has_commas { b',' } else { b'.' });
        if self.has_commas && !is_complete {
            *cells = respelled.column(*cells, true, false);
        }
        is_complete
    }

    /// Reads the times that `prepare` has left, and returns how many leading rows then have one.
    #[inline]
    pub(super) fn complete_times(&self, cells: Column, unit: TimeUnit, times: &mut [u64]) -> usize {
        // No number can be scaled by so many places.
        let places = unit.places().unwrap_or(u32::MAX);
        for (row, time) in times.iter_mut().enumerate().filter(|(_, time)| **time == UNREAD) {
            let Some(found) = self.time(cells.cell(row), unit, places) else { return row };
            *time = found as u64;
        }
        cells.rows
    }

    #[inline]
    fn time(&self, cell: Cell, unit: TimeUnit, places: u32) -> Option<i64> {
        let plain = if places <= 9 { cell.whole(scan_scaled(cell.onward, places)) } else { None };
        plain.or_else(|| rounded_time(cell, unit)).filter(|_| self.may_spell_number(cell.bytes()))
    }

    /// Sets a column of the leading `slots` whose cells are plain, and returns how many those are.
    #[inline]
    pub(super) fn fill<T: Decode>(
        &self,
        slots: &mut [Tuple<T>],
        column: usize,
        cells: &Column,
        numbers: &[u64],
    ) -> usize {
        for (row, (slot, &number)) in slots.iter_mut().zip(numbers).enumerate() {
            let mut scan = Scan { shape: self, cells, number, row, is_plain: true };
            slot.row.decode(column, &mut scan);
            if !scan.is_plain {
                return row;
            }
        }
        cells.rows
    }

    /// Returns whether the cell was plain. Apart, so that the loop over numbers that are read stays small.
    #[inline(never)]
    fn set<F: Field>(&self, field: &mut F, cells: &Column, row: usize) -> bool {
        self.field(cells.cell(row)).map(|value| *field = value).is_some()
    }

    #[inline]
    fn field<F: Field>(&self, cell: Cell) -> Option<F> {
        match cell.bytes() {
            [] => (self.has_time || self.is_json).then_some(F::NULL),
            bytes if F::IS_TEXT && self.is_recording && bytes.starts_with(recording::UNREAD.as_bytes()) => {
                None
            }
            bytes => match cell.whole(F::scan(cell.onward)) {
                Some(value) => (F::IS_TEXT || self.may_spell_number(bytes)).then_some(value),
                None => self.words(F::TYPE, bytes).map(F::of),
            },
        }
    }

    /// Text that is more than a word, or a usual spelling of NULL.
    #[inline(never)]
    fn words<'a>(&self, kind: FieldType, cell: &'a [u8]) -> Option<Datum<'a>> {
        // Without a time, its row may be a repeated header. A line of JSON is UTF-8 only as a whole.
        let is_sure = if self.is_json { cell.is_ascii() } else { self.has_time && !self.is_recording };
        let text = trimmed(cell).filter(|_| is_sure)?;
        match kind {
            FieldType::Text(_) => kind.parse(text),
            _ => is_missing(text).then_some(Datum::Null),
        }
    }
}

/// A time in a unit above seconds, or with more decimals than nanoseconds have, or with an exponent.
#[inline(never)]
fn rounded_time(cell: Cell, unit: TimeUnit) -> Option<i64> {
    let nanos = unit.nanos().filter(|_| unit.places().is_none());
    let quick = nanos.and_then(|nanos| cell.whole(scan_multiple(cell.onward, nanos)));
    quick.or_else(|| number_as_time(unit, str::from_utf8(cell.bytes()).ok()?))
}
