//! From what the rows have shown to the columns of the source.

use qsc_formats::cell::parser::number_as_time;
use qsc_formats::csv::headings::cells_named;
use qsc_formats::csv::table::is_numeric;
use qsc_formats::{FieldType, Place, quoted};

use super::counts::{ColumnCounts, FileCounts};
use super::draft::{Column, Draft, string};
use super::headings::{Names, is_identifier, is_unit, split_unit};
use super::rows::Rows;
use super::spelling::{date_order, decimal_mark, zone};
use super::time::{Form, Stamp};
use super::{Hints, labels};
use crate::diagnostic::counted;
use crate::plan::{Type, limits};

pub fn too_many(count: usize) -> String {
    let limit = limits::COLUMNS;
    format!("it has {count} columns, and the limit is {limit}; write a plan that names those you need")
}

/// By its heading, if the reader would find the cell by that.
fn place(rows: &Rows, headings: &[std::borrow::Cow<str>], cell: usize) -> Place {
    let heading = rows.headings.get(cell).map_or("", |heading| heading);
    let heading = match &rows.layout {
        Some(_) if cell == 0 && heading.len() > 1 => heading.trim_start_matches(['#', '%', ' ']),
        _ => heading,
    };
    let is_found = rows.layout.is_none() || !heading.is_empty() && cells_named(headings, heading) == [cell];
    if is_found { Place::Header(heading.to_owned().leak()) } else { Place::Index(cell) }
}

/// `has_unit` says that it is of a quantity, and `has_lists` that `204,207` may be two numbers.
fn kind(
    counts: &ColumnCounts,
    mark: usize,
    (name, has_unit): (&str, bool),
    has_lists: bool,
    draft: &mut Draft,
) -> FieldType {
    let reading = &counts.readings[mark];
    let text = FieldType::Text(counts.longest.next_power_of_two().max(16));
    let are_numbers = reading.numbers == counts.values;
    let mostly_numbers = 2 * reading.numbers >= counts.values && !counts.has_codes;
    if let Some(example) = counts.lettered.as_ref().filter(|_| counts.hexadecimal == counts.values) {
        let is_code = is_identifier(name) || counts.has_capitals || counts.shortest == counts.longest;
        if !are_numbers || is_code && !has_unit {
            let other = if are_numbers { "; for numbers with exponents, make it \"f64\"" } else { "" };
            draft.warnings.extend((mostly_numbers || are_numbers || is_identifier(name)).then(|| format!(
                "`{name}` is text, since {example}; for hexadecimal numbers, give it type = \"i64\", base = 16{other}"
            )));
            return text;
        }
    }
    let may_be_list = are_numbers && !reading.is_no_list && !has_unit && has_lists;
    if let Some(example) = reading.grouped.as_ref().filter(|_| may_be_list) {
        draft.warn(format!(
            "`{name}` is text, since {example}, which may be a list; if it is one number, make it \"i64\""
        ));
        return text;
    }
    let has_only_failures = counts.values == 0 && !counts.failures.is_empty();
    if reading.numbers == counts.values && (!counts.has_codes || reading.has_marks) && !has_only_failures {
        let is_float = reading.has_fractions || counts.values == 0;
        return if is_float { FieldType::F64 } else { FieldType::Integer(64) };
    }
    if counts.truths == counts.values && !counts.has_none && counts.failures.is_empty() {
        return FieldType::Bool;
    }
    if let Some(odd) = reading.odd.as_ref().filter(|_| mostly_numbers) {
        draft.warn(format!(
            "`{name}` is text, since {odd}; for numbers, make it \"f64\", and list such cells in the source's `missing`"
        ));
    }
    text
}

fn column(
    rows: &Rows,
    (cell, counts): (usize, &ColumnCounts),
    (place, beside): (Place, (Option<&str>, Option<&str>)),
    (mark, has_lists): (usize, bool),
    names: &mut Names,
    draft: &mut Draft,
) {
    let heading = beside.0.unwrap_or(rows.heading(cell));
    let is_recording = rows.layout.as_ref().is_some_and(|layout| layout.marks.is_some());
    let name = if is_recording { heading.trim_start_matches('\'').into() } else { names.of(heading, cell) };
    if counts.longest > Type::LONGEST_TEXT {
        let longest = Type::LONGEST_TEXT;
        return draft.warn(format!("`{name}` is left out, since its text is longer than {longest} bytes"));
    }
    if rows.layout.as_ref().is_some_and(|layout| !layout.headings.is_empty() && cell >= layout.width) {
        draft.warn(format!(
            "rows have more cells than the header, so `{name}` has no heading, and others may be out of place"
        ));
    }
    let unit = rows.unit(cell).or(beside.1).or(split_unit(heading).1);
    let kind = kind(counts, mark, (&name, unit.is_some()), has_lists, draft);
    let is_number = matches!(kind, FieldType::F64 | FieldType::Integer(_));
    let unit = unit.filter(|unit| is_number && unit.len() <= 32 && !unit.contains(char::is_control));
    draft.columns.push(Column { unit: unit.map(Into::into), index: cell, ..Column::new(name, place, kind) });
}

/// Between spaces and without a header, what all rows have before and after a number: its label and its unit.
fn beside<'a>(rows: &Rows, file_counts: &'a FileCounts, cell: usize) -> (Option<&'a str>, Option<&'a str>) {
    let is_bare =
        rows.layout.as_ref().is_some_and(|layout| layout.separator == b' ' && layout.headings.is_empty());
    let is_number = file_counts.column_counts.get(cell).is_some_and(|counts| {
        counts.values > 0 && counts.readings.iter().any(|reading| reading.numbers == counts.values)
    });
    let word = |cell: usize| {
        let constant = file_counts.column_counts.get(cell)?.constant.as_deref();
        constant.filter(|word| is_bare && is_number && !is_numeric(word))
    };
    let label = cell.checked_sub(1).and_then(word).filter(|word| word.ends_with([':', '=']));
    (label.map(labels::name_of), word(cell + 1).map(labels::unit_of).filter(|word| is_unit(word)))
}

