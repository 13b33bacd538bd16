//! The signals of the live page: what a search finds, and the lines of a chart.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::figures::{clock, count, name, number, value};
use crate::diagnostic::counted;
use crate::plan::{Class, Type};
use crate::scope::{KEPT, Point, Role, Scope, Signal, Stream, search, thin};
use crate::units::hertz;

/// The most signals that are listed, and that a chart has; and that one has which nobody has asked for.
const LISTED: usize = 256;
const LINES: [usize; 2] = [64, 8];
/// The charts of a page on which nothing has been chosen.
const SUGGESTED: usize = 6;
/// The most points of a chart, of all its lines.
const POINTS: usize = 2_000_000;
const LEFT_OUT: &str = "no sink needs it, so it is not computed";

/// What a chart shows. Names stay valid through hand-overs and restarts.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Choice {
    Search {
        search: String,
    },
    /// The first columns of a stream whose names differ from that one only in numbers.
    Set {
        stream: String,
        like: String,
    },
    One {
        stream: String,
        column: String,
        key: Option<String>,
    },
}

fn stem(name: &str) -> String {
    name.replace(|letter: char| letter.is_ascii_digit(), "")
}

fn spectrum_unit(stream: &Stream) -> Option<&str> {
    match &stream.about.role {
        Role::Spectrum(_, None) => Some("bins"),
        Role::Spectrum(unit, _) => Some(unit),
        _ => None,
    }
}

impl Choice {
    /// Those that are drawn, and how many more it has that can share their axes.
    fn signals<'a>(&self, scope: &'a Scope) -> (Vec<Signal<'a>>, usize) {
        let of = |stream: &str| scope.stream(stream).into_iter().flat_map(Signal::all);
        let (mut all, most): (Vec<Signal>, _) = match self {
            Self::Search { search: text } => (search(&scope.streams, text).signals, LINES[0]),
            Self::Set { stream, like } => {
                (of(stream).filter(|it| stem(&it.about().name) == stem(like)).collect(), LINES[1])
            }
            Self::One { stream, column, key } => {
                let is_it = |it: &Signal| {
                    it.about().name == *column && key.as_deref().is_none_or(|key| it.key() == Some(key))
                };
                (of(stream).filter(is_it).collect(), LINES[1])
            }
        };
        all.retain(|signal| signal.about().is_computed);
        let axes = |signal: &Signal<'a>| {
            let words = matches!(signal.about().ty, Type::Text(_)).then_some(&signal.stream.about.name);
            (spectrum_unit(signal.stream), words)
        };
        let first = all.first().map(axes);
        all.retain(|signal| Some(axes(signal)) == first);
        let more = all.split_off(most.min(all.len())).len();
        (all, more)
    }

    pub fn streams(&self, scope: &Scope) -> Vec<String> {
        self.signals(scope).0.iter().map(|signal| signal.stream.about.name.clone()).collect()
    }
}

/// Spectra, what alarms watch, machines, sources, and what sinks get; first one set of columns of each.
pub fn suggested(scope: &Scope) -> Vec<Choice> {
    let is_watched = |stream: &Stream| {
        scope
            .streams
            .iter()
            .any(|it| it.about.role == Role::Alarm && it.about.inputs.contains(&stream.about.name))
    };
    let rank = |stream: &Stream| match stream.about.role {
        Role::Alarm | Role::Requirement => None,
        Role::Spectrum(..) => Some(0),
        Role::Machine(_) => Some(1),
        _ if is_watched(stream) => Some(1),
        _ if stream.about.operator == "source" => Some(2),
        _ => (!stream.about.sinks.is_empty()).then_some(3),
    };
    let mut sets = Vec::new();
    for (rank, stream) in scope.streams.iter().filter_map(|stream| Some((rank(stream)?, stream))) {
        let state = if let Role::Machine(column) = stream.about.role { Some(column) } else { None };
        let (mut stems, about) = (Vec::new(), &stream.about);
        for column in
            state.into_iter().chain((0..about.columns.len()).filter(|&column| about.is_signal(column)))
        {
            let like = about.columns[column].name.clone();
            if about.columns[column].is_computed && stems.len() < SUGGESTED && !stems.contains(&stem(&like)) {
                stems.push(stem(&like));
                sets.push(((stems.len(), rank), Choice::Set { stream: about.name.clone(), like }));
            }
        }
    }
    crate::sort::Sort::order_by_key(&mut sets[..], |set| set.0);
    sets.into_iter().take(SUGGESTED).map(|set| set.1).collect()
}

