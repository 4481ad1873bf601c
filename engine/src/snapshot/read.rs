//! Restoring. Checksums catch damage; the checks here catch a snapshot of another program or with other chunks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;

use super::chunk_numbers::{Reference, TRANSIENT_CHUNKS};
use super::chunks::{Chunks, Page, PageId};
use super::value_reader::ValueReader;
use super::{FORMAT, decode, wire};
use crate::activity::{ActivityId, Raised, Variable, WaitFor, Wakeup};
use crate::instance::batch::{Batch, Outgoing, Stop, Transaction};
use crate::instance::execution::{Canceller, Execution, NOBODY, Phase, ROOT, Then};
use crate::instance::faults::Incident;
use crate::instance::inbox::{Message, Request};
use crate::instance::intake::{Arrival, Arrived};
use crate::instance::records::Record;
use crate::instance::scheduler::{Hook, Job, Work};
use crate::instance::state::{Outcome, State};
use crate::instance::table::{Row, Table, page_of};
use crate::instance::tasks::{Attempt, TaskSettings};
use crate::instance::variables::{Item, Place};
use crate::instance::waits::{Awaited, Wait, WaitKey};
use crate::{
    BatchItem, Chunk, Fault, Identity, Moment, OutboxMessage, Program, RestoreError, TaskId, Time, Value,
};

type Read<T> = Result<T, RestoreError>;

struct Reader<'a> {
    program: &'a Program,
    values: ValueReader,
    referred: Vec<Reference>,
}

fn ensure(holds: bool, otherwise: &str) -> Read<()> {
    if holds { Ok(()) } else { Err(RestoreError::corrupt(otherwise)) }
}

fn known<T: TryFrom<i32, Error: ToString>>(number: i32) -> Read<T> {
    T::try_from(number).map_err(RestoreError::corrupt)
}

pub(crate) fn restore(
    program: &Program,
    id: Arc<str>,
    version: u32,
    bytes: &[u8],
    chunks: &[Chunk],
) -> Read<(State, Chunks)> {
    let found = wire::Header::decode(bytes).map_err(RestoreError::corrupt)?.format;
    if found > FORMAT {
        return Err(RestoreError::NewerFormat { found, known: FORMAT });
    }
    let mut snapshot: wire::Snapshot = decode(bytes)?;
    if let Some(found) = snapshot.layout.filter(|layout| *layout != program.layout_fingerprint) {
        return Err(RestoreError::OtherLayout { found, expected: program.layout_fingerprint });
    }
    let transient_count = chunks.iter().filter(|chunk| TRANSIENT_CHUNKS.contains(&chunk.number)).count();
    if snapshot.chunk_count != transient_count as u64 {
        let expected_count = snapshot.chunk_count;
        return Err(RestoreError::corrupt(format!(
            "chunk count mismatch: expected {expected_count}, found {transient_count}"
        )));
    }
    let mut reader = Reader { program, values: ValueReader::new(chunks)?, referred: Vec::new() };
    let mut chunks = Chunks::default();
    chunks.last_serial = snapshot.last_chunk;
    let rows = std::mem::take(&mut snapshot.rows);
    let mut state = reader.header(snapshot, id, version)?;
    let open_pages = reader.rows(&mut state, rows)?;
    chunks.in_snapshot = std::mem::take(&mut reader.referred);
    for (number, rows) in std::mem::take(&mut reader.values.pages) {
        for page in reader.rows(&mut state, rows)? {
            chunks.pages.insert(page, Page { number, values: std::mem::take(&mut reader.referred) });
        }
    }
    chunks.adopt_values(reader.values);
    ensure(chunks.count_transient() == transient_count, "it has chunks that are not its own")?;
    if !chunks.pages.is_empty() {
        for (position, table) in state.tables_mut().into_iter().enumerate() {
            table.seal_except(
                open_pages.iter().filter(|page| page.0 == position).map(|page| page.1).collect(),
            );
        }
    }
    check_numbers(program, &state)?;
    index(program, &mut state)?;
    Ok((state, chunks))
}

