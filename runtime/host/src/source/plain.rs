//! Finds out in one pass that tuples have nothing to be counted: no marker, no NULL and no infinity.
//!
//! Other tuples then take longer than these, so it is only for turns whose cost is not measured.

use qsc_core::{Kind, Tuple};
use qsc_formats::{Encode, Field, FieldType, FieldWriter};

struct IsPlain(bool);

impl FieldWriter for IsPlain {
    #[inline(always)]
    fn write<F: Field>(&mut self, field: F) {
        let is_float = matches!(F::TYPE, FieldType::F32 | FieldType::F64);
        self.0 &= if is_float { field.to_sample().abs() < f64::INFINITY } else { !field.is_null() };
    }
}

#[inline]
pub fn are_plain<T: Encode>(tuples: &[Tuple<T>]) -> bool {
    tuples.iter().all(|tuple| {
        let mut is_plain = IsPlain(tuple.kind == Kind::Data);
        tuple.row.encode(&mut is_plain);
        is_plain.0
    })
}

#[cfg(test)]
mod tests {
    use qsc_core::Time;

    use super::*;

    #[test]
    fn one_odd_tuple_is_enough() {
        let tuple = |value| Tuple::new(Time(0), [0.0, value]);
        let plain = tuple(f32::MAX);
        assert!(are_plain(&[plain; 3]));
        let markers = [Kind::Gap, Kind::Bridged].map(|kind| Tuple { kind, ..plain });
        for odd in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(tuple).into_iter().chain(markers) {
            assert!(!are_plain(&[plain, odd, plain]), "{odd:?}");
        }
    }
}
