//! Operators that decide each tuple as it comes, and keep its timestamp.

use core::marker::PhantomData;

use super::conjuncts::Observer;
use super::fusion::offer_all;
use super::selection::select;
use super::{Chain, Consumer, Head, Map, Operator};
use crate::batch::Stored;
use crate::ring::{Pace, Reader, Writer};
use crate::{Batch, Row, Time, Tuple, random};

/// Whether a stream marks its gaps, as one with a continuous or step column does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaps {
    Marked,
    Unmarked,
}

/// Gives each tuple to `decide` with a vacant slot, which counts if `decide` returns true.
#[inline(always)]
pub(super) fn transfer<I: Row, O: Row>(
    input: &mut Reader<I>,
    output: &mut Writer<O>,
    decide: impl FnMut(&Tuple<I>, &mut Tuple<O>) -> bool,
) {
    transfer_inspected(input, output, &mut (), decide);
}

#[inline(always)]
fn transfer_inspected<I: Row, O: Row>(
    input: &mut Reader<I>,
    output: &mut Writer<O>,
    observer: &mut impl Observer<I>,
    mut decide: impl FnMut(&Tuple<I>, &mut Tuple<O>) -> bool,
) {
    while !input.tuples().is_empty() && output.has_room() {
        let (tuples, slots) = (input.tuples(), output.vacant());
        let count = tuples.len().min(slots.len());
        let mut written = 0;
        for tuple in &tuples[..count] {
            written += usize::from(decide(tuple, &mut slots[written]));
        }
        observer.inspect(&tuples[..count]);
        input.consume(count);
        output.commit(written);
    }
    output.follow(input);
}

/// Writes the result of `operator` for each tuple of `batch`, in blocks if it can.
#[inline(always)]
pub(super) fn map_all<B: Batch, M: Map<Row = B::Row>>(
    operator: &mut M,
    batch: &mut B,
    output: &mut Writer<M::Output>,
) {
    while batch.left() > 0 && output.has_room() {
        if let Some(mut ticks) = batch.ticks()
            && let Some(rows) = output.vacant_rows(&ticks)
        {
            let count = rows.len().min(batch.left());
            map_to_rows(operator, batch, &mut rows[..count]);
            output.commit_rows(&mut ticks, count);
        } else {
            let slots = output.vacant();
            let count = slots.len().min(batch.left());
            map_to_tuples(operator, batch, &mut slots[..count]);
            output.commit(count);
        }
    }
}

// As arguments of their own, the operator's state and the slots are known not to overlap.
#[inline]
fn map_to_rows<B: Batch, M: Map<Row = B::Row>>(operator: &mut M, batch: &mut B, rows: &mut [M::Output]) {
    batch.take(
        rows.len(),
        #[inline(always)]
        |index, tuple| rows[index] = operator.map(tuple.time, &tuple.row),
    );
}

#[inline]
fn map_to_tuples<B: Batch, M: Map<Row = B::Row>>(
    operator: &mut M,
    batch: &mut B,
    slots: &mut [Tuple<M::Output>],
) {
    batch.take(
        slots.len(),
        #[inline(always)]
        |index, tuple| slots[index] = Tuple::new(tuple.time, operator.map(tuple.time, &tuple.row)),
    );
}

/// Puts `tuple` into `slot` if it `passes`, or else a marker if it opens a gap. Returns whether the slot counts.
#[inline(always)]
fn keep<I: Row, O: Row + From<I>, const MARKS: bool>(
    tuple: &Tuple<I>,
    slot: &mut Tuple<O>,
    passes: bool,
    in_gap: &mut bool,
) -> bool {
    let opens_gap = MARKS & !passes & !core::mem::replace(in_gap, !passes);
    // Writing whether or not it passes spares a branch that noisy data would mispredict.
    *slot = tuple.narrowed();
    if opens_gap {
        *slot = Tuple::gap(tuple.time);
    }
    passes | opens_gap
}

/// `where`. If it `MARKS` gaps, one marker stands for each run of dropped tuples.
pub struct Filter<I, O, P, const MARKS: bool, C = ()> {
    predicate: P,
    conjuncts: C,
    in_gap: bool,
    row: PhantomData<(I, O)>,
}

impl<I: Row, O: Row + From<I>, P: FnMut(Time, &I) -> bool> Filter<I, O, P, false> {
    pub fn new(predicate: P) -> Self {
        Self { predicate, conjuncts: (), in_gap: false, row: PhantomData }
    }

