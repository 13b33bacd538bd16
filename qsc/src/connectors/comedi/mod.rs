//! Fits sources and sinks to their boards. What a board cannot do is a refusal, which rejects the
//! plan; the query goes on as if it could, so that the report is whole.

mod board;
mod code;
mod cost;
mod keys;
mod outputs;
mod scan;
#[cfg(test)]
mod tests;
mod timing;

pub use scan::Scan;

use qsc_comedi::abi::Kind;
use qsc_comedi::{Reference, probe};

use crate::connectors;
use crate::diagnostic::{At, Place, Result, error, list};
use crate::ir::Refusal;
use crate::plan::table::name_of;
use board::Subdevice;
use keys::{Device, Terminal};

pub const KIND: connectors::Kind = connectors::Kind {
    source: Some(keys::SOURCE),
    sink: Some(keys::SINK),
    companion: keys::companion,
    scans: scan::merge,
    check: |query, _| outputs::check_sharing(&query.nodes),
    ..connectors::Kind::new("comedi", include_str!("schema.toml"))
};

/// A terminal, in the board's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    pub subdevice: u32,
    pub kind: Kind,
    pub number: u32,
    /// The number of its range, and the ends of that in millionths.
    pub range: (u32, [i32; 2]),
    pub reference: Reference,
    pub maxdata: u32,
}

/// The subdevice that the plan names, or else the first of one of `kinds`.
fn subdevice<'a>(device: &'a Device, named: Option<&At<u32>>, kinds: &[Kind]) -> Result<&'a Subdevice> {
    let board = &device.board.value;
    let fitting = || board.subdevices.iter().filter(|subdevice| kinds.contains(&subdevice.kind));
    fitting().find(|subdevice| named.is_none_or(|named| named.value == subdevice.index)).ok_or_else(|| {
        let kind = name_of(&Kind::NAMES, kinds[0]);
        let others = fitting().map(|other| other.index.to_string());
        let error = match named {
            Some(At { value, at }) => {
                error!(at, "subdevice {value} of `{}` is no {kind}", board.name)
            }
            None => error!(&device.board.at, "the board `{}` has no {kind}", board.name),
        };
        match others.collect::<Vec<_>>().join(", ") {
            others if others.is_empty() => error.fix("use another board"),
            others => error.fix(format!("those that are: {others}")),
        }
    })
}

/// `at` is the column. Where there is no `subdevice`, or it lacks something, the channel only stands in.
fn channel(
    subdevice: Option<&Subdevice>,
    kind: Kind,
    (terminal, at): (&Terminal, &Place),
    refusals: &mut Vec<Refusal>,
) -> Result<Channel> {
    let reference = terminal.reference.as_ref().map_or(Reference::Ground, |reference| reference.value);
    let (number, range) = (terminal.channel.value, (0, [0, 1_000_000]));
    let mut channel = Channel { subdevice: 0, kind, number, range, reference, maxdata: 1 };
    let analog_key =
        terminal.range.as_ref().map(|range| &range.at).or(terminal.reference.as_ref().map(|key| &key.at));
    if let Some(at) = analog_key.filter(|_| !kind.is_analog()) {
        return Err(error!(at, "this does not apply to a `bool`, which is a digital line").fix("remove it"));
    }
    let Some(subdevice) = subdevice else { return Ok(channel) };
    (channel.subdevice, channel.kind, channel.maxdata) = (subdevice.index, subdevice.kind, subdevice.maxdata);
    let what = format!("the {} subdevice {}", name_of(&Kind::NAMES, subdevice.kind), subdevice.index);
    if number >= subdevice.channels {
        let last = subdevice.channels - 1;
        let error = error!(&terminal.channel.at, "{what} has no channel {number}");
        let figures = (number.into(), Some(last.into()));
        refusals.push(Refusal { diagnostic: error.fix(format!("its channels are 0 to {last}")), figures });
    }
    if !kind.is_analog() {
        return Ok(channel);
    }
    let spelled: Vec<String> = subdevice.ranges.iter().copied().map(probe::spell).collect();
    let possible =
        format!("its ranges are {}", list(&spelled.iter().map(String::as_str).collect::<Vec<_>>()));
    let asked = match (&terminal.range, &subdevice.ranges[..]) {
        (Some(asked), _) => asked.value,
        (None, &[only]) => only,
        (None, _) => {
            return Err(error!(at, "`range` is missing here, and {what} has several").fix(possible));
        }
    };
    let found = subdevice.ranges.iter().position(|&range| range == asked);
    channel.range = (found.unwrap_or(0) as u32, [asked.min, asked.max]);
    if let (None, Some(At { at, .. })) = (found, &terminal.range) {
        refusals.push(error!(at, "{what} has no range {}", probe::spell(asked)).fix(possible).into());
    }
    if !subdevice.references.contains(&reference) {
        let [asked, possible] = [&[reference][..], &subdevice.references]
            .map(|all| list(&all.iter().map(|&one| name_of(&probe::REFERENCES, one)).collect::<Vec<_>>()));
        let at = terminal.reference.as_ref().map_or(at, |key| &key.at);
        let error = error!(at, "{what} has no reference {asked}");
        refusals.push(error.fix(format!("give `reference` one that it has: {possible}")).into());
    }
    Ok(channel)
}
