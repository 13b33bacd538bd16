//! `PLAN.profile.toml`: costs as an executable's `--calibrate` measured them, and the figures that
//! `qsc adapt` has put in place of the plan's.

pub mod board;
pub mod entry;
pub mod figure;

pub use board::Board;
pub use entry::{Entry, rewrite};
pub use figure::Figure;

use std::collections::HashMap;

use crate::diagnostic::{Diagnostic, Result, error};
use crate::identity::fingerprint;
use crate::ir::{Circuit, Query, StepId};
use crate::plan::Wait;
use crate::plan::table::{self, Table, Value};
use crate::units::{Span, to_f64};

/// The versions of the profile's format that this compiler reads: that of a machine with Linux, and that of a board.
const FORMAT: u64 = 1;
const BOARD_FORMAT: u64 = 2;
const KEYS: [&str; 11] = [
    "format",
    "margin",
    "runtime",
    "wakeup_latency",
    "turn",
    "release",
    "reference",
    "machine",
    "spin",
    "step",
    "adapted",
];
/// The runtimes whose measurements count: this compiler's, and those of releases in which a step with
/// the same fingerprint does the same work.
const RUNTIMES: [&str; 2] = [env!("QSC_RUNTIME_HASH"), FIRST_RUNTIME];
/// That of version 0.1.0.
const FIRST_RUNTIME: &str = "fa501409db4d9146";
/// What the estimates allow for the reference loop of a calibration. An EPYC core takes about 6 µs.
const REFERENCE: Span = Span::micros(10);

#[derive(Clone, Debug)]
pub struct Profile {
    pub calibration: Option<Calibration>,
    pub board: Option<Board>,
    pub adapted: Vec<Entry>,
}

/// Every time in it includes the margin.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub processor: String,
    /// How many times as long as the estimates allow this machine takes; at least 1.
    pub slowness: f64,
    sleeping: Waiting,
    /// Only a plan that spins is measured so.
    spinning: Option<Waiting>,
    /// Whether it was measured with one of `RUNTIMES`.
    pub is_current: bool,
    /// By fingerprint: after a sleep, and while spinning.
    steps: HashMap<String, [Measurement; 2]>,
}

/// What one way of waiting for a release costs.
#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    pub wakeup_latency: Span,
    pub turn: Span,
    /// The interrupt that releases a task. There is none where tasks spin, and version 0.1.0 did not measure it.
    pub release: Option<Span>,
    /// Whether `turn` lacks the monitors and the timer's interrupt, as that of version 0.1.0 does.
    pub is_partial: bool,
    /// Whether the measuring thread had SCHED_FIFO.
    pub was_realtime: bool,
}

/// In nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub fixed: f64,
    /// For each tuple that is read, or written by a source or at the instants of a clock. `None`
    /// if no tuple came that far.
    pub per_tuple: Option<f64>,
    pub slower: f64,
    pub backlog: f64,
}

impl Measurement {
    /// The same on a machine that is `factor` times as fast.
    pub fn over(self, factor: f64) -> Self {
        let [fixed, slower, backlog] = [self.fixed, self.slower, self.backlog].map(|nanos| nanos / factor);
        Self { fixed, per_tuple: self.per_tuple.map(|nanos| nanos / factor), slower, backlog }
    }
}

pub fn parse(text: &str) -> Result<Profile> {
    let document = table::document(text)?;
    let root = Table::root(&document, text);
    let format = root.require("format", "1")?;
    let version = format.count(1..=u64::MAX)?;
    let is_board = version == BOARD_FORMAT && root.get("platform").is_some();
    if version != FORMAT && !is_board {
        let message = format!(
            "this qsc reads profiles of format {FORMAT} only, and of format {BOARD_FORMAT} from a board"
        );
        return Err(
            Diagnostic::error(&format.at, message).fix("install a newer qsc, or run `qsc profile` again")
        );
    }
    root.only(if is_board { &Board::KEYS } else { &KEYS })?;
    let is_calibrated =
        !is_board && root.values().iter().any(|value| !matches!(value.key, "format" | "adapted"));
    let mut adapted: Vec<Entry> = Vec::new();
    for table in root.optional("adapted", |all| all.list("tables", Value::table))?.unwrap_or_default() {
        let entry = Entry::parse(&table)?;
        if adapted.iter().any(|other| other.name() == entry.name()) {
            let at = &table.require("figure", "")?.at;
            return Err(error!(at, "`{}` is adapted twice", entry.name()).fix("remove one"));
        }
        adapted.push(entry);
    }
    let board = is_board.then(|| Board::parse(&root)).transpose()?;
    Ok(Profile { calibration: is_calibrated.then(|| calibration(&root)).transpose()?, board, adapted })
}

fn margin(root: &Table) -> Result<f64> {
    let margin = root.require("margin", "1.5")?;
    Some(to_f64(margin.number(1000)?))
        .filter(|&margin| margin >= 1.0)
        .ok_or_else(|| margin.expected("at least 1").fix("it multiplies every time here; 1.5 adds half"))
}

