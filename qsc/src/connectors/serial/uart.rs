//! A `serial` sink of firmware: a port of the library, whose rows go out on a UART of the board.

use crate::connectors::port::PortSink;
use crate::connectors::prelude::*;
use crate::connectors::wire::{BAUDS, Port, WireSink};
use crate::diagnostic::Diagnostic;
use crate::plan::Chip;

/// The fifth is the console.
const DEVICES: [&str; 4] = ["uart0", "uart1", "uart2", "uart3"];
/// Of the UART's divider.
const CYCLES_PER_BIT: std::ops::RangeInclusive<u64> = 16..=0xf_ffff;
/// How far the two ends of a line may be apart.
const TOLERANCE: f64 = 0.025;
/// The timestamp of a library has no sign, and up to ten digits before its point.
const LONGEST_TIME: u64 = 20;

/// Instructions to take a row and spell its time, and for each column and each byte.
const ROW: f64 = 1000.0;
const COLUMN: f64 = 60.0;
const BYTE: f64 = 25.0;

#[derive(Debug)]
pub struct Uart {
    /// What it is in an executable that replays.
    on_linux: Arc<dyn SinkConnector>,
    chip: Chip,
    pub port: Port,
    pub number: usize,
    pub cycles_per_bit: u64,
    pub is_json: bool,
}

/// The first key of a sink's `table` that asks for more than firmware does.
pub fn objection(table: &Table) -> Option<Diagnostic> {
    let objection = |key: &str| {
        let value = table.get(key)?;
        let number = value.count(0..=8).ok();
        let (message, fix) = match (key, value.as_text(), number) {
            ("format", Some("csv" | "json" | "jsonl"), _) | ("parity", Some("none"), _) => return None,
            ("data_bits", _, Some(8)) | ("stop_bits", _, Some(1)) => return None,
            ("format", ..) => ("firmware sends only CSV and JSON", "write format = \"csv\""),
            ("columns", ..) => (
                "firmware has no outputs with limits and safe values",
                "remove it, and `clamp` the columns in a stream",
            ),
            ("queue", ..) => ("firmware has a queue of just the size that its delay needs", "remove it"),
            _ => ("the board's UARTs have eight data bits, no parity and one stop bit", "remove it"),
        };
        Some(Diagnostic::error(&value.at, message).fix(fix))
    };
    ["format", "columns", "queue", "data_bits", "parity", "stop_bits"].into_iter().find_map(objection)
}

/// Makes each serial one of `sinks` a UART of the `chip` that has firmware, or else a port.
pub fn attach(sinks: &mut [Sink], chip: Option<&Chip>) -> Result<()> {
    let mut taken = Vec::new();
    for sink in sinks {
        let connector: &dyn Connector = &*sink.connector;
        let Some((wire, port)) =
            connector.get::<WireSink>().and_then(|wire| Some((wire, wire.endpoint.port()?)))
        else {
            continue;
        };
        wire.objection_on_a_chip.clone().map_or(Ok(()), Err)?;
        let Some(chip) = chip else {
            sink.connector = Arc::new(PortSink);
            continue;
        };
        let device = &port.device;
        let free = DEVICES.into_iter().find(|name| !taken.contains(name));
        let unite = "join their streams or unite them, and give the result one sink";
        let fix = free.map_or(unite.into(), |name| format!("write device = \"{name}\""));
        let Some(number) = DEVICES.iter().position(|&name| name == device.value) else {
            return Err(error!(&device.at, "the board has no device `{}`", device.value)
                .note("it has uart0 to uart3")
                .fix(fix));
        };
        if taken.contains(&DEVICES[number]) {
            return Err(error!(&device.at, "two sinks write {}", device.value).fix(fix));
        }
        taken.push(DEVICES[number]);
        let (port, cycles_per_bit, is_json) =
            (port.clone(), divider(port, chip)?, wire.encoding.name() == "json");
        let on_linux = sink.connector.clone();
        // Each turn ends with taking its rows.
        sink.queue = Span::ZERO;
        sink.connector =
            Arc::new(Uart { on_linux, chip: chip.clone(), port, number, cycles_per_bit, is_json });
    }
    Ok(())
}

/// The cycles of a bit, if a UART can come near enough to `baud`.
pub fn cycles_per_bit(baud: u64, chip: &Chip) -> Option<u64> {
    let exact = chip.clock.value.hertz() / baud as f64;
    Some(exact.round() as u64)
        .filter(|cycles| CYCLES_PER_BIT.contains(cycles) && (exact / *cycles as f64 - 1.0).abs() <= TOLERANCE)
}

fn divider(port: &Port, chip: &Chip) -> Result<u64> {
    let (baud, clock) = (&port.baud, chip.clock.value);
    cycles_per_bit(baud.value, chip).ok_or_else(|| {
        let possible = BAUDS.into_iter().filter(|&other| cycles_per_bit(other, chip).is_some());
        let error = error!(&baud.at, "a UART cannot make {} baud of a clock of {clock}", baud.value).note(
            "it divides the clock by a whole number from 16 to 1,048,575, and has to come within 2.5 %",
        );
        possible
            .min_by_key(|other| other.abs_diff(baud.value))
            .into_iter()
            .fold(error, |error, other| error.fix(format!("write baud = {other}")))
    })
}

impl Uart {
    /// What comes before the value of a column.
    pub fn separator(&self, column: &str) -> String {
        if self.is_json { format!(",{}:", qsc_formats::json::string(column)) } else { ",".into() }
    }

    /// The fewest and the most bytes of a line of the sink `node`, whatever its values are.
    pub fn line_bytes(&self, node: &Node) -> [u64; 2] {
        let separators: usize = node.schema.0.iter().map(|column| self.separator(&column.name).len()).sum();
        let frame = (separators + if self.is_json { "{\"time\":}\n".len() } else { 1 }) as u64;
        let longest = |ty: Type| match ty {
            Type::Bool => 5,
            Type::I16 => 6,
            Type::I32 => 11,
            Type::I64 => 20,
            Type::F32 => 17,
            Type::F64 => 24,
            // In quotes, with each byte escaped.
            Type::Text(bytes) if self.is_json => 2 + 6 * bytes as u64,
            Type::Text(bytes) => 3 + 2 * bytes as u64,
        };
        [frame + 1, frame + LONGEST_TIME + node.schema.0.iter().map(|column| longest(column.ty)).sum::<u64>()]
    }
}

impl Connector for Uart {
    /// No calibration spells a line.
    fn timing(&self, node: &Node) -> IoTiming {
        let digits = |ty: Type| match ty {
            Type::F32 => 500.0,
            Type::F64 => 1000.0,
            Type::I16 | Type::I32 | Type::I64 => 500.0,
            Type::Bool => 0.0,
            Type::Text(bytes) => 60.0 * bytes as f64,
        };
        let columns: f64 = node.schema.0.iter().map(|column| COLUMN + digits(column.ty)).sum();
        let instructions = ROW + columns + BYTE * self.line_bytes(node)[1] as f64;
        let cost = Linear { per_input: self.chip.time_of(instructions).0 as f64, ..Linear::ZERO };
        IoTiming { cost, ..IoTiming::NO_CALLS }
    }

    fn needs(&self) -> Needs {
        self.on_linux.needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        self.on_linux.emit(wiring)
    }

    fn in_library(&self) -> Option<InLibrary> {
        Some(InLibrary::Port)
    }
}

impl SinkConnector for Uart {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        self.on_linux.check(node, query)
    }
}
