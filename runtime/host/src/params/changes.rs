//! The parameters of a run as they are now, and how they came to be so.

use std::sync::Mutex;

use qsc_core::{Span, Time};
use qsc_formats::Epoch;
use qsc_formats::json::Json;

use super::journal::{Change, Journal, Named, value_of};
use super::timeline::{CAPACITY, Timeline, Values};
use crate::console::{Count, log};
use crate::options;
use crate::plan::{Param, Setting, write_params};
use crate::shared::{ParamHistory, Shared};
use crate::stats::Reporter;
use crate::sys::locked;

/// Every change stays in memory, since a held tuple may be of any age. These bound that.
const MOST_CHANGES: usize = 100_000;
const MOST_BYTES: usize = 16 << 20;
/// The latest changes, which a report lists.
const REPORTED: usize = 100;
/// A change begins at a multiple of this, which is easier to read.
const ROUND: Span = Span(1_000_000);

pub const EPOCHS: [Epoch; 3] = [Epoch::Relative, Epoch::Calendar, Epoch::Unix];

/// Makes the generated struct, or says which text has no room in it.
pub type Make = Box<dyn Fn(&[Param]) -> Result<Values, String> + Send>;

pub struct Changes {
    make: Make,
    pub timeline: &'static Timeline,
    pub params: Vec<Param>,
    pub journal: Journal,
    /// The size of all versions.
    bytes: usize,
    /// Why no change is taken, if none is.
    pub refusal: Option<String>,
    /// Why the journal is not beside a recording.
    pub failure: Option<String>,
}

/// Those that can change, with their values.
pub fn named(params: &[Param]) -> Named {
    let free = params.iter().filter(|param| param.fixed.is_none());
    free.map(|param| (param.name.into(), param.value)).collect()
}

