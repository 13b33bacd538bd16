//! CPUs, rate-monotonic priorities, and exact response times under preemption.

use std::cmp::Reverse;

use super::Task;
use super::devices::Locks;
use crate::sort::Sort;
use crate::units::Span;

/// Of SCHED_FIFO's 99, those above are left to the kernel and to watchdogs.
pub const HIGHEST_PRIORITY: u8 = 80;
/// The threads of interrupts have 50, and a task must not keep a board from delivering.
pub const BELOW_INTERRUPTS: u8 = 49;
/// Steps of the fixed-point search after which a response counts as unbounded.
const PATIENCE: u32 = 20_000;

/// How tasks that sleep hold up those above them, in the kernel.
#[derive(Clone, Copy)]
pub struct LowerTasks {
    /// The interrupt that releases one. It cannot sleep again while a higher one is busy, so that comes once.
    pub release: Span,
    /// One of them may have been preempted with the lock of the futex on which all sleep.
    pub lock: Span,
}

/// What the tasks run on.
pub struct Platform<'a> {
    pub cpus: usize,
    pub wakeup: Span,
    pub lower_tasks: Option<LowerTasks>,
    /// Whether a higher task can interrupt a turn. The tasks of a CPU that spins cannot.
    pub preempts: bool,
    pub highest_priority: u8,
    pub locks: Locks,
    /// Each with its period and its cost.
    pub interrupts: &'a [(Span, Span)],
}

/// Sets each task's CPU, priority, blocking and response time.
pub fn assign(tasks: &mut [Task], platform: &Platform) {
    partition(tasks, platform.cpus, &platform.locks.leaders(tasks.len()));
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    // Of equal periods, the producer goes first.
    order.order_by_key(|&task| Reverse(tasks[task].releases));
    let highest = usize::from(platform.highest_priority);
    let levels = tasks.len().max(highest);
    for (rank, &task) in order.iter().enumerate() {
        tasks[task].priority = (highest - rank * highest / levels) as u8;
    }
    for task in 0..tasks.len() {
        tasks[task].blocking = match platform.preempts {
            true => platform.locks.blocking(tasks, &tasks[task]),
            false => longest_lower_turn(tasks, &tasks[task]),
        };
    }
    order.order_by_key(|&task| tasks[task].cpu);
    let place = |task: usize| (tasks[task].cpu, tasks[task].priority);
    let mut responses = Vec::new();
    for cpu in order.chunk_by(|&a, &b| place(a).0 == place(b).0) {
        let (mut demand, mut below) = (Demand::of_interrupts(platform.interrupts), cpu.len());
        for level in cpu.chunk_by(|&a, &b| place(a) == place(b)) {
            // Tasks that share a priority can each be last in its queue.
            level.iter().for_each(|&task| demand.add(&tasks[task]));
            below -= level.len();
            let lower_tasks = platform.lower_tasks.filter(|_| below > 0);
            let kernel = lower_tasks.map_or(Span::ZERO, |each| each.release * below as i64 + each.lock);
            let response = |&task: &usize| (task, demand.response(&tasks[task], platform.wakeup, kernel));
            responses.extend(level.iter().map(response));
        }
    }
    responses.into_iter().for_each(|(task, response)| tasks[task].response = response);
}

/// B without preemption: a lower task may just have begun its turn, with whatever mutex that takes.
fn longest_lower_turn(tasks: &[Task], task: &Task) -> Span {
    let lower = tasks.iter().filter(|other| other.cpu == task.cpu && other.priority < task.priority);
    lower.map(|other| other.cost + other.backlog).max().unwrap_or_default()
}

/// The heaviest task first, each to the CPU with the least load so far. Those with one leader count as one.
fn partition(tasks: &mut [Task], cpus: usize, leaders: &[usize]) {
    let mut weights = vec![0.0; tasks.len()];
    tasks.iter().zip(leaders).for_each(|(task, &leader)| weights[leader] += task.load());
    let mut order: Vec<usize> = (0..tasks.len()).filter(|&task| leaders[task] == task).collect();
    order.order_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut loads = vec![0.0_f64; cpus.min(tasks.len())];
    for task in order {
        let cpu = (0..loads.len()).min_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or(0);
        tasks[task].cpu = cpu;
        loads[cpu] += weights[task];
    }
    (0..tasks.len()).for_each(|task| tasks[task].cpu = tasks[leaders[task]].cpu);
}

