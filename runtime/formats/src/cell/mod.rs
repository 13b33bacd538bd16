//! How one value is spelled, in any format that is text.

mod advice;
pub mod affixes;
pub(crate) mod bytes;
pub mod decimal;
pub mod numbers;
pub mod parser;
pub(crate) mod short;
