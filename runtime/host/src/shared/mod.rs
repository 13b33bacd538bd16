//! What the threads of a run share: its clock, the request to stop, and the counters.
//!
//! Real-time threads touch only the atomics. The mutexes are between I/O threads.

mod clock;
mod repository;
mod taps;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock};

use qsc_core::dsp::Simd;
use qsc_core::{Span, Ticks, Time};
use qsc_formats::{Decode, Epoch, Request};

pub use clock::{Clock, Reading};
pub use repository::{BASIC_WINDOW, REPLAY_TURNS};
pub use taps::look;

use crate::options::{Mode, Options};
use crate::parts;
use crate::plan::{Medium, Plan, SinkPlan, SourcePlan, StepPlan, TaskPlan};
use crate::stats::{
    Counter, EarlierCounts, HandOver, Note, Nulls, Reporter, SinkStats, SourceStats, StepStats, TaskStats,
};
use crate::sys::{self, locked};
use repository::Repository;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    Virtual,
    /// Virtual, but with the plan's periods and quotas.
    Rehearsed,
    /// Live, but without SCHED_FIFO, locked memory or the CPUs of the plan.
    BestEffort,
    RealTime,
}

/// How a run is going about its work.
pub struct Conditions {
    pub clock: Pacing,
    /// The assumptions that this machine breaks.
    pub broken_assumptions: Vec<String>,
}

/// How the system's clock has moved, as the live sources of one epoch have seen it.
#[derive(Default)]
pub struct ClockSteps {
    /// The system's time when the run's was 0, as the latest look has found it.
    pub zero: Option<Time>,
    /// When that was, in the run's time.
    pub looked_at: Span,
    /// The latest step, and when it was noticed.
    pub step: Span,
    pub stepped_at: Span,
}

/// The changes of parameters so far.
pub trait ParamHistory: Reporter {
    fn count(&self) -> usize;
    /// As another process reads them.
    fn text(&self) -> String;
}

pub struct Shared {
    pub plan: &'static Plan,
    pub simd: Simd,
    pub conditions: OnceLock<Conditions>,
    pub earlier: EarlierCounts,
    /// How long into the run the last executable stopped, and the hand-over to this one.
    pub resumed: Option<Span>,
    pub hand_over: OnceLock<HandOver>,
    /// The epochs that began before that.
    has_begun: [bool; 3],
    /// The replacements that were refused, and why the last was.
    pub refusals: Counter,
    pub refusal: Note,
    /// Whether the run keeps to the plan's releases, so that its declarations bind.
    pub is_paced: bool,
    pub is_monitored: bool,
    /// Whether loops pass their rows through their rings, for a monitor to see; and until when that wants them to.
    pub is_watched: AtomicBool,
    pub watched_until: AtomicI64,
    repository: Mutex<Repository>,
    /// Set if its parameters can change, and if some streams persist.
    pub params: OnceLock<&'static dyn ParamHistory>,
    pub persisted: OnceLock<&'static dyn Reporter>,
    /// The message of a panic on a thread of those.
    pub service_panic: OnceLock<String>,

    /// Counts the turns with a breach, after which tasks may have to catch up.
    pub breach_turns: AtomicU64,
    /// Whether it reads devices that may keep their own time, rather than files in their place.
    pub reads_devices: bool,
    /// The epochs in which a live source gives the present.
    is_present: [bool; 3],
    /// The first tuple of each epoch. For those, the start of the run.
    origins: [AtomicI64; 3],
    /// How each of those stands to the system's clock.
    pub clock_steps: [Mutex<ClockSteps>; 3],
    /// The monotonic clock at the start of a live run.
    zero: AtomicI64,
    /// In a rehearsal, how long the run has been going; otherwise negative.
    virtual_elapsed: AtomicI64,
    /// How long after the origin the sources stop.
    stop_after: AtomicI64,
    /// The same for devices, whose clocks may have drifted.
    devices_stop_after: AtomicI64,
    stopping: AtomicBool,
    /// For each of those clocks, the host's time minus its own.
    pub clock_offsets: Vec<AtomicI64>,
    pub sources: Vec<SourceStats>,
    pub sinks: Vec<SinkStats>,
    pub tasks: Vec<TaskStats>,
}

