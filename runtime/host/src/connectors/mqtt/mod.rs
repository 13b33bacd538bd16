//! MQTT. Each source and sink has a connection, which a process of its own keeps: its *relay*.
//!
//! The relay is this executable, started again, at the other end of a pair of sockets. A hand-over
//! passes that socket on like any other, so the connection, its TLS session and the messages under
//! way never notice. The client's allocations, and waits for a name, a handshake or a disk, stay out
//! of the process that has the real-time threads.

mod client;
mod connection;
mod dial;
mod frames;
mod outbox;
mod publisher;
mod relay;
mod report;
mod session;
mod settings;
#[cfg(test)]
mod tests;
#[cfg(feature = "mqtt-tls")]
mod tls;
mod topic;
mod wiring;

use std::process::ExitCode;

pub use crate::link::spool::Spooling;
pub use crate::link::{Credentials, Tls};

use crate::link::{Decoding, Encoding, socket_item};
use crate::plan::{Connector, Medium, Plan};

/// Any of its texts may name parameters.
#[derive(Clone, Copy)]
pub struct Broker {
    /// `HOST`, or `HOST:PORT`.
    pub address: &'static str,
    pub topic: &'static str,
    /// MQTT's quality of service 2, rather than 1.
    pub is_exactly_once: bool,
    pub is_retained: bool,
    pub client_id: Option<&'static str>,
    pub credentials: Option<Credentials<'static>>,
    pub tls: Option<Tls>,
    pub will: Option<Will>,
}

/// What subscribers of `topic` are told of the connection.
#[derive(Clone, Copy, Debug)]
pub struct Will {
    pub topic: &'static str,
    /// When it has gone, and when it is there.
    pub message: &'static str,
    pub online: &'static str,
}

impl Broker {
    pub const fn new(address: &'static str, topic: &'static str) -> Self {
        let (client_id, credentials, tls, will) = (None, None, None, None);
        Self { address, topic, is_exactly_once: false, is_retained: false, client_id, credentials, tls, will }
    }

    /// As it is with the parameters of `plan`.
    fn spelled(self, plan: &Plan) -> Self {
        let spell = |text| &*plan.spell(text).leak();
        Self {
            address: spell(self.address),
            topic: spell(self.topic),
            client_id: self.client_id.map(spell),
            credentials: self.credentials.map(|credentials| credentials.spelled(plan)),
            tls: self.tls.map(|tls| tls.spelled(plan)),
            will: self.will.map(|Will { topic, message, online }| Will {
                topic: spell(topic),
                message: spell(message),
                online: spell(online),
            }),
            ..self
        }
    }

    /// As messages and reports call it.
    fn url(&self) -> String {
        format!("mqtt{}://{}/{}", if self.tls.is_some() { "s" } else { "" }, self.address, self.topic)
    }

    /// By which two executables know a relay that they would start alike. The number is the version
    /// of what passes between an executable and its relays.
    fn item(&self, is_source: bool, name: &str) -> String {
        let credentials = self.credentials.map(|credentials| match credentials {
            Credentials::File(path) => ("file", path),
            Credentials::Variable(name) => ("env", name),
        });
        let tls = self.tls.map(|tls| (tls.ca, tls.identity));
        let settings = Some((1, self.is_exactly_once, self.is_retained, self.client_id, credentials, tls));
        let will = self.will.map(|will| format!(" will {:?}", [will.topic, will.message, will.online]));
        socket_item(is_source, name, &self.url(), &format!("{settings:?}{}", will.unwrap_or_default()))
    }
}

pub struct Source {
    pub broker: Broker,
    pub has_events: bool,
    /// For each column that is of the topic: its level, unless it is the whole.
    pub topic_levels: &'static [Option<usize>],
    pub decoding: Decoding,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        Some(
            self.broker.spelled(plan).item(true, name)
                + if self.topic_levels.is_empty() { "" } else { " topics" },
        )
    }

    fn run_helper(&self) -> Option<ExitCode> {
        relay::is_asked().then(relay::run)
    }
}

pub struct Sink {
    pub broker: Broker,
    pub spool: Option<Spooling>,
    pub encoding: Encoding,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let spool = self.spool.filter(|spool| !spool.is_default);
        let spool = spool.map(|spool| format!(" spool {:?} {}", plan.spell(spool.folder), spool.max_bytes));
        Some(self.broker.spelled(plan).item(false, name) + &spool.unwrap_or_default())
    }

    fn run_helper(&self) -> Option<ExitCode> {
        relay::is_asked().then(relay::run)
    }
}
