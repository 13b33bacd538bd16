//! A sink: a frame of one message for each row, with the columns in its signals.

use qsc_formats::can::{Filter, Frame};

use super::bus::Traffic;
use super::dbc::{Encoding, Message, Signal};
use super::decode::{self, hex};
use super::encode::{self, Blank};
use super::lookup::{self, Addressing, Found};
use crate::connectors::output::{self, Guard, Outputs};
use crate::connectors::prelude::*;

pub const SYNTAX: SinkSyntax = SinkSyntax { keys: &[lookup::KEYS, output::KEYS], queue: QUEUE, parse };

/// The nanoseconds to hand a frame to the kernel, and to encode a signal.
const SEND: f64 = 15_000.0;
const ENCODING: f64 = 50.0;
/// What DBC files of J1939 have in the place of a sender's address.
const NO_ADDRESS: u32 = 0xfe;

#[derive(Debug)]
pub struct CanSink {
    pub traffic: Traffic,
    message: Message,
    /// With the flags of SocketCAN.
    id: u32,
    /// Each is wired to the signal of this name, whose number is the one in `signals`.
    outputs: Outputs<Name>,
    signals: Vec<usize>,
    blank: Vec<u8>,
    /// Each multiplexor that its signals depend on, with the value that it gives that.
    pub pages: Vec<(usize, u64)>,
}

fn parse(_: &Name, table: &Table, companions: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let outputs = Outputs::parse(table, (&["signal"], "{ Speed = { safe = 0 } }"), |column, value| {
        column.located("signal", Value::filled_text)?.map_or_else(|| value.name(), Ok)
    })?;
    let found = Found::of(table, companions)?;
    let signals = outputs.all.iter().map(|output| found.signal(&output.wired)).collect::<Result<Vec<_>>>()?;
    let (message, addressing) = (&found.message, Addressing::parse(table, &found.message)?);
    if message.is_j1939 && message.id & 0xff == NO_ADDRESS {
        table.require("source_address", "0x80, since the DBC gives this message no sender")?;
    }
    let id = addressing.id(message);
    let filter =
        if message.is_extended { Filter::extended(id, Frame::ID_BITS) } else { Filter::standard(id) };
    let traffic = Traffic::parse(table, &found, filter)?;
    let mut blank = Blank::new(message, addressing.applies_to(message));
    for (output, &signal) in outputs.all.iter().zip(&signals) {
        blank.reserve(signal, &output.wired.at)?;
    }
    let (pages, blank) = (blank.pages(), blank.finish(traffic.shape.bytes as usize));
    Ok(Arc::new(CanSink { traffic, id: filter.id, outputs, signals, blank, pages, message: found.message }))
}

/// The values of the raw ones that are nearest within `limits`, so that no rounding goes beyond those.
fn on_steps(signal: &Signal, limits: [f64; 2]) -> Option<[f64; 2]> {
    if signal.encoding == Encoding::Float {
        return Some(limits);
    }
    let ([low, high], [least, most]) = (signal.raw_ends(limits), signal.raw_range().map(|raw| raw as f64));
    let [low, high] = [(low - 1e-6).ceil().max(least), (high + 1e-6).floor().min(most)];
    let [one, other] = [low, high].map(|raw| signal.value(raw));
    // A limit that is on a step stays as it is written.
    let kept =
        |end: f64, limit: f64| if (end - limit).abs() <= 1e-6 * signal.scale.abs() { limit } else { end };
    (low <= high).then(|| [kept(one.min(other), limits[0]), kept(one.max(other), limits[1])])
}

/// The least and the greatest value that its bits can have.
fn ends(signal: &Signal) -> [f64; 2] {
    let raws = match signal.encoding {
        Encoding::Float if signal.bits == 32 => [f32::MIN, f32::MAX].map(f64::from),
        Encoding::Float => return [f64::MIN, f64::MAX],
        _ => signal.raw_range().map(|raw| raw as f64),
    };
    raws.map(|raw| signal.value(raw).clamp(f64::MIN, f64::MAX))
}

