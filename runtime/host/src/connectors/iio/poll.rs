//! Polls a device. A read can take longer than the plan waits for its reader, so it has a thread of its own.

use std::fs::File;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use qsc_core::{Grid, Span, Tape, Time, pass};
use qsc_drivers::iio::{Channel, Device};

use super::{Finder, ITEM, RETRY, Source, encode};
use crate::console::{Count, Failure};
use crate::link::{Arrival, LinkStats, Received, Transport};
use crate::run::Run;
use crate::shared::Shared;
use crate::stats::{Counter, Status};
use crate::sys;
use crate::task::{io_stack, spawn};

#[derive(Default)]
struct Counts {
    /// Reads of one channel.
    failed: Counter,
    missed: Counter,
}

fn describe(name: &str, counts: &Counts, link: &LinkStats, status: &mut Status) {
    let (place, failed, missed) =
        (&link.name, Count(counts.failed.count(), "read"), Count(counts.missed.count(), "poll"));
    link.describe_presence(name, status);
    status.counts.extend([("failed", failed.0), ("missed", missed.0)]);
    let why = link.last_error.get().unwrap_or_default();
    status.warnings.extend(
        (failed.0 > 0).then(|| format!("{place}: {failed} of `{name}` failed; the latest error: {why}")),
    );
    status.warnings.extend((missed.0 > 0).then(|| {
        format!("{place}: {missed} of `{name}` left out, since the one before had not ended, or the run stood still; if that is usual, lower `rate`")
    }));
    if link.messages.count() == 0 && failed.0 > 0 {
        status.unreached = Some(format!("it never gave a value: {why}"));
    }
}

/// What the polling thread has.
struct Sensor {
    source: &'static Source,
    finder: Finder,
    /// `None` while the device is away.
    open: Option<(Device, Vec<Channel>)>,
    retry_at: Time,
}

/// The outcome for each channel, or why the device is away.
type Answer = Result<Vec<Result<f64, String>>, String>;
/// Each with when its poll has ended.
type Answers = Receiver<(Time, Answer)>;

impl Sensor {
    fn connect(&mut self) -> Result<(), String> {
        self.retry_at = sys::now() + RETRY;
        let device = self.finder.find()?;
        self.open = Some((device.clone(), device.start_polling(&self.source.request)?));
        Ok(())
    }

    fn poll(&mut self) -> Answer {
        // A device that has come back between two polls has forgotten its attributes.
        if self.open.take_if(|(device, _)| !device.is_there()).is_some() {
            return Err("it has gone".into());
        } else if self.open.is_none() && sys::now() >= self.retry_at {
            self.connect()?;
        }
        let (device, channels) = self.open.as_ref().ok_or("it has gone")?;
        let read =
            |channel: &Channel| channel.read(device).map_err(|error| format!("`{}`: {error}", channel.name));
        Ok(channels.iter().map(read).collect())
    }
}

pub struct Poller {
    shared: &'static Shared,
    link: &'static LinkStats,
    counts: &'static Counts,
    /// Until its thread has it. That is started by the reader's, whose priority and CPUs it takes.
    sensor: Option<Sensor>,
    thread: Option<(Sender<()>, Answers)>,
    failure: Option<String>,
    /// Its instants, from the start of the run.
    grid: Grid,
    /// The number of the instant whose poll is under way, or else of the next.
    instant: Option<i64>,
    is_polling: bool,
    /// The values of a poll, with when it ended on the monotonic clock. One without values is a gap.
    ended: Option<(Time, Vec<f64>)>,
    is_in_gap: bool,
}

