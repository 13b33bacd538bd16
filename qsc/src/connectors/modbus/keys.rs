//! The keys of sources and sinks of the kind `modbus`.

use qsc_formats::modbus::{Order, Raw, Table as Registers};

use super::{Location, ModbusSink, ModbusSource, Unit, requests};
use crate::connectors::link;
use crate::connectors::output::{self, Output, Outputs};
use crate::connectors::prelude::*;
use crate::connectors::wire::{Endpoint, PORT_KEYS, Pacing, Port};
use crate::diagnostic::Place;
use crate::plan::NUMBER;
use crate::plan::table::name_of;

const KEYS: &[&str] = &["address", "unit_id", "order", "response_time", "response_timeout"];

pub const SOURCE: SourceSyntax = SourceSyntax {
    keys: &[KEYS, PORT_KEYS, &["max_hole", "burst", "max_gap"]],
    column_keys: &[&["holding", "input", "coil", "discrete", "raw", "order", "bit"]],
    parse: source,
};

pub const SINK: SinkSyntax =
    SinkSyntax { keys: &[KEYS, PORT_KEYS, output::KEYS, &["rate", "write"]], queue: QUEUE, parse: sink };

const PORT: u16 = 502;
/// On a line, so many registers take about as long as the frames of another request do.
pub const MAX_HOLE: u64 = 8;
/// The registers and bits of one poll, which the runtime keeps in a message.
const MOST_READ: usize = 20_000;

fn unit(table: &Table) -> Result<Unit> {
    let endpoint = match (table.get("address"), table.get("device")) {
        (Some(address), _) => {
            table.refuse(&[PORT_KEYS, &["response_time"]].concat(), "Modbus TCP, which has an `address`")?;
            let fix = "write that of the server, such as \"192.168.1.20:502\"";
            Endpoint::Server(link::address(address, &["tcp://", "modbus://"], false, fix)?, Some(PORT))
        }
        (None, Some(_)) => Endpoint::Port(Port::parse(table, "9600")?),
        (None, None) => {
            return Err(error!(&table.at, "`address` or `device` is missing here")
                .fix("for Modbus TCP, add one such as address = \"192.168.1.20:502\"")
                .fix("for Modbus RTU, add `device` and `baud`"));
        }
    };
    if let Some(bits) =
        table.get("data_bits").filter(|_| endpoint.port().is_some_and(|port| port.data_bits != 8))
    {
        return Err(bits.expected("8 for Modbus RTU").fix("remove it"));
    }
    // On a line, 0 is a broadcast, which no unit answers.
    let ids = if endpoint.port().is_some() { 1..=255 } else { 0..=255 };
    let response_time = table.span_or_zero("response_time")?;
    let response_timeout = table.located("response_timeout", Value::positive_span)?;
    if let Some(At { at, .. }) = response_timeout.as_ref().filter(|timeout| timeout.value <= response_time) {
        return Err(error!(at, "the unit takes {response_time} to answer, which is no shorter than this")
            .fix("raise it above `response_time`"));
    }
    let slow = (response_time > Span::millis(125)).then(|| response_time * 2);
    Ok(Unit {
        endpoint,
        id: table.optional("unit_id", |value| value.count(ids))?.unwrap_or(1) as u8,
        response_time,
        response_timeout: response_timeout.map(|timeout| timeout.value).or(slow),
    })
}

/// What the keys of a column say of where it lies. The rest follows from its type.
#[derive(Clone, Debug)]
pub struct Target {
    table: Registers,
    number: At<u64>,
    /// In a channel set, how many members lie between that and this one.
    members: u64,
    raw: Option<At<Raw>>,
    order: Option<At<Order>>,
    /// That of its source or sink.
    usual_order: Order,
}

