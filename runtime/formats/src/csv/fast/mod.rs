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
mod shape;
mod template;
mod vectors;

use qsc_core::Kind::Data;
use qsc_core::dsp::Simd;
use qsc_core::{Time, Tuple};

use super::labview::Part;
use super::record;
use super::table::Table;
use crate::text::reader::{Reader, UNSEEN_KEY_LINES};
use crate::text::records::NoteKind;
use crate::time::local::HourState;
use crate::{Decode, Field, FieldReader, FieldType, TimeLimits, TimeUnit, Wanted};
use cells::Cells;
use dates::Dates;
use numbers::{CHUNK, UNREAD};
use respell::Respelled;
use shape::Shape;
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

/// A cell as text, if it is UTF-8 and has nothing to be trimmed.
fn trimmed(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok().filter(|text| !text.is_empty() && record::decode(cell) == *text)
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
