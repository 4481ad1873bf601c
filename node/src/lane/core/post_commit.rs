//! Starts and completes group commits. Nothing that a commit causes leaves the lane without the store's proof that it
//! is durable.

use std::collections::BTreeSet;
use std::sync::Arc;

use tassel_engine::{Entry, Subscription, Time};

use super::commit_builder::CommitBuilder;
use super::waiters::InstanceOutcome;
use super::{Action, Context, Job, Responder, VolatileState};
use crate::model::{InstanceId, Response, Result, Target, TaskName, TaskToken, Topic};
use crate::store::Committed;
use crate::tasks::ReadyTask;
use crate::telemetry::CommitReport;

#[derive(Default)]
pub(super) struct PostCommitActions {
    pub responses: Vec<(Responder, Result<Response>)>,
    /// Instances that have ended or stopped at an incident.
    pub outcomes: Vec<(Target, InstanceOutcome)>,
    /// Each with its instance and request id.
    pub replies: Vec<(InstanceId, Arc<str>, Result<Response>)>,
    /// Each with whether a worker may already hold it.
    pub tasks: Vec<(ReadyTask, bool)>,
    pub withdrawn_tasks: Vec<TaskToken>,
    pub lost_tasks: Vec<TaskToken>,
    /// Instances whose tasks from an earlier owner are all among `tasks`.
    pub recovered: Vec<InstanceId>,
    pub backlogs: BTreeSet<TaskName>,
    pub outbox_receivers: Vec<InstanceId>,
    pub topics: Vec<Topic>,
    /// Each target's wake time before and after.
    pub timers: Vec<(Target, Option<Time>, Option<Time>)>,
    pub continuations: Vec<Target>,
    /// Event subscriptions that begin or end.
    pub subscriptions: Vec<(InstanceId, Subscription, bool)>,
    /// Filled only if the node has an observer.
    pub entries: Vec<(InstanceId, Entry)>,
    pub transitions: Vec<(Target, SlotTransition)>,
    pub report: CommitReport,
}

/// What happens to a blocked slot.
pub(super) enum SlotTransition {
    Unblock,
    Reload,
    StartWorkBatch,
}

impl VolatileState {
    pub(super) fn start_commit(&mut self, context: &mut Context) {
        let (number, targets) = self.pipeline.take_open_batch(context.now.instant);
        let mut builder = CommitBuilder::new(context, number);
        targets.iter().for_each(|target| builder.add_slot(target, &mut self.cache, &mut self.sources));
        let (commit, actions) = builder.finish();
        self.pipeline.push_commit(&commit, actions);
        context.output.actions.push(Action::Commit(commit));
    }

    pub(super) fn complete_commit(&mut self, context: &mut Context, proof: Committed) {
        let actions = self.pipeline.pop_commit();
        self.run_post_commit_actions(context, actions, proof);
    }

    pub(super) fn run_post_commit_actions(
        &mut self,
        context: &mut Context,
        actions: PostCommitActions,
        _proof: Committed,
    ) {
        let Context { services, ownership, now, output, .. } = context;
        let (dispatcher, completed_count) = (&services.dispatcher, self.pipeline.completed_count);
        actions.report.confirm(&services.metrics);

        for (task, _) in actions.tasks.iter().filter(|(_, may_be_leased)| *may_be_leased) {
            if let Some(remaining) = ownership.inherited_leases.take_lease(&task.token) {
                dispatcher.inherit_lease(task, remaining, now.instant);
            }
        }
        dispatcher.remove_lost(&actions.lost_tasks);
        self.jobs.extend(dispatcher.offer(actions.tasks, now.instant).into_iter().map(Job::for_task_report));
        actions.recovered.iter().for_each(|id| ownership.inherited_leases.finish_recovery(id));
        dispatcher.withdraw(&actions.withdrawn_tasks);

        output.responses.extend(actions.responses);
        for (id, request_id, reply) in actions.replies {
            self.waiters.send_reply(&id, &request_id, &reply, output);
        }
        for (target, outcome) in actions.outcomes {
            if self.waiters.send_outcome(target.as_key(), &outcome, output) {
                self.cache.evict(target.as_key(), completed_count);
            }
        }

        for (target, previous, next) in actions.timers {
            self.sources.timers.replace_timer(target, previous, next);
        }
        actions.backlogs.into_iter().for_each(|name| self.sources.backlogs.add_name(name));
        self.sources.continuations.add_targets(actions.continuations);
        output
            .actions
            .extend((!actions.entries.is_empty()).then_some(Action::ObserveEntries(actions.entries)));
        output.actions.extend(
            (!actions.outbox_receivers.is_empty()).then_some(Action::RelayOutbox(actions.outbox_receivers)),
        );
        output.actions.extend((!actions.topics.is_empty()).then_some(Action::MatchTopics(actions.topics)));
        for (id, subscription, is_subscribed) in actions.subscriptions {
            ownership.set_subscribed(id, subscription, is_subscribed, output);
        }

        for (target, transition) in actions.transitions {
            match transition {
                SlotTransition::Unblock => self.unblock_slot(target.as_key()),
                SlotTransition::StartWorkBatch => self.start_work_batch(context, target),
                SlotTransition::Reload => {
                    self.unblock_slot(target.as_key());
                    self.cache.remove(target.as_key());
                    self.waiters.remove_instance(target.as_key());
                }
            }
        }
        self.cache.shrink(context.config.cache_bytes, completed_count);
    }
}
