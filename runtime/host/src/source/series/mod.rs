//! The rows of several files as those of one, and of a file that is compressed. Each file is opened by itself, in any format.

#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use qsc_core::ring::Writer;
use qsc_core::{Span, State, Tape, Time, Tuple, pass};
use qsc_formats::series::{Codec, Content, Decompressed, Pattern, plain_name};
use qsc_formats::{ByteSource, Decode, Format, Input, Next, Request, RowReader, TimeLimits};

use super::{begin_reader, reader_of};
use crate::console::Failure;
use crate::fs::{FileId, InputFile, has_extension, keep_out_of};
use crate::run::{Descriptor, FILE_INPUT, OnRollback, Run};
use crate::sink::time_in_name;
use crate::stats::{Line, SourceStats};
use crate::sys;

/// A decoder has no state that could be saved. So the next executable unpacks what this one has `given` once more.
struct Unpacking {
    bytes: Decompressed,
    to_pass: u64,
    given: Arc<AtomicU64>,
}

impl ByteSource for Unpacking {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> io::Result<usize> {
        self.to_pass -= self.bytes.skip(self.to_pass)?;
        if self.to_pass > 0 {
            return Err(io::Error::other("it has become shorter"));
        }
        self.bytes.read(buffer).inspect(|&count| _ = self.given.fetch_add(count as u64, Relaxed))
    }
}

/// The part of a [`Series`] that is the same for all formats.
struct Files {
    stats: &'static SourceStats,
    request: Request,
    /// As they were found when the run began.
    paths: &'static [PathBuf],
    /// How many of those have been opened.
    opened: usize,
    /// The one that has the latest rows. It is not an empty one.
    current: usize,
    /// It always has the open file, so a hand-over passes on and a rollback rewinds the right one.
    descriptor: Arc<File>,
    codec: Option<Codec>,
    given: Arc<AtomicU64>,
}

impl State for Files {
    fn pass(&mut self, tape: &mut Tape) {
        let mut names =
            Vec::from_iter(self.paths.iter().map(|path| path.clone().into_os_string().into_vec()));
        let mut given = self.given.load(Relaxed);
        pass!(tape, names, self.opened, self.current, given);
        tape.choice(&mut self.codec, &[None, Some(Codec::Gzip), Some(Codec::Zstd)]);
        if tape.is_loading() {
            self.paths = Vec::from_iter(names.into_iter().map(|name| OsString::from_vec(name).into())).leak();
            self.given.store(given, Relaxed);
        }
    }
}

impl Files {
    fn name(&self) -> String {
        self.paths.get(self.current).map(|path| path.display().to_string()).unwrap_or_default()
    }

    fn input(&mut self, content: Content) -> io::Result<Input> {
        self.codec = if let Content::Compressed(bytes) = &content { Some(bytes.codec) } else { None };
        Ok(match content {
            Content::Plain(file) => Input::new(InputFile::of(file)?),
            Content::Compressed(bytes) => {
                Input::new(Unpacking { bytes, to_pass: self.given.load(Relaxed), given: self.given.clone() })
            }
        })
    }

    /// That of the file in which the executable before has stopped.
    fn resume(&mut self) -> io::Result<Input> {
        let file = self.descriptor.try_clone()?;
        self.stats.file.set(self.name());
        match self.codec {
            Some(codec) => self.input(Content::Compressed(Decompressed::new(codec, file)?)),
            None => self.input(Content::Plain(file)),
        }
    }

