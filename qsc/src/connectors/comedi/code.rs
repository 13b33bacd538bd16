//! Scans, sources and sinks as connectors: what each declares, and its constants in the generated crate.

use qsc_comedi::Trigger;

use super::keys::{Device, Inputs, Outputs};
use super::outputs::{Line, lines};
use super::{Channel, Scan, cost};
use crate::connectors::board::emit_share;
use crate::connectors::prelude::*;

fn needs(device: &Device) -> Needs {
    let board = Access::Device { path: device.path.clone(), class: "comedi" };
    Needs::no_thread("comedi", vec![board, Access::Group("iocard")])
}

fn board(device: &Device) -> TokenStream {
    let (device, driver, name) = (&device.path, &device.board.value.driver, &device.board.value.name);
    quote!(comedi::Board { device: #device, driver: #driver, name: #name })
}

fn channel(channel: &Channel) -> TokenStream {
    let [kind, reference] =
        [format!("{:?}", channel.kind), format!("{:?}", channel.reference)].map(|name| ident(&name));
    let [subdevice, index, range, maxdata] =
        [channel.subdevice, channel.number, channel.range.0, channel.maxdata].map(number);
    let [low, high] = channel.range.1.map(number);
    if !channel.kind.is_analog() {
        return quote!(comedi::Channel::digital(#subdevice, comedi::Kind::#kind, #index));
    }
    quote! {
        comedi::Channel {
            subdevice: #subdevice,
            kind: comedi::Kind::#kind,
            number: #index,
            range: (#range, [#low, #high]),
            reference: comedi::Reference::#reference,
            maxdata: #maxdata,
        }
    }
}

fn trigger(trigger: Trigger) -> TokenStream {
    match trigger {
        Trigger::Timer(period) => {
            let period = number(period);
            quote!(comedi::Trigger::Timer(#period))
        }
        Trigger::Follow => quote!(comedi::Trigger::Follow),
        Trigger::Now => quote!(comedi::Trigger::Now),
    }
}

/// Has all boards opened together, since their lines depend on each other.
fn open_boards(wiring: &mut Wiring) {
    if wiring.connections.preludes.contains_key("comedi") {
        return;
    }
    let (mut scans, mut sinks) = (Vec::new(), Vec::new());
    for (id, step) in wiring.circuit.steps.iter().enumerate() {
        let Some(connector) = step.connector(wiring.query) else { continue };
        let (settings, index) = (wiring.settings_of(id), wiring.number_of(step.node));
        scans.extend(connector.is::<Scan>().then(|| quote!((#index, &#settings))));
        sinks.extend(connector.is::<Outputs>().then(|| quote!((#index, &#settings))));
    }
    let prelude = quote!(let boards = comedi::Boards::open(run, &[#(#scans),*], &[#(#sinks),*])?;);
    wiring.connections.preludes.insert("comedi", prelude);
}

impl Connector for Scan {
    fn timing(&self, _: &Node) -> IoTiming {
        cost::of_scan(self)
    }

    fn needs(&self) -> Needs {
        needs(&self.device)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let stream = optional(self.stream.as_ref().map(|stream| {
            let stall = stream.buffer.as_ref().map_or(Span::ZERO, |buffer| buffer.value);
            let scans = wiring.envelopes[wiring.id].within(stall + wiring.delay.finite().unwrap_or_default());
            let buffer = Bytes(stream.sample_bytes * self.channels.len() as u64).times(slots(scans)).min(Bytes(1 << 31));
            let [subdevice, sample, buffer] = [stream.command.subdevice.into(), stream.sample_bytes, buffer.0].map(number);
            let [begin, convert] = [stream.command.scan, stream.command.convert].map(trigger);
let [skew, wait] = [stream.skew, stream.wait].map(span);
            let (wakes, overwrites, slips) = (stream.command.wakes_each_scan, stream.overwrites, stream.slips);
            quote! {
                comedi::Stream {
                    command: comedi::Command { subdevice: #subdevice, scan: #begin, convert: #convert, wakes_each_scan: #wakes },
                    sample_bytes: #sample,
                    buffer_bytes: #buffer,
                    skew: #skew,
                    wait: #wait,
                    overwrites: #overwrites,
                    slips: #slips,
                }
            }
        }));
        let (rate, key, board) = (wiring.node().rate, wiring.key, board(&self.device));
        let channels = self.channels.iter().map(channel);
        let (grid, clock) = (grid(rate, Span::ZERO), optional(wiring.device_clock()));
        let settling = span(self.settling);
        let value = quote! {
            comedi::Scan { key: #key, board: #board, channels: &[#(#channels),*], grid: #grid, clock: #clock, settling: #settling, stream: #stream }
        };
        let about = format!(
            "Scans {} at {rate}. Periods are in nanoseconds, and ranges in millionths.",
            self.device.path
        );
        wiring.settings(&about, quote!(comedi::Scan), value);
        open_boards(wiring);
        let (index, writer) = (wiring.index(), &wiring.writer);
        quote!(boards.scan(run, #index, #writer)?)
    }
}

impl Connector for Inputs {
    /// Its scan makes the calls.
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        needs(&self.device)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let scan = wiring.number_of(wiring.node().inputs[0]);
        let settings = emit_share(wiring, quote!(comedi::Source), scan);
        let (arguments, reader) = (wiring.arguments(), &wiring.reader);
        quote!(boards.source(#arguments, &#settings, #reader)?)
    }
}

impl Connector for Outputs {
    fn timing(&self, _: &Node) -> IoTiming {
        cost::of_outputs(&self.device, self.lines.all.len())
    }

    fn needs(&self) -> Needs {
        needs(&self.device)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let line = |line: &Line| {
            let [scale, offset] = [line.scaling.scale, line.scaling.offset].map(|value| float(value, ""));
            let channel = channel(&line.channel);
            quote!(comedi::Line { channel: #channel, scale: #scale, offset: #offset })
        };
        let (lines, guards) = lines(self, wiring.node(), &mut Vec::new()).expect("the sink has been checked");
        let (board, lines) = (board(&self.device), lines.iter().map(line));
        let guards = self.lines.emit(wiring, &guards, Span::ZERO);
        let value = quote!(comedi::Outputs { board: #board, lines: &[#(#lines),*], guards: #guards });
        wiring.settings(&format!("What `{}` drives.", wiring.node().name), quote!(comedi::Outputs), value);
        open_boards(wiring);
        let arguments = wiring.arguments();
        quote!(boards.sink(#arguments))
    }
}

impl SinkConnector for Outputs {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let mut refusals = Vec::new();
        let (_, guards) = lines(self, &query.nodes[node.inputs[0]], &mut refusals)?;
        node.beat = self.lines.beat(node, &guards);
        query.refusals.extend(refusals.into_iter().map(|refusal| (query.nodes.len(), refusal)));
        Ok(())
    }
}
