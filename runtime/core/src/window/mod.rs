//! What a window knows about its tuples, and how panes combine into windows.

mod accumulators;
mod cycle;
mod moments;
mod pairs;
mod single;
mod sliding;
mod sums;
mod values;

pub use accumulators::{Count, First, Last, Max, Min, Sum, TimeAverage, Total};
pub use cycle::Cycle;
pub use moments::Moments;
pub use pairs::{Comoments, Extreme};
pub use single::SingleSum;
pub(crate) use sliding::Position;
pub use sliding::Sliding;
pub use sums::Sums;
pub use values::{Linked, Quantile, Values, Weighted};

use crate::{Row, Span, State, Time};

/// The accumulators of one `aggregate`: a generated struct. Nothing is ever subtracted from
/// one, so a value that has left the window leaves no trace.
pub trait Summary: State + Copy + Send + 'static {
    type Input: Row;
    const EMPTY: Self;
    /// Whether `hold` does anything.
    const HOLDS: bool = false;
    /// Whether it has [`Sums`], and so is worth compiling for each instruction set.
    const HAS_BANK: bool = false;
    /// Whether it has quantiles, and so has to be given its tuples through [`Values`].
    const KEEPS: bool = false;

    fn add(&mut self, time: Time, row: &Self::Input);
    /// The step columns of the tuple at `time` were valid for `span` of this pane.
    fn hold(&mut self, _time: Time, _row: &Self::Input, _span: Span) {}
    /// What `add` and `hold` are for its quantiles.
    fn keep(&mut self, _time: Time, _row: &Self::Input, _values: &mut Values) {}
    fn keep_held(&mut self, _time: Time, _row: &Self::Input, _span: Span, _values: &mut Values) {}
    /// Its window has ended, and its quantiles are about to be read.
    fn rank(&mut self, _values: &mut Values) {}
    /// In a window of turns, the continuous columns of the tuple at `time` stand for `span` of it.
    fn weigh(&mut self, _time: Time, _row: &Self::Input, _span: Span) {}
    /// The cycle that it sums up has ended.
    fn close(&mut self, _cycle: Cycle) {}
    /// Appends the pane that follows.
    fn merge(&mut self, later: &Self);
}

/// A summary whose row needs no key.
pub trait Finish: Summary {
    type Output: Row;

    fn finish(&self, time: Time) -> Self::Output;
}
