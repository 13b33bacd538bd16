//! `persist`: which values of a stream outlast a restart, and what it takes to copy them.

mod meaning;

use std::collections::HashSet;

use super::keyed::tables::key_words;
use super::machine::Stepping;
use super::per_key::{Job, PerKey};
use super::prelude::*;
use super::select::Compute;
use crate::expr::Stateful;
use crate::plan::Persist;

/// Of the rows: three to pass them on, the latest, its file, and that file as it is read.
const COPIES: u64 = 6;
/// In nanoseconds: a key whose slot is in no cache, a value, and each of their bytes.
const KEY_COST: f64 = 200.0;
const VALUE_COST: f64 = 40.0;
const BYTE_COST: f64 = 0.5;

pub struct Lasting {
    pub name: String,
    /// Its type, or `sum` for an integral.
    pub form: String,
    pub meaning: String,
}

/// All that a step keeps.
pub struct Persisted<'a> {
    pub settings: &'a Persist,
    site: Site<'a>,
    kept: Kept<'a>,
}

enum Kept<'a> {
    /// With the columns of its key.
    Totals(&'a Select, &'a [usize]),
    /// How often a machine has entered each of these states.
    Entries(&'a [String]),
}

impl Stateful {
    /// Whether its state is a total or a value, and not something about the latest tuples.
    pub fn can_last(&self) -> bool {
        matches!(self, Self::Integral | Self::Held | Self::Recurrence { outlasts_gaps: true, .. })
    }
}

fn of_key(PerKey { job, keying }: &PerKey) -> Option<(&Select, &[usize])> {
    if let Job::Select(select) = job { Some((select, &keying.columns)) } else { None }
}

fn selection(node: &Node) -> Option<&Select> {
    node.op.get().or_else(|| Some(of_key(node.op.get()?)?.0))
}

/// What `step` computes, and the columns of its key.
fn computed(step: &Step) -> Option<(&Select, &[usize])> {
    let unkeyed = step.work.get().map(|compute: &Compute| (&compute.select, &[][..]));
    unkeyed.or_else(|| of_key(step.work.get()?))
}

/// Whether `step` is all of a `select`, and not one of those that a machine or a temporal function needs.
fn is_whole(query: &Query, circuit: &Circuit, step: &Step) -> bool {
    selection(&query.nodes[step.node]).is_some()
        && step.is_result()
        && circuit.input(step, 0).node != step.node
}

fn kept<'a>(query: &Query, circuit: &Circuit, step: &'a Step) -> Option<Kept<'a>> {
    query.nodes[step.node].persist.as_ref()?;
    if let Some(Stepping { states, .. }) = step.work.get() {
        return Some(Kept::Entries(states));
    }
    let (select, key) = computed(step).filter(|_| is_whole(query, circuit, step))?;
    select.stateful_calls().any(|(_, stateful, _)| stateful.can_last()).then_some(Kept::Totals(select, key))
}

/// A total that the `steps` of a stream have, but would not keep.
fn stray<'a>(query: &Query, circuit: &Circuit, steps: &'a [Step]) -> Option<&'a str> {
    let others = steps.iter().filter(|step| !is_whole(query, circuit, step)).filter_map(computed);
    others.flat_map(|(select, _)| select.stateful_calls()).find_map(|(_, stateful, _)| match stateful {
        Stateful::Recurrence { name, .. } => Some(&name[..]),
        other => other.can_last().then(|| other.name()),
    })
}

/// Refuses a `persist` that would keep nothing or not all, and two with one file.
pub fn check(query: &Query, circuit: &Circuit) -> Result<()> {
    let mut paths = HashSet::new();
    for (id, node) in query.used() {
        let Some(Persist { at, path, .. }) = &node.persist else { continue };
        let steps = &circuit.steps[circuit.steps_of(id)];
        let is_machine = steps.iter().any(|step| step.work.is::<Stepping>());
        if selection(node).is_none() && !is_machine {
            return Err(error!(at, "the state of `{}` cannot outlast a restart", node.facts.name)
                .note("it is about the latest tuples or an open window, which a restart cuts off")
                .fix("remove it, and keep a running total in a `select` with persist = true"));
        } else if let Some(total) = stray(query, circuit, steps) {
            let beside = if is_machine { "within a machine" } else { "beside a temporal function" };
            return Err(error!(at, "`{total}` cannot outlast a restart {beside}")
                .fix("move it to a `select` of its own, with persist = true"));
        } else if steps.iter().all(|step| kept(query, circuit, step).is_none()) {
            return Err(error!(at, "`{}` has nothing that outlasts a restart", node.name)
                .note(
                    "that is what `integral` and `hold` have, and a recurrence without at_gap = \"restart\"",
                )
                .fix("remove it, or put it on the stream that has the total"));
        } else if !paths.insert(std::path::Path::new(".").join(&path.value)) {
            return Err(error!(&path.at, "two streams keep their state in `{}`", path.value)
                .fix("give each its own file"));
        }
    }
    Ok(())
}

