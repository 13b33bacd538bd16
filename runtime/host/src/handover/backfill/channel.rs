//! The socket between a run and its backfiller. A message is its length, and a snapshot.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use qsc_core::{Span, State};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use crate::snapshot::Snapshot;
use crate::sys;

const RECORD: (&str, &str) = ("message", "a message");
const EXTENSIONS: [&str; 2] = ["annex", "changes"];

pub struct Channel(pub UnixStream);

fn pass_extensions(snapshot: &mut Snapshot, extensions: &mut [&mut dyn State]) {
    for (name, extension) in EXTENSIONS.into_iter().zip(extensions) {
        snapshot.pass((name, RECORD.1), &mut |tape| extension.pass(tape));
    }
}

impl Channel {
    pub fn send(&mut self, message: &mut dyn State) -> io::Result<()> {
        self.send_with(message, &mut [])
    }

    /// An executable that does not know one of the `extensions` passes over it.
    pub fn send_with(
        &mut self,
        message: &mut dyn State,
        extensions: &mut [&mut dyn State],
    ) -> io::Result<()> {
        let mut snapshot = Snapshot::with_room(0);
        snapshot.pass(RECORD, &mut |tape| message.pass(tape));
        pass_extensions(&mut snapshot, extensions);
        let bytes = snapshot.seal();
        self.0.write_all(&[&(bytes.len() as u32).to_le_bytes(), bytes].concat())
    }

    /// Whether the other end has said something, or has gone.
    pub fn is_readable(&self, timeout: Span) -> bool {
        sys::is_readable(&self.0, timeout)
    }

    pub fn receive(&mut self, message: &mut dyn State) -> io::Result<()> {
        self.receive_with(message, &mut [])
    }

    pub fn receive_with(
        &mut self,
        message: &mut dyn State,
        extensions: &mut [&mut dyn State],
    ) -> io::Result<()> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
        self.0.read_exact(&mut bytes)?;
        let mut snapshot = Snapshot::read(bytes).map_err(io::Error::other)?;
        snapshot.pass(RECORD, &mut |tape| message.pass(tape));
        pass_extensions(&mut snapshot, extensions);
        snapshot.check().map_err(io::Error::other)
    }

    /// A descriptor travels beside one byte.
    pub fn send_descriptor(&self, file: &File) -> io::Result<()> {
        let (files, mut space) = ([file.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        Ok(sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL).map(drop)?)
    }

    pub fn receive_descriptor(&self) -> io::Result<File> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let received = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        received.map(File::from).ok_or(ErrorKind::UnexpectedEof.into())
    }
}
