//! Finds running executables by their sockets, and reads their reports.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use super::Failure;
use crate::diagnostic::printable;
use crate::pages::access::Peer;
use crate::pages::live::Death;
use crate::run_report::Run;

/// How long an executable has to answer. A reply can be cut short, and a hand-over closes the socket.
const REPLY_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const RETRY: Duration = Duration::from_millis(100);
pub(super) const LARGEST_REPLY: u64 = 64 << 20;
/// What the name of the socket with the reports begins with.
const MONITOR: &str = "qstream";

/// One process, which a later one with the same ID is not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub pid: u32,
    started: u64,
}

pub struct Reading {
    pub process: Process,
    pub user: u32,
    pub run: Run,
}

/// Places among those fields of `/proc/PID/stat` that follow the name. The first is the state.
const START: usize = 19;
const EXIT_STATUS: usize = 49;

fn status(pid: u32) -> Option<Vec<String>> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> =
        String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().map(Into::into).collect();
    (fields.len() > START).then_some(fields)
}

impl Process {
    pub(super) fn with_id(pid: u32) -> Option<Self> {
        let fields = status(pid).filter(|fields| !matches!(&*fields[0], "Z" | "X"))?;
        Some(Self { pid, started: fields[START].parse().ok()? })
    }

    /// The kernel tells it only until the parent has asked.
    pub(super) fn death(self) -> Death {
        let fields = status(self.pid).filter(|fields| fields[START].parse() == Ok(self.started));
        match fields.and_then(|fields| fields.get(EXIT_STATUS)?.parse::<i32>().ok()) {
            None | Some(0) => Death::Unknown,
            Some(status) if libc::WIFSIGNALED(status) => Death::Signal(libc::WTERMSIG(status)),
            Some(status) => Death::Exit(libc::WEXITSTATUS(status)),
        }
    }

    pub fn is_alive(self) -> bool {
        Self::with_id(self.pid) == Some(self)
    }

    /// Those that a socket is named after.
    pub fn listening() -> Result<BTreeSet<Self>, Failure> {
        Self::listening_for(MONITOR)
    }

    pub(super) fn listening_for(service: &str) -> Result<BTreeSet<Self>, Failure> {
        let sockets =
            fs::read("/proc/net/unix").map_err(|error| format!("cannot read /proc/net/unix: {error}"))?;
        let prefix = format!(" @{service}/");
        let process = |line: &str| Self::with_id(line.rsplit_once(&prefix)?.1.parse().ok()?);
        Ok(String::from_utf8_lossy(&sockets).lines().filter_map(process).collect())
    }

    /// The timeout is set first, since connecting to a stopped process can block.
    pub(super) fn connect(self, service: &str) -> io::Result<(UnixStream, Peer)> {
        let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
        for direction in [Timeout::Send, Timeout::Recv] {
            sockopt::set_socket_timeout(&socket, direction, Some(REPLY_TIMEOUT))?;
        }
        let address = SocketAddrUnix::new_abstract_name(format!("{service}/{}", self.pid).as_bytes())?;
        rustix::net::connect(&socket, &address)?;
        let peer = sockopt::socket_peercred(&socket)?;
        Ok((socket.into(), Peer { pid: peer.pid.as_raw_pid().unsigned_abs(), user: peer.uid.as_raw() }))
    }

    pub fn read(self) -> Result<Reading, Failure> {
        let (start, pid) = (Instant::now(), self.pid);
        loop {
            let why = match self.connect(MONITOR) {
                Err(error) => format!(
                    "{error}; a replay has no socket, nor has a run with --no-monitor or with \"monitor\" in its `leave_out`"
                ),
                Ok((stream, peer)) => {
                    let user = peer.vouch(pid, rustix::process::geteuid().as_raw())?.user;
                    let mut reply = Vec::new();
                    let read = stream.take(LARGEST_REPLY).read_to_end(&mut reply);
                    match read.map_err(|error| error.to_string()).and_then(|_| Run::parse(&reply)) {
                        Ok(run) => return Ok(Reading { process: self, user, run }),
                        Err(why) => printable(&why).into_owned(),
                    }
                }
            };
            if start.elapsed() >= REPLY_TIMEOUT || !self.is_alive() {
                return Err(format!("process {pid} gives no run report: {why}"));
            }
            thread::sleep(RETRY);
        }
    }
}

/// The executable with this process ID or plan's name, or else the only one.
pub fn find(wanted: Option<&str>) -> Result<Reading, Failure> {
    if let Some(pid) = wanted.and_then(|wanted| wanted.parse().ok()) {
        return Process::with_id(pid).ok_or(format!("there is no process {pid}"))?.read();
    }
    let named = |process: Process| process.read().map(|reading| (reading.run.plan.clone(), reading));
    let all = Process::listening()?.into_iter().map(|process| (process, named(process)));
    choose(wanted, all, "is running; start one with `qsc run PLAN`")
}

/// What the only one of `all` with the `wanted` name has answered. `none` ends the message for when there is no process.
pub(super) fn choose<T>(
    wanted: Option<&str>,
    all: impl Iterator<Item = (Process, Result<(String, T), Failure>)>,
    none: &str,
) -> Result<T, Failure> {
    let (mut found, mut lines) = (Vec::new(), String::new());
    for (process, answer) in all {
        match answer {
            Ok((plan, answer)) => {
                lines += &format!("\n  {}  {}", process.pid, printable(&plan));
                found.extend(wanted.is_none_or(|name| name == plan).then_some(answer));
            }
            Err(why) => lines += &format!("\n  {why}"),
        }
    }
    let named = wanted.map_or(String::new(), |name| format!(" named `{}`", printable(name)));
    match (found.pop(), found.len()) {
        (Some(only), 0) => Ok(only),
        (Some(_), _) => Err(format!("several executables{named} are running; give one's process ID:{lines}")),
        (None, _) if lines.is_empty() => Err(format!("no executable{named} {none}")),
        (None, _) => Err(format!("no executable{named} answers; there are:{lines}")),
    }
}
