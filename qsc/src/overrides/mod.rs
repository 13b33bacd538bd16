//! Puts adapted entries in the place of the plan's figures.
//!
//! They apply to the typed query, whose sources have their rates already. So a volume that has
//! shifted reaches only what is downstream (section 11.5), and no result changes.

mod knobs;

pub use knobs::{Knob, knobs};

use crate::cost::{Basis, CostModel, Costs};
use crate::diagnostic::{Diagnostic, list};
use crate::hash;
use crate::identity::fingerprint;
use crate::ir::{Circuit, Node, NodeId, Plan, Query, Section, burst_of, drift_of};
use crate::plan::{DataRate, Volume};
use crate::profile::figure::{exact_number, exact_span};
use crate::profile::{Entry, Figure};
use crate::sort::Sort;
use crate::units::{Fraction, Span, to_f64};

/// An operator, or else the target.
pub type Owner = Option<NodeId>;

/// A profile's entries, by what a plan makes of them.
#[derive(Default)]
pub struct Overrides {
    pub applied: Vec<(Owner, Entry)>,
    /// Those among them that tune a step.
    pub tuned: Vec<Knob>,
    /// Volumes, while the plan has the maximum rate.
    pub dormant: Vec<Entry>,
    /// Their operator, or what the plan declares for it, has changed.
    lapsed: Vec<Entry>,
}

/// A board keeps its own time, so only other sources have a burst, a drift and a band.
pub fn is_free_source(node: &Node) -> bool {
    node.as_source().is_some() && node.inputs.is_empty()
}

pub fn place(query: &Query, owner: Owner) -> String {
    owner.map_or("target".into(), |id| format!("{}.{}", query.nodes[id].section(), query.nodes[id].name))
}

fn can_have(node: Option<&Node>, figure: Figure) -> bool {
    let Some(node) = node else { return figure == Figure::WakeupLatency };
    match figure {
        Figure::Burst | Figure::Drift => is_free_source(node),
        Figure::Output => node.section() == "stream",
        Figure::Deficit | Figure::Surplus => node.section() == "stream" || is_free_source(node),
        Figure::Cost | Figure::Slower | Figure::Backlog => true,
        _ => false,
    }
}

fn declared(plan: &Plan, node: Option<&Node>, figure: Figure) -> Option<String> {
    let Some(node) = node else { return plan.target.wakeup_latency.map(exact_span) };
    let (cost, per_period) = (&node.cost, node.cost.per_period.as_ref().map(|cost| cost.value));
    match figure {
        Figure::Burst => node.as_source()?.burst.map(|burst| burst.to_string()),
        Figure::Output => node.declared_output().map(exact_number),
        Figure::Deficit => cost.volume.map(|volume| volume.deficit.to_string()),
        Figure::Surplus => cost.volume.map(|volume| volume.surplus.to_string()),
        Figure::Cost => (cost.per_tuple.map(|each| exact_span(each) + " per tuple"))
            .or(per_period.map(|cost| exact_span(cost.time) + " per period")),
        Figure::Slower => per_period.map(|cost| exact_span(cost.slower)),
        Figure::Backlog => per_period.map(|cost| exact_span(cost.backlog)),
        _ => None,
    }
}

/// An entry for a plan that has none applied, with its `value` and `why` yet to be given.
pub fn blank(plan: &Plan, query: &Query, circuit: &Circuit, owner: Owner, figure: Figure) -> Entry {
    let of_node = |node| hash::of(circuit.steps_of(node).map(|id| fingerprint(query, circuit, id)));
    // A wake-up latency is that of one way of waiting.
    let of_target = if plan.target.spins() { plan.target.wait.name() } else { "" };
    Entry {
        at: place(query, owner),
        fingerprint: owner.map_or(of_target.into(), |node| format!("{:016x}", of_node(node))),
        input: None,
        figure,
        value: 0.into(),
        order: Vec::new(),
        replaces: declared(plan, owner.map(|id| &query.nodes[id]), figure),
        why: String::new(),
    }
}

/// A source that declares none stays within its burst.
pub fn volume(node: &Node) -> Volume {
    let burst = node.as_source().map_or(0.0, burst_of);
    node.cost.volume.unwrap_or(Volume { output: None, deficit: burst, surplus: burst })
}

/// The mean tuples of one run, declared or not.
pub fn output(query: &Query, node: &Node) -> Fraction {
    node.planned_rate.over(query.input_rate(node)) * node.run_size()
}

