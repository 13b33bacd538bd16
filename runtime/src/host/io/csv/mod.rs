//! Writing CSV, for sinks and for recordings.

mod recording;
mod write;

pub use recording::Recording;

pub struct Csv;
