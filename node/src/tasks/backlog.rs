//! Keeps memory bounded when workers fall behind: tasks that do not fit in the dispatcher stay in their instances, and a
//! backlog row for each instance says where to find them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Dispatcher;
use crate::model::{InstanceId, TaskName};

/// A backlog is read once the dispatcher has at least this much capacity for it.
const MIN_REFILL_BYTES: usize = 128 << 10;
const MAX_REFILL_INSTANCES: usize = 512;

/// The task names that have backlog rows in a lane's partitions.
#[derive(Default)]
pub(crate) struct Backlogs(BTreeMap<TaskName, Backlog>);

struct Backlog {
    /// While it is deep, new tasks join its end, so that the old ones are not starved.
    is_deep: bool,
    /// About the memory that one instance's tasks take.
    bytes_per_instance: usize,
    /// Instances that need another node. Their rows stay in the store, and refills read past them.
    skipped_ids: FxHashSet<InstanceId>,
}

/// For one commit: how many more bytes of each task name fit in the dispatcher.
#[derive(Default)]
pub(crate) struct SpillBudget(FxHashMap<TaskName, usize>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OfferReason {
    Scheduled,
    /// The tasks come from the backlog.
    Refill,
    /// A worker may hold them, so they need leases.
    Recovery,
}

impl Backlogs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn list_names(&self) -> impl Iterator<Item = &TaskName> {
        self.0.keys()
    }

    pub fn add_name(&mut self, name: TaskName) {
        self.0.entry(name).or_insert(Backlog {
            is_deep: true,
            bytes_per_instance: MIN_REFILL_BYTES,
            skipped_ids: FxHashSet::default(),
        });
    }

    /// Returns whether one instance's tasks of this name, which take `bytes`, go to the dispatcher and not the backlog.
    pub fn admit_tasks(
        &mut self,
        budget: &mut SpillBudget,
        dispatcher: &Dispatcher,
        name: &TaskName,
        bytes: usize,
        reason: OfferReason,
    ) -> bool {
        let free_bytes = budget.0.entry(name.clone()).or_insert_with(|| dispatcher.get_free_bytes(name));
        let is_deep = self.0.get_mut(name).is_some_and(|backlog| {
            backlog.bytes_per_instance = bytes.max(1);
            backlog.is_deep
        });
        let fits = *free_bytes > 0 && (reason == OfferReason::Refill || !is_deep);
        let is_admitted = fits || reason == OfferReason::Recovery || bytes == 0;
        if is_admitted {
            *free_bytes = free_bytes.saturating_sub(bytes);
        }
        is_admitted
    }

    /// How many instances to read from each backlog that the dispatcher has capacity for.
    pub fn plan_refills(&self, dispatcher: &Dispatcher) -> Vec<(TaskName, usize)> {
        let plan_refill = |(name, backlog): (&TaskName, &Backlog)| {
            let free_bytes = dispatcher.get_free_bytes(name);
            let max_count = (free_bytes / backlog.bytes_per_instance).clamp(1, MAX_REFILL_INSTANCES);
            (free_bytes >= MIN_REFILL_BYTES).then(|| (name.clone(), max_count + backlog.skipped_ids.len()))
        };
        self.0.iter().filter_map(plan_refill).collect()
    }

    /// Takes the result of a query for `max_count` rows, and returns the instances to refill from.
    pub fn record_refill(
        &mut self,
        name: &TaskName,
        max_count: usize,
        mut ids: Vec<InstanceId>,
    ) -> Vec<InstanceId> {
        if let Some(backlog) = self.0.get_mut(name) {
            backlog.is_deep = ids.len() == max_count;
            ids.retain(|id| !backlog.skipped_ids.contains(id));
            if ids.is_empty() && !backlog.is_deep {
                self.0.remove(name);
            }
        }
        ids
    }

    pub fn skip_instance(&mut self, name: &TaskName, id: InstanceId) {
        if let Some(backlog) = self.0.get_mut(name) {
            backlog.skipped_ids.insert(id);
        }
    }

    /// For when a skipped id may have become that of an instance which this node can run.
    pub fn clear_skipped_ids(&mut self) {
        self.0.values_mut().for_each(|backlog| backlog.skipped_ids.clear());
    }
}
