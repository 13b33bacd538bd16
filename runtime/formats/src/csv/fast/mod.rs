//! The fast path: rows of CSV or JSON Lines are read a column at a time, as long as they have one shape
//! and show nothing new about the file. It gives what the general reader would, and leaves it any other row.

mod cells;
mod dates;
mod gaps;
mod gather;
mod literal;
mod numbers;
mod respell;
mod search;
mod template;
mod vectors;

use qsc_core::Kind::Data;
use qsc_core::dsp::Simd;
use qsc_core::{Time, Tuple};

use super::labview::Part;
use super::table::Table;
use super::{record, recording};
use crate::cell::decimal::scan_multiple;
use crate::cell::parser::number_as_time;
use crate::field::scan_scaled;
use crate::text::reader::{Reader, UNSEEN_KEY_LINES};
use crate::text::records::{NoteKind, Records};
use crate::time::local::HourState;
use crate::value::is_missing;
use crate::{Datum, Decode, Field, FieldReader, FieldType, TimeLimits, TimeUnit, Wanted};
use cells::{Cell, Cells, Column};
use dates::Dates;
use numbers::{CHUNK, Numbers, Target, UNREAD};
use respell::Respelled;
use template::Template;
use vectors::Vectors;

/// What a cell of each row is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Unused,
    Time(TimeUnit),
    DateTime,
    /// With its number.
    Column(usize, FieldType),
    /// A column that is not read.
    Pruned(FieldType),
    /// The last cell of a recording.
    Mark,
}

impl Role {
    fn time(unit: TimeUnit) -> Self {
        if unit == TimeUnit::DateTime { Self::DateTime } else { Self::Time(unit) }
    }

    fn column(number: usize, wanted: &Wanted) -> Self {
        if wanted.is_read || wanted.is_spare {
            Self::Column(number, wanted.kind)
        } else {
            Self::Pruned(wanted.kind)
        }
    }
}

pub struct FastPath {
    /// Apart from `room`, so that a cell can be looked at while that is filled.
    shape: Shape,
    room: Room,
    /// The rows since the last that was refused. No more are tried at once, so a refusal wastes no more than they took.
    streak: usize,
    /// The objects that the general reader has had since a template last served for a run of them.
    misses: usize,
}

/// For the values of one column.
struct Room {
    /// The bits of each, or [`UNREAD`].
    numbers: Vec<u64>,
    passes: Box<numbers::Room>,
    respelled: Respelled,
    dates: Dates,
}

