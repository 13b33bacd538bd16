//! The frames of one message as the rows of a source: from a log, or from a socket.

use std::marker::PhantomData;
use std::time::Duration;

use qsc_core::{Span, State, Tape, Tuple, pass};

use super::frame::{Channel, Filter, Frame};
use super::log::{Event, LogReader};
use crate::message::{Unpack, Unpacked};
use crate::read::duration;
use crate::text::TextFile;
use crate::{Datum, Decode, Fault, Format, Input, Log, Next, Request, RowReader, TimeLimits, counted};

/// After so many blocks without a row, the thread that reads gets to look for a request to stop.
const IDLE_BLOCKS: usize = 64;

/// What the compiler makes of a message of a DBC file, and of the signals that a source takes of it.
pub trait Message: 'static {
    /// As a sentence calls it.
    const NAME: &'static str;
    const FILTER: Filter;
    /// Its bus, in a log of several.
    const CHANNEL: Option<Channel> = None;

    /// Sets the columns whose signals `frame` has. Returns how many bytes those need.
    fn decode(frame: &Frame, row: &mut impl Decode) -> u8;
}

#[inline(always)]
pub fn put(row: &mut impl Decode, column: usize, mut value: Datum) {
    row.decode(column, &mut value);
}

/// The word of a value table, or else the number itself.
#[inline]
pub fn put_label(row: &mut impl Decode, column: usize, label: Option<&str>, value: Datum) {
    match (label, value) {
        (Some(label), _) => put(row, column, Datum::Text(label)),
        (None, Datum::Integer(value)) => put(row, column, Datum::Text(itoa::Buffer::new().format(value))),
        (None, Datum::Float(value)) => put(row, column, Datum::Text(zmij::Buffer::new().format(value))),
        (None, _) => {}
    }
}

/// The row of a frame, or the bytes that it should have.
#[inline(always)]
fn decode<M: Message, T: Decode>(frame: &Frame) -> Result<T, u8> {
    let mut row = T::NULL;
    let needed = M::decode(frame, &mut row);
    if needed <= frame.length { Ok(row) } else { Err(needed) }
}

#[cold]
fn too_short(frame: &Frame, name: &str, needed: u8) -> String {
    let bytes = counted(frame.length, "byte");
    format!(
        "the frame has {bytes}, but the signals of {name} need {needed}; check that the DBC is that of this bus"
    )
}

/// Each message is a frame as the kernel has it.
pub struct Frames<M>(PhantomData<fn() -> M>);

impl<M: Message> Unpack for Frames<M> {
    fn new(_request: Request, _measurement: Option<&'static str>) -> Self {
        Self(PhantomData)
    }

    fn unpack<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        each(Frame::from_kernel(message).ok_or_else(|| "it is no CAN frame".into()).and_then(|frame| {
            decode::<M, T>(&frame).map(|row| (None, row)).map_err(|needed| too_short(&frame, M::NAME, needed))
        }));
    }
}

/// What a log has had so far.
#[derive(Default)]
struct Tally {
    /// The bus of the source's frames, once there has been one.
    channel: Option<Channel>,
    others: u64,
    errors: u64,
    bus_off: u64,
    dropped: u64,
    is_told: bool,
}

qsc_core::state!(Tally: channel, others, errors, bus_off, dropped, is_told);

/// The part of a [`LogFile`] that is the same for all messages.
pub struct Playing {
    reader: LogReader,
    tally: Tally,
    name: String,
    log: &'static dyn Log,
    has_passed_bad_row: bool,
}

impl Playing {
    /// Passes all events before the next frame that is wanted. Returns `None` if none is at hand.
    #[inline(always)]
    fn seek(&mut self, filter: Filter, channel: Option<Channel>) -> Option<Result<(), &'static str>> {
        loop {
            let (event, entry) = (self.reader.peek(filter)?, &self.reader.entry);
            match event {
                Ok(Event::Frame)
                    if filter.admits(entry.frame.id)
                        && channel.is_none_or(|wanted| wanted == entry.channel) =>
                {
                    return Some(Ok(()));
                }
                Ok(Event::Frame) => self.tally.others += 1,
                Ok(Event::Error) => self.tally.errors += 1,
                Ok(Event::BusOff) => self.tally.bus_off += 1,
                Ok(Event::Dropped(count)) => self.tally.dropped += u64::from(count),
                Ok(Event::Other) => {}
                Err(why) => return Some(Err(why)),
            }
            self.reader.consume();
        }
    }

    /// Reads the next frame that is wanted, which is then the reader's entry.
    #[inline(never)]
    fn next(&mut self, (name, filter, channel): Wanted, mut timeout: Duration) -> Result<Next, Fault> {
        for _ in 0..IDLE_BLOCKS {
            match self.seek(filter, channel) {
                Some(Ok(())) => return self.take(name),
                Some(Err(why)) => return Err(self.reader.refuse(why)),
                None => match self.reader.refill(std::mem::take(&mut timeout))? {
                    Some(true) => {}
                    Some(false) => break,
                    None => {
                        self.tell(name, channel);
                        return Ok(Next::End);
                    }
                },
            }
        }
        Ok(Next::Wait)
    }

    /// One identifier can mean different things on two buses, and a gateway would have each frame twice.
    fn take(&mut self, name: &str) -> Result<Next, Fault> {
        self.reader.consume();
        let (channel, place) = (self.reader.entry.channel, || self.reader.place());
        match *self.tally.channel.get_or_insert(channel) {
            first if first == channel => Ok(Next::Row(Some(self.reader.entry.time))),
            first => Err(Fault::File(format!(
                "{}: {name} is on the channels {first} and {channel}; choose one, as with channel = \"{first}\" in the source",
                place()
            ))),
        }
    }

    #[cold]
    fn tell(&mut self, name: &str, wanted: Option<Channel>) {
        let Tally { channel, others, errors, bus_off, dropped, .. } = self.tally;
        if std::mem::replace(&mut self.tally.is_told, true) {
            return;
        }
        if channel.is_none() {
            let bus = wanted.map_or(String::new(), |channel| format!(" on the channel {channel}"));
            self.log
                .note(&self.name, &format!("it has {}, but none of {name}{bus}", counted(others, "frame")));
        }
        let troubles = [(errors, "error frame"), (bus_off, "bus-off event"), (dropped, "lost frame")];
        let troubles =
            troubles.iter().filter(|trouble| trouble.0 > 0).map(|&(count, what)| counted(count, what));
        if let troubles @ [_, ..] = &troubles.collect::<Vec<_>>()[..] {
            self.log.note(&self.name, &format!("the logger has noted {}", troubles.join(", ")));
        }
    }
}

