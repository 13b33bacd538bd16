//! What a plan has that can be tuned, and how a profile's entries are put in force.

use crate::adapt::overrides::{place, steps_of};
use crate::adapt::{Entry, Figure};
use crate::identity::fingerprint;
use crate::lower::{Circuit, StepId, TableTuning, Tuning, Work, conjuncts, guarded};
use crate::plan::Plan;
use crate::query::{NodeId, Op, Query};
use crate::units::{Fraction, Span};
use crate::{hash, identity};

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

/// Each with its input, and what the plan declares.
fn figures(query: &Query, circuit: &Circuit, id: StepId) -> Vec<(Figure, Option<usize>, Option<Fraction>)> {
    let step = &circuit.steps[id];
    let (op, mut all) = (&query.nodes[step.node].op, Vec::new());
    let mut bound = |figure, port, declared: Option<Fraction>| {
        all.extend(declared.map(|declared| (figure, port, Some(declared))));
    };
    match &step.work {
        Work::Source => {
            let disorder = step.source(query).map(|source| source.disorder);
            bound(Figure::Disorder, None, disorder.filter(|&own| own > Span::ZERO).map(nanos));
        }
        Work::Filter(_) if !conjuncts(&step.work).is_empty() => all.push((Figure::Order, None, None)),
        Work::Groups(_) | Work::PerKey(_) => {
            let Some(keying) = op.keying() else { return all };
            let is_keyed = |&id: &StepId| matches!(circuit.steps[id].work, Work::Groups(_) | Work::PerKey(_));
            if steps_of(circuit, step.node).find(is_keyed) != Some(id) {
                return all;
            }
            bound(Figure::MaxGroups, None, keying.max_groups.map(count));
            match (&step.work, op) {
                (_, Op::PerKey(own)) if own.job.gives_at_parting() => {
                    bound(Figure::Idle, None, keying.idle.map(nanos));
                }
                (Work::PerKey(_), _) if circuit.closings(step).is_none() => {
                    all.push((Figure::Idle, None, keying.idle.map(nanos)));
                }
                _ => {}
            }
        }
        Work::Match(own) => {
            bound(Figure::MaxGroups, None, own.max_groups.map(count));
            for (port, window) in own.windows.iter().enumerate() {
                bound(Figure::MaxPerKey, Some(port), window.max_per_key.map(count));
                bound(Figure::Lag, Some(port), window.within.map(nanos));
            }
            for port in (0..own.windows.len()).filter(|_| own.windows.len() > 2) {
                all.extend([Figure::Order, Figure::Cache].map(|figure| (figure, Some(port), None)));
            }
        }
        _ => {}
    }
    all
}

/// As the plan writes it, with its place if it is listed again.
fn input_name(plan: &Plan, stream: &str, port: usize) -> String {
    let inputs = plan.streams.iter().find(|own| own.name.value == stream).map_or(&[][..], |own| &own.inputs);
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
            let (node, tests) = (&query.nodes[step.node], conjuncts(&step.work));
            // A bound lasts as long as the state that it has shaped.
            let part = |id: StepId| {
                if figure.is_bound() { keys[id].clone() } else { fingerprint(query, written, id) }
            };
            let order = match (&step.work, port) {
                _ if figure != Figure::Order => Vec::new(),
                (Work::Match(own), Some(port)) => Tuning::default().probes(port, own.windows.len()),
                _ => (0..tests.len()).collect(),
            };
            let entry = Entry {
                at: place(query, Some(step.node)),
                input: port.map(|port| input_name(plan, &node.name, port)),
                fingerprint: format!("{:016x}", hash::of(steps_of(written, step.node).map(part))),
                figure,
                value: 0.into(),
                order,
                replaces: declared.map(|declared| figure.spell(declared)),
                why: String::new(),
            };
            let is_advice =
                figure == Figure::Idle && matches!(&node.op, Op::PerKey(own) if own.job.gives_at_parting());
            knobs.push(Knob {
                node: step.node,
                step: id,
                port,
                entry,
                declared,
                guarded: guarded(&tests),
                is_advice,
            });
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
        let own = &self.entry;
        let applies = own.name() == entry.name()
            && (&own.fingerprint, &own.replaces) == (&entry.fingerprint, &entry.replaces)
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
            let (declared, bound) = match &mut step.work {
                Work::Groups(own) => (Work::Groups(own.clone()), &mut own.keying.max_groups),
                Work::PerKey(own) => (Work::PerKey(own.clone()), &mut own.keying.max_groups),
                Work::Match(own) => match (Work::Match(own.clone()), self.port) {
                    (declared, Some(port)) => (declared, &mut own.windows[port].max_per_key),
                    (declared, None) => (declared, &mut own.max_groups),
                },
                _ => continue,
            };
            *bound = most;
            tuning.declared.get_or_insert(declared);
        }
    }
}
