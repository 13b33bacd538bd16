//! `qsc init`: a plan for a recording.
//!
//! The file's first lines suggest its layout and its time, and a pass over all rows the types. The
//! executable's own reader then reads it as drafted, which gives the timestamps. No pass keeps rows.

pub mod can;
pub mod channels;
mod columns;
mod counts;
mod digits;
mod draft;
mod dry_run;
pub mod headings;
mod instruments;
mod labels;
mod layout;
pub mod line;
mod order;
mod pace;
mod rates;
pub mod reading;
mod rows;
mod shapes;
mod spelling;
mod splittings;
#[cfg(test)]
mod tests;
mod time;

use std::time::Duration;

use qsc_core::Zone;
use qsc_formats::channels::FileFormat;
use qsc_formats::time::local::Pass;
use qsc_formats::wav::frames::{self, Encoding, Frames};
use qsc_formats::{DateOrder, FieldType, Input, Next, Place, TimeUnit};

use crate::admit::Options;
use crate::analysis::analyse;
use crate::parse;
use crate::plan::{Class, limits};
use crate::units::{self, Rate};
use draft::{Column, Draft};
use line::{Line, about};
use rows::Rows;

pub const STARTER: &str = include_str!("../../templates/starter.toml");

/// Opens the file at its start, as often as asked.
pub type Open<'a> = &'a dyn Fn() -> Result<Input, String>;

/// What the user knows, where the file does not say.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The heading of the time, or its cell from 0, or several with commas between them.
    pub time: Option<String>,
    pub unit: Option<TimeUnit>,
    pub format: Option<String>,
    /// In the unit of the time.
    pub wrap: Option<String>,
    pub sort: bool,
    pub rate: Option<Rate>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<u8>,
    pub zone: Option<Zone>,
    pub repeated_hour: Option<Pass>,
    /// Of a CAN log: those to read, if not all.
    pub messages: Vec<String>,
    /// The same for the groups of a file with channels, by name or number.
    pub groups: Vec<String>,
}

