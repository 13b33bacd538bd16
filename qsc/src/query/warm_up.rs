//! For how long each column says more of the plan's start than of the machine, and what an alarm makes of that.

use super::{Aggregate, Job, Node, Op, PerKey, Query, Select};
use crate::expr::{Accumulator, Expr, Kind, Memory, Operator, Type};
use crate::plan::{Class, JoinMode};
use crate::units::Span;

/// No filter of a `resample` or a join reaches over more periods of its lower rate.
const REACH: i64 = 32;

/// Upper bounds, from the stream's first tuple or the first after a gap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WarmUp {
    /// The value may be NULL at so many timestamps, and for so long.
    pub instants: u32,
    pub span: Span,
    /// For so long it may be too high or too low.
    pub settling: Span,
    /// For so long after its source has begun, it is of a window that began earlier.
    pub filling: Span,
    /// Whether it then lacks a part, as a count does.
    is_total: bool,
    /// Whether each key has a warm-up of its own.
    is_by_key: bool,
}

impl WarmUp {
    fn max(self, other: Self) -> Self {
        Self {
            instants: self.instants.max(other.instants),
            span: self.span.max(other.span),
            settling: self.settling.max(other.settling),
            filling: self.filling.max(other.filling),
            is_total: self.is_total || other.is_total,
            is_by_key: self.is_by_key || other.is_by_key,
        }
    }

    fn is_cold(&self) -> bool {
        self.instants > 0 || self.span > Span::ZERO
    }

    fn may_be_null(&self) -> bool {
        self.is_cold() || self.filling > Span::ZERO
    }

    /// The same as a time, for tuples at most `step` apart, and then `more`.
    fn then(self, step: Span, more: Span) -> Self {
        Self { span: self.span.max(step * i64::from(self.instants)) + more, ..self }
    }

    /// For a value that is read off at other instants, by a filter with this `reach`.
    fn carried(self, step: Span, reach: Span) -> Self {
        if self.is_cold() { self.then(step, reach) } else { self }
    }
}

/// The columns that expressions read.
#[derive(Clone, Copy)]
struct Scope<'a> {
    columns: &'a [WarmUp],
    entries: &'a [WarmUp],
    measures: &'a [WarmUp],
    /// The longest time between two tuples.
    step: Span,
}

impl<'a> Scope<'a> {
    fn new(input: &'a Node, query: &Query) -> Self {
        let is_even =
            input.schema.has(Class::Continuous) || input.schema.marks_gaps() && query.is_clocked(input);
        let step = if is_even { input.rate.longest_step() } else { Span::UNBOUNDED };
        Self { columns: &input.warm_ups, entries: &[], measures: &[], step }
    }

    fn of(&self, expr: &Expr) -> WarmUp {
        let parts = expr.parts().into_iter().map(|part| self.of(part)).fold(WarmUp::default(), WarmUp::max);
        let own = match &expr.kind {
            &Kind::Column(column) => self.columns[column],
            &Kind::Entry(entry) => self.entries.get(entry).copied().unwrap_or_default(),
            &Kind::Reading(measure, method) => {
                let own = self.measures[measure];
                WarmUp { is_total: own.is_total && method != "mean", ..own }
            }
            &Kind::Spectral(_, Some(signal), _) => self.measures[signal],
            Kind::Memory(memory, arguments) => self.remembered(memory, arguments, parts),
            _ => parts,
        };
        WarmUp { is_total: own.is_total && expr.ty.is_number(), ..own }
    }

