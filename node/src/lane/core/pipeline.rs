//! Group commits: the batch that gathers, and those that the store is working on.
//!
//! A commit may follow another at once, so that the store and the engine need not wait for each other. Commits in flight
//! never share a target, so their order in the store does not matter.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::pacing::Pacer;
use super::post_commit::PostCommitActions;
use super::slot::Slot;
use super::waiters::CopyBudget;
use crate::model::Target;
use crate::store::{Commit, RequestKey, RequestRow};

const MAX_COMMITS_IN_FLIGHT: usize = 3;
/// A lane takes no more jobs once this much has gathered.
const MAX_BATCH_JOBS: usize = 8192;
pub const MAX_BATCH_BYTES: usize = 32 << 20;
/// A larger batch waits for the commits before it, which bounds their memory.
const MAX_PIPELINED_BYTES: usize = 4 << 20;

pub(super) struct CommitPipeline {
    open: OpenBatch,
    /// Oldest first. They complete in this order.
    in_flight: VecDeque<CommitInFlight>,
    pub completed_count: u64,
    min_pipelined_size: usize,
    pacer: Pacer,
}

/// Slots with changes that no commit holds yet.
#[derive(Default)]
pub(super) struct OpenBatch {
    targets: Vec<Target>,
    job_count: usize,
    /// About the memory that its jobs have brought in or allocated.
    pub bytes: usize,
    pub copy_budget: CopyBudget,
}

struct CommitInFlight {
    actions: PostCommitActions,
    /// Its requests, which a load may not see yet.
    requests: FxHashMap<RequestKey, RequestRow>,
    /// Its slots that have changed again. They join the open batch when it completes.
    changed_again: OpenBatch,
}

impl CommitPipeline {
    pub fn new(min_pipelined_size: usize) -> Self {
        let (open, in_flight, completed_count) = Default::default();
        Self { open, in_flight, completed_count, min_pipelined_size, pacer: Pacer::new(min_pipelined_size) }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn has_free_stage(&self) -> bool {
        self.in_flight.len() < MAX_COMMITS_IN_FLIGHT
    }

    pub fn count_open_jobs(&self) -> usize {
        self.open.job_count
    }

    pub fn has_capacity(&self) -> bool {
        self.sum_batches(|batch| batch.job_count) < MAX_BATCH_JOBS && !self.is_memory_full()
    }

    pub fn is_memory_full(&self) -> bool {
        self.sum_batches(|batch| batch.bytes) >= MAX_BATCH_BYTES
    }

    fn sum_batches(&self, measure: fn(&OpenBatch) -> usize) -> usize {
        self.in_flight.iter().map(|commit| &commit.changed_again).chain([&self.open]).map(measure).sum()
    }

    pub fn get_pacing_deadline(&self) -> Option<Instant> {
        self.pacer.get_deadline(self.open.job_count).filter(|_| self.open.bytes < MAX_PIPELINED_BYTES)
    }

    pub fn is_batch_due(&self, now: Instant) -> bool {
        self.open.job_count > 0 && self.get_pacing_deadline().is_none_or(|deadline| deadline <= now)
    }

    pub fn is_batch_worth_overlap(&self) -> bool {
        self.open.targets.len() >= self.min_pipelined_size && self.open.bytes < MAX_PIPELINED_BYTES
    }

    pub fn find_request(&self, key: &RequestKey) -> Option<&RequestRow> {
        self.in_flight.iter().find_map(|commit| commit.requests.get(key))
    }

    /// Counts a job towards the next commit that the slot can be part of.
    pub fn add_job(&mut self, target: &Target, slot: &mut Slot) -> &mut OpenBatch {
        let index = slot.commit_number.checked_sub(self.completed_count + 1);
        let commit = index.and_then(|index| self.in_flight.get_mut(index as usize));
        let batch = commit.map_or(&mut self.open, |commit| &mut commit.changed_again);
        batch.job_count += 1;
        if slot.pending.is_none() {
            slot.pending = Some(Box::default());
            batch.targets.push(target.clone());
        }
        batch
    }

    /// Counts instances that were loaded for the open batch.
    pub fn add_loaded_bytes(&mut self, bytes: usize) {
        if self.open.job_count > 0 {
            self.open.bytes += bytes;
        }
    }

    /// Returns the number and the targets of the next commit, which must then be [pushed](Self::push_commit).
    pub fn take_open_batch(&mut self, now: Instant) -> (u64, Vec<Target>) {
        self.pacer.record_commit(self.open.targets.len(), self.open.bytes, now);
        (self.completed_count + self.in_flight.len() as u64 + 1, std::mem::take(&mut self.open).targets)
    }

    pub fn push_commit(&mut self, commit: &Commit, actions: PostCommitActions) {
        let requests = commit.requests.iter().map(|row| (row.key.clone(), row.clone())).collect();
        self.in_flight.push_back(CommitInFlight { actions, requests, changed_again: OpenBatch::default() });
    }

    pub fn pop_commit(&mut self) -> PostCommitActions {
        let CommitInFlight { actions, changed_again, .. } =
            self.in_flight.pop_front().expect("a commit is in flight");
        self.completed_count += 1;
        self.open.targets.extend(changed_again.targets);
        self.open.job_count += changed_again.job_count;
        self.open.bytes += changed_again.bytes;
        actions
    }
}
