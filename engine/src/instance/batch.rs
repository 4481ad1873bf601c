//! Work that commits with the instance's state, and the transaction that may still take it back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::execution::{ExecutionId, NOBODY, ROOT, Then};
use super::scheduler::{Job, Scheduler};
use super::variables::Place;
use crate::activity::{Flow, Raised, WorkHandle};
use crate::{BatchItem, Effect, EntryKind, Fault, OutboxMessage, Value};

/// Something that leaves the instance. A transaction holds it back until its batch has committed.
pub(crate) enum Outgoing {
    OutboxMessage { to: Arc<str>, outbox_message: OutboxMessage },
    Publish { queue: String, key: String, data: Value, ttl: Duration },
    Reply { request: u64, value: Value },
}

pub(crate) struct Transaction {
    pub execution: ExecutionId,
    /// The values at entry of the outer variables that have been written since.
    pub journal: BTreeMap<Place, Option<Value>>,
    /// Each with its step.
    pub held: Vec<(u32, Outgoing)>,
    /// The fault that is leaving it.
    pub pending_fault: Option<Raised>,
}

/// Why the instance does not run.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// For the result on a step's batch. If it is rejected, the first `earlier` items, of other steps, stay.
    Step { execution: ExecutionId, earlier: usize },
    /// For the result on work that has gathered.
    Gathered,
    /// At the incident of gathered work that was rejected.
    Rejected { incident: u64 },
}

#[derive(Default)]
pub(crate) struct Batch {
    pub transaction: Option<Transaction>,
    pub stop: Option<Stop>,
    /// The step that added the last item.
    pub step: u32,
    items: Vec<BatchItem>,
    by_service: BTreeMap<Arc<str>, Vec<Value>>,
    item_bytes: usize,
    held_bytes: usize,
    items_before_hook: usize,
}

impl BatchItem {
    fn size(&self) -> usize {
        size_of::<BatchItem>()
            + match self {
                BatchItem::Sql { statement, params, .. } => {
                    statement.len() + params.iter().map(Value::size).sum::<usize>()
                }
                BatchItem::Custom { item, .. } => item.size(),
            }
    }
}

impl Outgoing {
    fn size(&self) -> usize {
        size_of::<Outgoing>()
            + match self {
                Outgoing::OutboxMessage {
                    outbox_message:
                        OutboxMessage::Start { input: data, .. } | OutboxMessage::Message { data, .. },
                    ..
                }
                | Outgoing::Publish { data, .. }
                | Outgoing::Reply { value: data, .. } => data.size(),
                Outgoing::OutboxMessage { .. } => 0,
            }
    }
}

impl WorkHandle {
    pub(super) fn item(&self, item: &Value) -> BatchItem {
        BatchItem::Custom { service: self.name.clone(), item: item.outgoing() }
    }
}

impl Batch {
    pub fn items(&self) -> &[BatchItem] {
        &self.items
    }

    pub fn bytes(&self) -> usize {
        self.item_bytes + self.held_bytes
    }

    pub fn awaits_result(&self) -> bool {
        matches!(self.stop, Some(Stop::Step { .. } | Stop::Gathered))
    }

    pub fn add(&mut self, item: BatchItem) {
        self.item_bytes += item.size();
        if let BatchItem::Custom { service, item } = &item {
            self.by_service.entry(service.clone()).or_default().push(item.clone());
        }
        self.items.push(item);
    }

    fn truncate(&mut self, length: usize) {
        for item in self.items.drain(length.min(self.items.len())..) {
            self.item_bytes -= item.size();
            if let BatchItem::Custom { service, .. } = &item {
                self.by_service.get_mut(service).and_then(Vec::pop);
            }
        }
    }

    pub fn hold(&mut self, step: u32, outgoing: Outgoing) {
        if let Some(transaction) = &mut self.transaction {
            self.held_bytes += outgoing.size();
            transaction.held.push((step, outgoing));
        }
    }

