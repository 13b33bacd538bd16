//! Finds the table in the first lines of a file, without knowing any heading.

use std::collections::BTreeMap;

use super::headings::is_unit;
use crate::read::dates::{self, Doubt};
use crate::read::header::{self, PREAMBLE, UNIT_ROWS};
use crate::read::input::Input;
use crate::read::numbers::Number;
use crate::read::record::{self, SEPARATORS};
use crate::read::table::join_date_times;
use crate::read::value::{is_missing, truth};
use crate::read::{labview, recording};

/// The rows at the end of the sample that show what a row looks like.
const MODELS: usize = 20;

#[derive(Default)]
pub struct Layout {
    pub separator: u8,
    /// The lines above the first row.
    pub preamble: Vec<String>,
    /// Empty without a header.
    pub headings: Vec<String>,
    pub units: Vec<String>,
    pub width: usize,
    pub begins_with_value: bool,
    pub is_labview: bool,
    /// The leading cells of each row that are no columns, but an oscilloscope's settings.
    pub settings: usize,
    /// In a recording, the cell of its marks.
    pub marks: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Empty,
    Word,
    Value,
}

pub fn is_number(cell: &str) -> bool {
    Number::of(cell).is_some_and(|number| number.fits(b'.') || number.fits(b','))
}

pub fn is_clock(cell: &str) -> bool {
    dates::clock(cell).is_some_and(|(_, rest)| rest.is_empty())
}

pub fn is_date(cell: &str) -> bool {
    dates::date_time(cell, None, None) != Err(Doubt::Unreadable)
}

pub fn is_value(cell: &str) -> bool {
    is_number(cell)
        || is_clock(cell)
        || truth(cell).is_some()
        || cell.contains(|c: char| c.is_ascii_digit()) && is_date(cell)
}

/// A line, split in one way.
struct Line {
    number: usize,
    sorts: Vec<Sort>,
    /// The letters and digits of its values.
    weight: usize,
    is_comment: bool,
}

impl Line {
    fn new(number: usize, text: &str, separator: u8, joins: bool) -> Self {
        let mut cells = record::cells(text.as_bytes(), separator);
        if joins {
            join_date_times(&mut cells);
        }
        let sort = |cell: &str| {
            if is_missing(cell) {
                Sort::Empty
            } else if is_value(cell) {
                Sort::Value
            } else {
                Sort::Word
            }
        };
        let sorts: Vec<Sort> = cells.iter().map(|cell| sort(cell)).collect();
        let values = cells.iter().zip(&sorts).filter(|(_, sort)| **sort == Sort::Value);
        let weight = values.map(|(cell, _)| cell.bytes().filter(u8::is_ascii_alphanumeric).count()).sum();
        let is_comment = ["# ", "% ", "//"].iter().any(|start| text.starts_with(start));
        Self { number, sorts, weight, is_comment }
    }

    fn at(&self, cell: usize) -> Sort {
        self.sorts.get(cell).copied().unwrap_or(Sort::Empty)
    }
}

/// What most of the last rows look like.
struct Model {
    width: usize,
    /// The cells that hold values.
    values: Vec<usize>,
    weight: usize,
}

impl Model {
    fn of(lines: &[Line]) -> Option<Self> {
        let valued = lines.iter().rev().filter(|line| line.weight > 0 && !line.is_comment);
        // In a short file, the lines above the table must not outvote it.
        let count = (valued.clone().count() / 2 + 1).min(MODELS);
        let models: Vec<&Line> = valued.take(count).collect();
        let mut widths = BTreeMap::new();
        models.iter().for_each(|line| *widths.entry(line.sorts.len()).or_insert(0) += 1);
        let width = widths.into_iter().max_by_key(|&(_, count)| count)?.0;
        let count = |cell: usize, sort| models.iter().filter(|line| line.at(cell) == sort).count();
        let values: Vec<usize> =
            (0..width).filter(|&cell| count(cell, Sort::Value) >= count(cell, Sort::Word).max(1)).collect();
        let weight = lines.iter().rev().take(MODELS).map(|line| line.weight).sum();
        (!values.is_empty()).then_some(Self { width, values, weight })
    }

    fn has(&self, line: &Line, sort: Sort) -> bool {
        self.values.iter().any(|&cell| line.at(cell) == sort)
    }

