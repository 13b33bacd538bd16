//! The latest inputs of a filter, each channel in one slice, and the place of its next output among them.

use super::pass_channels;
use crate::{Signal, State, Tape, pass};

pub struct History<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> {
    /// For each channel, `length` inputs.
    pub samples: &'static mut [T::Sample],
    pub length: usize,
    /// Inputs that it has, in `0..=length`.
    filled: usize,
    /// The next output's first tap. With few taps it can lie beyond `filled`.
    pub next: usize,
    /// The next output's phase, in `0..UP`.
    pub phase: usize,
}

impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize>
    History<T, C, UP, DOWN, TAPS>
{
    /// The last `spare` of `samples` for each channel stay unused.
    pub fn new(samples: &'static mut [T::Sample], spare: usize) -> Self {
        // Without a channel it still gives the instants.
        let length = samples.len().checked_div(C).map_or(TAPS + TAPS.max(1024), |all| all - spare);
        assert!(TAPS >= 2 && length > TAPS, "the history does not fit the taps");
        Self { samples, length, filled: 0, next: 0, phase: 0 }
    }

    pub fn move_on(&mut self, outputs: usize) {
        let phase = self.phase + outputs * DOWN;
        (self.next, self.phase) = (self.next + phase / UP, phase % UP);
    }

    /// The first tap and the phase of the output that follows the one with these.
    #[inline(always)]
    pub fn following(next: usize, phase: usize) -> (usize, usize) {
        let carries = phase >= UP - DOWN % UP;
        let phase = if carries { phase - (UP - DOWN % UP) } else { phase + DOWN % UP };
        (next + DOWN / UP + usize::from(carries), phase)
    }

    pub fn restart(&mut self, phase: usize) {
        (self.filled, self.next, self.phase) = (0, 0, phase);
    }

    pub fn room(&mut self, wanted: usize) -> usize {
        if self.filled + wanted > self.length && self.next > 0 {
            let stale = self.next.min(self.filled);
            for channel in self.samples.chunks_exact_mut(self.length).take(C) {
                channel.copy_within(stale..self.filled, 0);
            }
            self.filled -= stale;
            self.next -= stale;
        }
        self.length - self.filled
    }

    pub fn feed<S>(&mut self, inputs: &[S], row: impl Fn(&S) -> T + Copy) {
        for (channel, samples) in self.samples.chunks_exact_mut(self.length).take(C).enumerate() {
            let samples = samples[self.filled..].iter_mut().zip(inputs);
            samples.for_each(|(sample, input)| *sample = row(input).channels()[channel]);
        }
        self.filled += inputs.len();
    }

    #[inline]
    pub fn ready(&self) -> usize {
        self.filled
            .checked_sub(self.next + TAPS)
            .map_or(0, |spare| ((spare + 1) * UP - self.phase).div_ceil(DOWN))
    }
}

/// Only the samples that outputs still need, so that the room for them may differ.
impl<T: Signal<C>, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize> State
    for History<T, C, UP, DOWN, TAPS>
{
    fn pass(&mut self, tape: &mut Tape) {
        let first = self.next.min(self.filled);
        let (count, mut beyond) = (tape.count(self.filled - first), self.next - first);
        pass!(tape, beyond, self.phase);
        if tape.require(first + count <= self.length, "its filter has less room") {
            for at in first..first + count {
                pass_channels::<T, C>(self.samples, |channel| channel * self.length + at, tape);
            }
            (self.filled, self.next) = (first + count, first + beyond);
        }
    }
}
