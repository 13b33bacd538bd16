//! SQL's operators on values that may be NULL.
//!
//! A float's NULL is NaN, so `+`, `-` and `*` of floats need no help. Integers and booleans are
//! `Option`s. What has no value, such as a division by zero, is NULL.

use crate::Text;
pub use crate::checked::*;
pub use crate::curves::{checked_interp, interp, poly};
pub use crate::margin::{both, certain, either, holds, margin};
pub use crate::thermometers::*;

pub use libm::{
    acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, cos, cosh, exp, lgamma, sin, sinh, sqrt, tan, tanh,
    tgamma,
};

pub use libm::sqrtf as sqrt_f32;

pub type Bool = Option<bool>;

/// A column's or an expression's type. Values that are not NULL compare as SQL compares them.
pub trait Value: Copy + PartialOrd {
    const NULL: Self;
    fn is_null(self) -> bool;
}

impl<T: Copy + PartialOrd> Value for Option<T> {
    const NULL: Self = None;
    #[inline]
    fn is_null(self) -> bool {
        self.is_none()
    }
}

impl<const N: usize> Value for Text<N> {
    const NULL: Self = Text::NULL;
    #[inline]
    fn is_null(self) -> bool {
        self.is_empty()
    }
}

macro_rules! comparisons {
    ($($name:ident $operator:tt),*) => {$(
        #[inline]
        pub fn $name<V: Value>(a: V, b: V) -> Bool {
            (!a.is_null() && !b.is_null()).then_some(a $operator b)
        }
    )*};
}
comparisons!(eq ==, ne !=, lt <, le <=, gt >, ge >=);

/// NULL also if the limits are the wrong way round.
#[inline]
pub fn clamp<V: Value>(value: V, low: V, high: V) -> V {
    match le(low, high) {
        Some(true) if lt(value, low) == Some(true) => low,
        Some(true) if gt(value, high) == Some(true) => high,
        Some(true) => value,
        _ => V::NULL,
    }
}

/// A field of the two's complement, without a sign.
#[inline]
pub fn bits(value: Option<i64>, start: Option<i64>, length: Option<i64>) -> Option<i64> {
    let (value, start, length) = (value?, start?, length?);
    ((1..64).contains(&length) && (0..=64 - length).contains(&start))
        .then(|| (value >> start) & (i64::MAX >> (63 - length)))
}

/// The level of a mean square of sound pressure above 20 µPa.
#[inline]
pub(crate) fn decibels(square: f64) -> f64 {
    10.0 * log10(square * 2.5e9)
}

#[inline]
pub fn spl(pascals: f64) -> f64 {
    decibels(pascals * pascals)
}

#[inline]
pub fn is_null<V: Value>(value: V) -> Bool {
    Some(value.is_null())
}

#[inline]
pub fn is_distinct<V: Value>(a: V, b: V) -> Bool {
    ne(a, b).or(Some(a.is_null() != b.is_null()))
}

#[inline]
pub fn is_true(value: Bool) -> bool {
    value == Some(true)
}

/// The arguments of an aggregate that has two.
#[inline]
pub fn pair<A, B>(first: A, second: B) -> (A, B) {
    (first, second)
}

/// `None` for NULL.
#[inline]
pub fn known<V: Value>(value: V) -> Option<V> {
    (!value.is_null()).then_some(value)
}

/// `BETWEEN`.
#[inline]
pub fn within<V: Value>(value: V, low: V, high: V) -> Bool {
    and(ge(value, low), le(value, high))
}

#[inline]
pub fn is_in<V: Value>(value: V, list: &[V]) -> Bool {
    list.iter().map(|&item| eq(value, item)).reduce(or).unwrap_or(Some(false))
}

#[inline]
pub fn null_if<V: Value>(a: V, b: V) -> V {
    if is_true(eq(a, b)) { V::NULL } else { a }
}

#[inline]
pub fn not(a: Bool) -> Bool {
    a.map(|a| !a)
}

