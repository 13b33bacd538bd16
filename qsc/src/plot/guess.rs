//! What the first rows of a table say of its columns: which is the frequency of a spectrum, and which are keys.

use std::collections::HashSet;

use super::{Clock, Column, Kind, Table};
use crate::init::headings::{is_in, words};
use crate::plan::Class;

/// The first rows. Text is the number of its word.
#[derive(Default)]
pub struct Preview {
    pub times: Vec<i64>,
    /// Row by row.
    pub cells: Vec<f64>,
}

impl Preview {
    /// Whether these columns have many values together, and most of those in one row alone.
    fn has_short_series(&self, keys: &[usize]) -> bool {
        let rows = self.cells.chunks((self.cells.len() / self.times.len().max(1)).max(1));
        let series = HashSet::<Vec<u64>>::from_iter(
            rows.map(|row| keys.iter().map(|&key| row[key].to_bits()).collect()),
        );
        series.len() > 8 && 3 * series.len() > 2 * self.times.len()
    }

    /// The values of a column that are not NULL, in a list for each run of rows with one time.
    fn instants(&self, column: usize) -> Vec<Vec<f64>> {
        let (width, mut instants) = (self.cells.len() / self.times.len().max(1), Vec::<Vec<f64>>::new());
        let mut latest = None;
        for (&time, &value) in self.times.iter().zip(self.cells.iter().skip(column).step_by(width.max(1))) {
            if !value.is_nan() {
                instants.extend((latest.replace(time) != Some(time)).then(Vec::new));
                instants.last_mut().into_iter().for_each(|values| values.push(value));
            }
        }
        instants
    }
}

fn is_named(column: &Column, list: &str) -> bool {
    words(&column.label).iter().any(|word| is_in(list, word))
}

pub fn is_alarm(column: &Column) -> bool {
    column.is_alarm
        || column.label == "active"
        || is_named(column, "alarm alarms alert fault error trip tripped")
}

fn is_frequency(column: &Column) -> bool {
    is_named(column, "frequency freq hertz hz order orders") || column.unit.ends_with("Hz")
}

/// The bins of a spectrum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bins {
    pub first: f64,
    pub step: f64,
}

/// Those of a column that counts up evenly within each instant, and begins anew at the next.
fn bins(column: &Column, instants: &[Vec<f64>]) -> Option<Bins> {
    let longest = instants.iter().max_by_key(|values| values.len())?;
    let (first, count) = (longest[0], longest.len());
    let step = (longest[count - 1] - first) / (count - 1) as f64;
    let is_even =
        |values: &Vec<f64>| values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 0.1 * step);
    let is_alike = column.kind == Kind::Float && (column.is_key || first == 0.0 && count >= 16);
    // The first window may have been cut.
    let begins_anew = instants[1..].iter().all(|values| values[0] == first);
    ((is_frequency(column) || is_alike) && count >= 3 && begins_anew && instants.iter().all(is_even))
        .then_some(Bins { first, step })
}

pub fn frequency(table: &Table, preview: &Preview) -> Option<(usize, Bins)> {
    if table.clock == Clock::Rows {
        // As an analyser exports it: one window, with the frequency first.
        let (first, all) = (table.columns.first()?, preview.instants(0).concat());
        let is_spectrum =
            is_frequency(first) && first.kind.is_number() && table.columns.len() > 1 && !all.is_empty();
        return Some((0, is_spectrum.then(|| bins(first, &[all]))??));
    }
    let has_ties = preview.times.windows(2).any(|pair| pair[0] == pair[1]);
    let numbers = table.columns.iter().enumerate().filter(|(_, it)| it.kind.is_number());
    let mut found =
        numbers.filter_map(|(index, column)| Some((index, bins(column, &preview.instants(index))?)));
    (has_ties && table.columns.len() > 1).then(|| found.next())?
}

/// Whether it has few values, which take turns.
fn is_key(column: &Column, is_first: bool, preview: &Preview, index: usize) -> bool {
    let is_called_so = is_named(column, "id key channel sensor device machine station node name tag");
    let is_state = is_named(column, "state status mode phase step event message level")
        || column.class.is_some_and(|class| class != Class::Event) && !is_called_so;
    if !(column.kind == Kind::Text || column.kind == Kind::Integer && (is_first || is_called_so)) || is_state
    {
        return false;
    }
    let instants = preview.instants(index);
    let values = instants.concat();
    let distinct =
        |values: &[f64]| HashSet::<u64>::from_iter(values.iter().map(|value| value.to_bits())).len();
    let changes = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let has_ties =
        instants.len() < values.len() && instants.iter().all(|values| distinct(values) == values.len());
    let take_turns = 3 * changes >= values.len() && (column.kind == Kind::Text || is_called_so);
    // A log of one key after the other steps back in time.
    let are_blocks = preview.times.windows(2).filter(|pair| pair[1] < pair[0]).count() == changes;
    (2..=values.len() * 2 / 3).contains(&distinct(&values)) && (has_ties || take_turns || are_blocks)
}

pub fn keys(table: &Table, preview: &Preview) -> Vec<usize> {
    let columns = || table.columns.iter().enumerate();
    let mut keys = Vec::from_iter(columns().filter(|(_, column)| column.is_key).map(|(index, _)| index));
    // A key such as a batch, which has a row or two, makes no trace. An alarm's states hold, so it needs all its keys.
    while preview.has_short_series(&keys) && !table.columns.iter().any(|column| column.is_alarm) {
        keys.pop();
    }
    if keys.is_empty() {
        keys.extend(columns().position(|(index, column)| is_key(column, index == 0, preview, index)));
    }
    if keys.len() < table.columns.len() { keys } else { Vec::new() }
}
