//! What makes a thread real-time: its priority, its CPU, and memory that is never paged.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::num::NonZeroU64;

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity, set_current_timer_slack};

use super::check;

fn set_scheduler(policy: libc::c_int, priority: i32) -> io::Result<()> {
    // SAFETY: zeros are a valid `sched_param`.
    let mut parameters: libc::sched_param = unsafe { zeroed() };
    parameters.sched_priority = priority;
    // SAFETY: `parameters` is valid for the read.
    check(unsafe { libc::sched_setscheduler(0, policy, &parameters) }).map(drop)
}

/// Puts the calling thread under SCHED_FIFO.
pub fn set_priority(priority: i32) -> io::Result<()> {
    // Without SCHED_FIFO, this still spares 50 µs.
    let _ = set_current_timer_slack(Some(NonZeroU64::MIN));
    set_scheduler(libc::SCHED_FIFO, priority)
}

/// Puts it under the default scheduler.
pub fn drop_priority() {
    let _ = set_scheduler(libc::SCHED_OTHER, 0);
}

/// The CPUs on which the calling thread may run, in ascending order.
pub fn allowed_cpus() -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
}

/// Keeps the calling thread on one of `allowed_cpus`.
pub fn pin(cpu: usize) -> io::Result<()> {
    confine(None, &[cpu])
}

/// Keeps a thread, or else the calling one, on `cpus`.
pub fn confine(thread: Option<u32>, cpus: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    Ok(sched_setaffinity(thread.and_then(|id| Pid::from_raw(id as i32)), &set)?)
}

/// Keeps glibc from reserving 64 MiB for each thread, which would count as locked memory.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this call takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Faults in and locks all that is mapped now. Later mappings serve I/O threads only, and
/// stay unlocked so that the limit cannot make them fail.
pub fn lock_memory() -> io::Result<()> {
    Ok(rustix::mm::mlockall(rustix::mm::MlockAllFlags::CURRENT)?)
}

/// The page faults of the calling thread so far.
pub fn page_faults() -> u64 {
    // SAFETY: zeros are a valid `rusage`.
    let mut usage: libc::rusage = unsafe { zeroed() };
    // SAFETY: `usage` is valid for the write.
    unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
    (usage.ru_minflt + usage.ru_majflt) as u64
}
