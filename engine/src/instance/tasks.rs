//! The life of a task's attempt: scheduling, lost deliveries, and the wait for its result after a cancel.

use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::execution::{Execution, ExecutionId};
use super::intake::Arrival;
use super::scheduler::{Job, Scheduler};
use super::waits::{Awaited, Wait, WaitKey};
use crate::activity::Flow;
use crate::{Effect, Entry, EntryKind, EventError, Fault, Task, TaskId, Time, Value};

/// For a task with an `undo` of its own. Other tasks default to zero.
const DEFAULT_CANCEL_TIMEOUT: Duration = Duration::from_mins(5);
const DEFAULT_MAX_DELIVERIES: u32 = 10;
/// The longest delay after the second lost delivery. It doubles with each further one.
const INITIAL_REDELIVERY_DELAY: Duration = Duration::from_secs(1);
const MAX_REDELIVERY_DELAY: Duration = Duration::from_secs(30);

/// The settings of an attempt. `None` is the default, which takes no space in a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TaskSettings {
    pub cancel_timeout: Option<Duration>,
    pub max_deliveries: Option<u32>,
}

/// An attempt whose result an execution waits for.
#[derive(PartialEq)]
pub(crate) struct Attempt {
    pub id: TaskId,
    pub name: Arc<str>,
    pub input: Value,
    pub settings: TaskSettings,
    pub lost_deliveries: u32,
    /// Set during the backoff after a lost delivery.
    pub redelivery_time: Option<Time>,
    /// Set once the step is cancelled: the end of its `cancel_timeout`.
    pub cancel_deadline: Option<Time>,
}

impl Attempt {
    pub fn get_next_timer(&self) -> Option<Time> {
        self.redelivery_time.into_iter().chain(self.cancel_deadline).min()
    }

    fn count_remaining_deliveries(&self) -> u32 {
        self.settings.max_deliveries.unwrap_or(DEFAULT_MAX_DELIVERIES).saturating_sub(self.lost_deliveries)
    }

    pub(super) fn to_task(&self, scheduled_at: Time) -> Task {
        Task {
            id: self.id,
            name: self.name.clone(),
            input: self.input.clone(),
            scheduled_at,
            lost_deliveries: self.lost_deliveries,
            is_last_delivery: self.count_remaining_deliveries() <= 1,
            is_cancelling: self.cancel_deadline.is_some(),
        }
    }
}

impl Wait {
    pub fn as_attempt(&self) -> Option<&Attempt> {
        if let Awaited::Task(attempt) = &self.on { Some(attempt) } else { None }
    }
}

/// Between half and all of the exponential backoff, so that tasks which were lost together return separately.
fn compute_redelivery_delay(lost_deliveries: u32, random_bits: u128) -> Duration {
    let factor = 2u32.saturating_pow(lost_deliveries.saturating_sub(2));
    let max_millis = INITIAL_REDELIVERY_DELAY.saturating_mul(factor).min(MAX_REDELIVERY_DELAY).as_millis();
    Duration::from_millis((max_millis - random_bits % (max_millis / 2)) as u64)
}

