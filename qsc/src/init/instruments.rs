//! What instruments write above a table that has no times: its rate, and where it begins.

use qsc_formats::TimeUnit;
use qsc_formats::cell::decimal::decimal;
use qsc_formats::csv::{labview, record};

use super::Hints;
use super::draft::{Column, Draft, string};
use super::headings::time_unit;
use super::layout::Layout;
use super::rates::{round_rate, spell_span, too_fine};
use super::shapes::is_number;
use crate::plan::table::name_of;
use crate::plan::{Class, TIME_UNITS};
use crate::units::{self};

pub const NO_RATE: &str = "no time and no rate was found";
const RATES: [&str; 7] = [
    "sample rate",
    "sampling rate",
    "samplerate",
    "sample frequency",
    "sampling frequency",
    "scan rate",
    "data rate",
];
const PERIODS: [&str; 7] = [
    "delta x",
    "sample interval",
    "sampling interval",
    "sample period",
    "scan interval",
    "increment",
    "tinc",
];
const STARTS: [&str; 3] = ["x0", "t0", "start"];

/// The number after one of `keys`, with the word after it or else the word before it.
fn setting(line: &str, keys: &[&str], separator: u8) -> Option<(String, String)> {
    let small = line.to_ascii_lowercase().replace('_', " ");
    let rest = keys.iter().find_map(|key| Some(&line[small.find(key)? + key.len()..]))?;
    let (before, rest) =
        rest.split_at(rest.find(|c: char| c.is_ascii_digit() || c == '-').filter(|&at| at < 16)?);
    let is_part = |c: char| c.is_ascii_digit() || ".+-eE".contains(c) || c == ',' && separator != b',';
    let (number, after) = rest.split_at(rest.find(|c| !is_part(c)).unwrap_or(rest.len()));
    let word = |text: &str| {
        text.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).map(str::to_owned)
    };
    let cells = after.split(char::from(separator)).take(2).filter(|cell| !is_number(cell.trim()));
    let after = cells.collect::<Vec<_>>().join(" ");
    let unit = word(&after).filter(|_| !after.contains('=')).or_else(|| word(before)).unwrap_or_default();
    Some((number.trim_end_matches(',').replace(',', "."), unit))
}

/// The rate that a line states, in hertz and as a plan would spell it.
fn rate_in(line: &str, separator: u8) -> Option<(f64, String)> {
    let (hertz, text) = match setting(line, &RATES, separator) {
        Some((number, unit)) => {
            let names = ["Hz", "hz", "HZ", "Sa", "SPS", "sps", "S", "samples"];
            let prefix = names.iter().find_map(|name| unit.strip_suffix(name));
            let unit = prefix.or(unit.is_empty().then_some(""))?.replace('K', "k") + "Hz";
            let scale = units::rate(&format!("1 {unit}")).ok()?.hertz();
            (number.parse::<f64>().ok()? * scale, format!("{number} {unit}"))
        }
        None => {
            let (number, unit) = setting(line, &PERIODS, separator)?;
            let (number, unit) =
                if unit == "ps" { (format!("{number}e-3"), "ns".into()) } else { (number, unit) };
            let unit = if unit.is_empty() { TimeUnit::Seconds } else { time_unit(&unit)? };
            let nanos = number.parse::<f64>().ok()? * unit.nanos()? as f64;
            (1e9 / nanos, format!("1 per {number} {}", name_of(&TIME_UNITS, unit)))
        }
    };
    (hertz.is_finite() && hertz > 0.0).then_some((hertz, text))
}

/// The lines above the table. Rigol's oscilloscopes put settings under headings instead.
fn settings(layout: &Layout) -> Vec<String> {
    let under = layout.headings.iter().zip(&layout.units);
    let under = under.filter(|(heading, _)| ["Start", "Increment"].contains(&heading.as_str()));
    let under = under.map(|(heading, value)| format!("{heading} {value}"));
    under.chain(layout.preamble.iter().cloned()).collect()
}

fn check_labview(layout: &Layout, draft: &mut Draft) {
    let periods = layout.preamble.iter().find(|line| line.starts_with("Delta_X"));
    let periods = periods.map_or_else(Vec::new, |line| record::cells(line.as_bytes(), layout.separator));
    let is_other = |column: &Column| {
        let period = periods.get(column.index);
        period.is_some_and(|period| !period.is_empty() && periods.get(1).is_some_and(|first| first != period))
    };
    for column in draft.columns.extract_if(.., |column| column.index > 0 && is_other(column)) {
        draft.warnings.push(format!("`{}` is left out, since its `Delta_X` is not that of the first channel; export it to a file of its own", column.name));
    }
    if layout.headings.iter().filter(|heading| *heading == labview::X_VALUE).count() > 1 {
        draft.warnings.push("each channel has an `X_Value` of its own, which is kept as a column".into());
    }
}

/// For a file whose rows are counted.
pub fn draft_clock(layout: Option<&Layout>, hints: &Hints, draft: &mut Draft) -> Result<(), String> {
    let (lines, separator) = layout.map_or((Vec::new(), b','), |layout| (settings(layout), layout.separator));
    layout.iter().filter(|layout| layout.is_labview).for_each(|layout| check_labview(layout, draft));
    match (hints.rate, lines.iter().find_map(|line| rate_in(line, separator))) {
        (Some(rate), _) => draft.set_rate(rate, "as --rate says; row n is at n / rate"),
        (None, Some((hertz, _))) if hertz > 1.000_001e9 => return Err(too_fine(1e9 / hertz)),
        (None, Some((hertz, text))) => {
            let rate = units::rate(&text).or_else(|_| round_rate(1e9 / hertz, 0.0))?;
            draft.set_rate(rate, "from the lines above the table; row n is at n / rate");
            let is_exact = |line: &&String| {
                ["X0", "Start "].iter().any(|key| line.starts_with(key)) || line.contains("t0 =")
            };
            let mut starts =
                lines.iter().filter(is_exact).filter_map(|line| setting(line, &STARTS, separator));
            let start = starts.find(|(_, unit)| unit.is_empty()).and_then(|(number, _)| decimal(&number, 9));
            if let Some(nanos) = start.filter(|&nanos| nanos != 0 && nanos.unsigned_abs() < 1 << 61) {
                draft.set("offset", string(&spell_span(nanos)), "the time of its first row");
            }
        }
        (None, None) => {
            draft.set("rate", string("1 Hz"), "a guess; row n is at n / rate");
            draft.warn(format!(
                "{NO_RATE}, so 1 Hz is a guess; correct `rate`, or name the time's column with --time"
            ));
        }
    }
    draft.set_class(Class::Continuous, "a sampled signal; \"step\" holds each value until the next");
    Ok(())
}
