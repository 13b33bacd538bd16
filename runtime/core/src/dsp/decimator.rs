//! Decimation by a whole factor, vectorised across outputs.
//!
//! Input s goes to lane `s % DOWN`, place `s / DOWN`. One tap of consecutive outputs then reads
//! consecutive places of one lane.

use super::{Fir, Outputs, Sample, Simd, pass_channels, transpose};
use crate::{Signal, State, Tape};

/// Outputs computed side by side in f32, and half as many in f64: enough independent sums to keep
/// the vector units busy.
const WIDE: usize = 64;
/// Outputs that share a vector. One group serves the few outputs of a short period.
const GROUP: usize = 8;

pub struct Decimator<T: Signal<C>, const C: usize, const DOWN: usize> {
    taps: &'static [T::Sample],
    /// For each channel, `DOWN` lanes of `places + WIDE` samples.
    lanes: &'static mut [T::Sample],
    places: usize,
    /// Inputs in the lanes, in `0..=places * DOWN`.
    filled: usize,
    /// The place of the next output's first tap.
    next: usize,
    simd: Simd,
}

impl<T: Signal<C>, const C: usize, const DOWN: usize> Decimator<T, C, DOWN> {
    /// `taps` are oldest first, with the output's instant at the middle one. `lanes` holds
    /// `C * DOWN` times at least `taps.len() / DOWN + 66` samples; more makes it faster.
    pub fn new(taps: &'static [T::Sample], lanes: &'static mut [T::Sample], simd: Simd) -> Self {
        // Without a channel it still gives the instants.
        let places = lanes.len().checked_div(C * DOWN).map_or(taps.len() / DOWN + 258, |all| all - WIDE);
        assert!(taps.len() >= DOWN && places > taps.len().div_ceil(DOWN), "the lanes do not fit the taps");
        Self { taps, lanes, places, filled: 0, next: 0, simd }
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.places + WIDE
    }

    #[inline(always)]
    fn store(&mut self, row: T) {
        let (stride, at) = (self.stride(), self.filled);
        for (channel, sample) in row.channels().into_iter().enumerate() {
            self.lanes[(channel * DOWN + at % DOWN) * stride + at / DOWN] = sample;
        }
        self.filled += 1;
    }

    /// Stores whole frames at the next places.
    #[inline(always)]
    fn deinterleave<S>(&mut self, frames: &[[S; DOWN]], row: impl Fn(&S) -> T + Copy) {
        let (stride, place) = (self.stride(), self.filled / DOWN);
        for (channel, lanes) in self.lanes.chunks_exact_mut(DOWN * stride).take(C).enumerate() {
            let sample = move |input: &S| row(input).channels()[channel];
            // Only the samples of a block with one channel lie side by side.
            if const { DOWN >= 4 && size_of::<S>() == 4 }
                && let Some(lanes) = Sample::singles_mut(lanes)
                && transpose::frames(
                    self.simd,
                    frames,
                    |input| sample(input).widen() as f32,
                    &mut lanes[place..],
                    stride,
                )
            {
                continue;
            }
            let mut lanes = lanes.chunks_exact_mut(stride);
            let mut lanes: [_; DOWN] =
                core::array::from_fn(|_| &mut lanes.next().unwrap_or_default()[place..][..frames.len()]);
            for (at, frame) in frames.iter().enumerate() {
                lanes.iter_mut().zip(frame).for_each(|(places, input)| places[at] = sample(input));
            }
        }
        self.filled += frames.len() * DOWN;
    }

    /// Computes up to `N` groups of outputs. Sums past the last one read stale places, and are dropped.
    #[inline(always)]
    fn block<const N: usize>(&mut self, mut outputs: Outputs<T>) {
        let stride = self.stride();
        for (channel, lanes) in self.lanes.chunks_exact(DOWN * stride).take(C).enumerate() {
            let mut sums = [[T::Sample::ZERO; GROUP]; N];
            for (place, taps) in self.taps.chunks(DOWN).enumerate() {
                for (lane, &tap) in taps.iter().enumerate() {
                    let samples =
                        lanes[lane * stride + self.next + place..][..N * GROUP].as_chunks::<GROUP>().0;
                    for group in 0..N {
                        sums[group] = core::array::from_fn(|at| sums[group][at] + tap * samples[group][at]);
                    }
                }
            }
            // A copy keeps the sums in registers while the loop above runs.
            let sums = core::hint::black_box(sums);
            outputs.set_channel(channel, sums.as_flattened());
        }
        self.next += outputs.count();
    }

