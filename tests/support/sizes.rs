//! For tests that go to a limit.

use std::fmt::Debug;

use tassel_client::api::{StartRequest, Status};
use tassel_client::{Client, Code, Error};

use super::{Cluster, Store, bounded, wait_for_status};

pub const MIB: usize = 1 << 20;

/// What a node may use in these tests.
pub(super) const MEMORY_CAP: usize = 1024 * MIB;

impl Cluster {
    /// Nodes that cannot run away with the machine's memory. `RLIMIT_DATA` also counts pages that the allocator has
    /// given back, so it is set at twice the cap, and the latency probe checks the peak of resident memory.
    pub async fn capped(store: Store, nodes: usize) -> Self {
        let mut cluster = Self::empty(store).await;
        for _ in 0..nodes {
            cluster.add_with(cluster.serve().prelude(&format!("ulimit -d {}", (2 * MEMORY_CAP) >> 10))).await;
        }
        cluster.balanced().await;
        cluster
    }
}

/// The size for every run, or the one for `tests/run --full`.
pub fn sized<T>(usual: T, full: T) -> T {
    if std::env::var_os("TASSEL_TEST_FULL").is_some() { full } else { usual }
}

/// The same, for a full size that only a release build can work through: with `--release`, or `TASSEL_BIN`.
pub fn sized_for_release<T>(usual: T, full: T) -> T {
    if cfg!(debug_assertions) && std::env::var_os("TASSEL_BIN").is_none() {
        usual
    } else {
        sized(usual, full)
    }
}

/// JSON of exactly this length: text that starts with `mark`. It is much quicker than an unoptimised serde.
pub fn json_text(mark: impl ToString, bytes: usize) -> String {
    let mark = mark.to_string();
    format!("\"{mark}{}\"", "x".repeat(bytes - mark.len() - 2))
}

pub fn start_with(workflow: &str, id: impl Into<String>, input_json: impl Into<String>) -> StartRequest {
    let (instance_id, input_json) = (id.into(), input_json.into());
    StartRequest { workflow: workflow.into(), instance_id, input_json, ..Default::default() }
}

/// Expects a refusal with this code, whose message has these words.
pub async fn is_refused<T: Debug>(call: impl IntoFuture<Output = Result<T, Error>>, code: Code, words: &str) {
    let error = bounded("a refusal", call).await.unwrap_err();
    assert!(error.code() == Some(code) && error.to_string().contains(words), "no `{words}` in {error:?}");
}

/// Waits for the incident `tassel.limit`, whose message has these words.
pub async fn reaches_limit(client: &Client, id: &str, words: &str) {
    bounded("an incident", client.instance(id).outcome()).await.unwrap();
    let fault = wait_for_status(client, id, Status::Incident).await.error.unwrap();
    assert!(fault.r#type == "tassel.limit" && fault.message.contains(words), "no `{words}` in {fault:?}");
}
