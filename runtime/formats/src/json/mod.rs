//! JSON Lines, and indented documents.

pub(crate) mod object;
pub mod parse;
mod write;

pub use write::{Json, JsonLines, push_members, push_string, string};
