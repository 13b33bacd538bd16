//! The CPUs that a plan with `wait = "spin"` takes for itself, and what stands in the way of that.
//!
//! It is isolation that keeps other programs off them, and not SCHED_FIFO. Under that policy a thread that never sleeps
//! would starve the kernel's own threads on its CPU, and the whole machine soon waits for one of those.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use crate::console::{Count, Failure};
use crate::sys;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}

/// The CPUs of a list such as `0-2,5`.
fn listed(list: &str) -> Vec<usize> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.split(',').filter_map(range).flatten().collect()
}

/// The first of two whole numbers over the second. Where there is no limit, the first is `max`.
fn share(quota: &str, period: &str) -> Option<f64> {
    Some(quota.parse::<u64>().ok()? as f64 / period.parse::<u64>().ok()? as f64)
}

/// How many CPUs' time the control groups of this process allow it.
fn quota() -> f64 {
    let groups = read("/proc/self/cgroup");
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let of_group = |group: &Path| {
        let limit = read(Path::new("/sys/fs/cgroup").join(group).join("cpu.max"));
        limit.split_once(' ').and_then(|(quota, period)| share(quota, period))
    };
    Path::new(own).ancestors().filter_map(of_group).fold(f64::INFINITY, f64::min)
}

/// What decides which CPUs a process can take.
struct Offered {
    /// In ascending order.
    allowed: Vec<usize>,
    online: Vec<usize>,
    isolated: Vec<usize>,
    quota: f64,
}

impl Offered {
    fn here() -> Self {
        let isolated = ["/sys/devices/system/cpu/isolated", "/sys/fs/cgroup/cpuset.cpus.isolated"];
        Self {
            allowed: sys::allowed_cpus().unwrap_or_default(),
            online: listed(&read("/sys/devices/system/cpu/online")),
            isolated: isolated.into_iter().flat_map(|path| listed(&read(path))).collect(),
            quota: quota(),
        }
    }

    /// How many of `allowed` are left when the last `count` are taken, or why those cannot be.
    fn left_by(&self, count: usize) -> Result<usize, String> {
        let (spun, needed) = (Count(count as u64, "CPU"), count + 1);
        let refusal = |why: String, fix: &str| {
            Err(format!(
                "wait = \"spin\" would take the last CPU: the plan spins on {spun}, and {why}; {fix}, or \
                 build it with wait = \"sleep\""
            ))
        };
        let left = self.allowed.len().saturating_sub(count);
        let is_spared = |cpu: &usize| !self.isolated.contains(cpu) && !self.allowed[left..].contains(cpu);
        if left == 0 {
            let why = format!("this process may use only {}", self.allowed.len());
            refusal(why, &format!("allow it {needed}, by `taskset`, CPUAffinity or its cpuset"))
        } else if self.quota <= count as f64 {
            let why =
                format!("its control group has the time of only {} % of one", (100.0 * self.quota) as u32);
            refusal(why, "raise that, by CPUQuota or the limit of its container")
        } else if !self.online.is_empty() && !self.online.iter().any(is_spared) {
            refusal("all others are isolated from the system's work".into(), "isolate the last CPUs instead")
        } else {
            Ok(left)
        }
    }
}

/// Keeps the threads of a process, and those of its children, on `cpus`. It leaves out the main thread of this one.
fn confine(process: &str, cpus: &[usize]) {
    for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        let id = thread.file_name().to_str().and_then(|id| id.parse().ok());
        if let Some(id) = id.filter(|&id| id != std::process::id()) {
            let _ = sys::confine(Some(id), cpus);
        }
        read(thread.path().join("children")).split_whitespace().for_each(|child| confine(child, cpus));
    }
}

pub struct Reservation {
    offered: Offered,
    /// How many of the allowed CPUs are left to other threads.
    left: usize,
    /// Why they are not the plan's alone.
    pub obstacle: Option<String>,
    /// By which other plans know that these CPUs are taken. They last until `exec`.
    _locks: Vec<File>,
}

impl Reservation {
    /// Takes the last `count` CPUs that this process may use. Its threads leave them, but for the main one.
    pub fn new(count: usize) -> Result<Self, Failure> {
        let offered = Offered::here();
        let left = offered.left_by(count).map_err(Failure::Io)?;
        let (mut obstacle, mut locks) = (None, Vec::new());
        for cpu in &offered.allowed[left..] {
            if !offered.isolated.contains(cpu) {
                obstacle =
                    Some(format!("CPU {cpu} is not isolated; boot with `isolcpus=managed_irq,domain,{cpu}`"));
            }
            let Ok(lock) = File::open(format!("/sys/devices/system/cpu/cpu{cpu}")) else { continue };
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                obstacle = Some(format!("another plan spins on CPU {cpu}; give each its own last CPUs"));
            }
            locks.push(lock);
        }
        confine("self", &offered.allowed[..left]);
        let obstacle = obstacle.map(|why| format!("a CPU of its own ({why})"));
        Ok(Self { offered, left, obstacle, _locks: locks })
    }

    /// Takes the main thread off them too, with all that it starts from now on.
    pub fn vacate(&self) {
        let _ = sys::confine(None, &self.offered.allowed[..self.left]);
    }

    /// Undoes that. The next executable finds its CPUs by those of the thread that calls `exec`.
    pub fn restore(&self) {
        let _ = sys::confine(None, &self.offered.allowed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_limits_are_read_as_the_kernel_writes_them() {
        assert_eq!(["0-2,5,8-9", "3", ""].map(listed), [vec![0, 1, 2, 5, 8, 9], vec![3], vec![]]);
        assert_eq!(["150000", "max"].map(|quota| share(quota, "100000")), [Some(1.5), None]);
    }

    #[test]
    fn the_process_and_the_system_each_keep_a_cpu() {
        let left = |allowed, isolated, quota, count| {
            Offered { allowed: listed(allowed), online: listed("0-3"), isolated: listed(isolated), quota }
                .left_by(count)
        };
        let refusal = |left: Result<usize, String>, why: &str| {
            assert!(left.as_ref().is_err_and(|it| it.contains("last CPU") && it.contains(why)), "{left:?}");
        };
        assert_eq!([1, 3].map(|count| left("0-3", "3", f64::INFINITY, count)), [Ok(3), Ok(1)]);
        assert_eq!(left("1,3", "1-3", 1.5, 1), Ok(1));
        refusal(left("3", "3", f64::INFINITY, 1), "may use only 1; allow it 2");
        refusal(left("2-3", "", f64::INFINITY, 3), "may use only 2; allow it 4");
        refusal(left("0-3", "", 2.0, 2), "200 %");
        refusal(left("0-3", "0-1", f64::INFINITY, 2), "isolated");
    }
}
