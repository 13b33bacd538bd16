//! What connectors on a stream of bytes share: a serial port or a TCP server, and sources and sinks of messages on one.

use super::link::{Decoding, Encoding};
use super::output::{Guard, Outputs};
use super::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::units::{hertz, significant};

pub const PORT_KEYS: &[&str] = &["device", "baud", "data_bits", "parity", "stop_bits"];

/// The thread that writes a wire looks for rows every 5 ms, and is assumed to run within the rest.
pub const WRITING: Span = Span::millis(20);
/// The rates that a rejection may propose.
pub const BAUDS: [u64; 10] = [2400, 4800, 9600, 19_200, 38_400, 57_600, 115_200, 230_400, 460_800, 921_600];

#[derive(Clone, Debug)]
pub struct Port {
    pub device: At<String>,
    pub baud: At<u64>,
    pub data_bits: u64,
    /// The variant in the runtime.
    parity: &'static str,
    stop_bits: u64,
}

impl Port {
    /// `baud` is a usual rate.
    pub fn parse(table: &Table, baud: &str) -> Result<Self> {
        let (device, baud) = (table.require("device", "\"/dev/ttyUSB0\"")?, table.require("baud", baud)?);
        let parities = [("none", "None"), ("even", "Even"), ("odd", "Odd")];
        Ok(Self {
            device: At { value: device.path()?, at: device.at.clone() },
            baud: At { value: baud.count(50..=100_000_000)?, at: baud.at.clone() },
            data_bits: table.optional("data_bits", |value| value.count(7..=8))?.unwrap_or(8),
            parity: table.choice("parity", &parities)?.unwrap_or("None"),
            stop_bits: table.optional("stop_bits", |value| value.count(1..=2))?.unwrap_or(1),
        })
    }

    /// With its start bit, at `baud`.
    pub fn byte_seconds(&self, baud: u64) -> f64 {
        (1 + self.data_bits + u64::from(self.parity != "None") + self.stop_bits) as f64 / baud as f64
    }

    /// The least usual rate that is higher than its own and `is_enough`, as advice.
    pub fn faster(&self, is_enough: impl Fn(u64) -> bool) -> Option<String> {
        let baud = BAUDS.into_iter().find(|&baud| baud > self.baud.value && is_enough(baud))?;
        Some(format!("or use baud = {baud}, in the plan and on all that is on the line"))
    }

    /// Refuses other settings than those that `other` has for the same port.
    pub fn check_alike(&self, other: &Self, name: &str) -> Result<()> {
        let settings = |port: &Self| (port.baud.value, port.data_bits, port.parity, port.stop_bits);
        if settings(self) == settings(other) {
            return Ok(());
        }
        Err(error!(&self.baud.at, "`{name}` has other settings for {}", self.device.value)
            .fix("give both the same `baud`, `data_bits`, `parity` and `stop_bits`"))
    }
}

#[derive(Clone, Debug)]
pub enum Endpoint {
    Port(Port),
    /// With the port of its protocol, if that has one.
    Server(String, Option<u16>),
}

impl Endpoint {
    pub fn port(&self) -> Option<&Port> {
        if let Self::Port(port) = self { Some(port) } else { None }
    }