    fn open(&mut self, path: &Path) -> io::Result<Input> {
        let file = InputFile::open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is no regular file"));
        }
        let content = Content::of(path, file.try_clone()?)?;
        sys::replace(&self.descriptor, if let Content::Plain(plain) = &content { plain } else { &file })?;
        self.given = Arc::default();
        self.input(content)
    }

    /// That of the next file that is not empty.
    fn next(&mut self) -> Result<Option<Input>, String> {
        while let Some(path) = self.paths.get(self.opened) {
            let name = path.display().to_string();
            self.opened += 1;
            self.stats.file.set(name.clone());
            let mut input = self.open(path).map_err(|error| format!("cannot be read: {error}"))?;
            if input.await_bytes(1)? {
                self.current = self.opened - 1;
                return Ok(Some(input));
            }
            self.request.log.note(&name, "it is empty");
        }
        self.stats.file.set(self.name());
        Ok(None)
    }

    /// Damage shows as a bad row long before the checksum, so this looks for it.
    fn damage(&self) -> Option<String> {
        let path = self.codec.map(|_| &self.paths[self.current])?;
        let Ok(Content::Compressed(mut bytes)) = Content::of(path, File::open(path).ok()?) else {
            return None;
        };
        bytes.skip(u64::MAX).err().map(|error| format!("cannot be read: {error}"))
    }

    /// The frames that are missing between the `frames` of the file `before` and the current one. A WAV file has no times,
    /// but a sink that splits puts them in the names.
    fn missing_frames(&self, before: usize, frames: u64) -> u64 {
        let [earlier, later] = [before, self.current].map(|number| plain_name(&self.paths[number]));
        let Some(begins) = time_in_name(&later).filter(|_| has_extension(&earlier, "wav")) else { return 0 };
        let missing = time_in_name(&earlier).map(|began| self.request.grid.periods_in(begins - began));
        // A row goes in the nearest frame, so one too many is no overlap.
        match missing.map(|periods| periods - frames as i64) {
            Some(missing @ -1..) => missing.max(0) as u64,
            _ => {
                let note =
                    "the names do not show how long after the file before it begins, so its frames follow on";
                self.request.log.note(&self.name(), note);
                0
            }
        }
    }
}

pub struct Series<F> {
    files: Files,
    format: F,
    /// The instants without a row that lie before the next one.
    missing: u64,
    has_passed_bad_row: bool,
}

impl<F: Format> Series<F> {
    fn open_format(files: &Files, input: Input) -> Result<F, String> {
        let opened = F::open(files.request.clone(), input, &files.name());
        let mut format = opened.map_err(|why| files.damage().unwrap_or(why))?;
        format.set_continued(true);
        Ok(format)
    }

    fn open(mut files: Files) -> Result<Self, String> {
        let input = files.next()?.ok_or("it is empty")?;
        Ok(Self { format: Self::open_format(&files, input)?, files, missing: 0, has_passed_bad_row: false })
    }

    fn resume(mut files: Files, tape: &mut Tape) -> Result<Self, String> {
        let mut missing = 0;
        pass!(tape, files, missing);
        let input = files.resume().map_err(|error| format!("cannot be read: {error}"))?;
        let mut format = F::resume(files.request.clone(), input, tape);
        format.set_continued(true);
        Ok(Self { files, format, missing, has_passed_bad_row: false })
    }

    /// Goes on in the next file. Returns false if there is none.
    #[cold]
    fn advance(&mut self) -> Result<bool, String> {
        let before = self.files.current;
        let Some(input) = self.files.next()? else { return Ok(false) };
        let mut format = Self::open_format(&self.files, input)?;
        if format.is_recording() != self.format.is_recording() {
            return Err("of it and the file before, only one is a recording; read those by themselves".into());
        }
        format.follow(&self.format);
        self.missing += self.files.missing_frames(before, self.format.line());
        self.format = format;
        Ok(true)
    }

    /// The message for a fault of the format.
    #[cold]
    fn explain(&mut self, why: String) -> String {
        self.has_passed_bad_row = self.format.has_passed_bad_row();
        if self.has_passed_bad_row && self.files.request.dialect.skips_bad_rows {
            return why;
        }
        self.files.damage().inspect(|_| self.has_passed_bad_row = false).unwrap_or(why)
    }
}

qsc_core::state!([F: State] Series<F>: files, missing, format);