/// The highest bin but for that of the mean.
fn peak(bins: &[Point]) -> Option<&Point> {
    bins.iter()
        .filter(|[place, height]| *place > 0.0 && !height.is_nan())
        .max_by(|a, b| a[1].total_cmp(&b[1]))
}

fn spell_peak(signal: &Signal, bins: &[Point]) -> Option<String> {
    let (&[place, height], unit) = (peak(bins)?, spectrum_unit(signal.stream)?);
    let height = value(qsc_formats::Datum::Float(height), signal.about().unit.as_deref());
    Some(format!("{height} at {} {unit}", number(place)))
}

/// With its unit. That of a spectrum is its peak.
fn latest(signal: &Signal) -> String {
    let spelt = match signal.stream.spectrum(signal.column, f64::MAX) {
        _ if !signal.about().is_computed => Some("not computed".into()),
        Some((_, bins)) => spell_peak(signal, &bins),
        None => signal.stream.latest(signal.key).map(|row| match row[signal.column] {
            qsc_formats::Datum::Bool(is_on) if signal.stream.about.role == Role::Alarm => {
                if is_on { "on" } else { "off" }.into()
            }
            datum => value(datum, signal.about().unit.as_deref()),
        }),
    };
    spelt.unwrap_or("no value yet".into())
}

fn label(signal: &Signal) -> String {
    name(&signal.key().map_or(signal.about().name.clone(), |key| format!("{} [{key}]", signal.about().name)))
}

/// The signals that `text` finds, or without one the streams.
pub fn found(scope: &Scope, text: &str) -> Value {
    if text.trim().is_empty() {
        let stream = |Stream { about, .. }: &Stream| {
            let detail = match about.ring {
                Some(_) => format!("{} at {}", counted(about.columns.len(), "column"), hertz(about.rate_hz)),
                None => LEFT_OUT.into(),
            };
            json!({ "name": name(&about.name), "search": format!("{}.", about.name), "detail": detail })
        };
        return json!({ "streams": Vec::from_iter(scope.streams.iter().map(stream)) });
    }
    let found = search(&scope.streams, text);
    let item = |signal: &Signal| {
        let (stream, column) = (signal.stream.about.name.clone(), signal.about().name.clone());
        json!({
            "stream": name(&stream),
            "label": label(signal),
            "value": latest(signal),
            "why_not": (!signal.about().is_computed).then_some(LEFT_OUT),
            "choice": json!(Choice::One { stream, column, key: signal.key().map(Into::into) }).to_string(),
        })
    };
    let (all, together) = (found.signals.len(), Choice::Search { search: text.trim().into() });
    let mut summary = counted(all, "signal").to_string();
    if all > LISTED {
        summary += &format!(", of which these are the first {LISTED}");
    }
    if !found.unknown.is_empty() {
        summary += &format!("; none has “{}”", name(&found.unknown.join("” or “")));
    }
    let drawn = together.signals(scope).0.len();
    json!({
        "summary": summary,
        "together": (drawn > 1).then(|| json!({ "count": drawn, "choice": json!(together).to_string() })),
        "signals": Vec::from_iter(found.signals.iter().take(LISTED).map(item)),
    })
}

/// The stretch of the run that a chart shows, and the pixels that it has for that.
#[derive(Clone, Copy)]
pub struct Window {
    pub seconds: [f64; 2],
    pub pixels: f64,
}

