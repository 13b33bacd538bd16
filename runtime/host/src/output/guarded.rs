//! A row as a message has it: with the values of its outputs in place of what the plan has asked for.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Row;
use qsc_formats::{Datum, Encode, Field, FieldType, FieldWriter};

use super::{Guard, Guards};

#[derive(Clone, Copy)]
pub struct Guarded<T> {
    pub(super) row: T,
    pub(super) guards: &'static [Guard],
    /// As its setpoints have them. An output without one is safe.
    pub(super) asked: &'static [AtomicU64],
}

impl<T: Row> Guarded<T> {
    /// Its other columns are NULL.
    pub fn safe(guards: &Guards) -> Self {
        Self { guards: guards.outputs, ..Self::NULL }
    }
}

qsc_core::state!([T: Row] Guarded<T>: row);

impl<T: Row> Row for Guarded<T> {
    const NULL: Self = Self { row: T::NULL, guards: &[], asked: &[] };
}

struct Fields<'a, W> {
    writer: &'a mut W,
    /// Those that are left.
    guards: &'static [Guard],
    asked: &'static [AtomicU64],
    column: usize,
}

impl<W: FieldWriter> FieldWriter for Fields<'_, W> {
    fn write<F: Field>(&mut self, field: F) {
        self.column += 1;
        let Some(guard) = self.guards.first().filter(|guard| guard.column + 1 == self.column) else {
            return self.writer.write(field);
        };
        self.guards = &self.guards[1..];
        let value = guard
            .value(self.asked.split_off_first().map_or(f64::NAN, |bits| f64::from_bits(bits.load(Relaxed))));
        self.writer.write(match F::TYPE {
            // An `i64` may have more digits than its setpoint.
            _ if field.to_sample() == value => field,
            FieldType::Integer(_) => F::of(Datum::Integer(value as i64)),
            FieldType::Bool => F::of(Datum::Bool(value != 0.0)),
            _ => F::of(Datum::Float(value)),
        });
    }
}

impl<T: Encode> Encode for Guarded<T> {
    fn encode(&self, writer: &mut impl FieldWriter) {
        self.row.encode(&mut Fields { writer, guards: self.guards, asked: self.asked, column: 0 });
    }
}
