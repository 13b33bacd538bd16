//! A source: a row with the levels of its lines at the start, and one for each edge.

use std::fs::File;
use std::io::{self, ErrorKind};

use gpiocdev_uapi::v2::{self, LineEdgeEvent, LineEdgeEventKind, LineValues};
use qsc_core::ring::Writer;
use qsc_core::{Span, Tape, Time, pass};
use qsc_formats::message::Unpacked;
use qsc_formats::{Datum, Decode, Encode, Epoch};

use super::edges::{Edge, Edges, Row};
use super::request::{RETRY, Request, os_error};
use super::{Lines, Mode};
use crate::console::{Count, Failure, log};
use crate::link::{Arrival, Decoder, Decoding, LinkStats, LiveSource, MessageReader, Received, Transport};
use crate::plan::{Connector, Medium, Plan};
use crate::run::Run;
use crate::shared::Shared;
use crate::source::from_stand_in;
use crate::stats::{Counter, Status};
use crate::sys;
use crate::task::{Queue, SourceQueues};

/// One more than the kernel ever keeps, so that a read which leaves room has found the end.
const BATCH: usize = 1025;

pub struct Source {
    pub lines: Lines,
    /// The edges that the kernel is asked to keep.
    pub buffer: u32,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    fn item(&self, plan: &Plan, _: &str) -> Option<String> {
        Some(self.lines.item(plan))
    }
}

fn describe(name: &str, short_pulses: u64, link: &LinkStats, status: &mut Status) {
    let (place, lost) = (&link.name, Count(link.dropped.count(), "edge"));
    link.describe_presence(name, status);
    status.counts.push(("short_pulses", short_pulses));
    status.lost = lost.0;
    status.losses.extend((lost.0 > 0).then(|| {
        format!(
            "{place}: {lost} of the source `{name}` lost, since they came faster than the kernel or the plan took \
             them; give a contact `debounce`, or raise `rate`, `burst` or `queue`"
        )
    }));
    status.losses.extend((short_pulses > 0).then(|| {
        format!(
            "{place}: {} of the source `{name}` found the level as it was before, since a pulse was too short; give \
             a contact `debounce`, or count such pulses with edge = \"rising\"",
            Count(short_pulses, "edge")
        )
    }));
}

impl Source {
    /// Watches its lines, unless the command line puts a file in their place.
    pub fn open<T: Decode + Encode>(
        &'static self,
        run: &mut Run,
        index: usize,
        (queues, inbox): (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        if !run.options.is_live(index) {
            return from_stand_in(run, index, queues, output).map(LiveSource::stand_in);
        }
        let (shared, watch, (writer, inbox)) = (run.shared, Watch::open(self, run, index)?, inbox.allocate());
        let (decoding, link) = (Decoding { clock: self.clock, ..Decoding::DEFAULT }, watch.link);
        let reader = Box::new(MessageReader::new(shared, index, decoding, (watch, link), Levels, writer));
        LiveSource::new(
            run,
            index,
            (self.lines.item(shared.plan), reader),
            (link, self.clock),
            (queues, inbox),
            output,
        )
    }
}

/// Reads the message of a [`Row`]: its `levels`, and which are `known`.
struct Levels;

impl Decoder for Levels {
    fn decode<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let &[levels, known] = message.as_chunks().0 else { return };
        let (mut row, [levels, known]) = (T::NULL, [levels, known].map(u64::from_le_bytes));
        for column in (0..u64::BITS - known.leading_zeros()).filter(|column| known >> column & 1 == 1) {
            row.decode(column as usize, &mut Datum::Bool(levels >> column & 1 == 1));
        }
        each(Ok((None, row)));
    }
}

struct Watch {
    source: &'static Source,
    shared: &'static Shared,
    epoch: Epoch,
    link: &'static LinkStats,
    short_pulses: &'static Counter,
    /// `None` while the chip is away.
    request: Option<Request>,
    retry_at: Time,
    /// Whether that is the request of the executable before, and whether the source goes on from a state.
    is_inherited: bool,
    resumes: bool,
    /// By the system's clock: from when on its levels can be known, until their first row is asked for.
    since: Option<Time>,
    edges: Edges,
    events: Vec<u64>,
    /// By the system's clock: up to when all rows are in `edges`, and have been given.
    heard: Time,
    horizon: Time,
}

impl Watch {
    fn open(source: &'static Source, run: &mut Run, index: usize) -> Result<Self, Failure> {
        let (shared, plan) = (run.shared, &run.shared.plan.sources[index]);
        let (chip, name, resumes) = (shared.plan.spell(source.lines.chip), plan.name, run.resumes(plan.key));
        let (request, is_inherited) = match source.lines.open(run, (0, source.buffer)) {
            Ok((request, is_inherited)) => (Some(request), is_inherited),
            Err(why) if resumes => {
                log(&format!(
                    "warning: {chip}: {why}; the run goes on, and the source `{name}` waits for it"
                ));
                (None, false)
            }
            Err(why) => {
                return Err(Failure::Io(format!("cannot read {chip} for the source `{name}`: {why}")));
            }
        };
        let short_pulses = &*Box::leak(Box::<Counter>::default());
        let describe = move |link: &_, status: &mut _| describe(name, short_pulses.count(), link, status);
        let link = LinkStats::of_source(run, index, (chip, "device_overrun"), Box::new(describe));
        link.note_presence(request.is_some());
        Ok(Self {
            source,
            shared,
            epoch: plan.epoch,
            link,
            short_pulses,
            request,
            retry_at: Time::MIN,
            is_inherited,
            resumes,
            since: Some(if is_inherited { Time(0) } else { sys::system_time() }),
            edges: Edges::new(source.lines.mask(|line| line.mode == Mode::Both)),
            events: vec![0; BATCH * LineEdgeEvent::u64_size()],
            heard: Time(0),
            horizon: Time(0),
        })
    }

