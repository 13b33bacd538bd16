//! Makes Cargo notice a new commit of a repository that it has cloned, as `runtime/comedi/build.rs` explains.

fn main() {}
