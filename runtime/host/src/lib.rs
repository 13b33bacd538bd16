//! The Linux side of an executable: the command line, threads, clocks, files and devices.
//!
//! A generated `main` hands [`launch`] its [`Plan`] and a function that wires rings, operators and
//! [`connectors`] into tasks. Live, each task is a periodic real-time thread, and each file or socket
//! has an I/O thread behind a ring. A replay runs the same parts in turn on one thread.
//!
//! A generated crate compiles what is generic here for speed. So what only wires a run is marked as cold, which keeps it small.
//!
//! The modules are layers. Each imports only from those above it.

// What a plan can leave out.
mod parts;

// System calls behind safe functions.
mod sys;

// Messages on stderr, and the errors that end an executable.
mod console;

// The files that a run reads and writes.
mod fs;

// The bytes that one executable hands to the next.
mod snapshot;

// What a run counts.
mod stats;

// What the compiler bakes in, and what a connector declares.
mod plan;

// The command line.
mod options;

// What the threads of a run share.
mod shared;

// What the unit tests share.
#[cfg(test)]
mod testing;

// The summary, the JSON report and the exit code.
mod report;

// Real-time tasks, I/O threads, and the queues between them.
mod task;

// The run that is being wired, and what it inherits in a hand-over.
mod run;

// What all sinks share: the real-time step, and writing files.
mod sink;

/// What outputs to devices share: limits, safe values and timeouts.
#[cfg(feature = "outputs")]
pub mod output;

// Folders of segments, for histories and stores.
mod archive;

// The files beside a recording that its replay needs too.
mod sidecar;

// Parameters that change while the plan runs.
mod params;

// States that outlast a restart.
mod persist;

// What all sources share: the real-time step, reading files, and recordings.
mod source;

// What devices with a clock of their own share: scans on a grid, and following that clock.
#[cfg(feature = "boards")]
mod board;

// What connectors with a peer share: messages, stamping on arrival, and counters.
pub mod link;

/// What connectors on a serial port or a TCP connection share: opening it again, lines, and rows that wait for it.
#[cfg(feature = "wire")]
pub mod wire;

// Handing the run over to another executable.
mod handover;

// From the command line to the exit code: live, replayed, rehearsed or calibrating.
mod launch;

// A folder for each kind of source and sink.
pub mod connectors;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;

pub use archive::{Keep, Retain};
pub use console::Failure;
pub use launch::{arm_watchdog, launch, launch_with_backfill};
pub use params::{ParamCache, load_params};
pub use persist::persist;
pub use plan::{
    Assumptions, ColumnPlan, Lasting, Owner, Param, PersistPlan, Plan, Requirement, Setting, SinkPlan,
    SourcePlan, Stamps, StepPlan, TaskPlan, Tightened, Trace, Tuning, Watchdog, Watched,
};
pub use run::Run;
pub use sink::{Rotation, Split};
pub use source::Plant;
pub use sys::{CountingAllocator, now};
pub use task::{Queue, SourceQueues, fuse};
