//! `qsc probe`: what a device, a server or a file offers. Each kind that can tell has a module here.

mod alsa;
mod can;
mod can_bus;
mod gpio;
mod iio;
mod lines;
mod link;
mod modbus;
mod opcua;

use std::path::PathBuf;

use clap::Args;

use super::{Stop, print};
use crate::edge::Failure;
use crate::units::hertz;

#[derive(Args)]
pub struct Request {
    /// A Comedi device, a GPIO chip or `gpio` for all, `alsa` or hw:CARD,DEVICE, `iio`, a CAN interface, a DBC file, a serial port, tcp://HOST:PORT, opc.tcp://HOST[:PORT], modbus://HOST[:PORT] or modbus:///dev/PORT
    target: PathBuf,
    /// The DBC file that describes the frames of a CAN interface
    #[arg(long, value_name = "FILE")]
    dbc: Option<PathBuf>,
    #[command(flatten)]
    link: link::Flags,
    #[command(flatten)]
    modbus: modbus::Flags,
    #[command(flatten)]
    opcua: opcua::Flags,
}

/// Gives the text to print, or `None` if the target is not of its kind.
type Probe = fn(&Request) -> Option<Result<String, Failure>>;

/// They are asked in this order. What none of them knows is taken for a Comedi device.
const PROBES: &[Probe] = &[
    can_bus::probe,
    alsa::probe,
    gpio::probe,
    iio::probe,
    can::probe,
    opcua::probe,
    modbus::probe,
    lines::probe,
];

/// A round rate for a source that was `measured` to have so many rows in a second, as a plan writes it.
fn round_rate(measured: f64) -> String {
    let mut rates = (0..6).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10_f64.powi(power)));
    hertz(rates.find(|&rate| rate >= 0.98 * measured).unwrap_or(1e6))
}

pub fn run(request: &Request) -> Result<(), Stop> {
    let answer = PROBES.iter().find_map(|probe| probe(request));
    print(&answer.unwrap_or_else(|| qsc_comedi::probe::device(&request.target))?)
}
