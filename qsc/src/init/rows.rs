//! The rows of a table or of JSON Lines as cells of text, before any column has a type.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use qsc_formats::cell::affixes::Affixes;
use qsc_formats::csv::headings::cells_named;
use qsc_formats::csv::table::Table;
use qsc_formats::csv::{labview, quotes, record, recording};
use qsc_formats::json::parse::{self, Member};
use qsc_formats::text::reader;
use qsc_formats::text::records::Records;
use qsc_formats::{Fault, Input, Next, Place, quoted};

use super::draft::Draft;
use super::layout::{self, Layout};
use super::line::{Line, about};
use super::{Open, labels};
use crate::plan::limits;

pub struct Row<'a> {
    pub line: Line,
    pub cells: &'a [Cow<'a, str>],
}

pub struct Rows<'a> {
    open: Open<'a>,
    /// `None` for JSON Lines.
    pub layout: Option<Layout>,
    /// For JSON Lines, the paths that have been seen.
    pub headings: Vec<String>,
    /// Each of those with its cell. One that leads to an object or a list has none.
    pub paths: HashMap<String, Option<usize>>,
    /// Those that have a plain value in some rows, and an object or a list in others.
    pub mixed: BTreeSet<String>,
    /// The last row that was read has no line ending.
    pub is_cut_off: bool,
    /// What stands around the numbers of some cells. Rows are given without it.
    pub affixes: BTreeMap<usize, Affixes>,
    pub multiline: Option<bool>,
    /// The first line that was passed for its quotes.
    stray_quote: Option<Line>,
    has_points: bool,
    /// In a series: a file whose columns have another order than the first, and one with a further column.
    reordered: Option<&'static str>,
    widened: Option<(&'static str, String)>,
    /// The first rows of a file that is no text.
    sample: Option<&'a [Vec<String>]>,
}

impl<'a> Rows<'a> {
    /// Of which nothing more is known yet.
    fn new(open: Open<'a>, headings: Vec<String>) -> Self {
        let (layout, paths, mixed, is_cut_off, affixes, multiline, stray_quote) = Default::default();
        Self {
            open,
            layout,
            headings,
            paths,
            mixed,
            is_cut_off,
            affixes,
            multiline,
            stray_quote,
            has_points: false,
            reordered: None,
            widened: None,
            sample: None,
        }
    }

    pub fn find(open: Open<'a>, has_points: bool) -> Result<Self, String> {
        let mut input = open()?;
        input.detect_encoding()?;
        let is_json = match reader::first_object(&mut input)? {
            Some((_, next)) => reader::objects_go_on(&mut input, next)?,
            None => false,
        };
        let layout = (!is_json).then(|| layout::find(&mut input, has_points)).transpose()?;
        let headings = layout.as_ref().map_or_else(Vec::new, |layout| layout.headings.clone());
        Ok(Self { layout, has_points, ..Self::new(open, headings) })
    }

    /// The first rows of a file that is no text, with the heading and the unit of each column.
    pub fn of_sample(columns: impl Iterator<Item = (String, String)>, sample: &'a [Vec<String>]) -> Self {
        let (headings, units): (Vec<_>, Vec<_>) = columns.unzip();
        let affixes = units.into_iter().map(|unit| Affixes { suffix: unit.leak(), ..Affixes::default() });
        let open: Open = &|| Err("it is no text".into());
        Self { affixes: affixes.enumerate().collect(), sample: Some(sample), ..Self::new(open, headings) }
    }

    /// Or else the label of its numbers.
    pub fn heading(&self, cell: usize) -> &str {
        let label = || self.affixes.get(&cell).map_or("", |affixes| labels::name_of(affixes.prefix));
        self.headings.get(cell).map_or_else(label, String::as_str)
    }

    /// The line of the first quote that never closes, or that would hide rows.
    pub fn stray_quote(&mut self) -> Result<Option<Line>, String> {
        let (mut next, mut has_quotes) = (Some((self.open)()?), false);
        while let Some(mut input) = next.filter(|_| !has_quotes) {
            while !has_quotes && input.await_bytes(1).map_err(|why| about(input.name(), why))? {
                has_quotes = input.bytes().contains(&b'"');
                input.consume(input.bytes().len());
            }
            next = input.following();
        }
        let mut last = Line::default();
        if has_quotes && self.layout.is_some() {
            self.each(u64::MAX, &mut |row| last = row.line)?;
        }
        // In the last row, it is the sign of a file that was cut off.
        Ok(self.stray_quote.filter(|line| line.file != last.file || line.number < last.number))
    }

