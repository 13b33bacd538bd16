//! One FIR stage of `resample`, from one clock grid to another.

use super::{Operator, TakesBlocks};
use crate::dsp::{Fir, Outputs};
use crate::ring::{End, Reader, Writer};
use crate::{Block, Data, Grid, Row, State, Tape, Ticks, Time, Tuple, pass};

/// Runs a filter over each stretch of the input between gaps. An output is stamped with the
/// instant it represents, and exists only if all its taps fall within one stretch.
pub struct Resample<I, F> {
    filter: F,
    from: Grid,
    to: Grid,
    /// The next output of the current stretch, if there is one.
    next: Option<Ticks>,
    /// Inputs to pass over before the first output's first tap.
    skip: usize,
    /// Whether the current stretch has given an output.
    defined: bool,
    input: core::marker::PhantomData<I>,
}

impl<I: Row, F: Fir<Row: From<I>>> Resample<I, F> {
    /// Both grids have the same origin, and their rates have the filter's ratio.
    pub fn new(filter: F, from: Grid, to: Grid) -> Self {
        Self { filter, from, to, next: None, skip: 0, defined: false, input: core::marker::PhantomData }
    }

    fn start_stretch(&mut self, first: Time) {
        let (up, down) = (F::UP as i128, F::DOWN as i128);
        let earliest = i128::from(self.from.index_from(first)) + self.filter.behind() as i128;
        let output = -(-earliest * up).div_euclid(down);
        self.skip = ((output * down).div_euclid(up) - earliest) as usize;
        self.filter.restart((output * down).rem_euclid(up) as usize);
        self.next = Some(self.to.ticks(output as i64));
    }

    /// How many it takes at once of so many samples, the first of which is at `time`.
    #[inline]
    fn wanted(&mut self, time: Time, offered: usize) -> usize {
        if self.next.is_none() {
            self.start_stretch(time);
        }
        offered.min(if self.skip > 0 { self.skip } else { self.filter.room(offered) })
    }

    #[inline]
    fn feed<S>(&mut self, samples: &[S], row: impl Fn(&S) -> I + Copy) {
        if self.skip > 0 {
            self.skip -= samples.len();
        } else {
            self.filter.feed(samples, move |sample| row(sample).into());
        }
    }

    /// Writes the outputs whose taps are all there. Returns false if it ran out of room.
    fn emit(&mut self, output: &mut Writer<F::Row>) -> bool {
        let Some(next) = &mut self.next else { return true };
        while self.filter.ready() > 0 {
            if !output.has_room() {
                return false;
            }
            if let Some(rows) = output.vacant_rows(next) {
                let count = rows.len().min(self.filter.ready());
                self.filter.compute(Outputs::Rows(&mut rows[..count]));
                output.commit_rows(next, count);
            } else {
                let slots = output.vacant();
                let count = slots.len().min(self.filter.ready());
                next.stamp(&mut slots[..count], self.filter.simd());
                self.filter.compute(Outputs::Tuples(&mut slots[..count]));
                output.commit(count);
            }
            self.defined = true;
        }
        true
    }
}

impl<I: Row, F: Fir<Row: From<I>>> Operator for Resample<I, F> {
    type Input = Reader<I>;
    type Output = F::Row;
    const HAS_CLOCK: bool = true;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<F::Row>) {
        output.set_start(input.start());
        let mut caught_up = self.emit(output);
        while caught_up && let tuples @ [first, ..] = input.tuples() {
            let count = if first.is_gap() {
                if let Some(next) = self.next.filter(|_| self.defined)
                    && !output.push(Tuple::gap(next.time()))
                {
                    break;
                }
                (self.next, self.defined) = (None, false);
                1
            } else {
                let most = self.wanted(first.time, tuples.len());
                let data = Data::leading(&tuples[..most]).tuples();
                self.feed(data, |tuple| tuple.row);
                data.len()
            };
            input.consume(count);
            caught_up = self.emit(output);
        }
        let next = self.next.map(|next| next.time());
        output.advance(next.map_or(input.progress(), |next| next.min(input.progress())));
        if let Some(end) = input.end().filter(|_| caught_up) {
            output.close(End { until: next.filter(|_| self.defined).unwrap_or(end.until), ..end });
        }
    }
}

impl<I: Row, F: Fir<Row: From<I>>> TakesBlocks for Resample<I, F> {
    type Sample = I;

    fn take_block(&mut self, block: &mut Block<I>, output: &mut Writer<F::Row>) {
        while !block.rows.is_empty() && self.emit(output) {
            let count = self.wanted(block.ticks.time(), block.rows.len());
            self.feed(block.split_off(count), |&row| row);
        }
    }
}

impl<I, F: Fir> State for Resample<I, F> {
    fn pass(&mut self, tape: &mut Tape) {
        tape.option(&mut self.next, self.to.ticks(0));
        pass!(tape, self.filter, self.skip, self.defined);
    }
}