impl Shared {
    pub fn new(options: &Options, earlier: EarlierCounts) -> Self {
        let (plan, duration, mut is_present) = (options.plan, options.duration, [false; 3]);
        let live = || {
            (0..plan.sources.len()).filter(|&index| options.is_live(index)).map(|index| &plan.sources[index])
        };
        live().for_each(|source| is_present[source.epoch as usize] = true);
        let reads_devices =
            plan.device_clocks > 0 && live().any(|source| source.connector.medium() == Medium::Device);
        let is_recorded = options.record.is_some();
        let source = |plan: &SourcePlan| SourceStats {
            nulls: Nulls::of(plan.carried()),
            is_recorded,
            ..Default::default()
        };
        let sink = |plan: &SinkPlan| SinkStats {
            nulls: Nulls::of(plan.columns.iter().copied()),
            ..Default::default()
        };
        Self {
            plan,
            simd: Simd::chosen(),
            conditions: OnceLock::new(),
            earlier,
            // The sources of a backfiller are in the middle of their run.
            resumed: options.backfills.as_ref().map(|_| Span::ZERO),
            hand_over: OnceLock::new(),
            has_begun: [false; 3],
            refusals: Counter::default(),
            refusal: Note::default(),
            is_paced: matches!(options.mode, Mode::Live | Mode::Rehearse),
            is_monitored: options.is_monitored,
            is_watched: AtomicBool::new(false),
            watched_until: AtomicI64::new(0),
            repository: Mutex::new(Repository::new(plan)),
            params: OnceLock::new(),
            persisted: OnceLock::new(),
            service_panic: OnceLock::new(),
            breach_turns: AtomicU64::new(0),
            reads_devices,
            is_present,
            origins: [Time::NEVER.0; 3].map(AtomicI64::new),
            clock_steps: Default::default(),
            zero: AtomicI64::new(0),
            virtual_elapsed: AtomicI64::new(-1),
            stop_after: AtomicI64::new(duration.unwrap_or(Span::FOREVER).0),
            devices_stop_after: AtomicI64::new(duration.unwrap_or(Span::FOREVER).0),
            stopping: AtomicBool::new(false),
            clock_offsets: (0..plan.device_clocks).map(|_| AtomicI64::new(0)).collect(),
            sources: plan.sources.iter().map(source).collect(),
            sinks: plan.sinks.iter().map(sink).collect(),
            tasks: plan.tasks.iter().map(|task| TaskStats::new(task.journal, task.steps.len())).collect(),
        }
    }

    /// Goes on with the clocks of a run whose tasks were `paused`.
    pub fn resume(&mut self, zero: Time, paused: Time, origins: [Time; 3]) {
        self.resumed = Some(if self.is_paced { paused - zero } else { Span::ZERO });
        (self.zero, self.origins) = (zero.0.into(), origins.map(|origin| origin.0.into()));
        self.has_begun = origins.map(|origin| origin != Time::NEVER);
        // The pause has left a backlog.
        self.breach_turns = 1.into();
        if let Some(epoch) = (0..3).rfind(|&epoch| self.is_present[epoch] && self.has_begun[epoch]) {
            sys::set_unix_time(origins[epoch] + self.elapsed());
        }
        self.set_zero(zero);
    }

    /// The instant of the last hand-over, among timestamps. `Time::MIN` where no clock paces them.
    pub fn resumed_at(&self, epoch: Epoch, clock: Option<usize>) -> Time {
        let resumed = self.resumed.filter(|_| self.is_paced && self.origin(epoch) != Time::NEVER);
        resumed.map_or(Time::MIN, |resumed| self.origin(epoch) + resumed - self.offset(clock))
    }