/// What the tasks of one priority and above ask of their CPU.
struct Demand {
    /// Each period, with the cost of all tasks that have it.
    periodic: Vec<(Span, Span)>,
    backlog: Span,
    load: f64,
}

/// Releases within `window`, which a wake-up latency can crowd together.
fn releases(window: Span, period: Span) -> i64 {
    (window.0 as u64).div_ceil(period.0 as u64).max(1) as i64
}

impl Demand {
    fn of_interrupts(interrupts: &[(Span, Span)]) -> Self {
        let load = interrupts.iter().map(|(period, cost)| cost.seconds() / period.seconds()).sum();
        Self { periodic: interrupts.to_vec(), backlog: Span::ZERO, load }
    }

    fn add(&mut self, task: &Task) {
        match self.periodic.last_mut() {
            Some((period, cost)) if *period == task.releases.least_period() => *cost = *cost + task.cost,
            _ => self.periodic.push((task.releases.least_period(), task.cost)),
        }
        self.backlog = self.backlog + task.backlog;
        self.load += task.load();
    }

    /// R = J + w, with w = K + B + C + Σ ⌈(w + J) / Pⱼ⌉ · Cⱼ over the others. Where a turn outlasts its
    /// period, the busy window goes on over the next, and it takes every τ⊕ once. That makes B* and
    /// d* of section 8.3.2 unnecessary. `task` has been added, and K is the `kernel`'s work for lower tasks.
    fn response(&self, task: &Task, wakeup: Span, kernel: Span) -> Span {
        if self.load > 1.0 + 1e-9 {
            return Span::UNBOUNDED;
        }
        let period = task.releases.least_period();
        let (mut window, mut turns, mut worst) = (Span::ZERO, 1, Span::ZERO);
        for _ in 0..PATIENCE {
            let all: Span =
                self.periodic.iter().map(|&(period, cost)| cost * releases(window + wakeup, period)).sum();
            let others = all - task.cost * releases(window + wakeup, period);
            let needed = others + task.cost * turns + self.backlog + task.blocking + kernel;
            if needed.finite().is_none() {
                break;
            }
            if needed > window {
                window = needed;
                continue;
            }
            worst = worst.max(wakeup + window - period * (turns - 1));
            if wakeup + window <= period * turns {
                return worst;
            }
            turns += 1;
        }
        Span::UNBOUNDED
    }
}

/// The share of a CPU below which any `count` rate-monotonic tasks are schedulable.
pub fn liu_layland(count: usize) -> f64 {
    count as f64 * (2.0_f64.powf(1.0 / count as f64) - 1.0)
}

#[cfg(test)]
mod tests {
    use response_time_analysis::arrival::{Periodic, Propagated};
    use response_time_analysis::demand::RBF;
    use response_time_analysis::fixed_priority::fully_preemptive::dedicated_uniproc_rta;
    use response_time_analysis::time::{Duration, Service};
    use response_time_analysis::wcet::Scalar;

    use super::*;
    use crate::units::Rate;

