//! A lane's slots, with least-recently-used eviction.

use std::collections::VecDeque;

use hashlink::LinkedHashMap;
use rustc_hash::FxBuildHasher;

use super::ownership::PartitionSet;
use super::slot::{Slot, SlotState};
use crate::model::Target;

/// More would only push the running instances out of the processor's cache.
const MAX_ENDED_INSTANCES: usize = 512;

/// Least recently used first.
#[derive(Default)]
pub(super) struct Cache {
    slots: LinkedHashMap<Target, Slot, FxBuildHasher>,
    weight: usize,
    /// Instances that have ended, oldest first. They are kept only for a caller about to ask for the result.
    ended: VecDeque<Target>,
}

/// A large instance counts for less than its size: it costs the most to load again, and must be able to stay while it
/// is busy.
fn compute_weight(state: &SlotState) -> usize {
    const OVERHEAD: usize = 1 << 10;
    const LARGE: usize = 64 << 10;
    let size = match state {
        SlotState::Loaded(loaded) => loaded.instance.size() + OVERHEAD,
        SlotState::Quarantined(quarantined) | SlotState::Unsupported { fallback: Some(quarantined), .. } => {
            quarantined.row.snapshot.len()
                + quarantined.restored.as_ref().map_or(0, |instance| instance.size())
        }
        _ => 0,
    };
    OVERHEAD + size.min(LARGE + size / 10)
}

impl Cache {
    pub fn get(&self, key: &str) -> Option<&Slot> {
        self.slots.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Slot> {
        self.slots.get_mut(key)
    }

    pub fn contains(&self, target: &Target) -> bool {
        self.slots.contains_key(target)
    }

    pub fn insert(&mut self, target: Target, state: SlotState) {
        let slot = Slot { weight: compute_weight(&state), ..Slot::new(state) };
        self.weight += slot.weight;
        self.weight -= self.slots.insert(target, slot).map_or(0, |replaced| replaced.weight);
    }

    pub fn remove(&mut self, key: &str) {
        self.weight -= self.slots.remove(key).map_or(0, |slot| slot.weight);
    }

    /// Marks a slot as just used, at its present size.
    pub fn touch(&mut self, target: &Target) {
        if let Some(slot) = self.slots.to_back(target) {
            if slot.state.as_loaded().is_some_and(|loaded| loaded.summary.status.has_ended()) {
                self.ended.push_back(target.clone());
            }
            self.weight -= slot.weight;
            slot.weight = compute_weight(&slot.state);
            self.weight += slot.weight;
        }
    }

    pub fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.slots.retain(|target, _| partitions.contains_key(target.as_key()));
        self.weight = self.slots.values().map(|slot| slot.weight).sum();
    }

    /// Removes a slot unless it has uncommitted changes.
    pub fn evict(&mut self, key: &str, completed_commit_count: u64) {
        if self.get(key).is_some_and(|slot| slot.is_settled(completed_commit_count)) {
            self.remove(key);
        }
    }

    pub fn shrink(&mut self, max_weight: usize, completed_commit_count: u64) {
        while self.ended.len() > MAX_ENDED_INSTANCES {
            let target = self.ended.pop_front().expect("it is not empty");
            self.evict(target.as_key(), completed_commit_count);
        }
        for _ in 0..self.slots.len() {
            let Some((target, slot)) = self.slots.front().filter(|_| self.weight > max_weight) else { break };
            if slot.is_settled(completed_commit_count) {
                self.weight -= slot.weight;
                self.slots.pop_front();
            } else {
                let target = target.clone();
                self.slots.to_back(&target);
            }
        }
    }
}