/// What is known of the rows.
struct Shape {
    /// The role of each cell, up to the last that has one.
    roles: Vec<Role>,
    is_json: bool,
    /// No row with a time is empty, so there an empty cell is NULL.
    has_time: bool,
    /// The cells of the table.
    width: usize,
    is_recording: bool,
    /// The bytes that begin neither a comment nor the header of one of LabVIEW's segments.
    may_begin: [bool; 256],
    /// The file has shown its decimal mark, and whether that is a comma.
    has_mark: bool,
    has_commas: bool,
    /// The source has `missing`.
    may_miss: bool,
    /// The general reader has to see each comma, in whichever cell.
    seeks_commas: bool,
    /// And each number beyond the table, which a comma may have split off.
    may_split_numbers: bool,
    cells: Cells,
    vectors: Option<Vectors>,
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

/// Sets a field to a number that is read, and notes whether it could.
struct Store {
    number: u64,
    fits: bool,
}

impl FieldReader for Store {
    #[inline(always)]
    fn read<F: Field>(&mut self, field: &mut F) {
        let value = F::of_number(self.number);
        (*field, self.fits) = (value.unwrap_or(F::NULL), self.fits & value.is_some());
    }
}

impl FastPath {
    /// `None` if no row of this file can be plain.
    pub fn of(reader: &Reader, simd: Simd) -> Option<Self> {
        let (dialect, no_table) = (reader.parser.dialect, Table::new(b',', 0));
        let table @ &Table { delimiter, width, .. } = reader.table.as_ref().unwrap_or(&no_table);
        let has_custom_cells = !dialect.affixes.is_empty() || dialect.first_separator.is_some();
        if matches!(delimiter, b' ' | b'-'..=b'9') || dialect.has_composite_time() || has_custom_cells {
            return None;
        }
        let time = table.time.map(|(index, unit)| (index, Role::time(unit)));
        let columns = table.columns.iter().zip(&reader.request.columns).enumerate();
        let columns = columns.map(|(column, (&index, wanted))| (index, Role::column(column, wanted)));
        let mut roles = Vec::new();
        for (index, role) in columns.chain(time).chain(table.marks.map(|index| (index, Role::Mark))) {
            (index < record::LONGEST).then_some(())?;
            roles.resize(roles.len().max(index + 1), Role::Unused);
            (std::mem::replace(&mut roles[index], role) == Role::Unused).then_some(())?;
        }
        let (is_recording, is_json) = (table.marks.is_some(), reader.table.is_none());
        let is_labview = reader.records.labview.is_some();
        let may_begin = std::array::from_fn(|byte| match byte as u8 {
            b'#' | b'/' | b'`' | b' ' => false,
            byte => !is_labview || byte < b'A' && byte != b'*',
        });
        // Once another program has dropped a recording's quotes, its text is left with apostrophes.
        let (quote, vectors) = (if is_recording { b'\'' } else { b'"' }, Vectors::of(simd));
        let shape = Shape {
            cells: Cells::new(delimiter, quote, vectors),
            vectors,
            may_begin,
            has_mark: is_json,
            has_commas: false,
            may_miss: !dialect.missing.is_empty(),
            seeks_commas: false,
            may_split_numbers: delimiter == b',' && !dialect.ragged && !table.headings.is_empty(),
            width: width.max(roles.len()),
            roles,
            is_json,
            has_time: time.is_some(),
            is_recording,
        };
        let room = Room {
            numbers: Vec::new(),
            passes: Box::new(numbers::Room::EMPTY),
            respelled: Respelled::new(dialect.missing),
            dates: Dates::default(),
        };
        Some(Self { shape, room, streak: 0, misses: 0 })
    }

    /// Takes note of what the general reader has found. Returns whether the next row can be plain.
    pub fn follow(&mut self, reader: &Reader) -> bool {
        let (shape, parser) = (&mut self.shape, &reader.parser);
        shape.cells.forget();
        self.room.dates.follow(parser);
        if shape.is_json {
            self.misses += 1;
            // Objects that keep to no order are seldom parsed twice.
            if (self.misses.is_power_of_two() || self.misses.is_multiple_of(256))
                && let Some((template, roles)) = Template::of(reader)
            {
                (shape.cells.template, shape.roles) = (Some(template), roles);
                shape.has_time = reader.objects.seen[reader.request.columns.len()];
            }
            // An object may have begun to give times.
            if shape.cells.template.is_none()
                || shape.has_time != reader.objects.seen[reader.request.columns.len()]
            {
                return false;
            }
        } else {
            shape.has_commas = parser.conventions.decimal == Some(b',');
            (shape.has_mark, shape.seeks_commas) =
                (shape.has_commas || parser.has_points(), parser.seeks_commas());
        }
        parser.conventions.local.progress == HourState::Outside
            && reader.records.labview.is_none_or(|part| part == Part::Rows)
    }

