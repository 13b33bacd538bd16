//! A change to one key of a plan.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde_json::Value;

use crate::diagnostic::At;
use crate::ir::{Declaration, Plan, Qos, VERDICTS};
use crate::operators::join::{self, Align};
use crate::operators::resample;
use crate::plan::{DataRate, Platform, Precision, RunTime, Type, Wait};
use crate::units::{self, Bytes, Rate, Span};

/// Quantities are rounded so that what is shown is what was checked.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    MaxDelay(String, Span),
    MinRate(String, Rate),
    MaxInconsistency(String, Span),
    /// `None` removes it.
    MinFrequency(String, Option<Rate>),
    SourceRate(String, Rate),
    Taps(String, usize),
    Align(String, Align),
    RunTime(RunTime),
    DataRate(DataRate),
    Fuse,
    Compensate,
    AutomaticMicroperiods,
    MaxMicroperiods(u64),
    Cpus(usize),
    Wait(Wait),
    MaxUtilization(u32),
    Memory(Bytes),
    Flash(Bytes),
    /// `precision = "f32"` in a table of this section.
    Single(&'static str, String),
    /// The type f32 for the columns of a source that have these keys.
    SingleColumn(String, Vec<String>),
}

/// A rate that reads back from its own spelling, with three digits.
pub fn round_rate(hertz: f64, round: fn(f64) -> f64) -> Option<Rate> {
    if !hertz.is_normal() || hertz < 0.0 {
        return None;
    }
    let unit = 10.0_f64.powi(hertz.log10().floor() as i32 - 2);
    let close = hertz / unit;
    let digits = if (close - close.round()).abs() < 1e-9 { close.round() } else { round(close) };
    units::rate(&units::hertz(digits * unit)).ok()
}

fn set<T>(slot: &mut Option<At<T>>, value: T) {
    *slot = Some(At { value, at: slot.take().map_or(0..0, |old| old.at) });
}

