//! However a run is cut into turns, and wherever it is handed over to tables of another size, its
//! result is that of one piece. The results themselves are held to plain loops end to end.

use super::*;
use crate::keys::{Aged, Closing, Key, Table};
use crate::ops::{Conditions, Debounce, Latch, OnNull, Operator, Policy, Stage, Union, Windows};
use crate::ring::{End, Pace, Reader, Writer};
use crate::statistics::Gauges;
use crate::testing::{loaded, ring, saved, take};
use crate::window::{Sum, Summary};
use crate::{Span, State, Tape, Time, Tuple};

/// A lot, an id and a value.
type Triple = [f64; 3];

#[derive(Clone, Copy)]
struct Summed(Sum);

crate::state!(Summed: 0);

impl Summary for Summed {
    type Input = Triple;
    const EMPTY: Self = Self(Sum::EMPTY);
    fn add(&mut self, _: Time, row: &Triple) {
        self.0.add(row[2]);
    }
    fn hold(&mut self, _: Time, row: &Triple, span: Span) {
        self.0.add(row[2] * span.0 as f64);
    }

    fn merge(&mut self, later: &Self) {
        self.0.merge(&later.0);
    }
}

fn key(row: &Triple) -> Key<2> {
    Key::LEAST.with(0, row[0]).with(1, row[1])
}

fn summed(sum: &Summed, _: Time, key: &Key<2>) -> Triple {
    [key.get(0), key.get(1), sum.0.value()]
}

pub(super) fn gauges() -> &'static Gauges {
    Box::leak(Box::default())
}

trait Part: State {
    fn go(&mut self, pace: Pace) -> bool;
}

impl<O: Operator> Part for Stage<O> {
    fn go(&mut self, pace: Pace) -> bool {
        let done = self.turn(pace).done;
        self.losses().into_iter().for_each(|losses| losses.drain(|bound, _, _| panic!("{bound:?}")));
        done
    }
}

/// Two inputs, and every operator behind them.
struct Net {
    inputs: [Writer<Triple>; 2],
    parts: Vec<Box<dyn Part>>,
    outputs: Vec<Reader<Triple>>,
    room: usize,
    quota: usize,
}

impl Net {
    fn add<O: Operator + 'static>(&mut self, operator: O, input: O::Input) -> [Reader<O::Output>; 1] {
        let (writer, readers) = ring::<_, 3, 1>();
        self.parts.push(Box::new(Stage::new(operator, input, writer.quota(self.quota))));
        readers
    }

    fn give<O: Operator<Output = Triple> + 'static>(&mut self, operator: O, input: O::Input) {
        let reader = self.add(operator, input);
        self.outputs.extend(reader);
    }

    /// Lots come in order.
    fn closings(&mut self, input: Reader<Triple>) -> Reader<Closing<0, 1>> {
        let read = |_, row: &Triple| (Key::LEAST.with(0, row[0]), true);
        let table = Table::leaked(1, 1, Aged::new(Closed::NOTHING));
        let [reader] = self.add(Punctuate::new(read, Evidence::Order, table), input);
        reader
    }

    fn window(&self, input: Reader<Triple>, within: Span) -> Window<Triple, fn(&Triple) -> Key<2>, 2> {
        let (limits, tuples) = (Limits { within, keys: usize::MAX, per_key: u32::MAX }, 10 * self.room);
        let storage = (vec![[0.0; 3]; tuples].leak(), vec![Link::FREE; tuples].leak());
        Window::new((input, key as _), limits, (Table::leaked(self.room, 1, List::EMPTY), gauges()), storage)
    }

    fn groups<const HELD: usize>(&mut self, mut read: impl FnMut() -> Reader<Triple>) {
        for (length, every, earlier, stamp) in
            [(9, 9, 0, Stamp::End), (23, 5, 15, Stamp::End), (3, 7, 0, Stamp::End), (1, 1, 0, Stamp::Start)]
        {
            let (windows, room) = (Windows::new(Span(length), Span(every)), self.room);
            let table = Table::leaked(room, 8, Group::<_, HELD>::EMPTY);
            let (order, earlier) = (vec![0; 2 * room].leak(), vec![Summed::EMPTY; earlier * room].leak());
            let groups = Groups::new((key, summed), (windows, stamp), (table, gauges()), order, earlier);
            self.give(groups.with(Expiry { idle: Span(12), at_gaps: true }), read());
        }
    }

    fn new(room: usize, quota: usize) -> Self {
        let ((first, a), (second, b)) = (ring::<_, 512, 15>(), ring::<_, 512, 4>());
        let mut readers = [Vec::from(a), Vec::from(b)];
        let mut read = |input: usize| readers[input].pop().unwrap().quota(quota);
        let mut net = Self { inputs: [first, second], parts: Vec::new(), outputs: Vec::new(), room, quota };
        net.groups::<0>(|| read(0));
        net.groups::<1>(|| read(0));
        let debounce = Debounce { set_after: Span(4), clear_after: Span(2), on_null: OnNull::Set };
        let conditions = |_, row: &Triple| Conditions::new(Some(row[2] > 0.4), Some(row[2] < 0.3));
        let row = |key: &Key<2>, active| [key.get(0), key.get(1), f64::from(active)];
        let alarms = Alarms::new(conditions, row, Policy::new(debounce).on_steps([true; 2]));
        let table = Table::leaked(room, 8, Aged::new(Latch::NEW));
        let alarms = PerKey::new(alarms, key, Span(11), (table, gauges()));
        net.give(alarms.timed(vec![Timer::FREE; room].leak()), (read(0), ()));
        let closings = net.closings(read(0));
        let table = Table::leaked(room, 1, Aged::new(Tally::<_, 1>::EMPTY));
        net.give(PerKey::new(Totals::new(summed), key, Span(15), (table, gauges())), (read(0), closings));
        net.give(Union::NEW, [read(0), read(1)]);
        let combine = |(a, b): (Triple, Triple)| [a[0], a[2], b[2]];
        let probes = || [Probes::new(&[1]), Probes::new(&[0])];
        let bands = &[Band { from: 0, to: 1, least: Span(-9), most: Span(20) }];
        let windows = (net.window(read(0), Span(30)), net.window(read(1), Span(12)));
        net.give(Match::new(combine, bands, probes()), (windows, ()));
        let closings = [0, 1].map(|input| net.closings(read(input)));
        let [closings] = net.add(Intersect::new(Table::leaked(1, 1, Aged::new(Closed::NOTHING))), closings);
        let windows = (net.window(read(0), Span::FOREVER), net.window(read(1), Span::FOREVER));
        net.give(Match::new(combine, &[], probes()), (windows, closings));
        net
    }
}

