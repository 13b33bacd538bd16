//! Windows, each computed afresh from the whole input.

use super::{Table, clock, extend, statistics};
use crate::plan::{Measure, Operator, Stream};
use crate::table::{Class, Nanos, Row, Type, Value};

/// If `stream` has the rows of windows: the time between their ends, and whether each end has one.
fn ends(stream: &Stream, plan: &[Stream]) -> Option<(Nanos, bool)> {
    match &stream.operator {
        Operator::Source(_) | Operator::Resample { .. } | Operator::Rainflow { .. } => None,
        &Operator::Aggregate { from, window, .. } => {
            let is_whole = behind(&plan[from], plan, window).is_some_and(|(_, is_whole)| is_whole);
            Some((stream.period, is_whole || !plan[from].marks_gaps()))
        }
        Operator::Select { from, .. } => ends(&plan[*from], plan),
        Operator::Where { from, .. } | Operator::Sample { from, .. } => {
            Some((ends(&plan[*from], plan)?.0, false))
        }
        Operator::Join(join) => {
            let inputs = || join.inputs.iter().map(|&input| &plan[input]);
            let is_as_of = !join.outer && inputs().any(|input| input.has(Class::Event));
            let calling = inputs().filter(|input| !is_as_of || input.has(Class::Event));
            let all: Vec<_> = calling.map(|input| ends(input, plan)).collect::<Option<_>>()?;
            let is_even = all.iter().all(|(every, _)| every % stream.period == 0) || !stream.marks_gaps();
            is_even.then(|| (stream.period, join.on.is_none() && all.iter().all(|&(_, is_whole)| is_whole)))
        }
    }
}

fn behind(stream: &Stream, plan: &[Stream], window: Nanos) -> Option<(Nanos, bool)> {
    ends(stream, plan).filter(|&(every, _)| every <= window || !stream.marks_gaps())
}

/// Whether the tuples of `stream` lie at the multiples of its period.
fn is_on_beat(stream: &Stream, plan: &[Stream]) -> bool {
    match stream.operator {
        Operator::Aggregate { .. } => true,
        Operator::Where { from, .. } | Operator::Select { from, .. } => is_on_beat(&plan[from], plan),
        _ => clock(stream, plan) == Some(0),
    }
}

/// How a window takes the tuples of a step.
#[derive(Clone, Copy, PartialEq)]
enum Steps {
    Held,
    /// They hold for equal times, and so are a sample.
    Even,
    /// Each is of the time before it.
    Rows,
}

pub fn evaluate(
    (stream, plan): (&Stream, &[Stream]),
    input: &Table,
    window: Nanos,
    every: Nanos,
    measures: &[Measure],
) -> Table {
    let Some((first, last)) = input.extent else { return Table { rows: Vec::new(), ..*input } };
    let inner = behind(stream, plan, window);
    let steps = match [window, every].map(|span| span % stream.period) {
        _ if inner.is_some() => Steps::Rows,
        [0, 0] if is_on_beat(stream, plan) => Steps::Even,
        _ => Steps::Held,
    };
    let shift = Nanos::from(inner.is_some());
    let heeds_gaps = stream.marks_gaps() && !inner.is_some_and(|windows| windows.1);
    let rows = input.rows.iter().map(|row| Row { time: row.time - shift, ..row.clone() }).collect();
    let placed = &Table { rows, ..*input };
    let end_after = |time: Nanos| (time.div_euclid(every) + 1) * every;
    let last = placed.rows.last().map_or(last, |row| row.time.max(last));
    let final_end =
        if heeds_gaps { input.until - shift } else { end_after(last).max(input.cut.unwrap_or(last)) };
    let mut rows = Vec::new();
    for end in (end_after(first)..=final_end).step_by(every as usize) {
        let start = end - window;
        let inside = placed.rows.iter().filter(|row| start < row.time && row.time < end);
        // A marker that a tuple of its own instant follows leaves no time undefined.
        let is_defined = |time| placed.held(time).is_some();
        let opening = inner.map_or(start, |(every, _)| (start.div_euclid(every) + 1) * every - 1);
        let has_row = !heeds_gaps || is_defined(opening) && inside.map(|row| row.time).all(is_defined);
        let cells = || measures.iter().map(|it| measure(it, (stream, steps), placed, start, end)).collect();
        extend(&mut rows, end, has_row.then(cells));
    }
    let table = Table { rows, ..*input }.lasting(every);
    // A window that ends at the cut is given, so the result includes that instant.
    Table { until: input.cut.map_or(table.until, |cut| table.until.max(cut + 1)), ..table }
}

