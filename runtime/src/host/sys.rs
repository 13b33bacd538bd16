//! Every call into `libc`, behind safe functions.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};

use crate::{Span, Time};

const SECOND: i64 = 1_000_000_000;

/// The monotonic clock.
#[inline]
pub fn now() -> Time {
    read(libc::CLOCK_MONOTONIC)
}

/// A clock that runs only while the calling thread does. It is slow to read.
pub fn thread_time() -> Time {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
fn read(clock: libc::clockid_t) -> Time {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Time(time.tv_sec * SECOND + time.tv_nsec)
}

/// Sleeps until the monotonic clock reaches `deadline`. Returns false at once when `word` is or
/// becomes something other than `value`.
pub fn sleep_while(word: &AtomicU32, value: u32, deadline: Time) -> bool {
    let until = libc::timespec { tv_sec: deadline.0 / SECOND, tv_nsec: deadline.0 % SECOND };
    let operation = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
    while word.load(Ordering::Acquire) == value {
        if now() >= deadline {
            return true;
        }
        // SAFETY: the kernel only reads `word` and `until`, which outlive the call.
        unsafe {
            libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, &until, null::<u32>(), u32::MAX)
        };
    }
    false
}

/// Changes `word` and wakes all who sleep on it.
pub fn announce(word: &AtomicU32, value: u32) {
    word.store(value, Ordering::Release);
    // SAFETY: the kernel uses the address only as a key.
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX)
    };
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Puts the calling thread under SCHED_FIFO.
pub fn set_priority(priority: i32) -> io::Result<()> {
    // SAFETY: this call takes no pointer. Without SCHED_FIFO, it still spares 50 µs of timer slack.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
    // SAFETY: zeros are a valid `sched_param`.
    let mut parameters: libc::sched_param = unsafe { zeroed() };
    parameters.sched_priority = priority;
    // SAFETY: `parameters` is valid for the read.
    check(unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &parameters) })
}

fn empty_cpu_set() -> libc::cpu_set_t {
    // SAFETY: zeros are the empty set.
    unsafe { zeroed() }
}

/// The CPUs on which the calling thread may run, in ascending order.
pub fn allowed_cpus() -> io::Result<Vec<usize>> {
    let mut set = empty_cpu_set();
    // SAFETY: `set` is valid for a write of its own size.
    check(unsafe { libc::sched_getaffinity(0, size_of_val(&set), &mut set) })?;
    // SAFETY: each index is within the set.
    Ok((0..libc::CPU_SETSIZE as usize).filter(|&cpu| unsafe { libc::CPU_ISSET(cpu, &set) }).collect())
}

/// Keeps the calling thread on one of `allowed_cpus`.
pub fn pin(cpu: usize) -> io::Result<()> {
    let mut set = empty_cpu_set();
    // SAFETY: the index is brought within the set.
    unsafe { libc::CPU_SET(cpu % libc::CPU_SETSIZE as usize, &mut set) };
    // SAFETY: `set` is valid for a read of its own size.
    check(unsafe { libc::sched_setaffinity(0, size_of_val(&set), &set) })
}

/// Keeps glibc from reserving 64 MiB for each thread, which would count as locked memory.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this call takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Faults in and locks all that is mapped now. Later mappings serve ordinary threads only, and
/// stay unlocked so that the limit cannot make them fail.
pub fn lock_memory() -> io::Result<()> {
    // SAFETY: this call takes no pointer.
    check(unsafe { libc::mlockall(libc::MCL_CURRENT) })
}

/// The page faults of the calling thread so far.
pub fn page_faults() -> u64 {
    // SAFETY: zeros are a valid `rusage`.
    let mut usage: libc::rusage = unsafe { zeroed() };
    // SAFETY: `usage` is valid for the write.
    unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
    (usage.ru_minflt + usage.ru_majflt) as u64
}

#[derive(Clone, Copy)]
pub enum Readiness {
    Readable,
    Writable,
}

/// Waits up to `patience` until using `file` would not block.
pub fn is_ready(file: BorrowedFd, readiness: Readiness, patience: Span) -> bool {
    let events = match readiness {
        Readiness::Readable => libc::POLLIN,
        Readiness::Writable => libc::POLLOUT,
    };
    let mut request = libc::pollfd { fd: file.as_raw_fd(), events, revents: 0 };
    // SAFETY: `request` is one valid entry.
    unsafe { libc::poll(&mut request, 1, (patience.0 / 1_000_000) as libc::c_int) > 0 }
}

/// Whether the other end of a socket belongs to this user, or to root.
pub fn is_own_user(socket: &impl AsRawFd) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let (mut size, place) = (size_of_val(&peer) as libc::socklen_t, (&raw mut peer).cast());
    // SAFETY: `place` is valid for a write of `size` bytes, and `geteuid` takes no pointer.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) == 0
            && (peer.uid == 0 || peer.uid == libc::geteuid())
    }
}

/// When the first signal to stop came; 0 before that.
static INTERRUPTED_AT: AtomicI64 = AtomicI64::new(0);

extern "C" fn on_signal(signal: libc::c_int) {
    let time = now().0;
    // Some supervisors send each signal twice, so only a later repetition means "stop waiting".
    if let Err(first) = INTERRUPTED_AT.compare_exchange(0, time, Ordering::Relaxed, Ordering::Relaxed)
        && time - first > SECOND
    {
        leave();
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(128 + signal) };
    }
}

/// Turns the signals that ask for a stop into a flag, and a file size limit into an error.
pub fn catch_signals() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler uses only the clock, atomics, `leave` and `_exit`. A signal that was
        // ignored, as SIGHUP is under `nohup`, stays so.
        unsafe {
            let before = libc::signal(signal, on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t);
            if before == libc::SIG_IGN && signal == libc::SIGHUP {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

static LAST_ACT: OnceLock<fn()> = OnceLock::new();

/// Does what has to be done before the process ends.
pub fn leave() {
    LAST_ACT.get().inspect(|act| act());
}

extern "C" fn on_fatal_signal(signal: libc::c_int) {
    leave();
    // SAFETY: both may be called from a signal handler. The signal is delivered when this returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Has `act` called on a panic, on every signal that would end the process and can be caught, and
/// by `leave`. It may do only what a signal handler may. The terminal can no longer suspend the process.
pub fn before_any_exit(act: fn()) {
    use libc::*;
    if LAST_ACT.set(act).is_err() {
        return;
    }
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        act();
        report(panic);
    }));
    let faults = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGSTKFLT];
    let others = [SIGALRM, SIGIO, SIGPROF, SIGPWR, SIGQUIT, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU];
    // SAFETY: zeros are a valid `sigaction`.
    let mut action: sigaction = unsafe { zeroed() };
    // The other stack is what is left after an overflow.
    (action.sa_sigaction, action.sa_flags) =
        (on_fatal_signal as extern "C" fn(c_int) as sighandler_t, SA_ONSTACK);
    for number in faults.into_iter().chain(others).chain(SIGRTMIN()..=SIGRTMAX()) {
        // SAFETY: `action` is valid for the read, and its handler does only what one may.
        unsafe { sigaction(number, &action, std::ptr::null_mut()) };
    }
    for number in [SIGTSTP, SIGTTIN, SIGTTOU] {
        // SAFETY: ignoring a signal runs no code.
        unsafe { signal(number, SIG_IGN) };
    }
}

pub fn is_interrupted() -> bool {
    INTERRUPTED_AT.load(Ordering::Relaxed) != 0
}
