//! All that touches files or processes.

pub mod cargo;
pub mod deployment;
pub mod files;
pub mod process;
pub mod supervised;
mod toolchain;

/// Why a command could not do its work: a message for the user, with the fix.
pub type Failure = String;
