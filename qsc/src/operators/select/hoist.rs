//! Moves the functions that remember into a step of their own, which gives them every tuple.

use super::step::Compute;
use crate::expr::Interner;
use crate::operators::per_key::Job;
use crate::operators::prelude::*;

/// Replaces each such call by an entry, the innermost first. Equal calls share one state.
fn hoist(expr: &mut Expr, entries: &mut Interner<Expr>, places: &[usize]) {
    expr.parts_mut().into_iter().for_each(|part| hoist(part, entries, places));
    expr.kind = match expr.kind {
        Kind::Entry(entry) => Kind::Entry(places[entry]),
        Kind::Stateful(..) => Kind::Entry(entries.intern(expr.clone())),
        _ => return,
    };
}

impl Select {
    /// The same with each call of a function that remembers as an entry of its own.
    pub fn hoisted(&self) -> Select {
        let (mut entries, mut places) = (Interner::default(), Vec::new());
        for mut entry in self.entries.iter().cloned() {
            hoist(&mut entry, &mut entries, &places);
            places.push(entries.items.len());
            entries.items.push(entry);
        }
        Select { entries: entries.items, columns: self.columns.iter().map(|&entry| places[entry]).collect() }
    }

    pub fn work(&self) -> Compute {
        match self.entries.iter().any(Expr::remembers) {
            true => Compute { select: self.hoisted(), is_stateful: true, persists: false },
            false => self.clone().plain(),
        }
    }

    /// The work of one that is known to remember nothing.
    pub fn plain(self) -> Compute {
        Compute { select: self, is_stateful: false, persists: false }
    }
}

impl Builder<'_> {
    /// `from`, with further columns for what `exprs` remember, which then read those instead.
    pub fn tracked<'e>(&mut self, from: StepId, exprs: impl IntoIterator<Item = &'e mut Expr>) -> StepId {
        let (mut schema, mut calls) = (self.schema(from).clone(), Interner::default());
        let mut extract =
            |call: &mut Expr| call.kind = Kind::Column(schema.0.len() + calls.intern(call.clone()));
        exprs.into_iter().for_each(|expr| expr.each_stateful(&mut extract));
        let calls = calls.items;
        if calls.is_empty() {
            return from;
        }
        let select = Select::of(schema.exprs().chain(calls.iter().cloned()).collect());
        let class = dominant_class(&schema);
        let column =
            |call: &Expr| Column::new("tracked", call.ty, call.class.unwrap_or(call.ty.class_of(class)));
        schema.0.extend(calls.iter().map(column));
        let row = self.row("tracked", schema);
        let step = match self.node.keying() {
            Some(keying) => self.for_each_key(from, "tracked", keying, Job::Select(select.hoisted())),
            None => self.after(from, "tracked", select.work()),
        };
        self.add(Step { row, ..step })
    }

    /// `from` with its continuous integers as floats, which is how filters take them.
    pub fn as_floats(&mut self, from: StepId, schema: &Schema) -> StepId {
        let floats = schema.clone().filtered();
        if floats == *schema {
            return from;
        }
        let select = Select::casting(schema, &floats);
        let row = self.row("floats", floats);
        self.add(Step { row, ..self.after(from, "floats", select.plain()) })
    }

    pub fn converted(&mut self, from: StepId, select: Select, row: RowId) -> StepId {
        self.add(Step { row, marks_gaps: false, ..self.after(from, "converted", select.plain()) })
    }
}