    fn platform(wakeup: i64) -> Platform<'static> {
        let (wakeup, locks) = (Span(wakeup), Locks::default());
        Platform {
            cpus: 1,
            wakeup,
            lower_tasks: None,
            preempts: true,
            highest_priority: HIGHEST_PRIORITY,
            locks,
            interrupts: &[],
        }
    }

    fn responses(timings: &[(i64, i64)], platform: &Platform) -> Vec<Task> {
        let task = |&(period, cost): &(i64, i64)| Task::new(Rate::per(Span(period)), Span(cost));
        let mut tasks: Vec<Task> = timings.iter().map(task).collect();
        assign(&mut tasks, platform);
        tasks
    }

    #[test]
    fn the_textbook_example() {
        let tasks = responses(&[(20, 5), (7, 3), (12, 3)], &platform(0));
        assert_eq!(tasks.iter().map(|task| task.response.0).collect::<Vec<_>>(), [20, 3, 6]);
    }

    #[test]
    fn a_lower_task_blocks_once_for_each_device_that_it_shares_with_one_above() {
        let timings = [(100, 10), (200, 10), (400, 20), (800, 20)];
        let calls = |users: &[(usize, i64)]| users.iter().map(|&(task, call)| (task, Span(call))).collect();
        let locks = || Locks(vec![calls(&[(0, 1), (2, 5), (3, 3)]), calls(&[(2, 2), (3, 7)])]);
        let tasks = responses(&timings, &Platform { locks: locks(), ..platform(0) });
        // The second uses no device, and waits while a lower one has the priority of the first.
        let figures = tasks.iter().map(|task| (task.blocking.0, task.response.0));
        assert_eq!(figures.collect::<Vec<_>>(), [(5, 15), (5, 25), (10, 50), (0, 60)]);
        let tasks = responses(&timings, &Platform { locks: locks(), cpus: 4, ..platform(0) });
        assert_eq!(tasks.iter().map(|task| task.cpu).collect::<Vec<_>>(), [0, 1, 0, 0]);
    }

    #[test]
    fn without_preemption_the_longest_lower_turn_of_its_cpu_blocks_a_task() {
        let timings = [(100, 10), (200, 30), (400, 20)];
        let figures = |cpus| {
            let tasks = responses(&timings, &Platform { preempts: false, cpus, ..platform(1) });
            tasks.iter().map(|task| (task.blocking.0, task.response.0)).collect::<Vec<_>>()
        };
        assert_eq!(figures(1), [(30, 41), (20, 61), (0, 61)]);
        assert_eq!(figures(2), [(20, 31), (0, 31), (0, 31)]);
    }

    #[test]
    fn each_lower_task_of_its_cpu_interrupts_a_task_once_and_one_holds_the_lock() {
        let lower_tasks = Some(LowerTasks { release: Span(2), lock: Span(5) });
        let figures = |cpus| {
            let tasks =
                responses(&[(100, 10), (200, 30), (400, 20)], &Platform { lower_tasks, cpus, ..platform(0) });
            tasks.iter().map(|task| task.response.0).collect::<Vec<_>>()
        };
        assert_eq!((figures(1), figures(2)), (vec![19, 47, 60], vec![17, 30, 30]));
    }

    #[test]
    fn an_interrupt_preempts_every_task() {
        let interrupts = &[(Span(7), Span(3))];
        let tasks = responses(&[(20, 5), (12, 3)], &Platform { interrupts, ..platform(0) });
        assert_eq!(tasks.iter().map(|task| task.response.0).collect::<Vec<_>>(), [20, 6]);
    }

    /// The crate counts from the moment at which a task is woken, so its answer lacks J. Where a
    /// turn can meet the next, it takes that one to be woken early, and adding J is only a bound.
    #[test]
    fn agrees_with_the_response_time_analysis_crate() {
        let mut rng = fastrand::Rng::with_seed(7);
        let (mut compared, mut overrunning) = (0, 0);
        for _ in 0..3000 {
            let (count, wakeup) = (rng.i64(1..7), if rng.bool() { 0 } else { rng.i64(1..30) });
            let mut timing = || {
                let period = rng.i64(20..400);
                (period, rng.i64(1..=(period * 2 / count).min(period)))
            };
            let timings: Vec<(i64, i64)> = (0..count).map(|_| timing()).collect();
            let tasks = responses(&timings, &platform(wakeup));
            if tasks.iter().map(Task::load).sum::<f64>() > 0.98 {
                continue;
            }
            let demand = |task: &Task| {
                let releases = Periodic::new(Duration::from(task.period().0 as u64));
                let woken = Propagated::with_jitter(&releases, Duration::from(wakeup as u64));
                RBF::new(woken, Scalar::new(Service::from(task.cost.0 as u64)))
            };
            for task in &tasks {
                let above: Vec<_> =
                    tasks.iter().filter(|other| other.priority > task.priority).map(demand).collect();
                let theirs = dedicated_uniproc_rta(&demand(task), &above, Duration::from(1_000_000)).unwrap();
                let (theirs, ours) = (u64::from(theirs) as i64, task.response.0);
                if wakeup == 0 || ours <= task.period().0 {
                    assert_eq!(ours, theirs + wakeup, "{timings:?} with J = {wakeup}");
                    compared += 1;
                    overrunning += usize::from(ours > task.period().0);
                } else {
                    assert!((theirs..=theirs + wakeup).contains(&ours), "{timings:?} with J = {wakeup}");
                }
            }
        }
        assert!(compared > 2000 && overrunning > 20, "{compared} compared, {overrunning} overrunning");
    }
}