impl Scheduler<'_> {
    pub(super) fn create_task_entry(
        &self,
        kind: EntryKind,
        execution: ExecutionId,
        attempt: &Attempt,
    ) -> Entry {
        let entry = self.entry(kind).at(self.vertex(execution).step).named(attempt.name.clone());
        Entry { attempt: attempt.id.attempt, ..entry }
    }

    /// Tells the worker, if the wait that was given up is for a task.
    pub(super) fn cancel_task(&mut self, execution: ExecutionId, wait: &Wait) {
        self.record_cancellation(execution, wait, None);
    }

    fn record_cancellation(&mut self, execution: ExecutionId, wait: &Wait, data: Option<Value>) {
        if let Some(attempt) = wait.as_attempt() {
            self.record(Entry {
                data,
                ..self.create_task_entry(EntryKind::TaskCancelled, execution, attempt)
            });
            self.effects.push(Effect::CancelTask(attempt.id));
        }
    }

    /// The outermost execution of the step, which outlives all attempts and names the run.
    pub(super) fn find_run(&self, id: ExecutionId) -> ExecutionId {
        self.same_step(id).last().unwrap_or(id)
    }

    fn find_unanswered_attempt(&self, task: TaskId) -> Option<(WaitKey, &Attempt)> {
        let key = *self.state.waits.tasks.get(&task)?;
        Some((key, self.state.get_unanswered_wait(key)?.as_attempt()?))
    }

    /// Applies `edit` and keeps the timer index in step. Returns the attempt as the node sees it.
    fn edit_attempt(&mut self, key: WaitKey, edit: impl FnOnce(&mut Attempt)) -> Task {
        let execution = self.state.executions.edit(key.execution);
        let is_listening = execution.is_listening();
        let wait = execution.waits.iter_mut().find(|wait| wait.id == key.wait).expect("the wait is live");
        self.state.waits.unindex(key.execution, wait);
        let Awaited::Task(attempt) = &mut wait.on else { unreachable!("wait {} is not a task", key.wait) };
        edit(attempt);
        let task = attempt.to_task(wait.since);
        self.state.waits.index(key.execution, wait, is_listening);
        task
    }

    /// Starts the `cancel_timeout` of the execution's attempt, if a worker may hold it. Returns whether it waits.
    pub(super) fn start_cancel_timeout(&mut self, id: ExecutionId) -> bool {
        let Some(wait) = self.state.executions[id].waits.first() else { return false };
        let Some(attempt) = wait.as_attempt() else { return false };
        let has_undo = self.program.step(self.vertex(id).step).undo.is_some();
        let default_timeout = if has_undo { DEFAULT_CANCEL_TIMEOUT } else { Duration::ZERO };
        let timeout = attempt.settings.cancel_timeout.unwrap_or(default_timeout);
        if timeout.is_zero() {
            return false;
        }
        let key = WaitKey { wait: wait.id, execution: id };
        let is_delivered = attempt.lost_deliveries > 0 || self.state.arrivals.answered.contains(&wait.id);
        let is_new = wait.id > self.state.waits.last_id_before_turn;
        if !is_delivered
            && self.task_queue.try_recall(&self.state.identity, &attempt.to_task(wait.since), is_new)
        {
            return false;
        }
        let deadline = self.now + timeout;
        let task = self.edit_attempt(key, |attempt| attempt.cancel_deadline = Some(deadline));
        self.effects.extend((!is_delivered).then_some(Effect::RecallTask(task.id)));
        true
    }

    pub(super) fn accept_recall(&mut self, task: TaskId) -> Result<(), EventError> {
        let cancelling = self.find_unanswered_attempt(task).filter(|(_, it)| it.cancel_deadline.is_some());
        let (wait, _) =
            cancelling.ok_or_else(|| EventError::NotFound("the task is not being cancelled".into()))?;
        self.arrive(Arrival::Recall { wait });
        Ok(())
    }

    /// Ends the wait after a cancel without a result. `data` goes into the history.
    pub(super) fn end_cancelled_attempt(&mut self, key: WaitKey, data: Option<Value>) {
        if self.state.wait(key).is_some()
            && let Some(wait) = self.remove_waits(key.execution, |wait| wait.id == key.wait).pop()
        {
            self.record_cancellation(key.execution, &wait, data);
            self.push(key.execution, Job::End);
        }
    }

    /// Takes effect at once, also in a busy or paused instance: only the attempt's failure waits for its turn.
    pub(super) fn accept_lost_delivery(&mut self, task: TaskId, worker: &str) -> Result<(), EventError> {
        let offered = self.find_unanswered_attempt(task).filter(|(_, it)| it.redelivery_time.is_none());
        let (key, attempt) =
            offered.ok_or_else(|| EventError::NotFound("the task is not on offer".into()))?;
        let (lost_deliveries, is_last) =
            (attempt.lost_deliveries + 1, attempt.count_remaining_deliveries() <= 1);
        let fields =
            [("worker".into(), worker.into()), ("delivery".into(), i64::from(lost_deliveries).into())];
        let data = Value::map(fields).unwrap_or_default();
        self.record(self.create_task_entry(EntryKind::TaskLost, key.execution, attempt).with(&data));
        let redelivery_time = (lost_deliveries > 1 && !is_last)
            .then(|| self.now + compute_redelivery_delay(lost_deliveries, self.state.draw()));
        let task = self.edit_attempt(key, |attempt| {
            (attempt.lost_deliveries, attempt.redelivery_time) = (lost_deliveries, redelivery_time);
        });
        if is_last {
            let message = format!(
                "the lease on task `{}` expired without a result in each of its `max_deliveries` ({lost_deliveries})",
                task.name
            );
            let result = Err(Fault { data, ..Fault::new(Fault::WORKER_LOST, message) });
            self.arrive(Arrival::Result { wait: key, result });
        } else if redelivery_time.is_none() {
            self.effects.push(Effect::Task(task));
        }
        Ok(())
    }

    /// Handles the earlier of the attempt's two timers.
    pub(super) fn handle_task_timer(&mut self, key: WaitKey) {
        let Some(attempt) = self.state.wait(key).and_then(Wait::as_attempt) else { return };
        if attempt.get_next_timer() == attempt.cancel_deadline {
            return self.end_cancelled_attempt(key, Value::map([("outcome".into(), "unknown".into())]).ok());
        }
        let task = self.edit_attempt(key, |attempt| attempt.redelivery_time = None);
        if !self.state.arrivals.answered.contains(&key.wait) {
            self.effects.push(Effect::Task(task));
        }
    }
}