    pub fn marking_gaps(self) -> Filter<I, O, P, true> {
        Filter { predicate: self.predicate, conjuncts: (), in_gap: false, row: PhantomData }
    }
}

impl<I: Row, O: Row + From<I>, P: FnMut(Time, &I) -> bool, const MARKS: bool> Filter<I, O, P, MARKS> {
    pub fn sampled<C: Observer<I>>(self, conjuncts: C) -> Filter<I, O, P, MARKS, C> {
        Filter { predicate: self.predicate, conjuncts, in_gap: false, row: PhantomData }
    }
}

impl<I: Row, O: Row + From<I>, P: FnMut(Time, &I) -> bool, const MARKS: bool, C: Observer<I>> Operator
    for Filter<I, O, P, MARKS, C>
{
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        let mut in_gap = self.in_gap;
        // Unknown to the optimiser, so a calibration still pays for the condition.
        let passes_all = output.pace() == Pace::Exhaustive;
        if C::IS_ACTIVE && passes_all {
            // It pays for every conjunct, and so for the worst order.
            return transfer(input, output, |tuple, slot| {
                core::hint::black_box(self.conjuncts.outcomes(tuple.time, &tuple.row));
                *slot = tuple.narrowed();
                MARKS | !tuple.is_gap()
            });
        }
        transfer_inspected(input, output, &mut self.conjuncts, |tuple, slot| {
            let passes = !tuple.is_gap() & ((self.predicate)(tuple.time, &tuple.row) | passes_all);
            keep::<_, _, MARKS>(tuple, slot, passes, &mut in_gap)
        });
        self.in_gap = in_gap;
    }
}

impl<I: Row, O: Row + From<I>, P: FnMut(Time, &I) -> bool, const MARKS: bool, C: Observer<I>> Consumer
    for Filter<I, O, P, MARKS, C>
{
    type Row = I;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = I>, output: &mut Writer<O>) {
        let mut in_gap = self.in_gap;
        while batch.left() > 0 && output.has_room() {
            let slots = output.vacant();
            let (count, mut written) = (slots.len().min(batch.left()), 0);
            let mut picked = self.conjuncts.pick(count);
            batch.take(
                count,
                #[inline(always)]
                |index, tuple| {
                    if C::IS_ACTIVE && picked == Some(index) {
                        self.conjuncts.see(&{ *tuple });
                        picked = self.conjuncts.pick(count - index - 1).map(|place| index + 1 + place);
                    }
                    let passes = (self.predicate)(tuple.time, &tuple.row);
                    written +=
                        usize::from(keep::<_, _, MARKS>(tuple, &mut slots[written], passes, &mut in_gap));
                },
            );
            output.commit(written);
        }
        self.in_gap = in_gap;
    }
}

impl<I: Row, O: Row + From<I>, P: FnMut(Time, &I) -> bool, C: Observer<I>> Head
    for Filter<I, O, P, false, C>
{
    #[inline(always)]
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = I>,
        output: &mut Writer<O>,
        rest: &mut impl Chain<O>,
    ) -> usize {
        let (mut taken, mut in_gap) = (*batch, self.in_gap);
        let passed = select(
            batch,
            #[inline(always)]
            |tuple| {
                in_gap = !(self.predicate)(tuple.time, &tuple.row);
                !in_gap
            },
            output,
            rest,
        );
        while let Some(place) = self.conjuncts.pick(taken.left() - batch.left()) {
            taken.take(place, |_, _| {});
            taken.take(1, |_, tuple| self.conjuncts.see(tuple));
        }
        self.in_gap = in_gap;
        passed
    }
}

/// `select`.
pub struct Select<I, F> {
    map: F,
    gaps: Gaps,
    row: PhantomData<I>,
}

impl<I: Row, O: Row, F: FnMut(Time, &I) -> O> Select<I, F> {
    pub fn new(map: F, gaps: Gaps) -> Self {
        Self { map, gaps, row: PhantomData }
    }
}

impl<I: Row, O: Row, F: FnMut(Time, &I) -> O> Operator for Select<I, F> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        transfer(input, output, |tuple, slot| {
            if tuple.is_gap() {
                *slot = Tuple::gap(tuple.time);
                return self.gaps == Gaps::Marked;
            }
            *slot = Tuple::new(tuple.time, (self.map)(tuple.time, &tuple.row));
            true
        });
    }
}

