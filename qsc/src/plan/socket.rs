//! The keys of a source or sink on UDP or MQTT.

use super::table::{Table, Value};
use super::{Name, dialect};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::units::{Bytes, Span};

/// The `link_delay` of a source with timestamps of its own, unless the plan gives one.
const LINK_DELAY: Span = Span::millis(1000);

const BROKER_KEYS: [&str; 8] =
    ["topic", "delivery", "client_id", "credentials", "tls", "retained", "will", "spool"];
pub const SOURCE_KEYS: [&str; 11] = [
    "address",
    "format",
    "byte_order",
    "measurement",
    "link_delay",
    "topic",
    "delivery",
    "client_id",
    "credentials",
    "tls",
    "will",
];
pub const SINK_KEYS: [&str; 13] = [
    "address",
    "format",
    "byte_order",
    "measurement",
    "tags",
    "topic",
    "delivery",
    "client_id",
    "credentials",
    "tls",
    "retained",
    "will",
    "spool",
];

#[derive(Clone, Debug)]
pub struct Socket {
    /// `HOST:PORT`. That of a broker may lack the port.
    pub address: At<String>,
    pub format: Format,
    /// In line protocol: the measurement, and the columns that a sink writes as tags, unless its keys are.
    pub measurement: Option<At<String>>,
    pub tags: Option<Vec<Name>>,
    /// Whether a malformed row ends the run.
    pub stops_at_bad_row: bool,
    /// How long after its own timestamp a tuple may arrive. Zero where it is stamped on arrival.
    pub link_delay: Span,
    /// `None` for UDP.
    pub broker: Option<Broker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Line,
    Binary { is_big_endian: bool },
}

#[derive(Clone, Debug)]
pub struct Broker {
    pub topic: At<String>,
    pub is_exactly_once: bool,
    pub is_retained: bool,
    pub client_id: Option<At<String>>,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
    pub will: Option<Will>,
    /// `None` for a source, and for a sink whose queue is in memory alone.
    pub spool: Option<Spool>,
}

/// What the broker keeps on `topic` while the connection is gone, and while it is there.
#[derive(Clone, Debug)]
pub struct Will {
    pub topic: String,
    pub message: String,
    pub online: String,
}

/// Where a sink's messages wait on disk until the broker has confirmed them.
#[derive(Clone, Debug, PartialEq)]
pub struct Spool {
    pub folder: String,
    pub max_size: Bytes,
}

impl Default for Spool {
    fn default() -> Self {
        Self { folder: "spool".into(), max_size: Bytes(64 << 20) }
    }
}

/// Where the executable finds the user's name and password.
#[derive(Clone, Debug)]
pub enum Credentials {
    File(At<String>),
    Variable(String),
}

/// Paths of PEM files.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    pub ca: Option<At<String>>,
    /// The client's certificate, and its key.
    pub identity: Option<[At<String>; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Sink,
}

const FORMATS: [(&str, Format); 6] = [
    ("json", Format::Json),
    ("jsonl", Format::Json),
    ("csv", Format::Csv),
    ("influx", Format::Line),
    ("line", Format::Line),
    ("binary", Format::Binary { is_big_endian: false }),
];
/// Each with whether it means TLS.
const SCHEMES: [(&str, bool); 4] =
    [("mqtt://", false), ("tcp://", false), ("mqtts://", true), ("ssl://", true)];

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Binary { is_big_endian: true } => "binary, big-endian",
            _ => super::table::name_of(&FORMATS, self),
        }
    }
}

fn secret(at: &crate::diagnostic::Place) -> Diagnostic {
    Diagnostic::error(at, "a plan cannot hold credentials, since its text is part of the executable")
        .fix("put USER:PASSWORD in a file, and write credentials = { file = \"broker.secret\" }")
        .fix("or in the environment, and write credentials = { env = \"BROKER_LOGIN\" }")
}

/// Comes before the check for unknown keys, which would not say why these are none.
pub fn refuse_secrets(table: &Table) -> Result<()> {
    let found = ["user", "username", "password"].into_iter().find_map(|key| table.get(key));
    found.map_or(Ok(()), |value| Err(secret(&value.key_at)))
}

