//! Hands a running query over to the executable that now stands at its path.

mod past;

pub use past::Past;
