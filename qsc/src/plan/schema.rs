//! The JSON Schema of a plan, for editors. `schema.toml` has it in short.

use serde_json::{Map, Value, json};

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
                let own =
                    value.as_object().into_iter().flatten().map(|(key, short)| (key.clone(), spell(short)));
                let inherited =
                    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
                schema.entry("additionalProperties").or_insert(json!(false));
                ("properties", inherited.into_iter().chain(own).collect())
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

pub fn schema() -> Value {
    let definitions: Value = toml::from_str(include_str!("schema.toml")).expect("the schema is tested");
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#" });
    expand(&definitions["plan"], &definitions).into_iter().for_each(|(key, value)| schema[key] = value);
    schema
}
