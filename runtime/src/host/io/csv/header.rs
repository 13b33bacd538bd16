//! Finds the table in a file: its delimiter, its header, and the cell of each column.

use std::borrow::Cow;

use super::super::{Decode, Input, quoted};
use super::cells::Cells;
use super::record::{self, Split};
use super::recording;
use crate::host::{ColumnPlan, Epoch, Place, SourcePlan, Stamps, TimeUnit, say};
use crate::state::pass;
use crate::{State, Tape};

/// Lines in which the header is looked for.
const PREAMBLE: u64 = 1000;
/// Rows of units or comments that may stand between the header and the data.
const UNIT_ROWS: usize = 3;

/// What a cell of each row is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Unused,
    Time(TimeUnit),
    Column(usize),
    /// The last cell of a recording.
    Mark,
    /// More than one of these.
    Several,
}

pub struct Table {
    pub plan: &'static SourcePlan,
    pub delimiter: u8,
    pub time: Option<(usize, TimeUnit)>,
    /// The cell of each column.
    pub columns: Vec<usize>,
    /// The role of each cell, up to the last that has one.
    pub roles: Vec<Role>,
    /// In a recording, the cell of its marks.
    pub marks: Option<usize>,
}

impl Table {
    /// Each column, or `None` for the time, with its cell.
    pub fn wanted(&self) -> impl Iterator<Item = (Option<usize>, usize)> {
        let columns = self.columns.iter().enumerate().map(|(column, &index)| (Some(column), index));
        self.time.iter().map(|&(index, _)| (None, index)).chain(columns)
    }

    fn with_marks(mut self, index: usize) -> Self {
        self.roles.resize(index, Role::Unused);
        self.roles.push(Role::Mark);
        Self { marks: Some(index), ..self }
    }

    pub fn new(
        plan: &'static SourcePlan,
        delimiter: u8,
        time: Option<(usize, TimeUnit)>,
        columns: Vec<usize>,
    ) -> Self {
        let mut roles = Vec::new();
        let of_columns = columns.iter().enumerate().map(|(column, &index)| (index, Role::Column(column)));
        for (index, role) in of_columns.chain(time.map(|(index, unit)| (index, Role::Time(unit)))) {
            roles.resize(roles.len().max(index + 1), Role::Unused);
            roles[index] = if roles[index] == Role::Unused { role } else { Role::Several };
        }
        Self { plan, delimiter, time, columns, roles, marks: None }
    }
}

impl State for Table {
    fn pass(&mut self, tape: &mut Tape) {
        use TimeUnit::*;
        let (mut index, mut unit) = (self.time.map(|time| time.0), self.time.map_or(Seconds, |time| time.1));
        tape.choice(&mut unit, &[Seconds, Millis, Micros, Nanos, DateTime]);
        pass!(tape, self.delimiter, index, self.columns, self.marks);
        let table =
            Self::new(self.plan, self.delimiter, index.map(|index| (index, unit)), self.columns.clone());
        *self = self.marks.into_iter().fold(table, Self::with_marks);
    }
}

