//! The step that reads a subdevice, and stamps its scans by the board's clock.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use qsc_comedi::{Driver, WRONG_RATE, abi};
use qsc_core::ops::Outcome;
use qsc_core::ring::Writer;
use qsc_core::{Direction, Span, State, Tape, Time, pass, random};
use qsc_formats::{Decode, Epoch};

use super::calibration::{self, Polynomial};
use super::inspection::{self, DeviceError};
use super::scanner::{Fetch, Scanner};
use super::{Channel, Scan, Stream, direction};
use crate::board::{BoardClock, RateVerdict, SILENCE, Sample, ScanStats, ScanWriter};
use crate::shared::Shared;
use crate::task::{Moment, Step};

/// A command that ends this often in a row without a scan is given up.
const RESTARTS: u32 = 3;

enum Method<D> {
    Commanded(D, Box<Scanner>),
    Polled(D),
    /// Made-up samples, for a calibration.
    Noise,
    /// Files stand in for all its sources.
    Unused,
}

pub struct Acquisition<T: 'static, D> {
    method: Method<D>,
    converter: Converter,
    scans: ScanWriter<T>,
    clock: BoardClock,
    /// When the command was first found overdue.
    overdue_since: Option<Time>,
    failed_restarts: u32,
}

/// Turns samples into rows.
struct Converter {
    plan: &'static Scan,
    stats: &'static ScanStats,
    samples: Vec<u32>,
    /// For each channel, the low end of its range and its span.
    ranges: Vec<[f64; 2]>,
    /// Empty unless the board is calibrated in software.
    calibrations: Vec<Polynomial>,
}

impl Converter {
    #[inline]
    fn row<T: Decode>(&self) -> T {
        let mut row = T::NULL;
        let channels = self.plan.channels.iter().zip(&self.ranges).zip(&self.stats.clipped);
        for (column, (&sample, ((channel, [low, span]), clipped))) in
            self.samples.iter().zip(channels).enumerate()
        {
            if (sample == 0 || sample >= channel.maxdata) && channel.kind.is_analog() {
                clipped.add(1, 0);
            }
            let volts = match self.calibrations.get(column) {
                Some(calibration) => calibration.at(sample.into()),
                None => low + span * f64::from(sample) / f64::from(channel.maxdata),
            };
            row.decode(column, &mut Sample(volts));
        }
        row
    }

    /// Checks the board, and finds out what its samples mean.
    fn inspect(&mut self, driver: &impl Driver) -> Result<(), DeviceError> {
        inspection::board(driver, &self.plan.board, self.plan.channels)?;
        self.calibrations = calibration::load(driver, self.plan.channels)?.into_iter().flatten().collect();
        Ok(())
    }
}

impl<T: Decode, D: Driver> Acquisition<T, D> {
    /// One that gives nothing.
    pub(super) fn unused(
        shared: &'static Shared,
        plan: &'static Scan,
        stats: &'static ScanStats,
        output: Writer<T>,
    ) -> Self {
        let ranges = plan.channels.iter().map(Channel::ends).map(|[low, high]| [low, high - low]).collect();
        let samples = vec![1; plan.channels.len()];
        Self {
            method: Method::Unused,
            converter: Converter { plan, stats, samples, ranges, calibrations: Vec::new() },
            scans: ScanWriter::new(shared, plan.grid, stats, output),
            clock: BoardClock::default(),
            overdue_since: None,
            failed_restarts: 0,
        }
    }

    pub fn with_noise(self) -> Self {
        self.scans.shared.begins(Epoch::Unix, Time(0));
        Self { method: Method::Noise, ..self }
    }

    /// Goes on with a command that is running, once its state has been loaded.
    pub(super) fn resuming(mut self, driver: D, stream: &'static Stream) -> Result<Self, DeviceError> {
        let mut scanner = Box::new(Scanner::new(self.converter.plan, stream));
        self.converter.inspect(&driver)?;
        scanner.prepare(&driver, self.converter.plan.grid.period(), 0)?;
        Ok(Self { method: Method::Commanded(driver, scanner), ..self })
    }

    /// Checks the board, and starts the command if there is one. Scans from before the run are dropped.
    pub(super) fn on(mut self, driver: D) -> Result<Self, DeviceError> {
        let plan = self.converter.plan;
        self.converter.inspect(&driver)?;
        let Some(stream) = &plan.stream else {
            direction::make_inputs(&driver, plan.channels)?;
            sample(&driver, plan, &mut self.converter.samples)?;
            return Ok(Self { method: Method::Polled(driver), ..self });
        };
        let mut scanner = Box::new(Scanner::new(plan, stream));
        let first = scanner.start(&driver, plan)?;
        self.scans.next = plan.grid.ticks(plan.grid.index_from(first.next()) - 1);
        self.clock.set(first, self.scans.next.time());
        self.scans.stats.offset.store(self.clock.offset().0, Relaxed);
        Ok(Self { method: Method::Commanded(driver, scanner), ..self })
    }

