//! Reads the events of a log of any kind, which it tells by their content.

use std::time::Duration;

use qsc_core::{State, Tape, Time, pass};

use super::asc::{self, Asc};
use super::blf::{self, Blf};
use super::candump;
use super::frame::{Channel, Filter, Frame};
#[cfg(feature = "mdf")]
use super::mdf::Mdf;
use crate::csv::record;
use crate::{Fault, Input, quoted};

/// A text is no log unless one of its first so many lines shows it.
const TELLING_LINES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A data frame.
    Frame,
    Error,
    BusOff,
    /// The logger has lost so many frames.
    Dropped(u32),
    /// A heading, a remote frame, or an event of another bus.
    Other,
}

impl Event {
    /// What an error frame of SocketCAN says.
    pub fn of_error(frame: &Frame) -> Self {
        const CONTROLLER: u32 = 0x04;
        const BUS_OFF: u32 = 0x40;
        const RECEIVE_OVERFLOW: u8 = 0x01;
        if frame.id & BUS_OFF != 0 {
            Self::BusOff
        } else if frame.id & CONTROLLER != 0 && frame.length > 1 && frame.data[1] & RECEIVE_OVERFLOW != 0 {
            Self::Dropped(1)
        } else {
            Self::Error
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub time: Time,
    pub channel: Channel,
    pub frame: Frame,
}

impl Entry {
    pub(super) fn new() -> Self {
        Self { time: Time(0), channel: Channel::default(), frame: Frame::new(0, 0) }
    }
}

enum Syntax {
    Candump,
    /// As of the lines that are read, and with the one that `peek` has seen.
    Asc(Asc, Asc),
    Blf(Blf),
    #[cfg(feature = "mdf")]
    Mdf(Box<Mdf>),
}

pub struct LogReader {
    input: Input,
    syntax: Syntax,
    /// That of the latest frame.
    pub entry: Entry,
    /// The lines or the objects that have been read.
    count: u64,
    /// The bytes of the one that `peek` has seen.
    peeked: usize,
}

impl LogReader {
    fn new(input: Input, syntax: Syntax) -> Self {
        Self { input, syntax, entry: Entry::new(), count: 0, peeked: 0 }
    }

    /// Gives `input` back, with nothing read, if it is no log. What stands above a log, such as a command, is passed.
    pub fn open(mut input: Input) -> Result<Result<Self, Input>, String> {
        if input.await_bytes(blf::SIGNATURE.len())? && input.bytes().starts_with(blf::SIGNATURE) {
            let blf = Blf::open(&mut input)?;
            return Ok(Ok(Self::new(input, Syntax::Blf(blf))));
        }
        if (input.bytes().starts_with(b"MDF ") || input.bytes().starts_with(b"UnFi"))
            && input.await_bytes(8)?
            && matches!(&input.bytes()[..8], b"MDF     " | b"UnFinMF ")
        {
            #[cfg(feature = "mdf")]
            return Mdf::open(&input).map(|mdf| Ok(Self::new(input, Syntax::Mdf(mdf.into()))));
            #[cfg(not(feature = "mdf"))]
            return Err("it is an MDF file; give the source `mdf = true`, and build again".into());
        }
        input.detect_encoding()?;
        let mut offset = 0;
        for count in 0..TELLING_LINES as u64 {
            let Some((line, next)) = input.await_line(offset)? else { break };
            let syntax = match line.trim_ascii() {
                _ if candump::is_typical(line) => Syntax::Candump,
                _ if asc::is_typical(line) => Syntax::Asc(Asc::NEW, Asc::NEW),
                // A pipe of rows is not kept waiting.
                [b'0'..=b'9' | b'{', ..] if count > 0 => break,
                _ => {
                    offset = next;
                    continue;
                }
            };
            input.consume(offset);
            return Ok(Ok(Self { count, ..Self::new(input, syntax) }));
        }
        Ok(if input.bytes().trim_ascii().is_empty() {
            Ok(Self::new(input, Syntax::Candump))
        } else {
            Err(input)
        })
    }

    /// Goes on where another has saved its state.
    pub fn resume(input: Input, tape: &mut Tape) -> Self {
        let mut reader = Self::new(input, Syntax::Candump);
        reader.pass(tape);
        reader
    }

    /// The number of the latest line or object, from 1.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The same for a message.
    pub fn place(&self) -> String {
        let noun = match self.syntax {
            Syntax::Candump | Syntax::Asc(..) => "line",
            Syntax::Blf(_) => "object",
            #[cfg(feature = "mdf")]
            Syntax::Mdf(_) => "frame",
        };
        format!("{noun} {}", self.count)
    }

    /// The next event, if it is at hand. It stays the next until it is consumed. Of a frame that is not
    /// `wanted`, the entry may have only the identifier.
    #[inline(always)]
    pub fn peek(&mut self, wanted: Filter) -> Option<Result<Event, &'static str>> {
        let event;
        (event, self.peeked) = match &mut self.syntax {
            Syntax::Blf(blf) => blf.peek(&mut self.entry)?,
            #[cfg(feature = "mdf")]
            Syntax::Mdf(mdf) => (mdf.peek(&mut self.entry)?, 0),
            text => {
                let (bytes, exhausted) = (self.input.bytes(), self.input.exhausted);
                let (length, ending) = match memchr::memchr2(b'\n', b'\r', bytes) {
                    Some(length) if bytes[length] == b'\n' => (length, 1),
                    Some(length) if bytes[length..].starts_with(b"\r\n") => (length, 2),
                    Some(length) if exhausted || length + 1 < bytes.len() => (length, 1),
                    None if exhausted && !bytes.is_empty() => (bytes.len(), 0),
                    _ => return None,
                };
                let event = match text {
                    Syntax::Asc(read, seen) => {
                        *seen = *read;
                        match seen.is_unwanted(&bytes[..length], wanted, &mut self.entry) {
                            true => Ok(Event::Frame),
                            false => seen.parse(&bytes[..length], &mut self.entry),
                        }
                    }
                    _ if candump::is_unwanted(&bytes[..length], wanted, &mut self.entry) => Ok(Event::Frame),
                    _ => candump::parse(&bytes[..length], &mut self.entry),
                };
                (event, length + ending)
            }
        };
        Some(event)
    }

    #[inline(always)]
    pub fn consume(&mut self) {
        self.count += 1;
        match &mut self.syntax {
            Syntax::Blf(blf) => return blf.consume(self.peeked),
            #[cfg(feature = "mdf")]
            Syntax::Mdf(mdf) => return mdf.consume(),
            Syntax::Asc(read, seen) => *read = *seen,
            Syntax::Candump => {}
        }
        self.input.consume(self.peeked);
    }

    /// Consumes what `peek` could not read for this reason.
    #[cold]
    pub fn refuse(&mut self, why: &str) -> Fault {
        let line = match self.syntax {
            Syntax::Candump | Syntax::Asc(..) => {
                format!(" ({})", quoted(&record::decode(self.input.bytes()[..self.peeked].trim_ascii())))
            }
            _ => String::new(),
        };
        self.consume();
        Fault::Row(format!("{}{line}: {why}", self.place()))
    }

    /// For when `peek` has nothing. Returns whether more has come within `timeout`, and `None` at the end.
    pub fn refill(&mut self, timeout: Duration) -> Result<Option<bool>, Fault> {
        #[cfg(feature = "mdf")]
        if let Syntax::Mdf(mdf) = &mut self.syntax {
            return Ok(mdf.refill(&self.input, self.count)?.then_some(true));
        }
        if let Syntax::Blf(blf) = &mut self.syntax {
            if blf.refill(&mut self.input) {
                return Ok(Some(true));
            } else if let Some(end) = blf.end() {
                return end
                    .map(|()| None)
                    .map_err(|why| Fault::Row(format!("after {}: {why}", self.place())));
            }
        } else if self.input.exhausted {
            return Ok(None);
        } else if self.input.bytes().len() > record::LONGEST {
            return Err(Fault::File(format!("line {}: {}", self.count + 1, record::TOO_LONG)));
        }
        self.input.fill(timeout).map(Some).map_err(Fault::File)
    }

    /// The next event of a file, however long that takes.
    pub fn read(&mut self) -> Result<Option<Event>, Fault> {
        loop {
            match self.peek(Filter::ALL) {
                Some(Ok(event)) => {
                    self.consume();
                    return Ok(Some(event));
                }
                Some(Err(why)) => return Err(self.refuse(why)),
                None if self.refill(Duration::MAX)?.is_none() => return Ok(None),
                None => {}
            }
        }
    }
}

impl State for LogReader {
    fn pass(&mut self, tape: &mut Tape) {
        let mut kind = match self.syntax {
            Syntax::Candump => 0,
            Syntax::Asc(..) => 1,
            Syntax::Blf(_) => 2,
            #[cfg(feature = "mdf")]
            Syntax::Mdf(_) => 3,
        };
        tape.choice(&mut kind, if cfg!(feature = "mdf") { &[0, 1, 2, 3] } else { &[0, 1, 2] });
        match kind {
            1 if tape.is_loading() => self.syntax = Syntax::Asc(Asc::NEW, Asc::NEW),
            2 if tape.is_loading() => self.syntax = Syntax::Blf(Blf::default()),
            #[cfg(feature = "mdf")]
            3 if tape.is_loading() => self.syntax = Syntax::Mdf(Box::default()),
            _ => {}
        }
        match &mut self.syntax {
            Syntax::Candump => {}
            Syntax::Asc(read, _) => read.pass(tape),
            Syntax::Blf(blf) => blf.pass(tape),
            #[cfg(feature = "mdf")]
            Syntax::Mdf(_) => {}
        }
        self.input.take_back_line_feed();
        pass!(tape, self.input, self.count);
    }
}
