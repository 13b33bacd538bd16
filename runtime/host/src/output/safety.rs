//! Sets every output to its safe value on each way out of the process that can be caught.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use qsc_core::Span;

use super::{Device, Guards, Which};
use crate::sys;

/// How long safe values wait for room: on the way out, and in a hand-over that removes their sink.
pub const LAST_WAIT: Span = Span(500_000_000);
pub const REMOVAL_WAIT: Span = Span(200_000_000);

type Hook = Box<dyn Fn() + Send + Sync>;

/// A list that a signal handler can walk while it grows.
struct Hooks(OnceLock<&'static (Hook, Hooks)>);

impl Hooks {
    fn entries(&self) -> impl Iterator<Item = &'static (Hook, Self)> {
        std::iter::successors(self.0.get().copied(), |(_, next)| next.0.get().copied())
    }

    /// For the main thread, before the run.
    fn add(&self, hook: Hook) {
        if DEVICES.0.get().is_none() && LINKS.0.get().is_none() {
            sys::before_any_exit(make_all_safe);
        }
        let last = self.entries().last().map_or(self, |(_, next)| next);
        last.0.get_or_init(|| Box::leak(Box::new((hook, Self(OnceLock::new())))));
    }

    fn run(&self) {
        self.entries().for_each(|(hook, _)| hook());
    }
}

static DEVICES: Hooks = Hooks(OnceLock::new());
static LINKS: Hooks = Hooks(OnceLock::new());
static IS_LEAVING: AtomicBool = AtomicBool::new(false);
/// The threads that are in the middle of a write.
static WRITERS: AtomicU32 = AtomicU32::new(0);

pub fn guard(device: Arc<impl Device>, guards: Guards) {
    let (at_once, safe) = (device.clone(), guards.safe_values());
    DEVICES.add(Box::new(move || _ = at_once.write(&safe, Which::All)));
    let safe = guards.safe_values();
    guard_link(move || device.insist(&safe, LAST_WAIT));
}

/// For outputs whose `make_safe` may wait for a bounded time. It comes after all devices, and when no write is under way.
/// It may be called more than once, and may do only what a signal handler may.
pub fn guard_link(make_safe: impl Fn() + Send + Sync + 'static) {
    LINKS.add(Box::new(make_safe));
}

pub fn is_leaving() -> bool {
    IS_LEAVING.load(SeqCst)
}

/// Runs `write`, unless the outputs have been given their last values.
#[inline]
pub fn unless_leaving<R>(write: impl FnOnce() -> R) -> Option<R> {
    WRITERS.fetch_add(1, SeqCst);
    let result = (!IS_LEAVING.load(SeqCst)).then(write);
    WRITERS.fetch_sub(1, SeqCst);
    result
}

fn make_all_safe() {
    IS_LEAVING.store(true, SeqCst);
    let is_being_written = WRITERS.load(SeqCst) > 0;
    DEVICES.run();
    if is_being_written {
        // The wait has an end, since the writer may be the thread that has crashed.
        for _ in (0..100).take_while(|_| WRITERS.load(SeqCst) > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
        DEVICES.run();
    }
    LINKS.run();
}
