//! The partitions that a lane owns, and what it must undo or pass on when one leaves.

use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, BTreeSet};

use tassel_engine::Subscription;

use super::{Action, Now, Output};
use crate::model::{InstanceId, Partition, get_partition};
use crate::store::Handover;
use crate::tasks::{Dispatcher, InheritedLeases, Leases};

#[derive(Default)]
pub(super) struct PartitionSet(BTreeSet<Partition>);

impl PartitionSet {
    pub fn contains(&self, partition: &Partition) -> bool {
        self.0.contains(partition)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.contains(&get_partition(key))
    }

    pub fn to_vec(&self) -> Vec<Partition> {
        self.0.iter().copied().collect()
    }
}

#[derive(Default)]
pub(super) struct Ownership {
    pub partitions: PartitionSet,
    pub inherited_leases: InheritedLeases,
    /// Those that event services have been told of.
    subscriptions: BTreeMap<(InstanceId, u64), Subscription>,
}

impl Ownership {
    pub fn add_partitions(
        &mut self,
        handovers: &[Handover],
        now: Now,
        output: &mut Output,
    ) -> Vec<Partition> {
        handovers.iter().for_each(|handover| self.inherited_leases.add_partition(handover, now.instant));
        let partitions = Vec::from_iter(handovers.iter().map(|handover| handover.partition));
        self.partitions.0.extend(&partitions);
        output.actions.push(Action::SetOwned { partitions: partitions.clone(), is_owned: true });
        partitions
    }

    /// Ends their subscriptions, takes their tasks out of the dispatcher, and returns a note for each partition.
    pub fn remove_partitions(
        &mut self,
        partitions: Vec<Partition>,
        dispatcher: &Dispatcher,
        now: Now,
        output: &mut Output,
    ) -> Vec<Handover> {
        let removed = PartitionSet(partitions.iter().copied().collect());
        self.partitions.0.retain(|partition| !removed.contains(partition));
        output.actions.push(Action::SetOwned { partitions, is_owned: false });
        for ((instance, _), subscription) in
            self.subscriptions.extract_if(.., |(id, _), _| removed.contains_key(id))
        {
            output.actions.push(Action::SetSubscribed { instance, subscription, is_subscribed: false });
        }
        let mut leases = BTreeMap::<Partition, Leases>::new();
        for (token, remaining) in dispatcher.remove_instances(|id| removed.contains_key(id), now.instant) {
            leases.entry(get_partition(&token.instance)).or_default().insert(token, remaining);
        }
        let create_handover = |partition| {
            self.inherited_leases.create_handover(partition, leases.remove(&partition).unwrap_or_default())
        };
        removed.0.into_iter().map(create_handover).collect()
    }

    pub fn set_subscribed(
        &mut self,
        instance: InstanceId,
        subscription: Subscription,
        is_subscribed: bool,
        output: &mut Output,
    ) {
        let subscription =
            match (self.subscriptions.entry((instance.clone(), subscription.id)), is_subscribed) {
                (Vacant(entry), true) => entry.insert(subscription).clone(),
                (Occupied(entry), false) => entry.remove(),
                _ => return,
            };
        output.actions.push(Action::SetSubscribed { instance, subscription, is_subscribed });
    }
}
