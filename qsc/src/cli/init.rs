//! `qsc init`.

use std::path::{Path, PathBuf};

use clap::Args;
use qsc_core::Zone;
use qsc_formats::time::local::Pass;
use qsc_formats::{DateOrder, TimeUnit};

use super::{Stop, print, tell};
use crate::edge::files;
use crate::edge::recording::Recording;
use crate::init::can::Dbc;
use crate::init::{self, Content, Hints, Inferred, Open};
use crate::plan::{TIME_UNITS, zone};
use crate::units::{self, Rate};

#[derive(Args, Clone)]
pub struct Request {
    /// A CSV, LabVIEW, JSON Lines, WAV, Parquet, TDMS, MDF or MCAP file, a CAN log, a quoted pattern for a series of those, or `-` for stdin [default: a starter plan]
    pub(super) file: Option<PathBuf>,
    /// The column of the time: its heading, its cell from 0, several with commas between them, or `none`
    #[arg(long, value_name = "COLUMN", requires = "file")]
    time: Option<String>,
    /// The unit of that column: s, ms, us, ns, min, h or d
    #[arg(long, value_name = "UNIT", requires = "file", value_parser = |text: &str| choice(text, &TIME_UNITS[..8]))]
    time_unit: Option<TimeUnit>,
    /// How the digits of the time are arranged, such as "%Y%m%d %H%M"
    #[arg(long, value_name = "FORMAT", requires = "time", conflicts_with = "time_unit")]
    time_format: Option<String>,
    /// The count at which the time begins again, such as 4294967296
    #[arg(long, value_name = "COUNT", requires = "file")]
    wrap: Option<String>,
    /// Put the rows in the order of their times, however far those step back
    #[arg(long, requires = "file")]
    sort: bool,
    /// The rate of its rows, such as "10 kHz"
    #[arg(long, requires = "file", value_parser = units::rate)]
    rate: Option<Rate>,
    /// How to read 01/02/2024: day-first, month-first or year-first
    #[arg(long, value_name = "ORDER", requires = "file", value_parser = |text: &str| choice(text, &DateOrder::ALL.map(|order| (order.name(), order))))]
    dates: Option<DateOrder>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", requires = "file", value_parser = |text: &str| choice(text, &[(".", b'.'), (",", b',')]))]
    decimal: Option<u8>,
    /// The zone of date-times that have none, such as Europe/Berlin or +01:00
    #[arg(long, requires = "file", allow_hyphen_values = true, value_parser = zone)]
    zone: Option<Zone>,
    /// Which pass of the hour that clocks repeat its rows are of, if their order does not show: first or second
    #[arg(long, value_name = "PASS", requires = "zone", value_parser = |text: &str| choice(text, &Pass::NAMES))]
    repeated_hour: Option<Pass>,
    /// The DBC file that describes a CAN log [default: the only one beside the log]
    #[arg(long, value_name = "FILE", requires = "file")]
    pub(super) dbc: Option<PathBuf>,
    /// A message of that file to read; it can be repeated [default: all that the log has]
    #[arg(long, value_name = "NAME", requires = "file")]
    message: Vec<String>,
    /// A group or a topic of a measurement file to read, by its name or its number; it can be repeated [default: all]
    #[arg(long, value_name = "NAME", requires = "file", alias = "topic")]
    group: Vec<String>,
}

fn choice<T: Copy>(text: &str, names: &[(&str, T)]) -> Result<T, String> {
    let all = || names.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let found = names.iter().find(|(name, _)| *name == text);
    found.map(|&(_, value)| value).ok_or_else(|| format!("give one of {}", all()))
}

fn zone(text: &str) -> Result<Zone, String> {
    zone::named(text).ok_or_else(|| zone::advice(text))
}

/// A DBC file that is only found beside the log is used if it fits.
fn for_can_log(name: &str, open: Open, dbc: Option<PathBuf>, hints: &Hints) -> Result<Inferred, String> {
    let with = |path: &Path| {
        let (file, database) = files::read_dbc(path)?;
        init::can::infer(
            name,
            open,
            Some(&Dbc { name: &file.path, text: &file.text, database: &database }),
            hints,
        )
    };
    match (dbc, &files::dbcs_beside(name.as_ref())[..]) {
        (Some(path), _) => with(&path),
        (None, [only]) if !hints.messages.is_empty() => with(only),
        (None, [only]) => with(only).or_else(|_| init::can::infer(name, open, None, hints)),
        (None, _) if !hints.messages.is_empty() => {
            Err("--message needs --dbc, to say which file has it".into())
        }
        (None, _) => init::can::infer(name, open, None, hints),
    }
}

impl Request {
    pub(super) fn hints(&self) -> Hints {
        let request = self.clone();
        let Request { time, wrap, sort, rate, dates, decimal, zone, repeated_hour, .. } = request;
        let (unit, format, messages) = (request.time_unit, request.time_format, request.message);
        Hints {
            time,
            unit,
            format,
            wrap,
            sort,
            rate,
            dates,
            decimal,
            zone,
            repeated_hour,
            messages,
            groups: request.group,
        }
    }
}

pub fn run(request: Request) -> Result<(), Stop> {
    let hints = request.hints();
    let Some(path) = request.file else { return print(init::STARTER) };
    let not_utf8 = || format!("the name of {} is not UTF-8, as a plan is; rename it", path.display());
    let name = path.to_str().ok_or_else(not_utf8)?;
    let recording = Recording::open(&path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let open = || Ok(recording.input());
    let inferred = Content::of(&open, request.dbc.is_some(), &hints).and_then(|content| match content {
        Content::Frames => for_can_log(name, &open, request.dbc, &hints),
        Content::Channels(format) => init::channels::infer(name, (format, &open), &hints),
        Content::Other => init::infer(name, &open, &hints),
    });
    let inferred = inferred.map_err(|why| format!("{name}: {why}"))?;
    inferred.warnings.iter().for_each(|warning| tell(&format!("warning: {name}: {warning}\n")));
    print(&inferred.plan)
}
