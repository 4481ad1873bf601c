//! One connected worker, as the dispatcher sees it.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::ReadyTask;
use crate::model::{LeaseHolder, TaskToken};

pub(crate) struct WorkerSlots {
    pub holder: Arc<LeaseHolder>,
    slots: u32,
    tracked: Mutex<TrackedTasks>,
}

/// The worker's unfinished tasks that are borrowed or isolated. Other tasks cost nothing here.
#[derive(Default)]
struct TrackedTasks {
    isolation_slots: FxHashMap<TaskToken, u32>,
    used_isolation_slots: u32,
}

impl WorkerSlots {
    pub fn new(holder: LeaseHolder, slots: u32) -> Self {
        Self { holder: Arc::new(holder), slots, tracked: Mutex::default() }
    }

    /// Returns false if the task's `isolation_slots` do not fit beside the others'.
    pub fn try_accept(&self, task: &ReadyTask, is_borrowed: bool) -> bool {
        if task.options.isolation_slots == 0 && !is_borrowed {
            return true;
        }
        let (mut tracked, needed_slots) = (self.tracked.lock(), task.options.isolation_slots.min(self.slots));
        if tracked.used_isolation_slots + needed_slots > self.slots {
            return false;
        }
        let replaced_slots = tracked.isolation_slots.insert(task.token.clone(), needed_slots).unwrap_or(0);
        tracked.used_isolation_slots = tracked.used_isolation_slots + needed_slots - replaced_slots;
        true
    }

    pub fn finish_task(&self, token: &TaskToken) {
        let mut tracked = self.tracked.lock();
        tracked.used_isolation_slots -= tracked.isolation_slots.remove(token).unwrap_or(0);
    }

    pub fn take_tracked_tokens(&self) -> Vec<TaskToken> {
        std::mem::take(&mut *self.tracked.lock()).isolation_slots.into_keys().collect()
    }
}
