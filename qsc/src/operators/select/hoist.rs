//! Moves the functions that remember into a step of their own, which gives them every tuple.

use super::step::Compute;
use crate::expr::{Interner, Stateful};
use crate::operators::per_key::Job;
use crate::operators::prelude::*;
use crate::operators::temporal::{Instants, Staged};
use crate::plan::Precision;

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

/// A stream with further columns for what some expressions remember.
pub struct Tracked {
    pub step: StepId,
    /// Those that are true only at the instant of their tuple.
    pub edges: Vec<usize>,
    /// The one of them that is true unless a temporal function has repeated the row, if any does.
    pub given: Option<usize>,
}

impl Builder<'_> {
    /// `from`, with further columns for what `exprs` remember, which then read those instead.
    pub fn tracked<'e>(&mut self, from: StepId, exprs: impl IntoIterator<Item = &'e mut Expr>) -> StepId {
        self.tracked_at(Instants::Given, from, exprs).step
    }

    /// The same with a tuple at each of these `instants`.
    pub fn tracked_at<'e>(
        &mut self,
        instants: Instants,
        from: StepId,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Tracked {
        let (mut schema, mut calls) = (self.schema(from).clone(), Interner::default());
        let mut extract =
            |call: &mut Expr| call.kind = Kind::Column(schema.0.len() + calls.intern(call.clone()));
        exprs.into_iter().for_each(|expr| expr.each_stateful(&mut extract));
        let calls = calls.items;
        if calls.is_empty() {
            return Tracked { step: from, edges: Vec::new(), given: None };
        }
        let is_edge = |(call, _): &(&Expr, usize)| call.as_stateful().is_some_and(Stateful::is_edge);
        let mut edges: Vec<usize> =
            calls.iter().zip(schema.0.len()..).filter(is_edge).map(|(_, column)| column).collect();
        let select = Select::of(schema.exprs().chain(calls.iter().cloned()).collect());
        let Staged { from, mut select, given } =
            self.staged(from, &select, instants).expect("only a `select` has recurrences");
        let given = given.map(|column| Expr::column(column, &self.schema(from).0[column]));
        let class = dominant_class(&schema);
        schema.0.extend(calls.iter().chain(&given).map(|call| column_for("tracked", call, class)));
        let given = given.map(|given| {
            select.columns.push(select.entries.len());
            select.entries.push(given);
            schema.0.len() - 1
        });
        edges.extend(given);
        let row = self.row("tracked", schema);
        let step = match self.node.keying() {
            Some(keying) => self.for_each_key(from, "tracked", keying, Job::Select(select.hoisted())),
            None => self.after(from, "tracked", select.work()),
        };
        Tracked { step: self.add(Step { row, ..step }), edges, given }
    }

    /// `from` with its continuous integers as floats, which is how filters take them.
    pub fn as_floats(&mut self, from: StepId, schema: &Schema, precision: Precision) -> StepId {
        let floats = schema.clone().filtered(precision);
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
