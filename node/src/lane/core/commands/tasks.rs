//! Tells an instance what workers and the dispatcher have reported of its tasks.

use tassel_engine::{Event, TaskFailure, Value};

use super::CommandContext;
use crate::model::{Code, Error, JsonFault, Result, TaskResult, TaskToken, parse_payload};
use crate::tasks::{ReadyTask, TaskReport};

impl CommandContext<'_> {
    pub(super) fn finish_task(&mut self, token: &TaskToken, result: &TaskResult) -> Result<()> {
        self.pending.finished_tasks.push(token.clone());
        if self.get_instance()?.incarnation() != token.incarnation {
            return Err(Error::no_instance(self.get_id()));
        }
        // A result that cannot be read fails the attempt, or the task would be offered for ever.
        let create_failure =
            |error: Error| TaskFailure { kind: None, message: error.message, data: Value::Null };
        let result = match result {
            TaskResult::OutputJson(json) => parse_payload("task's output", json).map_err(create_failure),
            TaskResult::Failure(JsonFault { kind, message, data_json }) => {
                let kind = Some(kind.clone()).filter(|kind| !kind.is_empty());
                let data = parse_payload("failure's data", data_json).map_err(create_failure);
                data.and_then(|data| Err(TaskFailure { kind, message: message.clone(), data }))
            }
        };
        self.apply_event(Event::TaskEnded { task: token.task, result })
    }

    /// A worker names a task that the dispatcher does not know yet, as after a takeover.
    pub(super) fn renew_lease(&mut self, token: &TaskToken) -> Result<()> {
        let instance = self.get_instance()?;
        let task = instance.task(token.task).filter(|_| instance.incarnation() == token.incarnation);
        let task = task.ok_or_else(|| Error::new(Code::NotFound, "the task's result is no longer needed"))?;
        // A worker has it, so it was committed before.
        let task = ReadyTask::new(&token.instance, token.incarnation, task, self.state.get_trace());
        self.services.dispatcher.offer([(task, true)], self.now.instant);
        Ok(())
    }

    pub(super) fn apply_task_report(&mut self, token: TaskToken) {
        let (dispatcher, task) = (&self.services.dispatcher, token.task);
        let Some(report) = dispatcher.take_report(&token) else { return };
        if !self
            .get_instance()
            .is_ok_and(|it| it.incarnation() == token.incarnation && it.task(task).is_some())
        {
            return self.pending.finished_tasks.push(token);
        }
        match report {
            TaskReport::Lost { worker } => {
                // An error means that the redelivery is already scheduled.
                _ = self.apply_event(Event::TaskLost { task, worker });
                self.pending.lost_tasks.push(token);
            }
            TaskReport::Recalled => match self.apply_event(Event::TaskRecalled(task)) {
                Ok(()) => self.pending.finished_tasks.push(token),
                Err(_) => dispatcher.revert_recall(&token),
            },
        }
    }
}
