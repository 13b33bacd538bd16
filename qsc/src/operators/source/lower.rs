//! The steps of a source: its share of a scan, the step at which a file can stand in for it and
//! `--record` copies it, its `timeout`, and its `scale` and `offset`.

use super::timeout::Timeout;
use super::{Read, Receive, Tap};
use crate::expr::BinaryOp;
use crate::operators::prelude::*;
use crate::plan::Scaling;

fn scaled(raw: Expr, Scaling { scale, offset }: Scaling, [float, ty]: [Type; 2]) -> Expr {
    let steps = [(BinaryOp::Multiply, scale, 1.0), (BinaryOp::Add, offset, 0.0)];
    let steps = steps.into_iter().filter(|(_, operand, neutral)| operand != neutral);
    let apply = |value: Expr, (how, operand, _)| {
        let operand = if float == Type::F32 { f64::from(operand as f32) } else { operand };
        Expr::binary(how, [value.cast(float), Expr::leaf(Kind::Float(operand), float)], float)
    };
    steps.fold(raw, apply).cast(ty)
}

impl Builder<'_> {
    /// The source's columns of the scan, at the source's rate.
    fn share(&mut self, (from, scan): (StepId, &Node), entries: &[usize], raw: &Step) -> Result<StepId> {
        let schema = self.circuit.rows[raw.row].schema.clone();
        let pick =
            |(&entry, column): (&usize, &Column)| Expr::column(entry, &scan.schema.0[entry]).cast(column.ty);
        let work = Select::of(entries.iter().zip(&schema.0).map(pick).collect()).plain();
        let picked =
            self.add(Step { row: raw.row, marks_gaps: raw.marks_gaps, ..self.after(from, "picked", work) });
        if scan.rate == raw.rate {
            return Ok(picked);
        }
        let decimated = self.resample(picked, &Node { schema, ..scan.clone() }, None)?;
        Ok(self.add(Step { row: raw.row, ..decimated }))
    }

    pub fn source(&mut self, source: &Source, Receive { tap, .. }: &Receive) -> Result<StepId> {
        let marks_gaps = self.marks_gaps;
        let is_scaled = source.columns.iter().any(|column| column.scaling != Scaling::NONE);
        let columns =
            source.columns.iter().map(|column| Column::new(&column.name.value, column.ty, column.class));
        let timeout = source.longest_silence(self.node.rate).filter(|_| marks_gaps);
        let part = if is_scaled || timeout.is_some() { "raw" } else { "" };
        let mut raw = self.origin(part, Schema(columns.collect()), Read::of(source, tap));
        if let Tap::Entries(entries, _) = tap {
            raw.inputs.push(Port::new(self.share(self.inputs[0], entries, &raw)?, Span::ZERO));
        }
        let mut raw = self.add(Step { end: Some(End::Source), ..raw });
        if let Some(timeout) = timeout {
            let step = self.after(raw, if is_scaled { "watched" } else { "" }, Timeout(timeout));
            raw = self.add(Step { marks_gaps, ..step });
        }
        if !is_scaled {
            return Ok(raw);
        }
        let entry = |(index, column): (usize, &Column)| {
            let (value, declared) = (Expr::column(index, &self.schema(raw).0[index]), &source.columns[index]);
            scaled(value, declared.scaling, [source.scaling_type(declared), column.ty])
        };
        let work = Select::of(self.node.schema.0.iter().enumerate().map(entry).collect()).plain();
        let row = self.row("", self.node.schema.clone());
        Ok(self.add(Step { row, ..self.after(raw, "", work) }))
    }
}
