//! Cancelling, and jumps.
//!
//! A cancel first *marks* all that it reaches, at once, so that none of it takes another event or starts a step.
//! Then the marked executions *unwind* through the stack, children first. When the last has ended, the canceller
//! runs their undo records, and only then goes on.

use super::context::Context;
use super::execution::{Canceller, ExecutionId, Phase, Then};
use super::scheduler::{Hook, Job, Scheduler};
use super::waits::Awaited;
use crate::Value;
use crate::activity::ActivityId;
use crate::compile::ListKind;

impl Scheduler<'_> {
    pub(super) fn cancel_children(&mut self, id: ExecutionId, then: Then) {
        let canceller = Canceller { execution: id, keeps_records: false };
        self.mark_children(id, canceller, &[]);
        self.state.executions.edit(id).then = Some(then);
        self.drop_work_of(id);
        self.start_unwinding(id);
    }

    fn mark_children(&mut self, parent: ExecutionId, canceller: Canceller, spared: &[ExecutionId]) {
        let children: Vec<_> =
            self.state.executions.children(parent).filter(|id| !spared.contains(id)).collect();
        children.into_iter().for_each(|child| self.mark(child, canceller));
    }

    fn mark(&mut self, outermost: ExecutionId, canceller: Canceller) {
        let mut pending = vec![(outermost, Some(canceller))];
        while let Some((id, mut canceller)) = pending.pop() {
            let execution = &self.state.executions[id];
            let was_cancelled = execution.is_cancelled();
            if self.vertex(id).is_protected() || (was_cancelled && canceller.is_none()) {
                continue;
            }
            // Work that an earlier cancel abandoned stays abandoned.
            if let (Some(canceller), Some(earlier)) = (&mut canceller, execution.canceller()) {
                canceller.keeps_records &= earlier.keeps_records;
            }
            if !was_cancelled && !execution.is_cleaning {
                pending.extend(self.state.executions.children(id).rev().map(|child| (child, None)));
                if !self.start_cancel_timeout(id) {
                    // A child instance is told when its `call` unwinds, and is then waited for.
                    self.withdraw(id, |wait| !matches!(wait.on, Awaited::Child(_)));
                }
                self.halt(id);
            }
            self.state.executions.set_phase(id, Phase::Cancelled(canceller));
        }
    }

    /// Makes it forget what it was about to do.
    fn halt(&mut self, id: ExecutionId) {
        self.close_incident(id);
        self.state.executions.edit(id).then = None;
    }

    /// Drops its work from the stack, except the unwinding of its children and the taking of its events.
    pub(super) fn drop_work_of(&mut self, id: ExecutionId) {
        self.state
            .stack
            .retain(|work| work.execution != id || matches!(work.job, Job::Unwind(_) | Job::Poll));
    }

    fn start_unwinding(&mut self, id: ExecutionId) {
        let executions = &self.state.executions;
        self.state.stack.retain(|work| {
            executions
                .get(work.execution)
                .is_some_and(|it| it.is_in_charge() || matches!(work.job, Job::Unwind(_)))
        });
        self.push(id, Job::Unwind(0));
        // No other branch may run until an open transaction is over.
        if let Some(transaction) = self.state.batch.transaction.as_ref().map(|open| open.execution)
            && self.state.executions[transaction].is_cancelled()
        {
            self.push(transaction, Job::Unwind(0));
        }
    }

    /// Goes down to the next marked child, so each unwinds until it ends or waits, in the order they started.
    pub(super) fn unwind(&mut self, id: ExecutionId, first: ExecutionId) {
        let executions = &self.state.executions;
        let mut marked = executions.children_from(id, first).filter(|child| !executions[*child].is_running());
        let (next, following) = (marked.next(), marked.next());
        drop(marked);
        if let Some(following) = following {
            self.push(id, Job::Unwind(following));
        }
        match next {
            Some(child) => self.push(child, Job::Unwind(0)),
            None => self.settle(id),
        }
    }

    /// Takes the execution's next step in unwinding, unless it still waits for another's. Safe to repeat.
    pub(super) fn settle(&mut self, id: ExecutionId) {
        let execution = &self.state.executions[id];
        if execution.is_compensating || self.state.executions.awaits_any(id) {
            return;
        }
        // A cancelled execution leaves its records to its canceller, so that they run after every `finally`.
        if !execution.is_cancelled() && self.run_next_record(id) {
            return;
        }
        let execution = self.state.executions.edit(id);
        let is_ending = matches!(execution.phase, Phase::Cancelled(_) | Phase::Leaving);
        let job = match execution.then.take() {
            Some(Then::CallUnwound) => Job::Call(Hook::Unwound),
            Some(Then::End) => Job::End,
            None if is_ending && execution.children == 0 && !execution.is_cleaning => {
                execution.is_cleaning = true;
                Job::Call(Hook::Cancel)
            }
            None => return,
        };
        self.push(id, job);
    }

    /// The jumper cancels the branches beside its way out, and undoes them. Then it and the steps that contain it
    /// end, one after another, and the target's `landed` is called.
    fn jump(&mut self, jumper: ExecutionId, target: ActivityId, value: Option<Value>, ends_target: bool) {
        let (way, target) = self.way_to(jumper, target, ends_target);
        let Some((&end, _)) = way.split_last() else { return };
        for pair in way.windows(2) {
            let keeps_records = self.vertex(pair[0]).list == Some(ListKind::Handler);
            let canceller = Canceller { execution: jumper, keeps_records };
            self.mark_children(pair[1], canceller, &[pair[0], target.unwrap_or(end)]);
        }
        // The jump comes from a handler of the target's own `meanwhile`.
        let target_aside = target.filter(|target| !way.contains(target));
        if let Some(target) = target_aside {
            self.mark_children(target, Canceller { execution: jumper, keeps_records: true }, &[]);
        }
        for id in way.iter().copied().chain(target_aside) {
            let phase = if id == end || Some(id) == target {
                self.change_hearing(id, |execution| execution.is_suspended = true);
                Phase::Landing(value.clone())
            } else {
                self.withdraw(id, |_| true);
                Phase::Leaving
            };
            self.halt(id);
            self.state.executions.set_phase(id, phase);
        }
        self.start_unwinding(end);
    }

    /// The executions from the jumper up to the target, or up to its `meanwhile` if the handlers are cancelled too.
    /// Also the target's execution, which a handler may find not yet started, or ended.
    fn way_to(
        &self,
        jumper: ExecutionId,
        target: ActivityId,
        ends_target: bool,
    ) -> (Vec<ExecutionId>, Option<ExecutionId>) {
        let executions = &self.state.executions;
        let meanwhile = self.program.vertex(target).meanwhile;
        let mut way = Vec::new();
        for (id, execution) in executions.lineage(jumper) {
            way.push(id);
            if Some(execution.activity) == meanwhile {
                return (way, executions.children(id).find(|child| executions[*child].activity == target));
            }
            if execution.activity == target && !(ends_target && meanwhile.is_some()) {
                return (way, Some(id));
            }
        }
        (way, None)
    }

    pub(super) fn land(&mut self, reached: ExecutionId) {
        let lineage = self.state.executions.lineage(reached);
        let landing = lineage.map_while(|(id, execution)| match &execution.phase {
            Phase::Landing(value) => Some((id, value.clone())),
            _ => None,
        });
        if let Some((id, value)) = landing.last() {
            self.deliver_jump(id, value);
        }
    }

    fn deliver_jump(&mut self, id: ExecutionId, value: Option<Value>) {
        self.state.executions.set_phase(id, Phase::Running);
        self.push(id, Job::Call(Hook::Landed(value)));
    }
}

