//! The commands that need no running node: `run`, `check` and `test`.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{repository, tassel};

fn files(directory: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let paths = fs::read_dir(repository(directory)).unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.filter(|path| is_wanted(path.to_str().unwrap())));
    assert!(!files.is_empty(), "nothing in {directory}");
    files
}

async fn every_case_passes(directory: &str) {
    let files = files(directory, |name| name.ends_with(".test.yaml"));
    let cases =
        |file| fs::read_to_string(file).unwrap().lines().filter(|line| line.starts_with("- ")).count();
    let cases: usize = files.iter().map(cases).sum();
    let stdout = tassel(["test"]).args(&files).succeeds().await;
    assert_eq!(stdout.lines().last(), Some(&*format!("{cases} passed, 0 failed")));
}

#[tokio::test]
async fn every_scenario_passes() {
    every_case_passes("tests/scenarios").await;
}

#[tokio::test]
async fn every_example_passes_its_scenarios() {
    every_case_passes("examples").await;
}

#[tokio::test]
async fn a_wrong_expectation_fails_with_the_difference() {
    let cases = "
- name: right
  workflow: {name: w, do: [{log: a}], output: 1}
  expect: {output: 1}
- name: the total is off
  workflow: {name: w, do: [{log: a}], output: {lines: [1, 2], total: 3}}
  expect: {output: {lines: [1, 2], total: 4}}
";
    let mut test = tassel(["test", "w.test.yaml"]).file("w.test.yaml", cases).spawn();
    let stdout = test.exits_with(1).await.stdout();
    for words in ["w.test.yaml:5", "the total is off", "`output` differs", "at .total: expected 4, got 3"] {
        assert!(stdout.contains(words), "no `{words}` in:\n{stdout}");
    }
    assert_eq!(stdout.lines().last(), Some("1 passed, 1 failed"));
}

#[tokio::test]
async fn every_example_passes_the_check() {
    let files = files("examples", |name| name.ends_with(".yaml") && !name.ends_with(".test.yaml"));
    let expected = String::from_iter(files.iter().map(|file| format!("{}: ok\n", file.display())));
    assert_eq!(tassel(["check"]).args(&files).succeeds().await, expected);
}

#[tokio::test]
async fn the_first_example_runs_from_another_directory_and_leaves_nothing_there() {
    let mut run = tassel(["run"]).args([repository("examples/hello.yaml")]).spawn();
    run.exits_with(0).await;
    let output: serde_json::Value = serde_json::from_str(&run.stdout()).unwrap();
    assert_eq!(output, json!({"guest": "world", "served": ["coffee", "toast"]}));
    let log = ["Hello, world!", "Brewing coffee", "Toasting bread", "Toast is ready", "Coffee is ready"];
    assert_eq!(Vec::from_iter(run.stderr().lines()), log);
    assert_eq!(fs::read_dir(run.directory()).unwrap().count(), 0);
}

#[tokio::test]
async fn run_takes_an_input_and_the_workflows_that_the_first_calls() {
    let run = tassel(["run", "parent.yaml", "child.json", "--input", "20"])
        .file(
            "parent.yaml",
            "{name: parent, do: [{call: child, input: '${input}', into: n}], output: '${n + 2}'}",
        )
        .file("child.json", r#"{"name": "child", "do": [{"return": "${input * 2}"}]}"#);
    assert_eq!(run.succeeds().await, "42\n");
}

#[tokio::test]
async fn run_fails_with_its_instance_or_at_an_incident() {
    let run = |steps: &str| tassel(["run", "w.yaml"]).file("w.yaml", &format!("{{name: w, do: {steps}}}"));
    run("[{throw: sold-out, message: none left}]").fails(1, &["failed", "sold-out", "none left"]).await;
    run("[{log: '${input.missing}'}]").fails(1, &["incident", "tassel.expression"]).await;
}

#[tokio::test]
async fn the_schema_is_json() {
    assert!(tassel(["schema"]).json().await["$schema"].is_string());
}
