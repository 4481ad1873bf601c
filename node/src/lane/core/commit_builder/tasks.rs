//! Which of an instance's tasks a commit offers to the dispatcher, and the backlog rows of the others.

use std::collections::BTreeMap;

use tassel_engine::{Task, TaskId};

use super::{CommitBuilder, InstanceChanges};
use crate::lane::core::slot::LoadedInstance;
use crate::model::{QueueOrder, TaskName};
use crate::store::BacklogRow;
use crate::tasks::{Backlogs, OfferReason, ReadyTask};

#[derive(Default)]
pub(super) struct TaskChanges {
    pub scheduled: Vec<Task>,
    /// Redeliveries and recalls, which bypass the backlog.
    pub urgent: Vec<TaskId>,
    pub has_cancelled: bool,
}

impl CommitBuilder<'_> {
    /// Returns whether any task goes to the dispatcher.
    pub(super) fn offer_tasks(
        &mut self,
        changes: &mut InstanceChanges,
        loaded: &LoadedInstance,
        backlogs: &mut Backlogs,
    ) -> bool {
        let (instance, TaskChanges { mut scheduled, urgent, has_cancelled }) =
            (&loaded.instance, std::mem::take(&mut changes.tasks));
        if !instance.has_tasks() {
            changes.pending.refills.extend(backlogs.list_names().filter(|_| has_cancelled).cloned());
            self.drop_backlog_rows(changes);
            return false;
        }
        let (is_recovering, refills) =
            (changes.pending.is_recovering, std::mem::take(&mut changes.pending.refills));
        let first_index = self.actions.tasks.len();
        for task in urgent.into_iter().filter_map(|id| instance.task(id)) {
            let is_redelivery = task.lost_deliveries > 0;
            self.add_offer(changes, loaded, task, is_redelivery);
        }
        let first_spillable_index = self.actions.tasks.len();
        scheduled.retain(|task| !has_cancelled || instance.task(task.id).is_some());
        scheduled.into_iter().for_each(|task| self.add_offer(changes, loaded, task, true));
        if is_recovering || !refills.is_empty() {
            let tasks = instance
                .tasks()
                .filter(|task| is_recovering || refills.iter().any(|name| **name == *task.name));
            tasks.for_each(|task| self.add_offer(changes, loaded, task, false));
        }

        let mut bytes_by_name = BTreeMap::from_iter(refills.iter().map(|name| (name.clone(), 0)));
        for (task, _) in &self.actions.tasks[first_spillable_index..] {
            *bytes_by_name.entry(task.options.name.clone()).or_default() += task.get_size();
        }
        // What is left is spilled.
        bytes_by_name.retain(|name, bytes| {
            let is_refill = refills.contains(name);
            let reason = match (is_recovering, is_refill) {
                (true, _) => OfferReason::Recovery,
                (false, true) => OfferReason::Refill,
                (false, false) => OfferReason::Scheduled,
            };
            let is_admitted = backlogs.admit_tasks(
                &mut self.spill_budget,
                &self.context.services.dispatcher,
                name,
                *bytes,
                reason,
            );
            self.commit
                .dropped_backlog
                .extend((is_admitted && is_refill).then(|| (name.clone(), changes.id.clone())));
            !is_admitted
        });
        let is_spilled = |(task, _): &mut (ReadyTask, bool)| bytes_by_name.contains_key(&task.options.name);
        self.actions.tasks.extract_if(first_spillable_index.., is_spilled).for_each(drop);
        bytes_by_name.into_keys().for_each(|name| self.add_backlog_row(changes, loaded, name));
        self.actions.tasks.len() > first_index
    }

    /// `is_new` means that this commit causes the offer, so no earlier owner can have made it. What is found out about
    /// earlier deliveries matters only if the dispatcher does not know the task.
    fn add_offer(&mut self, changes: &InstanceChanges, loaded: &LoadedInstance, task: Task, is_new: bool) {
        let (was_lost, inherited_leases) =
            (task.lost_deliveries > 0, &self.context.ownership.inherited_leases);
        let task = ReadyTask::new(changes.id, changes.incarnation, task, changes.trace.clone());
        // The stored row is `active` from the commit that first offers one of its tasks, until it has none.
        let may_be_offered = !is_new
            && (changes.pending.is_restored
                || loaded.active && inherited_leases.may_be_delivered(&task.token));
        let may_be_leased =
            may_be_offered && inherited_leases.may_be_leased(&task.token, self.context.now.instant);
        self.actions
            .tasks
            .push((ReadyTask { may_be_delivered: was_lost || may_be_offered, ..task }, may_be_leased));
    }

    fn add_backlog_row(&mut self, changes: &InstanceChanges, loaded: &LoadedInstance, name: TaskName) {
        let tasks = loaded.instance.tasks().filter(|task| *task.name == *name).count() as u32;
        let order = QueueOrder { scheduled_at: self.context.now.time };
        self.actions.backlogs.insert(name.clone());
        self.commit.backlog.push(BacklogRow { task: name, instance: changes.id.clone(), tasks, order });
    }

    /// For an instance that has no task to offer.
    pub(super) fn drop_backlog_rows(&mut self, changes: &mut InstanceChanges) {
        let mut names = std::mem::take(&mut changes.pending.refills);
        names.sort();
        names.dedup();
        self.commit.dropped_backlog.extend(names.into_iter().map(|name| (name, changes.id.clone())));
    }
}
