//! The rules of ASTM E1049, with the latest value as the last point.

use super::Table;
use crate::table::{Row, Value};

pub fn cycles(input: &Table, column: usize) -> Vec<Row> {
    let (mut points, mut rows) = (Vec::<f64>::new(), Vec::new());
    let mut give = |time, a: f64, b: f64, count| {
        rows.push(Row::tuple(time, [(a - b).abs(), (a + b) / 2.0, count].map(Value::Float).into()));
    };
    for row in input.rows.iter().filter(|row| row.is_tuple()) {
        let Some(value) = row.cell(column).number().filter(|value| value.is_finite()) else { continue };
        match points[..] {
            [.., last] if last == value => {}
            [.., before, ref mut last] if (before < *last) == (*last < value) => *last = value,
            _ => points.push(value),
        }
        while let [ref earlier @ .., a, b, c] = points[..]
            && (c - b).abs() >= (b - a).abs()
        {
            let (start, is_half) = (earlier.len(), earlier.is_empty());
            give(row.time, a, b, if is_half { 0.5 } else { 1.0 });
            points.drain(start..start + if is_half { 1 } else { 2 });
        }
    }
    points.windows(2).for_each(|pair| give(input.until, pair[0], pair[1], 0.5));
    rows
}
