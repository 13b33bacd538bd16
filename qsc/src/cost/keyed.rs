//! The built-in costs of the steps with keys, in nanoseconds. They are those of keys that all collide.

use super::estimate::{of_alarm, of_exprs, of_measures, of_moving, of_sampling, of_zones};
use crate::lower::{Circuit, Step, Work};
use crate::query::Job;
use crate::size::Table;
use crate::units::Span;

/// Comparing the key of one slot, which is likely in no cache once the table is large.
fn of_a_level(table: &Table) -> f64 {
    table.words as f64 + if table.bytes().0 > 1 << 20 { 14.0 } else { 6.0 }
}

fn of_finding(table: &Table) -> f64 {
    8.0 + 3.0 * table.words as f64 + table.depth() * of_a_level(table)
}

/// Adding or removing a key, on a path that has just been walked.
fn of_changing(table: &Table) -> f64 {
    20.0 + table.depth() * 8.0
}

/// Reading or writing a witness: two buckets that are in no cache.
const WITNESS: f64 = 150.0;
/// A cell of a cache, and what a table's gauges take for a tuple.
const CELL: f64 = 30.0;
const GAUGES: f64 = 4.0;

/// Ending what all keys hold, as a gap marker and the end of the input do.
pub fn of_expiry(step: &Step) -> f64 {
    match &step.work {
        Work::Groups(own) if own.holding.is_some() => 14.0 * own.keying.groups() as f64,
        _ => 0.0,
    }
}

/// For each tuple that it takes, and for each row that it gives or key that it frees.
pub fn of_step(circuit: &Circuit, step: &Step, tables: &[Table]) -> (f64, f64) {
    let writing = of_moving(&circuit.rows[step.row]);
    let most = |of: fn(&Table) -> f64| tables.iter().map(of).fold(0.0, f64::max);
    let (finding, changing) = (most(of_finding), most(of_changing));
    // Any tuple may push an older one out, and ask each table's witnesses twice.
    let witnessed = tables.iter().filter(|table| table.witnesses > 0).count() as f64;
    let watching = GAUGES + if witnessed > 0.0 { changing + WITNESS * (1.0 + 2.0 * witnessed) } else { 0.0 };
    match &step.work {
        Work::Groups(own) => {
            let ((add, merge), ordering) =
                (of_measures(&own.aggregate.measures), most(|table| 1.4 * table.depth() * of_a_level(table)));
            let sliding = if own.aggregate.window > own.aggregate.every { 8.0 * merge } else { merge };
            // Gap markers lie a timeout apart.
            let timeout = own.holding.and_then(|holding| holding.timeout);
            let share =
                |timeout: Span| (circuit.input(step, 0).rate.period().seconds() / timeout.seconds()).min(1.0);
            let expiring = of_expiry(step) * timeout.map_or(0.0, share);
            let (holding, local) = (own.holding.map_or(0.0, |_| add + merge), of_zones(&own.aggregate)[0]);
            (
                add + merge + finding + changing + watching + ordering / 2.0 + holding + expiring + local,
                holding
                    + local
                    + sliding
                    + ordering
                    + finding
                    + changing
                    + writing
                    + of_exprs(&own.aggregate.entries),
            )
        }
        Work::PerKey(own) => {
            let (taking, giving) = match &own.job {
                Job::Totals(own) => (of_measures(&own.measures).0, of_exprs(&own.entries)),
                Job::Alarm(alarm) => {
                    // Each level of the heap of timers compares three.
                    let timing = alarm
                        .timers()
                        .next()
                        .map_or(0.0, |_| most(|table| 3.0 * table.depth() * of_a_level(table)));
                    (20.0 + of_alarm(alarm) + timing, timing)
                }
                job => (20.0 + of_exprs(job.exprs()), 0.0),
            };
            (taking + finding + changing + watching + writing, giving + finding + changing + writing)
        }
        Work::Match(own) => {
            let keeping =
                (0..tables.len()).map(|port| of_moving(circuit.input_row(step, port))).fold(0.0, f64::max);
            let (probing, turning) =
                (tables.iter().map(of_finding).sum::<f64>(), 15.0 * (tables.len() + own.bands.len()) as f64);
            // Every probe is made, so no order is worse. Each cache misses, and has to follow each key.
            let upkeep =
                tables.iter().filter(|table| table.cells > 0).count() as f64 * (CELL + 2.0 * probing);
            let sampling = if tables[0].is_sampled { of_sampling(probing).1 } else { 0.0 };
            let watching = watching + if witnessed > 0.0 { probing + upkeep } else { 0.0 };
            (
                turning + probing + changing + keeping + watching + sampling + upkeep,
                (turning + writing).max(finding + changing + upkeep),
            )
        }
        Work::Punctuate(own, _) => (writing + of_exprs(&own.when) + 2.0 * (finding + changing), 0.0),
        Work::Both(_) => (20.0 + writing + finding + 2.0 * changing, 0.0),
        _ => (writing + 6.0 * step.inputs.len() as f64, 0.0),
    }
}
