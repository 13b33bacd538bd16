//! Finds the table in the first lines of a file, without knowing any heading.

use qsc_formats::Input;
use qsc_formats::csv::header::{PREAMBLE, UNIT_ROWS};
use qsc_formats::csv::headings::headings;
use qsc_formats::csv::record::{self, SEPARATORS};
use qsc_formats::csv::{labview, recording};

use super::headings::{is_unit, time_unit};
use super::shapes::{CellKind, Line, PATTERN_ROWS, RowPattern, Splitting, is_number};
use super::splittings::splittings;

#[derive(Default)]
pub struct Layout {
    pub separator: u8,
    pub first_separator: Option<&'static str>,
    /// The lines above the first row.
    pub preamble: Vec<String>,
    /// Empty without a header.
    pub headings: Vec<String>,
    pub units: Vec<String>,
    pub width: usize,
    pub begins_with_value: bool,
    /// A line above the header that could be a row.
    pub row_above: Option<usize>,
    pub is_labview: bool,
    /// The leading cells of each row that are no columns, but an oscilloscope's settings.
    pub settings: usize,
    /// In a recording, the cell of its marks.
    pub marks: Option<usize>,
}

impl Layout {
    /// Of a recording, whose columns are found by name: the first heading that is empty, or repeats another.
    pub fn unnamed_cell(&self) -> Option<usize> {
        let mut seen = std::collections::HashSet::from([""]);
        self.headings[..self.marks?].iter().position(|heading| !seen.insert(heading.trim_start_matches('\'')))
    }

    fn headed(separator: u8, headings: Vec<String>, preamble: &[String]) -> Self {
        Self { separator, width: headings.len(), headings, preamble: preamble.into(), ..Self::default() }
    }
}

fn owned(cells: Vec<std::borrow::Cow<str>>) -> Vec<String> {
    cells.into_iter().map(Into::into).collect()
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// The lines that are not empty, split with one separator.
struct Attempt<'a> {
    texts: &'a [String],
    separator: u8,
    first_separator: Option<&'static str>,
    lines: Vec<Line>,
    pattern: RowPattern,
}

impl<'a> Attempt<'a> {
    fn new(texts: &'a [String], splitting: Splitting) -> Option<Self> {
        let Splitting { separator, first_separator, .. } = splitting;
        let lines = texts.iter().enumerate().map(|(number, text)| Line::new(number, text, splitting));
        let lines: Vec<Line> = lines.filter(|line| !line.kinds.is_empty()).collect();
        Some(Self { texts, separator, first_separator, pattern: RowPattern::of(&lines)?, lines })
    }

    fn headings(&self, at: usize) -> Vec<String> {
        let mut cells = headings(self.texts[self.lines[at].number].as_bytes(), self.separator);
        record::part_first(&mut cells, self.first_separator);
        owned(cells)
    }

    fn is_row(&self, at: usize) -> bool {
        self.lines.get(at).is_some_and(|line| self.pattern.is_row(line))
    }

    /// Whether no empty line stands between two lines.
    fn is_unbroken(&self, from: usize, to: usize) -> bool {
        self.lines[to].number - self.lines[from].number == to - from
    }

    fn may_head(&self, at: usize) -> bool {
        let (line, width) = (&self.lines[at], self.pattern.width);
        if !self.pattern.is_wordy(line) || !line.kinds.contains(&CellKind::Word) {
            return false;
        }
        let cells = self.headings(at);
        let begins_number = |c: char| c.is_ascii_digit() || "+-.".contains(c);
        if cells.iter().all(|cell| cell.is_empty() || cell.starts_with(begins_number)) {
            return false;
        }
        let is_named =
            filled(&cells) + usize::from(cells.first().is_some_and(String::is_empty)) >= width.min(2);
        if self.separator == b' ' { cells.len() == width } else { 2 * cells.len() > width && is_named }
    }

    fn is_whole_header(&self, at: usize) -> bool {
        self.may_head(at)
            && !self.pattern.has(&self.lines[at], CellKind::Value)
            && self.headings(at).len() >= self.pattern.width
            && self.is_row(at + 1)
    }

    fn is_units(&self, at: usize) -> bool {
        let cells = self.headings(at);
        let units = cells.iter().filter(|cell| is_unit(cell)).count();
        let first = cells.first().map_or("", |cell| cell);
        // `Hour`, `Minute` and `Second` together head the parts of a time.
        let mut times: Vec<_> = cells.iter().filter_map(|cell| time_unit(cell)).collect();
        times.dedup();
        times.len() < 3 && 2 * units > filled(&cells)
            || 2 * units == filled(&cells) && is_unit(first)
            || first == "Sequence"
    }

