//! A folder for each kind of source and sink. Nothing else in the runtime names one.
//!
//! A connector has a struct for the settings of a source, and one for those of a sink. The [`Plan`](crate::Plan)
//! refers to it as a `Connector`, which says what is at the other end, and generated code calls its `open`.
//! That makes the real-time step. It may also give the run a reader or a writer for an I/O thread, counters
//! for the report, and descriptors for a hand-over. The layers `sink`, `source` and `link` do most of that.

#[cfg(feature = "alsa")]
pub mod alsa;
#[cfg(feature = "can")]
pub mod can;
#[cfg(feature = "comedi")]
pub mod comedi;
#[cfg(feature = "discard")]
pub mod discard;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "gpio")]
pub mod gpio;
#[cfg(feature = "iio")]
pub mod iio;
#[cfg(feature = "modbus")]
pub mod modbus;
#[cfg(any(feature = "mqtt", test))]
pub mod mqtt;
#[cfg(feature = "opcua")]
pub mod opcua;
#[cfg(any(feature = "postgres", test))]
pub mod postgres;
#[cfg(feature = "prometheus")]
pub mod prometheus;
#[cfg(feature = "serial")]
pub mod serial;
#[cfg(feature = "simulate")]
pub mod simulate;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "tables")]
pub mod tables;
#[cfg(feature = "tcp")]
pub mod tcp;
#[cfg(feature = "udp")]
pub mod udp;
