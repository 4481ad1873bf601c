//! Fair shares of the partitions. Every node computes the same ones from the same members.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::{NodeAddress, PARTITIONS};

/// The assigned owner of each partition. Shares differ by one at most, and rendezvous hashing moves few
/// partitions when a node comes or goes.
pub(super) fn assign_partitions<'a>(members: &[&'a NodeAddress]) -> Vec<Option<&'a NodeAddress>> {
    let partitions = usize::from(PARTITIONS);
    let mut owners = vec![None; partitions];
    if members.is_empty() {
        return owners;
    }
    let affinity =
        |partition: usize, member: usize| xxh3_64_with_seed(members[member].id.as_bytes(), partition as u64);
    let mut bids: Vec<_> =
        (0..partitions).flat_map(|p| (0..members.len()).map(move |member| (p, member))).collect();
    bids.sort_by_cached_key(|&(partition, member)| Reverse(affinity(partition, member)));
    let (share, mut spare) = (partitions / members.len(), partitions % members.len());
    let mut counts = vec![0; members.len()];
    for (partition, member) in bids {
        if owners[partition].is_none() && (counts[member] < share || (counts[member] == share && spare > 0)) {
            spare -= usize::from(counts[member] == share);
            counts[member] += 1;
            owners[partition] = Some(members[member]);
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_a_new_node_moves_few_partitions() {
        let nodes: Vec<_> =
            (0..12).map(|n| NodeAddress { id: format!("node-{n}").into(), address: "".into() }).collect();
        let nodes: Vec<_> = nodes.iter().collect();
        for count in 2..=nodes.len() {
            let (before, after) =
                (assign_partitions(&nodes[..count - 1]), assign_partitions(&nodes[..count]));
            let owned = |node: &&NodeAddress| after.iter().filter(|owner| **owner == Some(*node)).count();
            assert!(nodes[..count].iter().map(owned).all(|owned| owned.abs_diff(256 / count) <= 1));
            assert!(after.iter().all(Option::is_some));
            let moved = before.iter().zip(&after).filter(|(before, after)| before != after).count();
            assert!(moved <= 2 * 256 / count, "{moved} moved for node {count}");
        }
    }
}
