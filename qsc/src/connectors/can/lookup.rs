//! Finds the message that a source or sink names, and the identifiers that its frames have.

use std::cell::RefCell;

use qsc_formats::can::{Filter, Frame};

use super::dbc::{self, Database, Message, Signal};
use crate::connectors::prelude::*;
use crate::diagnostic::{Companion, Diagnostic};

pub const KEYS: &[&str] = &["dbc", "message", "source_address", "interface", "bitrate", "data_bitrate"];

/// The parts of a J1939 identifier.
const PRIORITY: u32 = 7 << 26;
const DESTINATION: u32 = 0xff00;
const SOURCE: u32 = 0xff;

/// A message, with the file that has it.
pub struct Found {
    pub file: Arc<Companion>,
    pub database: Arc<Database>,
    pub message: Message,
}

thread_local! {
    /// A vendor's file can have megabytes, and each source of a plan names it.
    static PARSED: RefCell<Vec<(Arc<Companion>, Arc<Database>)>> = const { RefCell::new(Vec::new()) };
}

fn read(value: &Value, companions: &Companions) -> Result<(Arc<Companion>, Arc<Database>)> {
    let name = value.path()?;
    let text = companions
        .text(&name)
        .map_err(|why| error!(&value.at, "{why}").fix("give the path of a DBC file, relative to the plan"))?;
    PARSED.with_borrow_mut(|parsed| {
        parsed.retain(|(file, _)| companions.text(&file.name) == Ok(&file.text[..]));
        if let Some(known) = parsed.iter().find(|(file, _)| file.name == name) {
            return Ok(known.clone());
        }
        let file = Arc::new(Companion { name, text: text.into() });
        let database = dbc::parse(text).map_err(|fault| fault.within(&file))?;
        parsed.push((file, Arc::new(database)));
        Ok(parsed[parsed.len() - 1].clone())
    })
}

impl Found {
    pub fn of(table: &Table, companions: &Companions) -> Result<Self> {
        let dbc = table.require("dbc", "\"vehicle.dbc\"")?;
        let (file, database) = read(dbc, companions)?;
        let unreadable = database.unreadable.first().map(|fault| fault.clone().within(&file));
        let Some(first) = database.messages.first() else {
            return Err(unreadable.unwrap_or_else(|| {
                error!(&dbc.at, "{} has no message", file.name)
                    .fix("give a DBC file; export other databases as one")
            }));
        };
        let value = table.require("message", &format!("\"{}\"", first.name))?;
        let id = value.as_integer();
        let name = id.map_or_else(|| value.text().map(String::from), |id| Ok(format!("{id:#X}")))?;
        let is_meant = |message: &&Message| id.map_or(message.name == name, |id| id == i64::from(message.id));
        let message = match database.messages.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [message] => message.clone(),
            [] => {
                let names = database.messages.iter().map(|message| message.name.as_str());
                let is_it = |fault: &&Diagnostic| {
                    file.text[..fault.at.start].rsplit('\n').next().unwrap_or_default().contains(&name)
                        || file.text[fault.at.clone()].contains(&name)
                };
                return Err(database.unreadable.iter().find(is_it).map_or_else(
                    || {
                        error!(&value.at, "{} has no message `{name}`", file.name).suggest(
                            &name,
                            "its messages",
                            names,
                        )
                    },
                    |fault| fault.clone().within(&file),
                ));
            }
            [one, ..] => {
                let other = if id.is_some() { format!("\"{}\"", one.name) } else { one.spelled_id() };
                return Err(error!(&value.at, "{} has several messages `{name}`", file.name)
                    .fix(format!("name one otherwise, as in message = {other}")));
            }
        };
        message.check().map_err(|fault| fault.within(&file))?;
        Ok(Self { file, database, message })
    }

    /// The number of the signal that the plan calls `name`.
    pub fn signal(&self, name: &Name) -> Result<usize> {
        let (message, Name { value: name, at }) = (&self.message, name);
        let names = || message.signals.iter().map(|signal| signal.name.as_str());
        let index = names().position(|other| other == name).ok_or_else(|| {
            error!(at, "`{}` has no signal `{name}`", message.name).suggest(name, "its signals", names())
        })?;
        message
            .check_signal(&message.signals[index])
            .map(|()| index)
            .map_err(|fault| fault.within(&self.file))
    }
}

impl Message {
    /// Why no plan can use it.
    pub fn check(&self) -> Result<()> {
        let (at, name, length) = (&self.at, &self.name, self.length);
        if length > 8 && !self.is_fd || length > Frame::LONGEST as u64 {
            return Err(error!(at, "`{name}` has {length} bytes, which no single frame of its bus carries")
                .note("messages that a transport protocol spreads over several frames are not put together")
                .fix("if one frame has it, correct its length"));
        }
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// The same for one of its signals.
    pub fn check_signal(&self, signal: &Signal) -> Result<()> {
        let multiplexors =
            self.selectors(signal).into_iter().map(|selector| &self.signals[selector.multiplexor]);
        let is_unfit =
            |signal: &&Signal| !(1..=64).contains(&signal.bits) || signal.end() as usize > Frame::LONGEST;
        multiplexors.chain([signal]).find(is_unfit).map_or(Ok(()), |Signal { at, name, .. }| {
            Err(error!(at, "`{name}` is not 1 to 64 bits within a frame")
                .fix("correct its start and its length, or leave it out of `columns`"))
        })
    }
}

/// What a source says of J1939.
#[derive(Clone, Copy, Default)]
pub struct Addressing {
    pub is_j1939: Option<bool>,
    pub source_address: Option<u32>,
}

impl Addressing {
    pub fn parse(table: &Table, message: &Message) -> Result<Self> {
        let is_j1939 = table.optional("j1939", Value::flag)?;
        if !message.is_extended {
            table.refuse(&["j1939", "source_address"], "a message with a standard identifier")?;
        } else if is_j1939 == Some(false) {
            table.refuse(&["source_address"], "a message that is not J1939")?;
        }
        let source_address = table.optional("source_address", |value| value.count(0..=255))?;
        let is_j1939 = is_j1939.or(source_address.map(|_| true));
        Ok(Self { is_j1939, source_address: source_address.map(|address| address as u32) })
    }

    pub fn applies_to(self, message: &Message) -> bool {
        self.is_j1939.unwrap_or(message.is_j1939)
    }

    /// That of `message` from this address.
    pub fn id(self, message: &Message) -> u32 {
        self.source_address.map_or(message.id, |address| message.id & !SOURCE | address)
    }
}

/// The frames of `message`. In J1939 those are all of its parameter group, whatever their priority and addresses,
/// but for what tells it from other messages of that group in `database`.
pub fn filter(database: &Database, message: &Message, addressing: Addressing) -> Filter {
    if !message.is_extended {
        return Filter::standard(message.id);
    } else if !addressing.applies_to(message) {
        return Filter::extended(message.id, Frame::ID_BITS);
    }
    let mut ignored = PRIORITY | SOURCE | if message.has_destination() { DESTINATION } else { 0 };
    let alike = database.messages.iter().filter(|other| other.is_extended && other.pgn() == message.pgn());
    for difference in alike.map(|other| other.id ^ message.id) {
        let parts = if difference & !PRIORITY == 0 { &[PRIORITY][..] } else { &[SOURCE, DESTINATION] };
        ignored &= !parts.iter().filter(|&&part| difference & part != 0).sum::<u32>();
    }
    let kept = addressing.source_address.map_or(0, |_| SOURCE);
    Filter::extended(addressing.id(message), Frame::ID_BITS & !ignored | kept)
}
