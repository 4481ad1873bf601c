//! Keeps `json_schema()` true to the compiler.

use std::path::Path;

use serde_json::Value as Json;
use tassel_engine::*;

use crate::generate::{self, SeededRng};
use crate::support::compile_with;

fn schema() -> Json {
    serde_json::from_str(&json_schema()).unwrap()
}

/// Every map with a `name` and a `do` that passes the check.
fn definitions(source: &Source, node: &Node, found: &mut Vec<Json>) {
    if node.get("name").and(node.get("do")).is_some() {
        let is_valid = Program::compile_node(source, node, &Registry::default()).is_ok();
        found.extend(is_valid.then(|| serde_json::to_value(node.to_value().unwrap()).unwrap()));
    } else {
        let values = node.as_map().unwrap_or_default().iter().map(|entry| &entry.value);
        values.chain(node.as_list().unwrap_or_default()).for_each(|inner| definitions(source, inner, found));
    }
}

#[test]
fn every_valid_definition_fits_the_schema() {
    let mut found: Vec<Json> =
        (0..20).map(|seed| generate::workflow(&mut SeededRng(seed)).definition).collect();
    for directory in ["../tests/scenarios", "../examples"] {
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join(directory).read_dir().unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "yaml") {
                let source = Source::new(&path.to_string_lossy(), &std::fs::read_to_string(&path).unwrap());
                definitions(&source, &source.parse().unwrap(), &mut found);
            }
        }
    }
    assert!(found.len() > 100);
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for definition in found {
        assert!(validator.is_valid(&definition), "{definition}");
    }
}

#[test]
fn the_schema_refuses_unknown_misplaced_and_missing_keys() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for step in [
        r#"{"log": 1, "unknown": 1}"#,
        r#"{"log": 1, "into": "a"}"#,
        r#"{"every": "1s"}"#,
        r#"{"for": "a", "in": []}"#,
        r#"{"send": "q"}"#,
        r#"{"task": "t", "retry": {"attempts": 0}}"#,
        r#""task""#,
    ] {
        let definition = format!(r#"{{"name": "w", "do": [{step}]}}"#);
        assert!(!validator.is_valid(&serde_json::from_str(&definition).unwrap()), "{step}");
        assert!(compile_with(&definition, &Registry::default()).is_err(), "{step}");
    }
}

#[test]
fn the_published_file_is_the_generated_schema() {
    let is_current = include_str!("../../workflow.schema.json").trim_end() == json_schema();
    assert!(is_current, "run `tassel schema > engine/workflow.schema.json`");
}
