//! The subscriber and the panic hook are the whole process's, so each test runs itself again in a new one.

use std::net::TcpListener;
use std::panic::catch_unwind;
use std::process::Command;

use tracing::level_filters::LevelFilter;

use super::trace::span;
use super::{LogFormat, Telemetry};

/// Returns the new process's log, and nothing inside that process.
fn in_new_process(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    if std::env::var_os("IS_NEW_PROCESS").is_some() {
        let _telemetry = Telemetry::install(LogFormat::Json).unwrap();
        test();
        return None;
    }
    let mut process = Command::new(std::env::current_exe().unwrap());
    process.args(["--exact", std::thread::current().name().unwrap()]);
    let output =
        process.env_clear().env("IS_NEW_PROCESS", "1").envs(variables.iter().copied()).output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{output:?}"
    );
    Some(String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_panic_is_logged_without_what_it_quotes() {
    let panic = || assert!(catch_unwind(|| panic!("cannot handle {}", "hush".repeat(2))).is_err());
    if let Some(log) = in_new_process(&[], panic) {
        let line: serde_json::Value = serde_json::from_str(&log).unwrap();
        assert!(line["at"].as_str().unwrap().starts_with(file!()) && !log.contains("hush"), "{log}");
    }
}

#[test]
fn without_an_export_no_span_is_made() {
    in_new_process(&[], || {
        assert!(span!("ours").is_disabled() && tracing::error_span!(target: "h2", "theirs").is_disabled());
        assert_eq!(LevelFilter::current(), LevelFilter::INFO);
    });
}

#[tokio::test]
async fn with_an_export_only_our_spans_are_made() {
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", collector.local_addr().unwrap());
    in_new_process(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &url), ("OTEL_TRACES_SAMPLER", "always_off")], || {
        assert!(!span!("ours").is_disabled() && tracing::trace_span!(target: "h2", "theirs").is_disabled());
    });
}
