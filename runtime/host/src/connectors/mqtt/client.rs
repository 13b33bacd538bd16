//! What a relay says to the broker and to its executable, from one connection to the next.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use rumqttc::{Packet, PubAck, PubComp, PubRec, PubRel, Publish, QoS, Subscribe, SubscribeReasonCode};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::connection::Connection;
use super::dial::{Accepted, Dialer, KEEP_ALIVE};
use super::frames::{DELAYED, DELIVERED, DOWN, DOWNGRADED, LAPSED, MESSAGE, OVERSIZED, TALLY, UP};
use super::outbox::Outbox;
use super::session::{Send, Session};
use super::settings::Settings;
use crate::console::{Count, log};
use crate::link::LONGEST;

/// The pauses between attempts to connect grow from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];
/// So does its timeout for a broker that answers, but does not confirm. MQTT lets a client send again
/// only on a new connection.
const TIMEOUT: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];
/// How long it goes on without a confirmation once the executable has left it.
const LINGER: Duration = Duration::from_secs(3);
/// If all is in the spool, for which the next run may be waiting: how long it goes on sending, and waiting.
const DRAIN_TIMEOUT: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];
/// How long it may take to leave the broker in order.
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// By then the broker has published the will of the run before, so it says once more that it is there.
const SECOND_GREETING: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);
/// A longer wait is a stall. A packet that is there within the second has waited through it.
const STALL: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(2)];

/// Why a connection is over.
enum Ending {
    /// The executable has gone, and nothing is left to do.
    Finished,
    Broken(String),
    /// Trying again cannot help.
    Fatal(String),
}

pub struct Client {
    settings: Settings,
    socket: File,
    /// The executable's frames. It holds no more than the publisher's window.
    frames: UnboundedReceiver<Vec<u8>>,
    /// When the executable went, if it has.
    left_at: Option<Instant>,
    outbox: Outbox,
    session: Session,
    /// When the broker last confirmed a message or owed nothing, and how long it may take from then.
    confirmed_at: Instant,
    timeout: Duration,
    next_tick: Instant,
    /// How long it has stalled, while it reads what came meanwhile. TCP keeps no times of arrival.
    stall: Duration,
    second_greeting: Option<Instant>,
    /// Where the broker was last reached.
    address: Option<SocketAddr>,
    has_connected: bool,
    is_subscribed: bool,
    /// What was last said of the connection, since it was up.
    last_warning: Option<String>,
}

fn packet(settings: &Settings, send: Send) -> Packet {
    match send {
        Send::Publish { number, message, is_repeated } => Packet::Publish(Publish {
            pkid: number,
            dup: is_repeated,
            retain: settings.is_retained,
            ..Publish::new(&settings.topic, settings.quality(), message)
        }),
        Send::Release(number) => Packet::PubRel(PubRel::new(number)),
    }
}

impl Client {
    pub fn new(settings: Settings, socket: File, frames: UnboundedReceiver<Vec<u8>>) -> Self {
        let (left_at, session, second_greeting, address, has_connected, is_subscribed, last_warning) =
            Default::default();
        Self {
            outbox: Outbox::new(&settings),
            settings,
            socket,
            frames,
            left_at,
            session,
            confirmed_at: Instant::now(),
            timeout: TIMEOUT[0],
            next_tick: Instant::now(),
            stall: Duration::ZERO,
            second_greeting,
            address,
            has_connected,
            is_subscribed,
            last_warning,
        }
    }

    /// It waits for an executable that is behind, and so in turn does the broker.
    fn tell(&mut self, letter: u8, content: &[u8]) {
        let _ = self.socket.write(&[&[letter], content].concat());
    }

    /// Whether it still begins to send messages.
    fn is_sending(&self) -> bool {
        self.left_at.is_none_or(|left| left.elapsed() < DRAIN_TIMEOUT[0] || self.outbox.unspooled() > 0)
    }

