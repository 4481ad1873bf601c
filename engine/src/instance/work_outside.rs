//! Tasks and child instances: work that others do, and whose result an execution waits for.

use std::sync::Arc;

use super::Catalog;
use super::context::Context;
use super::execution::ExecutionId;
use super::scheduler::{Hook, Job, Scheduler};
use super::waits::{Awaited, Wait, WaitKey};
use crate::activity::Wakeup;
use crate::limits::CALL_DEPTH;
use crate::{Effect, EntryKind, Fault, OutboxMessage, Parent, Sender, Value};

impl Scheduler<'_> {
    /// This instance, as the child of one of its waits knows it.
    pub(super) fn as_parent(&self, wait: u64) -> Parent {
        let (identity, above) = (&self.state.identity, self.state.parent.as_ref());
        let depth = above.map_or(0, |parent| parent.depth) + 1;
        Parent { id: identity.id.clone(), incarnation: identity.incarnation, wait, depth }
    }

    fn get_child_attempt(&self, call: ExecutionId) -> u32 {
        let retried = self.state.executions.lineage(call).map(|(_, it)| it.retried_child_attempt);
        retried.max().unwrap_or(0).saturating_add(1)
    }

    /// A child with a fixed id has ended. Any enclosing execution may be retried, so each records the attempt.
    fn record_child_attempt(&mut self, call: ExecutionId) {
        if self.program.step(self.vertex(call).step).has_child_id {
            let attempt = self.get_child_attempt(call);
            let outdated =
                self.state.executions.lineage(call).take_while(|(_, it)| it.ended_child_attempt < attempt);
            for id in Vec::from_iter(outdated.map(|(id, _)| id)) {
                self.state.executions.edit(id).ended_child_attempt = attempt;
            }
        }
    }

    /// A result cannot be sent again later, so one may pass the limit, and waits in its incident. The next fails its
    /// step, and is kept only in the history, from where an operator can give it to `skip`.
    pub(super) fn fit_result(&mut self, key: WaitKey, result: Result<Value, Fault>) -> Result<Value, Fault> {
        let Err(why) = self.has_room(0) else { return result };
        let dropped = result.unwrap_or_else(|fault| fault.to_value());
        self.record(self.entry(EntryKind::ResultDropped).at(self.vertex(key.execution).step).with(&dropped));
        Err(Fault::new(Fault::LIMIT, format!("{why}, so the result is only in its history")))
    }

    /// Ends the wait for a task or a child, unless it was given up since the result was accepted.
    pub(super) fn take_result(&mut self, key: WaitKey, result: Result<Value, Fault>) {
        let id = key.execution;
        if self.state.executions.get(id).is_none() {
            return;
        }
        let Some(wait) = self.remove_waits(id, |wait| wait.id == key.wait).pop() else { return };
        let pick = |completed, failed| if result.is_ok() { completed } else { failed };
        let entry = match &wait.on {
            Awaited::Task(attempt) => {
                self.create_task_entry(pick(EntryKind::TaskCompleted, EntryKind::TaskFailed), id, attempt)
            }
            Awaited::Child(child) => {
                self.record_child_attempt(id);
                let kind = pick(EntryKind::ChildCompleted, EntryKind::ChildFailed);
                self.entry(kind).at(self.vertex(id).step).named(child.clone())
            }
            _ => return,
        };
        let (entry, job) = match result {
            Ok(data) => {
                (entry.with(&data), Job::Call(Hook::Resumed(Wakeup { data, source: None, request: None })))
            }
            Err(fault) if self.state.executions[id].is_cancelled() => (entry.about(&fault), Job::End),
            Err(fault) => (entry.about(&fault), Job::Fail(Box::new(fault.into()))),
        };
        self.record(entry);
        self.push(id, job);
    }
}

impl Context<'_> {
    /// 1 for the first child of a `call` with an `instance`, and higher after each retry of it or of a step around it.
    pub(crate) fn get_child_attempt(&self) -> u32 {
        self.scheduler.get_child_attempt(self.id)
    }

    /// Call it before running the body again, so that the children inside get ids that are not taken.
    pub(crate) fn advance_child_attempt(&mut self) {
        let execution = self.execution();
        if execution.retried_child_attempt != execution.ended_child_attempt {
            let execution = self.scheduler.state.executions.edit(self.id);
            execution.retried_child_attempt = execution.ended_child_attempt;
        }
    }

    /// Gives the address at which the child reports its end.
    pub(crate) fn wait_for_child(&mut self, child: Arc<str>) -> Result<Parent, Fault> {
        let wait = self.scheduler.add_wait(self.id, None, Awaited::Child(child));
        let parent = self.scheduler.as_parent(wait);
        if parent.depth > CALL_DEPTH {
            return Err(Fault::new(
                Fault::LIMIT,
                format!("`call` is nested deeper than the limit of {CALL_DEPTH}"),
            ));
        }
        Ok(parent)
    }

    /// Tells the child that it waits for to cancel. False if there is none.
    pub(crate) fn cancel_child_instance(&mut self) -> bool {
        let Some(Wait { id, on: Awaited::Child(child), .. }) = self.execution().waits.first() else {
            return false;
        };
        let outbox_message = Effect::OutboxMessage {
            to: child.clone(),
            outbox_message: OutboxMessage::Cancel(self.scheduler.as_parent(*id)),
        };
        self.scheduler.effects.push(outbox_message);
        true
    }

    pub(crate) fn catalog(&self) -> &dyn Catalog {
        self.scheduler.catalog
    }

    pub(crate) fn fresh_id(&mut self) -> Arc<str> {
        uuid::Builder::from_random_bytes(self.scheduler.state.draw().to_be_bytes())
            .into_uuid()
            .to_string()
            .into()
    }

    pub(crate) fn sender(&self) -> Sender {
        let identity = &self.scheduler.state.identity;
        Sender { id: identity.id.clone(), incarnation: identity.incarnation, step: self.step() }
    }
}
