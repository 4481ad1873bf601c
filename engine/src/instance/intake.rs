//! Events from outside: each is accepted or refused at once, and taken when nothing else can run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::batch::Stop;
use super::inbox::{Message, Request};
use super::scheduler::Scheduler;
use super::table::{AnyTable, Row, Table};
use super::variables::Place;
use super::waits::{Awaited, WaitKey};
use crate::limits::{UNREAD_MESSAGES, check_name};
use crate::{
    EntryKind, Event, EventError, Fault, Moment, OutboxMessage, Parent, Sender, TaskFailure, Time, Value,
};

/// An event that was accepted.
pub(crate) enum Arrival {
    Message(Message),
    Resume { bookmark: Arc<str>, data: Value },
    Result { wait: WaitKey, result: Result<Value, Fault> },
    Recall { wait: WaitKey },
    Cancel,
    Retry { incident: u64 },
    Skip { incident: u64, value: Value },
    Set { place: Place, value: Value },
}

pub(crate) struct Arrived {
    pub moment: Moment,
    pub arrival: Arrival,
}

impl Row for Arrived {
    fn size(&self) -> usize {
        match &self.arrival {
            Arrival::Message(message) => message.size(),
            Arrival::Result { result: Err(fault), .. } => fault.size(),
            Arrival::Resume { data: value, .. }
            | Arrival::Result { result: Ok(value), .. }
            | Arrival::Skip { value, .. }
            | Arrival::Set { value, .. } => value.size(),
            Arrival::Recall { .. } | Arrival::Cancel | Arrival::Retry { .. } => 0,
        }
    }
}

/// The events that came while the instance was busy, in order.
#[derive(Default)]
pub(crate) struct Arrivals {
    pub table: Table<Arrived>,
    messages: usize,
    /// Each of these can be ended only once.
    resumed: BTreeSet<Arc<str>>,
    pub answered: BTreeSet<u64>,
    pub cancel: Option<u64>,
}

impl Arrivals {
    pub fn index(&mut self, key: u64) {
        match &self.table[key].arrival {
            Arrival::Message(_) => self.messages += 1,
            Arrival::Resume { bookmark, .. } => _ = self.resumed.insert(bookmark.clone()),
            Arrival::Result { wait, .. } | Arrival::Recall { wait } => _ = self.answered.insert(wait.wait),
            Arrival::Cancel => self.cancel = Some(key),
            _ => {}
        }
    }

    pub fn remove(&mut self, key: u64) -> Option<Arrival> {
        let arrival = self.table.remove(key)?.arrival;
        match &arrival {
            Arrival::Message(_) => self.messages -= 1,
            Arrival::Resume { bookmark, .. } => _ = self.resumed.remove(bookmark),
            Arrival::Result { wait, .. } | Arrival::Recall { wait } => _ = self.answered.remove(&wait.wait),
            Arrival::Cancel => self.cancel = None,
            _ => {}
        }
        Some(arrival)
    }

    pub fn pop(&mut self) -> Option<Arrival> {
        self.remove(self.table.first()?.0)
    }
}

impl From<TaskFailure> for Fault {
    fn from(TaskFailure { kind, message, data }: TaskFailure) -> Fault {
        let typed = kind.filter(|kind| !Fault::is_engine_kind(kind) && check_name("type", kind).is_ok());
        Fault { kind: typed.unwrap_or_else(|| Fault::TASK.into()), message, data }
    }
}

