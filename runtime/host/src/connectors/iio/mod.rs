//! Sources on a device of the kernel's Industrial I/O subsystem. Either the kernel scans it into a buffer, or a thread
//! polls it. A message is the value of each column as an `f64`, so it says the same to any executable.

mod poll;
mod scan;
mod spacing;

use qsc_core::Span;
use qsc_core::ring::Writer;
use qsc_drivers::iio::Device;
use qsc_formats::message::Unpacked;
use qsc_formats::{Datum, Decode, Encode};

pub use qsc_drivers::iio::Request;

use crate::console::Failure;
use crate::link::{Decoder, Decoding, LiveSource};
use crate::plan::{Connector, Medium, Plan};
use crate::run::Run;
use crate::task::{Queue, SourceQueues};

/// How the items of devices begin. None is kept open for a rollback, since only one program can have a device.
const ITEM: &str = "iio ";
/// How often a device that has gone is looked for.
const RETRY: Span = Span(250_000_000);

pub struct Source {
    /// It may name parameters.
    pub device: &'static str,
    pub request: Request<'static>,
    /// `None` if it is polled.
    pub buffer: Option<Buffer>,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
}

pub struct Buffer {
    /// It may name parameters.
    pub trigger: Option<&'static str>,
    pub scans: u32,
    /// The longest from a scan's timestamp until it is in the buffer.
    pub transit: Span,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    /// Two executables that set a device up alike share its buffer, so no scan is lost.
    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let Request { channels, attributes, hertz } = &self.request;
        let trigger = self.buffer.as_ref().map(|buffer| buffer.trigger.map(|trigger| plan.spell(trigger)));
        Some(format!(
            "{ITEM}{name:?} {:?} {trigger:?} {hertz} {channels:?} {attributes:?}",
            plan.spell(self.device)
        ))
    }
}

impl Source {
    /// Reads its device, unless the command line puts a file in its place.
    pub fn open<T: Decode + Encode>(
        &'static self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        let decoding = Decoding { clock: self.clock, ..Decoding::DEFAULT };
        let finder = Finder { alias: run.shared.plan.spell(self.device), name: None };
        match &self.buffer {
            Some(buffer) => decoding.open_with(
                run,
                index,
                queues,
                output,
                |_, _| Values,
                |run, inherited| scan::Scanner::open((self, buffer), finder, (run, index), inherited),
            ),
            None => decoding.open_with(
                run,
                index,
                queues,
                output,
                |_, _| Values,
                |run, _| poll::Poller::open(self, finder, (run, index)),
            ),
        }
    }
}

/// Finds the device of a source, and later only one of the same name.
struct Finder {
    alias: String,
    name: Option<String>,
}

impl Finder {
    fn find(&mut self) -> Result<Device, String> {
        let device = Device::find(&self.alias)?;
        match *self.name.get_or_insert_with(|| device.name.clone()) == device.name {
            true => Ok(device),
            false => Err(format!("it is another device now, `{}`", device.name)),
        }
    }

    fn failure(&self, source: &str, why: &str) -> Failure {
        Failure::Io(format!("cannot read {} for the source `{source}`: {why}", self.alias))
    }
}

/// Makes `values` the message in `buffer`, and returns its length.
fn encode(values: &[f64], buffer: &mut [u8]) -> usize {
    buffer.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = value.to_le_bytes());
    size_of_val(values)
}

struct Values;

impl Decoder for Values {
    fn decode<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let (mut row, values) =
            (T::NULL, message.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
        for (column, value) in values.enumerate().filter(|(_, value)| !value.is_nan()) {
            row.decode(column, &mut Datum::Float(value));
        }
        each(Ok((None, row)));
    }
}
