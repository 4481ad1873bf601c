//! This node's tasks: those that wait for a worker, oldest first, and the leases of those that workers hold.

mod leases;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tassel_engine::Time;
use tokio::time::Instant;

pub(crate) use self::leases::TaskReport;
use self::state::{Entry, Lease, Location, State};
use super::{ReadyTask, WorkerSlots};
use crate::model::{TaskName, TaskToken};

/// Past these, further tasks stay in the store until there is capacity.
const QUEUE_BYTES: usize = 8 << 20;
const TOTAL_BYTES: usize = 32 << 20;
/// How long a borrowed task waits here before it goes back, for another node's workers.
const LOAN_DURATION: Duration = Duration::from_millis(200);

/// Who asks for tasks. Workers are served before peers, which saves a hop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Consumer {
    Worker,
    Peer,
}

/// One node's part of a task name's queue.
#[derive(Default)]
pub(crate) struct QueueStats {
    pub waiting_count: u64,
    pub running_count: u64,
    pub oldest_scheduled_at: Option<Time>,
    pub workers: Vec<WorkerStats>,
}

#[derive(Clone)]
pub(crate) struct WorkerStats {
    pub name: String,
    pub slots: u32,
}

impl QueueStats {
    pub fn add_waiting(&mut self, count: u64, oldest_scheduled_at: Option<Time>) {
        self.waiting_count += count;
        self.oldest_scheduled_at = self.oldest_scheduled_at.into_iter().chain(oldest_scheduled_at).min();
    }
}

#[derive(Default)]
pub(crate) struct Dispatcher(Mutex<State>);

impl Dispatcher {
    /// Adds this node's tasks. With `may_be_leased`, a worker may be running one, and gets a lease's time to say so.
    /// Returns those that are being cancelled and reached no worker: each has a [`TaskReport`] for its lane.
    pub fn offer(&self, tasks: impl IntoIterator<Item = (ReadyTask, bool)>, now: Instant) -> Vec<TaskToken> {
        let mut state = self.0.lock();
        let (mut names, mut recalled) = (Vec::new(), Vec::new());
        for (task, may_be_leased) in tasks {
            if names.last() != Some(&task.options.name) {
                names.push(task.options.name.clone());
            }
            let cancelling = task.is_cancelling.then(|| task.token.clone());
            match state.tasks.get(&task.token).map(|entry| &entry.location) {
                Some(Location::Borrowed(..) | Location::Lost(None)) => {
                    state.remove(&task.token);
                    state
                        .enqueue(ReadyTask { may_be_delivered: true, ..task.with_span() }, Location::Waiting);
                }
                Some(_) => {}
                None if may_be_leased => state.lease(task.with_span(), Lease::new(now, None)),
                None => state.enqueue(task.with_span(), Location::Waiting),
            }
            recalled.extend(cancelling.filter(|token| state.mark_cancelling(token)));
        }
        state.notify_waiter(&names);
        recalled
    }

    /// Adds tasks that a peer has lent.
    pub fn add_borrowed(&self, tasks: Vec<ReadyTask>) {
        let mut state = self.0.lock();
        let until = Instant::now() + LOAN_DURATION;
        for task in tasks {
            let name = task.options.name.clone();
            match state.tasks.get(&task.token).map(|entry| &entry.location) {
                None | Some(Location::Borrowed(..)) => {
                    state.remove(&task.token);
                    state.enqueue(task, |position| Location::Borrowed(position, until));
                }
                // Its instance has moved here meanwhile.
                Some(Location::Leased(Lease { holder: None, loan: None, .. })) => state.requeue(&task.token),
                Some(_) => {}
            }
            state.notify_waiter(&[name]);
        }
    }

    pub fn withdraw(&self, tokens: &[TaskToken]) {
        let mut state = self.0.lock();
        for token in tokens {
            state.remove(token);
        }
    }

    /// Removes the borrowed tasks that should go back at the time `by`, and those that a worker has refused.
    pub fn take_expired_loans(&self, by: Instant) -> Vec<ReadyTask> {
        let mut state = self.0.lock();
        let borrowed = state.queues.values().flat_map(|queue| queue.borrowed.values());
        let is_due = |token: &&TaskToken| matches!(state.tasks[*token].location, Location::Borrowed(_, until) if until <= by);
        let tokens: Vec<TaskToken> = borrowed.filter(is_due).cloned().collect();
        let mut tasks = std::mem::take(&mut state.refused_loans);
        tasks.extend(tokens.iter().filter_map(|token| Some(state.remove(token)?.task)));
        tasks
    }

    pub fn count_borrowed(&self, names: &[TaskName]) -> usize {
        let state = self.0.lock();
        names.iter().filter_map(|name| state.queues.get(name)).map(|queue| queue.borrowed.len()).sum()
    }

    /// How many more bytes of this task fit in memory. An empty queue always has some capacity, so that tasks
    /// which nobody serves cannot starve the others.
    pub fn get_free_bytes(&self, name: &str) -> usize {
        let state = self.0.lock();
        let queued = state.queues.get(name).map_or(0, |queue| queue.bytes);
        let shared = TOTAL_BYTES.saturating_sub(state.waiting_bytes).min(QUEUE_BYTES.saturating_sub(queued));
        shared.max((QUEUE_BYTES / 32).saturating_sub(queued))
    }

    /// Takes up to `max_count` tasks, oldest first, and leases them out. Without a `worker`, the expiry of those
    /// leases is no lost delivery.
    pub fn try_take(
        &self,
        names: &[TaskName],
        max_count: usize,
        consumer: Consumer,
        worker: Option<&WorkerSlots>,
    ) -> Vec<ReadyTask> {
        self.0.lock().take(names, max_count, consumer, worker)
    }

    /// As `try_take`, but waits for at least one task. Dropping the future loses none.
    pub async fn take(
        &self,
        names: &[TaskName],
        max_count: usize,
        consumer: Consumer,
        worker: Option<&WorkerSlots>,
    ) -> Vec<ReadyTask> {
        let mut guard = WaiterGuard { dispatcher: self, names, waiter_key: None };
        loop {
            let notify = {
                let mut state = self.0.lock();
                state.unregister_waiter(names, guard.waiter_key.take());
                let tasks = state.take(names, max_count, consumer, worker);
                if !tasks.is_empty() {
                    return tasks;
                }
                let (waiter_key, notify) = state.register_waiter(names, consumer);
                guard.waiter_key = Some(waiter_key);
                notify
            };
            notify.notified().await;
        }
    }

    pub fn get_stats(&self) -> BTreeMap<TaskName, QueueStats> {
        let mut queues = BTreeMap::<_, QueueStats>::new();
        for Entry { task, location } in self.0.lock().tasks.values() {
            let queue = queues.entry(task.options.name.clone()).or_default();
            match location {
                Location::Leased(_) | Location::Lost(_) => queue.running_count += 1,
                Location::Waiting(_) | Location::Refused(_) | Location::Deferred => {
                    queue.add_waiting(1, Some(task.options.order.scheduled_at));
                }
                Location::Borrowed(..) | Location::Recalled { .. } => {}
            }
        }
        queues
    }
}

/// A consumer's registration as a waiter. If it is dropped after being notified, the next waiter is notified instead.
struct WaiterGuard<'a> {
    dispatcher: &'a Dispatcher,
    names: &'a [TaskName],
    waiter_key: Option<(Consumer, u64)>,
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        if self.waiter_key.is_some() {
            let mut state = self.dispatcher.0.lock();
            state.unregister_waiter(self.names, self.waiter_key);
            state.notify_waiter(self.names);
        }
    }
}
