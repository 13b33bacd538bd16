//! The releases and the turns of a task, and the real-time thread of one that sleeps between them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use qsc_core::ops::Outcome;
use qsc_core::{Span, Ticks, Time};

use super::turn::{Moment, Task};
use crate::plan::TaskPlan;
use crate::shared::Shared;
use crate::stats::TaskStats;
use crate::sys;

/// The phase of the run, on which the tasks sleep.
pub static PHASE: AtomicU32 = AtomicU32::new(STARTING);
pub const STARTING: u32 = 0;
pub const RUNNING: u32 = 1;
/// The sources have stopped, and tasks work off what is left without waiting for their periods.
pub const DRAINING: u32 = 2;
/// The run has ended, or is being handed over.
pub const OVER: u32 = 3;

/// The first wait of a task that depends on another to catch up.
const FIRST_BACKOFF: Span = Span(100_000);

/// A task, and where it stands among its releases.
pub(super) struct Worker<'a> {
    shared: &'static Shared,
    plan: &'static TaskPlan,
    stats: &'static TaskStats,
    task: &'a mut Task,
    /// They are absolute, so a late one is caught up and never skipped.
    releases: Ticks,
    /// The first at which it has to take its share.
    first: Span,
    /// The next, on the monotonic clock.
    due: Time,
    /// A release in the pause of a hand-over is late by no fault of the task.
    judged_from: Time,
    /// The latest release that has had its turn, and how long the latest turn took.
    latest: Option<Span>,
    took: Span,
    /// The run's `breach_turns` when it last had caught up.
    settled: u64,
    /// The same when it last looked.
    seen: u64,
    /// When it next tries to catch up, and how long it waits after that.
    retry: Time,
    backoff: Span,
}

pub(super) enum CatchUp {
    /// Nothing is left to do before the next release.
    Over,
    /// It has had a further turn.
    Worked,
    WaitsUntil(Time),
}

/// The calls on the allocator and the page faults of a thread.
pub(super) struct Usage(u64, u64);

impl Usage {
    pub(super) fn so_far() -> Self {
        Self(sys::allocator_calls(), sys::page_faults())
    }

    /// Notes what has been added since.
    pub(super) fn charge(self, stats: &TaskStats) {
        let now = Self::so_far();
        stats.allocations.store(now.0 - self.0, Relaxed);
        stats.page_faults.store(now.1 - self.1, Relaxed);
    }
}

/// The life of a task that sleeps until each release, from before the run starts.
pub fn run_task(shared: &'static Shared, task: &mut Task) {
    sys::sleep_while(&PHASE, STARTING, Time::NEVER);
    let usage = Usage::so_far();
    let mut worker = Worker::new(shared, task);
    let is_done = worker.run();
    usage.charge(worker.stats);
    worker.leave(is_done);
    outlast_the_run();
}

/// Ending a thread takes the allocator's lock, which has to wait until no task runs any more.
pub(super) fn outlast_the_run() {
    while let phase @ (RUNNING | DRAINING) = PHASE.load(Acquire) {
        sys::sleep_while(&PHASE, phase, Time::NEVER);
    }
}

impl<'a> Worker<'a> {
    /// After a turn of draining in which nothing moved.
    pub(super) const DRAIN_PAUSE: Span = Span(200_000);

    pub(super) fn new(shared: &'static Shared, task: &'a mut Task) -> Self {
        let (plan, stats) = (&shared.plan.tasks[task.index], &shared.tasks[task.index]);
        let (releases, first) = shared.releases(plan);
        let mut worker = Self {
            shared,
            plan,
            stats,
            task,
            releases,
            first,
            due: Time::MIN,
            judged_from: if shared.resumed.is_some() { sys::now() } else { Time::MIN },
            latest: None,
            took: Span::ZERO,
            settled: 0,
            seen: 0,
            retry: Time::MIN,
            backoff: FIRST_BACKOFF,
        };
        worker.await_release();
        worker
    }

    pub(super) fn due(&self) -> Time {
        self.due
    }

    pub(super) fn priority(&self) -> i32 {
        self.plan.priority
    }

    fn await_release(&mut self) {
        let release = self.shared.zero() + Span(self.releases.time().0) + self.shared.offset(self.plan.clock);
        (self.due, self.retry, self.backoff) = (self.due.max(release), Time::MIN, FIRST_BACKOFF);
        self.stats.due.store(self.due.0, Relaxed);
    }

