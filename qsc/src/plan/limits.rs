//! How large a plan may be. Each limit is far above real use, and keeps a refusal quick.

use super::table::{Table, Value};
use crate::diagnostic::{Diagnostic, Place, Result, error};

/// Sources, streams and sinks together.
pub const TABLES: usize = 4096;
/// Of one source or stream.
pub const COLUMNS: usize = 4096;

pub fn check_tables(root: &Table) -> Result<()> {
    let sections = ["source", "stream", "sink", "require", "plant"]
        .map(|key| root.table(key).unwrap_or(Table::empty(&(0..0))));
    let tables: Vec<&Value> = sections.iter().flat_map(Table::values).collect();
    tables.get(TABLES).map_or(Ok(()), |first| {
        let message =
            format!("the plan has {} sources, streams and sinks, and the limit is {TABLES}", tables.len());
        Err(Diagnostic::error(&first.key_at, message).fix("split it into several plans"))
    })
}

/// With what stands `at` a place, a source or stream has `count` columns.
pub fn check_columns(at: &Place, count: usize) -> Result<()> {
    if count <= COLUMNS {
        return Ok(());
    }
    Err(error!(at, "this makes {count} columns, and the limit is {COLUMNS}")
        .fix("leave out those that the plan does not need, or spread them over several sources or streams"))
}