type Wanted = (&'static str, Filter, Option<Channel>);

/// A log, or the recording or other text file that the command line put in its place.
pub enum LogFile<M> {
    Log(Box<Playing>, PhantomData<fn() -> M>),
    Text(Box<TextFile>),
}

impl<M> LogFile<M> {
    fn of(reader: LogReader, name: &str, request: &Request) -> Self {
        let (tally, name, log) = (Tally::default(), name.into(), request.log);
        Self::Log(Box::new(Playing { reader, tally, name, log, has_passed_bad_row: false }), PhantomData)
    }
}

impl<M> State for LogFile<M> {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Log(playing, _) => pass!(tape, false, playing.reader, playing.tally, playing.name),
            Self::Text(text) => pass!(tape, true, **text),
        }
    }
}

impl<M: Message> Format for LogFile<M> {
    fn open(request: Request, input: Input, name: &str) -> Result<Self, String> {
        match LogReader::open(input)? {
            Ok(reader) => Ok(Self::of(reader, name, &request)),
            Err(input) => TextFile::open(request, input, name)
                .map(|text| Self::Text(text.into()))
                .map_err(|why| format!("it is no log of candump, ASC, BLF or MDF, and as CSV: {why}")),
        }
    }

    fn resume(request: Request, input: Input, tape: &mut Tape) -> Self {
        let mut is_text = false;
        is_text.pass(tape);
        if is_text {
            return Self::Text(Box::new(TextFile::resume(request, input, tape)));
        }
        let mut file = Self::of(LogReader::resume(input, tape), "", &request);
        if let Self::Log(playing, _) = &mut file {
            pass!(tape, playing.tally, playing.name);
        }
        file
    }

    fn follow(&mut self, before: &Self) {
        match (self, before) {
            (Self::Log(playing, _), Self::Log(earlier, _)) => playing.tally.channel = earlier.tally.channel,
            (Self::Text(text), Self::Text(earlier)) => text.follow(earlier),
            _ => {}
        }
    }

    fn set_continued(&mut self, is_continued: bool) {
        if let Self::Text(text) = self {
            text.set_continued(is_continued);
        }
    }
}

impl<M: Message> RowReader for LogFile<M> {
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        let playing = match self {
            Self::Log(playing, _) => playing,
            Self::Text(text) => return text.next(row, timeout),
        };
        let next = playing.next((M::NAME, M::FILTER, M::CHANNEL), duration(timeout)).and_then(|next| {
            let LogReader { entry, .. } = &playing.reader;
            if let Next::Row(_) = next {
                *row = decode::<M, T>(&entry.frame).map_err(|needed| {
                    Fault::Row(format!(
                        "{}: {}",
                        playing.reader.place(),
                        too_short(&entry.frame, M::NAME, needed)
                    ))
                })?;
            }
            Ok(next)
        });
        playing.has_passed_bad_row = matches!(next, Err(Fault::Row(_)));
        next.map_err(Fault::message)
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], mut times: TimeLimits) -> usize {
        let playing = match self {
            Self::Log(playing, _) => playing,
            Self::Text(text) => return text.batch(slots, times),
        };
        for (count, slot) in slots.iter_mut().enumerate() {
            let (found, entry) = (playing.seek(M::FILTER, M::CHANNEL), &playing.reader.entry);
            let is_plain = found == Some(Ok(()))
                && playing.tally.channel == Some(entry.channel)
                && times.admits(entry.time);
            let Some(Ok(row)) = is_plain.then(|| decode::<M, T>(&entry.frame)) else { return count };
            *slot = Tuple::new(entry.time, row);
            playing.reader.consume();
        }
        slots.len()
    }

    fn line(&self) -> u64 {
        match self {
            Self::Log(playing, _) => playing.reader.count(),
            Self::Text(text) => text.line(),
        }
    }

    fn is_recording(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_recording())
    }

    fn has_passed_bad_row(&self) -> bool {
        match self {
            Self::Log(playing, _) => playing.has_passed_bad_row,
            Self::Text(text) => text.has_passed_bad_row(),
        }
    }
}
