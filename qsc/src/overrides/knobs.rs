//! What a plan has that can be tuned, and how a profile's entries are put in force.

use super::place;
use crate::expr::Expr;
use crate::hash;
use crate::identity::{self, fingerprint};
use crate::ir::{Circuit, Keying, Node, NodeId, Plan, Query, Step, StepId, TableTuning, Tuning, Work};
use crate::operators::filter::{Filter, guarded};
use crate::operators::groups::Groups;
use crate::operators::matching::Match;
use crate::operators::per_key::PerKey;
use crate::profile::{Entry, Figure};
use crate::units::{Fraction, Span};

#[derive(Clone)]
pub struct Knob {
    pub node: NodeId,
    pub step: StepId,
    /// The input of a `match` that it is for.
    pub port: Option<usize>,
    /// With the plan's own order, and without a value.
    pub entry: Entry,
    /// What a bound never exceeds.
    pub declared: Option<Fraction>,
    /// See [`guarded`].
    pub guarded: u32,
    /// An `idle` at which keys give rows is part of the query, so only the plan can change it.
    pub is_advice: bool,
}

fn nanos(span: Span) -> Fraction {
    i128::from(span.0).into()
}

fn count(count: u64) -> Fraction {
    i128::from(count).into()
}

fn conjuncts(step: &Step) -> Vec<Expr> {
    step.work.get().map_or(Vec::new(), Filter::conjuncts)
}

fn gives_at_parting(node: &Node) -> bool {
    node.op.get().is_some_and(|PerKey { job, .. }| job.gives_at_parting())
}

/// Each with its input, and what the plan declares.
fn figures(query: &Query, circuit: &Circuit, id: StepId) -> Vec<(Figure, Option<usize>, Option<Fraction>)> {
    let step = &circuit.steps[id];
    let (node, mut all) = (&query.nodes[step.node], Vec::new());
    // One run says nothing of the keys that are stored.
    if node.persist.is_some() {
        return all;
    }
    let mut bound = |figure, port, declared: Option<Fraction>| {
        all.extend(declared.map(|declared| (figure, port, Some(declared))));
    };
    let is_keyed =
        |id: &StepId| circuit.steps[*id].work.is::<Groups>() || circuit.steps[*id].work.is::<PerKey>();
    if let Some(source) = step.source(query).filter(|_| step.inputs.is_empty()) {
        bound(Figure::Disorder, None, (source.disorder > Span::ZERO).then(|| nanos(source.disorder)));
    } else if !conjuncts(step).is_empty() {
        all.push((Figure::Order, None, None));
    } else if let Some(keying) =
        node.keying().filter(|_| circuit.steps_of(step.node).find(is_keyed) == Some(id))
    {
        bound(Figure::MaxGroups, None, keying.max_groups.map(count));
        if gives_at_parting(node) {
            bound(Figure::Idle, None, keying.idle.map(nanos));
        } else if step.work.is::<PerKey>() && step.inputs.len() == 1 {
            all.push((Figure::Idle, None, keying.idle.map(nanos)));
        }
    } else if let Some(Match { windows, max_groups, .. }) = step.work.get() {
        bound(Figure::MaxGroups, None, max_groups.map(count));
        for (port, window) in windows.iter().enumerate() {
            bound(Figure::MaxPerKey, Some(port), window.max_per_key.map(count));
            bound(Figure::Lag, Some(port), window.within.map(nanos));
        }
        for port in (0..windows.len()).filter(|_| windows.len() > 2) {
            all.extend([Figure::Order, Figure::Cache].map(|figure| (figure, Some(port), None)));
        }
    }
    all
}

/// As the plan writes it, with its place if it is listed again.
fn input_name(plan: &Plan, stream: &str, port: usize) -> String {
    let declared = plan.streams.iter().find(|other| other.name.value == stream);
    let inputs = declared.map_or(&[][..], |stream| &stream.inputs);
    match inputs.get(port).map(|input| &input.value) {
        Some(name) if inputs[..port].iter().all(|earlier| earlier.value != *name) => name.clone(),
        name => format!("{} ({})", name.map_or("input", |name| name), port + 1),
    }
}

