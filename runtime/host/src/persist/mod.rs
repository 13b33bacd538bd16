//! `persist`: the totals of a stream outlast its run.
//!
//! The step copies them now and then, and an I/O thread replaces their file. They are stored by name, each with a
//! hash of its formula, and without a timestamp. So they do not depend on the schedule, on the stream's other columns,
//! or on how long the plan was down.

mod beginning;
mod exchange;
mod file;
mod step;
pub mod stored;
mod writer;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use qsc_core::ops::Persist;
use qsc_core::{Span, State, Time};
use qsc_formats::csv::Recording;

pub use step::Persisted;

use crate::console::{Failure, log};
use crate::options::{Mode, Storage};
use crate::plan::PersistPlan;
use crate::run::{Run, writer_record};
use crate::sidecar::{self, Sidecar};
use crate::sys::{self, locked};
use beginning::{Beginning, fit, from_file};
use exchange::{Giver, exchange};
use file::StateFile;
use step::{Brought, Rows};
use stored::{NO_ROWS, Stored};
use writer::{Progress, Record, StateWriter, Store, Streams};

static STREAMS: OnceLock<Streams> = OnceLock::new();

/// `operator` as the stream `index` of those that persist, with the state that it goes on from.
#[cold]
pub fn persist<O: Persist>(run: &mut Run, index: usize, operator: O) -> Result<Persisted<O>, Failure> {
    if run.options.mode == Mode::Calibrate {
        return Ok(Persisted::new(operator, None, None));
    }
    let Opened { giver, spacing, brought } = open(run, index)?;
    let mut persisted = Persisted::new(operator, giver, spacing);
    match brought {
        Some(brought) if run.takeover().is_some() => persisted.bring(brought),
        Some(mut brought) => persisted.load(&mut brought.rows).map_err(|why| {
            let name = run.shared.plan.persisted[index].name;
            Failure::Io(format!("`{name}` cannot go on from its stored state: {why}"))
        })?,
        None => {}
    }
    Ok(persisted)
}

struct Opened {
    giver: Option<Giver<Rows>>,
    spacing: Option<Span>,
    brought: Option<Brought>,
}

/// What follows the name of a recording in that of a stream's state.
fn extension(plan: &PersistPlan) -> String {
    let name = Recording::file_name(plan.name);
    format!("{}.state", name.strip_suffix(".csv").unwrap_or(&name))
}

fn open(run: &mut Run, index: usize) -> Result<Opened, Failure> {
    let (shared, plan) = (run.shared, &run.shared.plan.persisted[index]);
    let (path, item) = (PathBuf::from(shared.plan.spell(plan.path)), plan.item(shared.plan));
    let is_backfiller = run.options.backfills.is_some();
    let is_recorded = run.options.state.is_none() || is_backfiller;
    let found = if is_recorded { sidecar::of_inputs(&run.options, &extension(plan)) } else { Vec::new() };
    if is_backfiller {
        let rows = if found.is_empty() { None } else { Beginning::recorded(plan, &found)?.rows };
        let brought = rows.map(|rows| Brought { rows, is_outdated: false, is_foreign: false });
        return Ok(Opened { giver: None, spacing: None, brought });
    }
    // What a recording has was counted when it was made.
    let is_new_data = !run.options.is_virtual && found.is_empty();
    let storage = run.options.state.unwrap_or(if is_new_data { Storage::Update } else { Storage::Ignore });
    let (file, mut lock) = (StateFile::at(&path), None);
    if storage == Storage::Update {
        let refused = |why| {
            Failure::Io(format!("cannot keep the state of `{}` in {}: {why}", plan.name, path.display()))
        };
        lock = Some(run.inherited(&item)?.map_or_else(|| file.lock().map_err(refused), Ok)?);
    }

    let (mut record, is_handed_over) = (Record::default(), run.has_record(&writer_record(&item)));
    run.load((&writer_record(&item), plan.name), &mut |tape| record.pass(tape));
    let is_rollback = run.takeover().is_some_and(|takeover| takeover.handed.predecessor.is_err());
    let beginning = match storage {
        // It has the state that it handed over, whatever has been stored since.
        _ if is_handed_over && is_rollback => {
            Beginning { rows: record.stored.fit(None, plan, false).rows, ..Beginning::default() }
        }
        Storage::Update if is_handed_over => fit(run, plan, &file, &record.stored, None)?,
        _ if is_handed_over => Beginning::of(plan, record.stored.fit(None, plan, false), None),
        Storage::Ignore if found.is_empty() || run.takeover().is_some() => Beginning::default(),
        Storage::Ignore => Beginning::recorded(plan, &found)?,
        Storage::Read | Storage::Update => from_file(run, plan, &file)?,
    };
    let Beginning { rows, origin, is_adopted, mut notes } = beginning;

    let streams = STREAMS
        .get_or_init(|| Streams(shared.plan.persisted.iter().map(|plan| (plan, Mutex::default())).collect()));
    shared.persisted.get_or_init(|| streams);
    let (progress, Record { writes, slowest, has_begun, origin: earlier, .. }) =
        (&streams.0[index].1, record);
    let stored_in = lock.as_ref().map(|_| path.display().to_string());
    *locked(progress) =
        Progress { path: stored_in, origin: origin.or(earlier), writes, slowest, ..Progress::default() };

    let mut latest = Stored::new(shared.plan.name, plan, rows.clone().unwrap_or(NO_ROWS.into()));
    let start = run.takeover().is_none().then(|| (Sidecar::new(run, &extension(plan)), latest.bytes()));
    if run.takeover().is_none() {
        notes.drain(..).for_each(|note| log(&note));
    }
    let consent = file.consent().exists().then_some(is_adopted);
    let blank = || Rows {
        bytes: vec![1; plan.bytes].into(),
        length: 0,
        copied: sys::now(),
        has_begun: false,
        is_last: false,
    };
    let ((giver, taker), is_virtual) = (exchange(blank), run.options.is_virtual);
    let spacing = (lock.is_some() && !is_virtual).then_some(plan.spacing);
    let writer = StateWriter {
        shared,
        plan,
        progress,
        taker,
        store: lock.map(|lock| Store { file, lock, consent }),
        is_virtual,
        latest,
        has_begun: true,
        is_last: false,
        unwritten: (rows.is_some() || consent.is_some()).then(sys::now),
        retry: Time::MIN,
        start,
        notes,
    };
    run.add_service(item, Box::new(writer));
    let brought = rows.map(|rows| Brought {
        rows,
        is_outdated: is_handed_over && has_begun,
        is_foreign: !is_handed_over,
    });
    Ok(Opened { giver: Some(giver), spacing, brought })
}
