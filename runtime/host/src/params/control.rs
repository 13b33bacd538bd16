//! The socket on which a live run takes `qsc set`.
//!
//! The run speaks first: a line with the protocol and the plan's name. The client then sends each `NAME=VALUE` with
//! a zero byte after it, and one more of those. It gets `ok` or `refused` on a line, and then text for the user.
//! A client that has given up on a stalled run has sent nothing, so no change comes after it has gone.

use std::io::{ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use qsc_core::{Span, Time};
use qsc_formats::json;

use crate::console::log;
use crate::sys;

const GREETING: &str = "qstream set 1";
const LARGEST: u64 = 1 << 20;
/// How long a client has for its request, and for taking the reply.
const PATIENCE: Span = Span(5_000_000_000);
const REPLY_TIMEOUT: Duration = Duration::from_millis(100);
const MOST_CLIENTS: usize = 16;

pub struct Request {
    socket: UnixStream,
    pub user: u32,
    bytes: Vec<u8>,
    deadline: Time,
}

impl Request {
    fn is_whole(&self) -> bool {
        matches!(self.bytes[..], [0] | [.., 0, 0])
    }

    /// Returns false if it will never be whole.
    fn read(&mut self) -> bool {
        let room = LARGEST - self.bytes.len() as u64;
        let read = (&self.socket).take(room).read_to_end(&mut self.bytes);
        read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) && sys::now() < self.deadline
    }

    pub fn assignments(&self) -> Result<Vec<&str>, String> {
        let text = str::from_utf8(&self.bytes).map_err(|_| "a value is not UTF-8")?;
        Ok(text.split('\0').filter(|assignment| !assignment.is_empty()).collect())
    }

    pub fn reply(mut self, outcome: Result<String, String>) {
        let text = outcome.map_or_else(|why| format!("refused\n{why}"), |text| format!("ok\n{text}"));
        let _ = self.socket.set_nonblocking(false).and(self.socket.set_write_timeout(Some(REPLY_TIMEOUT)));
        let _ = self.socket.write_all(text.as_bytes());
    }
}

pub struct Control {
    listener: UnixListener,
    greeting: String,
    waiting: Vec<Request>,
}

impl Control {
    pub fn listen(plan: &str) -> Option<Self> {
        let listener = SocketAddr::from_abstract_name(format!("qstream-set/{}", std::process::id()))
            .and_then(|address| UnixListener::bind_addr(&address))
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .inspect_err(|error| log(&format!("warning: `qsc set` cannot reach this run: {error}")));
        let greeting = format!("{GREETING} {}\n", json::string(plan));
        Some(Self { listener: listener.ok()?, greeting, waiting: Vec::new() })
    }

    /// The next that has arrived in full, from this user or from root.
    pub fn request(&mut self) -> Option<Request> {
        for _ in self.waiting.len()..MOST_CLIENTS {
            let Ok((mut socket, _)) = self.listener.accept() else { break };
            if let Some(user) = sys::socket::trusted_user(&socket)
                && socket
                    .set_nonblocking(true)
                    .and_then(|()| socket.write_all(self.greeting.as_bytes()))
                    .is_ok()
            {
                self.waiting.push(Request {
                    socket,
                    user,
                    bytes: Vec::new(),
                    deadline: sys::now() + PATIENCE,
                });
            }
        }
        self.waiting.retain_mut(Request::read);
        self.waiting.iter().position(Request::is_whole).map(|place| self.waiting.remove(place))
    }
}
