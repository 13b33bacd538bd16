//! A run in real time: a SCHED_FIFO thread per task, or an ordinary one per CPU if the plan spins, and an I/O
//! thread per reader and writer.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use qsc_core::Span;

use super::cpus::Reservation;
use super::monitor::Monitor;
use super::notify::Notifier;
use super::watchdog;
use crate::console::{Failure, log};
use crate::handover::{self, Backfill, Departure, RollbackWindow};
use crate::report::{Stop, machine, stop_if_asked};
use crate::run::{Run, refuse};
use crate::shared::{Conditions, Pacing, Shared};
use crate::stats::TaskStats;
use crate::sys;
use crate::task::{
    DRAINING, FREE_BATCH, IoThreads, OVER, PHASE, POLL, RUNNING, SLOW_POLL, Task, io_stack, run_task, spawn,
    spin_tasks,
};

/// Time for the tasks to wake before their first release, and for all sources to see one stop.
const NOTICE: Span = Span(2_000_000);
/// Before the first release, so much more for each task.
const NOTICE_PER_TASK: Span = Span(200_000);

/// How long the tasks get to end their turns after a crash.
const LAST_TURN: Span = Span(50_000_000);

enum Ending {
    Stop(Stop),
    Departure(Box<Departure>),
    /// While the run can be rolled back, with this signal.
    Crash(i32),
}

pub fn run(
    run: &mut Run,
    backfill: Option<Backfill>,
    rollback: Option<RollbackWindow>,
) -> Result<Stop, Failure> {
    let (shared, is_new) = (run.shared, run.takeover.is_none());
    sys::use_one_heap();
    let needed = shared.plan.tasks.iter().map(|task| task.cpu + 1).max().unwrap_or(0);
    let reservation = shared.plan.spins.then(|| Reservation::new(needed)).transpose()?;
    let reserved = reservation.as_ref();
    let obstacle = reserved.and_then(|reserved| reserved.obstacle.clone());
    let (tasks, mut refusals) = spawn_tasks(run, needed)?;
    if let Err(error) = sys::lock_memory() {
        refusals.push(format!("locked memory ({error})"));
    }
    let fix = match refusals.is_empty() {
        true => "see to that, or build the plan with wait = \"sleep\"",
        false => {
            "run as root, or raise the limits: `ulimit -r 80 -l unlimited`, or in a systemd unit \
             LimitRTPRIO=80 and LimitMEMLOCK=infinity"
        }
    };
    refusals.extend(obstacle);
    if !refusals.is_empty() {
        let refused = format!("this process is refused {}", refusals.join(" and "));
        if run.options.require_realtime {
            return Err(Failure::Io(format!("{refused}; {fix}")));
        } else if is_new {
            log(&format!(
                "warning: {refused}. Results are the same, but no delay guarantee holds. To get real-time \
                 scheduling, {fix}."
            ));
        }
    }
    run.create_outputs()?;
    // A CPU that spins is never idle.
    let _awake = reserved.is_none().then(|| machine::limit_sleep(&shared.plan.assumptions));
    if is_new {
        note_conditions(shared, &refusals, true);
        // A head start, so that the first periods do not wait for the disk.
        run.readers
            .iter()
            .for_each(|reader| (0..64).for_each(|_| _ = reader.lock().read(FREE_BATCH, Span::ZERO)));
        // The first task that it wakes preempts this thread. The rest must not wait for other programs then.
        let _ = sys::set_priority(shared.plan.lowest_priority());
    }
    let notice = Span(NOTICE.0 + NOTICE_PER_TASK.0 * shared.tasks.len() as i64);
    shared.set_zero(if is_new { sys::now() + notice } else { shared.zero() });
    let mut rollback = rollback.map(|rollback| rollback.begin(run));
    let finish_takeover = run.commit();
    reserved.inspect(|reserved| reserved.vacate());
    sys::announce(&PHASE, RUNNING);
    sys::drop_priority();
    watchdog::confirm();
    let mut threads = IoThreads::start(shared.plan, run.readers.clone(), run.writers.clone())?;
    finish_takeover();
    note_conditions(shared, &refusals, false);
    let mut monitor = Monitor::new(shared, run.report_file.clone());
    threads.monitor(move || monitor.poll())?;
    let mut notifier = Notifier::new(shared);
    let stop = loop {
        let departure = match supervise(run, backfill, &mut notifier, &mut rollback) {
            Ending::Stop(stop) => break stop,
            Ending::Departure(departure) => departure,
            Ending::Crash(signal) => {
                let why = give_back(run, &threads, reserved, rollback.as_mut(), signal);
                log(&format!("error: it has crashed, and the executable before cannot go on: {why}"));
                sys::die(signal);
                return Err(Failure::Io(why));
            }
        };
        if let Err(why) = threads.pause() {
            refuse(shared, why);
            continue;
        }
        // The pause should not wait for other programs.
        let _ = sys::set_priority(shared.plan.lowest_priority());
        sys::announce(&PHASE, OVER);
        let paused = sys::now();
        run.tasks = join(tasks, shared);
        reserved.inspect(|reserved| reserved.restore());
        return Err(departure.leave(run, paused));
    };
    drop((notifier, rollback));
    sys::announce(&PHASE, OVER);
    drop(join(tasks, shared));
    threads.finish();
    run.endings.iter().for_each(|end| end());
    Ok(stop)
}

