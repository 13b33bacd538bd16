//! Propagates content quality: signal frequency F and inconsistency I, by chapter 7.

use crate::expr::{Band, Expr, Kind, Memory};
use crate::plan::{Align, Class};
use crate::query::{Cycles, Groups, Job, Node, Op, PerKey, Query, Reading, Role, Scan, Tap};
use crate::units::Span;

#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// F in hertz: what every continuous column can carry. `None` without one.
    pub frequency: Option<f64>,
    /// I in seconds: how far a value can lie from the instant that it is stamped with.
    pub inconsistency: f64,
}

/// The quality of each node. `responses` has the response time of each one's task.
pub fn propagate(query: &Query, responses: &[Span]) -> Vec<Quality> {
    let mut qualities: Vec<Quality> = Vec::new();
    for (node, &response) in query.nodes.iter().zip(responses) {
        let inputs: Vec<(&Node, Quality)> =
            node.inputs.iter().map(|&id| (&query.nodes[id], qualities[id])).collect();
        let Filtering { highest, delay } = Filtering::of_node(node);
        let frequency = frequency(node, &inputs)
            .filter(|_| node.schema.has(Class::Continuous))
            .map(|own| own.min(highest));
        qualities.push(Quality { frequency, inconsistency: inconsistency(node, &inputs, response) + delay });
    }
    qualities
}

/// What causal filters do to a value.
#[derive(Clone, Copy)]
struct Filtering {
    /// The frequency up to which they pass it.
    highest: f64,
    /// The seconds by which they make it lag.
    delay: f64,
}

impl Filtering {
    const NONE: Self = Self { highest: f64::INFINITY, delay: 0.0 };

    /// A formula carries the highest frequency of the signals in it, and the longest delay.
    fn of(expr: &Expr, entries: &[Self]) -> Self {
        let parts: Vec<(&Expr, Self)> =
            expr.parts().into_iter().map(|part| (part, Self::of(part, entries))).collect();
        let signals = parts.iter().filter(|(part, _)| part.class == Some(Class::Continuous));
        let highest = signals.map(|(_, own)| own.highest).reduce(f64::max).unwrap_or(f64::INFINITY);
        let delay = parts.iter().map(|(_, own)| own.delay).fold(0.0, f64::max);
        match &expr.kind {
            &Kind::Entry(entry) => entries.get(entry).copied().unwrap_or(Self::NONE),
            Kind::Memory(memory, _) => {
                let Memory::Filter(filter) = &**memory else { return Self { highest, delay } };
                let edge =
                    if let Band::Below(edge) | Band::Between(_, edge) = filter.band { edge } else { highest };
                Self { highest: highest.min(edge), delay: delay + filter.delay }
            }
            _ => Self { highest, delay },
        }
    }

    /// The worst of its columns. A condition that only chooses tuples changes none of them.
    fn of_node(node: &Node) -> Self {
        let mut all: Vec<Self> = Vec::new();
        let is_select = matches!(node.op, Op::Select(_) | Op::PerKey(PerKey { job: Job::Select(_), .. }));
        for expr in node.op.exprs().into_iter().filter(|_| {
            !matches!(
                node.op,
                Op::Where(_)
                    | Op::Join(_)
                    | Op::Capture(_)
                    | Op::Rules(_)
                    | Op::Match(_)
                    | Op::PerKey(PerKey { job: Job::Where(_), .. })
            )
        }) {
            let own = Self::of(expr, if is_select { &all } else { &[] });
            all.push(if expr.class == Some(Class::Continuous) {
                own
            } else {
                Self { delay: own.delay, ..Self::NONE }
            });
        }
        all.iter()
            .fold(Self::NONE, |a, b| Self { highest: a.highest.min(b.highest), delay: a.delay.max(b.delay) })
    }
}

/// The text of 7.1.1 and 7.2.2. Table 7.3 lacks the factor ½, and has `max` for the join.
fn frequency(node: &Node, inputs: &[(&Node, Quality)]) -> Option<f64> {
    let nyquist = node.rate.hertz() / 2.0;
    // A trigger adds nothing to what is captured.
    let inputs = if matches!(node.op, Op::Capture(_)) { &inputs[..1] } else { inputs };
    match node.as_source() {
        Some(source) => Some(source.frequency.as_ref().map_or(nyquist, |declared| declared.value.hertz())),
        None => inputs.iter().filter_map(|(_, quality)| quality.frequency).chain([nyquist]).reduce(f64::min),
    }
}

/// Equation 7.1. Interpolating and holding merge no tuples, and change nothing.
fn resampled(node: &Node, input: &Node, inherited: f64) -> f64 {
    let ratio = node.rate.over(input.rate);
    if ratio.is_integer() || !node.schema.has(Class::Continuous) {
        return inherited;
    }
    2.0 * inherited + (*ratio.denom() - 1) as f64 * (1.0 / input.rate.hertz()) / *ratio.numer() as f64
}

fn inconsistency(node: &Node, inputs: &[(&Node, Quality)], response: Span) -> f64 {
    let inherited: f64 = inputs.iter().map(|(_, quality)| quality.inconsistency).sum();
    let period = |node: &Node| 1.0 / node.rate.hertz();
    match &node.op {
        // A synchronous read happens at some time in its turn.
        Op::Scan(scan) => {
            if scan.stream.is_none() {
                response.seconds()
            } else {
                0.0
            }
        }
        Op::Source(source, Tap::Signals(_)) => source.inconsistency.seconds(),
        Op::Source(source, Tap::Entries(entries)) => {
            // A scan is stamped with its first conversion.
            let convert = if let Op::Scan(Scan { stream: Some(stream), .. }) = &inputs[0].0.op {
                stream.convert
            } else {
                Span::ZERO
            };
            let skew = convert * entries.iter().copied().max().unwrap_or(0) as i64;
            resampled(node, inputs[0].0, (source.inconsistency + skew).seconds() + inherited)
        }
        Op::Where(_) | Op::Select(_) | Op::Sample { .. } | Op::Alarm(_) | Op::Sink(..) => inherited,
        Op::Capture(_) => inputs[0].1.inconsistency,
        Op::Spectrum(spectrum) => 2.0 * inherited + spectrum.window.seconds(),
        Op::Union(_) => inputs.iter().map(|(_, quality)| quality.inconsistency).fold(0.0, f64::max),
        // Nothing bounds how long a key stays open.
        Op::PerKey(PerKey { job: Job::Totals(_), .. }) => f64::INFINITY,
        Op::PerKey(_) | Op::Rules(_) => inherited,
        Op::Match(own) => {
            let ages = own.windows.iter().map(|window| window.within.map_or(f64::INFINITY, Span::seconds));
            inherited + ages.fold(0.0, f64::max)
        }
        Op::Aggregate(aggregate)
        | Op::Cycles(Cycles { aggregate, .. })
        | Op::Groups(Groups { aggregate, .. }) => {
            2.0 * inherited + (aggregate.window + aggregate.stretch()).seconds()
        }
        Op::Resample { .. } => resampled(node, inputs[0].0, inherited),
        Op::Join(join) => {
            // ΔT′ of 7.2.2. Beyond the dissertation, a held sample can be its own period old.
            let smallest = inputs.iter().map(|(input, _)| period(input)).fold(f64::INFINITY, f64::min);
            let is_held = |role| matches!(role, Role::Partner { reading: Reading::Aligned(Align::Hold), .. });
            let held = inputs.iter().zip(&join.sides).filter(|(_, side)| is_held(side.role));
            inherited + held.map(|((input, _), _)| period(input)).fold(smallest, f64::max)
        }
    }
}
