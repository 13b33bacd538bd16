//! ASAM MDF 4. A channel group is a group, and its master channel gives the times.
//!
//! The crate `mdf4-rs` is not used: its parser reads all of a file into memory, and it knows no Zstandard or LZ4.

mod block;
mod conversion;
mod data;
mod formula;
pub(crate) mod layout;
pub(crate) mod records;
pub(crate) mod signal;
#[cfg(test)]
pub(crate) mod tests;

use std::fs::File;

use super::gather::Gatherer;
use super::{Channel, ChannelFile, Clock, Group, Rows};
use crate::{Datum, FieldType, quoted};
use layout::{ChannelGroup, Layout};
use records::Cursor;
use signal::{Place, Signal};

/// How a file begins, and one that is not finalised.
pub const SIGNATURES: [&[u8]; 2] = [b"MDF     ", b"UnFinMF "];

/// A signal as one of a group's channels.
#[derive(Clone, Copy)]
struct View {
    signal: usize,
    is_raw: bool,
}

/// The channels of a signal, each with whether it is raw. Those beside the first have what that one cannot show.
fn channels(signal: &Signal) -> Vec<(Channel, bool)> {
    let channel = |suffix: &str, kind| {
        let unit = if suffix.is_empty() { signal.unit.clone() } else { String::new() };
        (
            Channel { name: format!("{}{suffix}", signal.name), unit, kind, is_date_time: false },
            suffix == ".raw",
        )
    };
    let (raw @ Ok(_), Some(conversion)) = (signal.kind(), &signal.conversion) else {
        return vec![channel("", signal.kind())];
    };
    let is_unfit = conversion.takes_text() == signal.is_number();
    let unfit = is_unfit.then_some("has a conversion for another type of data");
    let text =
        conversion.gives.text.map(|length| FieldType::Text(if signal.is_number() { length } else { 0 }));
    let mut channels = match (conversion.gives.obstacle.as_deref().or(unfit), conversion.gives.numbers, text)
    {
        (Some(why), ..) => {
            vec![channel("", Err(format!("{why}; take {}", quoted(&format!("{}.raw", signal.name)))))]
        }
        (None, true, None) => return vec![channel("", Ok(FieldType::F64))],
        (None, true, Some(text)) => vec![channel("", Ok(FieldType::F64)), channel(".text", Ok(text))],
        (None, false, text) => vec![channel("", Ok(text.unwrap_or(FieldType::Text(0))))],
    };
    channels.push(channel(".raw", raw));
    channels
}

fn describe(group: &ChannelGroup, start: Option<i64>) -> (Group, Vec<View>) {
    let clock = match group.time().map(|master| (&master.place, master.linear())) {
        None => Clock::Unknown,
        Some((Place::Virtual, Some((offset, increment)))) if increment > 0.0 => {
            Clock::Even { offset, increment }
        }
        Some(_) => Clock::Stamped,
    };
    let signals = group.signals.iter().enumerate().filter(|(_, signal)| !signal.is_time);
    let views = signals.flat_map(|(index, signal)| {
        channels(signal).into_iter().map(move |(channel, is_raw)| (channel, View { signal: index, is_raw }))
    });
    let (channels, views) = views.unzip();
    (Group { name: group.name.clone(), start, clock, channels }, views)
}

struct Selection {
    cursor: Cursor,
    master: Option<Signal>,
    /// Each without its conversion if it is to be raw.
    signals: Vec<(Signal, FieldType)>,
    gatherer: Gatherer,
}

pub struct Mdf {
    layout: Layout,
    groups: Vec<Group>,
    views: Vec<Vec<View>>,
    selection: Option<Selection>,
    notes: Vec<String>,
}

impl Mdf {
    /// Whether any group has rows that are no events of a bus.
    pub fn has_measurements(&self) -> bool {
        self.layout.groups.iter().any(|group| !group.has_bus_events && group.count != Some(0))
    }
}

impl ChannelFile for Mdf {
    fn open(file: File) -> Result<Self, String> {
        let layout = Layout::read(file)?;
        let (groups, views) = layout.groups.iter().map(|group| describe(group, layout.start)).unzip();
        let note =
            (!layout.is_finalised).then(|| "it was not finalised, so it is read as far as it goes".into());
        Ok(Self { layout, groups, views, selection: None, notes: Vec::from_iter(note) })
    }

    fn groups(&self) -> &[Group] {
        &self.groups
    }

    fn select(&mut self, group: usize, channels: &[usize]) -> Result<(), String> {
        let (stored, views, group) = (&self.layout.groups[group], &self.views[group], &self.groups[group]);
        let mut signals = Vec::new();
        for &index in channels {
            let (Channel { name, kind, .. }, view) = (&group.channels[index], views[index]);
            let mut signal = stored.signals[view.signal].clone();
            signal.conversion.take_if(|_| view.is_raw);
            signals
                .push((signal, kind.clone().map_err(|why| format!("the channel {} {why}", quoted(name)))?));
        }
        let master = stored.time().filter(|_| group.clock == Clock::Stamped).cloned();
        let cursor =
            Cursor::new(&self.layout, stored, signals.iter().map(|(signal, _)| signal).chain(&master))?;
        let gatherer = Gatherer::new(signals.iter().map(|&(_, kind)| kind).collect());
        self.selection = Some(Selection { cursor, master, signals, gatherer });
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Rows>, String> {
        let Some(Selection { cursor, master, signals, gatherer }) = &mut self.selection else {
            return Ok(None);
        };
        let rows = gatherer.next(|batch| {
            if !cursor.advance()? {
                return Ok(false);
            }
            batch.begin_row(master.as_ref().map(|master| cursor.time(master)).transpose()?);
            for (column, (signal, kind)) in signals.iter().enumerate() {
                if signal.is_number() {
                    match (signal.physical(cursor.raw(signal)), kind) {
                        (Datum::Float(_), FieldType::Integer(_)) => {
                            batch.set_wide(column, cursor.bits(signal))
                        }
                        (Datum::Integer(_), FieldType::Text(_)) => {}
                        (value, _) => batch.set(column, value),
                    }
                } else if let Some(bytes) = cursor.bytes(signal) {
                    batch.set(column, signal.physical(Datum::Text(&signal.text(bytes))));
                }
            }
            Ok(true)
        });
        self.notes.extend(cursor.take_note());
        rows
    }

    fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }
}
