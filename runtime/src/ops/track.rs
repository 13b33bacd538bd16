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
    /// See [`Operator::take_lost`].
    fn take_lost(&mut self) -> usize {
        0
    }
}

pub struct Track<F> {
    formula: F,
    /// Those of its input, and of its output. Markers among events interrupt nothing.
    gaps: [Gaps; 2],
}

impl<F: Formula> Track<F> {
    pub fn new(formula: F, gaps: [Gaps; 2]) -> Self {
        Self { formula, gaps }
    }
}

impl<F: Formula> Operator for Track<F> {
    type Input = Reader<F::Input>;
    type Output = F::Output;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<F::Output>) {
        transfer(input, output, |tuple, slot| {
            if tuple.is_gap() {
                if self.gaps[0] == Gaps::Marked {
                    self.formula.interrupt();
                }
                *slot = Tuple::gap(tuple.time);
                return self.gaps[1] == Gaps::Marked;
            }
            *slot = Tuple::new(tuple.time, self.formula.next(tuple.time, &tuple.row));
            true
        });
    }

    fn take_lost(&mut self) -> usize {
        self.formula.take_lost()
    }
}

impl<F: State> State for Track<F> {
    fn pass(&mut self, tape: &mut Tape) {
        self.formula.pass(tape);
    }
}
