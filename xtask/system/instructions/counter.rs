//! Runs a plan's tasks on hostile input, and counts the instructions of each turn.
//!
//! It prints a line for each round of turns, with three numbers for each step: its instructions, and the tuples that it
//! read and wrote.
#![no_std]
#![no_main]

mod board;
mod values;

use core::fmt::Write;

use plan::ports::{EventsTuple, SignalTuple, StepsTuple};
use qsc_bare::{Probe, Task};
use qsc_core::ops::Outcome;
use qsc_core::ring::Pace;
use qsc_core::{Grid, Time};
use values::{Mood, Values};

// `SEEDS` and `tasks`, which the scenario writes for the plan.
include!("tasks.rs");

/// Those of `sources.toml`.
const GRID: Grid = Grid::new(6000, 1);
/// The most tuples of a source between two turns.
const BATCH: u32 = 16;
/// Those of each mood.
const TURNS: u32 = 60;
/// The tuples of 200 days, after which timestamps are too large for an f64, and divisions are long.
const LEAP: i64 = 24 * u32::MAX as i64;

/// Notes each step, and leaves its own time out.
struct Meter {
    line: [u8; 8192],
    length: usize,
    since: u32,
}

impl Write for Meter {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.line[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
        Ok(())
    }
}

impl Probe for Meter {
    fn step(&mut self, outcome: &Outcome) {
        let instructions = board::instructions(board::ticks().wrapping_sub(self.since));
        _ = write!(self, "{instructions} {} {} ", outcome.taken, outcome.written);
        self.since = board::ticks();
    }

    fn delivery(&mut self, _: Time) {}
}

fn give_turns(plan: &mut plan::Plan, now: Time) {
    let mut meter = Meter { line: [0; _], length: 0, since: 0 };
    for task in tasks(plan) {
        meter.since = board::ticks();
        task.run_with(now.0, Pace::Periodic, &mut meter);
    }
    _ = writeln!(board::Console, "{}", str::from_utf8(&meter.line[..meter.length]).unwrap_or_default());
}

fn push(plan: &mut plan::Plan, values: &mut Values, number: i64) {
    let (sources, time) = (&mut plan.sources, GRID.ticks(number).time().0);
    let is_smooth = matches!(values.mood, Mood::Smooth);
    let (x, y, s) = (values.double(number), values.double(number), values.single(number));
    // Most of the signal is whole, so that long filters and windows fill.
    if number % 1400 > 100 || values.below(4) > 0 {
        sources.signal.push(SignalTuple { x, y, s });
    } else {
        sources.signal.skip(1);
    }
    let [n, m, k, h] = [64, 64, 5, 16].map(|width| values.integer(width));
    let (k, h, b, tag) = (k as i32, h as i16, values.below(4) == 0, values.text());
    let time = time - if is_smooth { 0 } else { i64::from(values.below(1 << 17)) };
    sources.events.push(time, EventsTuple { x, y, s, n, m, k, h, b, tag });
    // It falls silent for longer than its timeout.
    if values.below(4) > 0 && number % 100 < 90 {
        sources.steps.push(time, StepsTuple { x, y, k });
    }
    while plan.sinks.wide.take().is_some() || plan.sinks.narrow.take().is_some() {}
}

fn main() {
    let (mut plan, mut number) = (plan::start().expect("it starts once"), 0);
    for moods in [&[Mood::Hostile, Mood::Ordinary, Mood::Smooth][..], &[Mood::Hostile, Mood::Ordinary]] {
        for mut values in SEEDS.map(|seed| Values::new(2 * seed + moods.len() as u64)) {
            for mood in moods.iter().flat_map(|&mood| (0..TURNS).map(move |_| mood)) {
                values.mood = mood;
                for _ in 0..[0, 1, 1, 2, BATCH / 2, BATCH][values.below(6) as usize] {
                    push(&mut plan, &mut values, number);
                    number += 1;
                }
                give_turns(&mut plan, Time(GRID.ticks(number).time().0 - (1 << 17)));
            }
        }
        if number < LEAP {
            (0..LEAP / i64::from(u32::MAX)).for_each(|_| plan.sources.signal.skip(u32::MAX));
            number += LEAP;
        }
    }
    let end = GRID.ticks(number).time().0;
    plan::stop(end);
    (0..20).for_each(|turn| give_turns(&mut plan, Time(end + turn * 5_000_000)));
}
