//! FIR filters that change a signal's rate.
//!
//! Each output is summed in one fixed order, with separate multiplications and additions. So the
//! bits are the same for any batch size and any instruction set.

#[cfg(all(target_arch = "x86_64", feature = "std"))]
mod avx512;
mod compact;
mod decimator;
mod history;
mod interpolate;
mod polyphase;
mod simd;
#[cfg(test)]
mod tests;
mod transpose;

use core::ops::{Add, Mul};

pub use compact::Compact;
pub use decimator::Decimator;
pub use polyphase::Polyphase;
pub use simd::Simd;

use crate::{Row, Signal, State, Tape, Tuple};

/// `f32` or `f64`.
pub trait Sample: State + Copy + Send + Sync + Add<Output = Self> + Mul<Output = Self> + 'static {
    const ZERO: Self;
    const NAN: Self;
    fn widen(self) -> f64;
    fn narrow(value: f64) -> Self;
    /// The same, if they are `f32`s.
    fn singles(samples: &[Self]) -> Option<&[f32]>;
    fn singles_mut(samples: &mut [Self]) -> Option<&mut [f32]>;
}

macro_rules! sample {
    ($float:ty, $singles:expr) => {
        impl Sample for $float {
            const ZERO: Self = 0.0;
            const NAN: Self = <$float>::NAN;
            #[inline]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn singles(samples: &[Self]) -> Option<&[f32]> {
                $singles(samples)
            }
            #[inline(always)]
            fn singles_mut(samples: &mut [Self]) -> Option<&mut [f32]> {
                $singles(samples)
            }
        }
    };
}
sample!(f32, Some);
sample!(f64, |_| None);

/// Passes the samples of one instant as a row, whose form does not depend on which channels are pruned.
fn pass_channels<T: Signal<C>, const C: usize>(
    samples: &mut [T::Sample],
    place: impl Fn(usize) -> usize,
    tape: &mut Tape,
) {
    let mut row = T::NULL;
    row.set_channels(core::array::from_fn(|channel| samples[place(channel)]));
    row.pass(tape);
    row.channels().into_iter().enumerate().for_each(|(channel, sample)| samples[place(channel)] = sample);
}

/// Where a filter puts its results.
pub enum Outputs<'a, T> {
    Tuples(&'a mut [Tuple<T>]),
    Rows(&'a mut [T]),
}

impl<'a, T> Outputs<'a, T> {
    #[inline(always)]
    fn count(&self) -> usize {
        match self {
            Self::Tuples(tuples) => tuples.len(),
            Self::Rows(rows) => rows.len(),
        }
    }

    /// Takes the first `most`, or all that are left, if there are any.
    #[inline(always)]
    fn split_off(&mut self, most: usize) -> Option<Self> {
        let count = Some(most.min(self.count())).filter(|&count| count > 0)?;
        match self {
            Self::Tuples(tuples) => tuples.split_off_mut(..count).map(Self::Tuples),
            Self::Rows(rows) => rows.split_off_mut(..count).map(Self::Rows),
        }
    }

    /// `samples` are of the rows' own type.
    #[inline(always)]
    fn set_channel<const C: usize>(&mut self, channel: usize, samples: &[impl Sample])
    where
        T: Signal<C>,
    {
        let set = |row: &mut T, sample: f64| {
            let mut channels = row.channels();
            channels[channel] = Sample::narrow(sample);
            row.set_channels(channels);
        };
        let samples = samples.iter().map(|sample| sample.widen());
        match self {
            Self::Tuples(tuples) => {
                tuples.iter_mut().zip(samples).for_each(|(to, from)| set(&mut to.row, from))
            }
            Self::Rows(rows) => rows.iter_mut().zip(samples).for_each(|(to, from)| set(to, from)),
        }
    }
}

/// A filter that gives `UP` outputs for `DOWN` inputs. Output k lies at input k · `DOWN` / `UP`.
pub trait Fir: State {
    type Row: Row;
    const UP: usize;
    const DOWN: usize;

    /// Taps that come before the last input at or before an output's instant.
    fn behind(&self) -> usize;
    /// Forgets everything. The next input is the first tap of an output that lies `phase / UP`
    /// of a period after an input.
    fn restart(&mut self, phase: usize);
    fn simd(&self) -> Simd;
    /// How many inputs `feed` takes: at least one while no output is ready, and if it can, those `wanted`.
    fn room(&mut self, wanted: usize) -> usize;
    /// Takes the `row` of each of `inputs`, for which it has `room`.
    fn feed<S>(&mut self, inputs: &[S], row: impl Fn(&S) -> Self::Row + Copy);
    /// How many outputs have all their taps.
    fn ready(&self) -> usize;
    /// Sets the channels of `outputs`, which are at most `ready`.
    fn compute(&mut self, outputs: Outputs<Self::Row>);
}
