//! Parameters that change while a plan runs.
//!
//! An expression asks the [`timeline`] for the values at its tuple's timestamp, so no operator knows of a change and
//! no schedule affects one. An I/O thread takes changes on a socket, and writes their [`journal`] beside the recordings.

mod changes;
mod control;
pub mod journal;
mod past;
mod timeline;

use std::any::Any;
use std::sync::Mutex;
use std::time::Duration;

use qsc_core::ops::Outcome;
use qsc_core::{Span, State, Tape, Time};

pub use timeline::ParamCache;

use crate::console::{Failure, log};
use crate::options::{Mode, Played};
use crate::parts;
use crate::plan::Param;
use crate::run::{Run, writer_record};
use crate::shared::Shared;
use crate::sidecar::Sidecar;
use crate::sys::locked;
use crate::task::{Flush, SinkWriter};
use changes::{Changes, Make, named};
use control::{Control, Request};
use journal::Journal;
use past::Record;
use timeline::{TIMELINE, Timeline, Values};

const ITEM: &str = "params";
const EXTENSION: &str = "changes";
/// A reply waits so long at most for its change to begin.
const LONGEST_WAIT: Span = Span(50_000_000);

/// Gives expressions their parameters, of which `read` makes a struct. It comes before any source is opened.
#[cold]
pub fn load_params<P: Any + Sync>(
    run: &mut Run,
    read: fn(&[Param]) -> Result<P, String>,
) -> Result<(), Failure> {
    let make = move |params: &[Param]| read(params).map(|values| Box::leak(Box::new(values)) as Values);
    let first = make(run.shared.plan.params).map_err(Failure::Usage)?;
    if parts::PARAM {
        return open(run, Box::new(make));
    }
    TIMELINE.get_or_init(|| Timeline::new(first));
    Ok(())
}

fn open(run: &mut Run, make: Make) -> Result<(), Failure> {
    let (shared, is_live, mut record) = (run.shared, run.options.mode == Mode::Live, Record::default());
    run.load((&writer_record(ITEM), "the parameters"), &mut |tape| record.pass(tape));
    let is_rollback = run.takeover().is_some_and(|takeover| takeover.handed.predecessor.is_err());
    let (mut notes, mut inherited) = (Vec::new(), 0);
    let changes = match (&run.options.changes, past::recorded(&run.options)?) {
        (Played::Inherited(text), _) => past::inherit(make, shared.plan.params, text),
        _ if !record.journal.is_empty() => {
            past::take_over(make, shared, &record, is_rollback).inspect(|changes| {
                inherited = Journal::parse(&record.journal).map_or(0, |journal| journal.changes.len());
                notes = past::notes(&changes.journal, inherited);
            })
        }
        (_, Some((path, journal))) => past::play(make, &run.options, (&path, &journal)),
        _ => past::fresh(make, shared.plan.params.to_vec()),
    };
    let changes = changes.map_err(Failure::Io)?;
    if !is_live || changes.refusal.is_some() {
        changes.timeline.settle([Time::NEVER; 3]);
    }
    if run.options.backfills.is_none() && run.options.mode != Mode::Calibrate {
        let changes = &*Box::leak(Box::new(Mutex::new(changes)));
        shared.params.get_or_init(|| changes);
        let control = is_live.then(|| Control::listen(shared.plan.name)).flatten();
        let sidecar = Sidecar::new(run, EXTENSION);
        let service = Service { shared, changes, control, sidecar, is_live, inherited, notes };
        run.add_service(ITEM.into(), Box::new(service));
    }
    Ok(())
}

/// It runs as a writer, which gives it a thread, and pauses it for a hand-over.
struct Service {
    shared: &'static Shared,
    changes: &'static Mutex<Changes>,
    control: Option<Control>,
    sidecar: Sidecar,
    is_live: bool,
    /// The changes before this executable took over, and what it has yet to say of its own.
    inherited: usize,
    notes: Vec<String>,
}

impl Service {
    /// A run without a change leaves no file. The report does not wait for the disk.
    fn record(&mut self) {
        let text = |journal: &Journal| if journal.changes.is_empty() { 0 } else { journal.text().len() };
        if !self.sidecar.is_due(text(&locked(self.changes).journal)) {
            return;
        }
        let bytes = {
            let journal = &locked(self.changes).journal;
            journal.text().as_bytes()[..text(journal)].to_vec()
        };
        let failure = self.sidecar.write(&bytes).err();
        locked(self.changes).failure = failure;
    }

    fn answer(&mut self, request: &Request) -> Result<String, String> {
        let assignments = request.assignments()?;
        if assignments.is_empty() {
            return Ok(locked(self.changes).list());
        }
        let (mut reply, wait) = locked(self.changes).set(self.shared, &assignments, request.user)?;
        self.record();
        if let Some(why) = &locked(self.changes).failure {
            reply += &format!("warning: the change holds, but is not recorded yet, since {why}\n");
        }
        // Whatever the user does next happens under the new values.
        std::thread::sleep(Duration::from_nanos(wait.min(LONGEST_WAIT).0 as u64));
        Ok(reply)
    }
}

/// It is only saved. A run that plays its changes reads them again instead.
impl State for Service {
    fn pass(&mut self, tape: &mut Tape) {
        let (changes, mut declared) = (locked(self.changes), Journal::new());
        declared.begin(named(self.shared.plan.params));
        let journal = if self.is_live && changes.refusal.is_none() { changes.journal.text() } else { "" };
        let (settled, inherited) = (changes.timeline.settled(), self.inherited);
        Record { journal: journal.into(), declared: declared.text().into(), settled, inherited }.pass(tape);
    }
}

impl SinkWriter for Service {
    fn write(&mut self, flush: Flush) -> Outcome {
        if matches!(flush, Flush::WhenFull | Flush::Always) {
            self.notes.drain(..).for_each(|note| log(&note));
            self.record();
            if let Some(request) = self.control.as_mut().and_then(Control::request) {
                let outcome = self.answer(&request);
                request.reply(outcome);
            }
        }
        Outcome { done: !self.is_live, ..Outcome::default() }
    }
}
