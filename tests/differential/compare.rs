//! Compares a sink's rows with the reference's.

use crate::table::{Column, Row, Type, Value};

/// Whether two values are equal, or numbers that differ by at most `tolerance` of the larger of 1 and their size.
pub fn is_close(tolerance: f64, expected: &Value, actual: &Value) -> bool {
    let (Some(expected), Some(actual)) = (expected.number(), actual.number()) else {
        return expected == actual;
    };
    expected == actual
        || expected.is_finite() && (expected - actual).abs() <= tolerance * expected.abs().max(1.0)
}

/// The index of the first row that differs by more than rounding.
pub fn first_difference(columns: &[Column], expected: &[Row], actual: &[Row]) -> Option<usize> {
    let tolerance = |at: usize| if columns[at].kind == Type::F32 { 1e-5 } else { 1e-9 };
    let agree = |expected: &Row, actual: &Row| {
        let cell_agrees = |at: usize| is_close(tolerance(at), expected.cell(at), actual.cell(at));
        expected.time == actual.time && (0..columns.len()).all(cell_agrees)
    };
    (0..expected.len().max(actual.len()))
        .find(|&at| !expected.get(at).zip(actual.get(at)).is_some_and(|(one, other)| agree(one, other)))
}

/// A few rows about `index`, on one line.
pub fn excerpt(rows: &[Row], index: usize) -> String {
    let shown = index.saturating_sub(2).min(rows.len())..(index + 2).min(rows.len());
    let end = if shown.end == rows.len() { " | end" } else { "" };
    rows[shown].iter().map(Row::to_string).collect::<Vec<_>>().join(" | ") + end
}
