//! How an instance begins, and the ways it ends.

use super::context::Context;
use super::execution::{ExecutionId, NOBODY, Phase, ROOT, Then};
use super::inbox::Message;
use super::intake::Arrival;
use super::scheduler::{Hook, Job, Scheduler};
use super::state::Outcome;
use super::waits::Awaited;
use crate::activity::ActivityId;
use crate::{Effect, Entry, EntryKind, Fault, OutboxMessage};

impl Scheduler<'_> {
    pub(super) fn begin(&mut self) {
        self.record(self.entry(EntryKind::Started));
        self.state.executions.add(self.program, ActivityId::WORKFLOW, NOBODY);
        self.push(ROOT, Job::Call(Hook::Execute));
    }

    pub(super) fn cancel_instance(&mut self) {
        self.unwind_instance(Outcome::Cancelled);
    }

    /// Whichever of a failure and a cancel comes first decides.
    fn unwind_instance(&mut self, outcome: Outcome) {
        if self.state.outcome.is_none() {
            self.state.outcome = Some(outcome);
            self.state.executions.set_phase(ROOT, Phase::Running);
            self.close_incident(ROOT);
            self.abandon_all_records();
            self.cancel_children(ROOT, Then::End);
        }
    }

    /// The root has ended.
    pub(super) fn conclude(&mut self) {
        // A cancel that was acknowledged holds, though its turn has not come.
        if let Some(cancel) = self.state.arrivals.cancel.filter(|_| self.state.outcome.is_none()) {
            self.state.arrivals.remove(cancel);
            return self.cancel_instance();
        }
        let output = self.program.step(0).into;
        let outcome = self.state.outcome.take().unwrap_or_else(|| {
            self.state.mark_finished(0);
            Outcome::Completed(
                output.map(|variable| self.context(ROOT).read(variable)).unwrap_or_default().outgoing(),
            )
        });
        output.inspect(|variable| self.context(ROOT).forget(*variable));
        self.finish(outcome, "", true);
    }

    /// Runs nothing: workers and children are only told.
    pub(super) fn terminate(&mut self, actor: &str, tells_parent: bool) {
        self.drop_batch();
        for id in self.state.executions.descendants(ROOT, |_| true) {
            for wait in self.remove_waits(id, |_| true) {
                self.cancel_task(id, &wait);
                if let Awaited::Child(child) = wait.on {
                    self.effects.push(Effect::OutboxMessage {
                        to: child,
                        outbox_message: OutboxMessage::Terminate(self.as_parent(wait.id)),
                    });
                }
            }
        }
        self.discard_descendants(ROOT);
        self.finish(Outcome::Terminated, actor, tells_parent);
    }

    /// Removes all that is inside `id`, which must have no waits, without running any of it.
    pub(super) fn discard_descendants(&mut self, id: ExecutionId) {
        for descendant in self.state.executions.descendants(id, |_| true).into_iter().rev() {
            self.state.executions.remove(self.program, descendant);
            self.state.collected.clear(descendant);
        }
    }

    /// Only the root stays, for its variables.
    fn finish(&mut self, outcome: Outcome, actor: &str, tells_parent: bool) {
        self.list_unread();
        let (entry, result) = match &outcome {
            Outcome::Completed(output) => (self.entry(EntryKind::Completed), Ok(output.clone())),
            Outcome::Failed(fault) => {
                let entry = Entry { step: self.state.failed_step, ..self.entry(EntryKind::Failed) };
                (entry.about(fault), Err(Some(fault.clone())))
            }
            Outcome::Cancelled => (self.entry(EntryKind::Cancelled), Err(None)),
            Outcome::Terminated => (self.entry(EntryKind::Terminated).by(actor), Err(None)),
        };
        self.record(entry);
        let state = &mut *self.state;
        (state.outcome, state.has_ended, state.is_paused) = (Some(outcome), true, false);
        state.stack.clear();
        state.records.clear();
        state.incidents.clear();
        state.executions.set_phase(ROOT, Phase::Running);
        let status = state.status();
        let unanswered = || Err(format!("the instance ended without replying: it is {status}"));
        self.effects.extend(
            state.inbox.requests.drain().map(|request| Effect::Reply { to: request.0, result: unanswered() }),
        );
        if let Some(parent) = state.parent.clone().filter(|_| tells_parent) {
            let stopped =
                || Fault::new(Fault::CHILD, format!("the child `{}` was {status}", state.identity.id));
            let result = result.map_err(|fault| fault.unwrap_or_else(stopped));
            self.effects.push(Effect::OutboxMessage {
                to: parent.id.clone(),
                outbox_message: OutboxMessage::ChildEnded { parent, result },
            });
        }
    }

    /// Whatever was acknowledged and never taken goes into the history.
    fn list_unread(&mut self) {
        let unread = |message: Message| (EntryKind::MessageUnread, message.queue, message.data);
        let mut left: Vec<_> = self.state.inbox.drain().map(unread).collect();
        while let Some(arrival) = self.state.arrivals.pop() {
            match arrival {
                Arrival::Message(message) => left.push(unread(message)),
                Arrival::Resume { bookmark, data } => left.push((EntryKind::ResumeUnused, bookmark, data)),
                other => self.record_unused_repair(&other),
            }
        }
        for (kind, name, data) in left {
            self.record(self.entry(kind).named(name).with(&data));
        }
    }
}

impl Context<'_> {
    pub(crate) fn fail_instance(&mut self, fault: Fault) {
        self.scheduler.unwind_instance(Outcome::Failed(Fault { data: fault.data.outgoing(), ..fault }));
    }
}
