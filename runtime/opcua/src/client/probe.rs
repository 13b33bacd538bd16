//! What a server offers, as the keys of a source. It only browses and reads.

use std::collections::{HashMap, HashSet, VecDeque};

use opcua_types::{
    AttributeId, BrowseDescription, BrowseDirection, BrowseNextRequest, BrowseRequest, BrowseResultMask,
    DataValue, EUInformation, NodeClass, NodeClassMask, NodeId, ReferenceDescription, ReferenceTypeId,
    Variant,
};

use super::channel::{Channel, Fault, ask};
use super::nodes::{Namespaces, read, scalar};
use super::session::Session;
use super::{Server, endpoints};
use crate::frames::printable;
use crate::{Security, Value};

const MOST_VARIABLES: usize = 500;
const MOST_BROWSED: usize = 3000;
/// Of an array.
const MOST_ELEMENTS: usize = 64;

struct Variable {
    node: NodeId,
    /// The names of its parent and of itself.
    names: [String; 2],
    /// The property that has its unit.
    unit: Option<NodeId>,
}

/// As TOML spells it.
fn quoted(text: &str) -> String {
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", c as u32),
        _ => c.into(),
    };
    match text.contains('"') && !text.contains(|c: char| c == '\'' || c.is_control()) {
        true => format!("'{text}'"),
        false => format!("\"{}\"", text.chars().map(spell).collect::<String>()),
    }
}

/// `MotorSpeed [rpm]` becomes `motor_speed_rpm`.
fn snake(name: &str) -> String {
    let (mut words, mut before) = (String::new(), ' ');
    for c in name.chars().take(100) {
        words.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        words.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        before = c;
    }
    let name = Vec::from_iter(words.split_whitespace()).join("_");
    if name.starts_with(char::is_alphabetic) && name != "time" { name } else { format!("node_{name}") }
}

async fn children(channel: &Channel, node: &NodeId) -> Result<Vec<ReferenceDescription>, Fault> {
    let description = BrowseDescription {
        node_id: node.clone(),
        browse_direction: BrowseDirection::Forward,
        reference_type_id: ReferenceTypeId::HierarchicalReferences.into(),
        include_subtypes: true,
        node_class_mask: (NodeClassMask::OBJECT | NodeClassMask::VARIABLE).bits(),
        result_mask: BrowseResultMask::All as u32,
    };
    let request = BrowseRequest {
        request_header: channel.header(),
        nodes_to_browse: Some(vec![description]),
        ..Default::default()
    };
    let (mut results, mut all) = (ask!(channel, Browse, request)?.results, Vec::new());
    while let Some(result) = results.take().and_then(|mut results| results.pop()) {
        let Some(references) = result.references.filter(|references| !references.is_empty()) else { break };
        all.extend(references);
        if !result.continuation_point.is_null_or_empty() {
            let request = BrowseNextRequest {
                request_header: channel.header(),
                release_continuation_points: all.len() > MOST_BROWSED,
                continuation_points: Some(vec![result.continuation_point]),
            };
            results = ask!(channel, BrowseNext, request)?.results.filter(|_| all.len() <= MOST_BROWSED);
        }
    }
    Ok(all)
}

/// The variables at and below `root`, the nearest first, and whether those are all.
async fn browse(channel: &Channel, root: NodeId) -> Result<(Vec<Variable>, bool), Fault> {
    let root_only = std::slice::from_ref(&root);
    let name =
        match read(channel, root_only, AttributeId::BrowseName).await?.pop().and_then(|name| name.value) {
            Some(Variant::QualifiedName(name)) => name.name.to_string(),
            _ => return Err(format!("the server has no node {root}").into()),
        };
    let class = read(channel, root_only, AttributeId::NodeClass).await?.pop().and_then(|class| class.value);
    let is_variable = class == Some(Variant::Int32(NodeClass::Variable as i32));
    // What the standard itself puts in every server is left out, unless it is asked for.
    let has_standard = root.namespace == 0 && root != NodeId::objects_folder_id();
    let (mut seen, mut found) = (HashSet::from([root.clone()]), Vec::new());
    let mut waiting = VecDeque::from([(root, [String::new(), name], is_variable)]);
    for _ in 0..MOST_BROWSED {
        let Some((node, names, is_variable)) = waiting.pop_front() else { break };
        let mut unit = None;
        for child in
            children(channel, &node).await?.into_iter().filter(|child| child.node_id.server_index == 0)
        {
            let (id, name) = (child.node_id.node_id, child.browse_name.name.to_string());
            if is_variable && child.reference_type_id == ReferenceTypeId::HasProperty {
                unit = unit.or((name == "EngineeringUnits").then_some(id));
            } else if (id.namespace != 0 || has_standard) && seen.insert(id.clone()) {
                waiting.push_back((id, [names[1].clone(), name], child.node_class == NodeClass::Variable));
            }
        }
        found.extend(is_variable.then_some(Variable { node, names, unit }));
        if found.len() == MOST_VARIABLES {
            break;
        }
    }
    Ok((found, waiting.is_empty()))
}

