//! What the dispatcher's lock guards: each task's state, and the queues that index the waiting ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Consumer;
use crate::model::{LeaseHolder, QueueOrder, TaskName, TaskToken};
use crate::tasks::{LEASE, ReadyTask, WorkerSlots};

/// A batch of tasks ends with the one that takes it past this.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct State {
    pub tasks: FxHashMap<TaskToken, Entry>,
    pub queues: FxHashMap<TaskName, Queue>,
    pub waiting_bytes: usize,
    /// Borrowed tasks that a worker has refused, until they go back to their owners.
    pub refused_loans: Vec<ReadyTask>,
    /// The names of tasks that are never recalled.
    pub assumed_delivered: FxHashSet<TaskName>,
    sequence: u64,
}

pub(super) struct Entry {
    pub task: ReadyTask,
    pub location: Location,
}

type Position = (QueueOrder, u64);

pub(super) enum Location {
    Waiting(Position),
    Leased(Lease),
    /// Another node's task, which waits here until then.
    Borrowed(Position, Instant),
    /// A worker here had no isolation slots for it. Until the next sweep, only peers may take it.
    Refused(Position),
    /// Neither had a peer's worker. It waits for the next sweep.
    Deferred,
    /// A worker's lease has expired. The lane takes the holder, and removes the task once the loss is committed.
    Lost(Option<Arc<LeaseHolder>>),
    /// It reached no worker, and is withheld until its lane has committed the cancel.
    Recalled {
        is_reported: bool,
    },
}

pub(super) struct Lease {
    pub until: Instant,
    /// `None` until a worker is known to have the task: after a takeover, or while it is lent.
    pub holder: Option<Arc<LeaseHolder>>,
    pub loan: Option<Loan>,
}

#[derive(Clone, Copy)]
pub(super) struct Loan {
    pub number: u64,
    /// The task's `may_be_delivered` before this loan.
    pub was_delivered: bool,
}

impl Lease {
    pub fn new(now: Instant, holder: Option<Arc<LeaseHolder>>) -> Self {
        Self { until: now + LEASE, holder, loan: None }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    own: BTreeMap<Position, TaskToken>,
    pub borrowed: BTreeMap<Position, TaskToken>,
    refused: BTreeMap<Position, TaskToken>,
    pub bytes: usize,
    pub waiters: BTreeMap<(Consumer, u64), Arc<Notify>>,
}

impl Queue {
    /// The oldest task that this consumer may have. Borrowed tasks are not lent on.
    fn find_first(&self, consumer: Consumer) -> Option<(&Position, &TaskToken)> {
        let others = if consumer == Consumer::Worker { &self.borrowed } else { &self.refused };
        let firsts = self.own.first_key_value().into_iter().chain(others.first_key_value());
        firsts.min_by_key(|(position, _)| **position)
    }

    fn find_index(&mut self, location: &Location) -> Option<(&mut BTreeMap<Position, TaskToken>, Position)> {
        match *location {
            Location::Waiting(position) => Some((&mut self.own, position)),
            Location::Borrowed(position, _) => Some((&mut self.borrowed, position)),
            Location::Refused(position) => Some((&mut self.refused, position)),
            _ => None,
        }
    }

    fn list_waiters(&self, consumer: Consumer) -> impl Iterator<Item = &Arc<Notify>> {
        self.waiters.range((consumer, 0)..=(consumer, u64::MAX)).map(|(_, notify)| notify)
    }
}

impl State {
    pub fn enqueue(&mut self, task: ReadyTask, create_location: impl FnOnce(Position) -> Location) {
        self.sequence += 1;
        let location = create_location((task.options.order, self.sequence));
        let queue = self.queues.entry(task.options.name.clone()).or_default();
        let (index, position) = queue.find_index(&location).expect("a location with a position has an index");
        index.insert(position, task.token.clone());
        queue.bytes += task.get_size();
        self.waiting_bytes += task.get_size();
        self.insert(task, location);
    }

    /// For a location that is in no queue.
    pub fn insert(&mut self, task: ReadyTask, location: Location) {
        self.tasks.insert(task.token.clone(), Entry { task, location });
    }

    pub fn lease(&mut self, task: ReadyTask, lease: Lease) {
        self.insert(ReadyTask { may_be_delivered: true, ..task }, Location::Leased(lease));
    }