impl Context<'_> {
    pub(crate) fn wait_for_task(
        &mut self,
        name: Arc<str>,
        input: Value,
        cancel_timeout: Option<Duration>,
    ) -> Flow {
        let max_deliveries =
            self.resolve_optional(&self.scheduler.program.step(self.step()).max_deliveries)?;
        let max_deliveries = max_deliveries.map(|count| count.try_into().unwrap_or(u32::MAX));
        self.make_room(input.size())?;
        let scheduler = &mut self.scheduler;
        let run = scheduler.find_run(self.id);
        let outermost = scheduler.state.executions.edit(run);
        (outermost.attempts, outermost.has_late_undo) = (outermost.attempts + 1, false);
        let attempt = Attempt {
            id: TaskId { run, attempt: outermost.attempts },
            name,
            input: input.outgoing(),
            settings: TaskSettings { cancel_timeout, max_deliveries },
            lost_deliveries: 0,
            redelivery_time: None,
            cancel_deadline: None,
        };
        scheduler.record(
            scheduler.create_task_entry(EntryKind::TaskScheduled, self.id, &attempt).with(&attempt.input),
        );
        scheduler.effects.push(Effect::Task(attempt.to_task(scheduler.now)));
        scheduler.add_wait(self.id, None, Awaited::Task(attempt));
        Ok(())
    }

    /// For a modifier of a `task` step that is about to be retried: withdraws the running attempt without its
    /// `cancel_timeout`. The next attempt has the same idempotency key, so this one's work must not be undone.
    pub(crate) fn withdraw_own_attempt(&mut self) {
        let (step, scheduler) = (self.step(), &mut self.scheduler);
        let is_same_step =
            |it: &Execution| it.is_running() && scheduler.program.vertex(it.activity).step == step;
        for id in scheduler.state.executions.descendants(self.id, is_same_step) {
            scheduler.withdraw(id, |wait| wait.as_attempt().is_some());
        }
    }

    /// Whether the step's task succeeded within its `cancel_timeout`, and its `undo` was recorded.
    pub(crate) fn has_late_undo(&self) -> bool {
        self.scheduler.state.executions[self.scheduler.find_run(self.id)].has_late_undo
    }
}