/// Why a line is not the header.
enum Mismatch {
    Missing(Vec<&'static str>),
    Twice(&'static str),
    /// It heads a recording that cannot be played.
    Recording(String),
}

fn own_unit(plan: &SourcePlan) -> TimeUnit {
    if plan.epoch == Epoch::Calendar { TimeUnit::DateTime } else { TimeUnit::Seconds }
}

/// The table of a recording, which has the plan's names, whatever the source's own file has.
fn recorded(plan: &'static SourcePlan, cells: &[Cow<str>], delimiter: u8) -> Option<Result<Table, Mismatch>> {
    let (marks, format) =
        cells.iter().enumerate().rev().find_map(|(index, cell)| Some((index, recording::format(cell)?)))?;
    let (names, refusal) = (&cells[..marks], |why: &str| Some(Err(Mismatch::Recording(why.into()))));
    if format != recording::FORMAT {
        return refusal("is in a newer format; build the plan with a newer qsc");
    }
    if !names.first().is_some_and(|first| first.trim_start_matches(['#', ' ']).eq_ignore_ascii_case("time")) {
        return refusal("has been rearranged; put `time` first, and the column of its marks last");
    }
    // As the header was written: on one line, and with an apostrophe before a formula.
    let bare = |name: &str| name.replace(['\r', '\n'], " ").trim_start_matches('\'').trim().to_lowercase();
    let cell = |(column, ColumnPlan { name, .. }): (usize, &ColumnPlan)| {
        // Names can differ in their spaces or case alone, so the place that it was written in goes first.
        let mut places = [column + 1].into_iter().chain(1..names.len());
        places.find(|&place| names.get(place).is_some_and(|other| bare(other) == bare(name))).ok_or_else(
            || Mismatch::Recording(format!("has no column `{name}`; is it of the source `{}`?", plan.name)),
        )
    };
    Some(plan.columns.iter().enumerate().map(cell).collect::<Result<_, _>>().map(|columns| {
        Table::new(plan, delimiter, Some((0, own_unit(plan))), columns).with_marks(names.len())
    }))
}

/// The cell headed `name`: as it is spelled, or else whatever its case.
fn cell_named(cells: &[Cow<str>], name: &'static str) -> Result<Option<usize>, Mismatch> {
    let wanted = name.trim();
    // Loggers often write their header as a comment.
    let label = |index: usize| {
        if index == 0 && !wanted.starts_with('#') {
            cells[0].trim_start_matches(['#', ' '])
        } else {
            &cells[index]
        }
    };
    let mut found: Vec<usize> = (0..cells.len()).filter(|&index| label(index) == wanted).collect();
    if found.is_empty() {
        found =
            (0..cells.len()).filter(|&index| label(index).to_lowercase() == wanted.to_lowercase()).collect();
    }
    if found.len() > 1 { Err(Mismatch::Twice(name)) } else { Ok(found.pop()) }
}

/// The table that `cells` would head. A file that a sink wrote has the plan's own names and a
/// `time` column, and is understood too.
fn headed_by(plan: &'static SourcePlan, cells: &[Cow<str>], delimiter: u8) -> Result<Table, Mismatch> {
    if let Some(table) = recorded(plan, cells, delimiter) {
        return table;
    }
    let mut missing = Vec::new();
    let mut locate = |place: Place, name: &'static str| {
        let header = match place {
            Place::Index(index) => return Ok(index),
            Place::Header(header) => header,
            Place::Channel(_) => name,
        };
        Ok(cell_named(cells, header)?.unwrap_or_else(|| {
            missing.push(header);
            0
        }))
    };
    let columns =
        plan.columns.iter().map(|column| locate(column.place, column.name)).collect::<Result<_, _>>()?;
    let time = match plan.stamps {
        Stamps::Column(place, unit) => Some((locate(place, "time")?, unit)),
        // A CSV source without a `time` key counts rows, whatever its file has.
        _ if plan.path.is_some() && !matches!(plan.columns[0].place, Place::Channel(_)) => None,
        _ => cell_named(cells, "time")?.map(|index| (index, own_unit(plan))),
    };
    if missing.is_empty() {
        Ok(Table::new(plan, delimiter, time, columns))
    } else {
        Err(Mismatch::Missing(missing))
    }
}

/// The length of the next line without and with its ending, or `None` at the end of the file.
fn next_line(input: &mut Input) -> Result<Option<(usize, usize)>, String> {
    loop {
        let bytes = input.bytes();
        let length = bytes.iter().take_while(|&&byte| byte != b'\n' && byte != b'\r').count();
        match record::line_ending(&bytes[length..], input.is_exhausted()) {
            Some(ending) => return Ok((length + ending > 0).then_some((length, length + ending))),
            None if length > 1 << 20 => {
                return Err("its first lines are longer than 1 MiB; is this a CSV file?".into());
            }
            None => input.await_more()?,
        }
    }
}

/// The ways to split a line, those with the most cells first. A tab or a semicolon goes before a
/// comma, which may be a decimal mark; so does a semicolon where there is one cell.
fn splits(line: &[u8]) -> Vec<(u8, Vec<Cow<'_, str>>)> {
    let split = |delimiter| match record::split(line, delimiter, true) {
        Split::Record(record) if !record.is_empty() => Some((delimiter, record.cells)),
        _ => None,
    };
    let mut splits: Vec<_> = [b';', b'\t', b','].into_iter().filter_map(split).collect();
    splits.sort_by_key(|(_, cells)| cells.len() == 1);
    splits
}

/// Consumes what comes before the first row. Returns the table, and the line of that row.
pub fn find<T: Decode>(
    plan: &'static SourcePlan,
    input: &mut Input,
    name: &str,
) -> Result<(Table, u64), String> {
    let is_index = |place: Place| matches!(place, Place::Index(_));
    let by_index = plan.columns.iter().all(|column| is_index(column.place))
        && !matches!(plan.stamps, Stamps::Column(place, _) if !is_index(place));
    // The line that came nearest: how many headers it lacks, and the message.
    let mut nearest: Option<((usize, usize), String)> = None;
    for line in 1..=PREAMBLE {
        let Some((length, with_ending)) = next_line(input)? else { break };
        let mut header = None;
        for (delimiter, cells) in splits(&input.bytes()[..length]) {
            match headed_by(plan, &cells, delimiter) {
                Ok(table) if table.marks.is_some() => {
                    input.consume(with_ending);
                    return Ok((table, line + 1));
                }
                Err(Mismatch::Recording(why)) => return Err(format!("this recording {why}")),
                Ok(table) if !by_index => {
                    header = Some(table);
                    break;
                }
                // Without names, the table begins at the first line that is more than words.
                Ok(table) if cells.len() >= table.roles.len() => {
                    if !Cells::is_words::<T>(&table, &cells) {
                        return Ok((table, line));
                    }
                    break;
                }
                Ok(_) => {}
                Err(Mismatch::Twice(header)) => {
                    return Err(format!(
                        "line {line}: two columns are headed `{header}`; choose one with `index`"
                    ));
                }
                Err(Mismatch::Missing(missing)) => {
                    let rank = (missing.len(), usize::from(cells.len() == 1));
                    if nearest.as_ref().is_none_or(|(best, _)| rank < *best) {
                        let has: Vec<String> = cells.iter().take(40).map(|cell| quoted(cell)).collect();
                        let (missing, has) = (missing.join("`, `"), has.join(", "));
                        nearest =
                            Some((rank, format!("no column is headed `{missing}`; line {line} has {has}")));
                    }
                }
            }
        }
        input.consume(with_ending);
        if let Some(table) = header {
            return skip_units::<T>(&table, input, line + 1, name).map(|line| (table, line));
        }
    }
    Err(match nearest {
        Some((_, why)) => {
            format!("{why}. Give the column its `header` or `index` in the source `{}`", plan.name)
        }
        None if by_index => format!("no row has the cells that the source `{}` names by `index`", plan.name),
        None => "it is empty, without even a header".into(),
    })
}

fn skip_units<T: Decode>(table: &Table, input: &mut Input, mut line: u64, name: &str) -> Result<u64, String> {
    let mut skipped = 0;
    while skipped < UNIT_ROWS
        && let Some((length, with_ending)) = next_line(input)?
    {
        match record::split(&input.bytes()[..length], table.delimiter, true) {
            Split::Record(record) if Cells::is_words::<T>(table, &record.cells) => {
                let text = quoted(&String::from_utf8_lossy(&input.bytes()[..length]));
                say(&format!("note: {name}: line {line} is skipped as a row of units: {text}"));
                skipped += 1;
            }
            Split::Record(record) if record.is_empty() => {}
            Split::End => {}
            _ => break,
        }
        input.consume(with_ending);
        line += 1;
    }
    Ok(line)
}