    pub fn remove(&mut self, token: &TaskToken) -> Option<Entry> {
        let entry = self.tasks.remove(token)?;
        if !matches!(entry.location, Location::Leased(_))
            && let Some(queue) = self.queues.get_mut(&entry.task.options.name)
            && let Some((index, position)) = queue.find_index(&entry.location)
        {
            index.remove(&position);
            queue.bytes -= entry.task.get_size();
            self.waiting_bytes -= entry.task.get_size();
        }
        Some(entry)
    }

    pub fn requeue(&mut self, token: &TaskToken) {
        if let Some(Entry { task, .. }) = self.remove(token) {
            let name = task.options.name.clone();
            self.enqueue(task, Location::Waiting);
            self.notify_waiter(&[name]);
        }
    }

    pub fn select(&self, is_selected: impl Fn(&Entry) -> bool) -> Vec<TaskToken> {
        self.tasks.values().filter(|entry| is_selected(entry)).map(|entry| entry.task.token.clone()).collect()
    }

    pub fn take(
        &mut self,
        names: &[TaskName],
        max_count: usize,
        consumer: Consumer,
        worker: Option<&WorkerSlots>,
    ) -> Vec<ReadyTask> {
        let max_count = max_count.min(self.compute_fair_share(names, consumer));
        let (mut tasks, mut bytes, now) = (Vec::new(), 0, Instant::now());
        while tasks.len() < max_count && bytes < BATCH_BYTES {
            let firsts = names.iter().filter_map(|name| self.queues.get(name)?.find_first(consumer));
            let Some((_, token)) = firsts.min_by_key(|(position, _)| **position) else { break };
            let Entry { mut task, location } =
                self.remove(&token.clone()).expect("a queue lists only known tasks");
            let is_borrowed = matches!(location, Location::Borrowed(..));
            if worker.is_some_and(|worker| !worker.try_accept(&task, is_borrowed)) {
                if is_borrowed {
                    self.refused_loans.push(task)
                } else {
                    self.enqueue(task, Location::Refused)
                }
                continue;
            }
            if !is_borrowed {
                self.sequence += 1;
                task.loan_number = self.sequence;
                let loan = Loan { number: self.sequence, was_delivered: task.may_be_delivered };
                let lease = Lease::new(now, worker.map(|worker| worker.holder.clone()));
                self.lease(
                    task.clone(),
                    Lease { loan: (consumer == Consumer::Peer).then_some(loan), ..lease },
                );
            }
            bytes += task.get_size();
            tasks.push(task);
        }
        self.notify_waiter(names);
        tasks
    }

    /// Spreads a burst over the idle consumers of one kind.
    fn compute_fair_share(&self, names: &[TaskName], consumer: Consumer) -> usize {
        let share = |queue: &Queue| {
            let others = queue.list_waiters(consumer).take(64).count();
            (queue.own.len() + queue.borrowed.len() + queue.refused.len()).div_ceil(others + 1)
        };
        names.iter().filter_map(|name| self.queues.get(name)).map(share).sum()
    }

    /// Wakes the first idle consumer of each queue that has something for it. That one wakes the next.
    pub fn notify_waiter(&self, names: &[TaskName]) {
        for queue in names.iter().filter_map(|name| self.queues.get(name)) {
            let find_waiter =
                |consumer| queue.find_first(consumer).and_then(|_| queue.list_waiters(consumer).next());
            if let Some(notify) = find_waiter(Consumer::Worker).or_else(|| find_waiter(Consumer::Peer)) {
                notify.notify_one();
            }
        }
    }

    pub fn register_waiter(
        &mut self,
        names: &[TaskName],
        consumer: Consumer,
    ) -> ((Consumer, u64), Arc<Notify>) {
        self.sequence += 1;
        let (waiter_key, notify) = ((consumer, self.sequence), Arc::new(Notify::new()));
        for name in names {
            self.queues.entry(name.clone()).or_default().waiters.insert(waiter_key, notify.clone());
        }
        (waiter_key, notify)
    }

    pub fn unregister_waiter(&mut self, names: &[TaskName], waiter_key: Option<(Consumer, u64)>) {
        let Some(waiter_key) = waiter_key else { return };
        for name in names {
            if let Some(queue) = self.queues.get_mut(name) {
                queue.waiters.remove(&waiter_key);
            }
        }
    }
}
