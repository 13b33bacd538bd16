//! What the compiler bakes in about a plan, beside the types and the wiring.
//!
//! Generated code gives only the fields that differ from those of `DEFAULT` or `new`.

mod connector;
mod params;
mod persist;
mod requirement;
mod trace;
mod tuning;

use std::path::Path;

use qsc_core::ring::Tap;
use qsc_core::{Grid, Span};
use qsc_formats::{Decode, Dialect, Epoch, Log, Place, Request, Schema, TimeUnit, Timing, Wanted};

pub use connector::{Connector, Medium};
pub use params::{Param, Setting, write_params};
pub use persist::{Lasting, PersistPlan};
pub use requirement::{Requirement, Verdicts};
pub(crate) use trace::Numbers;
pub use trace::Trace;
pub use tuning::{Tightened, Tuning, Watched};

use tuning::Tuned;

pub struct Plan {
    pub name: &'static str,
    /// The admission report and the plan's text, for `--describe`.
    pub description: &'static str,
    /// What `qsc check --json` printed, for the run report.
    pub bounds: &'static str,
    /// A hash of what it computes, whatever its schedule.
    pub query: &'static str,
    /// The basic windows that the monitors keep.
    pub history: usize,
    pub params: &'static [Param],
    pub sources: &'static [SourcePlan],
    pub sinks: &'static [SinkPlan],
    pub persisted: &'static [PersistPlan],
    pub requirements: Option<&'static dyn Verdicts>,
    pub tasks: &'static [TaskPlan],
    /// The devices that may keep their own time. Each `clock` is the number of one.
    pub device_clocks: usize,
    /// Built without the timing tests, so that it may only replay.
    pub replay_only: bool,
    pub stop_on_breach: bool,
    /// Whether the tasks of each CPU share one thread, which reads the clock instead of sleeping.
    pub spins: bool,
    pub watchdog: Option<Watchdog>,
    /// That of a real-time thread.
    pub stack_bytes: usize,
    /// About the size of its operators' states.
    pub state_bytes: usize,
    /// The most that it adds to the pause of a hand-over, to it or from it.
    pub pause: Span,
    pub assumptions: Assumptions,
    pub tuning: Option<&'static dyn Tuned>,
}

impl Plan {
    pub const DEFAULT: Self = Self {
        name: "",
        description: "",
        bounds: "",
        query: "",
        history: 0,
        params: &[],
        sources: &[],
        sinks: &[],
        persisted: &[],
        requirements: None,
        tasks: &[],
        device_clocks: 0,
        replay_only: false,
        stop_on_breach: false,
        spins: false,
        watchdog: None,
        stack_bytes: 0,
        state_bytes: 0,
        pause: Span::ZERO,
        assumptions: Assumptions::DEFAULT,
        tuning: None,
    };

    pub(crate) fn lowest_priority(&self) -> i32 {
        self.tasks.iter().map(|task| task.priority).min().unwrap_or(1)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &'static StepPlan> + use<> {
        self.tasks.iter().flat_map(|task| task.steps)
    }

    /// Those of the sources, and then of the sinks, each with its name.
    pub(crate) fn connectors(&self) -> impl Iterator<Item = (&'static str, &'static dyn Connector)> {
        let sources = self.sources.iter().map(|source| (source.name, source.connector));
        sources.chain(self.sinks.iter().map(|sink| (sink.name, sink.connector)))
    }
}

/// The kernel's watchdog device.
#[derive(Clone, Copy)]
pub struct Watchdog {
    pub device: &'static str,
    pub seconds: i32,
}

impl Watchdog {
    /// By which two executables know that they feed the same one.
    pub(crate) fn item(&self) -> String {
        format!("watchdog {:?}", self.device)
    }
}

/// What the bounds rest on, as far as a machine can contradict it.
#[derive(Clone, Copy)]
pub struct Assumptions {
    /// Where the costs came from, in words.
    pub costs: &'static str,
    /// The processor that they were measured on.
    pub processor: Option<&'static str>,
    /// The most of any one second that the tasks of one CPU take.
    pub peak_load: f64,
    /// The longest that an idle CPU may take to go on.
    pub idle_exit: Span,
}

