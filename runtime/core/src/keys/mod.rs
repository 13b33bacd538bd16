//! State that is found by a key, in tables of a fixed size.

mod closing;
mod key;
mod lru;
mod prefetch;
mod storage;
mod table;
mod witnesses;

pub use closing::{Closing, Closings};
pub use key::{Key, Part};
pub use lru::{Aged, LruTable};
pub use storage::Storage;
pub use table::Table;
pub use witnesses::Witnesses;

/// The place of nothing, in a link between slots.
pub(crate) const NONE: u32 = u32::MAX;

/// Why a snapshot does not fit a table.
pub(crate) const TOO_MANY: &str = "it holds more keys than `max_groups` now allows";
