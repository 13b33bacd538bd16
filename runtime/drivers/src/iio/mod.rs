//! Devices of the kernel's Industrial I/O subsystem, through their attributes in sysfs.
//!
//! The names and the layout of a scan are those of the kernel's `Documentation/ABI/testing/sysfs-bus-iio`.

mod channel;
mod device;
mod scan;
#[cfg(test)]
mod tests;

pub use channel::{Calibration, Channel};
pub use device::Device;
pub use scan::Layout;

/// What a plan asks of a device.
pub struct Request<'a> {
    pub channels: &'a [&'a str],
    /// Each with the text that is written to it.
    pub attributes: &'a [(&'a str, &'a str)],
    pub hertz: f64,
}
