//! Where f32 would do, on a processor that computes f64 in software. Each change is compiled in full, and found to
//! lower the load.

mod harm;
mod why;

use super::edit::Edit;
use super::{EFFORT, Offer};
use crate::admit::percent;
use crate::analysis::{Analysis, analyse};
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{NodeId, Source, Stream, VERDICTS};
use crate::plan::{Precision, Scaling, Type};
use crate::profile::Profile;

/// A smaller share of the plan's load is not worth a word.
const LEAST_SAVING: f64 = 0.002;

pub struct Hint {
    /// The source or stream.
    pub node: NodeId,
    /// Its own changes, after those upstream that they need.
    pub offer: Offer,
    /// The share of the processor that those save together.
    pub saving: f64,
    /// Whether it holds only if an f64 of a source has no more digits than an f32.
    pub is_conditional: bool,
    pub is_admitted: bool,
    pub diagnostic: Diagnostic,
}

struct Search<'a> {
    original: &'a Analysis,
    profile: Option<&'a Profile>,
    effort: usize,
    /// The changes so far that do no harm, each with the node that it makes narrower.
    harmless: Vec<(NodeId, Edit)>,
    hints: Vec<Hint>,
}

impl Search<'_> {
    /// `None` if the changed plan is invalid or worse, or the effort is spent.
    fn trial(&mut self, edits: &[Edit]) -> Option<Analysis> {
        (self.effort < EFFORT).then_some(())?;
        let mut plan = self.original.plan.clone();
        edits.iter().for_each(|edit| edit.apply(&mut plan));
        self.effort += self.original.effort;
        let changed = analyse(plan, self.profile, self.original.options).ok()?;
        let is_no_worse = changed.is_admitted() || !self.original.is_admitted();
        (is_no_worse && harm::count(&changed) <= harm::count(self.original)).then_some(changed)
    }

    /// Adds a hint, if `changed` has less load than the plan, and than it has with the changes upstream alone.
    fn add(
        &mut self,
        node: NodeId,
        at: &Place,
        edits: Vec<Edit>,
        [upstream, changed]: [&Analysis; 2],
        notes: Vec<String>,
    ) {
        let [old, between, new] = [self.original, upstream, changed].map(|it| it.schedule.utilization());
        if !old.is_finite() || old.min(between) - new <= LEAST_SAVING * old {
            return;
        }
        let is_conditional = edits.iter().any(|edit| matches!(edit, Edit::SingleColumn(..)));
        let (name, offer) = (&self.original.query.nodes[node].name, Offer { edits, remark: None });
        let condition =
            if is_conditional { ", if 7 digits are enough for what the source gives" } else { "" };
        let message = format!(
            "`{name}` computes with f64, which a Cortex-M4F does in software; f32 would do{condition}"
        );
        let [saved, from, to] = [old - new, old, new].map(percent);
        let fix = format!("{offer} saves {saved} of the processor: the load falls from {from} to {to}");
        let diagnostic = Diagnostic { notes, ..Diagnostic::hint(at, message) }.fix(fix);
        let is_admitted = changed.is_admitted();
        self.hints.push(Hint { node, offer, saving: old - new, is_conditional, is_admitted, diagnostic });
    }

    fn source(&mut self, id: NodeId, source: &Source) {
        let (original, name) = (self.original, &source.name.value);
        let step = original
            .circuit
            .steps_of(id)
            .map(|step| &original.circuit.steps[step])
            .rfind(|step| step.is_result());
        let Some(row) = step.map(|step| &original.circuit.rows[step.row]) else { return };
        let (mut edits, mut notes, mut best, mut first) = (Vec::new(), Vec::new(), None, None);
        let single = Source { precision: Precision::Single, ..source.clone() };
        let is_narrowed = |column: &&_| single.scaling_type(column) != source.scaling_type(column);
        let scaled = || source.columns.iter().filter(|column| column.scaling != Scaling::NONE);
        let keeps_counts = scaled()
            .filter(is_narrowed)
            .all(|column| column.ty != Type::I16 || harm::keeps_its_counts(column.scaling));
        let scaling = scaled().find(is_narrowed).filter(|_| keeps_counts);
        let mut candidates =
            Vec::from_iter(scaling.map(|column| (column, Edit::Single("source", name.clone()))));
        for (index, column) in source.columns.iter().enumerate() {
            let edit = Edit::SingleColumn(name.clone(), column.type_keys.clone());
            let is_wanted = column.ty == Type::F64 && column.scaling == Scaling::NONE && row.is_needed(index);
            let is_new = candidates.iter().all(|(_, other)| *other != edit);
            if is_wanted && is_new && harm::may_be_a_reading(&original.query.nodes[id], index, column) {
                candidates.push((column, edit));
            }
        }
        for (column, edit) in candidates {
            if let Some(changed) = self.trial(&[&edits[..], std::slice::from_ref(&edit)].concat()) {
                edits.push(edit);
                notes.push(why::of_column(column));
                (best, first) = (Some(changed), first.or(Some(&column.name.at)));
            }
        }
        self.harmless.extend(edits.iter().map(|edit| (id, edit.clone())));
        if let Some((changed, at)) = best.zip(first) {
            self.add(id, at, edits, [original, &changed], notes);
        }
    }

    /// `members` are the streams that its table stands for: several, if it has `sql`.
    fn stream(&mut self, id: NodeId, members: &[&Stream]) {
        let (query, name) = (&self.original.query, &self.original.query.nodes[id].name);
        let upstream = query.upstream(id);
        let needed = self.harmless.iter().filter(|(node, _)| upstream.contains(node));
        let mut edits: Vec<Edit> = needed.map(|(_, edit)| edit.clone()).collect();
        let prepared = if edits.is_empty() { None } else { self.trial(&edits) };
        let before = prepared.as_ref().unwrap_or(self.original);
        let own = Edit::Single("stream", name.clone());
        edits.push(own.clone());
        let Some(changed) = self.trial(&edits) else { return };
        let is_member = |&node: &NodeId| {
            query.nodes[node].section() == "stream"
                && members.iter().any(|it| it.name.value == query.nodes[node].name)
        };
        let pair = |node: NodeId| (&before.query.nodes[node], &changed.query.nodes[node]);
        let nodes: Vec<_> = upstream.into_iter().filter(is_member).map(pair).collect();
        if nodes.iter().all(|(old, new)| old.schema == new.schema && old.op.exprs() == new.op.exprs()) {
            return;
        }
        self.harmless.push((id, own));
        self.add(id, &query.nodes[id].operator_at, edits, [before, &changed], why::of_stream(&nodes));
    }
}

pub fn hints(original: &Analysis, profile: Option<&Profile>) -> Vec<Hint> {
    let plan = &original.plan;
    if plan.target.chip().is_none() || original.options.replay_only {
        return Vec::new();
    }
    let mut search = Search { original, profile, effort: 0, harmless: Vec::new(), hints: Vec::new() };
    for (id, node) in original.query.used() {
        let members: Vec<&Stream> =
            plan.streams.iter().filter(|stream| stream.table() == node.name).collect();
        let is_requirement =
            plan.sinks.iter().any(|sink| sink.name.value.strip_prefix(VERDICTS) == Some(&node.name));
        if let Some(source) = node.as_source() {
            search.source(id, source);
        } else if node.section() == "stream"
            && !is_requirement
            && members.iter().any(|it| it.precision == Precision::Double)
        {
            search.stream(id, &members);
        }
    }
    search.hints
}
