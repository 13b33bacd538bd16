//! Several files that are read as one, and files that are compressed.

mod compressed;
mod pattern;
#[cfg(test)]
mod tests;

pub use compressed::{Codec, Content, Decompressed, plain_name};
pub use pattern::{Pattern, has_wildcards};
