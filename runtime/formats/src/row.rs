//! Between the formats, which know no row types, and generated rows, which only list their fields.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Row, State, Tape};

use crate::{Datum, Field, FieldType, Place, Wanted};

/// A row that a source can read.
pub trait Decode: Row {
    /// Whether its source has `retain`. Only then does the executable have the code to play a history.
    const IS_RETAINED: bool = false;
    /// The same for a plant that can compute it.
    const HAS_PLANT: bool = false;

    /// Lets `reader` fill the field of column number `column`.
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader);

    /// The row `fraction` of the way to `next`: continuous columns on a line, the others as they
    /// are between tuples. Only a source with `max_gap` needs it.
    fn between(&self, _next: &Self, _fraction: f64) -> Self {
        *self
    }
}

pub trait FieldReader {
    fn read<F: Field>(&mut self, field: &mut F);
    /// Passes over a column that the row does not carry.
    #[inline]
    fn skip<F: Field>(&mut self) {}
    /// For a column that only a recording needs.
    #[inline]
    fn spare<F: Field>(&mut self, field: &mut F) {
        if READS_SPARE.load(Relaxed) { self.read(field) } else { self.skip::<F>() }
    }
}

/// A row that a sink can write.
pub trait Encode: Row {
    /// Whether a hole among such rows takes a gap marker. Among events, that would pass for one of them.
    const HAS_GAPS: bool = true;

    /// Gives `writer` each field, in the plan's order.
    fn encode(&self, writer: &mut impl FieldWriter);
}

pub trait FieldWriter {
    fn write<F: Field>(&mut self, field: F);
    /// Stands for a column of a source that the row does not carry.
    #[inline]
    fn skip(&mut self) {}
    /// For one that only a recording needs.
    #[inline]
    fn spare<F: Field>(&mut self, _field: F) {
        self.skip();
    }
}

/// Whether this run records, and so reads the columns of a source that no sink needs.
static READS_SPARE: AtomicBool = AtomicBool::new(false);

/// It comes before any source is opened. No cell of such a column is ever a fault, so it changes no result.
pub fn read_spare_columns() {
    READS_SPARE.store(true, Relaxed);
}

#[cfg(feature = "channels")]
pub fn reads_spare_columns() -> bool {
    READS_SPARE.load(Relaxed)
}

/// Hands the field of such a column over. It is NULL to the next executable unless it was read.
#[inline]
pub fn pass_spare<F: Field + State>(field: &mut F, tape: &mut Tape) {
    if READS_SPARE.load(Relaxed) { field.pass(tape) } else { tape.blank(F::NULL) }
}

impl FieldReader for FieldType {
    fn read<F: Field>(&mut self, _field: &mut F) {
        *self = F::TYPE;
    }

    fn skip<F: Field>(&mut self) {
        *self = F::TYPE;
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

/// The type of each field that is written.
impl FieldWriter for Vec<FieldType> {
    fn write<F: Field>(&mut self, _field: F) {
        self.push(F::TYPE);
    }
}

impl Wanted {
    /// The column number `index` of the rows `T`.
    pub fn of<T: Decode>(index: usize, name: &'static str, place: Place, is_read: bool) -> Self {
        let (mut row, mut kind, mut is_filled) = (T::NULL, FieldType::Bool, IsFilled(false));
        row.decode(index, &mut kind);
        row.decode(index, &mut is_filled);
        Self { name, place, kind, is_read, is_spare: is_filled.0 && !is_read }
    }
}
