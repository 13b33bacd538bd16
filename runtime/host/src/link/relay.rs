//! A process that keeps a connection for a plan: this executable, started again, with a socket to the plan as its stdin.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use qsc_core::Span;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair};

use super::LONGEST;
use crate::console::Failure;
use crate::sys::{self, Inherited};

/// The letters of two frames from a relay: that it has read its files, or why it has ended.
pub const READY: u8 = b'R';
pub const FAILED: u8 = b'F';

pub const GONE: &str = "the process that keeps its connection has ended";

/// Two connected sockets that keep the bounds of messages, and tell when the other has closed.
pub fn pair() -> io::Result<[OwnedFd; 2]> {
    Ok(socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?.into())
}

/// The command that starts one.
pub fn command() -> Command {
    let mut relay = Command::new("/proc/self/exe");
    relay.arg0("qstream-relay");
    relay
}

/// Starts the `relay` of the connection `name`, with a `first` frame waiting for it. Returns once it has read its files.
pub fn spawn(name: &str, mut relay: Command, first: &[u8]) -> Result<File, Failure> {
    let start = || {
        let [socket, other] = pair()?;
        [&socket, &other].into_iter().for_each(|end| sys::socket::enlarge(end, 1 << 20));
        sys::socket::stamp_arrivals(&socket)?;
        let mut socket = File::from(socket);
        socket.write_all(first)?;
        // In a group of its own, so that a terminal's signals go to the run alone. It ends by itself once the socket
        // is closed, and may outlast this process.
        drop(relay.process_group(0).stdin(other).stdout(Stdio::null()).spawn()?);
        drop(relay);
        let mut answer = vec![0; LONGEST];
        sys::is_readable(&socket, Span(10_000_000_000));
        let length = sys::socket::receive(&socket, &mut answer)?.map_or(0, |(length, _)| length);
        answer.truncate(length);
        io::Result::Ok((socket, answer))
    };
    let why = match start() {
        Ok((socket, answer)) => match answer.split_first() {
            Some((&READY, _)) => return Ok(socket),
            Some((_, why)) => String::from_utf8_lossy(why).into_owned(),
            None => GONE.into(),
        },
        Err(error) => format!("cannot start the process that keeps its connection: {error}"),
    };
    Err(Failure::Io(format!("{name}: {why}")))
}

/// Makes this process a relay, which `serve`s the socket.
pub fn run(serve: impl FnOnce(&File) -> Result<(), String>) -> ExitCode {
    // A supervisor signals every process of a service. This one still has the last results to deliver.
    sys::hold_requests(true);
    sys::drop_priority();
    sys::socket::use_built_in_resolvers();
    let _ = std::fs::write("/proc/self/comm", "qstream-relay");
    // In a hand-over it inherits all that is open, and would keep other relays from seeing their end.
    Inherited::close_all();
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { return ExitCode::FAILURE };
    let mut socket = File::from(socket);
    let Err(why) = serve(&socket) else { return ExitCode::SUCCESS };
    let _ = socket.write(&[&[FAILED], why.as_bytes()].concat());
    ExitCode::FAILURE
}
