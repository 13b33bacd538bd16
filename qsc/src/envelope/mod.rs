//! How dense each stream can be, by its timestamps.
//!
//! Scheduling moves when a tuple is handled, but never its timestamp. So these bounds hold for any
//! schedule, and bursts do not grow from task to task.

mod keyed;

pub use keyed::{groups_in_a_window, per_key};

use crate::lower::{Circuit, Part, Step, StepId, Work};
use crate::plan::{Class, JoinMode, Source};
use crate::query::Query;
use crate::units::Span;

/// What a source with timestamps of its own may exceed its rate by, until a run shows more.
pub const DRIFT: f64 = 0.05;
/// Its `burst`, unless the plan gives one.
pub const DEFAULT_BURST: u64 = 8;

/// Any closed interval of t seconds holds at most `burst + rate · t` tuples, gap markers included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Envelope {
    pub burst: f64,
    pub rate: f64,
}

impl Envelope {
    pub fn within(self, span: Span) -> f64 {
        self.burst + self.rate * span.seconds()
    }

    /// The envelope of intervals that reach `span` further.
    pub fn widened(self, span: Span) -> Self {
        Self { burst: self.within(span), ..self }
    }

    fn at_once(burst: f64) -> Self {
        Self { burst, rate: 0.0 }
    }

