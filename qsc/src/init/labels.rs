//! Columns whose numbers all have one label before them or one unit after them.

use qsc_formats::cell::affixes::{Affixes, around_number, hexadecimal};
use qsc_formats::quoted;
use qsc_formats::value::is_missing;

use super::headings::{is_identifier, is_unit};
use super::line::Line;
use super::rows::Rows;
use super::shapes::{is_number, is_value};

/// The rows in which a column has to show a label or a unit.
const SAMPLE: u64 = 200;

/// The unit in what follows a number, which may end with the comma of a list.
pub fn unit_of(suffix: &str) -> &str {
    suffix.trim_end_matches([',', ';']).trim_end()
}

/// The name in a label such as `temp:`.
pub fn name_of(prefix: &str) -> &str {
    prefix.trim_matches([':', '=', '>', ' '])
}

/// The label, the number and the suffix of a cell. Without a label, a single letter has to be a known unit.
pub fn parts(cell: &str) -> Option<[&str; 3]> {
    around_number(cell).filter(|[prefix, _, suffix]| {
        let unit = unit_of(suffix);
        (unit.is_empty()
            || is_unit(unit)
            || unit.chars().all(char::is_alphabetic)
                && (!prefix.is_empty() || unit.len() > 1 && hexadecimal(cell).is_none()))
            && !is_value(cell)
    })
}

enum Column {
    Unseen,
    /// With whether all its cells could be hexadecimal codes, as `10A` could.
    Alike(Affixes, bool),
    /// With the cell that is unlike those before it.
    Unlike(String),
    Plain,
}

impl Column {
    fn add(&mut self, line: Line, cell: &str) {
        match self {
            Self::Unseen if !is_missing(cell) => {
                *self = parts(cell).map_or(Self::Plain, |[prefix, _, suffix]| {
                    let [prefix, suffix] = [prefix, suffix].map(|text| &*text.to_owned().leak());
                    Self::Alike(Affixes { prefix, suffix, is_hex: false }, hexadecimal(cell).is_some())
                });
            }
            Self::Alike(affixes, is_code) if !is_missing(cell) => {
                *is_code &= hexadecimal(cell).is_some();
                // A word such as `ERR` is left to the tally, but another unit would change the value.
                let is_other = |value: &str| {
                    around_number(value).is_some() || !cell.ends_with(affixes.suffix) && is_number(value)
                };
                if affixes.strip(cell).is_none_or(is_other) {
                    let example = || format!("line {line} has {}", quoted(cell));
                    *self = if *is_code { Self::Plain } else { Self::Unlike(example()) };
                }
            }
            _ => {}
        }
    }
}

fn file_counts(rows: &mut Rows, most: u64) -> Result<Vec<Column>, String> {
    let (mut columns, width) = (Vec::new(), rows.layout.as_ref().map_or(0, |layout| layout.width));
    rows.each(most, &mut |row| {
        // A shorter row may be a remark, or cut off.
        if row.cells.len() >= width {
            let count = columns.len().max(row.cells.len().min(2 * crate::plan::limits::COLUMNS));
            columns.resize_with(count, || Column::Unseen);
            columns.iter_mut().zip(row.cells).for_each(|(column, cell)| column.add(row.line, cell.trim()));
        }
    })?;
    Ok(columns)
}

/// Has `rows` give the bare numbers of such columns from here on. Returns the warnings.
pub fn find(rows: &mut Rows) -> Result<Vec<String>, String> {
    let is_recording = rows.layout.as_ref().is_some_and(|layout| layout.marks.is_some());
    let is_plain = |column: &Column| matches!(column, Column::Plain | Column::Unseen);
    if is_recording || file_counts(rows, SAMPLE)?.iter().all(is_plain) {
        return Ok(Vec::new());
    }
    let mut warnings = Vec::new();
    for (cell, column) in file_counts(rows, u64::MAX)?.into_iter().enumerate() {
        match column {
            Column::Alike(affixes, is_code) if !(is_code && is_identifier(rows.heading(cell))) => {
                rows.affixes.insert(cell, affixes);
            }
            Column::Unlike(example) => {
                warnings.push(format!(
                    "cell {cell} is text, since {example}, whose label or unit is not that of the rows before"
                ));
            }
            _ => {}
        }
    }
    Ok(warnings)
}
