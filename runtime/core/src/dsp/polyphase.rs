//! Resampling by `UP / DOWN`, where neighbouring outputs use different taps.

use core::array::from_fn;

use super::history::History;
use super::interpolate::{self, Lanes};
use super::{Fir, Outputs, Sample, Simd};
use crate::Signal;

/// Partial sums of one output.
const LANES: usize = 8;
/// Outputs whose partial sums are added up side by side.
const BLOCK: usize = 32;
/// Samples after the history, which vectors may read.
const SPARE: usize = 32;

pub struct Polyphase<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> {
    /// For each phase its taps, oldest first.
    phases: &'static [[T::Sample; TAPS]; UP],
    /// For each sixteen outputs in a row: a vector for each tap, and one of their first taps' inputs.
    table: &'static [T::Sample],
    /// The outputs from one phase to the next.
    stride: usize,
    history: History<T, C, UP, DOWN, TAPS>,
    simd: Simd,
}

impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize>
    Polyphase<T, C, UP, DOWN, TAPS>
{
    /// The outputs after which the table repeats. There is none if sixteen outputs span too many
    /// samples, or if it would crowd the processor's cache.
    const CYCLE: usize = match UP * 128_usize.div_ceil(UP) {
        cycle if size_of::<T::Sample>() == 4 && C > 0 && 2 * DOWN <= 3 * UP && cycle * TAPS <= 1 << 16 => {
            cycle
        }
        _ => 0,
    };
    /// The samples that the table takes, with those that align it.
    pub const TABLE: usize = 16 * (Self::CYCLE.div_ceil(16) * (TAPS + 1) + 1);

    /// `memory` holds [`Self::TABLE`] and `C` times more than `TAPS + 32` samples; more makes it faster.
    /// `UP` and `DOWN` have no common factor.
    pub fn new(
        phases: &'static [[T::Sample; TAPS]; UP],
        memory: &'static mut [T::Sample],
        simd: Simd,
    ) -> Self {
        let (table, history) = memory.split_at_mut(Self::TABLE);
        let unaligned = table.as_ptr().addr().wrapping_neg() % 64 / size_of::<T::Sample>();
        let table = &mut table[unaligned..][..Self::TABLE - 16];
        for (place, sample) in table.iter_mut().enumerate() {
            let (vector, lane) = (place / 16, place % 16);
            let (output, tap) = (vector / (TAPS + 1) * 16 + lane, vector % (TAPS + 1));
            let offset = Sample::narrow((output * DOWN / UP) as f64);
            *sample = phases[output * DOWN % UP].get(tap).copied().unwrap_or(offset);
        }
        let stride =
            (0..UP).find(|outputs| outputs * DOWN % UP == 1 % UP).expect("the ratio is in lowest terms");
        Self { phases, table, stride, history: History::new(history, SPARE), simd }
    }

    /// Computes `outputs` a vector at a time, from the table.
    #[inline(always)]
    #[allow(dead_code, reason = "not every processor has vectors")]
    fn by_table<L: Lanes>(&mut self, lanes: L, mut outputs: Outputs<T>) {
        let (mut output, mut totals) = (self.history.phase * self.stride % UP, [0.0; 256]);
        let table = Sample::singles(self.table).unwrap_or_default().as_chunks().0;
        while let Some(mut block) =
            outputs.split_off((totals.len() - output % L::WIDTH).min(Self::CYCLE - output))
        {
            let parts = output / L::WIDTH..(output + block.count()).div_ceil(L::WIDTH);
            for channel in 0..C {
                let History { samples, length, next, .. } = &self.history;
                let history = &Sample::singles(samples).unwrap_or_default()[channel * length + next..];
                for (part, totals) in parts.clone().zip(totals.chunks_exact_mut(L::WIDTH)) {
                    let Some((taps, [offsets, ..])) =
                        table[part * L::WIDTH / 16 * (TAPS + 1)..].split_first_chunk()
                    else {
                        unreachable!("the table has every output of a cycle")
                    };
                    let least = output.max(part * L::WIDTH) * DOWN / UP;
                    let samples = (&history[least - output * DOWN / UP..], least as u16);
                    let sums = if const { DOWN <= UP } {
                        interpolate::sums::<_, TAPS, true>(lanes, (taps, offsets), part, samples)
                    } else {
                        interpolate::sums::<_, TAPS, false>(lanes, (taps, offsets), part, samples)
                    };
                    lanes.store(sums, totals);
                }
                block.set_channel(channel, &totals[output % L::WIDTH..]);
            }
            self.history.move_on(block.count());
            output = (output + block.count()) % Self::CYCLE.max(1);
        }
    }

    /// Computes one channel of up to `BLOCK` outputs.
    #[inline(always)]
    fn block(&self, channel: usize, outputs: &mut Outputs<T>, terms: &mut Terms<T::Sample>) {
        let (history, last) = (&self.history.samples[channel * self.history.length..], TAPS % LANES);
        let (phases, mut next, mut phase) = (self.phases, self.history.next, self.history.phase);
        for at in 0..outputs.count().min(BLOCK) {
            let (sums, products) = partial_sums(&phases[phase], &history[next..next + TAPS]);
            terms.sums[at] = sums;
            terms.products[at * last..][..last].copy_from_slice(&products[..last]);
            (next, phase) = History::<T, C, UP, DOWN, TAPS>::following(next, phase);
        }
        let mut totals = [T::Sample::ZERO; BLOCK];
        for (at, sum) in totals[..outputs.count().min(BLOCK)].iter_mut().enumerate() {
            *sum = total(&terms.sums[at], &terms.products[at * last..][..last]);
        }
        outputs.set_channel(channel, &totals);
    }
}

