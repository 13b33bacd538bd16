//! The JSON Schema of a plan, for editors. `schema.toml` has it in short, with the part that each operator and connector adds.

use serde_json::{Map, Value, json};

use crate::connectors::{KINDS, Kind};
use crate::operators::{OPERATORS, require};

/// Spells out what `schema.toml` abbreviates. The result has no `$ref`, beside which some editors
/// show no description.
fn expand(short: &Value, definitions: &Value) -> Map<String, Value> {
    let spell = |short: &Value| Value::Object(expand(short, definitions));
    let like = short["like"].as_str().map(|name| definitions.get(name).expect("`like` names a definition"));
    let mut schema = like.map(|like| expand(like, definitions)).unwrap_or_default();
    for (key, value) in short.as_object().into_iter().flatten() {
        let (key, value) = match key.as_str() {
            "like" => continue,
            "about" => ("description", value.clone()),
            "each" => ("additionalProperties", spell(value)),
            "items" => ("items", spell(value)),
            "keys" => {
                let listed =
                    value.as_object().into_iter().flatten().map(|(key, short)| (key.clone(), spell(short)));
                let inherited =
                    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
                schema.entry("additionalProperties").or_insert(json!(false));
                ("properties", inherited.into_iter().chain(listed).collect())
            }
            other => (other, value.clone()),
        };
        schema.insert(key.into(), value);
    }
    if schema.contains_key("additionalProperties") {
        schema.entry("type").or_insert(json!("object"));
    }
    schema
}

/// Where two parts describe one key, it gets the words and the examples of both.
fn merge(all: &mut Value, key: &str, part: Value) {
    match (&mut all[key], part) {
        (all @ Value::Object(_), Value::Object(keys)) => {
            keys.into_iter().for_each(|(key, value)| merge(all, &key, value))
        }
        (Value::String(all), Value::String(more)) if key == "about" => *all += &format!(" {more}"),
        (Value::Array(all), Value::Array(more)) => all.extend(more),
        (all, other) => *all = other,
    }
}

pub fn schema() -> Value {
    let parts = OPERATORS.iter().map(|operator| operator.schema).chain(KINDS.iter().map(|kind| kind.schema));
    let mut merged = Value::Null;
    for part in [include_str!("schema.toml"), require::SCHEMA].into_iter().chain(parts) {
        merge(&mut merged, "all", toml::from_str(part).expect("the schema is tested"));
    }
    let mut definitions = merged["all"].take();
    let names = |has: fn(&&Kind) -> bool| KINDS.iter().filter(has).map(|kind| kind.name).collect();
    definitions["source"]["keys"]["kind"]["enum"] = names(|kind| kind.source.is_some());
    definitions["sink"]["keys"]["kind"]["enum"] = names(|kind| kind.sink.is_some());
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#" });
    expand(&definitions["plan"], &definitions).into_iter().for_each(|(key, value)| schema[key] = value);
    schema
}
