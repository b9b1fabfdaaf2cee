//! The JSON Schema of the whole file, for editors and for the reference.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::auth::{AuthSettings, ConsoleSettings, RoleSettings};
use super::{Sections, ServerSettings};
use crate::{Kind, Object, schema};

/// Describes `connectors.toml` for a binary that holds `kinds`. It is of draft 7, which every
/// editor reads.
pub fn json_schema(kinds: &[Kind]) -> Value {
    let mut file = Value::Object(schema::of_input::<Sections>());
    // These are read only once their variables are filled, so `Sections` does not have their types.
    describe::<ServerSettings>(&mut file["properties"]["server"]);
    describe::<AuthSettings>(&mut file["properties"]["auth"]);
    describe::<IndexMap<String, RoleSettings>>(&mut file["properties"]["roles"]);
    describe::<ConsoleSettings>(&mut file["properties"]["console"]);
    close(&mut file);

    let when = |kind: &Kind| {
        let mut section = Value::Object((kind.section_schema)());
        close(&mut section);
        let is_this_kind =
            json!({"type": {"const": kind.name}, "enabled": {"not": {"const": false}}});
        json!({"if": {"properties": is_this_kind, "required": ["type"]}, "then": section})
    };
    let names = Vec::from_iter(kinds.iter().map(Kind::name));
    file["properties"]["connectors"]["additionalProperties"] = json!({
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"type": "string", "examples": names}},
        "allOf": Vec::from_iter(kinds.iter().map(when)),
    });
    file["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    file["title"] = json!("tieline's connectors.toml");
    file
}

fn describe<T: JsonSchema>(section: &mut Value) {
    let description = section["description"].take();
    *section = Value::Object(schema::of_input::<T>());
    section["description"] = description;
}

/// Refuses unknown keys as the server does, and lets a variable stand for a value of any type.
fn close(schema: &mut Value) {
    let Value::Object(schema) = schema else {
        return;
    };
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(close);
        schema.entry("additionalProperties").or_insert(json!(false));
    }
    for key in ["items", "additionalProperties"] {
        schema.get_mut(key).map(close);
    }
    let kind = schema.get("type").and_then(Value::as_str);
    if matches!(kind, Some("integer" | "number" | "boolean")) || schema.contains_key("enum") {
        let typed = ["type", "enum"].map(|key| Some((key.to_owned(), schema.shift_remove(key)?)));
        let typed = Object::from_iter(typed.into_iter().flatten());
        schema.insert(
            "anyOf".into(),
            json!([typed, {"type": "string", "pattern": r"\$\{"}]),
        );
    }
}