/// The cells that are columns.
fn cells<'a>(
    rows: &'a Rows,
    stamp: Option<&'a Stamp>,
    file_counts: &'a FileCounts,
) -> impl Iterator<Item = (usize, &'a ColumnCounts)> {
    let is_labview = rows.layout.as_ref().is_some_and(|layout| layout.is_labview);
    let first = rows.layout.as_ref().map_or(0, |layout| layout.settings);
    file_counts.column_counts.iter().enumerate().skip(first).filter(move |&(cell, counts)| {
        let is_time = stamp.is_some_and(|stamp| stamp.has(cell));
        let is_arrow = rows.headings.is_empty() && matches!(counts.constant.as_deref(), Some("->" | ">"));
        let is_word = is_arrow
            || beside(rows, file_counts, cell + 1).0.is_some()
            || cell > 0 && beside(rows, file_counts, cell - 1).1.is_some();
        let is_filler = is_labview || ["", "Start", "Increment"].contains(&rows.heading(cell));
        !is_time && !is_word && (counts.longest > 0 || !is_filler)
    })
}

pub fn set_time(
    stamp: &Stamp,
    place: &dyn Fn(usize) -> Place,
    hints: &Hints,
    draft: &mut Draft,
) -> Result<(), String> {
    draft.time = Some((place(stamp.cell), stamp.unit));
    draft.time_cells = (stamp.cell, stamp.parts.clone());
    draft.dialect.time_parts = stamp.parts.iter().copied().map(place).collect::<Vec<_>>().leak();
    draft.dialect.time_format = stamp.format;
    let period = |count: &String| {
        let nanos = number_as_time(stamp.unit, count).filter(|&nanos| nanos > 0);
        nanos.ok_or("--wrap has to be a number above zero, and the time a count")
    };
    draft.dialect.wrap = hints.wrap.as_ref().map(period).transpose()?;
    draft.warnings.extend(stamp.doubt.clone());
    Ok(())
}

pub fn draft(
    rows: &Rows,
    stamp: Option<&Stamp>,
    file_counts: &FileCounts,
    hints: &Hints,
    draft: &mut Draft,
) -> Result<(), String> {
    let headings: Vec<_> = rows.headings.iter().map(|heading| heading.into()).collect();
    let mark =
        decimal_mark(rows, stamp.is_some_and(|stamp| stamp.form == Form::Clock), file_counts, hints, draft)?;
    if let Some(stamp) = stamp {
        set_time(stamp, &|cell| place(rows, &headings, cell), hints, draft)?;
        if stamp.form == Form::DateTime {
            date_order(&file_counts.dates, hints, draft)?;
            zone(rows.heading(stamp.cell), &file_counts.dates, hints, draft)?;
        }
    }
    let (count, mut names) = (cells(rows, stamp, file_counts).count(), Names::default());
    if count > limits::COLUMNS {
        return Err(too_many(count));
    }
    let has_lists = hints.decimal.is_none() && mark == 0;
    for (cell, counts) in cells(rows, stamp, file_counts) {
        if rows.paths.get(rows.heading(cell)) != Some(&None) {
            let position = (place(rows, &headings, cell), beside(rows, file_counts, cell));
            column(rows, (cell, counts), position, (mark, has_lists), &mut names, draft);
        }
    }
    for path in &rows.mixed {
        draft.warn(format!("{} is left out where it is no object or list", quoted(path)));
    }
    if draft.columns.is_empty() {
        return Err("it has no column beside its time".into());
    }
    let owners = stamp.map(|stamp| (None, stamp.cell)).into_iter();
    let owners =
        owners.chain(draft.columns.iter().zip(0..).map(|(column, number)| (Some(number), column.index)));
    let affixes = owners.filter_map(|(owner, cell)| Some((owner, *rows.affixes.get(&cell)?)));
    draft.dialect.affixes = affixes.collect::<Vec<_>>().leak();
    let numbers = draft.columns.iter().filter(|column| !matches!(column.kind, FieldType::Text(_)));
    let failures: std::collections::BTreeSet<&String> =
        numbers.flat_map(|column| &file_counts.column_counts[column.index].failures).collect();
    if !failures.is_empty() {
        let list = failures.iter().map(|word| string(word)).collect::<Vec<_>>().join(", ");
        draft.dialect.missing =
            failures.into_iter().map(|word| &*word.clone().leak()).collect::<Vec<_>>().leak();
        draft.warn(format!("among numbers, {list} is read as no value"));
        draft.set("missing", format!("[{list}]"), "read as NULL");
    }
    let last = draft.columns.iter().map(|column| column.index).max().unwrap_or(0);
    // Half a last row, as a logger leaves when it loses power, may end in half a number.
    let is_halved = rows.is_cut_off && file_counts.last_width <= last;
    let short = file_counts.rows - file_counts.column_counts[last].present - u64::from(is_halved);
    if short > 0 && rows.layout.as_ref().is_some_and(|layout| !layout.is_labview) {
        draft.dialect.ragged = true;
        let comment = format!("for {} with fewer cells, whose others are NULL", counted(short, "row"));
        draft.set("ragged", "true".into(), &comment);
    }
    Ok(())
}
