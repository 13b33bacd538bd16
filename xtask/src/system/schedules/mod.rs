//! Random plans at the limit of their admission, as firmware on the emulated board. Its interrupt controller is the
//! scheduler, and its timer the clock. docs/guarantee/cortex-m.md has the method.

mod bench;
mod limit;
mod operators;
mod plans;
mod verdict;

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use serde_json::Value;

use super::cortex::Cortex;
use super::{System, seeds};
use crate::checkout::{Result, ensure, list};
use bench::{Bench, Fault};
use limit::Admitted;
use plans::{Costs, ROUND};
use verdict::Verdict;

/// The plan that is also spoiled. Its costs are declared for each period, and it really takes nine tenths of the time.
const SPOILED: u64 = 6;
/// Each further lane builds the runtime again, so it has so many plans at least.
const PLANS_PER_LANE: usize = 16;
const LANES: usize = 6;

/// Makes a ring and a cost of a plan too small, of which `board` is the sound run.
fn notices_faults(bench: &Bench, admitted: &Admitted, board: &Value) -> Result<()> {
    let spoiled = |fault: Fault| Verdict::new(admitted, &bench.run(admitted, Some(&fault))?);
    let peak = list(&board["rings"]).find(|ring| ring["name"] == "s0").and_then(|ring| ring["peak"].as_u64());
    let slots =
        peak.filter(|&peak| peak > 2).ok_or("the ring of `s0` holds too few tuples to be made smaller")? - 1;
    let verdict = spoiled(Fault::Ring("s0", slots))?;
    println!("schedules: with a ring one slot under its peak, {} turns find it full", verdict.full_rings);
    ensure(
        verdict.full_rings > 0.0 && !verdict.breaches.is_empty(),
        "a ring that is too small goes unnoticed",
    )?;
    let verdict = spoiled(Fault::Cost(ROUND + ROUND / 4))?;
    println!("schedules: with costs a fifth too small: {verdict}");
    let is_late = verdict.delay > 1.0 && verdict.response > 1.0 && !verdict.breaches.is_empty();
    ensure(is_late, "a cost that is too small goes unnoticed")
}

fn trial(system: &System, tools: &Cortex, target: &Path, seed: u64) -> Result<Verdict> {
    let bench = Bench::new(system, tools, target, &format!("seed-{seed}"));
    let admitted = bench.draw(seed, Costs::ALL[seed as usize % Costs::ALL.len()])?;
    let run = bench.run(&admitted, None)?;
    let verdict = Verdict::new(&admitted, &run)?;
    println!("schedules: seed {seed}: {} kHz, {verdict}", admitted.hertz / 1000);
    verdict.breaches.iter().for_each(|breach| println!("schedules: seed {seed}: {breach}"));
    ensure(verdict.breaches.is_empty(), "it has a breach")?;
    if seed == SPOILED {
        notices_faults(&bench, &admitted, &run.0)?;
    }
    fs::remove_dir_all(bench.folder.join("generated"))?;
    Ok(verdict)
}

pub fn keep_their_bounds(system: &System) -> Result<()> {
    let (seeds, tools) = (Vec::from_iter(seeds(4..8)?), &Cortex::fetch(&system.tools)?);
    let lanes = (seeds.len() / PLANS_PER_LANE).clamp(1, LANES);
    let taken = AtomicUsize::new(0);
    let lane = |lane: usize| {
        let target = if lane == 0 {
            system.plans.clone()
        } else {
            system.plans.with_file_name(format!("lane-{lane}"))
        };
        let attempt = |&seed: &u64| {
            trial(system, tools, &target, seed).map_err(|error| format!("seed {seed}: {error}"))
        };
        Vec::from_iter(std::iter::from_fn(|| seeds.get(taken.fetch_add(1, Relaxed))).map(attempt))
    };
    let (mut verdicts, mut failures) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        for running in Vec::from_iter((0..lanes).map(|number| scope.spawn(move || lane(number)))) {
            for outcome in running.join().unwrap_or_else(|_| vec![Err("a lane has panicked".into())]) {
                outcome.map_or_else(|failure| failures.push(failure), |verdict| verdicts.push(verdict));
            }
        }
    });
    print!("{}", verdict::summary(&verdicts));
    ensure(failures.is_empty(), failures.join("\n"))
}
