//! From the rows of a file to the tuples of a source.

use super::{Table, on_line};
use crate::plan::{Source, Stream};
use crate::table::{Class, Nanos, Row, Value};

/// The rows that are not late, in order and with the offset added.
pub fn accepted(source: &Source, recording: &[Row]) -> Vec<Row> {
    let in_time = |&(index, row): &(usize, &Row)| {
        recording[..index].iter().all(|earlier| earlier.time - row.time <= source.disorder)
    };
    let shifted = |(_, row): (usize, &Row)| Row { time: row.time + source.offset, ..row.clone() };
    let mut rows: Vec<_> = recording.iter().enumerate().filter(in_time).map(shifted).collect();
    rows.sort_by_key(|row| row.time);
    rows
}

/// Marks or bridges the holes, and leaves out what lies at or after `stop`.
pub fn evaluate(stream: &Stream, source: &Source, accepted: &[Row], stop: Nanos) -> Table {
    let mut rows: Vec<Row> = Vec::new();
    for row in accepted {
        if let Some(before) = rows.last().cloned()
            && stream.has(Class::Continuous)
            && 2 * (row.time - before.time) > 3 * stream.period
        {
            if row.time - before.time > source.max_gap {
                rows.push(Row::marker(before.time + stream.period));
            } else {
                rows.extend(bridge(stream, &before, row));
            }
        }
        rows.push(row.clone());
    }
    let goes_on = rows.last().is_some_and(|row| row.time >= stop);
    rows.retain(|row| row.time < stop);
    let extent = rows
        .first()
        .zip(rows.iter().rfind(|row| row.is_tuple()))
        .map(|(first, last)| (first.time, last.time));
    let until = extent.map_or(Nanos::MIN, |(_, last)| last + stream.period);
    Table { rows, extent, until: if goes_on { until.max(stop) } else { until }, cut: goes_on.then_some(stop) }
}

fn bridge(stream: &Stream, before: &Row, after: &Row) -> Vec<Row> {
    let hole = after.time - before.time;
    let periods = (hole + stream.period / 2) / stream.period;
    let tuple = |step| {
        let time = before.time + hole * step / periods;
        let cells = stream.columns.iter().enumerate().map(|(index, column)| match column.class {
            Class::Continuous => on_line(before, after, index, column.kind, time),
            Class::Step => before.cell(index).clone(),
            Class::Event => Value::Null,
        });
        Row::tuple(time, cells.collect())
    };
    (1..periods).map(tuple).collect()
}