/// Returns only if that fails, with the reason.
fn give_back(
    run: &Run,
    threads: &IoThreads,
    reserved: Option<&Reservation>,
    rollback: Option<&mut RollbackWindow>,
    signal: i32,
) -> String {
    let Some(rollback) = rollback else { return "it is no longer kept".into() };
    let _ = sys::set_priority(run.shared.plan.lowest_priority());
    sys::announce(&PHASE, OVER);
    // The one that has crashed never ends its turn.
    let deadline = sys::now() + LAST_TURN;
    while run.shared.tasks.iter().any(|task| task.due.load(Acquire) != i64::MAX) && sys::now() < deadline {
        thread::sleep(POLL / 10);
    }
    reserved.inspect(|reserved| reserved.restore());
    let Err(why) = threads.pause().map_err(String::from).and_then(|()| rollback.give_back(run, signal));
    why
}

/// The tasks of `threads`, in the plan's order.
fn join(threads: Vec<JoinHandle<Vec<Task>>>, shared: &Shared) -> Vec<Task> {
    let mut places: Vec<Option<Task>> = shared.tasks.iter().map(|_| None).collect();
    for task in threads.into_iter().filter_map(|thread| thread.join().ok()).flatten() {
        let index = task.index;
        places[index] = Some(task);
    }
    places.into_iter().flatten().collect()
}

/// Finding them out takes a while, which the pause of a hand-over must not.
fn note_conditions(shared: &Shared, refusals: &[String], is_told: bool) {
    shared.conditions.get_or_init(|| {
        let broken_assumptions = machine::Machine::this().broken_assumptions(&shared.plan.assumptions);
        broken_assumptions
            .iter()
            .filter(|_| is_told && refusals.is_empty())
            .for_each(|assumption| log(&format!("note: {assumption}")));
        let clock = if refusals.is_empty() { Pacing::RealTime } else { Pacing::BestEffort };
        let refusals = refusals.iter().map(|refusal| format!("this process is refused {refusal}"));
        Conditions { clock, broken_assumptions: refusals.chain(broken_assumptions).collect() }
    });
}

/// The tasks of each thread.
fn by_thread(run: &mut Run) -> Vec<Vec<Task>> {
    let (plan, mut threads) = (run.shared.plan, Vec::<Vec<Task>>::new());
    for task in std::mem::take(&mut run.tasks) {
        let cpu = |task: &Task| plan.tasks[task.index].cpu;
        match threads.iter_mut().find(|others| plan.spins && cpu(&others[0]) == cpu(&task)) {
            Some(others) => others.push(task),
            None => threads.push(vec![task]),
        }
    }
    threads
}

/// The threads of the tasks, and what the system refused them.
type Spawned = (Vec<JoinHandle<Vec<Task>>>, Vec<String>);