/// The sums of one output in each lane, and the products of the taps that fill no whole vector.
#[inline(always)]
pub(super) fn partial_sums<F: Sample, const TAPS: usize>(
    taps: &[F; TAPS],
    samples: &[F],
) -> ([F; LANES], [F; LANES]) {
    let ((taps, last_taps), (samples, last_samples)) =
        (taps.as_chunks::<LANES>(), samples.as_chunks::<LANES>());
    let mut sums = [F::ZERO; LANES];
    for (taps, samples) in taps.iter().zip(samples) {
        sums = from_fn(|lane| sums[lane] + taps[lane] * samples[lane]);
    }
    (sums, from_fn(|tap| if tap < TAPS % LANES { last_taps[tap] * last_samples[tap] } else { F::ZERO }))
}

/// The output that those add up to.
#[inline(always)]
pub(super) fn total<F: Sample>(sums: &[F; LANES], products: &[F]) -> F {
    let halves: [_; 4] = from_fn(|lane| sums[lane] + sums[lane + 4]);
    products.iter().fold((halves[0] + halves[2]) + (halves[1] + halves[3]), |sum, &product| sum + product)
}

/// What is left to add for each output of a block.
#[repr(C, align(64))]
struct Terms<F> {
    sums: [[F; LANES]; BLOCK],
    /// Of the taps that fill no whole vector.
    products: [F; LANES * BLOCK],
}

impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> Fir
    for Polyphase<T, C, UP, DOWN, TAPS>
{
    type Row = T;
    const UP: usize = UP;
    const DOWN: usize = DOWN;

    fn behind(&self) -> usize {
        TAPS / 2 - 1
    }

    fn restart(&mut self, phase: usize) {
        self.history.restart(phase);
    }

    fn simd(&self) -> Simd {
        self.simd
    }

    fn room(&mut self, wanted: usize) -> usize {
        self.history.room(wanted)
    }

    fn feed<S>(&mut self, inputs: &[S], row: impl Fn(&S) -> T + Copy) {
        self.history.feed(inputs, row);
    }

    #[inline]
    fn ready(&self) -> usize {
        self.history.ready()
    }

    fn compute(&mut self, mut outputs: Outputs<T>) {
        if const { Self::CYCLE > 0 } {
            #[cfg(all(target_arch = "x86_64", feature = "std"))]
            match (self.simd.avx512(), self.simd.avx2()) {
                (Some(avx512), _) => {
                    return avx512.run(
                        #[inline(always)]
                        || self.by_table(avx512, outputs),
                    );
                }
                (_, Some(avx2)) => {
                    return avx2.run(
                        #[inline(always)]
                        || self.by_table(avx2, outputs),
                    );
                }
                _ => {}
            }
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            return self.by_table(super::simd::Neon, outputs);
        }
        let zero = T::Sample::ZERO;
        // A processor with wider vectors comes here only without a table.
        let simd = if const { Self::CYCLE > 0 } { Simd::PORTABLE } else { self.simd };
        simd.run(
            #[inline(always)]
            || {
                let mut terms = Terms { sums: [[zero; LANES]; BLOCK], products: [zero; LANES * BLOCK] };
                while let Some(mut block) = outputs.split_off(BLOCK) {
                    for channel in 0..C {
                        self.block(channel, &mut block, &mut terms);
                    }
                    self.history.move_on(block.count());
                }
            },
        );
    }
}

crate::state!([T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize]
    Polyphase<T, C, UP, DOWN, TAPS>: history);
