//! Turns slots' pending changes into the rows of a commit, and into the actions that the commit releases.

mod effects;
mod tasks;

use tassel_engine::{Entry, StoredValue, Time, Value};

use self::tasks::TaskChanges;
use super::Context;
use super::cache::Cache;
use super::commands::collect_causes;
use super::post_commit::{PostCommitActions, SlotTransition};
use super::slot::{BlockReason, LoadedInstance, PendingChanges, QuarantinedInstance, SlotState};
use super::sources::JobSources;
use super::waiters::InstanceOutcome;
use crate::instance::history::History;
use crate::model::{InstanceId, Target, Watch};
use crate::store::{ChunkRow, Commit, InstanceRow};
use crate::tasks::{Backlogs, SpillBudget};
use crate::telemetry::Trace;

/// What the engine gives as the wake time of an instance that has used up its budget.
const IMMEDIATELY: Time = Time(0);

pub(super) struct CommitBuilder<'a> {
    context: &'a Context<'a>,
    number: u64,
    commit: Box<Commit>,
    actions: PostCommitActions,
    spill_budget: SpillBudget,
}

/// One instance's changes, on their way into the commit.
struct InstanceChanges<'a> {
    id: &'a InstanceId,
    incarnation: u128,
    trace: Trace,
    pending: &'a mut PendingChanges,
    entries: Vec<Entry>,
    tasks: TaskChanges,
}

impl<'a> CommitBuilder<'a> {
    pub fn new(context: &'a Context, number: u64) -> Self {
        let (commit, actions, spill_budget) = Default::default();
        Self { context, number, commit, actions, spill_budget }
    }

    pub fn finish(self) -> (Box<Commit>, PostCommitActions) {
        (self.commit, self.actions)
    }

    pub fn add_slot(&mut self, target: &Target, cache: &mut Cache, sources: &mut JobSources) {
        let slot = cache.get_mut(target.as_key()).expect("a pending slot is not evicted");
        let (mut pending, published_count) =
            (slot.pending.take().unwrap_or_default(), self.commit.published.len());
        self.add_published_messages(&mut pending.effects);
        slot.commit_number = self.number;
        if self.commit.published.len() > published_count {
            slot.publish_commit_number = self.number;
        }
        if let Target::Instance(id) = target
            && self.add_instance(id, &mut slot.state, &mut pending, &mut sources.backlogs)
        {
            self.actions.topics.extend(sources.holds.take_declined_topics(target));
            let is_watched = |outcome: &InstanceOutcome| outcome.ends_watch(Watch { stop_at_incident: true });
            let outcome = InstanceOutcome::from_state(&slot.state).filter(is_watched);
            self.actions.outcomes.extend(outcome.map(|outcome| (target.clone(), outcome)));
        }
        let PendingChanges { requests, consumed_outbox_rows, consumed_published, responses, .. } = *pending;
        self.commit.requests.extend(requests.into_values());
        self.commit.consumed_outbox_rows.extend(consumed_outbox_rows);
        self.commit.consumed_published.extend(consumed_published);
        self.actions.responses.extend(responses);

        let has_work_batch = slot.state.as_loaded().is_some_and(|loaded| loaded.instance.batch().is_some());
        let transition = match slot.block.as_ref().map(|block| block.reason) {
            Some(BlockReason::Deleted | BlockReason::Panicked) => Some(SlotTransition::Reload),
            _ if has_work_batch => {
                slot.block_jobs(BlockReason::WorkBatch);
                Some(SlotTransition::StartWorkBatch)
            }
            reason => reason.map(|_| SlotTransition::Unblock),
        };
        self.actions.transitions.extend(transition.map(|transition| (target.clone(), transition)));
        cache.touch(target);
    }

    /// Returns whether its row is written or deleted.
    fn add_instance(
        &mut self,
        id: &InstanceId,
        state: &mut SlotState,
        pending: &mut PendingChanges,
        backlogs: &mut Backlogs,
    ) -> bool {
        let (incarnation, trace, (entries, tasks)) =
            (state.get_incarnation(), state.get_trace(), Default::default());
        let changes = &mut InstanceChanges { id, incarnation, trace, pending, entries, tasks };
        self.add_effects(changes);
        if self.context.config.has_observer {
            self.actions.entries.extend(changes.entries.iter().map(|entry| (id.clone(), entry.clone())));
        }
        self.actions.withdrawn_tasks.append(&mut changes.pending.finished_tasks);
        self.actions.lost_tasks.append(&mut changes.pending.lost_tasks);
        self.actions.recovered.extend(changes.pending.is_recovering.then(|| id.clone()));
        if changes.pending.is_deleted {
            self.commit.deleted.push(id.clone());
            return true;
        }
        if let SlotState::Loaded(loaded) = state {
            let has_offered_tasks = self.offer_tasks(changes, loaded, backlogs);
            return self.save_loaded(changes, loaded, has_offered_tasks);
        }
        self.drop_backlog_rows(changes);
        if let SlotState::Quarantined(quarantined) = state {
            self.save_quarantined(changes, quarantined)
        } else {
            false
        }
    }

