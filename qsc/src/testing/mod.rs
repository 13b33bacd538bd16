//! `qsc test`: the executable that judges logs, and what its runs come to. Nothing here touches a file or a process.

pub mod compare;
pub mod json;
pub mod outcome;
pub mod rows;
pub mod signals;
pub mod suite;
pub mod text;
