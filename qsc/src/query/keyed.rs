//! The operators that have `by`. They give events.

use super::operators::pick;
use super::{Aggregate, Alarm, Node, NodeId, Op, Query, Select, Typed, windows};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::{Accumulator, Binder, Context, Expr, Kind, Schema};
use crate::plan::table::twice;
use crate::plan::{Class, Entry, Operator, Stream};
use crate::units::{Rate, Span};

/// How the state of an operator is divided.
#[derive(Clone, Debug, PartialEq)]
pub struct Keying {
    /// Of its input.
    pub columns: Vec<usize>,
    /// `None` if the plan fails to say.
    pub max_groups: Option<u64>,
    pub idle: Option<Span>,
    /// That of one key.
    pub rate: Option<Rate>,
}

/// Its first entries are the key columns.
#[derive(Clone, Debug)]
pub struct Groups {
    pub keying: Keying,
    pub aggregate: Aggregate,
    /// Whether its windows are single instants, and stamped as those.
    pub is_instant: bool,
    /// Set if a key holds its steps, and so has rows without tuples.
    pub holding: Option<Holding>,
}

#[derive(Clone, Copy, Debug)]
pub struct Holding {
    /// Set if each gap marker is a silence of the whole input: the least `timeout` that can cause one.
    pub timeout: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct PerKey {
    pub keying: Keying,
    pub job: Job,
}

#[derive(Clone, Debug)]
pub enum Job {
    Where(Expr),
    Select(Select),
    /// Its row has the key columns, and then its state.
    Alarm(Box<Alarm>),
    /// It has no window. Its first entries are the key columns.
    Totals(Aggregate),
}

impl Keying {
    /// What a plan without `max_groups` is sized for, on the way to its rejection.
    pub fn groups(&self) -> u64 {
        self.max_groups.unwrap_or(1)
    }
}

impl Job {
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Where(condition) => vec![condition],
            Self::Select(select) => select.entries.iter().collect(),
            Self::Alarm(alarm) => alarm.exprs().collect(),
            Self::Totals(aggregate) => aggregate.exprs().collect(),
        }
    }

    /// Whether a key can give a row as it leaves.
    pub fn gives_at_parting(&self) -> bool {
        matches!(self, Self::Alarm(_) | Self::Totals(_))
    }
}

/// With the key columns as entries.
fn keying(stream: &Stream, input: &Node, binder: &Binder) -> Result<(Keying, Vec<Expr>, Schema)> {
    let keys = &stream.keys;
    let names = keys.by.iter().map(|name| binder.names(name)).collect::<Result<Vec<_>>>()?.concat();
    if let Some(time) = names.iter().find(|name| name.value == "time") {
        return Err(Diagnostic::error(&time.at, "`time` is no key").fix(
            "to group the tuples of each timestamp, write window = \"instant\", and leave `time` out of `by`",
        ));
    }
    let (exprs, schema) = if names.is_empty() {
        Default::default()
    } else {
        pick(&names, &stream.inputs[0].value, &input.schema)?
    };
    let column = |expr: &Expr| if let Kind::Column(index) = expr.kind { Some(index) } else { None };
    let keying = Keying {
        columns: exprs.iter().filter_map(column).collect(),
        max_groups: if names.is_empty() { Some(1) } else { keys.max_groups.as_ref().map(|most| most.value) },
        idle: keys.idle.as_ref().map(|idle| idle.value),
        rate: keys.key_rate.as_ref().map(|rate| rate.value),
    };
    Ok((keying, exprs, schema))
}

/// `entries` after the key columns, which they can read.
fn summary(
    entries: &[Entry],
    (keys, schema): (Vec<Expr>, Schema),
    windows: Aggregate,
    binder: &mut Binder,
) -> Result<(Aggregate, Schema)> {
    if let Some(Entry { name, .. }) =
        entries.iter().find(|entry| schema.0.iter().any(|key| key.name == entry.name.value))
    {
        return Err(twice(&name.value, &name.at).note("the columns of `by` are in the result already"));
    }
    binder.entries = schema;
    let (entries, schema) = binder.entries(entries, Class::Event)?;
    let mut measures = std::mem::take(&mut binder.measures);
    let mut entries: Vec<Expr> = keys.into_iter().chain(entries).collect();
    for (index, measure) in measures.iter_mut().enumerate() {
        // A group without a window begins with a tuple, so only weights need what it holds.
        measure.holds &= binder.weighs_steps && (binder.context == Context::Window || measure.is_weighted());
        if measure.accumulator == Accumulator::TimeAverage && !measure.holds {
            measure.accumulator = Accumulator::Sum;
            entries.iter_mut().for_each(|entry| read_as_mean(entry, index));
        }
    }
    Ok((Aggregate { measures, entries, ..windows }, schema))
}

