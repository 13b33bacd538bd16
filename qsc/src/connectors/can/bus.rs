//! Admits the frames of a plan against the bit rate of their bus.

use std::collections::BTreeMap;

use qsc_formats::can::Filter;

use super::lookup::Found;
use super::sink::CanSink;
use super::source::CanSource;
use crate::connectors::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::plan::DataRate;
use crate::units::{hertz, significant};

/// The highest bit rates of a bus and of its data, and the lowest that is usual.
const FASTEST: [u64; 2] = [1_000_000, 8_000_000];
const SLOW: u64 = 125_000;

/// What a source or sink has on a bus.
#[derive(Debug)]
pub struct Traffic {
    pub interface: At<String>,
    filter: Filter,
    pub shape: Shape,
    /// Of the bus, and of the data of CAN FD: as the plan says, and as the DBC does.
    stated: [Option<At<u64>>; 2],
    listed: [Option<u64>; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub bytes: u64,
    pub is_extended: bool,
    pub is_fd: bool,
    pub switches_bitrate: bool,
}

impl Shape {
    /// The bits of a frame and of the pause after it, at the rate of the bus and at that of the data: the most that
    /// stuffing can make them, or else the fewest. The classic figures are those of Davis, Burns, Bril and Lukkien (2007).
    pub fn bits(self, is_stuffed: bool) -> [u64; 2] {
        let (data, stuffing) = (8 * self.bytes, |bits: u64| if is_stuffed { bits / 4 } else { 0 });
        if !self.is_fd {
            let stuffed = data + if self.is_extended { 54 } else { 34 };
            return [stuffed + stuffing(stuffed - 1) + 13, 0];
        }
        // Up to the switch; and after the length code, the count of stuff bits and the checksum, with their fixed ones.
        let (head, check) = (if self.is_extended { 36 } else { 17 }, if self.bytes > 16 { 32 } else { 27 });
        let (slow, fast) = (head + stuffing(head - 1) + 13, 5 + data + stuffing(8 + data) + check);
        if self.switches_bitrate { [slow, fast] } else { [slow + fast, 0] }
    }
}

pub fn is_interface(name: &str) -> bool {
    (1..16).contains(&name.len()) && !name.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control())
}

/// The length of the shortest frame that has so many bytes.
fn padded(bytes: u64) -> u64 {
    if bytes <= 8 {
        bytes
    } else {
        [12, 16, 20, 24, 32, 48].into_iter().find(|&length| length >= bytes).unwrap_or(64)
    }
}

impl Traffic {
    pub fn parse(table: &Table, Found { database, message, .. }: &Found, filter: Filter) -> Result<Self> {
        let value = table.require("interface", "\"can0\"")?;
        let interface = At { value: value.text()?.to_owned(), at: value.at.clone() };
        if !is_interface(&interface.value) && !interface.value.contains('{') {
            return Err(value
                .expected("the name of a network interface")
                .fix("write one that `ip link` lists, such as \"can0\""));
        }
        let bitrate = table.located("bitrate", |value| value.count(1000..=FASTEST[0]))?;
        let data_bitrate = table.located("data_bitrate", |value| value.count(1000..=20_000_000))?;
        let (is_extended, is_fd, switches_bitrate) =
            (message.is_extended, message.is_fd, message.switches_bitrate);
        let shape = Shape { bytes: padded(message.length), is_extended, is_fd, switches_bitrate };
        Ok(Self {
            interface,
            filter,
            shape,
            stated: [bitrate, data_bitrate],
            listed: [database.bitrate, database.data_bitrate],
        })
    }

    fn of(node: &Node) -> Option<&Self> {
        let connector = node.connector()?;
        connector
            .get::<CanSink>()
            .map(|sink| &sink.traffic)
            .or_else(|| connector.get::<CanSource>()?.traffic())
    }
}

type User<'a> = (NodeId, &'a Node, &'a Traffic);

/// The bit rate of the bus, or with `phase` 1 that of its data. The plan's word counts before that of a DBC.
fn bitrate(users: &[User], phase: usize) -> Result<Option<u64>> {
    let mut stated =
        users.iter().filter_map(|(_, node, traffic)| Some((node, traffic.stated[phase].as_ref()?)));
    let Some((first, At { value: bits, .. })) = stated.next() else {
        return Ok(users.iter().filter_map(|(.., traffic)| traffic.listed[phase]).min());
    };
    stated.find(|(_, other)| other.value != *bits).map_or(Ok(Some(*bits)), |(_, other)| {
        Err(error!(&other.at, "`{}` gives this bus {bits} bit/s", first.name)
            .fix("give the rate once, or the same to all"))
    })
}

