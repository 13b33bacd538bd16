//! Windows, each computed afresh from the whole input.

use super::{Table, extend};
use crate::plan::{Measure, Stream};
use crate::table::{Class, Nanos, Row, Type, Value};

pub fn evaluate(stream: &Stream, input: &Table, window: Nanos, every: Nanos, measures: &[Measure]) -> Table {
    let Some((first, last)) = input.extent else { return Table { rows: Vec::new(), ..*input } };
    let end_after = |time: Nanos| (time.div_euclid(every) + 1) * every;
    let last = input.rows.last().map_or(last, |row| row.time.max(last));
    let final_end =
        if stream.marks_gaps() { input.until } else { end_after(last).max(input.cut.unwrap_or(last)) };
    let mut rows = Vec::new();
    for end in (end_after(first)..=final_end).step_by(every as usize) {
        let start = end - window;
        let inside = input.rows.iter().filter(|row| start < row.time && row.time < end);
        // A marker that a tuple of its own instant follows leaves no time undefined.
        let is_defined = |time| input.held(time).is_some();
        let has_row = !stream.marks_gaps() || is_defined(start) && inside.map(|row| row.time).all(is_defined);
        let cells = || measures.iter().map(|it| measure(it, stream, input, start, end)).collect();
        extend(&mut rows, end, has_row.then(cells));
    }
    let table = Table { rows, ..*input }.lasting(every);
    // A window that ends at the cut is given, so the result includes that instant.
    Table { until: input.cut.map_or(table.until, |cut| table.until.max(cut + 1)), ..table }
}

fn measure(measure: &Measure, stream: &Stream, input: &Table, start: Nanos, end: Nanos) -> Value {
    let value_of = |row: &Row| {
        let passes = row.is_tuple() && measure.filter.as_ref().is_none_or(|filter| filter.of(row).is_true());
        let value = measure.column.map_or(Value::Bool(true), |column| row.cell(column).clone());
        (passes && !value.is_null()).then_some(value)
    };
    let inside: Vec<_> = input.rows.iter().filter(|row| (start..end).contains(&row.time)).collect();
    let values: Vec<_> = inside.iter().filter_map(|row| value_of(row)).collect();
    let is_step = measure.column.is_some_and(|column| stream.columns[column].class == Class::Step);
    let held = input.held(start).filter(|_| is_step).and_then(value_of);
    let with_held = values.iter().chain(&held);
    let order = |left: &&Value, right: &&Value| left.compare(right).unwrap();
    let result = match measure.function {
        "count" => Some(Value::Integer(values.len() as i64)),
        "first" => values.first().cloned(),
        "last" => values.last().cloned(),
        "min" => with_held.min_by(order).cloned(),
        "max" => with_held.max_by(order).cloned(),
        "peak" => with_held.filter_map(Value::number).map(f64::abs).reduce(f64::max).map(Value::Float),
        "sum" if matches!(values.first(), Some(Value::Integer(_))) => {
            Some(Value::Integer(values.iter().filter_map(Value::number).sum::<f64>() as i64))
        }
        "avg" if is_step => {
            let edges: Vec<_> =
                [start].into_iter().chain(inside.iter().map(|row| row.time)).chain([end]).collect();
            let (mut area, mut length) = (0.0, 0.0);
            for piece in edges.windows(2) {
                if let Some(value) = input.held(piece[0]).and_then(value_of) {
                    area += value.number().unwrap() * (piece[1] - piece[0]) as f64;
                    length += (piece[1] - piece[0]) as f64;
                }
            }
            Some(Type::F64.float(area / length))
        }
        _ if values.is_empty() => None,
        function => {
            let numbers: Vec<_> = values.iter().filter_map(Value::number).collect();
            Some(Type::F64.float(statistic(function, &numbers)))
        }
    };
    result.unwrap_or(Value::Null)
}

/// NaN where it has no value.
fn statistic(function: &str, numbers: &[f64]) -> f64 {
    let count = numbers.len() as f64;
    let moment =
        |about: f64, power| numbers.iter().map(|number| (number - about).powi(power)).sum::<f64>() / count;
    // Equal numbers have no spread, whatever rounding does to their sum.
    let mean = numbers[0] + moment(numbers[0], 1);
    match function {
        "sum" => numbers.iter().sum(),
        "mean" | "avg" => mean,
        "rms" => moment(0.0, 2).sqrt(),
        "crest" => numbers.iter().map(|number| number.abs()).fold(0.0, f64::max) / moment(0.0, 2).sqrt(),
        "stddev" => (moment(mean, 2) * count / (count - 1.0)).sqrt(),
        "kurtosis" => moment(mean, 4) / moment(mean, 2).powi(2),
        _ => unreachable!("{function}"),
    }
}
