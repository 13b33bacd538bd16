//! A file with channels as the rows of a source.

use std::marker::PhantomData;

use qsc_core::{Kind, Span, State, Tape, Time, Tuple, pass};

use super::{Batch, Batches, FORMATS, FileFormat, Selection, Settled, Values};
use crate::text::TextFile;
use crate::{Datum, Decode, Fault, Format, Input, Next, Request, RowReader, TimeLimits};

/// What the compiler makes of a source's keys.
pub trait Selects: 'static {
    /// That of one of the [`FORMATS`].
    const KIND: &'static str;
    const SELECTION: Selection;
}

/// The part of a [`ChannelSource`] that is the same for all sources.
pub struct Playing {
    input: Input,
    request: Request,
    selection: Selection,
    /// After a hand-over it is opened by the thread that reads, so that the run does not wait for that.
    batches: Option<Batches>,
    batch: Batch,
    /// The rows that it has given. With `before` and the name, they are all of its state.
    given: u64,
    /// In a series: what the file before has settled, and whether another may follow.
    before: Option<Settled>,
    is_continued: bool,
    name: String,
    has_passed_bad_row: bool,
}

impl Playing {
    fn new(request: Request, input: Input, selection: Selection, name: &str) -> Box<Self> {
        let (batches, batch, given, before, is_continued, has_passed_bad_row) = Default::default();
        Box::new(Self {
            input,
            request,
            selection,
            batches,
            batch,
            given,
            before,
            is_continued,
            name: name.into(),
            has_passed_bad_row,
        })
    }

    fn batches(&mut self) -> Result<&mut Batches, String> {
        let batches = match self.batches.take() {
            Some(batches) => batches,
            None => {
                let found = self.input.file().and_then(|file| Some((FileFormat::of(file)?, file)));
                let (format, file) = found.ok_or("it has changed")?;
                let mut batches =
                    Batches::new((format, format.read(file)?), self.selection, self.request.clone())?;
                self.before.into_iter().for_each(|before| batches.follow(before));
                if self.given > 0 {
                    batches.take_notes();
                    batches.skip(self.given)?;
                }
                batches
            }
        };
        Ok(self.batches.insert(batches))
    }

    fn tell(&mut self) -> Result<(), String> {
        self.batches()?.take_notes().iter().for_each(|note| self.request.log.note(&self.name, note));
        Ok(())
    }

    /// The place in the batch of the next row.
    #[inline]
    fn at(&self) -> usize {
        (self.given - self.batch.first) as usize
    }

    /// Makes the next row one of the batch. Returns false at the end.
    #[inline(never)]
    fn advance(&mut self) -> Result<bool, String> {
        self.has_passed_bad_row = false;
        while self.at() >= self.batch.count {
            let batch = self.batches()?.read();
            self.tell()?;
            let Some(batch) = batch? else {
                return if self.is_continued { Ok(false) } else { self.batches()?.finish().map(|()| false) };
            };
            self.batch = batch;
        }
        let Some(fault) = self.batch.faults.remove(&self.at()) else { return Ok(true) };
        (self.given, self.has_passed_bad_row) = (self.given + 1, matches!(fault, Fault::Row(_)));
        Err(fault.message())
    }

    /// How many sound rows are at hand.
    fn sound(&self) -> usize {
        let fault = self.batch.faults.range(self.at()..).next();
        fault.map_or(self.batch.count, |(&row, _)| row).saturating_sub(self.at())
    }

    /// Gives each of `slots` a row that is at hand, a column at a time.
    #[inline]
    fn give<S, T: Decode>(&mut self, slots: &mut [S], row: impl Fn(&mut S) -> &mut T) -> usize {
        let at = self.at();
        for (column, values) in &self.batch.columns {
            if let Values::Float(values) = values {
                let pairs = slots.iter_mut().zip(&values[at.min(values.len())..]);
                pairs.for_each(|(slot, &value)| row(slot).decode(*column, &mut Datum::Float(value)));
            } else {
                slots
                    .iter_mut()
                    .zip(at..)
                    .for_each(|(slot, at)| row(slot).decode(*column, &mut values.datum(at)));
            }
        }
        self.given += slots.len() as u64;
        slots.len()
    }
}

/// A file of the source's kind, or the recording or other text file that the command line put in its place.
pub enum ChannelSource<S> {
    Channels(Box<Playing>, PhantomData<fn() -> S>),
    Text(Box<TextFile>),
}