#[inline]
pub fn and(a: Bool, b: Bool) -> Bool {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

#[inline]
pub fn or(a: Bool, b: Bool) -> Bool {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

#[inline]
pub fn coalesce<V: Value>(a: V, b: V) -> V {
    if a.is_null() { b } else { a }
}

/// Skips NULL. Of equal values, such as 0 and −0, it gives the first.
#[inline]
pub fn least<V: Value>(a: V, b: V) -> V {
    if a.is_null() || (b < a && !b.is_null()) { b } else { a }
}

/// Skips NULL. Of equal values, it gives the first.
#[inline]
pub fn greatest<V: Value>(a: V, b: V) -> V {
    if a.is_null() || (b > a && !b.is_null()) { b } else { a }
}

/// `random()` in a plant: the same for one `key` and instant.
#[inline]
pub fn noise(key: Option<i64>, seconds: f64) -> f64 {
    crate::random::uniform(key.unwrap_or(0) as u64, seconds.to_bits())
}

/// What integers and floats both have.
pub trait Number: Value {
    fn to_f64(self) -> f64;
    fn to_f32(self) -> f32;
    /// A float goes to the nearest integer, and a tie to the even one.
    fn to_i64(self) -> Option<i64>;
    fn remainder(self, divisor: Self) -> Self;
}

/// `f32` or `f64`.
pub trait Float {
    fn quotient(self, divisor: Self) -> Self;
    fn magnitude(self) -> Self;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Value for $float {
            const NULL: Self = <$float>::NAN;
            #[inline]
            fn is_null(self) -> bool {
                self.is_nan()
            }
        }

        impl Number for $float {
            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline]
            fn to_f32(self) -> f32 {
                let narrow = self as f32;
                if narrow.is_infinite() && self.is_finite() { f32::NAN } else { narrow }
            }
            #[inline]
            fn to_i64(self) -> Option<i64> {
                let whole = libm::rint(self.into());
                (i64::MIN as f64..-(i64::MIN as f64)).contains(&whole).then_some(whole as i64)
            }
            #[inline]
            fn remainder(self, divisor: Self) -> Self {
                libm::fmod(self.into(), divisor.into()) as Self
            }
        }

        impl Float for $float {
            #[inline]
            fn quotient(self, divisor: Self) -> Self {
                if divisor == 0.0 { Self::NAN } else { self / divisor }
            }
            #[inline]
            fn magnitude(self) -> Self {
                self.abs()
            }
        }
    )*};
}
floats!(f32, f64);

/// `i16`, `i32` or `i64`.
pub trait Integer: Copy + PartialOrd + Into<i64> + TryFrom<i64> {}
impl Integer for i16 {}
impl Integer for i32 {}
impl Integer for i64 {}

/// For a result that is no larger than its operands.
#[inline]
fn combined<I: Integer>(
    a: Option<I>,
    b: Option<I>,
    compute: impl FnOnce(i64, i64) -> Option<i64>,
) -> Option<I> {
    compute(a?.into(), b?.into())?.try_into().ok()
}

impl<I: Integer> Number for Option<I> {
    #[inline]
    fn to_f64(self) -> f64 {
        self.map_or(f64::NAN, |value| value.into() as f64)
    }
    #[inline]
    fn to_f32(self) -> f32 {
        self.map_or(f32::NAN, |value| value.into() as f32)
    }
    #[inline]
    fn to_i64(self) -> Option<i64> {
        self.map(Into::into)
    }
    #[inline]
    fn remainder(self, divisor: Self) -> Self {
        combined(self, divisor, |a, b| (b != 0).then(|| a.wrapping_rem(b)))
    }
}

macro_rules! integer_operators {
    ($($name:ident $compute:expr),* $(,)?) => {$(
        #[inline]
        pub fn $name<I: Integer>(a: Option<I>, b: Option<I>) -> Option<I> {
            combined(a, b, $compute)
        }
    )*};
}
integer_operators! {
    bit_and |a, b| Some(a & b),
    bit_or |a, b| Some(a | b),
    bit_xor |a, b| Some(a ^ b),
    shift_right |a, b| Some(if (0..64).contains(&b) { a >> b } else { 0 }),
}

#[inline]
pub fn div<F: Float>(a: F, b: F) -> F {
    a.quotient(b)
}

#[inline]
pub fn rem<N: Number>(a: N, b: N) -> N {
    a.remainder(b)
}

#[inline]
pub fn abs<F: Float>(value: F) -> F {
    value.magnitude()
}

#[inline]
pub fn sign<N: Number>(value: N) -> Option<i16> {
    let value = value.to_f64();
    (!value.is_nan()).then_some(i16::from(value > 0.0) - i16::from(value < 0.0))
}

#[inline]
pub fn to_f64<N: Number>(value: N) -> f64 {
    value.to_f64()
}

