//! What the accumulators of an `aggregate` take on a Cortex-M4F.

use super::Aggregate;
use crate::expr::instructions::{comparing, copying, is_null, shifting};
use crate::expr::{Accumulator, Measure};
use crate::operators::prelude::soft::*;
use crate::operators::prelude::*;

/// For each value of a quantile: following its link, and a selection. That may try sixteen bad pivots before it
/// falls back on the median of medians.
const GATHERING: f64 = 60.0;
const SELECTING: Count = Count { usual: 130.0, rare: 400.0 };

/// For all accumulators together.
pub struct Summing {
    pub add: Count,
    /// Weighing the value that a step has held.
    pub hold: Count,
    /// Moments move their pivot when their count is a power of two, from 16 on.
    pub centre: Count,
    pub merge: Count,
    pub copy: Count,
}

/// To add a value that is given, and to merge two accumulators.
fn of_measure(measure: &Measure) -> (f64, f64) {
    let ty = measure.argument.ty;
    let same = |instructions: f64| (instructions, instructions);
    match measure.accumulator {
        Accumulator::Cycle => (0.0, 0.0),
        Accumulator::Count => same(10.0),
        Accumulator::Sum if ty == Type::F32 => (28.0, 2.0 * (ADD + WIDEN) + 20.0),
        Accumulator::Sum => (IS_NAN + ADD + 14.0, ADD + 14.0),
        Accumulator::Total => same(56.0),
        Accumulator::TimeAverage => (IS_NAN + FROM_INTEGER + MULTIPLY + 2.0 * ADD, 2.0 * ADD + 10.0),
        // A new extreme of one word is compared twice.
        Accumulator::Min | Accumulator::Max if ty.layout().0 <= 4 => {
            same(2.0 * (comparing(ty) + copying(ty)))
        }
        Accumulator::Min | Accumulator::Max => same(comparing(ty) + 2.0 * copying(ty)),
        Accumulator::First | Accumulator::Last => same(is_null(ty) + 2.0 * copying(ty)),
        Accumulator::Extreme { .. } => same(
            measure.argument.parts().iter().map(|part| comparing(part.ty) + 2.0 * copying(part.ty)).sum(),
        ),
        Accumulator::Moments(order) => {
            let sums = order as f64;
            let merge =
                (6.0 + sums) * ADD + MULTIPLY + DIVIDE + 2.0 * (FROM_INTEGER + shifting(order)) + 60.0;
            let add = IS_NAN + ADD + sums * ADD + (sums - 1.0) * MULTIPLY + 40.0;
            (if measure.holds { IS_NAN + merge } else { add }, merge)
        }
        Accumulator::Comoments => {
            let merge = 16.0 * ADD + 9.0 * MULTIPLY + DIVIDE + 2.0 * COMPARE + 60.0;
            (2.0 * IS_NAN + FROM_INTEGER + merge, merge)
        }
        Accumulator::Quantile(_) => (IS_NAN + 90.0, 10.0),
    }
}

impl Aggregate {
    pub fn summing(&self) -> Summing {
        let adding = |measure: &Measure| computing([&measure.argument]) + of_measure(measure).0;
        let centring = |measure: &Measure| match measure.accumulator {
            Accumulator::Moments(order) if !measure.holds => {
                FROM_INTEGER + DIVIDE + 2.0 * ADD + shifting(order)
            }
            _ => 0.0,
        };
        let all = || self.measures.iter();
        Summing {
            add: all().filter(|measure| !measure.is_weighted()).map(adding).sum(),
            hold: all().filter(|measure| measure.holds).map(|measure| adding(measure) + 30.0).sum(),
            centre: rare(all().map(centring).sum()),
            merge: usual(all().map(|measure| of_measure(measure).1).sum()),
            copy: usual(10.0 + 0.6 * self.pane_bytes().0 as f64),
        }
    }

    /// As `ranking`.
    pub fn ranking_instructions(&self, site: &Site, keys: u64) -> (Count, Count) {
        let of_series = |series: &Vec<usize>| {
            SELECTING * series.len() as f64 * if self.measures[series[0]].holds { 2.0 } else { 1.0 }
                + GATHERING
        };
        let each: Count = self.series().iter().map(of_series).sum();
        (each * self.values(site, keys), each)
    }

    /// As `with_ranking`.
    pub fn with_ranking_instructions(&self, site: &Site, keys: u64, plain: Instructions) -> Instructions {
        let ((window, each), overlap) = (self.ranking_instructions(site, keys), self.overlap());
        let [turn, tuple, row] = match keys as f64 > overlap {
            true => [window.rarely() * overlap, each * overlap, each * (2.0 * overlap)],
            false => [Count::ZERO, Count::ZERO, window],
        };
        Instructions {
            per_turn: plain.per_turn + turn,
            per_input: plain.per_input + tuple,
            per_output: plain.per_output + row,
        }
    }
}
