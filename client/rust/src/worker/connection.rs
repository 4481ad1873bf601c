//! A worker's own connections and its heartbeats. They run on a dedicated thread, so that a task which blocks the
//! caller's runtime does not make the worker look frozen.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::{Builder, Handle};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::transport::Channel;

use crate::api::HeartbeatSessionRequest;
use crate::nodes::{self, Nodes};
use crate::{Client, Error, Rpc};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);
/// This many consecutive failures take less time than a task's lease.
const MAX_HEARTBEAT_FAILURES: u32 = 3;

pub(super) struct ConnectionThread {
    pub nodes: Nodes,
    runtime: Handle,
    _shutdown: DropGuard,
}

impl ConnectionThread {
    pub fn spawn(client: &Client) -> Result<Self, Error> {
        let start = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let (handle, shutdown) = (runtime.handle().clone(), CancellationToken::new());
            let stopped = shutdown.clone().cancelled_owned();
            std::thread::Builder::new()
                .name("tassel-connection".into())
                .spawn(move || runtime.block_on(stopped))?;
            let nodes = client.nodes().duplicate_on(&handle);
            std::io::Result::Ok(Self { nodes, runtime: handle, _shutdown: shutdown.drop_guard() })
        };
        start()
            .map_err(|error| Error::Settings(format!("cannot start the worker's connection thread: {error}")))
    }

    /// The task ends only when heartbeats keep failing, as they do when the node is frozen behind a proxy.
    pub fn spawn_heartbeats(
        &self,
        client: Client,
        channel: Channel,
        session_id: String,
    ) -> AbortOnDropHandle<Status> {
        let request = HeartbeatSessionRequest { session_id };
        AbortOnDropHandle::new(self.runtime.spawn(send_heartbeats(client, channel, request)))
    }
}

async fn send_heartbeats(client: Client, channel: Channel, request: HeartbeatSessionRequest) -> Status {
    let mut tick = interval(HEARTBEAT_INTERVAL);
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Calls overlap, since a load balancer may send one of them to another node that is frozen.
    let (mut calls, mut failure_count) = (FuturesUnordered::new(), 0);
    loop {
        tokio::select! {
            _ = tick.tick() => {
                calls.push(timeout(HEARTBEAT_TIMEOUT, Rpc::send(channel.clone(), client.authorized(request.clone()))));
            }
            Some(response) = calls.next() => {
                let cause = match response {
                    Ok(Ok(_)) => {
                        failure_count = 0;
                        continue;
                    }
                    Ok(Err(status)) => nodes::cause(&status),
                    Err(_) => format!("timed out after {HEARTBEAT_TIMEOUT:?}"),
                };
                failure_count += 1;
                if failure_count == MAX_HEARTBEAT_FAILURES {
                    return Status::unavailable(format!("{failure_count} heartbeats failed: {cause}"));
                }
            }
        }
    }
}
