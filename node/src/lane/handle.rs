//! What the rest of the node shares with its lanes.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot, watch};

use super::WorkQueue;
use super::core::{Job, JobKind};
use super::write_health::WriteHealth;
use crate::model::{Call, InstanceId, Partition, Response, Result, TaskToken, Topic, get_partition};
use crate::store::Claim;

/// Partition `p` belongs to lane `p % count`. Admission bounds what is queued here.
#[derive(Default)]
pub(crate) struct Lanes {
    senders: Vec<(mpsc::UnboundedSender<Job>, mpsc::UnboundedSender<Control>)>,
    pub(super) owned: RwLock<BTreeSet<Partition>>,
    /// Instances that may have rows in this node's outbox.
    pub outbox_receivers: WorkQueue<InstanceId>,
    /// Topics that may have both a message and a subscriber.
    pub topics: WorkQueue<Topic>,
    pub progress: watch::Sender<Progress>,
    pub write_health: WriteHealth,
}

/// Counters that only increase.
#[derive(Default, Clone, Copy)]
pub(crate) struct Progress {
    pub commits: u64,
    /// Turns that continued an instance which had used up its budget.
    pub continuations: u64,
}

pub(crate) struct Inbox {
    pub(super) jobs: mpsc::UnboundedReceiver<Job>,
    pub(super) controls: mpsc::UnboundedReceiver<Control>,
}

pub(super) struct Control {
    pub change: OwnershipChange,
    /// Dropped once the lane has made the change, or failed to.
    pub _done: oneshot::Sender<()>,
}

pub(super) enum OwnershipChange {
    Claim(Vec<Claim>),
    Release(Vec<Partition>),
}

impl Lanes {
    pub fn new(count: usize) -> (Arc<Self>, Vec<Inbox>) {
        let channels = (0..count.max(1)).map(|_| {
            let (job_sender, jobs) = mpsc::unbounded_channel();
            let (control_sender, controls) = mpsc::unbounded_channel();
            ((job_sender, control_sender), Inbox { jobs, controls })
        });
        let (senders, inboxes) = channels.unzip();
        (Arc::new(Self { senders, ..Self::default() }), inboxes)
    }

    pub fn list_owned(&self) -> Vec<Partition> {
        self.owned.read().iter().copied().collect()
    }

    pub fn is_owner(&self, key: &str) -> bool {
        self.owned.read().contains(&get_partition(key))
    }

    /// Whether this node does the work that one node does for the whole cluster.
    pub fn is_elected(&self) -> bool {
        self.is_owner("")
    }

    pub fn submit_call(&self, call: Arc<Call>) -> oneshot::Receiver<Result<Response>> {
        let (responder, response) = oneshot::channel();
        self.submit_job(Job::new(call.target.clone(), JobKind::Call(call, responder)));
        response
    }

    /// A lane drops such a job only together with the partition, whose tasks then leave the dispatcher.
    pub fn submit_task_report(&self, token: TaskToken) {
        self.submit_job(Job::for_task_report(token));
    }

    fn submit_job(&self, job: Job) {
        let (jobs, _) = &self.senders[self.get_lane_index(job.target.get_partition())];
        _ = jobs.send(job);
    }

    pub async fn claim_partitions(&self, claims: &[Claim]) {
        self.change_ownership(claims, |claim| claim.partition, OwnershipChange::Claim).await;
    }

    pub async fn release_partitions(&self, partitions: &[Partition]) {
        self.change_ownership(partitions, |partition| *partition, OwnershipChange::Release).await;
    }

    /// Returns when each lane has done its part or failed to. The store's map tells which.
    async fn change_ownership<T: Clone>(
        &self,
        items: &[T],
        get_partition: fn(&T) -> Partition,
        create_change: fn(Vec<T>) -> OwnershipChange,
    ) {
        let mut pending = Vec::new();
        for (index, (_, controls)) in self.senders.iter().enumerate() {
            let is_own = |item: &&T| self.get_lane_index(get_partition(item)) == index;
            let items = Vec::from_iter(items.iter().filter(is_own).cloned());
            if !items.is_empty() {
                let (_done, finished) = oneshot::channel();
                _ = controls.send(Control { change: create_change(items), _done });
                pending.push(finished);
            }
        }
        futures_util::future::join_all(pending).await;
    }

    fn get_lane_index(&self, partition: Partition) -> usize {
        usize::from(partition) % self.senders.len()
    }
}
