//! A fault's search for a handler, and the incident that it becomes when there is none.

use std::collections::BTreeSet;

use super::context::Context;
use super::execution::{ExecutionId, NOBODY, ROOT, owned_by};
use super::scheduler::{Hook, Job, Scheduler, Work};
use super::table::{Row, Table};
use super::waits::Awaited;
use crate::activity::{Flow, Raised};
use crate::compile::Role;
use crate::{EntryKind, Fault, Time, Value};

pub(crate) struct Incident {
    /// `NOBODY` for gathered work that the database rejected, whose steps have gone.
    pub execution: ExecutionId,
    pub step: u32,
    pub fault: Fault,
    pub since: Time,
}

impl Row for Incident {
    fn size(&self) -> usize {
        self.fault.size()
    }
}

#[derive(Default)]
pub(crate) struct Incidents {
    pub table: Table<Incident>,
    /// For each execution with an incident: the call that failed, then the work that has come for it since.
    pub parked: Table<Work>,
    parked_by_execution: BTreeSet<(ExecutionId, u64)>,
}

impl Incidents {
    pub fn park(&mut self, work: Work) {
        let (execution, key) = (work.execution, self.parked.push(work));
        self.index_parked(execution, key);
    }

    pub fn index_parked(&mut self, execution: ExecutionId, key: u64) {
        self.parked_by_execution.insert((execution, key));
    }

    fn unpark(&mut self, execution: ExecutionId) -> Vec<Work> {
        let keys: Vec<u64> = owned_by(&self.parked_by_execution, execution, 0).collect();
        let take =
            |key| self.parked_by_execution.remove(&(execution, key)).then(|| self.parked.remove(key))?;
        keys.into_iter().filter_map(take).collect()
    }

    pub fn clear(&mut self) {
        self.parked_by_execution.clear();
        self.parked.drain().for_each(drop);
        self.table.drain().for_each(drop);
    }
}

impl Scheduler<'_> {
    /// The execution's attempt has failed, so an operator's retry starts it afresh.
    pub(super) fn fail(&mut self, id: ExecutionId, raised: Raised) {
        let again = if self.state.executions[id].is_cleaning { Hook::Cancel } else { Hook::Execute };
        self.raise(id, raised, again);
    }

    /// `again` is the call that an operator's retry makes.
    pub(super) fn raise(&mut self, id: ExecutionId, raised: Raised, again: Hook) {
        let step = self.vertex(id).step;
        for guard in self.guards(id) {
            let (position, is_undecided) = (self.effects.len(), self.state.outcome.is_none());
            if self.vertex(guard).activity.catch(&mut self.context(guard), &raised) {
                if guard != ROOT {
                    self.record(self.entry(EntryKind::FaultCaught).at(step).about(&raised.fault));
                    self.effects[position..].rotate_right(1);
                } else if is_undecided {
                    self.state.failed_step = Some(step);
                }
                return;
            }
        }
        if self.state.batch.transaction.is_some() {
            return self.break_off_transaction(&raised);
        }
        // The attempt is over, so the step's own `timeout` has nothing left to measure.
        for wrapper in self.same_step(id).collect::<Vec<_>>() {
            self.withdraw(wrapper, |wait| matches!(wait.on, Awaited::Deadline(_)));
        }
        let incident = self.open_incident(id, step, raised.fault);
        self.change_hearing(id, |execution| execution.incident = Some(incident));
        self.state.incidents.park(Work { execution: id, job: Job::Call(again) });
    }

    /// The ancestors that a fault of `id` can reach, innermost first. None leaves a cleanup or a compensation.
    fn guards(&self, id: ExecutionId) -> Vec<ExecutionId> {
        let lineage = self.state.executions.lineage(id);
        let open =
            lineage.take_while(|(_, it)| it.is_running() && !self.program.vertex(it.activity).is_protected());
        open.skip(1).map(|(id, _)| id).collect()
    }

    pub(super) fn open_incident(&mut self, execution: ExecutionId, step: u32, fault: Fault) -> u64 {
        self.record(self.entry(EntryKind::IncidentOpened).at(step).about(&fault));
        let fault = Fault { data: fault.data.outgoing(), ..fault };
        self.state.incidents.table.push(Incident { execution, step, fault, since: self.now })
    }

    /// Gives the work that was parked, oldest first.
    pub(super) fn close_incident(&mut self, id: ExecutionId) -> Vec<Work> {
        let Some(incident) = self.state.executions[id].incident else { return Vec::new() };
        self.state.incidents.table.remove(incident);
        self.change_hearing(id, |execution| execution.incident = None);
        self.state.incidents.unpark(id)
    }

    pub(super) fn retry(&mut self, incident: u64) {
        let Some(incident) = self.state.incidents.table.get(incident) else { return };
        let (id, fault) = (incident.execution, incident.fault.clone());
        if id == NOBODY {
            return self.offer_rejected_work_again();
        }
        for guard in self.guards(id) {
            self.vertex(guard).activity.incident_retried(&mut self.context(guard), &fault);
        }
        let parked = self.close_incident(id);
        if matches!(parked.first(), Some(Work { job: Job::Call(Hook::Execute), .. })) {
            self.context(id).clear_registers();
            self.context(id).advance_child_attempt();
        }
        self.state.stack.extend(parked.into_iter().rev());
    }

    /// What is skipped is a step, not one round of it.
    pub(super) fn find_skipped_execution(&self, id: ExecutionId) -> ExecutionId {
        self.same_step(id).find(|id| self.vertex(*id).role != Role::Part).unwrap_or(id)
    }

    pub(super) fn skip(&mut self, incident: u64, value: Value) {
        let Some(id) = self.state.incidents.table.get(incident).map(|incident| incident.execution) else {
            return;
        };
        if id == NOBODY {
            return self.drop_rejected_work();
        }
        let whole = self.find_skipped_execution(id);
        for wrapper in self.same_step(whole).collect::<Vec<_>>() {
            self.state.executions.edit(wrapper).is_skipped = true;
        }
        let into = self.program.step(self.vertex(whole).step).into;
        self.context(whole).write_all(into.map(|variable| (variable, value)));
        self.close_incident(whole);
        self.push(whole, Job::End);
    }
}

impl Context<'_> {
    /// Raises a fault that ends this attempt. Unlike after an `Err`, an operator's retry starts the activity afresh.
    pub fn fail(&mut self, fault: impl Into<Raised>) -> Flow {
        self.scheduler.push(self.id, Job::Fail(Box::new(fault.into())));
        Ok(())
    }

    /// Whether the `retry` of the same step would take this fault.
    pub(crate) fn would_be_retried(&mut self, fault: &Fault) -> bool {
        let parent = self.scheduler.vertex(self.execution().parent);
        parent.activity.would_retry(&mut self.parent(), fault)
    }

    /// Whether an operator has skipped the step.
    pub(crate) fn is_skipped(&self) -> bool {
        self.execution().is_skipped
    }
}
