//! What has been seen of one stream.

use std::collections::{BTreeMap, HashMap, VecDeque};

use qsc_formats::Datum;
use qsc_formats::scope::Frame;

use super::catalog::{Description, Role};
use super::history::{HEAD, History, Point, Room};
use super::saved;
use crate::plan::Class;

/// The most keys, and the most texts, that have a history.
const MOST_WORDS: usize = 2000;
/// The most keys whose alarms are on.
const MOST_ALARMS: usize = 100_000;
/// The most changes, and the most stretches that were missed, that are remembered.
const REMEMBERED: usize = 1000;

/// Texts, by their numbers.
#[derive(Default)]
pub struct Words {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Words {
    fn number(&mut self, word: &str) -> Option<usize> {
        if !self.numbers.contains_key(word) && self.all.len() < MOST_WORDS {
            self.numbers.insert(word.into(), self.all.len());
            self.all.push(word.into());
        }
        self.numbers.get(word).copied()
    }
}

/// Of an alarm or a machine, or the violation of a requirement.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub at: f64,
    pub what: What,
}

#[derive(Debug, PartialEq)]
pub enum What {
    /// With its key, or else an empty text.
    Alarm { key: String, is_on: bool },
    /// `from` is `None` for the first that is seen.
    State { from: Option<String>, to: String },
    /// With its tuple.
    Violation(Vec<u8>),
}

/// Times are seconds of the run.
pub struct Stream {
    pub about: Description,
    pub history: History,
    pub keys: Words,
    pub texts: Words,
    /// The time of its latest tuple.
    pub last: Option<f64>,
    /// Its latest tuple, and that of each key.
    latest: Vec<u8>,
    latest_of: Vec<Vec<u8>>,
    /// Between these times it had tuples that were not seen.
    pub missed: VecDeque<[f64; 2]>,
    pub changes: VecDeque<Change>,
    /// Of an alarm: since when it is on, for each key that it is on for.
    pub alarms: BTreeMap<String, f64>,
    /// The tuples up to this time are from before a hand-over, and have been seen.
    known_until: Option<f64>,
    /// Whether some since its latest tuple were not seen.
    pub is_broken: bool,
}

fn remember<T>(all: &mut VecDeque<T>, new: T) {
    all.push_back(new);
    all.drain(..all.len().saturating_sub(REMEMBERED));
}

/// A value as it stands in the name of a key.
fn spelt(value: Datum) -> String {
    match value {
        Datum::Null => "NULL".into(),
        Datum::Float(value) => value.to_string(),
        Datum::Integer(value) => value.to_string(),
        Datum::Bool(value) => value.to_string(),
        Datum::Text(text) => text.into(),
    }
}

impl Stream {
    pub fn new(about: Description, room: Room) -> Self {
        let (keys, texts, latest, latest_of, missed, changes, alarms) = Default::default();
        let (history, last, known_until) = (History::new(about.columns.len(), room), None, None);
        Self {
            about,
            history,
            keys,
            texts,
            last,
            latest,
            latest_of,
            missed,
            changes,
            alarms,
            known_until,
            is_broken: false,
        }
    }

    /// Goes on under another executable, in which it computes the same.
    pub fn resume(&mut self, about: Description, room: Room) {
        (self.about, self.history.room, self.known_until, self.is_broken) = (about, room, self.last, true);
    }

    /// Whether its rows are one series over time.
    pub fn is_series(&self) -> bool {
        self.about.keys.is_empty() && !matches!(self.about.role, Role::Spectrum(..))
    }

    /// Takes the tuples of a frame. `None` if they are not those of this stream.
    pub fn take(&mut self, frame: Frame, origin: i64, mut bytes: &[u8]) -> Option<()> {
        let (mut row, mut numbers) = (Vec::new(), Vec::new());
        self.is_broken |= frame != Frame::Tuples;
        while !bytes.is_empty() {
            let before = bytes;
            let (time, is_gap) = saved::tuple(&self.about.columns, &mut bytes, &mut row)?;
            let (time, tuple) =
                (time.saturating_sub(origin) as f64 / 1e9, &before[..before.len() - bytes.len()]);
            if self.known_until.is_some_and(|known| time <= known) {
                self.is_broken &= frame == Frame::Inherited || self.known_until != Some(time);
                continue;
            }
            let time = time.max(self.last.unwrap_or(time));
            let key = Vec::from_iter(self.about.keys.iter().map(|&key| spelt(row[key]))).join(", ");
            if !is_gap {
                self.note_change(time, &key, &row, tuple);
            }
            if std::mem::take(&mut self.is_broken) {
                self.note_missed(time);
            }
            let key = if self.about.keys.is_empty() || is_gap { None } else { self.keys.number(&key) };
            numbers.clear();
            numbers.extend([time, key.map_or(f64::NAN, |key| key as f64)]);
            for value in &row {
                numbers.push(match *value {
                    Datum::Null => f64::NAN,
                    Datum::Float(value) => value,
                    Datum::Integer(value) => value as f64,
                    Datum::Bool(value) => value.into(),
                    Datum::Text(text) => self.texts.number(text).map_or(f64::NAN, |number| number as f64),
                });
            }
            self.history.push(&numbers);
            self.latest_of.resize(self.keys.all.len(), Vec::new());
            key.into_iter().for_each(|key| tuple.clone_into(&mut self.latest_of[key]));
            tuple.clone_into(&mut self.latest);
            self.last = Some(time);
        }
        Some(())
    }

