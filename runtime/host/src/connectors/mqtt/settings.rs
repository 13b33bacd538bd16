//! What a relay is told of its connection. It reads the secrets itself.

use std::hash::{BuildHasher, RandomState};

use qsc_core::{Direction, State, Tape, Time};
use rumqttc::QoS;

use super::{Broker, Credentials};
use crate::console::Failure;
use crate::link::{LONGEST, host_and_port, spool};

#[derive(Default)]
pub struct Settings {
    /// As messages call the connection.
    pub name: String,
    pub host: String,
    pub port: u32,
    pub topic: String,
    pub is_source: bool,
    pub stamps_arrivals: bool,
    /// Whether each message of a source is to follow its topic and a zero.
    pub gives_topics: bool,
    pub is_exactly_once: bool,
    /// For a sink, whether the broker is to keep its last message. For a source, whether it takes such a one.
    pub is_retained: bool,
    pub client_id: String,
    /// Whether the plan gave that, so that an earlier run may have had it.
    pub is_named: bool,
    pub credentials_file: Option<String>,
    pub credentials_variable: Option<String>,
    pub has_tls: bool,
    pub ca: Option<String>,
    pub identity: Option<(String, String)>,
    /// Its topic, and the messages that say that the client has gone and that it is there.
    pub will: Option<[String; 3]>,
    /// The path of a sink's spool, and its most bytes.
    pub spool: Option<(String, u64)>,
}

qsc_core::state!(Settings:
    name, host, port, topic, is_source, is_exactly_once, is_retained, client_id, is_named, credentials_file,
    credentials_variable, has_tls, ca, identity, will, spool, stamps_arrivals, gives_topics);

impl Settings {
    pub fn new(broker: &Broker, is_source: bool) -> Result<Self, Failure> {
        let Broker { address, topic, is_exactly_once, is_retained, client_id, credentials, tls, will } =
            *broker;
        let (host, port) =
            host_and_port(address, Some(if tls.is_some() { 8883 } else { 1883 })).map_err(Failure::Usage)?;
        let is_valid = if is_source { rumqttc::valid_filter(topic) } else { rumqttc::valid_topic(topic) };
        if !is_valid || !(1..=1024).contains(&topic.len()) || topic.contains(char::is_control) {
            let fix = "it has 1 to 1,024 bytes, and `+` and `#` only as whole levels of a source";
            return Err(Failure::Usage(format!("{topic:?} is no valid topic: {fix}")));
        } else if client_id.is_some_and(|id| !(1..=1024).contains(&id.len())) {
            return Err(Failure::Usage("a `client_id` has 1 to 1,024 bytes".into()));
        }
        let is_topic = |topic: &str| rumqttc::valid_topic(topic) && (1..=1024).contains(&topic.len());
        if let Some(will) =
            will.filter(|will| !is_topic(will.topic) || will.message.len().max(will.online.len()) > 4096)
        {
            let fix = "its topic has 1 to 1,024 bytes and no `+` or `#`, and its messages 4,096 at most";
            return Err(Failure::Usage(format!("the will on {:?} is not valid: {fix}", will.topic)));
        }
        let (credentials_file, credentials_variable) = match credentials {
            Some(Credentials::File(path)) => (Some(path.into()), None),
            Some(Credentials::Variable(name)) => (None, Some(name.into())),
            None => (None, None),
        };
        // Every broker has to take 23 letters and digits.
        let unique = || format!("qstream{:016x}", RandomState::new().hash_one(std::process::id()));
        Ok(Self {
            name: broker.url(),
            host: host.into(),
            port: port.into(),
            topic: topic.into(),
            is_source,
            is_exactly_once,
            is_retained,
            client_id: client_id.map_or_else(unique, Into::into),
            is_named: client_id.is_some(),
            credentials_file,
            credentials_variable,
            has_tls: tls.is_some(),
            ca: tls.and_then(|tls| tls.ca).map(Into::into),
            identity: tls
                .and_then(|tls| tls.identity)
                .map(|[certificate, key]| (certificate.into(), key.into())),
            will: will.map(|will| [will.topic, will.message, will.online].map(Into::into)),
            ..Self::default()
        })
    }

    /// Gives a sink its spool. Its file is named after the sink, the broker and the topic, so that no run
    /// sends what was meant for another.
    pub fn spool_in(&mut self, folder: &str, max_bytes: u64, sink: &str) {
        let stem = spool::stem(sink, &format!("{}\0{}\0{}", self.host, self.port, self.topic));
        self.spool = Some((format!("{}/{stem}.qsq", folder.trim_end_matches('/')), max_bytes));
    }

    pub fn quality(&self) -> QoS {
        if self.is_exactly_once { QoS::ExactlyOnce } else { QoS::AtLeastOnce }
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let mut bytes = vec![0; LONGEST];
        let mut tape = Tape::new(Direction::Save, &mut bytes, Time::MIN);
        self.pass(&mut tape);
        let length = tape.finish().unwrap_or(0);
        bytes.truncate(length);
        bytes
    }

    pub fn of(bytes: &mut [u8]) -> Result<Self, String> {
        let (mut settings, mut tape) = (Self::default(), Tape::new(Direction::Load, bytes, Time::MIN));
        settings.pass(&mut tape);
        tape.finish().map(|_| settings).map_err(|_| "its settings are too long".into())
    }

    /// Whether the broker is to keep a session while the client is away.
    pub fn needs_session(&self) -> bool {
        self.is_source || self.is_exactly_once
    }

    /// The user's name and the password, as they are now. No error quotes them.
    pub fn credentials(&self) -> Result<Option<(String, String)>, String> {
        let variable = self.credentials_variable.as_deref().map(Credentials::Variable);
        self.credentials_file
            .as_deref()
            .map(Credentials::File)
            .or(variable)
            .map(Credentials::read)
            .transpose()
    }
}
