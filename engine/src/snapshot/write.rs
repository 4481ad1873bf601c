//! Saving.

use std::collections::BTreeSet;

use prost::Message as _;

use super::chunk_numbers::{Lifetime, Reference, list_permanent};
use super::chunks::{Chunks, Output, PageId};
use super::{FORMAT, encode, wire};
use crate::activity::{Raised, WaitFor};
use crate::instance::batch::{Batch, Outgoing, Stop};
use crate::instance::execution::{Execution, Phase, Then};
use crate::instance::faults::Incident;
use crate::instance::inbox::{Message, Request};
use crate::instance::intake::{Arrival, Arrived};
use crate::instance::records::Record;
use crate::instance::scheduler::{Hook, Job, Work};
use crate::instance::state::{Outcome, State};
use crate::instance::table::page_of;
use crate::instance::variables::{Item, Place};
use crate::instance::waits::{Awaited, Wait};
use crate::value::LARGE_VALUE_BYTES;
use crate::{BatchItem, Fault, Program, Saved, Time, Value};

/// Past this size, the rows in a snapshot are sealed into chunks.
const INLINE_ROW_BYTES: usize = 8 << 10;

/// A row of a table.
pub(crate) trait Stored {
    fn write(&self, writer: &mut Writer) -> wire::Body;
}

pub(crate) struct Writer<'a> {
    chunks: &'a mut Chunks,
    /// The chunks that have been referred to, in order.
    referred: Vec<Reference>,
}

/// Where a row belongs, and how many chunks it refers to.
struct RowPlace {
    page: PageId,
    references: usize,
}

pub(crate) fn save(program: &Program, state: &mut State, chunks: &mut Chunks) -> Saved {
    let mut stale = std::mem::take(&mut chunks.in_snapshot);
    stale.append(&mut chunks.in_history);
    let mut writer = Writer { chunks, referred: Vec::new() };
    // First, so that a variable which holds the input finds its permanent chunk.
    let mut snapshot = writer.header(state);
    let mut referred = std::mem::take(&mut writer.referred);
    snapshot.rows = writer.rows(state, &mut stale);
    referred.append(&mut writer.referred);
    // Last, so that a value which only moved keeps its chunk.
    chunks.release(stale);
    (snapshot.chunk_count, snapshot.last_chunk) = (chunks.count_transient() as u64, chunks.last_serial);
    snapshot.layout = Some(program.layout_fingerprint);
    snapshot.references = list_permanent(&referred);
    snapshot.size = if snapshot.chunk_count > 0 || !referred.is_empty() { state.size() as u64 } else { 0 };
    chunks.in_snapshot = referred;
    Saved { snapshot: encode(&snapshot), ..std::mem::take(&mut chunks.changes) }
}

