//! The rows of a table or of JSON Lines as cells of text, before any column has a type.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::Open;
use super::layout::{self, Layout};
use crate::plan::limits;
use crate::read::json::{self, Member};
use crate::read::reader::{self, Item};
use crate::read::records::Records;
use crate::read::table::Table;
use crate::read::{Fault, labview, record, recording};

pub struct Row<'a> {
    pub line: u64,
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
}

impl<'a> Rows<'a> {
    pub fn find(open: Open<'a>) -> Result<Self, String> {
        let mut input = open()?;
        input.detect_encoding()?;
        let is_json = match reader::first_object(&mut input)? {
            Some((_, next)) => reader::objects_go_on(&mut input, next)?,
            None => false,
        };
        let layout = (!is_json).then(|| layout::find(&mut input)).transpose()?;
        let headings = layout.as_ref().map_or_else(Vec::new, |layout| layout.headings.clone());
        Ok(Self { open, layout, headings, paths: HashMap::new(), mixed: BTreeSet::new(), is_cut_off: false })
    }

    pub fn heading(&self, cell: usize) -> &str {
        self.headings.get(cell).map_or("", |heading| heading)
    }

    /// From a row of units.
    pub fn unit(&self, cell: usize) -> Option<&str> {
        let unit = super::headings::bare_unit(self.layout.as_ref()?.units.get(cell)?);
        Some(unit).filter(|unit| !unit.is_empty() && *unit != "-")
    }

    fn object(&mut self, line: &[u8]) -> Result<Vec<Cow<'static, str>>, Fault> {
        let mut cells = vec![Cow::Borrowed(""); self.headings.len()];
        json::members(&record::decode(line), &mut String::new(), &mut |path, member| {
            if self.paths.len() > 2 * limits::COLUMNS || path.len() > 1024 {
                return Err(Fault::File(format!(
                    "its objects have more than {} keys, or very long ones",
                    limits::COLUMNS
                )));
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
        let mut input = (self.open)()?;
        input.detect_encoding()?;
        let above = self.layout.as_ref().map_or(0, |layout| layout.preamble.len());
        for _ in 0..above {
            let length = input.await_line(0)?.map_or(0, |(_, length)| length);
            input.consume(length);
        }
        let mut records = Records::new(input, above as u64 + 1);
        let table = self.layout.as_ref().map(|layout| {
            records.labview = layout.is_labview.then_some(labview::Part::Rows);
            let (headings, marks, begins_with_value) =
                (layout.headings.clone(), layout.marks, layout.begins_with_value);
            Table { headings, marks, begins_with_value, ..Table::new(layout.separator, layout.width) }
        });
        for _ in 0..most {
            let item = match &table {
                Some(table) => records.next_row(table, Duration::MAX, &mut |line, cells| {
                    match table.marks {
                        None => visit(Row { line, cells }),
                        Some(marks)
                            if cells.get(marks).is_none_or(|mark| mark.is_empty() || mark == "bridged") =>
                        {
                            let cells: Vec<_> = cells
                                .iter()
                                .take(marks)
                                .map(|cell| recording::unwrapped(cell).into())
                                .collect();
                            visit(Row { line, cells: &cells });
                        }
                        Some(_) => {}
                    }
                    Ok(Item::Row(None))
                }),
                None => records.next_line(Duration::MAX, &mut |line, text| {
                    self.object(text)
                        .map(|cells| visit(Row { line, cells: &cells }))
                        .map(|()| Item::Row(None))
                }),
            };
            match item {
                Ok(Item::End) => break,
                Err(Fault::File(why)) => return Err(format!("line {}: {why}", records.line)),
                _ => self.is_cut_off = records.input.exhausted,
            }
        }
        Ok(())
    }
}
