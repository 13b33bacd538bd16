//! The process that keeps a connection: it connects until the executable closes their socket.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::process::ExitCode;
use std::time::Duration;

use rumqttc::{AsyncClient, Event, Outgoing, Packet, Publish, QoS, SubscribeReasonCode};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::super::{LONGEST, sys};
use super::connection::{self, explain, quality};
use super::link::{self, *};
use super::session::Session;
use super::settings::Settings;
use crate::host::report::Count;
use crate::host::{self, say};

/// The pauses between attempts to connect grow from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];
/// How long it goes on without a confirmation once the executable has left it.
const LINGER: Duration = Duration::from_secs(3);
/// How long it may take to leave the broker in order.
const FAREWELL: Duration = Duration::from_secs(1);

pub fn is_asked() -> bool {
    std::env::var_os(link::VARIABLE).is_some()
}

struct Relay {
    settings: Settings,
    socket: File,
    /// The executable's frames. It holds no more than the publisher's window.
    orders: UnboundedReceiver<Vec<u8>>,
    /// Set when the executable has gone: when to give up what is not delivered.
    deadline: Option<Instant>,
    session: Session,
    /// Set while there is a connection.
    client: Option<AsyncClient>,
    has_connected: bool,
    is_subscribed: bool,
    /// What was last said of the connection, since it was up.
    complaint: Option<String>,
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
    // A supervisor signals every process of a service. This one still has the last results to deliver.
    host::sys::hold_requests(true);
    host::sys::drop_priority();
    sys::use_built_in_resolvers();
    let _ = std::fs::write("/proc/self/comm", "qstream-relay");
    // In a hand-over it inherits all that is open, and would keep other relays from seeing their end.
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    open.into_iter().filter(|&descriptor| descriptor > 2).for_each(host::sys::close);

    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { return ExitCode::FAILURE };
    let mut socket = File::from(socket);
    let Err(why) = serve(&socket) else { return ExitCode::SUCCESS };
    let _ = socket.write(&[&[FAILED], why.as_bytes()].concat());
    ExitCode::FAILURE
}

