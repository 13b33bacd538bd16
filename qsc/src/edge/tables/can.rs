//! CAN logs: a table for each message and bus.

use std::collections::HashMap;
use std::path::Path;

use qsc_formats::Datum;
use qsc_formats::can::{Channel, Entry, Filter, Frame};

use super::{Failure, Request, Tables};
use crate::connectors::can::dbc::{Database, Encoding, Field, Message, Signal};
use crate::connectors::can::{Addressing, filter, listing};
use crate::diagnostic::counted;
use crate::edge::files;
use crate::init::{self, Open};
use crate::plan::Class;
use crate::plot::{ABSENT, Clock, Collector, Column, Kind, Table};
use crate::sort::Sort;

/// Further ones are left out, and each of these may keep as much as one of a quarter as many.
const MOST_TABLES: usize = 64;
const MOST_IDENTIFIERS: usize = 1 << 16;

/// The frames of one message on one bus.
struct Source<'a> {
    message: &'a Message,
    channel: Channel,
    signals: Vec<&'a Signal>,
    collector: Collector<'a>,
    frames: u64,
    short: u64,
}

/// Whether its words say more than its numbers.
fn has_states(signal: &Signal) -> bool {
    signal.encoding != Encoding::Float
        && signal.unit.is_empty()
        && (signal.labels.len() > 2 || signal.bits <= 2 && !signal.labels.is_empty())
}

fn column(signal: &Signal) -> Column {
    let kind = match signal.bits {
        _ if has_states(signal) => Kind::Text,
        1 if (signal.scale, signal.offset, signal.encoding) == (1.0, 0.0, Encoding::Unsigned) => Kind::Flag,
        _ => Kind::Float,
    };
    let is_key = signal.field == Field::Identifier;
    let kind = if is_key { Kind::Text } else { kind };
    Column { unit: signal.unit.clone(), class: Some(Class::Step), is_key, ..Column::new(&signal.name, kind) }
}

impl Source<'_> {
    fn add(&mut self, &Entry { time, ref frame, .. }: &Entry, row: &mut Vec<f64>) {
        let is_present = |signal: &Signal| self.message.has(signal, frame);
        if self.signals.iter().any(|signal| is_present(signal) && signal.end() > frame.length.into()) {
            return self.short += 1;
        }
        row.clear();
        for (column, signal) in self.signals.iter().enumerate() {
            let (raw, value) = signal.read(frame);
            let id = (signal.field == Field::Identifier).then(|| format!("0x{raw:03X}"));
            let word = id.as_ref().or_else(|| signal.labels.get(&raw).filter(|_| has_states(signal)));
            let datum = word.map_or(Datum::Float(value), |word| Datum::Text(word));
            row.push(if is_present(signal) { self.collector.value(column, datum) } else { ABSENT });
        }
        self.frames += 1;
        self.collector.row(time.0.clamp(-1 << 61, 1 << 61), row);
    }
}

/// `None` if no frame is of these `messages`.
fn decode<'a>(
    open: Open,
    messages: &[(&'a Message, Filter)],
    request: &Request<'a>,
) -> Result<Option<Tables>, Failure> {
    let (mut sources, mut row, mut failure, mut unread) = (Vec::<Source>::new(), Vec::new(), None, 0);
    let mut routes = HashMap::<(Channel, u32), Vec<usize>>::new();
    let bad = init::can::pass(open, &mut |entry, _| {
        let Entry { channel, frame: Frame { id, .. }, .. } = *entry;
        if routes.len() > MOST_IDENTIFIERS {
            routes.clear();
        }
        let places = routes.entry((channel, id)).or_insert_with(|| {
            let place = |&(message, _): &(&'a Message, _)| {
                let known =
                    sources.iter().position(|it| std::ptr::eq(it.message, message) && it.channel == channel);
                if known.is_some() || sources.len() == MOST_TABLES {
                    unread += u64::from(known.is_none());
                    return known;
                }
                let is_drawn = |signal: &&Signal| {
                    message.check_signal(signal).is_ok() && signal.field != Field::IsExtended
                };
                let signals = Vec::from_iter(message.signals.iter().filter(is_drawn));
                let is_twin = sources.iter().any(|other| other.message.name == message.name);
                let name =
                    if is_twin { format!("{} on {channel}", message.name) } else { message.name.clone() };
                let table = Table::new(&name, signals.iter().copied().map(column).collect(), Clock::Seconds);
                let collector =
                    request.collector(table, MOST_TABLES / 4).map_err(|why| failure = Some(why)).ok()?;
                sources.push(Source { message, channel, signals, collector, frames: 0, short: 0 });
                Some(sources.len() - 1)
            };
            messages.iter().filter(|(_, filter)| filter.admits(id)).filter_map(place).collect()
        });
        places.iter().for_each(|&place| sources[place].add(entry, &mut row));
    })?;
    failure.map_or(Ok(()), Err)?;
    let mut tables = Tables::default();
    tables.warnings.extend(
        bad.map(|(count, why)| format!("{} cannot be read, the first at {why}", counted(count, "line"))),
    );
    tables.warnings.extend(
        (unread > 0)
            .then(|| format!("only its first {MOST_TABLES} messages are read; --message chooses others")),
    );
    sources.order_by_key(|source| std::cmp::Reverse(source.frames));
    for Source { message, collector, short, .. } in sources {
        let frames = counted(short, "frame");
        tables
            .warnings
            .extend((short > 0).then(|| {
                format!("{frames} of `{}` are skipped, as shorter than the DBC says", message.name)
            }));
        tables.all.push(collector.finish()?);
    }
    Ok(Some(tables).filter(|tables| !tables.all.is_empty()))
}

fn with_dbc(open: Open, database: &Database, request: &Request) -> Result<Option<Tables>, Failure> {
    let (wanted, view) = (&request.hints.messages, request.view);
    init::can::check_names(&database.messages, wanted)?;
    let is_drawn =
        |message: &Message| message.signals.iter().any(|signal| view.wants(&message.name, &column(signal)));
    let any_is_drawn = database.messages.iter().any(is_drawn);
    let is_wanted = |message: &&Message| {
        (wanted.is_empty() || wanted.contains(&message.name))
            && listing::obstacle(message).is_none()
            && (is_drawn(message) || !any_is_drawn)
    };
    let messages = database.messages.iter().filter(is_wanted);
    decode(
        open,
        &Vec::from_iter(messages.map(|it| (it, filter(database, it, Addressing::default())))),
        request,
    )
}

/// A DBC file that is only found `beside` the log is used if it fits.
pub fn read(open: Open, beside: Option<&Path>, request: &Request) -> Result<Tables, Failure> {
    let is_needed = request.dbc.is_some() || !request.hints.messages.is_empty();
    match request.dbc.or(beside).map(|path| with_dbc(open, &files::read_dbc(path)?.1, request)) {
        Some(Ok(Some(tables))) => return Ok(tables),
        Some(Err(why)) if is_needed => return Err(why),
        Some(_) if is_needed => {
            return Err("it has no frame of a message to draw; check that the DBC is that of this bus".into());
        }
        None if is_needed => return Err("--message needs --dbc, to say which file has it".into()),
        _ => {}
    }
    let frames = Message { name: "frames".into(), ..Message::any_frame() };
    let mut tables = decode(open, &[(&frames, Filter::ALL)], request)?.ok_or("it has no CAN frames")?;
    tables.all.iter_mut().for_each(|table| table.notes.retain(|note| !note.starts_with("No values")));
    tables.warnings.push("its frames stay bytes; to decode their signals, give --dbc FILE".into());
    Ok(tables)
}