/// Whether it was measured with one of `RUNTIMES`.
fn is_current(root: &Table) -> Result<bool> {
    let runtime = root.require("runtime", "\"its version\"")?.text()?;
    Ok(RUNTIMES.iter().any(|hash| runtime.ends_with(hash)))
}

fn steps<'a>(root: &Table<'a>) -> Result<Vec<Value<'a>>> {
    let items = |steps: &Value<'a>| steps.items().ok_or_else(|| steps.expected("a list of [[step]] tables"));
    Ok(root.optional("step", items)?.unwrap_or_default())
}

fn calibration(root: &Table) -> Result<Calibration> {
    let margin = margin(root)?;
    let time = |value: &Value| Ok(Span::of_nanos(value.span()?.0 as f64 * margin));
    let is_partial = root.require("runtime", "\"its version\"")?.text()?.ends_with(FIRST_RUNTIME);
    let waiting = |times: &Table, rights: &Table| {
        let (span, release) =
            (|key| time(times.require(key, "\"50 us\"")?), times.optional("release", time)?);
        let was_realtime = rights.optional("realtime", Value::flag)?.unwrap_or(true);
        Ok(Waiting {
            wakeup_latency: span("wakeup_latency")?,
            turn: span("turn")?,
            release,
            is_partial,
            was_realtime,
        })
    };
    let spinning = |value: &Value| {
        let table = value.table()?;
        table.only(&["wakeup_latency", "turn", "realtime"])?;
        waiting(&table, &table)
    };
    let (machine, is_current, steps) = (root.table("machine")?, is_current(root)?, steps(root)?);
    Ok(Calibration {
        processor: machine.require("processor", "\"its model\"")?.text()?.into(),
        slowness: root.optional("reference", time)?.unwrap_or(REFERENCE).max(REFERENCE).0 as f64
            / REFERENCE.0 as f64,
        sleeping: waiting(root, &machine)?,
        spinning: root.optional("spin", spinning)?,
        is_current,
        steps: steps.iter().map(|step| measurement(&step.table()?, margin)).collect::<Result<_>>()?,
    })
}

fn measurement(table: &Table, margin: f64) -> Result<(String, [Measurement; 2])> {
    table.only(&[
        "operator",
        "fingerprint",
        "fixed_ns",
        "per_tuple_ns",
        "slower_ns",
        "backlog_ns",
        "spin",
    ])?;
    let nanos = |value: &Value| Ok(margin * to_f64(value.number(1 << 50)?));
    let with_fixed = |fixed: &Table| {
        Ok(Measurement {
            fixed: nanos(fixed.require("fixed_ns", "500")?)?,
            per_tuple: table.optional("per_tuple_ns", nanos)?,
            slower: fixed.optional("slower_ns", nanos)?.unwrap_or(0.0),
            backlog: fixed.optional("backlog_ns", nanos)?.unwrap_or(0.0),
        })
    };
    let spinning = |value: &Value| {
        let table = value.table()?;
        table.only(&["fixed_ns", "slower_ns", "backlog_ns"])?;
        with_fixed(&table)
    };
    let cold = with_fixed(table)?;
    // What holds with the caches flushed holds without that too.
    let warm = table.optional("spin", spinning)?.unwrap_or(cold);
    Ok((table.require("fingerprint", "\"its hash\"")?.text()?.into(), [cold, warm]))
}

/// A calibration's text with another margin.
pub fn with_margin(text: &str, margin: f64) -> String {
    let line = |line: &str| {
        if line.starts_with("margin =") { format!("margin = {margin}\n") } else { format!("{line}\n") }
    };
    text.lines().map(line).collect()
}

/// A new calibration's text, with what the `old` profile has learnt of the data. Its adapted times
/// are left behind, since the calibration measures the machine afresh.
pub fn succeeding(text: &str, old: Option<&str>) -> String {
    let mut adapted = old.and_then(|old| parse(old).ok()).map_or(Vec::new(), |old| old.adapted);
    adapted.retain(|entry| !entry.figure.is_timing());
    if adapted.is_empty() { text.into() } else { rewrite(text, &adapted) }
}

impl Profile {
    /// The text of one that has nothing yet.
    pub const EMPTY: &str =
        "# Figures that runs have proven false, as `qsc adapt` corrected them.\nformat = 1\n";
}

impl Calibration {
    /// Neither way says anything about the other.
    pub fn waiting(&self, wait: Wait) -> Option<Waiting> {
        match wait {
            Wait::Sleep => Some(self.sleeping),
            Wait::Spin => self.spinning,
        }
    }

    pub fn measurement(
        &self,
        query: &Query,
        circuit: &Circuit,
        step: StepId,
        wait: Wait,
    ) -> Option<Measurement> {
        let &[cold, warm] = self.steps.get(&fingerprint(query, circuit, step)).filter(|_| self.is_current)?;
        Some(if wait == Wait::Spin { warm } else { cold })
    }
}
