//! CAN frames, their logs in candump's form, ASC, BLF and MDF, and the rows that a message's signals make.
//!
//! Nothing here knows a DBC file. The compiler turns each message of one into a [`Message`].

mod asc;
mod blf;
mod candump;
mod frame;
mod log;
#[cfg(feature = "mdf")]
mod mdf;
mod rows;
#[cfg(test)]
mod tests;
mod words;

pub use frame::{Channel, Filter, Frame, signed};
pub use log::{Entry, Event, LogReader};
pub use rows::{Frames, LogFile, Message, put, put_label};
