//! What a plan keeps on disk: a source's `retain`, and a sink that stores.

use super::Name;
use super::table::{Table, Value};
use crate::diagnostic::{At, Place, Result, error};
use crate::units::{Bytes, Span};

/// A folder of segments. It has at least one of the two bounds.
#[derive(Clone, Debug)]
pub struct Archive {
    pub path: At<String>,
    pub keep: Option<At<Span>>,
    pub max_size: Option<At<Bytes>>,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub archive: Archive,
    /// Where it asks for marks, if it does.
    pub marks: Option<Place>,
}

/// What cannot be in a folder's name, or would name a parameter, is spelled as in a URL.
pub(super) fn default_path(parent: &str, name: &Name) -> At<String> {
    let spell = |(index, c): (usize, char)| match c {
        '%' | '/' | '{' | ..' ' => format!("%{:02X}", c as u8),
        '.' if index == 0 => "%2E".into(),
        c => c.to_string(),
    };
    let value = format!("{parent}/{}", name.value.char_indices().map(spell).collect::<String>());
    At { value, at: name.at.clone() }
}

/// The keys `path`, `keep` and `max_size` of `table`.
pub fn parse(table: &Table, parent: &str, name: &Name) -> Result<Archive> {
    let folder = |value: &Value| match value.as_text() {
        Some("-" | "") => Err(value.expected("a folder").fix("remove it, or write one such as \"data/rig\"")),
        _ => value.path(),
    };
    if table.get("max_size").is_none() {
        table.require("keep", "\"10 min\", or max_size = \"1 GB\"")?;
    }
    Ok(Archive {
        path: table.located("path", folder)?.unwrap_or_else(|| default_path(parent, name)),
        keep: table.located("keep", Value::positive_span)?,
        max_size: table.located("max_size", Value::bytes)?,
    })
}

pub fn retain(name: &Name, source: &Table) -> Result<Option<Archive>> {
    let Some(value) = source.get("retain") else { return Ok(None) };
    if let Some(prune) = source.get("prune").filter(|prune| prune.flag().is_ok_and(|prunes| prunes)) {
        return Err(error!(&prune.at, "a source with `retain` reads every column, for later queries")
            .fix("remove `prune`, or the columns that the history should not have"));
    }
    if !value.is_table() {
        let keep = source.located("retain", Value::positive_span).map_err(|error| {
            error.note("for a size or a folder, write retain = { max_size = \"1 GB\", path = \"data/rig\" }")
        })?;
        return Ok(Some(Archive { path: default_path("history", name), keep, max_size: None }));
    }
    let table = value.table()?;
    table.only(&["keep", "max_size", "path"])?;
    parse(&table, "history", name).map(Some)
}