impl Writer<'_> {
    /// Writes the open pages, and gives the rows that stay in the snapshot.
    fn rows(&mut self, state: &mut State, stale: &mut Vec<Reference>) -> Vec<wire::Row> {
        let (mut rows, mut places) = (Vec::with_capacity(8), Vec::with_capacity(8));
        for (position, table) in state.tables_mut().into_iter().enumerate() {
            for page in table.review_open_pages() {
                if let Some(outdated) = self.chunks.pages.remove(&(position, page)) {
                    self.chunks.changes.dropped_chunks.push(outdated.number);
                    stale.extend(outdated.values);
                }
            }
            table.open_rows(&mut |key, row| {
                let before = self.referred.len();
                rows.push(wire::Row { key, body: Some(row.write(self)) });
                places.push(RowPlace {
                    page: (position, page_of(key)),
                    references: self.referred.len() - before,
                });
            });
        }
        if rows.iter().map(wire::Row::encoded_len).sum::<usize>() <= INLINE_ROW_BYTES {
            return rows;
        }
        let (mut rows, mut referred) = (rows.into_iter(), std::mem::take(&mut self.referred).into_iter());
        for page in places.chunk_by(|a, b| a.page == b.page) {
            let values = referred.by_ref().take(page.iter().map(|row| row.references).sum()).collect();
            self.chunks.add_page(page[0].page, rows.by_ref().take(page.len()).collect(), values);
        }
        state.tables_mut().into_iter().for_each(|table| table.seal_except(BTreeSet::new()));
        Vec::new()
    }

    fn header(&mut self, state: &State) -> wire::Snapshot {
        let (outcome, output, fault) = match &state.outcome {
            None => (wire::Outcome::Open, None, None),
            Some(Outcome::Completed(output)) => (wire::Outcome::Completed, Some(output), None),
            Some(Outcome::Failed(fault)) => (wire::Outcome::Failed, None, Some(self.fault(fault))),
            Some(Outcome::Cancelled) => (wire::Outcome::Cancelled, None, None),
            Some(Outcome::Terminated) => (wire::Outcome::Terminated, None, None),
        };
        let mut last_keys = state.tables().map(|table| table.last_key()).to_vec();
        while last_keys.pop_if(|key| *key == 0).is_some() {}
        wire::Snapshot {
            format: FORMAT,
            incarnation: state.identity.incarnation.to_le_bytes().into(),
            // Both stay for as long as the instance does.
            values: self.write_slots([&state.input].into_iter().chain(output).map(Some), Lifetime::Permanent),
            last_keys,
            last_wait: state.waits.last_id,
            stack: state.stack.iter().map(|work| self.work(work)).collect(),
            finished_steps: state.finished_steps.clone(),
            outcome: outcome.into(),
            has_ended: state.has_ended,
            parent: state.parent.as_ref().map(Into::into),
            random_draws: state.random_draws,
            is_paused: state.is_paused,
            fault,
            failed_step: state.failed_step,
            batch: self.batch(&state.batch),
            ..wire::Snapshot::default()
        }
    }

    fn slots<'v>(&mut self, slots: impl IntoIterator<Item = Option<&'v Value>>) -> Vec<u8> {
        self.write_slots(slots, Lifetime::Transient)
    }

    fn write_slots<'v>(
        &mut self,
        slots: impl IntoIterator<Item = Option<&'v Value>>,
        lifetime: Lifetime,
    ) -> Vec<u8> {
        let mut bytes = Vec::new();
        for slot in slots {
            let Some(value) = slot else {
                bytes.push(wire::UNWRITTEN);
                continue;
            };
            bytes.reserve(value.size().min(LARGE_VALUE_BYTES) + 8);
            bytes.push(wire::INLINE);
            self.chunks.write_value(
                value,
                &mut Output { bytes: &mut bytes, references: &mut self.referred, lifetime },
            );
        }
        bytes
    }

    fn values<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Vec<u8> {
        self.slots(values.into_iter().map(Some))
    }

    fn value(&mut self, value: &Value) -> Vec<u8> {
        self.values(Some(value).filter(|value| !value.is_null()))
    }

    fn slot(&mut self, (execution, position): Place, value: Option<&Value>) -> wire::Slot {
        wire::Slot { execution, position: position as u64, values: self.values(value) }
    }

    fn fault(&mut self, fault: &Fault) -> wire::Fault {
        let (kind, message) = (fault.kind.clone(), fault.message.clone());
        wire::Fault { kind, message, values: self.value(&fault.data), is_meant: false }
    }

    fn raised(&mut self, raised: &Raised) -> wire::Fault {
        wire::Fault { is_meant: raised.is_meant, ..self.fault(&raised.fault) }
    }

    fn message(&mut self, message: &Message) -> wire::Queued {
        let Message { queue, data, moment, request } = message;
        wire::Queued {
            queue: queue.to_string(),
            values: self.value(data),
            time: moment.time.0,
            rank: moment.rank,
            request: *request,
        }
    }

    fn wait(&mut self, wait: &Wait) -> wire::Wait {
        use wire::WaitKind as Kind;
        let source = wait.source.map(|source| source.0);
        let of = |kind: Kind, name: &str| wire::Wait {
            id: wait.id,
            kind: kind.into(),
            source,
            since: wait.since.0,
            due: wait.due().unwrap_or_default().0,
            name: name.into(),
            ..wire::Wait::default()
        };
        match &wait.on {
            Awaited::Event(WaitFor::Time(_)) => of(Kind::Time, ""),
            Awaited::Event(WaitFor::Message { queue }) => of(Kind::Message, queue),
            Awaited::Event(WaitFor::Published { queue, key }) => {
                wire::Wait { detail: key.to_string(), ..of(Kind::Published, queue) }
            }
            Awaited::Event(WaitFor::Bookmark(name)) => of(Kind::Bookmark, name),
            Awaited::Event(WaitFor::Service { service, queue, data }) => wire::Wait {
                detail: service.to_string(),
                values: self.value(data),
                ..of(Kind::Service, queue)
            },
            Awaited::Deadline(_) => of(Kind::Deadline, ""),
            Awaited::Task(attempt) => wire::Wait {
                run: attempt.id.run,
                attempt: attempt.id.attempt,
                values: self.value(&attempt.input),
                // Rounded up, as any duration is when it is added to a time.
                cancel_timeout_millis: attempt
                    .settings
                    .cancel_timeout
                    .map(|timeout| (Time(0) + timeout).0 as u64),
                max_deliveries: attempt.settings.max_deliveries,
                lost_deliveries: attempt.lost_deliveries,
                redelivery_time: attempt.redelivery_time.map(|time| time.0),
                cancel_deadline: attempt.cancel_deadline.map(|time| time.0),
                ..of(Kind::Task, &attempt.name)
            },
            Awaited::Child(child) => of(Kind::Child, child),
        }
    }

    fn work(&mut self, work: &Work) -> wire::Work {
        let of = |job: wire::Job| wire::Work {
            execution: work.execution,
            job: job.into(),
            ..wire::Work::default()
        };
        match &work.job {
            Job::Start(activity, bindings) => wire::Work {
                activity: Some(activity.0),
                variables: bindings.iter().map(|(variable, _)| variable.0).collect(),
                values: self.values(bindings.iter().map(|(_, value)| value)),
                ..of(wire::Job::Start)
            },
            Job::Poll => of(wire::Job::Poll),
            Job::TakePublished(time) => {
                wire::Work { key: Some(time.0.cast_unsigned()), ..of(wire::Job::TakePublished) }
            }
            Job::Unwind(first) => wire::Work { key: Some(*first), ..of(wire::Job::Unwind) },
            Job::Fail(raised) => wire::Work { fault: Some(self.raised(raised)), ..of(wire::Job::Fail) },
            Job::End => of(wire::Job::End),
            Job::Call(Hook::Execute) => of(wire::Job::Execute),
            Job::Call(Hook::ChildEnded(child)) => {
                wire::Work { activity: Some(child.0), ..of(wire::Job::ChildEnded) }
            }
            Job::Call(Hook::Resumed(wakeup)) => wire::Work {
                activity: wakeup.source.map(|source| source.0),
                values: self.value(&wakeup.data),
                key: wakeup.request,
                ..of(wire::Job::Resumed)
            },
            Job::Call(Hook::Proceed) => of(wire::Job::Proceed),
            Job::Call(Hook::Unwound) => of(wire::Job::Unwound),
            Job::Call(Hook::Cancel) => of(wire::Job::Cancel),
            Job::Call(Hook::Landed(value)) => {
                wire::Work { values: self.values(value), ..of(wire::Job::Landed) }
            }
        }
    }

    fn batch(&mut self, batch: &Batch) -> Option<Box<wire::Batch>> {
        if batch.items().is_empty() && batch.transaction.is_none() {
            return None;
        }
        let (stop, stopped, earlier) = match batch.stop {
            None => (wire::Stop::None, 0, 0),
            Some(Stop::Step { execution, earlier }) => (wire::Stop::Step, execution, earlier),
            Some(Stop::Gathered) => (wire::Stop::Gathered, 0, 0),
            Some(Stop::Rejected { incident }) => (wire::Stop::Rejected, incident, 0),
        };
        let mut wire = wire::Batch {
            items: batch.items().iter().map(|item| self.batch_item(item)).collect(),
            step: batch.step,
            stop: stop.into(),
            stopped,
            earlier_items: earlier as u64,
            ..wire::Batch::default()
        };
        if let Some(open) = &batch.transaction {
            wire.transaction = Some(open.execution);
            wire.journal =
                open.journal.iter().map(|(place, value)| self.slot(*place, value.as_ref())).collect();
            wire.held = open.held.iter().map(|(step, outgoing)| self.outgoing(*step, outgoing)).collect();
            wire.pending_fault = open.pending_fault.as_ref().map(|raised| self.raised(raised));
        }
        Some(Box::new(wire))
    }

    fn batch_item(&mut self, item: &BatchItem) -> wire::BatchItem {
        match item {
            BatchItem::Sql { statement, params, rows } => wire::BatchItem {
                service: None,
                statement: statement.to_string(),
                values: self.values(params),
                rows: *rows,
            },
            BatchItem::Custom { service, item } => wire::BatchItem {
                service: Some(service.to_string()),
                values: self.value(item),
                ..Default::default()
            },
        }
    }

    fn outgoing(&mut self, step: u32, outgoing: &Outgoing) -> wire::Outgoing {
        let base = wire::Outgoing { step, ..wire::Outgoing::default() };
        match outgoing {
            Outgoing::OutboxMessage { to, outbox_message } => {
                wire::Outgoing { outbox_message: Some(outbox_message.encode()), to: to.to_string(), ..base }
            }
            Outgoing::Reply { request, value } => {
                wire::Outgoing { request: Some(*request), values: self.value(value), ..base }
            }
            Outgoing::Publish { queue, key, data, ttl } => wire::Outgoing {
                to: queue.clone(),
                key: key.clone(),
                values: self.value(data),
                ttl_seconds: ttl.as_secs(),
                ttl_nanoseconds: ttl.subsec_nanos(),
                ..base
            },
        }
    }
}

