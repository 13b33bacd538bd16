//! The columns and conditions of `alarm` and `capture`.

use super::{Node, Op, Typed};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::{Binder, Column, Expr, Kind, Memory, Schema, Type};
use crate::plan::{Class, Debounce, Shot, Sql};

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

pub(super) fn alarm(
    binder: &mut Binder,
    input: &Node,
    (set, clear): (&Sql, Option<&Sql>),
    debounce: Debounce,
) -> Result<Typed> {
    let set = binder.condition(set)?;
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

/// What a `trigger` without `when` means: its one flag, or else each of its events.
fn implied_edge(trigger: &Node, at: &Place) -> Result<Expr> {
    let columns = trigger.schema.0.iter().enumerate();
    match columns.filter(|(_, column)| column.ty == Type::Bool).collect::<Vec<_>>()[..] {
        [(index, column)] => Ok(Memory::Edge { to: true }.of(vec![Expr::column(index, column)], Type::Bool)),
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
