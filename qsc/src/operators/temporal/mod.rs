//! Gives a step of its own to each temporal function that needs one, and computes what it reads in the steps before.
//!
//! One that looks ahead always does. One that looks back does among steps, if its changes between their tuples matter:
//! to another temporal function, or to an operator that makes timestamps of its own.

mod given;
mod step;

use super::prelude::*;
use crate::expr::Stateful;
use given::Given;
use step::Temporal;

/// Where a stream has tuples, once the temporal functions have their values.
#[derive(Clone, Copy, PartialEq)]
pub enum Instants {
    /// Where its input has.
    Given,
    /// Among steps, also wherever one of them changes.
    All,
}

/// A stream, and what is left to compute of it.
pub struct Staged {
    pub from: StepId,
    pub select: Select,
    /// The column that is false in a row which is repeated, if there can be one.
    pub given: Option<usize>,
}

/// Whether a stream has a value where it has no tuple, at one of these `spans` from where it has one.
pub fn has_instants_between(
    (schema, clock, rate): (&Schema, Clock, Rate),
    mut spans: impl Iterator<Item = Span>,
) -> bool {
    let is_whole = |span: Span| span == Span::ZERO || rate.over(Rate::per(span)).is_integer();
    let is_between =
        |span: Span| span.finite().is_some_and(|span| !matches!(clock, Clock::Grid(_)) || !is_whole(span));
    schema.0.iter().all(|column| column.class == Class::Step) && spans.any(is_between)
}

fn is_edge(entry: &Expr) -> bool {
    entry.as_stateful().is_some_and(Stateful::is_edge)
}

fn interval(entry: &Expr) -> Option<Span> {
    entry.as_stateful()?.interval()
}

/// For each entry, those that it reads. A recurrence and its earlier value read each other, since they are one state.
fn reads(entries: &[Expr]) -> Vec<Vec<usize>> {
    let slot = |entry: &Expr| match entry.as_stateful()? {
        &(Stateful::Recall(slot) | Stateful::Recurrence { slot, .. }) => Some(slot),
        _ => None,
    };
    let of = |entry: &Expr| {
        let twins = slot(entry)
            .into_iter()
            .flat_map(|own| (0..entries.len()).filter(move |&other| slot(&entries[other]) == Some(own)));
        entry.walk().filter_map(Expr::as_entry).chain(twins).collect()
    };
    entries.iter().map(of).collect()
}

/// The entries that `edges` lead to from those that are `first`, in one step or more.
fn reached(edges: &[Vec<usize>], first: impl Fn(usize) -> bool) -> Vec<bool> {
    let (mut found, mut open) =
        (vec![false; edges.len()], Vec::from_iter((0..edges.len()).filter(|&entry| first(entry))));
    while let Some(entry) = open.pop() {
        open.extend(edges[entry].iter().filter(|&&next| !std::mem::replace(&mut found[next], true)));
    }
    found
}

/// The entries that read one which `is_meant`, directly or not.
fn behind(entries: &[Expr], is_meant: impl Fn(&Expr) -> bool) -> Vec<bool> {
    let mut readers = vec![Vec::new(); entries.len()];
    for (entry, read) in reads(entries).into_iter().enumerate() {
        read.into_iter().for_each(|other| readers[other].push(entry));
    }
    reached(&readers, |entry| is_meant(&entries[entry]))
}

/// A `select` on its way through the steps. An entry that one of them has computed is that column.
struct Staging<'b, 'a> {
    builder: &'b mut Builder<'a>,
    from: StepId,
    entries: Vec<Expr>,
    /// The columns that a repeated row has false. Among steps, the first tells such a row.
    edges: Vec<usize>,
    repeats: bool,
    /// How many tuples one of the input can have become: by now, and before any call.
    tuples: f64,
    plain_tuples: f64,
}

