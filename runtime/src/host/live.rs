//! A run in real time: a periodic SCHED_FIFO thread per task, and an ordinary thread per file.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::monitor::{self, Watch};
use super::notify::Notifier;
use super::report::{Clock, Conditions, Stop, heed_requests};
use super::run::PATIENCE;
use super::shared::{Shared, TaskStats};
use super::source::FREE_BATCH;
use super::turn::{Moment, Task};
use super::{Failure, Run, allocator, machine, say, sys};
use crate::{Span, Time};

/// The phase of the run, on which the tasks sleep.
static PHASE: AtomicU32 = AtomicU32::new(STARTING);
const STARTING: u32 = 0;
const RUNNING: u32 = 1;
/// The sources have stopped, and tasks work off what is left without waiting for their periods.
const DRAINING: u32 = 2;
const OVER: u32 = 3;

/// How often ordinary threads look for work. Waking them would cost real-time threads a system call.
const POLL: Duration = Duration::from_millis(5);
/// Time for the tasks to wake before their first release, and for all sources to see one stop.
const NOTICE: Span = Span(2_000_000);

pub fn run(run: &mut Run) -> Result<Stop, Failure> {
    let shared = run.shared;
    sys::use_one_heap();
    let (tasks, mut refusals) = spawn_tasks(run)?;
    if let Err(error) = sys::lock_memory() {
        refusals.push(format!("locked memory ({error})"));
    }
    if !refusals.is_empty() {
        let refused = format!("this process is refused {}", refusals.join(" and "));
        let fix = "run as root, or raise the limits: `ulimit -r 80 -l unlimited`, or in a systemd unit \
                   LimitRTPRIO=80 and LimitMEMLOCK=infinity";
        if run.options.require_realtime {
            return Err(Failure::Io(format!("{refused}; {fix}")));
        }
        say(&format!(
            "warning: {refused}. Results are the same, but no delay guarantee holds. To get real-time \
             scheduling, {fix}."
        ));
    }
    let doubts = machine::doubts(&shared.plan.assumptions);
    if refusals.is_empty() {
        doubts.iter().for_each(|doubt| say(&format!("note: {doubt}")));
    }
    let clock = if refusals.is_empty() { Clock::RealTime } else { Clock::Ordinary };
    let refusals = refusals.into_iter().map(|refusal| format!("this process is refused {refusal}"));
    shared.conditions.get_or_init(|| Conditions { clock, doubts: refusals.chain(doubts).collect() });
    run.open_outputs()?;
    let mut writers = spawn_files(run)?;
    shared.set_zero(sys::now() + NOTICE);
    sys::announce(&PHASE, RUNNING);
    let mut watch = Watch::new(shared, run.report_file.clone());
    writers.push(spawn(shared, "monitor", move || {
        while !TASKS_ARE_OVER.load(Acquire) {
            watch.poll();
            thread::park_timeout(monitor::POLL);
        }
    })?);
    let stop = supervise(shared);
    sys::announce(&PHASE, OVER);
    tasks.into_iter().for_each(|task| drop(task.join()));
    TASKS_ARE_OVER.store(true, Release);
    for writer in writers {
        writer.thread().unpark();
        drop(writer.join());
    }
    Ok(stop)
}

