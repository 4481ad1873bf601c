//! What a lane knows of the deliveries that earlier owners of its partitions made, and the note that passes it on.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use rustc_hash::FxHashSet;
use tassel_proto::store::{HandoverNote, handover_note};
use tokio::time::Instant;

use super::LEASE;
use crate::model::{InstanceId, Partition, TaskToken, get_partition};
use crate::store::Handover;

/// Tasks that may have reached a worker, each with the remainder of its lease.
pub(crate) type Leases = BTreeMap<TaskToken, Duration>;

#[derive(Default)]
pub(crate) struct InheritedLeases(BTreeMap<Partition, PartitionLeases>);

struct PartitionLeases {
    /// From the hand-over's note. Without one, any task may have been delivered.
    leases: Option<Leases>,
    /// By then, workers have renewed the tasks that they still run.
    expires_at: Instant,
    is_scanned: bool,
    /// The instances that the scan has found, until their tasks are in the dispatcher.
    unrecovered: FxHashSet<InstanceId>,
}

impl PartitionLeases {
    fn may_contain(&self, token: &TaskToken) -> bool {
        self.leases.as_ref().is_none_or(|leases| leases.contains_key(token))
    }
}

fn decode_note(note: &[u8]) -> Option<Leases> {
    let decode_lease = |lease: handover_note::Lease| {
        Some((TaskToken::parse(&lease.token).ok()?, Duration::from_millis(lease.remaining_millis)))
    };
    HandoverNote::decode(note).ok()?.leases.into_iter().map(decode_lease).collect()
}

fn encode_note(leases: Leases) -> Vec<u8> {
    let encode_lease = |(token, remaining): (TaskToken, Duration)| handover_note::Lease {
        token: token.to_text(),
        remaining_millis: remaining.as_millis() as u64,
    };
    HandoverNote { leases: leases.into_iter().map(encode_lease).collect() }.encode_to_vec()
}

impl InheritedLeases {
    pub fn add_partition(&mut self, Handover { partition, note }: &Handover, now: Instant) {
        let (leases, unrecovered) = (note.as_deref().and_then(decode_note), FxHashSet::default());
        self.0.insert(
            *partition,
            PartitionLeases { leases, expires_at: now + LEASE, is_scanned: false, unrecovered },
        );
    }

    /// Takes a page of the scan of `partitions` for active instances. An empty page is the last.
    pub fn record_scan_page(&mut self, partitions: &[Partition], ids: &[InstanceId]) {
        for id in ids {
            self.0.entry(get_partition(id)).and_modify(|entry| _ = entry.unrecovered.insert(id.clone()));
        }
        for partition in partitions.iter().filter(|_| ids.is_empty()) {
            self.0.entry(*partition).and_modify(|entry| entry.is_scanned = true);
        }
    }

    pub fn finish_recovery(&mut self, id: &InstanceId) {
        self.0.entry(get_partition(id)).and_modify(|entry| _ = entry.unrecovered.remove(id));
    }

    /// Whether a worker may still be running the task.
    pub fn may_be_leased(&self, token: &TaskToken, now: Instant) -> bool {
        self.0
            .get(&get_partition(&token.instance))
            .is_some_and(|entry| now < entry.expires_at && entry.may_contain(token))
    }

    /// Whether an earlier owner may have delivered a task that the dispatcher does not know. Once its instance is
    /// recovered, the dispatcher knows all such tasks.
    pub fn may_be_delivered(&self, token: &TaskToken) -> bool {
        self.0.get(&get_partition(&token.instance)).is_some_and(|entry| {
            (!entry.is_scanned || entry.unrecovered.contains(&token.instance)) && entry.may_contain(token)
        })
    }

    /// Removes a listed task's lease, for the dispatcher to keep from now on.
    pub fn take_lease(&mut self, token: &TaskToken) -> Option<Duration> {
        self.0.get_mut(&get_partition(&token.instance))?.leases.as_mut()?.remove(token)
    }

    /// The note for a partition that leaves. `leases` are the dispatcher's, which lack the unrecovered instances'.
    pub fn create_handover(&mut self, partition: Partition, leases: Leases) -> Handover {
        let unfinished =
            self.0.remove(&partition).filter(|entry| !entry.is_scanned || !entry.unrecovered.is_empty());
        let inherited = unfinished.map_or(Some(Leases::new()), |entry| entry.leases);
        Handover {
            partition,
            note: inherited.map(|inherited| encode_note(inherited.into_iter().chain(leases).collect())),
        }
    }
}

#[cfg(test)]
mod tests {
    use tassel_engine::TaskId;

    use super::*;

    #[test]
    fn a_delivery_stays_possible_through_hand_overs_until_its_instance_is_recovered() {
        let (id, now) = (InstanceId::from("i"), Instant::now());
        let [listed, unlisted] = [1, 2].map(|run| TaskToken::new(&id, 1, TaskId { run, attempt: 1 }));
        let (partition, note) = (get_partition(&id), encode_note([(listed.clone(), Duration::ZERO)].into()));
        for (note, may_deliver_unlisted) in [(None, true), (Some(vec![0xff]), true), (Some(note), false)] {
            let mut inherited = InheritedLeases::default();
            inherited.add_partition(&Handover { partition, note }, now);
            for _ in 0..2 {
                let handover = inherited.create_handover(partition, Leases::new());
                inherited.add_partition(&handover, now);
                inherited.record_scan_page(&[partition], std::slice::from_ref(&id));
                inherited.record_scan_page(&[partition], &[]);
                assert!(
                    inherited.may_be_leased(&listed, now) && !inherited.may_be_leased(&listed, now + LEASE)
                );
                assert!(inherited.may_be_delivered(&listed));
                assert_eq!(inherited.may_be_delivered(&unlisted), may_deliver_unlisted);
            }
            inherited.finish_recovery(&id);
            assert!(!inherited.may_be_delivered(&unlisted));
        }
    }
}
