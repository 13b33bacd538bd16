//! The streams of one query, as they are added.

use std::collections::HashSet;
use std::sync::Arc;

use super::names::free;
use super::term::{Form, Term, hollow};
use super::{syntax, times};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::Schema;
use crate::ir::{Declaration, Stream};
use crate::operators::select::{self, Selection};
use crate::operators::{matching, sample, union};
use crate::plan::{Cost, Derivation, Entry, Globals, Keys, Name, Statement, Type, limits};

#[derive(Clone, Default)]
pub struct Column {
    pub name: String,
    /// Known where it is a column of an input, unchanged.
    pub ty: Option<Type>,
    /// The nanoseconds by which it lies after the timestamp, if it always does.
    pub offset: Option<i64>,
    pub aliases: Vec<(String, String)>,
    /// Whether it is a bare NULL, which has no type of its own.
    pub is_null: bool,
    /// Whether the query cannot name it.
    pub is_hidden: bool,
}

/// A stream, as far as a query has to know it.
#[derive(Clone)]
pub struct Relation {
    pub stream: Name,
    /// What messages call it.
    pub label: String,
    pub columns: Vec<Column>,
    /// How many columns its SELECT lists before `time`, if it lists that.
    pub time_at: Option<usize>,
}

impl Column {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Relation {
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Column)> + Clone {
        self.columns.iter().enumerate().filter(|(_, column)| !column.is_hidden)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn free(&self, name: &str) -> String {
        free(name, |name| self.column(name).is_some())
    }

    /// How far `term` lies after the timestamp, if it always does.
    pub fn offset(&self, term: &Term) -> Option<i64> {
        times::offset(term, &|_, name| self.column(name)?.offset)
    }

    /// The column `name` that has the value of `term`.
    pub fn computed(&self, name: &str, term: &Term) -> Column {
        let copied = if let Form::Column(_, copied) = &term.form { self.column(copied) } else { None };
        let (ty, is_null) = (copied.and_then(|column| column.ty), term.as_syntax() == Some(&hollow()));
        Column { ty, offset: self.offset(term), is_null, ..Column::new(name) }
    }

    pub fn entry(&self, name: &str, term: &Term) -> Entry {
        let sql = term.sql(&self.label);
        Entry { name: Name { value: name.into(), at: sql.at.clone() }, sql, recurrence: None, number: None }
    }
}

pub fn stream(name: Name, inputs: Vec<Name>, operator: impl Declaration, at: &Place) -> Stream {
    let (keys, zone, cost, as_events, derivation, persist, precision) = Default::default();
    let (operator, operator_at) = (Arc::new(operator), at.clone());
    Stream {
        name,
        inputs,
        operator,
        operator_at,
        keys,
        zone,
        as_events,
        cost,
        derivation,
        persist,
        precision,
    }
}

pub struct Graph<'a> {
    pub statement: &'a Statement,
    pub globals: &'a Globals,
    /// The sources and streams that the query reads.
    pub inputs: Vec<(&'a str, &'a Schema)>,
    /// What the WITH clauses around here have named, the innermost last.
    pub named: Vec<(String, Relation)>,
    /// The aliases of `max_per_key` that a join has had.
    pub bounded: HashSet<String>,
    pub streams: Vec<Stream>,
    /// The names of all tables of the plan.
    taken: &'a mut HashSet<String>,
}

impl<'a> Graph<'a> {
    pub fn new(
        statement: &'a Statement,
        globals: &'a Globals,
        inputs: Vec<(&'a str, &'a Schema)>,
        taken: &'a mut HashSet<String>,
    ) -> Self {
        let (named, bounded, streams) = Default::default();
        Self { statement, globals, inputs, named, bounded, streams, taken }
    }

    fn reserve(&mut self, word: &str) -> String {
        let name = free(&format!("{}.{word}", self.statement.name.value), |name| self.taken.contains(name));
        self.taken.insert(name.clone());
        name
    }

    /// Adds a stream for the clause `at` a place. `word` tells it from the others.
    pub fn add(
        &mut self,
        (word, at): (&str, &Place),
        inputs: &[&Relation],
        operator: impl Declaration,
        columns: Vec<Column>,
    ) -> Result<Relation> {
        limits::check_columns(at, columns.len())?;
        if self.taken.len() >= limits::TABLES {
            let message =
                format!("with this, the plan has more than {} sources, streams and sinks", limits::TABLES);
            return Err(Diagnostic::error(at, message).fix("split it into several plans"));
        }
        let name = Name { value: self.reserve(word), at: at.clone() };
        let label = if let [only] = inputs { &only.label } else { &self.statement.name.value }.clone();
        let references = inputs.iter().map(|input| input.stream.clone()).collect();
        let mut stream = stream(name.clone(), references, operator, at);
        stream.derivation =
            Some(Derivation { statement: self.statement.name.clone(), label: None, leading: None });
        stream.zone = self.statement.zone.clone();
        if stream.operator.is::<union::Declared>() || stream.operator.is::<matching::Declared>() {
            stream.keys.max_groups = self.statement.keys.max_groups.clone();
            inputs.iter().for_each(|input| self.label(input));
        }
        self.streams.push(stream);
        Ok(Relation { stream: name, label, columns, time_at: None })
    }

