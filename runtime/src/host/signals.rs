//! Signals: the requests to stop or to hand over, and the last act before any exit.
#![allow(unsafe_code)]

use std::mem::zeroed;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use super::sys::now;

const SECOND: i64 = 1_000_000_000;
const REQUESTS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

static HANGUP: AtomicBool = AtomicBool::new(false);
/// When the first signal to stop came; 0 before that.
static INTERRUPTED_AT: AtomicI64 = AtomicI64::new(0);

extern "C" fn on_signal(signal: libc::c_int) {
    if signal == libc::SIGHUP {
        return HANGUP.store(true, Ordering::Relaxed);
    }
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

/// Turns requests into flags, and a file size limit into an error.
pub fn catch_signals() {
    for signal in REQUESTS {
        // SAFETY: the handler uses only the clock, atomics, `leave` and `_exit`.
        unsafe { libc::signal(signal, on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// For the outputs, and for the watchdog.
static LAST_ACTS: [OnceLock<fn()>; 2] = [const { OnceLock::new() }; 2];

/// Does what has to be done before the process ends.
pub fn leave() {
    LAST_ACTS.iter().filter_map(OnceLock::get).for_each(|act| act());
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
/// by `leave`, after the acts that were given before it. It may do only what a signal handler may.
/// The terminal can no longer suspend the process.
pub fn before_any_exit(act: fn()) {
    use libc::*;
    if LAST_ACTS.iter().position(|place| place.set(act).is_ok()).expect("there is a place for each act") > 0 {
        return;
    }
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        leave();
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

/// Whether SIGHUP has come since the last call.
pub fn take_hangup() -> bool {
    HANGUP.swap(false, Ordering::Relaxed)
}

/// Whether the calling thread leaves requests waiting. They go on waiting through `exec`.
pub fn hold_requests(holds: bool) {
    // SAFETY: zeros are the empty set, which is valid for all these calls.
    unsafe {
        let mut set: libc::sigset_t = zeroed();
        REQUESTS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(
            if holds { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK },
            &set,
            std::ptr::null_mut(),
        );
    }
}

/// Makes the requests that have come and not been met wait for the next executable.
pub fn repeat_requests() {
    for (signal, _) in [(libc::SIGTERM, is_interrupted()), (libc::SIGHUP, take_hangup())]
        .into_iter()
        .filter(|request| request.1)
    {
        // SAFETY: this call takes no pointer.
        unsafe { libc::raise(signal) };
    }
}