    /// Returns the time on the board's clock.
    fn work(&mut self, moment: Moment) -> io::Result<Time> {
        let Self { scans, converter, clock, .. } = self;
        let (origin, release, start) =
            (scans.shared.origin(Epoch::Unix), scans.release(moment), scans.start());
        match &mut self.method {
            Method::Unused => Ok(Time::MIN),
            Method::Noise => {
                while scans.next.time() <= release && scans.output.has_room() {
                    let bits = random::bits(0, scans.next.time().0 as u64) as u32;
                    let channels = converter.samples.iter_mut().zip(converter.plan.channels).zip(0..);
                    channels.for_each(|((sample, channel), turn)| {
                        *sample = bits.rotate_left(turn) & channel.maxdata
                    });
                    scans.write(converter.row());
                }
                Ok(release)
            }
            Method::Polled(driver) => {
                let (grid, stop) = (&converter.plan.grid, scans.shared.stop(Epoch::Unix));
                // The estimate of the board's clock may have moved since it released this turn.
                let now = (Time(driver.now()) - scans.shared.offset(converter.plan.clock)).max(release);
                if scans.next.time() < start {
                    scans.next = grid.ticks(grid.index_from(start));
                }
                if scans.next.time() <= now {
                    scans.skip_to(grid.index_from(now.next()) - 1);
                }
                if scans.is_clear() && scans.next.time() < stop.min(now.next()) && scans.output.has_room() {
                    sample(driver, converter.plan, &mut converter.samples)?;
                    scans.write(converter.row());
                }
                Ok(now)
            }
            Method::Commanded(driver, scanner) => {
                let (before, period, mut fetch) =
                    (scans.next.time(), converter.plan.grid.period(), Fetch::Ready);
                let limit = scans.limit(moment);
                while scans.is_clear() && scans.next.time() < limit {
                    fetch = scanner.fetch(driver, scans.next.time() + clock.offset() + scanner.lifetime);
                    let is_early = scans.next.time() < origin;
                    if fetch != Fetch::Ready || !(is_early || scans.output.has_room()) {
                        break;
                    }
                    scanner.take(&mut converter.samples);
                    if is_early {
                        scans.next.take();
                    } else if clock.drops(period) {
                        scans.stats.slipped.add(1, 0);
                    } else {
                        scans.write(converter.row());
                        if scans.next.time() < limit && scans.output.has_room() && clock.repeats(period) {
                            scans.stats.slipped.add(1, 0);
                            scans.write(converter.row());
                        }
                    }
                }
                let (now, grid, stream) = (Time(driver.now()), &converter.plan.grid, scanner.stream);
                if scans.next.time() > before {
                    self.failed_restarts = 0;
                    let latest = scans.next.time() - period + stream.skew;
                    let is_drained = fetch == Fetch::Empty;
                    clock.observe(now, latest, is_drained, period);
                    match scanner.rate.judge(Time(driver.raw_time()), is_drained) {
                        RateVerdict::Right => {}
                        RateVerdict::Behind => fetch = Fetch::Ended,
                        RateVerdict::Wrong => return Err(io::Error::from_raw_os_error(WRONG_RATE)),
                    }
                }
                clock.steer(now, stream.slips, Span(period.0 + stream.wait.0));
                let is_overdue = fetch == Fetch::Empty && clock.at(now) > scans.next.time() + stream.wait;
                self.overdue_since = self.overdue_since.filter(|_| scans.next.time() == before);
                self.overdue_since = is_overdue.then(|| self.overdue_since.unwrap_or(now));
                if fetch == Fetch::Ended || self.overdue_since.is_some_and(|since| now - since > SILENCE) {
                    (self.overdue_since, self.failed_restarts) = (None, self.failed_restarts + 1);
                    if self.failed_restarts > RESTARTS {
                        return Err(io::Error::from_raw_os_error(libc::ETIMEDOUT));
                    }
                    let first = scanner.restart(driver)?;
                    let nearest = grid.periods_in(clock.at(first) - grid.origin());
                    scans.skip_to(nearest.max(grid.index_from(scans.next.time()) + 1));
                    clock.set(first, scans.next.time());
                    scans.is_clear();
                }
                scans.stats.offset.store(clock.offset().0, Relaxed);
                Ok(clock.at(now))
            }
        }
    }
}

/// Reads each channel once. Digital lines that lie together are read together.
fn sample(driver: &impl Driver, scan: &Scan, samples: &mut [u32]) -> io::Result<()> {
    let (mut base, mut mask_and_bits) = (None, [0; 2]);
    for (channel, sample) in scan.channels.iter().zip(samples) {
        if scan.settling > Span::ZERO {
            *sample = driver.read_settled(channel.subdevice, channel.packed(), scan.settling.0 as u32)?;
            continue;
        } else if channel.kind.is_analog() {
            let data = std::slice::from_mut(sample);
            driver.instruct(abi::INSN_READ, channel.subdevice, channel.packed(), data)?;
            continue;
        }
        let (first, bit) = channel.bit();
        if base.replace(first) != Some(first) {
            mask_and_bits = [0; 2];
            driver.instruct(abi::INSN_BITS, channel.subdevice, first, &mut mask_and_bits)?;
        }
        *sample = (mask_and_bits[1] & bit != 0).into();
    }
    Ok(())
}

impl<T: Decode, D: Driver> State for Acquisition<T, D> {
    fn pass(&mut self, tape: &mut Tape) {
        let scans = &mut self.scans;
        match &mut self.method {
            Method::Commanded(_, scanner) => scanner.pass(tape),
            Method::Polled(driver) if tape.direction == Direction::Fresh => scans.joined = Time(driver.now()),
            Method::Polled(_) | Method::Noise | Method::Unused => {}
        }
        if tape.direction == Direction::Fresh {
            scans.joined = scans.joined.max(scans.next.time());
        }
        pass!(tape, self.clock, *scans);
    }
}

impl<T: Decode, D: Driver> Step for Acquisition<T, D> {
    fn step(&mut self, moment: Moment) -> Outcome {
        if let Some(outcome) = self.scans.begin(moment) {
            return outcome;
        }
        let now = self.work(moment).inspect_err(|error| self.scans.stats.fault.set(error)).ok();
        let outcome = self.scans.finish(now.filter(|_| !matches!(self.method, Method::Unused)));
        if outcome.done
            && let Method::Commanded(driver, scanner) = &self.method
        {
            let _ = driver.cancel(scanner.stream.command.subdevice);
        }
        outcome
    }
}
