//! The pictures of the signals around a violation. Each trace is a path in a box of 1000 by 100.

use std::fmt::Write;

use serde_json::{Value, json};

use super::figures::{COLOURS, name, time, width};
use crate::expr::Column;
use crate::plan::{Class, Type};
use crate::testing::outcome::Judged;
use crate::testing::rows::Cell;
use crate::testing::signals::{Excerpt, Point};
use crate::units::significant;

/// A line for a signal, stairs for a step or a flag, and dots for events.
fn path(excerpt: &Excerpt, points: &[Point], class: Class, [low, high]: [f64; 2]) -> String {
    let (mut path, mut is_drawing) = (String::new(), false);
    for (time, cell) in points {
        let x = (1000.0 * excerpt.share(*time)).clamp(-1e6, 1e6);
        let height =
            |value: f64| if high > low { (value.clamp(low, high) - low) / (high - low) } else { 0.5 };
        let y = cell.number().map(|value| 95.0 - 90.0 * height(value));
        let _ = match (y, class) {
            (None, Class::Step) if is_drawing => write!(path, "H{x:.1}"),
            (None, _) => Ok(()),
            (Some(y), Class::Step) if is_drawing => write!(path, "H{x:.1}V{y:.1}"),
            (Some(y), Class::Continuous) if is_drawing => write!(path, "L{x:.1} {y:.1}"),
            (Some(y), _) => write!(path, "M{x:.1} {y:.1}h0"),
        };
        is_drawing = y.is_some();
    }
    path
}

/// The stretches in which a text stays the same.
fn stretches(excerpt: &Excerpt, points: &[Point]) -> Vec<Value> {
    let runs = Vec::from_iter(points.chunk_by(|a, b| a.1 == b.1));
    let stretch = |(number, run): (usize, &&[Point])| {
        let Cell::Text(text) = &run[0].1 else { return None };
        let end = runs.get(number + 1).map_or(run[run.len() - 1].0, |next| next[0].0);
        let [from, to] = [run[0].0, end].map(|time| excerpt.share(time).clamp(0.0, 1.0));
        let colour = crate::hash::of([text]) % COLOURS as u64;
        Some(json!({ "left": width(from), "width": width(to - from), "text": name(text), "colour": colour }))
    };
    runs.iter().enumerate().filter_map(stretch).collect()
}

fn lane(excerpt: &Excerpt, (number, (column, points)): (usize, (&Column, &Vec<Point>))) -> Value {
    let values = points.iter().filter_map(|(_, cell)| cell.number()).filter(|value| value.is_finite());
    let range = values
        .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)]);
    let (range, labels) = match column.ty {
        Type::Bool => ([0.0, 1.0], ["false", "true"].map(String::from)),
        _ => (range, range.map(|end| if end.is_finite() { significant(end, 4) } else { String::new() })),
    };
    json!({
        "name": name(&column.name),
        "unit": column.unit.as_deref().map(name),
        "colour": number % COLOURS,
        "low": labels[0],
        "high": labels[1],
        "class": column.class.name(),
        "is_short": !column.ty.is_number(),
        "path": path(excerpt, points, column.class, range),
        "stretches": stretches(excerpt, points),
    })
}

/// One for each excerpt. A band runs from the trigger to the end of the time for its answer.
pub fn pictures(judged: &Judged) -> Vec<Value> {
    let picture = |(number, excerpt): (usize, &Excerpt)| {
        let (trigger, columns) = (excerpt.trigger, &judged.requirement.signals.columns);
        let violation = judged.violations.get(number).filter(|violation| violation.time == trigger);
        let [left, end] = [trigger, trigger + qsc_core::Span(judged.requirement.deadline.0)]
            .map(|time| excerpt.share(time));
        let lanes = columns.iter().zip(&excerpt.traces).enumerate().map(|each| lane(excerpt, each));
        json!({
            "caption": violation.map_or_else(|| format!("no verdict at {}", judged.spell(trigger)), |row| judged.describe(row)),
            "level": if violation.is_some() { "bad" } else { "near" },
            "left": width(left),
            "width": width(end - left),
            "before": time((trigger - excerpt.span[0]).seconds()),
            "trigger": judged.spell(trigger),
            "after": time((excerpt.span[1] - trigger).seconds()),
            "lanes": Vec::from_iter(lanes),
        })
    };
    judged.excerpts.iter().enumerate().map(picture).collect()
}