/// The type of a column for `value`, or where there is none, for the standard's data type of this `number`.
fn column_type(value: &Variant, number: Option<u32>) -> Option<String> {
    let own = value.scalar_type_id().map(|id| id as u32);
    let bytes = if let Some(Value::Text(text)) = scalar(value) { text.len() } else { 0 };
    Some(match own.or(number)? {
        1 => "bool".into(),
        2..=4 => "i16".into(),
        5 | 6 => "i32".into(),
        7..=9 | 19 => "i64".into(),
        10 => "f32".into(),
        11 | 13 | 26 => "f64".into(),
        12 | 21 => format!("text({})", (2 * bytes).next_power_of_two().clamp(32, 1024)),
        _ => return None,
    })
}

/// A line of the plan. It is a comment if no column can hold the node.
fn column(name: &str, node: &str, [value, data_type, unit]: [&DataValue; 3]) -> String {
    let (node, whole) = (quoted(node), value.value.as_ref().unwrap_or(&Variant::Empty));
    let (name, element, first) = match whole {
        Variant::Array(array) if !array.values.is_empty() => {
            let last = array.values.len().min(MOST_ELEMENTS) - 1;
            (format!("\"{name}_{{0..{last}}}\""), ", element = 0", &array.values[0])
        }
        _ => (name.into(), "", whole),
    };
    let number = match &data_type.value {
        Some(Variant::NodeId(id)) if id.namespace == 0 => id.as_u32(),
        _ => None,
    };
    let (Some(ty), Some(shown)) = (column_type(first, number), scalar(first)) else {
        return format!("# {node} has no number, flag or text\n");
    };
    let unit = match &unit.value {
        Some(Variant::ExtensionObject(object)) => object.inner_as::<EUInformation>(),
        _ => None,
    };
    let unit = unit.map(|unit| unit.display_name.text.as_ref()).filter(|unit| !unit.is_empty());
    let unit = unit.map(|unit| format!(", unit = {}", quoted(unit))).unwrap_or_default();
    let mut now = match (shown, first) {
        _ if !value.status().is_good() => value.status().sub_code().name().into(),
        (_, Variant::Float(float)) => format!("{float:?}"),
        (Value::Float(float), _) => format!("{float:?}"),
        (Value::Integer(whole), _) => whole.to_string(),
        (Value::Bool(flag), _) => flag.to_string(),
        (Value::Text(text), _) => format!("{:.60}", printable(&text)),
        (Value::Null, _) => "NULL".into(),
    };
    now.extend(whole.as_array().map(|values| format!(", the first of {}", values.len())));
    format!("columns.{name} = {{ type = \"{ty}\", node = {node}{element}{unit} }}  # {now}\n")
}

async fn columns(channel: &Channel, root: &str) -> Result<String, Fault> {
    let namespaces = Namespaces::of(channel).await?;
    let id = namespaces.find(root).map_err(|why| format!("the server does not give {root}: {why}"))?;
    let (variables, is_whole) = browse(channel, id).await?;
    let nodes = Vec::from_iter(variables.iter().map(|variable| variable.node.clone()));
    let units = Vec::from_iter(variables.iter().map(|variable| variable.unit.clone().unwrap_or_default()));
    let values = read(channel, &nodes, AttributeId::Value).await?;
    let types = read(channel, &nodes, AttributeId::DataType).await?;
    let units = read(channel, &units, AttributeId::Value).await?;
    let (mut counts, mut taken, mut text) = (HashMap::new(), HashSet::new(), String::new());
    variables.iter().for_each(|variable| *counts.entry(snake(&variable.names[1])).or_insert(0) += 1);
    for (index, Variable { node, names, .. }) in variables.iter().enumerate() {
        let mut name = snake(&if counts[&snake(&names[1])] > 1 { names.join(" ") } else { names[1].clone() });
        while !taken.insert(name.clone()) {
            name += &format!("_n{index}");
        }
        text += &column(&name, &namespaces.spell(node), [&values[index], &types[index], &units[index]]);
    }
    if !text.lines().any(|line| line.starts_with("columns.")) {
        return Err(format!("this user finds no number, flag or text at or below {root}").into());
    }
    Ok(text + if is_whole { "" } else { "# There are more. To list a part, give its node to --node.\n" })
}

/// The keys that a source needs beside those of `server`, with a column for each variable at or below the node `root`.
pub fn probe(server: &Server, root: &str) -> Result<String, String> {
    super::block_on(async {
        // Without a password, there is nothing that a false server could learn.
        let takes_any = server.login.is_none() && server.trust.is_empty();
        let session = Session::open(server, takes_any).await.map_err(|fault| printable(&fault.text))?;
        let mut keys = format!("# For security the server offers: {}\n", printable(&session.offers));
        if server.security.is_none() && session.security != Security::Encrypt {
            keys += &format!("security = \"{}\"\n", session.security.name());
        }
        if let Some(stranger) = session.certificate.as_ref().filter(|own| !endpoints::is_trusted(server, own))
        {
            let (thumbprint, name) =
                (stranger.thumbprint().as_hex_string(), printable(&stranger.subject_name()));
            keys += &format!(
                "trust = \"{thumbprint}\"  # compare with what the server itself shows for {name}\n"
            );
        }
        let columns = columns(&session.channel, root).await;
        session.close().await;
        Ok(keys + &columns.map_err(|fault| printable(&fault.text))?)
    })
}
