//! How often, and from when to when, a promise was broken.

use std::fmt::{self, Display};
use std::path::PathBuf;

use qsc_core::Span;
use qsc_formats::Epoch;
use qsc_formats::json::Json;

use super::counter::Counter;
use super::line::Line;
use crate::console::millis;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Nanoseconds into the run.
    #[default]
    Elapsed,
    Lines,
    Timestamps(Epoch),
}

/// Warnings and omissions are counted in the same form.
#[derive(Clone, Default)]
pub struct Breach {
    pub kind: String,
    pub at: String,
    pub count: u64,
    /// How many of those are since the last hand-over.
    pub recent: u64,
    /// What `first` and `last` are.
    pub scale: Scale,
    pub first: i64,
    pub last: i64,
    /// Those that the lines are of, in a series.
    pub files: &'static [PathBuf],
}

impl Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let first = self.beginning();
        write!(formatter, "{}: {}, {} ×, first {first}", self.at, self.kind.replace('_', " "), self.count)
    }
}

impl Breach {
    pub fn beginning(&self) -> String {
        match self.scale {
            Scale::Elapsed => format!("after {}", millis(Span(self.first))),
            Scale::Lines => format!("at {}", Line::unpack(self.first, self.files)),
            Scale::Timestamps(epoch) => format!("at time {}", epoch.spell(self.first)),
        }
    }

    pub fn write(&self, json: &mut Json) {
        json.key("kind").text(&self.kind);
        json.key("at").text(&self.at);
        json.key("count").count(self.count);
        json.key("recent").count(self.recent);
        match self.scale {
            Scale::Elapsed => {
                json.key("first_s").seconds(Span(self.first));
                json.key("last_s").seconds(Span(self.last));
            }
            Scale::Lines => {
                let [first, last] = [self.first, self.last].map(|place| Line::unpack(place, self.files));
                json.key("first_line").count(first.number);
                json.key("last_line").count(last.number);
                if let Some((first, last)) = first.file.zip(last.file) {
                    json.key("first_file").text(&first.to_string_lossy());
                    json.key("last_file").text(&last.to_string_lossy());
                }
            }
            Scale::Timestamps(epoch) => {
                json.key("first_time").text(&epoch.spell(self.first));
                json.key("last_time").text(&epoch.spell(self.last));
            }
        }
    }
}

#[derive(Default)]
pub struct BreachList(pub Vec<Breach>);

impl BreachList {
    /// Those of the earlier executables of a run, with the `current` ones.
    pub fn since(earlier: &[Breach], current: Vec<Breach>) -> Vec<Breach> {
        let mut list = Self::default();
        let earlier = earlier.iter().map(|breach| Breach { recent: 0, ..breach.clone() });
        earlier.chain(current).for_each(|breach| list.add(breach));
        list.0
    }

    /// An operator can have several steps, and a run several executables.
    fn add(&mut self, new: Breach) {
        match self.0.iter_mut().find(|old| (&old.kind, &old.at) == (&new.kind, &new.at)) {
            Some(old) => {
                (old.count, old.recent) = (old.count + new.count, old.recent + new.recent);
                (old.first, old.last) = (old.first.min(new.first), old.last.max(new.last));
            }
            None => self.0.push(new),
        }
    }

    pub fn note(&mut self, kind: &str, at: &str, counter: &Counter, scale: Scale) {
        if let count @ 1.. = counter.recent() {
            let (first, last) = (counter.first(), counter.last());
            let (kind, at) = (kind.into(), at.into());
            self.add(Breach { kind, at, count, recent: count, scale, first, last, files: &[] });
        }
    }
}
