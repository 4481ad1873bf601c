//! Commits an instance's SQL together with its state, apart from the group commit.
//!
//! The instance has been committed as it stopped at its batch. It is now told that the batch succeeded, and the state
//! that follows is committed with the statements. If the database rejects them, that state is discarded: the instance is
//! loaded again, and told of the rejection instead.

use rustc_hash::FxHashMap;
use tassel_engine::Event;

use super::commit_builder::CommitBuilder;
use super::ownership::PartitionSet;
use super::post_commit::{PostCommitActions, SlotTransition};
use super::slot::{PendingChanges, SlotState};
use super::{Action, Context, Job, JobKind, Phase, VolatileState};
use crate::model::{Target, catch_panic};
use crate::store::{Committed, StoreError};

#[derive(Default)]
pub(super) struct WorkBatches {
    /// By number.
    in_flight: FxHashMap<u64, (Target, PostCommitActions)>,
    last_number: u64,
}

pub enum WorkBatchResult {
    Committed(Committed),
    Rejected(String),
    /// The lane replaced its own token while releasing other partitions. Nothing was written.
    Superseded,
    /// With the panic's message. The commit's outcome is unknown.
    Panicked(String),
    Failed(StoreError),
}

impl WorkBatches {
    /// The next owner finds in the store whether these instances' batches were committed.
    pub fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.in_flight.retain(|_, (target, _)| partitions.contains_key(target.as_key()));
    }
}

impl VolatileState {
    /// The slot is blocked, and committed as it is.
    pub(super) fn start_work_batch(&mut self, context: &mut Context, target: Target) {
        let Some(slot) = self.cache.get_mut(target.as_key()) else { return };
        let SlotState::Loaded(loaded) = &mut slot.state else { return self.unblock_slot(target.as_key()) };
        let items = loaded.instance.batch().unwrap_or_default().to_vec();
        let mut pending = Box::<PendingChanges>::default();
        let mut turn = context.services.create_turn(context.now.time, &mut pending.effects);
        if let Err(panic) = catch_panic(|| loaded.instance.apply(Event::BatchResult(Ok(())), &mut turn)) {
            return self.discard_instance(&target, panic.message);
        }
        slot.pending = Some(pending);
        let mut builder = CommitBuilder::new(context, self.pipeline.completed_count);
        builder.add_slot(&target, &mut self.cache, &mut self.sources);
        let (commit, actions) = builder.finish();
        self.work_batches.last_number += 1;
        let number = self.work_batches.last_number;
        self.work_batches.in_flight.insert(number, (target, actions));
        context.output.actions.push(Action::CommitWorkBatch { number, items, commit });
    }

    pub(super) fn finish_work_batch(
        &mut self,
        context: &mut Context,
        number: u64,
        result: WorkBatchResult,
    ) -> Phase {
        let Some((target, mut actions)) = self.work_batches.in_flight.remove(&number) else {
            return Phase::Idle;
        };
        let kind = match result {
            WorkBatchResult::Committed(proof) => {
                // A loop of statements must not starve a cancellation.
                let block = self.cache.get_mut(target.as_key()).and_then(|slot| slot.block.as_mut());
                if let Some(block) = block.filter(|block| !block.jobs.is_empty()) {
                    block.jobs.push(Job::new(target.clone(), JobKind::Wake));
                    actions.transitions = vec![(target, SlotTransition::Unblock)];
                }
                self.run_post_commit_actions(context, actions, proof);
                return Phase::Idle;
            }
            WorkBatchResult::Rejected(reason) => JobKind::RejectWorkBatch(reason),
            WorkBatchResult::Superseded => JobKind::Wake,
            WorkBatchResult::Failed(error) => return self.close(context, error, None),
            WorkBatchResult::Panicked(message) => {
                tracing::error!(
                    instance = target.as_key(),
                    "the commit of a work batch panicked, and its instance is quarantined"
                );
                // A new token settles that commit first.
                let error = StoreError::Unavailable("the commit of a work batch panicked".to_owned());
                return self.close(context, error, Some(Job::new(target, JobKind::Quarantine(message))));
            }
        };
        self.unblock_slot(target.as_key());
        self.cache.remove(target.as_key());
        context.output.actions.push(Action::MatchTopics(actions.topics));
        self.jobs.push_front(Job::new(target, kind));
        Phase::Idle
    }
}
