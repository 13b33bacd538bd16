//! The tables and windows of the operators with keys.

use super::{AT_A_JOIN, DENSER, SAMPLES, SPARE, function_bytes, slots, summaries, summary_bytes};
use crate::envelope::Envelope;
use crate::lower::{Circuit, StepId, TableTuning, Work, words};
use crate::query::{Groups, Job, Keying, Match, PerKey, Window};
use crate::units::{Bytes, Span};

/// Buckets for each key, which leaves most keys one of their own.
const SPARSE: u64 = 2;
/// What a slot has beside its key and its value: the links of its tree, and those of its age.
const LINKS: Bytes = Bytes(16);
const AGE: Bytes = Bytes(16);
/// The state of a key's alarm, and its place among those whose change is due.
const LATCH: Bytes = Bytes(48);
const TIMER: Bytes = Bytes(24);
/// What a window knows of a tuple, and of the tuples of a key.
const LINK: Bytes = Bytes(24);
const LIST: Bytes = Bytes(16);
/// The places of a bucket of witnesses, and the keys that a table with witnesses holds at least.
const BUCKET: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub words: usize,
    pub keys: u64,
    /// Whether ranges of keys are looked for.
    pub is_ordered: bool,
    /// At most, for each key.
    pub value: Bytes,
    /// In a window of a `match`.
    pub tuples: u64,
    pub tuple: Bytes,
    /// The places for those of what it drops early.
    pub witnesses: u64,
    /// For the probes of a `match`'s input: whether they are sampled, and their cache.
    pub is_sampled: bool,
    pub cells: u64,
    pub cache: Bytes,
}

impl Table {
    pub fn buckets(&self) -> u64 {
        if self.is_ordered { 1 } else { (SPARSE * self.keys).next_power_of_two() }
    }

    /// The most keys that a search compares, whatever they are: the height of an AVL tree.
    pub fn depth(&self) -> f64 {
        (1.45 * (self.keys as f64 + 2.0).log2()).floor()
    }

    pub fn bytes(&self) -> Bytes {
        let slot = Bytes((8 * self.words as u64).next_multiple_of(16)) + LINKS + self.value;
        let aids = Bytes(8).times(self.witnesses) + SAMPLES.times(self.is_sampled.into()) + self.cache;
        slot.times(self.keys) + Bytes(4).times(self.buckets()) + self.tuple.times(self.tuples) + aids
    }
}

/// A count, and a slot in each of the other inputs, for each cell.
pub fn cache_bytes(cells: u64, inputs: usize) -> Bytes {
    Bytes(1 + 4 * (inputs as u64 - 1)).times(cells)
}

/// The places for the witnesses of so many keys, which leave a third free.
fn witnesses(keys: f64) -> u64 {
    (slots(DENSER * keys) + 4 * BUCKET).next_multiple_of(BUCKET)
}

/// The time that the smallest window of a `match` has room for, so that a shorter one saves nothing.
pub fn least_lag(input: Envelope) -> Span {
    let tuples = (AT_A_JOIN - SPARE) as f64 / DENSER - input.burst;
    Span::of_seconds(tuples / input.rate).max(Span(1)).round_down(2)
}

/// The summaries that a group keeps of earlier panes.
pub fn earlier_summaries(own: &Groups) -> u64 {
    if own.aggregate.window > own.aggregate.every { 3 + summaries(&own.aggregate) } else { 0 }
}

/// The tuples that a `delay` keeps for one key to reach back so far.
pub fn history_of_a_key(keying: &Keying, input: Envelope, longest: Span) -> u64 {
    let own = Envelope { rate: keying.rate.map_or(input.rate, |rate| rate.hertz()), ..input };
    slots(DENSER * own.within(longest)) + SPARE
}

/// The keys and the tuples of a window, with room for a replay that is denser than declared.
fn window(own: &Match, window: &Window, input: Envelope) -> (u64, u64) {
    let by_density =
        window.within.map(|within| (slots(DENSER * input.within(within)) + SPARE).max(AT_A_JOIN));
    let groups = if window.key.is_empty() { Some(1) } else { own.max_groups };
    let by_keys = groups.zip(window.max_per_key).map(|(groups, each)| groups.saturating_mul(each));
    let tuples = by_density.into_iter().chain(by_keys).min().unwrap_or(1).min(1 << 48);
    (groups.unwrap_or(tuples).min(tuples), tuples)
}

