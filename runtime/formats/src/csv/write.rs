//! Writing CSV.

use qsc_core::Tuple;

use crate::{Encode, Field, FieldWriter, Layout, Schema};

pub struct Csv;

/// Text in a cell.
pub fn push_cell(text: &mut Vec<u8>, cell: &[u8]) {
    qsc_core::spelling::push_cell(text, cell);
}

struct Cells<'a>(&'a mut Vec<u8>);

impl FieldWriter for Cells<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        self.0.push(b',');
        if field.is_null() {
            return;
        }
        match field.text() {
            Some(cell) => push_cell(self.0, cell.as_bytes()),
            None => field.spell(self.0),
        }
    }
}

impl Layout for Csv {
    fn header(schema: Schema, text: &mut Vec<u8>) {
        text.extend_from_slice(b"time");
        for name in schema.columns {
            text.push(b',');
            push_cell(text, name.as_bytes());
        }
        text.push(b'\n');
    }

    #[inline]
    fn row<T: Encode>(schema: Schema, tuple: &Tuple<T>, text: &mut Vec<u8>) {
        schema.epoch.push(text, tuple.time.0);
        tuple.row.encode(&mut Cells(text));
        text.push(b'\n');
    }
}
