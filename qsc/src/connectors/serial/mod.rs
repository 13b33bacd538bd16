//! Sources and sinks on a serial port. Each line is a message.

pub mod uart;

use super::prelude::*;
use super::wire::{self, Endpoint, PORT_KEYS, Port, WireSink, WireSource, rate_below};
use super::{link, output};
use crate::diagnostic::Diagnostic;
use crate::plan::DataRate;

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[PORT_KEYS, &["first_line"], link::SOURCE_KEYS, TIMING_KEYS],
        column_keys: link::COLUMN_KEYS,
        parse: |source| WireSource::parse(source, port(source.table)?),
    }),
    sink: Some(SinkSyntax {
        keys: &[PORT_KEYS, &["byte_order"], link::SINK_KEYS, output::KEYS, &["rate"]],
        queue: QUEUE,
        parse: |_, table, _| WireSink::parse(table, port(table)?),
    }),
    keys_with_params: &["device", "measurement"],
    check: check_ports,
    ..Kind::new("serial", include_str!("schema.toml"))
};

fn port(table: &Table) -> Result<Endpoint> {
    Port::parse(table, "115200").map(Endpoint::Port)
}

/// A port has one source and one sink, each of which has a direction of its own.
fn check_ports(query: &mut Query, _: DataRate) -> Result<()> {
    let all: Vec<_> = query.used().filter_map(|(id, node)| Some((id, node, wire::port_of(node)?))).collect();
    let (mut refusals, mut warnings) = (Vec::new(), Vec::new());
    for (index, &(id, node, port)) in all.iter().enumerate() {
        let device = &port.device;
        for (_, other, theirs) in
            all[..index].iter().filter(|(.., theirs)| theirs.device.value == device.value)
        {
            match (other.as_sink().is_some(), node.as_sink().is_some()) {
                (false, false) => Err(error!(&device.at, "two sources read {}", device.value)
                    .fix("give one source all the columns, and let streams choose among them")),
                (true, true) => Err(error!(&device.at, "two sinks write {}", device.value)
                    .fix("join their streams or unite them, and give the result one sink")),
                _ => port.check_alike(theirs, &other.name),
            }?;
        }
        let Load { rate, bytes: [least, usual], is_certain } = load(query, node);
        let carried = |baud, bytes: u64| 1.0 / (port.byte_seconds(baud) * bytes as f64);
        let (baud, hertz) = (port.baud.value, rate.hertz());
        let is_refused = is_certain && hertz > carried(baud, least);
        if hertz <= carried(baud, usual) {
            continue;
        }
        let (most, name) = (rate_below(carried(baud, usual)), &node.name);
        let rows =
            if least == usual { format!("{least} bytes") } else { format!("{least} to {usual} bytes") };
        let message = format!("`{name}` has up to {rate}, but {baud} baud carry {most}");
        let at =
            node.as_source().and_then(|source| source.rate.as_ref()).map_or(&port.baud.at, |rate| &rate.at);
        let found =
            if is_refused { Diagnostic::error(at, message) } else { Diagnostic::warning(at, message) };
        let sink = node.connector().and_then(|connector| connector.get::<WireSink>());
        let found = found.note(format!("a row takes {rows}")).fix(match sink {
            None => format!("lower it to rate = \"{most}\""),
            Some(WireSink { outputs: Some(_), .. }) => {
                format!("give the sink rate = \"{most}\", so that it sends the latest row")
            }
            Some(_) => "send a slower stream, or fewer columns".into(),
        });
        let found =
            port.faster(|baud| hertz <= carried(baud, usual)).into_iter().fold(found, Diagnostic::fix);
        match is_refused {
            true => refusals
                .push((id, Refusal { diagnostic: found, figures: (hertz, Some(carried(baud, usual))) })),
            false => warnings.push(found),
        }
    }
    query.refusals.extend(refusals);
    query.warnings.extend(warnings);
    Ok(())
}

/// What a source or sink puts on its port.
struct Load {
    rate: Rate,
    /// Of a row: the least, and what it takes with all the digits of its numbers.
    bytes: [u64; 2],
    /// Otherwise its stream may have far fewer rows than its rate allows, as an alarm has.
    is_certain: bool,
}

fn load(query: &Query, node: &Node) -> Load {
    let connector = node.connector().expect("it has a port");
    if let Some(sink) = connector.get::<WireSink>() {
        let input = &query.nodes[node.inputs[0]];
        let is_certain = sink.outputs.is_some() || input.as_source().is_some() || query.is_clocked(input);
        return Load { rate: sink.pacing.rate(node), bytes: sink.encoding.row_bytes(node), is_certain };
    }
    let source = connector.get::<WireSource>().expect("it has a port");
    Load { rate: node.rate, bytes: [source.decoding.shortest_line(node); 2], is_certain: true }
}
