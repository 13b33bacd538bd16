//! Steps that run as one loop, in which each row passes from one to the next in registers.
//!
//! That loop takes plain data. A gap marker, whatever the last step has no room for, and the tuples that a
//! hand-over has left between two steps go from ring to ring in the same turn. So after a turn each step has
//! the state and the counts that it would have had alone.

use super::{Losses, Operator, Outcome, Port, Stage};
use crate::batch::Stored;
use crate::ring::{Pace, Reader, Writer};
use crate::{Batch, Data, Row, Ticks, Time, Tuple, omissions};

/// An operator that gives one row for each tuple of data, at its timestamp.
pub trait Map: Consumer {
    fn map(&mut self, time: Time, row: &Self::Row) -> Self::Output;
}

/// An operator that can begin a fused loop.
pub trait Head: Consumer {
    const IS_BLOCKWISE: bool = false;

    /// Gives `rest` its results for leading tuples of `batch`, and returns how many it gave.
    /// A result that it has computed and could not give, it writes to `output`.
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = Self::Row>,
        output: &mut Writer<Self::Output>,
        rest: &mut impl Chain<Self::Output>,
    ) -> usize;
}

/// What a `Map` does at the head of a loop.
#[inline(always)]
pub(super) fn offer_all<M: Map>(
    operator: &mut M,
    batch: &mut impl Batch<Row = M::Row>,
    rest: &mut impl Chain<M::Output>,
) -> usize {
    let offered = batch.left();
    rest.consume(&mut Mapped { batch, operator });
    offered - batch.left()
}

/// An operator that can end a fused loop.
pub trait Consumer: Operator<Input = Reader<<Self as Consumer>::Row>> {
    type Row: Row;

    /// Takes from `batch` until that or its room runs out. It has had a `run` since its input's start was known.
    fn consume(&mut self, batch: &mut impl Batch<Row = Self::Row>, output: &mut Writer<Self::Output>);
}

/// The results of `operator` for a batch, each computed as it is taken.
struct Mapped<'a, B, M> {
    batch: &'a mut B,
    operator: &'a mut M,
}

impl<B: Batch, M: Map<Row = B::Row>> Batch for Mapped<'_, B, M> {
    type Row = M::Output;
    const STEPS: usize = B::STEPS + 1;

    #[inline]
    fn left(&self) -> usize {
        self.batch.left()
    }

    #[inline]
    fn time(&self, index: usize) -> Time {
        self.batch.time(index)
    }

    #[inline]
    fn ticks(&self) -> Option<Ticks> {
        self.batch.ticks()
    }

    #[inline]
    fn before(&self, horizon: Time) -> usize {
        self.batch.before(horizon)
    }

    #[inline(always)]
    fn take(&mut self, count: usize, mut each: impl FnMut(usize, &Tuple<M::Output>)) {
        const { assert!(Self::STEPS < omissions::STEPS, "a loop has too many steps") };
        let operator = &mut *self.operator;
        self.batch.take(
            count,
            #[inline(always)]
            |index, tuple| {
                omissions::count_for(B::STEPS);
                let row = operator.map(tuple.time, &tuple.row);
                omissions::count_for(Self::STEPS);
                each(index, &Tuple::new(tuple.time, row));
            },
        );
    }
}

/// Sees the outcome of each step of a loop, in order.
pub trait Record: FnMut(Outcome, Option<&mut Losses>) {}
impl<F: FnMut(Outcome, Option<&mut Losses>)> Record for F {}

/// The steps behind the first of a loop: a stage, or a stage and a chain.
pub trait Chain<I: Row> {
    /// Whether data may pass its rings by.
    fn is_clear(&self) -> bool;
    /// Starts the turn of the last step's output.
    fn begin(&mut self, pace: Pace);
    fn consume<B: Batch<Row = I>>(&mut self, batch: &mut B);
    /// Gives each step the rest of its turn, of which `passed` tuples have gone by the rings.
    fn complete(&mut self, pace: Pace, passed: usize, record: &mut impl Record);
}

impl<I: Row, O: Consumer<Row = I>> Chain<I> for Stage<O> {
    #[inline]
    fn is_clear(&self) -> bool {
        self.input.is_clear() && !self.output.is_closed()
    }

