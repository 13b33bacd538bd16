//! Tells systemd that the run is ready, alive, and stopping, by the protocol of `sd_notify`.
//!
//! Only the supervising thread sends, and it never waits: what finds no room is tried again.

use std::env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::Ordering::Acquire;

use super::shared::Shared;
use super::{TaskPlan, sys};
use crate::{Span, Time};

/// Does nothing unless `NOTIFY_SOCKET` is set. Dropping it says that the run stops.
pub struct Notifier {
    shared: &'static Shared,
    manager: Option<(UnixDatagram, SocketAddr)>,
    told_ready: bool,
    told_stopping: bool,
    watchdog: Option<Watchdog>,
}

fn manager() -> Option<(UnixDatagram, SocketAddr)> {
    let name = env::var_os("NOTIFY_SOCKET")?;
    let address = match name.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&name),
    };
    let socket = UnixDatagram::unbound().ok()?;
    socket.set_nonblocking(true).ok()?;
    Some((socket, address.ok()?))
}

/// Half of the watchdog's timeout, unless that is meant for another process.
fn interval() -> Option<Span> {
    let number = |name: &str| env::var(name).ok()?.parse::<i64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|id| id == i64::from(std::process::id()));
    let micros = number("WATCHDOG_USEC").filter(|&micros| micros > 0 && is_ours)?;
    Some(Span(micros.saturating_mul(500)))
}

impl Notifier {
    pub fn new(shared: &'static Shared) -> Self {
        let watchdog = interval().map(|interval| Watchdog::new(interval, shared.plan.tasks, sys::now()));
        Self { shared, manager: manager(), told_ready: false, told_stopping: false, watchdog }
    }

    /// Sends what is due. It has to be called more often than the watchdog wants to hear.
    pub fn update(&mut self, is_stopping: bool) {
        let Some((socket, address)) = &self.manager else { return };
        let send = |message: &str| socket.send_to_addr(message.as_bytes(), address).is_ok();
        self.told_ready = self.told_ready || send("READY=1");
        if !self.told_ready {
            return;
        }
        self.told_stopping = self.told_stopping || (is_stopping && send("STOPPING=1"));
        if let Some(watchdog) = &mut self.watchdog {
            let tasks = self.shared.tasks.iter();
            let turns = tasks.map(|task| (!task.done.load(Acquire)).then(|| task.turns.load(Acquire)));
            watchdog.feed(sys::now(), turns, || send("WATCHDOG=1"));
        }
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        self.watchdog = None;
        self.update(true);
    }
}

struct Watchdog {
    interval: Span,
    due: Time,
    pulses: Vec<Pulse>,
}

/// A task's turns, and when the next has to be over.
struct Pulse {
    turns: u64,
    expected: Time,
    /// From the end of one turn to the end of the next, at most.
    spacing: Span,
}

impl Watchdog {
    fn new(interval: Span, tasks: &[TaskPlan], start: Time) -> Self {
        let pulse = |task: &TaskPlan| {
            let spacing = Span(task.releases.period().0.saturating_add(task.deadline.0));
            Pulse { turns: 0, expected: start + Span(task.releases.origin().0) + spacing, spacing }
        };
        Self { interval, due: start + interval, pulses: tasks.iter().map(pulse).collect() }
    }

    /// Calls `send` once in each interval, unless a task's turn is overdue by a whole interval.
    /// `turns` has each task's count, or `None` for one that is done.
    fn feed(&mut self, now: Time, turns: impl Iterator<Item = Option<u64>>, send: impl FnOnce() -> bool) {
        let mut is_alive = true;
        for (pulse, turns) in self.pulses.iter_mut().zip(turns) {
            let Some(turns) = turns else { continue };
            if turns != pulse.turns {
                (pulse.turns, pulse.expected) = (turns, now + pulse.spacing);
            }
            is_alive &= now <= pulse.expected + self.interval;
        }
        if is_alive && now >= self.due && send() {
            self.due = now + self.interval;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Grid;

    const SECOND: i64 = 1_000_000_000;

    /// The seconds at which a watchdog with an interval of 5 s is fed, by tasks of 1 s and 60 s.
    fn fed(until: u64, turns: impl Fn(u64) -> [Option<u64>; 2]) -> Vec<u64> {
        let task = |period: u64| TaskPlan {
            name: "",
            steps: &[],
            releases: Grid::new(1, period),
            aligned_to: None,
            cost: Span::ZERO,
            journal: 0,
            clock: None,
            response: Span::ZERO,
            deadline: Span(period as i64 * SECOND),
            priority: 1,
            cpu: 0,
        };
        let mut watchdog = Watchdog::new(Span(5 * SECOND), &[task(1), task(60)], Time(0));
        let mut seconds = Vec::new();
        for second in 0..=until {
            watchdog.feed(Time(second as i64 * SECOND), turns(second).into_iter(), || {
                seconds.push(second);
                true
            });
        }
        seconds
    }

    #[test]
    fn neither_a_long_period_nor_a_finished_task_is_a_stall() {
        let all: Vec<u64> = (5..=300).step_by(5).collect();
        assert_eq!(fed(300, |second| [Some(second), Some(second / 60)]), all);
        assert_eq!(fed(300, |second| [(second < 7).then_some(second), Some(second / 60)]), all);
    }

    #[test]
    fn one_stalled_task_starves_the_watchdog_until_it_goes_on() {
        let pausing = |second| if (10..40).contains(&second) { 10 } else { second };
        assert_eq!(fed(50, |second| [Some(pausing(second)), Some(0)]), [5, 10, 15, 40, 45, 50]);
        assert_eq!(fed(300, |second| [Some(second), Some(0)]).last(), Some(&125));
    }
}
