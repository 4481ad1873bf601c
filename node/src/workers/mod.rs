//! Gets tasks to the workers that are connected to this node, and their results back.
//!
//! A worker's node takes tasks from its own dispatcher and borrows from its peers'. Results and renewals are routed like
//! any other call, so they follow the instance when it moves.

mod heartbeats;
mod in_process;
mod input_cache;
mod leases;
mod pools;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(crate) use self::heartbeats::{Heartbeats, parse_node_id};
pub(crate) use self::in_process::serve_handler;
pub(crate) use self::input_cache::InputPatch;
use self::pools::Pools;
pub(crate) use self::session::{FromWorker, Hello, MAX_UNSETTLED_BYTES, ToWorker};
use crate::environment::Entropy;
use crate::lane::Lanes;
use crate::model::{Call, Error, TaskName};
use crate::peer::PeerClient;
use crate::routing::Router;
use crate::store::PartitionStore;
use crate::tasks::{Dispatcher, QueueStats};
use crate::telemetry::Metrics;

pub(crate) struct WorkerServices {
    pub dispatcher: Arc<Dispatcher>,
    pub router: Arc<Router>,
    pub peers: Arc<PeerClient>,
    pub lanes: Arc<Lanes>,
    pub store: Arc<dyn PartitionStore>,
    pub entropy: Arc<dyn Entropy>,
    pub metrics: Arc<Metrics>,
}

pub(crate) struct Workers {
    services: WorkerServices,
    pub heartbeats: Heartbeats,
    input_cache_budget: Arc<Semaphore>,
    pools: Pools,
    /// Calls that name the workers which left with borrowed tasks, until the next sweep sends them to the owners.
    lease_assignments: Mutex<Vec<Call>>,
    closing: CancellationToken,
}

impl Workers {
    pub fn new(services: WorkerServices) -> Arc<Self> {
        let (heartbeats, pools, lease_assignments, closing) = Default::default();
        let input_cache_budget = Arc::new(Semaphore::new(input_cache::NODE_BYTES));
        Arc::new(Self { services, heartbeats, input_cache_budget, pools, lease_assignments, closing })
    }

    /// Ends sessions and polls, so that their workers go to another node.
    async fn wait_until_closing(&self) -> Error {
        tokio::select! {
            biased;
            () = self.closing.cancelled() => Error::shutting_down(),
            error = self.services.router.routes.wait_until_isolated() => error,
        }
    }

    /// This node's tasks, in memory and in the store, and its workers.
    pub async fn get_queue_stats(&self) -> BTreeMap<TaskName, QueueStats> {
        let mut queues = self.get_memory_stats();
        let WorkerServices { store, lanes, .. } = &self.services;
        for backlog in store.list_backlogs(&lanes.list_owned()).await.unwrap_or_default() {
            queues.entry(backlog.task).or_default().add_waiting(backlog.tasks, Some(backlog.since));
        }
        queues
    }

    /// Like `get_queue_stats`, without the backlog.
    pub fn get_memory_stats(&self) -> BTreeMap<TaskName, QueueStats> {
        let mut queues = self.services.dispatcher.get_stats();
        self.pools.add_worker_stats(&mut queues);
        queues
    }
}