impl State for Net {
    fn pass(&mut self, tape: &mut Tape) {
        self.inputs.pass(tape);
        self.parts.iter_mut().for_each(|part| part.pass(tape));
        self.outputs.pass(tape);
    }
}

pub(super) fn handed_over<S: State>(old: &mut S, new: S) -> Result<S, &'static str> {
    loaded(new, saved(old, 1 << 17))
}

fn tuples(seed: u64) -> Vec<(usize, Tuple<Triple>)> {
    let (mut random, mut time, mut lot) = (fastrand::Rng::with_seed(seed), -100, 0.0);
    let mut next = || {
        time += [0, 0, 1, 1, 1, 2, 17][random.usize(..7)];
        lot += f64::from(random.u8(..25) == 0);
        (random.usize(..2), Tuple::new(Time(time), [lot, f64::from(random.u8(..3)), random.f64()]))
    };
    (0..300).map(|_| next()).collect()
}

/// Without `random`, in one piece.
fn run(tuples: &[(usize, Tuple<Triple>)], mut random: Option<fastrand::Rng>) -> Vec<Vec<Tuple<Triple>>> {
    let (mut net, mut left) = (Net::new(40, usize::MAX), tuples);
    let (mut results, last) = (vec![Vec::new(); net.outputs.len()], tuples[tuples.len() - 1].1.time);
    loop {
        let (now, later) =
            left.split_at(random.as_mut().map_or(usize::MAX, |random| random.usize(..4)).min(left.len()));
        for (port, input) in net.inputs.iter_mut().enumerate() {
            input.begin(Pace::Free);
            input.set_start(tuples[0].1.time);
            now.iter().filter(|(to, _)| *to == port).for_each(|&(_, tuple)| assert!(input.push(tuple)));
            input.advance(later.first().map_or(last, |next| next.1.time));
            later.is_empty().then(|| input.close(End { last, until: last.next(), broken: false }));
            input.finish();
        }
        left = later;
        let mut chance = |of: u8| random.as_mut().is_some_and(|random| random.u8(..of) == 0);
        let pace = if chance(4) { Pace::Free } else { Pace::Periodic };
        let are_done = net.parts.iter_mut().map(|part| !chance(3) && part.go(pace));
        let running = are_done.filter(|done| !done).count();
        for (output, result) in net.outputs.iter_mut().zip(&mut results) {
            let (promised, tuples) = (output.progress(), take(output, usize::MAX));
            assert!(tuples.iter().all(|tuple| tuple.time >= promised));
            result.extend(tuples);
        }
        if running == 0 {
            return results;
        }
        if let Some(random) = random.as_mut()
            && random.u8(..25) == 0
        {
            net = handed_over(&mut net, Net::new(random.usize(40..60), random.usize(1..5))).unwrap();
        }
    }
}

#[test]
fn no_turn_and_no_hand_over_changes_a_result() {
    for seed in 0..40 {
        let tuples = tuples(seed);
        let whole = run(&tuples, None);
        assert!(whole.iter().all(|result| result.len() > 10 && result.is_sorted_by_key(|tuple| tuple.time)));
        assert!(run(&tuples, Some(fastrand::Rng::with_seed(seed))) == whole, "seed {seed}");
    }
}

#[test]
fn a_table_that_is_too_small_refuses_a_hand_over() {
    let mut net = Net::new(40, usize::MAX);
    net.inputs[0].begin(Pace::Free);
    (0..3).for_each(|id| assert!(net.inputs[0].push(Tuple::new(Time(0), [0.0, f64::from(id), 0.0]))));
    net.inputs[0].finish();
    net.parts.iter_mut().for_each(|part| _ = part.go(Pace::Free));
    assert!(handed_over(&mut net, Net::new(3, 1)).is_ok());
    assert_eq!(handed_over(&mut net, Net::new(2, 1)).err(), Some(crate::keys::TOO_MANY));
}
