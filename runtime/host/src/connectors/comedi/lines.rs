//! The outputs of one sink on an open device, which no other run can drive meanwhile.

use std::io;

use qsc_comedi::{Claim, Driver, abi};

use super::calibration::{self, Polynomial};
use super::inspection::{self, DeviceError};
use super::{Kind, Line, Outputs, direction};
use crate::output::{Device, Which};

pub struct OutputLines<D> {
    pub outputs: &'static Outputs,
    driver: D,
    /// One for each line.
    calibrations: Vec<Option<Polynomial>>,
}

impl<D: Driver> OutputLines<D> {
    /// Checks the board, and claims the lines. It writes nothing.
    pub fn claim(driver: D, outputs: &'static Outputs) -> Result<Self, DeviceError> {
        let channels = || outputs.lines.iter().map(|line| &line.channel);
        inspection::board(&driver, &outputs.board, channels())?;
        channels().try_for_each(|channel| direction::claim(&driver, channel, Claim::Drive))?;
        Ok(Self { outputs, calibrations: calibration::load(&driver, channels())?, driver })
    }

    /// Makes every line an output with its safe value.
    pub fn secure(&self) -> Result<(), DeviceError> {
        // Before a line becomes an output, so that it never shows a stale level; and after, for
        // the drivers that ignore a write to an input.
        self.make_safe()?;
        for line in self.outputs.lines.iter().filter(|line| line.channel.kind == Kind::DigitalIo) {
            direction::set(&self.driver, &line.channel, true)?;
        }
        Ok(self.make_safe()?)
    }

    /// Makes the lines safe, and leaves them to whoever wants them.
    pub fn release(&self) {
        let _ = self.make_safe();
        for Line { channel, .. } in self.outputs.lines {
            let _ = self.driver.claim(channel.subdevice, channel.number, Claim::None);
        }
    }

    fn make_safe(&self) -> io::Result<()> {
        let guards = self.outputs.guards.outputs.iter().enumerate();
        guards.map(|(index, guard)| self.set(index, guard.safe)).fold(Ok(()), Result::and)
    }

    /// `value` is in the unit of the line's column.
    pub fn set(&self, index: usize, value: f64) -> io::Result<()> {
        let Line { channel, scale, offset } = &self.outputs.lines[index];
        if !channel.kind.is_analog() {
            let (first, bit) = channel.bit();
            let level = if value == 0.0 { 0 } else { bit };
            return self.driver.instruct(abi::INSN_BITS, channel.subdevice, first, &mut [bit, level]);
        }
        let ([low, high], volts) = (channel.ends(), (value - offset) / scale);
        let exact = match &self.calibrations[index] {
            Some(calibration) => calibration.at(volts),
            None => (volts - low) / (high - low) * f64::from(channel.maxdata),
        };
        let sample = (exact.round() as u32).min(channel.maxdata);
        self.driver.instruct(abi::INSN_WRITE, channel.subdevice, channel.packed(), &mut [sample])
    }
}

impl<D: Driver + Send + Sync + 'static> Device for OutputLines<D> {
    /// Tries every line, even if one fails.
    #[inline]
    fn write(&self, values: &[f64], which: Which) -> io::Result<()> {
        let guards =
            self.outputs.guards.outputs.iter().enumerate().filter(|(_, guard)| which.includes(guard));
        guards.map(|(index, _)| self.set(index, values[index])).fold(Ok(()), Result::and)
    }
}
