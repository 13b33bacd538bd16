//! Writing CSV.

use super::super::{Encode, Field, FieldWriter, Layout, timestamp};
use super::Csv;
use crate::Tuple;
use crate::host::SinkPlan;

/// Text in a cell. What a spreadsheet would run as a formula gets a leading apostrophe.
fn push_text(text: &mut Vec<u8>, cell: &[u8]) {
    let needs_quotes = cell.iter().any(|byte| b",;\t\"\r\n".contains(byte));
    if needs_quotes {
        text.push(b'"');
    }
    if cell.first().is_some_and(|byte| b"=+-@\t\r".contains(byte)) {
        text.push(b'\'');
    }
    for &byte in cell {
        if byte == b'"' {
            text.push(b'"');
        }
        text.push(byte);
    }
    if needs_quotes {
        text.push(b'"');
    }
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
            Some(cell) => push_text(self.0, cell.as_bytes()),
            None => field.spell(self.0),
        }
    }
}

impl Layout for Csv {
    fn header(plan: &SinkPlan, text: &mut Vec<u8>) {
        text.extend_from_slice(b"time");
        for name in plan.columns {
            text.push(b',');
            push_text(text, name.as_bytes());
        }
        text.push(b'\n');
    }

    #[inline]
    fn row<T: Encode>(plan: &SinkPlan, tuple: &Tuple<T>, text: &mut Vec<u8>) {
        timestamp::push_time(text, tuple.time, plan.epoch);
        tuple.row.encode(&mut Cells(text));
        text.push(b'\n');
    }
}
