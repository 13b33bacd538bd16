//! What generated code calls to add a board's steps to a run. Only a live run opens a device.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use super::acquisition::Acquisition;
use super::actuator::Actuator;
use super::inspection::Objection;
use super::{Board, Kernel, Outputs, safety};
use crate::host::options::Mode;
use crate::host::sink::Sink;
use crate::host::turn::{Moment, Step};
use crate::host::{Csv, Decode, Encode, Failure, Run};
use crate::ops::Outcome;
use crate::ring::{Reader, Ring, Writer};
use crate::{State, Tape};

/// A sink for a device, or what stands in for it.
pub enum Output<T: 'static> {
    Device(Actuator<T, Kernel>),
    Other(Sink<T>),
}

impl<T: Encode> Step for Output<T> {
    fn step(&mut self, moment: Moment) -> Outcome {
        match self {
            Self::Device(actuator) => actuator.step(moment),
            Self::Other(sink) => sink.step(moment),
        }
    }
}

impl<T: Encode> State for Output<T> {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Device(actuator) => actuator.pass(tape),
            Self::Other(sink) => sink.pass(tape),
        }
    }
}

impl Run {
    /// Gives `with` the device, and whether the executable before had it open as `item`.
    fn device_for<T>(
        &mut self,
        board: &Board,
        item: String,
        with: impl FnOnce(Kernel, bool) -> Result<T, Objection>,
    ) -> Result<T, Failure> {
        let inherited = self.inherited(&item).map(|file| file.map(Kernel));
        let (goes_on, device) =
            (inherited.is_some(), inherited.unwrap_or_else(|| Kernel::open(Path::new(board.device))));
        let device = device.inspect(|device| self.descriptors.push((item, device.0.as_raw_fd())));
        let opened = device.map_err(Objection::from).and_then(|device| with(device, goes_on));
        opened.map_err(|objection| Failure::Io(objection.explain(board.device)))
    }

    pub fn scan<T: Decode>(
        &mut self,
        index: usize,
        output: Writer<T>,
    ) -> Result<Acquisition<T, Kernel>, Failure> {
        let (unused, plan) =
            (Acquisition::unused(self.shared, index, output), &self.shared.plan.scans[index]);
        if !self.shared.reads_devices {
            return Ok(if self.options.mode == Mode::Calibrate { unused.with_noise() } else { unused });
        }
        let item =
            format!("scan {:?} {} {}", plan.board.device, plan.channels[0].subdevice, plan.stream.is_some());
        self.device_for(&plan.board, item, |device, goes_on| match &plan.stream {
            Some(stream) if goes_on => Ok(unused.resuming(device, stream)),
            _ => unused.on(device),
        })
    }

    fn outputs(&self, sink: usize) -> Option<&'static Outputs> {
        self.shared.plan.sinks[sink]
            .outputs
            .filter(|_| self.options.mode == Mode::Live && self.options.outputs[sink].is_none())
    }

    /// Makes the outputs of a sink safe: now, unless they are being handed over, and on the way out.
    /// It comes before any source is opened, since that can wait or fail.
    pub fn secure(&mut self, index: usize) -> Result<(), Failure> {
        let Some(outputs) = self.outputs(index) else { return Ok(()) };
        self.device_for(&outputs.board, outputs.item(), |device, goes_on| {
            if !goes_on {
                outputs.secure(&device)?;
            }
            safety::guard(outputs, Arc::new(device));
            Ok(())
        })
    }

    /// A sink that drives a board. It uses `queue` if the command line puts a file in its place.
    pub fn drive<T: Encode, const N: usize>(
        &mut self,
        index: usize,
        input: Reader<T>,
        queue: &'static Ring<T, N, 1>,
    ) -> Result<Output<T>, Failure> {
        let Some(outputs) = self.outputs(index) else {
            return Ok(Output::Other(self.sink::<Csv, T, N>(index, input, queue)));
        };
        let shared = self.shared;
        shared.sinks[index].file.set(outputs.board.device.into());
        self.device_for(&outputs.board, outputs.item(), |device, _| {
            Ok(Output::Device(Actuator::new(shared, index, outputs, Arc::new(device), input)))
        })
    }
}
