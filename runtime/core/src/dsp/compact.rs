//! Any of the filters for a processor without vectors, in little more memory than its taps cover.

use core::array::from_fn;

use super::history::History;
use super::polyphase::{partial_sums, total};
use super::{Fir, Outputs, Sample, Simd};
use crate::Signal;

/// A decimator's outputs that share the loads of their taps.
const GROUP: usize = 4;

/// With an odd number of taps it gives the bits of a [`Decimator`](super::Decimator), and otherwise those
/// of a [`Polyphase`](super::Polyphase).
pub struct Compact<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> {
    /// For each phase its taps, oldest first.
    phases: &'static [[T::Sample; TAPS]; UP],
    history: History<T, C, UP, DOWN, TAPS>,
}

impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize>
    Compact<T, C, UP, DOWN, TAPS>
{
    /// `memory` holds `C` times more than `TAPS` samples; more makes it move them less often.
    pub fn new(phases: &'static [[T::Sample; TAPS]; UP], memory: &'static mut [T::Sample]) -> Self {
        const { assert!(TAPS.is_multiple_of(2) || UP == 1, "only a decimator has a middle tap") };
        Self { phases, history: History::new(memory, 0) }
    }

    /// Computes the next `N` outputs, which have one phase.
    #[inline(always)]
    fn group<const N: usize>(&mut self, mut outputs: Outputs<T>) {
        let History { samples, length, next, phase, .. } = &self.history;
        let taps = &self.phases[if UP == 1 { 0 } else { *phase }];
        for channel in 0..C {
            let samples = &samples[channel * length + next..][..TAPS + (N - 1) * DOWN];
            let mut sums = [T::Sample::ZERO; N];
            if TAPS.is_multiple_of(2) {
                let (partial, products) = partial_sums(taps, samples);
                sums[0] = total(&partial, &products[..TAPS % products.len()]);
            } else {
                for (place, &tap) in taps.iter().enumerate() {
                    sums = from_fn(|output| sums[output] + tap * samples[output * DOWN + place]);
                }
            }
            outputs.set_channel(channel, &sums);
        }
        self.history.move_on(N);
    }
}

impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> Fir
    for Compact<T, C, UP, DOWN, TAPS>
{
    type Row = T;
    const UP: usize = UP;
    const DOWN: usize = DOWN;

    fn behind(&self) -> usize {
        (TAPS - 1) / 2
    }

    fn restart(&mut self, phase: usize) {
        self.history.restart(phase);
    }

    fn simd(&self) -> Simd {
        Simd::PORTABLE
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

    #[inline(never)]
    fn compute(&mut self, mut outputs: Outputs<T>) {
        while !TAPS.is_multiple_of(2)
            && outputs.count() >= GROUP
            && let Some(group) = outputs.split_off(GROUP)
        {
            self.group::<GROUP>(group);
        }
        while let Some(one) = outputs.split_off(1) {
            self.group::<1>(one);
        }
    }
}

crate::state!([T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize]
    Compact<T, C, UP, DOWN, TAPS>: history);