    /// From after its numbers, or from a row of units.
    pub fn unit(&self, cell: usize) -> Option<&str> {
        let suffix = self.affixes.get(&cell).map(|affixes| labels::unit_of(affixes.suffix));
        let unit = suffix.filter(|unit| !unit.is_empty());
        let unit =
            unit.or_else(|| Some(super::headings::bare_unit(self.layout.as_ref()?.units.get(cell)?)))?;
        Some(unit).filter(|unit| !unit.is_empty() && *unit != "-")
    }

    fn object(&mut self, line: &[u8]) -> Result<Vec<Cow<'static, str>>, Fault> {
        let mut cells = vec![Cow::Borrowed(""); self.headings.len()];
        parse::members(&record::decode(line), &mut String::new(), &mut |path, member| {
            if self.paths.len() > 2 * limits::COLUMNS || path.len() > 1024 {
                let why = format!("its objects have more than {} keys, or very long ones", limits::COLUMNS);
                return Err(Fault::File(why));
            }
            let text = match member {
                Member::Null => "",
                Member::Bare("1e999" | "-1e999") => "inf",
                Member::Bare(text) | Member::Text(text) => text,
                Member::Nested if self.paths.get(path) == Some(&None) => return Ok(()),
                Member::Nested => {
                    self.paths.insert(path.into(), None);
                    return Ok(());
                }
            };
            if !self.paths.contains_key(path) {
                self.paths.insert(path.into(), Some(cells.len()));
                self.headings.push(path.into());
                cells.push("".into());
            }
            match self.paths[path] {
                Some(cell) => cells[cell] = text.to_owned().into(),
                None => self.mixed.extend((!text.is_empty()).then(|| path.into())),
            }
            Ok(())
        })?;
        Ok(cells)
    }

    /// Gives `visit` up to `most` rows, from the first. It gets none that cannot be split.
    pub fn each(&mut self, most: u64, visit: &mut dyn FnMut(Row)) -> Result<(), String> {
        if let Some(sample) = self.sample {
            for (row, line) in sample.iter().zip(1..=most) {
                visit(Row {
                    line: Line { file: None, number: line },
                    cells: &Vec::from_iter(row.iter().map(Cow::from)),
                });
            }
            return Ok(());
        }
        let affixes = self.affixes.clone();
        let mut visit = |Row { line, cells }: Row| {
            if affixes.is_empty() {
                return visit(Row { line, cells });
            }
            let mut bare: Vec<Cow<str>> = cells.iter().map(|cell| Cow::Borrowed(&**cell)).collect();
            for (&index, affixes) in affixes.range(..cells.len()) {
                // The reader takes a row for a bad one if it lacks a label.
                let Some(value) = affixes.strip(cells[index].trim()) else { return };
                bare[index] = value.into();
            }
            visit(Row { line, cells: &bare });
        };
        let (mut input, mut own, mut left) = ((self.open)()?, None, most);
        loop {
            let (file, following) = (input.name(), [input.following(), input.following()]);
            self.each_of(input, own, &mut left, &mut visit).map_err(|why| about(file, why))?;
            let ([Some(sample), Some(next)], 1..) = (following, left) else { return Ok(()) };
            (own, input) = (self.layout_of(sample).map_err(|why| about(next.name(), why))?, next);
        }
    }

    /// That of a later file of a series, unless it has the first one's. Each cell of the first has its place in it.
    fn layout_of(&mut self, mut input: Input) -> Result<Option<(Layout, Vec<usize>)>, String> {
        let Some(first) = self.layout.as_ref().filter(|first| !first.headings.is_empty()) else {
            return Ok(None);
        };
        input.detect_encoding()?;
        let (file, own) = (input.name().unwrap_or_default(), layout::find(&mut input, self.has_points)?);
        if own.headings == first.headings {
            return Ok(Some((own, Vec::new())));
        }
        let place = |heading: &String, among: &Layout| {
            cells_named(&Vec::from_iter(among.headings.iter().map(Cow::from)), heading).first().copied()
        };
        let places: Option<Vec<usize>> = first.headings.iter().map(|heading| place(heading, &own)).collect();
        // The reader that knows the headings says what such a file lacks.
        let Some(places) = places else { return Ok(None) };
        if places.iter().enumerate().any(|(cell, &place)| cell != place) {
            self.reordered.get_or_insert(file);
        }
        let further =
            own.headings.iter().find(|heading| !heading.is_empty() && place(heading, first).is_none());
        self.widened = self.widened.take().or(further.map(|heading| (file, heading.clone())));
        Ok(Some((own, places)))
    }

    /// Holds the `draft` against the later files of a series.
    pub fn check_files(&self, draft: &mut Draft) -> Result<(), String> {
        if let Some((file, heading)) = &self.widened {
            draft.warn(format!(
                "{} of {file} is left out, since the first file has no such column",
                quoted(heading)
            ));
        }
        let mut places =
            draft.columns.iter().map(|column| column.place).chain(draft.time.map(|(place, _)| place));
        match self.reordered.filter(|_| places.any(|place| matches!(place, Place::Index(_)))) {
            Some(file) => Err(format!(
                "{file} has its columns in another order than the first file, and their headings do not tell them apart"
            )),
            None => Ok(()),
        }
    }

    /// The same for one file, which may have its `own` layout. It counts down the rows that are `left`.
    fn each_of(
        &mut self,
        mut input: Input,
        own: Option<(Layout, Vec<usize>)>,
        left: &mut u64,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), String> {
        let (file, (own, places)) = (input.name(), own.unzip());
        let places = places.unwrap_or_default();
        let mut visit = |number: u64, cells: &[Cow<str>]| {
            let cell = |&place: &usize| Cow::Borrowed(cells.get(place).map_or("", |cell| &**cell));
            let ordered = Vec::from_iter(places.iter().map(cell));
            visit(Row {
                line: Line { file, number },
                cells: if places.is_empty() { cells } else { &ordered },
            });
        };
        input.detect_encoding()?;
        let layout = own.as_ref().or(self.layout.as_ref());
        let above = layout.map_or(0, |layout| layout.preamble.len());
        for _ in 0..above {
            let length = input.await_line(0)?.map_or(0, |(_, length)| length);
            input.consume(length);
        }
        let mut records = Records::new(input, above as u64 + 1);
        records.multiline = self.multiline;
        let table = layout.map(|layout| {
            records.labview = layout.is_labview.then_some(labview::Part::Rows);
            let Layout { separator, width, marks, begins_with_value, first_separator, .. } = *layout;
            let headings = layout.headings.clone();
            Table { headings, marks, begins_with_value, first_separator, ..Table::new(separator, width) }
        });
        let is_row = |mark: &str| mark.is_empty() || mark == "bridged";
        while *left > 0 {
            let item = match &table {
                Some(table) => records.next_row(table, Duration::MAX, &mut |line, cells| {
                    match table.marks {
                        None => visit(line, cells),
                        Some(marks) if cells.get(marks).is_none_or(|mark| is_row(mark)) => {
                            let values = cells.iter().take(marks).map(|cell| recording::unwrapped(cell));
                            let cells: Vec<_> = values.map(Into::into).collect();
                            visit(line, &cells);
                        }
                        Some(_) => {}
                    }
                    Ok(Next::Row(None))
                }),
                None => records.next_line(Duration::MAX, &mut |line, text| {
                    visit(line, &self.object(text)?);
                    Ok(Next::Row(None))
                }),
            };
            match item {
                Ok(Next::End) => break,
                Err(Fault::File(why)) => return Err(format!("line {}: {why}", records.line)),
                Err(Fault::Row(why)) if why.contains(quotes::AS_TEXT) => {
                    self.stray_quote = self.stray_quote.or(Some(Line { file, number: records.line }));
                }
                _ => self.is_cut_off = records.input.exhausted,
            }
            *left -= 1;
        }
        Ok(())
    }
}
