//! Sources and sinks on an MQTT broker.

mod broker;

use super::link::{self, Decoding, Encoding};
use super::prelude::*;
use super::spool::Spool;
use crate::plan::DataRate;
use broker::{Broker, Role};

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[broker::KEYS, link::SOURCE_KEYS, TIMING_KEYS],
        column_keys: &[link::COLUMN_KEYS[0], link::COLUMN_KEYS[1], &["topic"]],
        parse: source,
    }),
    // A broker takes a while to restart.
    sink: Some(SinkSyntax {
        keys: &[broker::KEYS, link::SINK_KEYS, &["retained", "spool"]],
        queue: Span::millis(30_000),
        parse: sink,
    }),
    keys_with_params: &["address", "topic", "client_id", "measurement", "message", "online"],
    check: check_clients,
    ..Kind::new("mqtt", include_str!("schema.toml"))
};

const ABOUT: &str = "A connection to a broker. Credentials are read when it is made.";

#[derive(Debug)]
struct MqttSource {
    broker: Broker,
    /// The columns that are of the topic, each with its level unless it is the whole.
    topics: Vec<(usize, Option<u64>)>,
    decoding: Decoding,
}

#[derive(Debug)]
struct MqttSink {
    broker: Broker,
    /// `None` if its queue is in memory alone.
    spool: Option<Spool>,
    encoding: Encoding,
}

/// The runtime has a bit for each.
const MOST_TOPIC_COLUMN: usize = 128;

fn topics(source: &SourceTable) -> Result<Vec<(usize, Option<u64>)>> {
    let filter = source.table.get("topic").and_then(Value::as_text).unwrap_or_default();
    // A parameter may stand for several levels.
    let levels = (!filter.contains(['#', '{', '$'])).then(|| filter.split('/').count() as u64);
    let mut topics = Vec::new();
    for (index, ColumnTable { table, ty, name, .. }) in source.columns.iter().enumerate() {
        let Some(value) = table.get("topic").filter(|value| !matches!(value.flag(), Ok(false))) else {
            continue;
        };
        table.refuse(&link::COLUMN_KEYS.concat(), "a column of the topic")?;
        let fix = "write topic = true for all of it, or the number of one level, from 0";
        let level = value.as_integer().and_then(|level| u64::try_from(level).ok());
        match (level, levels) {
            (None, _) if value.flag().is_err() => return Err(value.expected("true or a level").fix(fix)),
            (None, _) if !matches!(ty, Type::Text(_)) => {
                return Err(error!(&value.at, "a topic is text, and `{}` is not", name.value)
                    .fix("give it the type text(64)"));
            }
            (Some(level), Some(levels)) if level >= levels => {
                let fix = format!("the levels count from 0, so the last is topic = {}", levels - 1);
                return Err(error!(&value.at, "`{filter}` has no level {level}").fix(fix));
            }
            _ if index >= MOST_TOPIC_COLUMN => {
                return Err(
                    error!(&name.at, "a column of the topic has to be among the first 128").fix("move it up")
                );
            }
            _ => topics.push((index, level)),
        }
    }
    if topics.len() == source.columns.len() {
        return Err(error!(&source.table.at, "every column here is of the topic")
            .fix("add one for a value of the message"));
    }
    Ok(topics)
}

fn source(source: &SourceTable) -> Result<Reading> {
    let connector = |decoding| {
        Ok(MqttSource {
            broker: Broker::parse(source.table, Role::Source)?,
            topics: topics(source)?,
            decoding,
        })
    };
    Decoding::source(source, "", Some("a broker"), connector)
}

fn sink(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    Ok(Arc::new(MqttSink {
        encoding: Encoding::parse(table, Some("a broker"))?,
        broker: Broker::parse(table, Role::Sink)?,
        spool: Spool::of(table)?,
    }))
}

/// A broker drops a client when another comes under its name.
fn check_clients(query: &mut Query, _: DataRate) -> Result<()> {
    let brokers = query.nodes.iter().filter_map(Node::connector).filter_map(|connector| {
        let of_source = connector.get::<MqttSource>().map(|source| &source.broker);
        of_source.or(connector.get::<MqttSink>().map(|sink| &sink.broker))
    });
    let mut named = brokers.filter_map(|broker| Some((&broker.address, broker.client_id.as_ref()?)));
    let mut seen = std::collections::HashSet::new();
    named.find(|&(address, id)| !seen.insert((address, &id.value))).map_or(Ok(()), |(_, id)| {
        Err(error!(&id.at, "two connections have the name `{}`", id.value)
            .fix("give each source and sink its own `client_id`, or leave it out"))
    })
}

impl Connector for MqttSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        self.broker.needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (broker, has_events) = (self.broker.code(), wiring.node().schema.has(Class::Event));
        let levels = self.topics.iter().map(|&(_, level)| optional(level.map(number)));
        let fields = quote!(broker: #broker, has_events: #has_events, topic_levels: &[#(#levels),*]);
        if self.topics.is_empty() {
            return self.decoding.emit(wiring, ABOUT, quote!(mqtt::Source), fields);
        }
        let settings = self.decoding.settings(wiring, ABOUT, quote!(mqtt::Source), fields);
        let columns = self.topics.iter().fold(0_u128, |bits, (column, _)| bits | 1 << column);
        let columns = syn::LitInt::new(&format!("{columns:#b}"), proc_macro2::Span::call_site());
        let (format, arguments) = (self.decoding.format(), wiring.arguments());
        quote!(#settings.open_with_topics::<#format, #columns, _>(#arguments)?)
    }
}

impl Connector for MqttSink {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        let mut needs = self.broker.needs();
        needs.access.extend(self.spool.as_ref().map(Spool::access));
        needs
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let spool = optional(self.spool.as_ref().map(|spool| spool.code(quote!(mqtt))));
        let broker = self.broker.code();
        self.encoding.emit(wiring, ABOUT, quote!(mqtt::Sink), quote!(broker: #broker, spool: #spool))
    }
}

impl SinkConnector for MqttSink {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        self.encoding.check(&query.nodes[node.inputs[0]])
    }
}
