//! The signals around a violation, thinned for a picture in which no spike is hidden.

use qsc_core::Time;

use super::rows::{Cell, Row};
use super::suite::Requirement;
use crate::units::Span;

/// The columns of pixels that a picture has at most.
const WIDTH: f64 = 500.0;
/// So many of the columns that a requirement reads are drawn.
const COLUMNS: usize = 12;

pub type Point = (Time, Cell);

pub struct Excerpt {
    pub trigger: Time,
    pub span: [Time; 2],
    /// For each column. They begin with the last tuple before the span, and end with the first after it.
    pub traces: Vec<Vec<Point>>,
    /// The column of pixels that the latest tuple lies in, and where that begins in each trace.
    pixel: i64,
    begins: Vec<usize>,
}

/// Leaves the first, the lowest, the highest, the first NULL and the last, in their order.
fn thin(points: &mut Vec<Point>, from: usize) {
    let numbers = || (from..points.len()).filter_map(|place| Some((points[place].1.number()?, place)));
    let extremes =
        [numbers().min_by(|a, b| a.0.total_cmp(&b.0)), numbers().max_by(|a, b| a.0.total_cmp(&b.0))];
    let hole = (from..points.len()).find(|&place| points[place].1 == Cell::Null);
    let kept = Vec::from_iter(
        extremes.into_iter().flatten().map(|(_, place)| place).chain(hole).chain([points.len() - 1]),
    );
    let rest = points.split_off(from + 1).into_iter().zip(from + 1..);
    points.extend(rest.filter(|(_, place)| kept.contains(place)).map(|(point, _)| point));
}

impl Excerpt {
    pub fn around(trigger: Time, requirement: &Requirement) -> Self {
        let reach = |span: Span| qsc_core::Span(span.0);
        let (before, after) =
            (requirement.reach, requirement.reach.max(requirement.deadline + Span(requirement.reach.0 / 2)));
        let columns = requirement.signals.columns.len().min(COLUMNS);
        let span = [trigger - reach(before), trigger + reach(after)];
        Self { trigger, span, traces: vec![Vec::new(); columns], pixel: i64::MIN, begins: vec![0; columns] }
    }

    /// How far into the span `time` lies, as a share of it.
    pub fn share(&self, time: Time) -> f64 {
        (time - self.span[0]).seconds() / (self.span[1] - self.span[0]).seconds()
    }

    pub fn is_complete(&self) -> bool {
        self.pixel > WIDTH as i64
    }

    /// Takes the rows in their order.
    pub fn add(&mut self, row: &Row) {
        if self.is_complete() {
            return;
        }
        let pixel = (self.share(row.time) * WIDTH).floor().max(-1.0) as i64;
        for ((trace, begin), cell) in self.traces.iter_mut().zip(&mut self.begins).zip(&row.cells) {
            if pixel < 0 {
                trace.clear();
            } else if pixel != self.pixel {
                *begin = trace.len();
            }
            trace.push((row.time, cell.clone()));
            if trace.len() > *begin + 5 {
                thin(trace, *begin);
            }
        }
        self.pixel = pixel;
    }
}
