//! What generated code calls to add a board's steps to a run. Only a live run opens a device.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use qsc_comedi::{Driver, Kernel};
use qsc_core::ring::{Reader, Writer};
use qsc_formats::{Decode, Encode};

use super::acquisition::Acquisition;
use super::inspection::{self, DeviceError};
use super::lines::OutputLines;
use super::report::{OutputStats, describe};
use super::{Board, Outputs, Scan, Source, direction};
use crate::board::{ScanStats, Share};
use crate::console::Failure;
use crate::options::Mode;
use crate::output::{Actuator, Setpoints, safety};
use crate::plan::Connector;
use crate::run::{OnRollback, Run};
use crate::sink::{OrStandIn, stand_in};
use crate::source::RingSource;
use crate::sys;
use crate::task::{Queue, SourceQueues};

/// The scans and the outputs of a plan. They are opened together, since lines of one board depend on each other.
pub struct Boards {
    /// Each with its number among all scans of the plan.
    scans: Vec<(usize, &'static Scan, &'static ScanStats)>,
    /// Of each sink that drives a board in this run.
    outputs: Vec<(usize, Arc<OutputLines<Kernel>>)>,
}

fn unix_time() -> i64 {
    sys::unix_time().0
}

fn open(board: &Board) -> io::Result<Kernel> {
    Kernel::open(Path::new(board.device), unix_time)
}

/// Gives `with` the device that is `inherited`, or else opens it. A hand-over passes it on as `item`.
fn with_device<T>(
    run: &mut Run,
    (board, inherited): (&Board, Option<File>),
    (item, on_rollback): (String, OnRollback),
    with: impl FnOnce(Kernel) -> Result<T, DeviceError>,
) -> Result<T, Failure> {
    let device = inherited.map_or_else(|| open(board), |file| Ok(Kernel { file, now: unix_time }));
    let device = device.and_then(|device| run.keep_open(item, &device.file, on_rollback).map(|()| device));
    device.map_err(DeviceError::from).and_then(with).map_err(|error| Failure::Io(error.explain(board.device)))
}

impl Boards {
    /// Makes the outputs of all `sinks` safe: now, unless they are being handed over, and on the way out. It comes
    /// before any source is opened, since that can wait or fail, and writes nothing until it has
    /// claimed every line.
    pub fn open(
        run: &mut Run,
        scans: &[(usize, &'static Scan)],
        sinks: &[(usize, &'static Outputs)],
    ) -> Result<Self, Failure> {
        let (shared, mut claimed) = (run.shared, Vec::new());
        for &(sink, outputs) in sinks {
            if run.options.reaches_out(sink) {
                let item = outputs.item(shared.plan, "").unwrap_or_default();
                let inherited = run.inherited(&item)?;
                let goes_on = inherited.is_some();
                let claim = |device| OutputLines::claim(device, outputs).map(Arc::new);
                let lines =
                    with_device(run, (&outputs.board, inherited), (item.clone(), OnRollback::Keep), claim)?;
                claimed.push((sink, lines.clone(), goes_on));
                run.releases.push((item, Box::new(move || lines.release())));
            }
        }
        // Digital inputs come first, so that no output can take one with it. What fails here fails
        // again, with its message, when the source is opened.
        let hold_inputs = |scan: &&Scan| {
            let device = open(&scan.board).ok()?;
            inspection::board(&device, &scan.board, scan.channels).ok()?;
            direction::make_inputs(&device, scan.channels).ok().map(|()| device)
        };
        let turns_lines = shared.reads_devices && claimed.iter().any(|&(.., goes_on)| !goes_on);
        let digital = scans
            .iter()
            .map(|(_, scan)| scan)
            .filter(|scan| turns_lines && !scan.channels[0].kind.is_analog());
        let _inputs: Vec<Kernel> = digital.filter_map(hold_inputs).collect();
        let mut result = Ok(());
        for (_, lines, goes_on) in &claimed {
            let secured = if *goes_on { Ok(()) } else { lines.secure() };
            result =
                result.and(secured.map_err(|error| Failure::Io(error.explain(lines.outputs.board.device))));
            safety::guard(lines.clone(), lines.outputs.guards);
        }
        let with_stats = |&(index, scan): &(usize, &'static Scan)| {
            (
                index,
                scan,
                &*Box::leak(Box::new(ScanStats::new(scan.channels.len(), &shared.clock_offsets[index]))),
            )
        };
        result.map(|()| Self {
            scans: scans.iter().map(with_stats).collect(),
            outputs: claimed.into_iter().map(|(sink, lines, _)| (sink, lines)).collect(),
        })
    }

    fn find(&self, index: usize) -> (&'static Scan, &'static ScanStats) {
        let found = self.scans.iter().find(|&&(number, ..)| number == index);
        found.map(|&(_, scan, stats)| (scan, stats)).expect("the compiler has listed each scan")
    }

    /// The step that reads the scan `index`.
    pub fn scan<T: Decode>(
        &self,
        run: &mut Run,
        index: usize,
        output: Writer<T>,
    ) -> Result<Acquisition<T, Kernel>, Failure> {
        let (scan, stats) = self.find(index);
        let unused = Acquisition::unused(run.shared, scan, stats, output);
        if !run.shared.reads_devices {
            return Ok(if run.options.mode == Mode::Calibrate { unused.with_noise() } else { unused });
        }
        let (subdevice, resumes) = (scan.channels[0].subdevice, run.resumes(scan.key));
        let item = format!("scan {:?} {subdevice} {}", scan.board.device, scan.stream.is_some());
        let mut inherited = run.inherited(&item)?;
        if let Some(file) = inherited.take_if(|_| scan.stream.is_some() && !resumes) {
            // The new command runs on a file of its own, so that it ends if this executable does.
            let _ = Kernel { file, now: unix_time }.cancel(subdevice);
        }
        // Closing a board ends its command. The executable that a rollback leads to restarts it, as after an overrun.
        with_device(run, (&scan.board, inherited), (item, OnRollback::Close), |device| match &scan.stream {
            Some(stream) if resumes => unused.resuming(device, stream),
            _ => unused.on(device),
        })
    }

    /// A source that takes its share of a scan from `input`, unless the command line puts a file in its place.
    pub fn source<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: SourceQueues<T>,
        output: Writer<T>,
        source: &Source,
        input: Reader<T>,
    ) -> Result<RingSource<T>, Failure> {
        let (scan, stats) = self.find(source.scan);
        let describe = Box::new(move |name: &str, status: &mut _| describe(scan, stats, name, status));
        Share { entries: source.entries, grid: scan.grid, stats, describe }.open(
            run,
            index,
            queues,
            (input, output),
        )
    }

    /// A sink that drives a board. It uses `queue` if the command line puts a file in its place.
    pub fn sink<T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> OrStandIn<Actuator<T, OutputLines<Kernel>>, T> {
        let Some((_, lines)) = self.outputs.iter().find(|&&(sink, _)| sink == index) else {
            return OrStandIn::StandIn(stand_in(run, index, queue, input));
        };
        let (device, stats) = (lines.outputs.board.device, &run.shared.sinks[index]);
        stats.file.set(device.into());
        run.attach(&stats.connector, OutputStats(device, stats));
        let setpoints = Setpoints::open(run, index, lines.outputs.guards);
        OrStandIn::Connector(Actuator::new(run.shared, index, (lines.clone(), setpoints), input))
    }
}