    /// Whether to end, once the executable has gone. It tells of what is left.
    fn is_finished(&self, is_connected: bool) -> bool {
        let Some(left) = self.left_at else { return false };
        let (name, lost, kept) = (&self.settings.name, self.outbox.unspooled(), self.outbox.spooled());
        let is_over = match (lost, kept) {
            (0, 0) => true,
            (0, _) => {
                !is_connected
                    || left.elapsed() > DRAIN_TIMEOUT[1]
                    || !self.is_sending() && self.session.unsettled() == 0
            }
            _ => left.max(self.confirmed_at).elapsed() > LINGER,
        };
        if is_over && lost > 0 {
            let rows = Count(lost, "row");
            log(&format!("error: {name}: {rows} lost, since the broker has not confirmed them"));
        }
        if let Some((path, _)) = self.settings.spool.as_ref().filter(|_| is_over && kept > 0) {
            log(&format!("note: {name}: {path} keeps {} for the next live run", Count(kept, "row")));
        }
        is_over
    }

    /// Waits for `work`, for a frame of the executable, or for a tick. `None` unless it is the first.
    async fn wait_once<T>(
        &mut self,
        work: impl Future<Output = T>,
        is_connected: bool,
    ) -> Result<Option<T>, Ending> {
        if Instant::now() >= self.next_tick {
            self.next_tick = Instant::now() + TICK;
            self.outbox.maintain();
        }
        if let Some(tally) = self.outbox.take_tally() {
            self.tell(TALLY, &tally.bytes());
            self.tell(DELIVERED, &self.outbox.released.to_le_bytes());
        }
        if self.is_finished(is_connected) {
            return Err(Ending::Finished);
        }
        tokio::select! {
            biased;
            frame = self.frames.recv(), if self.left_at.is_none() => match frame.as_deref() {
                Some([MESSAGE, message @ ..]) => self.outbox.push(message.into()),
                Some(_) => return Err(Ending::Finished),
                None => self.left_at = Some(Instant::now()),
            },
            done = work => return Ok(Some(done)),
            () = sleep_until(self.next_tick) => {}
        }
        Ok(None)
    }

    /// The same without a connection, until `work` is done.
    async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Ending> {
        let mut work = pin!(work);
        loop {
            if let Some(done) = self.wait_once(&mut work, false).await? {
                return Ok(done);
            }
        }
    }

    fn pass_on(&mut self, message: &[u8]) {
        let began = Instant::now();
        self.tell(MESSAGE, message);
        self.stall =
            self.stall.max(Some(began.elapsed()).filter(|&wait| wait > STALL[0]).unwrap_or_default());
        if self.settings.stamps_arrivals && !self.stall.is_zero() {
            self.tell(DELAYED, &(self.stall.as_nanos() as i64).to_le_bytes());
        }
    }

    fn receive(&mut self, publish: &Publish, connection: &mut Connection) {
        let is_new = publish.qos != QoS::ExactlyOnce || self.session.receive(publish.pkid, &publish.payload);
        let topic =
            if self.settings.gives_topics { [publish.topic.as_bytes(), &[0]].concat() } else { Vec::new() };
        match topic.len() + publish.payload.len() {
            _ if !is_new || !self.settings.is_source || (publish.retain && !self.settings.is_retained) => {}
            ..=LONGEST => self.pass_on(&[&topic[..], &publish.payload].concat()),
            _ => self.tell(OVERSIZED, &[]),
        }
        match publish.qos {
            QoS::AtMostOnce => {}
            QoS::AtLeastOnce => connection.send(Packet::PubAck(PubAck::new(publish.pkid))),
            QoS::ExactlyOnce => connection.send(Packet::PubRec(PubRec::new(publish.pkid))),
        }
    }

