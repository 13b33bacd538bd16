//! The connection on which an executable sends tuples, and its last report.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use qsc_formats::scope::{Frame, SERVICE};
use rustix::net::SendFlags;

use super::executables::{LARGEST_REPLY, Process};

/// How long it waits for a frame.
const WAIT: Duration = Duration::from_millis(100);
/// The kind, the step and the length of a frame.
const HEAD: usize = 12;

pub struct Connection {
    stream: UnixStream,
    /// What has come of the next frames.
    received: Vec<u8>,
}

impl Connection {
    pub fn open(process: Process) -> Option<Self> {
        let (stream, peer) = process.connect(SERVICE).ok()?;
        peer.vouch(process.pid, rustix::process::geteuid().as_raw()).ok()?;
        stream.set_read_timeout(Some(WAIT)).ok()?;
        Some(Self { stream, received: Vec::new() })
    }

    /// An executable that stands still takes none, and one that has gone may have left frames. So this cannot fail.
    pub fn wish(&self, wishes: &[u8]) {
        let _ = rustix::net::send(&self.stream, wishes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    /// Waits for a moment, and gives `each` the frames that have come. Fails at the end of the connection.
    pub fn receive(&mut self, mut each: impl FnMut(Frame, usize, &[u8]) -> Option<()>) -> io::Result<()> {
        let mut bytes = [0; 1 << 16];
        match self.stream.read(&mut bytes) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.received.extend_from_slice(&bytes[..count]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
        let mut left = &self.received[..];
        while let Some((head, rest)) = left.split_first_chunk::<HEAD>() {
            let [kind, step, length] =
                [0, 1, 2].map(|at| u32::from_le_bytes(head.as_chunks().0[at]) as usize);
            let frame = Frame::ALL
                .get(kind)
                .filter(|_| length as u64 <= LARGEST_REPLY)
                .ok_or(ErrorKind::InvalidData)?;
            let Some((content, rest)) = rest.split_at_checked(length) else { break };
            each(*frame, step, content).ok_or(ErrorKind::InvalidData)?;
            left = rest;
        }
        self.received.drain(..self.received.len() - left.len());
        Ok(())
    }
}
