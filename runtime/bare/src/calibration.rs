//! Counts the cycles of each step on the board itself, and writes them as a profile. Only the crate that
//! `qsc profile` generates calls this.
//!
//! The tasks run one after another in virtual time, on made-up input that every filter passes. A first round gives
//! each step's mean cycles for a tuple. Further rounds, with full turns and with single tuples, give the most that
//! any turn takes beyond that. So the figures bound every turn of those rounds.

use qsc_core::ops::Outcome;
use qsc_core::ring::Pace;
use qsc_core::{Grid, Span, Ticks, Time, random};

use crate::{Probe, Task};

/// A round goes on until each step has read so many tuples and written so many, or until its time is up.
const ENOUGH: [u32; 2] = [128, 8];
/// The turns with single tuples.
const SHORT_TURNS: u32 = 256;

/// What the compiler knows of a plan.
pub struct Subject {
    /// The first lines of its profile.
    pub heading: &'static str,
    /// From 0 to the first tuple of any source.
    pub start: Span,
    /// That of its fastest source.
    pub period: Span,
    /// The cycles after which a round stops waiting for tuples.
    pub patience: u64,
}

/// A step, and what has been measured of it.
#[derive(Clone, Copy)]
pub struct Step {
    /// The lines that name it in the profile.
    name: &'static str,
    /// The estimated instructions for a tuple that it reads and for one that it writes, by which the two share its cycles.
    weights: [u32; 2],
    /// Of this round: the tuples that it has read and written, the turns that had any, and their cycles.
    tuples: [u32; 2],
    busy_turns: u32,
    busy_cycles: u64,
    per_tuple: [u32; 2],
    /// The most that a turn has taken beyond its tuples. In the first round, only turns without one count.
    fixed: u32,
}

impl Step {
    pub const fn new(name: &'static str, weights: [u32; 2]) -> Self {
        Self { name, weights, tuples: [0; 2], busy_turns: 0, busy_cycles: 0, per_tuple: [0; 2], fixed: 0 }
    }

    fn note(&mut self, cycles: u32, tuples: [u32; 2], has_means: bool) {
        self.tuples = [0, 1].map(|end| self.tuples[end].saturating_add(tuples[end]));
        if has_means || tuples == [0; 2] {
            self.fixed =
                self.fixed.max(u64::from(cycles).saturating_sub(weighed(tuples, self.per_tuple)) as u32);
        } else {
            (self.busy_turns, self.busy_cycles) = (self.busy_turns + 1, self.busy_cycles + u64::from(cycles));
        }
    }

    fn has_enough(&self) -> bool {
        (0..2).all(|end| self.weights[end] == 0 || self.tuples[end] >= ENOUGH[end])
    }

    /// Ends the first round.
    fn take_means(&mut self) {
        let cycles = self.busy_cycles.saturating_sub(u64::from(self.busy_turns) * u64::from(self.fixed));
        let whole = weighed(self.tuples, self.weights).max(1);
        self.per_tuple =
            self.weights.map(|weight| cycles.saturating_mul(weight.into()).div_ceil(whole) as u32);
        self.tuples = [0; 2];
    }
}

fn weighed(tuples: [u32; 2], weights: [u32; 2]) -> u64 {
    (0..2).map(|end| u64::from(tuples[end]) * u64::from(weights[end])).sum()
}

/// A task with its steps.
pub struct Job<'a> {
    task: Task,
    period: Span,
    steps: &'a mut [Step],
    due: Time,
}

impl<'a> Job<'a> {
    pub fn new(task: Task, period: Span, steps: &'a mut [Step]) -> Self {
        Self { task, period, steps, due: Time(0) }
    }
}

/// The instants of a port's made-up tuples.
pub struct Feed(Ticks);

impl Feed {
    pub fn new(grid: Grid) -> Self {
        Self(grid.ticks(0))
    }

    /// The next, unless that is after `now`.
    pub fn until(&mut self, now: Time) -> Option<Time> {
        (self.0.time() <= now).then(|| self.0.take())
    }
}

/// From 1 to 9. As a float it is divided by 10, which is in the domain of most functions.
pub fn digit(time: Time, column: u64) -> u8 {
    1 + random::below(column, time.0 as u64, 9) as u8
}