    /// Has the broker keep, on the topic of the will, whether this client is there.
    fn announce(&self, is_there: bool, connection: &mut Connection) {
        if let Some([topic, gone, there]) = &self.settings.will {
            let message = if is_there { there } else { gone };
            connection.send(Packet::Publish(Publish {
                retain: true,
                ..Publish::new(topic, QoS::AtMostOnce, &**message)
            }));
        }
    }

    fn come_up(&mut self) {
        if self.last_warning.take().is_some() {
            log(&format!("note: {}: connected", self.settings.name));
        }
        self.tell(UP, &[]);
    }

    fn subscribed(&mut self, answer: Option<&SubscribeReasonCode>) -> Result<(), Ending> {
        let Some(&SubscribeReasonCode::Success(granted)) = answer else {
            return Err(Ending::Fatal(
                "the broker refuses the subscription; check this user's rights".into(),
            ));
        };
        if granted < self.settings.quality() {
            let (name, asked) = (&self.settings.name, self.settings.quality() as u8);
            let risk = if granted == QoS::AtMostOnce { "lose" } else { "repeat" };
            let granted = granted as u8;
            log(&format!(
                "warning: {name}: the broker grants QoS {granted} and not {asked}, so it may {risk} messages"
            ));
            self.tell(DOWNGRADED, &[]);
        }
        self.is_subscribed = true;
        self.come_up();
        Ok(())
    }

    fn handle(&mut self, packet: Packet, connection: &mut Connection) -> Result<(), Ending> {
        match packet {
            Packet::Publish(publish) => self.receive(&publish, connection),
            Packet::PubRel(PubRel { pkid }) => {
                self.session.release(pkid);
                connection.send(Packet::PubComp(PubComp::new(pkid)));
            }
            Packet::SubAck(answer) if self.settings.is_source => {
                self.subscribed(answer.return_codes.first())?
            }
            Packet::PubRec(PubRec { pkid }) => {
                self.session.accepted(pkid);
                connection.send(Packet::PubRel(PubRel::new(pkid)));
            }
            Packet::PubAck(PubAck { pkid }) | Packet::PubComp(PubComp { pkid }) => {
                self.session.completed(pkid);
                self.timeout = TIMEOUT[0];
            }
            _ => {}
        }
        Ok(())
    }

    /// Forgets the messages that are settled, and sends those that may be under way in their place.
    fn publish(&mut self, connection: &mut Connection) {
        while let Some(is_delivered) = self.session.settle() {
            self.outbox.settle(is_delivered);
            self.confirmed_at = Instant::now();
        }
        // Mosquitto lets 20 be under way "exactly once".
        let window = if self.settings.is_exactly_once { 16 } else { 128 };
        while self.session.unsettled() < window
            && self.is_sending()
            && let Some(message) = self.outbox.give()
        {
            self.session.queue(message);
        }
        self.session.submit(|send| connection.send(packet(&self.settings, send)));
    }

    /// Keeps a connection for as long as it lasts.
    async fn keep(&mut self, connection: &mut Connection) -> Result<(), Ending> {
        let [mut heard_at, mut asked_at, mut owes_since] = [Instant::now(); 3];
        loop {
            if self.session.unsettled() == 0 && self.is_subscribed == self.settings.is_source {
                owes_since = Instant::now();
            }
            self.publish(connection);
            if asked_at.elapsed() >= KEEP_ALIVE {
                asked_at = Instant::now();
                connection.send(Packet::PingReq);
            }
            if self.second_greeting.take_if(|due| *due <= Instant::now()).is_some() {
                self.announce(true, connection);
            }
            let (began, heard) = (Instant::now(), self.wait_once(connection.next(), true).await?);
            match began.elapsed() {
                wait if wait > TICK + STALL[0] => self.stall = wait,
                wait if wait > STALL[1] => self.stall = Duration::ZERO,
                _ => {}
            }
            if let Some(packet) = heard {
                self.handle(packet.map_err(Ending::Broken)?, connection)?;
                heard_at = Instant::now();
            } else if heard_at.elapsed() > 2 * KEEP_ALIVE {
                return Err(Ending::Broken("the broker does not answer".into()));
            } else if owes_since.max(self.confirmed_at).elapsed() > self.timeout {
                self.timeout = (2 * self.timeout).min(TIMEOUT[1]);
                let what = if self.settings.is_source { "the subscription" } else { "a message" };
                return Err(Ending::Broken(format!("the broker does not confirm {what}")));
            }
        }
    }