impl CanSink {
    /// Each output's guard and signal, in the order of the columns of `input`. A safe value may lie outside the
    /// DBC's range, as J1939's "not available" does.
    fn guards(&self, input: &Node, refusals: &mut Vec<Refusal>) -> Result<Vec<(Guard, &Signal)>> {
        let guard = |(column, output): (usize, &output::Output<Name>)| {
            let index = self.outputs.all.iter().position(|other| other.column.value == output.column.value);
            let signal = &self.message.signals[self.signals[index.unwrap_or(0)]];
            let guard = self.outputs.guard(input, (column, output), ends(signal), refusals)?;
            let limits = match &output.limits {
                Some(At { value, at }) => on_steps(signal, *value).ok_or_else(|| {
                    error!(at, "no value of `{}` lies within these limits", signal.name)
                        .fix(format!("widen them; its values are {} apart", signal.scale.abs()))
                })?,
                None => signal.range.and_then(|range| on_steps(signal, range)).unwrap_or(guard.limits),
            };
            Ok((Guard { limits, ..guard }, signal))
        };
        self.outputs.in_order(input)?.into_iter().map(guard).collect()
    }
}

impl Connector for CanSink {
    /// Its step sends, so that its delay ends at the socket. A turn may also send the safe values.
    fn timing(&self, _: &Node) -> IoTiming {
        let frame = SEND + ENCODING * self.signals.len() as f64;
        IoTiming { cost: Linear { fixed: frame, per_input: frame, ..Linear::ZERO }, ..IoTiming::NO_CALLS }
    }

    fn needs(&self) -> Needs {
        Needs::io_thread("can", vec![Access::Can])
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, message, interface) = (wiring.node(), &self.message, &self.traffic.interface.value);
        let guards = self.guards(node, &mut Vec::new()).expect("they have been checked");
        let (guards, signals): (Vec<_>, Vec<_>) = guards.into_iter().unzip();
        let (encode, body) = (wiring.names.local(wiring.id, "encode"), encode::body(&signals));
        let about =
            doc(format!("Puts the values of `{}` into the signals of `{}`.", node.name, message.name));
        let function = quote!(#about #[inline] pub fn #encode(values: &[f64], frame: &mut qsc_formats::can::Frame) { #body });
        wiring.connections.items.push(function);
        let (id, flag) = (
            hex(self.id & Frame::ID_BITS),
            message.is_extended.then(|| quote!(| qsc_formats::can::Frame::EXTENDED)),
        );
        let framing = ident(match (message.is_fd, message.switches_bitrate) {
            (false, _) => "Classic",
            (true, false) => "Fd",
            (true, true) => "SwitchedFd",
        });
        let (blank, guards) =
            (self.blank.iter().copied().map(hex), self.outputs.emit(wiring, &guards, Span::ZERO));
        let layout = key_list(signals.iter().map(|signal| decode::key(message, signal)));
        let value = quote! {
            can::Sink {
                interface: #interface,
                id: #id #flag,
                framing: can::Framing::#framing,
                blank: &[#(#blank),*],
                layout: #layout,
                guards: #guards
            }
        };
        let settings = wiring.settings(&format!("What `{}` sends.", node.name), quote!(can::Sink), value);
        let arguments = wiring.arguments();
        quote!(#settings.open(#arguments, connectors::#encode)?)
    }
}

impl SinkConnector for CanSink {
    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let (id, mut refusals) = (query.nodes.len(), Vec::new());
        let guards = self.guards(&query.nodes[node.inputs[0]], &mut refusals)?;
        query.refusals.extend(refusals.into_iter().map(|refusal| (id, refusal)));
        node.beat = self.outputs.beat(node, &guards.into_iter().map(|(guard, _)| guard).collect::<Vec<_>>());
        Ok(())
    }

    fn takes_blocks(&self) -> bool {
        false
    }
}
