//! `spectrum`: its keys, its size, its rows and its columns.

mod lengths;
mod orders;
mod step;

use super::prelude::*;
use super::{aggregate, filter, select};
use crate::plan::entries;
use lengths::{Length, Segments};

pub const SYNTAX: Syntax = Syntax {
    key: "spectrum",
    companions: &["from", "window", "every", "taper", "up_to", "segment", "overlap"],
    parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Clone, Debug)]
struct Declared {
    pub entries: Vec<Entry>,
    pub window: At<Length>,
    pub every: At<Length>,
    pub segments: Option<Segments>,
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

fn parse(value: &Value, table: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let entries = match value.references() {
        Ok(names) if !names.is_empty() => amplitudes(names, value),
        _ => entries::parse(value, "hum = \"band_power(x, '45 Hz', '55 Hz')\"")
            .map_err(|error| error.fix("or list the columns whose amplitudes it gives: [\"x\"]"))?,
    };
    let window = table.require("window", "\"1 s\"")?;
    if window.is_table() {
        return Ok(Arc::new(orders::parse(entries, window, table)?));
    }
    if let Some(output) =
        table.table("cost")?.values().iter().find(|it| ["output", "deficit", "surplus"].contains(&it.key))
    {
        return Err(
            error!(&output.key_at, "the volume of a spectrum follows from its windows").fix("remove it")
        );
    }
    let window = At { value: Length::parse(window)?, at: window.at.clone() };
    Ok(Arc::new(Declared {
        entries,
        every: table.located("every", Length::parse)?.unwrap_or(window.clone()),
        window,
        segments: Segments::parse(table)?,
        taper: table.optional("taper", |value| value.choice(&TAPERS))?.unwrap_or(Taper::Hann),
        up_to: table.located("up_to", Value::rate)?,
    }))
}

#[derive(Clone, Debug)]
pub struct Spectrum {
    /// What is transformed.
    pub signals: Vec<Expr>,
    pub entries: Vec<Expr>,
    /// The samples of a window.
    pub size: u64,
    /// For Welch's average: those of a segment, and those from its start to that of the next.
    pub segments: Option<[u64; 2]>,
    pub window: Span,
    pub every: Span,
    pub taper: Taper,
    /// Set if it gives a row for each of so many bins, and not one for the window.
    pub bins: Option<u64>,
    /// Whether its samples are the rows of windows.
    pub is_behind_windows: bool,
}

impl Spectrum {
    /// Those of one window.
    pub fn rows(&self) -> u64 {
        self.bins.unwrap_or(1)
    }
}

fn needs_even_samples(typing: &Typing) -> Result<()> {
    let Node { name, schema, .. } = typing.inputs[0];
    if (typing.binder.input.is_regular || schema.has(Class::Continuous)) && !schema.has(Class::Event) {
        return Ok(());
    }
    Err(typing
        .error(format!("a spectrum needs samples that come evenly, and those of `{name}` need not"))
        .fix("make its columns continuous, `resample` its steps, or leave its events out with a `select`"))
}

/// Also returns whether they are of each bin.
fn entries_of(entries: &[Entry], typing: &mut Typing) -> Result<(Vec<Expr>, Schema, bool)> {
    typing.binder.context = Context::Spectrum;
    let (entries, schema) = typing.binder.entries(entries, Class::Step)?;
    if typing.binder.signals.items.is_empty() {
        let fix = "add an entry such as level = \"amplitude(x)\"";
        return Err(typing.error("this spectrum is of no column").fix(fix));
    }
    let calls = |test: fn(&str) -> bool| {
        entries
            .iter()
            .any(|entry| entry.contains(|kind| matches!(kind, Kind::Spectral(name, ..) if test(name))))
    };
    match (calls(expr::is_of_bin), calls(expr::is_of_band)) {
        (true, true) => Err(typing
            .error("a spectrum gives either a row for each bin, or one of bands for each window")
            .fix("move `frequency`, `amplitude` and `density` to a stream of their own")),
        (true, false) => Ok((entries, schema.reclassified(Class::Event), true)),
        (false, _) => Ok((entries, schema, false)),
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        match self.every.value {
            Length::Time(every) => Throughput::Clocked(Rate::per(every)),
            Length::Samples(count) => Throughput::Share(Fraction::new(1, count.into())),
        }
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let fixes = vec!["see that what passes is longer than `window`".into()];
        let warning = filter::after_where(typing).map(|warning| Diagnostic { fixes, ..warning });
        typing.binder.warnings.extend(warning);
        needs_even_samples(typing)?;
        let (input, rate) = (typing.inputs[0], typing.inputs[0].rate);
        let (window, every) = (lengths::span(&self.window, rate)?, lengths::span(&self.every, rate)?);
        if every < rate.least_period() {
            return Err(typing
                .error(format!("`every` is shorter than a period of {rate}"))
                .fix("give a longer one"));
        }
        let size = lengths::size(&self.window, "window", rate)?;
        let segments = self.segments.as_ref().map(|segments| segments.sizes(size, rate)).transpose()?;
        typing.binder.averages = segments.is_some_and(|[segment, hop]| segment + hop <= size);
        let (entries, schema, has_bins) = entries_of(&self.entries, typing)?;
        if let Some(up_to) = self.up_to.as_ref().filter(|_| !has_bins) {
            let error = error!(&up_to.at, "`up_to` does not apply to bands, which have their own edges");
            return Err(error.fix("remove it"));
        }
        let transformed = i128::from(segments.map_or(size, |[segment, _]| segment));
        let highest = |up_to: &At<Rate>| {
            let spacing = rate.times(Fraction::new(1, transformed));
            spacing.map_or(i128::MAX, |spacing| up_to.value.over(spacing).to_integer())
        };
        let bins =
            has_bins.then(|| self.up_to.as_ref().map_or(i128::MAX, highest).min(transformed / 2) as u64 + 1);
        let (signals, taper) = (std::mem::take(&mut typing.binder.signals).items, self.taper);
        let is_behind_windows = input.facts.ends.is_some();
        let spectrum =
            Spectrum { signals, entries, size, segments, window, every, taper, bins, is_behind_windows };
        let rate = typing.scaled(Rate::per(every), i128::from(spectrum.rows()).into())?;
        Ok(Typed::new(spectrum, schema, rate, if has_bins { Timestamps::Own } else { Timestamps::Periodic }))
    }
}

impl Operator for Spectrum {
    fn facts(&self, draft: &Draft) -> Facts {
        let signals: Vec<_> =
            self.signals.iter().map(|signal| draft.warm_ups(0).summed(signal, self.window)).collect();
        Facts {
            name: "spectrum",
            marks: Marks::Ignores,
            silence: draft.marking(Shows::AfterFirstRow),
            leaves_gaps: false,
            yields: Yield::Fixed,
            mean_rate: MeanRate::Fixed,
            ends: Some(Ends { every: self.every, zone: None, is_unbroken: false }),
            start_up: self.window + self.every,
            warm_ups: WarmUps { measures: &signals, ..draft.warm_ups(0) }.entries(&self.entries),
            keys: self.entries.iter().map(|entry| select::is_key(entry, &self.entries, &[])).collect(),
            series: self.rows(),
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.signals.iter().chain(&self.entries).collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().windowed(self.window).filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let from = builder.tracked(builder.first(), &mut work.signals);
        let (inputs, marks_gaps) = (vec![Port::windowed(from, self.is_behind_windows)], self.bins.is_none());
        let step = Step { inputs, marks_gaps, ..builder.summarising(from, work) };
        Ok(builder.finish(step, None))
    }
}
