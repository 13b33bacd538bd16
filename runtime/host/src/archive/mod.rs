//! Histories and stores: bounded folders of append-only segments.
//!
//! A source or a store hands tuples to an [`ArchiveQueue`]. Behind that, an I/O thread encodes them into
//! segments, and another has those put on the disk. [`History`] plays them back.

mod folder;
mod history;
mod queue;
mod retention;
mod segments;
mod sync;
#[cfg(test)]
mod tests;
mod wiring;
mod writer;

use qsc_core::Span;

pub use history::{History, Reading, first_played, is_archive, split};
pub use queue::ArchiveQueue;
pub use retention::ExtendedRetention;
pub use sync::{pause_syncs, unless_syncs_are_paused};
pub use wiring::{head, may_be_live_archive, open_archive};
pub use writer::columns;

use crate::plan::Scaling;

/// How much an archive keeps. What is beyond either bound is deleted.
#[derive(Clone, Copy, Debug)]
pub struct Keep {
    /// Of the time that its runs have covered.
    pub span: Span,
    pub bytes: u64,
}

/// A source's `retain`.
#[derive(Clone, Copy, Debug)]
pub struct Retain {
    /// The folder, which may name parameters.
    pub path: &'static str,
    pub keep: Keep,
    /// The columns that have a `scale` or an `offset`, each with those two.
    pub scaled: &'static [Scaling],
}