/// A key that came again could make a step its own ancestor, and writing a variable allocates all before it.
fn check_numbers(program: &Program, state: &State) -> Read<()> {
    ensure(state.tables().iter().all(|table| table.has_new_keys()), "a row's key would be used again")?;
    let is_variable = |(_, index): &Place| *index < program.tree.variables.len();
    let mut journal = state.batch.transaction.iter().flat_map(|open| open.journal.keys());
    let is_set_wrongly =
        |it: &Arrived| matches!(&it.arrival, Arrival::Set { place, .. } if !is_variable(place));
    let fits = journal.all(is_variable) && !state.arrivals.table.iter().any(|(_, it)| is_set_wrongly(it));
    ensure(fits, "it does not fit its workflow's definition")
}

fn keys<T: Row>(table: &Table<T>) -> Vec<u64> {
    table.iter().map(|(key, _)| key).collect()
}

/// Rebuilds all that is derived from the tables.
fn index(program: &Program, state: &mut State) -> Read<()> {
    let State { executions, incidents, records, .. } = state;
    ensure(executions.get(ROOT).is_some_and(|root| root.activity == ActivityId::WORKFLOW), "it has no root")?;
    for (key, incident) in incidents.table.iter().filter(|(_, incident)| incident.execution != NOBODY) {
        ensure(executions.get(incident.execution).is_some(), "an incident's step is missing")?;
        executions.table.edit_unsaved(incident.execution).incident = Some(key);
    }
    for id in keys(&executions.table) {
        let execution = &executions[id];
        let is_rooted = match executions.get(execution.parent) {
            Some(_) => execution.parent < id,
            None => id == ROOT && execution.parent == NOBODY,
        };
        ensure(is_rooted, "a step's parent is missing")?;
        execution.waits.iter().for_each(|wait| state.waits.index(id, wait, execution.is_listening()));
        executions.index(program, id);
    }
    for key in keys(&records.table) {
        let record = &records.table[key];
        let holder = record.owner_chain.iter().find(|owner| executions.get(**owner).is_some());
        records.index((holder.copied().unwrap_or(ROOT), record.is_abandoned), key);
    }
    keys(&incidents.parked)
        .into_iter()
        .for_each(|key| incidents.index_parked(incidents.parked[key].execution, key));
    keys(&state.inbox.messages).into_iter().for_each(|key| state.inbox.index(key));
    keys(&state.arrivals.table).into_iter().for_each(|key| state.arrivals.index(key));
    keys(&state.collected.table).into_iter().for_each(|key| state.collected.index(key));
    Ok(())
}