impl Staging<'_, '_> {
    /// Adds the row with the columns so far and then `values`, and returns it with what computes it. That makes the `calls`.
    fn widened(&mut self, part: &str, values: Vec<Expr>, calls: &[usize]) -> (RowId, Select) {
        let mut schema = self.builder.schema(self.from).clone();
        let (class, mut entries) = (dominant_class(&schema), self.entries.clone());
        let is_kept: Vec<bool> =
            (0..entries.len()).map(|entry| !entries[entry].remembers() || calls.contains(&entry)).collect();
        cut(&mut entries, &is_kept);
        entries.extend(schema.exprs().chain(values.iter().cloned()));
        schema.0.extend(values.iter().map(|value| column_for(part, value, class)));
        let columns = (self.entries.len()..entries.len()).collect();
        (self.builder.row(part, schema), Select { entries, columns })
    }

    /// Has these entries be the last columns.
    fn are_computed(&mut self, entries: &[usize]) {
        let first = self.builder.schema(self.from).0.len() - entries.len();
        entries
            .iter()
            .zip(first..)
            .for_each(|(&entry, column)| self.entries[entry].kind = Kind::Column(column));
    }

    /// Computes `calls`, which are as any other function. Returns the columns of those that are edges.
    fn track(&mut self, calls: &[usize]) -> Vec<usize> {
        let (width, needs_mark) =
            (self.builder.schema(self.from).0.len(), self.repeats && self.edges.is_empty());
        if calls.is_empty() && !needs_mark {
            return Vec::new();
        }
        let values =
            calls.iter().map(|&entry| Expr { kind: Kind::Entry(entry), ..self.entries[entry].clone() });
        let values = needs_mark.then(|| Expr::boolean(true)).into_iter().chain(values).collect();
        let (row, select) = self.widened("operands", values, calls);
        self.from =
            self.builder.add(Step { row, ..self.builder.after(self.from, "operands", select.work()) });
        self.edges.extend(needs_mark.then_some(width));
        let is_edge = |&(&entry, _): &(&usize, usize)| is_edge(&self.entries[entry]);
        let columns =
            calls.iter().zip(width + usize::from(needs_mark)..).filter(is_edge).map(|(_, column)| column);
        let edges: Vec<usize> = columns.collect();
        self.edges.extend(&edges);
        self.are_computed(calls);
        edges
    }

    /// Adds the step of some calls, each like `call`. `tuples` is how often their operands can change.
    fn add(&mut self, call: Stateful, operands: Vec<Expr>, tuples: f64) {
        let (calls, part) =
            (operands.len() / 2, if let Stateful::Until { .. } = call { "ahead" } else { "behind" });
        let values = operands
            .chunks(2)
            .map(|pair| Expr { kind: Kind::Null, ..call.clone().of(pair.into(), Type::F64) });
        let values: Vec<Expr> = values.collect();
        let (row, select) = self.widened(part, [operands, values].concat(), &[]);
        let growth = self.repeats.then_some(1.0 + tuples / self.tuples);
        self.tuples *= growth.unwrap_or(1.0);
        let work = Temporal { select, call, calls, edges: self.edges.clone(), growth };
        let (wait, mut step) = (work.wait(), self.builder.after(self.from, part, work));
        step.inputs[0].wait = wait;
        let clock = if self.repeats { Clock::Own(self.builder.id) } else { step.clock };
        self.from = self.builder.add(Step { row, clock, ..step });
    }

    /// Repeats each row in which one of these `edges` is true a nanosecond later, so that none of them seems to hold.
    fn end(&mut self, edges: &[usize]) {
        let schema = self.builder.schema(self.from);
        let Some(any) = edges.iter().map(|&column| Expr::column(column, &schema.0[column])).reduce(Expr::or)
        else {
            return;
        };
        let call = Stateful::Since { interval: Span::ZERO, holds: false, is_graded: false, is_alone: true };
        self.add(
            call,
            [Expr::boolean(true), any].map(|condition| condition.margin(false)).into(),
            self.tuples,
        );
        self.plain_tuples *= 2.0;
    }
}

