//! What all sources share: the real-time step, the reader of a file, and the recording.
//!
//! Any source can have a file in its place, so this is a layer below the connectors.

mod gaps;
mod infinities;
mod noise;
mod plain;
mod plant;
mod rate;
mod reader;
mod recording;
mod reorder;
#[cfg(feature = "series")]
mod series;
mod step;
mod supply;

use std::path::Path;

use qsc_core::ring::{End, Reader, Writer};
use qsc_core::{Tape, Time};
use qsc_formats::csv::Recording;
use qsc_formats::text::TextFile;
use qsc_formats::{Decode, Encode, Format, Input, Request, RowReader, Schema};

pub use gaps::GapFiller;
pub use noise::Noise;
pub use plant::Plant;
pub use rate::RateMeter;
pub use reader::{begin_reading, skip_bad_row};
pub use reorder::{Admission, Reorder};
pub use step::Source;
pub use supply::{Producer, Supply};

use crate::archive::{History, Reading, is_archive, split};
use crate::console::{Failure, log};
use crate::fs::{InputFile, Target, display, is_stream};
use crate::options::Mode;
use crate::parts;
use crate::plan::SourcePlan;
use crate::run::{FILE_INPUT, OnRollback, Run, pruned, recording_item};
use crate::shared::Shared;
use crate::sink::{Outage, RowFile, add_file};
use crate::task::{Queue, SourceQueues, SourceReader};
use reader::FileReader;
use recording::{Playback, Recorder};

pub const IN_A_PIPE: &str = "in the middle of a pipe; that takes a restart";

/// A source that has no signal of its own.
pub type RingSource<T> = Source<T, fn(f64, u64) -> T>;

/// A source that reads its file in the format `F`: that of the plan, or the one in its place.
#[cold]
pub fn from_file<F: Format, T: Decode + Encode>(
    run: &mut Run,
    index: usize,
    queues: SourceQueues<T>,
    output: Writer<T>,
) -> Result<RingSource<T>, Failure> {
    let is_replay = run.options.mode == Mode::Replay && run.options.backfills.is_none();
    let queue = if is_replay { queues.in_turns } else { queues.read_ahead };
    let supply = Supply::Ring(read_file::<F, T>(run, index, queue)?, Producer::Thread);
    with_supply(run, index, supply, queues.recording, output)
}

/// The same for a source that has no file of its own.
#[cold]
pub fn from_stand_in<T: Decode + Encode>(
    run: &mut Run,
    index: usize,
    queues: SourceQueues<T>,
    output: Writer<T>,
) -> Result<RingSource<T>, Failure> {
    let supply = Supply::Ring(read_stand_in(run, index, queues.read_ahead)?, Producer::Thread);
    with_supply(run, index, supply, queues.recording, output)
}

/// Completes a source with its recording, if one is asked for.
#[cold]
pub fn with_supply<T: Decode + Encode, S: FnMut(f64, u64) -> T>(
    run: &mut Run,
    index: usize,
    supply: Supply<T, S>,
    queue: Queue<T>,
    output: Writer<T>,
) -> Result<Source<T, S>, Failure> {
    if !parts::RECORD {
        return Ok(Source::new(run.shared, index, supply, output, None));
    }
    let (name, stats) = (run.shared.plan.sources[index].name, &run.shared.sources[index].recording);
    let recorder = recording_target(run, index, Shared::request::<T>)?.map(|(target, item, schema)| {
        let file = RowFile::recording::<T>(name, schema, Outage::of(run, stats));
        Recorder::new(add_file(run, (target, item), file, queue), stats)
    });
    Ok(Source::new(run.shared, index, supply, output, recorder))
}

/// Supplies a source that reads nothing: in a calibration, from its plant, or in a backfill that has no history of it.
/// Any other gets its `writer` back.
#[cold]
fn make_up<T: Decode>(run: &mut Run, index: usize, mut writer: Writer<T>) -> Option<Writer<T>> {
    let is_following = parts::HAND_OVER && run.options.backfills.is_some();
    if is_following && run.options.input_path(index).is_none_or(|path| path.as_os_str().is_empty()) {
        writer.close(End::EMPTY);
        writer.finish();
    } else if T::HAS_PLANT && run.options.is_planted(index) {
        run.plant_queues.push((index, Box::new(writer)));
    } else if parts::CALIBRATE && run.options.mode == Mode::Calibrate {
        let noise = FileReader::new(run.shared, index, Noise::new(&run.shared.plan.sources[index]), writer);
        run.add_reader(index, String::new(), Box::new(noise));
    } else {
        return Some(writer);
    }
    None
}

