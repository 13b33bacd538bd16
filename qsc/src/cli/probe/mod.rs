//! `qsc probe`: what a device, a server or a file offers. Each kind that can tell has a module here.

mod alsa;
mod can;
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

#[derive(Args)]
pub struct Request {
    /// A Comedi device, a GPIO chip or `gpio` for all, `alsa` or hw:CARD,DEVICE, `iio`, a DBC file, a serial port, tcp://HOST:PORT, opc.tcp://HOST[:PORT], modbus://HOST[:PORT] or modbus:///dev/PORT
    target: PathBuf,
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
const PROBES: &[Probe] =
    &[alsa::probe, gpio::probe, iio::probe, can::probe, opcua::probe, modbus::probe, lines::probe];

pub fn run(request: &Request) -> Result<(), Stop> {
    let answer = PROBES.iter().find_map(|probe| probe(request));
    print(&answer.unwrap_or_else(|| qsc_comedi::probe::device(&request.target))?)
}
