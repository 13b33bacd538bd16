//! How the pages spell numbers, and the small shapes that their templates share.

use qsc_formats::Datum;
use serde::Serialize;

use crate::diagnostic::printable;
use crate::units::{Span, significant};

/// The colours `c0`, `c1`, … of the style sheet.
pub const COLOURS: usize = 8;

pub fn name(text: &str) -> String {
    printable(text).into_owned()
}

pub fn time(seconds: f64) -> String {
    Span::of_nanos((seconds * 1e9).round()).to_string().replace("us", "µs")
}

pub fn bound(seconds: Option<f64>) -> String {
    seconds.map_or("unbounded".into(), time)
}

/// As a stopwatch shows it.
pub fn clock(seconds: f64) -> String {
    match seconds as u64 {
        ..60 => format!("{seconds:.1} s"),
        whole => format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
    }
}

pub fn percent(share: f64) -> String {
    format!("{} %", significant(100.0 * share, if share < 0.1 { 2 } else { 3 }))
}

/// With five significant digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 | 1e-4..1e9 => significant(value, 5),
        f64::INFINITY => if value > 0.0 { "∞" } else { "-∞" }.into(),
        _ => format!("{value:.4e}"),
    }
}

/// That of a column.
pub fn value(datum: Datum, unit: Option<&str>) -> String {
    let spelt = match datum {
        Datum::Null => return "NULL".into(),
        Datum::Float(value) => number(value),
        Datum::Integer(value) => value.to_string(),
        Datum::Bool(value) => value.to_string(),
        Datum::Text(text) => text.into(),
    };
    name(&unit.map_or(spelt.clone(), |unit| format!("{spelt} {unit}")))
}

/// In groups of three digits.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A CSS length, as a share of its box.
pub fn width(share: f64) -> String {
    format!("{:.2}%", if share > 0.0 { 100.0 * share.min(1.0) } else { 0.0 })
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Plain,
    Good,
    Near,
    Bad,
}

impl Level {
    fn beyond(near: f64, share: f64) -> Self {
        match share {
            _ if share <= near => Self::Good,
            ..=1.0 => Self::Near,
            _ => Self::Bad,
        }
    }

    /// An executable warns from four fifths of a response bound.
    pub fn of_time(share: f64) -> Self {
        Self::beyond(0.8, share)
    }

    /// Batching uses up the bound by design, so coming close to it means nothing.
    pub fn of_delay(share: f64) -> Self {
        Self::beyond(1.0, share)
    }

    /// A step that overruns breaks no promise, as long as its task has time left.
    pub fn of_step(share: f64) -> Self {
        Self::beyond(1.0, share).min(Self::Near)
    }
}

/// A measured value, as a bar that is full at its limit.
#[derive(Serialize)]
pub struct Meter {
    text: String,
    width: String,
    level: Level,
}

impl Meter {
    pub fn of_fill(tuples: f64, capacity: u64, level: Level) -> Self {
        let share = tuples / capacity as f64;
        Self { text: count(tuples as u64), width: width(share), level }
    }

    pub fn of_time(seconds: f64, limit: Option<f64>, level: fn(f64) -> Level) -> Self {
        let share = limit.map_or(0.0, |limit| seconds / limit);
        Self { text: time(seconds), width: width(share), level: level(share) }
    }
}

/// A headline figure.
#[derive(Serialize)]
pub struct Tile {
    pub title: &'static str,
    pub value: String,
    pub remark: String,
    pub level: Level,
}

impl Tile {
    pub fn new(title: &'static str, value: impl ToString, remark: String, level: Level) -> Self {
        Self { title, value: value.to_string(), remark, level }
    }
}

#[derive(Serialize)]
pub struct Badge {
    pub text: &'static str,
    pub level: Level,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_spelt_for_people() {
        assert_eq!([0, 999, 1000, 12_003_040].map(count), ["0", "999", "1,000", "12,003,040"]);
        assert_eq!([4.26, 3725.0].map(clock), ["4.3 s", "1:02:05"]);
        assert_eq!([Some(0.0002), None].map(bound), ["200 µs", "unbounded"]);
        assert_eq!([f64::NAN, -1.0, 0.5, f64::INFINITY].map(width), ["0.00%", "0.00%", "50.00%", "100.00%"]);
    }
}
