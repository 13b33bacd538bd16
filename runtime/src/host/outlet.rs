//! The ordinary end of a file sink: it formats the queued rows and writes them.

use std::fs::File;
use std::marker::PhantomData;

use super::io::{Encode, FileId, Layout, Mark, Output, Target};
use super::shared::SinkStats;
use super::{Failure, SinkPlan};
use crate::ops::Outcome;
use crate::ring::{Pace, Reader};
use crate::state::pass;
use crate::{State, Tape, Time};

/// An [`Outlet`] of any row type and layout.
pub trait Drain: State + Send {
    /// Comes before any file is touched, with all that the run writes and reads.
    fn prepare(&mut self, _targets: &[&Target], _inputs: &[FileId]) -> Result<(), Failure> {
        Ok(())
    }
    /// Whether it creates its files itself. Then it is started only with one that it takes over.
    fn is_series(&self) -> bool {
        false
    }
    /// The file that is open, if that can change during the run.
    fn current(&self) -> Option<&File> {
        None
    }
    /// Takes the opened file, and begins it.
    fn start(&mut self, output: Output);
    /// Formats what is queued.
    fn drain(&mut self, flush: Flush) -> Outcome;
    /// The last call, at a hand-over to an executable that does not go on with it.
    fn leave(&mut self) {}
}

/// When formatted rows are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// They stay for the next executable.
    Never,
    WhenFull,
    Always,
}

/// Its queue has to be empty. Loading replaces the header that `start` has begun with.
impl<T, L> State for Outlet<T, L> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.has_begun, self.has_ended);
        if let Some(output) = &mut self.output {
            output.pass(tape);
            self.stats.file.set(output.name().into());
        }
    }
}

pub struct Outlet<T, L> {
    plan: &'static SinkPlan,
    stats: &'static SinkStats,
    queue: Reader<T>,
    /// `None` before the start, and after a failure.
    output: Option<Output>,
    /// Whether the layout has been told of the stream's start, and of its end.
    has_begun: bool,
    has_ended: bool,
    layout: PhantomData<fn() -> L>,
}

impl<T: Encode, L: Layout> Outlet<T, L> {
    pub fn new(plan: &'static SinkPlan, stats: &'static SinkStats, queue: Reader<T>) -> Self {
        Self { plan, stats, queue, output: None, has_begun: false, has_ended: false, layout: PhantomData }
    }

    fn mark(&mut self, mark: Mark, time: Time) {
        if let Some(output) = &mut self.output {
            L::mark(self.plan, mark, time, output.buffer());
        }
    }

    fn flush(&mut self) {
        let Some(output) = &mut self.output else { return };
        let queued = output.rows();
        let (written, result) = output.flush();
        self.stats.written.add(written, 0);
        if let Err(why) = result {
            self.stats.unwritten.add(queued - written, 0);
            self.stats.failure.set(why);
            self.output = None;
        }
    }
}

impl<T: Encode, L: Layout> Drain for Outlet<T, L> {
    fn start(&mut self, mut output: Output) {
        self.stats.file.set(output.name().into());
        L::header(self.plan, output.buffer());
        output.end_header();
        self.output = Some(output);
    }

    fn drain(&mut self, flush: Flush) -> Outcome {
        self.queue.begin(Pace::Free);
        let (mut moved, start) = (false, self.queue.start());
        let first = self.queue.peek().map(|tuple| tuple.time).or(self.queue.end().map(|_| Time::NEVER));
        if first.is_some_and(|first| !std::mem::replace(&mut self.has_begun, true) && start < first) {
            self.mark(Mark::Start, start);
        }
        while let tuples @ [_, ..] = self.queue.tuples() {
            let mut count = tuples.len();
            if let Some(output) = &mut self.output {
                let fills = |tuple| {
                    L::row(self.plan, tuple, output.buffer());
                    output.end_row()
                };
                count = tuples.iter().position(fills).map_or(count, |last| last + 1);
            } else {
                self.stats.unwritten.add(count as u64, 0);
            }
            self.queue.consume(count);
            moved |= self.queue.finish() > 0;
            if flush != Flush::Never && self.output.as_ref().is_some_and(Output::is_full) {
                self.flush();
            }
        }
        let done = self.queue.end().is_some();
        if let Some(end) = self.queue.end().filter(|_| !std::mem::replace(&mut self.has_ended, true)) {
            self.mark(if end.broken { Mark::Broken } else { Mark::End }, self.queue.progress());
        }
        if flush == Flush::Always || (done && flush != Flush::Never) {
            self.flush();
        }
        Outcome { moved, done, ..Outcome::default() }
    }
}
