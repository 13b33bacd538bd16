//! `select`.

mod banks;
mod code;
mod hoist;
mod states;
mod step;

pub use banks::{inline, simd};
pub use hoist::Tracked;
pub use step::Compute;
pub use step::history_length;

use super::per_key::{self, Job};
use super::prelude::*;
use super::temporal::{Instants, Staged};
use crate::expr::Stateful;
use crate::plan::{entries, persist};

pub const SYNTAX: Syntax = Syntax {
    key: "select",
    companions: &["from", "keep", "by", "max_groups", "idle", "key_rate"],
    parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
pub struct Declared {
    pub selection: Selection,
    pub keep: bool,
}

#[derive(Clone, Debug)]
pub enum Selection {
    Names(Vec<Name>),
    Entries(Vec<Entry>),
}

fn parse(value: &Value, table: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let entries = || entries::parse_in(value, "power = \"volts * amps\"", persist::is_asked(table));
    let selection = match value.references() {
        Ok(names) if !names.is_empty() => Selection::Names(names),
        _ => Selection::Entries(entries().map_err(|error| error.fix("or list names: [\"a\", \"b\"]"))?),
    };
    Ok(Arc::new(Declared { selection, keep: table.optional("keep", Value::flag)?.unwrap_or(false) }))
}

impl Declared {
    pub fn remembers(&self) -> bool {
        let remembers = |entry: &Entry| entry.recurrence.is_some() || expr::remembers(&entry.sql);
        matches!(&self.selection, Selection::Entries(entries) if entries.iter().any(remembers))
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::unless(self.remembers())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let input = typing.inputs[0];
        let (entries, named) = match &self.selection {
            Selection::Names(names) => {
                pick(&typing.names(names)?, &typing.stream.inputs[0].value, &input.schema)?
            }
            Selection::Entries(entries) => typing.binder.entries(entries, dominant_class(&input.schema))?,
        };
        let (select, schema) =
            if self.keep { beside(entries, named, &input.schema) } else { (Select::of(entries), named) };
        match typing.is_keyed() {
            true => per_key::typed(typing, Job::Select(select), schema),
            false => Ok(Typed { schema, ..Typed::like(input, select) }),
        }
    }
}

pub fn no_column(at: &Place) -> Diagnostic {
    error!(at, "this selects no column").fix("list at least one beside `time`")
}

/// The short form of `select`. The timestamp is kept whether it is listed or not.
pub fn pick(names: &[Name], owner: &str, input: &Schema) -> Result<(Vec<Expr>, Schema)> {
    let (mut entries, mut schema) = (Vec::new(), Schema::default());
    for Name { value: name, at } in names {
        let qualified = name.split_once('.').map(|(stream, name)| input.find(owner, Some(stream), name, at));
        let index = match input.find(owner, None, name, at)?.or(qualified.transpose()?.flatten()) {
            Some(index) => index,
            None if name == "time" && names.len() > 1 => continue,
            None => return Err(input.unknown(owner, None, name, at, &[])),
        };
        if schema.0.contains(&input.0[index]) {
            return Err(error!(at, "`{name}` is selected twice").fix("list it once"));
        }
        entries.push(Expr::column(index, &input.0[index]));
        schema.0.push(input.0[index].clone());
    }
    if entries.is_empty() {
        return Err(no_column(&names[0].at));
    }
    Ok((entries, schema))
}

/// `keep = true`: the input's columns in their places, replaced where an entry has their name,
/// and then the new ones.
fn beside(mut entries: Vec<Expr>, named: Schema, input: &Schema) -> (Select, Schema) {
    let (mut columns, mut schema) = (Vec::new(), Schema::default());
    for (index, column) in input.0.iter().enumerate() {
        let replacement = named.0.iter().position(|new| new.name == column.name);
        columns.push(replacement.unwrap_or(entries.len()));
        schema.0.push(replacement.map_or(column, |entry| &named.0[entry]).clone());
        entries.extend(replacement.is_none().then(|| Expr::column(index, column)));
    }
    for (entry, column) in named.0.into_iter().enumerate() {
        if !columns.contains(&entry) {
            columns.push(entry);
            schema.0.push(column);
        }
    }
    (Select { entries, columns }, schema)
}

#[derive(Clone)]
pub struct Select {
    /// In the order in which they are computed.
    pub entries: Vec<Expr>,
    /// For each column of the result, its entry.
    pub columns: Vec<usize>,
}

impl Select {
    pub fn of(entries: Vec<Expr>) -> Self {
        Self { columns: (0..entries.len()).collect(), entries }
    }

    /// Gives the columns of `from` the types of those of `to`.
    pub fn casting(from: &Schema, to: &Schema) -> Self {
        Self::of(from.exprs().zip(&to.0).map(|(value, column)| value.cast(column.ty)).collect())
    }

    /// The entries that have a state of their own, once they are lowered, with their arguments.
    pub fn stateful_calls(&self) -> impl Iterator<Item = (usize, &Stateful, &[Expr])> {
        self.entries.iter().enumerate().filter_map(|(entry, expr)| match &expr.kind {
            Kind::Stateful(stateful, arguments) if !matches!(**stateful, Stateful::Recall(_)) => {
                Some((entry, &**stateful, &arguments[..]))
            }
            _ => None,
        })
    }

    /// Where it copies a column of its input to.
    pub fn copied(&self, column: usize) -> Option<usize> {
        self.columns.iter().position(|&entry| self.entries[entry].kind == Kind::Column(column))
    }

    /// For each of its columns, whether it is one of the input's `keys`.
    pub fn keys(&self, keys: &[bool]) -> Vec<bool> {
        self.columns.iter().map(|&entry| is_key(&self.entries[entry], &self.entries, keys)).collect()
    }

    pub fn warm_ups(&self, input: WarmUps) -> Vec<WarmUp> {
        let entries = input.entries(&self.entries);
        self.columns.iter().map(|&entry| entries[entry]).collect()
    }
}

/// Whether `expr` is a key as it is, or of another type.
pub fn is_key(expr: &Expr, entries: &[Expr], keys: &[bool]) -> bool {
    match &expr.kind {
        &Kind::Column(column) => keys.get(column) == Some(&true),
        &Kind::Entry(entry) => is_key(&entries[entry], entries, keys),
        Kind::Cast(inner) => is_key(inner, entries, keys),
        Kind::Spectral(name, ..) => *name == "frequency",
        _ => false,
    }
}

/// A recurrence has the name of its column, which changes no value.
fn unname(expr: &mut Expr) {
    if let Kind::Stateful(stateful, _) = &mut expr.kind
        && let Stateful::Recurrence { name, .. } = &mut **stateful
    {
        name.clear();
    }
}

impl std::fmt::Debug for Select {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut entries = self.entries.clone();
        entries.iter_mut().for_each(|entry| entry.each(&mut unname));
        write!(f, "select {entries:?} {:?}", self.columns)
    }
}