    fn save_loaded(
        &mut self,
        changes: &mut InstanceChanges,
        loaded: &mut LoadedInstance,
        has_offered_tasks: bool,
    ) -> bool {
        let (id, now, instance) = (changes.id, self.context.now.time, &loaded.instance);
        if changes.pending.is_recovering {
            self.actions
                .subscriptions
                .extend(instance.subscriptions().map(|subscription| (id.clone(), subscription, true)));
        }
        let is_runnable = instance.wake_at() == Some(IMMEDIATELY);
        // One that is held for an offer gets its turns from `Holds`, at a slower pace.
        let is_held = instance.awaited_offer().is_some();
        if is_runnable && !is_held {
            self.actions.continuations.push(id.clone().into());
        }
        let active = ((loaded.active || has_offered_tasks) && instance.has_tasks())
            || is_runnable
            || instance.has_subscriptions()
            || instance.batch().is_some();
        let (status, (cause, other_causes), wake_at) =
            (instance.status(), collect_causes(instance), choose_wake_time(loaded, now));
        if loaded.wake_at.or(wake_at).is_some() && !is_held {
            self.actions.timers.push((id.clone().into(), loaded.wake_at, wake_at));
        }
        let LoadedInstance { instance, history, summary, .. } = loaded;
        let is_same = (loaded.wake_at, loaded.active, summary.status) == (wake_at, active, status);
        if instance.is_changed() || !changes.entries.is_empty() || summary.status != status {
            summary.updated_at = now;
        } else if is_same && summary.cause == cause && summary.other_causes == other_causes {
            return false;
        }
        (summary.status, summary.cause, summary.other_causes) = (status, cause, other_causes);
        (loaded.wake_at, loaded.active) = (wake_at, active);
        self.actions.report.add(
            summary,
            &changes.entries,
            &changes.trace,
            std::mem::take(&mut changes.pending.causes),
        );
        // The history goes first, so that the snapshot shares its chunks.
        let history = self.write_history(changes, history, |value| instance.store_for_history(value));
        let saved = instance.save();
        self.commit
            .dropped_chunks
            .extend(saved.dropped_chunks.into_iter().map(|number| (id.clone(), number)));
        let chunks =
            saved.new_chunks.into_iter().map(|chunk| ChunkRow { number: chunk.number, bytes: chunk.bytes });
        self.commit.chunks.extend(chunks.map(|chunk| (id.clone(), chunk)));
        let rows = if std::mem::take(&mut loaded.is_new) {
            &mut self.commit.inserted
        } else {
            &mut self.commit.updated
        };
        rows.push(InstanceRow {
            summary: summary.clone(),
            wake_at,
            active,
            snapshot: saved.snapshot,
            history,
        });
        true
    }

    fn save_quarantined(
        &mut self,
        changes: &mut InstanceChanges,
        quarantined: &mut QuarantinedInstance,
    ) -> bool {
        let QuarantinedInstance { row, is_changed, .. } = quarantined;
        if !std::mem::take(is_changed) {
            return false;
        }
        if let Ok(mut history) = History::restore(row) {
            let causes = std::mem::take(&mut changes.pending.causes);
            self.actions.report.add(&row.summary, &changes.entries, &history.trace, causes);
            row.history = self.write_history(changes, &mut history, History::store_inline);
        }
        row.summary.updated_at = self.context.now.time;
        self.commit.updated.push(row.clone());
        true
    }

    /// Returns what the instance's row is to hold.
    fn write_history(
        &mut self,
        changes: &mut InstanceChanges,
        history: &mut History,
        mut store_value: impl FnMut(&Value) -> StoredValue,
    ) -> Vec<u8> {
        let mut chunks = Vec::new();
        changes.entries.drain(..).for_each(|entry| history.append(entry, &mut store_value, &mut chunks));
        let tail = history.save(&mut chunks);
        self.commit.chunks.extend(chunks.into_iter().map(|chunk| (changes.id.clone(), chunk)));
        tail
    }
}

fn choose_wake_time(loaded: &LoadedInstance, now: Time) -> Option<Time> {
    let instance = &loaded.instance;
    match (loaded.wake_at, instance.wake_at().filter(|due| *due != IMMEDIATELY)) {
        (stored, _) if loaded.summary.status.has_ended() => stored,
        _ if instance.status().has_ended() => instance.program().retention().map(|retention| now + retention),
        // An early wake does no harm, and leaving it spares the index a write at every step.
        (Some(stored), due) if stored > now && due.is_none_or(|due| due >= stored) => Some(stored),
        (_, due) => due,
    }
}