impl<'a> Site<'a> {
    pub fn persisted(&self) -> Option<Persisted<'a>> {
        let kept = kept(self.query, self.circuit, self.step())?;
        Some(Persisted { settings: self.node().persist.as_ref()?, site: *self, kept })
    }
}

/// The entries of `select` that it keeps, each with its form and its bytes.
fn totals(select: &Select) -> impl Iterator<Item = (usize, String, u64)> {
    let calls = select.stateful_calls().filter(|(_, stateful, _)| stateful.can_last());
    calls.map(|(entry, stateful, _)| match (stateful, select.entries[entry].ty) {
        (Stateful::Integral, _) => (entry, "sum".into(), 16),
        (_, ty) => (entry, ty.to_string(), ty.layout().0),
    })
}

impl<'a> Persisted<'a> {
    fn key(&self) -> &'a [usize] {
        if let Kept::Totals(_, key) = self.kept { key } else { &[] }
    }

    /// The bytes of each value.
    fn sizes(&self) -> Vec<u64> {
        match self.kept {
            Kept::Totals(select, _) => totals(select).map(|(.., bytes)| bytes).collect(),
            Kept::Entries(states) => vec![8; states.len()],
        }
    }

    /// A recurrence has its own name, and any other call that of the first column which reads it.
    fn names(&self, select: &'a Select) -> Vec<Option<&'a str>> {
        let (entries, mut names) = (&select.entries, vec![None; select.entries.len()]);
        for (entry, stateful, _) in select.stateful_calls() {
            if let Stateful::Recurrence { name, .. } = stateful {
                names[entry] = Some(&name[..]);
            }
        }
        let mut is_seen = vec![false; entries.len()];
        for (&entry, column) in select.columns.iter().zip(&self.site.row().schema.0) {
            let mut open = vec![entry];
            while let Some(entry) = open.pop() {
                if !std::mem::replace(&mut is_seen[entry], true) {
                    names[entry].get_or_insert(&column.name);
                    open.extend(entries[entry].walk().filter_map(Expr::as_entry));
                }
            }
        }
        names
    }

    /// The form and the meaning of its key, and its values.
    pub fn describe(&self) -> ([String; 2], Vec<Lasting>) {
        let (query, input) = (self.site.query, self.site.node().inputs[0]);
        let (meaning::Meaning { rows, columns }, from) =
            (meaning::of_node(query, input), &query.nodes[input]);
        let select = match self.kept {
            Kept::Totals(select, _) => select,
            Kept::Entries(states) => {
                let count = |state: &String| {
                    let (name, form) = (format!("entries('{state}')"), Type::I64.to_string());
                    Lasting { meaning: meaning::of_parts([&rows[..], &name]), name, form }
                };
                return (Default::default(), states.iter().map(count).collect());
            }
        };
        let (entries, names) = (meaning::of_entries(select, &columns), self.names(select));
        let mut taken = HashSet::new();
        let value = |(entry, form, _): (usize, String, u64)| {
            let first = names[entry].unwrap_or_default();
            let mut candidates =
                std::iter::once(first.into()).chain((2..).map(|number| format!("{first} #{number}")));
            let name = candidates.find(|name: &String| taken.insert(name.clone())).unwrap_or_default();
            Lasting { name, form, meaning: meaning::of_parts([&rows[..], &entries[entry]]) }
        };
        let types = self.key().iter().map(|&column| from.schema.0[column].ty.to_string());
        let meanings = self.key().iter().map(|&column| &columns[column][..]);
        let key = [types.collect::<Vec<_>>().join(" "), meanings.collect::<Vec<_>>().join(" ")];
        (key, totals(select).map(value).collect())
    }

    fn rows(state: &State) -> u64 {
        state.tables.first().map_or(1, |table| table.keys)
    }

    /// The most that a copy has. Each part begins with its length, and a key has its age.
    pub fn bytes(&self, state: &State) -> Bytes {
        let words = key_words(&self.site.input_row(0).schema, self.key().iter().copied()) as u64;
        let row = 16 + 8 * words + self.sizes().iter().map(|bytes| 8 + bytes).sum::<u64>();
        Bytes(8) + Bytes(row).times(Self::rows(state))
    }

    /// `state` with the room for its copies.
    pub fn with_copies(&self, mut state: State) -> State {
        let bytes = self.bytes(&state).times(COPIES);
        state.reasons.push(Reasoning { holds: "the copies for `persist`".into(), bytes, terms: Vec::new() });
        State { bytes: state.bytes + bytes, ..state }
    }

    /// The nanoseconds of a copy, which any turn may have to make. The first also dates the keys.
    pub fn cost(&self, state: &State) -> f64 {
        let row = KEY_COST + VALUE_COST * self.sizes().len() as f64;
        row * Self::rows(state) as f64 + BYTE_COST * self.bytes(state).0 as f64
    }
}