/// The share of the bus that each takes. What is sent is stuffed as much as it can be. What is only received is
/// counted as short as it can be, once for each message, so that no bus that exists is rejected.
fn shares(users: &[User], bitrates: [u64; 2]) -> Vec<f64> {
    let share = |(index, &(_, node, traffic)): (usize, &User)| {
        let is_sent = node.as_sink().is_some();
        let covers = |(other, &(_, their_node, theirs)): (usize, &User)| {
            let is_same = traffic.filter.admits(theirs.filter.id) || theirs.filter.admits(traffic.filter.id);
            let rank = |node: &Node, index| (node.as_sink().is_some(), node.rate.hertz(), index);
            is_same && rank(their_node, other) > rank(node, index)
        };
        let [slow, fast] = traffic.shape.bits(is_sent).map(|bits| bits as f64);
        let is_counted = is_sent || !users.iter().enumerate().any(covers);
        f64::from(is_counted) * node.rate.hertz() * (slow / bitrates[0] as f64 + fast / bitrates[1] as f64)
    };
    users.iter().enumerate().map(share).collect()
}

fn check_bus(
    users: &[User],
    refusals: &mut Vec<(NodeId, Refusal)>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let (known, data) = (bitrate(users, 0)?, bitrate(users, 1)?);
    let bitrates = [known.unwrap_or(FASTEST[0]), data.or(known).unwrap_or(FASTEST[1])];
    let parts = shares(users, bitrates);
    let (load, percent) = (parts.iter().sum::<f64>(), |share: f64| significant(100.0 * share, 3));
    let largest = (0..users.len()).max_by(|&a, &b| parts[a].total_cmp(&parts[b])).unwrap_or(0);
    let (id, node, Traffic { interface, .. }) = users[largest];
    if load > 1.0 {
        let (name, limit) =
            (&node.name, known.map_or("the most that CAN has".into(), |_| format!("on {}", interface.value)));
        let mut error = error!(
            &interface.at,
            "the plan's frames take {} % of {} bit/s, {limit}",
            percent(load),
            bitrates[0]
        );
        for ((_, node, _), &part) in users.iter().zip(&parts).filter(|(_, part)| **part > 0.0).take(12) {
            let each = Span::of_seconds(part / node.rate.hertz());
            error = error.note(format!(
                "`{}` takes {} %: {each} for a frame, at {}",
                node.name,
                percent(part),
                node.rate
            ));
        }
        let possible = Some(node.rate.hertz() * (1.0 - (load - parts[largest])) / parts[largest])
            .filter(|&rate| rate > 0.0);
        let fix = possible.map_or("lower their rates".into(), |rate| {
            format!("keep `{name}` below {}", hertz(rate * 0.995))
        });
        let further = if known.is_some() {
            "or raise the bit rate of the bus"
        } else {
            "or spread them over several buses"
        };
        refusals.push((
            id,
            Refusal {
                diagnostic: error.fix(format!("{fix}, {further}")),
                figures: (node.rate.hertz(), possible),
            },
        ));
    } else if let Some((_, _, sent)) =
        users.iter().find(|(_, node, _)| node.as_sink().is_some() && known.is_none())
        && shares(users, [SLOW, data.unwrap_or(SLOW)]).iter().sum::<f64>() > 1.0
    {
        let message = format!(
            "nothing says how fast {} is, and at {SLOW} bit/s the plan's frames would not fit",
            interface.value
        );
        warnings.push(
            Diagnostic::warning(&sent.interface.at, message)
                .fix("give its bit rate, as in bitrate = 500_000"),
        );
    }
    Ok(())
}

/// Each of two sinks would undo the signals of the other, unless they send different pages.
fn check_senders(users: &[User]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for (_, node, traffic) in users {
        let Some(sink) = node.connector().and_then(|connector| connector.get::<CanSink>()) else { continue };
        if let Some(other) = seen.insert((traffic.filter.id, &sink.pages), &node.name) {
            return Err(error!(
                &node.at,
                "`{other}` sends this message on {} already", traffic.interface.value
            )
            .fix("join their streams, and give one sink all the columns"));
        }
    }
    Ok(())
}

pub fn check_loads(Query { nodes, refusals, warnings, .. }: &mut Query, _: DataRate) -> Result<()> {
    let mut buses = BTreeMap::<&str, Vec<User>>::new();
    for (id, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_used) {
        if let Some(traffic) = Traffic::of(node) {
            buses.entry(&traffic.interface.value).or_default().push((id, node, traffic));
        }
    }
    buses
        .values()
        .try_for_each(|users| check_senders(users).and_then(|()| check_bus(users, refusals, warnings)))
}
