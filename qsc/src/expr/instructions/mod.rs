//! The most instructions that an expression takes on a Cortex-M4F, whose FPU has only f32.
//!
//! The system test `instructions` holds these against an emulator's counts, at each function's worst arguments.

mod calls;
mod count;
mod stateful;

pub use calls::{of_call, shifting};
pub use count::{Count, rare, soft, usual};
pub use stateful::PULSES;

use super::{BinaryOp, Expr, Kind, Stateful};
use crate::plan::Type;
use soft::*;

/// Assumed for a function of the user's, until it is measured.
pub const USER_INSTRUCTIONS: f64 = 5000.0;

/// To load a value, or to store one.
pub fn copying(ty: Type) -> f64 {
    match ty {
        Type::F32 | Type::Bool => 2.0,
        Type::F64 | Type::I16 | Type::I32 => 3.0,
        Type::I64 => 5.0,
        Type::Text(length) => 16.0 + 1.5 * length as f64,
    }
}

pub fn is_null(ty: Type) -> f64 {
    if ty == Type::F64 { IS_NAN } else { 4.0 }
}

/// To compare two values, of which either may be NULL.
pub fn comparing(ty: Type) -> f64 {
    match ty {
        Type::F64 => 2.0 * IS_NAN + COMPARE + 4.0,
        Type::Text(length) => 30.0 + 8.0 * length as f64,
        Type::F32 | Type::I16 | Type::I32 | Type::I64 | Type::Bool => 16.0,
    }
}

fn converting(whole: &Expr, from: Type) -> Count {
    match (from, whole.ty) {
        (_, Type::Text(_)) => usual(2.0 * copying(whole.ty)),
        (Type::F32, Type::F64) => usual(WIDEN),
        (Type::F64, Type::F32) => usual(NARROW + 20.0) + rare(OVERFLOW),
        (Type::F32 | Type::F64, Type::I16 | Type::I32 | Type::I64) => usual(520.0) + rare(OVERFLOW),
        (_, Type::Bool) => usual(FROM_INTEGER + comparing(Type::F64)),
        (Type::I16 | Type::I32 | Type::Bool, Type::F32) => usual(8.0),
        (_, Type::F32 | Type::F64) => usual(FROM_INTEGER + 4.0),
        _ if whole.is_checked() => usual(14.0) + rare(OMISSION + FROM_INTEGER),
        _ => usual(3.0),
    }
}

/// Whether it is arithmetic on literals that are floats, which the Rust compiler does.
fn is_folded(expr: &Expr) -> bool {
    let is_arithmetic = matches!(expr.kind, Kind::Float(_) | Kind::Binary(..) | Kind::Negate(_));
    is_arithmetic && expr.ty.is_float() && expr.parts().into_iter().all(is_folded)
}

/// `expr` without its parts.
fn of_operation(expr: &Expr) -> Count {
    use BinaryOp::*;
    match &expr.kind {
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Text(_) => usual(copying(expr.ty)),
        Kind::Column(_) | Kind::Entry(_) | Kind::Param(..) => usual(copying(expr.ty)),
        Kind::List(items) => usual(3.0 * items.len() as f64),
        // `computing` counts its conversion once.
        Kind::Time => usual(copying(expr.ty)),
        Kind::Random(_) => usual(200.0),
        Kind::Reading(_, method) => usual(calls::of_reading(method, expr.ty)),
        Kind::Stateful(call, arguments) => stateful::of_next(call, first_type(arguments, expr)),
        Kind::User(..) => usual(USER_INSTRUCTIONS),
        // No bare plan has a spectrum.
        Kind::Spectral(..) => Count::ZERO,
        Kind::Cast(inner) => converting(expr, inner.ty),
        Kind::Binary(And | Or, _) => usual(10.0),
        Kind::Binary(Equal | Unequal | Less | AtMost | Greater | AtLeast, sides) => {
            usual(comparing(sides[0].ty))
        }
        Kind::Negate(_) if expr.ty.is_float() => usual(2.0),
        Kind::Binary(Add | Subtract | Multiply, _) if expr.ty == Type::F32 => usual(2.0),
        Kind::Binary(Add | Subtract, _) if expr.ty == Type::F64 => usual(ADD),
        Kind::Binary(Multiply, _) if expr.ty == Type::F64 => usual(MULTIPLY),
        Kind::Binary(Multiply, _) => usual(64.0) + rare(OMISSION),
        Kind::Binary(Add | Subtract, _) | Kind::Negate(_) => usual(16.0) + rare(OMISSION),
        // `Expr::call` asserts that each is listed. One that is not keeps its plan from being admitted.
        Kind::Call(function, arguments) => of_call(function.name, arguments).unwrap_or(rare(1e15)),
        Kind::In(parts) => usual((parts.len() - 1) as f64 * (comparing(parts[0].ty) + 12.0)),
        Kind::Case(branches, _) => usual(4.0 * branches.len() as f64),
    }
}

fn first_type(arguments: &[Expr], call: &Expr) -> Type {
    arguments.first().map_or(call.ty, |first| first.ty)
}

fn of_widened(expr: &Expr) -> Count {
    let parts = match &expr.kind {
        _ if is_folded(expr) => return usual(copying(expr.ty)),
        Kind::Case(branches, rest) => {
            let conditions: Count = branches.iter().map(|[condition, _]| of_widened(condition)).sum();
            let results = branches.iter().map(|[_, result]| of_widened(result));
            (conditions + results.fold(of_widened(rest), Count::or)).rarely()
        }
        Kind::Binary(BinaryOp::And | BinaryOp::Or, sides) => {
            of_widened(&sides[0]) + of_widened(&sides[1]).rarely()
        }
        _ => expr.parts().into_iter().map(of_widened).sum(),
    };
    parts + of_operation(expr)
}

/// To compute each of `exprs` for one tuple.
pub fn computing<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Count {
    let exprs = Vec::from_iter(exprs);
    let reads_time = exprs.iter().any(|expr| expr.contains(|kind| *kind == Kind::Time));
    let each = exprs.iter().map(|expr| of_widened(&expr.widened().cast(expr.ty)) + copying(expr.ty));
    each.sum::<Count>() + if reads_time { usual(SECONDS) + rare(LONG_SECONDS) } else { Count::ZERO }
}

/// What their functions that remember add for the first tuple, or the first after a gap.
pub fn starting<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Count {
    let of = |part: &Expr| match &part.kind {
        Kind::Stateful(call, arguments) => stateful::of_start(call, first_type(arguments, part)),
        _ => Count::ZERO,
    };
    exprs.into_iter().flat_map(Expr::walk).map(of).sum()
}

impl Stateful {
    /// For a tuple, where its arguments are f64s and are given.
    pub fn instructions(&self) -> Count {
        stateful::of_next(self, Type::F64)
    }
}
