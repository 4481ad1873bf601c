//! How leases are renewed, handed over and lost, and how a task that never had one is recalled.

use std::sync::Arc;
use std::time::Duration;

use tassel_engine::{Identity, Task, TaskQueue};
use tokio::time::Instant;

use super::Dispatcher;
use super::state::{Entry, Lease, Location, State};
use crate::model::{LeaseHolder, TaskName, TaskToken};
use crate::tasks::ReadyTask;

/// What a task's instance must be told.
#[derive(Debug, PartialEq)]
pub(crate) enum TaskReport {
    Lost { worker: String },
    Recalled,
}

/// The result of one pass over all tasks.
#[derive(Default)]
pub(crate) struct Sweep {
    pub expired_lease_count: u64,
    /// The tasks that now have a [`TaskReport`] for their lanes.
    pub reportable: Vec<TaskToken>,
}

impl Dispatcher {
    /// Returns whether the task is known here.
    pub fn renew(&self, token: &TaskToken, holder: LeaseHolder, now: Instant) -> bool {
        let mut state = self.0.lock();
        let Some(Entry { task, location }) = state.remove(token) else { return false };
        let holder = match location {
            // A unary heartbeat has no worker name.
            Location::Leased(Lease { holder: Some(known), .. }) if holder.worker.is_empty() => {
                LeaseHolder { worker: known.worker.clone(), ..holder }
            }
            _ => holder,
        };
        state.lease(task, Lease::new(now, Some(Arc::new(holder))));
        true
    }

    /// Records which worker got a lent task, without renewing the lease.
    pub fn assign_lease(&self, token: &TaskToken, holder: LeaseHolder) {
        if let Some(Entry { location: Location::Leased(lease), .. }) = self.0.lock().tasks.get_mut(token)
            && lease.holder.as_ref().is_none_or(|known| known.worker.is_empty())
        {
            (lease.holder, lease.loan) = (Some(Arc::new(holder)), None);
        }
    }

    /// Takes back a lent task that no worker took. A late or repeated call must not end a later lease.
    pub fn release_loan(&self, token: &TaskToken, loan_number: u64) {
        let mut state = self.0.lock();
        let Some(Entry { task, location }) = state.tasks.get_mut(token) else { return };
        match location {
            Location::Leased(Lease { loan: Some(loan), .. }) if loan.number == loan_number => {
                task.may_be_delivered = loan.was_delivered;
            }
            // The loan was made by the previous owner.
            Location::Leased(Lease { loan: None, holder: None, .. }) => {}
            _ => return,
        }
        if task.options.isolation_slots > 0 {
            *location = Location::Deferred;
            return;
        }
        let is_cancelling = task.is_cancelling;
        state.requeue(token);
        if is_cancelling {
            state.try_recall(token, false);
        }
    }