    /// Its kind, which is also its module in the runtime.
    fn kind(&self) -> &'static str {
        if self.port().is_some() { "serial" } else { "tcp" }
    }

    /// `protocol` is the feature of a connector that is not that of the endpoint.
    pub fn needs(&self, protocol: Option<&'static str>) -> Needs {
        let mut access = vec![Access::Network];
        if let Some(Port { device: At { value: path, .. }, .. }) = self.port() {
            access = vec![Access::Device { path: path.clone(), class: "tty?*" }, Access::Group("dialout")];
            // An adapter that is plugged in again may get another number.
            for (class, module) in [("ttyACM", "cdc_acm"), ("ttyUSB", "usbserial")] {
                if path.contains(class) || !path.starts_with("/dev/tty") {
                    access.push(Access::Driver { class, module });
                }
            }
        }
        let features = protocol.into_iter().chain([self.kind()]).collect();
        Needs { features, ..Needs::io_thread("", access) }
    }

    /// A reference to it in the runtime. A port `marks_errors` for a protocol that has no check of its own.
    pub fn emit(&self, marks_errors: bool) -> TokenStream {
        match self {
            Self::Port(port) => {
                let (device, parity) = (&port.device.value, ident(port.parity));
                let [baud, data_bits, stop_bits] =
                    [port.baud.value, port.data_bits, port.stop_bits].map(number);
                quote! {
                    &qsc_host::connectors::serial::Port {
                        device: #device,
                        baud: #baud,
                        data_bits: #data_bits,
                        parity: qsc_host::connectors::serial::Parity::#parity,
                        stop_bits: #stop_bits,
                        marks_errors: #marks_errors,
                    }
                }
            }
            Self::Server(address, port) => {
                let port = optional(port.map(number));
                quote!(&qsc_host::connectors::tcp::Server { address: #address, usual_port: #port })
            }
        }
    }
}

/// The `rate` of a sink: the most rows that it sends to its outputs.
#[derive(Debug)]
pub struct Pacing(pub Option<At<Rate>>);

impl Pacing {
    pub fn parse(table: &Table) -> Result<Self> {
        table.located("rate", Value::rate).map(Self)
    }

    /// What the sink `node` sends at most.
    pub fn rate(&self, node: &Node) -> Rate {
        self.0.as_ref().map_or(node.rate, |most| most.value.min(node.rate))
    }

    /// The runtime's `Pacing`.
    pub fn emit(&self, node: &Node) -> TokenStream {
        let queue = node.as_sink().expect("it is a sink").queue;
        let interval = if self.rate(node) < node.rate { self.rate(node).period() } else { Span::ZERO };
        let [queue, interval] = [queue, interval].map(span);
        quote!(qsc_host::wire::Pacing { queue: #queue, interval: #interval })
    }
}

/// A rate that is a little below `hertz`, as a plan writes it.
pub fn rate_below(most: f64) -> String {
    let step = 10_f64.powi(most.log10().floor() as i32 - 1);
    hertz((most / step).floor() * step)
}

#[derive(Debug)]
pub struct WireSource {
    pub endpoint: Endpoint,
    /// If the plan says.
    keeps_first_line: Option<bool>,
    /// The length of a binary record.
    record: Option<u64>,
    pub decoding: Decoding,
}

impl WireSource {
    pub fn parse(source: &SourceTable, endpoint: Endpoint) -> Result<Reading> {
        // On a port, nothing would show where a binary record begins.
        let text_only = endpoint.port().map(|_| "a serial line");
        Decoding::source(source, &format!("{} ", endpoint.kind()), text_only, |decoding| {
            let (table, record) = (source.table, decoding.record_bytes(source));
            if let Some(bytes) = record {
                table.refuse(&["first_line"], "binary records")?;
                if bytes > 65_535 {
                    return Err(error!(&table.at, "a record of these columns has more than 65,535 bytes")
                        .fix("give it fewer columns"));
                }
            }
            let keeps_first_line = table.choice("first_line", &[("skip", false), ("keep", true)])?;
            Ok(Self { endpoint, keeps_first_line, record, decoding })
        })
    }
}

impl Connector for WireSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        self.endpoint.needs(None)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (module, endpoint) = (ident(self.endpoint.kind()), self.endpoint.emit(true));
        let framing = match self.record.map(number) {
            Some(bytes) => quote!(Records(#bytes)),
            None if self.keeps_first_line == Some(true) => quote!(WholeLines),
            None if self.keeps_first_line.is_none() && self.endpoint.port().is_none() => {
                quote!(LinesAfterPause)
            }
            None => quote!(Lines),
        };
        let fields = quote!(endpoint: #endpoint, framing: #module::Framing::#framing);
        let about = format!("What `{}` reads.", wiring.node().name);
        self.decoding.emit(wiring, &about, quote!(#module::Source), fields)
    }
}

#[derive(Debug)]
pub struct WireSink {
    pub endpoint: Endpoint,
    pub encoding: Encoding,
    /// `None` if it only sends messages.
    pub outputs: Option<Outputs<()>>,
    pub pacing: Pacing,
    /// Why a microcontroller cannot have it.
    pub objection_on_a_chip: Option<Diagnostic>,
}

impl WireSink {
    pub fn parse(table: &Table, endpoint: Endpoint) -> Result<Arc<dyn SinkConnector>> {
        let outputs = match table.get("columns") {
            Some(_) => {
                Some(Outputs::parse(table, (&[], "{ speed = { limits = [0, 100], safe = 0 } }"), |_, _| {
                    Ok(())
                })?)
            }
            None => table
                .refuse(&["timeout", "constant_delay", "rate"], "a sink without `columns`")
                .map(|()| None)?,
        };
        Ok(Arc::new(Self {
            endpoint,
            encoding: Encoding::parse(table, None)?,
            outputs,
            pacing: Pacing::parse(table)?,
            objection_on_a_chip: super::uart::objection(table),
        }))
    }

    /// An output keeps the type of its column.
    fn guards(outputs: &Outputs<()>, input: &Node, refusals: &mut Vec<Refusal>) -> Result<Vec<Guard>> {
        let mut guards = Vec::new();
        for (column, output) in outputs.in_order(input)? {
            let ty = input.schema.0[column].ty;
            let figures =
                output.limits.iter().flat_map(|limits| limits.value.map(|limit| (limit, &limits.at)));
            let mut figures = figures.chain([(output.safe.value, &output.safe.at)]);
            if let Some((figure, at)) = figures.find(|(figure, _)| ty.is_integer() && figure.fract() != 0.0) {
                return Err(error!(
                    at,
                    "`{}` is an {ty}, and cannot be {}",
                    output.column.value,
                    significant(figure, 6)
                )
                .fix("write a whole number"));
            }
            let range = match ty {
                Type::Bool => [0.0, 1.0],
                Type::F32 => [f32::MIN, f32::MAX].map(f64::from),
                Type::I16 => [i16::MIN, i16::MAX].map(f64::from),
                Type::I32 => [i32::MIN, i32::MAX].map(f64::from),
                Type::I64 => [i64::MIN as f64, i64::MAX as f64],
                _ => [f64::MIN, f64::MAX],
            };
            guards.push(outputs.guard(input, (column, output), range, refusals)?);
        }
        Ok(guards)
    }
}

impl Connector for WireSink {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        self.endpoint.needs(None)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let guards = optional(self.outputs.as_ref().map(|outputs| {
            let guards =
                Self::guards(outputs, wiring.node(), &mut Vec::new()).expect("the sink has been checked");
            outputs.emit(wiring, &guards, WRITING)
        }));
        let (module, endpoint) = (ident(self.endpoint.kind()), self.endpoint.emit(true));
        let (pacing, format) = (self.pacing.emit(wiring.node()), self.encoding.name());
        let fields = quote!(endpoint: #endpoint, pacing: #pacing, guards: #guards, format: #format);
        let about = format!("Where `{}` sends.", wiring.node().name);
        self.encoding.emit(wiring, &about, quote!(#module::Sink), fields)
    }
}

impl SinkConnector for WireSink {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let (input, mut refusals) = (&query.nodes[node.inputs[0]], Vec::new());
        self.encoding.check(input)?;
        if let Some(outputs) = &self.outputs {
            node.beat = outputs.beat_within(
                node,
                &Self::guards(outputs, input, &mut refusals)?,
                self.pacing.rate(node),
            );
        }
        query.refusals.extend(refusals.into_iter().map(|refusal| (query.nodes.len(), refusal)));
        Ok(())
    }
}

/// The port on which `node` reads or writes messages, if it does.
pub fn port_of(node: &Node) -> Option<&Port> {
    let connector = node.connector()?;
    let source = connector.get::<WireSource>().map(|source| &source.endpoint);
    source.or(connector.get::<WireSink>().map(|sink| &sink.endpoint))?.port()
}