impl Edit {
    pub fn apply(&self, plan: &mut Plan) {
        fn qos<'a>(plan: &'a mut Plan, name: &str) -> impl Iterator<Item = &'a mut Qos> {
            plan.sinks.iter_mut().find(|sink| sink.name.value == name).map(|sink| &mut sink.qos).into_iter()
        }
        fn operator<T: Declaration + Clone>(plan: &mut Plan, name: &str, edit: impl Fn(&mut T)) {
            for stream in plan.streams.iter_mut().filter(|stream| stream.name.value == name) {
                let Some(mut declared) = stream.operator.get::<T>().cloned() else { continue };
                edit(&mut declared);
                stream.operator = Arc::new(declared);
            }
        }
        match *self {
            Self::MaxDelay(ref sink, span) => qos(plan, sink).for_each(|qos| set(&mut qos.max_delay, span)),
            Self::MinRate(ref sink, rate) => qos(plan, sink).for_each(|qos| set(&mut qos.min_rate, rate)),
            Self::MaxInconsistency(ref sink, span) => {
                qos(plan, sink).for_each(|qos| set(&mut qos.max_inconsistency, span))
            }
            Self::MinFrequency(ref sink, rate) => {
                qos(plan, sink).for_each(|qos| qos.min_frequency = rate.map(|value| At { value, at: 0..0 }));
            }
            Self::SourceRate(ref name, rate) => {
                let named = plan.sources.iter_mut().filter(|source| source.name.value == *name);
                named.for_each(|source| set(&mut source.rate, rate));
            }
            Self::Taps(ref stream, count) => {
                operator(plan, stream, |it: &mut resample::Declared| set(&mut it.taps, count))
            }
            Self::Align(ref stream, how) => {
                operator(plan, stream, |it: &mut join::Declared| it.align = Some(how))
            }
            Self::RunTime(strategy) => plan.schedule.run_time = strategy,
            Self::DataRate(strategy) => plan.schedule.data_rate = strategy,
            Self::Fuse => plan.schedule.fuse = true,
            Self::Compensate => plan.schedule.compensate = true,
            Self::AutomaticMicroperiods => plan.schedule.microperiods = None,
            Self::MaxMicroperiods(count) => plan.schedule.max_microperiods = Some(count),
            Self::Cpus(count) => plan.target.cpus = count,
            Self::Wait(wait) => plan.target.wait = wait,
            Self::MaxUtilization(percent) => plan.target.max_utilization = f64::from(percent) / 100.0,
            Self::Memory(bytes) => set(&mut plan.target.memory, bytes),
            Self::Flash(bytes) => {
                if let Platform::CortexM4f(chip) = &mut plan.target.platform {
                    set(&mut chip.flash, bytes);
                }
            }
            Self::Single(_, ref name) => {
                let sources = plan.sources.iter_mut().filter(|source| source.name.value == *name);
                let streams = plan.streams.iter_mut().filter(|stream| stream.table() == name);
                let named = sources.map(|it| &mut it.precision).chain(streams.map(|it| &mut it.precision));
                named.for_each(|precision| *precision = Precision::Single);
            }
            Self::SingleColumn(ref name, ref keys) => {
                let sources = plan.sources.iter_mut().filter(|source| source.name.value == *name);
                let columns = sources.flat_map(|source| &mut source.columns);
                columns.filter(|column| column.type_keys == *keys).for_each(|column| column.ty = Type::F32);
            }
        }
    }

    /// The keys that lead to it, and its new value. That is null for a key to remove.
    pub fn key_and_value(&self) -> (Vec<&str>, Value) {
        let text = |value: &dyn Display| value.to_string().into();
        let rate = |rate: &Rate| units::hertz(rate.hertz()).into();
        fn qos<'a>(sink: &'a str, key: &'a str) -> Vec<&'a str> {
            let (section, name) =
                sink.strip_prefix(VERDICTS).map_or(("sink", sink), |name| ("require", name));
            vec![section, name, "qos", key]
        }
        match self {
            Self::MaxDelay(sink, span) => (qos(sink, "max_delay"), text(span)),
            Self::MinRate(sink, least) => (qos(sink, "min_rate"), rate(least)),
            Self::MaxInconsistency(sink, span) => (qos(sink, "max_inconsistency"), text(span)),
            Self::MinFrequency(sink, least) => {
                (qos(sink, "min_frequency"), least.as_ref().map_or(Value::Null, rate))
            }
            Self::SourceRate(source, new) => (vec!["source", source, "rate"], rate(new)),
            Self::Taps(stream, count) => (vec!["stream", stream, "taps"], (*count).into()),
            Self::Align(stream, how) => (vec!["stream", stream, "align"], how.name().into()),
            Self::RunTime(strategy) => (vec!["schedule", "run_time"], strategy.name().into()),
            Self::DataRate(strategy) => (vec!["schedule", "data_rate"], strategy.name().into()),
            Self::Fuse => (vec!["schedule", "fuse"], true.into()),
            Self::Compensate => (vec!["schedule", "compensate"], true.into()),
            Self::AutomaticMicroperiods => (vec!["schedule", "microperiods"], "auto".into()),
            Self::MaxMicroperiods(count) => (vec!["schedule", "max_microperiods"], (*count).into()),
            Self::Cpus(count) => (vec!["target", "cpus"], (*count).into()),
            Self::Wait(wait) => (vec!["target", "wait"], wait.name().into()),
            Self::MaxUtilization(percent) => {
                (vec!["target", "max_utilization"], (f64::from(*percent) / 100.0).into())
            }
            Self::Memory(bytes) => (vec!["target", "memory"], text(bytes)),
            Self::Flash(bytes) => (vec!["target", "flash"], text(bytes)),
            Self::Single(section, name) => (vec![section, name, "precision"], "f32".into()),
            Self::SingleColumn(source, keys) => (
                ["source", source, "columns"].into_iter().chain(keys.iter().map(String::as_str)).collect(),
                "f32".into(),
            ),
        }
    }
}

/// `max_delay = "14 ms" in [sink.out]`
impl Display for Edit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (keys, value) = self.key_and_value();
        let (key, table) = (keys[keys.len() - 1], keys[..2.min(keys.len() - 1)].join("."));
        match value {
            _ if matches!(self, Self::SingleColumn(..)) => {
                write!(formatter, "type = {value} for `{}` in [{table}]", keys[3])
            }
            Value::Null => write!(formatter, "no {key} in [{table}]"),
            value => write!(formatter, "{key} = {value} in [{table}]"),
        }
    }
}
