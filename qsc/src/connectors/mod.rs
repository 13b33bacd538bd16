//! A folder for each connector, with all that the compiler knows of it. `ir/connector.rs` has the interface.
//!
//! `link` is what those with messages share, `wire` what those on a serial port or a TCP connection do, `board` what
//! those do that scan, and `output` what those do that drive a device.

mod alsa;
pub mod board;
pub mod can;
pub mod comedi;
mod credentials;
pub mod discard;
mod files;
mod gpio;
mod iio;
mod link;
mod modbus;
mod mqtt;
mod opcua;
mod output;
mod port;
mod postgres;
mod prometheus;
mod serial;
mod simulate;
mod spool;
mod store;
mod syntax;
pub mod tables;
mod tcp;
mod tls;
mod udp;
mod wire;

pub use serial::uart;
pub use syntax::*;

/// In the order in which messages list them.
pub const KINDS: &[Kind] = &[
    simulate::KIND,
    files::CSV,
    files::JSON_LINES,
    files::WAV,
    files::channels::MCAP,
    files::channels::MDF,
    files::channels::PARQUET,
    files::channels::TDMS,
    discard::KIND,
    comedi::KIND,
    udp::KIND,
    mqtt::KIND,
    store::KIND,
    serial::KIND,
    can::KIND,
    gpio::KIND,
    tcp::KIND,
    modbus::KIND,
    alsa::KIND,
    iio::KIND,
    opcua::KIND,
    postgres::KIND,
    prometheus::KIND,
    port::KIND,
];

/// What nearly every file of a connector names.
mod prelude {
    pub use std::sync::Arc;

    pub use proc_macro2::TokenStream;
    pub use quote::quote;

    pub use super::syntax::*;
    pub(crate) use crate::diagnostic::error;
    pub use crate::diagnostic::{At, Result};
    pub use crate::ir::*;
    pub use crate::plan::table::{Table, Value};
    pub use crate::plan::{Class, Companions, Name, Type};
    pub use crate::rust::*;
    pub use crate::units::{Bytes, Rate, Span};
}
