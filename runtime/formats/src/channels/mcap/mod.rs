//! MCAP files, as <https://mcap.dev/spec> describes them. A topic is a group, and its messages have their log times.
//!
//! Only the messages tell how long their lists are and which members a JSON object has. So opening a file reads all of it
//! once, and has no use for a summary.
//!
//! The `mcap` crate is not used. With its macros it takes 13 s of CPU to build, for `qsc` and again for each plan, and it
//! puts messages into the order of their times only if the file has a summary.

mod cdr;
mod json;
mod order;
pub mod record;
mod ros;
mod scan;
#[cfg(test)]
mod tests;
mod topics;

use std::fs::File;

use super::gather::Gatherer;
use super::stored::Stored;
use super::{Channel, ChannelFile, Clock, Group, Rows};
use crate::{Datum, FieldType, quoted};
use order::Messages;
use topics::{Survey, Topic};

/// The most elements of a list that are channels.
const LONGEST_LIST: usize = 2048;
/// Times before 1973 count from the start of a simulation or of a run, and not from 1970.
const EARLIEST_DATE: u64 = 100_000_000_000_000_000;

/// A channel, and what the decoder of its topic knows it by.
struct Member {
    key: usize,
    channel: Channel,
}

impl Member {
    fn new(key: usize, name: String, kind: Result<FieldType, String>) -> Self {
        Self { key, channel: Channel { name, unit: String::new(), kind, is_date_time: false } }
    }
}

fn too_many(name: String) -> Member {
    let most = topics::MOST_OF_A_TOPIC;
    Member::new(
        0,
        name,
        Err(format!(
            "goes beyond the {LONGEST_LIST} values of a list or the {most} of a topic that are read"
        )),
    )
}

struct Selection {
    group: usize,
    messages: Messages,
    /// The columns of each key.
    columns: Vec<Vec<usize>>,
    gatherer: Gatherer,
    count: u64,
}

pub struct Mcap {
    file: Stored,
    groups: Vec<Group>,
    /// That of each group, with the key of each channel.
    topics: Vec<(Topic, Vec<usize>)>,
    selection: Option<Selection>,
    notes: Vec<String>,
}

impl ChannelFile for Mcap {
    fn open(file: File) -> Result<Self, String> {
        let file = Stored::new(file)?;
        if file.read(0, record::MAGIC.len() as u64)? != record::MAGIC {
            return Err("it does not begin as an MCAP file does".into());
        }
        let Survey { topics, latest, is_cut_short } = Survey::of(&file)?;
        let start = (latest >= EARLIEST_DATE
            || latest == 0 && topics.iter().all(|topic| topic.extent.is_empty()))
        .then_some(0);
        let describe = |topic: Topic| {
            let (keys, channels) =
                topic.members().into_iter().map(|member| (member.key, member.channel)).unzip();
            (Group { name: topic.name.clone(), start, clock: Clock::Stamped, channels }, (topic, keys))
        };
        let (groups, topics) = topics.into_iter().map(describe).unzip();
        let note =
            is_cut_short.then(|| "it was cut short, so it is read up to its last whole message".into());
        Ok(Self { file, groups, topics, selection: None, notes: Vec::from_iter(note) })
    }

    fn groups(&self) -> &[Group] {
        &self.groups
    }

    fn select(&mut self, group: usize, channels: &[usize]) -> Result<(), String> {
        let (topic, keys) = &self.topics[group];
        let (mut kinds, mut columns) = (Vec::new(), Vec::<Vec<usize>>::new());
        for (column, &index) in channels.iter().enumerate() {
            let Channel { name, kind, .. } = &self.groups[group].channels[index];
            kinds.push(kind.clone().map_err(|why| format!("the channel {} {why}", quoted(name)))?);
            columns.resize(columns.len().max(keys[index] + 1), Vec::new());
            columns[keys[index]].push(column);
        }
        let messages = Messages::new(&self.file, &topic.extent)?;
        self.selection =
            Some(Selection { group, messages, columns, gatherer: Gatherer::new(kinds), count: 0 });
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Rows>, String> {
        let Some(Selection { group, messages, columns, gatherer, count }) = &mut self.selection else {
            return Ok(None);
        };
        let topic = &mut self.topics[*group].0;
        gatherer.next(|batch| {
            let read = messages.next(|time, bytes| {
                batch.begin_row(Some(i64::try_from(time).map_err(|_| "its time is after the year 2262")?));
                let mut put = |key: usize, value: Datum| {
                    columns.get(key).into_iter().flatten().for_each(|&column| batch.set(column, value));
                };
                topic.read(bytes, &mut put)
            });
            let Some(read) = read? else { return Ok(false) };
            *count += 1;
            read.map(|()| true).map_err(|why| format!("message {count} of {}: {why}", quoted(&topic.name)))
        })
    }

    fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }
}
