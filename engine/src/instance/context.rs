//! What an activity can do. The rest of [`Context`] is beside the mechanisms that it drives.

use super::execution::{Execution, ExecutionId};
use super::scheduler::{Hook, Job, Scheduler};
use super::waits::{Origin, WaitFor};
use crate::activity::{ActivityId, Flow, Setting, Template, Variable, WorkHandle};
use crate::limits::LIVE_ACTIVITIES;
use crate::{EntryKind, Fault, Time, Value};

/// One execution's hold on its instance, for one call of a hook.
pub struct Context<'a> {
    pub(super) scheduler: Scheduler<'a>,
    pub(super) id: ExecutionId,
}

impl Context<'_> {
    pub fn now(&self) -> Time {
        self.scheduler.now
    }

    /// Puts a child on the stack: the last scheduled runs first. `Activity::child_ended` follows.
    pub fn schedule(&mut self, child: ActivityId) -> Flow {
        self.schedule_with(child, Vec::new())
    }

    /// Like [`Context::schedule`], and writes variables of the child's before it starts.
    pub fn schedule_with(&mut self, child: ActivityId, variables: Vec<(Variable, Value)>) -> Flow {
        self.scheduler.push(self.id, Job::Start(child, variables));
        Ok(())
    }

    /// Schedules `child`, or completes if there is none.
    pub(crate) fn run_or_complete(&mut self, child: Option<ActivityId>) -> Flow {
        match child {
            Some(child) => self.schedule(child),
            None => self.complete(),
        }
    }

    /// Puts a call of `Activity::proceed` on the stack, so it comes after whatever is scheduled next.
    pub fn defer(&mut self) {
        self.scheduler.push(self.id, Job::Call(Hook::Proceed));
    }

    /// Ends the execution. Children that are still running are first cancelled and undone.
    pub fn complete(&mut self) -> Flow {
        self.scheduler.push(self.id, Job::End);
        Ok(())
    }

    /// Gives `result` to the step's `into`, if it has one, and completes.
    pub fn complete_with(&mut self, result: Value) -> Flow {
        if let Some(into) = self.scheduler.program.step(self.step()).into {
            self.write(into, result)?;
        }
        self.complete()
    }

    /// How many children have started and not ended.
    pub fn running_children(&self) -> usize {
        self.execution().children
    }

    /// What its children are running, in the order they started.
    pub fn running(&self) -> impl Iterator<Item = ActivityId> {
        let executions = &self.scheduler.state.executions;
        executions.children(self.id).map(|child| executions[child].activity)
    }

    pub fn is_running(&self, child: ActivityId) -> bool {
        self.child_running(child).is_some()
    }

    /// Gives `tassel.limit` unless another step may start. Call it before each of any number of children.
    pub fn make_room_for_step(&self) -> Flow {
        if self.scheduler.state.executions.live_steps() > LIVE_ACTIVITIES {
            let message = format!("the instance would pass its limit of {LIVE_ACTIVITIES} live activities");
            return Err(Fault::new(Fault::LIMIT, message));
        }
        Ok(())
    }

    /// Adds a line to the instance's history.
    pub fn log(&mut self, line: &str) {
        let entry = self.scheduler.entry(EntryKind::Log).at(self.step()).with(&line.into());
        self.scheduler.record(entry);
    }

    /// Stops the instance before its next step, as if its budget were spent.
    pub(crate) fn end_turn(&mut self) {
        self.scheduler.state.is_turn_ended = true;
    }

    pub(crate) fn parent(&mut self) -> Context<'_> {
        self.scheduler.context(self.execution().parent)
    }

    pub(super) fn execution(&self) -> &Execution {
        &self.scheduler.state.executions[self.id]
    }

    pub(super) fn step(&self) -> u32 {
        self.scheduler.vertex(self.id).step
    }

    pub(super) fn child_running(&self, activity: ActivityId) -> Option<ExecutionId> {
        let executions = &self.scheduler.state.executions;
        executions.children(self.id).find(|child| executions[*child].activity == activity)
    }
}

/// What an event activity can do, on behalf of the step that waits for it.
pub struct Subscriber<'a> {
    pub(super) cx: Context<'a>,
    pub(super) origin: Origin,
}

impl Subscriber<'_> {
    pub fn wait(&mut self, event: WaitFor) -> Flow {
        self.cx.wait_as(self.origin, event)
    }

    pub fn now(&self) -> Time {
        self.cx.now()
    }

    pub fn evaluate(&mut self, template: &Template) -> Result<Value, Fault> {
        self.cx.evaluate(template)
    }

    pub fn resolve<T: Clone>(&mut self, setting: &Setting<T>) -> Result<T, Fault> {
        self.cx.resolve(setting)
    }

    pub fn log(&mut self, line: &str) {
        self.cx.log(line);
    }

    /// Like [`Context::add_work`], but the item always gathers: it never asks for a commit at once.
    pub fn add_work(&mut self, service: &WorkHandle, item: Value) -> Flow {
        self.cx.add_to_batch(service.item(&item), |_| false)
    }
}
