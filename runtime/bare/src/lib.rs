//! What a plan that is built as a library has in place of Linux: ports, tasks that its program calls, and counts.
//!
//! # What is guaranteed
//!
//! - Nothing here allocates, waits, reads a clock, formats text or masks an interrupt.
//! - Each end of a port, and each task, may be used from a thread or an interrupt of its own.
//! - Every tuple that is dropped is counted.
//!
//! # What is not
//!
//! The program has to call each task at its period and priority. This crate can only count the results that were late.

#![cfg_attr(not(test), no_std)]

pub mod c;
pub mod calibration;
mod counts;
mod place;
mod queue;
mod sink;
#[cfg(all(target_arch = "arm", target_os = "none", target_abi = "eabihf", target_endian = "little"))]
mod soft_float;
mod source;
mod stop;
mod task;
#[cfg(test)]
mod tests;

pub use counts::{Counts, counts};
pub use place::{Place, room_for};
pub use sink::{Discard, Outbox, Output, SinkPort, ToPort};
pub use source::{
    Counted, Inbox, Input, Simulated, SourcePort, Stamped, Timed, TimedInbox, TimedInput, TimedPort,
};
pub use stop::stop;
pub use task::{Loop, Probe, Task, Turn, fuse};