impl Context<'_> {
    /// Cancels every child, and drops those that have not started. `Activity::unwound` follows.
    pub fn cancel_children(&mut self) {
        self.scheduler.cancel_children(self.id, Then::CallUnwound);
    }

    /// Cancels the children that run `child`, while the others go on. `Activity::unwound` follows.
    pub fn cancel_child(&mut self, child: ActivityId) {
        let (id, scheduler) = (self.id, &mut self.scheduler);
        let executions = &scheduler.state.executions;
        let chosen: Vec<_> = executions.children(id).filter(|it| executions[*it].activity == child).collect();
        for execution in chosen {
            scheduler.mark(execution, Canceller { execution: id, keeps_records: false });
        }
        scheduler
            .state
            .stack
            .retain(|work| work.execution != id || !matches!(work.job, Job::Start(it, _) if it == child));
        scheduler.state.executions.edit(id).then = Some(Then::CallUnwound);
        scheduler.start_unwinding(id);
    }

    /// In `Activity::cancel`: whether it is cancelled, rather than left by a jump.
    pub fn is_cancelled(&self) -> bool {
        self.execution().is_cancelled()
    }

    pub(crate) fn jump(&mut self, target: ActivityId, value: Option<Value>, ends_target: bool) {
        self.scheduler.jump(self.id, target, value, ends_target);
    }

    /// Hands a jump on to the child that runs `target`, which starts here if it has not yet.
    pub(crate) fn pass_jump(&mut self, target: ActivityId, value: Option<Value>) {
        let running = self.child_running(target);
        let scheduler = &mut self.scheduler;
        let child =
            running.unwrap_or_else(|| scheduler.state.executions.add(scheduler.program, target, self.id));
        scheduler.deliver_jump(child, value);
    }
}
