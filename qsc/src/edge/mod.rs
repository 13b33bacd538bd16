//! All that touches files or processes.

pub mod cargo;
pub mod files;

/// Why a command could not do its work: a message for the user, with the fix.
pub type Failure = String;
