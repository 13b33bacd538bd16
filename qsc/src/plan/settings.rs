//! `[schedule]` and `[target]`.

use super::parts::LeftOut;
use super::platform::{Chip, Platform};
use super::table::{Table, Value, name_of};
use crate::diagnostic::{At, Place, Result, error};
use crate::units::{Bytes, Rate, Span, to_f64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunTime {
    MinDelay,
    MaxThroughput,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataRate {
    Max,
    Average,
}

/// How a task waits for its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Sleep,
    /// The tasks of a CPU share one thread, which keeps reading the clock and runs each turn to its end.
    Spin,
}

impl Wait {
    const NAMES: [(&str, Self); 2] = [("sleep", Self::Sleep), ("spin", Self::Spin)];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

impl RunTime {
    const NAMES: [(&str, Self); 2] = [("min-delay", Self::MinDelay), ("max-throughput", Self::MaxThroughput)];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

impl DataRate {
    const NAMES: [(&str, Self); 2] = [("max", Self::Max), ("average", Self::Average)];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub run_time: RunTime,
    pub data_rate: DataRate,
    /// `None` is "auto".
    pub microperiods: Option<At<u64>>,
    pub max_microperiods: Option<u64>,
    pub fuse: bool,
    pub compensate: bool,
    pub stop_on_breach: bool,
    /// Where the plan asks for what the flag `--replay-only` does.
    pub replay_only: Option<Place>,
    /// Where the plan asks for the average rate.
    pub average_at: Option<Place>,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub platform: Platform,
    /// Whether the library comes with a program for the board. `bare` decides it.
    pub is_firmware: bool,
    /// The first key that only an executable has a use for.
    pub linux_key: Option<At<String>>,
    pub cpus: usize,
    pub max_utilization: f64,
    pub memory: Option<At<Bytes>>,
    pub wait: Wait,
    pub wakeup_latency: Option<Span>,
    /// What the timer of a library's program counts. Each period is a multiple of it.
    pub tick: Option<At<Span>>,
    /// Those of that program, if the plan lists them.
    pub interrupts: Option<At<Vec<Interrupt>>>,
    pub max_priority: Option<u8>,
    pub watchdog: Option<Watchdog>,
    pub left_out: LeftOut,
}

/// Work that preempts every task.
#[derive(Clone, Debug)]
pub struct Interrupt {
    pub rate: Rate,
    pub time: Span,
}

/// One of the kernel's watchdog devices.
#[derive(Clone, Debug)]
pub struct Watchdog {
    pub device: String,
    pub seconds: u32,
}

impl Target {
    /// Whether the plan becomes a library, which has no operating system to call.
    pub fn is_bare(&self) -> bool {
        !matches!(self.platform, Platform::Linux)
    }

    pub fn chip(&self) -> Option<&Chip> {
        if let Platform::CortexM4f(chip) = &self.platform { Some(chip) } else { None }
    }

    pub fn spins(&self) -> bool {
        self.wait == Wait::Spin
    }

    pub fn memory(&self) -> Bytes {
        self.memory.as_ref().map_or(Bytes(256 << 20), |memory| memory.value)
    }
}

/// Long enough for systemd to start a killed run again, which makes its outputs safe without a reset.
const WATCHDOG_SECONDS: u32 = 10;
/// The keys of `[target]` that speak of threads, CPUs and the parts of an executable.
const OF_LINUX: [&str; 5] = ["cpus", "wait", "max_priority", "watchdog", "leave_out"];
const MICROPERIODS: std::ops::RangeInclusive<u64> = 1..=100_000_000;

pub fn schedule(root: &Table) -> Result<Schedule> {
    let table = root.table("schedule")?;
    let keys = [
        "run_time",
        "data_rate",
        "microperiods",
        "max_microperiods",
        "fuse",
        "compensate",
        "on_breach",
        "replay_only",
    ];
    table.only(&keys)?;
    let count = |value: &Value| value.count(MICROPERIODS);
    let microperiods = match table.get("microperiods") {
        Some(value) if value.as_text() == Some("auto") => None,
        _ => table.located("microperiods", count).map_err(|error| error.fix("or write \"auto\""))?,
    };
    let max_microperiods = table.optional("max_microperiods", count)?;
    if let (Some(fixed), Some(most)) = (&microperiods, max_microperiods)
        && fixed.value > most
    {
        return Err(error!(&fixed.at, "`microperiods` is more than `max_microperiods`")
            .fix("lower it, or write \"auto\""));
    }
    let data_rate = table.located("data_rate", |value| value.choice(&DataRate::NAMES))?;
    Ok(Schedule {
        run_time: table.choice("run_time", &RunTime::NAMES)?.unwrap_or(RunTime::MinDelay),
        data_rate: data_rate.as_ref().map_or(DataRate::Max, |rate| rate.value),
        average_at: data_rate.filter(|rate| rate.value == DataRate::Average).map(|rate| rate.at),
        microperiods,
        max_microperiods,
        replay_only: table.located("replay_only", Value::flag)?.filter(|flag| flag.value).map(|flag| flag.at),
        fuse: table.optional("fuse", Value::flag)?.unwrap_or(true),
        compensate: table.optional("compensate", Value::flag)?.unwrap_or(false),
        stop_on_breach: table.choice("on_breach", &[("continue", false), ("stop", true)])?.unwrap_or(false),
    })
}

pub fn target(root: &Table) -> Result<Target> {
    let table = root.table("target")?;
    table.only(&[
        "platform",
        "clock",
        "flash",
        "cpus",
        "max_utilization",
        "memory",
        "wait",
        "wakeup_latency",
        "tick",
        "interrupts",
        "max_priority",
        "watchdog",
        "leave_out",
    ])?;
    let linux_key = table.values().iter().find(|value| OF_LINUX.contains(&value.key));
    Ok(Target {
        platform: Platform::parse(&table)?,
        is_firmware: false,
        linux_key: linux_key.map(|value| At { value: value.key.into(), at: value.key_at.clone() }),
        cpus: table.optional("cpus", |value| value.count(1..=1024))?.unwrap_or(1) as usize,
        max_utilization: table.optional("max_utilization", |value| value.number(1))?.map_or(0.9, to_f64),
        memory: table.located("memory", Value::bytes)?,
        wait: table.choice("wait", &Wait::NAMES)?.unwrap_or(Wait::Sleep),
        wakeup_latency: table.optional("wakeup_latency", Value::span)?,
        tick: table.located("tick", Value::positive_span)?,
        interrupts: table.located("interrupts", |all| all.list("tables", interrupt))?,
        max_priority: table.optional("max_priority", |value| Ok(value.count(1..=80)? as u8))?,
        watchdog: table.optional("watchdog", watchdog)?,
        left_out: LeftOut::parse(&table)?,
    })
}

fn interrupt(value: &Value) -> Result<Interrupt> {
    let table = value.table()?;
    table.only(&["rate", "time"])?;
    Ok(Interrupt {
        rate: table.require("rate", "\"1 kHz\"")?.rate()?,
        time: table.require("time", "\"5 us\"")?.span()?,
    })
}

fn watchdog(value: &Value) -> Result<Watchdog> {
    // The unit gives this device to the plan's user, so it must be no other.
    let device = |value: &Value| {
        let path = value.text()?;
        match path.strip_prefix("/dev/watchdog") {
            Some(number) if number.bytes().all(|byte| byte.is_ascii_digit()) => Ok(path.to_owned()),
            _ => Err(value.expected("a watchdog device").fix("write one such as \"/dev/watchdog0\"")),
        }
    };
    let seconds = |value: &Value| match value.positive_span()?.0 {
        nanos @ ..=3_600_000_000_000 if nanos % 1_000_000_000 == 0 => Ok((nanos / 1_000_000_000) as u32),
        _ => Err(value.expected("whole seconds, up to an hour").fix("write one such as \"10 s\"")),
    };
    if !value.is_table() {
        return Ok(Watchdog { device: device(value)?, seconds: WATCHDOG_SECONDS });
    }
    let table = value.table()?;
    table.only(&["device", "timeout"])?;
    Ok(Watchdog {
        device: device(table.require("device", "\"/dev/watchdog0\"")?)?,
        seconds: table.optional("timeout", seconds)?.unwrap_or(WATCHDOG_SECONDS),
    })
}
