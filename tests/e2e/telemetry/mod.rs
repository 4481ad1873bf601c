//! Probes, metrics, logs and traces, as an operator's tools see them.

mod collector;
mod metrics;
mod privacy;
mod probes;
mod traces;

use crate::support::{Curl, free_address, wait_for_value};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLERS_SPAN: &str = "00f067aa0ba902b7";

fn traceparent() -> String {
    format!("00-{TRACE}-{CALLERS_SPAN}-01")
}

/// The address for a node's `--ops-listen`.
struct OpsPort(String);

impl OpsPort {
    fn new() -> Self {
        Self(free_address())
    }

    fn flag(&self) -> [&str; 2] {
        ["--ops-listen", &self.0]
    }

    /// The status and the body.
    async fn get(&self, path: &str) -> (u16, String) {
        let get = async || {
            Some(Curl::get(format!("http://{}{path}", self.0)).send().await).filter(|it| it.status != 0)
        };
        let answer = wait_for_value("the ops port answers", get).await;
        (answer.status, answer.text)
    }

    /// Waits until the metrics have all these lines, and returns them.
    async fn shows(&self, lines: &[&str]) -> String {
        let mut reported = Vec::new();
        wait_for_value("the metrics have these lines", async || {
            let (_, text) = self.get("/metrics").await;
            let missing = Vec::from_iter(lines.iter().filter(|line| !text.lines().any(|it| it == **line)));
            if missing != reported {
                eprintln!("still missing: {missing:#?}");
                reported = missing.clone();
            }
            missing.is_empty().then_some(text)
        })
        .await
    }
}
