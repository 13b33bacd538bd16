//! A relay on a thread, between the test as its executable and the test as its broker.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixDatagram;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::BytesMut;
use rumqttc::{
    ConnAck, Connect, ConnectReturnCode, Packet, PubAck, Publish, QoS, SubAck, SubscribeReasonCode,
};

use super::dial::Dialer;
use super::frames::{DELAYED, DOWN, DOWNGRADED, MESSAGE, QUIT, SETTINGS, TALLY, Tally};
use super::settings::Settings;
use crate::link::relay::pair;

const TIMEOUT: Option<Duration> = Some(Duration::from_secs(60));

struct Relay {
    socket: UnixDatagram,
    thread: JoinHandle<Result<(), String>>,
}

fn settings(broker: &TcpListener) -> Settings {
    let port = broker.local_addr().unwrap().port().into();
    Settings {
        host: "127.0.0.1".into(),
        port,
        topic: "t".into(),
        client_id: "c".into(),
        is_named: true,
        ..Settings::default()
    }
}

impl Relay {
    fn start(mut settings: Settings) -> Self {
        let [socket, other] = pair().unwrap();
        let relay =
            Self { socket: socket.into(), thread: thread::spawn(|| super::relay::serve(&File::from(other))) };
        relay.socket.set_read_timeout(TIMEOUT).unwrap();
        relay.order(SETTINGS, &settings.bytes());
        relay
    }

    fn order(&self, letter: u8, content: &[u8]) {
        self.socket.send(&[&[letter], content].concat()).unwrap();
    }

    /// The content of the next frame with `letter`.
    fn hear(&self, letter: u8) -> Vec<u8> {
        let mut frame = [0; 512];
        let frames = std::iter::repeat_with(|| {
            self.socket.recv(&mut frame).map(|length| frame[..length].to_vec()).unwrap()
        });
        frames.into_iter().find(|frame| frame[0] == letter).unwrap().split_off(1)
    }

    /// Waits until the tallies have counted so many of something.
    fn tallies(&self, count: u64, of: fn(Tally) -> u64) {
        let mut sum = 0;
        while sum < count {
            sum += of(Tally::of(&self.hear(TALLY)).unwrap());
        }
        assert_eq!(sum, count);
    }

    fn quit(self) {
        self.order(QUIT, &[]);
        self.thread.join().unwrap().unwrap();
    }
}

/// The broker's end of a connection.
struct Peer(TcpStream, BytesMut);

impl Peer {
    fn accept(broker: &TcpListener) -> (Self, Connect) {
        let mut peer = Self(broker.accept().unwrap().0, BytesMut::new());
        peer.0.set_read_timeout(TIMEOUT).unwrap();
        let Some(Packet::Connect(greeting)) = peer.next() else { panic!("no greeting") };
        peer.send(Packet::ConnAck(ConnAck::new(ConnectReturnCode::Success, false)));
        (peer, greeting)
    }

    fn send(&mut self, packet: Packet) {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, 999).unwrap();
        let _ = self.0.write_all(&bytes);
    }

    /// It answers pings, and nothing else.
    fn next(&mut self) -> Option<Packet> {
        loop {
            let mut block = [0; 512];
            match Packet::read(&mut self.1, 999) {
                Ok(Packet::PingReq) => self.send(Packet::PingResp),
                Ok(packet) => return Some(packet),
                Err(_) => self.1.extend_from_slice(
                    self.0.read(&mut block).ok().filter(|&count| count > 0).map(|count| &block[..count])?,
                ),
            }
        }
    }

    #[track_caller]
    fn published(&mut self, message: &str) -> Publish {
        let Some(Packet::Publish(publish)) = self.next() else { panic!("`{message}` is not published") };
        assert_eq!(publish.payload, message);
        publish
    }

    #[track_caller]
    fn confirm(&mut self, message: &str) {
        let number = self.published(message).pkid;
        self.send(Packet::PubAck(PubAck::new(number)));
    }
}

fn broker() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

#[test]
fn a_message_that_is_never_confirmed_goes_again_on_a_new_connection() {
    let broker = broker();
    let relay = Relay::start(settings(&broker));
    relay.order(MESSAGE, b"1");
    let mut first = Peer::accept(&broker).0;
    first.published("1");
    assert_eq!(first.next(), None);
    assert_eq!(relay.hear(DOWN), b"the broker does not confirm a message");
    let mut second = Peer::accept(&broker).0;
    relay.tallies(1, |tally| tally.resent);
    second.confirm("1");
    relay.tallies(1, |tally| tally.confirmed);
    drop(second);
    relay.quit();
}

