//! What travels through a ring.

use crate::dsp::Sample;
use crate::{State, Time};

/// The columns of a stream: a generated struct. A float's NULL is NaN.
pub trait Row: State + Copy + Send + Sync + 'static {
    /// Every column NULL.
    const NULL: Self;
    /// Whether any ring has such rows in blocks. Otherwise no step has code for that.
    const IN_BLOCKS: bool = false;

    /// What remains valid between tuples: the step columns, with NULL in the others.
    fn steps(&self) -> Self {
        Self::NULL
    }
}

/// A row with `C` continuous columns, as filters see it.
pub trait Signal<const C: usize>: Row {
    /// The precision in which it is filtered.
    type Sample: Sample;
    fn channels(&self) -> [Self::Sample; C];
    fn set_channels(&mut self, channels: [Self::Sample; C]);
}

/// Each kind but `Data` has a bit of its own, so one pass finds it among many tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Data = 0,
    /// Data that a source interpolated across a hole.
    Bridged = 1,
    /// From here on the stream is undefined, until its next tuple.
    Gap = 2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuple<T> {
    pub time: Time,
    pub kind: Kind,
    pub row: T,
}

impl<T: Row> Default for Tuple<T> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<T: Row> Tuple<T> {
    /// What comes before the first.
    pub const NONE: Self = Self { time: Time::MIN, kind: Kind::Gap, row: T::NULL };

    #[inline]
    pub fn new(time: Time, row: T) -> Self {
        Self { time, kind: Kind::Data, row }
    }

    #[inline]
    pub fn gap(time: Time) -> Self {
        Self { time, kind: Kind::Gap, row: T::NULL }
    }

    #[inline]
    pub fn is_gap(&self) -> bool {
        self.kind == Kind::Gap
    }

    /// The same without the columns that nothing further on reads.
    #[inline(always)]
    pub fn narrowed<O: From<T>>(&self) -> Tuple<O> {
        Tuple { time: self.time, kind: self.kind, row: self.row.into() }
    }
}

/// Bare channels, for tests and benchmarks.
impl<F: Sample, const C: usize> Row for [F; C] {
    const NULL: Self = [F::NAN; C];
    const IN_BLOCKS: bool = true;
}

impl<F: Sample, const C: usize> Signal<C> for [F; C] {
    type Sample = F;
    #[inline]
    fn channels(&self) -> [F; C] {
        *self
    }
    #[inline]
    fn set_channels(&mut self, channels: [F; C]) {
        *self = channels;
    }
}