impl Builder<'_> {
    /// Adds the steps that `select` needs before its own, if it needs any.
    pub fn staged(&mut self, from: StepId, select: &Select, instants: Instants) -> Result<Staged> {
        if select.entries.iter().flat_map(Expr::intervals).next().is_none() {
            return Ok(Staged { from, select: select.clone(), given: None });
        }
        let Select { entries, columns } = select.hoisted();
        let is_nested = behind(&entries, |entry| interval(entry).is_some());
        let is_after_edge = behind(&entries, is_edge);
        // An edge ends a nanosecond after its tuple, on any clock.
        let edge = entries.iter().zip(is_after_edge).any(|(entry, is)| is && interval(entry).is_some());
        let matters = instants == Instants::All
            || edge
            || entries.iter().zip(&is_nested).any(|(entry, &is)| is && interval(entry).is_some());
        let (&Step { clock, rate, .. }, intervals) = (self.step(from), entries.iter().filter_map(interval));
        let repeats = matters
            && self.node.keying().is_none()
            && has_instants_between(
                (self.schema(from), clock, rate),
                intervals.chain(edge.then_some(INSTANT)),
            );
        let has_step = |entry: &Expr| match entry.as_stateful() {
            Some(Stateful::Since { interval, .. }) => repeats && interval.finite().is_some(),
            call => matches!(call, Some(Stateful::Until { .. })),
        };
        let mut staging = Staging {
            builder: self,
            from,
            entries,
            edges: Vec::new(),
            repeats,
            tuples: 1.0,
            plain_tuples: 1.0,
        };
        while staging.entries.iter().any(|entry| has_step(entry) || repeats && interval(entry).is_some()) {
            let entries = &staging.entries;
            let (waits, is_read) = (
                behind(entries, has_step),
                reached(&reads(entries), |entry| interval(&entries[entry]).is_some()),
            );
            // A function without a step of its own has to see the row that ends an edge, too.
            let is_after_edge = behind(entries, is_edge);
            let sees_ends =
                |entry: usize| is_nested[entry] || interval(&entries[entry]) == Some(Span::UNBOUNDED);
            let waits = |entry: usize| waits[entry] || repeats && is_after_edge[entry] && sees_ends(entry);
            let ready = (0..entries.len()).filter(|&entry| entries[entry].remembers() && !waits(entry));
            // What reads no temporal function comes first, and so never sees a repeated row.
            let is_due =
                |&entry: &usize| is_read[entry] || !is_nested[entry] || interval(&entries[entry]).is_some();
            let (mut own, others): (Vec<usize>, Vec<usize>) =
                ready.filter(is_due).partition(|&entry| has_step(&entries[entry]));
            if own.is_empty() && others.is_empty() {
                return Err(error!(
                    &self.node.operator_at,
                    "a recurrence here reads a temporal function of itself"
                )
                .note("that function would have to wait for the values which wait for it")
                .fix("compute the recurrence from prev() and dt(), or use a `machine`"));
            }
            let is_edge_read = others.iter().any(|&entry| is_read[entry] && is_edge(&entries[entry]));
            let edges = staging.track(&others);
            if repeats && is_edge_read {
                staging.end(&edges);
            }
            // Those that wait equally long do so together.
            while let Some(&first) = own.first() {
                let call = staging.entries[first].as_stateful().cloned().expect("it is a call");
                let shares = |entry: &mut usize| {
                    *entry == first
                        || matches!(call, Stateful::Until { .. })
                            && staging.entries[*entry].as_stateful() == Some(&call)
                };
                let group: Vec<usize> = own.extract_if(.., shares).collect();
                let operands =
                    group.iter().flat_map(|&entry| staging.entries[entry].parts()).cloned().collect();
                let tuples = if group.iter().any(|&entry| is_nested[entry]) {
                    staging.tuples
                } else {
                    staging.plain_tuples
                };
                let call = match call {
                    Stateful::Since { interval, is_graded, is_alone, .. } => {
                        Stateful::Since { interval, holds: true, is_graded, is_alone }
                    }
                    call => call,
                };
                staging.add(call, operands, tuples.min(staging.tuples));
                staging.are_computed(&group);
            }
        }
        let Staging { mut from, entries, edges, tuples, .. } = staging;
        let mut given = edges.first().copied().filter(|_| repeats);
        if let Some(column) = given.take_if(|_| instants == Instants::Given) {
            from = self.add(Step { clock, ..self.after(from, "given", Given { column, tuples }) });
        }
        Ok(Staged { from, select: Select { entries, columns }, given })
    }
}