impl Overrides {
    /// `query` and `circuit` are the plan's own.
    pub fn new(plan: &Plan, query: &Query, [written, circuit]: [&Circuit; 2], entries: &[Entry]) -> Self {
        let mut overrides = Self::default();
        let knobs = std::cell::LazyCell::new(|| knobs(plan, query, [written, circuit]));
        // Only a run on Linux adapts a time, which says nothing about a microcontroller.
        for entry in entries.iter().filter(|entry| plan.target.chip().is_none() || !entry.figure.is_timing())
        {
            if let Some(knob) =
                entry.figure.is_tuning().then(|| knobs.iter().find_map(|knob| knob.set_to(entry))).flatten()
            {
                overrides.applied.push((Some(knob.node), entry.clone()));
                overrides.tuned.push(knob);
                continue;
            }
            let mut owners = query.used().map(|(id, _)| Some(id)).chain([None]);
            let owner = owners.find(|&owner| place(query, owner) == entry.at).filter(|&owner| {
                let now = blank(plan, query, circuit, owner, entry.figure);
                can_have(owner.map(|id| &query.nodes[id]), entry.figure)
                    && (&now.input, &now.fingerprint, &now.replaces)
                        == (&entry.input, &entry.fingerprint, &entry.replaces)
            });
            match owner {
                None => overrides.lapsed.push(entry.clone()),
                Some(_) if entry.figure.is_volume() && plan.schedule.data_rate == DataRate::Max => {
                    overrides.dormant.push(entry.clone());
                }
                Some(owner) => overrides.applied.push((owner, entry.clone())),
            }
        }
        // A source's burst goes ahead of the band that starts from it.
        overrides.applied.order_by_key(|(owner, entry)| (*owner, entry.figure));
        overrides
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.applied.iter().map(|(_, entry)| entry)
    }

    pub fn value(&self, owner: Owner, figure: Figure) -> Option<Fraction> {
        let found = self.applied.iter().find(|(other, entry)| (*other, entry.figure) == (owner, figure));
        found.map(|(_, entry)| entry.value)
    }

    pub fn setting(&self, knob: &Knob) -> Option<&Entry> {
        self.tuned.iter().map(|tuned| &tuned.entry).find(|entry| entry.name() == knob.entry.name())
    }

    pub fn tune(&self, circuit: &mut Circuit) {
        circuit.tunings.resize_with(circuit.steps.len(), Default::default);
        self.tuned.iter().for_each(|knob| knob.apply(circuit));
    }

    pub fn retime(&self, circuit: &Circuit, costs: &mut Costs) {
        for (owner, Entry { figure, value, .. }) in &self.applied {
            let (value, span) = (to_f64(*value), Span(value.to_integer() as i64));
            let Some(node) = *owner else {
                (costs.wakeup, costs.wakeup_basis) = (costs.wakeup.max(span), Basis::Adaptation);
                continue;
            };
            for id in circuit.steps_of(node) {
                match (&mut costs.steps[id].model, figure) {
                    (CostModel::Linear(cost), Figure::Cost) => {
                        for part in [&mut cost.fixed, &mut cost.per_input, &mut cost.per_output] {
                            *part *= value;
                        }
                    }
                    (CostModel::PerPeriod(cost, _), Figure::Cost) => {
                        cost.time = Span::of_nanos(cost.time.0 as f64 * value);
                    }
                    // An operator's first step has the jitter of all.
                    _ if !circuit.opens_node(id) => {}
                    (CostModel::Linear(cost), Figure::Slower) => cost.slower = cost.slower.max(value),
                    (CostModel::Linear(cost), Figure::Backlog) => cost.backlog = cost.backlog.max(value),
                    (CostModel::PerPeriod(cost, _), Figure::Slower) => cost.slower = cost.slower.max(span),
                    (CostModel::PerPeriod(cost, _), Figure::Backlog) => cost.backlog = cost.backlog.max(span),
                    _ => {}
                }
            }
        }
    }

    /// Gives the nodes their adapted volumes, densities and disorder. Returns whether there were any.
    pub fn revise(&self, nodes: &mut [Node]) -> bool {
        let mut is_revised = false;
        for (owner, Entry { figure, value, .. }) in &self.applied {
            let Some(node) = owner.filter(|_| !figure.is_timing()).map(|id| &mut nodes[id]) else { continue };
            let (old, number) = (volume(node), to_f64(*value));
            match (&mut node.section, figure) {
                (Section::Source(source), Figure::Burst) => {
                    source.burst = Some(number.max(burst_of(source)) as u64);
                }
                (Section::Source(source), Figure::Drift) => {
                    source.drift = Some(number.max(drift_of(source)));
                }
                (Section::Source(source), Figure::Disorder) => {
                    source.disorder = Span(value.to_integer() as i64)
                }
                _ if figure.is_tuning() => continue,
                (_, Figure::Output) => node.cost.volume = Some(Volume { output: Some(*value), ..old }),
                (_, Figure::Deficit) => {
                    node.cost.volume = Some(Volume { deficit: number.max(old.deficit), ..old })
                }
                (_, Figure::Surplus) => {
                    node.cost.volume = Some(Volume { surplus: number.max(old.surplus), ..old })
                }
                _ => {}
            }
            is_revised = true;
        }
        is_revised
    }

    pub fn warning(&self, query: &Query) -> Option<Diagnostic> {
        let first = self.lapsed.first()?;
        let node = (0..query.nodes.len()).find(|&id| place(query, Some(id)) == first.at).unwrap_or(0);
        let names: Vec<String> = self.lapsed.iter().map(Entry::name).collect();
        let names = list(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let message =
            format!("the plan has changed since {names} was adapted, so its own figures hold again");
        let warning = Diagnostic::warning(&query.nodes[node].at, message);
        Some(warning.fix("remove those [[adapted]] tables from the profile, as the next adaptation will"))
    }
}
