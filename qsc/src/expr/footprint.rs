//! The bytes of code that an expression becomes on a Cortex-M4F, and what it links from libraries.
//!
//! The figures lie above what Rust 1.95 makes. The system test `footprint` holds them to that.

use std::collections::BTreeSet;

use super::{Expr, Filter, Instrument, Kind, Stateful};
use crate::plan::Type;

/// Code that all its callers share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Routine {
    name: &'static str,
    pub code: u64,
    /// With what it calls.
    pub stack: u64,
}

const fn routine(name: &'static str, code: u64, stack: u64) -> Routine {
    Routine { name, code, stack }
}

const ANGLES: Routine = routine("the reduction of angles, with the kernels of sin and cos", 10_000, 1200);
const TAN: Routine = routine("tan", 2200, 1200);
const EXP: Routine = routine("exp", 1400, 130);
const EXPM1: Routine = routine("expm1", 1800, 150);
const LN: Routine = routine("log", 1200, 130);
const LOG1P: Routine = routine("log1p", 1400, 130);
const LOG10: Routine = routine("log10", 1500, 150);
const POW: Routine = routine("pow", 4200, 200);
const SQRT: Routine = routine("sqrt", 1100, 100);
const ATAN: Routine = routine("atan", 1400, 130);
const FMOD: Routine = routine("fmod", 3500, 500);
const FMA: Routine = routine("fma", 2200, 400);
const ITS_90: Routine = routine("the polynomials of thermocouples", 5000, 450);

/// The code of a call in its place, and the routines that it needs.
fn of_call(name: &str, ty: Type) -> (u64, &'static [Routine]) {
    match name {
        "sin" | "cos" => (700, &[ANGLES]),
        "tan" | "cot" => (500, &[ANGLES, TAN]),
        "exp" => (60, &[EXP]),
        "ln" => (80, &[LN]),
        "log2" => (1500, &[]),
        "log10" | "log" | "spl" => (200, &[LOG10]),
        "pow" => (100, &[POW]),
        "round" => (700, &[POW]),
        "sqrt" => (40, &[SQRT]),
        "sqrt_f32" => (300, &[SQRT]),
        "cbrt" => (2500, &[FMA]),
        "hypot" | "rtd" => (1200, &[SQRT]),
        "asin" | "acos" => (2000, &[SQRT]),
        "atan" => (40, &[ATAN]),
        "atan2" => (800, &[ATAN]),
        "sinh" | "cosh" | "tanh" => (700, &[EXP, EXPM1]),
        "asinh" | "acosh" | "atanh" => (700, &[LN, LOG1P, SQRT]),
        "tgamma" | "lgamma" => (5000, &[ANGLES, EXP, LN, POW]),
        "rem" if ty.is_float() => (100, &[FMOD]),
        "floor" | "ceil" | "trunc" | "floored_rem" | "settled" | "noise" => (300, &[]),
        "interp" | "checked_interp" | "round_integer" => (900, &[]),
        _ if name.starts_with("thermocouple") => (1500, &[ITS_90, EXP]),
        _ if ty.is_integer() => (260, &[]),
        _ if ty == Type::F32 => (50, &[]),
        _ => (130, &[]),
    }
}

/// The same for a function that remembers, with its coefficients and what starts it again after a gap.
fn of_stateful(stateful: &Stateful, ty: Type) -> (u64, &'static [Routine]) {
    let count = |items: usize, each: u64| items as u64 * each;
    match stateful {
        Stateful::Filter(Filter { timing: Some(timing), .. }) => {
            (2000 + count(timing.modes.len(), 900), &[ANGLES, EXP])
        }
        Stateful::Filter(filter) => {
            (400 + count(filter.sections.len(), if filter.is_single { 300 } else { 700 }), &[])
        }
        Stateful::Instrument(Instrument::Fir { taps, .. }) => {
            (1200 + count(taps.len(), ty.layout().0) + count(taps.len().min(96), 60), &[])
        }
        Stateful::Instrument(Instrument::Weighting { .. }) => (2600, &[]),
        Stateful::Instrument(_) => (900, &[LOG10]),
        Stateful::Lti(system) => (2000 + count((1 + system.denominator.len()).pow(2), 120), &[]),
        Stateful::Delay { .. }
        | Stateful::Travel { .. }
        | Stateful::Since { .. }
        | Stateful::Until { .. } => (3000, &[]),
        Stateful::MovingMedian(_) | Stateful::Tacho | Stateful::Pid { .. } => (3000, &[]),
        Stateful::Interval | Stateful::Derivative | Stateful::Integral | Stateful::Slew => (1000, &[]),
        Stateful::Previous
        | Stateful::Held
        | Stateful::Changed
        | Stateful::Edge { .. }
        | Stateful::Recall(_)
        | Stateful::Recurrence { .. } => (150, &[]),
    }
}

/// What some expressions take.
#[derive(Clone, Debug, Default)]
pub struct Formulas {
    pub code: u64,
    /// The stack of their intermediate values, as if no two shared a place.
    pub variables: u64,
    pub routines: BTreeSet<Routine>,
}

impl Formulas {
    pub fn add(&mut self, expr: &Expr) {
        for part in expr.walk() {
            let ty = part.parts().first().map_or(part.ty, |first| first.ty);
            let (code, routines): (u64, &[Routine]) = match &part.kind {
                Kind::Call(function, _) => of_call(function.name, ty),
                Kind::Stateful(stateful, _) => of_stateful(stateful, ty),
                // Only the build can tell.
                Kind::User(..) => (500, &const { [routine("the user's functions", 2000, 256)] }),
                Kind::Reading(_, "value" | "mean" | "started" | "complete") => (120, &[]),
                Kind::Reading(..) | Kind::Spectral(..) => (1200, &[SQRT]),
                Kind::Time | Kind::Random(_) => (200, &[]),
                Kind::Cast(_) if part.is_checked() => (350, &[]),
                Kind::Binary(..) | Kind::Negate(_) if part.is_checked() => (220, &[]),
                Kind::In(parts) | Kind::List(parts) => (70 * parts.len() as u64, &[]),
                Kind::Case(branches, _) => (30 * branches.len() as u64, &[]),
                Kind::Binary(..) | Kind::Cast(_) if ty != Type::F32 || part.ty == Type::F64 => (50, &[]),
                _ => (16, &[]),
            };
            let text = if let Type::Text(length) = part.ty { length as u64 } else { 0 };
            self.code += code + if text > 0 { 100 + text } else { 0 };
            self.variables += text + if part.parts().is_empty() { 2 } else { 8 };
            // Unrolled sections keep their states and coefficients there.
            self.variables += match part.as_stateful() {
                Some(Stateful::Filter(filter)) => {
                    100 + filter.sections.len() as u64 * if filter.is_single { 30 } else { 100 }
                }
                Some(_) => 200,
                None => 0,
            };
            self.routines.extend(routines);
        }
    }
}