fn memory(PerKey { keying, job }: &PerKey, input: Envelope, tuple: Bytes) -> Bytes {
    match job {
        Job::Select(select) => {
            let history = |longest: Span| history_of_a_key(keying, input, longest);
            select
                .memories()
                .map(|(_, function, arguments)| function_bytes(function, arguments, history))
                .sum()
        }
        Job::Where(_) => Bytes(0),
        Job::Alarm(alarm) => LATCH + alarm.timers().next().map_or(Bytes(0), |_| TIMER),
        Job::Totals(aggregate) => {
            summary_bytes(aggregate) + Bytes(16) + tuple.times(aggregate.holds().into())
        }
    }
}

/// Those of a step: one, or one for each window of a `match`.
pub fn tables(circuit: &Circuit, envelopes: &[Envelope], id: StepId) -> Vec<Table> {
    let (step, tuning) = (&circuit.steps[id], &circuit.tunings[id]);
    // What was dropped early is watched for as the plan declares it, whatever else is tightened.
    let declared = match tuning.declared.as_ref().unwrap_or(&step.work) {
        Work::PerKey(own) => own.keying.max_groups,
        Work::Match(own) => own.max_groups,
        _ => None,
    };
    let watched = |input: Envelope, life: Option<Span>| {
        let bounds = life.map(|life| input.within(life)).into_iter().chain(declared.map(|most| most as f64));
        witnesses(bounds.reduce(f64::min).unwrap_or(1.0))
    };
    let table = |words: usize, keys: u64, value: Bytes| Table {
        words,
        keys,
        is_ordered: false,
        value,
        tuples: 0,
        tuple: Bytes(0),
        witnesses: 0,
        is_sampled: false,
        cells: 0,
        cache: Bytes(0),
    };
    let (width, input) = (
        |port: usize, key: &[usize]| words(&circuit.input_row(step, port).schema, key.iter().copied()),
        |port: usize| envelopes[step.inputs[port].from],
    );
    let closes_ranges = |words: usize| circuit.closings(step).is_some_and(|shape| shape.points < words);
    let remembered = |keys: u64| {
        let shape = circuit.shape(step).expect("it gives punctuations");
        let keys = if shape.points == 0 { keys.min(1) } else { keys };
        vec![table(shape.points, keys, AGE + Bytes(16).times(shape.words as u64 + 1))]
    };
    match &step.work {
        Work::Groups(own) => {
            let held = own.holding.map_or(Bytes(0), |_| circuit.input_row(step, 0).bytes() + Bytes(16 + 8));
            let value =
                summary_bytes(&own.aggregate).times(1 + earlier_summaries(own)) + Bytes(16 + 8) + held;
            vec![table(width(0, &own.keying.columns), own.keying.groups(), value)]
        }
        Work::PerKey(own) => {
            let (words, reach) = (width(0, &own.keying.columns), tuning.table(0).reach);
            let keys = reach.map_or(u64::MAX, |idle| slots(DENSER * input(0).within(idle)).max(BUCKET));
            vec![Table {
                is_ordered: closes_ranges(words),
                witnesses: reach.map_or(0, |_| watched(input(0), own.keying.idle)),
                ..table(
                    words,
                    keys.min(own.keying.groups()),
                    AGE + memory(own, input(0), circuit.input_row(step, 0).bytes()),
                )
            }]
        }
        Work::Match(own) => {
            let of = |(port, kept): (usize, &Window)| {
                let TableTuning { reach, cells, .. } = tuning.table(port);
                let held = Window { within: reach.or(kept.within), ..kept.clone() };
                let (words, (keys, tuples)) = (width(port, &kept.key), window(own, &held, input(port)));
                let (is_ordered, row) =
                    (kept.within.is_none() && closes_ranges(words), circuit.input_row(step, port));
                Table {
                    is_ordered,
                    witnesses: reach.map_or(0, |_| watched(input(port), kept.within)),
                    is_sampled: own.windows.len() > 2,
                    cells,
                    cache: cache_bytes(cells, own.windows.len()),
                    tuples,
                    tuple: LINK + Bytes(row.bytes().0 - 8),
                    ..table(words, keys, LIST)
                }
            };
            own.windows.iter().enumerate().map(of).collect()
        }
        Work::Punctuate(..) if circuit.reopens(id) => remembered(crate::plan::REMEMBERED),
        Work::Punctuate(own, _) => remembered(own.remember),
        &Work::Both(most) => remembered(most),
        _ => Vec::new(),
    }
}
