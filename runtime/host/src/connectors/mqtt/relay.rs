//! The process that keeps a connection: it connects until the executable closes their socket.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::process::ExitCode;

use tokio::sync::mpsc::unbounded_channel;

use super::client::Client;
use super::dial::Dialer;
use super::frames;
use super::settings::Settings;
use crate::console::log;
use crate::link::LONGEST;
use crate::link::relay::{self, READY};

pub fn is_asked() -> bool {
    std::env::var_os(frames::VARIABLE).is_some()
}

/// An empty frame is the end.
fn next_frame(mut socket: &File, buffer: &mut [u8]) -> Vec<u8> {
    loop {
        match socket.read(buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::Interrupted) => {}
            read => return buffer[..read.unwrap_or(0)].into(),
        }
    }
}

pub fn run() -> ExitCode {
    relay::run(serve)
}

pub(super) fn serve(mut socket: &File) -> Result<(), String> {
    let (mut buffer, words) = (vec![0; LONGEST + 1], |error: io::Error| error.to_string());
    let settings = Settings::of(next_frame(socket, &mut buffer).get_mut(1..).unwrap_or_default())?;
    let has_login = Dialer::new(&settings)?.greeting.login.is_some();
    let is_local = ["localhost", "[::1]"].contains(&&*settings.host) || settings.host.starts_with("127.");
    if has_login && !settings.has_tls && !is_local {
        log(&format!("warning: {}: the password crosses the network in the clear; add `tls`", settings.name));
    }
    let ((sender, received), reading) = (unbounded_channel(), socket.try_clone().map_err(words)?);
    let read = move || {
        while let frame = next_frame(&reading, &mut buffer)
            && !frame.is_empty()
            && sender.send(frame).is_ok()
        {}
    };
    std::thread::Builder::new().spawn(read).map_err(words)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(words)?;
    let writing = socket.try_clone().map_err(words)?;
    let _ = socket.write(&[READY]);
    let outcome = runtime.block_on(async { Client::new(settings, writing, received).work().await });
    // The search for a name cannot be cancelled.
    runtime.shutdown_background();
    outcome
}
