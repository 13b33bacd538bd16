//! The rings, operators and DSP of the executables that `qsc` generates.
//!
//! # What is guaranteed
//!
//! - An operator's output depends on its input alone, never on how that was split into runs.
//! - No operator allocates, locks or calls the operating system while it runs. Without the feature `std`
//!   the crate has no allocator at all. With it, loading a snapshot may allocate, as does making a spectrum.
//! - It builds for processors of 32 bits that have no wider atomics.
//! - No value in the data causes a panic. Sizes that contradict each other do, at start-up.
//!
//! # What is not
//!
//! This crate makes no sizing decision and promises no delay: both come from the compiler. It is
//! an interface between `qsc` and its own output, which carries a copy of it, and may change with
//! any version.

#![cfg_attr(not(feature = "std"), no_std)]

pub mod atomic;
mod batch;
mod checked;
mod curves;
pub mod dsp;
mod hosted;
pub mod keys;
mod margin;
pub mod omissions;
pub mod ops;
mod order;
mod pulses;
pub mod random;
pub mod ring;
mod row;
mod slab;
pub mod spelling;
pub mod sql;
mod state;
pub mod stateful;
pub mod statistics;
#[cfg(test)]
mod testing;
mod text;
mod thermometers;
mod time;
pub mod window;
pub mod zone;

pub use batch::{Batch, Block, Data};
pub use omissions::Omission;
pub use row::{Kind, Row, Signal, Tuple};
pub use slab::Slab;
pub use state::{Direction, REVISION, State, Tape};
pub use text::Text;
pub use time::{Grid, Span, Ticks, Time};
pub use zone::Zone;

/// Tells the optimiser that this branch is seldom taken.
#[cold]
#[inline(always)]
fn rarely() {}

/// Runs a part of a very long generated function. Compiled as one, that would take time by the square of its length.
#[inline(never)]
pub fn out_of_line(part: impl FnOnce()) {
    part();
}