    fn label(&mut self, relation: &Relation) {
        let stream = self.streams.iter_mut().rfind(|stream| stream.name.value == relation.stream.value);
        if let Some(derivation) = stream.and_then(|stream| stream.derivation.as_mut()) {
            derivation.label.get_or_insert(relation.label.clone());
        }
    }

    pub fn latest(&mut self) -> &mut Stream {
        self.streams.last_mut().expect("one was just added")
    }

    /// Makes the latest stream run for each value of the columns `by`.
    pub fn key_latest(&mut self, by: &[String], at: &Place) {
        if !by.is_empty() {
            let by = by.iter().map(|name| Name { value: name.clone(), at: at.clone() }).collect();
            self.latest().keys = Keys { by, ..self.statement.keys.clone() };
        }
    }

    /// Gives the latest stream the name of a subquery, if it is `result` and one of those `since` an index.
    pub fn rename(&mut self, result: &mut Relation, since: usize, word: &str) {
        if self.streams[since..].last().is_some_and(|latest| latest.name.value == result.stream.value) {
            self.taken.remove(&result.stream.value);
            result.stream.value = self.reserve(word);
            self.latest().name.value = result.stream.value.clone();
            self.latest().derivation.iter_mut().for_each(|derivation| derivation.label = Some(word.into()));
        }
        result.label = word.into();
    }

    /// A `select` of `entries`, which have no OVER, beside the input's columns if it `keeps` those.
    pub fn map(
        &mut self,
        clause: (&str, &Place),
        input: &Relation,
        entries: &[(String, Term)],
        keep: bool,
    ) -> Result<Relation> {
        let kept = input.columns.iter().filter(|_| keep).cloned();
        let columns = kept.chain(entries.iter().map(|(name, term)| input.computed(name, term))).collect();
        let selection =
            Selection::Entries(entries.iter().map(|(name, term)| input.entry(name, term)).collect());
        self.add(clause, &[input], select::Declared { selection, keep }, columns)
    }

    /// The same without the others, and with no stream where that would change nothing.
    pub fn project(&mut self, at: &Place, input: &Relation, entries: &[(String, Term)]) -> Result<Relation> {
        let is_kept = |((name, term), given): (&(String, Term), &Column)| {
            *name == given.name && matches!(&term.form, Form::Column(_, read) if read == name)
        };
        if entries.len() == input.columns.len() && entries.iter().zip(&input.columns).all(is_kept) {
            return Ok(input.clone());
        }
        self.map(("select", at), input, entries, false)
    }

    pub fn sample(&mut self, input: Relation, sample: Option<&syntax::Sample>) -> Result<Relation> {
        let Some(&syntax::Sample { ref at, keep, of, seed }) = sample else { return Ok(input) };
        self.add(("sample", at), &[&input], sample::Declared { keep, of, seed }, input.columns.clone())
    }

    /// The streams that give the result of `query`, under the name and the keys of its table.
    pub fn finish(mut self, query: &syntax::Query) -> Result<Vec<Stream>> {
        let Statement { name, key_at, cost, as_events, persist, .. } = self.statement;
        let mut result = self.query(query, true)?;
        if self.streams.iter().all(|stream| stream.name.value != result.stream.value) {
            result = self.map(("select", key_at), &result, &[], true)?;
        }
        self.check_bounds()?;
        let mut needed = HashSet::from([result.stream.value]);
        let mut streams: Vec<Stream> = Vec::new();
        for mut stream in self.streams.into_iter().rev() {
            if !needed.contains(&stream.name.value) {
                continue;
            }
            needed.extend(stream.inputs.iter().map(|input| input.value.clone()));
            stream.precision = self.statement.precision;
            stream.cost = Cost { volume: None, ..cost.clone() };
            if streams.is_empty() {
                (stream.name, stream.cost, stream.derivation) = (name.clone(), cost.clone(), None);
                (stream.as_events, stream.persist) = (stream.as_events | as_events, persist.clone());
            } else if persist.is_some() && stream.operator.get().is_some_and(select::Declared::remembers) {
                return Err(Diagnostic::error(
                    &stream.operator_at,
                    "`persist` keeps only what the outermost SELECT remembers",
                )
                .fix("move this to a stream of its own, with persist = true if it has a total"));
            }
            streams.push(stream);
        }
        streams.reverse();
        Ok(streams)
    }
}