#[test]
fn the_next_run_sends_what_was_not_confirmed_first_and_nothing_else() {
    let (broker, folder) = (broker(), tempfile::tempdir().unwrap());
    let path = folder.path().join("spool/a.qsq");
    // It has room for four.
    let start =
        || Relay::start(Settings { spool: Some((path.to_str().unwrap().into(), 100)), ..settings(&broker) });
    let (relay, mut peer) = (start(), Peer::accept(&broker).0);
    [b"1", b"2", b"3"].into_iter().for_each(|message| relay.order(MESSAGE, message));
    relay.tallies(3, |tally| tally.released);
    peer.confirm("1");
    relay.tallies(1, |tally| tally.confirmed);

    // The executable is killed, and the next starts while that relay still has the spool.
    let (next, Relay { socket, thread }) = (start(), relay);
    drop(socket);
    [b"4", b"5", b"6", b"7"].into_iter().for_each(|message| next.order(MESSAGE, message));
    let mut second = Peer::accept(&broker).0;
    peer.confirm("2");
    peer.published("3");
    drop(peer);
    thread.join().unwrap().unwrap();
    next.tallies(1, |tally| tally.inherited);
    ["3", "4", "5", "6", "7"].into_iter().for_each(|message| second.confirm(message));
    next.tallies(5, |tally| tally.confirmed);
    assert!(path.metadata().unwrap().len() <= 100);
    next.order(QUIT, &[]);
    assert_eq!(second.next(), Some(Packet::Disconnect));
    assert!(!path.exists());
}

#[test]
fn a_spool_that_cannot_be_had_keeps_no_row_from_the_broker() {
    let (broker, file) = (broker(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "notes").unwrap();
    let relay = Relay::start(Settings {
        spool: Some((file.path().to_str().unwrap().into(), 999)),
        ..settings(&broker)
    });
    relay.order(MESSAGE, b"1");
    let mut peer = Peer::accept(&broker).0;
    peer.confirm("1");
    relay.tallies(1, |tally| tally.confirmed);
    drop(peer);
    relay.quit();
    assert_eq!(std::fs::read(&file).unwrap(), b"notes");
}

#[test]
fn a_lower_grant_is_told_and_a_refusal_ends_the_source() {
    let broker = broker();
    let relay = Relay::start(Settings { is_source: true, is_exactly_once: true, ..settings(&broker) });
    let answer = |code| {
        let mut peer = Peer::accept(&broker).0;
        let Some(Packet::Subscribe(asked)) = peer.next() else { panic!("no subscription") };
        assert_eq!(asked.filters[0].qos, QoS::ExactlyOnce);
        peer.send(Packet::SubAck(SubAck::new(asked.pkid, vec![code])));
        peer
    };
    let mut peer = answer(SubscribeReasonCode::Success(QoS::AtLeastOnce));
    relay.hear(DOWNGRADED);
    peer.send(Packet::Publish(Publish { pkid: 7, ..Publish::new("t", QoS::AtLeastOnce, "1") }));
    assert_eq!((relay.hear(MESSAGE), peer.next()), (b"1".into(), Some(Packet::PubAck(PubAck::new(7)))));
    drop(peer);
    let _peer = answer(SubscribeReasonCode::Failure);
    assert!(relay.thread.join().unwrap().unwrap_err().contains("refuses the subscription"));
}

#[test]
fn messages_that_have_waited_for_a_stalled_executable_are_counted() {
    let broker = broker();
    let relay = Relay::start(Settings { is_source: true, stamps_arrivals: true, ..settings(&broker) });
    let mut peer = Peer::accept(&broker).0;
    // Many times what the socket to the executable holds.
    let sending = thread::spawn(move || {
        (0..3000).for_each(|_| peer.send(Packet::Publish(Publish::new("t", QoS::AtMostOnce, [0; 400]))));
        peer
    });
    thread::sleep(Duration::from_secs(2));
    assert!(i64::from_le_bytes(relay.hear(DELAYED).try_into().unwrap()) > 50_000_000);
    drop((relay, sending));
}

#[test]
fn the_topic_of_the_will_says_whether_the_client_is_there() {
    let broker = broker();
    let relay = Relay::start(Settings {
        will: Some(["status", "gone", "here"].map(Into::into)),
        ..settings(&broker)
    });
    let (mut peer, greeting) = Peer::accept(&broker);
    assert_eq!(greeting.last_will, Some(rumqttc::LastWill::new("status", "gone", QoS::AtLeastOnce, true)));
    let here = peer.published("here");
    relay.order(QUIT, &[]);
    assert!([here, peer.published("gone")].iter().all(|publish| publish.retain && publish.topic == "status"));
    assert_eq!(peer.next(), Some(Packet::Disconnect));
}

#[test]
fn an_address_that_does_not_answer_leaves_the_next_its_own_time() {
    let broker = broker();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (dialer, sound) = (Dialer::new(&settings(&broker)).unwrap(), broker.local_addr().unwrap());
    let accepting = thread::spawn(move || Peer::accept(&broker));
    runtime.block_on(async {
        // With its backlog full, the kernel drops further requests.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (deaf, _listener) = (socket.local_addr().unwrap(), socket.listen(0).unwrap());
        let _waiting = TcpStream::connect(deaf).unwrap();
        assert_eq!(dialer.try_each(&[deaf, sound]).await.map(|accepted| accepted.address), Ok(sound));
    });
    accepting.join().unwrap();
}
