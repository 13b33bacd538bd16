//! The columns and conditions of `alarm` and `capture`.

use super::{Node, Op, Query, Typed, Warming, dominant_class};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::{Binder, Column, Expr, Kind, Memory, Operator, Schema, Type};
use crate::plan::{Class, Debounce, Shot, Sql};
use crate::units::Span;

#[derive(Clone, Debug)]
pub struct Alarm {
    /// `set` and `clear`.
    pub conditions: [Expr; 2],
    pub debounce: Debounce,
    /// For each, whether it holds between tuples and has a time to wait, so that its change comes when it is due.
    pub is_timed: [bool; 2],
    pub warming: Option<Warming>,
}

impl Alarm {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> + Clone {
        self.conditions.iter().chain(self.warming.iter().flat_map(|own| &own.conditions))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.conditions.iter_mut().chain(self.warming.iter_mut().flat_map(|own| &mut own.conditions))
    }

    /// The times after a tuple at which it can change without another.
    pub fn timers(&self) -> impl Iterator<Item = Span> {
        let times = [self.debounce.set_after, self.debounce.clear_after];
        times.into_iter().zip(self.is_timed).filter_map(|(after, is_timed)| is_timed.then_some(after))
    }
}

#[derive(Clone, Debug)]
pub struct Capture {
    /// Whether a tuple of the last input is an edge.
    pub edge: Expr,
    pub shot: Shot,
}

/// Whether `condition` reads steps alone. A comparison of a signal is known only at its samples.
fn holds(condition: &Expr, input: &Schema) -> bool {
    let varies = |kind: &Kind| matches!(kind, &Kind::Column(column) if input.0[column].class != Class::Step);
    !condition.contains(varies) && (condition.class.is_some() || dominant_class(input) == Class::Step)
}

pub(super) fn alarm(
    binder: &mut Binder,
    (input, query): (&Node, &Query),
    (set, clear): (&Sql, Option<&Sql>),
    debounce: Debounce,
    is_keyed: bool,
) -> Result<Typed> {
    let set = binder.condition(set)?;
    let clear =
        clear.map_or(Ok(Expr::call("not", 1, vec![set.clone()], Type::Bool)), |sql| binder.condition(sql))?;
    let schema = Schema(vec![Column::new("active", Type::Bool, Class::Step)]);
    let (sets, clears) = (holds(&set, &input.schema), holds(&clear, &input.schema));
    let is_timed =
        [sets && debounce.set_after > Span::ZERO, sets && clears && debounce.clear_after > Span::ZERO];
    let conditions = [set, clear];
    let warming = Warming::of(&conditions, (input, query), is_keyed);
    Ok(Typed {
        op: Op::Alarm(Alarm { conditions, debounce, is_timed, warming }),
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
