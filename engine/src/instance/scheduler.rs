//! The loop that runs an instance: it pops one item of work at a time, and nothing recurses.

use super::context::Context;
use super::execution::{ExecutionId, Phase, ROOT, Then};
use super::state::State;
use super::table::Row;
use super::{Catalog, TaskQueue, Turn};
use crate::activity::{ActivityId, Flow, Raised, Variable, Wakeup};
use crate::compile::{ListKind, Role, Vertex};
use crate::{Effect, Entry, EntryKind, Program, Time, Value};

/// A few milliseconds of work, in steps of an expression.
pub(super) const BUDGET: usize = 100_000;
const COST_OF_A_JOB: usize = 8;

pub(crate) struct Work {
    pub execution: ExecutionId,
    pub job: Job,
}

pub(crate) enum Job {
    /// Starts a child of the execution, with some variables already written.
    Start(ActivityId, Vec<(Variable, Value)>),
    Call(Hook),
    /// Takes an event that is ready for one of its waits.
    Poll,
    /// Holds back the work below until its keyed waits have taken what was published up to this time.
    TakePublished(Time),
    /// Unwinds its cancelled children from this id on, and then itself.
    Unwind(ExecutionId),
    Fail(Box<Raised>),
    End,
}

/// A call of one of the methods of `Activity`.
pub(crate) enum Hook {
    Execute,
    ChildEnded(ActivityId),
    Resumed(Wakeup),
    Proceed,
    Unwound,
    Cancel,
    Landed(Option<Value>),
}

impl Row for Work {
    fn size(&self) -> usize {
        match &self.job {
            Job::Call(Hook::Resumed(Wakeup { data, .. }) | Hook::Landed(Some(data))) => data.size(),
            _ => 0,
        }
    }
}

