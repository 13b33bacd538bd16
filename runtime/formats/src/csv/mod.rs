//! CSV in any dialect, LabVIEW's measurement files, and recordings.

pub mod fast;
pub mod header;
pub mod headings;
pub mod labview;
pub mod quotes;
pub mod record;
mod recorder;
pub mod recording;
pub mod table;
mod write;

pub use recorder::Recording;
pub use write::{Csv, push_cell};
