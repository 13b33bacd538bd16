//! Between the readers, which know no row types, and generated rows.

use std::time::UNIX_EPOCH;

use super::super::{Epoch, SourcePlan, Stamps, spare};
use super::read::local::Order;
use super::read::object::Objects;
use super::read::reader::Item;
use super::read::record::{self, Quotes};
use super::read::spelling::Spelling;
use super::read::table::Table;
use super::read::value::{Datum, Kind};
use super::read::{Fault, Place, Request, TimeUnit, Timing, Wanted, quotes};
use super::{Decode, Field, FieldReader};
use crate::Time;

impl FieldReader for Kind {
    fn read<F: Field>(&mut self, _field: &mut F) {
        *self = F::KIND;
    }

    fn skip<F: Field>(&mut self) {
        *self = F::KIND;
    }
}

impl FieldReader for Datum<'_> {
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::of(*self);
    }
}

/// Finds out whether a field is filled.
struct IsFilled(bool);

impl FieldReader for IsFilled {
    fn read<F: Field>(&mut self, _field: &mut F) {
        self.0 = true;
    }
}

/// What a source wants of a text.
pub fn request<T: Decode>(plan: &'static SourcePlan) -> Request {
    let mut row = T::NULL;
    let columns = plan.columns.iter().enumerate().map(|(index, column)| {
        let (mut kind, mut is_filled) = (Kind::Bool, IsFilled(false));
        row.decode(index, &mut kind);
        row.decode(index, &mut is_filled);
        let (is_read, is_spare) = (column.is_read, is_filled.0 && !column.is_read);
        Wanted { name: column.name, place: column.place, kind, is_read, is_spare }
    });
    let timing = match plan.stamps {
        Stamps::Column(place, unit) => Timing::Column(place, unit),
        // A text source without a `time` key counts rows, whatever its file has.
        _ if plan.path.is_some() && !matches!(plan.columns[0].place, Place::Channel(_)) => Timing::Counted,
        _ => Timing::Optional,
    };
    let own_unit = if plan.epoch == Epoch::Calendar { TimeUnit::DateTime } else { TimeUnit::Seconds };
    let (dialect, disorder) = (plan.dialect, plan.disorder.0);
    Request { source: plan.name, columns: columns.collect(), timing, own_unit, dialect, disorder }
}

/// Reads rows that come one by one, as messages do. None teaches how the next is spelled.
/// A method sets every field of `row`, and returns the time if the source has a `time` key.
pub struct Decoder {
    request: Request,
    objects: Objects,
    table: Table,
    has_indices: bool,
    /// Of their local times.
    order: Order,
}

impl Decoder {
    pub fn new<T: Decode>(plan: &'static SourcePlan) -> Self {
        let mut request = request::<T>(plan);
        request.timing = if request.timing == Timing::Optional { Timing::Counted } else { request.timing };
        let cell = |place, position| if let Place::Index(index) = place { index } else { position };
        let mut table = Table::new(plan.dialect.separator.unwrap_or(b','), 0);
        table.time_parts =
            plan.dialect.time_parts.iter().zip(0..).map(|(&place, at)| cell(place, at)).collect();
        if let Timing::Column(place, unit) = request.timing {
            table.time = Some((cell(place, table.time_parts.len()), unit));
        }
        let positions = (0..).filter(|position| {
            table.time.is_none_or(|(time, _)| time != *position) && !table.time_parts.contains(position)
        });
        table.columns = plan
            .columns
            .iter()
            .zip(positions)
            .map(|(column, position)| cell(column.place, position))
            .collect();
        table.width = table.reach();
        let has_indices = plan.columns.iter().any(|column| matches!(column.place, Place::Index(_)));
        Self { objects: Objects::new(&request), request, table, has_indices, order: Order::default() }
    }

    fn spelling(&self, separator: u8) -> Spelling {
        let mut spelling = Spelling::new(self.request.dialect, separator);
        if self.request.dialect.zone.is_some_and(|zone| !zone.is_fixed()) {
            spelling.arrival = UNIX_EPOCH.elapsed().ok().map(|now| now.as_nanos() as i64);
            (spelling.disorder, spelling.habits.local) = (self.request.disorder, self.order);
        }
        spelling
    }

    /// Reads one JSON object.
    pub fn json<T: Decode>(&mut self, bytes: &[u8], row: &mut T) -> Result<Option<Time>, String> {
        let mut spelling = self.spelling(b',');
        let time = self.objects.read(&self.request, &mut spelling, bytes, &mut |column, mut datum| {
            row.decode(column, &mut datum)
        });
        self.order = spelling.habits.local;
        spare::count_unreadable(self.request.source, spelling.unreadable);
        time.map(|time| time.map(Time)).map_err(Fault::message)
    }

    /// The length of the row of CSV that begins `bytes`, unless its quotes are in doubt.
    pub fn row_length(&self, bytes: &[u8]) -> Option<usize> {
        let multiline = self.request.dialect.multiline;
        let record = record::split_with(bytes, self.table.delimiter, true, Quotes::of(multiline)).ok()?;
        (multiline.is_some() || quotes::doubt(&self.table, &record, bytes).is_none()).then_some(record.length)
    }

    /// Reads one row of CSV. Unless they have an `index`, the time comes first, and the columns in
    /// the plan's order.
    pub fn csv<T: Decode>(&mut self, line: &[u8], row: &mut T) -> Result<Option<Time>, String> {
        let record =
            record::split_with(line, self.table.delimiter, true, Quotes::of(self.request.dialect.multiline));
        let mut cells =
            record.map_err(|_| format!("the row has a quote that never closes; {}", quotes::AS_TEXT))?.cells;
        record::part_first(&mut cells, self.request.dialect.first_separator);
        // Without a header, a further cell may mean that all are one place off.
        if !self.has_indices && cells.iter().skip(self.table.width).any(|cell| !cell.is_empty()) {
            let (count, width) = (cells.len(), self.table.width);
            return Err(format!(
                "the row has {count} cells, but the plan {width}; give each column its `index`"
            ));
        }
        let mut spelling = self.spelling(self.table.delimiter);
        let item = self.table.align(&mut cells).and_then(|()| {
            self.table.read(&self.request, &mut spelling, &cells, &mut |column, mut datum| {
                row.decode(column, &mut datum)
            })
        });
        self.order = spelling.habits.local;
        spare::count_unreadable(self.request.source, spelling.unreadable);
        item.map(|item| if let Item::Row(time) = item { time.map(Time) } else { None })
            .map_err(Fault::message)
    }
}
