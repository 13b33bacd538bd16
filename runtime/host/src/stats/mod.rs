//! The counters of a run. Real-time threads touch only the atomics.

mod breach;
mod connector;
mod counter;
mod delivered;
mod earlier;
mod histogram;
mod journal;
mod line;
mod nulls;
mod reporter;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use qsc_core::ops::Bound;
use qsc_core::statistics::basic_window::Sample;
use qsc_core::{Omission, Tape, Time};
use qsc_formats::Log;

pub use breach::{Breach, BreachList, Scale};
pub use connector::{ConnectorStats, Status};
pub(crate) use counter::pass_atomics;
pub use counter::{Counter, Fault, Note};
pub use delivered::Delivered;
pub use earlier::{EarlierCounts, HandOver, pass_omissions};
pub use line::Line;
pub use nulls::Nulls;
pub use reporter::Reporter;

use crate::console::log;
use crate::snapshot::Snapshot;
use histogram::Histogram;
use journal::Journal;

#[derive(Default)]
pub struct SourceStats {
    /// Tuples of the input that entered the plan, by timestamp; and the latest of those.
    pub accepted: Counter,
    pub latest: AtomicI64,
    /// By line: tuples that were denser than the bounds allow for.
    pub burst_exceeded: Counter,
    pub rate_exceeded: Counter,
    pub peak_burst: AtomicU64,
    /// The furthest that a tuple was behind the newest.
    pub peak_disorder: AtomicI64,
    /// The bits of the highest rate that has lasted above the allowed one.
    pub peak_rate: AtomicU64,
    pub bridged: Counter,
    pub gaps: Counter,
    pub nulls: Nulls,
    /// By line.
    pub late: Counter,
    /// How far the latest of those was behind.
    pub worst_lateness: AtomicI64,
    /// By line: in time, but with no room to be put in order.
    pub lost: Counter,
    /// By line: rows that could not be read, and that the plan lets it skip.
    pub skipped: Counter,
    pub file: Note,
    /// The files of its series, to which the counters by line refer.
    pub series: OnceLock<&'static [PathBuf]>,
    /// What the reader could not read. It reads ahead, so this counts only once `broke_off` is set.
    pub failure: Note,
    pub broke_off: AtomicBool,
    /// It ends as the run ended that was recorded.
    pub is_played_back: AtomicBool,
    /// The time that its input is known to reach, and whether that is final. `Time::MIN` is stored as 0.
    pub reach: AtomicU64,
    pub has_run_out: AtomicBool,
    pub done: AtomicBool,
    /// The message of a panic in its reader, after which it gives nothing more.
    pub panic: OnceLock<String>,
    pub connector: OnceLock<&'static dyn ConnectorStats>,
    pub is_recorded: bool,
    /// For the file of `--record`.
    pub recording: SinkStats,
    /// Cells that are NULL there, since they could not be read and no sink needs them.
    pub unreadable: Counter,
    /// For `retain`.
    pub history: SinkStats,
    /// Those of a history that it plays.
    pub holes: Counter,
}

