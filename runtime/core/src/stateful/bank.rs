//! One cascade of sections for several channels, which share vectors.
//!
//! Each channel gives the bits of a [`Biquads`](super::Biquads), and hands over the same state.

use super::biquads::{Section, advance, settled};
use super::flushed;
use crate::{State, Tape};

/// `N` sections for each of `C` channels.
#[cfg_attr(feature = "std", repr(C, align(64)))]
pub struct Bank<const N: usize, const C: usize> {
    states: [[[f64; C]; 2]; N],
    /// Whether a channel may still wait for the value to settle on.
    is_waiting: bool,
}

/// No vector of it straddles two cache lines.
#[cfg_attr(feature = "std", repr(align(64)))]
struct Aligned<T>(T);

impl<const N: usize, const C: usize> Bank<N, C> {
    pub const NEW: Self = Self { states: [[[f64::NAN; C]; 2]; N], is_waiting: true };

    /// A NULL takes no branch, so it costs what a calibration has seen.
    #[inline(always)]
    pub fn next(&mut self, sections: &[Section; N], values: &[f64; C]) -> [f64; C] {
        if self.is_waiting {
            self.settle(sections, values);
        }
        let (mut results, mut overflows) = (Aligned([0.0; C]), 0_u64);
        let xs = &mut results.0;
        // Section by section, so that the processor has many short chains to overlap.
        for (place, (section, [first, second])) in sections.iter().zip(&mut self.states).enumerate() {
            for channel in 0..C {
                let (before, is_taken) = ([first[channel], second[channel]], is_finite(values[channel]));
                let (mut after, x) =
                    (before, if place == 0 { flushed(values[channel]) } else { xs[channel] });
                let mut y = advance(section, &mut after, x);
                first[channel] = if is_taken { after[0] } else { before[0] };
                second[channel] = if is_taken { after[1] } else { before[1] };
                if place + 1 == N {
                    // A value that is not finite has given a result that is not.
                    overflows += u64::from(is_taken != is_finite(y));
                    y = if is_finite(y) { y } else { f64::NAN };
                }
                xs[channel] = y;
            }
        }
        if overflows > 0 {
            self.recover(values, xs);
        }
        results.0
    }

    /// A state that is no longer finite would stay so.
    #[cold]
    fn recover(&mut self, values: &[f64; C], results: &[f64; C]) {
        for channel in (0..C).filter(|&channel| values[channel].is_finite() && results[channel].is_nan()) {
            self.states.as_flattened_mut().iter_mut().for_each(|state| state[channel] = f64::NAN);
            self.is_waiting = true;
        }
    }

    #[cold]
    fn settle(&mut self, sections: &[Section; N], values: &[f64; C]) {
        for (channel, &value) in values.iter().enumerate() {
            if value.is_finite() && self.states[0][0][channel].is_nan() {
                for ([first, second], state) in self.states.iter_mut().zip(settled(sections, flushed(value)))
                {
                    [first[channel], second[channel]] = state;
                }
            }
        }
        self.is_waiting = self.states[0][0].iter().any(|state| state.is_nan());
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }

    pub fn channel(&mut self, channel: usize) -> impl State {
        Channel(self, channel)
    }
}

/// The standard test compares integers, for which SSE2 has no vector instruction.
#[inline(always)]
pub(super) fn is_finite(value: f64) -> bool {
    value.abs() <= f64::MAX
}

struct Channel<'a, const N: usize, const C: usize>(&'a mut Bank<N, C>, usize);

impl<const N: usize, const C: usize> State for Channel<'_, N, C> {
    fn pass(&mut self, tape: &mut Tape) {
        self.0.states.as_flattened_mut().iter_mut().for_each(|state| state[self.1].pass(tape));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::Simd;
    use crate::stateful::Biquads;
    use crate::testing::saved;

    const SECTIONS: [Section; 2] = [[0.2, 0.0, -0.2, -0.68, 0.67], [3.0, 0.04, 0.02, -1.9, 0.98]];

    #[test]
    fn each_channel_has_the_bits_and_the_state_of_a_filter_of_its_own() {
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, 1e-80, -0.0];
        for simd in Simd::all() {
            let mut rng = fastrand::Rng::with_seed(5);
            let (mut bank, mut singles) = (Bank::<2, 19>::NEW, [Biquads::NEW; 19]);
            for _ in 0..5000 {
                let values = [(); 19].map(|()| odd.get(rng.usize(..40)).copied().unwrap_or(rng.f64() - 0.5));
                let results = simd.run_widest(
                    #[inline(always)]
                    || bank.next(&SECTIONS, &values),
                );
                for (channel, single) in singles.iter_mut().enumerate() {
                    assert_eq!(results[channel].to_bits(), single.next(&SECTIONS, values[channel]).to_bits());
                    let bytes = saved(&mut bank.channel(channel), 32);
                    assert_eq!((bytes.len(), bytes), (32, saved(single, 32)));
                }
                if rng.u8(..100) == 0 {
                    bank.interrupt();
                    singles.iter_mut().for_each(Biquads::interrupt);
                }
            }
        }
    }
}