impl<I: Row, O: Row, F: FnMut(Time, &I) -> O> Map for Select<I, F> {
    #[inline(always)]
    fn map(&mut self, time: Time, row: &I) -> O {
        (self.map)(time, row)
    }
}

impl<I: Row, O: Row, F: FnMut(Time, &I) -> O> Head for Select<I, F> {
    #[inline(always)]
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = I>,
        _: &mut Writer<O>,
        rest: &mut impl Chain<O>,
    ) -> usize {
        offer_all(self, batch, rest)
    }
}

impl<I: Row, O: Row, F: FnMut(Time, &I) -> O> Consumer for Select<I, F> {
    type Row = I;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = I>, output: &mut Writer<O>) {
        map_all(self, batch, output);
    }
}

/// `sample`: exactly `keep` of each `of` tuples, every subset being equally likely. It decides
/// tuple by tuple (selection sampling), so it holds nothing back.
pub struct Sampler<I, O> {
    keep: u32,
    of: u32,
    key: u64,
    seen: u64,
    /// Tuples left in the current stratum, in `1..=of`.
    left: u32,
    /// How many of those are still to be kept.
    wanted: u32,
    row: PhantomData<(I, O)>,
}

impl<I: Row, O: Row + From<I>> Sampler<I, O> {
    pub fn new(keep: u32, of: u32, seed: u64) -> Self {
        assert!(keep <= of && of > 0);
        Self { keep, of, key: random::bits(seed, 0), seen: 0, left: of, wanted: keep, row: PhantomData }
    }

    #[inline(always)]
    fn draw(&mut self, tuple: &Tuple<I>, slot: &mut Tuple<O>) -> bool {
        *slot = tuple.narrowed();
        self.keeps()
    }

    /// Decides the next tuple.
    #[inline(always)]
    fn keeps(&mut self) -> bool {
        let kept = random::below(self.key, self.seen, self.left) < self.wanted;
        self.seen = self.seen.wrapping_add(1);
        self.wanted -= u32::from(kept);
        self.left -= 1;
        if self.left == 0 {
            (self.left, self.wanted) = (self.of, self.keep);
        }
        kept
    }
}

impl<I: Row, O: Row + From<I>> Operator for Sampler<I, O> {
    type Input = Reader<I>;
    type Output = O;

    fn run(&mut self, input: &mut Reader<I>, output: &mut Writer<O>) {
        transfer(input, output, |tuple, slot| !tuple.is_gap() && self.draw(tuple, slot));
    }
}

impl<I: Row, O: Row + From<I>> Consumer for Sampler<I, O> {
    type Row = I;

    #[inline(always)]
    fn consume(&mut self, batch: &mut impl Batch<Row = I>, output: &mut Writer<O>) {
        while batch.left() > 0 && output.has_room() {
            let (slots, mut written) = (output.vacant(), 0);
            batch.take(
                slots.len().min(batch.left()),
                #[inline(always)]
                |_, tuple| written += usize::from(self.draw(tuple, &mut slots[written])),
            );
            output.commit(written);
        }
    }
}

impl<I: Row, O: Row + From<I>> Head for Sampler<I, O> {
    #[inline(always)]
    fn offer(
        &mut self,
        batch: &mut impl Stored<Row = I>,
        output: &mut Writer<O>,
        rest: &mut impl Chain<O>,
    ) -> usize {
        select(batch, |_| self.keeps(), output, rest)
    }
}

crate::state!([I, O, P, const MARKS: bool, C] Filter<I, O, P, MARKS, C>: in_gap);
crate::state!([I, F] Select<I, F>:);
crate::state!([I, O] Sampler<I, O>: seen, left, wanted);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ring, stream};

    #[test]
    fn a_sample_keeps_its_strata_while_its_counter_wraps() {
        let mut input = stream((0..700).map(|n| Tuple::new(Time(n), [0.0_f64])));
        let (mut output, [mut sink]) = ring::<[f64; 1], 700, 1>();
        let mut sampler = Sampler { seen: u64::MAX - 352, ..Sampler::new(3, 7, 1) };
        input.begin(Pace::Free);
        sampler.run(&mut input, &mut output);
        output.finish();
        sink.begin(Pace::Free);
        assert!(sink.tuples().iter().map(|tuple| tuple.time.0 / 7).eq((0..300).map(|kept| kept / 3)));
        assert_eq!(sampler.seen, 347);
    }
}
