//! The frames on a CAN interface. It only listens.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use qsc_formats::can::Frame;

use super::link::Link;
use super::{Request, round_rate};
use crate::connectors::can::dbc::{Database, Message};
use crate::connectors::can::{Addressing, filter, listing};
use crate::diagnostic::counted;
use crate::edge::{Failure, can, files};
use crate::plan::table::string;

const LISTENING: Duration = Duration::from_secs(3);
/// The hardware type of a CAN interface, as sysfs has it.
const ARPHRD_CAN: &str = "280\n";

/// The frames of one identifier.
struct Heard {
    frames: u64,
    longest: u8,
    latest: Frame,
}

/// By their identifiers, with the flags of SocketCAN.
type Traffic = BTreeMap<u32, Heard>;

fn is_interface(name: &str) -> bool {
    let is_usual = ["can", "vcan", "slcan"].contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()));
    let kind = || std::fs::read_to_string(format!("/sys/class/net/{name}/type"));
    !name.contains('/')
        && (is_usual && !Path::new(name).is_file() || kind().is_ok_and(|kind| kind == ARPHRD_CAN))
}

pub fn probe(Request { target, dbc, .. }: &Request) -> Option<Result<String, Failure>> {
    let Some(interface) = target.to_str().filter(|name| is_interface(name)) else {
        return dbc
            .as_ref()
            .map(|_| Err(format!("{} is no CAN interface, so --dbc does not apply", target.display())));
    };
    let describe = || {
        let dbc = dbc.as_deref().map(files::read_dbc).transpose()?;
        let traffic = listen(interface).map_err(|error| explain(&error, interface))?;
        if traffic.is_empty() {
            return Err(format!(
                "{interface}: no frame has come in {LISTENING:?}; check its bit rate and the wiring"
            ));
        }
        Ok(match dbc {
            Some((file, database)) => messages(traffic, interface, (&database, &file.path)),
            None => frames(&traffic, interface),
        })
    };
    Some(describe())
}

fn explain(error: &io::Error, interface: &str) -> String {
    match error.raw_os_error() {
        Some(libc::ENODEV | libc::EAFNOSUPPORT) => {
            format!(
                "there is no CAN interface {interface}; `ip link show type can` lists those that there are"
            )
        }
        Some(libc::ENETDOWN) => {
            format!(
                "{interface} is down; root sets it up, as with `ip link set {interface} up type can bitrate 500000`"
            )
        }
        _ => format!("cannot read {interface}: {error}"),
    }
}

fn listen(interface: &str) -> io::Result<Traffic> {
    let mut link = Link { file: can::listen(interface)?, keys: String::new(), byte_time: None };
    let (deadline, mut bytes, mut traffic) = (Instant::now() + LISTENING, Vec::new(), Traffic::new());
    while link.receive(&mut bytes, deadline)? {
        if let Some(latest) = Frame::from_kernel(&bytes).filter(|frame| frame.id & Frame::REMOTE == 0) {
            let heard = traffic.entry(latest.id).or_insert(Heard { frames: 0, longest: 0, latest });
            *heard = Heard { frames: heard.frames + 1, longest: heard.longest.max(latest.length), latest };
        }
        bytes.clear();
    }
    Ok(traffic)
}

/// The rate of a source that takes all of `heard`.
fn rate<'a>(heard: impl IntoIterator<Item = &'a Heard>) -> String {
    round_rate(heard.into_iter().map(|heard| heard.frames).sum::<u64>() as f64 / LISTENING.as_secs_f64())
}

/// A comment for each identifier.
fn table(traffic: &Traffic) -> String {
    let line = |Heard { frames, longest, latest }: &Heard| {
        let (id, is_extended) = (latest.identifier() as u32, latest.is_extended());
        let name =
            listing::summary(&Message { id, is_extended, length: (*longest).into(), ..Message::default() });
        let data: String =
            latest.data[..latest.length.into()].iter().map(|byte| format!(" {byte:02X}")).collect();
        format!("#   {name}, {}; the latest:{data}\n", counted(*frames, "frame"))
    };
    traffic.values().map(line).collect()
}

fn frames(traffic: &Traffic, interface: &str) -> String {
    format!(
        "# What {interface} has carried in {LISTENING:?}. To decode it, give --dbc FILE.\n{}\
         [source.frames]\nkind = \"can\"\ninterface = {}\nrate = \"{}\"\nclass = \"event\"\n{}",
        table(traffic),
        string(interface),
        rate(traffic.values()),
        listing::plain_columns(traffic.values().map(|heard| heard.longest).max().unwrap_or(0))
    )
}

fn messages(mut traffic: Traffic, interface: &str, dbc @ (database, _): (&Database, &str)) -> String {
    let (mut taken, mut known, mut sources) = (HashSet::new(), HashSet::new(), String::new());
    for message in &database.messages {
        let filter = filter(database, message, Addressing::default());
        let ids: Vec<u32> = traffic.keys().copied().filter(|&id| filter.admits(id)).collect();
        if !ids.is_empty() {
            let rate = rate(ids.iter().map(|id| &traffic[id]));
            // A parameter group may come from several senders, each with the cycle of the file.
            let rate = (message.cycle.is_none() || ids.len() > 1).then(|| format!("rate = \"{rate}\"\n"));
            sources += &listing::source(dbc, message, (interface, &rate.unwrap_or_default()), &mut taken);
        }
        known.extend(ids);
    }
    traffic.retain(|id, _| !known.contains(id));
    let others = if traffic.is_empty() { "" } else { "\n# The DBC file lacks these:\n" };
    format!(
        "# The messages that {interface} has carried in {LISTENING:?}.\n{sources}{others}{}",
        table(&traffic)
    )
}
