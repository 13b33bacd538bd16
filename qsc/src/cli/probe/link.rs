//! The port or the server that a probe is given, for those that speak over one.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use clap::Args;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{self, ControlModes, InputModes, OptionalActions, QueueSelector};

use crate::edge::Failure;
use crate::plan::table::string;

const CONNECTING: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Flags {
    /// The rate of a serial port
    #[arg(long, value_parser = clap::value_parser!(u32).range(50..=100_000_000))]
    pub baud: Option<u32>,
    /// Its parity [default: none]
    #[arg(long, requires = "baud", value_parser = ["none", "even", "odd"])]
    parity: Option<String>,
    /// Its stop bits [default: 1]
    #[arg(long, requires = "baud", value_name = "BITS", value_parser = clap::value_parser!(u8).range(1..=2))]
    stop_bits: Option<u8>,
}

pub struct Link {
    pub file: File,
    /// The lines of a plan that lead to it.
    pub keys: String,
    /// `None` for a server.
    pub byte_time: Option<Duration>,
}

impl Link {
    pub fn connect(address: &str, flags: &Flags) -> Result<Self, Failure> {
        if address.contains('@') {
            return Err("an address cannot hold credentials".into());
        } else if flags.baud.is_some() {
            return Err(format!("{address} is a server, so --baud does not apply"));
        }
        let mut last = io::Error::other("the host has no address");
        let found = address
            .to_socket_addrs()
            .map_err(|error| format!("cannot find {address}: {error}; write HOST:PORT"))?;
        for found in found {
            match TcpStream::connect_timeout(&found, CONNECTING) {
                Ok(stream) => {
                    let keys = format!("address = {}\n", string(address));
                    return Ok(Self { file: OwnedFd::from(stream).into(), keys, byte_time: None });
                }
                Err(error) => last = error,
            }
        }
        Err(format!("cannot connect to {address}: {last}"))
    }

    /// The lock keeps it from a port that a plan has.
    pub fn open(path: &str, flags: &Flags) -> Result<Self, Failure> {
        let baud = flags.baud.ok_or_else(|| format!("{path} needs its rate, such as --baud 9600"))?;
        let (parity, stop_bits) = (flags.parity.as_deref().unwrap_or("none"), flags.stop_bits.unwrap_or(1));
        let open = || {
            let file = File::options()
                .read(true)
                .write(true)
                .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
                .open(path)?;
            file.try_lock().map_err(|_| io::Error::other("another program has it; close that"))?;
            let mut settings =
                termios::tcgetattr(&file).map_err(|_| io::Error::other("it is no serial port"))?;
            settings.make_raw();
            settings.input_modes = InputModes::empty();
            settings.control_modes =
                ControlModes::CREAD | ControlModes::CLOCAL | ControlModes::HUPCL | ControlModes::CS8;
            settings.control_modes.set(ControlModes::PARENB, parity != "none");
            settings.control_modes.set(ControlModes::PARODD, parity == "odd");
            settings.control_modes.set(ControlModes::CSTOPB, stop_bits == 2);
            settings.set_speed(baud)?;
            termios::tcsetattr(&file, OptionalActions::Now, &settings)?;
            termios::tcflush(&file, QueueSelector::IFlush)?;
            io::Result::Ok(file)
        };
        let file = open().map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => format!("cannot open {path}: this user needs the group `dialout`"),
            _ => format!("cannot open {path}: {error}"),
        })?;
        let mut keys = format!("device = {}\nbaud = {baud}\n", string(path));
        keys.extend((parity != "none").then(|| format!("parity = \"{parity}\"\n")));
        keys.extend((stop_bits == 2).then_some("stop_bits = 2\n"));
        let bits = 9 + u32::from(parity != "none") + u32::from(stop_bits);
        Ok(Self { file, keys, byte_time: Some(Duration::from_secs(bits.into()) / baud) })
    }

    /// Adds to `bytes` what comes next. Returns false if nothing has by the `deadline`.
    pub fn receive(&mut self, bytes: &mut Vec<u8>, deadline: Instant) -> io::Result<bool> {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { return Ok(false) };
        if poll(&mut [PollFd::new(&self.file, PollFlags::IN)], left.try_into().ok().as_ref())? == 0 {
            return Ok(false);
        }
        let mut buffer = [0; 4096];
        match self.file.read(&mut buffer)? {
            0 => return Err(io::Error::other("it has closed the connection")),
            length => bytes.extend_from_slice(&buffer[..length]),
        }
        Ok(true)
    }
}
