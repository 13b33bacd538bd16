//! Sources and sinks on files and pipes: CSV, JSON Lines and WAV.

mod pipe;

use qsc_core::ring::{Reader, Writer};
use qsc_formats::csv::Csv;
#[cfg(feature = "grouped")]
use qsc_formats::grouped::{Container, Grouped, Table};
use qsc_formats::wav::{WavFormat, WavWriter};
use qsc_formats::{Decode, Encode, FileWriter, Format, Layout, Lines};

use crate::console::Failure;
use crate::fs::{InputFile, display, has_extension};
use crate::link::{LinkStats, LiveSource};
use crate::parts;
use crate::plan::{Connector, Medium};
use crate::run::{OnRollback, PIPE_INPUT, Run};
use crate::sink::{self, Rotation};
use crate::source::{IN_A_PIPE, RingSource, from_file, from_stand_in};
use crate::task::{Queue, SourceQueues};

#[cfg(test)]
pub(crate) use pipe::Pipe;

/// The port of a library, in an executable that replays its plan. It reads what `--input` names.
pub struct Port;

impl Connector for Port {
    fn medium(&self) -> Medium {
        Medium::Device
    }
}

impl Port {
    pub fn open<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: SourceQueues<T>,
        output: Writer<T>,
    ) -> Result<RingSource<T>, Failure> {
        from_stand_in(run, index, queues, output)
    }
}

pub struct Source {
    pub path: &'static str,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::File(self.path)
    }
}

impl Source {
    /// Reads the format `F`.
    pub fn open<F: Format, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: SourceQueues<T>,
        output: Writer<T>,
    ) -> Result<RingSource<T>, Failure> {
        from_file::<F, T>(run, index, queues, output)
    }

    /// The same for a pipe, whose rows a live run stamps as they arrive.
    pub fn open_pipe<F: Format, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        (queues, inbox): (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        let Some(path) = run.options.input_path(index).filter(|_| run.options.is_live(index)) else {
            return from_file::<F, T>(run, index, queues, output).map(LiveSource::stand_in);
        };
        run.refuse_change(index, IN_A_PIPE)?;
        let source = run.shared.plan.sources[index].name;
        let (name, item) = (display(&path, "stdin"), format!("{PIPE_INPUT}{source}"));
        let unreadable =
            |error| Failure::Io(format!("cannot read {name} for the source `{source}`: {error}"));
        let file = run.inherited(&item)?.map_or_else(|| InputFile::open(&path), Ok).map_err(unreadable)?;
        run.keep_open(item.clone(), &file, OnRollback::Keep)?;
        let (file, (writer, inbox)) = (InputFile::of(file).map_err(unreadable)?, inbox.allocate());
        run.taken.extend(file.id);
        // A full pipe makes its writer wait, so it drops nothing.
        let link = LinkStats::of_source(run, index, (name, ""), Box::new(|_, _| {}));
        let reader = Box::new(pipe::Pipe::<T, F>::new(run.shared, index, (file, link), writer));
        LiveSource::new(run, index, (item, reader), (link, None), (queues, inbox), output)
    }
}

pub struct Sink {
    pub path: &'static str,
    /// See [`Connector::layout`].
    pub layout: &'static str,
    /// If not, an existing file is left alone and the next free numbered name is used.
    pub overwrite: bool,
    pub rotation: Option<Rotation>,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::File(self.path)
    }

    fn layout(&self) -> &'static str {
        self.layout
    }
}

impl Sink {
    pub const fn new(path: &'static str, layout: &'static str) -> Self {
        Self { path, layout, overwrite: false, rotation: None }
    }

    /// Writes one file in the layout `L`.
    pub fn open<L: Layout, T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> sink::Sink<T> {
        sink::lines::<L, T>(run, index, self.overwrite, queue, input)
    }

    /// Writes a series of such files, by its `rotation`.
    pub fn open_series<L: Layout, T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> sink::Sink<T> {
        let lines = Lines::<L>::new(run.shared.plan.sinks[index].schema());
        sink::rotating(run, index, (lines, self.overwrite, self.rotation), queue, input)
    }

    /// Writes `content`, unless the command line puts a `.csv` file in its place.
    fn open_binary<T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        (queue, input): (Queue<T>, Reader<T>),
        content: impl FileWriter,
    ) -> sink::Sink<T> {
        if parts::OUTPUT && run.options.outputs[index].as_ref().is_some_and(|path| has_extension(path, "csv"))
        {
            return self.open_series::<Csv, T>(run, index, queue, input);
        }
        sink::rotating(run, index, (content, self.overwrite, self.rotation), queue, input)
    }

    pub fn open_wav<T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
        format: WavFormat,
    ) -> sink::Sink<T> {
        let frames = WavWriter::new(format, run.shared.plan.sinks[index].columns.len());
        self.open_binary(run, index, (queue, input), frames)
    }

    /// Writes Parquet or MCAP, whose columns have these `units`.
    #[cfg(feature = "grouped")]
    pub fn open_grouped<C: Container, T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
        units: &[&'static str],
    ) -> sink::Sink<T> {
        let plan = &run.shared.plan.sinks[index];
        let groups = Grouped::<C>::new(Table::of::<T>(plan.name, plan.schema(), units));
        self.open_binary(run, index, (queue, input), groups)
    }
}
