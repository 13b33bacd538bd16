//! Parquet files, through the `parquet` crate without Arrow.

mod arrow;
mod columns;
mod read;

pub use read::Parquet;