impl SourceStats {
    #[inline]
    pub fn files(&self) -> &'static [PathBuf] {
        self.series.get().filter(|_| cfg!(feature = "series")).copied().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct SinkStats {
    /// The rows that have been queued for a file, by their timestamps.
    pub queued: Counter,
    pub delivered: Delivered,
    /// Whether its stream has ended, so that its last values hold no more.
    pub has_ended: AtomicBool,
    pub written: Counter,
    /// Rows that found the queue full.
    pub lost: Counter,
    /// The gap markers that have been queued for those.
    pub markers: Counter,
    /// Rows that were queued for a file that had failed.
    pub unwritten: Counter,
    pub max_delay: AtomicI64,
    /// The same since the last hand-over.
    pub recent_max_delay: AtomicI64,
    pub delay_exceeded: Counter,
    pub delay_near: Counter,
    /// Of the oldest result of each turn.
    pub delays: Histogram,
    /// Values that an output's limits changed, and the times that its values expired.
    pub clamped: Counter,
    pub timeouts: Counter,
    /// Rows that had expired before they reached an output.
    pub stale: Counter,
    /// The columns that drive outputs, and the bits of the value that holds for each.
    pub setpoints: OnceLock<(Vec<usize>, Vec<AtomicU64>)>,
    pub nulls: Nulls,
    pub filed: FilingStats,
    pub file: Note,
    pub failure: Note,
    /// Why a file or an archive could not be written for a while, which does not end the run.
    pub last_error: Note,
    /// A call on a device that has failed, which does.
    pub fault: Fault,
    /// The message of a panic in its writer, after which no row is written.
    pub panic: OnceLock<String>,
    pub connector: OnceLock<&'static dyn ConnectorStats>,
}

/// Of a sink that splits, or writes WAV.
#[derive(Default)]
pub struct FilingStats {
    /// The files of its series that it has made, and those that the cap has deleted.
    pub files: Counter,
    pub deleted: Counter,
    /// Samples beyond the range of their format, and frames that stand for instants without a row.
    pub clipped: Counter,
    pub filled: Counter,
    /// The time of its first row.
    pub start: Note,
    /// Of a history: the Unix time at which its run began.
    pub began: AtomicI64,
}

#[derive(Default)]
pub struct StepStats {
    pub ring_full: Counter,
    pub ring_empty: Counter,
    pub ring_near: Counter,
    pub peak_fill: AtomicU64,
    /// For each bound on its state, the tuples that exceeded it, by their timestamps.
    pub exceeded: [Counter; Bound::ALL.len()],
    /// The same for each kind of omission.
    pub omitted: [Counter; Omission::ALL.len()],
    /// Whether the latest turn found the ring full.
    pub blocked: AtomicBool,
    /// Its last tuple before a hand-over, as a snapshot has it.
    pub inherited: OnceLock<Vec<u8>>,
}

#[derive(Default)]
pub struct TaskStats {
    pub journal: Journal,
    pub response_near: Counter,
    pub response_overrun: Counter,
    pub cost_exceeded: Counter,
    /// When its next turn is due, on the monotonic clock.
    pub due: AtomicI64,
    /// It may have a backlog, which other tasks are yet to get or to make room for.
    pub is_behind: AtomicBool,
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

impl SourceStats {
    /// The time that its input is known to reach, and whether that is final.
    pub fn outlook(&self) -> (Time, bool) {
        let has_run_out = self.has_run_out.load(Acquire);
        (Time(i64::MIN.wrapping_add_unsigned(self.reach.load(Relaxed))), has_run_out)
    }

    pub fn pass(&self, tape: &mut Tape) {
        Counter::pass_all(
            tape,
            &[&self.accepted, &self.bridged, &self.gaps, &self.late, &self.lost, &self.skipped],
        );
        pass_atomics!(tape, self.latest, self.worst_lateness, self.broke_off, self.is_played_back, self.done);
        self.failure.pass(tape);
        self.recording.pass(tape);
    }
}

impl SinkStats {
    /// The rows that were queued for a writer which has panicked.
    pub fn abandoned(&self) -> u64 {
        let waiting = |count: fn(&Counter) -> u64| {
            count(&self.queued).saturating_sub(count(&self.written) + count(&self.unwritten))
        };
        // A history counts what it queues anew after a hand-over.
        self.panic.get().map_or(0, |_| waiting(Counter::count).max(waiting(Counter::recent)))
    }

    /// All rows that have not reached their file.
    pub fn all_lost(&self) -> u64 {
        self.lost.count() + self.unwritten.count() + self.abandoned()
    }

    pub fn pass(&self, tape: &mut Tape) {
        Counter::pass_all(
            tape,
            &[&self.queued, &self.written, &self.lost, &self.clamped, &self.timeouts, &self.stale],
        );
        pass_atomics!(tape, self.max_delay, self.delays.sum);
        self.delays.counts.iter().for_each(|count| pass_atomics!(tape, count));
    }

    /// Saves or loads those of the sink `name`, once it has outputs.
    pub fn pass_setpoints(&self, snapshot: &mut Snapshot, name: &str) {
        if let Some((columns, values)) = self.setpoints.get() {
            snapshot.pass((&format!("setpoints {name} {columns:?}"), name), &mut |tape| {
                values.iter().for_each(|value| pass_atomics!(tape, value));
            });
        }
    }
}

impl FilingStats {
    pub fn pass(&self, tape: &mut Tape) {
        Counter::pass_all(tape, &[&self.files, &self.deleted, &self.clipped, &self.filled]);
        self.start.pass(tape);
    }
}

impl TaskStats {
    /// The words of a turn's record ahead of its samples: its release and its response time.
    pub const HEAD: usize = 2;

    /// Its journal holds so many `turns`.
    pub fn new(turns: usize, steps: usize) -> Self {
        Self {
            journal: Journal::new(turns, Self::HEAD + Sample::WORDS * steps),
            due: i64::MAX.into(),
            steps: (0..steps).map(|_| StepStats::default()).collect(),
            ..Self::default()
        }
    }
}

impl Log for SourceStats {
    fn note(&self, file: &str, text: &str) {
        log(&format!("note: {file}: {text}"));
    }

    fn count_unreadable(&self, cells: u64) {
        if cells > 0 && self.is_recorded {
            self.unreadable.add(cells, 0);
        }
    }
}
