//! The thread of a CPU that the plan has to itself. It reads the clock until a task is due, and runs
//! that task's turn to its end. So it makes no system call, and no task can starve one below it.

use std::sync::atomic::Ordering::Acquire;

use qsc_core::{Span, Time};

use super::turn::Task;
use super::worker::{CatchUp, DRAINING, OVER, PHASE, RUNNING, STARTING, Usage, Worker, outlast_the_run};
use crate::shared::Shared;
use crate::sys;

/// Between two readings of the clock that are further apart, something else has had the CPU.
const INTERRUPTION: Span = Span(10_000);

/// The life of the `tasks` of one CPU, from before the run starts.
pub fn spin_tasks(shared: &'static Shared, tasks: &mut [Task]) {
    let (mut workers, first) = (Vec::with_capacity(tasks.len()), &shared.tasks[tasks[0].index]);
    sys::sleep_while(&PHASE, STARTING, Time::NEVER);
    let usage = Usage::so_far();
    workers.extend(tasks.iter_mut().map(|task| Worker::new(shared, task)));
    spin(&mut workers);
    usage.charge(first);
    workers.iter().for_each(|worker| worker.leave(false));
    outlast_the_run();
}

/// Removes each worker that comes to its end.
fn spin(workers: &mut Vec<Worker>) {
    let mut last = Time::MIN;
    while !workers.is_empty() {
        let now = sys::now();
        if now > last + INTERRUPTION {
            // Otherwise that time would be taken off the next turn that is too long.
            sys::time_away();
        }
        last = match PHASE.load(Acquire) {
            OVER => return,
            RUNNING => dispatch(workers, now),
            _ => drain(workers),
        };
    }
}

/// Gives a turn to the highest task that is due, or else to one that has a backlog. Returns when that was over.
fn dispatch(workers: &mut Vec<Worker>, now: Time) -> Time {
    let due = workers.iter().enumerate().filter(|(_, worker)| worker.due() <= now);
    // Of equal priorities, the producer goes first.
    if let Some((index, _)) = due.min_by_key(|(_, worker)| -worker.priority()) {
        let (outcome, end) = workers[index].turn(now, true);
        if outcome.done {
            workers.remove(index).leave(true);
        }
        return end;
    }
    if workers.iter_mut().any(|worker| matches!(worker.catch_up(now), CatchUp::Worked)) {
        return sys::now();
    }
    std::hint::spin_loop();
    now
}

/// Gives each task a turn. Returns when that was over.
fn drain(workers: &mut Vec<Worker>) -> Time {
    let mut moved = false;
    workers.retain_mut(|worker| {
        let (outcome, _) = worker.turn(sys::now(), false);
        moved |= outcome.moved || outcome.done;
        if outcome.done {
            worker.leave(true);
        }
        !outcome.done
    });
    if !moved {
        sys::sleep_while(&PHASE, DRAINING, sys::now() + Worker::DRAIN_PAUSE);
    }
    sys::now()
}