    /// The last line of words above the rows. Settings above the table can look like a row or two,
    /// and a remark among the first rows like a header.
    fn last_wordy(&self, first_row: usize) -> Option<usize> {
        let uncommented = |from| (from..self.lines.len()).filter(|&at| !self.lines[at].is_comment);
        let begins_rows = |&at: &usize| uncommented(at).take(3).all(|at| self.is_row(at));
        let rows = uncommented(first_row).find(begins_rows).unwrap_or(first_row);
        let early =
            first_row.checked_sub(1).filter(|&at| self.is_whole_header(at) && self.is_unbroken(at, rows));
        let heads = |&at: &usize| self.may_head(at) && (at < first_row || !self.lines[at].is_comment);
        let above = || (0..rows).rev().find(heads);
        early.or_else(above).or_else(|| uncommented(rows).take(50).find(|&at| self.is_whole_header(at)))
    }

    /// Of the lines of words that end at `last`, the one that has names rather than units or groups.
    fn header(&self, last: usize) -> usize {
        let above = (0..=last).rev().take(UNIT_ROWS + 1);
        let group = above.take_while(|&at| self.may_head(at) && self.is_unbroken(at, last));
        let fullness = |at| filled(&self.headings(at)).min(self.pattern.width);
        let names = group.clone().filter(|&at| !self.is_units(at) && fullness(at) >= fullness(last));
        // One line that begins with `#` can be the header, but several are annotations.
        let is_marked = |at: usize| self.texts[self.lines[at].number].starts_with('#');
        let is_annotated =
            group.clone().filter(|&at| is_marked(at)).count() > 1 || self.headings(last)[0].is_empty();
        let is_remark = |at: usize| self.lines[at].is_comment || is_annotated && is_marked(at);
        names.max_by_key(|&at| (!is_remark(at), fullness(at), at)).or(group.last()).unwrap_or(last)
    }

    /// The layout, and how well it fits: by its header, and by its values.
    fn layout(&self) -> Option<((bool, usize, bool), Layout)> {
        let Self { separator, first_separator, ref lines, ref pattern, .. } = *self;
        let first_row = (0..lines.len()).find(|&at| self.is_row(at))?;
        let (width, begins_with_value) = (pattern.width, pattern.values[0] == 0);
        let mut layout = Layout { separator, first_separator, width, begins_with_value, ..Layout::default() };
        let mut start = first_row;
        if let Some(last) = self.last_wordy(first_row) {
            let at = self.header(last);
            let has_units = |line: &Line| {
                separator == b' ' && pattern.is_wordy(line) && pattern.has(line, CellKind::Word)
            };
            start =
                (last + 1..lines.len()).find(|&next| !lines[next].is_comment && !has_units(&lines[next]))?;
            let units = (at + 1..start).find(|&line| !lines[line].is_comment || self.is_units(line));
            (layout.headings, layout.units) =
                (self.headings(at), units.map_or_else(Vec::new, |line| self.headings(line)));
            layout.width = layout.headings.len();
            layout.row_above = (first_row < at && !self.texts[lines[first_row].number].starts_with('#'))
                .then(|| lines[first_row].number + 1);
        }
        layout.preamble = self.texts[..lines[start].number].to_vec();
        let is_headed =
            layout.headings.len() == pattern.width || filled(&layout.headings) + 1 >= pattern.width.max(3);
        Some(((is_headed, pattern.weight, pattern.width > 1), layout))
    }
}

/// A table of text alone has its header where its usual width begins.
fn wordy(texts: &[String]) -> Option<Layout> {
    let width = |text: &String, separator| record::cells(text.as_bytes(), separator).len();
    let last = texts.iter().rfind(|text| !text.is_empty())?;
    let separator =
        SEPARATORS[..4].iter().copied().find(|&separator| width(last, separator) > 1).unwrap_or(b';');
    let at = texts.iter().position(|text| width(text, separator) == width(last, separator))?;
    Some(Layout::headed(separator, owned(headings(texts[at].as_bytes(), separator)), &texts[..=at]))
}

