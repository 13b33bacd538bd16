//! All that touches files or processes.

pub mod can;
pub mod cargo;
pub mod control;
pub mod deployment;
pub mod emulator;
pub mod executables;
pub mod fetch;
pub mod files;
pub mod firmware;
mod incremental;
pub mod library;
pub mod logs;
pub mod observer;
pub mod process;
pub mod recording;
pub mod replayers;
mod scope;
pub mod server;
pub mod stand_in;
pub mod supervised;
pub mod tables;
pub mod token;
mod toolchain;

/// Why a command could not do its work: a message for the user, with the fix.
pub type Failure = String;
