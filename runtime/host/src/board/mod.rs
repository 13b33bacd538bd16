//! What devices share that scan by a clock of their own: Comedi boards and sound cards.
//!
//! The step of a scan stamps its rows by counting them, in a `ScanWriter`. A `BoardClock` follows the device's
//! time, by which the tasks are released, and a `RateCheck` finds a device that does not keep its rate. Each source takes
//! its `Share` of the scan.

mod clock;
mod rate;
mod share;
mod writer;

use qsc_core::Span;

pub use clock::BoardClock;
pub use rate::{RateCheck, RateVerdict};
pub use share::{ScanStats, Share};
pub use writer::{Sample, ScanWriter};

/// A device that has been overdue for this long has died.
pub const SILENCE: Span = Span(2_000_000_000);
