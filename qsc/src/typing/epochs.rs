//! Decides which streams have date-times, so that a join never meets both kinds of time.

use qsc_formats::TimeUnit;

use super::outline::{Item, Outline};
use crate::diagnostic::{Diagnostic, Result, error};
use crate::graph::components;
use crate::ir::{Epoch, Source, TimeBase};
use crate::plan::Name;

fn is_dated(source: &Source) -> bool {
    source.time.as_ref().is_some_and(|time| time.unit == TimeUnit::DateTime)
        || source.offset.is_some_and(|offset| offset.is_date)
}

fn mismatch(Name { value: name, at }: &Name, other: &Source, times: &str) -> Diagnostic {
    error!(at, "`{name}` has relative times, but is joined with `{}`, which has {times}", other.name.value)
        .fix(format!("say when the time of `{name}` is 0, as in offset = \"2024-03-01T12:00:00Z\""))
}

/// Sources that joins connect share an epoch. Where they differ, those of one kind need offsets,
/// which are taken to move them to the other.
fn shared_epoch(sources: &[&Source]) -> Result<Epoch> {
    let is_unix = |source: &Source| {
        source.traits.time_base == TimeBase::Device || (source.is_live() && !is_dated(source))
    };
    let is_live = |source: &&&Source| is_unix(source) || source.is_live();
    if let Some(device) = sources.iter().find(is_live) {
        let is_placed = |source: &&&Source| is_unix(source) || source.offset.is_some() || is_dated(source);
        let Some(Source { name, .. }) = sources.iter().find(|source| !is_placed(source)) else {
            let has_unix = sources.iter().any(|source| is_unix(source));
            return Ok(if has_unix { Epoch::Unix } else { Epoch::Calendar });
        };
        let followed = match device.traits.time_base {
            TimeBase::Pipe => "pipe",
            TimeBase::Link(_) => "link",
            TimeBase::Device | TimeBase::Data | TimeBase::Port(_) => "device",
        };
        let fix = format!("compute a signal that has to follow the {followed} from `time`, in a `select`");
        return Err(mismatch(name, device, "Unix time").fix(fix));
    }
    let (dated, relative): (Vec<&Source>, Vec<&Source>) = sources.iter().partition(|source| is_dated(source));
    let Some(first_dated) = dated.first() else { return Ok(Epoch::Relative) };
    let Some(unplaced) = relative.iter().find(|source| source.offset.is_none()) else {
        return Ok(Epoch::Calendar);
    };
    if dated.iter().all(|source| source.offset.is_some_and(|offset| !offset.is_date)) {
        return Ok(Epoch::Relative);
    }
    Err(mismatch(&unplaced.name, first_dated, "date-times"))
}

pub fn assign(outline: &Outline) -> Result<Vec<Epoch>> {
    let component = components(outline.entries.iter().map(|entry| &entry.inputs[..]));
    let mut sources = vec![Vec::new(); component.len()];
    for (entry, &component) in outline.entries.iter().zip(&component) {
        if let Item::Source(source) = entry.item {
            sources[component].push(source);
        }
    }
    let epochs: Vec<Epoch> = sources.iter().map(|sources| shared_epoch(sources)).collect::<Result<_>>()?;
    Ok(component.iter().map(|&component| epochs[component]).collect())
}