    /// Those since the latest, and before `time`. No line is drawn across them.
    fn note_missed(&mut self, time: f64) {
        match (self.missed.back_mut(), self.last) {
            (Some([_, end]), Some(last)) if *end == last => *end = time,
            _ => remember(&mut self.missed, [self.last.unwrap_or(f64::MIN), time]),
        }
        if let Some(last) = self.last.filter(|_| self.is_series() && self.about.role != Role::Alarm) {
            let mut nulls = vec![f64::NAN; HEAD + self.about.columns.len()];
            nulls[0] = last;
            self.history.push(&nulls);
        }
    }

    fn note_change(&mut self, at: f64, key: &str, row: &[Datum], tuple: &[u8]) {
        let what = match (&self.about.role, row.last()) {
            (Role::Alarm, Some(&Datum::Bool(is_on))) if is_on != self.alarms.contains_key(key) => {
                if !is_on {
                    self.alarms.remove(key);
                } else if self.alarms.len() < MOST_ALARMS {
                    self.alarms.insert(key.into(), at);
                }
                What::Alarm { key: key.into(), is_on }
            }
            (&Role::Machine(column), _) => match row[column] {
                Datum::Text(to) if self.state().is_none_or(|(state, _)| state != to) => {
                    What::State { from: self.state().map(|(state, _)| state.into()), to: to.into() }
                }
                _ => return,
            },
            (Role::Requirement, _) => What::Violation(tuple.into()),
            _ => return,
        };
        remember(&mut self.changes, Change { at, what });
    }

    /// That of a machine, and since when it has been seen in it.
    pub fn state(&self) -> Option<(&str, f64)> {
        match self.changes.back()? {
            Change { at, what: What::State { to, .. } } => Some((to, *at)),
            _ => None,
        }
    }

    /// Those of one of its tuples.
    pub fn values<'a>(&self, mut tuple: &'a [u8]) -> Option<Vec<Datum<'a>>> {
        let mut row = Vec::new();
        saved::tuple(&self.about.columns, &mut tuple, &mut row).map(|_| row)
    }

    /// Its latest row, or that of a key.
    pub fn latest(&self, key: Option<usize>) -> Option<Vec<Datum<'_>>> {
        self.values(key.map_or(Some(&self.latest), |key| self.latest_of.get(key))?)
    }

    /// How a column is drawn. The state of an alarm holds for each key too.
    pub fn class(&self, column: usize) -> Class {
        if self.about.role == Role::Alarm { Class::Step } else { self.about.columns[column].class }
    }

    /// The bins of a column in the latest whole spectrum up to `time`, and the time of that.
    pub fn spectrum(&self, column: usize, time: f64) -> Option<(f64, Vec<Point>)> {
        let (Role::Spectrum(_, axis), history) = (&self.about.role, &self.history) else { return None };
        let instant = |end: usize| Some(history.before(history.row(end.checked_sub(1)?)[0])..end);
        let mut rows = instant(history.before(time.next_up()))?;
        // The newest may still be on its way. Behind a `where`, fewer bins mean nothing.
        if let Some(earlier) =
            instant(rows.start).filter(|_| rows.end == history.len() && self.about.operator != "where")
        {
            rows = if earlier.len() > rows.len() { earlier } else { rows };
        }
        let bin = |(number, row): (usize, &[f64])| {
            [axis.map_or(number as f64, |axis| row[HEAD + axis]), row[HEAD + column]]
        };
        Some((history.row(rows.start)[0], rows.map(|row| history.row(row)).enumerate().map(bin).collect()))
    }
}