impl Assumptions {
    pub const DEFAULT: Self = Self { costs: "", processor: None, peak_load: 0.0, idle_exit: Span::ZERO };
}

/// A column's number, and its `scale` and `offset`.
pub type Scaling = (usize, f64, f64);

pub struct SourcePlan {
    pub name: &'static str,
    /// That of its step.
    pub key: &'static str,
    pub connector: &'static dyn Connector,
    /// The nominal rate. Its origin is the source's offset.
    pub grid: Grid,
    pub epoch: Epoch,
    pub stamps: Stamps,
    pub columns: &'static [ColumnPlan],
    pub dialect: Dialect,
    /// Of the columns whose `scale` or `offset` can take a value beyond their type.
    pub scalings: &'static [Scaling],
    /// Whether a hole in time is a gap.
    pub continuous: bool,
    /// Whether its readers expect gap markers.
    pub marks_gaps: bool,
    /// Whether silence counts as a gap, and so from when the run begins.
    pub has_timeout: bool,
    pub has_plant: bool,
    /// What the bounds allow for: the mean time between tuples at least, and the tuples beyond that at once.
    pub least_spacing: Span,
    pub burst: u64,
    pub disorder: Span,
    /// Tuples that can wait to be put in order.
    pub reorder_capacity: usize,
    pub max_gap: Span,
    /// A longer step in time would open more than ten million empty windows.
    pub longest_leap: Span,
    pub trace: Option<Trace>,
}

impl SourcePlan {
    pub const fn new(name: &'static str, key: &'static str, grid: Grid) -> Self {
        Self {
            name,
            key,
            connector: &(),
            grid,
            epoch: Epoch::Relative,
            stamps: Stamps::Clock,
            columns: &[],
            dialect: Dialect::DETECTED,
            scalings: &[],
            continuous: false,
            marks_gaps: false,
            has_timeout: false,
            has_plant: false,
            least_spacing: Span(1),
            burst: 0,
            disorder: Span::ZERO,
            reorder_capacity: 0,
            max_gap: Span::ZERO,
            longest_leap: Span::FOREVER,
            trace: None,
        }
    }

    /// What it wants of a file or a message, for the rows `T`.
    pub(crate) fn request<T: Decode>(&self, log: &'static dyn Log) -> Request {
        let wanted = |(index, column): (_, &ColumnPlan)| {
            Wanted::of::<T>(index, column.name, column.place, column.is_read)
        };
        let timing = match self.stamps {
            Stamps::Column(place, unit) => Timing::Column(place, unit),
            // A text source without a `time` key counts rows, whatever its file has.
            _ if self.connector.medium().path().is_some()
                && !matches!(self.columns[0].place, Place::Channel(_)) =>
            {
                Timing::Counted
            }
            _ => Timing::Optional,
        };
        Request {
            source: self.name,
            columns: self.columns.iter().enumerate().map(wanted).collect(),
            timing,
            default_unit: if self.epoch == Epoch::Calendar { TimeUnit::DateTime } else { TimeUnit::Seconds },
            dialect: self.dialect,
            disorder: self.disorder.0,
            grid: self.grid,
            log,
        }
    }

    /// The columns that its rows have.
    pub(crate) fn carried(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().filter(|column| column.is_read).map(|column| column.name)
    }
}

/// Where a source's timestamps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamps {
    /// Its clock. A file in its place may have a `time` column.
    Clock,
    /// The same, but operators rely on the clock, so a `time` column has to agree with it.
    StrictClock,
    /// The instant at which a row of its pipe is read. A file in its place has its rows counted.
    Arrival,
    Column(Place, TimeUnit),
}

pub struct ColumnPlan {
    pub name: &'static str,
    pub place: Place,
    /// Whether rows have it. Otherwise no result depends on it, and its cell is passed over.
    pub is_read: bool,
}

impl ColumnPlan {
    /// One that is read, under its own name.
    pub const fn new(name: &'static str) -> Self {
        Self { name, place: Place::Header(name), is_read: true }
    }
}