impl Reader<'_> {
    fn header(&mut self, wire: wire::Snapshot, id: Arc<str>, version: u32) -> Read<State> {
        let incarnation =
            wire.incarnation.try_into().map_err(|_| RestoreError::corrupt("it has no incarnation"))?;
        let identity = Identity { id, version, incarnation: u128::from_le_bytes(incarnation) };
        let mut values = self.values(&wire.values)?.into_iter();
        let mut state = State::new(identity, values.next().unwrap_or_default(), wire.parent.map(Into::into));
        state.outcome = match known(wire.outcome)? {
            wire::Outcome::Open => None,
            wire::Outcome::Completed => Some(Outcome::Completed(values.next().unwrap_or_default())),
            wire::Outcome::Failed => Some(Outcome::Failed(self.fault(wire.fault.unwrap_or_default())?)),
            wire::Outcome::Cancelled => Some(Outcome::Cancelled),
            wire::Outcome::Terminated => Some(Outcome::Terminated),
        };
        state.tables_mut().into_iter().zip(wire.last_keys).for_each(|(table, key)| table.set_last_key(key));
        state.waits.last_id = wire.last_wait;
        state.stack = wire.stack.into_iter().map(|work| self.work(work)).collect::<Read<_>>()?;
        state.failed_step = wire.failed_step.map(|step| self.step(step)).transpose()?;
        state.finished_steps = wire.finished_steps;
        (state.has_ended, state.is_paused, state.random_draws) =
            (wire.has_ended, wire.is_paused, wire.random_draws);
        if let Some(batch) = wire.batch {
            self.batch(*batch, &mut state.batch)?;
        }
        Ok(state)
    }

    /// Puts rows into their tables, and gives the pages that they are on.
    fn rows(&mut self, state: &mut State, rows: Vec<wire::Row>) -> Read<BTreeSet<PageId>> {
        let mut pages = BTreeSet::new();
        for wire::Row { key, body } in rows {
            let before = state.tables().map(|table| table.len());
            match body.ok_or_else(|| RestoreError::corrupt("a row is empty"))? {
                wire::Body::Execution(row) => state.executions.table.insert(key, self.execution(row)?),
                wire::Body::Message(row) => state.inbox.messages.insert(key, self.message(row)?),
                wire::Body::Request(to) => state.inbox.requests.insert(key, Request(to)),
                wire::Body::Record(row) => state.records.table.insert(key, self.record(row)?),
                wire::Body::Item(row) => state.collected.table.insert(key, self.item(row)?),
                wire::Body::Arrival(row) => state.arrivals.table.insert(key, self.arrival(*row)?),
                wire::Body::Incident(row) => state.incidents.table.insert(key, self.incident(row)?),
                wire::Body::Parked(row) => state.incidents.parked.insert(key, self.work(*row)?),
            }
            let grown =
                state.tables().into_iter().zip(before).position(|(table, length)| table.len() > length);
            pages.insert((grown.ok_or_else(|| RestoreError::corrupt("a row comes twice"))?, page_of(key)));
        }
        Ok(pages)
    }

    fn slots(&mut self, mut bytes: &[u8]) -> Read<Vec<Option<Value>>> {
        let mut slots = Vec::new();
        while let Some(marker) = bytes.split_off_first() {
            slots.push(match *marker {
                wire::UNWRITTEN => None,
                wire::INLINE => Some(
                    Value::decode_next(&mut bytes, &mut |reference| {
                        self.values.resolve(Reference(reference), &mut self.referred)
                    })
                    .map_err(RestoreError::corrupt)?,
                ),
                wire::IN_CHUNK => Some(
                    self.big_value(&mut bytes).ok_or_else(|| RestoreError::corrupt("a chunk is missing"))?,
                ),
                _ => return Err(RestoreError::corrupt("a value has an unknown marker")),
            });
        }
        Ok(slots)
    }

    fn big_value(&mut self, bytes: &mut &[u8]) -> Option<Value> {
        let number = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        self.values.resolve(Reference::from_number(number), &mut self.referred)
    }

    fn values(&mut self, bytes: &[u8]) -> Read<Vec<Value>> {
        Ok(self.slots(bytes)?.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn optional(&mut self, bytes: &[u8]) -> Read<Option<Value>> {
        Ok(self.slots(bytes)?.pop().flatten())
    }

    fn value(&mut self, bytes: &[u8]) -> Read<Value> {
        Ok(self.optional(bytes)?.unwrap_or_default())
    }

    fn below(&self, number: u32, count: usize) -> Read<u32> {
        ensure((number as usize) < count, "it does not fit its workflow's definition").map(|()| number)
    }

    fn activity(&self, number: u32) -> Read<ActivityId> {
        self.below(number, self.program.tree.vertices.len()).map(ActivityId)
    }

    fn source(&self, number: Option<u32>) -> Read<Option<ActivityId>> {
        number.map(|number| self.activity(number)).transpose()
    }

    fn step(&self, number: u32) -> Read<u32> {
        self.below(number, self.program.outline().len())
    }

    fn fault(&mut self, wire: wire::Fault) -> Read<Fault> {
        Ok(Fault { data: self.value(&wire.values)?, kind: wire.kind, message: wire.message })
    }

    fn raised(&mut self, wire: wire::Fault) -> Read<Raised> {
        Ok(Raised { is_meant: wire.is_meant, fault: self.fault(wire)? })
    }

    fn execution(&mut self, wire: wire::Execution) -> Read<Execution> {
        let canceller =
            wire.canceller.map(|execution| Canceller { execution, keeps_records: wire.keeps_records });
        Ok(Execution {
            phase: match known(wire.phase)? {
                wire::Phase::Running => Phase::Running,
                wire::Phase::Cancelled => Phase::Cancelled(canceller),
                wire::Phase::Leaving => Phase::Leaving,
                wire::Phase::Landing => Phase::Landing(self.optional(&wire.values)?),
            },
            then: wire.then_ends.map(|ends| if ends { Then::End } else { Then::CallUnwound }),
            is_compensating: wire.is_compensating,
            is_cleaning: wire.is_cleaning,
            is_skipped: wire.is_skipped,
            is_suspended: wire.is_suspended,
            attempts: wire.attempts,
            has_late_undo: wire.has_late_undo,
            ended_child_attempt: wire.ended_child_attempt,
            retried_child_attempt: wire.retried_child_attempt,
            variables: self.slots(&wire.variables)?,
            registers: self.values(&wire.registers)?,
            waits: wire.waits.into_iter().map(|wait| self.wait(wait)).collect::<Read<_>>()?,
            ..Execution::new(self.activity(wire.activity)?, wire.parent)
        })
    }

    fn wait(&mut self, wire: wire::Wait) -> Read<Wait> {
        use wire::WaitKind as Kind;
        let (name, due, value) = (Arc::from(wire.name), Time(wire.due), self.value(&wire.values)?);
        let on = match known(wire.kind)? {
            Kind::Time => Awaited::Event(WaitFor::Time(due)),
            Kind::Message => Awaited::Event(WaitFor::Message { queue: name }),
            Kind::Published => Awaited::Event(WaitFor::Published { queue: name, key: wire.detail.into() }),
            Kind::Bookmark => Awaited::Event(WaitFor::Bookmark(name)),
            Kind::Service => {
                Awaited::Event(WaitFor::Service { service: wire.detail.into(), queue: name, data: value })
            }
            Kind::Deadline => Awaited::Deadline(due),
            Kind::Task => Awaited::Task(Attempt {
                id: TaskId { run: wire.run, attempt: wire.attempt },
                name,
                input: value,
                settings: TaskSettings {
                    cancel_timeout: wire.cancel_timeout_millis.map(Duration::from_millis),
                    max_deliveries: wire.max_deliveries,
                },
                lost_deliveries: wire.lost_deliveries,
                redelivery_time: wire.redelivery_time.map(Time),
                cancel_deadline: wire.cancel_deadline.map(Time),
            }),
            Kind::Child => Awaited::Child(name),
        };
        Ok(Wait { id: wire.id, source: self.source(wire.source)?, since: Time(wire.since), on })
    }

    fn work(&mut self, wire: wire::Work) -> Read<Work> {
        let source = self.source(wire.activity)?;
        let child = source.unwrap_or(ActivityId::WORKFLOW);
        let job = match known(wire.job)? {
            wire::Job::Start => {
                let count = self.program.tree.variables.len();
                let variables = wire.variables.iter().map(|number| self.below(*number, count).map(Variable));
                let variables = variables.collect::<Read<Vec<_>>>()?;
                Job::Start(child, variables.into_iter().zip(self.values(&wire.values)?).collect())
            }
            wire::Job::Poll => Job::Poll,
            wire::Job::TakePublished => Job::TakePublished(Time(wire.key.unwrap_or_default().cast_signed())),
            wire::Job::Unwind => Job::Unwind(wire.key.unwrap_or_default()),
            wire::Job::Fail => Job::Fail(Box::new(self.raised(wire.fault.unwrap_or_default())?)),
            wire::Job::End => Job::End,
            wire::Job::Execute => Job::Call(Hook::Execute),
            wire::Job::ChildEnded => Job::Call(Hook::ChildEnded(child)),
            wire::Job::Resumed => Job::Call(Hook::Resumed(Wakeup {
                data: self.value(&wire.values)?,
                source,
                request: wire.key,
            })),
            wire::Job::Proceed => Job::Call(Hook::Proceed),
            wire::Job::Unwound => Job::Call(Hook::Unwound),
            wire::Job::Cancel => Job::Call(Hook::Cancel),
            wire::Job::Landed => Job::Call(Hook::Landed(self.optional(&wire.values)?)),
        };
        Ok(Work { execution: wire.execution, job })
    }

    fn message(&mut self, wire: wire::Queued) -> Read<Message> {
        Ok(Message {
            queue: wire.queue.into(),
            data: self.value(&wire.values)?,
            moment: Moment { time: Time(wire.time), rank: wire.rank },
            request: wire.request,
        })
    }

    fn record(&mut self, wire: wire::Record) -> Read<Record> {
        let (undo, values) = (self.activity(wire.undo)?, self.values(&wire.values)?);
        Ok(Record { undo, values, owner_chain: wire.owner_chain.into(), is_abandoned: wire.is_abandoned })
    }

    fn item(&mut self, wire: wire::Slot) -> Read<Item> {
        Ok(Item {
            execution: wire.execution,
            position: wire.position as usize,
            value: self.value(&wire.values)?,
        })
    }

    fn incident(&mut self, wire: wire::Incident) -> Read<Incident> {
        let (step, fault) = (self.step(wire.step)?, self.fault(wire.fault.unwrap_or_default())?);
        Ok(Incident { execution: wire.execution, step, fault, since: Time(wire.since) })
    }

    fn arrival(&mut self, wire: wire::Arrival) -> Read<Arrived> {
        use wire::ArrivalKind as Kind;
        let (content, execution, key) =
            (self.message(wire.content.unwrap_or_default())?, wire.execution, wire.key);
        let moment = content.moment;
        let arrival = match known(wire.kind)? {
            Kind::Message => Arrival::Message(content),
            Kind::Resume => Arrival::Resume { bookmark: content.queue, data: content.data },
            Kind::Result => {
                let fault = wire.fault.map(|fault| self.fault(fault)).transpose()?;
                Arrival::Result {
                    wait: WaitKey { wait: key, execution },
                    result: fault.map_or(Ok(content.data), Err),
                }
            }
            Kind::Recall => Arrival::Recall { wait: WaitKey { wait: key, execution } },
            Kind::Cancel => Arrival::Cancel,
            Kind::Retry => Arrival::Retry { incident: key },
            Kind::Skip => Arrival::Skip { incident: key, value: content.data },
            Kind::Set => Arrival::Set { place: (execution, key as usize), value: content.data },
        };
        Ok(Arrived { moment, arrival })
    }

    fn batch(&mut self, wire: wire::Batch, batch: &mut Batch) -> Read<()> {
        batch.step = self.step(wire.step)?;
        batch.stop = match known(wire.stop)? {
            wire::Stop::None => None,
            wire::Stop::Step => {
                Some(Stop::Step { execution: wire.stopped, earlier: wire.earlier_items as usize })
            }
            wire::Stop::Gathered => Some(Stop::Gathered),
            wire::Stop::Rejected => Some(Stop::Rejected { incident: wire.stopped }),
        };
        for wire::BatchItem { service, statement, values, rows } in wire.items {
            batch.add(match service {
                Some(service) => BatchItem::Custom { service: service.into(), item: self.value(&values)? },
                None => BatchItem::Sql { statement: statement.into(), params: self.values(&values)?, rows },
            });
        }
        let Some(execution) = wire.transaction else { return Ok(()) };
        let entry =
            |slot: &wire::Slot| Ok(((slot.execution, slot.position as usize), self.optional(&slot.values)?));
        let journal = wire.journal.iter().map(entry).collect::<Read<_>>()?;
        let pending_fault = wire.pending_fault.map(|fault| self.raised(fault)).transpose()?;
        batch.transaction = Some(Transaction { execution, journal, held: Vec::new(), pending_fault });
        for held in wire.held {
            batch.hold(self.step(held.step)?, self.outgoing(held)?);
        }
        Ok(())
    }

    fn outgoing(&mut self, wire: wire::Outgoing) -> Read<Outgoing> {
        let value = self.value(&wire.values)?;
        let ttl = Duration::from_secs(wire.ttl_seconds)
            .saturating_add(Duration::from_nanos(wire.ttl_nanoseconds.into()));
        Ok(match (wire.outbox_message, wire.request) {
            (Some(outbox_message), _) => Outgoing::OutboxMessage {
                to: wire.to.into(),
                outbox_message: OutboxMessage::decode(&outbox_message)?,
            },
            (None, Some(request)) => Outgoing::Reply { request, value },
            (None, None) => Outgoing::Publish { queue: wire.to, key: wire.key, data: value, ttl },
        })
    }
}
