//! Holds the rows of a sink to those of its expected file.

use super::rows::{Cell, Row, Rows};
use super::suite::Output;
use crate::diagnostic::printable;
use crate::plan::expected::Tolerance;

/// So many differences are spelled out.
const SHOWN: usize = 10;

#[derive(Default)]
pub struct Differences {
    pub rows: u64,
    /// The rows that differ, or that only one side has.
    pub count: u64,
    pub first: Vec<String>,
    /// That between two numbers, within the tolerance or not.
    pub largest: f64,
}

impl Differences {
    fn add(&mut self, describe: impl FnOnce() -> String) {
        self.count += 1;
        self.first.extend((self.first.len() < SHOWN).then(describe));
    }

    fn agree(&mut self, got: &Cell, wanted: &Cell, Tolerance { absolute, relative }: Tolerance) -> bool {
        let (distance, size) = match (got, wanted) {
            _ if got == wanted => return true,
            (Cell::Float(got), Cell::Float(wanted)) => ((got - wanted).abs(), wanted.abs()),
            (Cell::Integer(got), Cell::Integer(wanted)) => {
                (got.abs_diff(*wanted) as f64, wanted.unsigned_abs() as f64)
            }
            _ => return false,
        };
        self.largest = self.largest.max(distance);
        distance.is_finite() && distance <= absolute + relative * size
    }
}

/// Rows are paired by their times, so one that is missing does not spoil those after it. An error is of `wanted`.
pub fn compare(
    output: &Output,
    [mut got, mut wanted]: [Rows; 2],
    tolerance: Tolerance,
) -> Result<Differences, String> {
    let (mut found, at) = (Differences::default(), |row: &Row| output.spell(row.time));
    let (mut own, mut other) = (got.next().transpose()?, wanted.next().transpose()?);
    loop {
        let time = [&own, &other].into_iter().flatten().map(|row| row.time).min();
        let pair = [&mut own, &mut other].map(|row| row.take_if(|row| Some(row.time) == time));
        match &pair {
            [None, None] => return Ok(found),
            [Some(row), None] => found.add(|| format!("at {}: a row that is not expected", at(row))),
            [None, Some(row)] => {
                found.add(|| format!("at {}: no row, and line {} expects one", at(row), row.line))
            }
            [Some(row), Some(Row { line, cells, .. })] => {
                let mut differing = (0..cells.len())
                    .filter(|&column| !found.agree(&row.cells[column], &cells[column], tolerance));
                if let Some(column) = differing.next().inspect(|_| differing.for_each(drop)) {
                    let (name, got, wanted) =
                        (printable(&output.columns[column].name), &row.cells[column], &cells[column]);
                    found.add(|| format!("at {}: {name} = {got}, and line {line} expects {wanted}", at(row)));
                }
            }
        }
        found.rows += u64::from(pair[0].is_some());
        if pair[0].is_some() {
            own = got.next().transpose()?;
        }
        if pair[1].is_some() {
            other = wanted.next().transpose()?;
        }
    }
}
