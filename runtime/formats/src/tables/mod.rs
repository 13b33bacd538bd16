//! The tables that the Python package gives to a replay and gets from it, in files that last for one run.
//!
//! The package and this code are of one wheel, so the bytes have no version. Numbers are little-endian.

mod chunk;
mod read;
mod write;

pub use read::TableFile;
pub use write::Records;

/// It tells such a file from any other that stands in for a source or a sink.
pub const EXTENSION: &str = "qstream-table";
