//! The QStream compiler: from a plan of standing queries to a static real-time executable, or to
//! the reason why there can be none.
//!
//! Each pass is a pure function from one typed value to the next, and `analysis` lists them. Only
//! `edge` and `cli` touch files or processes.
//!
//! ```
//! let plan = r#"
//!     source.rig = { kind = "simulate", rate = "1 kHz", class = "event", columns.x = { type = "f64", signal = "t" } }
//!     sink.out = { from = "rig", kind = "discard", qos.max_delay = "10 ms" }
//! "#;
//! let compilation = qsc::compile(qsc::Text::new("rig.toml", plan), None, qsc::Options::default()).unwrap();
//! assert!(compilation.is_admitted());
//! assert!(compilation.json().contains("delay_s"));
//! ```

// The layers. Each module imports only from those before it.

// Values, and the text of a plan.
mod graph;
mod hash;
mod sha256;
mod sort;
mod units;

mod diagnostic;

mod plan;

mod expr;

// What passes hand on, and what they are made of.
mod rust;

mod ir;

mod operators;

mod connectors;

// The passes from a plan to its steps.
mod parse;
mod typing;

mod bare;
mod contract;
mod lower;
mod optimise;
mod sql;

// The passes from the steps to a verdict.
mod envelope;
mod identity;
mod profile;
mod quality;

mod cost;
mod overrides;
mod schedule;
mod size;

mod admit;
mod analysis;

// What is made of a verdict.
mod offers;
mod published;
mod report;
mod simulate;

mod emit;

mod compilation;
mod manifest;

// The commands. Only the last two touch files or processes.
mod board_report;
mod run_report;

mod adapt;
mod init;
mod testing;

mod plot;
mod python;
mod scope;

mod pages;

mod image;

mod edge;

mod cli;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;

pub use admit::Options;
pub use cli::main;
pub use compilation::{Compilation, Invalid, Text, compile};

/// The seeds of a property test. `QSTREAM_FUZZ=N` makes them N times as many.
#[cfg(test)]
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("QSTREAM_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}