impl Poller {
    pub(super) fn open(
        source: &'static Source,
        finder: Finder,
        (run, index): (&mut Run, usize),
    ) -> Result<(Self, &'static LinkStats), Failure> {
        let (shared, plan, counts) =
            (run.shared, &run.shared.plan.sources[index], &*Box::leak(Box::<Counts>::default()));
        let describe = Box::new(|link: &_, status: &mut _| describe(plan.name, counts, link, status));
        let link = LinkStats::of_source(run, index, (finder.alias.clone(), "device_overrun"), describe);
        let mut sensor = Sensor { source, finder, open: None, retry_at: Time::MIN };
        run.close_unused(ITEM);
        match sensor.connect() {
            Err(why) if !run.resumes(plan.key) => return Err(sensor.finder.failure(plan.name, &why)),
            connected => link.note_presence(connected.is_ok()),
        }
        let (thread, failure, instant, is_polling, ended, is_in_gap) = Default::default();
        let (sensor, grid) = (Some(sensor), plan.grid);
        Ok((
            Self {
                shared,
                link,
                counts,
                sensor,
                thread,
                failure,
                grid,
                instant,
                is_polling,
                ended,
                is_in_gap,
            },
            link,
        ))
    }

    fn start(&mut self, mut sensor: Sensor) -> Result<(), Failure> {
        let ((ask, asked), (answer, answered)) = (channel(), channel());
        self.thread = Some((ask, answered));
        let poll = move |()| {
            let values = sensor.poll();
            _ = answer.send((sys::now(), values));
        };
        spawn("poll", io_stack(self.shared.plan), move || asked.into_iter().for_each(poll)).map(drop)
    }

    /// A channel that has failed is NULL, and a poll that has read nothing is a gap.
    fn end(&mut self, time: Time, answer: Answer) {
        self.link.note_presence(answer.is_ok());
        let fail = |why| {
            self.counts.failed.add(1, 0);
            self.link.last_error.set(why);
            f64::NAN
        };
        let values: Vec<f64> = answer.into_iter().flatten().map(|value| value.unwrap_or_else(fail)).collect();
        let is_gap = values.iter().all(|value| value.is_nan());
        if !std::mem::replace(&mut self.is_in_gap, is_gap) || !is_gap {
            self.ended = Some((time, if is_gap { Vec::new() } else { values }));
        }
        (self.instant, self.is_polling) = (self.instant.map(|instant| instant + 1), false);
    }
}

impl Transport for Poller {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        self.failure.take().map_or(Ok(()), Err)?;
        Ok(match self.ended.take() {
            None => Received::Nothing,
            Some((_, values)) if values.is_empty() => Received::Gap,
            Some((time, values)) => Received::Frame(encode(&values, buffer), Arrival::Ago(sys::now() - time)),
        })
    }

    fn file(&self) -> Option<&File> {
        None
    }

    /// An instant that has passed by the time of the next is left out.
    fn wait(&mut self, timeout: Span) {
        if self.sensor.take().is_some_and(|sensor| self.start(sensor).is_err()) {
            self.failure = Some("no thread can be started to poll it".into());
        }
        let Some((ask, answered)) = &self.thread else { return };
        let (grid, now, begun) =
            (self.grid.from(self.shared.zero()), sys::now(), self.shared.resumed.unwrap_or_default());
        let instant = *self.instant.get_or_insert_with(|| grid.index_from(self.shared.zero() + begun));
        let due = grid.ticks(instant).time() - now;
        if !self.is_polling && due <= Span::ZERO {
            let latest = grid.index_from(now.next()) - 1;
            self.counts.missed.add(if self.is_in_gap { 0 } else { (latest - instant).max(0) as u64 }, 0);
            (self.instant, self.is_polling) = (Some(latest.max(instant)), ask.send(()).is_ok());
        }
        let timeout = if self.is_polling { timeout } else { timeout.min(due).max(Span::ZERO) };
        if let Ok((time, answer)) = answered.recv_timeout(Duration::from_nanos(timeout.0 as u64)) {
            self.end(time, answer);
        }
    }

    /// The next executable repeats a poll that is under way.
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.instant, self.ended, self.is_in_gap);
        Counter::pass_all(tape, &[&self.counts.failed, &self.counts.missed]);
    }
}
