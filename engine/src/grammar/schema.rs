//! The grammar as a JSON Schema.

use serde_json::{Map, Value as Json, json};

use super::keys::{BRANCH_KEYS, CASE_KEYS, HANDLER_KEYS, RETRY_KEYS, STATE_KEYS};
use super::{Key, Kind, ValueType, list_common_step_keys, list_workflow_keys};
use crate::activity::KINDS;

/// A JSON Schema of the workflow language, for editors. Checking a definition catches more than it does.
pub fn json_schema() -> String {
    let steps = || KINDS.iter().filter(|kind| kind.is_step());
    let branches = || KINDS.iter().filter(|kind| kind.is_branch());
    let bare_steps = Vec::from_iter(steps().filter(|kind| kind.is_bare_allowed).map(|kind| kind.key.name));

    let mut step = describe_map(steps().flat_map(Kind::list_keys).chain(list_common_step_keys()));
    step["anyOf"] = require_each(steps().map(|kind| &kind.key));
    step["dependencies"] = list_dependencies().into();
    let mut branch = describe_map(branches().flat_map(Kind::list_keys).chain(BRANCH_KEYS));
    branch["oneOf"] = require_each(branches().map(|kind| &kind.key));
    let mut state = describe_map(STATE_KEYS);
    state["type"] = json!(["object", "null"]);

    let mut schema = describe_map(list_workflow_keys());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Tassel workflow".into();
    schema["required"] = json!(["name", "do"]);
    schema["definitions"] = json!({
        "step": {"anyOf": [refer_to("stepMap"), {"description": "A kind of step that needs no value.", "enum": bare_steps}]},
        "stepMap": step,
        "branch": branch,
        "state": state,
        "case": describe_map(CASE_KEYS),
        "handler": describe_map(HANDLER_KEYS),
    });
    format!("{schema:#}")
}

fn describe_map<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Json {
    let describe_key = |key: &Key| {
        let mut property = describe_type(&key.value_type);
        property["description"] = key.description.into();
        (key.name.to_owned(), property)
    };
    json!({"type": "object", "properties": Map::from_iter(keys.into_iter().map(describe_key)), "additionalProperties": false})
}

fn describe_type(value_type: &ValueType) -> Json {
    let computed = json!({"type": "string", "pattern": r"\$\{"});
    let variable = json!({"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"});
    let allow_list = |name| json!({"anyOf": [{"type": "array", "items": refer_to(name)}, refer_to(name)]});
    match value_type {
        ValueType::Any => json!({}),
        ValueType::Null => json!({"type": "null"}),
        ValueType::Flag => json!({"type": "boolean"}),
        ValueType::Text => json!({"type": "string"}),
        ValueType::OptionalText => json!({"type": ["string", "null"]}),
        ValueType::Texts => json!({"type": ["string", "array"], "items": {"type": "string"}}),
        ValueType::OneOf(words) => json!({"enum": words}),
        ValueType::Id => json!({"type": ["string", "number"]}),
        ValueType::Scalar => json!({"type": ["string", "number", "boolean"]}),
        ValueType::List => json!({"type": ["string", "array"]}),
        ValueType::Count { min } => json!({"anyOf": [{"type": "integer", "minimum": min}, computed]}),
        ValueType::Factor => json!({"anyOf": [{"type": "number", "minimum": 1}, computed]}),
        ValueType::Concurrency => {
            json!({"anyOf": [{"type": "integer", "minimum": 1}, {"const": "all"}, computed]})
        }
        ValueType::Condition => json!({"type": ["string", "boolean"]}),
        ValueType::Duration => json!({"type": "string", "examples": ["250ms", "90s", "1h30m", "3d"]}),
        ValueType::Schema => json!({"type": ["object", "boolean"]}),
        ValueType::Variable => variable,
        ValueType::Variables => json!({"type": "object", "propertyNames": variable}),
        ValueType::Steps => allow_list("step"),
        ValueType::Cases => allow_list("case"),
        ValueType::Handlers => allow_list("handler"),
        ValueType::Branches => allow_list("branch"),
        ValueType::States => json!({"type": "object", "additionalProperties": refer_to("state")}),
        ValueType::Retry => describe_map(RETRY_KEYS),
    }
}

/// A kind needs its required fields, and a field needs one of the kinds that have it.
fn list_dependencies() -> Map<String, Json> {
    let mut dependencies = Map::new();
    for kind in KINDS.iter().filter(|kind| !kind.required.is_empty()) {
        let groups =
            Json::from_iter(kind.required.iter().map(|group| json!({"anyOf": require_each(*group)})));
        dependencies.insert(kind.key.name.to_owned(), json!({"allOf": groups}));
    }
    let is_kind = |field: &Key| KINDS.iter().any(|kind| kind.key.name == field.name);
    for field in KINDS.iter().flat_map(|kind| kind.fields).filter(|field| !is_kind(field)) {
        let kinds = KINDS.iter().filter(|kind| kind.fields.iter().any(|other| other.name == field.name));
        dependencies
            .insert(field.name.to_owned(), json!({"anyOf": require_each(kinds.map(|kind| &kind.key))}));
    }
    dependencies
}

fn require_each<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Json {
    keys.into_iter().map(|key| json!({"required": [key.name]})).collect()
}

fn refer_to(definition: &str) -> Json {
    json!({"$ref": format!("#/definitions/{definition}")})
}