/// The least `timeout` before `input`, if nothing else can leave a gap there.
fn timeout(input: NodeId, query: &Query) -> Option<Span> {
    let nodes = query.upstream(input).into_iter().map(|id| &query.nodes[id]);
    let drops = |node: &Node| {
        matches!(node.op, Op::Where(_) | Op::Capture(_) | Op::Join(super::Join { on: Some(_), .. }))
    };
    let silences = nodes.clone().filter_map(|node| node.as_source()?.longest_silence(node.rate));
    silences.min().filter(|_| !nodes.clone().any(drops))
}

fn read_as_mean(expr: &mut Expr, measure: usize) {
    match &mut expr.kind {
        Kind::Reading(own, method) if *own == measure => *method = "mean",
        _ => expr.parts_mut().into_iter().for_each(|part| read_as_mean(part, measure)),
    }
}

/// An `aggregate` that has `by`, or no window of a length.
pub(super) fn aggregate(
    stream: &Stream,
    entries: &[Entry],
    (id, query): (NodeId, &Query),
    binder: &mut Binder,
) -> Result<Typed> {
    let input = &query.nodes[id];
    let (keying, keys, schema) = keying(stream, input, binder)?;
    let (windows, context) = match stream.operator {
        Operator::Aggregate { window, every, .. } => {
            (windows::empty(stream, [window, every], id, query)?, Context::Window)
        }
        Operator::Instants { .. } => (Aggregate::new(Span(1), Span(1)), Context::Window),
        _ => (Aggregate::new(Span::ZERO, Span::ZERO), Context::Cycle),
    };
    // The samples of a signal and the rows of windows each stand for the same time, whatever their key.
    let is_even = input.schema.has(Class::Continuous) || input.ends.is_some();
    let is_instant = matches!(stream.operator, Operator::Instants { .. });
    (binder.context, binder.weighs_steps) = (context, !is_even && !is_instant);
    let (aggregate, schema) = summary(entries, (keys, schema), windows, binder)?;
    let (rate, op) = match stream.operator {
        Operator::Aggregate { every, .. } => {
            let holding = aggregate.holds().then(|| Holding { timeout: timeout(id, query) });
            let keying = Keying { idle: keying.idle.or(holding.and(stream.keys.idle_if_held)), ..keying };
            (Rate::per(every), Op::Groups(Groups { keying, aggregate, is_instant, holding }))
        }
        Operator::Instants { .. } => {
            (input.rate, Op::Groups(Groups { keying, aggregate, is_instant, holding: None }))
        }
        _ => (input.rate, Op::PerKey(PerKey { keying, job: Job::Totals(aggregate) })),
    };
    checked(stream, Typed { op, schema, rate, clock: None })
}

/// `plain` is what a `where`, `select` or `alarm` would be without `by`.
pub(super) fn per_key(stream: &Stream, plain: Typed, input: &Node, binder: &Binder) -> Result<Typed> {
    let ((keying, _, keys), mut schema) = (keying(stream, input, binder)?, plain.schema);
    let job = match plain.op {
        Op::Where(condition) => Job::Where(condition),
        Op::Select(select) => Job::Select(select),
        Op::Alarm(alarm) => {
            if let Some(name) = stream.keys.by.iter().find(|name| name.value == schema.0[0].name) {
                return Err(twice(&name.value, &name.at).note("an alarm gives a column of this name"));
            }
            schema.0.splice(..0, keys.0);
            Job::Alarm(Box::new(alarm))
        }
        _ => unreachable!("no other operator is parsed with `by`"),
    };
    if !job.gives_at_parting() && !job.exprs().into_iter().any(Expr::remembers) {
        return Err(Diagnostic::error(
            &stream.keys.by[0].at,
            "nothing here remembers, so there is no state to keep by key",
        )
        .fix("remove `by` and its bounds, such as `max_groups`, or use a function such as prev(x)"));
    }
    checked(
        stream,
        Typed { op: Op::PerKey(PerKey { keying, job }), schema, rate: plain.rate, clock: plain.clock },
    )
}

/// Refuses `idle` where it would do nothing.
fn checked(stream: &Stream, typed: Typed) -> Result<Typed> {
    let forgets = matches!(&typed.op, Op::Groups(own) if own.holding.is_none() && !own.aggregate.remembers());
    if let Some(idle) = stream.keys.idle.as_ref().filter(|_| forgets) {
        return Err(Diagnostic::error(
            &idle.at,
            "`idle` does not apply to windows, which forget a key with its last tuple",
        )
        .fix("remove it; or remove `window`, for a row each time that a key falls idle"));
    }
    Ok(Typed { schema: typed.schema.reclassified(Class::Event), ..typed })
}