impl Stored for Execution {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        let (phase, landing) = match &self.phase {
            Phase::Running => (wire::Phase::Running, None),
            Phase::Cancelled(_) => (wire::Phase::Cancelled, None),
            Phase::Leaving => (wire::Phase::Leaving, None),
            Phase::Landing(value) => (wire::Phase::Landing, value.as_ref()),
        };
        wire::Body::Execution(wire::Execution {
            activity: self.activity.0,
            parent: self.parent,
            variables: writer.slots(self.variables.iter().map(Option::as_ref)),
            registers: writer.values(&self.registers),
            waits: self.waits.iter().map(|wait| writer.wait(wait)).collect(),
            attempts: self.attempts,
            phase: phase.into(),
            canceller: self.canceller().map(|canceller| canceller.execution),
            keeps_records: self.canceller().is_some_and(|canceller| canceller.keeps_records),
            values: writer.values(landing),
            then_ends: self.then.map(|then| then == Then::End),
            is_compensating: self.is_compensating,
            is_cleaning: self.is_cleaning,
            is_skipped: self.is_skipped,
            is_suspended: self.is_suspended,
            has_late_undo: self.has_late_undo,
            ended_child_attempt: self.ended_child_attempt,
            retried_child_attempt: self.retried_child_attempt,
        })
    }
}

