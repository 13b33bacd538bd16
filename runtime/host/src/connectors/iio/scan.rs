//! Reads the scans that the kernel has put into a device's buffer.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Tape, Time, pass};
use qsc_drivers::iio::{Device, Layout};

use super::spacing::Spacing;
use super::{Buffer, Finder, ITEM, RETRY, Source, encode};
use crate::console::{Count, Failure};
use crate::link::{Arrival, LinkStats, Received, Transport};
use crate::plan::{Connector, SourcePlan};
use crate::run::Run;
use crate::shared::Shared;
use crate::stats::Status;
use crate::sys::{self, locked};

/// A device that gives no scan for this long, and for ten periods, is set up again.
const SILENCE: Span = Span(1_000_000_000);
/// Of two clocks that are read in turn. Only a step of the system's clock parts them by more.
const PRECISION: Span = Span(100_000);

fn describe(name: &str, link: &LinkStats, status: &mut Status) {
    let (lost, outages) = (Count(link.dropped.count(), "scan"), link.outages.count());
    link.describe_presence(name, status);
    status.lost = lost.0;
    let why = match outages {
        0 => {
            "its trigger was faster than its driver, a read failed, or its buffer was full; lower `rate`, or raise `queue`"
        }
        _ => "it was away",
    };
    status.losses.extend(
        (lost.0 > 0).then(|| format!("{}: {lost} of the source `{name}` lost, since {why}", link.name)),
    );
    if link.messages.count() == 0 && outages > 0 {
        status.unreached = Some("it gave no scan; check its wiring, and that its trigger fires".into());
    }
}

/// Its times are those of the monotonic clock.
pub struct Scanner {
    source: &'static Source,
    buffer: &'static Buffer,
    shared: &'static Shared,
    plan: &'static SourcePlan,
    link: &'static LinkStats,
    finder: Finder,
    /// `None` while the device is away.
    open: Option<(File, Layout)>,
    /// The device whose buffer has to be switched off in the end.
    started: &'static Mutex<Option<Device>>,
    /// When it last gave a scan, was set up, or was looked for.
    heard: Time,
    /// Whether the scans from before the source's start belong to it.
    resumes: bool,
    spacing: Spacing,
    /// Each with its time. One without values is a gap.
    scans: VecDeque<(Time, Vec<f64>)>,
    /// The time of the latest scan, unless a gap has followed it.
    latest: Option<Time>,
    bytes: Vec<u8>,
    /// Up to when all scans are in `scans`, and have been given.
    drained: Time,
    horizon: Time,
    /// The system's clock minus the monotonic one.
    skew: Span,
}

impl Scanner {
    pub(super) fn open(
        (source, buffer): (&'static Source, &'static Buffer),
        finder: Finder,
        (run, index): (&mut Run, usize),
        inherited: Option<File>,
    ) -> Result<(Self, &'static LinkStats), Failure> {
        let (shared, plan) = (run.shared, &run.shared.plan.sources[index]);
        let describe = Box::new(|link: &_, status: &mut _| describe(plan.name, link, status));
        let link = LinkStats::of_source(run, index, (finder.alias.clone(), "device_overrun"), describe);
        let (started, resumes) =
            (&*Box::leak(Box::<Mutex<Option<Device>>>::default()), run.resumes(plan.key));
        let (spacing, scans, bytes, [heard, drained, horizon]) = Default::default();
        let skew = sys::system_time() - sys::now();
        let mut scanner = Self {
            source,
            buffer,
            shared,
            plan,
            link,
            finder,
            open: None,
            started,
            heard,
            resumes,
            spacing,
            scans,
            latest: None,
            bytes,
            drained,
            horizon,
            skew,
        };
        run.close_unused(ITEM);
        match scanner.connect(inherited) {
            Err(why) if !resumes => return Err(scanner.finder.failure(plan.name, &why)),
            Ok(()) if !resumes => link.note_presence(true),
            Err(_) => link.note_presence(false),
            Ok(()) => {}
        }
        let stop = move || _ = locked(started).as_ref().map(Device::stop);
        run.releases.push((source.item(shared.plan, plan.name).unwrap_or_default(), Box::new(stop)));
        run.endings.push(Box::new(stop));
        Ok((scanner, link))
    }

