//! What all sinks share: the real-time step, and the writer of a file or a series of files.
//!
//! Any sink can have a file in its place, so this is a layer below the connectors.

mod file;
mod outage;
mod series;
mod step;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;

use qsc_core::ring::{Reader, Writer};
use qsc_core::{Span, Zone};
use qsc_formats::csv::Csv;
use qsc_formats::{Encode, FileWriter, Layout, Lines};

pub use file::RowFile;
pub use outage::Outage;
#[cfg(feature = "series")]
pub use series::time_in_name;
pub use step::{Delivery, OrStandIn, Sink, ToQueue, measure};

use crate::fs::{Target, is_stream, may_be_live};
use crate::parts;
use crate::run::Run;
use crate::task::Queue;
use series::Series;
use writer::FileSinkWriter;

/// Where a sink begins a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// At the multiples of this span, among the timestamps.
    Time(Span),
    /// The same, on the clocks of a zone.
    Local(Span, Zone),
    /// Before a file would have more bytes than this.
    Size(u64),
    /// After a gap marker.
    Capture,
}

#[derive(Clone, Copy)]
pub struct Rotation {
    pub split: Split,
    pub max_files: Option<usize>,
}

/// The target and the item of the file of a sink, if it has one. A series has its own test for what a live run has stored.
fn target(
    run: &mut Run,
    index: usize,
    overwrite: bool,
    series_test: Option<fn(&Path) -> bool>,
) -> Option<(Target, String)> {
    let (path, item) = run.sink_file(index)?;
    let overwrite = overwrite || run.options.outputs[index].is_some();
    let is_live = |path: &Path| {
        !is_stream(path) && series_test.map_or_else(|| overwrite && may_be_live(path), |test| test(path))
    };
    Some((Target { path: run.place_sink(index, (&path, &item), &is_live), overwrite }, item))
}

/// Adds the writer of `file`, and returns the other end of its queue.
#[cold]
pub fn add_file<T: Encode, C: FileWriter, const ROTATES: bool>(
    run: &mut Run,
    (target, item): (Target, String),
    file: RowFile<C, ROTATES>,
    queue: Queue<T>,
) -> Writer<T> {
    let (writer, queue) = queue.allocate();
    run.add_writer(item, Some(target), file.stats, Box::new(FileSinkWriter { queue, file }));
    writer
}

/// A sink that writes one file of lines in the layout `L`, or discards its rows if it has no file.
#[cold]
pub fn lines<L: Layout, T: Encode>(
    run: &mut Run,
    index: usize,
    overwrite: bool,
    queue: Queue<T>,
    input: Reader<T>,
) -> Sink<T> {
    let (plan, stats) = (&run.shared.plan.sinks[index], &run.shared.sinks[index]);
    let writer = target(run, index, overwrite, None).map(|target| {
        let (lines, outage) = (Lines::<L>::new(plan.schema()), Outage::of(run, stats));
        let file = RowFile::<_, false>::new::<T>(plan.name, plan.schema(), lines, outage);
        add_file(run, target, file, queue)
    });
    Sink::new(run.shared, index, input, ToQueue::new(writer, true))
}

/// For a sink that does not reach its peer or device in this run. It writes the CSV file of `--output`, if any.
pub fn stand_in<T: Encode>(run: &mut Run, index: usize, queue: Queue<T>, input: Reader<T>) -> Sink<T> {
    #[cfg(feature = "tables")]
    if let Some(path) = &run.options.outputs[index]
        && crate::fs::has_extension(path, qsc_formats::tables::EXTENSION)
    {
        return lines::<qsc_formats::tables::Records, T>(run, index, false, queue, input);
    }
    match parts::OUTPUT {
        true => lines::<Csv, T>(run, index, false, queue, input),
        false => Sink::new(run.shared, index, input, ToQueue::new(None, true)),
    }
}

/// A sink whose files have a limit, a header or a footer to keep up to date, or a `rotation`.
#[cold]
pub fn rotating<C: FileWriter, T: Encode>(
    run: &mut Run,
    index: usize,
    (content, overwrite, rotation): (C, bool, Option<Rotation>),
    queue: Queue<T>,
    input: Reader<T>,
) -> Sink<T> {
    let (plan, stats) = (&run.shared.plan.sinks[index], &run.shared.sinks[index]);
    let writer =
        target(run, index, overwrite, rotation.map(|_| Series::may_be_live as _)).map(|(target, item)| {
            let file = RowFile::new::<T>(plan.name, plan.schema(), content, Outage::of(run, stats));
            let file = file.rotating(&target.path, rotation, run.options.is_virtual);
            if let Some(last) = run.last_row_kept(&item).filter(|_| file.is_series()) {
                stats.delivered.resume_after(last);
            }
            add_file(run, (target, item), file, queue)
        });
    Sink::new(run.shared, index, input, ToQueue::new(writer, true))
}