/// `limit = 130, mode = auto`.
pub fn listed(values: &Named) -> String {
    values.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

impl Change {
    /// Its timestamp in each epoch, as a sink writes it.
    pub fn when(&self) -> String {
        let times = EPOCHS.iter().zip(self.times).filter_map(|(epoch, time)| Some(epoch.spell(time?.0)));
        times.collect::<Vec<_>>().join(" and ")
    }
}

/// The timestamps of the instant that lies `elapsed` into the run, on the clock that is furthest behind.
pub fn instant(shared: &Shared, elapsed: Span) -> [Option<Time>; 3] {
    let behind =
        (0..shared.clock_offsets.len()).map(|clock| shared.offset(Some(clock))).fold(Span::ZERO, Span::max);
    let origins = EPOCHS.map(|epoch| Some(shared.origin(epoch)).filter(|&origin| origin != Time::NEVER));
    origins.map(|origin| Some(origin? + elapsed - behind))
}

impl Changes {
    /// `timeline` has one version, which is of `params`.
    pub fn new(make: Make, timeline: &'static Timeline, params: Vec<Param>, journal: Journal) -> Self {
        Self { make, timeline, params, journal, bytes: 0, refusal: None, failure: None }
    }

    /// Lets `params` hold from `earliest` on, or as soon after as can be. Returns when that is.
    pub fn advance(&mut self, params: Vec<Param>, earliest: [Option<Time>; 3]) -> Result<[Time; 3], String> {
        if self.journal.changes.len() + 2 > CAPACITY {
            return Err(format!("a run has room for {} changes", CAPACITY - 1));
        }
        let values = (self.make)(&params)?;
        self.timeline.settle(earliest.map(|time| time.unwrap_or(Time::MIN)));
        (self.params, self.bytes) = (params, self.bytes + size_of_val(values));
        Ok(self.timeline.push(values))
    }

    /// Makes a new change of `values`, which `params` has, not before the instant `now`.
    pub fn change(
        &mut self,
        (params, values): (Vec<Param>, Named),
        now: [Option<Time>; 3],
        by: String,
    ) -> Result<&Change, String> {
        let from = self.advance(params, now.map(|time| Some(time?.next_multiple(ROUND))))?;
        let times = [0, 1, 2].map(|epoch| now[epoch].map(|_| from[epoch].min(Time(Time::LIMIT))));
        self.journal.push(Change { times, by, values });
        Ok(&self.journal.changes[self.journal.changes.len() - 1])
    }

    /// Takes all of `assignments` or none. Returns what to tell the `user` who asked, and how long the old values
    /// still hold.
    pub fn set(
        &mut self,
        shared: &Shared,
        assignments: &[&str],
        user: u32,
    ) -> Result<(String, Span), String> {
        if let Some(why) = &self.refusal {
            return Err(why.clone());
        } else if shared.is_stopping() {
            return Err("the run is stopping".into());
        } else if self.journal.changes.len() >= MOST_CHANGES
            || self.bytes + self.journal.text().len() > MOST_BYTES
        {
            return Err(format!(
                "a run keeps up to {MOST_CHANGES} changes in 16 MiB, and this one is full; restart it, and feed \
                 a value that changes so often through a source"
            ));
        }
        let (mut params, mut values, mut reply) = (self.params.clone(), Named::new(), String::new());
        for assignment in assignments {
            let Param { name, value, fixed, .. } = *options::params::assign(&mut params, assignment)?;
            if let Some(why) = fixed {
                return Err(format!("the parameter `{name}` cannot change while the plan runs, since {why}"));
            } else if value_of(&values, name).is_some() {
                return Err(format!("`{name}` is given twice; remove one"));
            }
            values.push((name.into(), value));
            let before = self.params.iter().filter(|param| param.name == name);
            before.for_each(|before| reply += &format!("{name} = {value}, was {}\n", before.value));
        }
        let now = instant(shared, shared.elapsed());
        let change = self.change((params, values), now, format!("user {user}"))?;
        log(&format!("note: {} has set {} from {} on", change.by, listed(&change.values), change.when()));
        let waits = change.times.iter().zip(now).filter_map(|(&from, now)| Some(from? - now?));
        let wait = waits.fold(Span::ZERO, Span::max);
        Ok((format!("{reply}from the timestamp {} on\n", change.when()), wait))
    }

    /// A line for each parameter.
    pub fn list(&self) -> String {
        let line = |param: &Param| {
            let remark = param.fixed.map(|why| format!(" (fixed, since {why})")).unwrap_or_default();
            format!("{param}{remark}\n")
        };
        self.params.iter().map(line).collect()
    }
}

fn write_change(json: &mut Json, change: &Change) {
    json.key("time").text(&change.when());
    if let Some(time) = change.times.into_iter().flatten().next() {
        json.key("time_s").seconds(time - Time(0));
    }
    json.key("by").text(&change.by);
    let write = |json: &mut Json, (name, value): &(String, Setting)| value.write(json.key(name));
    json.key("params").object(|json| change.values.iter().for_each(|value| write(json, value)));
}

impl Reporter for Mutex<Changes> {
    fn write(&self, json: &mut Json) {
        let Changes { params, journal: Journal { changes, .. }, .. } = &*locked(self);
        json.key("params").object(|json| write_params(json, params));
        json.key("change_count").count(changes.len() as u64);
        json.key("changes").objects(&changes[changes.len().saturating_sub(REPORTED)..], write_change);
    }

    fn summary(&self) -> String {
        let changes = &locked(self).journal.changes;
        changes.last().map_or(String::new(), |last| {
            let count = Count(changes.len() as u64, "change");
            format!("  {count} of parameters, the last at {}: {}\n", last.when(), listed(&last.values))
        })
    }

    fn losses(&self) -> Vec<String> {
        let lost = |why: &String| format!("a replay will lack changes of parameters, since {why}");
        locked(self).failure.iter().map(lost).collect()
    }
}

impl ParamHistory for Mutex<Changes> {
    fn count(&self) -> usize {
        locked(self).journal.changes.len()
    }

    fn text(&self) -> String {
        locked(self).journal.text().into()
    }
}