fn of_labview(texts: &[String]) -> Option<Layout> {
    let at = texts.iter().position(|text| text.starts_with(labview::X_VALUE))?;
    let separator = *texts[at].as_bytes().get(labview::X_VALUE.len())?;
    let cells = |text: &String| owned(record::cells(text.as_bytes(), separator));
    let mut units =
        texts[..at].iter().find(|text| text.starts_with("Y_Unit_Label")).map_or_else(Vec::new, cells);
    units.iter_mut().take(1).for_each(|unit| *unit = "s".into());
    let layout = Layout::headed(separator, cells(&texts[at]), &texts[..=at]);
    Some(Layout { units, begins_with_value: true, is_labview: true, ..layout })
}

fn of_recording(first: &str) -> Option<Layout> {
    SEPARATORS[..3].iter().find_map(|&separator| {
        let headings = owned(record::cells(first.as_bytes(), separator));
        let marks = Some(headings.iter().rposition(|cell| recording::format(cell).is_some())?);
        Some(Layout { marks, ..Layout::headed(separator, headings, &[first.into()]) })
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
    while texts.len() < PREAMBLE as usize + 2 * PATTERN_ROWS
        && (size < record::LONGEST / 4 || texts.len() < 8)
    {
        let found = input.await_line(0).map_err(|why| format!("line {}: {why}", texts.len() + 1))?;
        let Some((line, length)) = found else { break };
        // The brackets keep empty cells at the ends from being trimmed.
        let text = record::decode(&[b"[", line, b"]"].concat()).into_owned();
        texts.push(text[1..text.len() - 1].to_owned());
        size += length;
        input.consume(length);
    }
    join_quoted_lines(&mut texts);
    Ok(texts)
}

/// Puts a row with line breaks in quotes on its first line, and leaves the others empty.
fn join_quoted_lines(texts: &mut [String]) {
    let is_open = |text: &String| text.matches('"').count() % 2 == 1;
    for at in 0..texts.len() {
        let opens_cell = |&separator: &u8| record::cells(texts[at].as_bytes(), separator).is_empty();
        if is_open(&texts[at])
            && SEPARATORS.iter().any(opens_cell)
            && let Some(more) = texts[at + 1..].iter().take(PATTERN_ROWS).position(is_open)
        {
            texts[at] =
                texts[at..=at + 1 + more].iter_mut().map(std::mem::take).collect::<Vec<_>>().join(" ");
        }
    }
}

/// The tool that writes such a line.
fn bus_log(line: &str) -> Option<&'static str> {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_length =
        |text: &str| text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).is_some_and(is_number);
    let is_frame = |text: &str| text.split_once('#').is_some_and(|(id, _)| is_hex(id));
    let words: Vec<&str> = line.split_whitespace().collect();
    match words[usize::from(words.first()?.starts_with('('))..] {
        [_, frame, ..] if line.trim_start().starts_with('(') && is_frame(frame) => Some("candump"),
        [bus, id, length, ..] if bus.contains("can") && is_hex(id) && is_length(length) => Some("candump"),
        ["base", "hex" | "dec", "timestamps", ..] => Some("Vector's ASC"),
        _ => None,
    }
}

/// `has_points` says that a comma is no decimal mark.
pub fn find(input: &mut Input, has_points: bool) -> Result<Layout, String> {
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
    if let Some(format) = texts.iter().take(5).find_map(|text| bus_log(text)) {
        return Err(format!(
            "it is a log of CAN frames in the format of {format}, which qsc does not read; export its signals as CSV"
        ));
    }
    let splittings = splittings(&texts, has_points).into_iter();
    let best = || {
        let mut fits: Vec<_> =
            splittings.filter_map(|splitting| Attempt::new(&texts, splitting)?.layout()).collect();
        // Only a header without a comma makes one number of `500,7`.
        if fits.iter().any(|(_, layout)| layout.separator == b',' && layout.width > 1) {
            fits.retain(|(_, layout)| {
                layout.width > 1 || layout.headings.first().is_some_and(|name| !name.contains(','))
            });
        }
        // A header counts for nothing where most of the values go unread.
        let most = fits.iter().map(|((_, weight, _), _)| *weight).max()?;
        fits.into_iter().rev().max_by_key(|&((is_headed, weight, is_wide), _)| {
            (is_headed && (is_wide || 4 * weight > 3 * most), weight, is_wide)
        })
    };
    of_recording(first)
        .or_else(|| of_tektronix(first))
        .or_else(|| best().map(|(_, layout)| layout))
        .or_else(|| wordy(&texts))
        .ok_or("it is empty".into())
}
