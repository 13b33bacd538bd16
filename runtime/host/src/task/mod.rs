//! The two kinds of thread. A real-time task gives its steps a turn in each period. An I/O thread
//! serves one reader or writer, which a queue connects to the step of its source or sink.

mod io;
mod loops;
mod queue;
mod spinner;
mod threads;
mod turn;
mod worker;

pub use io::{FREE_BATCH, FREE_BLOCK, Flush, Io, READ_TIMEOUT, Readers, SinkWriter, SourceReader, Writers};
pub use loops::fuse;
pub use queue::{Queue, SourceQueues};
pub use spinner::spin_tasks;
pub use threads::{Body, IoThreads, POLL, SLOW_POLL, contain_panic, io_stack, spawn, uncontained};
pub use turn::{Moment, Step, Task, Timing, Turn, Visitor};
pub use worker::{DRAINING, OVER, PHASE, RUNNING, STARTING, run_task};
