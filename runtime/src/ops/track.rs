//! A `select` whose functions remember earlier tuples.

use super::rowwise::transfer;
use super::{Gaps, Operator};
use crate::ring::{Reader, Writer};
use crate::{Row, State, Tape, Time, Tuple};

/// The states of those functions: a generated struct.
pub trait Formula: State {
    type Input: Row;
    type Output: Row;

    fn next(&mut self, time: Time, row: &Self::Input) -> Self::Output;
    /// A gap begins.
    fn interrupt(&mut self);
}

pub struct Track<F> {
    formula: F,
    gaps: Gaps,
}

impl<F: Formula> Track<F> {
    pub fn new(formula: F, gaps: Gaps) -> Self {
        Self { formula, gaps }
    }
}

impl<F: Formula> Operator for Track<F> {
    type Input = Reader<F::Input>;
    type Output = F::Output;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<F::Output>) {
        transfer(input, output, |tuple, slot| {
            if tuple.is_gap() {
                self.formula.interrupt();
                *slot = Tuple::gap(tuple.time);
                return self.gaps == Gaps::Marked;
            }
            *slot = Tuple::new(tuple.time, self.formula.next(tuple.time, &tuple.row));
            true
        });
    }
}

impl<F: State> State for Track<F> {
    fn pass(&mut self, tape: &mut Tape) {
        self.formula.pass(tape);
    }
}