fn serve(socket: &File) -> Result<(), String> {
    let (mut buffer, words) = (vec![0; LONGEST + 1], |error: io::Error| error.to_string());
    let settings = Settings::of(next_frame(socket, &mut buffer).get_mut(1..).unwrap_or_default())?;
    let has_login = connection::options(&settings)?.credentials().is_some();
    let is_local = ["localhost", "[::1]"].contains(&&*settings.host) || settings.host.starts_with("127.");
    if has_login && !settings.has_tls && !is_local {
        say(&format!("warning: {}: the password crosses the network in the clear; add `tls`", settings.name));
    }
    let ((frames, orders), reading) = (unbounded_channel(), socket.try_clone().map_err(words)?);
    let read = move || {
        while let frame = next_frame(&reading, &mut buffer)
            && !frame.is_empty()
            && frames.send(frame).is_ok()
        {}
    };
    std::thread::Builder::new().spawn(read).map_err(words)?;
    let (socket, (deadline, session, client, has_connected, is_subscribed, complaint)) =
        (socket.try_clone().map_err(words)?, Default::default());
    let mut relay = Relay {
        settings,
        socket,
        orders,
        deadline,
        session,
        client,
        has_connected,
        is_subscribed,
        complaint,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(words)?;
    relay.tell(READY, &[]);
    let outcome = runtime.block_on(relay.work());
    // The search for a name cannot be cancelled.
    runtime.shutdown_background();
    outcome
}

/// Why a connection is over.
enum Ending {
    /// The executable has gone, and nothing is left to do.
    Finished,
    Broken(String),
    /// Trying again cannot help.
    Fatal(String),
}

impl Relay {
    /// It waits for an executable that is behind, and so in turn does the broker.
    fn tell(&mut self, letter: u8, content: &[u8]) {
        let _ = self.socket.write(&[&[letter], content].concat());
    }

    /// Takes the executable's frames until `work` is done, which is never dropped half-way but at the end.
    async fn attend<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> Result<T, Ending> {
        loop {
            if let Some(client) = &self.client {
                let Settings { topic, is_retained, is_exactly_once, .. } = &self.settings;
                let publish = |message: &[u8]| {
                    client.try_publish(topic, quality(&self.settings), *is_retained, message).is_ok()
                };
                // Mosquitto lets 20 be under way "exactly once".
                self.session.submit(if *is_exactly_once { 16 } else { 128 }, publish);
            }
            if self.deadline.is_some() && self.session.undelivered() == 0 {
                return Err(Ending::Finished);
            }
            tokio::select! {
                done = &mut work => return Ok(done),
                order = self.orders.recv(), if self.deadline.is_none() => match order.as_deref() {
                    Some([MESSAGE, message @ ..]) => self.session.queue(message.into()),
                    Some(_) => return Err(Ending::Finished),
                    None => self.deadline = Some(Instant::now() + LINGER),
                },
                () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                    let (name, rows) = (&self.settings.name, Count(self.session.undelivered() as u64, "row"));
                    say(&format!("error: {name}: {rows} lost, since the broker has not confirmed them"));
                    return Err(Ending::Finished);
                }
            }
        }
    }

    fn receive(&mut self, publish: &Publish) {
        let is_new = publish.qos != QoS::ExactlyOnce || self.session.receive(publish.pkid, &publish.payload);
        match publish.payload.len() {
            _ if !is_new || (publish.retain && !self.settings.is_retained) => {}
            ..=LONGEST => self.tell(MESSAGE, &publish.payload),
            _ => self.tell(OVERSIZED, &[]),
        }
    }

    fn come_up(&mut self) {
        if self.complaint.take().is_some() {
            say(&format!("note: {}: connected", self.settings.name));
        }
        self.tell(UP, &[]);
    }

    fn handle(&mut self, event: Event) -> Result<(), Ending> {
        match event {
            Event::Incoming(Packet::Publish(publish)) if self.settings.is_source => self.receive(&publish),
            Event::Incoming(Packet::PubRel(packet)) => self.session.release(packet.pkid),
            Event::Incoming(Packet::SubAck(packet))
                if packet.return_codes.contains(&SubscribeReasonCode::Failure) =>
            {
                return Err(Ending::Fatal(
                    "the broker refuses the subscription; check this user's rights".into(),
                ));
            }
            Event::Incoming(Packet::SubAck(_)) => {
                self.is_subscribed = true;
                self.come_up();
            }
            Event::Outgoing(Outgoing::Publish(number)) => self.session.published(number),
            Event::Incoming(Packet::PubRec(packet)) => self.session.accepted(packet.pkid),
            Event::Incoming(
                Packet::PubAck(rumqttc::PubAck { pkid }) | Packet::PubComp(rumqttc::PubComp { pkid }),
            ) => {
                self.session.completed(pkid);
                self.deadline = self.deadline.map(|_| Instant::now() + LINGER);
                self.tell(DELIVERED, &self.session.delivered.to_le_bytes());
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes one connection, and keeps it for as long as it lasts.
    async fn converse(&mut self) -> Result<(), Ending> {
        let options = connection::options(&self.settings).map_err(Ending::Broken)?;
        let (client, mut events) = connection::client(options);
        let accepted =
            self.attend(pin!(events.poll())).await?.map_err(|error| Ending::Broken(explain(error)))?;
        let is_remembered =
            matches!(accepted, Event::Incoming(Packet::ConnAck(packet)) if packet.session_present);
        if !std::mem::replace(&mut self.has_connected, true) && is_remembered {
            // That session is an earlier run's, with messages from before this one.
            drop(events);
            let forgotten = connection::forget(&self.settings).await;
            self.has_connected = forgotten.is_ok();
            return forgotten.map_err(Ending::Broken);
        }
        connection::resume(&mut events, &mut self.session, &self.settings, is_remembered);
        if self.is_subscribed && !is_remembered {
            self.is_subscribed = false;
            self.tell(LAPSED, &[]);
        }
        if self.settings.is_source && !self.is_subscribed {
            let _ = client.try_subscribe(&self.settings.topic, quality(&self.settings));
        } else {
            self.come_up();
        }
        self.client = Some(client.clone());
        let error = loop {
            let polled = self.attend(pin!(events.poll())).await;
            match polled {
                Ok(Ok(event)) => self.handle(event)?,
                Ok(Err(error)) => break error,
                Err(ending) => {
                    let _ = client.try_disconnect();
                    let leaving = async {
                        while events
                            .poll()
                            .await
                            .is_ok_and(|event| event != Event::Outgoing(Outgoing::Disconnect))
                        {
                        }
                    };
                    let _ = timeout(FAREWELL, leaving).await;
                    return Err(ending);
                }
            }
        };
        // It may have answered packets that it has not told of yet.
        std::mem::take(&mut events.state.events).into_iter().try_for_each(|event| self.handle(event))?;
        Err(Ending::Broken(explain(error)))
    }

    async fn work(&mut self) -> Result<(), String> {
        let mut pause = PAUSES[0];
        let outcome = loop {
            let (began, ending) = (Instant::now(), self.converse().await);
            if self.client.take().is_some() && began.elapsed() > PAUSES[1] {
                pause = PAUSES[0];
            }
            match ending {
                Ok(()) => {}
                Err(Ending::Finished) => break Ok(()),
                Err(Ending::Fatal(why)) => break Err(why),
                Err(Ending::Broken(why)) if self.complaint.as_ref() == Some(&why) => {}
                Err(Ending::Broken(why)) => {
                    say(&format!("warning: {}: {why}; trying again", self.settings.name));
                    self.tell(DOWN, why.as_bytes());
                    self.complaint = Some(why);
                }
            }
            if self.attend(pin!(sleep(pause))).await.is_err() {
                break Ok(());
            }
            pause = (2 * pause).min(PAUSES[1]);
        };
        // The broker's state for a random `client_id` serves no other run. That for a given one stays,
        // since the next run may have begun.
        if self.has_connected && self.settings.needs_session() && !self.settings.is_named {
            let _ = timeout(FAREWELL, connection::forget(&self.settings)).await;
        }
        outcome
    }
}