    #[inline(always)]
    fn blocks<const N: usize>(&mut self, mut outputs: Outputs<T>) {
        while let Some(block) = outputs.split_off(N * GROUP) {
            if block.count() > GROUP { self.block::<N>(block) } else { self.block::<1>(block) }
        }
    }
}

impl<T: Signal<C>, const C: usize, const DOWN: usize> Fir for Decimator<T, C, DOWN> {
    type Row = T;
    const UP: usize = 1;
    const DOWN: usize = DOWN;

    fn behind(&self) -> usize {
        self.taps.len() / 2
    }

    fn restart(&mut self, _phase: usize) {
        (self.filled, self.next) = (0, 0);
    }

    fn simd(&self) -> Simd {
        self.simd
    }

    fn room(&mut self, wanted: usize) -> usize {
        if self.filled + wanted > self.places * DOWN && self.next > 0 {
            let (stride, end) = (self.stride(), self.filled.div_ceil(DOWN));
            for lane in self.lanes.chunks_exact_mut(stride) {
                lane.copy_within(self.next..end, 0);
            }
            self.filled -= core::mem::take(&mut self.next) * DOWN;
        }
        self.places * DOWN - self.filled
    }

    fn feed<S>(&mut self, inputs: &[S], row: impl Fn(&S) -> T + Copy) {
        let (head, rest) =
            inputs.split_at(inputs.len().min(self.filled.next_multiple_of(DOWN) - self.filled));
        let (frames, tail) = rest.as_chunks();
        head.iter().for_each(|input| self.store(row(input)));
        if !frames.is_empty() {
            self.deinterleave(frames, row);
        }
        tail.iter().for_each(|input| self.store(row(input)));
    }

    #[inline]
    fn ready(&self) -> usize {
        self.filled.checked_sub(self.next * DOWN + self.taps.len()).map_or(0, |spare| spare / DOWN + 1)
    }

    #[allow(unused_mut, reason = "only x86-64 has these vectors")]
    fn compute(&mut self, mut outputs: Outputs<T>) {
        #[cfg(all(target_arch = "x86_64", feature = "std"))]
        if let (Some(avx512), Some(taps), Some(lanes)) =
            (self.simd.avx512(), Sample::singles(self.taps), Sample::singles(self.lanes))
        {
            let (stride, next, mut sums) = (self.places + WIDE, &mut self.next, [[0.0; 16]; 7]);
            return avx512.run(
                #[inline(always)]
                || {
                    while let Some(mut block) = outputs.split_off(16 * sums.len()) {
                        let sums = &mut sums[..block.count().div_ceil(16)];
                        for channel in 0..C {
                            avx512.decimate(
                                taps,
                                &lanes[channel * DOWN * stride + *next..],
                                (DOWN, stride),
                                sums,
                            );
                            block.set_channel(channel, sums.as_flattened());
                        }
                        *next += block.count();
                    }
                },
            );
        }
        self.simd.run(
            #[inline(always)]
            || match size_of::<T::Sample>() {
                4 => self.blocks::<{ WIDE / GROUP }>(outputs),
                _ => self.blocks::<{ WIDE / GROUP / 2 }>(outputs),
            },
        );
    }
}

/// Only the samples that outputs still need, so that the room for them may differ.
impl<T: Signal<C>, const C: usize, const DOWN: usize> State for Decimator<T, C, DOWN> {
    fn pass(&mut self, tape: &mut Tape) {
        let (first, stride) = (self.next * DOWN, self.stride());
        let count = tape.count(self.filled - first);
        if tape.require(first + count <= self.places * DOWN, "its filter has less room") {
            for at in first..first + count {
                let place = |channel| (channel * DOWN + at % DOWN) * stride + at / DOWN;
                pass_channels::<T, C>(self.lanes, place, tape);
            }
            self.filled = first + count;
        }
    }
}
