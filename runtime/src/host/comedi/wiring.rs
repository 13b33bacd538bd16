//! What generated code calls to add a board's steps to a run. Only a live run opens a device.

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

fn open<T>(board: &Board, with: impl FnOnce(Kernel) -> Result<T, Objection>) -> Result<T, Failure> {
    let opened = Kernel::open(Path::new(board.device)).map_err(Objection::from).and_then(with);
    opened.map_err(|objection| Failure::Io(objection.explain(board.device)))
}

/// A sink for a device, or what stands in for it.
pub enum Output<T> {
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

impl Run {
    pub fn scan<T: Decode>(
        &mut self,
        index: usize,
        output: Writer<T>,
    ) -> Result<Acquisition<T, Kernel>, Failure> {
        let unused = Acquisition::unused(self.shared, index, output);
        match self.options.mode {
            Mode::Calibrate => Ok(unused.with_noise()),
            _ if self.shared.reads_devices => {
                open(&self.shared.plan.scans[index].board, |device| unused.on(device))
            }
            _ => Ok(unused),
        }
    }

    fn drives(&self, sink: usize) -> bool {
        self.options.mode == Mode::Live && self.options.outputs[sink].is_none()
    }

    /// Makes the outputs of a sink safe, now and on the way out. It comes before any source is
    /// opened, since that can wait or fail.
    pub fn secure(&mut self, index: usize, outputs: &'static Outputs) -> Result<(), Failure> {
        if !self.drives(index) {
            return Ok(());
        }
        open(&outputs.board, |device| {
            outputs.secure(&device).map(|()| safety::guard(outputs, Arc::new(device)))
        })
    }

    /// A sink that drives `outputs`. It uses `queue` if the command line puts a file in its place.
    pub fn drive<T: Encode, const N: usize>(
        &mut self,
        index: usize,
        outputs: &'static Outputs,
        input: Reader<T>,
        queue: &'static Ring<T, N, 1>,
    ) -> Result<Output<T>, Failure> {
        if !self.drives(index) {
            return Ok(Output::Other(self.sink::<Csv, T, N>(index, input, queue)));
        }
        self.shared.sinks[index].file.set(outputs.board.device.into());
        open(&outputs.board, |device| {
            Ok(Output::Device(Actuator::new(self.shared, index, outputs, Arc::new(device), input)))
        })
    }
}
