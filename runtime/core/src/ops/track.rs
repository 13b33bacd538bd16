//! A `select` whose functions remember earlier tuples.

use super::fusion::offer_all;
use super::rowwise::{map_all, transfer};
use super::{Bound, Chain, Consumer, Gaps, Head, Losses, Map, Operator, Persist};
use crate::batch::Stored;
use crate::dsp::Simd;
use crate::ring::{Reader, Writer};
use crate::{Batch, Row, State, Tape, Time, Tuple};

/// The states of those functions: a generated struct.
pub trait Formula: State {
    type Input: Row;
    type Output: Row;
    /// Whether it has a bank, and so is worth compiling for each instruction set.
    const HAS_BANK: bool = false;

    fn next(&mut self, time: Time, row: &Self::Input) -> Self::Output;
    /// A gap begins.
    fn interrupt(&mut self, time: Time);
    /// Forgets everything, for a new key. Only a formula that runs per key has to.
    fn restart(&mut self) {}
    /// The values that outlast a restart. Only a formula with `persist` has to pass them.
    fn pass_lasting(&mut self, _tape: &mut Tape) {}
    /// How many values its histories have lacked the room to know, since it was last asked.
    fn take_lost(&mut self) -> usize {
        0
    }
}

pub struct Track<F> {
    formula: F,
    /// Those of its input, and of its output. Markers among events interrupt nothing.
    gaps: [Gaps; 2],
    losses: Losses,
    simd: Simd,
}

impl<F: Formula> Track<F> {
    pub fn new(formula: F, gaps: [Gaps; 2]) -> Self {
        Self { formula, gaps, losses: Losses::default(), simd: Simd::PORTABLE }
    }

    /// The instructions for its banks.
    pub fn with(self, simd: Simd) -> Self {
        Self { simd, ..self }
    }

    #[inline(always)]
    fn compute(&mut self, input: &mut Reader<F::Input>, output: &mut Writer<F::Output>) {
        transfer(
            input,
            output,
            #[inline(always)]
            |tuple, slot| {
                if tuple.is_gap() {
                    if self.gaps[0] == Gaps::Marked {
                        self.formula.interrupt(tuple.time);
                    }
                    *slot = Tuple::gap(tuple.time);
                    return self.gaps[1] == Gaps::Marked;
                }
                *slot = Tuple::new(tuple.time, self.map(tuple.time, &tuple.row));
                true
            },
        );
    }
}

impl<F: Formula> Operator for Track<F> {
    type Input = Reader<F::Input>;
    type Output = F::Output;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<F::Output>) {
        if F::HAS_BANK {
            self.simd.run_widest(
                #[inline(always)]
                || self.compute(input, output),
            );
        } else {
            self.compute(input, output);
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

impl<F: Formula> Map for Track<F> {
    #[inline(always)]
    fn map(&mut self, time: Time, row: &F::Input) -> F::Output {
        let result = self.formula.next(time, row);
        self.losses.add(Bound::History, self.formula.take_lost(), time);
        result
    }
}

impl<F: Formula> Head for Track<F> {
    #[inline(always)]
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = F::Input>,
        _: &mut Writer<F::Output>,
        rest: &mut impl Chain<F::Output>,
    ) -> usize {
        offer_all(self, batch, rest)
    }
}

impl<F: Formula> Consumer for Track<F> {
    type Row = F::Input;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = F::Input>, output: &mut Writer<F::Output>) {
        map_all(self, batch, output);
    }
}

impl<F: Formula> Persist for Track<F> {
    fn start(input: &Self::Input) -> Time {
        input.start()
    }

    fn pass_lasting(&mut self, tape: &mut Tape) {
        for _ in 0..tape.count(1) {
            tape.part(None);
            self.formula.pass_lasting(tape);
        }
    }

    fn begin(&mut self, _start: Time) {}
}

crate::state!([F: State] Track<F>: formula);
