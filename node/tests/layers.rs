//! Checks the source against the layering rules of docs/architecture.md.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// A module may import only from those before it.
const IMPORT_ORDER: &str = "model environment admission security telemetry store catalog instance tasks lane peer \
    routing workers background cluster api services node scenario testing";

/// Each module file's path under `src` and its code, without comments and unit tests.
fn read_sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let ignored = Regex::new(r"//.*|(?s)#\[cfg\(test\)\]\nmod tests \{.*").unwrap();
    let paths = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .map(|path| path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned())
        .filter(|path| path.ends_with(".rs") && !path.ends_with("tests.rs") && path != "lib.rs")
        .map(|path| {
            let code =
                ignored.replace_all(&std::fs::read_to_string(root.join(&path)).unwrap(), "").into_owned();
            (path, code)
        })
        .collect()
}

fn get_layer(module: &str) -> Option<usize> {
    IMPORT_ORDER.split_whitespace().position(|name| name == module)
}

fn list_violations(path: &str, code: &str) -> Vec<String> {
    let find = |pattern: &str| {
        let pattern = Regex::new(pattern).unwrap();
        Vec::from_iter(pattern.captures_iter(code).map(|captures| captures.get(1).unwrap().as_str()))
    };
    let module = path.split(['/', '.']).next().unwrap();
    let layer = get_layer(module).unwrap_or_else(|| panic!("add `{module}` to IMPORT_ORDER"));
    // A name that is no module is a re-export of lib.rs, which would hide the layer that it comes from.
    let mut names = find(r"\bcrate::(\w+|\{)");
    names.retain(|name| get_layer(name).is_none_or(|imported| imported > layer));
    let depth = path.matches('/').count() + usize::from(!path.ends_with("/mod.rs"));
    names.extend(find(&format!("((?:super::){{{depth}}})")));
    if !["peer", "api"].contains(&module) {
        names.extend(find(r"(tassel_proto::(?:\{[^;]*)?\bpeer\b)"));
    }
    if path.starts_with("lane/core/") {
        names.extend(find(
            r"\b(async|await|spawn|Clock|SystemTime|Instant::now|elapsed|std::(?:fs|io|net|thread))\b",
        ));
        names.extend(find(r"\b((?:Partition|Control|Visibility)?Store)\b"));
    }
    names.extend(find(r"(cfg!\(test\)|cfg\(not\(test\)\))"));
    names.into_iter().map(|name| format!("{path} must not use `{name}`")).collect()
}

#[test]
fn the_source_follows_the_layering_rules() {
    let sources = read_sources();
    assert!(sources.iter().any(|(path, _)| path == "lane/core/mod.rs"));
    let violations = Vec::from_iter(sources.iter().flat_map(|(path, code)| list_violations(path, code)));
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn each_kind_of_violation_is_reported() {
    for (path, code) in [
        ("store/mod.rs", "use crate::lane::Lanes;"),
        ("store/mod.rs", "use crate::Node;"),
        ("store/mod.rs", "use super::lane::Lanes;"),
        ("store/sql/read.rs", "use super::super::super::lane::Lanes;"),
        ("routing/mod.rs", "use tassel_proto::{peer, v1};"),
        ("lane/core/jobs.rs", "async fn run_job() {}"),
        ("lane/core/jobs.rs", "let now = Instant::now();"),
        ("admission.rs", "const MAX_CALLS: usize = if cfg!(test) { 1 } else { 2 };"),
    ] {
        assert_eq!(list_violations(path, code).len(), 1, "{path}: {code}");
    }
}