    fn remembered(&self, memory: &Memory, arguments: &[Expr], parts: WarmUp) -> WarmUp {
        let back = |span: Span| {
            let slack = if parts.is_cold() { self.step } else { Span(2) };
            parts.then(self.step, span + slack)
        };
        match memory {
            Memory::Previous | Memory::Derivative => {
                let span = if parts.span > Span::ZERO { parts.span + self.step } else { Span::ZERO };
                WarmUp { instants: parts.instants + 1, span, ..parts }
            }
            Memory::Held => WarmUp { span: Span::UNBOUNDED, ..parts },
            &Memory::Delay { longest, .. } => back(if let Kind::Float(seconds) = arguments[1].kind {
                Span::of_seconds(seconds)
            } else {
                longest
            }),
            // At a standstill, nothing has come that far however long it takes.
            Memory::Travel { .. } => WarmUp { span: Span::UNBOUNDED, ..parts },
            Memory::Filter(filter) => WarmUp { settling: parts.settling + filter.settling, ..parts },
            Memory::Changed
            | Memory::Edge { .. }
            | Memory::Interval
            | Memory::Integral
            | Memory::Slew
            | Memory::Recall(_)
            | Memory::Recurrence { .. } => parts,
        }
    }

    fn entries(&self, entries: &[Expr]) -> Vec<WarmUp> {
        entries.iter().fold(Vec::new(), |mut all, entry| {
            all.push(Scope { entries: &all, ..*self }.of(entry));
            all
        })
    }

    fn select(&self, select: &Select) -> Vec<WarmUp> {
        let entries = self.entries(&select.entries);
        select.columns.iter().map(|&entry| entries[entry]).collect()
    }

    /// What a window makes of the warm-up of `value`. An envelope that settles moves it too little to wait for.
    fn summed(&self, value: &Expr, window: Span) -> WarmUp {
        WarmUp { settling: Span::ZERO, ..self.of(value).carried(self.step, window) }
    }

    /// `is_partial` if windows give rows before the input covers them.
    fn aggregate(&self, own: &Aggregate, is_partial: bool) -> Vec<WarmUp> {
        let of_measure = |measure: &crate::expr::Measure| {
            let value = self.summed(&measure.argument, own.window);
            if !is_partial {
                return value;
            }
            let inner = own.behind.map_or(Span::ZERO, |inner| inner.every.min(value.filling));
            let adds_up =
                matches!(measure.accumulator, Accumulator::Count | Accumulator::Sum | Accumulator::Total);
            WarmUp {
                // Such windows are NULL for a dead sensor too, so that must not be excused for ever.
                span: value.span.finite().unwrap_or_default(),
                filling: value.filling - inner + own.window,
                is_total: value.is_total || adds_up,
                ..value
            }
        };
        let measures: Vec<WarmUp> = own.measures.iter().map(of_measure).collect();
        Scope { measures: &measures, ..*self }.entries(&own.entries)
    }
}

impl Query {
    /// How long after its sources have begun a stream has had a tuple, if those are well.
    pub(super) fn start_up_of(&self, node: &Node) -> Span {
        let inputs = || node.inputs.iter().map(|&input| &self.nodes[input]);
        let period = inputs().chain([node]).map(|own| own.rate.period()).max().unwrap_or_default();
        let own = match &node.op {
            Op::Source(source, _) => {
                source.timeout.as_ref().map_or(node.rate.longest_step(), |own| own.value)
            }
            Op::Aggregate(own) => own.window + own.every,
            Op::Cycles(own) => own.aggregate.window,
            Op::Spectrum(own) => own.window + own.every,
            Op::Resample { .. } if node.schema.has(Class::Continuous) => period * REACH,
            Op::Resample { .. } => period,
            Op::Join(join) if join.sides.iter().any(|side| side.interpolates()) => period * REACH,
            _ => Span::ZERO,
        };
        inputs().map(|input| input.start_up).max().unwrap_or_default() + own
    }