impl Target {
    fn parse(
        owner: &Table,
        table: &Table,
        column: &Value,
        tables: &[(&'static str, Registers)],
    ) -> Result<Self> {
        let mut given = tables.iter().filter_map(|&(key, registers)| Some((table.get(key)?, registers)));
        let Some((value, registers)) = given.next() else {
            let keys = crate::diagnostic::list(&tables.iter().map(|&(key, _)| key).collect::<Vec<_>>());
            return Err(error!(&column.key_at, "`{}` needs one of {keys}", column.key)
                .fix("add the number of its register or bit, which counts from 0, such as holding = 0"));
        };
        if let Some((second, _)) = given.next() {
            return Err(error!(&second.key_at, "this column has `{}` already", value.key).fix("remove it"));
        }
        let (number, members) = match value.member {
            Some(member) if value.as_text() == Some(NUMBER) => (member.number, 0),
            member => (value.count(0..=65_535)?, member.map_or(0, |member| member.place)),
        };
        let mut raw = table.located("raw", |value| value.choice(&Raw::NAMES))?;
        if registers.has_bits() {
            table.refuse(&["raw", "order", "bit"], "a coil or a discrete input")?;
        } else if let Some(bit) = table.get("bit") {
            table.refuse(&["raw"], "one bit of a register")?;
            raw = Some(At { value: Raw::Bit(bit.count(0..=15)? as u8), at: bit.key_at.clone() });
        }
        Ok(Self {
            table: registers,
            number: At { value: number, at: value.at.clone() },
            members,
            raw,
            order: table.located("order", |value| value.choice(&Order::NAMES))?,
            usual_order: owner.choice("order", &Order::NAMES)?.unwrap_or(Order::Abcd),
        })
    }

    pub fn at(&self) -> &Place {
        &self.number.at
    }

    fn locate(&self, Name { value: name, at }: &Name, ty: Type) -> Result<Location> {
        let raw = match (self.raw.as_ref().map(|raw| raw.value), ty) {
            (_, Type::Text(_)) if self.raw.is_some() || self.table.has_bits() => {
                return Err(error!(at, "`{name}` is text, which lies in registers as it is")
                    .fix("give it only `holding` or `input`, and perhaps `order`"));
            }
            _ if self.table.has_bits() => Raw::Bit(0),
            (Some(raw), _) => raw,
            (None, Type::F32) => Raw::F32,
            (None, Type::F64) => Raw::F64,
            (None, Type::I16) => Raw::I16,
            (None, Type::I32) => Raw::I32,
            (None, Type::Bool) => Raw::U16,
            (None, Type::Text(bytes @ ..=250)) => Raw::Text(bytes as u8),
            (None, Type::Text(_)) => {
                return Err(
                    error!(at, "one request reads at most 250 bytes of text").fix("make it a text(250)")
                );
            }
            // Four registers are seldom what is meant.
            (None, Type::I64) => {
                return Err(error!(at, "`{name}` is an i64, so `raw` has to say what its registers hold")
                    .fix(
                        "add it, such as raw = \"u16\" for one register, \"u32\" for two or \"i64\" for four",
                    ));
            }
        };
        let first = self.number.value + self.members * u64::from(raw.registers());
        if first + u64::from(raw.registers()) > 65_536 {
            return Err(
                error!(self.at(), "`{name}` reaches beyond 65535, the last that Modbus has").fix("lower it")
            );
        }
        let order = self.order.as_ref().map_or(self.usual_order, |order| order.value);
        Ok(Location { table: self.table, first: first as u16, raw, order })
    }
}

/// Refuses a type that lacks some of the values that the registers can hold.
fn check_type(ColumnTable { name, ty, .. }: &ColumnTable, raw: &At<Raw>) -> Result<()> {
    let wide = match raw.value {
        Raw::F32 => Type::F32,
        Raw::F64 => Type::F64,
        Raw::I16 | Raw::Bit(_) | Raw::Text(_) => Type::I16,
        Raw::U16 | Raw::I32 => Type::I32,
        Raw::U32 | Raw::I64 | Raw::U64 => Type::I64,
    };
    let fits = match ty {
        Type::F32 | Type::F64 => true,
        Type::Bool => wide.is_integer(),
        _ => wide.is_integer() && wide.layout().0 <= ty.layout().0,
    };
    let (name, spelled) = (&name.value, name_of(&Raw::NAMES, raw.value));
    fits.then_some(()).ok_or_else(|| {
        error!(&raw.at, "`{name}` is of the type {ty}, which cannot hold every {spelled}")
            .fix(format!("give the column the type {wide}"))
    })
}

fn source(&SourceTable { table, columns, .. }: &SourceTable) -> Result<Reading> {
    let unit = unit(table)?;
    table.require("rate", "\"1 Hz\", at which it is polled")?;
    let locate = |column: &ColumnTable| {
        let target = Target::parse(table, &column.table, column.value, &Registers::NAMES)?;
        let location = target.locate(&column.name, column.ty)?;
        target.raw.as_ref().map_or(Ok(()), |raw| check_type(column, raw)).map(|()| location)
    };
    let locations: Vec<Location> = columns.iter().map(locate).collect::<Result<_>>()?;
    let hole = table.optional("max_hole", |value| value.count(0..=125))?;
    let mut reads = requests::reads(&locations, hole.unwrap_or(MAX_HOLE) as u16);
    // The plan vouches for the holes, so the line keeps no room for requests around them.
    if hole.is_some() && unit.endpoint.port().is_some() {
        reads.iter_mut().for_each(|(_, parts)| parts.clear());
    }
    if reads.iter().map(|(read, _)| usize::from(read.count)).sum::<usize>() > MOST_READ {
        return Err(error!(&table.at, "a poll of this source reads more than 20,000 registers and bits")
            .fix("share its columns among several sources, or lower `max_hole`"));
    }
    let origin = |&Location { table, first, raw, order }: &Location| {
        let raw = match raw {
            Raw::Bit(bit) => format!("bit {bit}"),
            raw => name_of(&Raw::NAMES, raw).into(),
        };
        Origin::Device(format!(
            "{} {first} {raw} {}",
            name_of(&Registers::NAMES, table),
            name_of(&Order::NAMES, order)
        ))
    };
    let traits = SourceTraits {
        time_base: TimeBase::Link(Span::ZERO),
        rate_setter: RateSetter::Plan,
        state_key: format!("modbus {}", unit.id),
    };
    let origins = locations.iter().map(origin).collect();
    Ok(Reading { connector: Arc::new(ModbusSource { unit, locations, reads }), traits, time: None, origins })
}

fn sink(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let keys = ["holding", "coil", "raw", "order", "scale", "offset"];
    let tables = [("holding", Registers::Holding), ("coil", Registers::Coil)];
    let example = "{ speed = { holding = 0, raw = \"u16\", safe = 0 } }";
    Ok(Arc::new(ModbusSink {
        unit: unit(table)?,
        outputs: Outputs::parse(table, (&keys, example), |keys, column| {
            Target::parse(table, keys, column, &tables)
        })?,
        pacing: Pacing::parse(table)?,
        is_single: table.located("write", |value| value.choice(&[("single", true), ("multiple", false)]))?,
    }))
}

/// Where an output of the type `ty` lies, and the least and the greatest figure that its registers hold.
pub fn written(output: &Output<Target>, ty: Type) -> Result<(Location, [f64; 2])> {
    if output.wired.table.has_bits() && ty != Type::Bool {
        return Err(error!(
            output.wired.at(),
            "`{}` is a number, but a coil is on or off", output.column.value
        )
        .fix("make the column a `bool`, or write it to a holding register"));
    }
    let location = output.wired.locate(&output.column, ty)?;
    // A setpoint is a float, which has every whole number up to this.
    let exact = (1_u64 << 53) as f64;
    let range = match location.raw {
        _ if ty == Type::Bool => [0.0, 1.0],
        Raw::I16 => [i16::MIN, i16::MAX].map(f64::from),
        Raw::U32 => [0.0, u32::MAX.into()],
        Raw::I32 => [i32::MIN, i32::MAX].map(f64::from),
        Raw::U64 => [0.0, exact],
        Raw::I64 => [-exact, exact],
        Raw::F32 => [f32::MIN, f32::MAX].map(f64::from),
        Raw::F64 => [-0.5, 0.5].map(|half| half * f64::MAX / output.scaling.scale.abs().max(1.0)),
        Raw::U16 | Raw::Bit(_) | Raw::Text(_) => [0.0, u16::MAX.into()],
    };
    Ok((location, range))
}
