//! The columns and conditions of `alarm` and `capture`.

use super::{Node, Op, Typed};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::{Binder, Column, Expr, Kind, Memory, Operator, Schema, Type};
use crate::plan::{Class, Debounce, OnNull, Shot, Sql};
use crate::units::Span;

#[derive(Clone, Debug)]
pub struct Alarm {
    /// `set` and `clear`.
    pub conditions: [Expr; 2],
    pub debounce: Debounce,
}

#[derive(Clone, Debug)]
pub struct Capture {
    /// Whether a tuple of the last input is an edge.
    pub edge: Expr,
    pub shot: Shot,
}

/// A function that is NULL at the first tuple, and makes `expr` so too.
fn null_at_first(expr: &Expr) -> Option<&'static str> {
    match &expr.kind {
        Kind::Memory(memory, _)
            if memory.history().is_some() || matches!(**memory, Memory::Previous | Memory::Derivative) =>
        {
            Some(memory.name())
        }
        Kind::Call(function, _)
            if ["coalesce", "is_null", "is_distinct", "least", "greatest"].contains(&function.name) =>
        {
            None
        }
        Kind::Memory(..) | Kind::Case(..) | Kind::Binary(Operator::And, _) => None,
        _ => expr.parts().into_iter().find_map(null_at_first),
    }
}

pub(super) fn alarm(
    binder: &mut Binder,
    input: &Node,
    (set, clear): (&Sql, Option<&Sql>),
    debounce: Debounce,
) -> Result<Typed> {
    let (at, set) = (&set.at, binder.condition(set)?);
    if let Some(name) =
        null_at_first(&set).filter(|_| debounce.on_null == OnNull::Set && debounce.set_after == Span::ZERO)
    {
        let warning = Diagnostic::warning(
            at,
            format!("`{name}` is NULL at the first tuple, which sets this alarm at every start"),
        );
        binder.warnings.push(
            warning.fix("add on_null = \"hold\" or a `set_after`, or give it a value with coalesce(…, 0)"),
        );
    }
    let clear =
        clear.map_or(Ok(Expr::call("not", 1, vec![set.clone()], Type::Bool)), |sql| binder.condition(sql))?;
    let schema = Schema(vec![Column::new("active", Type::Bool, Class::Step)]);
    Ok(Typed {
        op: Op::Alarm(Alarm { conditions: [set, clear], debounce }),
        schema,
        rate: input.rate,
        clock: None,
    })
}

/// What a `trigger` without `when` means: its one flag, also if that is set from the first tuple, or else each of its events.
fn implied_edge(trigger: &Node, at: &Place) -> Result<Expr> {
    let columns = trigger.schema.0.iter().enumerate();
    match columns.filter(|(_, column)| column.ty == Type::Bool).collect::<Vec<_>>()[..] {
        [(index, column)] => {
            let flag = Expr::column(index, column);
            let before = Memory::Previous.of(vec![flag.clone()], Type::Bool);
            let was_not = Expr::call(
                "is_distinct",
                2,
                vec![before, Expr::leaf(Kind::Bool(true), Type::Bool)],
                Type::Bool,
            );
            Ok(Expr::binary(Operator::And, [flag, was_not], Type::Bool))
        }
        [] if !trigger.schema.marks_gaps() => Ok(Expr::leaf(Kind::Bool(true), Type::Bool)),
        _ => Err(Diagnostic::error(at, format!("it is not clear what of `{}` triggers", trigger.name))
            .fix("add a condition on its columns, such as when = \"force > 120\"")),
    }
}

/// `binder` is over the last of `inputs`, which is the trigger.
pub(super) fn capture(
    binder: &mut Binder,
    inputs: &[&Node],
    when: Option<&Sql>,
    shot: Shot,
    at: &Place,
) -> Result<Typed> {
    let edge = match when {
        Some(sql) => Memory::Edge { to: true }.of(vec![binder.condition(sql)?], Type::Bool),
        None => implied_edge(inputs[inputs.len() - 1], at)?,
    };
    Ok(super::operators::like(inputs[0], Op::Capture(Capture { edge, shot })))
}