    fn is_row(&self, line: &Line) -> bool {
        !line.is_comment
            && self.has(line, Sort::Value)
            && !self.has(line, Sort::Word)
            && 2 * line.sorts.len() > self.width
    }

    /// Channels may be headed by their numbers, but then the first column is not.
    fn is_wordy(&self, line: &Line) -> bool {
        line.at(self.values[0]) == Sort::Word || !self.has(line, Sort::Value) || line.is_comment
    }
}

fn owned(cells: Vec<std::borrow::Cow<str>>) -> Vec<String> {
    cells.into_iter().map(Into::into).collect()
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// The layout with one separator, and how well it fits: by its header, and by its values.
fn attempt(texts: &[String], separator: u8, joins: bool) -> Option<((bool, usize, bool), Layout)> {
    let lines = texts.iter().enumerate().map(|(number, text)| Line::new(number, text, separator, joins));
    let lines: Vec<Line> = lines.filter(|line| !line.sorts.is_empty()).collect();
    let model = Model::of(&lines)?;
    let begins_rows = |at: &usize| lines[*at..].iter().take(3).all(|line| model.is_row(line));
    let first_row = lines.iter().position(|line| model.is_row(line))?;
    let heads = |at: usize| owned(header::headings(texts[lines[at].number].as_bytes(), separator));
    let may_head = |&at: &usize| {
        model.is_wordy(&lines[at]) && lines[at].sorts.contains(&Sort::Word) && {
            let cells = heads(at);
            if separator == b' ' {
                cells.len() == model.width
            } else {
                2 * cells.len() > model.width
                    && filled(&cells) >= model.width.min(2) - usize::from(cells[0].is_empty())
            }
        }
    };
    let rows = (first_row..lines.len()).find(begins_rows).unwrap_or(first_row);
    let is_late_header = |at: &usize| {
        may_head(at)
            && !model.has(&lines[*at], Sort::Value)
            && heads(*at).len() >= model.width
            && !lines[*at].is_comment
            && lines.get(at + 1).is_some_and(|next| model.is_row(next))
    };
    let nearest =
        (0..rows).rev().find(may_head).or_else(|| (rows..lines.len().min(rows + 50)).find(is_late_header));
    let mut layout = Layout {
        separator,
        width: model.width,
        begins_with_value: model.values[0] == 0,
        ..Layout::default()
    };
    let mut start = first_row;
    if let Some(nearest) = nearest {
        let is_adjacent =
            |&at: &usize| may_head(&at) && lines[nearest].number - lines[at].number == nearest - at;
        let group: Vec<usize> = (0..=nearest).rev().take(UNIT_ROWS + 1).take_while(is_adjacent).collect();
        let is_units = |at: usize| {
            let cells = heads(at);
            let units = cells.iter().filter(|cell| is_unit(cell)).count();
            2 * units > filled(&cells)
                || 2 * units == filled(&cells) && is_unit(&cells[0])
                || cells[0] == "Sequence"
        };
        let names = group
            .iter()
            .copied()
            .filter(|&at| !is_units(at) && filled(&heads(at)) >= filled(&heads(nearest)).min(model.width));
        let at = names
            .rev()
            .max_by_key(|&at| (!lines[at].is_comment, filled(&heads(at)).min(model.width)))
            .unwrap_or(group[group.len() - 1]);
        layout.headings = heads(at);
        layout.width = layout.headings.len();
        let is_above_rows = |&line: &usize| {
            !model.is_row(&lines[line])
                && model.is_wordy(&lines[line])
                && (line <= nearest
                    || lines[line].is_comment
                    || separator == b' ' && model.has(&lines[line], Sort::Word))
        };
        start = (at + 1..lines.len()).find(|line| !is_above_rows(line))?;
        if let Some(units) = (at + 1..start).find(|&line| !lines[line].is_comment || is_units(line)) {
            layout.units = heads(units);
        }
    }
    layout.preamble = texts[..lines[start].number].to_vec();
    let is_headed =
        layout.headings.len() == model.width || filled(&layout.headings) + 1 >= model.width.max(3);
    Some(((is_headed, model.weight, model.width > 1), layout))
}

/// A table of text alone has its header where its usual width begins.
fn wordy(texts: &[String]) -> Option<Layout> {
    let width = |text: &String, separator| record::cells(text.as_bytes(), separator).len();
    let last = texts.iter().rfind(|text| !text.is_empty())?;
    let separator =
        SEPARATORS[..4].iter().copied().find(|&separator| width(last, separator) > 1).unwrap_or(b';');
    let at = texts.iter().position(|text| width(text, separator) == width(last, separator))?;
    let headings = owned(header::headings(texts[at].as_bytes(), separator));
    Some(Layout {
        separator,
        width: headings.len(),
        headings,
        preamble: texts[..=at].to_vec(),
        ..Layout::default()
    })
}

fn of_labview(texts: &[String]) -> Option<Layout> {
    let at = texts.iter().position(|text| text.starts_with(labview::X_VALUE))?;
    let separator = *texts[at].as_bytes().get(labview::X_VALUE.len())?;
    let cells = |text: &String| owned(record::cells(text.as_bytes(), separator));
    let mut units =
        texts[..at].iter().find(|text| text.starts_with("Y_Unit_Label")).map_or_else(Vec::new, cells);
    units.iter_mut().take(1).for_each(|unit| *unit = "s".into());
    let (headings, preamble) = (cells(&texts[at]), texts[..=at].to_vec());
    Some(Layout {
        separator,
        preamble,
        width: headings.len(),
        headings,
        units,
        begins_with_value: true,
        is_labview: true,
        ..Layout::default()
    })
}

fn of_recording(first: &str) -> Option<Layout> {
    SEPARATORS[..3].iter().find_map(|&separator| {
        let headings = owned(record::cells(first.as_bytes(), separator));
        let marks = Some(headings.iter().rposition(|cell| recording::format(cell).is_some())?);
        Some(Layout {
            separator,
            preamble: vec![first.into()],
            width: headings.len(),
            headings,
            marks,
            ..Layout::default()
        })
    })
}

/// Older Tektronix oscilloscopes put their settings beside the rows, and no header above them.
fn of_tektronix(first: &str) -> Option<Layout> {
    let cells = record::cells(first.as_bytes(), b',');
    let is_such =
        cells.len() >= 5 && cells[0] == "Record Length" && cells[3..5].iter().all(|cell| is_number(cell));
    let units = ["", "", "", "s"].map(Into::into).into();
    is_such.then(|| Layout { separator: b',', width: cells.len(), settings: 3, units, ..Layout::default() })
}

/// The first lines as UTF-8.
fn sample(input: &mut Input) -> Result<Vec<String>, String> {
    let (mut texts, mut size) = (Vec::new(), 0);
    while texts.len() < PREAMBLE as usize + 2 * MODELS && (size < record::LONGEST / 4 || texts.len() < 8) {
        let found = input.await_line(0).map_err(|why| format!("line {}: {why}", texts.len() + 1))?;
        let Some((line, length)) = found else { break };
        // The brackets keep empty cells at the ends from being trimmed.
        let text = record::decode(&[b"[", line, b"]"].concat()).into_owned();
        texts.push(text[1..text.len() - 1].to_owned());
        size += length;
        input.consume(length);
    }
    Ok(texts)
}

pub fn find(input: &mut Input) -> Result<Layout, String> {
    let texts = sample(input)?;
    let first = texts.first().ok_or("it is empty")?;
    let is_binary =
        |text: &String| text.chars().filter(|&c| c.is_control() && !"\t\0\u{1b}".contains(c)).count() > 2;
    if texts.iter().take(3).any(is_binary) {
        return Err("it is not text; qsc reads CSV, LabVIEW's .lvm, JSON Lines and WAV".into());
    }
    if first.as_bytes().starts_with(labview::SIGNATURE) {
        return of_labview(&texts).ok_or("it is a LabVIEW file without a line of headings".into());
    }
    let ways = SEPARATORS.into_iter().map(|separator| (separator, false)).chain([(b' ', true)]);
    let best = || {
        ways.filter_map(|(separator, joins)| attempt(&texts, separator, joins))
            .rev()
            .max_by_key(|(fit, _)| *fit)
    };
    of_recording(first)
        .or_else(|| of_tektronix(first))
        .or_else(|| best().map(|(_, layout)| layout))
        .or_else(|| wordy(&texts))
        .ok_or("it is empty".into())
}
