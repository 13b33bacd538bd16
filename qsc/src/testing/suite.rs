//! What a plan asks of its logs, and the plan of the executable that finds out.

use std::sync::Arc;

use qsc_core::Grid;
use qsc_formats::{Dialect, Epoch, Place, Request, TimeUnit, Timing, Wanted};

use crate::admit::Options;
use crate::analysis::{Analysis, analyse};
use crate::connectors::discard;
use crate::diagnostic::Result;
use crate::expr::{Column, Expr};
use crate::ir::{self, Node, Origin, Plan, Sink, Stream, TimeBase, VERDICTS};
use crate::operators::require::{Declared, Evidence};
use crate::plan::{Cell, Expected, Name};
use crate::units::Span;

/// How long plants and simulated sources run, unless the plan or the command says.
const DURATION: Span = Span::millis(60_000);

/// A sink of the executable, whose rows `--output` gives.
pub struct Output {
    pub sink: String,
    pub columns: Vec<Column>,
    pub epoch: Epoch,
}

pub struct Requirement {
    pub name: String,
    pub sentence: String,
    /// Whether it has `whenever`.
    pub has_trigger: bool,
    /// Their last column is the margin.
    pub violations: Output,
    /// The columns that it reads, at every tuple.
    pub signals: Output,
    /// From a trigger to the end of its answer, at most.
    pub deadline: Span,
    /// How far from a trigger the tuples can lie that decide it, and at least some of those.
    pub reach: Span,
}

pub struct Suite {
    pub requirements: Vec<Requirement>,
    pub expected: Vec<(Output, Expected)>,
    /// Those that the executable has.
    pub sources: Vec<(String, Supply)>,
    /// What those without a file or a `time` ask of a measurement file in their place.
    pub stand_ins: Vec<Request>,
    /// The sources that read the CAN frames of an MDF file themselves.
    pub on_can: Vec<String>,
    /// The longest that a plant asks for.
    pub duration: Option<Span>,
}

/// What gives a source its tuples, if no log does.
#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    Plant,
    Signal,
    File,
    /// Only the machine would.
    Nothing,
}

fn signals_of(requirement: &str) -> String {
    format!("{requirement} signals")
}

fn evidence(plan: &Plan, stream: &Stream) -> Option<(Stream, Sink)> {
    let (declared, at) = (stream.operator.get::<Declared>()?, &stream.name.at);
    let verdicts =
        plan.sinks.iter().find(|sink| sink.is_of_verdicts() && sink.from.value == stream.name.value)?;
    let name = Name { value: format!("{VERDICTS}{}", signals_of(&stream.name.value)), at: at.clone() };
    let operator = Arc::new(Evidence(declared.clone()));
    let sink = Sink { name: name.clone(), from: name.clone(), ..verdicts.clone() };
    Some((Stream { name, operator, cost: Default::default(), ..stream.clone() }, sink))
}

/// The `deployed` plan, in which only the sinks of plants ask for a delay: the one that they have.
pub fn with_plant_delays(deployed: &Analysis) -> Plan {
    let mut plan = deployed.plan.clone();
    for (id, step) in deployed.circuit.sinks() {
        let node = &deployed.query.nodes[step.node];
        let Some(sink) = plan.sinks.iter_mut().find(|sink| sink.name.value == node.name) else { continue };
        let has_plant = deployed.query.plants.iter().any(|plant| plant.sink == step.node);
        let delay = deployed.plant_delay(id).finite().filter(|_| has_plant);
        sink.qos.max_delay = delay.map(|value| crate::diagnostic::At { value, at: sink.name.at.clone() });
    }
    plan
}

/// Analyses `plan` for an executable that only replays, and that has all its flags.
pub fn for_replay(mut plan: Plan) -> Result<Analysis> {
    (plan.target.left_out, plan.target.watchdog, plan.schedule.stop_on_breach) = Default::default();
    analyse(plan, None, Options { replay_only: true, ..Options::default() })
}

/// The `deployed` plan, but one that stores and sends nothing. If it `has_plants`, they keep their delays.
pub fn detached(deployed: &Analysis, has_plants: bool) -> Plan {
    let (mut plan, query) = (with_plant_delays(deployed), &deployed.query);
    plan.plants.retain(|_| has_plants);
    for sink in &mut plan.sinks {
        let has_plant =
            has_plants && query.plants.iter().any(|plant| query.nodes[plant.sink].name == sink.name.value);
        // A plant gets what an output would give. No device is driven in virtual time.
        if !has_plant || sink.store().is_some() || sink.connector.needs().path.is_some() {
            sink.connector = discard::sink(sink.name.clone(), sink.from.clone()).connector;
        }
    }
    plan.sources.iter_mut().for_each(|source| source.retain = None);
    plan
}

/// The `deployed` plan, but one that only replays, stores nothing, and can show what its requirements read.
pub fn for_tests(deployed: &Analysis) -> Result<Analysis> {
    let mut plan = detached(deployed, true);
    let (streams, sinks): (Vec<_>, Vec<_>) =
        plan.streams.iter().filter_map(|stream| evidence(&plan, stream)).unzip();
    plan.streams.extend(streams);
    plan.sinks.extend(sinks);
    for_replay(plan)
}

