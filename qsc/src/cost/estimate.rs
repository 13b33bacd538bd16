//! The built-in costs, in nanoseconds. docs/benchmarks.md sets them beside measurements.

use super::{Linear, keyed};
use crate::envelope::Envelope;
use crate::expr::{Accumulator, Column, Expr, Filter, Kind, Measure, Memory, Operator, Type};
use crate::lower::{Circuit, Probe, Row, StepId, Work, conjuncts};
use crate::plan::{SinkKind, Source};
use crate::query::{Aggregate, Alarm, Node, Op, Query, Spectrum};
use crate::size;
use crate::units::Span;

/// To sleep and wake. A virtual machine has taken from 10 to 73 µs, as its host was busy or not.
pub const TURN: Span = Span::micros(100);
pub const WAKEUP: Span = Span::micros(200);
/// A step's code and state have left the caches by the time its task wakes again.
const COLD_START: f64 = 1500.0;
/// Sending a datagram, and spelling one of its fields.
const SEND: f64 = 15_000.0;
const SPELLING: f64 = 100.0;

/// Assumed for a function of the user's, until it is measured.
pub const USER_FUNCTION: u64 = 1000;

fn of_memory(memory: &Memory) -> u64 {
    match memory {
        // An exponential and a sine for each.
        Memory::Filter(Filter { timing: Some(timing), .. }) => 16 + 100 * timing.modes.len() as u64,
        Memory::Filter(filter) => 4 + 8 * filter.sections.len() as u64,
        // A binary search, whose branches cannot be predicted.
        Memory::Delay { .. } | Memory::Travel { .. } => 250,
        Memory::Interval | Memory::Derivative | Memory::Integral | Memory::Slew => 16,
        Memory::Previous
        | Memory::Held
        | Memory::Changed
        | Memory::Edge { .. }
        | Memory::Recall(_)
        | Memory::Recurrence { .. } => 4,
    }
}

/// The transforms and the rows of one window. A large prime factor takes a longer algorithm.
fn of_window(spectrum: &Spectrum, writing: f64) -> f64 {
    let rough = (2..32).fold(spectrum.size, |mut rest, factor| {
        while rest % factor == 0 {
            rest /= factor;
        }
        rest
    });
    let (size, slowness) =
        (spectrum.size as f64, if rough > 1 { 8.0 } else { 1.0 } * (1 + spectrum.size % 2) as f64);
    let is_band =
        |part: &Expr| u64::from(matches!(&part.kind, Kind::Spectral(_, _, edges) if !edges.is_empty()));
    let bands: u64 = spectrum.entries.iter().map(|entry| entry.total(&is_band)).sum();
    let transforms = spectrum.signals.len() as f64 * size * (8.0 + 2.0 * slowness * size.log2());
    transforms
        + 3.0 * size * bands as f64
        + spectrum.rows() as f64 * (writing + 10.0 + of_exprs(&spectrum.entries))
}

fn of_expr(expr: &Expr) -> f64 {
    let own = |part: &Expr| match &part.kind {
        Kind::Call(function, _) => function.nanos.into(),
        Kind::Case(branches, _) => 8 * branches.len() as u64,
        Kind::In(items) => 2 * items.len() as u64,
        Kind::Random(_) | Kind::Time => 6,
        Kind::Memory(memory, _) => of_memory(memory),
        Kind::User(..) => USER_FUNCTION,
        Kind::Spectral(..) => 15,
        Kind::Cast(_) if part.ty.is_integer() => 10,
        Kind::Binary(..) | Kind::Cast(_) | Kind::Negate(_) | Kind::Reading(..) | Kind::Param(..) => 2,
        _ => 0,
    };
    let of_text = |part: &Expr| if let Type::Text(length) = part.ty { 2 + length as u64 / 4 } else { 0 };
    expr.total(&|part| own(part) + of_text(part)) as f64
}

pub fn of_exprs<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> f64 {
    exprs.into_iter().map(of_expr).sum()
}

/// The parts of expressions that only some tuples reach.
pub fn of_branches<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> f64 {
    let of = |expr: &Expr| match &expr.kind {
        Kind::Case(..) => of_expr(expr),
        Kind::Binary(Operator::And | Operator::Or, sides) => of_branches([&sides[0]]) + of_expr(&sides[1]),
        _ => of_branches(expr.parts()),
    };
    exprs.into_iter().map(of).sum()
}

/// For tests that take so long together: one sample, and the most of that for each tuple. It makes
/// all tests and times one, for at most every sixteenth tuple.
pub fn of_sampling(tests: f64) -> (f64, f64) {
    let sample = 120.0 + 2.0 * tests;
    (sample, sample / 16.0)
}

