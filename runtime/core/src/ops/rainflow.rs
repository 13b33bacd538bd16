//! `rainflow`: the counting of ASTM E1049, section 5.4.4, with a row for each cycle at the tuple that closes it.
//!
//! The standard compares ranges once a reversal is known. The range that ends at the signal's present extreme can only
//! grow until then, so comparing it at once finds the same cycles in the same order.

use core::marker::PhantomData;

use super::{Bound, Losses, Operator};
use crate::ring::{End, Reader, Writer};
use crate::{Row, State, Tape, Time, Tuple, pass};

pub struct Rainflow<I, S, R> {
    signal: S,
    /// Makes a row of a range, a mean and a count.
    row: R,
    gate: f64,
    /// A ring of the reversals that no cycle has taken yet, whose ranges shrink. It has a place to spare.
    reversals: &'static mut [f64],
    oldest: usize,
    open: usize,
    /// The extreme since the latest reversal. Before the first, it is the greatest value, and `least` the least.
    extreme: f64,
    least: f64,
    /// That of the latest tuple, and so of the cycles that are still to be written.
    time: Time,
    losses: Losses,
    input: PhantomData<I>,
}

impl<I: Row, O: Row, S: FnMut(Time, &I) -> f64, R: Fn([f64; 3]) -> O> Rainflow<I, S, R> {
    /// A reversal counts once the signal has gone back by more than `gate`.
    pub fn new(signal: S, row: R, gate: f64, reversals: &'static mut [f64]) -> Self {
        assert!(reversals.len() > 2, "a cycle needs two reversals");
        let (extreme, least, time) = (f64::NEG_INFINITY, f64::INFINITY, Time::MIN);
        let (oldest, open, losses, input) = Default::default();
        Self { signal, row, gate, reversals, oldest, open, extreme, least, time, losses, input }
    }

    #[inline]
    fn take(&mut self, value: f64) {
        if self.open == 0 {
            (self.extreme, self.least) = (self.extreme.max(value), self.least.min(value));
            if self.extreme - self.least > self.gate {
                self.reverse(if value == self.least { self.extreme } else { self.least }, value);
            }
            return;
        }
        let is_rising = self.extreme > self.reversal(self.open - 1);
        let retreat = if is_rising { self.extreme - value } else { value - self.extreme };
        if retreat > self.gate {
            self.reverse(self.extreme, value);
        } else if retreat < 0.0 {
            self.extreme = value;
        }
    }

    #[inline]
    fn reverse(&mut self, at: f64, toward: f64) {
        self.reversals[self.place(self.open)] = at;
        (self.open, self.extreme) = (self.open + 1, toward);
    }

    /// Returns false without room.
    #[inline]
    fn give(&self, [from, to]: [f64; 2], count: f64, output: &mut Writer<O>) -> bool {
        output.push(Tuple::new(self.time, (self.row)([(to - from).abs(), from.midpoint(to), count])))
    }

    /// Gives the oldest range as half a cycle, and drops its start. The same.
    fn give_oldest(&mut self, output: &mut Writer<O>) -> bool {
        let to = if self.open > 1 { self.reversal(1) } else { self.extreme };
        let is_given = self.give([self.reversal(0), to], 0.5, output);
        if is_given {
            (self.oldest, self.open) = (self.place(1), self.open - 1);
        }
        is_given
    }

    /// Gives all that the latest tuple has closed or pushed out. The same.
    #[inline]
    fn settle(&mut self, output: &mut Writer<O>) -> bool {
        while self.open >= 2 {
            let [from, to] = [2, 1].map(|back| self.reversal(self.open - back));
            let is_closed = if from > to { self.extreme >= from } else { self.extreme <= from };
            if is_closed && self.open > 2 {
                if !self.give([from, to], 1.0, output) {
                    return false;
                }
                self.open -= 2;
            } else if is_closed || self.open == self.reversals.len() {
                if !self.give_oldest(output) {
                    return false;
                }
                self.losses.add(Bound::Reversals, usize::from(!is_closed), self.time);
            } else {
                break;
            }
        }
        true
    }

    /// What is open when the input has ended gives half cycles.
    fn flush(&mut self, end: End, output: &mut Writer<O>) {
        self.time = self.time.max(end.until);
        while self.open > 0 {
            if !self.give_oldest(output) {
                return;
            }
        }
        output.close(End { until: if self.time > Time::MIN { self.time.next() } else { end.until }, ..end });
    }
}