/// What kind of file it is.
pub enum Content {
    /// A CAN log.
    Frames,
    Channels(&'static FileFormat),
    /// Text, or WAV.
    Other,
}

impl Content {
    /// Fails if a flag is for another kind.
    pub fn of(open: Open, has_dbc: bool, hints: &Hints) -> Result<Self, String> {
        let format = open()?.file().and_then(FileFormat::of);
        let asks_for_frames = has_dbc || !hints.messages.is_empty();
        let may_be_log = hints.groups.is_empty() && (asks_for_frames || !can::has_measurements(open));
        if format.is_none() && !hints.groups.is_empty() {
            Err("it has no groups or topics, so --group does not apply".into())
        } else if may_be_log && can::is_log(open) == Ok(true) {
            Ok(Self::Frames)
        } else if asks_for_frames {
            let why = "it is no log of candump, ASC, BLF or MDF, so --dbc and --message do not apply";
            Err(can::mdf_fault(open).unwrap_or(why.into()))
        } else {
            Ok(format.map_or(Self::Other, Self::Channels))
        }
    }
}

pub struct Inferred {
    pub plan: String,
    /// What was guessed or left out. The plan has each as a comment too.
    pub warnings: Vec<String>,
}

fn read_frames(mut input: Input) -> Result<Frames, String> {
    if !frames::is_wav(&mut input)? {
        return Err("it is no WAV file, as the first is".into());
    }
    let mut frames = Frames::open(input)?;
    while frames.next(Duration::MAX, |_| {})? != Next::End {}
    Ok(frames)
}

fn sound(input: Input, draft: &mut Draft) -> Result<(), String> {
    let (mut next, mut first, mut is_wide) = (input, None, false);
    let shape = loop {
        let name = next.name();
        let Frames { input, shape, read, note, .. } = read_frames(next).map_err(|why| about(name, why))?;
        if *first.get_or_insert((shape.rate, shape.channels)) != (shape.rate, shape.channels) {
            return Err(about(name, "it has another rate or other channels than the first file".into()));
        }
        draft.warnings.extend(note.map(|note| about(name, note)));
        is_wide |= matches!(shape.encoding, Encoding::Signed32 | Encoding::Float64);
        draft.rows += read;
        let Some(following) = input.following() else { break shape };
        next = following;
    };
    if shape.channels > limits::COLUMNS {
        return Err(format!("it has {} channels, and the limit is {}", shape.channels, limits::COLUMNS));
    }
    let kind = if is_wide { FieldType::F64 } else { FieldType::F32 };
    let channel = |channel| Column::new(format!("ch{channel}"), Place::Channel(channel), kind);
    (draft.kind, draft.columns) = ("wav", (0..shape.channels).map(channel).collect());
    draft.set_rate(units::rate(&format!("{} Hz", shape.rate))?, "from the file's header");
    draft.set_class(Class::Continuous, "a sampled signal, scaled to ±1");
    Ok(())
}

fn text(open: Open, hints: &Hints, draft: &mut Draft) -> Result<(), String> {
    let mut rows = Rows::find(open, hints.decimal == Some(b'.'))?;
    if let Some(cell) = rows.layout.as_ref().and_then(layout::Layout::unnamed_cell) {
        return Err(format!(
            "it is a recording, but cell {} of its header has no name of its own; give it that of the source's column",
            cell + 1
        ));
    }
    draft.kind = if rows.layout.is_some() { "csv" } else { "jsonl" };
    if let Some(line) = rows.layout.as_ref().and_then(|layout| layout.row_above) {
        draft.warn(format!("line {line} looks like a row, but is skipped, since it stands above the header"));
    }
    if let Some(line) = rows.stray_quote()? {
        (rows.multiline, draft.dialect.multiline) = (Some(false), Some(false));
        draft.set("multiline", "false".into(), "a quote that does not close on its line is text");
        draft.warn(format!("the quote at line {line} is read as text, so each line is a row; if quotes enclose cells of several lines, write multiline = true"));
    }
    if let Some(separator) = rows.layout.as_ref().and_then(|layout| layout.first_separator) {
        draft.dialect.first_separator = Some(separator);
        draft.set("first_separator", draft::string(separator), "after the time that a serial monitor adds");
    }
    draft.warnings.extend(labels::find(&mut rows)?);
    let stamp = time::choose(&mut rows, hints)?;
    let file_counts = counts::file_counts(&mut rows, stamp.as_ref())?;
    columns::draft(&rows, stamp.as_ref(), &file_counts, hints, draft)?;
    dry_run::locate(open, &rows, file_counts.first_line, draft);
    rows.check_files(draft)?;
    let read = |request, visit: &mut dyn FnMut(i64, Line)| dry_run::pass(open, request, u64::MAX, visit);
    if draft.time.is_none() {
        dry_run::read(&read, draft)?;
        return instruments::draft_clock(rows.layout.as_ref(), hints, draft);
    }
    timed(&read, file_counts.dates.are_local, hints, draft)
}

/// Completes a draft that has a time with what its timestamps show. `is_local` is for date-times that name no zone.
fn timed(read: dry_run::Read, is_local: bool, hints: &Hints, draft: &mut Draft) -> Result<(), String> {
    let (mut steps, mut order) = dry_run::read(read, draft)?;
    let is_count = !draft.has_key("time");
    if !hints.sort && is_count && order::find_wrap(read, &order, draft)? {
        (steps, order) = dry_run::times(read, draft)?.0;
    }
    order::check(&mut order, steps.disorder.0, is_local, hints, draft)?;
    let request = draft.request();
    let times = |visit: &mut dyn FnMut(i64, Line)| read(request.clone(), visit).map(drop);
    pace::draft(&times, steps, order.is_newest_first(), hints, draft)
}

/// The plan of these sources, with what it takes to be admitted: more memory, or no timing tests.
fn admitted(drafts: Vec<Draft>) -> Result<Inferred, String> {
    for replay_only in [false, true] {
        let mut memory = None;
        for _ in 0..2 {
            let text = draft::text(&drafts, replay_only, memory);
            let parsed = parse::parse(&text, &Default::default()).map_err(|mut errors| errors.swap_remove(0));
            let analysis = parsed.and_then(|plan| analyse(plan, None, Options::default()));
            let analysis = analysis.map_err(|error| format!("no valid plan reads it: {}", error.message))?;
            if analysis.is_admitted() {
                return Ok(Inferred {
                    plan: text,
                    warnings: drafts.into_iter().flat_map(|draft| draft.warnings).collect(),
                });
            }
            memory =
                Some(analysis.sizes.memory.total().0.div_ceil(256 << 20) * 256).filter(|&mib| mib <= 1536);
        }
    }
    Err("putting its rows in order takes more memory than an executable can have; sort it by time".into())
}

/// A plan that passes every row of the file at `path` through. An error completes "PATH: ".
pub fn infer(path: &str, open: Open, hints: &Hints) -> Result<Inferred, String> {
    let (mut draft, mut input) = (Draft::new(path), open()?);
    if frames::is_wav(&mut input).map_err(|why| about(input.name(), why))? {
        sound(input, &mut draft)?
    } else {
        text(open, hints, &mut draft)?
    }
    admitted(vec![draft])
}
