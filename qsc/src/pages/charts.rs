//! The timing that the live page plots.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::figures::{bound, name, time};
use super::usage::{Usage, Window};
use crate::run_report::{Bounds, Step};
use crate::sort::Sort;

/// The most steps in one chart.
const LINES: usize = 5;
/// The basic windows of all tasks begin within this many seconds of its multiples.
const GRID: f64 = 0.25;

#[derive(Serialize)]
pub struct Chart {
    title: String,
    remark: String,
    /// Of the values. Their axis starts at 0.
    unit: &'static str,
    /// Seconds.
    times: Vec<f64>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    label: String,
    shape: Shape,
    colour: usize,
    values: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Curve,
    Limit,
}

/// A sink's delays between two readings, in seconds.
pub struct Delay {
    pub at: f64,
    pub mean: Option<f64>,
    pub worst: Option<f64>,
    pub bound: Option<f64>,
}

pub fn delay<'a>(sink: &str, points: impl Iterator<Item = &'a Delay> + Clone) -> Chart {
    let line = |label: &str, shape, colour, of: fn(&Delay) -> Option<f64>| {
        let values = points.clone().map(|point| of(point).map(|seconds| seconds * 1e3)).collect();
        Line { label: label.into(), shape, colour, values }
    };
    let remark =
        |last: &Delay| format!("worst {} of {}", last.worst.map_or("–".into(), time), bound(last.bound));
    Chart {
        title: format!("Delay at {}", name(sink)),
        remark: points.clone().last().map(remark).unwrap_or_default(),
        unit: "ms",
        times: points.clone().map(|point| point.at).collect(),
        lines: vec![
            line("mean", Shape::Curve, 0, |point| point.mean),
            line("worst so far", Shape::Curve, 3, |point| point.worst),
            line("bound", Shape::Limit, 0, |point| point.bound),
        ],
    }
}

/// The steps that have come closest to their limits. `share` is `None` for a step without one.
fn closest(
    [title, remark]: [&str; 2],
    bounds: &Bounds,
    usages: &[Usage],
    share: fn(&Step, &Window) -> Option<f64>,
) -> Chart {
    let points = |(id, usage): (usize, &Usage)| {
        let point = |window: &Window| Some(((window.start / GRID) as i64, share(&bounds.steps[id], window)?));
        (id, usage.windows.iter().filter_map(point).collect::<BTreeMap<_, _>>())
    };
    let mut steps: Vec<_> = usages.iter().enumerate().map(points).filter(|step| !step.1.is_empty()).collect();
    let peak = |points: &BTreeMap<i64, f64>| points.values().copied().fold(0.0, f64::max);
    steps.order_by(|a, b| peak(&b.1).total_cmp(&peak(&a.1)));
    steps.truncate(LINES);
    steps.order_by_key(|step| step.0);
    let slots: BTreeSet<i64> = steps.iter().flat_map(|step| step.1.keys().copied()).collect();
    let line = |(colour, (id, points)): (usize, &(usize, BTreeMap<i64, f64>))| Line {
        label: name(&bounds.steps[*id].label(bounds)),
        shape: Shape::Curve,
        colour,
        values: slots.iter().map(|slot| points.get(slot).map(|share| 100.0 * share)).collect(),
    };
    Chart {
        title: title.into(),
        remark: remark.into(),
        unit: "%",
        times: slots.iter().map(|&slot| slot as f64 * GRID).collect(),
        lines: steps.iter().enumerate().map(line).collect(),
    }
}

pub fn resources(bounds: &Bounds, usages: &[Usage]) -> [Chart; 2] {
    [
        closest(["Run time", "mean, of the time reserved"], bounds, usages, |step, window| {
            Some(window.time / window.turns / step.cost_s.filter(|&cost| cost > 0.0)?)
        }),
        closest(["Ring fill", "of the capacity"], bounds, usages, |step, window| {
            (!step.is_sink()).then(|| window.fill / step.capacity as f64)
        }),
    ]
}
