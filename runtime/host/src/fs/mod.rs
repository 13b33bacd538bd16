//! The files that a run reads and writes. What they hold is the matter of `qsc_formats`.

mod apart;
mod claim;
mod draft;
mod file;
mod output;
mod target;

use std::path::Path;

pub use apart::check_apart;
#[cfg(feature = "series")]
pub use apart::keep_out_of;
pub use claim::{claim, folder_of, is_free, lock, resolved};
pub use draft::{Draft, may_be_live};
pub use file::{FileId, InputFile};
pub use output::{Loss, Output, Publish};
pub use target::{Target, create_all, is_stream, numbered, unwritable, written_twice};

/// A path as messages name it, with `stream` for `-`.
pub fn display(path: &Path, stream: &str) -> String {
    if path.as_os_str() == "-" { stream.into() } else { path.display().to_string() }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
