//! The steps of a source: its share of a scan, the step at which a file can stand in for it and
//! `--record` copies it, its `timeout`, and its `scale` and `offset`.

use super::{Builder, Step, StepId, Work};
use crate::diagnostic::Result;
use crate::expr::{Column, Expr, Kind, Operator, Schema, Type};
use crate::plan::{Scaling, Source};
use crate::query::{Node, Select, Tap};

fn float(value: f64) -> Expr {
    Expr::leaf(Kind::Float(value), Type::F64)
}

fn scaled(raw: Expr, Scaling { scale, offset }: Scaling, ty: Type) -> Expr {
    let steps = [(Operator::Multiply, scale, 1.0), (Operator::Add, offset, 0.0)];
    let steps = steps.into_iter().filter(|(_, operand, neutral)| operand != neutral);
    steps
        .fold(raw, |value, (how, operand, _)| {
            Expr::binary(how, [value.cast(Type::F64), float(operand)], Type::F64)
        })
        .cast(ty)
}

impl Builder<'_> {
    /// A step without an input, which gives rows of `schema`.
    pub(super) fn origin(&mut self, part: &'static str, schema: Schema) -> Step {
        let Node { rate, planned_rate, clock, .. } = *self.node;
        let (marks_gaps, row) = (schema.marks_gaps(), self.row(part, schema));
        Step {
            node: self.id,
            part,
            work: Work::Source,
            inputs: Vec::new(),
            row,
            marks_gaps,
            rate,
            planned_rate,
            clock,
        }
    }

    /// The source's columns of the scan, at the source's rate.
    fn share(&mut self, (from, scan): (StepId, &Node), entries: &[usize], raw: &Step) -> Result<StepId> {
        let schema = self.circuit.rows[raw.row].schema.clone();
        let pick =
            |(&entry, column): (&usize, &Column)| Expr::column(entry, &scan.schema.0[entry]).cast(column.ty);
        let work = Work::Select(Select::of(entries.iter().zip(&schema.0).map(pick).collect()));
        let picked =
            self.add(Step { row: raw.row, marks_gaps: raw.marks_gaps, ..self.after(from, "picked", work) });
        if scan.rate == raw.rate {
            return Ok(picked);
        }
        let decimated = self.resample(picked, &Node { schema, ..scan.clone() }, None)?;
        Ok(self.add(Step { row: raw.row, ..decimated }))
    }

    pub(super) fn source(
        &mut self,
        source: &Source,
        tap: &Tap,
        scan: Option<(StepId, &Node)>,
        marks_gaps: bool,
    ) -> Result<StepId> {
        let is_scaled = source.columns.iter().any(|column| column.scaling != Scaling::NONE);
        let columns =
            source.columns.iter().map(|column| Column::new(&column.name.value, column.ty, column.class));
        let timeout = source.longest_silence(self.node.rate).filter(|_| marks_gaps);
        let mut raw =
            self.origin(if is_scaled || timeout.is_some() { "raw" } else { "" }, Schema(columns.collect()));
        if let (Tap::Entries(entries), Some(scan)) = (tap, scan) {
            let share = self.share(scan, entries, &raw)?;
            raw = Step { inputs: self.after(share, "", Work::Tap).inputs, work: Work::Tap, ..raw };
        }
        let mut raw = self.add(raw);
        if let Some(timeout) = timeout {
            let step = self.after(raw, if is_scaled { "watched" } else { "" }, Work::Timeout(timeout));
            raw = self.add(Step { marks_gaps, ..step });
        }
        if !is_scaled {
            return Ok(raw);
        }
        let entry = |(index, column): (usize, &Column)| {
            scaled(Expr::column(index, &self.schema(raw).0[index]), source.columns[index].scaling, column.ty)
        };
        let work = Work::Select(Select::of(self.node.schema.0.iter().enumerate().map(entry).collect()));
        let row = self.row("", self.node.schema.clone());
        Ok(self.add(Step { row, ..self.after(raw, "", work) }))
    }
}
