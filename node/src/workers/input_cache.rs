//! The node's copy of the task inputs that one worker keeps, so that it can be sent only what changed.
//!
//! The node decides what is kept and evicted. Responses arrive in order, and a new stream starts with an empty cache, so
//! the two sides never differ.

use std::sync::Arc;
use std::time::Duration;

use hashlink::LinkedHashMap;
use tassel_engine::value::JsonPatch;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::model::{InstanceId, TaskName};
use crate::tasks::{ReadyTask, TaskInput};

/// A smaller input is cheaper to send than to compare.
const MIN_INPUT_BYTES: usize = 8 << 10;
/// Part of the worker protocol.
const WORKER_BYTES: usize = 16 << 20;
/// For all workers of a node.
pub(super) const NODE_BYTES: usize = 2 * WORKER_BYTES;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A task's input, as a change to what the worker keeps under `key`.
pub(crate) struct InputPatch {
    pub key: u64,
    pub patch: JsonPatch,
}

pub(super) struct InputCache {
    node_budget: Arc<Semaphore>,
    /// By instance id and task name, least recently used first.
    entries: LinkedHashMap<(InstanceId, TaskName), Entry>,
    byte_count: usize,
    last_key: u64,
}

struct Entry {
    key: u64,
    input: TaskInput,
    used_at: Instant,
    permit: OwnedSemaphorePermit,
}

impl InputCache {
    pub fn new(node_budget: Arc<Semaphore>) -> Self {
        Self { node_budget, entries: LinkedHashMap::new(), byte_count: 0, last_key: 0 }
    }

    /// Returns `None` if the input is to be sent whole, and not kept.
    pub fn encode_input(&mut self, task: &ReadyTask, evicted_keys: &mut Vec<u64>) -> Option<InputPatch> {
        let size = task.input.get_size();
        if !(MIN_INPUT_BYTES..=WORKER_BYTES).contains(&size) {
            return None;
        }
        let id = (task.token.instance.clone(), task.options.name.clone());
        let base = self.entries.remove(&id).map(|entry| self.release_entry(entry));
        let Some(permit) = self.reserve_bytes(size, evicted_keys) else {
            evicted_keys.extend(base.map(|(key, _)| key));
            return None;
        };
        let patch = task.input.diff_json(base.as_ref().map(|(_, input)| input));
        self.last_key += u64::from(base.is_none());
        let key = base.map_or(self.last_key, |(key, _)| key);
        self.byte_count += size;
        self.entries.insert(id, Entry { key, input: task.input.clone(), used_at: Instant::now(), permit });
        Some(InputPatch { key, patch })
    }

    pub fn evict_idle(&mut self, evicted_keys: &mut Vec<u64>) {
        while self.entries.front().is_some_and(|(_, entry)| entry.used_at.elapsed() >= IDLE_TIMEOUT) {
            evicted_keys.extend(self.evict_oldest());
        }
    }

    fn reserve_bytes(&mut self, size: usize, evicted_keys: &mut Vec<u64>) -> Option<OwnedSemaphorePermit> {
        loop {
            if self.byte_count + size <= WORKER_BYTES
                && let Ok(permit) = self.node_budget.clone().try_acquire_many_owned(size as u32)
            {
                return Some(permit);
            }
            evicted_keys.push(self.evict_oldest()?);
        }
    }

    fn evict_oldest(&mut self) -> Option<u64> {
        let (_, entry) = self.entries.pop_front()?;
        Some(self.release_entry(entry).0)
    }

    fn release_entry(&mut self, entry: Entry) -> (u64, TaskInput) {
        self.byte_count -= entry.permit.num_permits();
        (entry.key, entry.input)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;
    use tassel_engine::{Task, TaskId, Time, Value};

    use super::*;

    fn create_task(instance: &str, input: Value) -> ReadyTask {
        let (id, name, scheduled_at) = (TaskId { run: 1, attempt: 1 }, "task".into(), Time(0));
        let task = Task {
            id,
            name,
            input,
            scheduled_at,
            lost_deliveries: 0,
            is_last_delivery: false,
            is_cancelling: false,
        };
        ReadyTask::new(&instance.into(), 1, task, Default::default())
    }

    #[tokio::test(start_paused = true)]
    async fn workers_rebuild_every_input_within_the_budgets() {
        let (mut random, budget) = (StdRng::seed_from_u64(1), Arc::new(Semaphore::new(NODE_BYTES)));
        let inputs =
            [10, MIN_INPUT_BYTES, 1 << 20, 5 << 20, 9 << 20].map(|size| Value::from("x".repeat(size)));
        let mut workers = [(); 3].map(|()| (InputCache::new(budget.clone()), BTreeMap::<u64, String>::new()));
        let mut reused_bytes = 0;
        for _ in 0..200 {
            let (cache, texts) = workers.choose_mut(&mut random).unwrap();
            let task = create_task(
                ["a", "b", "c"].choose(&mut random).unwrap(),
                inputs.choose(&mut random).unwrap().clone(),
            );
            let mut evicted_keys = Vec::new();
            if let Some(InputPatch { key, patch }) = cache.encode_input(&task, &mut evicted_keys) {
                let text = texts.entry(key).or_default();
                text.replace_range(patch.prefix_bytes..text.len() - patch.suffix_bytes, &patch.replacement);
                assert!(*text == task.input.to_json());
                reused_bytes += patch.prefix_bytes;
            }
            evicted_keys.iter().for_each(|key| assert!(texts.remove(key).is_some()));
            assert!(texts.values().map(String::len).sum::<usize>() <= WORKER_BYTES);
        }
        assert!(reused_bytes > NODE_BYTES);

        tokio::time::sleep(IDLE_TIMEOUT).await;
        for (cache, texts) in &mut workers {
            let mut evicted_keys = Vec::new();
            cache.evict_idle(&mut evicted_keys);
            evicted_keys.sort();
            assert!(texts.keys().eq(&evicted_keys));
        }
        assert_eq!(budget.available_permits(), NODE_BYTES);
    }
}
