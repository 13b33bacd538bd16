//! Sources and sinks on SocketCAN. Generated code has the shifts and masks of each message.

mod bus;
mod health;
mod port;
mod sink;
mod socket;
mod source;

pub use bus::Bus;
pub use sink::{Framing, Sink};
pub use source::Source;