    #[inline]
    fn begin(&mut self, pace: Pace) {
        self.output.begin(pace);
    }

    #[inline(always)]
    fn consume<B: Batch<Row = I>>(&mut self, batch: &mut B) {
        omissions::count_for(B::STEPS);
        self.operator.consume(batch, &mut self.output);
    }

    #[inline]
    fn complete(&mut self, pace: Pace, passed: usize, record: &mut impl Record) {
        let starved = Port::begin(&mut self.input, pace);
        let outcome = self.proceed(starved);
        record(outcome.plus(passed, 0), self.losses());
    }
}

impl<I: Row, M: Map<Row = I>, C: Chain<M::Output>> Chain<I> for (Stage<M>, C) {
    #[inline]
    fn is_clear(&self) -> bool {
        self.0.input.is_clear() && self.0.output.is_open() && self.1.is_clear()
    }

    #[inline]
    fn begin(&mut self, pace: Pace) {
        self.1.begin(pace);
    }

    #[inline(always)]
    fn consume<B: Batch<Row = I>>(&mut self, batch: &mut B) {
        self.1.consume(&mut Mapped { batch, operator: &mut self.0.operator });
    }

    #[inline]
    fn complete(&mut self, pace: Pace, passed: usize, record: &mut impl Record) {
        let outcome = self.0.turn(pace);
        record(outcome.plus(passed, passed), self.0.losses());
        self.1.complete(pace, passed, record);
    }
}

/// `M` and the chain that reads it.
pub struct Fused<M: Operator, C> {
    steps: (Stage<M>, C),
    /// As the latest turn has left the rings.
    is_clear: bool,
}

/// A turn that has to be completed.
#[must_use]
pub struct Begun {
    pace: Pace,
    starved: bool,
    pub(super) passed: usize,
}

impl<M: Head, C: Chain<M::Output>> Fused<M, C> {
    pub fn new(steps: (Stage<M>, C)) -> Self {
        Self { steps, is_clear: false }
    }

    pub fn steps(&mut self) -> &mut (Stage<M>, C) {
        self.is_clear = false;
        &mut self.steps
    }

    /// Has the next turn go from ring to ring, where a tap sees the rows.
    #[inline]
    pub fn go_by_rings(&mut self) {
        self.is_clear = false;
    }

    /// Begins a turn, and runs the loop over the leading data. A calibration goes from ring to ring, so
    /// that each step has a cost of its own, which also holds where it is not fused.
    #[inline(never)]
    pub fn begin(&mut self, pace: Pace) -> Begun {
        let (Stage { operator, input, output }, rest) = &mut self.steps;
        let (starved, mut passed) = (Port::begin(input, pace), 0);
        output.begin(pace);
        rest.begin(pace);
        let mut goes_on = self.is_clear && pace != Pace::Exhaustive;
        while goes_on {
            let (taken, given, left) = match input.block().filter(|_| M::IS_BLOCKWISE) {
                Some(block) => offer(block, operator, output, rest),
                None => offer(Data::leading(input.tuples()), operator, output, rest),
            };
            input.consume(taken);
            (passed, goes_on) = (passed + given, taken > 0 && left == 0 && output.written() == 0);
        }
        omissions::count_for(0);
        Begun { pace, starved, passed }
    }

    #[inline]
    pub fn complete(&mut self, Begun { pace, starved, passed }: Begun, mut record: impl Record) {
        let (first, rest) = &mut self.steps;
        // Its input has counted what it passed.
        let outcome = first.proceed(starved);
        record(outcome.plus(0, passed), first.losses());
        rest.complete(pace, passed, &mut record);
        self.is_clear = first.output.is_open() && rest.is_clear();
    }
}

/// Returns how many tuples `operator` has taken, how many it has given, and how many are left.
#[inline(never)]
fn offer<M: Head>(
    mut batch: impl Stored<Row = M::Row>,
    operator: &mut M,
    output: &mut Writer<M::Output>,
    rest: &mut impl Chain<M::Output>,
) -> (usize, usize, usize) {
    let offered = batch.left();
    let given = operator.offer(&mut batch, output, rest);
    (offered - batch.left(), given, batch.left())
}
