//! `capture`: its keys, and the edge that begins a shot.

mod step;

use super::prelude::*;
use super::require::Require;
use super::temporal::{Instants, Staged};
use crate::expr::Stateful;

pub const SYNTAX: Syntax = Syntax {
    key: "capture",
    companions: &["from", "trigger"],
    parse,
    inputs: |value, stream| {
        let mut inputs = from(value, stream)?;
        inputs.extend(trigger(&value.table()?, stream)?.filter(|trigger| trigger.value != inputs[0].value));
        Ok(inputs)
    },
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
struct Declared {
    when: Option<Sql>,
    shot: Shot,
}

/// It is also the step's work. Its second input then has one column, which is true at an edge.
#[derive(Clone, Copy, Debug)]
pub struct Shot {
    pub before: Span,
    pub after: Span,
    pub holdoff: Span,
}

fn trigger(table: &Table, stream: &Table) -> Result<Option<Name>> {
    table.or_beside(stream, "trigger")?.map(Value::reference).transpose()
}

fn parse(value: &Value, stream: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let fix = "write capture = { when = \"force > 120\", before = \"1 s\", after = \"1 s\" }";
    let table = value.table().map_err(|_| value.expected("a table").fix(fix))?;
    table.only(&["when", "before", "after", "holdoff", "trigger"])?;
    if trigger(&table, stream)?.is_none() {
        table.require("when", "\"force > 120\"")?;
    }
    let when: Option<Sql> = table.optional("when", Value::sql)?;
    let shot = Shot {
        before: table.span_or_zero("before")?,
        after: table.span_or_zero("after")?,
        holdoff: table.span_or_zero("holdoff")?,
    };
    Ok(Arc::new(Declared { when, shot }))
}

/// What a `trigger` without `when` means: its one flag, also if that is set from the first tuple, or else each of its events.
fn implied_edge(trigger: &Node, at: &Place) -> Result<Expr> {
    let columns = trigger.schema.0.iter().enumerate();
    match columns.filter(|(_, column)| column.ty == Type::Bool).collect::<Vec<_>>()[..] {
        _ if trigger.op.is::<Require>() => Ok(Expr::boolean(true)),
        [(index, column)] => {
            let flag = Expr::column(index, column);
            let before = Stateful::Previous.of(vec![flag.clone()], Type::Bool);
            Ok(flag.and(Expr::call("is_distinct", 2, vec![before, Expr::boolean(true)], Type::Bool)))
        }
        [] if !trigger.schema.marks_gaps() => Ok(Expr::boolean(true)),
        _ => Err(error!(at, "it is not clear what of `{}` triggers", trigger.name)
            .fix("add a condition on its columns, such as when = \"force > 120\"")),
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let edge = match &self.when {
            Some(sql) => Stateful::Edge { to: true }.of(vec![typing.binder.condition(sql)?], Type::Bool),
            None => implied_edge(typing.inputs[typing.inputs.len() - 1], &typing.stream.operator_at)?,
        };
        Ok(Typed::like(typing.inputs[0], Capture { edge, shot: self.shot }))
    }
}

#[derive(Clone, Debug)]
struct Capture {
    /// Whether a tuple of the last input is an edge.
    edge: Expr,
    shot: Shot,
}

/// A trigger adds nothing to what is captured, so most of this is of the first input alone.
impl Operator for Capture {
    fn facts(&self, draft: &Draft) -> Facts {
        let mean_rate = MeanRate::Slowest(vec![0]);
        Facts { marks: Marks::Gives, leaves_gaps: true, mean_rate, ..draft.picking("capture") }
    }

    fn exprs(&self) -> Vec<&Expr> {
        vec![&self.edge]
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.inputs[0].1
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        offers.passing(0, Some)
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let row = builder.row("edges", Schema(vec![Column::new("edge", Type::Bool, Class::Event)]));
        let trigger = builder.inputs[builder.inputs.len() - 1].0;
        let Staged { from, select, .. } =
            builder.staged(trigger, &Select::of(vec![self.edge.clone()]), Instants::All)?;
        let edges = builder.add(Step { row, ..builder.after(from, "edges", select.work()) });
        let mut step = Step { marks_gaps: true, ..builder.after(builder.first(), "shots", self.shot) };
        step.inputs[0].is_kept = true;
        step.inputs.push(Port::new(edges, self.shot.before));
        Ok(builder.finish(step, None))
    }
}