    /// No ring or quota is larger than this allows.
    fn times(self, factor: f64) -> Self {
        Self { burst: (self.burst * factor).min(1e15), rate: (self.rate * factor).min(1e15) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { burst: self.burst + other.burst, rate: self.rate + other.rate }
    }

    /// Of two envelopes that both hold, the one that is lower over a typical period.
    fn or(self, other: Self) -> Self {
        let typical = Span::millis(100);
        if other.within(typical) < self.within(typical) { other } else { self }
    }
}

pub fn burst_of(source: &Source) -> f64 {
    source.burst.unwrap_or(if source.is_irregular() { DEFAULT_BURST } else { 0 }) as f64
}

pub fn drift_of(source: &Source) -> f64 {
    source.drift.unwrap_or(if source.is_irregular() { DRIFT } else { 0.0 })
}

/// The rows that a source reads.
pub fn of_rows(source: &Source, step: &Step) -> Envelope {
    Envelope { burst: 1.0 + burst_of(source), rate: step.rate.hertz() * (1.0 + drift_of(source)) }
}

fn of_source(source: &Source, step: &Step) -> Envelope {
    if !source.is_irregular() || source.columns.iter().all(|column| column.class != Class::Continuous) {
        return of_rows(source, step);
    }
    // A hole is more than 1.5 periods. It gets one marker, or fewer bridging tuples than periods.
    let share = if source.max_gap > Span::ZERO { 1.0 } else { 2.0 / 3.0 };
    of_rows(source, step).plus(Envelope { burst: 2.0, rate: step.rate.hertz() * share })
}

fn of_inputs(step: &Step, envelopes: &[Envelope]) -> Vec<Envelope> {
    step.inputs.iter().map(|port| envelopes[port.from]).collect()
}

/// If the input of `step` has the rows of a window by key, the time between its ends.
fn grid(circuit: &Circuit, step: &Step) -> Option<Span> {
    let mut input = &circuit.steps[step.inputs[0].from];
    loop {
        match &input.work {
            Work::Groups(own) if !own.is_instant => {
                return Some(own.aggregate.every).filter(|_| own.aggregate.stretch() == Span::ZERO);
            }
            Work::Groups(_) | Work::Filter(_) | Work::Select(_) | Work::Track(_) => {
                input = &circuit.steps[input.inputs[0].from];
            }
            _ => return None,
        }
    }
}

/// What the quota of a step's output is charged with: its tuples, and the keys and tuples that it frees.
pub fn of_effort(circuit: &Circuit, envelopes: &[Envelope], id: StepId) -> Envelope {
    let step = &circuit.steps[id];
    match &step.work {
        Work::PerKey(own) => keyed::of_per_key(own, &of_inputs(step, envelopes))[1],
        Work::Match(own) => keyed::of_match(own, &of_inputs(step, envelopes))[1],
        _ => envelopes[id],
    }
}

/// The envelope of what each step writes.
pub fn propagate(query: &Query, circuit: &Circuit) -> Vec<Envelope> {
    let mut envelopes: Vec<Envelope> = Vec::new();
    for step in &circuit.steps {
        let input = |port: usize| envelopes[step.inputs[port].from];
        let on_its_clock = Envelope { burst: 1.0, rate: step.rate.hertz() };
        envelopes.push(match &step.work {
            Work::Source => {
                query.nodes[step.node].as_source().map_or(on_its_clock, |source| of_source(source, step))
            }
            // A row can both reopen a key and close one.
            Work::Punctuate(..) if circuit.reopens(envelopes.len()) => input(0).times(2.0),
            // A gap marker takes the place of a tuple.
            Work::Tap
            | Work::Filter(_)
            | Work::Select(_)
            | Work::Track(_)
            | Work::Capture(_)
            | Work::Punctuate(..)
            | Work::Sink => input(0),
            Work::Rules(book) => input(0).times(book.planned_hits() as f64),
            Work::Union | Work::Both(_) => (1..step.inputs.len()).map(input).fold(input(0), Envelope::plus),
            Work::Groups(own) => match grid(circuit, step).filter(|_| own.is_instant) {
                Some(every) => keyed::of_regrouped(own, input(0), every),
                None => keyed::of_groups(own, input(0)),
            },
            Work::PerKey(own) => keyed::of_per_key(own, &of_inputs(step, &envelopes))[0],
            Work::Match(own) => keyed::of_match(own, &of_inputs(step, &envelopes))[0],
            // Each marker follows a tuple, or the start, by this much silence.
            Work::Timeout(after) => {
                input(0).plus(Envelope { burst: 1.0, rate: input(0).rate.min(1.0 / after.seconds()) })
            }
            Work::Watch { timeout, .. } => {
                input(0).plus(Envelope { burst: 1.0, rate: input(1).rate.min(1.0 / timeout.seconds()) })
            }
            // A tuple causes one change at most, before the next comes. The first gives the first state too.
            Work::Alarm(_) => input(0).plus(Envelope { burst: 2.0, rate: 0.0 }),
            // Between two rows, one tuple ends a cycle or follows a cut, and another begins the next.
            Work::Cycles(_) => Envelope { burst: input(0).burst / 2.0 + 1.5, rate: input(0).rate / 2.0 },
            Work::Spectrum(spectrum) => Envelope { burst: spectrum.rows() as f64, ..on_its_clock },
            Work::Aggregate(own) => on_its_clock.widened(own.stretch()),
            Work::Fir(_) | Work::Regrid(_) => on_its_clock,
            &Work::Sample { keep, of, .. } => {
                // An interval can begin and end within strata whose kept tuples all lie inside it.
                let (share, Envelope { burst, rate }) = (f64::from(keep) / f64::from(of), input(0));
                let burst = burst * share + 2.0 * f64::from(keep) * (1.0 - share);
                input(0).or(Envelope { burst, rate: rate * share })
            }
            Work::Join(merge) => {
                let ports = |wanted: fn(&Part) -> bool| {
                    (0..merge.parts.len()).filter(move |&port| wanted(&merge.parts[port]))
                };
                let events = ports(|part| matches!(part, Part::Events { .. }))
                    .filter(|_| merge.mode == JoinMode::Inner);
                // An inner row takes an event from each stream, at most the pairing later than its stamp.
                let paired = events.map(|port| input(port).widened(merge.pairing)).reduce(Envelope::or);
                paired.or(ports(Part::anchors).map(input).reduce(Envelope::plus)).unwrap_or(on_its_clock)
            }
        });
    }
    envelopes
}