/// Whether a source says `time = "arrival"`.
pub fn is_on_arrival(table: &Table) -> bool {
    table.get("time").and_then(Value::as_text) == Some("arrival")
}

pub fn parse(table: &Table, role: Role, is_mqtt: bool) -> Result<Socket> {
    let mut format = table.require("format", "\"json\", \"csv\" or \"influx\"")?.choice(&FORMATS)?;
    match (&mut format, table.get("format")) {
        (Format::Binary { .. }, Some(value)) if is_mqtt => {
            return Err(value.expected("text on a broker").fix("use \"json\", \"csv\" or \"influx\""));
        }
        (Format::Binary { is_big_endian }, _) => {
            let order =
                table.optional("byte_order", |value| value.choice(&[("little", false), ("big", true)]))?;
            *is_big_endian = order.unwrap_or(false);
        }
        _ => table.refuse(&["byte_order"], "a format that is text")?,
    }
    if format != Format::Line {
        table.refuse(&["measurement", "tags"], "a format other than \"influx\"")?;
    }
    if !is_mqtt {
        table.refuse(&BROKER_KEYS, "UDP")?;
    }
    table.refuse(&["skip_lines"], "messages")?;
    let spellings: Vec<&str> = dialect::KEYS.into_iter().filter(|&key| key != "on_bad_row").collect();
    match format {
        Format::Csv => {}
        Format::Json => table.refuse(&dialect::TABLE_KEYS, "JSON")?,
        Format::Line | Format::Binary { .. } => table.refuse(&spellings, "this format")?,
    }
    let has_times = table.get("time").is_some() && !is_on_arrival(table);
    if role == Role::Source && !has_times {
        table.refuse(
            &["link_delay", "disorder", "offset"],
            "a source that stamps on arrival, having no `time`",
        )?;
    }
    let example = if is_mqtt { "\"localhost:1883\"" } else { "\"127.0.0.1:9000\"" };
    let (address, is_secure) = address(table.require("address", example)?, is_mqtt)?;
    Ok(Socket {
        address,
        format,
        measurement: table.located("measurement", words)?,
        tags: table.optional("tags", Value::references)?,
        stops_at_bad_row: table.get("on_bad_row").and_then(Value::as_text) == Some("stop"),
        link_delay: (table.optional("link_delay", Value::positive_span)?).unwrap_or(if has_times {
            LINK_DELAY
        } else {
            Span::ZERO
        }),
        broker: is_mqtt.then(|| broker(table, role, is_secure)).transpose()?,
    })
}

fn words(value: &Value) -> Result<String> {
    let text = value.text()?;
    if text.is_empty() || text.len() > 1024 || text.contains(char::is_control) {
        return Err(value.expected("text of 1 to 1,024 bytes").fix("write it on one line"));
    }
    Ok(text.into())
}

/// Also whether its scheme asks for TLS, if it has one.
fn address(value: &Value, is_mqtt: bool) -> Result<(At<String>, Option<bool>)> {
    let text = value.text()?;
    if text.contains('@') {
        return Err(secret(&value.at));
    }
    let schemes: &[_] = if is_mqtt { &SCHEMES } else { &[("udp://", false)] };
    let scheme = schemes.iter().find_map(|&(scheme, tls)| Some((text.strip_prefix(scheme)?, Some(tls))));
    let (text, is_secure) = scheme.unwrap_or((text, None));
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let is_valid = (is_name || format!("{host}:1").parse::<std::net::SocketAddr>().is_ok())
        && port.map_or(is_mqtt, |port| port.parse::<std::num::NonZeroU16>().is_ok());
    // The executable checks one that has parameters.
    if !is_valid && !text.contains('{') {
        return Err(value.expected("a host and a port").fix(if is_mqtt {
            "write one such as \"broker.example:1883\", or \"[::1]:1883\" for IPv6"
        } else {
            "write one such as \"127.0.0.1:9000\" or \"[::1]:9000\"; \"0.0.0.0:9000\" listens on every interface"
        }));
    }
    Ok((At { value: text.into(), at: value.at.clone() }, is_secure))
}

fn topic(value: &Value, role: Role) -> Result<At<String>> {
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
    Ok(At { value: topic, at: value.at.clone() })
}