impl<I, S, R> Rainflow<I, S, R> {
    /// That of the reversal which `index` open ones come before.
    #[inline]
    fn place(&self, index: usize) -> usize {
        let place = self.oldest + index;
        if place < self.reversals.len() { place } else { place - self.reversals.len() }
    }

    #[inline]
    fn reversal(&self, index: usize) -> f64 {
        self.reversals[self.place(index)]
    }
}

impl<I: Row, O: Row, S: FnMut(Time, &I) -> f64, R: Fn([f64; 3]) -> O> Operator for Rainflow<I, S, R> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        output.set_start(input.start());
        while self.settle(output) {
            let Some(tuple) = input.tuples().first() else {
                output.advance(input.progress());
                return input.end().into_iter().for_each(|end| self.flush(end, output));
            };
            self.time = tuple.time;
            let value = if tuple.is_gap() { f64::NAN } else { (self.signal)(tuple.time, &tuple.row) };
            if value.is_finite() {
                self.take(value);
            }
            input.consume(1);
        }
        output.advance(self.time);
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

impl<I, S, R> State for Rainflow<I, S, R> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.extreme, self.least, self.time);
        let open = tape.count(self.open);
        if tape.require(open <= self.reversals.len(), "it has more open reversals than its `max_open`") {
            self.open = open;
            (0..open).for_each(|index| self.reversals[self.place(index)].pass(tape));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ring::Pace;
    use crate::testing::{loaded, ring, saved, take};

    /// The cycles with the numbers of their tuples, and the reversals that were pushed out. The operator is handed over
    /// after each turn, and has room for `quota` rows in one.
    fn count(values: &[f64], gate: f64, most: usize, quota: usize) -> (Vec<(i64, [f64; 3])>, u64) {
        let new = || Rainflow::new(|_, row: &[f64; 1]| row[0], |row| row, gate, vec![0.0; most + 1].leak());
        let ((mut source, [mut input]), (output, [mut results])) =
            (ring::<[f64; 1], 1024, 1>(), ring::<[f64; 3], 1024, 1>());
        assert!((0..).zip(values).all(|(time, &value)| source.push(Tuple::new(Time(time), [value]))));
        let until = Time(values.len() as i64);
        source.close(End { last: Time(until.0 - 1), until, broken: false });
        source.finish();
        let (mut rainflow, mut output, mut lost) = (new(), output.quota(quota), 0);
        while !output.is_closed() {
            input.begin(Pace::Periodic);
            output.begin(Pace::Periodic);
            rainflow.run(&mut input, &mut output);
            rainflow.losses.drain(|_, count, _| lost += count);
            input.finish();
            output.finish();
            rainflow = loaded(new(), saved(&mut rainflow, 4096)).unwrap();
        }
        (take(&mut results, 1024).iter().map(|tuple| (tuple.time.0, tuple.row)).collect(), lost)
    }

    #[test]
    fn the_example_of_the_standard_has_its_cycles_as_they_close() {
        let wanted = [
            (2, [3.0, -0.5, 0.5]),
            (3, [4.0, -1.0, 0.5]),
            (6, [4.0, 1.0, 1.0]),
            (6, [8.0, 1.0, 0.5]),
            (9, [9.0, 0.5, 0.5]),
            (9, [8.0, 0.0, 0.5]),
            (9, [6.0, 1.0, 0.5]),
        ];
        for quota in [1, 100] {
            let found = count(&[-2.0, 1.0, -3.0, 5.0, -1.0, 3.0, -4.0, 4.0, -2.0], 0.0, 8, quota);
            assert_eq!(found, (wanted.into(), 0));
        }
    }

    #[test]
    fn a_gate_leaves_out_just_the_cycles_within_it() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            let values: Vec<f64> = (0..rng.usize(..200)).map(|_| rng.f64()).collect();
            let (gate, mut wanted) = (rng.f64(), count(&values, 0.0, 64, 100).0);
            wanted.retain(|(_, [range, ..])| *range > gate);
            assert_eq!(count(&values, gate, 64, 2).0, wanted);
        }
    }

    #[test]
    fn a_full_stack_gives_its_oldest_range_as_half_a_cycle() {
        let (cycles, lost) = count(&[9.0, -8.0, 7.0, -6.0, 5.0, f64::NAN, -4.0, 20.0], 0.0, 4, 1);
        let cycles: Vec<_> = cycles.iter().map(|&(_, [range, _, count])| (range, count)).collect();
        assert_eq!((cycles, lost), (vec![(17.0, 0.5), (9.0, 1.0), (13.0, 1.0), (28.0, 0.5)], 1));
    }
}