    /// It goes on with the buffer of an `inherited` file, if that runs.
    fn connect(&mut self, inherited: Option<File>) -> Result<(), String> {
        let (device, request) = (self.finder.find()?, &self.source.request);
        let goes_on = inherited.is_some() && device.is_scanning();
        let file = inherited.map_or_else(|| device.open(), Ok)?;
        let trigger = self.buffer.trigger.map(|trigger| self.shared.plan.spell(trigger));
        let layout = match goes_on {
            true => device.layout(request.channels)?,
            false => device.start_scans(request, trigger.as_deref(), self.buffer.scans)?,
        };
        self.bytes = vec![0; 256 * layout.bytes];
        (self.open, self.heard, *locked(self.started)) = (Some((file, layout)), sys::now(), Some(device));
        Ok(())
    }

    fn break_off(&mut self) {
        self.scans.extend(self.latest.take().map(|latest| (latest + self.plan.grid.period(), Vec::new())));
    }

    /// Takes what the kernel has queued.
    fn read(&mut self, (file, layout): &mut (File, Layout)) -> io::Result<()> {
        let (shared, period, elapsed) = (self.shared, self.plan.grid.period(), self.shared.elapsed());
        let age = shared.origin(self.plan.epoch) + elapsed - shared.joined_at(self.plan.epoch);
        let start = if self.resumes { Time::MIN } else { sys::now() - age };
        let mut bytes = std::mem::take(&mut self.bytes);
        while let Some(length @ 1..) = would_block(file.read(&mut bytes))? {
            self.heard = sys::now();
            self.link.note_presence(true);
            for scan in
                bytes[..length].chunks_exact(layout.bytes).filter(|scan| Time(layout.time(scan)) >= start)
            {
                let time = Time(layout.time(scan));
                if let missing @ 1.. = self.spacing.missing_before(time, period) {
                    self.break_off();
                    // What comes after the end of the run is no loss.
                    self.link.dropped.add(if shared.is_draining() { 0 } else { missing }, elapsed.0);
                }
                self.scans.push_back((time, layout.values(scan).collect()));
                (self.latest, self.resumes) = (Some(time), true);
            }
        }
        self.bytes = bytes;
        Ok(())
    }

    fn work(&mut self) {
        let (began, period) = (sys::now(), self.plan.grid.period());
        let skew = sys::system_time() - began;
        if sys::now() - began < PRECISION && (skew.0 - self.skew.0).abs() > 2 * PRECISION.0 {
            self.skew = skew;
        }
        self.drained = began - self.buffer.transit;
        if let Some(mut open) = self.open.take() {
            if self.read(&mut open).is_ok() && (began - self.heard).0 <= SILENCE.0.max(10 * period.0) {
                self.open = Some(open);
            } else {
                // It has its file yet, so the buffer is no other program's.
                let _ = locked(self.started).take().map(|device| device.stop());
                self.link.note_presence(false);
            }
        } else if began - self.heard >= RETRY && !self.shared.is_draining() {
            self.heard = began;
            self.connect(None).err().into_iter().for_each(|why| self.link.last_error.set(why));
        }
        let is_overdue = self.latest.is_some_and(|latest| (self.drained - latest).0 > 2 * period.0);
        if is_overdue || !self.link.is_connected.load(Relaxed) {
            self.break_off();
        }
    }
}

fn would_block(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

impl Transport for Scanner {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        Ok(match self.scans.pop_front() {
            Some((time, values)) if values.is_empty() => {
                self.horizon = self.scans.front().map_or(time, |&(next, _)| next.min(time));
                Received::Gap
            }
            Some((time, values)) => Received::Frame(encode(&values, buffer), Arrival::At(time + self.skew)),
            None => {
                self.horizon = self.drained;
                Received::Nothing
            }
        })
    }

    fn file(&self) -> Option<&File> {
        self.open.as_ref().map(|(file, _)| file)
    }

    /// It is here that the kernel is read, so that each scan is older than the reader's next turn.
    fn wait(&mut self, timeout: Span) {
        sys::wait_to_read(self.file(), timeout);
        self.work();
    }

    fn horizon(&self) -> Option<Time> {
        Some(self.horizon + self.skew)
    }

    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.finder.name, self.spacing, self.scans, self.latest, self.skew);
        if tape.is_loading() && !self.resumes {
            (self.spacing, self.scans, self.latest) = Default::default();
        }
    }
}