    fn close_transaction(&mut self) -> Option<Transaction> {
        self.held_bytes = 0;
        self.transaction.take()
    }

    pub fn note_write(&mut self, place: Place, earlier: Option<Value>) {
        if let Some(transaction) = self.transaction.as_mut().filter(|open| place.0 < open.execution) {
            transaction.journal.entry(place).or_insert(earlier);
        }
    }

    pub fn begin_hook(&mut self) {
        self.items_before_hook = self.items.len();
    }

    /// Takes back what the hook that failed has added.
    pub fn forget_hook(&mut self) {
        self.truncate(self.items_before_hook);
        self.stop = None;
    }
}

impl Scheduler<'_> {
    /// Work that has gathered outside a transaction commits before the instance waits, persists, runs SQL or ends.
    pub(super) fn stop_for_gathered_work(&mut self) -> bool {
        let is_due = !self.state.batch.items.is_empty()
            && self.state.batch.transaction.is_none()
            && self.state.stack.last().is_none_or(|work| match work.job {
                Job::Start(activity, _) => self.program.vertex(activity).commits,
                Job::End => work.execution == ROOT,
                _ => false,
            });
        if is_due {
            self.state.batch.stop = Some(Stop::Gathered);
        }
        is_due
    }

    pub(super) fn take_batch_result(&mut self, batch_result: Result<(), String>) {
        let (stop, step) = (self.state.batch.stop.take(), self.state.batch.step);
        match (batch_result.map_err(|why| Fault::new(Fault::SQL, why)), stop) {
            (Ok(()), _) => {
                let count = Value::Int(self.state.batch.items.len() as i64);
                self.record(self.entry(EntryKind::BatchCommitted).at(step).with(&count));
                self.state.batch.truncate(0);
                self.release_held();
            }
            (Err(fault), Some(Stop::Step { execution, earlier })) => {
                self.roll_back();
                self.state.batch.truncate(earlier);
                self.drop_work_of(execution);
                self.withdraw(execution, |_| true);
                self.push(execution, Job::Fail(Box::new(fault.into())));
            }
            (Err(fault), _) => {
                let incident = self.open_incident(NOBODY, step, fault);
                self.state.batch.stop = Some(Stop::Rejected { incident });
            }
        }
    }

    pub(super) fn offer_rejected_work_again(&mut self) {
        if let Some(Stop::Rejected { incident }) = self.state.batch.stop {
            self.state.incidents.table.remove(incident);
            self.state.batch.stop = Some(Stop::Gathered);
        }
    }

    pub(super) fn drop_rejected_work(&mut self) {
        self.offer_rejected_work_again();
        self.drop_batch();
    }

    pub(super) fn drop_batch(&mut self) {
        self.roll_back();
        self.state.batch.truncate(0);
        self.state.batch.stop = None;
    }

    fn release_held(&mut self) {
        for (step, outgoing) in
            self.state.batch.close_transaction().into_iter().flat_map(|closed| closed.held)
        {
            self.release(step, outgoing);
        }
    }

    fn release(&mut self, step: u32, outgoing: Outgoing) {
        let entry =
            |kind, name: &str, data: &str| Some(self.entry(kind).at(step).named(name).with(&data.into()));
        let (entry, effect) = match outgoing {
            Outgoing::OutboxMessage { to, outbox_message } => {
                let entry = match &outbox_message {
                    OutboxMessage::Start { workflow, .. } => entry(EntryKind::ChildStarted, &to, workflow),
                    OutboxMessage::Message { queue, .. } => entry(EntryKind::MessageSent, queue, &to),
                    _ => None,
                };
                (entry, Effect::OutboxMessage { to, outbox_message })
            }
            Outgoing::Publish { queue, key, data, ttl } => {
                let entry = entry(EntryKind::MessagePublished, &queue, &key);
                self.state.topic_heads.forget(&queue, &key);
                (entry, Effect::Publish { queue, key, data, ttl })
            }
            // Only the first reply counts.
            Outgoing::Reply { request, value } => match self.state.inbox.requests.remove(request) {
                Some(request) => (None, Effect::Reply { to: request.0, result: Ok(value) }),
                None => return,
            },
        };
        self.effects.extend(entry.map(Effect::History).into_iter().chain([effect]));
    }

    /// Undoes the open transaction, if there is one, and gives the fault that was leaving it.
    fn roll_back(&mut self) -> Option<Raised> {
        let transaction = self.state.batch.close_transaction()?;
        self.state.batch.truncate(0);
        for (place, value) in transaction.journal {
            self.write(place, value);
        }
        transaction.pending_fault
    }

    /// A fault in a cleanup inside a transaction cannot wait there as an incident, since no other branch could run
    /// meanwhile. So the rest of the transaction is dropped, which the rollback would do to its work anyway.
    pub(super) fn break_off_transaction(&mut self, raised: &Raised) {
        let Some(transaction) = &mut self.state.batch.transaction else { return };
        transaction.pending_fault.get_or_insert_with(|| raised.clone());
        let id = transaction.execution;
        self.discard_descendants(id);
        if self.state.executions[id].is_running() {
            self.state.executions.edit(id).then = Some(Then::CallUnwound);
        }
        self.settle(id);
    }
}