    /// When this executable began to run, among timestamps.
    pub fn joined_at(&self, epoch: Epoch) -> Time {
        self.origin(epoch) + self.resumed.unwrap_or_default()
    }

    /// What the source `index` wants of a file or a message, for the rows `T`.
    pub fn request<T: Decode>(&'static self, index: usize) -> Request {
        self.plan.sources[index].request::<T>(&self.sources[index])
    }

    pub fn sources(&self) -> impl Iterator<Item = (&'static SourcePlan, &SourceStats)> {
        self.plan.sources.iter().zip(&self.sources)
    }

    pub fn sinks(&self) -> impl Iterator<Item = (&'static SinkPlan, &SinkStats)> {
        self.plan.sinks.iter().zip(&self.sinks)
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&'static TaskPlan, &TaskStats)> {
        self.plan.tasks.iter().zip(&self.tasks)
    }

    pub fn steps(&self) -> impl Iterator<Item = (&'static StepPlan, &StepStats)> {
        self.tasks().flat_map(|(plan, stats)| plan.steps.iter().zip(&stats.steps))
    }

    pub fn hand_overs(&self) -> impl Iterator<Item = &HandOver> {
        self.earlier.hand_overs.iter().chain(self.hand_over.get())
    }

    pub fn reporters(&self) -> impl Iterator<Item = &'static dyn Reporter> {
        let params = self.params.get().map(|&params| params as &dyn Reporter);
        params.into_iter().chain(self.persisted.get().copied())
    }

    pub fn repository(&self) -> MutexGuard<'_, Repository> {
        locked(&self.repository)
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        parts::MONITOR && self.is_watched.load(Relaxed)
    }

    /// Tells of a source's first tuple, before the run starts.
    pub fn begins(&self, epoch: Epoch, first: Time) {
        if !self.is_present[epoch as usize] && !self.has_begun[epoch as usize] {
            self.origins[epoch as usize].fetch_min((first - self.resumed.unwrap_or_default()).0, Relaxed);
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

    /// Moves the present among the timestamps of an epoch, as the system's clock has moved.
    pub fn shift_origin(&self, epoch: Epoch, by: Span) {
        self.origins[epoch as usize].fetch_add(by.0, Relaxed);
    }

    pub fn set_zero(&self, zero: Time) {
        self.zero.store(zero.0, Relaxed);
        for epoch in (0..3).filter(|&epoch| self.is_present[epoch] && !self.has_begun[epoch]) {
            self.origins[epoch].store((sys::unix_time() + (zero - sys::now())).0, Relaxed);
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

    /// How far the clock of a device is behind the host.
    #[inline]
    pub fn offset(&self, clock: Option<usize>) -> Span {
        Span(clock.map_or(0, |clock| self.clock_offsets[clock].load(Relaxed)))
    }

    #[inline]
    pub fn elapsed_on(&self, clock: Option<usize>) -> Span {
        Span(self.elapsed().0 - self.offset(clock).0)
    }

    /// A task's releases as times into the run, and the first at which it has to take its share.
    /// After a hand-over the schedule begins anew, but a task has work before its offset has passed.
    pub fn releases(&self, task: &TaskPlan) -> (Ticks, Span) {
        let begin = self.resumed.map_or(Span::ZERO, |resumed| Span(resumed.0 - self.offset(task.clock).0));
        let origin = task.aligned_to.map(|epoch| self.origin(epoch)).filter(|&origin| origin != Time::NEVER);
        let releases =
            task.releases.from(task.releases.origin() + origin.map_or(begin, |origin| Span(-origin.0)));
        let first = releases.index_from(Time(begin.0));
        let from = if origin.is_some() || self.resumed.is_some() { first } else { 0 };
        (releases.ticks(from), Span(if origin.is_some() { begin.0 } else { releases.origin().0 }))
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

    /// The same at a time of the host's clock, which the fastest device has not passed either.
    pub fn request_stop_at(&self, elapsed: Span) {
        let least = self.clock_offsets.iter().map(|offset| offset.load(Relaxed)).min().unwrap_or(0);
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
