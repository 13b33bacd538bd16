//! Floats as integers in the same order, which compare without a branch. −0 comes before 0, so no result depends on
//! which of two equal values is picked.

/// It is its own inverse.
#[inline]
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline]
pub fn key_of(value: f64) -> i64 {
    flipped(value.to_bits() as i64)
}

#[inline]
pub fn value_of(key: i64) -> f64 {
    f64::from_bits(flipped(key) as u64)
}
