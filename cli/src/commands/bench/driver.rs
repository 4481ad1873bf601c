//! The driver protocol of `tests/load/peers`, by which one harness measures Tassel and its peers alike.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use tassel_client::Client;

use super::flow::{Flow, Span};
use super::load::{Measured, Phase};
use crate::terminal;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Chain,
    Fanout,
    Signal,
    Park,
    Wake,
    Edit,
    Agent,
}

#[derive(Deserialize)]
struct Order {
    flow: Kind,
    n: u64,
    prefix: String,
    in_flight: u64,
    seconds: f64,
    count: u64,
    #[serde(default)]
    bytes: usize,
    #[serde(default)]
    step_ms: u64,
}

/// Answers each line on stdin with one on stdout, until stdin closes.
pub async fn serve(client: &Client) -> Result<()> {
    terminal::print("{}")?;
    while let Some(line) = terminal::read_line().await {
        terminal::print_json(&match obey(client, &line).await {
            Ok(measured) => json!({"wall_s": measured.wall_s, "ms": measured.latencies_ms}),
            Err(error) => json!({"error": format!("{error:#}")}),
        })?;
    }
    Ok(())
}

async fn obey(client: &Client, line: &str) -> Result<Measured> {
    let Order { flow, n, prefix, in_flight, seconds, count, bytes, step_ms } = serde_json::from_str(line)?;
    let (flow, span) = match flow {
        Kind::Chain => (Flow::chain(n), Span::Whole),
        Kind::Fanout => (Flow::fanout(n), Span::Whole),
        Kind::Signal => (Flow::signal(n), Span::Whole),
        Kind::Park => (Flow::signal(n), Span::Start),
        Kind::Wake => (Flow::signal(n), Span::Rest),
        Kind::Edit => (Flow::edit_order(n, bytes, step_ms), Span::Whole),
        Kind::Agent => (Flow::agent(n), Span::Whole),
    };
    let duration = Duration::try_from_secs_f64(seconds)?;
    Phase { span, in_flight, duration, count, ..Phase::new("running", prefix, flow) }.run(client).await
}
