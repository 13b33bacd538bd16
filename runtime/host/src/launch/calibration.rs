//! Measures each step, and the wake-up latency, on made-up input that every filter passes.
//!
//! A full batch gives the cost of a tuple. A few tuples after a sleep, with the caches flushed,
//! give the fixed cost of a turn. The slowest hundredth of turns is left out: those were
//! interrupted, which the wake-up latency stands for.
//!
//! A plan that spins is measured that way too. Those figures stand beside the others, which keep their meaning.

use std::collections::BinaryHeap;
use std::fmt::Write;
use std::sync::atomic::AtomicU32;

use qsc_core::{Span, Time};
use qsc_formats::json::string;

use super::cpus::Reservation;
use crate::console::{Failure, log};
use crate::report::Machine;
use crate::run::Run;
use crate::sys;
use crate::task::{Body, FREE_BATCH, Flush, Moment, Timing, spawn};

/// The version of the profile's format.
const FORMAT: u32 = 1;
const BATCH: i64 = 256;
const WARM_TURNS: usize = 2000;
const COLD_TURNS: usize = 400;
const WAKEUPS: usize = 2000;
const RELEASES: i64 = 200;
/// How long to go on for the sake of a step that tuples rarely reach.
const TIMEOUT: Span = Span(4_000_000_000);
/// More than the caches of one core hold.
const FLUSH_BYTES: usize = 8 << 20;
/// More than its first cache holds. That is what the other tasks can displace on a CPU that the plan has to itself.
const SPIN_FLUSH_BYTES: usize = 128 << 10;
/// How long the clock is watched for interruptions.
const WATCH: Span = Span(2_000_000_000);

struct Trials<'a> {
    run: &'a mut Run,
    horizon: Span,
    /// The period of the fastest source.
    period: i64,
    /// When to stop waiting for tuples.
    deadline: Time,
    /// Full batches take seconds, for which the thread does not keep other programs from its CPU.
    is_preemptible: bool,
}

/// None of the `values` is negative, so their bits are in their order. A heap takes far less code than a sort.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let sorted = BinaryHeap::from_iter(values.into_iter().map(f64::to_bits)).into_sorted_vec();
    sorted.get((sorted.len() as f64 * share) as usize).copied().map(f64::from_bits)
}

fn sleep_until(deadline: Time) {
    sys::sleep_while(&AtomicU32::new(0), 0, deadline);
}