/// `query` and `circuit` are the plan's own. What other queries share or need changes no fingerprint.
pub fn knobs(plan: &Plan, query: &Query, [written, circuit]: [&Circuit; 2]) -> Vec<Knob> {
    let (keys, mut knobs) = (identity::written_keys(query, written), Vec::new());
    for (id, step) in circuit.steps.iter().enumerate() {
        for (figure, port, declared) in figures(query, circuit, id) {
            let (node, tests) = (&query.nodes[step.node], conjuncts(step));
            // A bound lasts as long as the state that it has shaped.
            let part = |id: StepId| {
                if figure.is_bound() { keys[id].clone() } else { fingerprint(query, written, id) }
            };
            let order = match (step.work.get(), port) {
                _ if figure != Figure::Order => Vec::new(),
                (Some(Match { windows, .. }), Some(port)) => Tuning::default().probes(port, windows.len()),
                _ => (0..tests.len()).collect(),
            };
            let entry = Entry {
                at: place(query, Some(step.node)),
                input: port.map(|port| input_name(plan, &node.name, port)),
                fingerprint: format!("{:016x}", hash::of(written.steps_of(step.node).map(part))),
                figure,
                value: 0.into(),
                order,
                replaces: declared.map(|declared| figure.spell(declared)),
                why: String::new(),
            };
            let is_advice = figure == Figure::Idle && gives_at_parting(node);
            let guarded = guarded(&tests);
            knobs.push(Knob { node: step.node, step: id, port, entry, declared, guarded, is_advice });
        }
    }
    knobs
}

impl Knob {
    /// Whether it is set to less than the plan declares.
    pub fn is_tight(&self) -> bool {
        self.entry.figure.is_bound() && self.declared.is_none_or(|declared| self.entry.value < declared)
    }

    fn allows(&self, order: &[usize]) -> bool {
        let keeps_its_guards = |(place, &test): (usize, &usize)| {
            self.guarded >> test & 1 == 0 || (0..test).all(|earlier| order[..place].contains(&earlier))
        };
        order.len() == self.entry.order.len()
            && self.entry.order.iter().all(|test| order.contains(test))
            && order.iter().enumerate().all(keeps_its_guards)
    }

    /// Itself as `entry` sets it, if that is meant for it and still applies.
    pub fn set_to(&self, entry: &Entry) -> Option<Self> {
        let meant = &self.entry;
        let applies = meant.name() == entry.name()
            && (&meant.fingerprint, &meant.replaces) == (&entry.fingerprint, &entry.replaces)
            && self.declared.is_none_or(|declared| entry.value <= declared)
            && self.allows(&entry.order)
            && !self.is_advice;
        applies.then(|| Self { entry: entry.clone(), ..self.clone() })
    }

    /// Sets all but a `disorder`, which is the source's own.
    pub fn apply(&self, circuit: &mut Circuit) {
        let Self { entry: Entry { figure, value, order, .. }, port, .. } = self;
        let (number, tuning) = (value.to_integer() as u64, &mut circuit.tunings[self.step]);
        let place = port.unwrap_or(0);
        tuning.tables.resize(tuning.tables.len().max(place + 1), TableTuning::default());
        match figure {
            Figure::Lag | Figure::Idle => tuning.tables[place].reach = Some(Span(number as i64)),
            Figure::Cache => tuning.tables[place].cells = number,
            Figure::Order if port.is_some() => tuning.tables[place].order = order.clone(),
            Figure::Order => tuning.order = order.clone(),
            Figure::MaxGroups | Figure::MaxPerKey => self.narrow(circuit, Some(number)),
            _ => {}
        }
    }

    fn narrow(&self, circuit: &mut Circuit, most: Option<u64>) {
        let steps = circuit.steps.iter_mut().zip(&mut circuit.tunings);
        for (step, tuning) in steps.filter(|(step, _)| step.node == self.node) {
            let narrowed = |keying: &Keying| Keying { max_groups: most, ..keying.clone() };
            let work: Box<dyn Work> = if let Some(groups @ Groups { keying, .. }) = step.work.get() {
                Box::new(Groups { keying: narrowed(keying), ..groups.clone() })
            } else if let Some(PerKey { keying, job }) = step.work.get() {
                Box::new(PerKey { keying: narrowed(keying), job: job.clone() })
            } else if let Some(mut matching) = step.work.get::<Match>().cloned() {
                *self.port.map_or(&mut matching.max_groups, |port| &mut matching.windows[port].max_per_key) =
                    most;
                Box::new(matching)
            } else {
                continue;
            };
            tuning.declared.get_or_insert(std::mem::replace(&mut step.work, work));
        }
    }
}
