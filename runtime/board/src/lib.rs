//! What firmware has beside the library of its plan: a clock, the releases of its tasks, and lines on UARTs.
//!
//! It knows nothing of the plan's steps, and is given each size and bound. `mps2` has the hardware.

#![cfg_attr(not(test), no_std)]

mod clock;
pub mod line;
#[cfg(feature = "mps2")]
pub mod mps2;
mod outbox;
mod release;
mod report;
mod task;

pub use clock::Clock;
pub use outbox::{Outbox, Transmitter};
pub use release::Releases;
pub use report::{Fill, Firmware, Timing};
pub use task::{Step, Task, Turns, busy, end_at};
