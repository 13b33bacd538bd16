//! The lines that a sink drives.

use qsc_comedi::abi::Kind;

use super::keys::{Device, Inputs, Outputs};
use super::{Channel, Scan, channel, subdevice};
use crate::connectors::output::Guard;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::ir::{Node, Refusal};
use crate::plan::{Scaling, Type};

#[derive(Clone, Debug)]
pub struct Line {
    pub at: Place,
    pub channel: Channel,
    pub scaling: Scaling,
}

/// In the order of the columns of `input`.
pub fn lines(
    outputs: &Outputs,
    input: &Node,
    refusals: &mut Vec<Refusal>,
) -> Result<(Vec<Line>, Vec<Guard>)> {
    let (mut lines, mut guards) = (Vec::new(), Vec::new());
    for (column, output) in outputs.lines.in_order(input)? {
        let kinds: &[Kind] = match input.schema.0[column].ty {
            Type::Bool => &[Kind::DigitalOutput, Kind::DigitalIo],
            _ => &[Kind::AnalogOutput],
        };
        let (at, wired) = (&output.column.at, &output.wired);
        let subdevice = subdevice(&outputs.device, wired.subdevice.as_ref(), kinds);
        let subdevice = subdevice.map_err(|why| refusals.push(why.into())).ok();
        let channel = channel(subdevice, kinds[0], (&wired.terminal, at), refusals)?;
        let (volts, mut beyond) = (channel.range.1.map(|millionths| f64::from(millionths) / 1e6), Vec::new());
        guards.push(outputs.lines.guard(input, (column, output), volts, &mut beyond)?);
        refusals.extend(beyond.into_iter().filter(|_| subdevice.is_some()));
        lines.push(Line { at: at.clone(), channel, scaling: output.scaling });
    }
    Ok((lines, guards))
}

/// What the channels of one subdevice have in common: a range, or the direction of a port.
fn check_neighbours(device: &Device, (node, channel, at): Use, earlier: &[Use]) -> Result<()> {
    let mut subdevices = device.board.value.subdevices.iter();
    let Some(subdevice) =
        subdevices.find(|candidate| (candidate.index, candidate.kind) == (channel.subdevice, channel.kind))
    else {
        return Ok(());
    };
    let port = subdevice.ports.iter().find(|port| port.contains(&channel.number));
    for (other, neighbour, _) in earlier {
        let (name, number) = (&other.name, neighbour.number);
        if subdevice.one_range && neighbour.range != channel.range {
            let message =
                format!("`{name}` gives channel {number} another range, but these outputs share one");
            return Err(Diagnostic::error(at, message).fix("give all of them the same `range`"));
        }
        if let Some(port) = port.filter(|port| port.contains(&number))
            && node.as_sink().is_some() != other.as_sink().is_some()
        {
            let does = if other.as_sink().is_some() { "drives" } else { "reads" };
            let message = format!(
                "lines {} to {} are all inputs or all outputs, and `{name}` {does} line {number}",
                port.start,
                port.end - 1
            );
            return Err(Diagnostic::error(at, message).fix("wire inputs and outputs to different ports"));
        }
    }
    Ok(())
}

type Use<'a> = (&'a Node, &'a Channel, &'a Place);

/// The device of a node, and the channels that it reads or drives.
fn uses(node: &Node) -> Option<(&Device, Vec<(Channel, Place)>)> {
    let connector = node.connector()?;
    if let Some(scan) = connector.get::<Scan>() {
        Some((&scan.device, scan.channels.iter().map(|&channel| (channel, node.at.clone())).collect()))
    } else if let Some(outputs) = connector.get::<Outputs>() {
        let (lines, _) = lines(outputs, node, &mut Vec::new()).ok()?;
        Some((&outputs.device, lines.into_iter().map(|line| (line.channel, line.at)).collect()))
    } else {
        Some((&connector.get::<Inputs>()?.device, Vec::new()))
    }
}

/// A device is one board, and a line that is driven has no other use.
pub fn check_sharing(nodes: &[Node]) -> Result<()> {
    let (mut devices, mut taken) = (std::collections::HashMap::new(), std::collections::HashMap::new());
    let mut neighbours = std::collections::HashMap::<_, Vec<Use>>::new();
    let all: Vec<_> =
        nodes.iter().filter(|node| node.is_used).filter_map(|node| Some((node, uses(node)?))).collect();
    for &(node, (device, ref uses)) in &all {
        let (first, board) = *devices.entry(&device.path).or_insert((&node.name, &device.board.value));
        if *board != device.board.value {
            let message =
                format!("`{first}` and `{}` describe {} as different boards", node.name, device.path);
            return Err(Diagnostic::error(&device.board.at, message).fix("give both the same `board`"));
        }
        for (channel, at) in uses {
            let key = (&device.path, channel.subdevice, channel.kind as u32, channel.number);
            if let Some(other) = taken.insert(key, node)
                && (node.as_sink().is_some() || other.as_sink().is_some())
            {
                let message = format!(
                    "channel {} of this subdevice is already used by `{}`",
                    channel.number, other.name
                );
                return Err(Diagnostic::error(at, message).fix("an output needs a channel of its own"));
            }
            let earlier = neighbours.entry((key.0, key.1, key.2)).or_default();
            check_neighbours(device, (node, channel, at), earlier)?;
            earlier.push((node, channel, at));
        }
    }
    Ok(())
}