    /// Has the broker drop the session that it keeps under this client's name.
    fn forget(&self) -> impl Future<Output = Result<(), String>> + use<> {
        let (dialer, host, last) = (Dialer::new(&self.settings), self.settings.address(), self.address);
        async move {
            let mut dialer = dialer?;
            (dialer.greeting.clean_session, dialer.greeting.last_will) = (true, None);
            let _ = timeout(DISCONNECT_TIMEOUT, dialer.dial(host, last).await?.connection.close()).await;
            Ok(())
        }
    }

    /// Makes one connection, and ends it.
    async fn connect_once(&mut self) -> Result<(), Ending> {
        let dialing =
            Dialer::new(&self.settings).map_err(Ending::Broken)?.dial(self.settings.address(), self.address);
        let Accepted { mut connection, is_remembered, address } =
            self.wait_for(dialing).await?.map_err(Ending::Broken)?;
        self.address = Some(address);
        if !self.has_connected && is_remembered {
            // That session is an earlier run's, with messages from before this one.
            drop(connection);
            self.wait_for(self.forget()).await?.map_err(Ending::Broken)?;
            self.has_connected = true;
            return Ok(());
        }
        self.has_connected = true;
        let resent = self.session.resume(is_remembered, |send| connection.send(packet(&self.settings, send)));
        self.outbox.note_resent(resent);
        self.announce(true, &mut connection);
        self.second_greeting = Some(Instant::now() + SECOND_GREETING);
        if self.is_subscribed && !is_remembered {
            self.is_subscribed = false;
            self.tell(LAPSED, &[]);
        }
        if self.settings.is_source && !self.is_subscribed {
            let subscribe = Subscribe::new(&self.settings.topic, self.settings.quality());
            connection.send(Packet::Subscribe(Subscribe { pkid: 1, ..subscribe }));
        } else {
            self.come_up();
        }
        let kept = self.keep(&mut connection).await;
        if !matches!(kept, Err(Ending::Broken(_))) {
            self.outbox.close();
            self.announce(false, &mut connection);
            let _ = timeout(DISCONNECT_TIMEOUT, connection.close()).await;
        }
        kept
    }

    pub async fn work(&mut self) -> Result<(), String> {
        let mut pause = PAUSES[0];
        let outcome = loop {
            let (began, ending) = (Instant::now(), self.connect_once().await);
            if began.elapsed() > PAUSES[1] {
                pause = PAUSES[0];
            }
            match ending {
                Ok(()) => {}
                Err(Ending::Finished) => break Ok(()),
                Err(Ending::Fatal(why)) => break Err(why),
                Err(Ending::Broken(why)) if self.last_warning.as_ref() == Some(&why) => {}
                Err(Ending::Broken(why)) => {
                    log(&format!("warning: {}: {why}; trying again", self.settings.name));
                    self.tell(DOWN, why.as_bytes());
                    self.last_warning = Some(why);
                }
            }
            if self.wait_for(sleep(pause)).await.is_err() {
                break Ok(());
            }
            pause = (2 * pause).min(PAUSES[1]);
        };
        self.outbox.close();
        // The broker's state for a random `client_id` serves no other run. That for a given one stays,
        // since the next run may have begun.
        if self.has_connected && self.settings.needs_session() && !self.settings.is_named {
            let _ = timeout(DISCONNECT_TIMEOUT, self.forget()).await;
        }
        outcome
    }
}