fn broker(table: &Table, role: Role, is_secure: Option<bool>) -> Result<Broker> {
    let deliveries = [("at-least-once", false), ("exactly-once", true)];
    let tls = match (table.optional("tls", tls)?, table.get("tls")) {
        (Some(tls), Some(value)) if is_secure.is_some_and(|is_secure| is_secure != tls.is_some()) => {
            return Err(value.expected("as the scheme of `address` says").fix("leave the scheme out"));
        }
        (tls, _) => tls.unwrap_or_else(|| (is_secure == Some(true)).then(Tls::default)),
    };
    Ok(Broker {
        topic: topic(table.require("topic", "\"plant/rig7/force\"")?, role)?,
        is_exactly_once: table.optional("delivery", |value| value.choice(&deliveries))?.unwrap_or(false),
        is_retained: table.optional("retained", Value::flag)?.unwrap_or(false),
        client_id: table.located("client_id", words)?,
        credentials: table.optional("credentials", credentials)?,
        tls,
        will: table.optional("will", will)?,
        spool: table.optional("spool", spool)?.unwrap_or((role == Role::Sink).then(Spool::default)),
    })
}

fn will(value: &Value) -> Result<Will> {
    let table = value.table()?;
    table.only(&["topic", "message", "online"])?;
    Ok(Will {
        topic: topic(table.require("topic", "\"plant/rig7/status\"")?, Role::Sink)?.value,
        message: table.optional("message", words)?.unwrap_or("offline".into()),
        online: table.optional("online", words)?.unwrap_or("online".into()),
    })
}

fn spool(value: &Value) -> Result<Option<Spool>> {
    if !value.is_table() {
        return Ok(value.flag()?.then(Spool::default));
    }
    let (table, usual) = (value.table()?, Spool::default());
    table.only(&["path", "max_size"])?;
    Ok(Some(Spool {
        folder: table.optional("path", Value::path)?.unwrap_or(usual.folder),
        max_size: table.optional("max_size", Value::bytes)?.unwrap_or(usual.max_size),
    }))
}

fn credentials(value: &Value) -> Result<Credentials> {
    let table = value.table().map_err(|_| secret(&value.at))?;
    refuse_secrets(&table)?;
    table.only(&["file", "env"])?;
    if let Some(file) = table.located("file", Value::path)? {
        table.refuse(&["env"], "credentials that are in a file")?;
        return Ok(Credentials::File(file));
    }
    let variable = table.require("env", "\"BROKER_LOGIN\", or file = \"broker.secret\"")?;
    let name = variable.text()?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(variable.expected("the name of a variable").fix("use letters, digits and `_`"));
    }
    Ok(Credentials::Variable(name.into()))
}

fn tls(value: &Value) -> Result<Option<Tls>> {
    if !value.is_table() {
        let fix = "write tls = true to trust the system's authorities, or tls = { ca = \"ca.pem\" }";
        return Ok(value
            .flag()
            .map_err(|_| value.expected("true, false or a table").fix(fix))?
            .then(Tls::default));
    }
    let table = value.table()?;
    table.only(&["ca", "certificate", "key"])?;
    let path = |key: &str| {
        let value = table.require(key, &format!("\"client-{key}.pem\""))?;
        if value.text()?.contains("-----BEGIN") {
            return Err(value
                .expected("a file's name")
                .fix("keep certificates and keys in files of their own"));
        }
        Ok(At { value: value.path()?, at: value.at.clone() })
    };
    let has_identity = table.get("certificate").or(table.get("key")).is_some();
    Ok(Some(Tls {
        ca: table.get("ca").map(|_| path("ca")).transpose()?,
        identity: if has_identity { Some([path("certificate")?, path("key")?]) } else { None },
    }))
}

/// A broker drops a client when another comes under its name.
pub fn check_clients<'a>(sockets: impl Iterator<Item = &'a Socket>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let mut named =
        sockets.filter_map(|socket| Some((&socket.address, socket.broker.as_ref()?.client_id.as_ref()?)));
    match named.find(|(address, id)| !seen.insert((&address.value, &id.value))) {
        Some((_, id)) => {
            Err(Diagnostic::error(&id.at, format!("two connections have the name `{}`", id.value))
                .fix("give each source and sink its own `client_id`, or leave it out"))
        }
        None => Ok(()),
    }
}
