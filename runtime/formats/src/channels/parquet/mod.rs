//! Parquet files, through the `parquet` crate without Arrow. It reads the footer, and finds, checks and unpacks the pages.

mod arrow;
mod columns;
mod encodings;
mod pages;
mod read;

pub use read::Parquet;
