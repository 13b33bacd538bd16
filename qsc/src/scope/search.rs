//! Finds signals by the words that a user types.

use std::ops::RangeInclusive;

use super::stream::Stream;
use crate::sort::Sort;

/// A column of a stream, and of one key if that has keys.
#[derive(Clone, Copy)]
pub struct Signal<'a> {
    pub stream: &'a Stream,
    pub column: usize,
    pub key: Option<usize>,
}

impl<'a> Signal<'a> {
    /// Those of a stream. One with keys has them only for the keys that have been seen.
    pub fn all(stream: &'a Stream) -> impl Iterator<Item = Self> {
        let keys =
            || (0..stream.keys.all.len().max(1)).map(|key| (key < stream.keys.all.len()).then_some(key));
        let columns = (0..stream.about.columns.len()).filter(|&column| stream.about.is_signal(column));
        columns.flat_map(move |column| keys().map(move |key| Self { stream, column, key }))
    }

    pub fn about(&self) -> &'a super::Column {
        &self.stream.about.columns[self.column]
    }

    pub fn key(&self) -> Option<&'a str> {
        self.key.map(|key| &*self.stream.keys.all[key])
    }
}

enum Part<'a> {
    Text(&'a str),
    Number(RangeInclusive<u64>),
}

/// As in a plan, `{i}` is any number, and `{0..7}` one of those.
fn parts(mut piece: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((text, (set, rest))) =
        piece.split_once('{').and_then(|(text, rest)| Some((text, rest.split_once('}')?)))
    {
        let range =
            set.split_once("..").and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
        parts.extend([Part::Text(text), Part::Number(range.unwrap_or(0..=u64::MAX))]);
        piece = rest;
    }
    parts.push(Part::Text(piece));
    parts
}

/// What follows the first place in `text` that has the `parts`.
fn after<'a>(parts: &[Part], text: &'a str) -> Option<&'a str> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let step = |rest: &'a str, part: &Part| match part {
        Part::Text(wanted) => rest.strip_prefix(wanted),
        Part::Number(_) if text[..text.len() - rest.len()].ends_with(is_digit) => None,
        Part::Number(range) => {
            let (digits, rest) = rest.split_at(rest.len() - rest.trim_start_matches(is_digit).len());
            range.contains(&digits.parse().ok()?).then_some(rest)
        }
    };
    (0..=text.len()).filter_map(|start| text.get(start..)).find_map(|rest| parts.iter().try_fold(rest, step))
}

/// `*` is any text.
fn matcher(word: &str) -> impl Fn(&str) -> bool {
    let pieces = word.contains(['*', '{']).then(|| Vec::from_iter(word.split('*').map(parts)));
    move |text| {
        let has = |pieces: &Vec<Vec<Part>>| {
            pieces.iter().try_fold(text, |rest, parts| after(parts, rest)).is_some()
        };
        text.contains(word) || pieces.as_ref().is_some_and(has)
    }
}

pub struct Found<'a> {
    pub signals: Vec<Signal<'a>>,
    /// The words that no signal has, and that were passed over.
    pub unknown: Vec<String>,
}

/// The signals that have each word in `STREAM.COLUMN`, or in their key, their unit, their operator or the name of a sink.
/// A column whose whole name is a word comes first.
pub fn search<'a>(streams: &'a [Stream], text: &str) -> Found<'a> {
    let names = |signal: Signal<'a>| {
        let (about, column) = (&signal.stream.about, signal.about());
        let own = [&about.name].into_iter().chain(&about.sinks).map(|name| format!("{name}.{}", column.name));
        let others = signal.key().into_iter().chain(column.unit.as_deref()).chain([&*about.operator]);
        (signal, Vec::from_iter(own.chain(others.map(String::from)).map(|name| name.to_lowercase())))
    };
    let all = Vec::from_iter(streams.iter().flat_map(Signal::all).map(names));
    let (text, mut is_found, mut unknown) = (text.to_lowercase(), None::<Vec<bool>>, Vec::new());
    for word in text.split_whitespace() {
        let has = matcher(word);
        let mut found = Vec::from_iter(all.iter().map(|(_, names)| names.iter().any(|name| has(name))));
        if found.contains(&true) {
            found.iter_mut().zip(is_found.iter().flatten()).for_each(|(now, before)| *now &= before);
            is_found = Some(found);
        } else {
            unknown.push(word.into());
        }
    }
    let found = all.iter().zip(is_found.unwrap_or_default()).filter(|(_, is_found)| *is_found);
    let mut signals = Vec::from_iter(found.map(|((signal, _), _)| *signal));
    signals.order_by_key(|signal| {
        !text.split_whitespace().any(|word| word.eq_ignore_ascii_case(&signal.about().name))
    });
    Found { signals, unknown }
}
