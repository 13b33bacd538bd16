//! A step that drops tuples, at the head of a fused loop.
//!
//! A branch on its condition would be mispredicted on noisy data, and make the time depend on them. So it first
//! notes the places of the tuples that pass, without a branch, and the rest of the loop then reads those.

use super::Chain;
use crate::batch::Stored;
use crate::hosted::HOSTED;
use crate::ring::Writer;
use crate::{Batch, Row, Ticks, Time, Tuple, omissions};

/// The most tuples that are decided before any is passed on.
const CHUNK: usize = 1024;
/// Fewer take less time from ring to ring.
const FEWEST: usize = 16;

/// For each byte, the places of its ones.
static ONES: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0_usize);
    while byte < 256 {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = rest.trailing_zeros() as u16;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};

/// Lists the places of the `flags` that are 1, where the others are 0. Returns how many those are.
#[inline]
fn list(flags: &[[u8; 8]], places: &mut [u16; CHUNK + 8]) -> usize {
    let (mut count, mut firsts) = (0, [0; 8]);
    for &flags in flags {
        // The top byte of one product has a bit for each flag, and that of the other their sum.
        let [bits, sum] = [0x0102_0408_1020_4080, 0x0101_0101_0101_0101]
            .map(|factor| (u64::from_le_bytes(flags).wrapping_mul(factor) >> 56) as usize);
        let eight: [u16; 8] = core::array::from_fn(|at| firsts[at] + ONES[bits][at]);
        places[count % CHUNK..][..8].copy_from_slice(&eight);
        (count, firsts) = (count + sum, firsts.map(|first| first + 8));
    }
    count
}

/// The tuples at `places`.
struct Selected<'a, F> {
    places: &'a [u16],
    tuple: F,
}

impl<T: Row, F: Fn(usize) -> Tuple<T>> Batch for Selected<'_, F> {
    type Row = T;
    const STEPS: usize = 1;

    #[inline]
    fn left(&self) -> usize {
        self.places.len()
    }

    #[inline]
    fn time(&self, index: usize) -> Time {
        (self.tuple)(self.places[index].into()).time
    }

    #[inline]
    fn ticks(&self) -> Option<Ticks> {
        None
    }

    #[inline(always)]
    fn take(&mut self, count: usize, mut each: impl FnMut(usize, &Tuple<T>)) {
        let (first, rest) = self.places.split_at(count);
        self.places = rest;
        for (index, &place) in first.iter().enumerate() {
            each(index, &(self.tuple)(place.into()));
        }
    }
}

/// Gives `rest` the leading tuples of `batch` that `passes` keeps, and returns how many it took. Once it has
/// no more room, those that are decided already go to `output`, and the others stay in `batch`.
#[inline(always)]
pub(super) fn select<B: Stored, O: Row + From<B::Row>>(
    batch: &mut B,
    mut passes: impl FnMut(&Tuple<B::Row>) -> bool,
    output: &mut Writer<O>,
    rest: &mut impl Chain<O>,
) -> usize {
    // A microcontroller loses little by a branch, and has no room for the lists.
    if !HOSTED || batch.left() < FEWEST {
        return 0;
    }
    let (mut flags, mut places, mut passed) = ([0; CHUNK + 8], [0; CHUNK + 8], 0);
    while let count @ 1.. = batch.left().min(CHUNK).min(output.room())
        && let Some(tuple) = batch.lookup(count)
    {
        omissions::count_for(0);
        batch.flag(&mut flags[..count], &mut passes);
        flags[count..][..8].fill(0);
        let kept = list(&flags.as_chunks().0[..count.div_ceil(8)], &mut places);
        let mut selected = Selected { places: &places[..kept], tuple: |place| tuple(place).narrowed::<O>() };
        rest.consume(&mut selected);
        passed += kept - selected.left();
        if selected.left() > 0 {
            selected.take(selected.left(), |_, tuple| assert!(output.push(*tuple)));
            break;
        }
    }
    passed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_listed_in_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        for share in 0..=20 {
            let flags: [u8; CHUNK] = core::array::from_fn(|_| u8::from(rng.u8(..20) < share));
            let mut places = [0; CHUNK + 8];
            let count = list(flags.as_chunks().0, &mut places);
            assert_eq!(
                places[..count],
                Vec::from_iter((0..CHUNK as u16).filter(|&at| flags[usize::from(at)] == 1))
            );
        }
    }
}
