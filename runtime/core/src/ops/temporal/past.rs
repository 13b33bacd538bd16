//! `since` among steps, whose value also falls when an interval runs out between two tuples.

use super::Calls;
use crate::ops::{Bound, Losses, Operator};
use crate::ring::{Reader, Writer};
use crate::stateful::Lapsing;
use crate::{Tuple, state};

pub struct Lapse<C: Calls<1>, S> {
    since: S,
    /// What it last wrote.
    latest: Tuple<C::Output>,
    losses: Losses,
}

impl<C: Calls<1>, S: Lapsing> Lapse<C, S> {
    pub fn new(_: C, since: S) -> Self {
        Self { since, latest: Tuple::NONE, losses: Losses::default() }
    }

    #[inline]
    fn take(&mut self, tuple: &Tuple<C::Input>) {
        if tuple.is_gap() {
            self.since.take_gap(tuple.time);
            self.latest = Tuple::gap(tuple.time);
        } else {
            self.latest = Tuple::new(tuple.time, C::row(tuple.time, &tuple.row));
            let [[a, b]] = C::operands(&self.latest.row);
            C::set_values(&mut self.latest.row, [self.since.take(tuple.time, a, b)]);
        }
        self.losses.add(Bound::History, self.since.lost(), tuple.time);
    }
}

impl<C: Calls<1>, S: Lapsing> Operator for Lapse<C, S> {
    type Input = Reader<C::Input>;
    type Output = C::Output;
    const HAS_CLOCK: bool = true;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<C::Output>) {
        output.set_start(input.start());
        loop {
            let due = self.since.expiry();
            if !self.latest.is_gap() && due < input.progress() {
                if !output.has_room() {
                    return output.advance(due);
                }
                self.latest.time = due;
                C::repeat(&mut self.latest.row);
                C::set_values(&mut self.latest.row, [self.since.at(due)]);
            } else if let Some(tuple) = input.tuples().first()
                && output.has_room()
            {
                self.take(tuple);
                input.consume(1);
            } else {
                return output.follow(input);
            }
            _ = output.push(self.latest);
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

state!([C: Calls<1>, S: Lapsing] Lapse<C, S>: since, latest);
