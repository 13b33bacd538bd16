//! A stream's `persist`.

use super::Name;
use super::archive::default_path;
use super::table::{Table, Value};
use crate::diagnostic::{At, Place, Result};
use crate::units::Span;

const DEFAULT_LOSS: Span = Span::millis(1000);
/// The thread of the file looks for a copy every 5 ms.
const LEAST_LOSS: Span = Span::millis(20);

#[derive(Clone, Debug)]
pub struct Persist {
    pub at: Place,
    pub path: At<String>,
    /// How much of the latest time a kill may take from the stored state.
    pub max_loss: Span,
}

fn max_loss(value: &Value) -> Result<Span> {
    let too_short = || value.expected(&format!("at least {LEAST_LOSS}")).fix("write a time such as \"1 s\"");
    Some(value.span()?).filter(|&span| span >= LEAST_LOSS).ok_or_else(too_short)
}

fn file(value: &Value) -> Result<String> {
    let is_file = |path: &String| path != "-" && !path.ends_with('/');
    let no_file = || value.expected("a file").fix("remove it, or write one such as \"state/energy.state\"");
    Some(value.path()?).filter(is_file).ok_or_else(no_file)
}

/// Whether the table of a stream asks for it.
pub fn is_asked(stream: &Table) -> bool {
    stream.get("persist").is_some_and(|value| value.flag().unwrap_or(true))
}

pub fn parse(name: &Name, stream: &Table) -> Result<Option<Persist>> {
    let Some(value) = stream.get("persist").filter(|_| is_asked(stream)) else { return Ok(None) };
    let mut path = default_path("state", name);
    path.value += ".state";
    let persist = Persist { at: value.key_at.clone(), path, max_loss: DEFAULT_LOSS };
    if value.flag().is_ok() {
        return Ok(Some(persist));
    }
    let table = value.table().map_err(|_| {
        value.expected("true, or a table").fix("write persist = { max_loss = \"10 s\" }, or just true")
    })?;
    table.only(&["max_loss", "path"])?;
    Ok(Some(Persist {
        path: table.located("path", file)?.unwrap_or(persist.path),
        max_loss: table.optional("max_loss", max_loss)?.unwrap_or(DEFAULT_LOSS),
        ..persist
    }))
}