/// A chart: the length of its description, that as JSON, and for each line its times and then its values. Numbers are
/// little-endian, and all but the length are doubles at multiples of 8 bytes.
pub fn chart(scope: &Scope, choice: &Choice, Window { seconds, pixels }: Window, now: f64) -> Vec<u8> {
    let ((signals, more), mut numbers) = (choice.signals(scope), Vec::new());
    let (first, mut lines, mut taken_at) = (signals.first(), Vec::new(), None);
    let is_of_one =
        signals.iter().all(|it| first.is_some_and(|first| first.stream.about.name == it.stream.about.name));
    let stretches = pixels.clamp(1.0, (POINTS / KEPT / signals.len().max(1)) as f64);
    for signal @ &Signal { stream, column, key } in &signals {
        let spectrum = stream.spectrum(column, seconds[1]);
        let (shape, text, points) = if spectrum_unit(stream).is_some() {
            let bins = spectrum.map(|(at, bins)| (taken_at = Some(at), bins).1).unwrap_or_default();
            ("curve", spell_peak(signal, &bins), bins)
        } else {
            let mut points = stream.history.points(column, key, seconds);
            // A whole history is thinned only if it has too many points.
            if points.len() as f64 > KEPT as f64 * stretches {
                let begins = if pixels > stretches { points[0][0].max(seconds[0]) } else { seconds[0] };
                points = thin(&points, (seconds[1] - begins) / stretches);
            }
            let shape = match stream.class(column) {
                Class::Continuous => "curve",
                Class::Event => "dots",
                Class::Step => {
                    points.extend(points.last().filter(|last| last[0] < now).map(|last| [now, last[1]]));
                    "steps"
                }
            };
            (shape, Some(latest(signal)), points)
        };
        let of = if is_of_one { String::new() } else { format!("{}.", name(&stream.about.name)) };
        let peak = spectrum_unit(stream).and_then(|_| peak(&points));
        let (colour, unit) = (lines.len(), signal.about().unit.as_deref().map(name));
        lines.push(json!({ "label": of + &label(signal), "shape": shape, "colour": colour, "unit": unit, "latest": text, "peak": peak, "count": points.len() }));
        (0..2).for_each(|part| points.iter().for_each(|point| numbers.extend(point[part].to_le_bytes())));
    }
    let mut title = match (choice, &signals[..]) {
        (Choice::Search { search }, _) => name(search),
        (Choice::Set { like, .. }, [first, .., last]) if first.column != last.column => {
            name(&format!("{like} … {}", last.about().name))
        }
        (_, [only]) => label(only),
        (Choice::Set { like: column, .. } | Choice::One { column, .. }, _) => name(column),
    };
    let unit = first.and_then(|first| first.about().unit.as_deref());
    let unit = unit.filter(|_| signals.iter().all(|signal| signal.about().unit.as_deref() == unit));
    title.extend(unit.map(|unit| format!(" ({})", name(unit))));
    let mut remarks = Vec::from_iter(first.filter(|_| is_of_one).map(|first| name(&first.stream.about.name)));
    remarks.extend(taken_at.map(|at| format!("spectrum at {}", clock(at))));
    remarks.extend((more > 0).then(|| format!("a search finds {} more", count(more as u64))));
    remarks.extend(first.is_none().then(|| "the run has no such signal now".into()));
    let words = first.and_then(|first| match (first.about().ty, &first.stream.about.role) {
        (Type::Text(_), _) => Some(Vec::from_iter(first.stream.texts.all.iter().map(|text| name(text)))),
        _ if signals.iter().any(|signal| signal.about().ty != Type::Bool) => None,
        (_, Role::Alarm) => Some(vec!["off".into(), "on".into()]),
        _ => Some(vec!["false".into(), "true".into()]),
    });
    let mut streams = Vec::from_iter(signals.iter().map(|signal| signal.stream));
    streams.dedup_by_key(|stream| &stream.about.name);
    let missed = streams.iter().flat_map(|stream| &stream.missed).filter(|missed| missed[1] > seconds[0]);
    let mut head = json!({
        "title": title,
        "remark": remarks.join(" · "),
        "bins": first.and_then(|first| spectrum_unit(first.stream)),
        "words": words,
        "missed": Vec::from_iter(missed),
        "lines": lines,
    })
    .to_string();
    head += &" ".repeat((4 + head.len()).next_multiple_of(8) - 4 - head.len());
    [&(head.len() as u32).to_le_bytes(), head.as_bytes(), &numbers].concat()
}
