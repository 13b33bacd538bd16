//! A plan for a CAN log: a source for each message of a DBC file that the log has, or else one of plain frames.

use std::collections::{BTreeMap, HashMap, HashSet};

use qsc_formats::can::{Channel, Entry, Event, Filter, LogReader};
use qsc_formats::channels::mdf::Mdf;
use qsc_formats::channels::{ChannelFile, FileFormat};
use qsc_formats::{Fault, Input};

use super::draft::{Draft, paragraph};
use super::line::{Line, about};
use super::pace::{self, Steps};
use super::{Hints, Inferred, Open};
use crate::admit::Options;
use crate::analysis::analyse;
use crate::connectors::can::dbc::{Database, Message};
use crate::connectors::can::{self, Addressing, filter, listing};
use crate::diagnostic::{counted, list};
use crate::parse;
use crate::plan::table::{key, string};
use crate::plan::{Class, Companions};
use crate::sort::Sort;

/// Each source reads the whole log, and adds to the time of a build.
const MOST_SOURCES: usize = 16;
/// No bus has so many identifiers.
const MOST_IDENTIFIERS: usize = 1 << 16;

/// A DBC file, by the name that the plan is to give it.
pub struct Dbc<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub database: &'a Database,
}

/// The frames of one source.
#[derive(Clone, Copy)]
struct Count {
    frames: u64,
    shortest: u8,
    longest: u8,
}

impl Count {
    const NONE: Self = Self { frames: 0, shortest: u8::MAX, longest: 0 };

    fn add(&mut self, other: Self) {
        self.frames += other.frames;
        (self.shortest, self.longest) = (self.shortest.min(other.shortest), self.longest.max(other.longest));
    }
}

struct Candidate<'a> {
    /// `None` for plain frames.
    message: Option<&'a Message>,
    filter: Filter,
    channel: Channel,
    count: Count,
}

pub fn is_log(open: Open) -> Result<bool, String> {
    Ok(LogReader::open(open()?)?.is_ok_and(|mut log| log.read() != Ok(None)))
}

fn is_mdf(open: Open) -> bool {
    open().is_ok_and(|input| input.file().and_then(FileFormat::of).is_some_and(|format| format.kind == "mdf"))
}

/// Whether it is an MDF file that has more than the frames of a bus.
pub fn has_measurements(open: Open) -> bool {
    let read = |input: Input| Mdf::open(input.file()?.try_clone().ok()?).ok();
    open().ok().and_then(read).is_some_and(|file| file.has_measurements())
}

/// Why it has no frames to give, if it is an MDF file.
pub fn mdf_fault(open: Open) -> Option<String> {
    is_mdf(open).then(|| is_log(open).err().unwrap_or("it has no CAN frames".into()))
}

/// Gives `visit` each frame and its line. Returns how many lines cannot be read, and why the first cannot.
pub fn pass(open: Open, visit: &mut dyn FnMut(&Entry, Line)) -> Result<Option<(u64, String)>, String> {
    let (mut next, mut bad) = (Some(open()?), None);
    while let Some(input) = next {
        let file = input.name();
        next = input.following();
        let opened = LogReader::open(input).and_then(|log| log.map_err(|_| "it is no log of frames".into()));
        let mut log = opened.map_err(|why| about(file, why))?;
        loop {
            match log.read() {
                Ok(Some(Event::Frame)) => visit(&log.entry, Line { file, number: log.count() }),
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(Fault::Row(why)) => bad.get_or_insert((0, about(file, why))).0 += 1,
                Err(Fault::File(why)) => return Err(about(file, why)),
            }
        }
    }
    Ok(bad)
}

pub fn check_names(messages: &[Message], wanted: &[String]) -> Result<(), String> {
    match wanted.iter().find(|&name| messages.iter().all(|message| message.name != *name)) {
        Some(unknown) => {
            Err(format!("its DBC has no message `{unknown}`; `qsc probe` lists those that it has"))
        }
        None => Ok(()),
    }
}