/// An instance, for one turn.
pub(crate) struct Scheduler<'a> {
    pub(super) program: &'a Program,
    pub(super) state: &'a mut State,
    pub(super) now: Time,
    pub(super) rank: u64,
    pub(super) catalog: &'a dyn Catalog,
    pub(super) task_queue: &'a dyn TaskQueue,
    pub(super) effects: &'a mut Vec<Effect>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(program: &'a Program, state: &'a mut State, turn: &'a mut Turn) -> Scheduler<'a> {
        (state.spent, state.is_turn_ended) = (0, false);
        state.topic_heads.awaited = None;
        state.waits.last_id_before_turn = state.waits.last_id;
        Scheduler {
            program,
            state,
            now: turn.now,
            rank: turn.rank,
            catalog: turn.catalog,
            task_queue: turn.task_queue,
            effects: turn.effects,
        }
    }

    pub(super) fn context(&mut self, id: ExecutionId) -> Context<'_> {
        let Scheduler { program, now, rank, catalog, task_queue, .. } = *self;
        Context {
            scheduler: Scheduler {
                program,
                state: self.state,
                now,
                rank,
                catalog,
                task_queue,
                effects: self.effects,
            },
            id,
        }
    }

    pub(super) fn vertex(&self, id: ExecutionId) -> &'a Vertex {
        self.program.vertex(self.state.executions[id].activity)
    }

    /// `id` and the modifiers of its step around it, innermost first.
    pub(super) fn same_step(&self, id: ExecutionId) -> impl Iterator<Item = ExecutionId> {
        let step = self.vertex(id).step;
        let lineage = self.state.executions.lineage(id);
        lineage.take_while(move |(_, it)| self.program.vertex(it.activity).step == step).map(|(id, _)| id)
    }

    pub(super) fn push(&mut self, execution: ExecutionId, job: Job) {
        self.state.stack.push(Work { execution, job });
    }

    pub(super) fn entry(&self, kind: EntryKind) -> Entry {
        Entry::new(self.now, kind)
    }

    /// The node must write the entry's data, so that is work of this turn.
    pub(super) fn record(&mut self, entry: Entry) {
        self.state.spent += entry.data.as_ref().map_or(0, Value::size) / 32;
        self.effects.push(Effect::History(entry));
    }

    /// Runs until nothing can run, the budget is spent, a batch needs its result, or a published message is due.
    pub(super) fn run(&mut self) {
        let mut was_stopped = !self.state.stack.is_empty();
        while !self.state.is_blocked() {
            if self.stop_for_gathered_work() {
                return;
            }
            let is_spent = self.state.is_turn_ended || self.state.spent >= BUDGET;
            if (was_stopped || is_spent) && self.is_between_steps() {
                if was_stopped && self.interrupt() {
                    continue;
                }
                if is_spent {
                    return;
                }
                was_stopped = false;
            }
            if self.yields_to_published() {
                return;
            }
            match self.state.stack.pop() {
                Some(work) => self.perform(work),
                None if self.take_next_event() => {}
                None => return,
            }
            self.state.spent += COST_OF_A_JOB;
            self.state.is_changed = true;
        }
    }

    /// Whether a cancel could come now. It cannot while a step's end is still passing out through its modifiers,
    /// which would lose the step's `undo`; nor between a cleanup being scheduled and its start.
    fn is_between_steps(&self) -> bool {
        self.state.stack.last().is_none_or(|work| match work.job {
            Job::Start(activity, _) => {
                let vertex = self.program.vertex(activity);
                !vertex.is_protected() && (vertex.is_outermost || vertex.role == Role::Part)
            }
            Job::Call(Hook::Proceed) | Job::Poll | Job::TakePublished(_) | Job::Unwind(_) => true,
            _ => false,
        })
    }

    fn perform(&mut self, work: Work) {
        let id = work.execution;
        let Some(execution) = self.state.executions.get(id) else { return };
        match work.job {
            Job::Unwind(first) => self.unwind(id, first),
            Job::Poll => self.poll(id),
            Job::TakePublished(_) => {}
            _ if execution.incident.is_some() => self.state.incidents.park(work),
            Job::Start(activity, bindings) => {
                let child = self.state.executions.add(self.program, activity, id);
                self.context(child).write_all(bindings);
                self.call(child, activity, Hook::Execute);
            }
            Job::Call(hook) => self.call(id, execution.activity, hook),
            Job::Fail(raised) => self.fail(id, *raised),
            Job::End => self.end(id),
        }
    }

    fn call(&mut self, id: ExecutionId, activity: ActivityId, hook: Hook) {
        let (height, last_wait) = (self.state.stack.len(), self.state.waits.last_id);
        self.state.batch.begin_hook();
        let activity = &self.program.vertex(activity).activity;
        let cx = &mut self.context(id);
        let flow: Flow = match &hook {
            Hook::Execute => activity.execute(cx),
            Hook::ChildEnded(child) => activity.child_ended(cx, *child),
            Hook::Resumed(wakeup) => activity.resumed(cx, wakeup.clone()),
            Hook::Proceed => activity.proceed(cx),
            Hook::Unwound => activity.unwound(cx),
            Hook::Cancel => activity.cancel(cx),
            Hook::Landed(value) => activity.landed(cx, value.clone()),
        };
        if let Err(fault) = flow {
            let scheduled = self.state.stack.split_off(height.min(self.state.stack.len()));
            self.state.stack.extend(scheduled.into_iter().filter(|work| matches!(work.job, Job::Unwind(_))));
            self.state.batch.forget_hook();
            self.withdraw(id, |wait| wait.id > last_wait);
            self.raise(id, fault.into(), hook);
        }
    }

    fn end(&mut self, id: ExecutionId) {
        self.withdraw(id, |_| true);
        if self.state.executions[id].children > 0 {
            return self.cancel_children(id, Then::End);
        }
        if id == ROOT {
            return self.conclude();
        }
        let ended = self.state.executions.remove(self.program, id);
        let (vertex, parent) = (self.program.vertex(ended.activity), ended.parent);
        self.state.collected.clear(id);
        self.hand_over_records(id, &ended);
        // Left there, its stale work would undo group up under a loop that never waits.
        while self.state.stack.pop_if(|work| self.state.executions.get(work.execution).is_none()).is_some() {}
        if ended.is_running() && vertex.is_outermost {
            self.state.mark_finished(vertex.step);
        }
        let above = &self.state.executions[parent];
        match ended.phase {
            _ if vertex.list == Some(ListKind::Undo) => self.record_has_run(parent),
            Phase::Running if above.is_in_charge() => {
                self.push(parent, Job::Call(Hook::ChildEnded(ended.activity)))
            }
            Phase::Leaving if matches!(above.phase, Phase::Landing(_)) => self.land(parent),
            _ => {
                if let Some(canceller) = ended.canceller().filter(|canceller| canceller.execution != parent) {
                    self.settle(canceller.execution);
                }
                self.settle(parent);
            }
        }
    }
}