    /// Takes what the kernel has queued. Returns by when that was all.
    fn read(&mut self, Request { file, offsets }: &Request) -> io::Result<Time> {
        loop {
            let began = sys::system_time();
            let length = match v2::read_event(file, &mut self.events).map_err(os_error) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                length => length?,
            };
            for event in self.events[..length].chunks_exact(LineEdgeEvent::u64_size()) {
                let event = LineEdgeEvent::from_slice(event).map_err(os_error)?;
                let line = offsets
                    .iter()
                    .position(|&offset| offset == event.offset)
                    .ok_or(ErrorKind::InvalidData)?;
                self.edges.add(Edge {
                    time: Time(event.timestamp_ns as i64),
                    number: event.seqno,
                    line: 1 << line,
                    level: event.kind == LineEdgeEventKind::RisingEdge as u32,
                });
            }
            if length < self.events.len() {
                return Ok(began);
            }
        }
    }

    fn make_rows(&mut self, request: &Request) -> io::Result<()> {
        let mut now = self.read(request)?;
        while self.edges.release(now) {
            let mut values = LineValues { bits: 0, mask: self.source.lines.mask(|_| true) };
            v2::get_line_values(&request.file, &mut values).map_err(os_error)?;
            now = self.read(request)?;
            self.edges.align(values.bits, now);
        }
        self.heard = self.edges.horizon(now);
        Ok(())
    }

    fn work(&mut self) {
        let shared = self.shared;
        if self.request.is_none() && sys::now() >= self.retry_at {
            self.request = self.source.lines.request(shared.plan, (0, self.source.buffer), || {}).ok();
            (self.retry_at, self.since) = (sys::now() + RETRY, Some(sys::system_time()));
            self.link.note_presence(self.request.is_some());
        }
        let age = shared.origin(self.epoch) + shared.elapsed() - shared.joined_at(self.epoch);
        let Some(request) = self.request.take_if(|_| age >= Span::ZERO) else {
            self.heard = if self.request.is_none() { sys::system_time() } else { self.heard };
            return;
        };
        if let Some(since) = self.since.take() {
            self.edges.begin(since.max(sys::system_time() - age));
        }
        let is_there = self.make_rows(&request).is_ok();
        let [lost, short] = [&mut self.edges.lost, &mut self.edges.short_pulses].map(std::mem::take);
        // What comes after the end of the run is no loss.
        if !shared.is_draining() {
            self.link.dropped.add(lost, shared.elapsed().0);
            self.short_pulses.add(short, shared.elapsed().0);
        }
        if is_there {
            self.request = Some(request);
        } else {
            self.edges.renew();
            self.retry_at = sys::now() + RETRY;
            self.link.note_presence(false);
        }
    }
}

impl Transport for Watch {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        Ok(match self.edges.rows.pop_front() {
            Some(Some(Row { time, levels, known })) => {
                buffer[..16].copy_from_slice([levels, known].map(u64::to_le_bytes).as_flattened());
                Received::Frame(16, Arrival::At(time))
            }
            Some(None) => Received::Gap,
            None => {
                self.horizon = self.heard;
                Received::Nothing
            }
        })
    }

    fn file(&self) -> Option<&File> {
        self.request.as_ref().map(|request| &request.file)
    }

    /// It is here that the kernel is read, so that each row is older than the reader's next turn.
    fn wait(&mut self, timeout: Span) {
        sys::wait_to_read(self.file(), timeout);
        self.work();
    }

    fn horizon(&self) -> Option<Time> {
        Some(self.horizon)
    }

    fn pass(&mut self, tape: &mut Tape) {
        let mut offsets = self.request.as_ref().map_or(Vec::new(), |request| request.offsets.clone());
        let mut since = self.since;
        pass!(tape, offsets, since, self.edges);
        self.short_pulses.pass(tape);
        if !tape.is_loading() {
            return;
        }
        match self.request.as_mut().filter(|_| self.is_inherited) {
            Some(request) => {
                request.offsets = offsets;
                self.since = if self.resumes { since } else { self.since };
            }
            // A replacement that has failed has let the lines go.
            None if !offsets.is_empty() => {
                self.edges.renew();
                self.link.outages.add((self.resumes && self.request.is_some()).into(), 0);
            }
            None => {}
        }
        if !self.resumes {
            self.edges.rows.clear();
        }
    }
}