/// Adds the reader of what stands in for a source that has no file of its own. Returns the other end of its queue.
#[cold]
pub fn read_stand_in<T: Decode>(run: &mut Run, index: usize, queue: Queue<T>) -> Result<Reader<T>, Failure> {
    // A backfill plays a history as `--input` does.
    if const { parts::INPUT || parts::HAND_OVER && T::IS_RETAINED } {
        return read_file::<TextFile, T>(run, index, queue);
    }
    let (writer, reader) = queue.allocate();
    match make_up(run, index, writer) {
        Some(_) => Err(Failure::Usage(parts::lacks("this executable", "input"))),
        None => Ok(reader),
    }
}

/// Adds the reader of a source's file, and returns the other end of its queue.
#[cold]
fn read_file<F: Format, T: Decode>(
    run: &mut Run,
    index: usize,
    queue: Queue<T>,
) -> Result<Reader<T>, Failure> {
    let (shared, plan) = (run.shared, &run.shared.plan.sources[index]);
    let ((writer, reader), is_following) = (queue.allocate(), run.options.backfills.is_some());
    let (mut writer, path) = (make_up(run, index, writer), run.options.input_path(index).unwrap_or_default());
    if writer.is_none() {
        return Ok(reader);
    }
    let is_history = T::IS_RETAINED && is_archive(&path);
    #[cfg(feature = "series")]
    if !is_history && let Some(start) = series::add_reader::<F, T>(run, index, &path, &mut writer)? {
        return Ok(reader.beginning_at(start));
    }
    let start = add_reader(run, index, (&path, is_history), &mut |input, name, tape| {
        let writer = writer.take().expect("a source has one reader");
        if T::IS_RETAINED && is_history {
            let reading = if is_following { Reading::Follow } else { Reading::Replay };
            let open = || History::at::<T>(plan, &path, reading);
            let history = tape.map_or_else(open, |tape| Ok(History::resume::<T>(plan, tape)))?;
            return Ok(Box::new(Playback::new(shared, index, history, writer)));
        }
        #[cfg(feature = "tables")]
        if crate::fs::has_extension(&path, qsc_formats::tables::EXTENSION) {
            let table = qsc_formats::tables::TableFile::new(shared.request::<T>(index), input);
            return Ok(Box::new(FileReader::new(shared, index, table, writer)));
        }
        let format = match tape {
            Some(tape) => F::resume(shared.request::<T>(index), input, tape),
            None => F::open(shared.request::<T>(index), input, name)?,
        };
        Ok(reader_of(shared, index, format, writer))
    })?;
    Ok(reader.beginning_at(start))
}

#[inline]
fn reader_of<T: Decode>(
    shared: &'static Shared,
    index: usize,
    format: impl RowReader,
    writer: Writer<T>,
) -> Box<dyn SourceReader> {
    match format.is_recording() {
        true => Box::new(Playback::new(shared, index, format, writer)),
        false => Box::new(FileReader::new(shared, index, format, writer)),
    }
}

type Made = Result<Box<dyn SourceReader>, String>;

/// Makes a reader from its input and the name of that. With a tape, it goes on where another has stopped.
type MakeReader<'a> = dyn FnMut(Input, &str, Option<&mut Tape>) -> Made + 'a;

