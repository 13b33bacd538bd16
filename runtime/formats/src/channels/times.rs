//! The times of a source's rows: counted, the file's own, or those of a channel.

use qsc_core::{Span, Time};

use super::{Channel, Clock, Group, Rows};
use crate::cell::parser::CellParser;
use crate::time::{format, seconds};
use crate::{Datum, Epoch, Fault, FieldType, Request, TimeUnit, quoted};

/// A channel with the time, or with a part of it.
pub struct Part {
    pub channel: Channel,
    /// Its place among the selected ones.
    pub slot: usize,
    pub is_local: bool,
}

pub enum Timer {
    Counted,
    /// The group's clock, from this instant.
    Own(Clock, i64),
    Channels(Vec<Part>, TimeUnit),
}

/// Refuses a source whose rate differs from an even clock's by more than the share `tolerance`.
fn check_rate(request: &Request, clock: Clock, tolerance: f64) -> Result<(), String> {
    let Clock::Even { increment, .. } = clock else { return Ok(()) };
    let count = (1 << 60) / request.grid.period().0;
    let period = (request.grid.ticks(count).time() - request.grid.origin()).seconds() / count as f64;
    if (period / increment - 1.0).abs() <= tolerance {
        return Ok(());
    }
    let digits = |value: f64| format!("{value:.9e}").parse::<f64>().unwrap_or(value);
    let [hertz, period] = [1.0 / increment, increment].map(|value| digits(value).to_string());
    let is_short = increment <= 1.0 && hertz.len() <= period.len();
    Err(request.other_rate(&if is_short { format!("{hertz} Hz") } else { format!("1 per {period} s") }))
}

impl Timer {
    /// Rows are at the instants of the source's clock, so that has to be the file's. An `f32` may have rounded its increment.
    pub fn counted(request: &Request, group: &Group, notes: &mut Vec<String>) -> Result<Self, String> {
        if group.clock == Clock::Stamped {
            return Err("its rows are not evenly spaced; give the source time = { unit = \"s\" }, for the file's times".into());
        }
        check_rate(request, group.clock, 1e-7)?;
        if let Some(first) =
            group.clock.time_of(0).filter(|&first| first != 0 && request.grid.origin() == Time(0))
        {
            notes.push(format!(
                "its first row is at {} s, but the source `{}` counts from 0; time = {{ unit = \"s\" }} takes the file's times",
                seconds(Span(first)),
                request.source
            ));
        }
        Ok(Self::Counted)
    }

    pub fn own(
        request: &Request,
        group: &Group,
        unit: TimeUnit,
        notes: &mut Vec<String>,
    ) -> Result<Self, String> {
        check_rate(request, group.clock, 1e-3)?;
        match (group.clock, unit, group.start) {
            (Clock::Unknown, TimeUnit::DateTime, _) => {
                Err("it states no times for these channels; give `time` the `column` that has them".into())
            }
            (Clock::Unknown, ..) => {
                notes.push("it states no times for these channels, so row n is at n / rate".into());
                Ok(Self::Counted)
            }
            (_, TimeUnit::DateTime, None) => {
                Err("it does not say when it began; give `time` the unit \"s\"".into())
            }
            (clock, TimeUnit::DateTime, Some(start)) => Ok(Self::Own(clock, start)),
            (clock, ..) => Ok(Self::Own(clock, 0)),
        }
    }

    /// Where the file states the unit of the time, the plan has to agree.
    pub fn channels(parts: Vec<Part>, unit: TimeUnit) -> Result<Self, String> {
        use TimeUnit::*;
        let stated = [("s", Seconds), ("ms", Millis), ("us", Micros), ("µs", Micros), ("ns", Nanos)];
        if let [Part { channel, .. }] = &parts[..]
            && let Some((name, _)) =
                stated.iter().find(|(name, other)| *name == channel.unit && *other != unit)
        {
            return Err(format!(
                "the channel {} is in {name}; give `time` the unit \"{name}\"",
                quoted(&channel.name)
            ));
        }
        Ok(Self::Channels(parts, unit))
    }

    /// Whether the time of a row can depend on those before it.
    pub fn has_memory(&self, request: &Request) -> bool {
        let Self::Channels(parts, _) = self else { return false };
        let is_text = matches!(parts[0].channel.kind, Ok(FieldType::Text(_)));
        is_text || request.dialect.has_composite_time() || request.dialect.zone.is_some()
    }

    /// The time of each of `rows`, which begin with number `first`, or none. `refuse` gets those that have none, and why.
    pub fn times(
        &self,
        (rows, first): (&Rows, u64),
        parser: &mut CellParser,
        refuse: &mut dyn FnMut(usize, Fault),
    ) -> Vec<i64> {
        match *self {
            Self::Counted => Vec::new(),
            Self::Own(Clock::Stamped, start) => {
                rows.times.iter().map(|time| time.saturating_add(start)).collect()
            }
            Self::Own(clock, start) => {
                let times = (first..).take(rows.count).filter_map(|row| clock.time_of(row));
                times.map(|time| time.saturating_add(start)).collect()
            }
            Self::Channels(ref parts, unit) => {
                let is_zoned = parser.dialect.zone.is_some() && parts[0].is_local;
                let (is_plain, last) =
                    (!parser.dialect.has_composite_time() && !is_zoned, &parts[parts.len() - 1]);
                let time = |row| {
                    let plain =
                        is_plain.then(|| plain(&last.channel, rows.columns[last.slot].datum(row), unit));
                    let time = plain.flatten().map_or_else(|| spelled(parts, (rows, row), unit, parser), Ok);
                    time.map_err(|fault| refuse(row, fault)).unwrap_or(0)
                };
                (0..rows.count).map(time).collect()
            }
        }
    }
}

/// The time of a usual value. Beyond 2^50 ns, an `f64` is read by its shortest decimal, as from a text file.
#[inline]
fn plain(channel: &Channel, datum: Datum, unit: TimeUnit) -> Option<i64> {
    match datum {
        Datum::Integer(nanos) if channel.is_date_time => Some(nanos),
        Datum::Integer(count) => count.checked_mul(unit.nanos()?),
        Datum::Float(count) if channel.kind == Ok(FieldType::F64) => {
            let nanos = (count * unit.nanos()? as f64).round();
            (nanos.abs() < (1_i64 << 50) as f64).then_some(nanos as i64)
        }
        _ => None,
    }
}

/// The time of a row, read as that of a text file is.
fn spelled(
    parts: &[Part],
    (rows, row): (&Rows, usize),
    unit: TimeUnit,
    parser: &mut CellParser,
) -> Result<i64, Fault> {
    let spell = |(position, part): (usize, &Part)| match rows.columns[part.slot].datum(row) {
        Datum::Null => Err(Fault::Row(format!("the time, {}, is missing", quoted(&part.channel.name)))),
        Datum::Text(_) if part.channel.is_date_time => {
            Err(Fault::Row("the time is out of range, which is ±146 years from 1970".into()))
        }
        // The date that a time of day follows.
        Datum::Integer(nanos) if part.channel.is_date_time && position + 1 < parts.len() => {
            Ok(Epoch::Calendar.spell(nanos).chars().take(10).collect())
        }
        datum if part.is_local => Ok(part.channel.spell(datum).trim_end_matches('Z').into()),
        datum => Ok(part.channel.spell(datum)),
    };
    let texts = parts.iter().enumerate().map(spell).collect::<Result<Vec<String>, _>>()?;
    let text = format::join(texts.iter().map(|text| text.trim()));
    parser.time(unit, &text).map_err(|fault| fault.map(|why| format!("{} in the time {why}", quoted(&text))))
}
