//! MCAP files, as <https://mcap.dev/spec> describes them.
//!
//! The `mcap` crate is not used. With its macros it takes 13 s of CPU to build, for `qsc` and again for each plan, and it
//! puts messages into the order of their times only if the file has a summary.

pub mod record;
