//! A source: the requests of each poll, and the row of their answers.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Mutex;

use qsc_core::ring::Writer;
use qsc_core::{Grid, Span, Tape, Time, pass};
use qsc_formats::message::Unpacked;
use qsc_formats::modbus::{LONGEST, Subject};
use qsc_formats::{Datum, Decode, Encode, Field, FieldReader, FieldType};

use super::bus::{Bus, Job};
use super::report::{Failure, UnitStats};
use super::{Column, Read, Source};
use crate::console::{self, Count, log};
use crate::link::{Arrival, Decoder, LinkStats, LiveSource, Received, Transport};
use crate::plan::Connector;
use crate::run::Run;
use crate::shared::Shared;
use crate::stats::Status;
use crate::sys::{self, locked};
use crate::task::{Queue, SourceQueues};

/// The most polls that wait for the source's thread.
const BACKLOG: usize = 64;
/// In the image of a poll, each register or bit has a byte that is 1 if it was read, and then its own two.
const CELL: usize = 3;

fn describe(name: &str, stats: &UnitStats, link: &LinkStats, status: &mut Status) {
    stats.describe(name, "timeouts", status);
    status.counts.push(("missed", stats.missed.count()));
    crate::wire::describe(link, "nothing was polled meanwhile", status);
    if let missed @ 1.. = stats.missed.count() {
        let polls = Count(missed, "poll");
        status.warnings.push(format!(
            "{}: {polls} of `{name}` left out, since the link was busy; if that is usual, lower `rate`",
            link.name
        ));
    }
}

impl Source {
    pub fn open<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, console::Failure> {
        let (shared, name) = (run.shared, run.shared.plan.sources[index].name);
        self.decoding.open_with(
            run,
            index,
            queues,
            output,
            |_, _| Columns(self.columns),
            |run, spare| {
                let bus = Bus::open(run, &self.unit, &format!("the source `{name}`"), spare)?;
                let stats = UnitStats::new(self.unit.id);
                let describe = Box::new(move |link: &_, status: &mut _| describe(name, stats, link, status));
                let link =
                    LinkStats::of_source(run, index, (bus.wire.name.clone(), "device_overrun"), describe);
                stats.link.get_or_init(|| link);
                Ok((Poller::new(self, (shared, index), bus, stats), link))
            },
        )
    }
}

/// Reads the image of a poll.
pub(super) struct Columns(pub &'static [Column]);

/// A value of the registers, for a column of any type.
struct Converted<'a>(Datum<'a>);

impl FieldReader for Converted<'_> {
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::of(match (F::TYPE, self.0) {
            (FieldType::F32 | FieldType::F64, Datum::Integer(whole)) => Datum::Float(whole as f64),
            (FieldType::Bool, Datum::Integer(whole)) => Datum::Bool(whole != 0),
            (_, datum) => datum,
        });
    }
}

impl Decoder for Columns {
    fn decode<T: Decode>(&mut self, image: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let (mut row, mut bytes, cells) = (T::NULL, [0; LONGEST], image.as_chunks::<CELL>().0);
        for (index, Column { place, raw, order }) in self.0.iter().enumerate() {
            let cells = cells.get(*place..place + usize::from(raw.registers()));
            if let Some(cells) = cells.filter(|cells| cells.iter().all(|cell| cell[0] == 1)) {
                bytes.chunks_mut(2).zip(cells).for_each(|(bytes, cell)| bytes.copy_from_slice(&cell[1..]));
                row.decode(index, &mut Converted(raw.decode(*order, &mut bytes[..2 * cells.len()])));
            }
        }
        each(Ok((None, row)));
    }
}

struct Poll {
    shared: &'static Shared,
    stats: &'static UnitStats,
    reads: &'static [Read],
    /// Its instants, from the start of the run.
    grid: Grid,
    /// The instant of the poll that is under way, or else of the next, on the monotonic clock.
    instant: Time,
    /// The requests that are left of it: each a read, and one of its parts unless it is whole.
    left: VecDeque<(usize, Option<usize>)>,
    image: Vec<u8>,
    /// Of each read, whether the unit has refused it whole.
    is_split: Vec<bool>,
    /// The request that was left unanswered. It is the next, so that a late answer is at least one to the same request.
    unanswered: Option<(usize, Option<usize>)>,
    /// The images of the polls that have ended, with when they did. An empty one is a gap.
    ended: VecDeque<(Time, Vec<u8>)>,
    is_in_gap: bool,
}

impl Poll {
    fn grid(&self) -> Grid {
        self.grid.from(self.shared.zero())
    }

    fn after(&self, time: Time) -> Time {
        self.grid().ticks(self.grid().index_from(time.next())).time()
    }

    fn steps(&self, read: usize) -> Vec<(usize, Option<usize>)> {
        match self.is_split[read] {
            true => (0..self.reads[read].parts.len()).map(|part| (read, Some(part))).collect(),
            false => vec![(read, None)],
        }
    }

    /// The first register or bit of a request, and how many it reads.
    fn span(&self, (read, part): (usize, Option<usize>)) -> (u16, u16) {
        let read = &self.reads[read];
        part.map_or((read.first, read.count), |part| read.parts[part])
    }

