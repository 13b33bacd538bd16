//! Operators that read a signal in blocks.

use super::{Chain, Consumer, Head, Losses, Operator, Stage};
use crate::batch::Stored;
use crate::ring::{Reader, Writer};
use crate::{Batch, Block, Row};

pub trait TakesBlocks: Operator<Input = Reader<<Self as TakesBlocks>::Sample>> {
    type Sample: Row;

    /// Takes from `block` until that or its room runs out. It has had a `run` up to the block's first sample.
    fn take_block(&mut self, block: &mut Block<Self::Sample>, output: &mut Writer<Self::Output>);
}

impl<O: Consumer> TakesBlocks for O {
    type Sample = O::Row;

    #[inline(never)]
    fn take_block(&mut self, block: &mut Block<O::Row>, output: &mut Writer<O::Output>) {
        self.consume(block, output);
    }
}

/// Gives an operator the blocks of its input. Its `run` gets the tuples between them, and the passing of time.
pub struct Blockwise<O>(O);

impl<I: Row, O: TakesBlocks<Sample = I>> Stage<Blockwise<O>> {
    pub fn blockwise(operator: O, input: Reader<I>, output: Writer<O::Output>) -> Self {
        Self::new(Blockwise(operator), input.taking_blocks(), output)
    }
}

impl<I: Row, O: TakesBlocks<Sample = I>> Operator for Blockwise<O> {
    type Input = Reader<I>;
    type Output = O::Output;
    const HAS_CLOCK: bool = O::HAS_CLOCK;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O::Output>) {
        let mut has_room = true;
        loop {
            self.0.run(input, output);
            if !has_room || input.block().is_none() {
                return;
            }
            while has_room && let Some(mut block) = input.block() {
                let offered = block.rows.len();
                self.0.take_block(&mut block, output);
                has_room = block.rows.is_empty();
                input.consume(offered - block.rows.len());
            }
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        self.0.losses()
    }

    fn resume(&mut self, input: &mut Reader<I>) {
        self.0.resume(input);
    }
}

impl<O: Consumer> Consumer for Blockwise<O> {
    type Row = O::Row;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = O::Row>, output: &mut Writer<O::Output>) {
        self.0.consume(batch, output);
    }
}

impl<O: Head> Head for Blockwise<O> {
    const IS_BLOCKWISE: bool = true;

    #[inline(always)]
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = O::Row>,
        output: &mut Writer<O::Output>,
        rest: &mut impl Chain<O::Output>,
    ) -> usize {
        self.0.offer(batch, output, rest)
    }
}

crate::state!([O: crate::State] Blockwise<O>: 0);
