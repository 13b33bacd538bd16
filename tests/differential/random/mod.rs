//! Seeded plans and data.

pub mod data;
pub mod plan;