impl Trials<'_> {
    /// Lets in `tuples` more of the fastest source, and gives every step a turn after `before`.
    fn turn(&mut self, tuples: i64, before: impl FnOnce()) -> Vec<Timing> {
        self.horizon =
            Span(self.horizon.0.saturating_add(self.period.saturating_mul(tuples)).min(Time::LIMIT / 2));
        let timings = self.pass(before);
        // What a small ring held back would crowd the next turn.
        while self.pass(|| ()).iter().any(|timing| timing.outcome.handled > 0) && sys::now() < self.deadline {
        }
        timings
    }

    fn pass(&mut self, before: impl FnOnce()) -> Vec<Timing> {
        self.run.readers.iter().for_each(|reader| _ = reader.lock().read(FREE_BATCH, Span::ZERO));
        before();
        let tasks = self.run.tasks.iter_mut();
        let timings = tasks.flat_map(|task| task.trial(self.horizon, self.is_preemptible).to_vec()).collect();
        self.run.writers.iter().for_each(|writer| _ = writer.lock().write(Flush::WhenFull));
        timings
    }

    /// For each step, what nine in ten of its fullest turns took per tuple at most.
    fn per_tuple(&mut self, steps: usize) -> Vec<Option<f64>> {
        let mut samples: Vec<Vec<Timing>> = vec![Vec::new(); steps];
        let mut turns = 0;
        while (turns < WARM_TURNS || samples.iter().any(|step| step.len() < 32))
            && sys::now() < self.deadline
            && self.horizon.0 < Time::LIMIT / 4
            && !sys::is_interrupted()
        {
            for (samples, timing) in samples.iter_mut().zip(self.turn(BATCH, || ())) {
                samples.extend((timing.outcome.handled > 0 && samples.len() < WARM_TURNS).then_some(timing));
            }
            turns += 1;
        }
        let cost = |samples: &Vec<Timing>| {
            let handled = |timing: &Timing| timing.outcome.handled as f64;
            let usual = quantile(samples.iter().map(handled), 0.5)?;
            let full = samples.iter().filter(|timing| handled(timing) >= usual);
            quantile(full.map(|timing| timing.time.0 as f64 / handled(timing)), 0.9)
        };
        samples.iter().map(cost).collect()
    }

    /// For each step, what each turn took beyond its tuples, after so many other bytes were written and a `pause`.
    fn cold(&mut self, per_tuple: &[Option<f64>], bytes: usize, pause: Span) -> Vec<Vec<f64>> {
        let (mut samples, mut filler) = (vec![Vec::new(); per_tuple.len()], vec![0_u8; bytes]);
        for _ in 0..COLD_TURNS {
            let timings = self.turn(4, || {
                filler.iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
                std::hint::black_box(&filler);
                sleep_until(sys::now() + pause);
            });
            for ((samples, timing), each) in samples.iter_mut().zip(timings).zip(per_tuple) {
                let tuples = each.unwrap_or(0.0) * timing.outcome.handled as f64;
                samples.push((timing.time.0 as f64 - tuples).max(0.0));
            }
        }
        samples
    }

    /// The worst wake-up latency, and the CPU time that a task takes beside its steps: to sleep and wake, and to
    /// note its turn for the monitors.
    fn wakeups(&mut self) -> (Span, f64) {
        let (mut worst, mut costs, mut record) = (Span::ZERO, Vec::with_capacity(WAKEUPS), Vec::new());
        for index in (0..self.run.tasks.len()).cycle().take(WAKEUPS) {
            let task = &mut self.run.tasks[index];
            while self.run.shared.tasks[task.index].journal.read(&mut record) {}
            let (deadline, used) = (sys::now() + Span(1_000_000), sys::thread_time());
            sleep_until(deadline);
            worst = worst.max(sys::now() - deadline);
            task.turn(Moment::Trial(self.horizon), Some(deadline));
            let whole = (sys::thread_time() - used).0;
            costs
                .push((whole - task.timings().iter().map(|timing| timing.time.0).sum::<i64>()).max(0) as f64);
        }
        (worst, quantile(costs, 0.99).unwrap_or(0.0))
    }

    /// What a task that spins takes beside its steps: a whole turn without a tuple, for the monitors too.
    fn idle_turn(&mut self) -> f64 {
        let (mut worst, mut record) = (0.0_f64, Vec::new());
        for task in &mut self.run.tasks {
            let journal = &self.run.shared.tasks[task.index].journal;
            let times = (0..WAKEUPS).map(|_| {
                while journal.read(&mut record) {}
                let start = sys::now();
                std::hint::spin_loop();
                task.turn(Moment::Trial(self.horizon), None);
                (sys::now() - start).0 as f64
            });
            worst = worst.max(quantile(times, 0.99).unwrap_or(0.0));
        }
        worst
    }
}

/// The fixed cost t, τ⊤ and τ⊕ of consecutive turns.
fn fixed_costs(samples: &[f64]) -> [f64; 3] {
    let [usual, slowest] = [0.9, 0.99].map(|share| quantile(samples.to_vec(), share).unwrap_or(0.0));
    let backlogs = samples.iter().scan(0.0, |backlog: &mut f64, sample| {
        *backlog = (*backlog + sample.min(slowest) - usual).max(0.0);
        Some(*backlog)
    });
    [usual, slowest - usual, backlogs.fold(0.0, f64::max)]
}

/// What the interrupt that releases a task takes from the thread that has the CPU. The other thread here has the
/// CPU and the priority of this one, so it waits its turn as a lower task would.
fn release() -> Result<f64, Failure> {
    let start = sys::now();
    let releases = (1..=RELEASES).map(move |count| start + Span(count * 2_000_000));
    let others = releases.clone();
    spawn("released", 64 << 10, Box::new(move || others.for_each(sleep_until)) as Body)?;
    let interruptions = releases.map(|release| {
        sleep_until(release - Span(400_000));
        longest_interruption(release + Span(200_000)).0 as f64
    });
    // The tick falls into some.
    Ok(quantile(interruptions, 0.5).unwrap_or(0.0))
}

/// The time of 10,000 independent multiplications and additions in memory, by which the compiler scales its estimates.
fn reference() -> f64 {
    let mut values = [0.0_f64; 250];
    let times = (0..100).map(|_| {
        let start = sys::now();
        for _ in 0..40 {
            std::hint::black_box(&mut values).iter_mut().for_each(|value| *value = 0.5 * *value + 1.0);
        }
        (sys::now() - start).0 as f64
    });
    quantile(times, 0.5).unwrap_or(0.0)
}

/// The longest time between two readings of the clock until `end`. A release can fall at the start of any.
fn longest_interruption(end: Time) -> Span {
    let (mut last, mut worst) = (sys::now(), Span::ZERO);
    while last < end && !sys::is_interrupted() {
        std::hint::spin_loop();
        let now = sys::now();
        worst = worst.max(now - std::mem::replace(&mut last, now));
    }
    worst
}