    pub(super) fn leave(&self, is_done: bool) {
        self.stats.due.store(i64::MAX, Release);
        self.stats.is_behind.store(false, Relaxed);
        self.stats.done.store(is_done, Release);
    }

    /// Returns whether the task has come to its end.
    fn run(&mut self) -> bool {
        loop {
            while PHASE.load(Acquire) == RUNNING {
                match self.catch_up(sys::now()) {
                    CatchUp::Over => break,
                    CatchUp::Worked => {}
                    CatchUp::WaitsUntil(retry) => _ = sys::sleep_while(&PHASE, RUNNING, retry),
                }
            }
            let is_periodic = sys::sleep_while(&PHASE, RUNNING, self.due);
            if PHASE.load(Acquire) == OVER {
                return false;
            }
            let (outcome, end) = self.turn(sys::now(), is_periodic);
            if outcome.done {
                return true;
            } else if !is_periodic && !outcome.moved {
                sys::sleep_while(&PHASE, DRAINING, end + Self::DRAIN_PAUSE);
            }
        }
    }

    /// The turn of its next release, or else one of draining. Also returns when that was over.
    pub(super) fn turn(&mut self, start: Time, is_periodic: bool) -> (Outcome, Time) {
        let Self { shared, plan, stats, due, judged_from, .. } = *self;
        let release = Span(self.releases.time().0);
        let moment = match release {
            _ if !is_periodic => Moment::Drain(shared.elapsed_on(plan.clock)),
            _ if release < self.first => Moment::Extra(release),
            _ if start - due > Span(plan.releases.period().0) => Moment::Overdue(release),
            _ => Moment::Release(release),
        };
        let outcome = self.task.turn(moment, Some(due.max(judged_from)));
        stats.busy_turns.fetch_add(u64::from(outcome.moved || outcome.waiting), Relaxed);
        stats.turns.fetch_add(1, Release);
        let end = sys::now();
        if is_periodic && due >= judged_from {
            stats.max_response.fetch_max((end - due).0, Relaxed);
            if end - due > plan.deadline {
                stats.deadline_missed.add(1, release.0);
                shared.breach_turns.fetch_add(1, Relaxed);
            }
        }
        if is_periodic {
            (self.latest, self.took) = (Some(release), end - start);
            self.releases.take();
            self.await_release();
        }
        (outcome, end)
    }

    /// After a breach, works off a backlog in further turns like the latest. Those fit before the
    /// next release of every task that they could delay, and leave the last quarter of the period
    /// to I/O threads. A backlog passes from task to task one ring at a time, so none goes back to
    /// waiting through its period while another is behind.
    pub(super) fn catch_up(&mut self, start: Time) -> CatchUp {
        let (shared, plan, breach_turns) = (self.shared, self.plan, self.shared.breach_turns.load(Relaxed));
        let Some(release) = self.latest.filter(|_| self.settled != breach_turns) else {
            return CatchUp::Over;
        };
        if std::mem::replace(&mut self.seen, breach_turns) != breach_turns {
            self.stats.is_behind.store(true, Relaxed);
        }
        let (period, end) = (plan.releases.period().0, start + self.took);
        if end > self.due - Span(period / 4) {
            return CatchUp::Over;
        } else if start < self.retry {
            return CatchUp::WaitsUntil(self.retry);
        }
        let is_in_the_way = shared.tasks().any(|(other, stats)| {
            let cannot_preempt = shared.plan.spins || other.priority <= plan.priority;
            other.cpu == plan.cpu && cannot_preempt && Time(stats.due.load(Relaxed)) < end
        });
        if !is_in_the_way {
            let outcome = self.task.turn(Moment::Extra(release), Some(start));
            self.stats.is_behind.store(outcome.taken > 0 || outcome.blocked, Relaxed);
            if outcome.taken > 0 {
                (self.took, self.backoff) = (sys::now() - start, FIRST_BACKOFF);
                return CatchUp::Worked;
            }
            let is_behind =
                |task: &TaskStats| task.is_behind.load(Relaxed) || Time(task.due.load(Relaxed)) < start;
            if !shared.tasks.iter().any(is_behind) {
                self.settled = breach_turns;
            }
        } else if shared.plan.spins {
            // The next gap between the turns of the others may be long enough, and looking costs no sleep.
            return CatchUp::WaitsUntil(start);
        }
        let backoff = self.backoff.min(Span(period / 8));
        (self.retry, self.backoff) = (start + backoff, Span(2 * backoff.0));
        if is_in_the_way { CatchUp::WaitsUntil(self.retry) } else { CatchUp::Worked }
    }
}