fields!(Select => "Select", entries => "entries", columns => "columns");

impl Operator for Select {
    fn facts(&self, draft: &Draft) -> Facts {
        Facts {
            name: "select",
            marks: Marks::Passes,
            silence: draft.marking(Shows::Always),
            leaves_gaps: false,
            yields: Yield::Runs(1),
            mean_rate: MeanRate::Fastest,
            ends: draft.inputs[0].facts.ends,
            start_up: Span::ZERO,
            warm_ups: self.warm_ups(draft.warm_ups(0)),
            keys: self.keys(&draft.inputs[0].facts.keys),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.entries.iter().collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().filtered(&self.entries, true)
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        offers.passing(0, |column| self.copied(column))
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        builder.selected(builder.first(), self)
    }
}

impl Builder<'_> {
    /// Adds the steps that give the node's result by `select` of `from`.
    pub fn selected(&mut self, from: StepId, select: &Select) -> Result<StepId> {
        let Staged { from, select, .. } = self.staged(from, select, Instants::Given)?;
        let work = Compute { persists: self.node.persist.is_some(), ..select.work() };
        let (row, marks_gaps) = (self.row("", self.node.schema.clone()), self.marks_gaps);
        let step = Step { row, marks_gaps, ..self.after(from, "", work) };
        Ok(self.finish(step, None))
    }
}