impl Scheduler<'_> {
    pub(super) fn apply(&mut self, event: Event) -> Result<(), EventError> {
        if matches!(event, Event::Wake) || self.state.stack.is_empty() {
            self.run();
        }
        let changes_state =
            !matches!(event, Event::Wake | Event::OutboxMessage(OutboxMessage::Undelivered { .. }));
        match event {
            Event::Wake => {}
            Event::Message { queue, data, reply_to } => self.accept_message(&queue, data, reply_to)?,
            Event::Resume { bookmark, data } => self.accept_resume(&bookmark, data)?,
            Event::TaskEnded { task, result } => {
                let wait = self.state.waits.tasks.get(&task).copied();
                self.accept_result(
                    wait,
                    result.map_err(Fault::from),
                    "the task's result is no longer wanted",
                )?;
            }
            Event::TaskLost { task, worker } => self.accept_lost_delivery(task, &worker)?,
            Event::TaskRecalled(task) => self.accept_recall(task)?,
            Event::Offer { wait, data } => self.accept_offer(wait, data)?,
            Event::OutboxMessage(outbox_message) => self.accept_outbox_message(outbox_message)?,
            Event::BatchResult(batch_result) => self.accept_batch_result(batch_result)?,
            Event::Operator { action, actor } => self.operate(action, &actor)?,
        }
        self.state.is_changed |= changes_state;
        Ok(())
    }

    pub(super) fn require_live(&self) -> Result<(), EventError> {
        if self.state.has_ended {
            return Err(EventError::Conflict(format!(
                "the instance has ended: it is {}",
                self.state.status()
            )));
        }
        Ok(())
    }

    fn accept_message(
        &mut self,
        queue: &str,
        data: Value,
        reply_to: Option<String>,
    ) -> Result<(), EventError> {
        check_name("queue's name", queue).map_err(EventError::Invalid)?;
        self.require_live()?;
        let (queue, inbox) = (Arc::from(queue), &self.state.inbox);
        // A message that a step takes at once adds nothing, and may be the one that makes it read the others.
        if !self.is_idle() || self.state.waits.longest_waiting_on(&queue).is_none() {
            if inbox.messages.len() + self.state.arrivals.messages >= UNREAD_MESSAGES {
                return Err(EventError::Full(format!(
                    "the instance has its limit of {UNREAD_MESSAGES} unread messages"
                )));
            }
            self.has_room(data.size()).map_err(EventError::Full)?;
        }
        let request = reply_to.map(|to| self.state.inbox.requests.push(Request(to)));
        self.arrive(Arrival::Message(Message { queue, data, moment: self.moment(), request }));
        Ok(())
    }

    fn accept_resume(&mut self, bookmark: &str, data: Value) -> Result<(), EventError> {
        if self.live_bookmark(bookmark).is_none() || self.state.arrivals.resumed.contains(bookmark) {
            return Err(EventError::NotFound(format!(
                "the instance has no bookmark `{}`",
                crate::value::excerpt(bookmark)
            )));
        }
        self.has_room(0).map_err(EventError::Full)?;
        self.arrive(Arrival::Resume { bookmark: bookmark.into(), data });
        Ok(())
    }

    fn live_bookmark(&self, name: &str) -> Option<WaitKey> {
        self.state
            .waits
            .bookmarks
            .get(name)
            .copied()
            .filter(|key| self.state.executions[key.execution].is_listening())
    }

    fn accept_result(
        &mut self,
        wait: Option<WaitKey>,
        result: Result<Value, Fault>,
        unwanted: &str,
    ) -> Result<(), EventError> {
        let wait = wait.filter(|key| !self.state.arrivals.answered.contains(&key.wait));
        let wait = wait.ok_or_else(|| EventError::NotFound(unwanted.into()))?;
        let result = self.fit_result(wait, result);
        self.arrive(Arrival::Result { wait, result });
        Ok(())
    }

    fn child_wait(&self, wait: u64) -> Option<WaitKey> {
        let key = *self.state.waits.numbered.get(&wait)?;
        matches!(self.state.wait(key)?.on, Awaited::Child(_)).then_some(key)
    }

    fn accept_outbox_message(&mut self, outbox_message: OutboxMessage) -> Result<(), EventError> {
        let incarnation = self.state.identity.incarnation;
        match outbox_message {
            OutboxMessage::Start { .. } => {
                return Err(EventError::Conflict("an instance with that id exists".into()));
            }
            OutboxMessage::Message { queue, data, .. } => self.accept_message(&queue, data, None)?,
            OutboxMessage::Cancel(parent) => {
                self.require_parent(&parent)?;
                self.request_cancel("");
            }
            OutboxMessage::Terminate(parent) => {
                self.require_parent(&parent)?;
                // That parent has ended, and wants no report.
                self.terminate("", false);
            }
            OutboxMessage::ChildEnded { parent, result } => {
                let wait = self.child_wait(parent.wait).filter(|_| parent.incarnation == incarnation);
                self.accept_result(wait, result, "the instance no longer waits for that child")?;
            }
            OutboxMessage::Undelivered {
                sender: Sender { incarnation: sent_by, step, .. },
                to,
                queue,
                reason,
            } => {
                if sent_by != incarnation {
                    return Err(EventError::NotFound(
                        "the message was sent by an earlier instance of that id".into(),
                    ));
                }
                let data = Value::map([("to".into(), to.into()), ("reason".into(), reason.into())])
                    .unwrap_or_default();
                self.record(self.entry(EntryKind::MessageUndelivered).at(step).named(queue).with(&data));
                self.state.is_changed = true;
            }
        }
        Ok(())
    }

    fn require_parent(&self, parent: &Parent) -> Result<(), EventError> {
        if self.state.parent.as_ref() != Some(parent) {
            return Err(EventError::NotFound("the instance is no child of that step".into()));
        }
        self.require_live()
    }

    fn accept_batch_result(&mut self, batch_result: Result<(), String>) -> Result<(), EventError> {
        if !self.state.batch.awaits_result() {
            return Err(EventError::Conflict("the instance has no batch that waits for a result".into()));
        }
        self.take_batch_result(batch_result);
        self.cancel_past_rejected_work();
        self.run();
        Ok(())
    }

    /// Rejected work stops the whole instance, so a cancel could never get its turn.
    pub(super) fn cancel_past_rejected_work(&mut self) {
        if matches!(self.state.batch.stop, Some(Stop::Rejected { .. }))
            && self.state.outcome.is_none()
            && let Some(cancel) = self.state.arrivals.cancel
        {
            self.state.arrivals.remove(cancel);
            self.drop_rejected_work();
            self.cancel_instance();
            self.run();
        }
    }

    fn is_idle(&self) -> bool {
        !self.state.is_blocked() && !self.state.has_work() && self.due_timer().is_none()
    }

    fn moment(&self) -> Moment {
        Moment { time: self.now, rank: self.rank }
    }

    pub(super) fn due_timer(&self) -> Option<(Time, WaitKey)> {
        self.state.waits.next_timer().filter(|(due, _)| *due <= self.now)
    }

    pub(super) fn arrive(&mut self, arrival: Arrival) {
        let is_idle = self.is_idle();
        if is_idle && self.state.waits.keyed.is_empty() {
            self.take(arrival);
        } else {
            self.keep(arrival);
        }
        if is_idle {
            self.run();
        }
    }

    pub(super) fn keep(&mut self, arrival: Arrival) {
        let key = self.state.arrivals.table.push(Arrived { moment: self.moment(), arrival });
        self.state.arrivals.index(key);
    }

    /// Takes whichever event arrived or fell due first. At the same instant, timers go first.
    pub(super) fn take_next_event(&mut self) -> bool {
        let arrived = self.state.arrivals.table.first().map(|(_, arrived)| arrived.moment.time);
        if let Some((_, timer)) = self.due_timer().filter(|(due, _)| arrived.is_none_or(|time| *due <= time))
        {
            self.resume(timer, Value::Null, None);
        } else if let Some(arrival) = self.state.arrivals.pop() {
            self.take(arrival);
        } else {
            return false;
        }
        true
    }

    pub(super) fn take(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Message(message) => self.deliver(message),
            Arrival::Resume { bookmark, data } => match self.live_bookmark(&bookmark) {
                Some(wait) => self.resume(wait, data, None),
                None => self.record(self.entry(EntryKind::ResumeUnused).named(bookmark).with(&data)),
            },
            Arrival::Result { wait, result } => self.take_result(wait, result),
            Arrival::Recall { wait } => self.end_cancelled_attempt(wait, None),
            Arrival::Cancel => self.cancel_instance(),
            Arrival::Retry { incident } | Arrival::Skip { incident, .. }
                if self.state.incidents.table.get(incident).is_none() =>
            {
                self.record_unused_repair(&arrival)
            }
            Arrival::Retry { incident } => self.retry(incident),
            Arrival::Skip { incident, value } => self.skip(incident, value),
            Arrival::Set { place, value } if self.state.executions.get(place.0).is_some() => {
                self.write(place, Some(value))
            }
            Arrival::Set { .. } => {}
        }
    }

    /// Lets a cancel, or a timeout around the running step, through to an instance that never waits.
    pub(super) fn interrupt(&mut self) -> bool {
        let Some(running) = self.state.stack.last().map(|work| work.execution) else { return false };
        let (mut deadlines, mut is_shielded) = (Vec::new(), false);
        for (id, execution) in self.state.executions.lineage(running) {
            let due = |wait: &super::waits::Wait| match wait.on {
                Awaited::Deadline(due) if due <= self.now => {
                    Some((due, WaitKey { wait: wait.id, execution: id }))
                }
                _ => None,
            };
            deadlines.extend(execution.waits.iter().filter_map(due));
            // A cancel from further out would spare this transaction, and run other branches while it is open.
            is_shielded = self.state.batch.transaction.is_some()
                && self.program.vertex(execution.activity).is_protected();
            if is_shielded {
                break;
            }
        }
        if let Some(cancel) = self.state.arrivals.cancel.filter(|_| !is_shielded) {
            self.state.arrivals.remove(cancel);
            self.cancel_instance();
        } else if let Some((_, deadline)) = deadlines.into_iter().min() {
            self.resume(deadline, Value::Null, None);
        } else {
            return false;
        }
        self.state.is_changed = true;
        true
    }
}
