//! The client of `qsc set`. The runtime's `params/control.rs` has the protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use super::Failure;
use super::executables::{Process, RETRY, choose};

const SERVICE: &str = "qstream-set";
const GREETING: &str = "qstream set 1 ";
/// A hand-over closes the socket for a moment.
const REOPENING: Duration = Duration::from_secs(2);
/// A change is on the disk before it is answered.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: u64 = 16 << 20;
const NO_SOCKET: &str = "only a live run does, of a plan whose expressions read a parameter and whose `leave_out` lacks \"param\"";

/// A run that waits for a request.
struct Session {
    process: Process,
    plan: String,
    socket: BufReader<UnixStream>,
}

impl Session {
    fn open(process: Process) -> Result<Self, Failure> {
        let (start, pid) = (Instant::now(), process.pid);
        loop {
            let why = match process.connect(SERVICE) {
                Err(_) => format!("process {pid} takes no changes; {NO_SOCKET}"),
                Ok((socket, peer)) => {
                    peer.vouch(pid, rustix::process::geteuid().as_raw())?;
                    let (mut socket, mut line) = (BufReader::new(socket), String::new());
                    let _ = socket.by_ref().take(1 << 16).read_line(&mut line);
                    match line.strip_prefix(GREETING).and_then(|name| serde_json::from_str(name).ok()) {
                        Some(plan) => return Ok(Self { process, plan, socket }),
                        None if line.is_empty() => {
                            format!("process {pid} does not answer, and nothing is changed")
                        }
                        None => return Err(format!("process {pid} needs a newer qsc")),
                    }
                }
            };
            if start.elapsed() >= REOPENING || !process.is_alive() {
                return Err(why);
            }
            thread::sleep(RETRY);
        }
    }

    /// `None` if it has closed the socket without a word, and so without a change.
    fn ask(mut self, assignments: &[String]) -> Option<Result<String, Failure>> {
        let request: String = assignments.iter().map(|assignment| format!("{assignment}\0")).collect();
        let (socket, mut reply) = (self.socket.get_mut(), String::new());
        socket
            .set_read_timeout(Some(REPLY_TIMEOUT))
            .and_then(|()| socket.write_all((request + "\0").as_bytes()))
            .ok()?;
        let read = self.socket.take(LARGEST_REPLY).read_to_string(&mut reply);
        match reply.split_once('\n') {
            Some(("ok", text)) => Some(Ok(text.into())),
            Some((_, why)) => Some(Err(format!("nothing is changed: {why}"))),
            None if read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock) => {
                let pid = self.process.pid;
                Some(Err(format!(
                    "process {pid} has stalled, and may yet make the change; `qsc set {pid}` shows its values"
                )))
            }
            None => None,
        }
    }
}

fn find(wanted: &str) -> Result<Process, Failure> {
    if let Ok(pid) = wanted.parse() {
        return Process::with_id(pid).ok_or(format!("there is no process {pid}"));
    }
    let named = |process| Session::open(process).map(|Session { plan, .. }| (plan, process));
    let all = Process::listening_for(SERVICE)?.into_iter().map(|process| (process, named(process)));
    choose(Some(wanted), all, &format!("takes changes; {NO_SOCKET}"))
}

/// Makes all `assignments` in the run with this process ID or plan's name, or lists its parameters if there are none.
pub fn set(wanted: &str, assignments: &[String]) -> Result<String, Failure> {
    let process = find(wanted)?;
    for _ in 0..3 {
        if let Some(outcome) = Session::open(process)?.ask(assignments) {
            return outcome;
        }
    }
    Err(format!("process {} does not take the request; is it larger than 1 MiB?", process.pid))
}
