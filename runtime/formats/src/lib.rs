//! The formats of files and messages. `qsc` reads a file with the same code as an executable does.
//!
//! Each format is one module, and knows nothing of threads, runs or plans. It implements
//!
//! - [`Format`] to be read from a file, as a [`Request`] asks;
//! - [`Layout`] to be written as lines, or [`FileWriter`] if it has a header or a footer to keep up to date;
//! - [`message::Unpack`] and [`message::Pack`] to be received and sent.
//!
//! Generated rows only list their fields, through [`Decode`] and [`Encode`].

// The formats.
pub mod archive;
pub mod binary;
#[cfg(feature = "can")]
pub mod can;
pub mod csv;
#[cfg(feature = "grouped")]
pub mod grouped;
pub mod influx;
pub mod json;
#[cfg(any(feature = "modbus", test))]
pub mod modbus;
#[cfg(any(feature = "tables", test))]
pub mod tables;
pub mod text;
pub mod wav;

// What they have in common.
pub mod cell;
#[cfg(feature = "channels")]
pub mod channels;
pub mod encoding;
mod error;
mod field;
mod input;
pub mod message;
mod read;
mod request;
mod row;
pub mod scope;
#[cfg(feature = "series")]
pub mod series;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod time;
pub mod value;
mod write;

pub use error::{Fault, counted, quoted};
pub use field::Field;
pub use input::{ByteSource, Input};
pub use read::{Format, Mark, Next, RowReader, TimeLimits};
pub use request::{DateOrder, Dialect, Log, Place, Request, TimeUnit, Timing, Wanted};
pub use row::{Decode, Encode, FieldReader, FieldWriter, pass_spare, read_spare_columns};
pub use time::Epoch;
pub use value::{Datum, FieldType, Put};
pub use write::{FileWriter, Layout, Lines, Schema};
