//! The keys of a connection to a broker.

use crate::connectors::credentials::Credentials;
use crate::connectors::link::{self, words};
use crate::connectors::prelude::*;
use crate::connectors::tls::Tls;

pub const KEYS: &[&str] = &["address", "topic", "delivery", "client_id", "credentials", "tls", "will"];
const PLAIN_SCHEMES: [&str; 2] = ["mqtt://", "tcp://"];
const SECURE_SCHEMES: [&str; 2] = ["mqtts://", "ssl://"];

#[derive(Debug)]
pub struct Broker {
    /// It may lack the port.
    pub address: String,
    pub client_id: Option<At<String>>,
    topic: String,
    is_exactly_once: bool,
    is_retained: bool,
    credentials: Option<Credentials>,
    tls: Option<Tls>,
    will: Option<Will>,
}

/// What the broker keeps on `topic` while the connection is gone, and while it is there.
#[derive(Debug)]
struct Will {
    topic: String,
    message: String,
    online: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Sink,
}

impl Broker {
    pub fn parse(table: &Table, role: Role) -> Result<Self> {
        let value = table.require("address", "\"localhost:1883\"")?;
        let fix = "write one such as \"broker.example:1883\", or \"[::1]:1883\" for IPv6";
        let address = link::address(value, &[PLAIN_SCHEMES, SECURE_SCHEMES].concat(), false, fix)?;
        let has = |schemes: [&str; 2]| {
            schemes.iter().any(|scheme| value.as_text().is_some_and(|text| text.starts_with(scheme)))
        };
        let tls = match (table.optional("tls", Tls::parse)?, table.get("tls")) {
            (Some(tls), Some(value)) if has(if tls.is_some() { PLAIN_SCHEMES } else { SECURE_SCHEMES }) => {
                return Err(value.expected("as the scheme of `address` says").fix("leave the scheme out"));
            }
            (tls, _) => tls.unwrap_or_else(|| has(SECURE_SCHEMES).then(Tls::default)),
        };
        let deliveries = [("at-least-once", false), ("exactly-once", true)];
        Ok(Self {
            address,
            topic: topic(table.require("topic", "\"plant/rig7/force\"")?, role)?,
            is_exactly_once: table.optional("delivery", |value| value.choice(&deliveries))?.unwrap_or(false),
            is_retained: table.optional("retained", Value::flag)?.unwrap_or(false),
            client_id: table.located("client_id", words)?,
            credentials: table.optional("credentials", Credentials::parse)?,
            tls,
            will: table.optional("will", will)?,
        })
    }

    pub fn needs(&self) -> Needs {
        let mut needs = Needs::io_thread("mqtt", vec![Access::Network]);
        needs.features.extend(self.tls.as_ref().map(|_| "mqtt-tls"));
        needs.access.extend(self.credentials.as_ref().and_then(Credentials::access));
        needs
    }

    pub fn code(&self) -> TokenStream {
        let credentials = self.credentials.as_ref().map(|credentials| credentials.code(quote!(mqtt)));
        let tls = self.tls.as_ref().map(|tls| tls.code(quote!(mqtt)));
        let will = self.will.as_ref().map(|Will { topic, message, online }| {
            quote!(mqtt::Will { topic: #topic, message: #message, online: #online })
        });
        let Self { address, topic, .. } = self;
        updated!(
            mqtt::Broker::new(#address, #topic),
            is_exactly_once = flag(self.is_exactly_once),
            is_retained = flag(self.is_retained),
            client_id = some(self.client_id.as_ref().map(|id| &id.value)),
            credentials = some(credentials),
            tls = some(tls),
            will = some(will)
        )
    }
}

fn topic(value: &Value, role: Role) -> Result<String> {
    let topic = words(value)?;
    let last = topic.split('/').count() - 1;
    let is_misplaced = |(index, level): (usize, &str)| {
        level.contains(['+', '#'])
            && !(role == Role::Source && (level == "+" || (level, index) == ("#", last)))
    };
    if topic.split('/').enumerate().any(is_misplaced) {
        return Err(value.expected("a valid topic").fix(match role {
            Role::Source => "let `+` stand for a whole level, and `#` for all at the end: \"plant/+/force\"",
            Role::Sink => "remove `+` and `#`, which only a source can use",
        }));
    }
    Ok(topic)
}

fn will(value: &Value) -> Result<Will> {
    let table = value.table()?;
    table.only(&["topic", "message", "online"])?;
    Ok(Will {
        topic: topic(table.require("topic", "\"plant/rig7/status\"")?, Role::Sink)?,
        message: table.optional("message", words)?.unwrap_or("offline".into()),
        online: table.optional("online", words)?.unwrap_or("online".into()),
    })
}