/// Whether `input` has the format of that `kind`, and else its title.
fn has_format(input: &mut Input, kind: &str) -> Result<Result<(), &'static str>, String> {
    let format =
        FORMATS.iter().find(|format| format.kind == kind).expect("its kind is a feature of the crate");
    if let Some(file) = input.file() {
        return Ok(FileFormat::of(file).filter(|found| found.kind == kind).map(drop).ok_or(format.title));
    }
    for mark in format.marks {
        if input.await_bytes(1)?
            && input.bytes()[0] == mark[0]
            && input.await_bytes(mark.len())?
            && input.bytes().starts_with(mark)
        {
            return Err(format!("{} cannot be read from a pipe; save it as a file", format.title));
        }
    }
    Ok(Err(format.title))
}

impl<S> State for ChannelSource<S> {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Channels(playing, _) => pass!(tape, false, playing.given, playing.before, playing.name),
            Self::Text(text) => pass!(tape, true, **text),
        }
    }
}

impl<S: Selects> Format for ChannelSource<S> {
    fn open(request: Request, mut input: Input, name: &str) -> Result<Self, String> {
        if let Err(title) = has_format(&mut input, S::KIND)? {
            let text = TextFile::open(request, input, name).map(|text| Self::Text(text.into()));
            return text.map_err(|why| format!("it is no {title} file, and as CSV: {why}"));
        }
        let mut playing = Playing::new(request, input, S::SELECTION, name);
        playing.tell().map(|()| Self::Channels(playing, PhantomData))
    }

    fn resume(request: Request, input: Input, tape: &mut Tape) -> Self {
        let mut is_text = false;
        is_text.pass(tape);
        if is_text {
            return Self::Text(Box::new(TextFile::resume(request, input, tape)));
        }
        let mut playing = Playing::new(request, input, S::SELECTION, "");
        pass!(tape, playing.given, playing.before, playing.name);
        Self::Channels(playing, PhantomData)
    }

    fn follow(&mut self, before: &Self) {
        match (self, before) {
            (Self::Channels(playing, _), Self::Channels(earlier, _)) => {
                playing.before = earlier.batches.as_ref().map(Batches::settled);
                playing
                    .batches
                    .iter_mut()
                    .zip(playing.before)
                    .for_each(|(batches, before)| batches.follow(before));
            }
            (Self::Text(text), Self::Text(earlier)) => text.follow(earlier),
            _ => {}
        }
    }

    fn set_continued(&mut self, is_continued: bool) {
        match self {
            Self::Channels(playing, _) => playing.is_continued = is_continued,
            Self::Text(text) => text.set_continued(is_continued),
        }
    }
}

impl<S: Selects> RowReader for ChannelSource<S> {
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        let playing = match self {
            Self::Channels(playing, _) => playing,
            Self::Text(text) => return text.next(row, timeout),
        };
        if !playing.advance()? {
            return Ok(Next::End);
        }
        let time = playing.batch.times.get(playing.at()).copied().map(Time);
        *row = T::NULL;
        playing.give(std::slice::from_mut(row), |row| row);
        Ok(Next::Row(time))
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], mut limits: TimeLimits) -> usize {
        let playing = match self {
            Self::Channels(playing, _) => playing,
            Self::Text(text) => return text.batch(slots, limits),
        };
        let (times, mut count) = (playing.batch.times.get(playing.at()..).unwrap_or_default(), 0);
        for slot in slots.iter_mut().take(playing.sound()) {
            let time = times.get(count).copied().map(Time);
            if time.is_some_and(|time| !limits.admits(time)) {
                break;
            }
            (slot.time, slot.kind, slot.row, count) =
                (time.unwrap_or(Time::MIN), Kind::Data, T::NULL, count + 1);
        }
        playing.give(&mut slots[..count], |slot| &mut slot.row)
    }

    #[inline]
    fn rows<T: Decode>(&mut self, rows: &mut [T]) -> usize {
        let Self::Channels(playing, _) = self else { return 0 };
        let count = if playing.batch.times.is_empty() { playing.sound().min(rows.len()) } else { 0 };
        rows[..count].fill(T::NULL);
        playing.give(&mut rows[..count], |row| row)
    }

    fn line(&self) -> u64 {
        match self {
            Self::Channels(playing, _) => playing.given,
            Self::Text(text) => text.line(),
        }
    }

    fn is_recording(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_recording())
    }

    fn has_passed_bad_row(&self) -> bool {
        match self {
            Self::Channels(playing, _) => playing.has_passed_bad_row,
            Self::Text(text) => text.has_passed_bad_row(),
        }
    }
}
