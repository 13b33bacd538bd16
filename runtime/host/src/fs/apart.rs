//! Keeps what a run writes out of the series that it reads, where the next run would take it for input.

use std::io;
use std::path::Path;

#[cfg(feature = "series")]
use qsc_formats::series::Pattern;

/// Each with its source.
#[cfg(feature = "series")]
static READ: std::sync::Mutex<Vec<(Pattern, &str)>> = std::sync::Mutex::new(Vec::new());

#[cfg(feature = "series")]
pub fn keep_out_of(pattern: Pattern, source: &'static str) {
    crate::sys::locked(&READ).push((pattern, source));
}

/// Fails if a file at `path` would be part of such a series.
#[cfg_attr(not(feature = "series"), allow(unused_variables))]
#[inline]
pub fn check_apart(path: &Path) -> io::Result<()> {
    #[cfg(feature = "series")]
    for (pattern, source) in crate::sys::locked(&READ).iter() {
        if pattern.covers(path) || pattern.covers(&super::resolved(path)) {
            return Err(io::Error::other(format!(
                "{} would be part of {}, which the source `{source}` reads; write to another folder, or under \
                 another name",
                path.display(),
                pattern.path().display()
            )));
        }
    }
    Ok(())
}