/// Times the steps of one turn, and leaves its own work out.
struct Stopwatch<'a> {
    counter: &'a mut dyn FnMut() -> u32,
    steps: core::slice::IterMut<'a, Step>,
    has_means: bool,
    since: u32,
    total: u64,
}

impl Probe for Stopwatch<'_> {
    fn step(&mut self, outcome: &Outcome) {
        let cycles = (self.counter)().wrapping_sub(self.since);
        if let Some(step) = self.steps.next() {
            step.note(cycles, [outcome.taken as u32, outcome.written as u32], self.has_means);
        }
        self.total += u64::from(cycles);
        self.since = (self.counter)();
    }

    fn delivery(&mut self, _: Time) {}
}

struct Calibration<'a, 'j> {
    jobs: &'a mut [Job<'j>],
    ports: &'a mut dyn FnMut(Time),
    counter: &'a mut dyn FnMut() -> u32,
    has_means: bool,
    now: Time,
    /// The most that a task has taken after its last step.
    turn: u32,
}

impl Calibration<'_, '_> {
    /// Gives each task that is due a turn, and then one that finds nothing to do. Returns their cycles.
    fn release(&mut self, longest: Span) -> u64 {
        (self.ports)(self.now);
        let mut total = 0;
        for job in self.jobs.iter_mut().filter(|job| job.due <= self.now) {
            for _ in 0..2 {
                let (steps, has_means) = (job.steps.iter_mut(), self.has_means);
                let mut watch = Stopwatch { counter: self.counter, steps, has_means, since: 0, total: 0 };
                watch.since = (watch.counter)();
                job.task.run_with(self.now.0, Pace::Exhaustive, &mut watch);
                self.turn = self.turn.max((watch.counter)().wrapping_sub(watch.since));
                total += watch.total;
            }
            job.due = self.now + job.period.min(longest);
        }
        self.now = self.jobs.iter().map(|job| job.due).min().unwrap_or(Time::NEVER);
        total
    }

    /// Runs the tasks at their own periods. Returns false if the counter stands still.
    fn round(&mut self, patience: u64) -> bool {
        let (mut spent, end) = (0, self.now + Span(Time::LIMIT / 4));
        loop {
            spent += self.release(Span::FOREVER);
            let has_enough = self.jobs.iter().all(|job| job.steps.iter().all(Step::has_enough));
            if spent == 0 || spent > patience || self.now > end || has_enough {
                return spent > 0;
            }
        }
    }
}

fn write_line(write: &mut dyn FnMut(&str), key: &str, value: u32) {
    write(key);
    write(" = ");
    for place in (0..=value.max(1).ilog10()).rev() {
        let digit = (value / 10_u32.pow(place) % 10) as usize;
        write("0123456789".get(digit..=digit).unwrap_or_default());
    }
    write("\n");
}

/// Measures the `jobs`, which are in the order of their data, and gives the profile to `write` in pieces. `ports` pushes
/// all tuples up to an instant, and takes all results. Returns false, with a line that says so, if `counter` stands still.
pub fn run(
    subject: &Subject,
    jobs: &mut [Job],
    ports: &mut dyn FnMut(Time),
    counter: &mut dyn FnMut() -> u32,
    write: &mut dyn FnMut(&str),
) -> bool {
    let mut calibration =
        Calibration { jobs, ports, counter, has_means: false, now: Time(0) + subject.start, turn: 0 };
    if !calibration.round(subject.patience) {
        write("The cycle counter stands still. Enable it before the calibration.\n");
        return false;
    }
    calibration.jobs.iter_mut().for_each(|job| job.steps.iter_mut().for_each(Step::take_means));
    calibration.has_means = true;
    calibration.round(subject.patience);
    calibration.jobs.iter_mut().for_each(|job| job.due = calibration.now);
    (0..SHORT_TURNS).for_each(|_| _ = calibration.release(subject.period));
    write(subject.heading);
    write_line(write, "turn_cycles", calibration.turn);
    for step in calibration.jobs.iter().flat_map(|job| job.steps.iter()) {
        write(step.name);
        for (end, key) in ["per_input_cycles", "per_output_cycles"].into_iter().enumerate() {
            if step.tuples[end] > 0 && step.per_tuple[end] > 0 {
                write_line(write, key, step.per_tuple[end]);
            }
        }
        write_line(write, "fixed_cycles", step.fixed);
    }
    write("\n[end]\n");
    true
}
