//! The I/O end of the sink: it moves rows from the queue to the backlog, and at the end waits for the courier.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use qsc_core::ops::Outcome;
use qsc_core::ring::{Pace, Reader};
use qsc_core::{State, Tape, Time};
use qsc_formats::{Encode, Epoch};

use super::backlog::Backlog;
use super::chunk::{Chunk, Packer};
use super::courier::Courier;
use super::report::cause;
use crate::console::{Count, Failure, log};
use crate::link::LinkStats;
use crate::shared::Shared;
use crate::sys::{self, locked};
use crate::task::{self, Flush, SinkWriter};

/// How long the end of a live run waits for a server that is known to be away, and how long it or a replay waits otherwise.
const TIMEOUT: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(10)];
/// How long a hand-over that removes the sink waits for its last rows.
const FAREWELL: Duration = Duration::from_millis(500);
/// How often it tries again to open a spool.
const REOPENING: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_micros(500);

/// All of the writer that does not depend on the type of its rows.
pub struct Dispatch {
    shared: &'static Shared,
    index: usize,
    is_live: bool,
    packer: Packer,
    /// What makes Unix time of a timestamp, once there has been a row.
    shift: Option<i64>,
    backlog: &'static Mutex<Backlog>,
    link: &'static LinkStats,
    /// The courier until it is started, and then its thread.
    courier: Option<Courier>,
    thread: Option<Thread>,
    opened_at: Option<Instant>,
    /// While it waits: how many rows were settled, and since when that has been so.
    progress: Option<(u64, Instant)>,
    /// Once it has given up on the server: why rows are lost that the spool does not take.
    verdict: Option<String>,
}

impl State for Dispatch {
    fn pass(&mut self, tape: &mut Tape) {
        self.shift.pass(tape);
        locked(self.backlog).pass(tape);
    }
}

