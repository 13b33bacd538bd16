//! The results of a sink, as NumPy reads an array of records.

use qsc_core::Tuple;

use crate::binary::pack;
use crate::{Encode, Field, FieldType, FieldWriter, Layout, Schema};

/// Binary records, in which a byte after each integer is 0 if it is NULL. So an integer can have any value.
pub struct Records;

struct Fields<'a>(&'a mut Vec<u8>);

impl FieldWriter for Fields<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        pack::<false, F>(field, self.0);
        if let FieldType::Integer(_) = F::TYPE {
            self.0.push((!field.is_null()).into());
        }
    }
}

impl Layout for Records {
    fn header(_schema: Schema, _bytes: &mut Vec<u8>) {}

    #[inline]
    fn row<T: Encode>(_schema: Schema, tuple: &Tuple<T>, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&tuple.time.0.to_le_bytes());
        tuple.row.encode(&mut Fields(bytes));
    }
}
