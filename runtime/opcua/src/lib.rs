//! An OPC UA client that subscribes to values, and makes rows of their changes.
//!
//! It runs in a process of its own beside a plan, and tells that of rows and troubles in [`frames`]. It is a crate of
//! its own so that all plans share one build of it. Only the feature `client` needs the protocol's libraries.

#[cfg(feature = "client")]
pub mod client;
pub mod frames;
pub mod rows;
mod settings;
pub mod signer;
mod value;

pub use settings::{Class, Column, Security, Subscription};
pub use value::{Type, Value};