fn spawn(
    shared: &Shared,
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>, Failure> {
    let builder = thread::Builder::new().name(name.replace('\0', "")).stack_size(shared.plan.stack_bytes);
    builder.spawn(body).map_err(|error| Failure::Io(format!("cannot start a thread for `{name}`: {error}")))
}

/// Starts the tasks, which then wait for the run. Also returns what the system refused them.
fn spawn_tasks(run: &mut Run) -> Result<(Vec<JoinHandle<()>>, Vec<String>), Failure> {
    let shared = run.shared;
    let cpus = sys::allowed_cpus().unwrap_or_default();
    let needed = shared.plan.tasks.iter().map(|task| task.cpu + 1).max().unwrap_or(0);
    let mut refusals = Vec::new();
    if cpus.len() < needed {
        refusals.push(format!("{needed} CPUs (it may use {})", cpus.len()));
    }
    let mut threads = Vec::new();
    for task in std::mem::take(&mut run.tasks) {
        let plan = &shared.plan.tasks[task.index];
        let cpu = cpus.iter().rev().nth(plan.cpu).copied();
        let (ready, readiness) = mpsc::sync_channel(1);
        threads.push(spawn(shared, plan.name, move || {
            let pinned = cpu.map_or(Ok(()), sys::pin).map_err(|error| format!("a CPU of its own ({error})"));
            let raised = sys::set_priority(plan.priority).map_err(|error| format!("SCHED_FIFO ({error})"));
            touch_stack();
            let _ = ready.send(raised.and(pinned));
            drop(ready);
            sys::sleep_while(&PHASE, STARTING, Time::NEVER);
            work(shared, task);
        })?);
        if let Ok(Err(refusal)) = readiness.recv()
            && !refusals.contains(&refusal)
        {
            refusals.push(refusal);
        }
    }
    Ok((threads, refusals))
}

/// Faults in the top of the stack, for the case that memory cannot be locked.
#[inline(never)]
fn touch_stack() {
    std::hint::black_box([1_u8; 32 * 1024]);
}

/// A task's life. Releases are absolute, so a late one is caught up and never skipped.
fn work(shared: &'static Shared, mut task: Task) {
    let (plan, stats) = (&shared.plan.tasks[task.index], &shared.tasks[task.index]);
    let (allocations, page_faults) = (allocator::calls(), sys::page_faults());
    let (mut releases, mut due) = (shared.releases(plan), Time::DAWN);
    let mut done = false;
    while !done && PHASE.load(Acquire) != OVER {
        let release = Span(releases.time().0);
        due = due.max(shared.zero() + release + shared.offset(plan.clock));
        let periodic = sys::sleep_while(&PHASE, RUNNING, due);
        let moment =
            if periodic { Moment::Release(release) } else { Moment::Drain(shared.elapsed_on(plan.clock)) };
        let outcome = task.turn(moment, Some(due));
        done = outcome.done;
        stats.busy_turns.fetch_add(u64::from(outcome.moved || outcome.waiting), Relaxed);
        stats.turns.fetch_add(1, Release);
        if periodic {
            let response = (sys::now() - due).0;
            stats.max_response.fetch_max(response, Relaxed);
            if response > plan.deadline.0 {
                stats.deadline_missed.add(1, release.0);
            }
            releases.take();
        } else if !done && !outcome.moved {
            sys::sleep_while(&PHASE, DRAINING, sys::now() + Span(200_000));
        }
    }
    stats.allocations.store(allocator::calls() - allocations, Relaxed);
    stats.page_faults.store(sys::page_faults() - page_faults, Relaxed);
    stats.done.store(true, Release);
    // Freeing the task takes the allocator's lock, which has to wait until no task runs any more.
    while let phase @ (RUNNING | DRAINING) = PHASE.load(Acquire) {
        sys::sleep_while(&PHASE, phase, Time::NEVER);
    }
}

static TASKS_ARE_OVER: AtomicBool = AtomicBool::new(false);

/// Starts the readers, which end with the process, and the writers, which it returns.
fn spawn_files(run: &mut Run) -> Result<Vec<JoinHandle<()>>, Failure> {
    for mut feed in std::mem::take(&mut run.feeds) {
        // A head start, so that the first periods do not wait for the disk.
        for _ in 0..64 {
            feed.pump(FREE_BATCH, Span::ZERO);
        }
        spawn(run.shared, "read", move || {
            loop {
                match feed.pump(FREE_BATCH, PATIENCE) {
                    outcome if outcome.done => break,
                    outcome if outcome.blocked => thread::sleep(POLL),
                    _ => {}
                }
            }
        })?;
    }
    let shared = run.shared;
    let writers = std::mem::take(&mut run.outlets).into_iter().map(|mut outlet| {
        spawn(shared, "write", move || {
            loop {
                let last = TASKS_ARE_OVER.load(Acquire);
                if outlet.drain(true).done || last {
                    break;
                }
                thread::park_timeout(POLL);
            }
        })
    });
    writers.collect()
}

/// Watches the run until every task is done.
fn supervise(shared: &'static Shared) -> Stop {
    let mut stop = Stop::Finished;
    let mut activity = Activity::default();
    let mut notifier = Notifier::new(shared);
    while !shared.tasks.iter().all(|task| task.done.load(Acquire)) {
        let running = PHASE.load(Relaxed) == RUNNING;
        notifier.update(!running);
        heed_requests(shared, &mut stop, Span(shared.elapsed().0 + NOTICE.0));
        if running && shared.is_draining() {
            sys::announce(&PHASE, DRAINING);
        }
        if activity.has_ceased(&shared.tasks) {
            return Stop::Stuck;
        }
        thread::sleep(if running { POLL } else { POLL / 10 });
    }
    stop
}

/// Notices when every task has had a whole turn in which nothing moved and nothing was awaited.
#[derive(Default)]
struct Activity {
    busy_turns: u64,
    /// Each task's turns when `busy_turns` last changed.
    turns: Vec<u64>,
}

impl Activity {
    fn has_ceased(&mut self, tasks: &[TaskStats]) -> bool {
        let turns: Vec<u64> = tasks.iter().map(|task| task.turns.load(Acquire)).collect();
        let busy_turns = tasks.iter().map(|task| task.busy_turns.load(Relaxed)).sum();
        if busy_turns != self.busy_turns || self.turns.is_empty() {
            *self = Self { busy_turns, turns };
            return false;
        }
        let mut waiting = tasks
            .iter()
            .zip(turns)
            .zip(&self.turns)
            .filter(|((task, _), _)| !task.done.load(Acquire))
            .peekable();
        waiting.peek().is_some() && waiting.all(|((_, now), then)| now >= then + 3)
    }
}