    /// An instant that has passed by the time of the next is left out.
    fn begin(&mut self, now: Time) {
        let (grid, latest) = (self.grid(), self.grid().index_from(now.next()) - 1);
        let missed = latest - grid.index_from(self.instant);
        self.stats.missed.add(if self.is_in_gap { 0 } else { missed.max(0) as u64 }, 0);
        self.instant = grid.ticks(latest).time();
        self.image = vec![0; CELL * self.reads.iter().map(|read| usize::from(read.count)).sum::<usize>()];
        self.left = (0..self.reads.len()).flat_map(|read| self.steps(read)).collect();
        let unanswered = self.unanswered.take();
        self.left.rotate_left(self.left.iter().position(|&step| Some(step) == unanswered).unwrap_or(0));
    }

    fn store(&mut self, step: (usize, Option<usize>), data: &[u8]) {
        let (read, (first, count)) = (&self.reads[step.0], self.span(step));
        let before: usize = self.reads[..step.0].iter().map(|read| usize::from(read.count)).sum();
        let cells = &mut self.image.as_chunks_mut::<CELL>().0[before + usize::from(first - read.first)..];
        for (index, cell) in cells[..count.into()].iter_mut().enumerate() {
            *cell = match read.table.has_bits() {
                true => [1, 0, data[index / 8] >> (index % 8) & 1],
                false => [1, data[2 * index], data[2 * index + 1]],
            };
        }
    }

    /// A poll that has read nothing is a gap.
    fn end(&mut self, now: Time) {
        let image = std::mem::take(&mut self.image);
        let is_gap = image.iter().all(|&byte| byte == 0);
        if !std::mem::replace(&mut self.is_in_gap, is_gap) || !is_gap {
            self.ended.push_back((now, if is_gap { Vec::new() } else { image }));
        }
    }
}

impl Job for Poll {
    fn due(&mut self) -> Option<(Time, Time)> {
        if self.instant == Time::MIN {
            self.instant = self.after(self.shared.zero() + self.shared.resumed.unwrap_or_default() - Span(1));
        }
        (self.ended.len() < BACKLOG).then(|| (self.instant, self.after(self.instant)))
    }

    fn request(&mut self, now: Time) -> Option<Vec<u8>> {
        if self.left.is_empty() {
            self.begin(now);
        }
        let (step, (first, count)) = (self.left[0], self.span(self.left[0]));
        Some(self.reads[step.0].table.read(first, count).into())
    }

    fn take(&mut self, outcome: Result<&[u8], Failure>, now: Time) -> bool {
        let Some(step @ (read, part)) = self.left.pop_front() else { return true };
        match outcome {
            Ok(data) => self.store(step, data),
            Err(Failure::Exception(2 | 3)) if part.is_none() && !self.reads[read].parts.is_empty() => {
                let Read { table, first, count, .. } = self.reads[read];
                log(&format!(
                    "note: {}: unit {} refuses {}, so only those that have a column are read",
                    self.stats.link().name,
                    self.stats.unit,
                    Subject(&table.read(first, count))
                ));
                self.is_split[read] = true;
                self.left.extend(self.steps(read));
                return false;
            }
            Err(failure) if failure.is_absence() => {
                self.unanswered = Some(step);
                self.image.clear();
                self.left.clear();
            }
            Err(_) => {}
        }
        if self.left.is_empty() {
            self.end(now);
            self.instant = self.after(self.instant);
        }
        true
    }

    fn interrupt(&mut self, now: Time) {
        self.image.clear();
        self.left.clear();
        self.end(now);
    }

    fn restart(&mut self) {}
}

pub(super) struct Poller {
    bus: &'static Bus,
    poll: &'static Mutex<Poll>,
    /// When the bus has more to do.
    next: Time,
}

impl Poller {
    pub fn new(
        source: &Source,
        (shared, index): (&'static Shared, usize),
        bus: &'static Bus,
        stats: &'static UnitStats,
    ) -> Self {
        let plan = &shared.plan.sources[index];
        let poll = &*Box::leak(Box::new(Mutex::new(Poll {
            shared,
            stats,
            reads: source.reads,
            grid: plan.grid,
            instant: Time::MIN,
            left: VecDeque::new(),
            image: Vec::new(),
            is_split: vec![false; source.reads.len()],
            unanswered: None,
            ended: VecDeque::new(),
            is_in_gap: bus.wire.current().is_none(),
        })));
        bus.join(source.item(shared.plan, plan.name).unwrap_or_default(), source.unit, stats, poll);
        Self { bus, poll, next: Time::MIN }
    }
}

impl Transport for Poller {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        self.next = self.bus.drive(true).0;
        Ok(match locked(self.poll).ended.pop_front() {
            None => Received::Nothing,
            Some((_, image)) if image.is_empty() => Received::Gap,
            Some((time, image)) => {
                buffer[..image.len()].copy_from_slice(&image);
                Received::Frame(image.len(), Arrival::Ago(sys::now() - time))
            }
        })
    }

    fn file(&self) -> Option<&File> {
        self.bus.wire.file()
    }

    fn wait(&mut self, timeout: Span) {
        self.bus.wait(self.next, timeout);
    }

    fn pass(&mut self, tape: &mut Tape) {
        if tape.direction == qsc_core::Direction::Fresh {
            return;
        }
        self.bus.pass(tape);
        let poll = &mut *locked(self.poll);
        pass!(
            tape,
            poll.instant,
            poll.left,
            poll.image,
            poll.is_split,
            poll.unanswered,
            poll.ended,
            poll.is_in_gap
        );
        poll.stats.pass(tape);
    }
}