    /// Forgets the tasks of instances that leave this node. Returns those that may have reached a worker, each with
    /// what is left of its lease, or zero.
    pub fn remove_instances(
        &self,
        is_leaving: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Vec<(TaskToken, Duration)> {
        let mut state = self.0.lock();
        let tokens = state.select(|entry| {
            !matches!(entry.location, Location::Borrowed(..)) && is_leaving(&entry.task.token.instance)
        });
        let remove_delivered = |token: TaskToken| match state.remove(&token)? {
            Entry { location: Location::Leased(lease), .. } => {
                Some((token, lease.until.saturating_duration_since(now)))
            }
            Entry { task, .. } => task.may_be_delivered.then_some((token, Duration::ZERO)),
        };
        tokens.into_iter().filter_map(remove_delivered).collect()
    }

    /// Takes over a handed-over lease. A whole new one would never end while partitions keep moving.
    pub fn inherit_lease(&self, task: &ReadyTask, remaining: Duration, now: Instant) {
        let mut state = self.0.lock();
        if !state.tasks.contains_key(&task.token) {
            state.lease(task.clone().with_span(), Lease { until: now + remaining, holder: None, loan: None });
            if remaining.is_zero() {
                state.requeue(&task.token);
            }
        }
    }

    /// Ends the leases that have expired, and requeues the tasks that workers have refused.
    ///
    /// An expiry is a lost delivery only if a worker is known to have held the lease through a node for which
    /// `is_live_node` holds. Otherwise a node is the cause, and the task is offered again at once.
    pub fn sweep(&self, is_live_node: impl Fn(&str) -> bool) -> Sweep {
        let mut state = self.0.lock();
        let (now, mut sweep, mut requeued) = (Instant::now(), Sweep::default(), Vec::new());
        for (token, Entry { location, .. }) in &mut state.tasks {
            let list = match location {
                Location::Leased(lease) if lease.until <= now => {
                    sweep.expired_lease_count += 1;
                    match lease.holder.take().filter(|holder| is_live_node(&holder.node)) {
                        None => &mut requeued,
                        holder => {
                            *location = Location::Lost(holder);
                            &mut sweep.reportable
                        }
                    }
                }
                Location::Recalled { is_reported: false } => {
                    *location = Location::Recalled { is_reported: true };
                    &mut sweep.reportable
                }
                Location::Refused(_) | Location::Deferred => &mut requeued,
                _ => continue,
            };
            list.push(token.clone());
        }
        requeued.iter().for_each(|token| state.requeue(token));
        state.queues.retain(|_, queue| queue.bytes > 0 || !queue.waiters.is_empty());
        sweep
    }

    /// `None` if a renewal, a result or a commit has overtaken the report.
    pub fn take_report(&self, token: &TaskToken) -> Option<TaskReport> {
        match &mut self.0.lock().tasks.get_mut(token)?.location {
            Location::Lost(holder) => Some(TaskReport::Lost { worker: holder.take()?.worker.clone() }),
            Location::Recalled { .. } => Some(TaskReport::Recalled),
            _ => None,
        }
    }

    /// Removes tasks whose loss is committed, unless their workers have renewed them since.
    pub fn remove_lost(&self, tokens: &[TaskToken]) {
        for token in tokens {
            let mut state = self.0.lock();
            if matches!(state.tasks.get(token), Some(Entry { location: Location::Lost(None), .. })) {
                state.remove(token);
            }
        }
    }

    /// Offers a task again that was recalled by a turn which never committed.
    pub fn revert_recall(&self, token: &TaskToken) {
        self.0.lock().requeue(token);
    }

    /// For scenarios: tasks of these names count as held by a worker from the start.
    pub fn assume_delivered(&self, names: &[TaskName]) {
        self.0.lock().assumed_delivered.extend(names.iter().cloned());
    }

    /// For scenarios: ends the task's lease as a lost delivery. It then has a [`TaskReport`].
    pub fn lose_delivery(&self, token: &TaskToken, holder: LeaseHolder) {
        let mut state = self.0.lock();
        if let Some(Entry { task, .. }) = state.remove(token) {
            state.insert(task, Location::Lost(Some(Arc::new(holder))));
        }
    }
}

impl TaskQueue for Dispatcher {
    fn try_recall(&self, instance: &Identity, task: &Task, is_new: bool) -> bool {
        let mut state = self.0.lock();
        if is_new {
            return !state.assumed_delivered.contains(&*task.name);
        }
        // Usually the commit withdraws it. If the turn is discarded, the next sweep reports it.
        state.try_recall(&TaskToken::new(&instance.id.clone().into(), instance.incarnation, task.id), false)
    }
}

impl State {
    fn try_recall(&mut self, token: &TaskToken, is_reported: bool) -> bool {
        let is_undelivered = self.tasks.get(token).is_some_and(|Entry { task, .. }| {
            !task.may_be_delivered && !self.assumed_delivered.contains(&task.options.name)
        });
        if is_undelivered && let Some(Entry { task, .. }) = self.remove(token) {
            self.insert(task, Location::Recalled { is_reported });
        }
        is_undelivered
    }

    /// Returns whether the task is recalled now. A lent one may still be, when it comes back.
    pub(super) fn mark_cancelling(&mut self, token: &TaskToken) -> bool {
        self.tasks.get_mut(token).into_iter().for_each(|entry| entry.task.is_cancelling = true);
        self.try_recall(token, true)
    }
}
