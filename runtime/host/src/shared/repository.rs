//! The bounded history of basic windows. No real-time thread touches it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Span;
use qsc_core::statistics::basic_window::{self, Sample};
use qsc_formats::json::Json;

use super::Shared;
use crate::parts;
use crate::plan::{Plan, TaskPlan};
use crate::stats::TaskStats;

/// The length of a basic window, unless a task's period is longer.
pub const BASIC_WINDOW: Span = Span(250_000_000);
/// A replay has no clock, so there a window is this many turns.
pub const REPLAY_TURNS: i64 = 32;
const HEAD: usize = TaskStats::HEAD;

#[derive(Clone)]
struct Window {
    /// The first release, the number of turns, and the longest response.
    head: [u64; 3],
    steps: Vec<[u64; basic_window::COLUMNS.len()]>,
}

#[derive(Default)]
struct History {
    /// The records of the window that is still open.
    open: Vec<u64>,
    windows: VecDeque<Window>,
}

pub struct Repository {
    tasks: Vec<History>,
    record: Vec<u64>,
}

fn samples(record: &[u64]) -> impl Iterator<Item = Sample> {
    record[HEAD..].as_chunks().0.iter().map(Sample::of)
}

impl History {
    fn summary(&self, plan: &TaskPlan) -> Option<Window> {
        let turns = self.open.chunks(HEAD + Sample::WORDS * plan.steps.len());
        let head = [*self.open.first()?, turns.len() as u64, turns.clone().map(|record| record[1]).max()?];
        let of_step = |step: usize| {
            basic_window::summary(turns.clone().map(|record| Sample::of(&record[HEAD..].as_chunks().0[step])))
        };
        Some(Window { head, steps: (0..plan.steps.len()).map(of_step).collect() })
    }

    fn add(&mut self, record: &[u64], plan: &TaskPlan, most: usize) {
        let number = |release: u64| (release as i64).div_euclid(BASIC_WINDOW.0);
        if self.open.first().is_some_and(|&first| number(first) != number(record[0])) {
            self.windows.extend(self.summary(plan));
            self.windows.drain(..self.windows.len().saturating_sub(most));
            self.open.clear();
        }
        self.open.extend_from_slice(record);
    }
}

/// Notes what a turn has come close to, or gone beyond.
fn warn(record: &[u64], plan: &TaskPlan, stats: &TaskStats) {
    let (release, response) = (record[0] as i64, record[1] as i64);
    if response > plan.response.0 {
        stats.response_overrun.add(1, release);
    } else if response > plan.response.0 / 5 * 4 {
        stats.response_near.add(1, release);
    }
    // Under Max Throughput one turn may take its backlog too, which the response bound includes.
    if samples(record).map(|sample| sample.nanos).sum::<u64>() > plan.cost.0 as u64 {
        stats.cost_exceeded.add(1, release);
    }
    for ((sample, plan), stats) in samples(record).zip(plan.steps).zip(&stats.steps) {
        if sample.fill as usize > plan.fill_warning {
            stats.ring_near.add(1, release);
        }
    }
}

impl Repository {
    pub fn new(plan: &Plan) -> Self {
        Self { tasks: plan.tasks.iter().map(|_| History::default()).collect(), record: Vec::new() }
    }

    /// Empties the journals.
    pub fn collect(&mut self, shared: &Shared, is_live: bool) {
        if !parts::MONITOR {
            return;
        }
        for ((history, plan), stats) in self.tasks.iter_mut().zip(shared.plan.tasks).zip(&shared.tasks) {
            while stats.journal.read(&mut self.record) {
                history.add(&self.record, plan, shared.plan.history);
                for (sample, stats) in samples(&self.record).zip(&stats.steps) {
                    stats.peak_fill.store(stats.peak_fill.load(Relaxed).max(sample.fill), Relaxed);
                }
                if is_live {
                    warn(&self.record, plan, stats);
                }
            }
        }
    }

    /// The key `history` of a report.
    pub fn write_history(&self, shared: &Shared, json: &mut Json) {
        json.key("task_columns").line(["release_ns", "turns", "response_ns"], Json::text);
        json.key("step_columns").line(basic_window::COLUMNS, Json::text);
        let tasks = self.tasks.iter().zip(shared.plan.tasks).zip(&shared.tasks);
        json.key("tasks").objects(tasks, |json, ((history, plan), stats)| {
            let open = history.summary(plan);
            let windows = || history.windows.iter().chain(&open);
            json.key("name").text(plan.name);
            json.key("dropped_turns").count(stats.journal.dropped());
            json.key("windows").array(windows(), |json, window| json.line(window.head, Json::count));
            let steps = plan.steps.iter().zip(&stats.steps).enumerate();
            json.key("steps").objects(steps, |json, (index, (plan, stats))| {
                json.key("name").text(plan.name);
                json.key("key").text(plan.key);
                json.key("peak_fill").count(stats.peak_fill.load(Relaxed));
                json.key("windows")
                    .array(windows(), |json, window| json.line(window.steps[index], Json::count));
            });
        });
    }
}