/// The part of `read_file` that is the same for all rows and formats. Returns the time of the first row that counts.
fn add_reader(
    run: &mut Run,
    index: usize,
    (path, is_history): (&Path, bool),
    make: &mut MakeReader,
) -> Result<Time, Failure> {
    let (shared, source) = (run.shared, run.shared.plan.sources[index].name);
    let (name, item) = (display(path, "stdin"), format!("{FILE_INPUT}{source}"));
    if path.is_dir() && !is_history {
        return Err(Failure::Io(format!(
            "cannot read {name} for the source `{source}`: it is a folder; to replay a history, give that source `retain`"
        )));
    } else if is_stream(path) && !path.is_dir() {
        run.refuse_change(index, IN_A_PIPE)?;
    }
    shared.sources[index].file.set(name.clone());
    let inherited = run.inherited(&item)?.filter(|_| !run.has_changed(index));
    // A segment may lie in the file of an earlier one.
    let goes_on = inherited.is_some();
    let place = if is_history && !path.exists() { split(path).0 } else { path.into() };
    let file = inherited.map_or_else(|| InputFile::open(&place), Ok);
    let file = file.and_then(|file| run.keep_open(item.clone(), &file, OnRollback::Close).map(|()| file));
    let file = file.and_then(InputFile::of).map_err(|error| {
        let series = match name.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[')) {
            true => {
                ". To read a series of files, use `qsc run`, or give the source such a `path` in the plan"
            }
            false => "",
        };
        Failure::Io(format!(
            "cannot read {name} for the source `{source}`: {error}; paths are relative to where the \
             executable runs, and --input {source}=PATH names another file{series}"
        ))
    })?;
    run.taken.extend(file.id);
    let mut input = Some(Input::new(file));
    begin_reader(run, index, (item, goes_on), &mut |tape| {
        make(input.take().expect("a source has one reader"), &name, tape)
    })
}

/// Calls `make` once, with a tape if the source `goes_on` from a hand-over. Returns the time of the first row that counts.
fn begin_reader(
    run: &mut Run,
    index: usize,
    (item, goes_on): (String, bool),
    make: &mut dyn FnMut(Option<&mut Tape>) -> Made,
) -> Result<Time, Failure> {
    let (shared, SourcePlan { name: source, epoch, .. }) = (run.shared, &run.shared.plan.sources[index]);
    let mut reader = None;
    if let Some(takeover) = run.takeover_mut().filter(|_| goes_on) {
        takeover.snapshot.pass((&item, source), &mut |tape| {
            reader = Some(make(Some(tape)));
            reader.iter_mut().flatten().for_each(|reader| reader.pass(tape));
        });
    }
    let failure =
        |why| Failure::Io(format!("{}: {why}", shared.sources[index].file.get().unwrap_or_default()));
    run.add_reader(index, item, reader.unwrap_or_else(|| make(None)).map_err(failure)?);
    // The sinks of a changed source have had the rows up to the hand-over.
    let is_joined = run.has_changed(index) && shared.origin(*epoch) != Time::NEVER;
    Ok(if is_joined { shared.joined_at(*epoch).next() } else { Time::MIN })
}

/// The target, the item and the columns, of a source's recording, if one is asked for.
fn recording_target(
    run: &mut Run,
    index: usize,
    request: fn(&'static Shared, usize) -> Request,
) -> Result<Option<(Target, String, Schema)>, Failure> {
    let source = &run.shared.plan.sources[index];
    let Some(path) = run.options.record.as_ref().map(|folder| folder.join(Recording::file_name(source.name)))
    else {
        return Ok(None);
    };
    if run.inherited(&recording_item(source))?.is_some() {
        run.refuse_change(index, "in its recording; give the source another name")?;
    }
    note_pruned(run, source, request(run.shared, index));
    let columns = source.columns.iter().map(|column| column.name).collect::<Vec<_>>().leak();
    let schema = Schema { epoch: source.epoch, columns };
    Ok(Some((Target { path, overwrite: false }, recording_item(source), schema)))
}

/// Says once in a run which columns a recording lacks, and again if a hand-over changes that.
fn note_pruned(run: &mut Run, source: &SourcePlan, request: Request) {
    let lacking = request.columns.into_iter().filter(|column| !column.is_read && !column.is_spare);
    let names: Vec<&str> = lacking.map(|column| column.name).collect();
    let before = run.takeover_mut().map(|takeover| pruned(&mut takeover.snapshot, source.key));
    let now = (0..source.columns.len()).filter(|&index| !source.columns[index].is_read);
    if !names.is_empty() && before.is_none_or(|before| !now.eq(before)) {
        log(&format!(
            "note: the recording of `{}` leaves out `{}`, which no sink needs; without prune = true in the \
             source it has every column",
            source.name,
            names.join("`, `")
        ));
    }
}
