//! A source on a wire. Each line or record is a message.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ring::Writer;
use qsc_core::{Direction, Span, Tape, Time, pass};
use qsc_formats::message::Unpack;
use qsc_formats::{Decode, Encode};

use super::lines::{Line, Lines};
use super::{Endpoint, Use, Wire};
use crate::console::{Count, Failure};
use crate::link::{Arrival, Decoding, LinkStats, LiveSource, Received, Transport, socket_item};
use crate::plan::{Connector, Medium, Plan};
use crate::run::Run;
use crate::stats::Status;
use crate::sys;
use crate::task::{Queue, SourceQueues};

/// A converter that joins its serial line within a line of text passes the rest of that on sooner.
const PAUSE: Span = Span(100_000_000);

/// Where its messages begin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    /// After each end of a line.
    Lines,
    /// Also at the start of a connection that is silent at first.
    LinesAfterPause,
    /// Also at the start of each connection.
    WholeLines,
    /// There, and after each so many bytes.
    Records(usize),
}

pub struct Source {
    pub endpoint: &'static dyn Endpoint,
    pub framing: Framing,
    pub decoding: Decoding,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        Some(socket_item(true, name, &self.endpoint.name(plan).ok()?, "wire"))
    }
}

fn describe(link: &LinkStats, status: &mut Status) {
    let (place, overruns) = (&link.name, link.dropped.count());
    link.count_messages(status);
    status.counts.extend([("preamble", link.preamble.count()), ("overruns", overruns)]);
    super::describe(link, "what the device sent meanwhile is missing", status);
    if overruns > 0 {
        let overruns = Count(overruns, "overrun");
        status
            .losses
            .push(format!("{place}: lines were lost in {overruns} of the port; to keep them, lower `baud`"));
    }
}

impl Source {
    /// Reads messages in the format `F`.
    pub fn open<F: Unpack, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        self.decoding.open::<F, _, T>(run, index, queues, output, |run, spare| {
            let whom = format!("the source `{}`", run.shared.plan.sources[index].name);
            let wire = Wire::open(run, self.endpoint, (Use { reads: true, writes: false }, &whom), spare)?;
            let link =
                LinkStats::of_source(run, index, (wire.name.clone(), "device_overrun"), Box::new(describe));
            Ok((Receiver::new(wire, link, self.framing), link))
        })
    }
}

pub(super) struct Receiver {
    wire: &'static Wire,
    link: &'static LinkStats,
    framing: Framing,
    /// The connection that its bytes are from.
    connection: Option<u64>,
    /// The driver's count, as far as it is in `link`.
    overruns: Option<u32>,
    lines: Lines,
    /// Whether records are known to begin where the bytes do.
    is_in_step: bool,
    /// If nothing has come on its connection by then, its first line is whole.
    pause_ends: Time,
}

impl Receiver {
    pub fn new(wire: &'static Wire, link: &'static LinkStats, framing: Framing) -> Self {
        wire.serve(link);
        let lines = Lines::new(false);
        let mut receiver = Self {
            wire,
            link,
            framing,
            connection: None,
            overruns: None,
            lines,
            is_in_step: true,
            pause_ends: Time::NEVER,
        };
        receiver.begin(wire.current(), !wire.goes_on);
        receiver
    }

    /// For a `connection` that `is_new`, or that another executable has read from.
    fn begin(&mut self, connection: Option<u64>, is_new: bool) {
        let has_lines = !matches!(self.framing, Framing::Records(_));
        // A device that starts may first say what it is.
        self.link.is_in_preamble.store(has_lines, Relaxed);
        self.overruns = self.wire.file().and_then(|file| self.wire.endpoint.overruns(file));
        self.lines = Lines::new(is_new && self.framing == Framing::WholeLines);
        (self.connection, self.is_in_step) = (connection, is_new || has_lines);
        self.pause_ends =
            if self.framing == Framing::LinesAfterPause { sys::now() + PAUSE } else { Time::NEVER };
    }

    fn read(&mut self, buffer: &mut [u8]) -> Received {
        let connection = self.wire.connection();
        if connection != self.connection {
            if self.lines.is_within_line() {
                self.link.skip_preamble("it had not ended when the link went away");
            }
            let was_up = self.connection.is_some();
            self.begin(connection, true);
            return if was_up { Received::Gap } else { Received::More };
        }
        let Some(connection) = connection else { return Received::Nothing };
        if !self.is_in_step {
            self.wire.close(connection, "it is in the middle of records that this plan reads otherwise");
        }
        let has_paused = self.pause_ends != Time::NEVER && sys::now() >= self.pause_ends;
        let length = self.wire.read(connection, &mut buffer[..4096]);
        if length == 0 {
            if has_paused {
                self.lines.note_pause();
            }
            return if self.wire.current() == self.connection { Received::Nothing } else { Received::More };
        }
        self.lines.push(&buffer[..length]);
        self.pause_ends = Time::NEVER;
        // Nothing shows where characters are missing, so no line that is under way can be trusted.
        if let overruns @ Some(_) = self.wire.file().and_then(|file| self.wire.endpoint.overruns(file))
            && std::mem::replace(&mut self.overruns, overruns) != overruns
        {
            while self.wire.read(connection, buffer) > 0 {}
            self.link.dropped.add(1, 0);
            self.lines = Lines::new(false);
            return Received::Gap;
        }
        Received::More
    }
}

impl Transport for Receiver {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        let next = match self.framing {
            Framing::Records(length) => self.lines.pop_record(length),
            Framing::Lines | Framing::LinesAfterPause | Framing::WholeLines => self.lines.pop(),
        };
        match next {
            Some(Line::Whole(line)) => {
                buffer[..line.len()].copy_from_slice(&line);
                return Ok(Received::Frame(line.len(), Arrival::Ago(Span::ZERO)));
            }
            Some(Line::Malformed(why)) if !self.link.is_in_preamble.load(Relaxed) => self.link.skip(why.into()),
            Some(Line::Malformed(why)) => self.link.skip_preamble(why),
            Some(Line::Partial) => self.link.skip_preamble(
                "its beginning may be missing; if the device always begins with a whole line, write first_line = \"keep\"",
            ),
            None => return Ok(self.read(buffer)),
        }
        Ok(Received::More)
    }

    fn file(&self) -> Option<&File> {
        self.wire.file()
    }

    fn pass(&mut self, tape: &mut Tape) {
        let record = if let Framing::Records(length) = self.framing { length } else { 0 };
        let here = (self.wire.identity(), record);
        let (mut saved, mut is_in_preamble) = (here, self.link.is_in_preamble.load(Relaxed));
        let mut was_up = self.connection.is_some();
        if tape.direction == Direction::Save && self.connection != self.wire.current() {
            saved.0 = 0;
        }
        pass!(tape, saved, was_up, is_in_preamble, self.lines);
        if tape.direction != Direction::Load {
            return;
        } else if self.wire.goes_on && saved == here {
            self.link.is_in_preamble.store(is_in_preamble, Relaxed);
            self.is_in_step = true;
        } else {
            self.begin(self.connection, !self.wire.goes_on);
        }
        // The gap of an outage that it had yet to notice is still due.
        self.connection = if was_up && saved.0 == 0 { Some(u64::MAX) } else { self.connection };
    }
}