/// Writing a tuple to a slot that is in no cache.
pub fn of_moving(row: &Row) -> f64 {
    4.0 + row.bytes().0 as f64 / 4.0
}

/// Adding a value, and merging two accumulators.
fn of_measure(measure: &Measure) -> (f64, f64) {
    let (add, merge) = match measure.accumulator {
        Accumulator::Moments(order) if measure.holds => (20.0 * order as f64, 20.0 * order as f64),
        Accumulator::Moments(order) => (4.0 * order as f64, 20.0 * order as f64),
        _ => (4.0, 4.0 + measure.bytes() as f64 / 4.0),
    };
    ((add + of_expr(&measure.argument)) * if measure.holds { 2.0 } else { 1.0 }, merge)
}

/// The same for all accumulators of a summary.
pub fn of_measures(measures: &[Measure]) -> (f64, f64) {
    measures.iter().map(of_measure).fold((8.0, 20.0), |a, b| (a.0 + b.0, a.1 + b.1))
}

/// Its conditions, and what it does during a warm-up.
pub fn of_alarm(alarm: &Alarm) -> f64 {
    of_exprs(alarm.exprs()) + if alarm.warming.is_some() { 12.0 } else { 0.0 }
}

/// Finding where a window begins and ends on the clocks of a zone, and where an inner one did.
pub fn of_zones(aggregate: &Aggregate) -> [f64; 2] {
    [aggregate.zone, aggregate.behind.and_then(|inner| inner.zone)].map(|zone| zone.map_or(0.0, |_| 600.0))
}

/// Taking a sample in, and giving a value out.
fn of_probe(probe: &Probe, row: &Row) -> (f64, f64) {
    let Probe::Interpolate { kernel, .. } = probe else { return (5.0, 10.0) };
    let terms = (kernel.terms() * row.channels().len()) as f64;
    (20.0 + kernel.taps() as f64 * (2.0 + terms * 0.6), 25.0 + 3.0 * terms)
}

/// Whether its worst case is one that no calibration can force. Its estimate then has two equal halves: one
/// that a measurement replaces, and one that is added to it.
pub fn has_rare_worst_case(work: &Work) -> bool {
    matches!(work, Work::Alarm(_) | Work::Cycles(_) | Work::Spectrum(_))
}

pub fn of_step(query: &Query, circuit: &Circuit, envelopes: &[Envelope], id: StepId) -> Linear {
    let step = &circuit.steps[id];
    let row = &circuit.rows[step.row];
    let (writing, mut fixed) = (of_moving(row), COLD_START);
    let (per_input, per_output) = match &step.work {
        Work::Source => {
            let making = match &query.nodes[step.node].op {
                Op::Source(..) => of_exprs(&circuit.trims[id].signals),
                Op::Scan(scan) => 6.0 * scan.channels.len() as f64,
                _ => 0.0,
            };
            (0.0, 10.0 + 2.0 * writing + making)
        }
        Work::Tap => (10.0 + 2.0 * writing, 0.0),
        Work::Filter(condition) if !conjuncts(&step.work).is_empty() => {
            let (sample, share) = of_sampling(of_exprs(condition));
            fixed += sample;
            (writing + of_exprs(condition) + share, 0.0)
        }
        Work::Filter(condition) => (writing + of_exprs(condition), 0.0),
        Work::Select(select) | Work::Track(select) => (writing + of_exprs(&select.entries), 0.0),
        Work::Timeout(_) | Work::Watch { .. } => (8.0 + 2.0 * writing, 0.0),
        Work::Alarm(alarm) => (12.0 + writing + of_alarm(alarm), 0.0),
        Work::Capture(_) => (12.0 + writing, 0.0),
        Work::Cycles(cycles) => {
            let (add, merge) = of_measures(&cycles.aggregate.measures);
            // Every other tuple can end a cycle, and so can the first of a turn.
            let closing = merge + writing + of_exprs(&cycles.aggregate.entries);
            fixed += closing;
            (4.0 + add + of_expr(&cycles.condition) + closing / 2.0, 0.0)
        }
        Work::Spectrum(spectrum) => {
            // Any turn can end one window, and a further one for each `every` of samples that it takes.
            let (window, input) = (of_window(spectrum, writing), circuit.input(step, 0));
            fixed += window;
            let share = (input.longest_step().seconds() / spectrum.every.seconds()).min(1.0);
            (4.0 + 4.0 * spectrum.signals.len() as f64 + of_exprs(&spectrum.signals) + window * share, 0.0)
        }
        Work::Groups(_)
        | Work::PerKey(_)
        | Work::Match(_)
        | Work::Union
        | Work::Punctuate(..)
        | Work::Both(_) => {
            let tables = size::tables(circuit, envelopes, id);
            let costs = keyed::of_step(circuit, step, &tables);
            fixed += keyed::of_expiry(step);
            fixed += tables.iter().filter(|table| table.is_sampled).count() as f64 * of_sampling(costs.0).0;
            costs
        }
        Work::Rules(book) => (super::rules::of_tuple(book, writing), 0.0),
        Work::Sample { .. } => (writing + 8.0, 0.0),
        // Tuples that come one by one share no call and no line of the cache.
        Work::Sink if matches!(circuit.input(step, 0).work, Work::Alarm(_) | Work::Cycles(_)) => {
            (writing + 32.0, 0.0)
        }
        Work::Sink => (writing, 0.0),
        Work::Aggregate(aggregate) => {
            let ((add, merge), [own, inner]) = (of_measures(&aggregate.measures), of_zones(aggregate));
            // Up to two panes end in each window, with four merges each.
            (add + inner, 2.0 * (add + 4.0 * merge) + own + writing + of_exprs(&aggregate.entries))
        }
        Work::Fir(fir) => {
            let channels = row.channels().len() as f64;
            let products = fir.lowpass.taps as f64 * channels;
            // A turn computes a whole block of outputs, and may move the history.
            fixed += products * 6.0;
            (2.0 + 3.0 * channels, writing + 10.0 * channels + products * 0.6)
        }
        Work::Regrid(probe) => {
            let (taking, giving) = of_probe(probe, row);
            (taking, giving + writing + 20.0)
        }
        Work::Join(_) => {
            let of_port = |port| {
                step.probe(port).map_or((5.0, 15.0), |probe| {
                    of_probe(probe, &circuit.rows[circuit.probed_row(step, port)])
                })
            };
            let ports: Vec<(f64, f64)> = (0..step.inputs.len()).map(of_port).collect();
            // Any tuple may call for a row. One for which a probe does more is far rarer than those.
            let deciding = 15.0 + writing + ports.iter().map(|port| port.1).sum::<f64>();
            let rates: Vec<f64> =
                step.inputs.iter().map(|port| circuit.steps[port.from].rate.hertz()).collect();
            let taking = ports.iter().zip(&rates).map(|(port, rate)| port.0 * rate).sum::<f64>()
                / rates.iter().sum::<f64>();
            fixed += ports.iter().map(|port| 2.0 * port.0).sum::<f64>();
            (deciding + taking, 0.0)
        }
    };
    let halves = if has_rare_worst_case(&step.work) { 2.0 } else { 1.0 };
    Linear { fixed: halves * fixed, per_input: halves * per_input, per_output, slower: 0.0, backlog: 0.0 }
}

