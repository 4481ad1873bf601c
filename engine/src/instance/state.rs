//! All that an instance is. Indexes are derived from the tables, and are not saved.

use super::Identity;
use super::batch::Batch;
use super::execution::Executions;
use super::faults::Incidents;
use super::inbox::Inbox;
use super::intake::Arrivals;
use super::published::TopicHeads;
use super::records::Records;
use super::scheduler::Work;
use super::table::AnyTable;
use super::variables::Collected;
use super::waits::Waits;
use crate::{Fault, Parent, Status, Value};

pub(crate) struct State {
    pub identity: Identity,
    pub input: Value,
    pub parent: Option<Parent>,
    pub executions: Executions,
    /// The last item runs first.
    pub stack: Vec<Work>,
    pub waits: Waits,
    pub topic_heads: TopicHeads,
    pub inbox: Inbox,
    pub arrivals: Arrivals,
    pub records: Records,
    pub collected: Collected,
    pub incidents: Incidents,
    pub batch: Batch,
    pub is_paused: bool,
    /// How it ends. A failure or a cancel decides that first, and then the instance unwinds.
    pub outcome: Option<Outcome>,
    /// The step that raised the fault that it fails with.
    pub failed_step: Option<u32>,
    pub has_ended: bool,
    /// One bit for each step of the outline that has completed.
    pub finished_steps: Vec<u8>,
    pub random_draws: u64,
    pub is_changed: bool,
    /// The work of this turn, against the budget.
    pub spent: usize,
    /// Whether a step has ended the turn before its budget is spent.
    pub is_turn_ended: bool,
}

pub(crate) enum Outcome {
    Completed(Value),
    Failed(Fault),
    Cancelled,
    Terminated,
}

impl State {
    pub fn new(identity: Identity, input: Value, parent: Option<Parent>) -> State {
        State {
            identity,
            input,
            parent,
            executions: Executions::default(),
            stack: Vec::new(),
            waits: Waits::default(),
            topic_heads: TopicHeads::default(),
            inbox: Inbox::default(),
            arrivals: Arrivals::default(),
            records: Records::default(),
            collected: Collected::default(),
            incidents: Incidents::default(),
            batch: Batch::default(),
            is_paused: false,
            outcome: None,
            failed_step: None,
            has_ended: false,
            finished_steps: Vec::new(),
            random_draws: 0,
            is_changed: false,
            spent: 0,
            is_turn_ended: false,
        }
    }

    /// Snapshots know a table by its position here.
    pub fn tables(&self) -> [&dyn AnyTable; 8] {
        [
            &self.executions.table,
            &self.inbox.messages,
            &self.inbox.requests,
            &self.records.table,
            &self.collected.table,
            &self.arrivals.table,
            &self.incidents.table,
            &self.incidents.parked,
        ]
    }

    pub fn tables_mut(&mut self) -> [&mut dyn AnyTable; 8] {
        [
            &mut self.executions.table,
            &mut self.inbox.messages,
            &mut self.inbox.requests,
            &mut self.records.table,
            &mut self.collected.table,
            &mut self.arrivals.table,
            &mut self.incidents.table,
            &mut self.incidents.parked,
        ]
    }

    /// What counts against the instance's limit. A value that is held twice counts twice.
    pub fn data_bytes(&self) -> usize {
        self.input.size()
            + self.batch.bytes()
            + self.tables().iter().map(|table| table.bytes()).sum::<usize>()
    }

    /// About the bytes that it holds in memory.
    pub fn size(&self) -> usize {
        const ROW_BYTES: usize = 300;
        let rows: usize = self.tables().iter().map(|table| table.len()).sum();
        let outcome = match &self.outcome {
            Some(Outcome::Completed(output)) => output.size(),
            Some(Outcome::Failed(fault)) => fault.size(),
            _ => 0,
        };
        self.data_bytes() + outcome + rows * ROW_BYTES
    }

    pub fn status(&self) -> Status {
        match self.outcome.as_ref().filter(|_| self.has_ended) {
            Some(Outcome::Completed(_)) => Status::Completed,
            Some(Outcome::Failed(_)) => Status::Failed,
            Some(Outcome::Cancelled) => Status::Cancelled,
            Some(Outcome::Terminated) => Status::Terminated,
            None if self.is_paused => Status::Paused,
            None if self.incidents.table.len() > 0 => Status::Incident,
            None => Status::Running,
        }
    }

    /// Whether nothing may run.
    pub fn is_blocked(&self) -> bool {
        self.has_ended || self.is_paused || self.batch.stop.is_some()
    }

    pub fn has_work(&self) -> bool {
        !self.stack.is_empty() || self.arrivals.table.len() > 0
    }

    pub fn mark_finished(&mut self, step: u32) {
        let byte = step as usize / 8;
        if self.finished_steps.len() <= byte {
            self.finished_steps.resize(byte + 1, 0);
        }
        self.finished_steps[byte] |= 1 << (step % 8);
    }

    pub fn has_finished(&self, step: u32) -> bool {
        self.finished_steps.get(step as usize / 8).is_some_and(|byte| byte & 1 << (step % 8) != 0)
    }

    /// Bits that look random, and depend only on the incarnation and on how many were drawn before.
    pub fn draw(&mut self) -> u128 {
        self.random_draws += 1;
        xxhash_rust::xxh3::xxh3_128_with_seed(&self.identity.incarnation.to_le_bytes(), self.random_draws)
    }
}