/// The sources that have frames, with the busiest first.
fn candidates<'a>(
    counts: &HashMap<(Channel, u32), Count>,
    dbc: Option<&Dbc<'a>>,
    wanted: &[String],
) -> Result<Vec<Candidate<'a>>, String> {
    let messages = dbc.map_or(&[][..], |dbc| &dbc.database.messages);
    check_names(messages, wanted)?;
    let is_wanted = |message: &&Message| wanted.is_empty() || wanted.contains(&message.name);
    let filters: Vec<(Option<&Message>, Filter)> = match dbc {
        Some(dbc) => (messages.iter().filter(is_wanted))
            .map(|message| (Some(message), filter(dbc.database, message, Addressing::default())))
            .collect(),
        None => vec![(None, Filter::ALL)],
    };
    let mut candidates = Vec::new();
    for (message, filter) in filters {
        let mut channels = BTreeMap::new();
        for (&(channel, _), &count) in counts.iter().filter(|((_, id), _)| filter.admits(*id)) {
            channels.entry(channel).or_insert(Count::NONE).add(count);
        }
        candidates.extend(channels.into_iter().map(|(channel, count)| Candidate {
            message,
            filter,
            channel,
            count,
        }));
    }
    candidates.order_by_key(|candidate| std::cmp::Reverse(candidate.count.frames));
    Ok(candidates)
}

/// The keys of a source from its `rate` on.
fn keys(open: Open, candidate: &Candidate, hints: &Hints, draft: &mut Draft) -> Result<String, String> {
    let &Candidate { message, filter, channel, count } = candidate;
    let times = |visit: &mut dyn FnMut(i64, Line)| {
        let mut each = |entry: &Entry, line| {
            if entry.channel == channel && filter.admits(entry.frame.id) {
                visit(entry.time.0.clamp(-1 << 61, 1 << 61), line);
            }
        };
        pass(open, &mut each).map(drop)
    };
    let mut steps = Steps::default();
    times(&mut |time, line| steps.add(time, line))?;
    pace::draft(&times, steps, false, hints, draft)?;
    let Some(message) = message else {
        draft.set_class(Class::Event, "each row is a frame");
        return Ok(draft.keys() + &listing::plain_columns(count.longest));
    };
    draft.set_class(Class::Step, "a value holds until the next frame");
    let always = message
        .signals
        .iter()
        .filter(|signal| signal.selector.is_none() && message.check_signal(signal).is_ok());
    if always.map(|signal| signal.end()).any(|needed| needed > count.shortest.into()) {
        draft.warn("some of its frames are shorter than the DBC says, and will be skipped");
        draft.set("on_bad_row", string("skip"), "and count it; \"stop\" ends the run there");
    }
    Ok(draft.keys() + &listing::columns(message))
}

/// Leaves those that can be sources, and not too many. Returns what there is to say of the others.
fn narrow(candidates: &mut Vec<Candidate>, hints: &Hints) -> Vec<String> {
    let mut warnings = Vec::new();
    candidates.retain(|candidate| {
        let obstacle =
            candidate.message.and_then(|message| Some((&message.name, listing::obstacle(message)?)));
        warnings.extend(obstacle.as_ref().map(|(name, why)| format!("`{name}` is left out: {why}")));
        obstacle.is_none()
    });
    if hints.messages.is_empty() && candidates.len() > MOST_SOURCES {
        let rest = candidates.split_off(MOST_SOURCES);
        let names: Vec<&str> =
            rest.iter().filter_map(|candidate| Some(&candidate.message?.name[..])).collect();
        warnings.push(format!(
            "the plan has its {MOST_SOURCES} busiest sources; --message chooses others, such as {}",
            list(&names)
        ));
    }
    warnings
}

/// `text`, without timing tests if it needs that to be admitted.
fn admitted(text: String, dbc: Option<&Dbc>) -> Result<String, String> {
    let companions = Companions(dbc.iter().map(|dbc| (dbc.name.into(), Ok(dbc.text.into()))).collect());
    let parsed = parse::parse(&text, &companions).map_err(|mut errors| errors.swap_remove(0));
    let analysis = parsed.and_then(|plan| analyse(plan, None, Options::default()));
    Ok(match analysis.map_err(|error| format!("no valid plan reads it: {}", error.message))?.is_admitted() {
        true => text,
        false => {
            text + "\n[schedule]\nreplay_only = true          # no CPU is expected to keep up with this log live\n"
        }
    })
}

