//! The operators that have `by`. They read their input as events, and give events.

use super::operators::pick;
use super::{Aggregate, Alarm, Node, Op, Select, Typed};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::{Accumulator, Binder, Context, Expr, Kind, Memory, Schema};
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
    Alarm(Alarm),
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
            Self::Alarm(alarm) => alarm.conditions.iter().collect(),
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
    (entries, at): (&[Entry], &Place),
    (keys, schema): (Vec<Expr>, Schema),
    [window, every]: [Span; 2],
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
        measure.holds = false;
        if measure.accumulator == Accumulator::TimeAverage {
            measure.accumulator = Accumulator::Sum;
            entries.iter_mut().for_each(|entry| read_as_mean(entry, index));
            let warning = Diagnostic::warning(at, "`avg` of a step column does not weight by time here")
                .note("among groups, each tuple counts once");
            binder.warnings.push(warning.fix("write mean(), or aggregate a stream of one key without `by`"));
        }
    }
    Ok((Aggregate { measures, entries, window, every }, schema))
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
    input: &Node,
    binder: &mut Binder,
) -> Result<Typed> {
    let (keying, keys, schema) = keying(stream, input, binder)?;
    let (windows, context) = match stream.operator {
        Operator::Aggregate { window, every, .. } => ([window, every], Context::Window),
        Operator::Instants { .. } => ([Span(1); 2], Context::Window),
        _ => ([Span::ZERO; 2], Context::Cycle),
    };
    binder.context = context;
    let (aggregate, schema) = summary((entries, &stream.operator_at), (keys, schema), windows, binder)?;
    let (rate, op) = match stream.operator {
        Operator::Aggregate { every, .. } => {
            (Rate::per(every), Op::Groups(Groups { keying, aggregate, is_instant: false }))
        }
        Operator::Instants { .. } => (input.rate, Op::Groups(Groups { keying, aggregate, is_instant: true })),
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
            Job::Alarm(alarm)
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

/// Refuses `idle` and `key_rate` where they would do nothing, and filters without a rate.
fn checked(stream: &Stream, typed: Typed) -> Result<Typed> {
    let (keys, exprs) = (&stream.keys, typed.op.exprs());
    let is_filter =
        |kind: &Kind| matches!(kind, Kind::Memory(memory, _) if matches!(**memory, Memory::Filter(_)));
    if !keys.by.is_empty() && keys.key_rate.is_none() && exprs.iter().any(|expr| expr.contains(is_filter)) {
        return Err(Diagnostic::error(
            &keys.by[0].at,
            "a filter that runs for each key needs the rate of one key",
        )
        .fix("add it, such as key_rate = \"100 Hz\""));
    }
    let remembers = exprs.into_iter().any(Expr::remembers);
    if let Some(idle) = keys.idle.as_ref().filter(|_| matches!(typed.op, Op::Groups(_)) && !remembers) {
        return Err(Diagnostic::error(
            &idle.at,
            "`idle` does not apply to windows, which forget a key with its last tuple",
        )
        .fix("remove it; or remove `window`, for a row each time that a key falls idle"));
    }
    Ok(Typed { schema: typed.schema.reclassified(Class::Event), ..typed })
}