    /// For each column of `node`.
    pub(super) fn warm_ups_of(&self, node: &Node) -> Vec<WarmUp> {
        let input = |port: usize| &self.nodes[node.inputs[port]];
        let scope = |port: usize| Scope::new(input(port), self);
        let moved = |port: usize, column: usize, reach: Span| {
            scope(port).columns[column].carried(scope(port).step, reach)
        };
        let mut all = match &node.op {
            Op::Scan(_) | Op::Source(..) | Op::Alarm(_) | Op::Sink(..) => Vec::new(),
            Op::PerKey(PerKey { job: Job::Alarm(_), .. }) => Vec::new(),
            Op::Where(_) | Op::Capture(_) | Op::Sample { .. } | Op::Rules(_) => input(0).warm_ups.clone(),
            Op::PerKey(PerKey { job: Job::Where(_), .. }) => input(0).warm_ups.clone(),
            Op::Select(select) => scope(0).select(select),
            Op::PerKey(PerKey { job: Job::Select(select), .. }) => {
                let all = Scope { step: Span::UNBOUNDED, ..scope(0) }.select(select).into_iter();
                all.map(|own| WarmUp { is_by_key: own.is_cold(), ..own }).collect()
            }
            Op::Aggregate(own) => scope(0).aggregate(own, !own.heeds_gaps(input(0).schema.marks_gaps())),
            Op::Groups(own) => scope(0).aggregate(&own.aggregate, !own.is_instant),
            Op::Cycles(own) => scope(0).aggregate(&own.aggregate, false),
            Op::PerKey(PerKey { job: Job::Totals(own), .. }) => scope(0).aggregate(own, false),
            Op::Spectrum(own) => {
                let signals: Vec<_> =
                    own.signals.iter().map(|signal| scope(0).summed(signal, own.window)).collect();
                Scope { measures: &signals, ..scope(0) }.entries(&own.entries)
            }
            Op::Resample { .. } => {
                let reach = node.rate.period().max(input(0).rate.period()) * REACH;
                (0..node.schema.0.len()).map(|column| moved(0, column, reach)).collect()
            }
            Op::Join(join) => {
                let of_side = |port: usize| {
                    let period = input(port).rate.period();
                    let reach = if join.sides[port].interpolates() { period * REACH } else { Span::ZERO };
                    input(port).schema.0.iter().enumerate().map(move |(index, column)| {
                        let own = moved(port, index, reach.max(period));
                        // An outer join gives rows before all its inputs have had a tuple.
                        let waits = join.mode == JoinMode::Outer && column.class != Class::Event;
                        if waits { own.then(Span::ZERO, input(port).start_up + reach) } else { own }
                    })
                };
                (0..node.inputs.len()).flat_map(of_side).collect()
            }
            Op::Match(own) => {
                own.columns.iter().map(|&(port, column)| moved(port, column, Span::ZERO)).collect()
            }
            Op::Union(own) => {
                let sides = own.conversions.iter().enumerate().map(|(port, select)| {
                    let all = scope(port).select(select).into_iter();
                    all.map(|own| own.carried(scope(port).step, Span::ZERO)).collect::<Vec<_>>()
                });
                let larger =
                    |a: Vec<WarmUp>, b: Vec<WarmUp>| a.iter().zip(b).map(|(a, b)| a.max(b)).collect();
                sides.reduce(larger).unwrap_or_default()
            }
        };
        all.resize(node.schema.0.len(), WarmUp::default());
        all
    }
}

fn any(tests: Vec<Expr>) -> Option<Expr> {
    // As a balanced tree, since a channel set can have thousands.
    if tests.len() < 2 {
        return tests.into_iter().next();
    }
    let (mut early, half) = (tests.clone(), tests.len() / 2);
    let late = early.split_off(half);
    Some(Expr::binary(Operator::Or, [any(early)?, any(late)?], Type::Bool))
}