impl Stored for Message {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        wire::Body::Message(writer.message(self))
    }
}

impl Stored for Request {
    fn write(&self, _writer: &mut Writer) -> wire::Body {
        wire::Body::Request(self.0.clone())
    }
}

impl Stored for Record {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        let (undo, owner_chain, is_abandoned) = (self.undo.0, self.owner_chain.to_vec(), self.is_abandoned);
        wire::Body::Record(wire::Record {
            undo,
            values: writer.values(&self.values),
            owner_chain,
            is_abandoned,
        })
    }
}

impl Stored for Item {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        wire::Body::Item(writer.slot((self.execution, self.position), Some(&self.value)))
    }
}

impl Stored for Arrived {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        use wire::ArrivalKind as Kind;
        let (mut content, mut fault) = (wire::Queued::default(), None);
        let (kind, execution, key, value) = match &self.arrival {
            Arrival::Message(message) => {
                content = writer.message(message);
                (Kind::Message, 0, 0, None)
            }
            Arrival::Resume { bookmark, data } => {
                content.queue = bookmark.to_string();
                (Kind::Resume, 0, 0, Some(data))
            }
            Arrival::Result { wait, result } => {
                fault = result.as_ref().err().map(|fault| writer.fault(fault));
                (Kind::Result, wait.execution, wait.wait, result.as_ref().ok())
            }
            Arrival::Recall { wait } => (Kind::Recall, wait.execution, wait.wait, None),
            Arrival::Cancel => (Kind::Cancel, 0, 0, None),
            Arrival::Retry { incident } => (Kind::Retry, 0, *incident, None),
            Arrival::Skip { incident, value } => (Kind::Skip, 0, *incident, Some(value)),
            Arrival::Set { place, value } => (Kind::Set, place.0, place.1 as u64, Some(value)),
        };
        (content.time, content.rank) = (self.moment.time.0, self.moment.rank);
        content.values.extend(writer.values(value));
        wire::Body::Arrival(Box::new(wire::Arrival {
            kind: kind.into(),
            execution,
            key,
            content: Some(content),
            fault,
        }))
    }
}

impl Stored for Incident {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        let Incident { execution, step, since, .. } = *self;
        wire::Body::Incident(wire::Incident {
            execution,
            step,
            fault: Some(writer.fault(&self.fault)),
            since: since.0,
        })
    }
}

impl Stored for Work {
    fn write(&self, writer: &mut Writer) -> wire::Body {
        wire::Body::Parked(Box::new(writer.work(self)))
    }
}