pub struct SinkPlan {
    pub name: &'static str,
    pub connector: &'static dyn Connector,
    pub epoch: Epoch,
    pub columns: &'static [&'static str],
    pub delay_bound: Span,
    /// A longer delay is close to the bound.
    pub delay_warning: Span,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
    pub trace: Option<Trace>,
}

impl SinkPlan {
    pub const fn new(name: &'static str, columns: &'static [&'static str]) -> Self {
        let (epoch, delay_bound, delay_warning) = (Epoch::Relative, Span::FOREVER, Span::FOREVER);
        Self { name, connector: &(), epoch, columns, delay_bound, delay_warning, clock: None, trace: None }
    }

    /// By which two executables know a file at `path` that they write alike.
    pub(crate) fn file_item(&self, path: &Path) -> String {
        let Self { name, connector, epoch, columns, .. } = self;
        format!("file {name:?} {path:?} {} {} {columns:?}", connector.layout(), *epoch as u8)
    }

    #[inline]
    pub(crate) fn schema(&self) -> Schema {
        Schema { epoch: self.epoch, columns: self.columns }
    }
}

pub struct TaskPlan {
    pub name: &'static str,
    pub steps: &'static [StepPlan],
    /// From the start of the run. The origin is the task's offset.
    pub releases: Grid,
    /// Makes `releases` timestamps of this epoch instead, for a task that acts at certain instants.
    pub aligned_to: Option<Epoch>,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
    /// The bound on the time from a release to the end of its turn.
    pub response: Span,
    /// The most run time that the bounds allow for one turn.
    pub cost: Span,
    /// The turns that its journal holds.
    pub journal: usize,
    /// A turn that ends later than this after its release is a breach.
    pub deadline: Span,
    /// For SCHED_FIFO.
    pub priority: i32,
    /// Counted down from the last CPU that the process may use.
    pub cpu: usize,
}

impl TaskPlan {
    pub const fn new(name: &'static str, releases: Grid) -> Self {
        Self {
            name,
            steps: &[],
            releases,
            aligned_to: None,
            clock: None,
            response: Span::ZERO,
            cost: Span::ZERO,
            journal: 0,
            deadline: Span::FOREVER,
            priority: 1,
            cpu: 0,
        }
    }
}

pub struct StepPlan {
    /// The source, stream or sink that it is part of.
    pub section: &'static str,
    pub name: &'static str,
    /// See [`Owner`].
    pub key: &'static str,
    pub inputs: &'static [&'static str],
    /// By which a profile knows it.
    pub fingerprint: &'static str,
    /// The equal streams that share it.
    pub twins: &'static [Owner],
    /// What it leaves out, in order: of its columns, and then of what it accumulates or remembers.
    pub pruned: &'static [usize],
    /// How long a tuple goes on counting toward its results.
    pub hindsight: Span,
    /// The oldest revision of its state that means what it does now.
    pub oldest_revision: u8,
    pub epoch: Epoch,
    /// More tuples in its ring are close to its capacity, and are more than the bounds expect.
    pub fill_warning: usize,
    /// On its ring, if it gives the rows of a stream and the executable has a monitor.
    pub tap: Option<Tap>,
}

impl StepPlan {
    pub const fn new(
        section: &'static str,
        name: &'static str,
        key: &'static str,
        fingerprint: &'static str,
    ) -> Self {
        Self {
            section,
            name,
            key,
            inputs: &[],
            fingerprint,
            twins: &[],
            pruned: &[],
            hindsight: Span::ZERO,
            oldest_revision: 1,
            epoch: Epoch::Relative,
            fill_warning: 0,
            tap: None,
        }
    }

    /// The one of its name, and then its twins.
    pub(crate) fn owners(&self) -> impl Iterator<Item = Owner> + use<> {
        std::iter::once(Owner { name: self.name, key: self.key, inputs: self.inputs })
            .chain(self.twins.iter().copied())
    }
}

/// A source, stream or sink that a step runs for.
#[derive(Clone, Copy)]
pub struct Owner {
    pub name: &'static str,
    /// By which a snapshot knows the step. It changes with the meaning of its state, and not with its schedule.
    pub key: &'static str,
    /// The keys of what the step reads for it.
    pub inputs: &'static [&'static str],
}