impl<F: Format> RowReader for Series<F> {
    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        let mut is_last = false;
        self.has_passed_bad_row = false;
        loop {
            match self.format.next(row, timeout) {
                Ok(Next::End) if !is_last => is_last = !self.advance()?,
                Err(why) => return Err(self.explain(why)),
                next => return next,
            }
            self.format.set_continued(!is_last);
        }
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], times: TimeLimits) -> usize {
        if self.missing == 0 { self.format.batch(slots, times) } else { 0 }
    }

    #[inline]
    fn rows<T: Decode>(&mut self, rows: &mut [T]) -> usize {
        if self.missing == 0 { self.format.rows(rows) } else { 0 }
    }

    fn line(&self) -> u64 {
        self.format.line()
    }

    #[inline]
    fn place(&self) -> u64 {
        Line::pack(self.files.current, self.format.line())
    }

    fn take_missing(&mut self) -> u64 {
        std::mem::take(&mut self.missing)
    }

    fn is_recording(&self) -> bool {
        self.format.is_recording()
    }

    fn has_passed_bad_row(&self) -> bool {
        self.has_passed_bad_row
    }
}

/// What the source `index` reads at `path`, its item, and whether it goes on from a hand-over. `None` for a single plain file.
fn find(
    run: &mut Run,
    index: usize,
    path: &Path,
    request: Request,
) -> Result<Option<(Files, String, bool)>, Failure> {
    let (source, pattern) = (request.source, Pattern::of(path));
    let unreadable = |why: String| {
        Failure::Io(format!(
            "cannot read {} for the source `{source}`: {why}; paths are relative to where the executable runs, and \
             --input {source}=PATH names other files",
            path.display()
        ))
    };
    let inherited = |item: &str| run.inherited(item).map(|file| file.filter(|_| !run.has_changed(index)));
    let item = format!("{FILE_INPUT}{source} of several");
    let (open, single) = (inherited(&item)?, inherited(&format!("{FILE_INPUT}{source}"))?);
    let is_compressed = Codec::by_extension(path).is_some() && path.is_file();
    let paths = match &pattern {
        _ if open.is_some() => Vec::new(),
        _ if single.is_some() => return Ok(None),
        Some(pattern) => pattern.files().map_err(unreadable)?,
        None if is_compressed => vec![path.into()],
        None => return Ok(None),
    };
    pattern.into_iter().for_each(|pattern| keep_out_of(pattern, source));
    let goes_on = open.is_some();
    let descriptor = Arc::new(open.map_or_else(sys::memory_file, Ok)?);
    run.descriptors.push(Descriptor {
        item: item.clone(),
        file: descriptor.clone(),
        on_rollback: OnRollback::Close,
    });
    let (stats, paths) = (&run.shared.sources[index], paths.leak());
    let (opened, current, codec, given) = Default::default();
    Ok(Some((Files { stats, request, paths, opened, current, descriptor, codec, given }, item, goes_on)))
}

/// Adds the reader of `path` if that is a pattern or a compressed file, and then takes the `writer`. Returns the time of
/// the first row that counts.
#[cold]
pub fn add_reader<F: Format, T: Decode>(
    run: &mut Run,
    index: usize,
    path: &Path,
    writer: &mut Option<Writer<T>>,
) -> Result<Option<Time>, Failure> {
    let shared = run.shared;
    let Some((files, item, goes_on)) = find(run, index, path, shared.request::<T>(index))? else {
        return Ok(None);
    };
    let (mut parts, known) = (Some(files).zip(writer.take()), &shared.sources[index].series);
    let start = begin_reader(run, index, (item, goes_on), &mut |tape| {
        let (files, writer) = parts.take().expect("a source has one reader");
        let series = match tape {
            Some(tape) => Series::<F>::resume(files, tape)?,
            None => Series::<F>::open(files)?,
        };
        known.get_or_init(|| series.files.paths);
        Ok(reader_of(shared, index, series, writer))
    })?;
    let paths = known.get().copied().unwrap_or_default();
    run.taken.extend(paths.iter().filter_map(|path| FileId::of(&fs::metadata(path).ok()?)));
    Ok(Some(start))
}