/// Starts the tasks on `needed` CPUs, where they wait for the run.
fn spawn_tasks(run: &mut Run, needed: usize) -> Result<Spawned, Failure> {
    let shared = run.shared;
    let cpus = sys::allowed_cpus().unwrap_or_default();
    let mut refusals = Vec::new();
    if cpus.len() < needed {
        refusals.push(format!("{needed} CPUs (it may use {})", cpus.len()));
    }
    let mut threads = Vec::new();
    for mut tasks in by_thread(run) {
        let plans = tasks.iter().map(|task| &shared.plan.tasks[task.index]);
        let plan = plans.max_by_key(|plan| plan.priority).expect("a thread has a task");
        let cpu = cpus.iter().rev().nth(plan.cpu).copied();
        let readiness = Arc::new(OnceLock::new());
        let ready = readiness.clone();
        threads.push(spawn(plan.name, shared.plan.stack_bytes, move || {
            let pinned = cpu.map_or(Ok(()), sys::pin).map_err(|error| format!("a CPU of its own ({error})"));
            let mut raised = Ok(());
            if !shared.plan.spins {
                raised = sys::set_priority(plan.priority).map_err(|error| format!("SCHED_FIFO ({error})"));
            } else {
                // In a hand-over, it has that of the main thread.
                sys::drop_priority();
            }
            touch_stack();
            ready.get_or_init(|| raised.and(pinned));
            drop(ready);
            match shared.plan.spins {
                true => spin_tasks(shared, &mut tasks),
                false => run_task(shared, &mut tasks[0]),
            }
            tasks
        })?);
        if let Err(refusal) = readiness.wait()
            && !refusals.contains(refusal)
        {
            refusals.push(refusal.clone());
        }
    }
    Ok((threads, refusals))
}

/// Faults in the top of the stack, for the case that memory cannot be locked.
#[inline(never)]
fn touch_stack() {
    std::hint::black_box([1_u8; 32 * 1024]);
}

/// Watches the run until every task is done, one has crashed, or a replacement is ready to take over.
fn supervise(
    run: &Run,
    backfill: Option<Backfill>,
    notifier: &mut Notifier,
    rollback: &mut Option<RollbackWindow>,
) -> Ending {
    let (shared, mut stop, mut activity) = (run.shared, Stop::Finished, Activity::default());
    let mut inquiry: Option<JoinHandle<Result<Box<Departure>, String>>> = None;
    while !shared.tasks.iter().all(|task| task.done.load(Acquire)) {
        if let Some(signal) = sys::crash() {
            return Ending::Crash(signal);
        }
        rollback.take_if(|rollback| rollback.is_over() || shared.is_stopping());
        let running = PHASE.load(Relaxed) == RUNNING;
        notifier.update(!running);
        stop_if_asked(shared, &mut stop, Span(shared.elapsed().0 + NOTICE.0));
        if running && shared.is_draining() {
            sys::announce(&PHASE, DRAINING);
        } else if running && !shared.is_stopping() {
            match inquiry.take_if(|inquiry| inquiry.is_finished()).and_then(|inquiry| inquiry.join().ok()) {
                Some(Ok(departure)) => return Ending::Departure(departure),
                Some(Err(why)) => refuse(shared, &why),
                None if inquiry.is_none() && sys::take_hangup() => {
                    // It holds files that the next one may want.
                    *rollback = None;
                    inquiry = spawn("hand-over", io_stack(shared.plan), handover::inquiry(run, backfill)).ok()
                }
                None => {}
            }
        }
        if activity.has_ceased(&shared.tasks) {
            return Ending::Stop(Stop::Stuck);
        }
        thread::sleep(match inquiry {
            _ if !running => POLL / 10,
            Some(_) => POLL,
            None => SLOW_POLL,
        });
    }
    Ending::Stop(stop)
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
        let running = (0..tasks.len()).filter(|&index| !tasks[index].done.load(Acquire));
        running.map(|index| turns[index] - self.turns[index]).min().is_some_and(|idle| idle >= 3)
    }
}
