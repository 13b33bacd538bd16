//! What the threads of a run share: its clock, the request to stop, and the counters.
//!
//! Real-time threads touch only the atomics. The mutexes are between ordinary threads.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU64};
use std::sync::{Mutex, PoisonError};

use super::comedi::Kernel;
use super::{Epoch, Plan, TaskPlan, sys};
use crate::{Span, Ticks, Time};

/// Counts something, and remembers where it first happened: a line, or nanoseconds into the run.
#[derive(Default)]
pub struct Counter {
    count: AtomicU64,
    first: AtomicI64,
}

impl Counter {
    /// For one writing thread.
    #[inline]
    pub fn add(&self, count: u64, place: i64) {
        let before = self.count.load(Relaxed);
        if before == 0 {
            self.first.store(place, Relaxed);
        }
        self.count.store(before + count, Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn first(&self) -> i64 {
        self.first.load(Relaxed)
    }
}

/// A text that ordinary threads set and read.
#[derive(Default)]
pub struct Note(Mutex<Option<String>>);

impl Note {
    pub fn set(&self, text: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(text);
    }

    pub fn get(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// A call on a device that failed in a real-time thread, which cannot make a text of it.
#[derive(Default)]
pub struct Fault(AtomicI32);

impl Fault {
    pub fn set(&self, error: &io::Error) {
        self.0.store(error.raw_os_error().unwrap_or(libc::EIO), Relaxed);
    }

    pub fn get(&self) -> Option<io::Error> {
        Some(self.0.load(Relaxed)).filter(|&code| code != 0).map(io::Error::from_raw_os_error)
    }
}

#[derive(Default)]
pub struct ScanStats {
    /// The host's time minus the board's.
    pub offset: AtomicI64,
    pub overruns: Counter,
    /// The instants without a scan.
    pub lost: Counter,
    /// For each entry, its samples at an end of the range.
    pub clipped: Vec<Counter>,
    pub fault: Fault,
}

#[derive(Default)]
pub struct SourceStats {
    /// Tuples of the input that entered the plan.
    pub accepted: Counter,
    pub bridged: Counter,
    pub gaps: Counter,
    /// By line.
    pub late: Counter,
    /// How far the latest of those was behind.
    pub worst_lateness: AtomicI64,
    /// By line: in time, but with no room to be put in order.
    pub lost: Counter,
    pub file: Note,
    /// What the reader could not read. It reads ahead, so this counts only once `broke_off` is set.
    pub failure: Note,
    pub broke_off: AtomicBool,
    /// It ends as the run ended that was recorded.
    pub is_played_back: AtomicBool,
    pub done: AtomicBool,
    /// For the file of `--record`.
    pub recording: SinkStats,
}

#[derive(Default)]
pub struct SinkStats {
    pub written: Counter,
    /// Rows that found the queue full.
    pub lost: Counter,
    /// Rows that were queued for a file that had failed.
    pub unwritten: Counter,
    pub max_delay: AtomicI64,
    pub delay_exceeded: Counter,
    /// Values that an output's limits changed, and the times that its values expired.
    pub clamped: Counter,
    pub timeouts: Counter,
    /// Rows that had expired before they reached an output.
    pub stale: Counter,
    pub file: Note,
    pub failure: Note,
    pub fault: Fault,
}

#[derive(Default)]
pub struct StepStats {
    pub ring_full: Counter,
    pub ring_empty: Counter,
    /// Whether the latest turn found the ring full.
    pub blocked: AtomicBool,
}

#[derive(Default)]
pub struct TaskStats {
    pub steps: Vec<StepStats>,
    pub deadline_missed: Counter,
    pub max_response: AtomicI64,
    pub turns: AtomicU64,
    /// Turns that moved something, or waited for something outside the plan.
    pub busy_turns: AtomicU64,
    pub allocations: AtomicU64,
    pub page_faults: AtomicU64,
    pub done: AtomicBool,
}

pub struct Shared {
    pub plan: &'static Plan,
    /// Whether the run scans boards, rather than files in their place.
    pub reads_devices: bool,
    /// The first tuple of each epoch. For devices, the start of the run.
    origins: [AtomicI64; 3],
    /// The monotonic clock at the start of a live run.
    zero: AtomicI64,
    /// In a rehearsal, how long the run has been going; otherwise negative.
    virtual_elapsed: AtomicI64,
    /// How long after the origin the sources stop.
    stop_after: AtomicI64,
    /// The same for devices, whose clocks may have drifted.
    devices_stop_after: AtomicI64,
    stopping: AtomicBool,
    pub scans: Vec<ScanStats>,
    pub sources: Vec<SourceStats>,
    pub sinks: Vec<SinkStats>,
    pub tasks: Vec<TaskStats>,
}

impl Shared {
    pub fn new(plan: &'static Plan, duration: Option<Span>, reads_devices: bool) -> Self {
        fn each<T, S: Default>(items: &[T]) -> Vec<S> {
            items.iter().map(|_| S::default()).collect()
        }
        Self {
            plan,
            reads_devices,
            origins: [Time::NEVER.0; 3].map(AtomicI64::new),
            zero: AtomicI64::new(0),
            virtual_elapsed: AtomicI64::new(-1),
            stop_after: AtomicI64::new(duration.unwrap_or(Span::FOREVER).0),
            devices_stop_after: AtomicI64::new(duration.unwrap_or(Span::FOREVER).0),
            stopping: AtomicBool::new(false),
            scans: plan
                .scans
                .iter()
                .map(|scan| ScanStats { clipped: each(scan.channels), ..Default::default() })
                .collect(),
            sources: each(plan.sources),
            sinks: each(plan.sinks),
            tasks: plan
                .tasks
                .iter()
                .map(|task| TaskStats { steps: each(task.steps), ..Default::default() })
                .collect(),
        }
    }

    /// Tells of a source's first tuple, before the run starts.
    pub fn begins(&self, epoch: Epoch, first: Time) {
        if !self.is_on_devices(epoch) {
            self.origins[epoch as usize].fetch_min(first.0, Relaxed);
        }
    }

    #[inline]
    fn is_on_devices(&self, epoch: Epoch) -> bool {
        epoch == Epoch::Unix && self.reads_devices
    }

    #[inline]
    pub fn origin(&self, epoch: Epoch) -> Time {
        Time(self.origins[epoch as usize].load(Relaxed))
    }

    pub fn set_zero(&self, zero: Time) {
        self.zero.store(zero.0, Relaxed);
        if self.reads_devices {
            self.origins[Epoch::Unix as usize].store(Kernel::unix_time() + (zero - sys::now()).0, Relaxed);
        }
    }

    #[inline]
    pub fn zero(&self) -> Time {
        Time(self.zero.load(Relaxed))
    }

    pub fn set_elapsed(&self, elapsed: Span) {
        self.virtual_elapsed.store(elapsed.0, Relaxed);
    }

    /// How long a live run or a rehearsal has been going.
    #[inline]
    pub fn elapsed(&self) -> Span {
        match self.virtual_elapsed.load(Relaxed) {
            ..0 => sys::now() - self.zero(),
            elapsed => Span(elapsed),
        }
    }

    /// How far the board of a scan is behind the host.
    #[inline]
    pub fn offset(&self, clock: Option<usize>) -> Span {
        Span(clock.map_or(0, |scan| self.scans[scan].offset.load(Relaxed)))
    }

    #[inline]
    pub fn elapsed_on(&self, clock: Option<usize>) -> Span {
        Span(self.elapsed().0 - self.offset(clock).0)
    }

    /// A task's releases, as times into the run.
    pub fn releases(&self, task: &TaskPlan) -> Ticks {
        let origin = task.aligned_to.map(|epoch| self.origin(epoch)).filter(|&origin| origin != Time::NEVER);
        let Some(origin) = origin else { return task.releases.ticks(0) };
        let releases = task.releases.from(task.releases.origin() - Span(origin.0));
        releases.ticks(releases.index_from(Time(0)))
    }

    #[inline]
    pub fn stop_after(&self) -> Span {
        Span(self.stop_after.load(Relaxed))
    }

    /// The first instant that sources leave out.
    #[inline]
    pub fn stop(&self, epoch: Epoch) -> Time {
        let after = if self.is_on_devices(epoch) { &self.devices_stop_after } else { &self.stop_after };
        match Span(after.load(Relaxed)) {
            Span::FOREVER => Time(Time::LIMIT),
            after => (self.origin(epoch) + after).min(Time(Time::LIMIT)),
        }
    }

    /// Ends the run early. Sources that wait for input give up.
    pub fn request_stop(&self, after: Span) {
        self.stop_after.fetch_min(after.0.max(0), Relaxed);
        self.devices_stop_after.fetch_min(after.0.max(0), Relaxed);
        self.stopping.store(true, Relaxed);
    }

    /// The same at a time of the host's clock, which the fastest board has not passed either.
    pub fn request_stop_at(&self, elapsed: Span) {
        let least = self.plan.scans.iter().map(|scan| self.offset(scan.clock).0).min().unwrap_or(0);
        self.devices_stop_after.fetch_min((elapsed.0 - least).max(0), Relaxed);
        self.stop_after.fetch_min(elapsed.0.max(0), Relaxed);
        self.stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// Whether periods are over: the time is up, or every source has ended.
    pub fn is_draining(&self) -> bool {
        self.elapsed() >= self.stop_after() || self.sources.iter().all(|source| source.done.load(Relaxed))
    }

    /// Whether a signal or a failed sink asks for the run to end.
    pub fn is_asked_to_stop(&self) -> bool {
        let has_failed = |sink: &SinkStats| sink.failure.get().is_some() || sink.fault.get().is_some();
        sys::is_interrupted()
            || self.sinks.iter().chain(self.sources.iter().map(|source| &source.recording)).any(has_failed)
    }
}
