//! Keeps a subscription up, and tells the plan what comes of it, until the plan closes their socket.

use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Server;
use super::session::{DENIAL, Session};
use super::subscriber::Subscriber;
use crate::Subscription;
use crate::frames::{Frame, Trouble};

/// The pause before the next attempt doubles from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(4)];
/// A server may lock a user out whose password keeps being wrong.
const AFTER_DENIAL: Duration = Duration::from_secs(30);

/// Waits while the plan is behind. If that has gone, the next wait for the server ends.
pub fn tell(mut socket: &File, frame: Frame) {
    let _ = socket.write_all(&frame.bytes());
}

/// Ends when the plan has closed its end. It sends nothing.
fn end_of(socket: &File) -> std::io::Result<oneshot::Receiver<()>> {
    let (mut socket, (sender, receiver)) = (socket.try_clone()?, oneshot::channel());
    std::thread::Builder::new().spawn(move || {
        while socket.read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::Interrupted) {}
        drop(sender);
    })?;
    Ok(receiver)
}

pub fn relay(server: &Server, subscription: &'static Subscription, socket: &File) -> Result<(), String> {
    let mut end = end_of(socket).map_err(|error| error.to_string())?;
    super::block_on(async {
        let mut pause = PAUSES[0];
        loop {
            let opened = tokio::select! {
                _ = &mut end => return Ok(()),
                opened = Session::open(server, false) => opened,
            };
            match opened {
                Ok(session) => {
                    session
                        .weakness(server)
                        .iter()
                        .for_each(|why| tell(socket, Frame::Trouble(Trouble::Insecure, 1, why)));
                    let (since, mut subscriber) = (Instant::now(), Subscriber::new(subscription, socket));
                    let fault = tokio::select! {
                        _ = &mut end => None,
                        Err(fault) = subscriber.follow(&session.channel) => Some(fault),
                    };
                    subscriber.flush();
                    fault.iter().for_each(|fault| tell(socket, Frame::Down(&fault.text)));
                    session.close().await;
                    if fault.is_none() {
                        return Ok(());
                    } else if since.elapsed() > PAUSES[1] {
                        pause = PAUSES[0];
                    }
                }
                Err(fault) => {
                    tell(socket, Frame::Down(&fault.text));
                    pause = if DENIAL.contains(&fault.status) { AFTER_DENIAL } else { pause };
                }
            }
            if tokio::time::timeout(pause, &mut end).await.is_ok() {
                return Ok(());
            }
            pause = PAUSES[1].min(2 * pause);
        }
    })
}