/// A measured `cost` with the columns that are there only for a recording. They are no part of a
/// fingerprint, so the calibration may have had none of them.
pub fn with_spare(cost: Linear, circuit: &Circuit, id: StepId) -> Linear {
    let (step, signals) = (&circuit.steps[id], &circuit.trims[id].signals);
    let moving = |row: &Row| {
        row.spare.iter().map(|&column| row.schema.0[column].ty.layout().0 as f64 / 4.0).sum::<f64>()
    };
    let row = &circuit.rows[step.row];
    let making = of_exprs(row.spare.iter().filter_map(|&column| signals.get(column)));
    let reading =
        (0..step.inputs.len()).map(|port| moving(circuit.input_row(step, port))).fold(0.0, f64::max);
    let writing = if step.inputs.is_empty() { 2.0 * moving(row) + making } else { 0.0 };
    Linear { per_input: cost.per_input + reading, per_output: cost.per_output + writing, ..cost }
}

/// `cost` with the copy to the queue of a history, which a calibration does not make.
pub fn with_history(cost: Linear, source: Option<&Source>, row: &Row) -> Linear {
    match source.and_then(|source| source.retain.as_ref()) {
        Some(_) => Linear {
            fixed: cost.fixed + COLD_START / 2.0,
            per_output: cost.per_output + of_moving(row),
            ..cost
        },
        None => cost,
    }
}

/// `cost` with the calls on a device or a socket, which a calibration does not make.
pub fn with_device(cost: Linear, node: &Node) -> Linear {
    match &node.op {
        Op::Source(source, _) if source.is_live() => {
            // Its tuples pass through one more ring, where they are stamped and their holes marked.
            Linear { fixed: cost.fixed + COLD_START, per_output: 2.0 * cost.per_output, ..cost }
        }
        Op::Sink(sink, _) if sink.kind == SinkKind::Udp => {
            let of_column =
                |column: &Column| SPELLING + 4.0 * (column.name.len() as u64 + column.ty.layout().0) as f64;
            let row = SEND + node.schema.0.iter().map(of_column).sum::<f64>();
            Linear { fixed: cost.fixed + 4.0 * SEND, per_input: cost.per_input + row, ..cost }
        }
        _ => super::board::with_calls(cost, node),
    }
}
