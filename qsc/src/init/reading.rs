//! How a file is read, for a command that reads it without a plan.

use qsc_core::{Grid, Time};
use qsc_formats::{Place, Request};

use super::draft::{Column, Draft};
use super::headings::split_unit;
use super::instruments::NO_RATE;
use super::rows::Rows;
use super::{Hints, Open};
use crate::units;

pub struct Reading {
    /// Its grid has the times of rows without any.
    pub request: Request,
    /// For each column, its heading without the unit, and that unit.
    pub headings: Vec<(String, String)>,
    /// Otherwise that grid has a row each second.
    pub has_rate: bool,
    /// Whether some rows cannot be read, or some cells belong to no column.
    pub leaves_out: bool,
    pub warnings: Vec<String>,
}

/// A warning without its advice for a plan. That for a flag stays.
fn without_plan(warning: &str) -> String {
    let clauses =
        warning.split("; ").enumerate().filter(|(index, clause)| *index == 0 || clause.contains("--"));
    let text = Vec::from_iter(clauses.map(|(_, clause)| clause)).join("; ");
    text.split(", so the plan").next().unwrap_or_default().into()
}

impl Reading {
    pub(super) fn of(draft: &Draft) -> Result<Self, String> {
        let heading = |column: &Column| {
            let label = match column.place {
                Place::Header(heading) if split_unit(heading).1 == column.unit.as_deref() => {
                    split_unit(heading).0
                }
                Place::Header(heading) => heading,
                Place::Index(_) | Place::Channel(_) => &column.name,
            };
            (label.into(), column.unit.clone().unwrap_or_default())
        };
        let (tuples, seconds) =
            draft.text_of("rate").map(units::rate).transpose()?.map_or((1, 1), |rate| rate.terms());
        let offset = draft.text_of("offset").map(units::span).transpose()?.unwrap_or_default();
        let warnings = draft.warnings.iter().filter(|warning| !warning.starts_with(NO_RATE));
        let warnings = Vec::from_iter(warnings.map(|warning| without_plan(warning)));
        Ok(Self {
            request: Request { grid: Grid::new(tuples, seconds).from(Time(offset.0)), ..draft.request() },
            headings: draft.columns.iter().map(heading).collect(),
            has_rate: warnings.len() == draft.warnings.len(),
            leaves_out: draft.has_key("on_bad_row"),
            warnings,
        })
    }
}

/// That of a text file. An error completes "PATH: ".
pub fn infer(open: Open, hints: &Hints) -> Result<Reading, String> {
    let mut draft = Draft::new("");
    super::text(open, hints, &mut draft)?;
    let (mut reading, layout) = (Reading::of(&draft)?, Rows::find(open, hints.decimal == Some(b'.'))?.layout);
    let cells = draft.columns.len() + draft.time.map_or(0, |_| 1 + draft.time_cells.1.len());
    reading.leaves_out |=
        layout.is_some_and(|layout| !layout.is_labview && layout.marks.unwrap_or(layout.width) > cells);
    Ok(reading)
}
