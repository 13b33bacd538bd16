//! The functions of the runtime's `sql` module, and the readings of accumulators.

use super::soft::*;
use super::{Count, comparing, copying, is_null, rare, usual};
use crate::expr::{Expr, Kind};
use crate::plan::Type;

/// To reduce an angle above 1.6 million, as that of a tone of 50 Hz after an hour and a half.
pub(super) const FAR_ANGLE: f64 = 11_500.0;
pub(super) const LOG10: f64 = 2600.0;
const POWER: f64 = 6000.0;

/// Whether all its values fit 32 bits, which the processor divides itself.
fn is_short(value: &Expr) -> bool {
    match &value.kind {
        &Kind::Int(constant) => i32::try_from(constant).is_ok(),
        Kind::Cast(inner) => value.ty < Type::I64 || inner.ty < Type::I64,
        _ => value.ty < Type::I64,
    }
}

/// A call without its arguments. `None` if the function is not listed here.
pub fn of_call(name: &str, arguments: &[Expr]) -> Option<Count> {
    let ty = arguments.first().map_or(Type::F64, |first| first.ty);
    let items = arguments.get(1).map_or(1, |list| list.parts().len().max(1)) as f64;
    let dividing = usual(110.0) + rare(if arguments.iter().all(is_short) { 0.0 } else { DIVIDE_64 - 80.0 });
    let searching = (items.log2() + 2.0) * (COMPARE + 14.0);
    let interpolating = searching + IS_NAN + COMPARE + 4.0 * ADD + MULTIPLY + DIVIDE + 30.0;
    Some(match (name, ty) {
        ("pair", _) => Count::ZERO,
        ("not", _) => usual(5.0),
        ("is_null", _) => usual(is_null(ty) + 2.0),
        ("is_distinct", _) => usual(comparing(ty) + 2.0 * is_null(ty) + 6.0),
        ("within", _) => usual(2.0 * comparing(ty) + 12.0),
        ("clamp", _) => usual(3.0 * comparing(ty) + copying(ty)),
        ("least" | "greatest" | "null_if", _) => usual(comparing(ty) + copying(ty)),
        ("coalesce", _) => usual(is_null(ty) + copying(ty) + 2.0),
        ("abs", Type::F32 | Type::F64) => usual(2.0),
        ("abs", _) => usual(16.0) + rare(OMISSION),
        ("sign", _) => usual(FROM_INTEGER + IS_NAN + 2.0 * COMPARE + 8.0),
        ("div", Type::F32) => usual(DIVIDE_F32 + 8.0),
        ("div", Type::F64) => usual(DIVIDE + COMPARE + 4.0),
        ("div", _) => dividing + rare(OMISSION),
        // It takes a step for each 32 bits by which the exponents differ.
        ("rem", Type::F32 | Type::F64) => usual(320.0) + rare(5900.0),
        ("rem", _) => dividing,
        ("floored_rem", _) => usual(DIVIDE + COMPARE + 60.0 + MULTIPLY + ADD),
        ("bit_and" | "bit_or" | "bit_xor", _) => usual(10.0),
        ("shift_right", _) => usual(26.0),
        ("shift_left", _) => usual(90.0) + rare(OMISSION),
        ("bits", _) => usual(56.0),
        ("round_integer", _) => usual(300.0) + rare(5000.0),
        ("round", _) => usual(match arguments.get(1).map(|digits| &digits.kind) {
            Some(Kind::Int(0)) => 170.0,
            _ => POWER + 240.0 + MULTIPLY + DIVIDE + FROM_INTEGER,
        }),
        ("floor" | "ceil" | "trunc", _) => usual(60.0),
        ("is_finite" | "is_infinite", _) => usual(IS_NAN + IS_FINITE + 6.0),
        ("settled", _) => usual(2.0 * IS_NAN + IS_FINITE + FLUSH) + rare(OVERFLOW),
        ("noise", _) => usual(200.0),
        ("margin" | "certain", _) => usual(IS_NAN + 16.0),
        ("holds", _) => usual(IS_NAN + 6.0),
        ("both" | "either", _) => usual(2.0 * IS_NAN + 36.0),
        ("poly", _) => usual(IS_NAN + (items - 1.0) * (MULTIPLY + ADD) + 10.0),
        ("interp", _) => usual(searching) + rare(interpolating - searching),
        ("checked_interp", _) => usual(searching + items * (COMPARE + 8.0)) + rare(interpolating - searching),
        ("sqrt", _) => usual(SQRT),
        ("sqrt_f32", _) => usual(130.0),
        ("cbrt", _) => usual(3050.0),
        ("hypot", _) => usual(2400.0),
        // These have a quick way for some arguments, which may be all that a calibration has.
        ("exp" | "ln" | "atan" | "acos", _) => rare(2150.0),
        ("log2" | "asin" | "atan2" | "cosh", _) => rare(2500.0),
        ("log10", _) => rare(LOG10),
        ("sinh" | "tanh" | "asinh" | "acosh" | "atanh", _) => rare(2950.0),
        ("spl", _) => rare(LOG10 + 3.0 * MULTIPLY),
        ("log", _) => rare(2.0 * LOG10 + DIVIDE + COMPARE),
        ("pow", _) => rare(POWER),
        ("sin" | "cos", _) => rare(3000.0 + FAR_ANGLE),
        ("tan" | "cot", _) => rare(4400.0 + FAR_ANGLE),
        ("tgamma", _) => rare(15_500.0),
        ("lgamma", _) => rare(8000.0),
        ("rtd", _) => rare(3200.0),
        ("thermocouple_b" | "thermocouple_j" | "thermocouple_r" | "thermocouple_s", _) => {
            usual(14_000.0) + rare(4500.0)
        }
        ("thermocouple_n", _) => usual(17_000.0) + rare(4500.0),
        ("thermocouple_e" | "thermocouple_t", _) => usual(18_000.0) + rare(10_000.0),
        ("thermocouple_k", _) => usual(25_000.0) + rare(8000.0),
        _ => return None,
    })
}

/// To shift the sums of so many powers to another pivot.
pub fn shifting(order: usize) -> f64 {
    (order * (order + 1) / 2) as f64 * (MULTIPLY + ADD) + FROM_INTEGER + 10.0 * order as f64
}

/// A method of an accumulator. One that is not listed counts as the slowest.
pub(super) fn of_reading(method: &str, ty: Type) -> f64 {
    let mean = FROM_INTEGER + DIVIDE;
    match method {
        "started" | "complete" => 3.0,
        // Only that of a time average divides.
        "value" if ty == Type::F64 => DIVIDE,
        "value" => copying(ty) + 30.0 + OMISSION,
        "mean" => mean + ADD + 2.0 * WIDEN,
        "duration" | "turn_rate" => SECONDS + LONG_SECONDS + mean,
        "slope" => COMPARE + IS_FINITE + DIVIDE,
        "corr" => 2.0 * SQRT + MULTIPLY + 3.0 * COMPARE + IS_FINITE + DIVIDE,
        "variance" | "held_variance" | "stddev" | "held_stddev" => 2.0 * mean + shifting(2) + COMPARE + SQRT,
        _ => 3.0 * mean + shifting(4) + 2.0 * (DIVIDE + SQRT + MULTIPLY + ADD) + COMPARE,
    }
}
