//! What a Modbus unit has. The protocol cannot list that, so a range of each table is read. Nothing is written.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use clap::Args;
use qsc_core::Span;
use qsc_formats::Field;
use qsc_formats::modbus::{Answer, Exception, Exchange, LONGEST, Order, Raw, Table, silence};

use super::Request;
use super::link::Link;
use crate::edge::Failure;

const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Args)]
#[group(id = "modbus")]
pub struct Flags {
    /// The Modbus unit to ask [default: 1]
    #[arg(long, value_name = "N")]
    unit_id: Option<u8>,
    /// The registers and bits to read of each table, at most 1,000 [default: 0..15]
    #[arg(long, value_name = "FIRST..LAST", value_parser = range)]
    registers: Option<RangeInclusive<u16>>,
}

fn range(text: &str) -> Result<RangeInclusive<u16>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.parse::<u16>(), last.parse::<u16>()) {
        (Ok(first), Ok(last)) if first <= last && last - first < 1000 => Ok(first..=last),
        _ => Err("write up to 1,000 of 0 to 65535, such as 100..119".into()),
    }
}

pub fn probe(request: &Request) -> Option<Result<String, Failure>> {
    let (target, Flags { unit_id, registers }) = (request.target.to_str()?, &request.modbus);
    let is_meant = unit_id.is_some() || registers.is_some() || target.ends_with(":502");
    let place = target.strip_prefix("modbus://").or(is_meant.then(|| target.trim_start_matches("tcp://")))?;
    let has_port = place.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let link = match place {
        _ if place.starts_with('/') || request.link.baud.is_some() && !has_port => {
            Link::open(place, &request.link)
        }
        _ if has_port => Link::connect(place, &request.link),
        _ => Link::connect(&format!("{place}:502"), &request.link),
    };
    let (unit, range) = (unit_id.unwrap_or(1), registers.clone().unwrap_or(0..=15));
    let client = link.map(|link| Client { link, unit, transaction: 0, received: Vec::new() });
    Some(client.and_then(|mut client| client.describe(range).map_err(|why| format!("{place}: {why}"))))
}

struct Client {
    link: Link,
    unit: u8,
    transaction: u16,
    received: Vec<u8>,
}

/// What a read has come to.
enum Outcome {
    Values(Vec<u16>),
    Exception(u8),
    Silence,
}

impl Client {
    fn read(&mut self, table: Table, first: u16, count: u16) -> Result<Outcome, String> {
        let (byte_time, request) = (self.link.byte_time, table.read(first, count));
        if let Some(byte_time) = byte_time {
            std::thread::sleep(Duration::from_nanos(silence(Span(byte_time.as_nanos() as i64)).0 as u64));
            self.received.clear();
        }
        self.transaction = self.transaction.wrapping_add(1);
        let transaction = byte_time.is_none().then_some(self.transaction);
        let exchange = Exchange { unit: self.unit, transaction, request: &request };
        self.link.file.write_all(exchange.frame(&mut [0; LONGEST])).map_err(|error| error.to_string())?;
        let deadline =
            Instant::now() + TIMEOUT + byte_time.unwrap_or_default() * (exchange.answer_length() as u32 + 11);
        while self.link.receive(&mut self.received, deadline).map_err(|error| error.to_string())? {
            let (used, answer) =
                exchange.find(&self.received).map_err(|_| "what it sends is not Modbus TCP")?;
            let value = |data: &[u8], index: usize| match table.has_bits() {
                true => (data[index / 8] >> (index % 8) & 1).into(),
                false => u16::from_be_bytes([data[2 * index], data[2 * index + 1]]),
            };
            let outcome = answer.map(|answer| match answer {
                Answer::Data(data) => {
                    Outcome::Values((0..count.into()).map(|index| value(data, index)).collect())
                }
                Answer::Exception(code) => Outcome::Exception(code),
                Answer::Garbled => Outcome::Silence,
            });
            self.received.drain(..used);
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
        Ok(Outcome::Silence)
    }

    /// Adds those of `count` from `first` that the unit has to `found`. Returns why the others are missing.
    fn search(
        &mut self,
        table: Table,
        (first, count): (u16, u16),
        found: &mut Vec<(u16, u16)>,
    ) -> Result<Option<String>, String> {
        match self.read(table, first, count)? {
            Outcome::Values(values) => found.extend((first..=u16::MAX).zip(values)),
            // Many units have their values in pairs, and refuse half of one.
            Outcome::Exception(2 | 3) if count > 1 => {
                let half = if count > 2 { (count / 2).next_multiple_of(2) } else { 1 };
                let before = self.search(table, (first, half), found)?;
                return Ok(self.search(table, (first + half, count - half), found)?.or(before));
            }
            Outcome::Exception(code) => return Ok(Some(Exception(code).to_string())),
            Outcome::Silence => return Ok(Some("no answer".into())),
        }
        Ok(None)
    }

    fn describe(&mut self, range: RangeInclusive<u16>) -> Result<String, String> {
        if self.unit == 0 && self.link.byte_time.is_some() {
            return Err("on a line, unit 0 is a broadcast, which none answers; give --unit-id another".into());
        }
        let (mut columns, mut remarks, (first, last)) =
            (String::new(), Vec::new(), range.clone().into_inner());
        for (key, table) in Table::NAMES {
            let (mut found, mut why) = (Vec::new(), None);
            for start in range.clone().step_by(120) {
                why = self.search(table, (start, 120.min(last - start + 1)), &mut found)?.or(why);
                if found.is_empty() && why.as_deref() == Some("no answer") {
                    break;
                }
            }
            remarks.extend(
                why.filter(|_| found.is_empty()).map(|why| format!("`{key}` {first} to {last}: {why}")),
            );
            for (index, &(number, value)) in found.iter().enumerate() {
                let next = found.get(index + 1).filter(|(next, _)| *next == number.wrapping_add(1));
                let (ty, now) = match table.has_bits() {
                    true => ("\"bool\"", (value == 1).to_string()),
                    false => ("\"i32\", raw = \"u16\"", readings(value, next.map(|&(_, next)| next))),
                };
                let _ = writeln!(
                    columns,
                    "columns.{key}_{number} = {{ type = {ty}, {key} = {number} }}  # {now}"
                );
            }
        }
        let Self { link: Link { keys, .. }, unit, .. } = self;
        if columns.is_empty() {
            let fix = "try another --unit-id, or the --registers of its manual, which count from 0 here";
            return Err(format!("unit {unit} has given nothing; {fix}\n{}", remarks.join("\n")));
        }
        let remarks: String = remarks.iter().map(|remark| format!("# {remark}\n")).collect();
        Ok(format!(
            "# Each comment is the value now. The unit's manual says which registers belong together, and their scale.\n\
             [source.unit_{unit}]\nkind = \"modbus\"\n{keys}unit_id = {unit}\nrate = \"1 Hz\"\nclass = \"step\"\n{columns}{remarks}"
        ))
    }
}

/// A register as a number, and with the `next` as any float that looks like a measurement.
fn readings(value: u16, next: Option<u16>) -> String {
    let mut text = value.to_string();
    text.extend((value.cast_signed() < 0).then(|| format!("; as i16 {}", value.cast_signed())));
    for (name, order) in [("ABCD", Order::Abcd), ("CDAB", Order::Cdab)] {
        let Some(mut bytes) = next.map(|next| [value, next].map(u16::to_be_bytes)) else { break };
        let float = f32::of(Raw::F32.decode(order, bytes.as_flattened_mut()));
        text.extend((1e-3..1e8).contains(&float.abs()).then(|| format!("; as f32 in {name} {float}")));
    }
    text
}