impl Dispatch {
    pub fn new(
        (shared, index, is_live): (&'static Shared, usize, bool),
        packer: Packer,
        (backlog, link): (&'static Mutex<Backlog>, &'static LinkStats),
        courier: Courier,
    ) -> Self {
        let (courier, (shift, thread, opened_at, progress, verdict)) = (Some(courier), Default::default());
        Self {
            shared,
            index,
            is_live,
            packer,
            shift,
            backlog,
            link,
            courier,
            thread,
            opened_at,
            progress,
            verdict,
        }
    }

    /// In a live run, relative times count from the instant at which it began, so that they lie in the present.
    fn shift(&mut self) -> i64 {
        let (shared, origin) = (self.shared, self.shared.origin(Epoch::Relative));
        if !self.is_live || shared.plan.sinks[self.index].epoch != Epoch::Relative || origin == Time::NEVER {
            return 0;
        }
        let shift = || (sys::system_time() - shared.elapsed() - origin).0;
        *self.shift.get_or_insert_with(|| shift().div_euclid(1_000_000) * 1_000_000)
    }

    /// It comes only once the run has begun: a spool takes a while to read, and a thread inherits the priority.
    fn maintain(&mut self) {
        if self.opened_at.is_none_or(|opened_at| opened_at.elapsed() >= REOPENING) {
            locked(self.backlog).open();
            self.opened_at = Some(Instant::now());
        }
        locked(self.backlog).sync_if_due();
        let Some(courier) = self.courier.take() else { return };
        match task::spawn("postgres", task::io_stack(self.shared.plan), || courier.work()) {
            Ok(handle) => self.thread = Some(handle.thread().clone()),
            Err(Failure::Io(why) | Failure::Usage(why)) => self.shared.sinks[self.index].failure.set(why),
        }
    }

    fn has_room(&self) -> bool {
        self.verdict.is_some() || locked(self.backlog).has_room()
    }

    fn push(&mut self, chunk: Chunk) {
        let mut backlog = locked(self.backlog);
        backlog.push(chunk);
        self.verdict.iter().for_each(|why| _ = backlog.drop_held(why));
    }

    fn give_up(&mut self) {
        let remedy =
            if self.is_live { ". A larger `spool.max_size` keeps them for the next run" } else { "" };
        let why = format!("the server has not taken them: {}{remedy}", cause(self.link));
        let mut backlog = locked(self.backlog);
        backlog.is_frozen = true;
        backlog.drop_held(&why);
        self.link.has_given_up.store(true, Relaxed);
        self.verdict = Some(why);
    }

    /// Whether the server has all rows, or will not get them. Even without rows, it has to be asked for the table.
    fn is_finished(&self) -> bool {
        let has_tried = self.link.has_connected.load(Relaxed) || self.link.last_error.get().is_some();
        self.verdict.is_some() || has_tried && locked(self.backlog).is_empty()
    }

    /// For when the courier is behind. While a live run goes on, it returns false at once. Otherwise it waits
    /// for a moment, and gives up if no row has got further for too long.
    fn wait(&mut self) -> bool {
        self.thread.iter().for_each(Thread::unpark);
        if self.is_live && !self.shared.is_draining() {
            return false;
        }
        let settled = self.shared.sinks[self.index].written.count() + self.link.refused.count();
        self.progress.take_if(|(before, _)| *before != settled);
        let (_, since) = *self.progress.get_or_insert((settled, Instant::now()));
        let is_away = !self.link.is_connected.load(Relaxed) && self.link.last_error.get().is_some();
        match since.elapsed() > TIMEOUT[usize::from(!(self.is_live && is_away))] {
            true => self.give_up(),
            false => thread::sleep(POLL),
        }
        true
    }

    fn close(&mut self) {
        locked(self.backlog).close();
        self.thread.iter().for_each(Thread::unpark);
    }

    fn leave(&mut self) {
        let (link, began) = (self.link, Instant::now());
        while link.is_connected.load(Relaxed) && !self.is_finished() && began.elapsed() < FAREWELL {
            self.thread.iter().for_each(Thread::unpark);
            thread::sleep(POLL);
        }
        let mut backlog = locked(self.backlog);
        let lost = backlog.drop_held("the sink was removed or changed while they waited for the server");
        backlog.close();
        if lost > 0 {
            let rows = Count(lost, "row");
            log(&format!(
                "error: {}: {rows} lost, since the hand-over has left their sink behind",
                link.name
            ));
        }
        if let (count @ 1.., Some(file)) = (link.spooled.load(Relaxed), link.spool.get()) {
            let rows = Count(count, "row");
            log(&format!(
                "warning: {}: {file} keeps {rows} for the next live run that has this sink",
                link.name
            ));
        }
    }
}

pub struct TableWriter<T> {
    pub queue: Reader<T>,
    pub dispatch: Dispatch,
}

// Its queue has to be empty.
qsc_core::state!([T] TableWriter<T>: dispatch);

impl<T: Encode> SinkWriter for TableWriter<T> {
    fn write(&mut self, flush: Flush) -> Outcome {
        let (Self { queue, dispatch }, mut moved) = (self, false);
        let is_paused = matches!(flush, Flush::Never | Flush::BeforeRemoval);
        if flush == Flush::Never {
            locked(dispatch.backlog).is_frozen = true;
        } else if !is_paused {
            dispatch.maintain();
        }
        loop {
            queue.begin(Pace::Free);
            while let tuples @ [_, ..] = queue.tuples()
                && (is_paused || dispatch.has_room())
            {
                let shift = dispatch.shift();
                let chunk = dispatch.packer.pack(tuples, shift);
                queue.consume(chunk.len() as usize);
                dispatch.push(chunk);
            }
            let (has_rows, has_ended) = (queue.peek().is_some(), queue.end().is_some());
            moved |= queue.finish() > 0;
            let done = !is_paused && has_ended && !has_rows && dispatch.is_finished();
            if done {
                dispatch.close();
            }
            if is_paused || done || !(has_rows || has_ended) || !dispatch.wait() {
                dispatch.progress = None;
                return Outcome { moved, done, ..Outcome::default() };
            }
        }
    }

    fn leave(&mut self) {
        self.dispatch.leave();
    }
}
