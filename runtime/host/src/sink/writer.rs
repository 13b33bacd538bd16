//! The I/O end of a file: it formats the queued rows and writes them.

use std::fs::File;

use qsc_core::ops::Outcome;
use qsc_core::ring::{Pace, Reader};
use qsc_core::{Tape, Time};
use qsc_formats::{Encode, FileWriter};

use super::file::RowFile;
use crate::console::Failure;
use crate::fs::{FileId, Output, Publish, Target};
use crate::task::{Flush, SinkWriter};

pub struct FileSinkWriter<T, C, const ROTATES: bool> {
    pub queue: Reader<T>,
    pub file: RowFile<C, ROTATES>,
}

// Its queue has to be empty.
qsc_core::state!([T, C: FileWriter, const ROTATES: bool] FileSinkWriter<T, C, ROTATES>: file);

impl<T: Encode, C: FileWriter, const ROTATES: bool> SinkWriter for FileSinkWriter<T, C, ROTATES> {
    fn write(&mut self, flush: Flush) -> Outcome {
        self.queue.begin(Pace::Free);
        let first = self.queue.peek().map(|tuple| tuple.time).or(self.queue.end().map(|_| Time::NEVER));
        self.file.begin_turn(self.queue.start(), first);
        let mut moved = false;
        while let tuples @ [_, ..] = self.queue.tuples() {
            let count =
                tuples.iter().position(|tuple| self.file.put(tuple)).map_or(tuples.len(), |last| last + 1);
            self.queue.consume(count);
            moved |= self.queue.finish() > 0;
            if self.file.writes(flush) && self.file.is_full() {
                self.file.flush();
            }
        }
        self.file.end_turn(flush, self.queue.end(), self.queue.progress());
        Outcome { moved, done: self.queue.end().is_some(), ..Outcome::default() }
    }

    fn prepare(&mut self, targets: &[&Target], inputs: &[FileId]) -> Result<(), Failure> {
        self.file.prepare(targets, inputs)
    }

    fn is_series(&self) -> bool {
        self.file.is_series()
    }

    fn needs_claim(&self) -> bool {
        self.file.is_series()
    }

    fn start(&mut self, output: Output) {
        self.file.start(output);
    }

    fn file(&self) -> Option<&File> {
        self.file.current()
    }

    fn complete(&mut self) {
        self.file.complete();
    }

    fn leave(&mut self) {
        self.file.complete();
        self.file.settle(Publish::Now);
    }

    fn pass_outage(&mut self, tape: &mut Tape) {
        self.file.pass_outage(tape);
    }
}