impl Context<'_> {
    /// Gives an item to a pending-work service, to commit with the instance.
    ///
    /// Inside a `transaction` it joins that batch. Outside, items gather until the instance would wait, persist,
    /// run `sql` or end, and a rejection is then an incident. But if the service asks for a commit at once, the
    /// instance stops after this hook, and a rejection is this step's `tassel.sql`.
    pub fn add_work(&mut self, service: &WorkHandle, item: Value) -> Flow {
        self.add_to_batch(service.item(&item), |batch| {
            batch.by_service.get(&service.name).is_some_and(|items| (service.must_commit)(items))
        })
    }

    pub(crate) fn add_to_batch(&mut self, item: BatchItem, must_commit: impl FnOnce(&Batch) -> bool) -> Flow {
        self.make_room(item.size())?;
        let step = self.step();
        let batch = &mut self.scheduler.state.batch;
        batch.add(item);
        batch.step = step;
        if batch.transaction.is_none() && must_commit(batch) {
            batch.stop = Some(Stop::Step { execution: self.id, earlier: batch.items_before_hook });
        }
        Ok(())
    }

    pub(crate) fn send(&mut self, outgoing: Outgoing) -> Flow {
        let step = self.step();
        if self.scheduler.state.batch.transaction.is_some() {
            self.make_room(outgoing.size())?;
            self.scheduler.state.batch.hold(step, outgoing);
        } else {
            self.scheduler.state.spent += outgoing.size() / 32;
            self.scheduler.release(step, outgoing);
        }
        Ok(())
    }

    pub(crate) fn begin_transaction(&mut self) {
        let transaction = Transaction {
            execution: self.id,
            journal: BTreeMap::new(),
            held: Vec::new(),
            pending_fault: None,
        };
        self.scheduler.state.batch.transaction = Some(transaction);
    }

    /// Only statements and custom items need the database's result.
    pub(crate) fn commit_transaction(&mut self) {
        let step = self.step();
        let batch = &mut self.scheduler.state.batch;
        if batch.items.is_empty() {
            self.scheduler.release_held();
        } else {
            (batch.step, batch.stop) = (step, Some(Stop::Step { execution: self.id, earlier: 0 }));
        }
    }

    pub(crate) fn set_pending_fault(&mut self, raised: &Raised) {
        if let Some(transaction) = &mut self.scheduler.state.batch.transaction {
            transaction.pending_fault = Some(raised.clone());
        }
    }

    pub(crate) fn roll_back(&mut self) -> Option<Raised> {
        self.scheduler.roll_back()
    }
}