/// An error completes "PATH: ".
pub fn infer(path: &str, open: Open, dbc: Option<&Dbc>, hints: &Hints) -> Result<Inferred, String> {
    let mut counts = HashMap::new();
    let bad = pass(open, &mut |&Entry { channel, ref frame, .. }, _| {
        if counts.len() <= MOST_IDENTIFIERS {
            let count = Count { frames: 1, shortest: frame.length, longest: frame.length };
            counts.entry((channel, frame.id)).or_insert(Count::NONE).add(count);
        }
    })?;
    if counts.is_empty() {
        return Err(bad.map_or("it has no CAN frames".into(), |(_, why)| why));
    } else if counts.len() > MOST_IDENTIFIERS && dbc.is_some() {
        return Err(format!(
            "it has more than {MOST_IDENTIFIERS} identifiers; cut it down to the bus that you need"
        ));
    }
    let mut candidates = candidates(&counts, dbc, &hints.messages)?;
    let mut warnings = narrow(&mut candidates, hints);
    if candidates.is_empty() {
        let known = format!("none of its {} is a message to read", counted(counts.len(), "identifier"));
        return Err(warnings.pop().unwrap_or(format!("{known}; check that the DBC is that of this bus")));
    }
    warnings.extend(
        dbc.is_none().then(|| "its frames stay bytes; to decode their signals, give --dbc FILE".into()),
    );
    warnings.extend(bad.iter().map(|(count, why)| {
        format!("{} cannot be read and will be skipped, the first at {why}", counted(count, "line"))
    }));
    let has_channels = counts.keys().any(|(channel, _)| *channel != candidates[0].channel);
    let (mut taken, mut sources, mut sinks) =
        (HashSet::from(["output".to_owned()]), String::new(), String::new());
    for candidate in &candidates {
        let name =
            listing::source_name(candidate.message.map_or("frames", |message| &message.name), &mut taken);
        let (mut draft, frames) = (Draft::new(path), counted(candidate.count.frames, "frame"));
        if bad.is_some() {
            draft.set("on_bad_row", string("skip"), "and count it; \"stop\" ends the run there");
        }
        let about = candidate
            .message
            .map_or(frames.clone(), |message| format!("{frames} of {}", listing::summary(message)));
        sources +=
            &format!("\n# {about}\n[source.{}]\nkind = \"can\"\npath = {}\n", key(&name), string(path));
        if !can::is_named_mdf(path) && is_mdf(open) {
            sources += "mdf = true\n";
        }
        if has_channels {
            sources += &format!("channel = {}\n", string(&candidate.channel.to_string()));
        }
        if let Some((dbc, message)) = dbc.zip(candidate.message) {
            sources += &format!(
                "dbc = {}\nmessage = {}\n",
                string(dbc.name),
                listing::reference(dbc.database, message)
            );
        }
        sources += &keys(open, candidate, hints, &mut draft)?;
        warnings.extend(draft.warnings.iter().map(|warning| format!("for `{name}`, {warning}")));
        let (sink, file) = match candidates.len() {
            1 => ("output".into(), "\"-\"                  # stdout".into()),
            _ => (
                listing::source_name(&format!("{name}_file"), &mut taken),
                string(&format!("{}.csv", name.replace(['/', '{', '}'], "_"))),
            ),
        };
        sinks +=
            &format!("\n[sink.{}]\nfrom = {}\nkind = \"csv\"\npath = {file}\n", key(&sink), string(&name));
    }
    let mut text = paragraph(&format!("Decodes {path}. Save it as plan.toml, and then:"));
    text += "#\n#   qsc run plan.toml -- --replay\n";
    text.extend(warnings.iter().map(|warning| format!("#\n{}", paragraph(&format!("Check: {warning}.")))));
    Ok(Inferred { plan: admitted(text + &sources + &sinks, dbc)?, warnings })
}