fn measure(
    measure: &Measure,
    (stream, steps): (&Stream, Steps),
    input: &Table,
    start: Nanos,
    end: Nanos,
) -> Value {
    let value_of = |row: &Row| {
        let passes = row.is_tuple() && measure.filter.as_ref().is_none_or(|filter| filter.of(row).is_true());
        let value = measure.column.map_or(Value::Bool(true), |column| row.cell(column).clone());
        (passes && !value.is_null()).then_some(value)
    };
    let inside: Vec<_> = input.rows.iter().filter(|row| (start..end).contains(&row.time)).collect();
    let values: Vec<_> = inside.iter().filter_map(|row| value_of(row)).collect();
    let is_step = measure.column.is_some_and(|column| stream.columns[column].class == Class::Step);
    let is_step = is_step && measure.other.is_none_or(|other| stream.columns[other].class == Class::Step);
    let is_step = is_step && steps != Steps::Rows;
    let is_replaced = inside.first().is_some_and(|row| row.time == start);
    let held_row = input.held(start).filter(|_| is_step && !is_replaced);
    let edges: Vec<_> = [start].into_iter().chain(inside.iter().map(|row| row.time)).chain([end]).collect();
    if statistics::FUNCTIONS.contains(&measure.function) {
        let is_weighted = is_step && steps == Steps::Held && !measure.function.starts_with("arg");
        let rows: Vec<(&Row, Nanos)> = match is_weighted {
            true => edges
                .windows(2)
                .filter_map(|edges| Some((input.held(edges[0])?, edges[1] - edges[0])))
                .collect(),
            false => held_row.iter().chain(&inside).map(|&row| (row, 1)).collect(),
        };
        let second = |row: &Row| row.cell(measure.other.or(measure.column).unwrap()).clone();
        let pairs = rows.into_iter().filter_map(|(row, weight)| Some((value_of(row)?, second(row), weight)));
        let pairs: Vec<_> = pairs.filter(|(_, second, weight)| !second.is_null() && *weight > 0).collect();
        return statistics::evaluate(measure.function, &pairs, is_weighted);
    }
    let held = held_row.and_then(value_of);
    let mut with_held = held.iter().chain(&values);
    let order = |left: &&Value, right: &&Value| left.compare(right).unwrap();
    let result = match measure.function {
        "count" => Some(Value::Integer(values.len() as i64)),
        "first" => with_held.next().cloned(),
        "last" => with_held.last().cloned(),
        "min" => with_held.min_by(order).cloned(),
        "max" => with_held.max_by(order).cloned(),
        "peak" => with_held.filter_map(Value::number).map(f64::abs).reduce(f64::max).map(Value::Float),
        "sum" if matches!(values.first(), Some(Value::Integer(_))) => {
            Some(Value::Integer(values.iter().filter_map(Value::number).sum::<f64>() as i64))
        }
        "avg" | "rms" | "crest" | "stddev" | "kurtosis" if is_step && steps == Steps::Held => {
            let piece = |edges: &[Nanos]| {
                Some((input.held(edges[0]).and_then(value_of)?.number()?, (edges[1] - edges[0]) as f64))
            };
            let mut pieces: Vec<_> =
                edges.windows(2).filter_map(piece).filter(|piece| piece.1 > 0.0).collect();
            let has_time = !pieces.is_empty();
            // A value that holds for no time is still the peak.
            pieces.extend(values.iter().filter_map(|value| Some((value.number()?, 0.0))));
            has_time.then(|| Type::F64.float(statistic(measure.function, &pieces, 0.0)))
        }
        _ if values.is_empty() => None,
        function => {
            let numbers: Vec<_> = values.iter().filter_map(|value| Some((value.number()?, 1.0))).collect();
            Some(Type::F64.float(statistic(function, &numbers, 1.0)))
        }
    };
    result.unwrap_or(Value::Null)
}

/// Of numbers with their weights, of which a spread has `lost` so much. NaN where it has no value.
fn statistic(function: &str, weighted: &[(f64, f64)], lost: f64) -> f64 {
    let (numbers, weights): (Vec<f64>, Vec<f64>) = weighted.iter().copied().unzip();
    let count: f64 = weights.iter().sum();
    let moment = |about: f64, power| {
        weighted.iter().map(|(number, weight)| weight * (number - about).powi(power)).sum::<f64>() / count
    };
    // Equal numbers have no spread, whatever rounding does to their sum.
    let mean = numbers[0] + moment(numbers[0], 1);
    match function {
        "sum" => numbers.iter().sum(),
        "mean" | "avg" => mean,
        "rms" => moment(0.0, 2).sqrt(),
        // A peak that held for no time is divided by zero.
        "crest" if moment(0.0, 2) == 0.0 => f64::NAN,
        "crest" => numbers.iter().map(|number| number.abs()).fold(0.0, f64::max) / moment(0.0, 2).sqrt(),
        "stddev" => (moment(mean, 2) * count / (count - lost)).sqrt(),
        "kurtosis" => moment(mean, 4) / moment(mean, 2).powi(2),
        _ => unreachable!("{function}"),
    }
}
