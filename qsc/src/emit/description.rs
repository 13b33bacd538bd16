//! `plan.rs`: what the runtime has to know about the sources, sinks and tasks.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::connectors::scalings;
use super::dialect::dialect;
use crate::admit::{peak_load, task_names};
use crate::analysis::Analysis;
use crate::identity::{Owner, fingerprint};
use crate::ir::{End, Epoch, Node, Origin, Pace, Site, Source, SourceColumn, StepId, TimeBase, rows_of};
use crate::operators::require::Require;
use crate::plan::{Cell, Dialect, Part, RunTime, Scaling, Type};
use crate::report::cost_basis;
use crate::rust::*;
use crate::units::Span;

/// A longer run of empty windows is taken for a wrong timestamp.
const MOST_EMPTY_WINDOWS: i64 = 10_000_000;

fn epoch(node: &Node) -> TokenStream {
    let epoch = ident(&format!("{:?}", node.epoch));
    quote!(qsc_formats::Epoch::#epoch)
}

fn absolute_epoch(node: &Node) -> Option<TokenStream> {
    (node.epoch != Epoch::Relative).then(|| epoch(node))
}

pub(super) fn place(cell: &Cell) -> TokenStream {
    match cell {
        Cell::Header(header) => quote!(qsc_formats::Place::Header(#header)),
        &Cell::Index(index) => {
            let index = number(index);
            quote!(qsc_formats::Place::Index(#index))
        }
    }
}

fn column(column: &SourceColumn, is_read: bool) -> TokenStream {
    let name = &column.name.value;
    let place = match &column.origin {
        Origin::Signal(..) | Origin::Device(_) => None,
        Origin::Cell(cell) => (*cell != Cell::Header(name.clone())).then(|| place(cell)),
        &Origin::Channel(channel) => {
            Some(number(channel)).map(|channel| quote!(qsc_formats::Place::Channel(#channel)))
        }
    };
    updated!(qsc_host::ColumnPlan::new(#name), place = place, is_read = (!is_read).then_some(false))
}

/// Whether a scaling can take a value beyond its type.
fn can_overflow(ty: Type, Scaling { scale, offset }: Scaling) -> bool {
    let scaled = |largest: f64| largest * scale.abs() + offset.abs();
    match ty {
        Type::F32 => (scaled(f32::MAX.into()) as f32).is_infinite(),
        Type::F64 => scaled(f64::MAX).is_infinite(),
        _ => scaled(i64::MAX as f64).is_infinite(),
    }
}

impl Emitter<'_> {
    /// `settings` has the static of each connector, and `statistics` those in which steps note their data.
    pub(super) fn description(
        &self,
        name: &str,
        settings: &BTreeMap<StepId, TokenStream>,
        statistics: &[(StepId, Ident)],
    ) -> Module {
        let (analysis, leaps) = (self.analysis, self.longest_leaps());
        let connector = |site: Site| settings.get(&site.id).map(|path| quote!(&#path));
        let ends = |end: End| analysis.sites().filter(move |site| site.step().end == Some(end));
        let sources = ends(End::Source).filter_map(|site| {
            Some(self.source(site, site.node().as_source()?, connector(site), leaps[site.id]))
        });
        let tasks = task_names(&analysis.query, &analysis.schedule).into_iter().enumerate();
        let watchdog = analysis.plan.target.watchdog.as_ref().map(|watchdog| {
            let (device, seconds) = (&watchdog.device, number(watchdog.seconds));
            quote!(qsc_host::Watchdog { device: #device, seconds: #seconds })
        });
        let assumptions = updated!(
            qsc_host::Assumptions::DEFAULT,
            costs = Some(cost_basis(analysis)),
            processor = some(analysis.costs.processor.as_deref()),
            peak_load = Some(float((peak_load(&analysis.schedule) * 1e3).ceil() / 1e3, "")),
            idle_exit = nonzero(idle_exit(analysis))
        );
        let plan = updated!(
            qsc_host::Plan::DEFAULT,
            name = Some(name),
            description = Some(quote!(include_str!("description.txt"))),
            bounds = Some(quote!(include_str!("bounds.json"))),
            query = Some(analysis.query_key()),
            history = positive(analysis.sizes.history),
            params = slice(self.defaults()),
            sources = slice(sources),
            sinks = slice(ends(End::Sink).map(|site| self.sink(site, connector(site)))),
            persisted = slice(analysis.sites().filter_map(|site| self.persist_plan(site))),
            requirements = some(slice(analysis.sites().filter_map(|site| self.requirement(site)))),
            tasks = slice(tasks.map(|(index, name)| self.task(index, &name))),
            device_clocks = positive(ends(End::Scan).count() as u64),
            replay_only = flag(analysis.options.replay_only),
            stop_on_breach = flag(analysis.plan.schedule.stop_on_breach),
            spins = flag(analysis.plan.target.spins()),
            watchdog = some(watchdog),
            stack_bytes = positive(analysis.sizes.stack.0),
            state_bytes = positive(analysis.sizes.memory.states.0),
            pause = nonzero(analysis.pause()),
            assumptions = Some(assumptions),
            tuning = some(self.tuning(statistics))
        );
        let head = quote! {
            //! The sources, sinks and tasks. Spans are in nanoseconds, and a grid is tuples per seconds.
            #![allow(clippy::approx_constant, clippy::needless_update, reason = "the figures are the plan's own")]
        };
        Module::new(head, vec![quote!(pub static PLAN: Plan = #plan;)])
            .importing(quote!(qsc_host), ["Param", "Setting", "Tightened", "Tuning", "Watched"])
            .importing(quote!(crate), ["connectors", "memory"])
            .importing(quote!(crate::rows), self.names.all_rows())
    }

    /// For each step, how far its time may leap before a step downstream gives too many rows for it.
    fn longest_leaps(&self) -> Vec<Span> {
        let circuit = &self.analysis.circuit;
        let mut leaps = vec![Span::UNBOUNDED; circuit.steps.len()];
        for (id, step) in circuit.steps.iter().enumerate().rev() {
            let most = if let Pace::Ticking(every) = step.traits().pace {
                every * MOST_EMPTY_WINDOWS
            } else {
                Span::UNBOUNDED
            };
            for input in &step.inputs {
                leaps[input.from] = leaps[input.from].min(leaps[id]).min(most);
            }
        }
        leaps
    }

    fn source(
        &self,
        site: Site,
        source: &Source,
        connector: Option<TokenStream>,
        longest_leap: Span,
    ) -> TokenStream {
        let (node, step) = (site.node(), site.step());
        let stamps = match &source.time {
            Some(time) => {
                let (place, unit) = (place(&time.cell), ident(&format!("{:?}", time.unit)));
                Some(quote!(Column(#place, qsc_formats::TimeUnit::#unit)))
            }
            None if source.traits.time_base == TimeBase::Pipe => Some(quote!(Arrival)),
            None => site.circuit.strict_clocks.contains(&step.node).then(|| quote!(StrictClock)),
        };
        let (name, key, rows) = (&node.name, &self.owners[site.id][0].key, rows_of(source, step));
        let grid = grid(node.rate, source.offset.map_or(Span::ZERO, |offset| offset.span));
        updated!(
            qsc_host::SourcePlan::new(#name, #key, #grid),
            connector = connector,
            epoch = absolute_epoch(node),
            stamps = stamps.map(|stamps| quote!(qsc_host::Stamps::#stamps)),
            columns = slice(source.columns.iter().enumerate().map(|(index, each)| column(each, site.row().is_needed(index)))),
            dialect = (source.dialect != Dialect::default()).then(|| dialect(&source.dialect)),
            scalings = scalings(source, can_overflow),
            continuous = flag(source.has_holes()),
            marks_gaps = flag(step.marks_gaps),
            has_plant = flag(site.query.plant_of(step.node).is_some()),
            has_timeout = flag(source.timeout.is_some()),
            least_spacing = nonzero(Span((1e9 / rows.rate) as i64)),
            burst = positive(rows.burst as u64 - 1),
            disorder = nonzero(source.disorder),
            reorder_capacity = positive(self.analysis.sizes.steps[site.id].reorder),
            max_gap = nonzero(source.max_gap),
            longest_leap = longest_leap.finite().map(span),
            trace = self.trace(site.id)
        )
    }

    fn sink(&self, site: Site, connector: Option<TokenStream>) -> TokenStream {
        let (node, schedule) = (site.node(), &self.analysis.schedule);
        let (name, columns) = (&node.name, node.schema.0.iter().map(|column| &column.name));
        let bound = schedule.delay(site.id).total();
        updated!(
            qsc_host::SinkPlan::new(#name, &[#(#columns),*]),
            connector = connector,
            epoch = absolute_epoch(node),
            delay_bound = Some(span(bound)),
            // All of a bound but the last response is usually reached.
            delay_warning = Some(span(bound - Span(schedule.task(site.id).response.0 / 5))),
            clock = self.device_clock(node),
            trace = self.trace(site.step().inputs[0].from)
        )
    }

    /// Whether a monitor may look at the ring of a step.
    fn is_tapped(&self, id: StepId) -> bool {
        let (analysis, step) = (self.analysis, &self.analysis.circuit.steps[id]);
        let has_rows = step.is_result() || step.end == Some(End::Source);
        has_rows && analysis.sizes.steps[id].capacity > 0 && !analysis.plan.target.left_out.has(Part::Monitor)
    }

    /// Of the ring of a step.
    fn trace(&self, id: StepId) -> Option<TokenStream> {
        let task_of = &self.analysis.schedule.grouping.task_of;
        let place =
            number((0..task_of.len()).filter(|&other| (task_of[other], other) < (task_of[id], id)).count());
        let row = self.names.row(self.analysis.circuit.steps[id].row);
        self.is_tapped(id).then(|| quote!(Some(qsc_host::Trace::of::<#row>(#place))))
    }

    fn requirement(&self, site: Site) -> Option<TokenStream> {
        let Require { name, within, .. } = site.step().work.get()?;
        let (within, epoch, tally) = (span(*within), epoch(site.node()), self.names.global(site.id, "tally"));
        Some(
            quote!(qsc_host::Requirement { name: #name, epoch: #epoch, within: #within, tally: &memory::#tally }),
        )
    }

    fn device_clock(&self, node: &Node) -> Option<TokenStream> {
        some(node.device_clock.map(|scan| number(self.numbers[scan])))
    }

    fn task(&self, index: usize, name: &str) -> TokenStream {
        let (analysis, task) = (self.analysis, &self.analysis.schedule.tasks[index]);
        // Under Max Throughput, a turn may run into the next period.
        let is_strict = analysis.plan.schedule.run_time == RunTime::MinDelay;
        let first = &analysis.query.nodes[analysis.schedule.grouping.tasks[index][0]];
        let releases = grid(task.releases, task.offset);
        updated!(
            qsc_host::TaskPlan::new(#name, #releases),
            steps = slice(self.steps_of(index).map(|id| self.step(id))),
            aligned_to = some(task.is_on_beat.then(|| epoch(first))),
            clock = self.device_clock(first),
            response = nonzero(task.response),
            cost = nonzero(task.cost + task.backlog),
            journal = positive(analysis.sizes.journals[index]),
            deadline = Some(span(if is_strict { task.period() } else { task.period().max(task.response) })),
            priority = Some(number(task.priority)),
            cpu = positive(task.cpu as u64)
        )
    }

    /// With the fields by which it finds its state in a snapshot, and what that lacks.
    fn step(&self, id: StepId) -> TokenStream {
        let (query, circuit) = (&self.analysis.query, &self.analysis.circuit);
        let (step, Owner { key, inputs, .. }) = (&circuit.steps[id], &self.owners[id][0]);
        let (node, row) = (&query.nodes[step.node], &circuit.rows[step.row]);
        let twins = self.owners[id][1..].iter().map(|Owner { node, key, inputs }| {
            let name = &query.nodes[*node].name;
            quote!(qsc_host::Owner { name: #name, key: #key, inputs: &[#(#inputs),*] })
        });
        let states = circuit.trims[id].states.iter().map(|place| row.carried.len() + place);
        let pruned = (0..row.carried.len()).filter(|&column| !row.is_needed(column)).chain(states);
        let (section, name, fingerprint) = (node.section(), &node.name, fingerprint(query, circuit, id));
        updated!(
            qsc_host::StepPlan::new(#section, #name, #key, #fingerprint),
            inputs = slice(inputs),
            twins = slice(twins),
            pruned = slice(pruned.map(number)),
            hindsight = nonzero(step.traits().hindsight),
            oldest_revision = Some(step.work.identity().oldest_revision).filter(|&revision| revision != 1).map(number),
            epoch = absolute_epoch(node),
            fill_warning = positive(self.analysis.sizes.steps[id].fill_warning()),
            tap = self.is_tapped(id).then(|| self.names.global(id, "ring")).map(|ring| quote!(Some(memory::#ring.tap())))
        )
    }

    pub(super) fn steps_of(&self, task: usize) -> impl Iterator<Item = StepId> {
        let task_of = &self.analysis.schedule.grouping.task_of;
        (0..task_of.len()).filter(move |&id| task_of[id] == task)
    }
}

/// A tenth of the wake-up latency that the bounds assume. Between short periods, sleep would save little.
fn idle_exit(analysis: &Analysis) -> Span {
    let is_brisk = analysis.schedule.tasks.iter().any(|task| task.period() <= Span::micros(1000));
    if is_brisk { Span::ZERO } else { Span(analysis.costs.wakeup.0 / 10) }
}