/// The keys of a step's fixed cost, each after `prefix`.
fn write_fixed_costs(text: &mut String, prefix: &str, samples: &[f64]) {
    for (key, nanos) in ["fixed_ns", "slower_ns", "backlog_ns"].into_iter().zip(fixed_costs(samples)) {
        let _ = writeln!(text, "{prefix}{key} = {}", nanos as u64);
    }
}

/// Returns the text of a profile.
pub fn run(run: &mut Run) -> Result<String, Failure> {
    let (plan, require_realtime, simd) = (run.shared.plan, run.options.require_realtime, run.shared.simd);
    let steps: Vec<_> = plan.steps().collect();
    let period = plan.sources.iter().map(|source| source.grid.period().0).min().unwrap_or(1);
    let cpus = sys::allowed_cpus().unwrap_or_default();
    let reservation = plan.spins.then(|| Reservation::new(1)).transpose()?;
    let obstacle = reservation.as_ref().and_then(|reservation| reservation.obstacle.as_ref());
    if let Some(obstacle) = obstacle {
        let refused = format!("this process is refused {obstacle}");
        if require_realtime {
            return Err(Failure::Io(refused));
        }
        log(&format!("warning: {refused}, so other programs count as interruptions"));
    }
    let _ = cpus.last().map(|&cpu| sys::pin(cpu));
    let deadline = sys::now() + TIMEOUT;
    let mut trials = Trials { run, horizon: Span::ZERO, period, deadline, is_preemptible: true };
    let per_tuple = trials.per_tuple(steps.len());
    trials.is_preemptible = false;
    let priority = plan.tasks.iter().map(|task| task.priority).max().unwrap_or(1);
    let realtime =
        sys::set_priority(priority).map_err(|error| format!("this process is refused SCHED_FIFO ({error})"));
    match &realtime {
        Err(refused) if require_realtime => {
            return Err(Failure::Io(format!("{refused}; run as root, or raise `ulimit -r`")));
        }
        Err(refused) => {
            log(&format!("warning: {refused}, so the wake-up latency is that of an ordinary thread"))
        }
        Ok(()) => {}
    }
    let (cold, (latency, turn)) = (trials.cold(&per_tuple, FLUSH_BYTES, Span(1_000_000)), trials.wakeups());
    let (release, reference) = (release()?, reference());
    let spinning = plan.spins.then(|| {
        sys::drop_priority();
        let warm = trials.cold(&per_tuple, SPIN_FLUSH_BYTES, Span::ZERO);
        (warm, trials.idle_turn(), longest_interruption(sys::now() + WATCH))
    });
    let machine = Machine::this();
    if sys::is_interrupted() {
        return Err(Failure::Io("the calibration was interrupted".into()));
    }
    let mut text = format!(
        "# Costs as --calibrate measured them. qsc multiplies every time by the margin.\nformat = {FORMAT}\n\
         margin = 1.5\nruntime = \"{}\"\nwakeup_latency = \"{} us\"\nturn = \"{} ns\"\nrelease = \"{} ns\"\n\
         reference = \"{} ns\"\n\n[machine]\nprocessor = {}\n\
         cpus = {}\nsimd = \"{}\"\nkernel = {}\npreempt_rt = {}\nrealtime = {}\n",
        env!("CARGO_PKG_VERSION"),
        latency.0 / 1000 + 1,
        (turn + release) as u64,
        release as u64,
        reference as u64,
        string(&machine.processor),
        cpus.len(),
        simd.name(),
        string(&machine.kernel),
        machine.preempt_rt,
        realtime.is_ok(),
    );
    if let Some((_, turn, latency)) = &spinning {
        let (micros, nanos, realtime) =
            (latency.0 / 1000 + 1, *turn as u64, realtime.is_ok() && obstacle.is_none());
        text += &format!(
            "\n[spin]\nwakeup_latency = \"{micros} us\"\nturn = \"{nanos} ns\"\nrealtime = {realtime}\n"
        );
    }
    for (index, (step, per_tuple)) in steps.iter().zip(per_tuple).enumerate() {
        let operator = string(&format!("{}.{}", step.section, step.name));
        let fingerprint = step.fingerprint;
        text += &format!("\n[[step]]\noperator = {operator}\nfingerprint = \"{fingerprint}\"\n");
        if let Some(hundredths) = per_tuple.map(|nanos| (100.0 * nanos).ceil() as u64) {
            let _ = writeln!(text, "per_tuple_ns = {}.{:02}", hundredths / 100, hundredths % 100);
        }
        write_fixed_costs(&mut text, "", &cold[index]);
        if let Some((warm, ..)) = &spinning {
            write_fixed_costs(&mut text, "spin.", &warm[index]);
        }
    }
    Ok(text)
}