fn stand_in(node: &Node) -> Option<Request> {
    let is_plain = |source: &&ir::Source| source.time.is_none() && source.dialect == Default::default();
    let source =
        node.as_source().filter(is_plain).filter(|source| source.connector.needs().path.is_none())?;
    let wanted = |column: &ir::SourceColumn| {
        let name = &*column.name.value.clone().leak();
        let place = Place::Header(match &column.origin {
            Origin::Cell(Cell::Index(_)) => return None,
            Origin::Cell(Cell::Header(header)) => header.clone().leak(),
            Origin::Signal(..) | Origin::Channel(_) | Origin::Device(_) => name,
        });
        Some(Wanted { name, place, kind: column.ty.field_type(), is_read: true, is_spare: false })
    };
    let (tuples, seconds) = node.rate.terms();
    Some(Request {
        source: node.name.clone().leak(),
        columns: source.columns.iter().map(wanted).collect::<Option<_>>()?,
        timing: Timing::Optional,
        default_unit: if node.epoch == ir::Epoch::Calendar { TimeUnit::DateTime } else { TimeUnit::Seconds },
        dialect: Dialect::DETECTED,
        disorder: 0,
        grid: Grid::new(tuples, seconds),
        log: &(),
    })
}

impl Output {
    pub fn spell(&self, time: qsc_core::Time) -> String {
        self.epoch.spell(time.0) + if self.epoch == Epoch::Calendar { "" } else { " s" }
    }

    pub fn of(sink: &Node) -> Self {
        let epoch = match sink.epoch {
            ir::Epoch::Relative => Epoch::Relative,
            ir::Epoch::Calendar => Epoch::Calendar,
            ir::Epoch::Unix => Epoch::Unix,
        };
        Self { sink: sink.name.clone(), columns: sink.schema.0.clone(), epoch }
    }
}

impl Suite {
    /// That of a plan which [`for_tests`] has made.
    pub fn of(Analysis { plan, query, .. }: &Analysis) -> Self {
        let sinks = || query.nodes.iter().filter_map(|node| Some((node, node.as_sink()?)));
        let sink_of = |name: &str| {
            sinks().map(|(node, _)| node).find(|node| node.name.strip_prefix(VERDICTS) == Some(name))
        };
        let requirement = |stream: &Stream| {
            let (declared, name) = (stream.operator.get::<Declared>()?, &stream.name.value);
            let (violations, signals) = (sink_of(name)?, sink_of(&signals_of(name))?);
            let total = |expr: &Expr| {
                expr.intervals().filter_map(Span::finite).fold(Span::ZERO, |sum, span| sum + span)
            };
            let reach =
                query.nodes[violations.inputs[0]].op.exprs().into_iter().map(total).max().unwrap_or_default();
            Some(Requirement {
                name: name.clone(),
                sentence: declared.sentence(),
                has_trigger: declared.whenever.is_some(),
                violations: Output::of(violations),
                signals: Output::of(signals),
                deadline: declared.within + declared.hold,
                reach: reach.max(signals.rate.period() * 200),
            })
        };
        let is_on_can = |(_, node): &(_, &Node)| {
            node.as_source().is_some_and(|source| source.connector.needs().features.contains(&"can"))
        };
        let supply = |(id, node): (_, &Node)| {
            let source = node.as_source()?;
            let supply = match source.connector.needs().path {
                _ if query.plant_of(id).is_some() => Supply::Plant,
                _ if matches!(source.columns[0].origin, Origin::Signal(..)) => Supply::Signal,
                Some(path) if path.value != "-" && source.traits.time_base == TimeBase::Data => Supply::File,
                _ => Supply::Nothing,
            };
            Some((node.name.clone(), supply))
        };
        Self {
            requirements: plan.streams.iter().filter_map(requirement).collect(),
            expected: sinks()
                .filter_map(|(node, sink)| Some((Output::of(node), sink.expected.clone()?)))
                .collect(),
            sources: query.used().filter_map(supply).collect(),
            on_can: query.used().filter(is_on_can).map(|(_, node)| node.name.clone()).collect(),
            stand_ins: query.used().filter_map(|(_, node)| stand_in(node)).collect(),
            duration: plan.plants.iter().filter_map(|plant| plant.duration).max(),
        }
    }

    pub fn has(&self, supply: Supply) -> bool {
        self.sources.iter().any(|(_, other)| *other == supply)
    }

    /// How long a run without logs lasts, unless it ends with its files. `asked` is that of the command.
    pub fn duration(&self, asked: Option<Span>) -> std::result::Result<Option<Span>, String> {
        if let Some((name, _)) = self.sources.iter().find(|(_, supply)| *supply == Supply::Nothing) {
            return Err(format!(
                "the source `{name}` is live; give logs in its place, as in `qsc test PLAN run.csv`, or a model of it in [plant.{}]",
                crate::plan::table::key(name)
            ));
        }
        match asked.or(self.duration) {
            None if !self.has(Supply::File) => Ok(Some(DURATION)),
            None if self.has(Supply::Signal) => {
                Err("a simulated source would go on after the files have ended; give --duration".into())
            }
            duration => Ok(duration),
        }
    }
}
