//! `aggregate` and `spectrum`, with their windows.

use super::table::{Sql, Table, Value};
use super::{Entry, Name, Operator, entries};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::units::{Rate, Span};

#[derive(Clone, Debug)]
pub struct Spectrum {
    pub entries: Vec<Entry>,
    pub window: At<Span>,
    pub every: Span,
    pub taper: Taper,
    /// The highest frequency that gives a row.
    pub up_to: Option<At<Rate>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taper {
    Hann,
    Hamming,
    Blackman,
    FlatTop,
    Rectangular,
}

const TAPERS: [(&str, Taper); 5] = [
    ("hann", Taper::Hann),
    ("hamming", Taper::Hamming),
    ("blackman", Taper::Blackman),
    ("flattop", Taper::FlatTop),
    ("rectangular", Taper::Rectangular),
];

fn length(value: &Value) -> Result<Span> {
    let span = value.positive_span()?;
    let fits = Rate::per(span).period() == span;
    fits.then_some(span).ok_or_else(|| value.expected("at most ten years").fix("check its unit"))
}

pub fn aggregate(value: &Value, table: &Table) -> Result<Operator> {
    let entries = entries::parse(value, "top = \"max(force)\"");
    if table.get("by").is_some() && table.get("window").is_none() {
        table.refuse(&["every", "zone"], "an `aggregate` without a `window`")?;
        return Ok(Operator::Totals { entries: entries? });
    }
    let window = table.require("window", "\"1 s\"")?;
    if window.as_text() == Some("instant") {
        table.refuse(&["every", "zone"], "a window of one instant")?;
        return Ok(Operator::Instants { entries: entries? });
    }
    if !window.is_table() {
        let window = length(window)?;
        let every = table.optional("every", length)?.unwrap_or(window);
        return Ok(Operator::Aggregate { entries: entries?, window, every });
    }
    table.refuse(&["every", "zone"], "a window that follows cycles")?;
    table.refuse(&["by"], "a window that follows cycles").map_err(|error| {
        error.fix(
            "or remove `window`, and end each key's cycle with a `punctuation` of its source or with `idle`",
        )
    })?;
    let cycle = window.table()?;
    cycle.only(&["while", "max"])?;
    let (condition, longest) =
        (cycle.require("while", "\"closed\"")?.sql()?, length(cycle.require("max", "\"5 min\"")?)?);
    Ok(Operator::Cycles { entries: entries?, condition, longest })
}

/// The short form: the frequency of each bin, and the amplitude of each column.
fn amplitudes(names: Vec<Name>, value: &Value) -> Vec<Entry> {
    let entry =
        |name: Name, text| Entry { sql: Sql::implied(text, &name.at), name, recurrence: None, number: None };
    let frequency = entry(At { value: "frequency".into(), at: value.key_at.clone() }, "frequency()".into());
    let amplitude = |name: Name| {
        let text = format!("amplitude(\"{}\")", name.value.replace('"', "\"\""));
        entry(name, text)
    };
    [frequency].into_iter().chain(names.into_iter().map(amplitude)).collect()
}

pub fn spectrum(value: &Value, table: &Table) -> Result<Operator> {
    let entries = match value.references() {
        Ok(names) if !names.is_empty() => amplitudes(names, value),
        _ => entries::parse(value, "hum = \"band_power(x, '45 Hz', '55 Hz')\"")
            .map_err(|error| error.fix("or list the columns whose amplitudes it gives: [\"x\"]"))?,
    };
    if let Some(output) =
        table.table("cost")?.values().iter().find(|it| ["output", "deficit", "surplus"].contains(&it.key))
    {
        return Err(Diagnostic::error(&output.key_at, "the volume of a spectrum follows from its windows")
            .fix("remove it"));
    }
    let window = table.require("window", "\"1 s\"")?;
    let window = At { value: length(window)?, at: window.at.clone() };
    Ok(Operator::Spectrum(Spectrum {
        entries,
        every: table.optional("every", length)?.unwrap_or(window.value),
        window,
        taper: table.optional("taper", |value| value.choice(&TAPERS))?.unwrap_or(Taper::Hann),
        up_to: table.located("up_to", Value::rate)?,
    }))
}
