//! What `qsc monitor` keeps of the tuples of a run, and which it asks for. Nothing here touches a socket or a clock.

mod catalog;
mod history;
mod saved;
mod search;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use qsc_formats::scope::{Frame, HEAD, Wish};

pub use catalog::{Column, Role};
pub use history::{KEPT, Point, thin};
pub use search::{Signal, search};
pub use stream::{Change, Stream, What};

use crate::run_report::Bounds;
use crate::sort::Sort;
use catalog::Description;
use history::Room;

/// How far back it remembers.
pub const SECONDS: f64 = 600.0;
/// The values of all streams that are kept as they were, and then as thinned ones.
const VALUES: [f64; 2] = [8e6, 4e6];
/// The values in a second that it takes without a chart of them.
const UNASKED_RATE: f64 = 2e6;

#[derive(Default)]
pub struct Scope {
    pub streams: Vec<Stream>,
    /// The nanoseconds among the timestamps at which the run began, for each kind of timestamp.
    origins: BTreeSet<i64>,
    /// For each step, the streams that it runs for.
    steps: Vec<Vec<usize>>,
}

fn is_vital(about: &Description) -> bool {
    matches!(about.role, Role::Alarm | Role::Machine(_) | Role::Requirement)
}

impl Scope {
    /// Goes on with the executable that has these `bounds`. A stream that computes the same keeps its past.
    pub fn begin(&mut self, bounds: &Bounds) {
        let all = catalog::streams(bounds);
        let rate: f64 = all.iter().map(|about| about.values_per_second().min(UNASKED_RATE)).sum();
        let columns: usize = all.iter().map(|about| history::HEAD + about.columns.len()).sum();
        let stretch = (columns as f64 * KEPT as f64 * SECONDS / VALUES[1]).max(0.02);
        let mut earlier = std::mem::take(&mut self.streams);
        self.steps = vec![Vec::new(); bounds.steps.len()];
        for about in all {
            let values = about.values_per_second().min(UNASKED_RATE) * (VALUES[0] / rate).min(SECONDS);
            let rows = (values / (history::HEAD + about.columns.len()) as f64) as usize;
            // Rows of several keys or bins cannot be thinned. A spectrum has room for two, and the next.
            let (rows, thinned) = match (&about.role, &about.ring) {
                (Role::Spectrum(..), Some(ring)) => {
                    (rows.max(4 * ((ring.keeps * about.rate_hz) as usize).min(1 << 20)), 0)
                }
                _ if !about.keys.is_empty() => (rows, 0),
                _ => (rows, (KEPT as f64 * SECONDS / stretch) as usize),
            };
            let room = Room { rows: [rows.max(256), thinned], stretch };
            let is_same = |old: &Stream| {
                let outline = |about: &Description| {
                    let types = Vec::from_iter(about.columns.iter().map(|column| column.ty));
                    (about.name.clone(), about.ring.as_ref().map(|ring| ring.key.clone()), types)
                };
                old.about.name == about.name && outline(&old.about) == outline(&about)
            };
            about.ring.iter().for_each(|ring| self.steps[ring.step].push(self.streams.len()));
            self.streams.push(
                match earlier.iter().position(is_same).map(|place| earlier.swap_remove(place)) {
                    Some(mut stream) => {
                        stream.resume(about, room);
                        stream
                    }
                    None => Stream::new(about, room),
                },
            );
        }
    }

    /// Takes a frame with tuples. `None` if it makes no sense.
    pub fn take(&mut self, frame: Frame, step: usize, mut bytes: &[u8]) -> Option<()> {
        let origin = saved::timestamp(&mut bytes)?;
        if self.origins.insert(origin) && self.origins.len() > 16 {
            self.origins = [origin].into();
        }
        self.steps.get(step)?.iter().try_for_each(|&stream| self.streams[stream].take(frame, origin, bytes))
    }

    /// Notes that the streams within loops have tuples which are not seen.
    pub fn miss_loops(&mut self) {
        for stream in &mut self.streams {
            stream.is_broken |= stream.about.ring.as_ref().is_some_and(|ring| ring.may_be_passed_by);
        }
    }

    /// The seconds into the run of a timestamp, if that is no further than `now`.
    pub fn seconds_into_run(&self, timestamp: f64, now: f64) -> Option<f64> {
        self.origins
            .iter()
            .map(|&origin| timestamp - origin as f64 / 1e9)
            .find(|at| (0.0..=now + 60.0).contains(at))
    }

    pub fn stream(&self, name: &str) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.about.name == name)
    }

    /// What the executable is to send. Alarms, machines and requirements are always followed. While a page `is_open`,
    /// so are the streams that are `charted` and the slowest others. Of the rest it gets the latest tuple.
    pub fn wishes(&self, is_open: bool, charted: &dyn Fn(&str) -> bool) -> Vec<u8> {
        let mut wishes = vec![Wish::Nothing as u8; HEAD + self.steps.len()];
        let mut all =
            Vec::from_iter(self.streams.iter().filter_map(|it| Some((&it.about, it.about.ring.as_ref()?))));
        all.order_by(|a, b| a.0.values_per_second().total_cmp(&b.0.values_per_second()));
        let (mut rate, mut shortest) = (0.0, f64::INFINITY);
        for (about, ring) in all {
            rate += about.values_per_second();
            let wish = match is_open {
                _ if is_vital(about) => Wish::All,
                true if rate <= UNASKED_RATE || charted(&about.name) => Wish::All,
                true => Wish::Latest,
                false => Wish::Nothing,
            };
            shortest = if wish == Wish::All { shortest.min(ring.keeps) } else { shortest };
            wishes[HEAD + ring.step] = wishes[HEAD + ring.step].max(wish as u8);
        }
        // The executable may then be late for most of what the quickest ring keeps.
        [wishes[0], wishes[1]] = [(1e3 * shortest / 16.0).clamp(1.0, 20.0) as u8, is_open.into()];
        wishes
    }
}
