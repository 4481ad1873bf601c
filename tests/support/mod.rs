//! Starts nodes and commands, and cleans up after them.
//!
//! ```ignore
//! let mut cluster = Cluster::postgres(3).await;
//! let client = cluster.deploy(["{name: w, do: [{receive: go}]}"]).await;
//! client.start("w", &()).id("a").await.unwrap();
//! cluster.nodes[0].kill().await;
//! cluster.tassel(["send", "a", "go"]).succeeds().await;
//! assert_eq!(output(&client, "a").await, json!(null));
//! ```
//!
//! The machine may be very busy, so a test waits for conditions, never for a length of time. A failed test
//! shows the end of each node's log.

mod cluster;
mod credentials;
mod curl;
mod embedded;
mod gate;
mod instances;
mod latency_probe;
mod ports;
mod process;
mod proxy;
mod servers;
mod sizes;
mod store;
mod waiting;

use std::path::{Path, PathBuf};

pub use cluster::{Cluster, Node, Owners, connect};
pub use credentials::{Certificates, ROLES, SECRET, token};
pub use curl::Curl;
pub use embedded::Embedded;
pub use gate::Gate;
pub use instances::{history, output, refusal, status, wait_for_status, wait_until_waiting};
pub use latency_probe::LatencyProbe;
pub use ports::{DeadEnd, free_address};
pub use process::{Command, Process, tassel};
pub use proxy::{Catch, Link, Proxy};
pub use servers::{EtcdMember, PgBouncer, PostgresServer};
pub use sizes::{MIB, is_refused, json_text, reaches_limit, sized, sized_for_release, start_with};
pub use store::{Session, Store, service};
pub use waiting::{TEST_TIMEOUT, bounded, concurrently, wait_for_value, wait_until};

/// A path from the top of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Makes two tests of each `async fn(Cluster)`: one node on SQLite, and one on PostgreSQL.
/// After `capped:`, its memory is [capped](Cluster::capped).
macro_rules! on_both_stores {
    (capped: $($test:ident),* $(,)?) => {$(
        on_both_stores!(@ $test, Cluster::capped(Store::sqlite(), 1), Cluster::capped(Store::postgres().await, 1));
    )*};
    ($($test:ident),* $(,)?) => {$(
        on_both_stores!(@ $test, Cluster::sqlite(), Cluster::postgres(1));
    )*};
    (@ $test:ident, $sqlite:expr, $postgres:expr) => {
        mod $test {
            use crate::support::*;

            #[tokio::test]
            async fn sqlite() {
                super::$test($sqlite.await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test($postgres.await).await;
            }
        }
    };
}
