//! `expected` and `tolerance`: the file that `qsc test` holds the rows of a sink to.

use super::table::{Table, Value};
use crate::diagnostic::{At, Result};

pub const KEYS: [&str; 2] = ["expected", "tolerance"];
/// In its path, the name of the log.
pub const LOG: &str = "{log}";

#[derive(Clone, Debug)]
pub struct Expected {
    /// From the plan's folder.
    pub path: At<String>,
    pub tolerance: Tolerance,
}

/// A number may differ from the expected one by `absolute` + `relative` times the size of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

fn size(value: &Value) -> Result<f64> {
    let size = Some(value.real()?).filter(|&size| size >= 0.0);
    size.ok_or_else(|| value.expected("zero or more").fix("remove the sign"))
}

fn tolerance(value: &Value) -> Result<Tolerance> {
    if !value.is_table() {
        return Ok(Tolerance { absolute: size(value)?, relative: 0.0 });
    }
    let table = value.table()?;
    table.only(&["absolute", "relative"])?;
    let part = |key| table.optional(key, size).map(Option::unwrap_or_default);
    Ok(Tolerance { absolute: part("absolute")?, relative: part("relative")? })
}

pub fn parse(sink: &Table) -> Result<Option<Expected>> {
    let Some(path) = sink.located("expected", Value::path)? else {
        return sink.refuse(&KEYS, "a sink without `expected`").map(|()| None);
    };
    Ok(Some(Expected { path, tolerance: sink.optional("tolerance", tolerance)?.unwrap_or_default() }))
}
