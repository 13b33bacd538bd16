//! The keys of sources and sinks of the kind `comedi`.

use qsc_comedi::abi::Range;
use qsc_comedi::{Reference, probe};

use super::board::{self, Board};
use crate::connectors::board::{CLOCKS, source_traits};
use crate::connectors::output;
use crate::connectors::prelude::*;

pub const SOURCE: SourceSyntax = SourceSyntax {
    keys: &[&["device", "board", "subdevice", "acquisition", "convert", "buffer", "clock"]],
    column_keys: &[&["channel", "range", "reference"]],
    parse: inputs,
};

pub const SINK: SinkSyntax =
    SinkSyntax { keys: &[&["device", "board"], output::KEYS], queue: QUEUE, parse: outputs };

#[derive(Clone, Debug)]
pub struct Device {
    pub path: String,
    pub board: At<Arc<Board>>,
}

/// Where a column is wired.
#[derive(Clone, Debug)]
pub struct Terminal {
    pub channel: At<u32>,
    pub range: Option<At<Range>>,
    pub reference: Option<At<Reference>>,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    pub device: Device,
    /// One for each column.
    pub terminals: Vec<Terminal>,
    pub subdevice: Option<At<u32>>,
    /// Whether it is read synchronously, if the plan says.
    pub is_polled: Option<At<bool>>,
    /// The time between conversions, in which an input settles.
    pub convert: Option<At<Span>>,
    /// How long a stall the kernel's buffer has to outlast.
    pub buffer: Option<At<Span>>,
    /// Whether its timestamps may drift with the board's oscillator, if the plan says.
    pub drifts: Option<At<bool>>,
}

#[derive(Clone, Debug)]
pub struct Outputs {
    pub device: Device,
    pub lines: output::Outputs<Wired>,
}

#[derive(Clone, Debug)]
pub struct Wired {
    pub terminal: Terminal,
    pub subdevice: Option<At<u32>>,
}

fn device(table: &Table, companions: &Companions) -> Result<Device> {
    let path = table.require("device", "\"/dev/comedi0\"")?;
    let board = table.require("board", "\"ni-pci-6024e\"")?;
    Ok(Device {
        path: path.path()?,
        board: At { value: Arc::new(board::named(board, companions)?), at: board.at.clone() },
    })
}

/// The file with the description of a board that is not built in.
pub fn companion<'a>(table: &Table<'a>) -> Option<&'a str> {
    table.get("board")?.as_text().filter(|name| !board::is_built_in(name))
}

fn subdevice(table: &Table) -> Result<Option<At<u32>>> {
    table.located("subdevice", |value| Ok(value.count(0..=255)? as u32))
}

/// `table` is that of `column`. One of a channel set is by default on the channel of its number.
fn terminal(table: &Table, column: &Value) -> Result<Terminal> {
    let (channel, at) = match (table.get("channel"), column.member) {
        (None, Some(member)) => (member.number, &column.key_at),
        _ => table.require("channel", "0").and_then(|channel| Ok((channel.position()?, &channel.at)))?,
    };
    Ok(Terminal {
        channel: At { value: channel as u32, at: at.clone() },
        range: table.located("range", board::range)?,
        reference: table.located("reference", |value| value.choice(&probe::REFERENCES))?,
    })
}

fn inputs(&SourceTable { table, columns, companions }: &SourceTable) -> Result<Reading> {
    if let Some(column) = columns.iter().find(|column| !column.ty.is_float() && column.ty != Type::Bool) {
        return Err(column
            .value
            .expected("a float for volts, or a `bool` for a digital line")
            .fix("use f32, f64 or bool"));
    }
    let terminals: Vec<Terminal> =
        columns.iter().map(|column| terminal(&column.table, column.value)).collect::<Result<_>>()?;
    let origins = terminals
        .iter()
        .map(|terminal| Origin::Device(format!("terminal {}", terminal.channel.value)))
        .collect();
    let inputs = Inputs {
        device: device(table, companions)?,
        terminals,
        subdevice: subdevice(table)?,
        is_polled: table
            .located("acquisition", |value| value.choice(&[("scan", false), ("polled", true)]))?,
        convert: table.located("convert", Value::positive_span)?,
        buffer: table.located("buffer", Value::positive_span)?,
        drifts: table.located("clock", |value| value.choice(&CLOCKS))?,
    };
    Ok(Reading { connector: Arc::new(inputs), traits: source_traits(), time: None, origins })
}

fn outputs(_: &Name, table: &Table, companions: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let keys = ["channel", "range", "reference", "subdevice", "scale", "offset"];
    let example = "{ pressure = { channel = 0, range = \"±10 V\", safe = 0 } }";
    let lines = output::Outputs::parse(table, (&keys, example), |table, column| {
        Ok(Wired { terminal: terminal(table, column)?, subdevice: subdevice(table)? })
    })?;
    Ok(Arc::new(Outputs { device: device(table, companions)?, lines }))
}
