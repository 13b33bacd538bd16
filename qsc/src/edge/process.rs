//! Child processes that do not outlive this one.

#![allow(unsafe_code, reason = "what runs after a fork or in a signal handler has to be vouched for")]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};

use libc::c_int;
use rustix::process::{
    Pid, Signal, getpid, kill_process, kill_process_group, set_parent_process_death_signal,
};

/// Dropping it ends it, and waits for that.
pub struct Child {
    process: process::Child,
    /// Whether signals are for all that it has started too.
    leads_a_group: bool,
}

/// Has `command` run only on CPU time that nothing else wants.
pub fn at_idle_priority(command: &mut Command) -> &mut Command {
    // SAFETY: zeros are a valid `sched_param`, and the one system call is allowed after a fork.
    unsafe {
        command.pre_exec(|| match libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        })
    }
}

/// In a child of `spawn_group`: has the SIGTERM that follows its parent's end reach all of the group.
pub fn lead_group() -> io::Result<()> {
    fn end() {
        let _ = kill_process_group(getpid(), Signal::TERM);
        signal_hook::low_level::exit(128 + libc::SIGTERM)
    }
    // SAFETY: `end` does only what a signal handler may.
    unsafe { signal_hook::low_level::register(libc::SIGTERM, end) }.map(drop)
}

impl Child {
    /// The kernel sends it SIGTERM when the calling thread ends, even by SIGKILL.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let parent = process::id();
        let tie = move || {
            set_parent_process_death_signal(Some(Signal::TERM))?;
            let is_orphan = std::os::unix::process::parent_id() != parent;
            if is_orphan { Err(io::ErrorKind::NotFound.into()) } else { Ok(()) }
        };
        // SAFETY: `tie` makes two system calls, and neither allocates nor locks.
        Ok(Self { process: unsafe { command.pre_exec(tie) }.spawn()?, leads_a_group: false })
    }

    pub fn spawn_group(command: &mut Command) -> io::Result<Self> {
        let mut child = Self::spawn(command.process_group(0))?;
        child.leads_a_group = true;
        Ok(child)
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// As a shell gives it, once the child has ended.
    pub fn exit_code(&mut self) -> Option<u8> {
        let code =
            |status: ExitStatus| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
        self.process.try_wait().map_or(Some(1), |status| status.map(|status| code(status) as u8))
    }

    /// Returns its exit code.
    pub fn wait(&mut self) -> u8 {
        let _ = self.process.wait();
        self.exit_code().unwrap_or(1)
    }

    /// The pipe, if it was given one.
    pub fn stderr(&mut self) -> Option<process::ChildStderr> {
        self.process.stderr.take()
    }

    pub fn signal(&mut self, signal: c_int) {
        // Until it has been waited for, no other process can have its number.
        if let (None, Some(signal)) = (self.exit_code(), Signal::from_named_raw(signal)) {
            let kill = if self.leads_a_group { kill_process_group } else { kill_process };
            let _ = kill(Pid::from_child(&self.process), signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(libc::SIGTERM);
        let _ = self.process.wait();
    }
}