impl Scope<'_> {
    /// Notes in `found` whether each value of `expr` that can be NULL for want of a past is so.
    fn cold(&self, expr: &Expr, found: &mut Vec<Expr>) {
        match expr.kind {
            Kind::Column(_) | Kind::Memory(..) if self.of(expr).may_be_null() => note_null(expr, found),
            Kind::Memory(..) => {}
            _ => expr.parts().into_iter().for_each(|part| self.cold(part, found)),
        }
    }

    /// The same for the columns that have no such excuse, and whose NULL makes `expr` NULL.
    fn missing(&self, expr: &Expr, found: &mut Vec<Expr>) {
        match &expr.kind {
            Kind::Column(_) if !self.of(expr).may_be_null() => note_null(expr, found),
            Kind::Case(..) => {}
            Kind::Memory(memory, _) if **memory == Memory::Held => {}
            Kind::Call(own, _)
                if ["coalesce", "is_null", "is_distinct", "least", "greatest"].contains(&own.name) => {}
            _ => expr.parts().into_iter().for_each(|part| self.missing(part, found)),
        }
    }

    /// `test` with NULL for each comparison that an unsettled envelope can decide, or that a total can
    /// make `wanted` by being too low.
    fn settled(&self, test: &Expr, wanted: bool) -> Expr {
        let is_total = |part: &Expr| self.of(part).is_total;
        let is_doubtful = match &test.kind {
            Kind::Binary(operator @ (Operator::And | Operator::Or), sides) => {
                return Expr::binary(
                    *operator,
                    sides.each_ref().map(|side| self.settled(side, wanted)),
                    Type::Bool,
                );
            }
            Kind::Call(not, parts) if not.name == "not" => {
                return Expr::new(Kind::Call(*not, vec![self.settled(&parts[0], !wanted)]), Type::Bool);
            }
            _ if self.of(test).settling > Span::ZERO => true,
            Kind::Binary(Operator::Less | Operator::AtMost, sides) => is_total(&sides[usize::from(!wanted)]),
            Kind::Binary(Operator::Greater | Operator::AtLeast, sides) => {
                is_total(&sides[usize::from(wanted)])
            }
            _ => test.parts().into_iter().any(is_total),
        };
        if is_doubtful { Expr::leaf(Kind::Null, Type::Bool) } else { test.clone() }
    }
}

fn note_null(value: &Expr, found: &mut Vec<Expr>) {
    crate::expr::intern(found, Expr::call("is_null", 1, vec![value.clone()], Type::Bool));
}

/// How an alarm tells the warm-up from a fault.
#[derive(Clone, Debug)]
pub struct Warming {
    pub limits: WarmUp,
    /// Whether a value that needs a past is NULL, and `set` as far as it can be trusted meanwhile.
    pub conditions: [Expr; 2],
}

impl Warming {
    /// For an alarm on `input` with these conditions, if they have a warm-up.
    pub(super) fn of(
        conditions: &[Expr; 2],
        (input, query): (&Node, &Query),
        is_keyed: bool,
    ) -> Option<Self> {
        let scope = Scope::new(input, query);
        let scope = Scope { step: if is_keyed { Span::UNBOUNDED } else { scope.step }, ..scope };
        let mut limits = scope.of(&conditions[0]).max(scope.of(&conditions[1]));
        if limits.is_by_key && !is_keyed {
            limits.span = Span::UNBOUNDED;
        }
        let (mut cold, mut missing) = (Vec::new(), Vec::new());
        for condition in conditions {
            scope.cold(condition, &mut cold);
            scope.missing(condition, &mut missing);
        }
        let is_cold = any(cold).unwrap_or(Expr::leaf(Kind::Bool(false), Type::Bool));
        // A warm-up of a tuple or two is over before a sensor's NULL has waited long.
        let is_cold = match any(missing).filter(|_| limits.span > Span::ZERO) {
            Some(is_missing) => {
                let unknown = Expr::leaf(Kind::Null, Type::Bool);
                Expr::new(Kind::Case(vec![[is_missing, unknown]], Box::new(is_cold)), Type::Bool)
            }
            None => is_cold,
        };
        (limits.may_be_null() || limits.settling > Span::ZERO)
            .then(|| Self { limits, conditions: [is_cold, scope.settled(&conditions[0], true)] })
    }
}
