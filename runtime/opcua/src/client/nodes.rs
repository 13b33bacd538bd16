//! The names of nodes, and their values.

use opcua_types::{
    AttributeId, DataValue, DateTime, Identifier, NodeId, ReadRequest, ReadValueId, TimestampsToReturn,
    VariableId, Variant,
};

use super::channel::{Channel, Fault, ask};
use crate::Value;

/// So many nodes go into one request. Small servers take no more.
pub const BATCH: usize = 50;
/// From 1601 to 1970, in the protocol's ticks of 100 ns.
const UNIX_EPOCH: i64 = 116_444_736_000_000_000;

pub async fn read(
    channel: &Channel,
    nodes: &[NodeId],
    attribute: AttributeId,
) -> Result<Vec<DataValue>, Fault> {
    let mut values = Vec::new();
    for nodes in nodes.chunks(BATCH) {
        let request = ReadRequest {
            request_header: channel.header(),
            max_age: 0.0,
            timestamps_to_return: TimestampsToReturn::Neither,
            nodes_to_read: Some(nodes.iter().map(|node| ReadValueId::new(node.clone(), attribute)).collect()),
        };
        let mut results = ask!(channel, Read, request)?.results.unwrap_or_default();
        results.resize_with(nodes.len(), DataValue::null);
        values.extend(results);
    }
    Ok(values)
}

/// The URI of each of a server's namespaces. Their numbers may change when it is set up anew.
pub struct Namespaces(Vec<String>);

impl Namespaces {
    pub async fn of(channel: &Channel) -> Result<Self, Fault> {
        let mut values =
            read(channel, &[VariableId::Server_NamespaceArray.into()], AttributeId::Value).await?;
        let Some(Variant::Array(array)) = values.pop().and_then(|value| value.value) else {
            return Ok(Self(Vec::new()));
        };
        let escaped = |uri: &Variant| match scalar(uri) {
            Some(Value::Text(uri)) => uri.replace(';', "%3B"),
            _ => String::new(),
        };
        Ok(Self(array.values.iter().map(escaped).collect()))
    }

    /// The node that a plan spells so.
    pub fn find(&self, text: &str) -> Result<NodeId, String> {
        let malformed = || "it is not spelt as ns=2;s=Speed or ns=2;i=7 are".to_owned();
        let (namespace, identifier) = match text.split_once(';').filter(|_| text.starts_with("ns")) {
            Some((namespace, identifier)) => (namespace.split_once('=').ok_or_else(malformed)?, identifier),
            None => (("ns", "0"), text),
        };
        let number = match namespace {
            ("nsu", uri) => (self.0.iter().position(|other| other == uri))
                .ok_or_else(|| format!("it has no such namespace, but {}", self.0.join(", ")))?
                as u16,
            (_, number) => number.parse().map_err(|_| malformed())?,
        };
        let identifier = identifier.is_char_boundary(2).then(|| identifier.parse::<Identifier>().ok());
        Ok(NodeId::new(number, identifier.flatten().ok_or_else(malformed)?))
    }

    pub fn spell(&self, node: &NodeId) -> String {
        match self.0.get(usize::from(node.namespace)).filter(|uri| node.namespace != 0 && !uri.is_empty()) {
            Some(uri) => format!("nsu={uri};{}", node.identifier),
            None => node.to_string(),
        }
    }
}

/// Unix time in nanoseconds, unless it is missing. It is kept within seventy years of 2040, which leaves room for sums.
pub fn unix_time(time: DateTime) -> Option<i64> {
    (time.ticks() > 0).then(|| (time.ticks() - UNIX_EPOCH).saturating_mul(100).clamp(0, 1 << 62))
}

/// `None` for what no column can hold. A date is in seconds of Unix time.
pub fn scalar(variant: &Variant) -> Option<Value> {
    Some(match variant {
        Variant::Empty => Value::Null,
        Variant::Boolean(flag) => Value::Bool(*flag),
        Variant::SByte(whole) => Value::Integer((*whole).into()),
        Variant::Byte(whole) => Value::Integer((*whole).into()),
        Variant::Int16(whole) => Value::Integer((*whole).into()),
        Variant::UInt16(whole) => Value::Integer((*whole).into()),
        Variant::Int32(whole) => Value::Integer((*whole).into()),
        Variant::UInt32(whole) => Value::Integer((*whole).into()),
        Variant::Int64(whole) => Value::Integer((*whole).into()),
        Variant::UInt64(whole) => Value::Integer((*whole).into()),
        Variant::StatusCode(status) => Value::Integer(status.bits().into()),
        Variant::Float(float) => Value::Float((*float).into()),
        Variant::Double(float) => Value::Float(*float),
        Variant::String(text) => Value::Text(text.as_ref().into()),
        Variant::LocalizedText(text) => Value::Text(text.text.as_ref().into()),
        Variant::DateTime(time) if time.is_null() => Value::Null,
        Variant::DateTime(time) => Value::Float((time.ticks() - UNIX_EPOCH) as f64 / 1e7),
        _ => return None,
    })
}

/// What a column gets of the value of its node, or else why it gets nothing.
pub fn pick(variant: &Variant, element: Option<usize>) -> Result<Value, String> {
    let variant = match (variant, element) {
        (Variant::Empty, _) => variant,
        (Variant::Array(array), Some(element)) => (array.values.get(element))
            .ok_or_else(|| format!("its array has {} elements, which count from 0", array.values.len()))?,
        (Variant::Array(_), None) => return Err("its node is an array; give the column an `element`".into()),
        (_, Some(_)) => return Err("its node is no array; remove `element`".into()),
        (_, None) => variant,
    };
    scalar(variant).ok_or_else(|| "its node is no number, flag or text; of a structure, name a member".into())
}
