//! What `docs/reference/operators.md` says of each operator, on whole vectors and with no thought for speed.

mod aggregate;
mod join;
mod rainflow;
pub mod source;
mod statistics;

use crate::expression::Expression;
use crate::plan::{Operator, Stream};
use crate::table::{Class, Nanos, Row, Type, Value};

/// All that a stream carries in one run.
#[derive(Clone)]
pub struct Table {
    pub rows: Vec<Row>,
    /// The first and the last tuple of its source, whether or not they got this far.
    pub extent: Option<(Nanos, Nanos)>,
    /// Where its last tuple expires.
    pub until: Nanos,
    /// Where `--duration` has cut its source short, if it has.
    pub cut: Option<Nanos>,
}

impl Table {
    pub const EMPTY: Self = Self { rows: Vec::new(), extent: None, until: Nanos::MIN, cut: None };

    /// The latest row at or before `time`, unless that is a marker.
    fn held(&self, time: Nanos) -> Option<&Row> {
        self.rows.iter().rfind(|row| row.time <= time).filter(|row| row.is_tuple())
    }

    /// The same, until the stream ends.
    fn defined(&self, time: Nanos) -> Option<&Row> {
        self.held(time).filter(|_| time < self.until)
    }

    /// Lets a last tuple hold for `period`.
    fn lasting(self, period: Nanos) -> Self {
        let last = self.rows.last().filter(|row| row.is_tuple());
        Self { until: last.map_or(self.until, |row| row.time + period), ..self }
    }
}

/// Whether the result comes from a band-limiting filter, whose taps the documents leave open.
pub fn is_band_limited(stream: &Stream, plan: &[Stream]) -> bool {
    match &stream.operator {
        Operator::Resample { from } => plan[*from].has(Class::Continuous),
        Operator::Join(join) => join.align == "resample" && join.lead(plan).is_some(),
        _ => false,
    }
}

/// The result of an operator, from the `tables` of earlier streams. A `sample` follows the choices in `actual`.
pub fn evaluate(stream: &Stream, plan: &[Stream], tables: &[Table], actual: &[Row]) -> Table {
    let like = |from: &usize, rows| Table { rows, ..tables[*from] };
    let mut table = match &stream.operator {
        Operator::Source(_) => unreachable!("a source has no inputs"),
        Operator::Where { from, condition } => like(from, filter(&tables[*from].rows, condition)),
        Operator::Select { from, entries } => like(from, select(&tables[*from].rows, entries)),
        Operator::Sample { from, keep, of } => like(from, sample(&tables[*from].rows, *keep, *of, actual)),
        Operator::Resample { from } => hold(&tables[*from], clock(stream, plan).unwrap(), stream.period),
        Operator::Rainflow { from, column } => like(from, rainflow::cycles(&tables[*from], *column)),
        Operator::Aggregate { from, window, measures } => {
            aggregate::evaluate((&plan[*from], plan), &tables[*from], *window, stream.period, measures)
        }
        Operator::Join(join) => {
            let joined = join::evaluate(join, plan, tables);
            match &join.on {
                Some(on) => Table { rows: filter(&joined.rows, on), ..joined },
                None => joined,
            }
        }
    };
    if !stream.marks_gaps() {
        table.rows.retain(Row::is_tuple);
    }
    table
}

/// Adds a tuple, or a marker if the stream was defined until now.
fn extend(rows: &mut Vec<Row>, time: Nanos, cells: Option<Vec<Value>>) {
    if cells.is_some() || rows.last().is_some_and(Row::is_tuple) {
        rows.push(Row { time, cells });
    }
}

fn filter(input: &[Row], condition: &Expression) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for row in input {
        if row.is_tuple() && condition.of(row).is_true() {
            rows.push(row.clone());
        } else if rows.last().is_none_or(Row::is_tuple) {
            rows.push(Row::marker(row.time));
        }
    }
    rows
}

fn select(input: &[Row], entries: &[Expression]) -> Vec<Row> {
    let cells = |row: &Row| row.is_tuple().then(|| entries.iter().map(|entry| entry.of(row)).collect());
    input.iter().map(|row| Row { time: row.time, cells: cells(row) }).collect()
}

/// A valid sample, which is `actual` if that is one.
fn sample(input: &[Row], keep: usize, of: usize, actual: &[Row]) -> Vec<Row> {
    let tuples: Vec<_> = input.iter().filter(|row| row.is_tuple()).collect();
    let mut rows = Vec::new();
    for (index, stratum) in tuples.chunks(of).enumerate() {
        for (place, &row) in stratum.iter().enumerate() {
            let wanted = (index + 1) * keep - rows.len();
            if wanted > 0 && (wanted == of - place || actual.get(rows.len()) == Some(row)) {
                rows.push(row.clone());
            }
        }
    }
    rows
}

/// The origin of the clock on which a stream's tuples lie, unless they have timestamps of their own.
fn clock(stream: &Stream, plan: &[Stream]) -> Option<Nanos> {
    match &stream.operator {
        Operator::Source(source) => (!source.timestamped).then_some(source.offset),
        Operator::Aggregate { .. } | Operator::Sample { .. } | Operator::Rainflow { .. } => None,
        Operator::Where { from, .. } | Operator::Select { from, .. } => clock(&plan[*from], plan),
        Operator::Resample { from } => clock(&plan[*from], plan).or(Some(0)),
        Operator::Join(join) => {
            let has_events = join.inputs.iter().any(|&input| plan[input].has(Class::Event));
            let lead = join.lead(plan).filter(|_| !join.outer && !has_events)?;
            clock(&plan[join.inputs[lead]], plan)
        }
    }
}

/// Resamples steps.
fn hold(input: &Table, origin: Nanos, period: Nanos) -> Table {
    let mut table = Table { rows: Vec::new(), ..*input };
    let Some(first) = input.rows.first() else { return table };
    let start = first.time - (first.time - origin).rem_euclid(period);
    for time in (start..input.until).step_by(period as usize) {
        extend(&mut table.rows, time, input.held(time).and_then(|row| row.cells.clone()));
    }
    table.lasting(period)
}

/// The value at `time` on the line between two tuples.
fn on_line(before: &Row, after: &Row, column: usize, kind: Type, time: Nanos) -> Value {
    let (Some(from), Some(to)) = (before.cell(column).number(), after.cell(column).number()) else {
        return Value::Null;
    };
    kind.float(from + (to - from) * (time - before.time) as f64 / (after.time - before.time) as f64)
}
