//! The I/O end: it puts the latest copy of a stream's state on the disk.

use std::fs::{self, File};
use std::io;
use std::sync::Mutex;

use qsc_core::ops::Outcome;
use qsc_core::{Span, State, Tape, Time, pass};
use qsc_formats::json::Json;

use super::exchange::Taker;
use super::file::StateFile;
use super::step::Rows;
use super::stored::Stored;
use crate::archive::unless_syncs_are_paused;
use crate::console::{log, millis};
use crate::plan::PersistPlan;
use crate::shared::Shared;
use crate::sidecar::Sidecar;
use crate::stats::Reporter;
use crate::sys::{self, locked};
use crate::task::{Flush, SinkWriter};

const RETRY_DELAY: Span = Span(1_000_000_000);

/// How a stream's state has fared in this run.
#[derive(Default)]
pub struct Progress {
    /// The file that it is stored in, and the one that it went on from.
    pub path: Option<String>,
    pub origin: Option<String>,
    pub writes: u64,
    /// The longest from a copy until that was on the disk.
    pub slowest: Span,
    /// Why the file is behind, and why a recording lacks the state that the run began from.
    pub failure: Option<String>,
    pub unrecorded: Option<String>,
}

/// That of each stream of the plan that persists.
pub struct Streams(pub Vec<(&'static PersistPlan, Mutex<Progress>)>);

/// What one executable tells the next.
#[derive(Default)]
pub struct Record {
    pub stored: Stored,
    pub has_begun: bool,
    pub origin: Option<String>,
    pub writes: u64,
    pub slowest: Span,
}

impl State for Record {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.stored, self.has_begun, self.origin, self.writes, self.slowest);
    }
}

/// A file that the run may write.
pub struct Store {
    pub file: StateFile,
    pub lock: File,
    /// Whether the user's consent has yet to be used up, and whether it was needed.
    pub consent: Option<bool>,
}

pub struct StateWriter {
    pub shared: &'static Shared,
    pub plan: &'static PersistPlan,
    pub progress: &'static Mutex<Progress>,
    pub taker: Taker<Rows>,
    pub store: Option<Store>,
    /// In virtual time only the end of the input counts, so that a replay which has failed can be repeated.
    pub is_virtual: bool,
    pub latest: Stored,
    pub has_begun: bool,
    pub is_last: bool,
    /// When the oldest copy was made that is not on the disk.
    pub unwritten: Option<Time>,
    pub retry: Time,
    /// The state that the run began from, until it is beside each recording.
    pub start: Option<(Sidecar, Vec<u8>)>,
    /// What it has yet to say of its start.
    pub notes: Vec<String>,
}

impl StateWriter {
    fn receive(&mut self) {
        let Some(rows) = self.taker.take() else { return };
        (self.has_begun, self.is_last) = (rows.has_begun, rows.is_last);
        let bytes = rows.bytes.get(..rows.length).expect("the compiler has bounded the state");
        if self.latest.rows != bytes {
            bytes.clone_into(&mut self.latest.rows);
            self.unwritten.get_or_insert(rows.copied);
        }
    }

    fn replace(&mut self) -> io::Result<()> {
        let Some(Store { file, consent, .. }) = &mut self.store else { return Ok(()) };
        if *consent == Some(true) {
            let name = self.plan.name;
            let kept = file.keep_old()?;
            kept.inspect(|old| {
                log(&format!("note: the state that `{name}` had is kept in {}", old.display()))
            });
            *consent = Some(false);
        }
        file.replace(&self.latest.bytes())?;
        consent.take().map_or(Ok(()), |_| fs::remove_file(file.consent()))
    }