#[inline]
pub fn to_f32<N: Number>(value: N) -> f32 {
    value.to_f32()
}

#[inline]
pub fn to_int<I: Integer>(value: impl Number) -> Option<I> {
    value.to_i64()?.try_into().ok()
}

#[inline]
pub fn to_bool<N: Number>(value: N) -> Bool {
    ne(value.to_f64(), 0.0)
}

#[inline]
pub fn from_bool(value: Bool) -> Option<i16> {
    value.map(i16::from)
}

/// Unlike C's, NULL for any NULL argument.
#[inline]
pub fn pow(base: f64, exponent: f64) -> f64 {
    if base.is_nan() || exponent.is_nan() { f64::NAN } else { libm::pow(base, exponent) }
}

/// Unlike C's, NULL for any NULL argument.
#[inline]
pub fn hypot(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { libm::hypot(a, b) }
}

macro_rules! logarithms {
    ($($name:ident $compute:path),*) => {$(
        /// NULL for 0, which has no logarithm.
        #[inline]
        pub fn $name(value: f64) -> f64 {
            if value > 0.0 { $compute(value) } else { f64::NAN }
        }
    )*};
}
logarithms!(ln libm::log, log2 libm::log2, log10 libm::log10);

#[inline]
pub fn log(base: f64, value: f64) -> f64 {
    div(log10(value), log10(base))
}

#[inline]
pub fn cot(angle: f64) -> f64 {
    div(1.0, tan(angle))
}

/// The remainder that has the sign of the divisor.
#[inline]
pub fn floored_rem(a: f64, b: f64) -> f64 {
    a - b * floor(div(a, b))
}

#[inline]
pub fn is_infinite(value: f64) -> Bool {
    (!value.is_nan()).then_some(value.is_infinite())
}

#[inline]
pub fn is_finite(value: f64) -> Bool {
    not(is_infinite(value))
}

pub use libm::{ceil, floor, trunc};

/// To `digits` decimal places, which may be negative; a tie goes away from zero.
#[inline]
pub fn round(value: f64, digits: Option<i64>) -> f64 {
    let Some(digits) = digits else { return f64::NAN };
    if digits == 0 {
        return libm::round(value);
    }
    let scale = libm::pow(10.0, digits.unsigned_abs() as f64);
    let rounded =
        if digits > 0 { libm::round(value * scale) / scale } else { libm::round(value / scale) * scale };
    match (rounded.is_finite(), digits > 0 || !value.is_finite()) {
        (true, _) => rounded,
        (false, true) => value,
        (false, false) => 0.0,
    }
}

/// The value `fraction` of the way from `a` to `b`.
#[inline]
pub fn between<N: Number>(a: N, b: N, fraction: f64) -> f64 {
    a.to_f64() + (b.to_f64() - a.to_f64()) * fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_no_value_is_null() {
        assert_eq!((rem(Some(1), Some(0)), rem(Some(i64::MIN), Some(-1))), (None, Some(0)));
        assert!(div(1.0_f64, -0.0).is_nan() && pow(f64::NAN, 0.0).is_nan() && to_f32(1e300).is_nan());
        assert_eq!([9.3e18, f64::INFINITY, f64::NAN].map(to_int::<i64>), [None; 3]);
    }

    #[test]
    fn logic_has_three_values() {
        let all = [Some(false), None, Some(true)];
        for (i, a) in all.into_iter().enumerate() {
            for (j, b) in all.into_iter().enumerate() {
                assert_eq!((and(a, b), or(a, b)), (all[i.min(j)], all[i.max(j)]));
                assert_eq!(is_distinct(a, b), Some(i != j));
            }
        }
    }

    #[test]
    fn extremes_skip_null_wherever_it_falls() {
        assert_eq!((least(None, Some(2)), least(Some(2), None)), (Some(2), Some(2)));
        assert_eq!((greatest(f64::NAN, -1.0), greatest(-1.0, f64::NAN)), (-1.0, -1.0));
    }

    #[test]
    fn casts_round_to_even_and_round_rounds_away() {
        assert_eq!([2.5, 3.5, -2.5].map(to_int::<i32>), [Some(2), Some(4), Some(-2)]);
        assert_eq!((round(2.5, Some(0)), round(1234.5, Some(-2)), round(1.5, Some(400))), (3.0, 1200.0, 1.5));
    }
}