    /// As [`crate::RowReader::batch`].
    #[inline(never)]
    pub fn rows<T: Decode>(
        &mut self,
        reader: &mut Reader,
        slots: &mut [Tuple<T>],
        mut times: TimeLimits,
    ) -> usize {
        let mut count = 0;
        while count < slots.len()
            && let offered @ 1.. =
                self.shape.cells.rows(&reader.records.input, (slots.len() - count).min(self.streak.max(1)))
        {
            let (shape, Room { numbers, passes, respelled, dates }) = (&self.shape, &mut self.room);
            let (slots, mut rows) = (&mut slots[count..], shape.screen(&reader.records, offered));
            numbers.resize(numbers.len().max(rows.next_multiple_of(CHUNK)), UNREAD);
            if !shape.has_time {
                slots[..rows].iter_mut().for_each(|slot| (slot.time, slot.kind) = (Time::MIN, Data));
            }
            for (index, &role) in shape.roles.iter().enumerate() {
                if rows == 0 {
                    break;
                }
                let mut cells = shape.cells.column(&reader.records.input, index, rows);
                let is_complete = shape.prepare(role, &mut cells, (respelled, passes), numbers);
                let (slots, numbers) = (&mut slots[..rows], &mut numbers[..rows]);
                rows = match role {
                    Role::Column(column, _) if is_complete && store(slots, column, numbers) => rows,
                    Role::Column(column, _) => shape.fill(slots, column, &cells, numbers),
                    Role::Time(unit) => {
                        let count =
                            if is_complete { rows } else { shape.complete_times(cells, unit, numbers) };
                        stamp(slots, &mut times, &numbers[..count])
                    }
                    Role::DateTime => {
                        dates.read(cells);
                        stamp(slots, &mut times, &dates.times)
                    }
                    Role::Unused | Role::Pruned(_) | Role::Mark => rows,
                };
            }
            self.take(reader, rows);
            count += rows;
            if rows < offered {
                self.streak = 0;
                break;
            }
        }
        count
    }

    /// Leaves `reader` as if it had read the next `rows`.
    fn take(&mut self, reader: &mut Reader, rows: usize) {
        if rows == 0 {
            return;
        }
        let Reader { records, parser, .. } = reader;
        self.shape.cells.take(&mut records.input, rows);
        self.streak = self.streak.saturating_add(rows);
        records.next_line += rows as u64;
        records.line = records.next_line - 1;
        if parser.dialect.zone.is_some_and(|zone| !zone.is_fixed()) {
            self.room
                .dates
                .times
                .iter()
                .take(rows)
                .for_each(|&time| parser.conventions.local.advance(time as i64));
        }
        if rows >= 8 {
            self.misses = 0;
        }
        // A template has every key.
        if self.shape.is_json && records.line > UNSEEN_KEY_LINES {
            records.notes.made |= NoteKind::UnseenKeys as u8;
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
    fn screen(&self, records: &Records, mut rows: usize) -> usize {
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
    fn prepare<'a>(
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
    fn complete_times(&self, cells: Column, unit: TimeUnit, times: &mut [u64]) -> usize {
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
    fn fill<T: Decode>(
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

/// A cell as text, if it is UTF-8 and has nothing to be trimmed.
fn trimmed(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok().filter(|text| !text.is_empty() && record::decode(cell) == *text)
}

/// A time in a unit above seconds, or with more decimals than nanoseconds have, or with an exponent.
#[inline(never)]
fn rounded_time(cell: Cell, unit: TimeUnit) -> Option<i64> {
    let nanos = unit.nanos().filter(|_| unit.places().is_none());
    let quick = nanos.and_then(|nanos| cell.whole(scan_multiple(cell.onward, nanos)));
    quick.or_else(|| number_as_time(unit, str::from_utf8(cell.bytes()).ok()?))
}

/// Sets a column of all `slots`, and returns whether each of the `numbers` fits it.
#[inline(always)]
fn store<T: Decode>(slots: &mut [Tuple<T>], column: usize, numbers: &[u64]) -> bool {
    let mut store = Store { number: 0, fits: true };
    for (slot, &number) in slots.iter_mut().zip(numbers) {
        store.number = number;
        slot.row.decode(column, &mut store);
    }
    store.fits
}

/// Stamps the leading `slots` whose `times` may come next, and returns how many those are. A time is the bits of an `i64`,
/// and each has a slot.
#[inline(never)]
fn stamp<T>(slots: &mut [Tuple<T>], limits: &mut TimeLimits, times: &[u64]) -> usize {
    if limits.admits_all(times) {
        for (slot, &time) in slots.iter_mut().zip(times) {
            (slot.time, slot.kind) = (Time(time as i64), Data);
        }
        return times.len();
    }
    // On a copy, which stays in registers.
    let (mut copy, mut rows) = (*limits, 0);
    for (slot, &time) in slots.iter_mut().zip(times) {
        let time = Time(time as i64);
        if !copy.admits(time) {
            break;
        }
        (slot.time, slot.kind, rows) = (time, Data, rows + 1);
    }
    *limits = copy;
    rows
}