    fn flush(&mut self) {
        let Some(copied) = self.unwritten.filter(|_| self.store.is_some()) else { return };
        let (name, is_cut_short) = (self.plan.name, self.is_virtual && self.shared.is_stopping());
        if is_cut_short {
            self.store = None;
            return log(&format!(
                "note: the state of `{name}` is not stored, since the replay has not come to its end"
            ));
        }
        let (outcome, mut progress) = (self.replace(), locked(self.progress));
        let path = progress.path.clone().unwrap_or_default();
        if let Err(error) = outcome {
            self.retry = sys::now() + RETRY_DELAY;
            let why = format!("the state of `{name}` cannot be stored in {path}: {error}");
            if progress.failure.replace(why.clone()).is_none() {
                log(&format!("warning: {why}; the run goes on, and keeps trying"));
            }
            return;
        }
        (self.unwritten, progress.writes) = (None, progress.writes + 1);
        progress.slowest = progress.slowest.max(sys::now() - copied);
        progress.failure.take().inspect(|_| log(&format!("note: the state of `{name}` is stored again")));
    }

    fn record_start(&mut self) {
        if let Some((sidecar, bytes)) =
            self.start.as_mut().filter(|(sidecar, bytes)| sidecar.is_due(bytes.len()))
        {
            let failure = sidecar.write(bytes).err();
            self.start.take_if(|_| failure.is_none());
            locked(self.progress).unrecorded = failure;
        }
    }
}

/// It is only saved, after the step has made a copy.
impl State for StateWriter {
    fn pass(&mut self, tape: &mut Tape) {
        self.receive();
        let Progress { origin, writes, slowest, .. } = &*locked(self.progress);
        let (stored, has_begun) = (std::mem::take(&mut self.latest), self.has_begun);
        let mut record =
            Record { stored, has_begun, origin: origin.clone(), writes: *writes, slowest: *slowest };
        record.pass(tape);
        self.latest = record.stored;
    }
}

impl SinkWriter for StateWriter {
    fn write(&mut self, flush: Flush) -> Outcome {
        if matches!(flush, Flush::WhenFull | Flush::Always) {
            self.notes.drain(..).for_each(|note| log(&note));
            self.record_start();
            let was_last = self.is_last;
            self.receive();
            // The last copy is tried at once, and again until the run ends.
            if self.is_last && (!was_last || sys::now() >= self.retry) {
                self.flush();
            } else if !self.is_virtual && self.unwritten.is_some() && sys::now() >= self.retry {
                unless_syncs_are_paused(|| self.flush());
            }
        }
        Outcome { done: self.is_virtual, ..Outcome::default() }
    }

    fn file(&self) -> Option<&File> {
        self.store.as_ref().map(|store| &store.lock)
    }

    fn leave(&mut self) {
        self.receive();
        if !self.is_virtual {
            self.flush();
        }
    }
}

impl Reporter for Streams {
    fn write(&self, json: &mut Json) {
        json.key("persisted").object(|json| {
            for (plan, progress) in &self.0 {
                let progress = locked(progress);
                json.key(plan.name).object(|json| {
                    for (key, text) in [("path", &progress.path), ("went_on_from", &progress.origin)] {
                        text.iter().for_each(|text| json.key(key).text(text));
                    }
                    json.key("loses_at_most_s").seconds(plan.max_loss);
                    json.key("writes").count(progress.writes);
                    json.key("slowest_write_s").seconds(progress.slowest);
                });
            }
        });
    }

    fn summary(&self) -> String {
        let mut text = String::new();
        for (plan, progress) in &self.0 {
            let Progress { path: Some(path), writes, slowest, .. } = &*locked(progress) else { continue };
            text += &format!("  stream {}: stored {writes} × in {path}\n", plan.name);
            if slowest.0 > plan.max_loss.0 / 2 {
                text += &format!(
                    "  warning: storing `{}` once took {}, so a kill may lose more than its `max_loss`; make that \
                     twice as long\n",
                    plan.name,
                    millis(*slowest)
                );
            }
        }
        text
    }

    fn losses(&self) -> Vec<String> {
        let of_stream = |(plan, progress): &(&PersistPlan, Mutex<Progress>)| {
            let progress = locked(progress);
            let lacks =
                |why| format!("a replay will lack the state that `{}` began from, since {why}", plan.name);
            [progress.failure.clone(), progress.unrecorded.as_ref().map(lacks)]
        };
        self.0.iter().flat_map(of_stream).flatten().collect()
    }
}
